//! Which of the rows that the graph names must be read. A plain update is not among them: it needs no stored
//! value, and its count proves that the row is there.

use foldhash::HashSet;

use super::{
    Decision, deletes::keys_to_deletes, links::relinked, marks::Marks, renames::renamable,
};
use crate::graph::model::{
    AsFound, Found, IndexVec, Lock, Need, Operation, Output, Path, RowId, RowIdx, TableIdx, Tables,
    Want,
};

impl Decision {
    /// The rows that a write may rest on, which are locked first.
    pub fn rows_to_hold(&self, tables: &Tables<'_>) -> IndexVec<TableIdx, Need> {
        let mut needs = tables.for_each_table(Need::default());
        // Else two graphs that replace one list would each miss the other's children.
        let owners = HashSet::from_iter(tables.replaced_lists().map(|list| list.owner));
        let renamable = renamable(tables);
        let may_change = match tables.has_guards() {
            // A removal may yet write a row that is spared.
            true if tables.has_removals() => Marks::of_requests(tables, |id| {
                self.may_write(tables, id)
                    || (tables.row(id).want != Want::Point && tables.row(id).list.is_some())
            }),
            true => Marks::new(tables, |id| self.may_write(tables, id)),
            false => Marks::default(),
        };
        for (at, table) in tables.enumerate() {
            let has_versions = table.schema.version.is_some_and(|version| {
                self.stored_mentions(tables, at).any(|id| table.models.has_value(id.row, version))
            });
            for id in self.stored_mentions(tables, at) {
                let (row, writes) = (tables.row(id), self.may_write(tables, id));
                let is_owner = owners.contains(&id);
                let may_be_raised = table.schema.version.is_some()
                    && row.found != Some(Found::Reused)
                    && may_change.has(id);
                let is_versioned = may_be_raised || (has_versions && self.asking.has(id));
                let may_be_spared = self.options.skips_unchanged
                    && row.request() == Want::Update
                    && (row.as_found == AsFound::Unknown || self.options.doubts_merges);
                let is_compared = match row.found {
                    // An id that was issued once never goes to another record by itself.
                    Some(_) => {
                        (writes || is_owner) && (table.schema.is_guarded() || !table.is_keyed())
                    }
                    None => may_change.has(id) && table.gives_fixed(id.row),
                };
                // If it is locked anyway, that read may as well confirm what is pointed at.
                let is_pointed_at = renamable.contains(&(id, true))
                    || (renamable.contains(&(id, false)) && (is_compared || is_owner));
                let is_reported = writes && self.options.reports;
                let output = match is_versioned || may_be_spared || is_reported || is_pointed_at {
                    true => Some(Output::Rows),
                    false => is_compared.then_some(Output::Nothing),
                };
                if row.want == Want::Cascade {
                    needs[at].add(id.row, Lock::ForDelete, output);
                } else if output.is_some() || is_owner {
                    needs[at].add(id.row, Lock::ForUpdate, output);
                }
            }
        }
        for (at, columns) in tables.junctions() {
            relinked(&tables[at], &columns)
                .for_each(|row| needs[at].add(row, Lock::ForUpdate, Some(Output::Rows)));
        }
        needs
    }

    /// The rows of a table that are updated, unless a read shows that they need not be.
    pub fn updates(&self, tables: &Tables<'_>, table: TableIdx) -> Vec<RowIdx> {
        let rows = tables[table].wanting(Want::Update);
        rows.filter(|&row| self.may_write(tables, RowId { table, row })).collect()
    }

    /// The other mentions that give a fixed column. Their rows are compared without a lock, but for those
    /// whose `Set` tenant is all that a new link rests on.
    pub fn pointed_at(&self, tables: &Tables<'_>, at: TableIdx, lock_for_links: Lock) -> Need {
        let (table, mut need) = (&tables[at], Need::default());
        if table.schema.fixed.is_empty() && table.placed.is_empty() {
            return need;
        }
        // A row that a natural key has found is compared again if a write may rest on it.
        let may_change = Marks::new(tables, |id| self.may_write(tables, id));
        let is_open = |id| {
            let row = tables.row(id);
            row.found.is_none() || row.want == Want::Point || may_change.has(id)
        };
        let holders = tables.enumerate().filter(|_| lock_for_links != Lock::None);
        let crossings = holders.flat_map(|(table, holders)| {
            holders.crossings.iter().map(move |&(row, target)| (RowId { table, row }, target))
        });
        let crossings = crossings.filter(|&(holder, _)| self.may_write(tables, holder));
        let crossed = HashSet::from_iter(crossings.map(|(_, target)| target));
        // The search for the children of a list compares their foreign key.
        let is_in_a_search =
            |id| match tables.list_of(id).filter(|list| list.replaces).map(|it| it.path) {
                Some(Path::Children(key)) => {
                    let columns = &tables.foreign_key(key).columns;
                    table.schema.fixed.iter().all(|it| columns.contains(it))
                        && table.schema.compares_exactly(columns)
                }
                _ => false,
            };
        for id in self
            .stored_mentions(tables, at)
            .filter(|id| !table.snapshot.is_held(id.row) || table.snapshot.is_unread(id.row))
        {
            if table.is_misplaced(id.row)
                || (is_open(id) && table.gives_fixed(id.row) && !is_in_a_search(id))
            {
                let lock = if crossed.contains(&id) { lock_for_links } else { Lock::None };
                need.add(id.row, lock, Some(Output::Nothing));
            }
        }
        need
    }

    /// Anyone may point at a shared row. So those that are absent under the tenant that they have inherited
    /// get NULL in its place, and are sought again.
    pub fn maybe_shared(&self, tables: &mut Tables<'_>, at: TableIdx) -> Need {
        let (table, mut need) = (&tables[at], Need::default());
        let Some((column, null)) =
            table.schema.tenant.and_then(|it| Some((it, table.models.null(it)?)))
        else {
            return need;
        };
        let is_open = |id: &RowId| {
            table.snapshot.is_absent(id.row) && table.has_inherited(id.row) && !self.asking.has(*id)
        };
        for id in Vec::from_iter(self.stored_mentions(tables, at).filter(is_open)) {
            tables[at].models.set(id.row, column, null.clone());
            need.add(id.row, Lock::None, Some(Output::Nothing));
        }
        need
    }

    /// Whether the mention asks for a write of its own row that is not yet known to be needless.
    pub(super) fn may_write(&self, tables: &Tables<'_>, id: RowId) -> bool {
        let (row, first) = (tables.row(id), RowId { row: tables[id.table].first(id.row), ..id });
        let is_stored_link =
            row.may_be_stored && tables[id.table].snapshot.image(first.row).is_some();
        row.want != Want::Point && !is_stored_link && !self.is_spared_as_found(tables, first)
    }
}

/// The updates that set only some columns of a foreign key, where it matters which row that leads to: one that
/// has a tenant, or one that may be deleted.
pub(crate) fn partly_pointing(tables: &mut Tables<'_>) -> Vec<RowId> {
    let mut keys = keys_to_deletes(tables);
    for at in tables.indices() {
        if tables[at].rows_to(Operation::Update).next().is_some() {
            keys.extend(tables.tenant_links(at));
        }
    }
    let mut rows = Vec::new();
    for key in keys.iter().filter(|key| key.all_columns().count() > 1) {
        let (table, columns) = (&tables[key.holder], Vec::from_iter(key.all_columns()));
        let is_open =
            |&row: &RowIdx| table.sets_part_of(row, &columns) && !table.snapshot.holds_whole(row);
        let open = table.rows_to(Operation::Update).filter(is_open);
        rows.extend(open.map(|row| RowId { table: key.holder, row }));
    }
    rows
}
