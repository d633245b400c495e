//! Finding the rows that a graph has already, by the values of some columns.

use foldhash::HashMap;

use crate::graph::model::{ColumnIdx, Key, RowIdx, Table, TableIdx};

/// It is filled when it is first needed, so a graph of fresh ids never pays for one.
pub(super) struct Index {
    pub table: TableIdx,
    pub columns: Vec<ColumnIdx>,
    /// Whether rows that differ in a fixed column count as different, as they do for a natural key.
    pub heeds_fixed: bool,
    /// The rows that the graph has kept.
    pub rows: HashMap<Key, RowIdx>,
    /// The rows of the call at hand. They are apart, as a call that fails takes them out again.
    drafted: HashMap<Key, RowIdx>,
    /// The rows of the table before this one have been seen.
    seen: usize,
    /// The same for `rows` alone.
    seen_kept: usize,
}

#[derive(Default)]
pub(super) struct Indexes(pub Vec<Index>);

impl Indexes {
    pub fn on(&mut self, table: TableIdx, columns: &[ColumnIdx]) -> &mut Index {
        let found =
            self.0.iter().position(|index| index.table == table && index.columns == columns);
        let at = found.unwrap_or_else(|| {
            let (rows, drafted, columns) =
                (HashMap::default(), HashMap::default(), columns.to_vec());
            self.0.push(Index {
                table,
                columns,
                heeds_fixed: false,
                rows,
                drafted,
                seen: 0,
                seen_kept: 0,
            });
            self.0.len() - 1
        });
        &mut self.0[at]
    }

    /// Forgets the rows of the last call. If the graph has kept them, they are taken in again.
    pub fn start_draft(&mut self) {
        for index in &mut self.0 {
            (index.drafted, index.seen) = (HashMap::default(), index.seen_kept);
        }
    }
}

impl Index {
    /// Takes in the rows before `end` that `counts`. Those from `first_arrival` on are the draft's.
    pub fn catch_up(
        &mut self,
        table: &Table,
        end: RowIdx,
        first_arrival: usize,
        counts: impl Fn(RowIdx) -> bool,
    ) {
        for row in (self.seen..end.index()).map(RowIdx::new) {
            let is_kept = table.rows[row].arrival < first_arrival;
            if let Some(key) = counts(row).then(|| self.key(table, row)).flatten() {
                if is_kept { &mut self.rows } else { &mut self.drafted }.entry(key).or_insert(row);
            }
            self.seen_kept += usize::from(is_kept);
        }
        self.seen = self.seen.max(end.index());
    }

    pub fn key(&self, table: &Table, row: RowIdx) -> Option<Key> {
        let key = table.key_in(row, &self.columns)?;
        if !self.heeds_fixed || table.schema.fixed.is_empty() {
            return Some(key);
        }
        let fixed = table
            .schema
            .fixed
            .iter()
            .map(|&it| table.key_in(row, &[it]).unwrap_or(Key::Composite(Vec::new())));
        Some(Key::Composite(fixed.chain([key]).collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty() && self.drafted.is_empty()
    }

    /// The first row with these values.
    pub fn get(&self, key: &Key) -> Option<RowIdx> {
        self.rows.get(key).or_else(|| self.drafted.get(key)).copied()
    }

    /// Takes in a row of the draft. Gives the earlier row with its values, if there is one.
    pub fn take_in(&mut self, table: &Table, row: RowIdx) -> Option<RowIdx> {
        self.seen += usize::from(row == self.seen);
        let key = self.key(table, row)?;
        let first =
            self.rows.get(&key).copied().unwrap_or_else(|| *self.drafted.entry(key).or_insert(row));
        (first != row).then_some(first)
    }

    /// The rows of `table` that have not been seen. They now count as seen.
    pub fn take_unseen(&mut self, table: &Table) -> impl ExactSizeIterator<Item = RowIdx> + use<> {
        (std::mem::replace(&mut self.seen, table.rows.len())..table.rows.len()).map(RowIdx::new)
    }
}
