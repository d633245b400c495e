//! Finding the rows that a graph has already, by the values of some columns.

use std::ops::Range;

use foldhash::HashMap;

use crate::graph::model::{Key, Row, Table};

/// It is filled when it is first needed, so a graph of fresh ids never pays for one.
pub(super) struct Index {
    pub table: usize,
    pub columns: Vec<usize>,
    pub rows: HashMap<Key, usize>,
    /// The rows of the table before this one have been seen.
    seen: usize,
}

#[derive(Default)]
pub(super) struct Indexes(pub Vec<Index>);

impl Indexes {
    pub fn on(&mut self, table: usize, columns: &[usize]) -> &mut Index {
        let found =
            self.0.iter().position(|index| index.table == table && index.columns == columns);
        let at = found.unwrap_or_else(|| {
            self.0.push(Index {
                table,
                columns: columns.to_vec(),
                rows: HashMap::default(),
                seen: 0,
            });
            self.0.len() - 1
        });
        &mut self.0[at]
    }
}

impl Index {
    /// Takes in the rows before `end` that `counts`. Of two with the same values, the first stays.
    pub fn catch_up(&mut self, table: &Table, end: usize, counts: impl Fn(&Row) -> bool) {
        for row in (self.seen..end).filter(|&row| counts(&table.rows[row])) {
            if let Some(key) = table.key_in(row, &self.columns) {
                self.rows.entry(key).or_insert(row);
            }
        }
        self.seen = self.seen.max(end);
    }

    /// Takes in `row`, which is the next. Gives the earlier row with its values, if there is one.
    pub fn take_in(&mut self, table: &Table, row: usize) -> Option<usize> {
        self.seen = row + 1;
        let first = *self.rows.entry(table.key_in(row, &self.columns)?).or_insert(row);
        (first != row).then_some(first)
    }

    /// The rows of `table` that have not been seen. They now count as seen.
    pub fn take_unseen(&mut self, table: &Table) -> Range<usize> {
        std::mem::replace(&mut self.seen, table.rows.len())..table.rows.len()
    }
}
