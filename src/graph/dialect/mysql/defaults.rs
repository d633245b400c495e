//! What can stand in a row for a column that it leaves unset.
//!
//! The keyword `DEFAULT` is not always the same as leaving the column out. It is an error for a
//! column that has no default, even if a trigger would fill it in. It is 0 for an `AUTO_INCREMENT`
//! column. And an expression is evaluated in its place in the row, ahead of the defaults of the
//! columns that are left out. So the catalog is asked.

use sea_orm::{DbBackend, DbErr, Statement, Value, sea_query::Expr};

use crate::graph::{
    batch::Defaults,
    connection::{Connection, Sql},
    model::{Column, ColumnIdx, RowIdx, Table},
};

const COLUMNS: &str = "
    SELECT CAST(column_name AS CHAR), CAST(column_default AS CHAR),
        CAST(is_nullable = 'YES' OR extra LIKE '%auto_increment%' AS SIGNED)
    FROM information_schema.columns WHERE table_name = ? AND table_schema = COALESCE(?, DATABASE())";

/// Each column's name, its default, and 1 if it takes a NULL.
async fn declared(
    table: &Table,
    db: Connection<'_>,
) -> Result<Vec<(String, Option<String>, i64)>, DbErr> {
    let query =
        Statement::from_sql_and_values(DbBackend::MySql, COLUMNS, table.schema.name_and_schema());
    let rows = db.0.fetch(Sql::Text(query)).await?;
    rows.iter().map(|row| row.try_get_many_by_index()).collect()
}

/// The columns of which the catalog does not say that they take a NULL.
pub(super) async fn not_null(table: &Table, db: Connection<'_>) -> Result<Vec<ColumnIdx>, DbErr> {
    // A connection that refuses text cannot ask, so there the entity's word must do.
    let declared = if db.0.takes_text() { Some(declared(table, db).await?) } else { None };
    let takes_null = |column: &Column| match &declared {
        Some(all) => all.iter().any(|it| it.2 == 1 && it.0.eq_ignore_ascii_case(column.name)),
        None => column.is_nullable,
    };
    let columns = &table.schema.columns;
    Ok(columns.indices().filter(|&at| !takes_null(&columns[at])).collect())
}

pub(super) async fn stand_ins(
    table: &Table,
    rows: &[RowIdx],
    mixed: &[ColumnIdx],
    db: Connection<'_>,
) -> Result<Defaults, DbErr> {
    let declared = declared(table, db).await?;
    let columns = &table.schema.columns;
    let is_set_by_all = |name: &str| {
        let column = columns.position(|column| column.name.eq_ignore_ascii_case(name));
        column.is_some_and(|at| !mixed.contains(&at) && table.models.has_value(rows[0], at))
    };
    let reads_a_default = |expression: &str| {
        let mut unset = declared.iter().map(|(name, ..)| name).filter(|name| !is_set_by_all(name));
        unset.any(|name| {
            ['`', '"'].iter().any(|quote| expression.contains(&format!("{quote}{name}{quote}")))
        })
    };
    let stand_in = |&column: &ColumnIdx| {
        let (_, default, takes_null) =
            declared.iter().find(|(name, ..)| name.eq_ignore_ascii_case(columns[column].name))?;
        let expr = match default.as_deref() {
            None if *takes_null == 1 => Value::Int(None).into(),
            Some(expression) if !reads_a_default(expression) => Expr::cust("DEFAULT"),
            _ => return None,
        };
        Some((column, expr))
    };
    Ok(mixed.iter().filter_map(stand_in).collect())
}
