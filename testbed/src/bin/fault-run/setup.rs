//! The deployments under test, and the faults that each can suffer.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result};
use sea_orm::{ConnectionTrait, DatabaseConnection, TransactionTrait};
use sea_orm_key_table::Layout;
use sea_orm_key_table_testbed::{
    connect, create_table, eventually,
    proxy::{Cut, Proxy},
    servers::Server,
};
use tokio::time::sleep;

use crate::{
    client::TIMEOUT,
    orders::{COUNTER, line, order, tally},
    tickets::{CREATE_RECEIPTS, ticket},
};

const DATABASE: &str = "faults";

/// Text by which a proxy knows each kind of statement on a client's own connections.
const STATEMENTS: [&str; 8] = [
    "BEGIN",
    "SAVEPOINT",
    "RELEASE",
    "COMMIT",
    "graph_sought",
    "INSERT INTO",
    "line_count",
    "DELETE",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Setup {
    Sqlite,
    Postgres,
    Mariadb,
    Mysql,
    /// Three MariaDB nodes: one takes the transactions, and ids are reserved on each
    Galera,
    /// PostgreSQL with a synchronous standby
    Standby,
    /// PostgreSQL behind PgBouncer in transaction mode
    Pgbouncer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    KillClient,
    /// `kill -9`, and a restart.
    KillServer,
    /// The connection that carries the next request with this text.
    Cut(&'static str, Cut),
    /// No answer for longer than the timeout.
    Stall,
    /// `kill -9` for good. Its clients move to another node, which is promoted if it must be.
    LoseNode,
}

impl Setup {
    /// The faults of one round.
    pub fn faults(self) -> Vec<Fault> {
        let mut faults = vec![Fault::KillClient, Fault::KillClient, Fault::Stall];
        if self != Self::Sqlite {
            for marker in [COUNTER, COUNTER].into_iter().chain(STATEMENTS) {
                faults.extend(
                    [Cut::BeforeRequest, Cut::BeforeReply].map(|cut| Fault::Cut(marker, cut)),
                );
            }
        }
        if !matches!(self, Self::Sqlite | Self::Galera | Self::Standby) {
            faults.push(Fault::KillServer);
        }
        faults
    }

    /// The fault that can happen only once.
    pub fn failover(self) -> Option<Fault> {
        matches!(self, Self::Galera | Self::Standby).then_some(Fault::LoseNode)
    }
}

/// A running set-up. The first server is the one that faults strike.
pub struct Deployment {
    setup: Setup,
    /// One for each client.
    proxies: Vec<Proxy>,
    servers: Vec<Server>,
    sqlite_url: String,
}

impl Deployment {
    pub async fn start(setup: Setup, clients: usize, folder: &Path) -> Result<Self> {
        let mut servers = match setup {
            Setup::Sqlite => Vec::new(),
            Setup::Postgres | Setup::Standby | Setup::Pgbouncer => vec![Server::postgres().await?],
            Setup::Mariadb => vec![Server::mariadb().await?],
            Setup::Mysql => vec![Server::mysql().await?],
            Setup::Galera => Server::galera().await?,
        };
        if let Some(server) = servers.first() {
            server.create_database(DATABASE).await?;
        }
        match setup {
            Setup::Standby => servers.push(servers[0].synchronous_standby().await?),
            // Fewer connections than the clients have, but more than their open transactions.
            Setup::Pgbouncer => servers.push(servers[0].pgbouncer(2 * clients as u32 + 2).await?),
            _ => {}
        }
        let entry = if setup == Setup::Pgbouncer { servers.last() } else { servers.first() };
        let proxies = (0..clients)
            .filter_map(|_| Some(Proxy::start(entry?.port)))
            .collect::<Result<_, _>>()?;
        let sqlite_url = format!("sqlite://{}?mode=rwc", folder.join("faults.sqlite").display());
        let deployment = Self { setup, proxies, servers, sqlite_url };

        let db = deployment.connect().await?;
        if setup == Setup::Sqlite {
            db.execute_unprepared("PRAGMA journal_mode = WAL").await?;
        }
        db.execute(&Layout::default().create_statement(db.get_database_backend())).await?;
        create_table(ticket::Entity, &db).await?;
        db.execute_unprepared(CREATE_RECEIPTS).await?;
        create_table(tally::Entity, &db).await?;
        db.execute_unprepared("INSERT INTO tally VALUES (1, 0, 0)").await?;
        create_table(order::Entity, &db).await?;
        create_table(line::Entity, &db).await?;
        if setup == Setup::Galera {
            for node in &deployment.servers {
                node.execute("SET wsrep_sync_wait = 1; SELECT * FROM faults.order_lines").await?;
            }
        }
        Ok(deployment)
    }

    pub fn url_for(&self, client: usize) -> String {
        let Some(proxy) = self.proxies.get(client) else { return self.sqlite_url.clone() };
        // Without a cache, the driver sends a statement's text each time, so that the proxy can know it.
        // PgBouncer before 1.21 needs that too.
        format!("{}&statement-cache-capacity=0", self.servers[0].url_at(proxy.port, DATABASE))
    }

    /// The nodes that may reserve ids, but must take no transaction, as `docs/databases.md` says.
    pub fn other_nodes(&self) -> impl Iterator<Item = String> {
        let others = if self.setup == Setup::Galera { &self.servers[1..] } else { &[] };
        others.iter().map(|node| node.url(DATABASE))
    }

    /// A connection that no fault of the network touches.
    pub async fn connect(&self) -> Result<DatabaseConnection> {
        let db = connect(
            &self.servers.first().map_or(self.sqlite_url.clone(), |server| server.url(DATABASE)),
            1,
        )
        .await?;
        if self.setup == Setup::Galera {
            // Reads wait for what other nodes have committed.
            db.execute_unprepared("SET wsrep_sync_wait = 1").await?;
        }
        Ok(db)
    }

    pub async fn kill_server(&mut self) -> Result<()> {
        self.servers.iter_mut().for_each(Server::kill);
        for server in &mut self.servers {
            server.revive().await?;
        }
        Ok(())
    }

    pub async fn cut(&self, client: usize, marker: &str, cut: Cut) -> Result<()> {
        let proxy = &self.proxies[client];
        proxy.cut_next(marker, cut);
        eventually("a statement to cut", async || {
            proxy.has_cut().then_some(()).context("none came")
        })
        .await
    }

    pub async fn stall(&self) -> Result<()> {
        let length = TIMEOUT + Duration::from_millis(500);
        if self.setup == Setup::Sqlite {
            let db = self.connect().await?;
            let writer = db.begin().await?;
            eventually("the write lock", async || {
                Ok(writer.execute_unprepared("DELETE FROM orders WHERE 0").await?)
            })
            .await?;
            sleep(length).await;
            return Ok(writer.rollback().await?);
        }
        self.proxies.iter().for_each(|proxy| proxy.set_stalled(true));
        sleep(length).await;
        self.proxies.iter().for_each(|proxy| proxy.set_stalled(false));
        Ok(())
    }

    pub async fn lose_node(&mut self) -> Result<()> {
        self.servers.remove(0).kill();
        let heir = &self.servers[0];
        if self.setup == Setup::Standby {
            heir.promote().await?;
        }
        self.proxies.iter().for_each(|proxy| proxy.set_target(heir.port));
        Ok(())
    }
}
