//! A guard cannot be forgotten. These checks need no read, so they give the same answer whether or not a
//! row exists.

use foldhash::{HashMap, HashSet};

use super::Decision;
use crate::{
    Error,
    graph::model::{Key, Path, Placed, RowId, TableIdx, Tables, Want},
};

impl Decision {
    /// Refuses the first model that leaves out a value which a guard needs.
    pub(super) fn require_guards(&self, tables: &mut Tables<'_>) -> Result<(), Error> {
        let mut lacking = Vec::new();
        let mut order = Vec::from_iter(tables.indices());
        // An owner's tenant is settled before that of its parts.
        order.sort_by_key(|&at| tables.steps_to_a_tenant(at));
        let mut settled = HashSet::default();
        for at in order {
            lacking.extend(self.require_fixed(tables, at)?);
            lacking.extend(self.require_version(tables, at));
            lacking.extend(self.require_owners_tenant(tables, at, &mut settled));
            lacking.extend(require_new_tenant(tables, at));
        }
        lacking.extend(require_tenant_of_replace(tables));
        let first = lacking.into_iter().min_by_key(|&(id, _)| tables.row(id).arrival);
        first.map_or(Ok(()), |(id, problem)| Err(tables[id.table].unguarded(id.row, problem)))
    }

    /// Whether the caller writes, deletes, lists, links to or saves through the row.
    pub(super) fn is_used(&self, tables: &Tables<'_>, id: RowId) -> bool {
        tables.row(id).is_nested || self.asking.has(id)
    }

    /// One mention may give a value for all. Each then gets it, so that each is compared.
    fn require_fixed(
        &self,
        tables: &mut Tables<'_>,
        at: TableIdx,
    ) -> Result<Option<(RowId, String)>, Error> {
        let schema = tables[at].schema.clone();
        for &column in &schema.fixed {
            let table = &tables[at];
            let lacks = |id: &RowId| !table.models.has_value(id.row, column);
            let lacking = Vec::from_iter(self.stored_mentions(tables, at).filter(lacks));
            let giving =
                self.stored_mentions(tables, at).filter(|id| !lacking.is_empty() && !lacks(id));
            let given = HashMap::from_iter(
                giving.filter_map(|id| Some(((table.key(id.row)?, tables.circle_of(id)), id.row))),
            );
            for id in lacking {
                let (circle, table) = (tables.circle_of(id), &mut tables[at]);
                match table.key(id.row).and_then(|key| given.get(&(key, circle))) {
                    Some(&giver) => {
                        let placed = table
                            .placed
                            .get(&(giver, column))
                            .filter(|it| !matches!(it, Placed::Also(_)));
                        table.placed.extend(placed.cloned().map(|it| ((id.row, column), it)));
                        table
                            .get(giver, column)
                            .map_or(Ok(()), |value| table.set(id.row, column, value))?
                    }
                    None if self.is_used(tables, id) => {
                        let name = schema.columns[column].name;
                        let how = match Some(column) == schema.tenant {
                            true => "set it, here or on a model around this one",
                            false => "set it, load the row, or nest it in its owner's list",
                        };
                        return Ok(Some((
                            id,
                            format!(
                                "a stored row is named without its fixed column `{name}`; {how}"
                            ),
                        )));
                    }
                    None => {}
                }
            }
        }
        Ok(None)
    }

    fn require_version(&self, tables: &Tables<'_>, at: TableIdx) -> Option<(RowId, String)> {
        let (table, version) = (&tables[at], tables[at].schema.version?);
        let gives = |id: &RowId| table.models.has_value(id.row, version);
        let needs =
            |id: &RowId| self.asking.has(*id) && tables.row(*id).found.is_none() && !gives(id);
        let mut lacking = self.stored_mentions(tables, at).filter(needs).peekable();
        lacking.peek()?;
        let given = HashSet::from_iter(
            self.stored_mentions(tables, at).filter(gives).map(|id| table.key(id.row)),
        );
        let (id, name) = (
            lacking.find(|id| !given.contains(&table.key(id.row)))?,
            table.schema.columns[version].name,
        );
        Some((
            id,
            format!(
                "a row is changed without its version `{name}`; set the version that the client has seen, or load the row"
            ),
        ))
    }

    /// A part with no tenant column has its owner's. Unless it was loaded, the caller must say which that is.
    /// `settled` has the parts for which that holds.
    fn require_owners_tenant(
        &self,
        tables: &mut Tables<'_>,
        at: TableIdx,
        settled: &mut HashSet<RowId>,
    ) -> Option<(RowId, String)> {
        let (keys, mut open) = (tables.tenant_owners(at), Vec::new());
        let first_key = keys.first()?;
        for id in tables[at].rows.indices().map(|row| RowId { table: at, row }) {
            let is_loaded = tables.row(id).found.is_none()
                && !self.is_new(tables, id)
                && tables[at].is_loaded(id.row);
            match tables.tenant_of(id).is_some() || is_loaded {
                true => _ = settled.insert(id),
                false => open.push(id),
            }
        }
        // Any mention of the owner will do, and any other mention of the part itself.
        let own_key = &tables[at].schema.key.clone();
        let ways = keys.iter().map(|key| (key.target, &key.target_columns, &key.columns, false));
        for (table, there, here, is_itself) in ways.chain([(at, own_key, own_key, true)]) {
            // A new row tells nothing of a deleted one whose key it takes.
            let kin = |tables: &Tables<'_>, id| {
                (is_itself && self.is_new(tables, id), tables.circle_of(id))
            };
            let mut givers = HashMap::<(Key, _), RowId>::default();
            for id in tables[table]
                .rows
                .indices()
                .map(|row| RowId { table, row })
                .filter(|_| !open.is_empty())
            {
                let Some(key) = tables[table].key_in(id.row, there) else { continue };
                let key = (key, kin(tables, id));
                if tables.tenant_of(id).is_some() {
                    givers.insert(key, id);
                } else if settled.contains(&id) {
                    givers.entry(key).or_insert(id);
                }
            }
            open.retain(|&id| {
                let Some(&giver) = tables[at]
                    .key_in(id.row, here)
                    .and_then(|key| givers.get(&(key, kin(tables, id))))
                else {
                    return true;
                };
                let has_column = tables[giver.table].schema.tenant.is_some();
                tables.row_mut(id).tenant_from =
                    if has_column { Some(giver) } else { tables.row(giver).tenant_from };
                !settled.insert(id)
            });
        }
        let has_an_owner =
            |id: &RowId| keys.iter().any(|key| tables[at].key_in(id.row, &key.columns).is_some());
        let id = open.into_iter().find(|id| {
            self.is_used(tables, *id) && has_an_owner(id) && !tables[at].is_misplaced(id.row)
        })?;
        let (column, mut top) = (tables[at].schema.names(&first_key.columns), first_key.target);
        while let Some(key) = tables.tenant_owners(top).first() {
            top = key.target;
        }
        let (owner, tenant) = (
            tables[top].schema.name,
            tables[top].schema.names(tables[top].schema.tenant.as_slice()),
        );
        let problem = format!(
            "a part is named without its tenant, which is {tenant} of {owner:?}; nest it in its owner, mention the row \
             that {column} points at with that tenant, or load the part"
        );
        Some((id, problem))
    }
}

/// With no tenant, a new row would get the column's default, and might be shared with everyone.
pub(crate) fn require_new_tenant(tables: &Tables<'_>, at: TableIdx) -> Option<(RowId, String)> {
    let (table, tenant) =
        (&tables[at], tables[at].schema.tenant.filter(|&it| tables[at].schema.key != [it])?);
    let row = table.wanting(Want::Insert).find(|&row| !table.models.has_value(row, tenant))?;
    let name = table.schema.columns[tenant].name;
    let problem = format!(
        "a new row has no tenant; set `{name}`, here or on a model around this one, or set it to `None` to share the row"
    );
    Some((RowId { table: at, row }, problem))
}

/// The list of a row that has no tenant holds the rows of all tenants.
fn require_tenant_of_replace(tables: &Tables<'_>) -> Option<(RowId, String)> {
    let list = tables.replaced_lists().filter(|list| !list.only_adds).find(|list| {
        let has_none = tables.steps_to_a_tenant(list.owner.table).is_none();
        let is_shared = has_none || tables.tenant_of(list.owner).is_some_and(|it| !it.is_some());
        is_shared
            && match list.path {
                Path::Children(key) => tables.leads_to_tenants(tables.foreign_key(key)),
                Path::Links { own, other } => {
                    tables.leads_to_tenants(tables.foreign_key(own))
                        || tables.steps_to_a_tenant(tables.foreign_key(other).target).is_some()
                }
                Path::Parent(_) => false,
            }
    })?;
    let name = tables.relations(list.owner.table).seen[list.relation].name;
    let problem = format!(
        "the row has no tenant, so to replace `{name}` would remove the rows of every tenant; use `Append`, and delete \
         the others one by one"
    );
    Some((list.owner, problem))
}
