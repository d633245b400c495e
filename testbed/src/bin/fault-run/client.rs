//! One process of an application: it draws ids and saves graphs until it is killed, and drops its
//! own futures at random await points.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use fastrand::Rng;
use sea_orm::{
    ConnectOptions, ConnectionTrait, Database, DatabaseConnection, DbBackend, TransactionTrait,
};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::drop_after;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    log::Writer,
    orders::{COUNTER, line, order},
};

/// The generator's timeout. A stall lasts longer.
pub const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct Arguments {
    url: String,
    log: PathBuf,
    seed: u64,
    /// 0 for the default, which adapts and reserves ahead.
    block_size: u32,
    /// Behind PgBouncer, the application's own statements work only inside a transaction.
    #[arg(long)]
    pooled: bool,
}

struct Client {
    db: DatabaseConnection,
    keys: KeyTable,
    log: Writer,
    is_pooled: bool,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut options = ConnectOptions::new(&arguments.url);
    options.max_connections(3).acquire_timeout(TIMEOUT).connect_lazy(true).sqlx_logging(false);
    let db = Database::connect(options).await?;
    let builder = KeyTable::builder().timeout(TIMEOUT);
    let builder =
        if arguments.block_size > 0 { builder.block_size(arguments.block_size) } else { builder };
    let keys = builder.connect_lazy(&db)?;
    keys.install()?;

    let client = Arc::new(Client {
        db,
        keys,
        log: Writer::append_to(&arguments.log)?,
        is_pooled: arguments.pooled,
    });
    // A client that is started again does not repeat itself.
    let mut random = Rng::with_seed(arguments.seed + std::fs::metadata(&arguments.log)?.len());
    let mut tasks = JoinSet::<Result<()>>::new();
    for saves_graphs in [false, false, true] {
        let (client, mut random) = (client.clone(), random.fork());
        tasks.spawn(async move {
            loop {
                let result = if saves_graphs {
                    client.save(&mut random).await
                } else {
                    client.draw(&mut random).await
                };
                match result.map_err(|error| error.downcast::<Error>()) {
                    Ok(()) => {}
                    Err(Ok(error)) if error.kind() == ErrorKind::Unavailable => {
                        client.log.unavailable()?
                    }
                    Err(Ok(error)) => client.log.unexpected(&error.to_string())?,
                    Err(Err(error)) => return Err(error),
                }
                sleep(Duration::from_millis(random.u64(1..8))).await;
            }
        });
    }
    tasks.join_next().await.expect("three tasks")?
}

impl Client {
    async fn draw(&self, random: &mut Rng) -> Result<()> {
        let ids = self.keys.generator(COUNTER);
        if random.bool() {
            let run = ids.next_keys(random.usize(1..200), &self.db);
            return self.log.ids(self.maybe_drop(random, run).await?.unwrap_or(0..0));
        }
        for _ in 0..random.usize(1..20) {
            self.log.ids(self.maybe_drop(random, ids.next_key(&self.db)).await?)?;
        }
        Ok(())
    }

    /// Saves a graph of a few orders, on the pool or in a transaction of the client's.
    async fn save(&self, random: &mut Rng) -> Result<()> {
        if !self.is_pooled && random.bool() {
            let graph = self.build(random, &self.db).await?;
            self.log.ids(all_ids(&graph))?;
            let inserted = self.maybe_drop(random, graph.insert(&self.db)).await?;
            return self.acknowledge(&graph, inserted);
        }
        let transaction = self.db.begin().await.map_err(Error::from)?;
        let graph = self.build(random, &transaction).await?;
        // On SQLite an id that was reserved in a transaction is the client's only once it commits.
        let is_provisional = self.db.get_database_backend() == DbBackend::Sqlite;
        if !is_provisional {
            self.log.ids(all_ids(&graph))?;
        }
        // Committing after a dropped insert would store whatever part of it was left.
        let inserted = self.maybe_drop(random, graph.insert(&transaction)).await?;
        transaction.commit().await.map_err(Error::from)?;
        if is_provisional {
            self.log.ids(all_ids(&graph))?;
        }
        self.acknowledge(&graph, inserted)
    }

    async fn build(&self, random: &mut Rng, db: &impl ConnectionTrait) -> Result<Graph> {
        let mut graph = Graph::new();
        for _ in 0..random.usize(1..4) {
            let line_count = random.i64(1..10);
            let order = order::ActiveModel::builder().set_line_count(line_count);
            let order = (0..line_count)
                .fold(order, |order, _| order.add_line(line::ActiveModel::builder()));
            self.maybe_drop(random, graph.add(order, db)).await?;
        }
        Ok(graph)
    }

    fn acknowledge(&self, graph: &Graph, inserted: Option<Inserted>) -> Result<()> {
        let orders = inserted.map(|_| graph.ids::<order::Entity>());
        orders.into_iter().flatten().try_for_each(|order| self.log.stored(order))
    }

    /// Runs `future`; one time in five, only up to one of its await points.
    async fn maybe_drop<T>(
        &self,
        random: &mut Rng,
        future: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>> {
        let polls = if random.u8(..5) == 0 { random.usize(..12) } else { usize::MAX };
        let result = drop_after(polls, future).await;
        if result.is_none() {
            self.log.dropped_future()?;
        }
        Ok(result.transpose()?)
    }
}

fn all_ids(graph: &Graph) -> Vec<i64> {
    [graph.ids::<order::Entity>(), graph.ids::<line::Entity>()].concat()
}
