//! A link stays in its tenant: a row's tenant, and those of all rows that its newly written foreign keys lead
//! to, must be equal. Anyone may link to a row whose tenant is NULL.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use sea_orm::Value;

use super::{Decision, members::key_of};
use crate::{
    Error,
    graph::model::{
        Claim, ColumnIdx, ForeignKey, Image, Key, Operation, Origin, RowId, RowIdx, TableIdx,
        Tables, Want, is_same_text,
    },
};

/// The claims that are still to be checked.
#[derive(Default)]
pub(crate) struct Links {
    /// By the table that they lead to, parts before their owners, and the columns there.
    pending: BTreeMap<(std::cmp::Reverse<usize>, TableIdx, Vec<ColumnIdx>), Vec<Claim>>,
    /// For the rows that have no tenant of their own, that of the first row that they lead to.
    learnt: HashMap<RowId, Value>,
}

/// Claims that only a read can settle, with the table and the columns that they name.
pub(crate) struct Batch {
    pub table: TableIdx,
    pub columns: Vec<ColumnIdx>,
    pub claims: Vec<Claim>,
}

impl Decision {
    /// A part that is not in its owner's list has been given a tenant, which that owner must have.
    pub fn owners_of_parts(&self, tables: &mut Tables<'_>) -> Links {
        let mut links = Links::default();
        for at in tables.indices() {
            let owners = tables.tenant_owners(at);
            for key in &owners {
                for id in tables[at].rows.indices().map(|row| RowId { table: at, row }) {
                    let is_in_its_list = key_of(tables, id).is_some_and(|it| it.joins_as(key));
                    if tables.row(id).origin == Origin::Model
                        && tables.row(id).tenant_from.is_some()
                        && self.is_used(tables, id)
                        && !is_in_its_list
                        && !tables[at].snapshot.is_absent(id.row)
                    {
                        let is_written =
                            self.asking.has(id) && !has_other_owner(tables, id, key, &owners);
                        links.claim(tables, id, key, is_written);
                    }
                }
            }
        }
        links
    }
}

impl Links {
    /// The foreign keys that the save writes, as the hooks have left them.
    pub fn of_writes(tables: &mut Tables<'_>) -> Self {
        let mut links = Self::default();
        for at in tables.indices() {
            let keys = if tables[at].rows.iter().any(|row| row.is_saved()) {
                tables.tenant_links(at)
            } else {
                Vec::new()
            };
            if !keys.is_empty() {
                let owners = tables.tenant_owners(at);
                links.claim_writes(tables, at, &keys, &owners);
            }
        }
        links
    }

    fn claim_writes(
        &mut self,
        tables: &Tables<'_>,
        at: TableIdx,
        keys: &[ForeignKey],
        owners: &[ForeignKey],
    ) {
        let table = &tables[at];
        let crossings = HashSet::from_iter(table.crossings.iter().flat_map(|&(row, target)| {
            let keys = keys.iter().enumerate().filter(move |(_, key)| key.target == target.table);
            keys.map(move |(number, key)| {
                (
                    table.first(row),
                    number,
                    tables[target.table].key_in(target.row, &key.target_columns),
                )
            })
        }));
        for row in table.rows.indices().filter(|&row| table.rows[row].repeats.is_some()) {
            let [first, id] = [table.first(row), row].map(|row| RowId { table: at, row });
            self.learnt.extend(
                tables
                    .tenant_of(id)
                    .filter(|_| table.schema.tenant.is_none())
                    .map(|it| (first, it)),
            );
        }
        for row in table.rows.indices().filter(|&row| table.rows[row].is_saved()) {
            let (id, is_new) =
                (RowId { table: at, row }, table.rows[row].write == Some(Operation::Insert));
            let is_written = |key: &ForeignKey| {
                let pairs = key.columns.iter().zip(&key.target_columns);
                let holds_the_tenant = pairs
                    .map(|(&own, &other)| [Some(own), Some(other)])
                    .any(|it| it == [table.schema.tenant, tables[key.target].schema.tenant]);
                // The database's own constraint may not tell upper case from lower.
                let is_constrained = holds_the_tenant
                    && table.schema.tenant.is_some_and(|it| !table.schema.columns[it].is_text());
                let is_stored = || {
                    table.snapshot.whole(row).is_some()
                        && table.snapshot.is_held(row)
                        && table.old_key_in(row, &key.columns) == table.key_in(row, &key.columns)
                };
                !is_constrained
                    && (is_new || (table.changes_any(row, &key.columns) && !is_stored()))
            };
            let is_crossing = |number: usize| {
                !crossings.is_empty()
                    && crossings.contains(&(row, number, table.key_in(row, &keys[number].columns)))
            };
            let mut written =
                Vec::from_iter((0..keys.len()).filter(|&number| is_written(&keys[number])));
            let has_tenant = self.tenant_of(tables, id).is_some();
            if has_tenant || !owners.is_empty() || written.iter().all(|&number| is_crossing(number))
            {
                written.retain(|&number| !is_crossing(number));
            }
            written.retain(|&number| !owners.iter().any(|owner| owner.joins_as(&keys[number])));
            // A part that was loaded has the tenant of its owner, whichever that is. And a hook may have given
            // a new part another owner.
            let needs_owners = match has_tenant {
                true => is_new && table.schema.hooks.before_save,
                false => !written.is_empty(),
            };
            let owners = if needs_owners { owners } else { &[] };
            if has_tenant || written.len() + owners.len() > 1 {
                owners.iter().for_each(|key| {
                    self.claim(tables, id, key, !has_other_owner(tables, id, key, owners))
                });
                written.into_iter().for_each(|number| self.claim(tables, id, &keys[number], false));
            }
        }
    }

    fn claim(
        &mut self,
        tables: &Tables<'_>,
        row: RowId,
        key: &ForeignKey,
        is_written_through: bool,
    ) {
        let table = &tables[row.table];
        if let Some(values) = table.pointer(row.row, key) {
            let column = key
                .columns
                .iter()
                .copied()
                .find(|&it| Some(it) != table.schema.tenant)
                .unwrap_or(key.columns[0]);
            let named = (key.target, Key::of_all(&values));
            self.add(
                tables,
                key,
                Claim { row, column, named, values, is_written_through, tenant: None },
            );
        }
    }

    fn add(&mut self, tables: &Tables<'_>, key: &ForeignKey, claim: Claim) {
        let steps = std::cmp::Reverse(tables.steps_to_a_tenant(key.target).unwrap_or(0));
        self.pending
            .entry((steps, key.target, key.target_columns.clone()))
            .or_default()
            .push(claim);
    }

    /// The claims on the next table, but for those that the graph's own rows settle.
    pub fn next(&mut self, tables: &mut Tables<'_>) -> Result<Option<Batch>, Error> {
        let Some(((_, at, columns), all)) = self.pending.pop_first() else { return Ok(None) };
        let (owners, table) = (tables.tenant_owners(at), &tables[at]);
        let is_new = |row: RowIdx| table.rows[row].request() == Want::Insert;
        let is_compared = |row: RowIdx| {
            table.rows[row].origin == Origin::Model && table.snapshot.image(row).is_some()
        };
        let mut known = HashMap::default();
        for row in
            table.rows.indices().filter(|&row| is_compared(row)).chain(table.wanting(Want::Insert))
        {
            known.extend(table.key_in(row, &columns).map(|key| (key, row)));
        }

        let mut claims = Vec::new();
        for mut claim in all {
            claim.tenant = self.tenant_of(tables, claim.row);
            let row = Key::of_all(&claim.values).and_then(|key| known.get(&key).copied());
            match row.map(|row| (row, tables.tenant_of(RowId { table: at, row }))) {
                Some((row, Some(tenant))) if is_new(row) => self.compare(tables, &claim, tenant)?,
                Some((row, None)) if is_new(row) => {
                    self.follow(tables, &owners, &claim, |it| table.get(row, it))
                }
                Some((_, Some(tenant)))
                    if claim.tenant.as_ref() == Some(&tenant) && !claim.is_written_through => {}
                Some((_, Some(tenant)))
                    if table.schema.tenant.is_some()
                        && self.compare(tables, &claim, tenant.clone()).is_ok() => {}
                _ => claims.push(claim),
            }
        }
        Ok(Some(Batch { table: at, columns, claims }))
    }

    /// Takes what was read for each claim of `batch`. A row that is bare was found by its tenant.
    pub fn take(
        &mut self,
        tables: &mut Tables<'_>,
        batch: Batch,
        rows: Vec<Option<Image>>,
    ) -> Result<(), Error> {
        let (owners, schema) = (tables.tenant_owners(batch.table), &tables[batch.table].schema);
        for (claim, row) in batch.claims.into_iter().zip(rows) {
            let row = row.ok_or_else(|| refusal(tables, &claim))?;
            match schema.tenant {
                Some(column) => {
                    row.get(schema, column).map_or(Ok(()), |it| self.compare(tables, &claim, it))?
                }
                None => self.follow(tables, &owners, &claim, |column| row.get(schema, column)),
            }
        }
        Ok(())
    }

    /// Passes the claim on a part on to its `owners`.
    fn follow(
        &mut self,
        tables: &Tables<'_>,
        owners: &[ForeignKey],
        claim: &Claim,
        get: impl Fn(ColumnIdx) -> Option<Value>,
    ) {
        for key in owners {
            if let Some(values) =
                key.columns.iter().map(|&it| get(it).filter(Value::is_some)).collect()
            {
                self.add(tables, key, Claim { values, ..claim.clone() });
            }
        }
    }

    fn compare(&mut self, tables: &Tables<'_>, claim: &Claim, tenant: Value) -> Result<(), Error> {
        match self.tenant_of(tables, claim.row) {
            _ if !tenant.is_some() && !claim.is_written_through => {}
            Some(own) if !is_same_text(&own, &tenant) => return Err(refusal(tables, claim)),
            Some(_) => {}
            None => _ = self.learnt.insert(claim.row, tenant),
        }
        Ok(())
    }

    fn tenant_of(&self, tables: &Tables<'_>, id: RowId) -> Option<Value> {
        tables.tenant_of(id).or_else(|| self.learnt.get(&id).cloned())
    }
}

/// Whether a part is sure to have its tenant from another of its `owners` than that of `key`. Then this one may
/// be shared, as a product is whose stock each tenant keeps.
fn has_other_owner(
    tables: &Tables<'_>,
    id: RowId,
    key: &ForeignKey,
    owners: &[ForeignKey],
) -> bool {
    owners.iter().filter(|other| !other.joins_as(key)).any(|other| {
        let schema = &tables[other.target].schema;
        let is_never_shared = schema.tenant.is_some_and(|it| !schema.columns[it].is_nullable);
        key_of(tables, id).is_some_and(|it| it.joins_as(other))
            || (is_never_shared && tables[id.table].pointer(id.row, other).is_some())
    })
}

/// It is the same whether the row is another tenant's or not there at all.
fn refusal(tables: &Tables<'_>, Claim { row, column, named: (target, key), .. }: &Claim) -> Error {
    let (holder, key) = (&tables[row.table], key.as_ref().map(Key::to_string).unwrap_or_default());
    let advice = format!(
        "; `{}` of {:?} must lead to a row of its own tenant, unless a relation names that row with its tenant set",
        holder.schema.columns[*column].name, holder.schema.name
    );
    Error::MissingRow {
        table: tables[*target].schema.name.into(),
        key,
        advice,
        position: holder.position_of(&[row.row]),
    }
}
