//! Deletes that a graph refuses: of a row that it also keeps, and with a cascade that is blind.

use foldhash::{HashMap, HashSet};

use crate::{
    Error,
    graph::{
        dialect::{Lookup, Output},
        model::{
            ColumnIdx, Constraint, Declaration, ForeignKey, Key, Operation, Origin, Path, Requests,
            Row, RowId, RowIdx, Table, Tables, name_of,
        },
        read::{Database, Sought, read_stored_keys},
    },
};

/// Refuses a row that is deleted, and also updated or mentioned. A new row may take the key of a
/// deleted one, and is then the one that is meant.
pub(super) async fn check_deletes(
    tables: &mut Tables<'_>,
    requests: &Requests,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    for at in tables.indices() {
        let count = tables[at].rows_to(Operation::Delete).count();
        if count == 0 || count == tables[at].rows.len() {
            continue;
        }
        read_stored_keys(tables, at, database).await?;
        let table = &tables[at];
        let mut deleted = deleted_keys(table);
        for row in table.rows_to(Operation::Insert) {
            let Some((key, old)) = table.stored_key(row).and_then(|key| deleted.remove_entry(&key))
            else {
                continue;
            };
            let Row { origin, arrival, .. } = table.rows[old];
            let arrival =
                *requests.last_deletes.get(&RowId { table: at, row: old }).unwrap_or(&arrival);
            if origin == Origin::Model && arrival > table.rows[row].arrival {
                return Err(removed_but_kept(table, row, &key));
            }
            // This is an edit with a `Set` key, or a graph that is saved twice. Only a tree that is
            // deleted may be built anew with keys of its own.
            let is_mistake = match origin {
                Origin::LeftOut => {
                    table.rows[row].origin == Origin::Model
                        && !table.schema.has_foreign_primary_key()
                }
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
        }
        for row in table.rows.indices().filter(|&row| {
            !matches!(
                table.rows[row].operation,
                Operation::Insert | Operation::Delete | Operation::Void
            )
        }) {
            if let Some(key) = table.stored_key(row).filter(|key| deleted.contains_key(key)) {
                return Err(removed_but_kept(table, row, &key));
            }
        }
    }
    Ok(())
}

/// Refuses to point a row at a deleted one. Under ON DELETE CASCADE, the database would take it away in
/// silence.
pub(crate) async fn check_pointers(
    tables: &mut Tables<'_>,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let has_deletes = |table: &Table| table.rows_to(Operation::Delete).next().is_some();
    if !tables.iter().any(has_deletes) {
        return Ok(());
    }
    for key in tables.foreign_keys() {
        if key.constraint == Constraint::Present
            && has_deletes(&tables[key.target])
            && let Some((row, deleted)) = pointing_at_deleted(tables, &key, database).await?
        {
            let holder = &tables[key.holder];
            let problem = format!(
                "the row {deleted} is deleted, but a row of {:?} is linked to it",
                holder.schema.name
            );
            return Err(Error::inexpressible(tables[key.target].schema.name, problem)
                .at(holder.position_of(&[row])));
        }
    }
    Ok(())
}

/// A row that is saved with `key` pointing at a deleted row, and the primary key of that one.
async fn pointing_at_deleted(
    tables: &mut Tables<'_>,
    key: &ForeignKey,
    database: &mut Database<'_>,
) -> Result<Option<(RowIdx, Key)>, Error> {
    let setting = |table: &Table, columns: &[ColumnIdx]| {
        let updates = table.edits().filter(|&row| table.changes_any(row, columns));
        let rows = table.rows_to(Operation::Insert).chain(updates);
        Vec::from_iter(rows.filter_map(|row| Some((row, table.key_in(row, columns)?))))
    };
    let mut pointing = setting(&tables[key.holder], &key.columns);
    if pointing.is_empty() {
        return Ok(None);
    }
    read_stored_keys(tables, key.target, database).await?;
    let (holder, target, columns) = (&tables[key.holder], &tables[key.target], &key.target_columns);
    let taken: HashSet<_> =
        setting(target, columns).into_iter().map(|(_, values)| values).collect();
    pointing.retain(|(_, values)| !taken.contains(values));

    let deleted = deleted_keys(target);
    let is_by_key = *columns == target.schema.key;
    if database.db.0.is_mock() || (is_by_key && target.schema.compares_exactly(columns)) {
        return Ok(pointing
            .into_iter()
            .find(|(_, values)| is_by_key && deleted.contains_key(values)));
    }
    // The database tells which stored rows are pointed at.
    let rows = Vec::from_iter(pointing.into_iter().map(|(row, _)| row));
    let sought = Sought::of_rows(holder, &key.columns, &rows);
    let pointed_at =
        database.look_up(&Lookup::new(target, columns, Output::Keys), &sought.values).await?;
    for (entry, result) in pointed_at {
        if let Some(key) =
            Output::Keys.key(target, &result)?.filter(|key| deleted.contains_key(key))
        {
            return Ok(Some((sought.first(entry), key)));
        }
    }
    Ok(None)
}

fn deleted_keys(table: &Table) -> HashMap<Key, RowIdx> {
    table.rows_to(Operation::Delete).filter_map(|row| Some((table.stored_key(row)?, row))).collect()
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
