//! One junction row per link, however often and from whichever side the graph hears of it.

use std::collections::hash_map::Entry;

use super::{draft::Draft, index::Indexes};
use crate::graph::model::{Origin, Tables, Want};

/// Makes sure that each junction with a link in the draft has its index.
pub(super) fn watch_junctions(draft: &Draft<'_>, indexes: &mut Indexes) {
    for alike in draft.links.chunk_by(|a, b| a.foreign_keys == b.foreign_keys) {
        let keys = alike[0].foreign_keys;
        indexes.on(draft.tables.foreign_key(keys[0]).holder, &draft.tables.columns_of_link(keys));
    }
}

/// Leaves unwritten each link that another row of its junction makes as well. A junction row that
/// the caller made is kept before one that a field implies, as it may set more columns. Gives the number of those links.
pub(super) fn drop_repeated(tables: &mut Tables<'_>, indexes: &mut Indexes) -> usize {
    let mut dropped = 0;
    for index in &mut indexes.0 {
        let table = &mut tables[index.table];
        let unseen = index.take_unseen(table);
        index.rows.reserve(unseen.len());
        for row in unseen {
            let link = table.key_in(row, &index.columns);
            let Some(link) = link.filter(|_| table.rows[row].request() == Want::Insert) else {
                continue;
            };
            let (repeat, kept) = match index.rows.entry(link) {
                Entry::Vacant(entry) => {
                    entry.insert(row);
                    continue;
                }
                Entry::Occupied(entry) if table.rows[row].origin == Origin::Link => {
                    (row, *entry.get())
                }
                Entry::Occupied(mut entry) => (entry.insert(row), row),
            };
            if table.rows[repeat].origin == Origin::Link {
                table.rows[repeat].repeats = Some(kept);
                dropped += 1;
            }
        }
    }
    dropped
}

/// Drops the links that turn out to be repeated once a save has given their ends the stored spelling.
pub(crate) fn drop_respelt_links(tables: &mut Tables<'_>) {
    let mut indexes = Indexes::default();
    for (at, columns) in tables.junctions() {
        if !tables[at].schema.compares_exactly(&columns) {
            indexes.on(at, &columns);
        }
    }
    drop_repeated(tables, &mut indexes);
}
