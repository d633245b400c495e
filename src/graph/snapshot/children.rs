//! The stored rows that point at rows of the graph.

use super::{Ask, Reader, Reason, Sought, View};
use crate::{
    Error,
    graph::model::{Child, Lock, Need, Output, RowId, Search, Tables},
};

impl Reader<'_> {
    /// The stored children for `search`. Those to remove must then go through
    /// [`hold_children`](Self::hold_children).
    pub async fn children(
        &mut self,
        tables: &mut Tables<'_>,
        search: &Search,
    ) -> Result<Vec<Child>, Error> {
        let (key, owners) = (&search.key, &tables[search.key.target]);
        // What a model has in other columns than its key may be out of date.
        if !key.target_columns.iter().all(|column| owners.schema.key.contains(column)) {
            let mut rows = search.owners.clone();
            rows.retain(|&row| owners.snapshot.whole(row).is_none());
            let need = Need { rows, lock: Lock::ForUpdate, output: Some(Output::Rows) };
            self.meet(Reason::PointedColumns, &mut tables[key.target], need).await?;
        }
        let (holder, owners, mut sought) =
            (&tables[key.holder], &tables[key.target], Sought::default());
        for &row in &search.owners {
            for (&column, &target) in key.columns.iter().zip(&key.target_columns) {
                sought.equal(column, owners.old(row, target));
            }
            sought.add(row);
        }
        // A cascade cannot be confirmed afterwards: `ON DELETE` may have taken what it has missed.
        let locks =
            self.view == View::Overtaken || (search.is_cascade && self.view != View::Latest);
        let lock = if locks { Lock::ForDelete } else { Lock::None };
        let ask = Ask { filter: key.filter(), ..Ask::new(search.output, lock) };
        let hits = self.search(Reason::Children, (key.holder, holder), &sought, ask).await?;
        let is_held = locks || !self.engine().locks_rows;
        let children = hits.into_iter().filter_map(|hit| {
            let owner = RowId { table: key.target, row: hit.first };
            let key = hit.image.key_in(&holder.schema, &holder.schema.key)?;
            Some(Child { owner, key, image: hit.image, is_held })
        });
        let children = children.collect();
        self.read_spellings(tables, key.holder).await?;
        Ok(children)
    }

    /// Locks `children`, and gives those that are still with their owners.
    pub async fn hold_children(
        &mut self,
        tables: &Tables<'_>,
        search: &Search,
        mut children: Vec<Child>,
    ) -> Result<Vec<Child>, Error> {
        if search.lock == Lock::None || children.iter().all(|child| child.is_held) {
            return Ok(children);
        }
        let (key, mut sought) = (&search.key, Sought::default());
        let (holder, owners) = (&tables[key.holder], &tables[key.target]);
        children.sort_by_cached_key(|child| child.key.rank());
        for (at, child) in children.iter().enumerate() {
            for &column in &holder.schema.key {
                sought.equal(column, child.image.get(&holder.schema, column));
            }
            for (&column, &target) in key.columns.iter().zip(&key.target_columns) {
                sought.equal(column, owners.old(child.owner.row, target));
            }
            sought.add(at);
        }
        let ask = Ask { filter: key.filter(), ..Ask::new(search.output, search.lock) };
        let Some(hits) = self.find(Reason::Removal, holder, &sought, &ask).await? else {
            return Ok(children);
        };
        for hit in hits {
            (children[hit.first].image, children[hit.first].is_held) = (hit.image, true);
        }
        children.retain(|child| child.is_held);
        Ok(children)
    }
}
