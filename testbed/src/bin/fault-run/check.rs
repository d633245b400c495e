//! The checker: the clients' logs against each other, and against what the database holds.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use sea_orm::{ConnectionTrait, DatabaseConnection, EntityTrait, Statement};

use crate::{log::Log, orders::tally, tickets::ticket};

/// Every broken promise, in words.
pub async fn violations(log: &Log, db: &DatabaseConnection) -> Result<Vec<String>> {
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

    let tickets = HashSet::<_>::from_iter(
        ticket::Entity::find().all(db).await?.iter().map(|it| i64::from(it.id)),
    );
    let lost_tickets: Vec<_> = log.tickets.iter().filter(|id| !tickets.contains(id)).collect();
    let sql = Statement::from_string(
        db.get_database_backend(),
        "SELECT number FROM receipts ORDER BY number",
    );
    let receipts = db.query_all_raw(sql).await?;
    let receipts: Vec<i64> =
        receipts.iter().map(|row| row.try_get_by_index(0)).collect::<Result<_, _>>()?;
    let out_of_line: Vec<_> =
        receipts.iter().zip(1..).filter(|&(&number, nth)| number != nth).collect();
    let lost_receipts: Vec<_> =
        log.receipts.iter().filter(|&&it| it > receipts.len() as i64).collect();

    let tally = tally::Entity::find().all(db).await?;
    let is_behind = |it: &&tally::Model| {
        it.steps != it.version || log.steps.iter().any(|&steps| steps > it.steps)
    };
    let behind: Vec<_> = tally.iter().filter(is_behind).collect();

    let found = [
        describe("steps that two editors both took, so that one is lost", &repeats(&log.steps)),
        describe("tallies that lack a step", &behind),
        describe("ids issued twice", &repeats(&log.ids)),
        describe("ids of a sequence committed twice", &repeats(&log.tickets)),
        describe("acknowledged tickets missing", &lost_tickets),
        describe("numbers of a series committed twice", &repeats(&log.receipts)),
        describe("numbers after a gap or a repeat in a series", &out_of_line),
        describe("acknowledged receipts missing", &lost_receipts),
        describe("orders stored in part", &partial),
        describe("acknowledged orders or edits missing", &lost),
        describe("deleted orders still stored", &undead),
        describe("errors that do not say to try again", &log.unexpected),
    ];
    Ok(found.into_iter().flatten().collect())
}

fn repeats(numbers: &[i64]) -> Vec<i64> {
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable();
    numbers.chunk_by(i64::eq).filter(|same| same.len() > 1).map(|same| same[0]).collect()
}

fn describe(what: &str, cases: &[impl std::fmt::Debug]) -> Option<String> {
    (!cases.is_empty())
        .then(|| format!("{} {what}, such as {:?}", cases.len(), &cases[..cases.len().min(3)]))
}
