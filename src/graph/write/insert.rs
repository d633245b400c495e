//! Sending a table's rows, statement by statement.

use std::{future::poll_fn, pin::pin};

use sea_orm::sea_query::{Expr, Query};

use super::{Source, Target, Writer, check_count, defaults::Shape, statement};
use crate::{Error, error::Fault, graph::connection::Sql, support::as_bigint};

/// A statement of one size is prepared once and reused, and small ones fit the CPU's caches; but
/// each is a round trip. So rows go this many at a time, doubled until they take few statements.
const ROWS_PER_STATEMENT: usize = 1000;
const FEW_STATEMENTS: usize = 5;

/// The statement for the first so many of the rows that are left.
struct Ready {
    sql: Sql,
    rows: usize,
}

/// Rows of one shape, and how they are sent.
#[derive(Clone, Copy)]
struct Batch<'a> {
    source: Source<'a>,
    shape: &'a Shape,
    rows_per_statement: usize,
    returns_rows: bool,
}

impl Writer<'_> {
    pub(super) async fn insert(
        &mut self,
        target: &mut Target<'_>,
        rows: &[usize],
        is_chained: bool,
    ) -> Result<(), Error> {
        for mut shape in self.shapes(target.source.table, rows, is_chained) {
            self.spell_out_defaults(target.source.table, &mut shape).await?;
            self.insert_shape(target, &shape).await?;
        }
        Ok(())
    }

    async fn insert_shape(&mut self, target: &mut Target<'_>, shape: &Shape) -> Result<(), Error> {
        let one_by_one = shape.columns.is_empty() || self.needs_insert_ids(target, &shape.rows);
        let doubling =
            shape.rows.len().div_ceil(ROWS_PER_STATEMENT * FEW_STATEMENTS).next_power_of_two();
        let batch = Batch {
            source: target.source,
            shape,
            rows_per_statement: if one_by_one { 1 } else { ROWS_PER_STATEMENT * doubling },
            returns_rows: self.returns_rows(target, &shape.rows),
        };
        let (mut rest, mut next) = (&shape.rows[..], None);
        while !rest.is_empty() {
            let Some(Ready { sql, rows }) =
                next.take().unwrap_or_else(|| self.prepare(batch, rest))?
            else {
                self.ask_packet_limit(batch.source).await?;
                continue;
            };
            let (rows, after) = rest.split_at(rows);
            self.limits.prove_nulls(batch.source, rows[0]);
            // The next statement is built while the database works on this one.
            let prepare_next = || next = (!after.is_empty()).then(|| self.prepare(batch, after));
            match meanwhile(self.send(target, sql, rows, batch.returns_rows), prepare_next).await {
                Ok(()) => rest = after,
                // See `demand_strict_mode`. The statement stored nothing, so it is cut anew.
                Err(Error::Insert { source, .. })
                    if Fault::of(&source) == Fault::TooManyRows
                        && self.limits.presumes_strict_mode() =>
                {
                    self.limits.leave_strict_mode();
                    next = None;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// `None` if MySQL must first be asked for its packet limit.
    fn prepare(&self, batch: Batch<'_>, rows: &[usize]) -> Result<Option<Ready>, Error> {
        let Batch { source, shape, .. } = batch;
        let rows = &rows[..batch.rows_per_statement.min(rows.len())];
        let Some(mut chunk) = self.limits.cut(source, shape, rows)? else { return Ok(None) };
        if self.limits.presumes_strict_mode() && chunk.rows > 1 {
            statement::demand_strict_mode(&mut chunk);
        }
        let (schema, rows) = (source.table.schema(), chunk.rows);
        let sql = if batch.returns_rows {
            let mut insert = statement::insert(schema, shape, chunk, self.db);
            insert.returning(Query::returning().exprs(source.table.select_all()));
            Sql::Insert(insert)
        } else {
            statement::fast_insert(schema, shape, chunk, self.db)
        };
        Ok(Some(Ready { sql, rows }))
    }

    async fn send(
        &self,
        target: &mut Target<'_>,
        sql: Sql,
        rows: &[usize],
        returns_rows: bool,
    ) -> Result<(), Error> {
        let table = target.source.table;
        let name = table.schema().name;
        let needs_insert_id = self.needs_insert_ids(target, rows);
        match &mut target.read_back {
            Some(read_back) if returns_rows => {
                read_back.store(table, rows, &self.fetch(name, sql).await?)
            }
            read_back => {
                let done = self.run(name, sql).await?;
                if needs_insert_id && let Some(read_back) = read_back {
                    read_back.insert_ids.insert(rows[0], done.last_insert_id());
                }
                check_count(name, rows.len(), done.rows_affected())
            }
        }
    }

    async fn ask_packet_limit(&mut self, source: Source<'_>) -> Result<(), Error> {
        let ask = Query::select()
            .expr(as_bigint(Expr::cust("@@max_allowed_packet"), self.backend))
            .take();
        let answer = self.fetch(source.table.schema().name, Sql::Select(ask)).await?;
        let bytes = answer.first().map(|row| row.try_get_by_index::<i64>(0)).transpose()?;
        self.limits.set_packet_limit(bytes.unwrap_or(0) as usize);
        Ok(())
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
