//! Where one merge of several records would not do what a merge and a save of each in turn do.
//!
//! Most such records fail together, as two values for one column do. These are the ones that would not.

use foldhash::{HashMap, HashSet};

use crate::graph::model::{Found, Origin, Path, RowId, RowIdx, TableIdx, Tables, Want};

/// The position of the first record that must wait until those before it are saved.
pub(super) fn first_cut(tables: &Tables<'_>) -> Option<usize> {
    let owners = HashSet::from_iter(tables.lists.iter().map(|list| list.owner));
    let repeats = tables.indices().filter_map(|at| first_repeat(tables, at, &owners));
    repeats.chain(first_late_replace(tables)).min()
}

/// Two records may share the write of a row only if a natural key names it in both, and the later adds nothing.
fn first_repeat(tables: &Tables<'_>, at: TableIdx, owners: &HashSet<RowId>) -> Option<usize> {
    let (table, mut earlier) = (&tables[at], HashMap::default());
    let has_list = |row| owners.contains(&RowId { table: at, row });
    let counts_saves = |row: RowIdx| {
        let is_reused = table.rows[row].found == Some(Found::Reused);
        table
            .schema
            .version
            .is_some_and(|it| !is_reused && (has_list(row) || table.models.has_value(row, it)))
    };
    for (row, later) in table.rows.iter_enumerated().filter(|(_, it)| it.origin == Origin::Model) {
        let is_alone = later.has_drawn_id && !later.has_natural_key;
        if is_alone || (later.want == Want::Point && !has_list(row)) {
            continue;
        }
        let Some(key) = table.key(row) else { continue };
        let first = *earlier.entry(key).or_insert(row);
        let is_shared = || {
            let are_points = table.rows[first].want == Want::Point && later.want == Want::Point;
            let are_natural = table.rows[first].has_natural_key && later.has_natural_key;
            (are_points || are_natural)
                && !later.adds_columns
                && !counts_saves(first)
                && !counts_saves(row)
        };
        if table.rows[first].position != later.position && !is_shared() {
            return Some(later.position);
        }
    }
    None
}

/// A `Replace` removes only stored rows, so it would leave those that an earlier record has given its owner.
fn first_late_replace(tables: &Tables<'_>) -> Option<usize> {
    let mut last_replaces = HashMap::<_, HashMap<_, _>>::default();
    for list in tables.lists.iter().filter(|list| list.is_exclusive) {
        let (Path::Children(key) | Path::Links { own: key, .. }) = list.path else { continue };
        let owner = tables[list.owner.table]
            .key_in(list.owner.row, &tables.foreign_key(key).target_columns);
        last_replaces
            .entry(key)
            .or_default()
            .extend(owner.map(|it| (it, tables.row(list.owner).position)));
    }
    let late = last_replaces.iter().flat_map(|(&key, positions)| {
        let (key, holder) = (tables.foreign_key(key), &tables[tables.foreign_key(key).holder]);
        holder.rows.iter_enumerated().filter(|(_, it)| it.want != Want::Point).filter_map(
            |(row, given)| {
                positions
                    .get(&holder.key_in(row, &key.columns)?)
                    .copied()
                    .filter(|&it| it > given.position)
            },
        )
    });
    late.min()
}
