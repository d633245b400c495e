//! Unset columns. Each must get the database's default, which a NULL in its place would override.

use sea_orm::{DbBackend, DbErr, Statement, Value, sea_query::Expr};

use super::Writer;
use crate::{
    Error,
    graph::{connection::Sql, schema::name_of, table::Table},
};

/// Up to this many sets of columns get statements of their own. More share one, with defaults
/// spelled out, which cannot be prepared once and reused.
const MOST_SHAPES: usize = 4;

/// Rows that share a column list.
pub(super) struct Shape {
    pub rows: Vec<usize>,
    /// Every column that any of the rows sets.
    pub columns: Vec<usize>,
    /// For each of `columns`, what stands in a row that leaves it unset. Empty if none does.
    pub defaults: Vec<Expr>,
}

impl Shape {
    /// One shape for all of `rows`.
    pub fn covering(table: &dyn Table, rows: Vec<usize>) -> Self {
        let is_mixed = rows.iter().any(|&row| !table.set_alike(rows[0], row));
        let mut shape = Self::new(table, if is_mixed { &rows } else { &rows[..1] });
        if is_mixed {
            shape.defaults = vec![Expr::cust("DEFAULT"); shape.columns.len()];
        }
        Self { rows, ..shape }
    }

    fn new(table: &dyn Table, rows: &[usize]) -> Self {
        let is_used = |&column: &usize| rows.iter().any(|&row| table.is_set(row, column));
        let columns = (0..table.schema().columns.len()).filter(is_used).collect();
        Self { rows: rows.to_vec(), columns, defaults: Vec::new() }
    }
}

impl Writer<'_> {
    /// Sorts `rows` into shapes, in an order in which they can be inserted.
    pub(super) fn shapes(&self, table: &dyn Table, rows: &[usize], is_chained: bool) -> Vec<Shape> {
        let is_sqlite = self.backend == DbBackend::Sqlite;
        // A default may count, and SQLite's only such default is the key.
        let keeps_order = is_chained || !is_sqlite || rows.iter().any(|&row| !table.has_key(row));
        let can_mix = !is_sqlite || self.db.0.takes_text();
        let mut shapes: Vec<Shape> = Vec::new();
        for &row in rows {
            let open = if keeps_order { shapes.len().saturating_sub(1) } else { 0 };
            let is_full = can_mix && shapes.len() == MOST_SHAPES;
            match shapes[open..].iter_mut().find(|shape| table.set_alike(shape.rows[0], row)) {
                Some(shape) => shape.rows.push(row),
                None if is_full => {
                    // A write comes before SQLite's defaults are read. A transaction that starts
                    // as a reader cannot wait for the write lock.
                    let (first, rest) = rows.split_at(is_sqlite.into());
                    let parts = [first, rest].into_iter().filter(|rows| !rows.is_empty());
                    return parts.map(|rows| Shape::covering(table, rows.to_vec())).collect();
                }
                None => shapes.push(Shape::new(table, &[row])),
            }
        }
        shapes
    }

    /// SQLite has no DEFAULT in a list of values, so its catalog's expressions stand in.
    pub(super) async fn spell_out_defaults(
        &self,
        table: &dyn Table,
        shape: &mut Shape,
    ) -> Result<(), Error> {
        if self.backend != DbBackend::Sqlite || shape.defaults.is_empty() {
            return Ok(());
        }
        let schema = table.schema();
        let database = name_of(&schema.table).and_then(|name| Some(name.0.as_ref()?.1.to_string()));
        let sql = "SELECT name, dflt_value FROM pragma_table_info(?, ?) WHERE dflt_value NOT NULL";
        let query = Statement::from_sql_and_values(
            self.backend,
            sql,
            [Value::from(schema.name), database.into()],
        );
        let declared: Vec<(String, String)> =
            (self.fetch(schema.name, Sql::Text(query)).await?.iter())
                .map(|row| row.try_get_many_by_index())
                .collect::<Result<_, DbErr>>()?;
        for (&column, default) in shape.columns.iter().zip(&mut shape.defaults) {
            let found = declared
                .iter()
                .find(|(name, _)| name.eq_ignore_ascii_case(schema.columns[column].name));
            *default = found.map_or(Expr::cust("NULL"), |(_, text)| sqlite_default(text));
        }
        Ok(())
    }
}

/// A column's default as an expression. In that place alone, SQLite reads a name as a string.
fn sqlite_default(text: &str) -> Expr {
    const KEYWORDS: [&str; 6] =
        ["NULL", "TRUE", "FALSE", "CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP"];
    for (open, close) in [("\"", "\""), ("`", "`"), ("[", "]")] {
        if let Some(name) = text.strip_prefix(open).and_then(|rest| rest.strip_suffix(close)) {
            return name.replace(&close.repeat(2), close).into();
        }
    }
    let is_name = !text.starts_with(|first: char| first.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || !c.is_ascii())
        && !KEYWORDS.iter().any(|keyword| keyword.eq_ignore_ascii_case(text));
    // The line break ends a trailing comment.
    if is_name { text.into() } else { Expr::cust(format!("({text}\n)")) }
}
