//! Rows that do not use the counter's blocks: tickets take their ids from the table's own sequence,
//! beside a writer of plain SQL, and receipts their numbers from a series.

use anyhow::Result;
use sea_orm::{ConnectionTrait, DatabaseConnection, DbBackend, Statement, TransactionTrait};
use sea_orm_key_table::{Series, prelude::*};

use crate::log::Writer;

pub mod ticket {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(sequence)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "tickets")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub is_plain: bool,
    }
}

/// It has no unique index on the number, so that the checker sees a repeat.
pub const CREATE_RECEIPTS: &str =
    "CREATE TABLE receipts (token BIGINT PRIMARY KEY, number BIGINT NOT NULL)";

/// Stores some tickets by a graph, and one by plain SQL between their draw and their insert.
pub async fn store_tickets(count: usize, log: &Writer, db: &DatabaseConnection) -> Result<()> {
    let backend = db.get_database_backend();
    if backend == DbBackend::MySql {
        return Ok(());
    }
    let (mut graph, transaction) = (Graph::new(), db.begin().await.map_err(Error::from)?);
    for _ in 0..count {
        graph.add(ticket::ActiveModel::builder().set_is_plain(false), &transaction).await?;
    }
    let plain = Statement::from_string(
        backend,
        "INSERT INTO tickets (is_plain) VALUES (TRUE) RETURNING id",
    );
    let mut ids = graph.ids::<ticket::Entity>();
    for row in transaction.query_all_raw(plain).await.map_err(Error::from)? {
        ids.push(row.try_get_by_index(0)?);
    }
    graph.insert(&transaction).await?;
    transaction.commit().await.map_err(Error::from)?;
    ids.into_iter().try_for_each(|id| log.ticket(id.into()))
}

/// Draws a number, and stores a receipt with it unless the transaction `rolls_back`.
pub async fn store_receipt(rolls_back: bool, log: &Writer, db: &DatabaseConnection) -> Result<()> {
    let transaction = db.begin().await.map_err(Error::from)?;
    let number = Series::new("receipts").next(&transaction).await?;
    let sql = format!("INSERT INTO receipts VALUES ({}, {number})", fastrand::i64(0..));
    transaction.execute_unprepared(&sql).await.map_err(Error::from)?;
    if rolls_back {
        return Ok(transaction.rollback().await.map_err(Error::from)?);
    }
    transaction.commit().await.map_err(Error::from)?;
    log.receipt(number)
}
