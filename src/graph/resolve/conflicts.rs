//! Deletes that a graph refuses: of a row that it also keeps, and with a cascade that is blind.

use foldhash::HashMap;

use crate::{
    Error,
    graph::model::{
        Constraint, Declaration, Key, Operation, Origin, Path, Requests, Row, RowId, Table, Tables,
        name_of,
    },
};

/// Refuses a row that is deleted, and also updated, mentioned or pointed at. A new row may take the
/// key of a deleted one, and is then the one that is meant.
pub(super) fn check_deletes(tables: &Tables<'_>, requests: &Requests) -> Result<(), Error> {
    let mut foreign_keys = None;
    for (at, table) in tables.iter().enumerate() {
        let mut deleted: HashMap<_, _> = table
            .rows_to(Operation::Delete)
            .filter_map(|row| Some((table.key(row)?, row)))
            .collect();
        if deleted.is_empty() {
            continue;
        }
        for row in table.rows_to(Operation::Insert) {
            let Some((key, &old)) = table.key(row).and_then(|key| deleted.get_key_value(&key))
            else {
                continue;
            };
            let (key, Row { origin, arrival, .. }) = (key.clone(), table.rows[old]);
            let arrival =
                *requests.last_deletes.get(&RowId { table: at, row: old }).unwrap_or(&arrival);
            if origin == Origin::Model && arrival > table.rows[row].arrival {
                return Err(removed_but_kept(table, row, &key));
            }
            // An id is issued once, so this is an edit with a `Set` key, or a graph that is saved twice.
            if origin == Origin::Removal && table.has_issued_ids() {
                let problem = format!(
                    "the new row {key} is stored already; to edit it, leave its key `Unchanged`"
                );
                return Err(table.refuse(row, problem));
            }
            deleted.remove(&key);
        }
        for row in table.rows_to(Operation::Update).chain(table.rows_to(Operation::None)) {
            if let Some(key) = table.key(row).filter(|key| deleted.contains_key(key)) {
                return Err(removed_but_kept(table, row, &key));
            }
        }

        // Under ON DELETE CASCADE, the database would take such a pointing row away in silence.
        for key in foreign_keys.get_or_insert_with(|| tables.foreign_keys()) {
            if key.target != at
                || key.constraint != Constraint::Present
                || key.target_columns != table.schema.key
            {
                continue;
            }
            let holder = &tables[key.holder];
            let repointed = (holder.rows_to(Operation::Update))
                .filter(|&row| holder.changes_any(row, &key.columns));
            for row in holder.rows_to(Operation::Insert).chain(repointed) {
                if let Some(key) =
                    holder.key_in(row, &key.columns).filter(|key| deleted.contains_key(key))
                {
                    let problem = format!(
                        "the row {key} is deleted, but a row of {:?} is linked to it",
                        holder.schema.name
                    );
                    return Err(Error::inexpressible(table.schema.name, problem)
                        .at(holder.position_of(&[row])));
                }
            }
        }
    }
    Ok(())
}

/// The error for the mention `row` of a row that the graph removes.
pub(super) fn removed_but_kept(table: &Table, row: usize, key: &Key) -> Error {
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
                let columns = declared.columns.iter().map(|(own, _)| holder.position(own));
                name_of(&holder.table) == declared.holder.as_ref()
                    && columns.eq(key.columns.iter().copied().map(Some))
            }
        })
    };
    // `Relation` has no variant for a many-to-many field. But of the fields that were not seen, only
    // as many can be harmless as there are `belongs_to` relations left.
    let parents = paths.iter().filter(|path| matches!(path, None | Some(Path::Parent(_)))).count();
    let unseen =
        relations.unseen.map_or(0, |unseen| (unseen.count_all)().saturating_sub(paths.len()));
    if unseen <= table.schema.declarations.len().saturating_sub(parents)
        && (table.schema.children)().iter().all(is_followed)
    {
        return Ok(());
    }
    let problem = "a cascade cannot see all that hangs on its rows; put `#[key_table]` on its `Model` \
        (with `assign = false` if its key is its own) and give it a field for each relation, or list \
        those fields in `nested(..)`";
    Err(table.refuse(id.row, problem))
}
