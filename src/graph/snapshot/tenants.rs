//! Reads of the rows that foreign keys lead to, which the graph does not name.

use super::{Ask, Reader, Reason, Sought, View};
use crate::{
    Error,
    graph::model::{Claim, ColumnIdx, ForeignKey, Image, Lock, Output, RowIdx, Table, Tables},
};

impl Reader<'_> {
    /// What the check of a link must take to see more than this reader's earlier reads. In an old snapshot, a
    /// key may have gone to another tenant since. The link's constraint is about to take the same lock.
    pub fn lock_for_links(&self) -> Lock {
        if self.view == View::Old { Lock::Latest } else { Lock::None }
    }

    /// For each claim, the row of `table` that has its values in `columns`. Where the tenant is known, only a
    /// row of that tenant is sought, or a shared one. So another tenant's row is not even decoded.
    pub async fn claimed(
        &mut self,
        table: &Table,
        columns: &[ColumnIdx],
        claims: &[Claim],
        lock: Lock,
    ) -> Result<Vec<Option<Image>>, Error> {
        let mut rows = vec![None; claims.len()];
        let is_shareable =
            table.schema.tenant.is_some_and(|it| table.schema.columns[it].is_nullable);
        for (output, seeks_shared) in
            [(Output::Nothing, false), (Output::Nothing, true), (Output::Rows, false)]
        {
            let mut sought = Sought::default();
            for (at, claim) in claims.iter().enumerate().filter(|&(at, _)| rows[at].is_none()) {
                match table.schema.tenant.zip(claim.tenant.clone()) {
                    None if output == Output::Rows => &mut sought,
                    Some((column, tenant)) if output == Output::Nothing && !seeks_shared => {
                        sought.same_case(column, tenant)
                    }
                    Some((column, tenant))
                        if seeks_shared && is_shareable && !claim.is_written_through =>
                    {
                        sought.same(column, tenant.as_null())
                    }
                    _ => continue,
                }
                .equal_values(columns, &claim.values)
                .add(at);
            }
            let Some(hits) =
                self.find(Reason::Tenant, table, &sought, &Ask::new(output, lock)).await?
            else {
                return Ok(vec![Some(Image::Bare); claims.len()]);
            };
            for hit in hits {
                hit.wanters().for_each(|at| rows[at] = Some(hit.image.clone()));
            }
        }
        Ok(rows)
    }

    /// The owners that `parts` point at by `key`, each with its part. A part never changes its owner, so
    /// this needs no lock.
    pub async fn owners(
        &mut self,
        tables: &Tables<'_>,
        key: &ForeignKey,
        parts: &[RowIdx],
    ) -> Result<Vec<(RowIdx, Image)>, Error> {
        let mut sought = Sought::default();
        for &row in parts {
            let values = tables[key.holder].pointer(row, key).unwrap_or_default();
            sought.equal_values(&key.target_columns, &values).add(row);
        }
        let hits = self
            .find(Reason::Owner, &tables[key.target], &sought, &Ask::new(Output::Rows, Lock::None))
            .await?;
        Ok(hits
            .iter()
            .flatten()
            .flat_map(|hit| hit.wanters().map(|row| (row, hit.image.clone())))
            .collect())
    }
}
