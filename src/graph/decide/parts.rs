//! A part raises its owner's version and has its owner's tenant, also when it is saved by itself. The save
//! then makes a mention for the owner, and locks it first, as if the part were nested in it.

use foldhash::HashSet;
use sea_orm::Value;

use super::{Decision, entries::Fate, marks::Marks, members::key_of};
use crate::Error;
use crate::graph::model::{
    ForeignKey, Found, Image, IndexVec, Key, Lock, Need, Operation, Origin, Output, Row, RowId,
    RowIdx, Seen, TableIdx, Tables, Want,
};

/// Parts of one table, and a foreign key by which they point at owners that are not around them.
pub(crate) struct Orphans {
    pub key: ForeignKey,
    pub rows: Vec<RowIdx>,
    /// Whether it takes the owners of those owners to confirm a tenant.
    seeks_a_tenant: bool,
}

impl Orphans {
    /// Whether the owners must be read before they can be locked: for their keys, or for their own owners.
    pub fn need_a_read(&self, tables: &Tables<'_>) -> bool {
        self.key.target_columns != tables[self.key.target].schema.key
            || tables.raises_owners(self.key.target)
            || self.seeks_a_tenant
    }
}

impl Decision {
    /// The caller's mentions of parts on or through which something may be written.
    pub fn asking_parts(&self, tables: &Tables<'_>) -> Vec<RowId> {
        let parts = tables
            .indices()
            .filter(|&at| tables.raises_owners(at) || tables.has_tenant_of_owner(at));
        let ids = parts.flat_map(|at| tables.ids_of(at));
        let mut parts = Vec::from_iter(ids.filter(|&id| self.asking.has(id)));
        if !parts.is_empty() && !tables.has_removals() {
            let may_change = Marks::new(tables, |id| self.may_write(tables, id));
            parts.retain(|&id| may_change.has(id));
        }
        parts
    }

    /// The parts that a `Replace` or a cascade has removed. They may have other owners too.
    pub fn removed_parts(&self, tables: &Tables<'_>) -> Vec<RowId> {
        let mut parts = Vec::new();
        for (table, entries) in tables
            .indices()
            .filter(|&at| tables.raises_owners(at))
            .filter_map(|at| Some((at, self.entries.get(&at)?)))
        {
            let written = entries.all.iter().filter_map(|entry| match entry.fate {
                Fate::Updated(row) | Fate::Deleted(row) => Some(RowId { table, row }),
                _ => None,
            });
            parts.extend(written.filter(|&id| tables.row(id).origin != Origin::Model));
        }
        parts
    }
}

/// The owners that new parts have before their hooks run. It is their versions that the save raises.
pub(crate) struct NewParts(Vec<(ForeignKey, OwnersByPart)>);

type OwnersByPart = Vec<(RowIdx, Option<Vec<Value>>)>;

impl NewParts {
    pub fn of(tables: &mut Tables<'_>) -> Self {
        let mut all = Vec::new();
        for at in Vec::from_iter(tables.indices().filter(|&at| tables[at].schema.hooks.before_save))
        {
            for key in tables.versioned_owners(at) {
                let rows = tables[at].rows_to(Operation::Insert);
                let owners = rows.map(|row| (row, tables[at].pointer(row, &key))).collect();
                all.push((key, owners));
            }
        }
        Self(all)
    }

    /// Refuses a part that a hook has given another owner.
    pub fn check(self, tables: &Tables<'_>) -> Result<(), Error> {
        for (key, owners) in self.0 {
            let table = &tables[key.holder];
            let has_moved = |(row, owner): &(_, _)| table.pointer(*row, &key) != *owner;
            if let Some((row, _)) = owners.into_iter().find(has_moved) {
                let problem = format!(
                    "a hook has given a new part another owner, whose version would not be raised; set {} in the model",
                    table.schema.names(&key.columns)
                );
                return Err(table.refuse(row, problem));
            }
        }
        Ok(())
    }
}

/// Those of `parts` whose owners need a mention. For its tenant alone, an owner needs one only if
/// `has_other_writers`, who could give its key to another tenant.
pub(crate) fn orphans(
    tables: &mut Tables<'_>,
    parts: &[RowId],
    has_other_writers: bool,
) -> Vec<Orphans> {
    let mut all = Vec::new();
    for alike in parts.chunk_by(|a, b| a.table == b.table) {
        let versioned = tables.versioned_owners(alike[0].table);
        let mut others = tables.tenant_owners(alike[0].table);
        others.retain(|key| !versioned.iter().any(|it| it.joins_as(key)));
        let needs_its_tenant = |&id: &RowId| has_other_writers && claims_a_tenant(tables, id);
        let with_tenants = Vec::from_iter(alike.iter().copied().filter(needs_its_tenant));
        for (keys, parts) in [(versioned, alike), (others, &with_tenants)] {
            for key in keys {
                let orphans = orphans_by(tables, &key, parts);
                let seeks_a_tenant =
                    tables.has_tenant_of_owner(key.target) && orphans.iter().any(needs_its_tenant);
                let rows = Vec::from_iter(orphans.iter().map(|id| id.row));
                all.extend((!rows.is_empty()).then_some(Orphans { key, rows, seeks_a_tenant }));
            }
        }
    }
    all
}

/// Those of `parts` whose owners by `key` are stored, and are not around them.
fn orphans_by(tables: &Tables<'_>, key: &ForeignKey, parts: &[RowId]) -> Vec<RowId> {
    let (table, owners) = (&tables[key.holder], &tables[key.target]);
    let name_of = |row| owners.key_in(row, &key.target_columns);
    let new = HashSet::from_iter(owners.wanting(Want::Insert).map(name_of));
    // A reused mention is never written, so it cannot take the new version.
    let reused = owners.rows.indices().filter(|&it| owners.rows[it].found == Some(Found::Reused));
    let reused = HashSet::from_iter(reused.map(name_of));
    let is_orphan = |&id: &RowId| {
        let is_in_its_list = key_of(tables, id).is_some_and(|it| it.joins_as(key))
            && tables
                .list_of(id)
                .is_some_and(|it| tables.row(it.owner).found != Some(Found::Reused));
        let was_found_under_it =
            key.columns.iter().all(|&it| table.snapshot.pointers.contains_key(&(id.row, it)));
        let owner = || table.pointer(id.row, key).and_then(|values| Key::of_all(&values));
        !is_in_its_list
            && (!was_found_under_it || reused.contains(&owner()))
            && owner().is_some_and(|it| !new.contains(&Some(it)))
    };
    parts.iter().copied().filter(is_orphan).collect()
}

/// Whether the caller has said which tenant a part has, or a part of that part.
fn claims_a_tenant(tables: &Tables<'_>, id: RowId) -> bool {
    let row = tables.row(id);
    row.tenant_from.is_some() && matches!(row.origin, Origin::Model | Origin::Owner)
}

/// Makes a mention for each owner of `orphans`, and gives those. `stored` has them by part, if they
/// [needed a read](Orphans::need_a_read).
pub(crate) fn add_owners(
    tables: &mut Tables<'_>,
    orphans: &Orphans,
    stored: Option<Vec<(RowIdx, Image)>>,
) -> Vec<RowId> {
    let (key, mut added) = (&orphans.key, Vec::new());
    let by_key = |&row: &RowIdx| Some((row, Image::Key(tables[key.holder].pointer(row, key)?)));
    let images = stored.unwrap_or_else(|| orphans.rows.iter().filter_map(by_key).collect());
    for (row, image) in images {
        let (part, schema) = (RowId { table: key.holder, row }, tables[key.target].schema.clone());
        let tenant = tables
            .tenant_of(part)
            .filter(|_| schema.tenant.is_some() && tables.row(part).origin == Origin::Model);
        let Some(name) = image.key_in(&schema, &schema.key) else { continue };
        // Parts that are each other's owners would otherwise never end.
        let name = (key.target, name, tenant.clone().and_then(Key::of));
        let Row { arrival, position, .. } = *tables.row(part);
        let owner = tables.owners.by_key.get(&name).copied().unwrap_or_else(|| {
            let table = &mut tables[key.target];
            let owner = RowId { table: key.target, row: table.rows.next_idx() };
            table.load(owner.row, &image);
            table.rows.push(Row::new(Want::Point, Origin::Owner, arrival, position));
            // Another tenant's row is then absent, and no hook sees it.
            schema
                .tenant
                .zip(tenant)
                .map(|(column, tenant): (_, Value)| table.models.set(owner.row, column, tenant));
            tables.owners.by_key.insert(name, owner);
            added.push(owner);
            owner
        });
        if claims_a_tenant(tables, part) && tables.has_tenant_of_owner(key.target) {
            tables.row_mut(owner).tenant_from = tables.row(part).tenant_from;
        }
        tables.owners.by_part.entry(part).or_default().push(owner);
    }
    added
}

/// Those of `owners` that have a version or a tenant, under their locks.
pub(crate) fn need_owners(
    tables: &Tables<'_>,
    owners: &[RowId],
    needs: &mut IndexVec<TableIdx, Need>,
) {
    for id in owners {
        let schema = &tables[id.table].schema;
        let output =
            schema.version.map(|_| Output::Rows).or(schema.tenant.map(|_| Output::Nothing));
        if output.is_some() {
            needs[id.table].add(id.row, Lock::ForUpdate, output);
        }
    }
}

/// Gives the models of `owners` all their stored values, for their hooks.
pub(crate) fn load_owners(tables: &mut Tables<'_>, owners: &[RowId]) {
    for id in owners {
        if let Seen::There(image @ Image::Whole(_)) = tables[id.table].snapshot.seen(id.row).clone()
        {
            tables[id.table].load(id.row, &image);
        }
    }
}
