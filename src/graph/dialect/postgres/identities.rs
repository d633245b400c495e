//! Storing a drawn id in a `GENERATED ALWAYS` identity, and in no other such column.

use sea_orm::{
    DbBackend,
    sea_query::{Expr, PostgresQueryBuilder, Query, QueryBuilder},
};

use crate::graph::{connection::Sql, dialect::Insert};

/// The text of `insert` up to its rows.
pub(super) fn head(insert: &Insert<'_>) -> String {
    let schema = &insert.table.schema;
    let names = insert.columns.iter().map(|&column| schema.columns[column].name);
    DbBackend::Postgres.build(Query::insert().into_table(schema.table.clone()).columns(names)).sql
}

/// sea-query cannot write this clause, so it goes into the text after each of `heads`.
pub(super) fn overriding<'a>(mut sql: Sql, heads: impl IntoIterator<Item = &'a String>) -> Sql {
    if let Sql::Text(statement) = &mut sql {
        for head in heads.into_iter().map(|head| head.trim_end()) {
            statement.sql = statement.sql.replace(head, &format!("{head} OVERRIDING SYSTEM VALUE"));
        }
    }
    sql
}

/// A condition that is true, unless `insert` sets a `GENERATED ALWAYS` identity beside the key. Then it
/// fails the statement. `None` if `insert` sets only the key.
///
/// The clause covers every identity, and asking the catalog first would cost a round trip. So the
/// statement looks there itself. For a column that it finds, `query_to_xml` has the server prepare a
/// plain insert, which raises the very error that SeaORM's would. That insert never runs.
pub(super) fn refusal_of_others(insert: &Insert<'_>) -> Option<Expr> {
    const CONDITION: &str = "(SELECT query_to_xml(\
            format('INSERT INTO %s (%I) VALUES (NULL)', attrelid::regclass, attname), false, false, '') \
        FROM pg_attribute WHERE attrelid = CAST($1 AS regclass) \
            AND attidentity = 'a' AND attname IN $2 LIMIT 1) IS NULL";
    let schema = &insert.table.schema;
    let others = insert.columns.iter().filter(|column| !schema.key.contains(column));
    // These are constants, because the rows may have used up the values that a statement can bind.
    let others = Vec::from_iter(others.map(|&at| Expr::Constant(schema.columns[at].name.into())));
    let mut name = String::new();
    PostgresQueryBuilder.prepare_table_ref(&schema.table, &mut name);
    let parts = |others| [Expr::Constant(name.into()), Expr::tuple(others)];
    (!others.is_empty()).then(|| Expr::cust_with_exprs(CONDITION, parts(others)))
}
