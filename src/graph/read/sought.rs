//! The values of a look-up, each once, with those who asked for them.

use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashMapExt};
use sea_orm::Value;

use crate::graph::model::{Key, Table};

/// A *question* is the values of one row in the columns of the look-up. An *asker* is a number that
/// means something to the caller, such as a row.
pub(crate) struct Sought {
    /// One question after another.
    pub values: Vec<Value>,
    questions: HashMap<Key, usize>,
    /// By question, its first asker and the later ones.
    askers: Vec<(usize, Vec<usize>)>,
}

impl Sought {
    pub fn with_capacity(askers: usize) -> Self {
        Self {
            values: Vec::with_capacity(askers),
            questions: HashMap::with_capacity(askers),
            askers: Vec::with_capacity(askers),
        }
    }

    /// What `rows` have in `columns`. A row with a NULL there is left out, as it matches nothing.
    pub fn of_rows(table: &Table, columns: &[usize], rows: &[usize]) -> Self {
        let mut sought = Self::with_capacity(rows.len());
        rows.iter().for_each(|&row| sought.ask_for_row(row, table, row, columns));
        sought
    }

    /// Asks for what `row` has in `columns`, unless that has a NULL.
    pub fn ask_for_row(&mut self, asker: usize, table: &Table, row: usize, columns: &[usize]) {
        if let Some(key) = table.key_in(row, columns) {
            self.ask(asker, key, columns.iter().filter_map(|&column| table.get(row, column)));
        }
    }

    /// `values` are those of `key`, and are taken only if nobody has asked for it yet.
    pub fn ask(&mut self, asker: usize, key: Key, values: impl Iterator<Item = Value>) {
        match self.questions.entry(key) {
            Entry::Occupied(known) => self.askers[*known.get()].1.push(asker),
            Entry::Vacant(new) => {
                new.insert(self.askers.len());
                self.askers.push((asker, Vec::new()));
                self.values.extend(values);
            }
        }
    }

    /// The number of questions.
    pub fn len(&self) -> usize {
        self.askers.len()
    }

    pub fn first_asker(&self, question: usize) -> usize {
        self.askers[question].0
    }

    pub fn askers(&self, question: usize) -> impl Iterator<Item = usize> {
        let (first, later) = &self.askers[question];
        std::iter::once(first).chain(later).copied()
    }
}
