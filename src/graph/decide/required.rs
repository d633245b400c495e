//! A guard cannot be forgotten. These checks need no read, so they give the same answer whether or not a
//! row exists.

use foldhash::{HashMap, HashSet};

use super::Decision;
use crate::{
    Error,
    graph::model::{ColumnIdx, ForeignKey, Path, Placed, RowId, TableIdx, Tables, Want},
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
            tables.fix_owners(at);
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
                        return Ok(Some((id, schema.lack_of(column))));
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
        let name_of = |id: RowId| (table.key(id.row), tables.circle_of(id));
        let given = HashSet::from_iter(self.stored_mentions(tables, at).filter(gives).map(name_of));
        let id = lacking.find(|&id| !given.contains(&name_of(id)))?;
        let name = table.schema.columns[version].name;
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
        let keys = tables.tenant_owners(at);
        let first_key = keys.first()?;
        let has_a_tenant = |&id: &RowId| {
            let is_loaded = tables.row(id).found.is_none()
                && !self.is_new(tables, id)
                && tables[at].is_loaded(id.row);
            tables.tenant_of(id).is_some() || is_loaded
        };
        let (said, mut open): (Vec<_>, Vec<_>) = tables.ids_of(at).partition(has_a_tenant);
        settled.extend(said);
        // Any mention of the owner will do, and any other mention of the part itself.
        let own_key = &tables[at].schema.key.clone();
        let ways = keys.iter().map(|key| (&key.columns, key.target, &key.target_columns));
        for (here, table, there) in ways.chain([(own_key, at, own_key)]) {
            self.borrow_tenants(tables, &mut open, here, (table, there), settled);
        }
        let has_an_owner =
            |id: &RowId| keys.iter().any(|key| tables[at].key_in(id.row, &key.columns).is_some());
        let id = open.into_iter().find(|id| {
            self.is_used(tables, *id) && has_an_owner(id) && !tables[at].is_misplaced(id.row)
        })?;
        Some((id, lack_of_owners_tenant(tables, first_key)))
    }

    /// Settles each `open` part whose values in `here` are those of a mention of `table` in `there`, if the
    /// tenant of that one is said.
    fn borrow_tenants(
        &self,
        tables: &mut Tables<'_>,
        open: &mut Vec<RowId>,
        here: &[ColumnIdx],
        (table, there): (TableIdx, &[ColumnIdx]),
        settled: &mut HashSet<RowId>,
    ) {
        let Some(parts) = open.first().map(|id| id.table) else { return };
        let name_of = |tables: &Tables<'_>, id: RowId, columns| {
            // A new row tells nothing of a deleted one whose key it takes.
            let is_successor = table == parts && self.is_new(tables, id);
            Some((tables[id.table].key_in(id.row, columns)?, is_successor, tables.circle_of(id)))
        };
        let mut givers = HashMap::default();
        for id in tables.ids_of(table) {
            let Some(name) = name_of(tables, id, there) else { continue };
            if tables.tenant_of(id).is_some() {
                givers.insert(name, id);
            } else if settled.contains(&id) {
                givers.entry(name).or_insert(id);
            }
        }
        let has_column = tables[table].schema.tenant.is_some();
        open.retain(|&id| {
            let giver = name_of(tables, id, here).and_then(|name| givers.get(&name));
            if let Some(&giver) = giver {
                tables.row_mut(id).tenant_from =
                    if has_column { Some(giver) } else { tables.row(giver).tenant_from };
                settled.insert(id);
            }
            giver.is_none()
        });
    }
}

/// The message for a part whose owner by `key` is mentioned nowhere with its tenant.
fn lack_of_owners_tenant(tables: &mut Tables<'_>, key: &ForeignKey) -> String {
    let (column, mut top) = (tables[key.holder].schema.names(&key.columns), key.target);
    while let Some(key) = tables.tenant_owners(top).first() {
        top = key.target;
    }
    let schema = &tables[top].schema;
    let (owner, tenant) = (schema.name, schema.names(schema.tenant.as_slice()));
    format!(
        "a part is named without its tenant, which is {tenant} of {owner:?}; nest it in its owner, mention the row \
         that {column} points at with that tenant, or load the part"
    )
}

/// With no tenant, a new row would get the column's default, and might be shared with everyone.
pub(crate) fn require_new_tenant(tables: &Tables<'_>, at: TableIdx) -> Option<(RowId, String)> {
    let (table, tenant) =
        (&tables[at], tables[at].schema.tenant.filter(|&it| tables[at].schema.key != [it])?);
    let row = table.wanting(Want::Insert).find(|&row| !table.models.has_value(row, tenant))?;
    Some((RowId { table: at, row }, table.schema.lack_of(tenant)))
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
