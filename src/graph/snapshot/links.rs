//! Many-to-many links that the database has already.
//!
//! A loaded model lists its related rows exactly as if they had just been added, so only the
//! junction can tell an old link from a new one.

use foldhash::HashSet;

use super::{Ask, Reader, Reason, Sought};
use crate::{
    Error,
    graph::model::{ColumnIdx, ForeignKeyIdx, Image, Lock, Output, RowIdx, Seen, Table, Tables},
};

impl Reader<'_> {
    /// Looks for `links`, which are rows of the junction that holds these two foreign keys.
    pub async fn read_links(
        &mut self,
        tables: &mut Tables<'_>,
        keys: [ForeignKeyIdx; 2],
        links: &[RowIdx],
    ) -> Result<(), Error> {
        let (columns, filter) = (tables.columns_of_link(keys), tables.filter_of_link(keys));
        let at = tables.foreign_key(keys[0]).holder;
        let junction = &mut tables[at];
        let lock = self.lock_for_searches();
        let is_plain = lock == Lock::None && filter.is_none() && !self.misses_children;
        if is_plain && self.among_all_links(junction, &columns, links).await? {
            return Ok(());
        }
        // The stored spelling of its ends tells which row of a `Replace` it is.
        let is_key_enough = (columns.iter())
            .all(|it| junction.schema.key.contains(it) || !self.must_compare(junction, &[*it]));
        let output = if is_key_enough { Output::Keys } else { Output::Rows };
        let (sought, ask) =
            (Sought::of_rows(junction, &columns, links), Ask { filter, ..Ask::new(output, lock) });
        for hit in self.search(Reason::Links, (at, junction), &sought, ask).await? {
            hit.wanters()
                .for_each(|link| junction.snapshot.see(link, Seen::There(hit.image.clone())));
        }
        Ok(())
    }

    /// Finds many links, from all the links of the end that leads the junction's key. A
    /// model mostly lists all its links, and a list of ids is several times as quick as a join with pairs.
    ///
    /// False if the key is not those two integers, or if the ends have far more links than `links`.
    async fn among_all_links(
        &mut self,
        junction: &mut Table,
        columns: &[ColumnIdx],
        links: &[RowIdx],
    ) -> Result<bool, Error> {
        const FEWEST_LINKS: usize = 100;
        let (schema, limit) = (junction.schema.clone(), 3 * links.len());
        let is_end =
            |column: &ColumnIdx| columns.contains(column) && schema.columns[*column].is_integer();
        if links.len() < FEWEST_LINKS
            || (schema.key.len(), columns.len()) != (2, 2)
            || !schema.key.iter().all(is_end)
        {
            return Ok(false);
        }
        let ends = Sought::of_rows(junction, &schema.key[..1], links);
        let ask = Ask { limit: Some(limit), ..Ask::new(Output::Keys, Lock::None) };
        let hits = self.find(Reason::Links, junction, &ends, &ask).await?.unwrap_or_default();
        if hits.len() >= limit {
            return Ok(false);
        }
        let stored =
            HashSet::from_iter(hits.iter().map(|hit| hit.image.key_in(&schema, &schema.key)));
        for &link in links {
            if stored.contains(&junction.key_before(link, &schema.key)) {
                junction.snapshot.see(link, Seen::There(Image::Bare));
            }
        }
        Ok(true)
    }
}
