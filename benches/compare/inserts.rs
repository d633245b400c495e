//! New orders with their lines.

use std::time::{Duration, Instant};

use anyhow::Result;
use sea_orm::{ActiveValue::Set, DbBackend, Statement, TransactionTrait, entity::prelude::*};
use sea_orm_key_table::prelude::*;

use crate::{
    measure::{Report, Target, take_turns},
    orders::{
        LINES_PER_ORDER, State, check_and_clear, counted, keyed,
        keyed::{line, order},
        sequenced,
    },
    site::{Site, insert_many},
};

const NESTED: &str = "nested insert, auto-increment";
const INSERT_MANY: &str = "`insert_many`, ids known";

#[derive(Clone, Copy)]
enum Way {
    Graph,
    GraphAtOnce,
    SaveGraph,
    /// With ids from the tables' own sequences.
    SequencedGraph,
    SequencedSaveGraph,
    Nested,
    /// Like `SaveGraph`, it gives the stored rows back.
    NestedSave,
    InsertMany,
    Copy,
    /// One statement with a data-modifying CTE, and so no BEGIN and COMMIT.
    Cte,
}

/// So many transactions, of so many orders each.
#[derive(Clone, Copy)]
struct Work {
    commits: usize,
    orders: usize,
}

const LARGE: Work = Work { commits: 1, orders: 1000 };
const SMALL: Work = Work { commits: 200, orders: 1 };

pub async fn large(site: &Site, report: &mut Report) -> Result<()> {
    let work = format!("1,000 new orders, {}", site.engine);
    let [graph, nested] = race(site, report.few_rounds(), LARGE, [Way::Graph, Way::Nested]).await?;
    report.times(&work, NESTED, &graph, &nested, Target::TimesFaster(15.0));
    // These are close, and short, so they get more rounds.
    let rounds = report.rounds * 2;
    let [graph, by_hand] = race(site, rounds, LARGE, [Way::Graph, Way::InsertMany]).await?;
    report.times(&work, INSERT_MANY, &graph, &by_hand, Target::AtMost(0.9));
    if site.backend() == DbBackend::Postgres {
        let [graph, copy] = race(site, rounds, LARGE, [Way::Graph, Way::Copy]).await?;
        report.times(&work, "`COPY`, ids known", &graph, &copy, Target::AtMost(1.15));
        let [sequenced, graph] =
            race(site, rounds, LARGE, [Way::SequencedGraph, Way::Graph]).await?;
        let work = format!("1,000 new orders with `sequence`, {}", site.engine);
        report.times(&work, "a graph with the counter", &sequenced, &graph, Target::AtMost(1.2));
    }
    Ok(())
}

pub async fn small(site: &Site, report: &mut Report) -> Result<()> {
    let targets = [Target::TimesFaster(4.0), Target::AtMost(1.0)];
    one_by_one(site, SMALL, report.rounds, targets, report).await
}

pub async fn returning(site: &Site, report: &mut Report) -> Result<()> {
    let ways = [Way::SaveGraph, Way::NestedSave];
    let [graph, nested] = race(site, report.rounds, SMALL, ways).await?;
    let work = format!("200 × `save_graph` of a new order, {}", site.engine);
    report.times(&work, "nested `save`, auto-increment", &graph, &nested, Target::TimesFaster(3.0));
    if site.backend() == DbBackend::Postgres {
        let ways = [Way::SequencedSaveGraph, Way::NestedSave];
        let [graph, nested] = race(site, report.rounds, SMALL, ways).await?;
        let work = format!("200 × `save_graph` with `sequence`, {}", site.engine);
        report.times(
            &work,
            "nested `save`, auto-increment",
            &graph,
            &nested,
            Target::TimesFaster(2.5),
        );
    }
    Ok(())
}

pub async fn remote(site: &Site, report: &mut Report) -> Result<()> {
    let work = format!("1,000 new orders, {}", site.engine);
    let [graph, by_hand] = race(site, report.rounds, LARGE, [Way::Graph, Way::InsertMany]).await?;
    report.times(&work, INSERT_MANY, &graph, &by_hand, Target::None);
    let few = Work { commits: 50, ..SMALL };
    one_by_one(site, few, report.few_rounds(), [Target::None; 2], report).await
}

/// `targets` are beside the nested insert, and beside `insert_many`.
async fn one_by_one(
    site: &Site,
    work: Work,
    rounds: usize,
    targets: [Target; 2],
    report: &mut Report,
) -> Result<()> {
    let ways = [Way::Graph, Way::GraphAtOnce, Way::Nested, Way::InsertMany, Way::Cte];
    let [graph, at_once, nested, by_hand, cte] = race(site, rounds, work, ways).await?;
    for (call, ours) in [("insert", graph), ("insert_at_once", at_once)] {
        let label = format!("{} × `{call}` of an order, {}", work.commits, site.engine);
        report.times(&label, NESTED, &ours, &nested, targets[0]);
        report.times(&label, INSERT_MANY, &ours, &by_hand, targets[1]);
        report.times(&label, "one CTE statement, ids known", &ours, &cte, Target::None);
    }
    Ok(())
}

async fn race<const N: usize>(
    site: &Site,
    rounds: usize,
    work: Work,
    ways: [Way; N],
) -> Result<[Vec<f64>; N]> {
    take_turns(rounds, ways, async |way| {
        let mut time = Duration::ZERO;
        for first in (0..work.commits).map(|commit| commit * work.orders) {
            time +=
                Box::pin(site.keys.scope(save(way, first..first + work.orders, &site.db))).await?;
        }
        let tables = match way {
            Way::Nested | Way::NestedSave | Way::SequencedGraph | Way::SequencedSaveGraph => {
                "counted"
            }
            _ => "keyed",
        };
        check_and_clear(tables, work.commits * work.orders, State::New, site).await?;
        Ok(time.as_secs_f64())
    })
    .await
}

/// Saves some orders in one transaction. The clock starts once the way's input is ready.
async fn save(
    way: Way,
    numbers: std::ops::Range<usize>,
    db: &DatabaseConnection,
) -> Result<Duration> {
    let started;
    match way {
        Way::Graph | Way::GraphAtOnce => {
            let orders: Vec<_> = numbers.map(keyed::nested).collect();
            started = Instant::now();
            let mut graph = Graph::new();
            for order in orders {
                graph.add(order, db).await?;
            }
            match way {
                Way::Graph => graph.insert(db).await?,
                _ => graph.insert_at_once(db).await?,
            };
        }
        Way::SaveGraph => {
            let order = keyed::nested(numbers.start);
            started = Instant::now();
            order.save_graph(db).await?;
        }
        Way::SequencedGraph => {
            let orders: Vec<_> = numbers.map(sequenced::nested).collect();
            started = Instant::now();
            let mut graph = Graph::new();
            for order in orders {
                graph.add(order, db).await?;
            }
            graph.insert(db).await?;
        }
        Way::SequencedSaveGraph => {
            let order = sequenced::nested(numbers.start);
            started = Instant::now();
            order.save_graph(db).await?;
        }
        Way::NestedSave => {
            let order = counted::nested(numbers.start);
            started = Instant::now();
            order.save(db).await?;
        }
        Way::Nested => {
            let orders: Vec<_> = numbers.map(counted::nested).collect();
            started = Instant::now();
            let transaction = db.begin().await?;
            for order in orders {
                order.insert(&transaction).await?;
            }
            transaction.commit().await?;
        }
        Way::InsertMany => {
            let (orders, lines) = with_known_ids(numbers);
            started = Instant::now();
            let transaction = db.begin().await?;
            insert_many(orders, &transaction).await?;
            insert_many(lines, &transaction).await?;
            transaction.commit().await?;
        }
        Way::Copy => {
            let (orders, lines) = with_known_ids(numbers);
            let orders = orders.into_iter().map(|o| {
                format!("{}\t{}\t{}\n", o.id.unwrap(), o.number.unwrap(), o.note.unwrap())
            });
            let lines = lines.into_iter().map(|l| {
                format!(
                    "{}\t{}\t{}\t{}\n",
                    l.id.unwrap(),
                    l.order_id.unwrap(),
                    l.number.unwrap(),
                    l.item.unwrap()
                )
            });
            let tables: [(_, String); 2] = [
                ("COPY keyed_order FROM STDIN", orders.collect()),
                ("COPY keyed_line FROM STDIN", lines.collect()),
            ];
            started = Instant::now();
            let mut transaction = db.get_postgres_connection_pool().begin().await?;
            for (statement, text) in tables {
                let mut copy = transaction.copy_in_raw(statement).await?;
                copy.send(text.as_bytes()).await?;
                copy.finish().await?;
            }
            transaction.commit().await?;
        }
        Way::Cte => {
            let (mut orders, lines) = with_known_ids(numbers);
            let order = orders.remove(0);
            let (ids, items): (Vec<_>, Vec<_>) =
                lines.into_iter().map(|line| (line.id.unwrap(), line.item.unwrap())).unzip();
            let values = [
                order.id.unwrap().into(),
                order.number.unwrap().into(),
                order.note.unwrap().into(),
                ids.into(),
                items.into(),
            ];
            let sql = "WITH o AS (INSERT INTO keyed_order VALUES ($1, $2, $3)) INSERT INTO keyed_line SELECT unnest($4), $1, $2, unnest($5)";
            started = Instant::now();
            db.execute_raw(Statement::from_sql_and_values(DbBackend::Postgres, sql, values))
                .await?;
        }
    }
    Ok(started.elapsed())
}

fn with_known_ids(
    numbers: std::ops::Range<usize>,
) -> (Vec<order::ActiveModel>, Vec<line::ActiveModel>) {
    let (mut orders, mut lines) = (Vec::new(), Vec::new());
    for number in numbers {
        let (mut order, order_id) = (keyed::nested(number), Set(number as i64 + 1));
        for (line, id) in order.lines.take().into_iter().zip(number * LINES_PER_ORDER + 1..) {
            lines.push(line::ActiveModel {
                id: Set(id as i64),
                order_id: order_id.clone(),
                ..line.into()
            });
        }
        orders.push(order::ActiveModel { id: order_id, ..order.into() });
    }
    (orders, lines)
}
