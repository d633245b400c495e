//! Which links of the many-to-many fields are stored already, and which stored ones a `Replace` keeps.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::Decision;
use crate::{
    Error,
    graph::model::{
        Child, ColumnIdx, ForeignKeyIdx, Key, Origin, Path, RowId, RowIdx, Seen, Table, Tables,
        Want,
    },
};

impl Decision {
    /// The links that may be stored and have not been seen, by the junction's two foreign keys. They are
    /// those of a `Replace` if `of_replaced`, and else the others.
    pub fn unsure_links(
        &self,
        tables: &Tables<'_>,
        of_replaced: bool,
    ) -> BTreeMap<[ForeignKeyIdx; 2], Vec<RowIdx>> {
        let mut links = BTreeMap::<_, Vec<_>>::new();
        for id in tables.ids().filter(|&id| tables.row(id).may_be_stored) {
            let (table, first) = (&tables[id.table], tables[id.table].first(id.row));
            if let Some(list) = tables.list_of(id).filter(|list| list.replaces == of_replaced)
                && let Path::Links { own, other } = list.path
                && (of_replaced || first == id.row)
                && table.rows[first].origin == Origin::Link
                && table.snapshot.is_unread(first)
            {
                links.entry([own.min(other), own.max(other)]).or_default().push(first);
            }
        }
        links
    }
}

/// Those of the `stored` links that no `Replace` lists. The others are noted in the snapshot, and so are not
/// inserted again.
pub(super) fn unlisted_links(
    tables: &mut Tables<'_>,
    keys: [ForeignKeyIdx; 2],
    mut stored: Vec<Child>,
) -> Vec<Child> {
    let (at, columns) = (tables.foreign_key(keys[0]).holder, tables.columns_of_link(keys));
    let is_listed = |&row: &RowIdx| {
        // A link to a new row is new, also if that row takes its key or its code from a linked one.
        let list = tables.list_of(RowId { table: at, row });
        let list = list.filter(|list| list.replaces && tables[at].rows[row].may_be_stored);
        list.is_some_and(|list| matches!(list.path, Path::Links { own, .. } if own == keys[0]))
    };
    let mut listed = HashMap::<Key, Vec<RowIdx>>::default();
    for row in tables[at].rows.indices().filter(is_listed).map(|row| tables[at].first(row)) {
        // A link that has been looked up is known by its stored spelling.
        let (table, image) = (&tables[at], tables[at].snapshot.image(row));
        let stored = |column| image.and_then(|it| it.get(&table.schema, column));
        let values = columns.iter().map(|&it| stored(it).or_else(|| table.before(row, it)));
        Key::new(values).into_iter().for_each(|link| listed.entry(link).or_default().push(row));
    }
    let junction = &mut tables[at];
    stored.retain(|link| {
        let Some(rows) =
            link.image.key_in(&junction.schema, &columns).and_then(|it| listed.get(&it))
        else {
            return true;
        };
        for &row in rows {
            if (junction.rows[row].origin, junction.rows[row].want) == (Origin::Link, Want::Insert)
            {
                junction.snapshot.see(row, Seen::There(link.image.clone()));
            }
        }
        false
    });
    stored
}

/// The updates that set one of these `columns` of a link, in a junction whose links a field names too.
pub(super) fn relinked(junction: &Table, columns: &[ColumnIdx]) -> impl Iterator<Item = RowIdx> {
    let has_links = junction.rows.iter().any(|row| row.origin == Origin::Link);
    junction
        .wanting(Want::Update)
        .filter(move |&row| has_links && junction.changes_any(row, columns))
}

/// The cells by which the [`relinked`] rows, which have been read by now, get other ends.
pub(crate) fn moving_ends(junction: &Table, columns: &[ColumnIdx]) -> Vec<(RowIdx, ColumnIdx)> {
    let cells =
        relinked(junction, columns).flat_map(|row| columns.iter().map(move |&it| (row, it)));
    cells.filter(|&(row, it)| junction.moves(row, it, junction.old_key_in(row, &[it]))).collect()
}

/// Refuses to give a junction row other ends if a field names its old link or its new one. The first would
/// be lost, and the second be stored twice.
pub(super) fn check_relinked(tables: &Tables<'_>) -> Result<(), Error> {
    for (at, columns) in tables.junctions() {
        let (junction, moving) = (&tables[at], moving_ends(&tables[at], &columns));
        if moving.is_empty() {
            continue;
        }
        let links =
            || junction.rows.indices().filter(|&row| junction.rows[row].origin == Origin::Link);
        let stored = HashSet::from_iter(links().map(|row| junction.stored_key(row)));
        // The database cannot compare two links that it does not have yet.
        let named = HashSet::from_iter(
            links().map(|row| junction.key_in(row, &columns).map(Key::loosened)),
        );
        for (row, _) in moving {
            let new = junction.key_after(row, &columns).map(Key::loosened);
            if stored.contains(&junction.stored_key(row)) || named.contains(&new) {
                let key = junction.key_text(row, &junction.schema.key);
                let problem = format!(
                    "the row {key} gets other ends, but a many-to-many field names its old or its new link; take out one of the two"
                );
                return Err(junction.refuse(row, problem));
            }
        }
    }
    Ok(())
}
