//! The rows that every contender stores, and the check that it did.

use anyhow::{Result, ensure};
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, Statement};
use sea_orm_key_table::Layout;
use sea_orm_key_table_testbed::{connect, create_table};

pub const LINES_PER_ORDER: usize = 10;

/// Orders and their lines, in two tables of their own.
macro_rules! orders {
    ($module:ident, $orders:tt, $lines:tt, $(#[$($attribute:tt)*])*; $($behavior:tt)*) => {
        #[allow(dead_code)]
        pub mod $module {
            pub mod order {
                use sea_orm::entity::prelude::*;

                $(#[$($attribute)*])*
                #[sea_orm::model]
                #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
                #[sea_orm(table_name = $orders)]
                pub struct Model {
                    #[sea_orm(primary_key)]
                    pub id: i64,
                    pub number: i32,
                    pub note: String,
                    #[sea_orm(has_many)]
                    pub lines: HasMany<super::line::Entity>,
                }

                $($behavior)*
            }

            pub mod line {
                use sea_orm::entity::prelude::*;

                $(#[$($attribute)*])*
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
        }
    };
}

orders!(keyed, "keyed_order", "keyed_line", #[sea_orm_key_table::key_table];);
orders!(counted, "counted_order", "counted_line", ; impl ActiveModelBehavior for ActiveModel {});

pub async fn create_tables(url: &str) -> Result<()> {
    let db = connect(url, 1).await?;
    db.execute(&Layout::default().create_statement(db.get_database_backend())).await?;
    create_table(keyed::order::Entity, &db).await?;
    create_table(keyed::line::Entity, &db).await?;
    create_table(counted::order::Entity, &db).await?;
    create_table(counted::line::Entity, &db).await
}

/// Checks that the tables `{prefix}_order` and `{prefix}_line` hold `count` orders, each with its
/// own lines and their text, and then empties them.
pub async fn check_and_clear(prefix: &str, count: usize, db: &DatabaseConnection) -> Result<()> {
    let (backend, orders, lines) =
        (db.get_database_backend(), format!("{prefix}_order"), format!("{prefix}_line"));
    let check = format!(
        "SELECT (SELECT COUNT(*) FROM {orders}), (SELECT COUNT(*) FROM {lines}), COUNT(*) FROM (
            SELECT 1 FROM {orders} o JOIN {lines} l ON l.order_id = o.id AND l.number = o.number
            WHERE note LIKE 'order %' GROUP BY o.number HAVING COUNT(DISTINCT item) = {LINES_PER_ORDER}) whole"
    );
    let row = db.query_one_raw(Statement::from_string(backend, check)).await?;
    let found: Option<(i64, i64, i64)> = row.map(|row| row.try_get_many_by_index()).transpose()?;
    let count = count as i64;
    ensure!(found == Some((count, count * LINES_PER_ORDER as i64, count)), "wrong rows: {found:?}");

    db.execute_unprepared(&match backend {
        DbBackend::Postgres => format!("TRUNCATE {lines}, {orders}"),
        DbBackend::MySql => format!("SET foreign_key_checks = 0; TRUNCATE {lines}; TRUNCATE {orders}; SET foreign_key_checks = 1"),
        _ => format!("DELETE FROM {lines}; DELETE FROM {orders}"),
    })
    .await?;
    Ok(())
}
