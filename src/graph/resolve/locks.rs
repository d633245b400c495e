//! Locking stored rows ahead of their use, in an order that all graphs agree on.

use crate::{
    Error,
    graph::{
        dialect::Lock,
        lock_order::lock_order,
        model::{IndexVec, Operation, Requests, RowId, RowIdx, TableIdx, Tables},
        read::{Database, read_rows},
    },
};

/// What a save needs of the stored rows of one table.
#[derive(Clone)]
struct Need {
    rows: Vec<RowIdx>,
    lock: Lock,
    /// Whether their values are read as well.
    reads: bool,
}

impl Need {
    const NOTHING: Self = Self { rows: Vec::new(), lock: Lock::None, reads: false };
}

/// Locks the rows whose children are about to be read. Else two graphs that replace one row's
/// children at the same time would each miss the other's, and a cascade would miss a new child. The same
/// statements read the rows that are `compared`.
pub(super) async fn lock_owners(
    tables: &mut Tables<'_>,
    requests: &Requests,
    compared: &[RowId],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut needs = tables.for_each_table(Need::NOTHING);
    let replaced = requests.replacements.iter().map(|&(owner, _)| (owner, Lock::ForUpdate));
    compared.iter().for_each(|id| needs[id.table].reads = true);
    let compared = compared.iter().map(|&id| (id, Lock::ForUpdate));
    for (id, lock) in
        replaced.chain(compared).chain(requests.cascades.iter().map(|&id| (id, Lock::ForDelete)))
    {
        let need = &mut needs[id.table];
        need.rows.push(id.row);
        need.lock = need.lock.max(lock);
    }
    lock_in_order(tables, needs, database).await
}

/// Reads the rows that are about to be updated or deleted, under their locks. The delete of a row that is
/// gone becomes void, lest it hit a row that another writer stores meanwhile. Tells whether there was one.
/// If hooks `have_sent` statements, no earlier read counts.
pub(crate) async fn read_old_rows(
    tables: &mut Tables<'_>,
    have_sent: bool,
    database: &mut Database<'_>,
) -> Result<bool, Error> {
    let written = [Operation::Update, Operation::Delete].map(|it| tables.rows_to(it));
    let mut needs = tables.for_each_table(Need::NOTHING);
    for &RowId { table: at, row } in written.iter().flatten() {
        // A hook may have changed the key since the row was read.
        if have_sent || tables[at].stored_key(row) != tables[at].key(row) {
            tables[at].stored.remove(&row);
        }
        (needs[at].lock, needs[at].reads) = (Lock::ForUpdate, true);
        needs[at].rows.push(row);
    }
    lock_in_order(tables, needs, database).await?;
    let [updates, deletes] = written.map(|mut rows| {
        rows.retain(|id| tables[id.table].is_gone(id.row));
        rows
    });
    if let Some(id) = updates.into_iter().min_by_key(|&id| tables.row(id).arrival) {
        return Err(tables[id.table].missing(id.row));
    }
    deletes.iter().for_each(|&id| tables.row_mut(id).operation = Operation::Void);
    Ok(!deletes.is_empty())
}

/// Locks the updated rows of `chosen` tables.
pub(crate) async fn lock_updates(
    tables: &mut Tables<'_>,
    chosen: &[TableIdx],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut needs = tables.for_each_table(Need::NOTHING);
    chosen.iter().for_each(|&table| needs[table].lock = Lock::ForUpdate);
    lock_in_order(tables, needs, database).await
}

/// Reads the values that a plan depends on. Where rows are updated, that read locks them too.
pub(crate) async fn read_for_plan(
    tables: &mut Tables<'_>,
    rows: &[RowId],
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let mut needs = tables.for_each_table(Need::NOTHING);
    rows.iter().for_each(|id| needs[id.table].rows.push(id.row));
    for (need, table) in
        needs.iter_mut().zip(tables.iter()).filter(|(need, _)| !need.rows.is_empty())
    {
        need.reads = true;
        if table.rows_to(Operation::Update).next().is_some() && database.has_other_writers() {
            need.lock = Lock::ForUpdate;
        }
    }
    lock_in_order(tables, needs, database).await
}

/// Meets the `needs` of each table with one statement, or a few. Up to the last table that needs a lock,
/// the updated rows of all are locked too, as it would break the order to lock them later.
async fn lock_in_order(
    tables: &mut Tables<'_>,
    mut needs: IndexVec<TableIdx, Need>,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    if needs.iter().all(|need| need.lock == Lock::None && !need.reads) {
        return Ok(());
    }
    let order = lock_order(tables);
    let last_locked = order.iter().rposition(|&table| needs[table].lock != Lock::None);
    for (place, at) in order.into_iter().enumerate() {
        let (table, Need { rows, lock, reads }) = (&tables[at], &mut needs[at]);
        if Some(place) <= last_locked && database.engine.locks_rows {
            rows.extend(table.rows_to(Operation::Update));
            table.sort_by_key(rows);
            rows.dedup();
            *lock = Lock::ForUpdate.max(*lock);
        }
        if *reads {
            if *lock != Lock::None {
                database.start_locking(table);
            }
            read_rows(&mut tables[at], rows, *lock, database).await?;
        } else if *lock != Lock::None && database.engine.locks_rows {
            rows.dedup_by_key(|&mut row| table.key(row));
            database.lock_once(table, rows, *lock).await?;
        }
    }
    Ok(())
}
