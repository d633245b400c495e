//! Reading rows back for `after_save`, and running it.

use foldhash::HashMap;
use sea_orm::{
    DbBackend, QueryResult, Value,
    sea_query::{Expr, ExprTrait, Query},
};

use super::{Target, Writer, check_count};
use crate::{
    Error,
    graph::{
        connection::Sql,
        key::integer,
        plan::{Plan, RowId},
        table::{Stored, Table},
    },
};

/// Rows in one statement that finds them by key.
pub(super) const KEYS_PER_STATEMENT: usize = 900;

/// MariaDB plans a list of composite keys in quadratic time, unless it can make a join of it. It
/// does that from this many values on, if none of them is bound.
const VALUES_FOR_A_JOIN: usize = 1000;

/// The stored rows of one table, as they come in.
pub(super) struct ReadBack {
    stored: Vec<Option<Box<dyn Stored>>>,
    /// The keys that MySQL gave to rows that had none.
    pub insert_ids: HashMap<usize, u64>,
}

impl ReadBack {
    pub fn new(rows: usize) -> Self {
        Self { stored: (0..rows).map(|_| None).collect(), insert_ids: HashMap::default() }
    }

    /// Keeps `results` as the stored form of `rows`. They come in any order, so they are matched
    /// by key; those whose key the database gave or changed take the places that are left.
    pub fn store(
        &mut self,
        table: &dyn Table,
        rows: &[usize],
        results: &[QueryResult],
    ) -> Result<(), Error> {
        let name = table.schema().name;
        check_count(name, rows.len(), results.len() as u64)?;
        let mut by_key: HashMap<_, _> =
            rows.iter().filter_map(|&row| Some((table.key(row)?, row))).collect();
        let mut unmatched = Vec::new();
        rows.iter().for_each(|&row| self.stored[row] = None);
        for result in results {
            let stored = table.decode(result).map_err(|error| Error::insert(name, error))?;
            match stored.key().and_then(|key| by_key.remove(&key)) {
                Some(row) => self.stored[row] = Some(stored),
                None => unmatched.push(stored),
            }
        }
        let mut unmatched = unmatched.into_iter();
        for &row in rows {
            self.stored[row] = self.stored[row].take().or_else(|| unmatched.next());
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// Whether the insert of `rows` should have a RETURNING clause: where SeaORM's own would, and
    /// where nothing else could find the rows again.
    pub(super) fn returns_rows(&self, target: &Target<'_>, rows: &[usize]) -> bool {
        target.read_back.is_some()
            && (self.db.0.has_returning()
                || (self.backend != DbBackend::MySql && lacks_keys(target, rows)))
    }

    /// Whether `rows` must go one by one, because MySQL reports only one new key per statement.
    pub(super) fn needs_insert_ids(&self, target: &Target<'_>, rows: &[usize]) -> bool {
        target.read_back.is_some() && !self.returns_rows(target, rows) && lacks_keys(target, rows)
    }

    /// Runs `after_save` on the stored rows, parents first.
    pub(super) async fn after_save(
        &self,
        targets: &mut [Target<'_>],
        plan: &Plan,
    ) -> Result<(), Error> {
        if targets.iter().all(|target| target.read_back.is_none()) {
            return Ok(());
        }
        for target in targets.iter_mut() {
            self.select_missing(target).await?;
        }
        for RowId { table, row } in plan.rows() {
            let name = targets[table].source.table.schema().name;
            if let Some(stored) =
                targets[table].read_back.as_mut().and_then(|all| all.stored[row].take())
            {
                stored.after_save(self.db).await.map_err(|error| Error::insert(name, error))?;
            }
        }
        Ok(())
    }

    /// Reads the rows that no RETURNING gave, or that an update has changed since.
    async fn select_missing(&self, target: &mut Target<'_>) -> Result<(), Error> {
        let Target { source, read_back: Some(read_back) } = target else { return Ok(()) };
        let (table, schema) = (source.table, source.table.schema());
        let is_missing =
            |row: &usize| read_back.stored[*row].is_none() || source.withheld.contains_key(row);
        let missing: Vec<_> = (0..table.len()).filter(is_missing).collect();
        for rows in missing.chunks(KEYS_PER_STATEMENT) {
            let key = |row: &usize| key_of(table, *row, read_back.insert_ids.get(row).copied());
            let mut keys = rows.iter().map(key).collect::<Result<Vec<_>, _>>()?;
            if self.backend == DbBackend::MySql
                && rows.len() * schema.key.len() >= VALUES_FOR_A_JOIN
            {
                keys.iter_mut().for_each(spell_out_integers);
            }
            let mut select = Query::select();
            for (expr, column) in table.select_all().into_iter().zip(&schema.columns) {
                select.expr_as(expr, column.name);
            }
            select.from(schema.table.clone()).and_where(key_columns(table).is_in(keys));
            let results = self.fetch(schema.name, Sql::Select(select)).await?;
            read_back.store(table, rows, &results)?;
        }
        Ok(())
    }
}

fn lacks_keys(target: &Target<'_>, rows: &[usize]) -> bool {
    rows.iter().any(|&row| !target.source.table.has_key(row))
}

/// The primary key's columns, to compare with [`key_of`].
pub(super) fn key_columns(table: &dyn Table) -> Expr {
    let schema = table.schema();
    tuple(schema.key.iter().map(|&column| Expr::col(schema.columns[column].name)).collect())
}

/// A row's primary key, with `insert_id` for a column that the row leaves unset.
pub(super) fn key_of(table: &dyn Table, row: usize, insert_id: Option<u64>) -> Result<Expr, Error> {
    let insert_id = insert_id.filter(|&id| id != 0).map(Value::from);
    let part = |&column: &usize| {
        Some(table.save_as(column, table.get(row, column).or(insert_id.clone())?))
    };
    let parts = table.schema().key.iter().map(part).collect::<Option<_>>();
    let problem = "a row has no primary key, and the database does not report the one that it gave; set the key";
    parts.map(tuple).ok_or_else(|| Error::inexpressible(table.schema().name, problem))
}

/// Has the integers of `key` written into the statement, not bound.
fn spell_out_integers(key: &mut Expr) {
    match key {
        Expr::Tuple(parts) => parts.iter_mut().for_each(spell_out_integers),
        Expr::Value(value) if integer(value).is_some() => *key = Expr::Constant(value.clone()),
        _ => {}
    }
}

fn tuple(parts: Vec<Expr>) -> Expr {
    <[Expr; 1]>::try_from(parts).map_or_else(Expr::tuple, |[only]| only)
}
