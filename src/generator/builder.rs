use std::time::Duration;

use sea_orm::DatabaseConnection;

use super::{KeyTable, Mode, consumer::check_block_size, refill::Refiller};
use crate::{Error, Layout, store::Store};

/// A longer timeout is as good as none, and could overflow a deadline.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// The options of a [`KeyTable`], from [`KeyTable::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct KeyTableBuilder {
    pub(super) block_size: Option<u32>,
    pub(super) layout: Layout,
    pub(super) timeout: Duration,
    pub(super) create_if_missing: bool,
}

impl KeyTableBuilder {
    pub(super) fn new() -> Self {
        Self {
            block_size: None,
            layout: Layout::default(),
            timeout: Duration::from_secs(10),
            create_if_missing: false,
        }
    }

    /// Reserves this many ids at a time, and only when the last block is used up. An entity's own
    /// `block_size` comes first.
    ///
    /// By default a block is sized to last about two seconds, from 32 ids up, and to at most a
    /// thousandth of the ids that are left; on servers the next is reserved when it is half used.
    pub fn block_size(mut self, size: u32) -> Self {
        self.block_size = Some(size);
        self
    }

    /// Where the counters are. The default is `keys(name, next_id)`.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }

    /// How long a call may wait for the database, retries included, before it fails with
    /// [`Error::Timeout`]. The default is 10 seconds.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout.min(LONGEST_TIMEOUT);
        self
    }

    /// Creates the key table if it is missing, for applications without migrations. Processes may
    /// race to do so.
    ///
    /// A [`transactional`](Self::transactional) `KeyTable` remembers nothing, so it looks for the
    /// table on every call. It never creates it inside a MySQL transaction, which that would commit.
    pub fn create_if_missing(mut self) -> Self {
        self.create_if_missing = true;
        self
    }

    /// [`KeyTable::connect`], with these options.
    pub async fn connect(self, db: &DatabaseConnection) -> Result<KeyTable, Error> {
        let refiller = self.refiller(db)?;
        let store = refiller.store.clone();
        let checking = refiller.tasks.run(async move { store.check().await });
        // The check has a timeout of its own, but only once its task gets to run.
        let checked = tokio::time::timeout(2 * self.timeout, checking).await;
        checked.map_err(|_| refiller.store.timed_out())??;
        Ok(KeyTable::new(self, Mode::Blocks(refiller)))
    }

    /// [`KeyTable::connect_lazy`], with these options.
    pub fn connect_lazy(self, db: &DatabaseConnection) -> Result<KeyTable, Error> {
        let refiller = self.refiller(db)?;
        Ok(KeyTable::new(self, Mode::Blocks(refiller)))
    }

    /// [`KeyTable::transactional`], with these options. It has no use for a block size.
    pub fn transactional(self) -> KeyTable {
        KeyTable::new(self, Mode::Transactional)
    }

    fn refiller(&self, db: &DatabaseConnection) -> Result<Refiller, Error> {
        if let Some(size) = self.block_size {
            check_block_size(size, i64::MAX)?;
        }
        if self.timeout.is_zero() {
            return Err(Error::invalid_option("the timeout is 0; allow at least a round trip"));
        }
        Store::new(db, self.layout.clone(), self.create_if_missing, self.timeout).map(Refiller::new)
    }
}
