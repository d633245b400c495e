//! What a graph needs to know of an entity's table, without the entity's type.

use std::{any::TypeId, sync::OnceLock};

use sea_orm::{
    ColumnTrait, ColumnType, EntityTrait, IdenStatic, Iterable, PrimaryKeyToColumn,
    PrimaryKeyTrait, RelationTrait, Value,
    sea_query::{DynIden, TableRef},
};

use super::{
    foreign_key::{Declaration, belongs_to, name_of},
    indexes::{ColumnIdx, IndexVec},
};
use crate::{guards::Guards, hooks::Hooks, unique::unique_keys};

#[derive(Clone)]
pub(crate) struct Schema {
    pub entity: TypeId,
    /// The entity's type, with its modules.
    pub path: &'static str,
    pub name: &'static str,
    pub table: TableRef,
    pub columns: IndexVec<ColumnIdx, Column>,
    /// The columns of the primary key.
    pub key: Vec<ColumnIdx>,
    /// The columns that a graph compares, and never updates.
    pub fixed: Vec<ColumnIdx>,
    /// The one of them that tells whose row it is.
    pub tenant: Option<ColumnIdx>,
    /// The column that a graph compares, and raises with each update.
    pub version: Option<ColumnIdx>,
    /// Whether the key is one integer that the database counts up.
    pub is_auto_increment: bool,
    /// The foreign keys that the entity's `belongs_to` relations declare.
    pub declarations: Vec<Declaration>,
    /// Those that its `has_one` and `has_many` relations declare. This and the next are functions,
    /// because inserts need neither.
    pub children: fn() -> Vec<Declaration>,
    pub unique_keys: fn() -> Vec<Vec<ColumnIdx>>,
    pub hooks: Hooks,
    /// By column, the type to cast bound text to before it is compared, once the database has told.
    pub text_casts: OnceLock<IndexVec<ColumnIdx, Option<&'static str>>>,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: &'static str,
    pub is_nullable: bool,
    pub column_type: ColumnType,
}

impl Schema {
    pub fn of<E: EntityTrait>(hooks: Hooks, guards: &Guards) -> Self {
        let column = |column: E::Column| {
            let def = column.def();
            let column_type = def.get_column_type().clone();
            Column { name: column.as_str(), is_nullable: def.is_null(), column_type }
        };
        let columns: IndexVec<ColumnIdx, _> = E::Column::iter().map(column).collect();
        let index = |key: E::PrimaryKey| {
            columns.position(|column| column.name == key.into_column().as_str())
        };
        let key: Vec<_> = E::PrimaryKey::iter().filter_map(index).collect();
        let relations = E::Relation::iter().map(|relation| relation.def());
        let named = |name: &&str| columns.position(|column| column.name == *name);
        Self {
            fixed: guards
                .fixed
                .iter()
                .filter(|&&it| Some(it) != guards.version)
                .filter_map(named)
                .collect(),
            version: guards.version.as_ref().and_then(named),
            tenant: guards.tenant.as_ref().and_then(named),
            entity: TypeId::of::<E>(),
            path: std::any::type_name::<E>(),
            name: E::default().table_name(),
            table: E::default().table_ref(),
            is_auto_increment: E::PrimaryKey::auto_increment()
                && matches!(key[..], [only] if columns[only].is_integer()),
            key,
            columns,
            declarations: relations.filter(belongs_to).map(|def| Declaration::of(&def)).collect(),
            children: || {
                let relations = E::Relation::iter().map(|relation| relation.def());
                relations.filter(|def| def.is_owner).map(|def| Declaration::of(&def)).collect()
            },
            unique_keys: || {
                unique_keys::<E>()
                    .into_iter()
                    .map(|key| key.into_iter().map(ColumnIdx::new).collect())
                    .collect()
            },
            hooks,
            text_casts: OnceLock::new(),
        }
    }

    /// The names of the table and of its schema, or NULL, for a query of the catalog.
    pub fn name_and_schema(&self) -> [Value; 2] {
        let schema = name_of(&self.table).and_then(|name| Some(name.0.as_ref()?.1.to_string()));
        [self.name.into(), schema.into()]
    }

    /// Whether a foreign key gives the primary key, as for a child that shares its parent's id.
    pub fn has_foreign_primary_key(&self) -> bool {
        self.declarations.iter().any(|declared| {
            let holds = |column| {
                declared.columns.iter().any(|(own, _)| self.column_named(own) == Some(column))
            };
            self.key.iter().copied().all(holds)
        })
    }

    /// Whether the database finds values of these columns equal just if Rust does. Text has a
    /// collation, and a column may pad bytes, or round a time or a number.
    pub fn compares_exactly(&self, columns: &[ColumnIdx]) -> bool {
        columns.iter().map(|&column| &self.columns[column]).all(|column| {
            column.is_integer()
                || matches!(column.column_type, ColumnType::Uuid | ColumnType::Boolean)
        })
    }

    /// Whether a graph may update the column. It never does that to the key, or to a fixed column.
    pub fn is_writable(&self, column: ColumnIdx) -> bool {
        !self.key.contains(&column) && !self.fixed.contains(&column)
    }

    /// The fixed columns and the version.
    pub fn guarded(&self) -> impl Iterator<Item = ColumnIdx> {
        self.fixed.iter().copied().chain(self.version)
    }

    pub fn is_guarded(&self) -> bool {
        self.guarded().next().is_some()
    }

    /// The names of `columns`, for a message.
    pub fn names(&self, columns: &[ColumnIdx]) -> String {
        Vec::from_iter(columns.iter().map(|&it| format!("`{}`", self.columns[it].name))).join(", ")
    }

    /// The message for a model that leaves out the fixed `column`.
    pub fn lack_of(&self, column: ColumnIdx) -> String {
        let Column { name, is_nullable, .. } = self.columns[column];
        if Some(column) != self.tenant {
            return format!(
                "a row is named without its fixed column `{name}`; set it, load the row, or nest it in its owner's list"
            );
        }
        let sharing = if is_nullable {
            format!(", or set `{name}` to `None` for a shared row")
        } else {
            String::new()
        };
        format!(
            "a row lacks its tenant `{name}`; set it, here or on a model around this one{sharing}"
        )
    }

    pub fn column_named(&self, column: &DynIden) -> Option<ColumnIdx> {
        let name = column.inner();
        self.columns.position(|column| column.name == name)
    }
}

impl Column {
    /// Whether every value of the column is a few bytes long.
    pub fn is_small(&self) -> bool {
        use ColumnType::*;

        self.is_integer()
            || matches!(
                self.column_type,
                Float
                    | Double
                    | Decimal(_)
                    | Money(_)
                    | Boolean
                    | Uuid
                    | Date
                    | Time
                    | DateTime
                    | Timestamp
                    | TimestampWithTimeZone
            )
    }

    pub fn is_text(&self) -> bool {
        use ColumnType::*;

        matches!(self.column_type, Char(_) | String(_) | Text | Custom(_))
    }

    /// Whether the database is asked to compare it as a fixed column. A value of another type that was read
    /// may not equal the stored one when it is bound, as with the text of a time on SQLite.
    pub fn is_sought(&self) -> bool {
        use ColumnType::*;

        self.is_integer()
            || matches!(self.column_type, Char(_) | String(_) | Text | Uuid | Boolean | Enum { .. })
    }

    pub fn may_be_a_time(&self) -> bool {
        use ColumnType::*;

        matches!(self.column_type, DateTime | Timestamp | TimestampWithTimeZone | Custom(_))
    }

    pub fn has_offset(&self) -> bool {
        self.column_type == ColumnType::TimestampWithTimeZone
    }

    /// Whether it holds decimals, and the entity does not say to how many places.
    pub fn has_free_scale(&self) -> bool {
        let element = match &self.column_type {
            ColumnType::Array(element) => &**element,
            other => other,
        };
        matches!(element, ColumnType::Decimal(None) | ColumnType::Custom(_))
    }

    pub fn is_float(&self) -> bool {
        matches!(self.column_type, ColumnType::Float | ColumnType::Double)
    }

    /// Whether two values of the column are equal, and have the same form too. `==` overlooks the offset
    /// of a time, the scale of a decimal and the sign of a zero. Without SeaORM's features for those
    /// types, only `Debug` shows them.
    pub fn is_same(&self, a: &Option<Value>, b: &Option<Value>) -> bool {
        let has_forms = self.has_offset()
            || self.is_float()
            || matches!(
                self.column_type,
                ColumnType::Decimal(_) | ColumnType::Array(_) | ColumnType::Custom(_)
            );
        a == b && (!has_forms || format!("{a:?}") == format!("{b:?}"))
    }

    pub fn is_integer(&self) -> bool {
        use ColumnType::*;

        matches!(
            self.column_type,
            TinyInteger
                | SmallInteger
                | Integer
                | BigInteger
                | TinyUnsigned
                | SmallUnsigned
                | Unsigned
                | BigUnsigned
        )
    }
}
