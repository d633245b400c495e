//! A link stays in its tenant: a row's tenant, and those of all rows that its newly written foreign keys lead
//! to, must be equal. Anyone may link to a row whose tenant is NULL.

use std::collections::BTreeMap;

use foldhash::HashMap;
use sea_orm::Value;

use super::{Decision, members::key_of};
use crate::{
    Error,
    graph::model::{
        Claim, ColumnIdx, ForeignKey, Image, Key, Lock, Operation, Origin, RowId, RowIdx, TableIdx,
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
    /// What a read must take to be trusted.
    pub lock: Lock,
}

/// Claims that only a read can settle, with the table and the columns that they name.
pub(crate) struct Batch {
    pub table: TableIdx,
    pub columns: Vec<ColumnIdx>,
    pub claims: Vec<Claim>,
}

impl Decision {
    /// A part that is not in its owner's list has been given a tenant, which that owner must have. If a
    /// part is written, a read takes `lock`.
    pub fn owners_of_parts(&self, tables: &mut Tables<'_>, lock: Lock) -> Links {
        let mut links = Links::default();
        for at in tables.indices() {
            let owners = tables.tenant_owners(at);
            for key in &owners {
                for id in tables.ids_of(at) {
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
                        if self.asking.has(id) {
                            links.lock = lock;
                        }
                    }
                }
            }
        }
        links
    }
}

impl Links {
    /// The foreign keys that the save writes, as the hooks have left them.
    pub fn of_writes(tables: &mut Tables<'_>, lock: Lock) -> Self {
        let mut links = Self { lock, ..Self::default() };
        for at in tables.indices() {
            if !tables[at].rows.indices().any(|row| tables[at].is_saved(row)) {
                continue;
            }
            let keys = tables.tenant_links(at);
            if !keys.is_empty() {
                let owners = tables.tenant_owners(at);
                links.learn_from_other_mentions(tables, at);
                links.claim_writes(tables, at, &keys, &owners);
            }
        }
        links
    }

    /// A written row with no tenant column has the tenant that any of its mentions inherits.
    fn learn_from_other_mentions(&mut self, tables: &Tables<'_>, at: TableIdx) {
        let table = &tables[at];
        let lacks = |id: &RowId| table.is_saved(id.row) && tables.tenant_of(*id).is_none();
        let lacking = Vec::from_iter(tables.ids_of(at).filter(lacks));
        if lacking.is_empty() {
            return;
        }
        let name_of = |id: RowId| {
            let first = table.first(id.row);
            table.stored_key(first).ok_or(first)
        };
        // A deleted row tells nothing of a new one that takes its key.
        let kept = tables.ids_of(at).filter(|&id| tables.write(id) != Some(Operation::Delete));
        let tenants = kept.filter_map(|id| tables.tenant_of(id).map(|it| (name_of(id), it)));
        let tenants = HashMap::from_iter(tenants);
        for id in lacking {
            self.learnt.extend(tenants.get(&name_of(id)).map(|it| (id, it.clone())));
        }
    }

    /// `keys` are all foreign keys of the table that lead to tenants, and `owners` those to its owners.
    fn claim_writes(
        &mut self,
        tables: &Tables<'_>,
        at: TableIdx,
        keys: &[ForeignKey],
        owners: &[ForeignKey],
    ) {
        let (table, crossings) = (&tables[at], Crossings::of(tables, at));
        for id in tables.ids_of(at).filter(|&id| table.is_saved(id.row)) {
            let mut written =
                Vec::from_iter(keys.iter().filter(|key| is_new_link(tables, id, key)));
            let has_tenant = self.tenant_of(tables, id).is_some();
            // A link crosses only from a row that has a tenant.
            if has_tenant
                || !owners.is_empty()
                || written.iter().all(|key| crossings.has(id.row, key))
            {
                written.retain(|key| !crossings.has(id.row, key));
            }
            written.retain(|key| !owners.iter().any(|owner| owner.joins_as(key)));
            // A part that was loaded has the tenant of its owner, whichever that is. And a hook may have given
            // a new part another owner.
            let needs_owners = match has_tenant {
                true => {
                    tables.write(id) == Some(Operation::Insert) && table.schema.hooks.before_save
                }
                false => !written.is_empty(),
            };
            let owners = if needs_owners { owners } else { &[] };
            if has_tenant || written.len() + owners.len() > 1 {
                for key in owners {
                    self.claim(tables, id, key, !has_other_owner(tables, id, key, owners));
                }
                written.into_iter().for_each(|key| self.claim(tables, id, key, false));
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
            let origin = table.rows[row].origin;
            (origin == Origin::Model || (origin == Origin::Owner && table.schema.tenant.is_some()))
                && table.snapshot.image(row).is_some()
                && (self.lock == Lock::None || table.snapshot.is_held(row))
        };
        let is_renamed = |row: RowIdx| {
            table.rows[row].request() == Want::Update && table.changes_any(row, &columns)
        };
        // In a column that can be updated, a model may be out of date.
        let is_sure = |row| {
            table.snapshot.whole(row).is_some()
                || columns.iter().all(|&it| !table.schema.is_writable(it) || table.changes(row, it))
        };
        let stored = table.rows.indices().filter(|&row| is_compared(row) && is_sure(row));
        let renamed = stored.clone().filter(|&row| is_renamed(row));
        // Of two rows with the same values, the later is the one that has them after the save.
        let rows = stored.chain(renamed).chain(table.wanting(Want::Insert));
        let known =
            HashMap::from_iter(rows.filter_map(|row| Some((table.key_after(row, &columns)?, row))));

        let mut claims = Vec::new();
        for mut claim in all {
            claim.tenant = self.tenant_of(tables, claim.row);
            let row = Key::of_all(&claim.values).and_then(|key| known.get(&key).copied());
            match row.map(|row| (row, tables.tenant_of(RowId { table: at, row }))) {
                Some((row, Some(tenant))) if is_new(row) || is_renamed(row) => {
                    self.compare(tables, &claim, tenant)?
                }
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

/// The links of one table that lead to another tenant on purpose.
struct Crossings<'a> {
    tables: &'a Tables<'a>,
    /// By the mention that is written, the rows that its relations name with their tenants set.
    targets: HashMap<RowIdx, Vec<RowId>>,
}

impl<'a> Crossings<'a> {
    fn of(tables: &'a Tables<'a>, at: TableIdx) -> Self {
        let mut targets = HashMap::<_, Vec<_>>::default();
        for &(row, target) in &tables[at].crossings {
            targets.entry(tables[at].first(row)).or_default().push(target);
        }
        Self { tables, targets }
    }

    fn has(&self, row: RowIdx, key: &ForeignKey) -> bool {
        let (holder, others) = (&self.tables[key.holder], &self.tables[key.target]);
        let targets = self.targets.get(&row).into_iter().flatten();
        targets.filter(|it| it.table == key.target).any(|target| {
            others.key_in(target.row, &key.target_columns) == holder.key_in(row, &key.columns)
        })
    }
}

/// Whether the save writes a new value for `key`, which no constraint keeps in the row's tenant.
fn is_new_link(tables: &Tables<'_>, RowId { table, row }: RowId, key: &ForeignKey) -> bool {
    let (table, target) = (&tables[table], &tables[key.target].schema);
    // The database's own constraint may not tell upper case from lower.
    let is_constrained = key.columns.iter().zip(&key.target_columns).any(|(&own, &other)| {
        [Some(own), Some(other)] == [table.schema.tenant, target.tenant]
            && !table.schema.columns[own].is_text()
    });
    let is_new = |column| match table.snapshot.is_held(row) {
        true => table.moves(row, column, table.old_key_in(row, &[column])),
        false => table.changes(row, column),
    };
    !is_constrained
        && (table.write(row) == Some(Operation::Insert) || key.all_columns().any(is_new))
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
