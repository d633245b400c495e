//! Which databases the process's `KeyTable`s lead to.
//!
//! A hook's connection does not tell its database. So once the installed `KeyTable` has a rival, one for
//! another database of the same backend, nobody can know which of the two a call without a scope means.

use std::{
    collections::BTreeMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use sea_orm::{DatabaseConnection, DbBackend};

use crate::{Layout, support::lock};

static LIVE: Mutex<Live> = Mutex::new(Live { places: BTreeMap::new(), next: 0, installed: None });
/// A cached id reads this without a lock. It changes only under the lock above.
static HAS_RIVAL: AtomicBool = AtomicBool::new(false);

struct Live {
    places: BTreeMap<Site, Place>,
    next: u64,
    installed: Option<Site>,
}

/// Where one key table is.
struct Place {
    backend: DbBackend,
    /// The server and the database, or SQLite's file.
    address: String,
    table: String,
    /// On PostgreSQL the search path can decide this, and then only the start-up checks find it.
    schema: Option<String>,
}

/// A `KeyTable`'s entry among the live ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Site(u64);

impl Site {
    pub(super) fn enter(db: &DatabaseConnection, layout: &Layout) -> Self {
        let backend = db.get_database_backend();
        let (names, (address, home)) = (layout.names(backend), locate(db));
        let place = Place { backend, address, table: names.table, schema: names.schema.or(home) };
        change(|live| {
            live.next += 1;
            live.places.insert(Self(live.next), place);
            Self(live.next)
        })
    }

    pub(super) fn found_in(self, schema: &str) {
        change(|live| live.places.get_mut(&self)?.schema.replace(schema.into()));
    }

    pub(crate) fn leave(self) {
        change(|live| live.places.remove(&self));
    }

    /// Notes the site of the installed `KeyTable`. One that has no connection of its own has none.
    pub(crate) fn install(site: Option<Self>) {
        change(|live| live.installed = site);
    }

    #[inline]
    pub(crate) fn installed_has_rival() -> bool {
        HAS_RIVAL.load(Ordering::Acquire)
    }
}

fn change<T>(edit: impl FnOnce(&mut Live) -> T) -> T {
    let mut live = lock(&LIVE);
    let result = edit(&mut live);
    let installed = live.installed.and_then(|site| live.places.get(&site));
    let has_rival = installed.is_some_and(|it| live.places.values().any(|other| it.rivals(other)));
    HAS_RIVAL.store(has_rival, Ordering::Release);
    result
}

impl Place {
    /// One key table in each of two schemas means tenants. Key tables with different names, such as
    /// the application's and another product's, serve one set of tables.
    fn rivals(&self, other: &Self) -> bool {
        let is_another_tenant = self.table == other.table
            && self.schema.as_ref().zip(other.schema.as_ref()).is_some_and(|(a, b)| a != b);
        self.backend == other.backend && (self.address != other.address || is_another_tenant)
    }
}

/// The address of a pool of sqlx's, and its own schema if the pool's options tell that.
fn locate(db: &DatabaseConnection) -> (String, Option<String>) {
    #[cfg(any(feature = "sqlx-mysql", feature = "sqlx-postgres"))]
    fn server(host: &str, port: u16, socket: Option<&std::path::PathBuf>, name: &str) -> String {
        let host = host.to_lowercase();
        let host =
            if matches!(&*host, "127.0.0.1" | "::1" | "[::1]") { "localhost" } else { &host };
        format!("{host} {port} {socket:?} {name}")
    }

    match db.get_database_backend() {
        #[cfg(feature = "sqlx-postgres")]
        DbBackend::Postgres => {
            let to = db.get_postgres_connection_pool().connect_options();
            let name = to.get_database().unwrap_or(to.get_username());
            (server(to.get_host(), to.get_port(), to.get_socket(), name), None)
        }
        #[cfg(feature = "sqlx-mysql")]
        DbBackend::MySql => {
            let to = db.get_mysql_connection_pool().connect_options();
            let name = to.get_database().unwrap_or_default();
            (server(to.get_host(), to.get_port(), to.get_socket(), name), Some(name.into()))
        }
        #[cfg(feature = "sqlx-sqlite")]
        DbBackend::Sqlite => {
            let to = db.get_sqlite_connection_pool().connect_options();
            let file = to.get_filename();
            // The file of a lazy pool may not exist yet. Each database in memory has a name of its own.
            let path = file.canonicalize().or_else(|_| std::path::absolute(file));
            (path.as_deref().unwrap_or(file).display().to_string(), Some("main".into()))
        }
        _ => (String::new(), None),
    }
}
