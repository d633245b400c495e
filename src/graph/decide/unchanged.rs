//! Sparing the updates whose values are stored already.

use foldhash::HashSet;

use super::Decision;
use crate::graph::model::{AsFound, RowId, Tables, Want};

impl Decision {
    /// Whether a natural key has found the row with these very values, in each of its mentions.
    pub(super) fn is_spared_as_found(&self, tables: &Tables<'_>, id: RowId) -> bool {
        let row = tables.row(id);
        self.may_spare(id)
            && !self.options.doubts_merges
            && (row.want, row.as_found) == (Want::Update, AsFound::Same)
    }

    /// Whether writing the update `id` would store what is there. A read under the lock knows better than
    /// the merge.
    pub(super) fn is_spared(&self, tables: &Tables<'_>, id: RowId) -> bool {
        let (table, row) = (&tables[id.table], id.row);
        if !table.snapshot.holds_whole(row) {
            return self.is_spared_as_found(tables, id);
        }
        let is_stored = |column| {
            let (given, old) = (table.get(row, column), table.old(row, column));
            let column = &table.schema.columns[column];
            if self.engine.stores_form_of(column) {
                column.is_same(&given, &old)
            } else {
                given == old
            }
        };
        let mut columns = table.changed_columns(row).filter(|&it| Some(it) != table.schema.version);
        self.may_spare(id) && columns.all(is_stored)
    }

    pub(super) fn find_never_spared(&mut self, tables: &Tables<'_>) {
        if self.options.skips_unchanged {
            self.never_spared = pointing_at_successors(tables);
        }
    }

    fn may_spare(&self, id: RowId) -> bool {
        self.options.skips_unchanged && !self.never_spared.contains(&id)
    }
}

/// The updates that set a foreign key to a value which the graph gives to a row. If that is stored already,
/// it points at the value's last holder, and `ON DELETE` or `ON UPDATE` may change it during the save.
fn pointing_at_successors(tables: &Tables<'_>) -> HashSet<RowId> {
    let mut rows = HashSet::default();
    for key in tables.foreign_keys() {
        let (holder, target, columns) =
            (&tables[key.holder], &tables[key.target], &key.target_columns);
        let mut setting = holder
            .wanting(Want::Update)
            .filter(|&row| holder.changes_any(row, &key.columns))
            .peekable();
        if setting.peek().is_none() {
            continue;
        }
        let renames = |row, column| target.moves(row, column, target.old_key_in(row, &[column]));
        let renamed =
            target.wanting(Want::Update).filter(|&row| columns.iter().any(|&it| renames(row, it)));
        let successors = target
            .wanting(Want::Insert)
            .chain(renamed.filter(|&row| target.rows[row].as_found != AsFound::Same));
        let given: HashSet<_> = successors.filter_map(|row| target.key_in(row, columns)).collect();
        let pointing = setting.filter(|&row| match holder.sets_part_of(row, &key.columns) {
            true => !given.is_empty(),
            false => holder.key_in(row, &key.columns).is_some_and(|it| given.contains(&it)),
        });
        rows.extend(pointing.map(|row| RowId { table: key.holder, row }));
    }
    rows
}
