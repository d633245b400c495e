//! Edits beside other writers, and on keys that are not plain integers.

mod equality;
mod every_key;
mod meaning;
mod order;
mod races;
mod stress;
mod transactions;

use std::time::Duration;

use crate::harness::*;

/// Runs `work` while another transaction has sent `sql`, and commits only a little later.
pub async fn during<T>(t: &Test, sql: &str, work: impl Future<Output = T>) -> Result<T> {
    let other = t.pool(1).await?.begin().await?;
    other.execute_unprepared(&t.spell(sql)).await?;
    let (result, committed) = tokio::join!(work, async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        other.commit().await
    });
    committed?;
    Ok(result)
}

/// The type of a text column that ignores case.
pub async fn case_blind(t: &Test) -> Result<&'static str> {
    Ok(match t.backend {
        DbBackend::Postgres => {
            t.sql("CREATE EXTENSION IF NOT EXISTS citext").await?;
            "citext"
        }
        DbBackend::MySql => "VARCHAR(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci",
        _ => "TEXT COLLATE NOCASE",
    })
}
