//! The checker: the clients' logs against each other, and against what the database holds.

use std::collections::HashMap;

use anyhow::Result;
use sea_orm::{ConnectionTrait, DatabaseConnection, Statement};

use crate::log::Log;

/// Every broken promise, in words.
pub async fn violations(log: &Log, db: &DatabaseConnection) -> Result<Vec<String>> {
    let mut ids = log.ids.clone();
    ids.sort_unstable();
    let twice: Vec<_> =
        ids.chunk_by(i64::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect();

    let sql = "SELECT o.id, o.version, o.line_count, COUNT(l.id), \
                   COUNT(CASE WHEN l.version = o.version THEN 1 END) \
               FROM orders o LEFT JOIN order_lines l ON l.order_id = o.id \
               GROUP BY o.id, o.version, o.line_count";
    let (mut versions, mut partial) = (HashMap::new(), Vec::new());
    for row in db.query_all_raw(Statement::from_string(db.get_database_backend(), sql)).await? {
        let (order, version, expected, lines, current): (i64, i64, i64, i64, i64) =
            row.try_get_many_by_index()?;
        versions.insert(order, version);
        partial.extend((lines != expected || current != expected).then_some(order));
    }
    let is_lost = |&(order, acknowledged): &(&i64, &i64)| match versions.get(order) {
        Some(version) => version < acknowledged,
        None => !log.deleting.contains(order),
    };
    let lost: Vec<_> = log.stored.iter().filter(is_lost).collect();
    let undead: Vec<_> = log.deleted.iter().filter(|order| versions.contains_key(order)).collect();

    let found = [
        describe("ids issued twice", &twice),
        describe("orders stored in part", &partial),
        describe("acknowledged orders or edits missing", &lost),
        describe("deleted orders still stored", &undead),
        describe("errors that do not say to try again", &log.unexpected),
    ];
    Ok(found.into_iter().flatten().collect())
}

fn describe(what: &str, cases: &[impl std::fmt::Debug]) -> Option<String> {
    (!cases.is_empty())
        .then(|| format!("{} {what}, such as {:?}", cases.len(), &cases[..cases.len().min(3)]))
}
