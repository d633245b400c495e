//! A connection with its dialect: cutting rows to its limits, and finding rows by their values.

use foldhash::{HashMap, HashMapExt};
use sea_orm::{
    DbErr, QueryResult, Value,
    sea_query::{Expr, SelectStatement},
};

use crate::{
    Error,
    graph::{
        batch::{Cells, keys_per_statement, round_up},
        connection::Connection,
        dialect::{Dialect, Engine, Lookup, SOUGHT, count, dialect, engine, select},
        model::{ColumnIdx, Key, Lock, RowIdx, Table, integer},
    },
};

/// Rows with an expression among their cells go as a union, and SQLite allows it 500 parts.
const ROWS_WITH_EXPRESSIONS: usize = 256;

/// The values that a statement may bind beside its rows: a limit, and those of a relation's condition.
const OTHER_BINDS: usize = 1000;

pub(crate) struct Database<'a> {
    pub db: Connection<'a>,
    pub dialect: Box<dyn Dialect>,
    pub engine: &'static Engine,
}

impl<'a> Database<'a> {
    pub fn new(db: Connection<'a>) -> Self {
        Self { db, dialect: dialect(db), engine: engine(db.0.backend()) }
    }

    /// Whether another transaction may change a row between a read and a write, unless it is locked.
    pub fn has_other_writers(&self) -> bool {
        self.engine.locks_rows && !self.db.0.is_mock()
    }

    /// Each row that equals one of `sought`, with the number of that one. `sought` has the values
    /// of one row after another, and no row twice.
    pub async fn look_up(
        &mut self,
        lookup: &Lookup<'_>,
        sought: &[Value],
    ) -> Result<Vec<(usize, QueryResult)>, Error> {
        let Lookup { table, columns, .. } = *lookup;
        let failed = |error| table.unreadable(error);
        let by_number = self.is_list(lookup, sought).then(|| places_of_numbers(sought));
        let sought = Vec::from_iter(sought.chunks(columns.len().max(1)));
        let (mut found, mut done) = (Vec::new(), 0);
        while done < sought.len() {
            let select = self.next_select(lookup, &sought, by_number.is_some(), &mut done).await?;
            let results =
                self.db.0.fetch(self.dialect.query(select, lookup.lock)).await.map_err(failed)?;
            found.reserve(results.len());
            for result in results {
                let Ok(number) = result.try_get::<i64>("", SOUGHT) else {
                    // A `MockDatabase` answers with plain models.
                    let key = table.models.decode(&result).map_err(failed)?.key_in(columns);
                    let at = sought.iter().position(|values| Key::of_all(values) == key);
                    found.extend(at.map(|at| (at, result)));
                    continue;
                };
                let at = match &by_number {
                    Some(by_number) => by_number.get(&number).copied(),
                    None => usize::try_from(number).ok().filter(|&at| at < sought.len()),
                };
                let unasked = || {
                    failed(DbErr::Type(format!("a row answers to {number}, which was not sought")))
                };
                found.push((at.ok_or_else(unasked)?, result));
            }
        }
        Ok(found)
    }

    /// Those of `rows` whose own values `lookup` finds in no stored row.
    pub async fn missing(
        &mut self,
        lookup: &Lookup<'_>,
        rows: &[RowIdx],
    ) -> Result<Vec<RowIdx>, Error> {
        let mut is_found = vec![false; rows.len()];
        for (at, _) in self.look_up(lookup, &lookup.table.values_of(rows, lookup.columns)).await? {
            is_found[at] = true;
        }
        Ok(rows
            .iter()
            .zip(is_found)
            .filter(|(_, is_found)| !is_found)
            .map(|(&row, _)| row)
            .collect())
    }

    /// Locks `rows`, whose keys ascend, and counts those that are there.
    pub async fn lock_rows(
        &mut self,
        table: &Table,
        rows: &[RowIdx],
        lock: Lock,
    ) -> Result<usize, Error> {
        let mut found = 0;
        let lookup = Lookup::by_key(table, lock);
        let keys = table.values_of(rows, lookup.columns);
        let is_list = self.is_list(&lookup, &keys);
        let (keys, mut done) = (Vec::from_iter(keys.chunks(lookup.columns.len().max(1))), 0);
        while done < keys.len() {
            let select = self.next_select(&lookup, &keys, is_list, &mut done).await?;
            let locked = self.db.0.fetch(self.dialect.query(count(select), lock)).await;
            let locked = locked.map_err(|error| table.unreadable(error))?;
            found += locked.first().and_then(|it| it.try_get_by_index::<i64>(0).ok()).unwrap_or(0);
        }
        Ok(found as usize)
    }

    /// Whether `sought` can go as a list. One integer stands for itself in the result, which spares
    /// the join. But an `i8` may stand for a one-byte character, which cannot be cast to a `BIGINT`.
    fn is_list(&self, lookup: &Lookup<'_>, sought: &[Value]) -> bool {
        matches!(*lookup.columns, [column] if lookup.table.schema.columns[column].is_integer())
            && (lookup.lock == Lock::None || !self.engine.locks_as_it_joins)
            && sought.iter().all(|it| integer(it).is_some() && !matches!(it, Value::TinyInt(_)))
    }

    /// The statement for the next rows of `sought`, which it adds to those that are `done`.
    async fn next_select(
        &mut self,
        lookup: &Lookup<'_>,
        sought: &[&[Value]],
        is_list: bool,
        done: &mut usize,
    ) -> Result<SelectStatement, Error> {
        let Lookup { table, columns, .. } = *lookup;
        let push_row = |cells: &mut Cells, at: usize| {
            for (&column, value) in columns.iter().zip(sought[at]) {
                cells.push(table, column, value.clone())?;
            }
            if !is_list {
                cells.push_expr(Expr::val(at as i64));
            }
            Ok(())
        };
        let width = columns.len() + usize::from(!is_list);
        let (mut cells, rows) =
            self.cut_keys(table, columns, (width, 0), *done..sought.len(), push_row).await?;
        self.cast_text(table, columns, &mut cells).await?;
        *done += rows;
        Ok(select(&*self.dialect, lookup, self.db.0.backend(), cells, is_list))
    }

    /// The cells for the next statement on `rows`, of which `done` are sent, and the rows that they
    /// hold. A row has its values in `columns`, which start with the key, but NULL in those of `nulls`.
    pub async fn cut_rows<'r>(
        &mut self,
        table: &Table,
        columns: &[ColumnIdx],
        rows: &'r [RowIdx],
        done: usize,
        nulls: &[ColumnIdx],
    ) -> Result<(Cells, &'r [RowIdx]), Error> {
        let push_row =
            |cells: &mut Cells, at: usize| cells.push_row(table, rows[at], columns, nulls);
        let shape = (columns.len(), columns.len() - table.schema.key.len());
        let (mut cells, count) =
            self.cut_keys(table, columns, shape, done..rows.len(), push_row).await?;
        self.cast_text(table, &table.schema.key, &mut cells).await?;
        Ok((cells, &rows[done..done + count]))
    }

    /// Makes the text at the start of each row of `cells` compare as the columns `compared` do.
    pub async fn cast_text(
        &self,
        table: &Table,
        compared: &[ColumnIdx],
        cells: &mut Cells,
    ) -> Result<(), Error> {
        let casts = &table.schema.text_casts;
        for (at, &column) in compared.iter().enumerate() {
            if matches!(cells.values[at], Value::String(_) | Value::Char(_))
                && !cells.casts.contains_key(&at)
                && !table.schema.columns[column].is_small()
                && !self.db.0.is_mock()
            {
                if casts.get().is_none() {
                    let told = self.dialect.text_casts(table, self.db).await;
                    casts.set(told.map_err(|error| table.unreadable(error))?).ok();
                }
                let cast = casts.get().and_then(|casts| *casts.get(column)?);
                cells.casts.extend(cast.map(|name| (at, name.into())));
            }
        }
        Ok(())
    }

    /// The cells for the next statement that finds rows by key, and how many of `left` they hold.
    /// A row has `width` cells, of which an update sets `written`. It starts with values of `columns`.
    async fn cut_keys(
        &mut self,
        table: &Table,
        columns: &[ColumnIdx],
        (width, written): (usize, usize),
        left: std::ops::Range<usize>,
        push_row: impl Fn(&mut Cells, usize) -> Result<(), Error>,
    ) -> Result<(Cells, usize), Error> {
        loop {
            let mut limits = match written {
                0 => self.dialect.limits(),
                _ => self.dialect.update_limits(table, written),
            };
            limits.binds = limits.binds.saturating_sub(OTHER_BINDS);
            let most = keys_per_statement(left.end, width, limits);
            let push_row = |cells: &mut Cells, at| push_row(cells, left.start + at);
            let first_rows = left.len().min(most).min(ROWS_WITH_EXPRESSIONS);
            let mut cells = Cells::cut(width, first_rows, limits, push_row)?;
            if cells.rows == ROWS_WITH_EXPRESSIONS && cells.exprs.is_empty() {
                // Arrays make the same text for any number of rows, so one statement can stand for many.
                let takes_all =
                    left.len() > 2 * most && self.dialect.binds_arrays(table, columns, &cells);
                cells.fill(if takes_all { left.len() } else { most.min(left.len()) }, push_row)?;
            }
            if cells.is_cut_by_bytes && self.raise_limits(table).await? {
                continue;
            }
            if !cells.exprs.is_empty() {
                cells.truncate(ROWS_WITH_EXPRESSIONS);
            }
            let mut rows = cells.rows;
            if !self.dialect.binds_arrays(table, columns, &cells) {
                rows = rows.min(most);
                cells.truncate(rows);
                cells.pad(round_up(rows).min(most));
            }
            return Ok((cells, rows));
        }
    }

    /// The rows that a write of `sent` rows has stored, if it `reported` so many.
    pub async fn count(&self, table: &Table, sent: usize, reported: u64) -> u64 {
        // If the question fails, the count stands, and fails the graph.
        match reported == 0 && self.dialect.hides_counts(table, self.db).await.unwrap_or(false) {
            true => sent as u64,
            false => reported,
        }
    }

    /// See [`Dialect::raise_limits`].
    pub async fn raise_limits(&mut self, table: &Table) -> Result<bool, Error> {
        let raised = self.dialect.raise_limits(self.db).await;
        raised.map_err(|error| table.unreadable(error))
    }
}

/// Where each of `values`, which are integers, stands.
fn places_of_numbers(values: &[Value]) -> HashMap<i64, usize> {
    let mut places = HashMap::with_capacity(values.len());
    places.extend(
        values.iter().zip(0..).filter_map(|(value, at)| Some((integer(value)? as i64, at))),
    );
    places
}
