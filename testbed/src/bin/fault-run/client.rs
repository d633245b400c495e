//! One process of an application: it draws ids and saves graphs until it is killed, and drops its
//! own futures at random await points.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::Result;
use fastrand::Rng;
use sea_orm::{
    ActiveModelTrait, ActiveValue::Set, ConnectOptions, ConnectionTrait, Database,
    DatabaseConnection, DbBackend, TransactionTrait,
};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::drop_after;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    change::{Change, Order, count_up},
    log::Writer,
    orders::{COUNTER, order},
    tickets::{store_receipt, store_tickets},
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
    /// Draws ids, and opens no transaction.
    #[arg(long)]
    only_draws: bool,
}

/// What one task of a client does.
#[derive(Clone, Copy, PartialEq)]
enum Job {
    Draw,
    Save,
    /// Tickets, receipts and the tally.
    Others,
}

struct Client {
    db: DatabaseConnection,
    keys: KeyTable,
    log: Writer,
    is_pooled: bool,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut options = ConnectOptions::new(&arguments.url);
    options.max_connections(4).acquire_timeout(TIMEOUT).connect_lazy(true).sqlx_logging(false);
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
    let jobs: &[_] = match arguments.only_draws {
        true => &[Job::Draw],
        false => &[Job::Draw, Job::Draw, Job::Save, Job::Others],
    };
    for &job in jobs {
        let (client, mut random) = (client.clone(), random.fork());
        tasks.spawn(async move {
            let mut orders = Vec::new();
            loop {
                let Client { log, db, .. } = &*client;
                let result = match job {
                    Job::Draw => client.draw(&mut random).await,
                    Job::Save => client.save(&mut orders, &mut random).await,
                    Job::Others if random.u8(..3) == 0 => count_up(log, db).await,
                    Job::Others if random.bool() => {
                        store_tickets(random.usize(1..9), log, db).await
                    }
                    Job::Others => store_receipt(random.u8(..3) == 0, log, db).await,
                };
                match result.map_err(|error| error.downcast::<Error>()) {
                    Ok(()) => {}
                    Err(Ok(error))
                        if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::InDoubt) =>
                    {
                        client.log.unavailable()?
                    }
                    Err(Ok(error)) => client.log.unexpected(&error.to_string())?,
                    Err(Err(error)) => return Err(error),
                }
                let longest_pause = if job == Job::Others { 60 } else { 8 };
                sleep(Duration::from_millis(random.u64(1..longest_pause))).await;
            }
        });
    }
    tasks.join_next().await.expect("a client has a job")?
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

    /// Saves a graph, on the pool or in a transaction of the client's. It takes the orders that it
    /// changes out of `orders`, and puts them back only if it knows what became of them.
    async fn save(&self, orders: &mut Vec<Order>, random: &mut Rng) -> Result<()> {
        if !self.is_pooled && random.bool() {
            let change = self.build(orders, random, &self.db).await?;
            self.log.ids(change.new_ids())?;
            if self.maybe_drop(random, change.graph.save(&self.db)).await?.is_some() {
                orders.extend(change.acknowledge(&self.log)?);
            }
            return Ok(());
        }
        let transaction = self.db.begin().await.map_err(Error::from)?;
        // Whatever happens to the graph, an acknowledged commit must store this earlier write.
        let own = order::ActiveModel { version: Set(0), line_count: Set(0), ..Default::default() };
        let own = own.insert(&transaction).await.map_err(Error::from)?.id;
        let change = self.build(orders, random, &transaction).await?;
        let ids = [change.new_ids(), vec![own]].concat();
        // On SQLite an id that was reserved in a transaction is the client's only once it commits.
        let is_provisional = self.db.get_database_backend() == DbBackend::Sqlite;
        if !is_provisional {
            self.log.ids(ids.iter().copied())?;
        }
        // Committing after a dropped save would store whatever part of it was left.
        let saved = self.maybe_drop(random, change.graph.save(&transaction)).await?;
        if saved.is_none() && self.db.get_database_backend() == DbBackend::MySql {
            // As `docs/cancellation.md` says: the commit might not notice a connection that has died.
            transaction.execute_unprepared("SELECT 1").await.map_err(Error::from)?;
        }
        transaction.commit().await.map_err(Error::from)?;
        if is_provisional {
            self.log.ids(ids)?;
        }
        self.log.stored(own, 0)?;
        if saved.is_some() {
            orders.extend(change.acknowledge(&self.log)?);
        }
        Ok(())
    }

    async fn build(
        &self,
        orders: &mut Vec<Order>,
        random: &mut Rng,
        db: &impl ConnectionTrait,
    ) -> Result<Change> {
        let mut change = Change::default();
        for _ in 0..random.usize(1..5) {
            let stored = (!orders.is_empty() && random.bool())
                .then(|| orders.swap_remove(random.usize(..orders.len())));
            match stored {
                Some(order) if random.u8(..3) == 0 => change.delete(order, &self.log)?,
                Some(order) => {
                    let mut choices = random.fork();
                    self.maybe_drop(random, change.edit(order, &mut choices, db)).await?;
                }
                None => {
                    let lines = random.i64(1..10);
                    self.maybe_drop(random, change.add(lines, db)).await?;
                }
            }
        }
        Ok(change)
    }

    /// Runs `future`; one time in five, only up to one of its await points.
    async fn maybe_drop<T>(
        &self,
        random: &mut Rng,
        future: impl Future<Output = Result<T, Error>>,
    ) -> Result<Option<T>> {
        // Drawing an id takes few polls, and an edit many.
        let most_polls = if random.bool() { 6 } else { 24 };
        let polls = if random.u8(..5) == 0 { random.usize(..most_polls) } else { usize::MAX };
        let result = drop_after(polls, future).await;
        if result.is_none() {
            self.log.dropped_future()?;
        }
        Ok(result.transpose()?)
    }
}
