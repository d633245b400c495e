//! The entities of `schema.rs`, and the way between them and untyped rows.

use std::cell::RefCell;

use sea_orm::{
    ActiveBelongsTo, ActiveHasMany, ActiveHasOne, ActiveModelTrait, ActiveValue, EntityName,
    EntityTrait, IdenStatic, Iterable, RelationTrait, Value, sea_query::ForeignKeyAction,
};
use sea_orm_key_table::Graph;

use super::{
    case::{Call, Case, Held, Match, Model, Verb},
    outcome::Hook,
    schema::{Cell, Name, OnDelete, Row, RowId, table},
};

thread_local! {
    /// A test's future stays on the thread that started it.
    pub static HOOKS: RefCell<Vec<(Hook, RowId)>> = const { RefCell::new(Vec::new()) };
}

fn record<A: ActiveModelTrait>(hook: Hook, model: &A) {
    let (name, row) = untyped(model);
    HOOKS.with_borrow_mut(|calls| calls.push((hook, table(name).id_of(&row).unwrap())));
}

/// A model's table, and its columns that have a value.
pub fn untyped<A: ActiveModelTrait>(model: &A) -> (Name, Row) {
    let cells = <A::Entity as EntityTrait>::Column::iter()
        .filter_map(|column| Some((column.as_str(), cell(&model.get(column).into_value()?))));
    (A::Entity::default().table_name(), cells.collect())
}

pub fn cell(value: &Value) -> Cell {
    match value {
        Value::BigInt(number) => *number,
        Value::String(text) => text.as_ref().map(|text| text[1..].parse().unwrap()),
        other => panic!("no column holds {other:?}"),
    }
}

trait FromCell: Into<Value> {
    fn from_cell(cell: Cell) -> Self;
}

impl FromCell for i64 {
    fn from_cell(cell: Cell) -> Self {
        cell.unwrap()
    }
}

impl FromCell for Option<i64> {
    fn from_cell(cell: Cell) -> Self {
        cell
    }
}

impl FromCell for String {
    fn from_cell(cell: Cell) -> Self {
        format!("k{}", cell.unwrap())
    }
}

impl FromCell for Option<String> {
    fn from_cell(cell: Cell) -> Self {
        cell.map(|_| String::from_cell(cell))
    }
}

fn active<T: FromCell>(model: &Model, column: Name) -> ActiveValue<T> {
    match (model.set.get(column), model.unchanged.get(column)) {
        (Some(&cell), _) => ActiveValue::Set(T::from_cell(cell)),
        (_, Some(&cell)) => ActiveValue::Unchanged(T::from_cell(cell)),
        _ => ActiveValue::NotSet,
    }
}

fn one<M>(held: &Held, typed: fn(&Model) -> M) -> Option<Box<M>> {
    held.models.first().map(typed).map(Box::new)
}

fn many<E: EntityTrait>(held: &Held, typed: fn(&Model) -> E::ActiveModelEx) -> ActiveHasMany<E> {
    let models = held.models.iter().map(typed).collect();
    if held.replaces { ActiveHasMany::Replace(models) } else { ActiveHasMany::Append(models) }
}

/// A module with an entity. The suite's `entity!` is out of reach for the crate's unit tests.
macro_rules! modelled {
    ($module:ident $table:tt ($($option:tt)*) { $($fields:tt)* } $($items:tt)*) => {
        #[allow(dead_code)]
        pub mod $module {
            use sea_orm::entity::prelude::*;
            use sea_orm_key_table::prelude::*;

            #[key_table($($option)*)]
            #[sea_orm::model]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { $($fields)* }

            $($items)*
        }
    };
}

/// Hooks that record their calls. The closure may change a model before its update.
macro_rules! hooks {
    ($meddle:expr) => {
        use super::{Hook, record};

        #[key_table]
        impl ActiveModelBehavior for ActiveModel {
            async fn before_save<C: ConnectionTrait>(
                mut self,
                _: &C,
                insert: bool,
            ) -> Result<Self, DbErr> {
                record(if insert { Hook::BeforeInsert } else { Hook::BeforeUpdate }, &self);
                let meddle: fn(&mut Self) = $meddle;
                if !insert {
                    meddle(&mut self);
                }
                Ok(self)
            }

            async fn after_save<C: ConnectionTrait>(
                model: Model,
                _: &C,
                insert: bool,
            ) -> Result<Model, DbErr> {
                let active = ActiveModel::from(model.clone());
                let row = super::untyped(&active).1;
                let hook = if insert { Hook::AfterInsert(row) } else { Hook::AfterUpdate(row) };
                record(hook, &active);
                Ok(model)
            }

            async fn before_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
                record(Hook::BeforeDelete, &self);
                Ok(self)
            }

            async fn after_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
                record(Hook::AfterDelete, &self);
                Ok(self)
            }
        }
    };
}

modelled! {
    region "region" (start = 1000, custom_hooks) {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub n: i64,
        #[sea_orm(has_many)]
        pub clients: HasMany<super::client::Entity>,
    }
    hooks!(|_| {});
}

modelled! {
    client "client" (assign = false, tenant(tenant), custom_hooks) {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub tenant: Option<i64>,
        pub region_id: Option<i64>,
        pub n: i64,
        #[sea_orm(belongs_to, from = "region_id", to = "id", on_delete = "Cascade")]
        pub region: BelongsTo<Option<super::region::Entity>>,
        #[sea_orm(has_many)]
        pub invoices: HasMany<super::invoice::Entity>,
    }
    hooks!(|_| {});
}

modelled! {
    invoice "invoice" (start = 1000, version(revision), tenant(tenant), custom_hooks) {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant: i64,
        pub revision: i64,
        pub name: Option<String>,
        pub client_code: Option<String>,
        pub n: i64,
        #[sea_orm(belongs_to, from = "client_code", to = "code")]
        pub client: BelongsTo<Option<super::client::Entity>>,
        #[sea_orm(has_many)]
        pub items: HasMany<super::item::Entity>,
        #[sea_orm(has_one)]
        pub cover: HasOne<super::cover::Entity>,
        #[sea_orm(has_many, via = "invoice_tag")]
        pub tags: HasMany<super::tag::Entity>,
    }
    // A graph must ignore what a hook does to a fixed column or a version.
    hooks!(|model| if model.n == sea_orm::Set(2) {
        (model.tenant, model.revision) = (sea_orm::Set(9), sea_orm::Set(0));
    });
}

modelled! {
    item "item" (start = 1000, fixed(invoice_id), custom_hooks) {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub invoice_id: i64,
        pub n: i64,
        #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
        pub invoice: BelongsTo<super::invoice::Entity>,
        #[sea_orm(has_many)]
        pub notes: HasMany<super::note::Entity>,
        #[sea_orm(has_many)]
        pub refunds: HasMany<super::refund::Entity>,
    }
    hooks!(|_| {});
}

modelled! {
    refund "refund" (start = 1000, custom_hooks) {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub item_id: i64,
        pub n: i64,
        #[sea_orm(belongs_to, from = "item_id", to = "id", on_delete = "Restrict")]
        pub item: BelongsTo<super::item::Entity>,
    }
    hooks!(|_| {});
}

modelled! {
    note "note" (start = 1000, fixed(item_id), custom_hooks) {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub item_id: i64,
        pub n: i64,
        #[sea_orm(belongs_to, from = "item_id", to = "id")]
        pub item: BelongsTo<super::item::Entity>,
    }
    hooks!(|_| {});
}

modelled! {
    cover "cover" (start = 1000, custom_hooks) {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub invoice_id: i64,
        pub n: i64,
        #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
        pub invoice: BelongsTo<super::invoice::Entity>,
    }
    hooks!(|_| {});
}

modelled! {
    tag "tag" (start = 1000, tenant(tenant)) {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant: Option<i64>,
        pub name: Option<String>,
        pub n: i64,
        #[sea_orm(has_many, via = "invoice_tag")]
        pub invoices: HasMany<super::invoice::Entity>,
    }
}

modelled! {
    invoice_tag "invoice_tag" (assign = false, custom_hooks) {
        #[sea_orm(primary_key, auto_increment = false)]
        pub invoice_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: i64,
        #[sea_orm(belongs_to, from = "invoice_id", to = "id")]
        pub invoice: BelongsTo<super::invoice::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: BelongsTo<super::tag::Entity>,
    }
    hooks!(|_| {});
}

/// A function with the entity's name, which makes its nested model.
macro_rules! typed {
    ($entity:ident($($column:ident),+) $(|$held:ident| { $($field:ident: $value:expr),+ })?) => {
        #[allow(clippy::needless_update)]
        pub fn $entity(model: &Model) -> $entity::ActiveModelEx {
            $entity::ActiveModelEx {
                $($column: active(model, stringify!($column)),)+
                $($($field: (model.fields.iter())
                    .find(|held| held.field.name == stringify!($field))
                    .map_or_else(Default::default, |$held| $value),)+)?
                ..Default::default()
            }
        }
    };
}

typed!(region(id, n) |held| { clients: many(held, client) });
typed!(client(code, tenant, region_id, n) |held| {
    region: ActiveBelongsTo::Set(one(held, region)),
    invoices: many(held, invoice)
});
typed!(invoice(id, tenant, revision, name, client_code, n) |held| {
    client: ActiveBelongsTo::Set(one(held, client)),
    items: many(held, item),
    cover: ActiveHasOne::Set(one(held, cover)),
    tags: many(held, tag)
});
typed!(item(id, invoice_id, n) |held| {
    invoice: ActiveBelongsTo::Set(one(held, invoice).unwrap()),
    notes: many(held, note),
    refunds: many(held, refund)
});
typed!(refund(id, item_id, n) |held| { item: ActiveBelongsTo::Set(one(held, item).unwrap()) });
typed!(note(id, item_id, n) |held| { item: ActiveBelongsTo::Set(one(held, item).unwrap()) });
typed!(cover(id, invoice_id, n));
typed!(tag(id, tenant, name, n));
typed!(invoice_tag(invoice_id, tag_id));

/// Evaluates the body with `$entity` as the table's module and as its function of `typed!`.
macro_rules! with_entity {
    ($table:expr, $entity:ident => $body:expr) => {
        with_entity!($table, $entity in [region client invoice item note refund cover tag invoice_tag] => $body)
    };
    ($table:expr, $entity:ident in [$($name:ident)+] => $body:expr) => {
        match $table {
            $(stringify!($name) => {
                use entities::$name as $entity;
                $body
            })+
            other => panic!("this call does not take {other}"),
        }
    };
}
pub(crate) use with_entity;

/// An empty graph with the settings of a case.
pub fn graph(case: &Case) -> Graph {
    let mut graph = Graph::new();
    let by_invoice = [invoice::Column::Tenant, invoice::Column::Name];
    for (&table, how) in &case.natural_keys {
        match (table, how) {
            ("tag", Match::Reuse) => graph.reuse_by::<tag::Entity>([tag::Column::Name]),
            ("tag", Match::Upsert) => graph.upsert_by::<tag::Entity>([tag::Column::Name]),
            (_, Match::Reuse) => graph.reuse_by::<invoice::Entity>(by_invoice),
            (_, Match::Upsert) => graph.upsert_by::<invoice::Entity>(by_invoice),
        }
    }
    if let Some(action) = case.declared {
        let mut relation = refund::Relation::Item.def();
        relation.on_delete = Some(match action {
            OnDelete::NoAction => ForeignKeyAction::NoAction,
            OnDelete::Restrict => ForeignKeyAction::Restrict,
            OnDelete::SetNull => ForeignKeyAction::SetNull,
            OnDelete::Cascade => ForeignKeyAction::Cascade,
        });
        graph.declare(relation);
    }
    if case.skips_unchanged {
        graph.skip_unchanged();
    }
    graph
}

/// Makes one of the calls that need no connection.
pub fn hand_over(call: &Call, graph: &mut Graph) {
    use super::entities;

    let model = &call.models[0];
    with_entity!(model.table, entity => match call.verb {
        Verb::Push => graph.push(entity::ActiveModel::from(entity(model))),
        Verb::Update => graph.update(entity::ActiveModel::from(entity(model))),
        Verb::Delete => graph.delete(entity::ActiveModel::from(entity(model))),
        Verb::CascadeDelete => graph.cascade_delete(entity(model)),
        Verb::Merge | Verb::MergeAll | Verb::Add => unreachable!(),
    });
}
