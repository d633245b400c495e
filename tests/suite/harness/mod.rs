//! A fresh database for each test, on each engine.

mod events;
mod programs;

use std::{
    env,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Duration,
};

pub use anyhow::Result;
pub use sea_orm::{
    ActiveValue::{NotSet, Set, Unchanged},
    ConnectOptions, Database, DbBackend, EntityLoaderTrait, IntoActiveModel, TransactionTrait,
    entity::prelude::*,
};
use sea_orm::{
    Statement, TryGetableMany,
    sea_query::{Table, TableCreateStatement},
};
pub use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::{connect, proxy::Proxy};
use tempfile::TempDir;

pub use self::{events::Events, programs::program};

/// Declares a test for each function and each engine of a group.
macro_rules! run_on {
    (all: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [on_sqlite Sqlite on_sqlite_memory Memory] [on_postgres Postgres on_mariadb Mariadb on_mysql Mysql]);)+ };
    (shared: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [on_sqlite Sqlite] [on_postgres Postgres on_mariadb Mariadb on_mysql Mysql]);)+ };
    (servers: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [] [on_postgres Postgres on_mariadb Mariadb on_mysql Mysql]);)+ };
    (sequences: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [on_sqlite Sqlite] [on_postgres Postgres]);)+ };
    (sqlite: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [on_sqlite Sqlite] []);)+ };
    (postgres: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [] [on_postgres Postgres]);)+ };
    (mysql: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [] [on_mariadb Mariadb on_mysql Mysql]);)+ };
    (mariadb: $($test:ident),+ $(,)?) => { $(run_on!(@ $test [] [on_mariadb Mariadb]);)+ };
    (@ $test:ident [$($embedded:ident $embedded_engine:ident)*] [$($server:ident $server_engine:ident)*]) => {
        mod $test {
            $(
                #[test]
                fn $embedded() {
                    $crate::harness::run($crate::harness::Engine::$embedded_engine, |t| Box::pin(super::$test(t)));
                }
            )*
            $(
                #[test]
                #[ignore = "plain `cargo test` covers SQLite only; run scripts/test"]
                fn $server() {
                    $crate::harness::run($crate::harness::Engine::$server_engine, |t| Box::pin(super::$test(t)));
                }
            )*
        }
    };
}

/// Creates the tables of some entity modules, in any order.
macro_rules! tables {
    ($t:ident: $($module:ident),+) => {{
        let schema = sea_orm::Schema::new($t.backend);
        $t.create(vec![$(schema.create_table_from_entity($module::Entity)),+]).await?
    }};
}

/// Asserts that a result is an error of the variant, whose message holds each of the words.
macro_rules! assert_fails {
    ($result:expr, $variant:ident $(, $word:expr)*) => {
        match $result.map(drop).map_err(Error::from) {
            Err(error @ Error::$variant { .. }) => {
                $(assert!(error.to_string().contains($word), "{:?} is not in: {error}", $word);)*
                drop(error);
            }
            other => panic!("expected {}, got {other:?}", stringify!($variant)),
        }
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Sqlite,
    Memory,
    Postgres,
    Mariadb,
    Mysql,
}

type TestFuture<'a> = std::pin::Pin<Box<dyn Future<Output = Result<()>> + 'a>>;

/// Runs a test in the scope of a default generator.
pub fn run(engine: Engine, test: fn(&Test) -> TestFuture<'_>) {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    runtime.unwrap().block_on(async {
        let t = Box::pin(Test::new(engine)).await.unwrap();
        // A long run of the model takes as long as it is told to.
        let extra = env::var("MODEL_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
        let limited =
            tokio::time::timeout(Duration::from_secs(180 + extra), t.keys.scope(test(&t)));
        limited.await.expect("the test hangs").unwrap();
    });
}

/// An empty database with a key table.
pub struct Test {
    pub engine: Engine,
    pub backend: DbBackend,
    /// The database's name on a server.
    pub name: String,
    pub url: String,
    pub db: DatabaseConnection,
    /// The generator in scope. It has not touched the database yet.
    pub keys: KeyTable,
    pub folder: TempDir,
    statements: Arc<Mutex<Vec<String>>>,
}

impl Test {
    pub async fn new(engine: Engine) -> Result<Self> {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let name = format!("test_{}_{}", std::process::id(), COUNT.fetch_add(1, Relaxed));
        let folder = tempfile::tempdir()?;
        let url = match engine {
            Engine::Sqlite => {
                format!("sqlite://{}?mode=rwc", folder.path().join("db.sqlite").display())
            }
            Engine::Memory => "sqlite::memory:".into(),
            _ => {
                let variable = format!("KEY_TABLE_{engine:?}").to_uppercase();
                let server = env::var(&variable)
                    .unwrap_or_else(|_| panic!("{variable} is not set; run scripts/test"));
                connect(&server, 1)
                    .await?
                    .execute_unprepared(&format!("CREATE DATABASE {name}"))
                    .await?;
                server.replace("/scratch", &format!("/{name}"))
            }
        };
        let mut db = connect(&url, if url.starts_with("sqlite") { 1 } else { 4 }).await?;
        let backend = db.get_database_backend();
        db.execute(&Layout::default().create_statement(backend)).await?;
        let statements = Arc::<Mutex<Vec<_>>>::default();
        let log = statements.clone();
        db.set_metric_callback(move |info| {
            log.lock().unwrap().push(info.statement.sql.chars().take(300).collect())
        });
        let keys = KeyTable::connect_lazy(&db)?;
        Ok(Self { engine, backend, name, url, db, keys, folder, statements })
    }

    /// Creates tables, and then their foreign keys, so that they may point at each other.
    pub async fn create(&self, tables: Vec<TableCreateStatement>) -> Result<()> {
        let mut foreign_keys = Vec::new();
        for mut table in tables {
            if self.backend != DbBackend::Sqlite {
                foreign_keys.extend(table.get_foreign_key_create_stmts().clone());
                let mut bare = Table::create();
                bare.table(table.get_table_name().unwrap().clone());
                for column in table.get_columns() {
                    bare.col(column.clone());
                }
                for index in table.get_indexes() {
                    bare.index(&mut index.clone());
                }
                table = bare;
            }
            if self.backend == DbBackend::MySql {
                table.character_set("utf8mb4");
            }
            self.db.execute(&table).await?;
        }
        for key in foreign_keys {
            self.db.execute(&key).await?;
        }
        Ok(())
    }

    /// SQL with "quoted" names, as this engine spells it.
    pub fn spell(&self, sql: &str) -> String {
        if self.backend == DbBackend::MySql { sql.replace('"', "`") } else { sql.into() }
    }

    pub async fn sql(&self, sql: &str) -> Result<()> {
        self.db.execute_unprepared(&self.spell(sql)).await?;
        Ok(())
    }

    pub async fn rows<T: TryGetableMany>(&self, sql: &str) -> Result<Vec<T>> {
        let rows =
            self.db.query_all_raw(Statement::from_string(self.backend, self.spell(sql))).await?;
        Ok(rows.iter().map(QueryResult::try_get_many_by_index).collect::<Result<_, _>>()?)
    }

    pub async fn count(&self, table: &str) -> Result<i64> {
        Ok(self.rows(&format!(r#"SELECT COUNT(*) FROM "{table}""#)).await?[0])
    }

    /// The stored number of a counter in the default layout.
    pub async fn counter(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.rows(&format!(r#"SELECT next_id FROM "keys" WHERE name = '{name}'"#)).await?.pop())
    }

    pub async fn set_counter(&self, name: &str, next_id: i64) -> Result<()> {
        self.sql(&format!(r#"DELETE FROM "keys" WHERE name = '{name}'"#)).await?;
        self.sql(&format!(r#"INSERT INTO "keys" VALUES ('{name}', {next_id})"#)).await
    }

    /// Replaces the key table with one of these columns.
    pub async fn replace_key_table(&self, definition: &str) -> Result<()> {
        self.sql(r#"DROP TABLE "keys""#).await?;
        self.sql(&format!(r#"CREATE TABLE "keys" {definition}"#)).await
    }

    /// A generator with a fixed block size, as another process would have.
    pub async fn fixed(&self, block_size: u32) -> Result<KeyTable, Error> {
        KeyTable::builder().block_size(block_size).connect(&self.db).await
    }

    /// Another pool on the database.
    pub async fn pool(&self, connections: u32) -> Result<DatabaseConnection> {
        if self.engine == Engine::Memory {
            Ok(self.db.clone())
        } else {
            connect(&self.url, connections).await
        }
    }

    /// A pool whose every connection starts with `sql`.
    pub async fn pool_with(&self, sql: &'static str) -> Result<DatabaseConnection> {
        use sea_orm::sqlx::Executor;

        let mut options = ConnectOptions::new(&self.url);
        options.map_sqlx_mysql_pool_opts(move |pool| {
            pool.after_connect(move |db, _| {
                Box::pin(async move { db.execute(sql).await.map(drop) })
            })
        });
        options.map_sqlx_postgres_pool_opts(move |pool| {
            pool.after_connect(move |db, _| {
                Box::pin(async move { db.execute(sql).await.map(drop) })
            })
        });
        Ok(Database::connect(options).await?)
    }

    /// A proxy to the server, and a pool that has not yet connected through it.
    pub async fn proxied(&self) -> Result<(Proxy, DatabaseConnection)> {
        let proxy = Proxy::start(self.port())?;
        let mut options = ConnectOptions::new(self.url_at(proxy.port));
        options.connect_lazy(true);
        Ok((proxy, Database::connect(options).await?))
    }

    /// The URL of the database through a proxy at `port`.
    pub fn url_at(&self, port: u16) -> String {
        self.url.replacen(&format!(":{}", self.port()), &format!(":{port}"), 1)
    }

    fn port(&self) -> u16 {
        self.url.split([':', '/']).find_map(|part| part.parse().ok()).unwrap()
    }

    /// Creates a second schema, and returns its name.
    pub async fn create_schema(&self) -> Result<String> {
        let schema = format!("{}_other", self.name);
        match self.backend {
            DbBackend::Sqlite => self.sql(&format!("ATTACH ':memory:' AS {schema}")).await?,
            _ => self.sql(&format!("CREATE SCHEMA {schema}")).await?,
        }
        Ok(schema)
    }

    /// Creates a user with a password and some grants, and returns its URL.
    pub async fn user(&self, password: &str, grants: &[&str]) -> Result<String> {
        let user = &self.name;
        self.sql(&match self.backend {
            DbBackend::Postgres => format!("CREATE USER {user} PASSWORD '{password}'"),
            _ => format!("CREATE USER {user}@'127.0.0.1' IDENTIFIED BY '{password}'"),
        })
        .await?;
        let host = if self.backend == DbBackend::MySql { "@'127.0.0.1'" } else { "" };
        for grant in grants {
            self.sql(&format!("GRANT {grant} TO {user}{host}")).await?;
        }
        // MySQL takes a password only over TLS.
        let tls = if self.engine == Engine::Mysql { "required" } else { "disabled" };
        let url = self.url.replace("disabled", tls);
        let (scheme, rest) = url.split_once("://").unwrap();
        Ok(format!("{scheme}://{user}:{password}@{}", rest.split_once('@').unwrap().1))
    }

    /// The statements on `db` since the last call, as SeaORM's metric callback saw them.
    pub fn statements(&self) -> Vec<String> {
        std::mem::take(&mut self.statements.lock().unwrap())
    }
}

pub async fn draw_one_by_one(count: usize, ids: KeyGenerator, db: DatabaseConnection) -> Vec<i64> {
    let mut drawn = Vec::new();
    for _ in 0..count {
        drawn.push(ids.next_key(&db).await.unwrap());
    }
    drawn
}

pub fn assert_distinct(mut ids: Vec<i64>) {
    ids.sort_unstable();
    let twice = ids.windows(2).find(|pair| pair[0] == pair[1]);
    assert!(twice.is_none(), "an id was issued twice: {twice:?}");
}
