//! An update of many rows: `UPDATE t SET b = CASE a WHEN ? THEN ? … END WHERE a IN (?, …)`.
//!
//! It names no second table, because the servers run a joined update by other code than a single
//! row's. If the table has a trigger, that code stores 0 for a NULL in a NOT NULL column, whether the
//! statement or the trigger has set it.

use sea_orm::{
    DbBackend, DbErr, Statement,
    sea_query::{
        CaseStatement, Expr, ExprTrait, Func, MysqlQueryBuilder, Query, QueryBuilder,
        UpdateStatement,
    },
};

use super::nulls;
use crate::graph::{
    batch::Limits,
    dialect::{
        Update, is_variant,
        standard::{equal, qualified},
    },
    model::{Table, integer},
};

/// A `CASE` tries one key after another. So a longer list of integers is halved by a comparison.
const INTEGERS_PER_CASE: usize = 16;

/// Only the server knows the order of other keys, so their `CASE` is kept short by the statement's size.
const OTHER_KEYS_PER_STATEMENT: usize = 512;

pub(super) fn has_integer_key(table: &Table) -> bool {
    matches!(table.schema.key[..], [only] if table.schema.columns[only].is_integer())
}

/// What is left of `limits` for the cells, given that each of the `written` columns binds the key again.
pub(super) fn limits(table: &Table, written: usize, limits: Limits) -> Limits {
    let key = table.schema.key.len();
    let bound = key + written * (key + 1) + (2 * written).div_ceil(INTEGERS_PER_CASE);
    let binds = limits.binds / bound * (key + written);
    match has_integer_key(table) {
        true => Limits { binds, bytes: limits.bytes / 2, ..limits },
        false => {
            let bytes = limits.bytes / (written + 1);
            Limits { binds, bytes, keys: OTHER_KEYS_PER_STATEMENT, ..limits }
        }
    }
}

pub(super) fn statement(update: Update<'_>) -> UpdateStatement {
    let Update { table, columns, pinned, cells, .. } = update;
    let (schema, width) = (&table.schema, cells.width);
    let (key, cells) = (schema.key.len(), Vec::from_iter(cells.into_exprs()));
    let mut rows = Vec::from_iter(cells.chunks(width));
    let number = |row: &[Expr]| match &row[0] {
        Expr::Value(value) if has_integer_key(table) => integer(value),
        _ => None,
    };
    let is_ordered = number(rows[0]).is_some();
    // A list compares these types as `=` does, and is much faster than an `=` for each row.
    let is_listed = is_ordered
        || matches!(&rows[0][..key], [Expr::Value(id)] if is_variant(id, &["String", "Bytes", "Uuid"]));
    let listed = is_listed.then(|| qualified(table, schema.key[0]));
    rows.sort_by_key(|row| number(row));

    let mut statement = Query::update();
    for (at, &column) in columns.iter().enumerate() {
        let pairs = rows.iter().flat_map(|row| row[..key].iter().chain([&row[key + at]]));
        let mut pairs = Vec::from_iter(pairs.cloned());
        // A row that is to get NULL is left out, as a `CASE` gives NULL if no branch matches.
        let value = match (nulls::repeat_instead(&mut pairs, key + 1), &listed) {
            (0, _) => Expr::null(),
            (_, Some(id)) => choose_by_id(id, pairs, is_ordered),
            (_, None) => choose(table, pairs),
        };
        statement.value(schema.columns[column].name, value);
    }
    for &column in pinned {
        statement.value(schema.columns[column].name, qualified(table, column));
    }

    let mut keys = Vec::from_iter(rows.iter().flat_map(|row| &row[..key]).cloned());
    nulls::repeat_instead(&mut keys, key);
    let condition = match listed {
        Some(id) => id.is_in(keys),
        // MariaDB plans a list of tuples in quadratic time, and sea-query would recurse for each `OR`.
        None => Expr::cust_with_exprs(
            vec!["(?)"; rows.len()].join(" OR "),
            keys.chunks(key).map(|row| equal(table, &schema.key, row.to_vec()).into()),
        ),
    };
    statement.table(schema.table.clone()).and_where(condition).take()
}

/// The value for the row's `id`. In `pairs`, ids take turns with their values, and ascend if `is_ordered`.
fn choose_by_id(id: &Expr, mut pairs: Vec<Expr>, is_ordered: bool) -> Expr {
    let count = pairs.len() / 2;
    if count <= INTEGERS_PER_CASE || !is_ordered {
        let case = format!("CASE ?{} END", " WHEN ? THEN ?".repeat(count));
        return Expr::cust_with_exprs(case, [id.clone()].into_iter().chain(pairs));
    }
    let upper = pairs.split_off(count / 2 * 2);
    // An id that is repeated in the upper half has its value in the lower.
    let is_lower = id.clone().lte(pairs[pairs.len() - 2].clone());
    let [lower, upper] = [pairs, upper].map(|half| choose_by_id(id, half, true));
    Func::cust("IF").args([is_lower, lower, upper]).into()
}

/// The value for the row's key. In `pairs`, each key is followed by its value.
fn choose(table: &Table, pairs: Vec<Expr>) -> Expr {
    let (key, mut case) = (&table.schema.key, CaseStatement::new());
    for pair in pairs.chunks(key.len() + 1) {
        case = case.case(equal(table, key, pair.to_vec()), pair[key.len()].clone());
    }
    case.into()
}

/// For a list that names a large share of the rows, the optimizer would scan the table and so lock
/// every row. Any `FORCE INDEX` rules that out. One for `GROUP BY` leaves the choice among all indexes,
/// which matters if the entity's key is not the table's primary key.
pub(super) fn without_scan(table: &Table, update: &UpdateStatement) -> Statement {
    let (mut head, mut statement) = (String::from("UPDATE "), DbBackend::MySql.build(update));
    MysqlQueryBuilder.prepare_table_ref(&table.schema.table, &mut head);
    let hinted = format!("{head} FORCE INDEX FOR GROUP BY (PRIMARY)");
    statement.sql = statement.sql.replacen(&head, &hinted, 1);
    statement
}

/// Whether `error` refuses the hint of [`without_scan`], as for a view or a table with no primary key.
#[cfg(feature = "sqlx-mysql")]
pub(super) fn refuses_hint(error: &DbErr) -> bool {
    use sea_orm::{RuntimeErr, sqlx::mysql::MySqlDatabaseError};

    const NO_SUCH_INDEX: u16 = 1176;
    let DbErr::Exec(RuntimeErr::SqlxError(error)) = error else { return false };
    let error = error.as_database_error().and_then(|it| it.try_downcast_ref());
    error.map(MySqlDatabaseError::number) == Some(NO_SUCH_INDEX)
}

#[cfg(not(feature = "sqlx-mysql"))]
pub(super) fn refuses_hint(_: &DbErr) -> bool {
    false
}
