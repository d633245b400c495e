//! The values of a look-up, each once, and who wants them.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};
use sea_orm::Value;

use crate::graph::model::{ColumnIdx, Key, RowIdx, Table};

/// The values that rows or mentions, the `W`, want to have looked up. Equal values are one *entry*.
pub(crate) struct Sought<W> {
    /// One entry after another.
    pub values: Vec<Value>,
    entries: HashMap<Key, usize>,
    /// By entry, the first that wants it, and the later ones.
    wanted_by: Vec<(W, Vec<W>)>,
}

impl Sought<RowIdx> {
    /// What `rows` have in `columns`.
    pub fn of_rows(table: &Table, columns: &[ColumnIdx], rows: &[RowIdx]) -> Self {
        let mut sought = Self::with_capacity(rows.len());
        rows.iter().for_each(|&row| sought.add(row, columns.iter().map(|&it| table.get(row, it))));
        sought
    }
}

impl<W: Copy> Sought<W> {
    pub fn with_capacity(len: usize) -> Self {
        Self {
            values: Vec::with_capacity(len),
            entries: HashMap::with_capacity(len),
            wanted_by: Vec::with_capacity(len),
        }
    }

    /// Adds `values`, unless one is unset or NULL, and so matches nothing.
    pub fn add(&mut self, by: W, values: impl ExactSizeIterator<Item = Option<Value>> + Clone) {
        if let Some(key) = Key::new(values.clone()) {
            self.add_key(by, key, values.flatten());
        }
    }

    /// The same for `values` whose `key` is at hand.
    pub fn add_key(&mut self, by: W, key: Key, values: impl Iterator<Item = Value>) {
        match self.entries.entry(key) {
            Entry::Occupied(known) => self.wanted_by[*known.get()].1.push(by),
            Entry::Vacant(new) => {
                new.insert(self.wanted_by.len());
                self.wanted_by.push((by, Vec::new()));
                self.values.extend(values);
            }
        }
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.wanted_by.len()
    }

    pub fn first(&self, entry: usize) -> W {
        self.wanted_by[entry].0
    }

    pub fn all(&self, entry: usize) -> impl Iterator<Item = W> {
        let (first, later) = &self.wanted_by[entry];
        std::iter::once(first).chain(later).copied()
    }
}
