//! Saving orders with their lines.

use std::time::{Duration, Instant};

use anyhow::Result;
use sea_orm::{ActiveValue::Set, DbBackend, Statement, TransactionTrait, entity::prelude::*};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::{connect, proxy::Proxy, servers::Server};

use crate::{
    measure::{Report, Target, take_turns},
    orders::{
        LINES_PER_ORDER, check_and_clear, counted, keyed,
        keyed::{line, order},
    },
};

const NESTED: &str = "nested insert, auto-increment";
const INSERT_MANY: &str = "`insert_many`, ids known";

#[derive(Clone, Copy)]
enum Way {
    Graph,
    GraphAtOnce,
    Nested,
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

pub async fn large(engine: &str, url: &str, report: &mut Report) -> Result<()> {
    let (bench, work) = (Bench::open(url).await?, format!("1,000 orders × 10 lines, {engine}"));
    let [graph, nested] = bench.race(report.rounds, LARGE, [Way::Graph, Way::Nested]).await?;
    report.times(&work, NESTED, &graph, &nested, Target::TimesFaster(15.0));
    // These are close, and short, so they get more rounds.
    let [graph, by_hand] =
        bench.race(report.rounds * 3, LARGE, [Way::Graph, Way::InsertMany]).await?;
    report.times(&work, INSERT_MANY, &graph, &by_hand, Target::AtMost(1.0));
    if bench.db.get_database_backend() == DbBackend::Postgres {
        let [graph, copy] = bench.race(report.rounds * 3, LARGE, [Way::Graph, Way::Copy]).await?;
        report.times(&work, "`COPY`, ids known", &graph, &copy, Target::AtMost(1.15));
    }
    Ok(())
}

pub async fn small(url: &str, report: &mut Report) -> Result<()> {
    let targets = [Target::TimesFaster(4.0), Target::AtMost(1.0)];
    Bench::open(url)
        .await?
        .small("200 graphs of 1 × 10, PostgreSQL", SMALL, report.rounds * 2, targets, report)
        .await
}

pub async fn remote(postgres: &Server, mariadb: &Server, report: &mut Report) -> Result<()> {
    for (engine, server) in [("MariaDB", mariadb), ("PostgreSQL", postgres)] {
        let proxy = Proxy::start(server.port)?;
        proxy.set_delay(Duration::from_millis(1));
        let bench = Bench::open(&server.url_at(proxy.port, "bench")).await?;
        let work = format!("1,000 orders × 10 lines, {engine} + 1 ms");
        // Here the nested insert takes most of a minute.
        let [graph, nested] = bench.race(1, LARGE, [Way::Graph, Way::Nested]).await?;
        report.times(&work, NESTED, &graph, &nested, Target::None);
        let [graph, by_hand] =
            bench.race(report.rounds, LARGE, [Way::Graph, Way::InsertMany]).await?;
        report.times(&work, INSERT_MANY, &graph, &by_hand, Target::None);
        if bench.db.get_database_backend() == DbBackend::Postgres {
            let (work, few) =
                ("50 graphs of 1 × 10, PostgreSQL + 1 ms", Work { commits: 50, ..SMALL });
            bench.small(work, few, report.rounds.min(5), [Target::None; 2], report).await?;
        }
    }
    Ok(())
}

struct Bench {
    db: DatabaseConnection,
    keys: KeyTable,
}

impl Bench {
    async fn open(url: &str) -> Result<Self> {
        let db = connect(url, 1).await?;
        Ok(Self { keys: KeyTable::connect(&db).await?, db })
    }

    /// `targets` are beside the nested insert, and beside `insert_many`.
    async fn small(
        &self,
        label: &str,
        work: Work,
        rounds: usize,
        targets: [Target; 2],
        report: &mut Report,
    ) -> Result<()> {
        let ways = [Way::Graph, Way::GraphAtOnce, Way::Nested, Way::InsertMany, Way::Cte];
        let [graph, at_once, nested, by_hand, cte] = self.race(rounds, work, ways).await?;
        for (label, ours) in
            [(label.to_owned(), graph), (format!("{label}, `insert_at_once`"), at_once)]
        {
            report.times(&label, NESTED, &ours, &nested, targets[0]);
            report.times(&label, INSERT_MANY, &ours, &by_hand, targets[1]);
            report.times(&label, "one CTE statement, ids known", &ours, &cte, Target::None);
        }
        Ok(())
    }

    async fn race<const N: usize>(
        &self,
        rounds: usize,
        work: Work,
        ways: [Way; N],
    ) -> Result<[Vec<f64>; N]> {
        take_turns(rounds, ways, async |way| {
            let mut time = Duration::ZERO;
            for first in (0..work.commits).map(|commit| commit * work.orders) {
                time += Box::pin(self.keys.scope(save(way, first..first + work.orders, &self.db)))
                    .await?;
            }
            let tables = if matches!(way, Way::Nested) { "counted" } else { "keyed" };
            check_and_clear(tables, work.commits * work.orders, &self.db).await?;
            Ok(time.as_secs_f64())
        })
        .await
    }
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

async fn insert_many<A: ActiveModelTrait + Send>(
    rows: Vec<A>,
    db: &impl ConnectionTrait,
) -> Result<()>
where
    <A::Entity as EntityTrait>::Model: sea_orm::IntoActiveModel<A>,
{
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        A::Entity::insert_many(rows.by_ref().take(1000)).exec_without_returning(db).await?;
    }
    Ok(())
}
