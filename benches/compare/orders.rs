//! The rows that every contender stores, and the check that it did.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, Set};
use sea_orm_key_table_testbed::create_table;

use crate::site::{Site, insert_many, select};

pub const LINES_PER_ORDER: usize = 10;

/// Orders and their lines, in two tables of their own.
macro_rules! orders {
    ($module:ident, $orders:tt, $lines:tt, [$($on_order:tt)*] [$($on_line:tt)*] {$($more_fields:tt)*} $($behavior:tt)*) => {
        #[allow(dead_code)]
        pub mod $module {
            pub mod order {
                use sea_orm::entity::prelude::*;
                #[allow(unused_imports)]
                use sea_orm_key_table::key_table;

                $($on_order)*
                #[sea_orm::model]
                #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
                #[sea_orm(table_name = $orders)]
                pub struct Model {
                    #[sea_orm(primary_key)]
                    pub id: i64,
                    pub number: i32,
                    pub note: String,
                    $($more_fields)*
                    #[sea_orm(has_many)]
                    pub lines: HasMany<super::line::Entity>,
                }

                $($behavior)*
            }

            pub mod line {
                use sea_orm::entity::prelude::*;
                #[allow(unused_imports)]
                use sea_orm_key_table::key_table;

                $($on_line)*
                #[sea_orm::model]
                #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
                #[sea_orm(table_name = $lines)]
                pub struct Model {
                    #[sea_orm(primary_key)]
                    pub id: i64,
                    pub order_id: i64,
                    /// Its order's number, by which the link is checked.
                    pub number: i32,
                    pub item: String,
                    #[sea_orm(belongs_to, from = "order_id", to = "id")]
                    pub order: BelongsTo<super::order::Entity>,
                }

                $($behavior)*
            }

            /// An order with its lines, and no ids.
            pub fn nested(number: usize) -> order::ActiveModelEx {
                let order = order::ActiveModel::builder().set_number(number as i32).set_note(format!("order {number}"));
                (0..super::LINES_PER_ORDER).fold(order, |order, line| {
                    order.add_line(line::ActiveModel::builder().set_number(number as i32).set_item(format!("item {line}")))
                })
            }

            /// Changes the header and five lines of a loaded order, and replaces two lines.
            pub fn edit(loaded: order::ModelEx) -> order::ActiveModelEx {
                let (number, mut order) = (loaded.number, order::ActiveModelEx::from(loaded));
                let mut lines = order.lines.take().into_vec();
                lines.sort_by_key(|line| *line.id.as_ref());
                for (at, line) in lines.iter_mut().enumerate() {
                    match at {
                        0..5 => line.item = sea_orm::Set(format!("changed {at} of {number}")),
                        5..8 => {}
                        _ => *line = line::ActiveModel::builder().set_number(number).set_item(format!("added {at}")),
                    }
                }
                order.lines.replace_all(lines);
                order.set_note(format!("edited {number}"))
            }
        }
    };
}

orders!(keyed, "keyed_order", "keyed_line", [#[key_table]] [#[key_table]] {});
orders!(counted, "counted_order", "counted_line", [] [] {} impl ActiveModelBehavior for ActiveModel {});
orders!(sequenced, "counted_order", "counted_line", [#[key_table(sequence)]] [#[key_table(sequence)]] {});

/// Orders that have a tenant, a version and a customer.
macro_rules! orders_of_customers {
    ($module:ident, $orders:tt, $lines:tt, $on_order:tt $on_line:tt {$($relation:tt)*} $($behavior:tt)*) => {
        orders!($module, $orders, $lines, $on_order $on_line {
            #[sea_orm(default_value = 1)]
            pub tenant_id: i32,
            #[sea_orm(default_value = 1)]
            pub revision: i32,
            #[sea_orm(default_value = 1001)]
            pub customer_id: i64,
            $($relation)*
        } $($behavior)*);
    };
}

orders_of_customers!(
    guarded, "guarded_order", "guarded_line",
    [#[key_table(tenant(tenant_id), version(revision))]] [#[key_table(fixed(order_id))]]
    { #[sea_orm(belongs_to, from = "customer_id", to = "id")] pub customer: BelongsTo<crate::orders::customer::Entity>, }
);
// The same tables, with no guard.
orders_of_customers!(unguarded, "guarded_order", "guarded_line", [#[key_table]] [#[key_table]] {});
orders_of_customers!(
    plain, "plain_order", "plain_line", [] []
    { #[sea_orm(belongs_to, from = "customer_id", to = "id")] pub customer: BelongsTo<crate::orders::customer::Entity>, }
    impl ActiveModelBehavior for ActiveModel {}
);

#[allow(dead_code)]
pub mod customer {
    use sea_orm::entity::prelude::*;

    #[sea_orm_key_table::key_table(tenant(tenant_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "customer")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i32,
    }
}

pub async fn create_tables(db: &DatabaseConnection) -> Result<()> {
    create_table(customer::Entity, db).await?;
    let customer = |id| customer::ActiveModel { id: Set(id), tenant_id: Set(1) };
    insert_many((1..=1001).map(customer).collect(), db).await?;
    create_table(keyed::order::Entity, db).await?;
    create_table(keyed::line::Entity, db).await?;
    create_table(guarded::order::Entity, db).await?;
    create_table(guarded::line::Entity, db).await?;
    create_table(plain::order::Entity, db).await?;
    create_table(plain::line::Entity, db).await?;
    create_table(counted::order::Entity, db).await?;
    create_table(counted::line::Entity, db).await
}

/// Does `work` with the index that it takes to find an order's lines. Only MySQL makes one by itself.
pub async fn with_indexes(site: &Site, work: impl Future<Output = Result<()>>) -> Result<()> {
    let tables = ["keyed_line", "counted_line", "guarded_line", "plain_line"];
    let tables = tables.into_iter().filter(|_| site.backend() != DbBackend::MySql);
    for table in tables.clone() {
        site.db
            .execute_unprepared(&format!("CREATE INDEX {table}_order ON {table} (order_id)"))
            .await?;
    }
    Box::pin(work).await?;
    for table in tables {
        site.db.execute_unprepared(&format!("DROP INDEX {table}_order")).await?;
    }
    Ok(())
}

/// What the stored orders should be.
#[derive(Clone, Copy)]
pub enum State {
    New,
    Edited,
}

impl State {
    fn note(self, number: i32) -> String {
        match self {
            Self::New => format!("order {number}"),
            Self::Edited => format!("edited {number}"),
        }
    }

    fn item(self, number: i32, line: usize) -> String {
        match (self, line) {
            (Self::Edited, 0..5) => format!("changed {line} of {number}"),
            (Self::Edited, 8..) => format!("added {line}"),
            _ => format!("item {line}"),
        }
    }
}

/// Checks that the tables `{prefix}_order` and `{prefix}_line` hold `count` orders, each with its
/// own lines and their text, and then empties them.
///
/// The rows are compared here and not by a join, whose plan would depend on the tables' statistics.
pub async fn check_and_clear(prefix: &str, count: usize, state: State, site: &Site) -> Result<()> {
    let (orders, lines) = (format!("{prefix}_order"), format!("{prefix}_line"));
    let mut items = HashMap::<(i64, i32), Vec<String>>::new();
    let sql = format!("SELECT order_id, number, item FROM {lines} ORDER BY id");
    for (order, number, item) in select(sql, [], &site.db).await? {
        items.entry((order, number)).or_default().push(item);
    }
    let mut stored: Vec<(i32, i64, String)> =
        select(format!("SELECT number, id, note FROM {orders}"), [], &site.db).await?;
    stored.sort();
    ensure!(stored.len() == count, "{} orders are stored, not {count}", stored.len());
    for ((number, id, note), expected) in stored.into_iter().zip(0..) {
        let found = items.remove(&(id, number)).unwrap_or_default();
        let is_right = (number, &note) == (expected, &state.note(expected))
            && found.iter().cloned().eq((0..LINES_PER_ORDER).map(|line| state.item(number, line)));
        ensure!(is_right, "order {expected} is wrong: {note:?} with {found:?}");
    }
    ensure!(items.is_empty(), "some lines are linked to the wrong order");
    site.clear(&[&lines, &orders]).await
}
