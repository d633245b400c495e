//! SQLite.

use sea_orm::{
    DbBackend, DbErr, Statement, Value,
    sea_query::{Expr, JoinType},
};

use super::{Dialect, Engine, Insert, Knots, standard, unbindable};
use crate::graph::{
    batch::{Defaults, Limits, MOST_BYTES},
    connection::{Connection, Sql},
    model::{ColumnIdx, RowIdx, Table, TableIdx, Tables},
};

pub(super) static ENGINE: Engine = Engine {
    knots: Knots::After("PRAGMA defer_foreign_keys = ON"),
    // The pragma outlives a savepoint, and switching it off forgets the violations.
    knots_in_callers_transaction: Knots::Refused(
        "SQLite can store only in the graph's own transaction; pass the `DatabaseConnection`, or \
         make one of its links nullable",
    ),
    returns_updated_rows: true,
    // It has one writer at a time.
    locks_rows: false,
    locks_as_it_joins: false,
    reads_a_snapshot: false,
    stamps_updates: false,
    stores_offsets: true,
    stores_scales: false,
    join: JoinType::InnerJoin,
};

pub(super) struct Sqlite {
    takes_text: bool,
    /// The table, name and default of each column that has one, once the catalog has been read.
    declared: Option<Vec<(i64, String, String)>>,
}

impl Sqlite {
    pub fn new(db: Connection<'_>) -> Self {
        Self { takes_text: db.0.takes_text(), declared: None }
    }
}

#[async_trait::async_trait]
impl Dialect for Sqlite {
    fn limits(&self) -> Limits {
        Limits {
            binds: 32_766,
            bytes: MOST_BYTES,
            packet: None,
            keys: usize::MAX,
            unbindable: |value, column| {
                unbindable::huge_number(value).or_else(|| unbindable::rich_type(value, column))
            },
        }
    }

    /// What the `INSTEAD OF` trigger of a view writes is not counted.
    async fn hides_counts(&self, table: &Table, db: Connection<'_>) -> Result<bool, DbErr> {
        const IS_VIEW: &str = "SELECT 1 FROM pragma_table_list(?1) \
            WHERE type = 'view' AND schema = coalesce(?2, schema) COLLATE NOCASE";
        let query = Statement::from_sql_and_values(
            DbBackend::Sqlite,
            IS_VIEW,
            table.schema.name_and_schema(),
        );
        Ok(self.takes_text && !db.0.fetch(Sql::Text(query)).await?.is_empty())
    }

    /// A transaction that has read cannot wait for the write lock: it fails at once if another
    /// connection holds it.
    fn writes_first(&self) -> bool {
        self.takes_text && self.declared.is_none()
    }

    /// SQLite has no DEFAULT in a list of values, so its catalog's expressions stand in.
    async fn defaults(
        &mut self,
        tables: &Tables<'_>,
        table: TableIdx,
        _: &[RowIdx],
        mixed: &[ColumnIdx],
        db: Connection<'_>,
    ) -> Result<Defaults, DbErr> {
        if !self.takes_text {
            return Ok(Defaults::new());
        }
        if self.declared.is_none() {
            let rows = db.0.fetch(Sql::Text(declared_defaults(tables))).await?;
            let rows = rows.iter().map(|row| row.try_get_many_by_index());
            self.declared = Some(rows.collect::<Result<_, _>>()?);
        }
        let default = |column: ColumnIdx| {
            let wanted = tables[table].schema.columns[column].name;
            let found = (self.declared.iter().flatten()).find(|(of, name, _)| {
                *of == table.index() as i64 && name.eq_ignore_ascii_case(wanted)
            });
            found.map_or(Value::Int(None).into(), |(.., text)| default_as_expr(text))
        };
        Ok(mixed.iter().map(|&column| (column, default(column))).collect())
    }

    fn insert(&self, insert: Insert<'_>) -> Sql {
        standard::insert_by_repeating(insert, DbBackend::Sqlite, self.takes_text)
    }
}

/// The query for the defaults of all the tables, which it numbers.
fn declared_defaults(tables: &Tables<'_>) -> Statement {
    let rows: Vec<_> = tables.indices().map(|table| format!("({}, ?, ?)", table.index())).collect();
    let sql = format!(
        "SELECT column1, name, dflt_value FROM (VALUES {}), pragma_table_info(column2, column3) \
         WHERE dflt_value NOT NULL",
        rows.join(", ")
    );
    Statement::from_sql_and_values(
        DbBackend::Sqlite,
        sql,
        tables.iter().flat_map(|table| table.schema.name_and_schema()),
    )
}

/// A column's default as an expression. In that place alone, SQLite reads a name as a string.
fn default_as_expr(text: &str) -> Expr {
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
