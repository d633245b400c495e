//! Where one merge of several records of an import would not do what a merge and a save of each in turn do.
//!
//! Most such records fail together, as two values for one column do. These are the ones that would not.

use foldhash::{HashMap, HashSet};

use super::{Decision, entries::Fate};
use crate::{
    Error,
    graph::model::{Found, Origin, Path, RowId, RowIdx, TableIdx, Tables, Want},
};

impl Decision {
    /// Looks for the cuts that only the reads have shown.
    pub(super) fn check_records(&self, tables: &Tables<'_>) -> Result<(), Error> {
        if !tables.keeps_models_apart {
            return Ok(());
        }
        let outdated = tables.indices().filter_map(|at| self.first_outdated(tables, at));
        let has_spellings = tables.iter().any(|it| !it.schema.compares_exactly(&it.schema.key));
        let cuts = outdated.chain(has_spellings.then(|| first_cut(tables)).flatten());
        cuts.min().map_or(Ok(()), |position| Err(Error::needs_a_cut(position)))
    }

    /// The first record that gives the version of a row which an earlier one writes, perhaps without naming it.
    fn first_outdated(&self, tables: &Tables<'_>, at: TableIdx) -> Option<usize> {
        let (version, entries) = tables[at].schema.version.zip(self.entries.get(&at))?;
        let is_outdated = |id: &RowId| {
            tables[at].models.has_value(id.row, version)
                && entries.of(id.row).is_some_and(|entry| {
                    matches!(entry.fate, Fate::Updated(_))
                        && entry.first_writer < tables.row(*id).position
                })
        };
        self.stored_mentions(tables, at).find(is_outdated).map(|id| tables.row(id).position)
    }
}

/// The position of the first record that must wait until those before it are saved.
pub(crate) fn first_cut(tables: &Tables<'_>) -> Option<usize> {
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
        let Some(key) = table.stored_key(row) else { continue };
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
        let (owners, columns) =
            (&tables[list.owner.table], &tables.foreign_key(key).target_columns);
        let stored =
            owners.snapshot.image(list.owner.row).and_then(|it| it.key_in(&owners.schema, columns));
        let owner = stored.or_else(|| owners.key_in(list.owner.row, columns));
        last_replaces
            .entry(key)
            .or_default()
            .extend(owner.map(|it| (it, tables.row(list.owner).position)));
    }
    let late = last_replaces.iter().flat_map(|(&key, positions)| {
        let (key, holder) = (tables.foreign_key(key), &tables[tables.foreign_key(key).holder]);
        let columns = tables.columns_of(key);
        let mut replaces = Vec::from_iter(positions.values().copied());
        replaces.sort_unstable();
        let writing = holder.rows.iter_enumerated().filter(|(_, it)| it.want != Want::Point);
        writing.filter_map(move |(row, given)| {
            // With only a part of its foreign key, it may go to any of the owners.
            if given.want == Want::Update && holder.sets_part_of(row, &columns) {
                return replaces.get(replaces.partition_point(|&it| it <= given.position)).copied();
            }
            positions
                .get(&holder.key_in(row, &key.columns)?)
                .copied()
                .filter(|&it| it > given.position)
        })
    });
    late.min()
}
