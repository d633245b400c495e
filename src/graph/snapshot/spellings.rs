//! Reads that ask the database which values are equal, where a collation or a rounding column has a say.

use super::{Ask, Reader, Reason, Sought};
use crate::{
    Error,
    graph::model::{ColumnIdx, ForeignKey, Key, Lock, Origin, Output, RowIdx, TableIdx, Tables},
};

impl Reader<'_> {
    /// Makes the [stored key](crate::graph::model::Table::stored_key) the same for all mentions of a row.
    pub async fn read_spellings(
        &mut self,
        tables: &mut Tables<'_>,
        at: TableIdx,
    ) -> Result<(), Error> {
        let table = &tables[at];
        if table.snapshot.has_spellings || !self.must_compare(table, &table.schema.key) {
            return Ok(());
        }
        let is_open = |&row: &RowIdx| {
            table.rows[row].origin == Origin::Model && table.snapshot.is_unread(row)
        };
        let rows = Vec::from_iter(table.rows.indices().filter(is_open));
        tables[at].snapshot.has_spellings = true;
        self.read_rows(Reason::Spelling, &mut tables[at], &rows, Ask::new(Output::Keys, Lock::None))
            .await
    }

    /// Notes those of `cells` as [respelt](crate::graph::model::Snapshot::respelt) whose values the database
    /// finds equal to the stored ones. Their rows must be held.
    pub async fn find_respelt(
        &mut self,
        tables: &mut Tables<'_>,
        at: TableIdx,
        cells: Vec<(RowIdx, ColumnIdx)>,
    ) -> Result<(), Error> {
        let (table, mut sought) = (&tables[at], Sought::default());
        for cell @ (row, column) in cells {
            if self.must_compare(table, &[column]) {
                sought
                    .equal_to(table, row, &table.schema.key)
                    .equal_to(table, row, &[column])
                    .add(cell);
            }
        }
        let ask = Ask::new(Output::Nothing, Lock::Latest);
        for hit in self.find(Reason::Spelling, table, &sought, &ask).await?.into_iter().flatten() {
            tables[at].snapshot.respelt.extend(hit.wanters());
        }
        Ok(())
    }

    /// For each of `rows`, the primary key of the stored row that it points at by `key`.
    pub async fn targets(
        &mut self,
        tables: &Tables<'_>,
        key: &ForeignKey,
        rows: &[RowIdx],
    ) -> Result<Vec<(RowIdx, Key)>, Error> {
        let (holder, target, mut sought) =
            (&tables[key.holder], &tables[key.target], Sought::default());
        if key.target_columns == target.schema.key && !self.must_compare(target, &target.schema.key)
        {
            let target = |&row| Some((row, holder.key_after(row, &key.columns)?));
            return Ok(rows.iter().filter_map(target).collect());
        }
        for &row in rows {
            for (&own, &column) in key.columns.iter().zip(&key.target_columns) {
                sought.equal(column, holder.after(row, own));
            }
            sought.add(row);
        }
        let ask = Ask::new(Output::Keys, Lock::None);
        let hits = self.find(Reason::Target, target, &sought, &ask).await?.into_iter().flatten();
        Ok(hits
            .filter_map(|it| Some((it.first, it.image.key_in(&target.schema, &target.schema.key)?)))
            .collect())
    }
}
