//! Deletes that a graph refuses: of a row that it also keeps, and with a cascade that is blind.

use foldhash::{HashMap, HashSet};

use super::{
    Decision,
    entries::{Entries, Fate},
};
use crate::{
    Error,
    graph::model::{
        ColumnIdx, Constraint, Declaration, ForeignKey, Key, Operation, Origin, Path, RowId,
        RowIdx, Table, Tables, Want, name_of,
    },
};

impl Decision {
    pub(super) fn check_deletes(&mut self, tables: &Tables<'_>) {
        let has_deletes =
            |entries: &&Entries| entries.all.iter().any(|it| matches!(it.fate, Fate::Deleted(_)));
        let checked = tables.enumerate().try_for_each(|(at, table)| {
            check_late_deletes(table)?;
            self.entries
                .get(&at)
                .filter(has_deletes)
                .map_or(Ok(()), |entries| check_deletes(table, entries))
        });
        checked.unwrap_or_else(|error| self.contradict(error));
    }
}

/// Refuses the delete of a row that an earlier model inserts, whether or not a row with its key is stored.
fn check_late_deletes(table: &Table) -> Result<(), Error> {
    let deletes = table.rows.indices().filter(|&row| table.rows[row].want.deletes());
    let last_deletes =
        HashMap::from_iter(deletes.filter_map(|row| Some((table.stored_key(row)?, row))));
    for row in table.wanting(Want::Insert).take_while(|_| !last_deletes.is_empty()) {
        let delete = table.stored_key(row).and_then(|key| last_deletes.get_key_value(&key));
        if let Some((key, _)) = delete.filter(|&(_, &delete)| row < delete) {
            return Err(removed_but_kept(table, row, key));
        }
    }
    Ok(())
}

/// Refuses a row that is deleted, and also updated or mentioned. A new row may take the key of a
/// deleted one, and is then the one that is meant.
fn check_deletes(table: &Table, entries: &Entries) -> Result<(), Error> {
    let deleted = |row| {
        let key = table.stored_key(row)?;
        let Fate::Deleted(old) = entries.fate_of_key(&key) else { return None };
        Some((key, old))
    };
    // The deletes whose key a new row takes.
    let mut succeeded = HashSet::default();
    for row in table.wanting(Want::Insert) {
        let Some((key, old)) = deleted(row) else { continue };
        let is_link = table.rows[row].origin == Origin::Link;
        if is_link && table.snapshot.image(row).is_some() {
            return Err(removed_but_kept(table, row, &key));
        }
        // This is an edit with a `Set` key, or a graph that is saved twice. Only a tree that is
        // deleted may be built anew with keys of its own.
        let is_mistake = match table.rows[old].origin {
            Origin::LeftOut => !is_link && !table.schema.has_foreign_primary_key(),
            Origin::Cascaded => table.has_issued_ids(),
            _ => false,
        };
        if is_mistake {
            let problem = format!(
                "the new row {key} is stored already; to edit it, leave its key `Unchanged`, and if that key \
                 comes from a client, make its foreign key `fixed`"
            );
            return Err(table.refuse(row, problem));
        }
        succeeded.insert(old);
    }
    for (row, mention) in table.rows.iter_enumerated() {
        let Some(&Fate::Deleted(old)) = entries.of(row).map(|entry| &entry.fate) else { continue };
        let is_kept = mention.want == Want::Update
            || ((mention.want, mention.origin) == (Want::Point, Origin::Model)
                && !succeeded.contains(&old));
        if let Some(key) = table.stored_key(row).filter(|_| is_kept) {
            return Err(removed_but_kept(table, row, &key));
        }
    }
    Ok(())
}

/// By foreign key, the rows that are to point at a stored row of a table in which some are deleted.
pub(crate) fn pointing_near_deletes(tables: &Tables<'_>) -> Vec<(ForeignKey, Vec<RowIdx>)> {
    let setting = |table: &Table, columns: &[ColumnIdx]| {
        let sets = |&row: &RowIdx| match (table.write(row), table.rows[row].want) {
            (Some(Operation::Insert), _) => true,
            (Some(Operation::Update), _) | (None, Want::Update) => table.changes_any(row, columns),
            _ => false,
        };
        Vec::from_iter(
            table
                .rows
                .indices()
                .filter(sets)
                .filter_map(|row| Some((row, table.key_after(row, columns)?))),
        )
    };
    let pointing = |key: ForeignKey| {
        let taken = setting(&tables[key.target], &key.target_columns).into_iter();
        let taken = HashSet::from_iter(taken.map(|(_, values)| values));
        let rows = setting(&tables[key.holder], &key.columns).into_iter();
        let rows =
            Vec::from_iter(rows.filter(|(_, values)| !taken.contains(values)).map(|(row, _)| row));
        (!rows.is_empty()).then_some((key, rows))
    };
    keys_to_deletes(tables).into_iter().filter_map(pointing).collect()
}

/// The foreign keys that lead to a table in which rows are deleted.
pub(super) fn keys_to_deletes(tables: &Tables<'_>) -> Vec<ForeignKey> {
    let has_deletes = |table: &Table| table.rows_to(Operation::Delete).next().is_some();
    let mut keys = if tables.iter().any(has_deletes) { tables.foreign_keys() } else { Vec::new() };
    // A key that leads to several tables can have no constraint, whatever its relation says.
    let has_a_kind = |key: &ForeignKey| tables.with_kind(key.clone()).condition.is_some();
    keys.retain(|key| {
        key.constraint == Constraint::Present
            && has_deletes(&tables[key.target])
            && !has_a_kind(key)
    });
    keys
}

/// Refuses to point a row at a deleted one. Under ON DELETE CASCADE, the database would take it away in
/// silence. `targets` has the primary key of the row that each points at by `key`.
pub(crate) fn check_targets(
    tables: &Tables<'_>,
    key: &ForeignKey,
    targets: Vec<(RowIdx, Key)>,
) -> Result<(), Error> {
    let (holder, target) = (&tables[key.holder], &tables[key.target]);
    let deleted = HashSet::from_iter(
        target.rows_to(Operation::Delete).filter_map(|row| target.stored_key(row)),
    );
    let Some((row, key)) = targets.into_iter().find(|(_, key)| deleted.contains(key)) else {
        return Ok(());
    };
    let problem =
        format!("the row {key} is deleted, but a row of {:?} is linked to it", holder.schema.name);
    Err(Error::inexpressible(target.schema.name, problem).at(holder.position_of(&[row])))
}

/// The error for the mention `row` of a row that the graph removes.
pub(super) fn removed_but_kept(table: &Table, row: RowIdx, key: &Key) -> Error {
    let problem = format!(
        "the row {key} is deleted or left out of a `Replace`, but also written or linked to; take \
         out one of the two"
    );
    table.refuse(row, problem)
}

/// Refuses a cascade from `id` if its entity has children or links that no seen field leads to.
/// `paths` has an entry for each seen field, which is `None` for a `BelongsTo`.
pub(super) fn check_all_relations_seen(
    tables: &Tables<'_>,
    id: RowId,
    paths: &[Option<Path>],
) -> Result<(), Error> {
    let (table, relations) = (&tables[id.table], tables.relations(id.table));
    let is_followed = |declared: &Declaration| {
        paths.iter().flatten().any(|path| match *path {
            Path::Parent(_) => false,
            Path::Children(key) | Path::Links { own: key, .. } => {
                let key = tables.foreign_key(key);
                let holder = &tables[key.holder].schema;
                let columns = declared.columns.iter().map(|(own, _)| holder.column_named(own));
                name_of(&holder.table) == declared.holder.as_ref()
                    && columns.eq(key.columns.iter().copied().map(Some))
            }
        })
    };
    // `Relation` has no variant for a many-to-many field, so an unseen one shows only in the count of all
    // fields. Each unseen field must therefore be accounted for by a `belongs_to` with no seen field.
    let seen_parents =
        paths.iter().filter(|path| matches!(path, None | Some(Path::Parent(_)))).count();
    let unseen_parents = table.schema.declarations.len().saturating_sub(seen_parents);
    let fields = relations.unseen.map_or(Some(paths.len()), |unseen| (unseen.count_all)());
    if fields.is_some_and(|fields| (paths.len()..=paths.len() + unseen_parents).contains(&fields))
        && (table.schema.children)().iter().all(is_followed)
    {
        return Ok(());
    }
    let problem = "a cascade cannot see all that hangs on its rows; put `#[key_table]` on its `Model` \
        (with `assign = false` if its key is its own) and give it a field for each relation, or list \
        those fields in `nested(..)`";
    Err(table.refuse(id.row, problem))
}
