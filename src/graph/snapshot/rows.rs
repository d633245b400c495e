//! Reads of the rows that the graph names by their keys.

use super::{Ask, Reader, Reason, Sought};
use crate::{
    Error,
    graph::model::{ColumnIdx, Lock, Need, Output, Placed, RowIdx, Seen, Table},
};

impl Reader<'_> {
    /// Meets the `need` of one table, with one statement or a few.
    pub async fn meet(
        &mut self,
        reason: Reason,
        table: &mut Table,
        need: Need,
    ) -> Result<(), Error> {
        let Need { mut rows, lock, output } = need;
        if !reason.is_sent_to(self.source) {
            return Ok(());
        }
        if self.engine().locks_rows {
            table.sort_by_key(&mut rows);
        }
        match output {
            Some(output) => self.read_rows(reason, table, &rows, Ask::new(output, lock)).await?,
            // Only a read can tell which row the lock has missed, and why.
            None if !self.lock(table, &rows, lock).await? && reason == Reason::Decides => {
                self.read_rows(reason, table, &rows, Ask::new(Output::Nothing, lock)).await?
            }
            None => {}
        }
        if lock >= Lock::ForUpdate {
            rows.into_iter().for_each(|row| table.snapshot.hold(row));
        }
        Ok(())
    }

    /// Locks those of `rows` that are not held yet. Tells whether all of them were there, as far as it knows.
    async fn lock(&mut self, table: &Table, rows: &[RowIdx], lock: Lock) -> Result<bool, Error> {
        if !self.engine().locks_rows {
            return Ok(true);
        }
        let mut rows =
            Vec::from_iter(rows.iter().copied().filter(|&it| !table.snapshot.is_held(it)));
        rows.dedup_by_key(|&mut row| table.key(row));
        Ok(self.source.lock(table, &rows, lock).await? >= rows.len() || !self.has_other_writers())
    }

    /// Reads `rows` into the snapshot. Where they are compared, one that differs from its mention in a fixed
    /// column is neither read nor locked.
    pub(super) async fn read_rows(
        &mut self,
        reason: Reason,
        table: &mut Table,
        rows: &[RowIdx],
        mut ask: Ask,
    ) -> Result<(), Error> {
        let (schema, mut sought) = (table.schema.clone(), Sought::default());
        let compares = matches!(reason, Reason::Decides | Reason::PointedAt | Reason::Parent);
        for &row in rows {
            sought.equal_to(table, row, &schema.key);
            // Another tenant's row must not be decoded, as an error could show its values.
            if compares || (reason == Reason::Spelling && ask.output == Output::Rows) {
                sought.with_fixed(table, row);
            }
            if compares {
                // Since the merge, the key of a row that was found may have gone to another record.
                for &column in table.natural_key.iter().filter(|_| table.rows[row].found.is_some())
                {
                    let is_compared =
                        schema.key.contains(&column) || schema.fixed.contains(&column);
                    if !is_compared
                        && schema.columns[column].is_sought()
                        && !table.changes(row, column)
                    {
                        sought.equal(column, table.get(row, column));
                    }
                }
            }
            sought.add(row);
        }
        if compares && !schema.fixed.iter().all(|&it| schema.columns[it].is_sought()) {
            ask.output = Output::Rows;
        } else if !schema.compares_exactly(&schema.key) {
            ask.output = ask.output.max(Output::Keys);
        }
        // Each statement locks in the order of the keys, but several together do not.
        if sought.groups.len() > 1 && ask.lock >= Lock::ForUpdate && self.has_other_writers() {
            self.lock(table, rows, ask.lock).await?;
        }
        let Some(hits) = self.find(reason, table, &sought, &ask).await? else { return Ok(()) };
        if reason != Reason::Spelling {
            rows.iter().for_each(|&row| table.snapshot.see(row, Seen::Absent));
        }
        for hit in hits {
            for row in hit.wanters() {
                if !compares || table.agrees_in_rust(row, &hit.image) {
                    table.snapshot.see(row, Seen::There(hit.image.clone()));
                }
            }
        }
        if compares { self.check_places(table, rows).await } else { Ok(()) }
    }

    /// Where its place gives a fixed column another value than the model does, the row must have both. It
    /// can, if they are two spellings.
    async fn check_places(&mut self, table: &mut Table, rows: &[RowIdx]) -> Result<(), Error> {
        let mut sought = Sought::default();
        for &row in rows.iter().filter(|&&row| table.is_misplaced(row)) {
            sought.equal_to(table, row, &table.schema.key);
            for (column, placed) in table.placed_in(row) {
                if let Placed::Also(value) = placed {
                    sought.same(column, value.clone());
                }
            }
            sought.add(row);
        }
        self.require(table, sought).await
    }

    /// Requires the stored rows of `rows` to have their mentions' values in the foreign key `columns`.
    pub async fn check_parents(
        &mut self,
        table: &mut Table,
        columns: &[ColumnIdx],
        rows: &[RowIdx],
    ) -> Result<(), Error> {
        let sought = Sought::of_rows(table, &[&table.schema.key, columns].concat(), rows);
        self.require(table, sought).await
    }

    /// Notes the rows as absent that are `sought` in vain.
    async fn require(&mut self, table: &mut Table, sought: Sought<RowIdx>) -> Result<(), Error> {
        let ask = Ask::new(Output::Nothing, Lock::Latest);
        let Some(hits) = self.find(Reason::Place, table, &sought, &ask).await? else {
            return Ok(());
        };
        let there = foldhash::HashSet::from_iter(hits.iter().flat_map(|hit| hit.wanters()));
        sought
            .wanters()
            .filter(|it| !there.contains(it))
            .for_each(|it| table.snapshot.see(it, Seen::Absent));
        Ok(())
    }
}
