//! Sending new rows, statement by statement.

use std::{future::poll_fn, pin::pin};

use sea_orm::DbErr;

use super::{StoredRows, Writer, check_count, refused};
use crate::{
    Error,
    graph::{
        batch::{self, Command, round_down, rows_per_insert},
        connection::{Connection, Sql},
        dialect::{Dialect, Insert},
        model::{RowIdx, Table, TableIdx},
        plan::{Group, Nulls},
    },
};

pub(super) async fn insert(writer: &mut Writer<'_, '_>, group: &Group) -> Result<(), Error> {
    let (table, mut rows) = (&writer.tables[group.table], &group.rows[..]);
    let commands = match batch::plain_inserts(table, rows) {
        Some(commands) => commands,
        None => {
            // The defaults may have to be read from the catalog.
            if !writer.has_written && writer.database.dialect.writes_first() {
                for command in batch::plain_inserts(table, &rows[..1]).into_iter().flatten() {
                    send_command(writer, group.table, &command).await?;
                }
                rows = &rows[1..];
            }
            let (mixed, database) = (batch::mixed_columns(table, rows), &mut *writer.database);
            let defaults =
                database.dialect.defaults(writer.tables, group.table, rows, &mixed, database.db);
            let defaults = defaults.await.map_err(|error| refused(table, rows, error))?;
            // Keys that the database gives count up in the order of the rows.
            let may_move = !group.is_chained && rows.iter().all(|&row| table.has_key(row));
            batch::mixed_inserts(table, rows, &defaults, may_move)
        }
    };
    for command in &commands {
        send_command(writer, group.table, command).await?;
    }
    Ok(())
}

/// A command, and how its rows are sent.
struct Sending<'a> {
    table: &'a Table,
    command: &'a Command,
    set_late: &'a Nulls,
    most_rows: usize,
    returns_rows: bool,
}

/// The statement for the first so many of the rows that are left.
struct Ready {
    sql: Sql,
    rows: usize,
    is_cut_by_bytes: bool,
}

async fn send_command(
    writer: &mut Writer<'_, '_>,
    at: TableIdx,
    command: &Command,
) -> Result<(), Error> {
    let Writer { database, stored, .. } = writer;
    let table = &writer.tables[at];
    let returns_rows = stored.wants(at) && database.dialect.returns_inserted_rows();
    // Without RETURNING, a row with no key is found again by the one new key that a statement reports.
    let needs_insert_id =
        stored.wants(at) && !returns_rows && !command.rows.iter().all(|&row| table.has_key(row));
    let one_by_one = needs_insert_id || command.columns.is_empty();
    let most_rows = if one_by_one { 1 } else { rows_per_insert(command.rows.len()) };
    let set_late = &writer.plan.set_late[at];
    let sending = Sending { table, command, set_late, most_rows, returns_rows };

    let (mut rest, mut next) = (&command.rows[..], None);
    while !rest.is_empty() {
        if rest.len() > 1 {
            let learnt = database.dialect.learn_for_insert(table, database.db).await;
            learnt.map_err(|error| refused(table, rest, error))?;
        }
        let ready = next.take().unwrap_or_else(|| sending.prepare(&*database.dialect, rest))?;
        if ready.is_cut_by_bytes && database.raise_limits(table).await? {
            continue;
        }
        let (rows, after) = rest.split_at(ready.rows);
        let sent = sending.send(ready.sql, at, rows, stored, database.db);
        // The next statement is built while the database works on this one.
        let prepare_next = || {
            next = (!after.is_empty()).then(|| sending.prepare(&*database.dialect, after));
        };
        match meanwhile(sent, prepare_next).await {
            Ok(count) => {
                check_count(table, rows, database.count(table, rows.len(), count).await)?;
                rest = after;
            }
            Err(error) if database.dialect.retries_insert(&error) => next = None,
            Err(error) => return Err(refused(table, rows, error)),
        }
    }
    writer.has_written = true;
    Ok(())
}

impl Sending<'_> {
    fn prepare(&self, dialect: &dyn Dialect, rows: &[RowIdx]) -> Result<Ready, Error> {
        let Self { table, command, returns_rows, .. } = *self;
        let (columns, limits) = (&command.columns[..], dialect.limits());
        let rows = &rows[..self.most_rows.min(rows.len())];
        let rows = &rows[..dialect.may_share_insert(table, rows)];
        let mut cells = command.cut_insert(table, rows, self.set_late, limits)?;
        if !cells.is_cut_by_bytes && !dialect.binds_arrays(table, columns, &cells) {
            cells.truncate(round_down(cells.rows, command.rows.len(), cells.width, limits));
        }
        let (rows, is_cut_by_bytes) = (cells.rows, cells.is_cut_by_bytes);
        let sql = dialect.insert(Insert { table, columns, cells, returns_rows });
        Ok(Ready { sql, rows, is_cut_by_bytes })
    }

    /// Gives the number of rows that the database reports.
    async fn send(
        &self,
        sql: Sql,
        table: TableIdx,
        rows: &[RowIdx],
        stored: &mut StoredRows,
        db: Connection<'_>,
    ) -> Result<u64, DbErr> {
        if self.returns_rows {
            let results = db.0.fetch(sql).await?;
            stored.keep_returned(table, self.table, rows, &results)?;
            return Ok(results.len() as u64);
        }
        let done = db.0.run(sql).await?;
        if stored.wants(table) && !self.table.has_key(rows[0]) {
            stored.keep_insert_id(table, rows[0], done.last_insert_id());
        }
        Ok(done.rows_affected())
    }
}

/// Runs `work` as soon as `future` has been polled once, and so has sent its request.
async fn meanwhile<F: Future>(future: F, work: impl FnOnce()) -> F::Output {
    let (mut future, mut work) = (pin!(future), Some(work));
    poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        if let Some(work) = work.take() {
            work();
        }
        poll
    })
    .await
}
