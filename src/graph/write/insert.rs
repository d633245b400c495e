//! Multi-row inserts.

use sea_orm::{
    DbBackend,
    sea_query::{Expr, Func, InsertStatement, Query},
};

use super::{Target, Writer, check_count, chunk::Chunk, defaults::Shape, unnest};
use crate::{
    Error,
    error::Fault,
    graph::{connection::Sql, key::integer, schema::Schema},
};

/// Small statements are faster on SQLite and MySQL, where one is prepared and then reused; but each
/// is a round trip. So rows go this many at a time, doubled until they take [`FEW_STATEMENTS`].
const ROWS_PER_STATEMENT: usize = 250;
const FEW_STATEMENTS: usize = 5;

impl Writer<'_> {
    pub(super) async fn insert(
        &mut self,
        target: &mut Target<'_>,
        rows: &[usize],
        is_chained: bool,
    ) -> Result<(), Error> {
        for shape in self.shapes(target.source.table, rows, is_chained).await? {
            let most = self.rows_per_statement(target, &shape);
            let mut rest = &shape.rows[..];
            while !rest.is_empty() {
                let chunk =
                    self.chunk(target.source, &shape, &rest[..most.min(rest.len())]).await?;
                let (rows, after) = rest.split_at(chunk.rows);
                match self.send(target, &shape, chunk, rows).await {
                    Ok(()) => rest = after,
                    // See `demand_strict_mode`. The statement stored nothing, so it is cut anew.
                    Err(Error::Insert { source, .. })
                        if Fault::of(&source) == Fault::TooManyRows
                            && self.presumes_strict_mode() =>
                    {
                        self.limits.proven_nullable = Some(Default::default());
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        Ok(())
    }

    fn rows_per_statement(&self, target: &Target<'_>, shape: &Shape) -> usize {
        if shape.columns.is_empty() || self.needs_insert_ids(target, &shape.rows) {
            1
        } else if self.backend == DbBackend::Postgres {
            usize::MAX
        } else {
            let steps = shape.rows.len().div_ceil(ROWS_PER_STATEMENT * FEW_STATEMENTS);
            ROWS_PER_STATEMENT * steps.next_power_of_two().max(4)
        }
    }

    async fn send(
        &mut self,
        target: &mut Target<'_>,
        shape: &Shape,
        mut chunk: Chunk,
        rows: &[usize],
    ) -> Result<(), Error> {
        let table = target.source.table;
        let schema = table.schema();
        if self.presumes_strict_mode() && chunk.rows > 1 {
            demand_strict_mode(&mut chunk);
        }
        let returns_rows = self.returns_rows(target, rows);
        if let Some(read_back) = target.read_back.as_mut().filter(|_| returns_rows) {
            let mut insert = self.statement(schema, shape, chunk.cells);
            insert.returning(Query::returning().exprs(table.select_all()));
            let stored = self.fetch(schema.name, Sql::Insert(insert)).await?;
            return read_back.store(table, rows, &stored);
        }
        let sql = self.fast_statement(schema, shape, chunk.cells);
        let done = self.run(schema.name, sql).await?;
        if self.needs_insert_ids(target, rows)
            && let Some(read_back) = &mut target.read_back
        {
            read_back.insert_ids.insert(rows[0], done.last_insert_id());
        }
        check_count(schema.name, rows.len(), done.rows_affected())
    }

    /// The INSERT of `cells`.
    pub(super) fn statement(
        &self,
        schema: &Schema,
        shape: &Shape,
        mut cells: Vec<Expr>,
    ) -> InsertStatement {
        let width = shape.columns.len();
        let mut insert = Query::insert();
        insert.into_table(schema.table.clone());
        if width == 0 {
            insert.or_default_values();
            return insert;
        }
        insert.columns(shape.columns.iter().map(|&column| schema.columns[column].name));
        if self.backend == DbBackend::Postgres && cells.len() > width && !self.db.0.is_mock() {
            match unnest::select(schema, shape, cells) {
                Ok(select) => {
                    insert.select_from(select).expect("the SELECT has an expression per column");
                    return insert;
                }
                Err(refused) => cells = refused,
            }
        }
        let mut cells = cells.into_iter();
        while cells.len() > 0 {
            insert.values_panic(cells.by_ref().take(width));
        }
        insert
    }

    /// Like [`statement`](Self::statement). Where placeholders have no numbers and every cell is
    /// a bare value, sea-query writes the first row, and the others are the same text again.
    fn fast_statement(&self, schema: &Schema, shape: &Shape, cells: Vec<Expr>) -> Sql {
        let width = shape.columns.len();
        let is_bare = |cell: &Expr| matches!(cell, Expr::Value(_));
        if self.backend == DbBackend::Postgres
            || !self.db.0.takes_text()
            || width == 0
            || !cells[width..].iter().all(is_bare)
        {
            return Sql::Insert(self.statement(schema, shape, cells));
        }
        let mut cells = cells.into_iter();
        let first = self.statement(schema, shape, cells.by_ref().take(width).collect());
        let mut statement = self.backend.build(&first);
        statement.sql += &format!(", (?{})", ", ?".repeat(width - 1)).repeat(cells.len() / width);
        let values = &mut statement.values.get_or_insert(sea_orm::Values(Vec::new())).0;
        values.reserve(cells.len());
        values.extend(cells.filter_map(|cell| match cell {
            Expr::Value(value) => Some(value),
            _ => None,
        }));
        Sql::Text(statement)
    }

    fn presumes_strict_mode(&self) -> bool {
        self.backend == DbBackend::MySql && self.limits.proven_nullable.is_none()
    }
}

/// Makes a statement that holds a NULL fail outside MySQL's strict mode, where it would store 0 or
/// `''` in a NOT NULL column. Asking for the mode first would cost every graph a round trip.
fn demand_strict_mode(chunk: &mut Chunk) {
    let Some(null) = chunk.first_null else { return };
    // `IF` changes neither an integer nor a NULL. The first integer is mostly the id, which keeps
    // the statement's text the same from chunk to chunk.
    let is_integer = |cell: &Expr| matches!(cell, Expr::Value(value) if integer(value).is_some());
    let cell = chunk.cells[..null].iter().position(is_integer).unwrap_or(null);
    let cell = &mut chunk.cells[cell];
    let (is_strict, fail) = ("@@sql_mode LIKE '%STRICT%'", "(SELECT 1 UNION ALL SELECT 2)");
    *cell = Func::cust("IF").args([Expr::cust(is_strict), cell.clone(), Expr::cust(fail)]).into();
}
