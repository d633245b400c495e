//! What is stored. Every read of a merge, and of a save before its writes, is made here, for many rows at
//! once and with a [`Reason`].

mod children;
mod links;
mod rows;
mod sought;
mod source;
mod spellings;
mod tenants;

use sea_orm::Value;

pub(crate) use self::{
    sought::Sought,
    source::{Ask, Shape, Source, Unreadable},
};
use super::{
    dialect::Engine,
    model::{ColumnIdx, Image, Lock, Output, Table, TableIdx, Tables},
};
use crate::Error;

/// Why rows are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    /// A merge asks which stored row a record is.
    NaturalKey,
    /// A merge asks whether a relation only repeats the stored foreign key, which the model sets anew.
    SetForeignKey,
    /// A write depends on the row: on its version, its fixed columns, its old values or its children.
    Decides,
    /// The row is only pointed at, but must have the fixed columns that it is given.
    PointedAt,
    /// The row must be under the owner that nests it.
    Place,
    /// A list takes a stored child, which may have another parent.
    Parent,
    /// A part is written by itself, and its owner is known only by what points at it.
    Owner,
    /// A foreign key must lead to a row of the same tenant.
    Tenant,
    /// The database may spell a text key or a foreign key otherwise than the caller, who may spell it in two ways.
    Spelling,
    /// Children point at other columns of their owner than its key.
    PointedColumns,
    /// A `Replace` or a cascade asks for the stored children.
    Children,
    /// Children that are about to be removed must neither move away nor get new children.
    Removal,
    /// A link between two stored rows may be stored too.
    Links,
    /// The save fails, and an earlier model than the one at fault may name a row that is gone.
    Blame,
    /// Hooks have sent statements, which may have changed a version or an old value.
    AfterHooks,
    /// The order of the writes depends on a stored value.
    Order,
    /// An update sets some columns of a foreign key, and the others decide where that leads.
    RestOfForeignKey,
    /// A foreign key that is written may lead to a row that is deleted.
    Target,
}

impl Reason {
    /// Whether each row that is sought should be there, so that an absence is worth a second look.
    fn expects_rows(self) -> bool {
        matches!(
            self,
            Self::Decides
                | Self::PointedAt
                | Self::PointedColumns
                | Self::Removal
                | Self::Parent
                | Self::Owner
                | Self::Tenant
        )
    }

    /// A mock is spared the reads that a save can do without.
    fn is_sent_to(self, source: &dyn Source) -> bool {
        match self {
            Self::Removal => source.engine().locks_rows && !source.is_mock(),
            Self::Place
            | Self::Spelling
            | Self::Blame
            | Self::RestOfForeignKey
            | Self::Target
            | Self::Parent
            | Self::Tenant => !source.is_mock(),
            _ => true,
        }
    }
}

/// What a read without a lock sees.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum View {
    /// The rows as they are committed when it starts.
    Latest,
    /// Those of the transaction's first such read, which is yet to come.
    Unopened,
    /// Those of an earlier moment.
    Old,
    /// The same, and another writer has overtaken an earlier attempt. So searches take locks. That is a
    /// last resort, as it also locks the gaps in the index where the children of other owners go.
    Overtaken,
}

/// How often a row is locked again that other reads find, and a lock does not.
const RELOCKS: usize = 3;

pub(crate) struct Reader<'a> {
    source: &'a mut dyn Source,
    view: View,
    /// Whether the view was opened before the owners of the lists were locked.
    misses_children: bool,
    /// The searches that may have missed another writer's work.
    unconfirmed: Vec<(TableIdx, Shape, Vec<Value>, Ask)>,
}

/// A stored row, and those who have sought it.
pub(crate) struct Hit<'a, W> {
    pub first: W,
    later: &'a [W],
    pub image: Image,
}

impl<'a, W: Copy> Hit<'a, W> {
    pub fn wanters(&self) -> impl Iterator<Item = W> + use<'a, W> {
        std::iter::once(self.first).chain(self.later.iter().copied())
    }
}

impl<'a> Reader<'a> {
    /// `view` counts only on an engine that reads a snapshot.
    pub fn new(source: &'a mut dyn Source, view: View) -> Self {
        let has_snapshots = source.engine().reads_a_snapshot && !source.is_mock();
        let view = if has_snapshots { view } else { View::Latest };
        Self { source, view, misses_children: false, unconfirmed: Vec::new() }
    }

    pub fn engine(&self) -> &'static Engine {
        self.source.engine()
    }

    /// Whether another transaction may change a row between a read and a write, unless it is locked.
    pub fn has_other_writers(&self) -> bool {
        Reason::Removal.is_sent_to(self.source)
    }

    /// Whether only the database can tell which values of these columns are equal.
    pub fn must_compare(&self, table: &Table, columns: &[ColumnIdx]) -> bool {
        !table.schema.compares_exactly(columns) && Reason::Spelling.is_sent_to(self.source)
    }

    /// The stored rows that are `sought`. `None` if the reason is not worth a statement here.
    pub async fn find<'s, W: Copy + Send + Sync>(
        &mut self,
        reason: Reason,
        table: &Table,
        sought: &'s Sought<W>,
        ask: &Ask,
    ) -> Result<Option<Vec<Hit<'s, W>>>, Error> {
        if !reason.is_sent_to(self.source) {
            return Ok(None);
        }
        let mut hits = Vec::new();
        for group in &sought.groups {
            tracing::trace!(table = table.schema.name, ?reason, "a graph reads stored rows");
            let found = self.read(reason, table, &group.shape, &group.values, ask).await?;
            hits.extend(found.into_iter().map(|(entry, image)| {
                let (first, later) = &group.wanted_by[entry];
                Hit { first: *first, later, image }
            }));
        }
        Ok(Some(hits))
    }

    /// A row that is absent may not be gone. A snapshot hides a newer row. A lock misses one that was
    /// deleted and stored anew while it waited, and on PostgreSQL one that the user may not update.
    async fn read(
        &mut self,
        reason: Reason,
        table: &Table,
        shape: &Shape,
        sought: &[Value],
        ask: &Ask,
    ) -> Result<Vec<(usize, Image)>, Error> {
        let mut found = self.source.read(table, shape, sought, ask).await?;
        if ask.lock == Lock::None && self.view == View::Unopened {
            self.view = View::Old;
        }
        let is_certain =
            !self.has_other_writers() || (ask.lock, self.view) == (Lock::None, View::Latest);
        let entries = Vec::from_iter(sought.chunks(shape.columns.len()));
        if is_certain || !reason.expects_rows() || found.len() == entries.len() {
            return Ok(found);
        }
        let mut absent = vec![true; entries.len()];
        found.iter().for_each(|&(entry, _)| absent[entry] = false);
        let mut absent = Vec::from_iter((0..entries.len()).filter(|&entry| absent[entry]));
        let mut read_again = async |absent: &[usize], lock| {
            let values = Vec::from_iter(absent.iter().flat_map(|&it| entries[it]).cloned());
            let mut rows =
                self.source.read(table, shape, &values, &Ask { lock, ..ask.clone() }).await?;
            rows.iter_mut().for_each(|(at, _)| *at = absent[*at]);
            rows.sort_by_key(|&(entry, _)| entry);
            Ok::<_, Error>(rows)
        };
        for relocks in 0.. {
            let visible = read_again(&absent, Lock::Latest).await?;
            if visible.is_empty() || ask.lock < Lock::ForUpdate || relocks == RELOCKS {
                found.extend(visible);
                break;
            }
            absent = visible.into_iter().map(|(entry, _)| entry).collect();
            let locked = read_again(&absent, ask.lock).await?;
            absent.retain(|entry| locked.binary_search_by_key(entry, |&(it, _)| it).is_err());
            found.extend(locked);
        }
        Ok(found)
    }

    /// What a search for rows that it does not go on to write must take.
    pub fn lock_for_searches(&self) -> Lock {
        if self.view == View::Overtaken { Lock::Latest } else { Lock::None }
    }

    /// Notes that the owners of all lists are locked by now.
    pub fn start_searching(&mut self) {
        self.misses_children = self.view == View::Old;
    }

    /// A search for rows that may or may not be there, and that a write depends on.
    async fn search<'s, W: Copy + Send + Sync>(
        &mut self,
        reason: Reason,
        (at, table): (TableIdx, &Table),
        sought: &'s Sought<W>,
        ask: Ask,
    ) -> Result<Vec<Hit<'s, W>>, Error> {
        if self.misses_children && ask.lock == Lock::None {
            let each = sought.groups.iter();
            self.unconfirmed
                .extend(each.map(|it| (at, it.shape.clone(), it.values.clone(), ask.clone())));
        }
        Ok(self.find(reason, table, sought, &ask).await?.unwrap_or_default())
    }

    /// The searches to [confirm](Unconfirmed::hold) after the writes.
    pub fn finish(self) -> Unconfirmed {
        Unconfirmed(self.unconfirmed)
    }
}

/// Searches that were made in an old snapshot.
#[derive(Default)]
pub(crate) struct Unconfirmed(Vec<(TableIdx, Shape, Vec<Value>, Ask)>);

impl Unconfirmed {
    /// Whether each finds the same rows with a lock as without. Both see the save's own writes, so a
    /// difference is another writer's. Now that nothing is left to insert, locked gaps cause no deadlock.
    pub async fn hold(self, tables: &Tables<'_>, source: &mut dyn Source) -> Result<bool, Error> {
        for (at, shape, sought, ask) in self.0 {
            let (table, mut answers) = (&tables[at], Vec::new());
            for lock in [Lock::None, Lock::Latest] {
                let ask = Ask { output: Output::Keys, lock, ..ask.clone() };
                let rows = source.read(table, &shape, &sought, &ask).await?.into_iter();
                let keys =
                    rows.map(|(owner, row)| (owner, row.key_in(&table.schema, &table.schema.key)));
                answers.push(foldhash::HashSet::from_iter(keys));
            }
            if answers[0] != answers[1] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
