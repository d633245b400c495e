//! A crash of PostgreSQL between a draw from a sequence and the insert of its ids.

use anyhow::Result;
use sea_orm::{ConnectionTrait, TransactionTrait};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::create_table;

use crate::{setup::Deployment, tickets::ticket};

/// More than the 32 values by which PostgreSQL logs a sequence ahead.
const ROWS: usize = 70;

/// Where the ids are drawn.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Draw {
    GraphOnThePool,
    GraphInATransaction,
    /// By `next_ids`, while another session's open transaction has logged the sequence ahead. So this
    /// draw has nothing of its own to log.
    BehindAnotherSession,
}

/// Crashes the server once for each kind of draw, and returns the violations. No client may be running,
/// because any commit would write the draw to the disk with its own.
pub async fn violations(deployment: &mut Deployment) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for draw in [Draw::GraphOnThePool, Draw::GraphInATransaction, Draw::BehindAnotherSession] {
        let (db, other) = (deployment.connect().await?, deployment.connect().await?);
        db.execute_unprepared("DROP TABLE tickets").await?;
        create_table(ticket::Entity, &db).await?;
        let (mut graph, transaction) = (Graph::new(), other.begin().await?);
        let new = || ticket::ActiveModel::builder().set_is_plain(false);
        let models = (0..ROWS).map(|_| new());
        match draw {
            Draw::GraphOnThePool => drop(graph.merge_all(models, &db).await?),
            Draw::GraphInATransaction => drop(graph.merge_all(models, &transaction).await?),
            Draw::BehindAnotherSession => {
                ticket::Entity::next_id(&transaction).await?;
                for id in ticket::Entity::next_ids(10, &db).await? {
                    graph.add(new().set_id(id), &db).await?;
                }
            }
        }
        deployment.kill_server().await?;

        let db = deployment.connect().await?;
        graph.save(&db).await?;
        let plain =
            format!("INSERT INTO tickets (is_plain) SELECT TRUE FROM generate_series(1, {ROWS})");
        if let Err(error) = db.execute_unprepared(&plain).await {
            found.push(format!("a stored id was issued again after a crash ({draw:?}): {error}"));
        }
    }
    Ok(found)
}
