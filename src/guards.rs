//! `version`, `tenant` and `fixed`: how the attribute tells of them, and how SeaORM's own calls are kept from
//! bypassing them.

use std::{any::TypeId, cell::Cell, marker::PhantomData, sync::LazyLock};

use foldhash::HashMap;
use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, DbErr, EntityName, EntityTrait, IdenStatic,
    Iterable, PrimaryKeyToColumn, Value,
};

use crate::Error;

tokio::task_local! {
    /// The type of the model whose hook a graph is about to call. The hook takes it out first thing, so a
    /// call that the hook makes in its turn finds nothing. The connection could not tell them apart.
    static CALLED_BY_A_GRAPH: Cell<Option<TypeId>>;
}

/// One column in `version(..)`, `tenant(..)` or `fixed(..)`. Like an entity's hooks, it is registered at link time.
pub struct GuardedColumn {
    /// The type of the active model.
    pub model: fn() -> TypeId,
    /// The column's name.
    pub name: fn() -> &'static str,
    /// Else it is fixed.
    pub is_version: bool,
    /// Whether it is the fixed column that tells whose row it is.
    pub is_tenant: bool,
}

inventory::collect!(GuardedColumn);

/// The names of an entity's guarded columns.
pub(crate) struct Guards {
    pub version: Option<&'static str>,
    pub tenant: Option<&'static str>,
    /// With the tenant.
    pub fixed: Vec<&'static str>,
}

impl Guards {
    const NONE: Self = Self { version: None, tenant: None, fixed: Vec::new() };

    pub fn of<A: 'static>() -> &'static Self {
        static NONE: Guards = Guards::NONE;
        static REGISTERED: LazyLock<HashMap<TypeId, Guards>> = LazyLock::new(|| {
            let mut all = HashMap::<_, Guards>::default();
            for column in inventory::iter::<GuardedColumn>() {
                let guards = all.entry((column.model)()).or_insert(Guards::NONE);
                match column.is_version {
                    true => guards.version = Some((column.name)()),
                    false if guards.fixed.contains(&(column.name)()) => {}
                    false => guards.fixed.push((column.name)()),
                }
                guards.tenant = guards.tenant.or(column.is_tenant.then(column.name));
            }
            all
        });
        REGISTERED.get(&TypeId::of::<A>()).unwrap_or(&NONE)
    }
}

/// Runs `hook`, a hook of `A`, as a graph's own call.
pub(crate) fn called_by_a_graph<A: 'static, F: Future>(hook: F) -> impl Future<Output = F::Output> {
    CALLED_BY_A_GRAPH.scope(Cell::new(Some(TypeId::of::<A>())), hook)
}

fn is_called_by_a_graph<A: 'static>() -> bool {
    CALLED_BY_A_GRAPH.try_with(Cell::take).ok().flatten() == Some(TypeId::of::<A>())
}

/// Marks an active model that has a version.
pub trait Versioned {}

/// The start of the generated hooks of `A`. An inherent item comes before a trait's, so those of
/// [`Unversioned`] apply just if `A` is not marked.
pub struct VersionOf<A>(PhantomData<A>);

impl<A: Versioned + ActiveModelTrait + 'static> VersionOf<A> {
    /// See the type.
    pub const IS_VERSIONED: bool = true;

    /// Gives a new row its first version, and refuses an update that is not a graph's.
    pub fn before_save(model: &mut A, insert: bool) -> Result<(), DbErr> {
        let allowed = Self::allow("update", "`save_graph`, or `Graph::update`");
        if !insert {
            return allowed;
        }
        let mut columns = <A::Entity as EntityTrait>::Column::iter();
        let version = columns.find(|column| Some(column.as_str()) == Guards::of::<A>().version);
        if let Some(version) = version.filter(|&version| model.is_not_set(version)) {
            let ones = [Value::from(1_i32), 1_i64.into(), 1_u32.into(), 1_u64.into()];
            ones.into_iter().any(|one| model.try_set(version, one).is_ok());
        }
        Ok(())
    }

    /// Refuses a delete that is not a graph's.
    pub fn before_delete() -> Result<(), DbErr> {
        Self::allow("delete", "`Graph::delete` or `Graph::cascade_delete`")
    }

    fn allow(call: &str, instead: &str) -> Result<(), DbErr> {
        if is_called_by_a_graph::<A>() {
            return Ok(());
        }
        let table = A::Entity::default().table_name();
        let problem = format!(
            "the table {table:?} has a version, which SeaORM's own {call} would bypass; use {instead}"
        );
        Err(Error::WrongCall { problem }.into())
    }
}

/// See [`VersionOf`].
pub trait Unversioned<A: ActiveModelTrait + 'static> {
    /// See [`VersionOf`].
    const IS_VERSIONED: bool = false;

    /// Refuses an update that is not a graph's, and would write a fixed column.
    fn before_save(model: &mut A, insert: bool) -> Result<(), DbErr> {
        if is_called_by_a_graph::<A>() || insert {
            return Ok(());
        }
        let is_written = |column: &<A::Entity as EntityTrait>::Column| {
            Guards::of::<A>().fixed.contains(&column.as_str())
                && model.get(*column).is_set()
                && <A::Entity as EntityTrait>::PrimaryKey::from_column(*column).is_none()
        };
        let Some(column) = <A::Entity as EntityTrait>::Column::iter().find(is_written) else {
            return Ok(());
        };
        let (table, column) = (A::Entity::default().table_name(), column.as_str());
        let problem = format!(
            "`{column}` of the table {table:?} is fixed, but SeaORM's own update would write it; use `save_graph` or \
             `Graph::update`, which compare it, or leave it `Unchanged`"
        );
        Err(Error::WrongCall { problem }.into())
    }

    /// Does nothing.
    fn before_delete() -> Result<(), DbErr> {
        Ok(())
    }
}

impl<A: ActiveModelTrait + 'static> Unversioned<A> for VersionOf<A> {}

/// What the generated code finds in place of a variant of `Column` or `PrimaryKey` that does not exist.
pub struct NoSuchVariant;

/// For the message.
#[diagnostic::on_unimplemented(
    message = "the entity has no column for this field",
    label = "name a field of its `Model`",
    note = "if that field has an `enum_name`, put this option on the `Model`"
)]
pub trait IsColumn {
    /// The column's name.
    fn name(self) -> &'static str;
}

#[diagnostic::do_not_recommend]
impl<C: ColumnTrait> IsColumn for C {
    fn name(self) -> &'static str {
        self.as_str()
    }
}

/// For the message.
#[diagnostic::on_unimplemented(
    message = "a column of the primary key cannot be `fixed` or a `version`",
    label = "remove it: a graph never changes a key"
)]
pub trait IsNoKey {}

#[diagnostic::do_not_recommend]
impl IsNoKey for NoSuchVariant {}

/// For the message.
#[diagnostic::on_unimplemented(
    message = "a version must be an integer of 32 or 64 bits, and NOT NULL",
    label = "make this field an `i32` or an `i64`"
)]
pub trait IsVersion {}

macro_rules! versions {
    ($($type:ty),*) => { $(#[diagnostic::do_not_recommend] impl IsVersion for ActiveValue<$type> {})* };
}

versions!(i32, i64, u32, u64);

/// The name of `column`. It compiles only if that is a column, and there is no such `key`.
pub fn guarded_name(column: impl IsColumn, _key: impl IsNoKey) -> &'static str {
    column.name()
}

/// Compiles only for the field of a version.
pub fn check_version(_: &impl IsVersion) {}
