//! Cycles: the updates that close those with a nullable link, and the knots that have none.
//! Foreign-key checks are never turned off.

use std::collections::BTreeMap;

use sea_orm::{
    DbBackend, Statement,
    sea_query::{CaseStatement, ExprTrait, Query},
};

use super::{
    Source, Target, Writer,
    at_once::{self, by_table, most_binds},
    check_count,
    chunk::BINDS_PER_EXPRESSION,
    read_back::{KEYS_PER_STATEMENT, key_columns, key_of},
};
use crate::{
    Error,
    graph::{
        connection::Sql,
        plan::{Plan, RowId, Step},
        table::Table,
    },
};

/// Knots share a statement up to this many rows, which keeps it far from every limit.
const KNOTTED_ROWS_PER_STATEMENT: usize = 1000;

impl Writer<'_> {
    /// Refuses the knots that this engine cannot store here.
    pub(super) fn check_knots(&self, tables: &[&dyn Table], plan: &Plan) -> Result<(), Error> {
        let knots = plan.steps.iter().flat_map(|step| match step {
            Step::Knots(knots) => knots.as_slice(),
            Step::Rows { .. } => &[],
        });
        let source =
            |table: usize| Source { table: tables[table], withheld: &plan.withheld[table] };
        for knot in knots {
            let reason = match self.backend {
                DbBackend::Postgres if most_binds(knot, source) <= self.limits.binds => continue,
                DbBackend::Postgres => {
                    let statement = self.backend.build(&at_once::counting(knot, source, self.db)?);
                    if statement.values.map_or(0, |values| values.0.len()) <= self.limits.binds {
                        continue;
                    }
                    "is too large for one statement; make one of its links nullable"
                }
                // Deferring outlives a savepoint, and switching it off forgets the violations.
                DbBackend::Sqlite if !self.grace.in_callers_transaction => continue,
                DbBackend::Sqlite => {
                    "SQLite can store only in the graph's own transaction; pass the \
                     `DatabaseConnection`, or make one of its links nullable"
                }
                _ => "MySQL cannot store; make one of its links nullable",
            };
            let tables = by_table(knot)
                .iter()
                .map(|&(table, _)| tables[table].schema().name.into())
                .collect();
            return Err(Error::Cycle { tables, reason });
        }
        Ok(())
    }

    pub(super) async fn insert_knots(
        &mut self,
        targets: &mut [Target<'_>],
        knots: &[Vec<RowId>],
    ) -> Result<(), Error> {
        if self.backend == DbBackend::Sqlite {
            for (table, rows) in by_table(&knots.concat()) {
                if !std::mem::replace(&mut self.is_deferring, true) {
                    let defer =
                        Statement::from_string(self.backend, "PRAGMA defer_foreign_keys = ON");
                    self.run(targets[table].source.table.schema().name, Sql::Text(defer)).await?;
                }
                self.insert(&mut targets[table], &rows, false).await?;
            }
            return Ok(());
        }
        let sources: Vec<_> = targets.iter().map(|target| target.source).collect();
        let source = |table: usize| sources[table];
        let (mut pack, mut binds) = (Vec::new(), 0);
        for knot in knots {
            let more = most_binds(knot, source);
            let is_full =
                pack.len() >= KNOTTED_ROWS_PER_STATEMENT || binds + more > self.limits.binds;
            if is_full && !pack.is_empty() {
                self.insert_at_once(&std::mem::take(&mut pack), &sources).await?;
                binds = 0;
            }
            pack.extend(knot);
            binds += more;
        }
        self.insert_at_once(&pack, &sources).await
    }

    /// Sets the links that were inserted as NULL.
    pub(super) async fn close_cycles(&self, target: &mut Target<'_>) -> Result<(), Error> {
        let Source { table, withheld } = target.source;
        let schema = table.schema();
        let mut by_columns: BTreeMap<_, Vec<_>> = BTreeMap::new();
        withheld
            .iter()
            .for_each(|(&row, columns)| by_columns.entry(columns).or_default().push(row));
        for (columns, rows) in by_columns {
            let binds_per_row = BINDS_PER_EXPRESSION * (schema.key.len() + 1) * (columns.len() + 1);
            for rows in
                rows.chunks((self.limits.binds / binds_per_row).clamp(1, KEYS_PER_STATEMENT))
            {
                let keys = rows
                    .iter()
                    .map(|&row| key_of(table, row, None))
                    .collect::<Result<Vec<_>, _>>()?;
                let mut update = Query::update();
                for &column in columns {
                    let mut case = CaseStatement::new();
                    for (&row, key) in rows.iter().zip(&keys) {
                        if let Some(value) = table.get(row, column) {
                            case = case.case(
                                key_columns(table).eq(key.clone()),
                                table.save_as(column, value),
                            );
                        }
                    }
                    update.value(schema.columns[column].name, case);
                }
                update.table(schema.table.clone()).and_where(key_columns(table).is_in(keys));
                let done = self.run(schema.name, Sql::Update(update)).await?;
                check_count(schema.name, rows.len(), done.rows_affected())?;
            }
        }
        Ok(())
    }

    async fn insert_at_once(&self, rows: &[RowId], sources: &[Source<'_>]) -> Result<(), Error> {
        let parts = by_table(rows);
        let names: Vec<_> =
            parts.iter().map(|&(table, _)| sources[table].table.schema().name).collect();
        let statement = at_once::counting(rows, |table| sources[table], self.db)?;
        let counts = self.fetch(&names.join(", "), Sql::With(statement)).await?;
        for (position, (name, (_, rows))) in names.iter().zip(&parts).enumerate() {
            let stored =
                counts.first().map(|row| row.try_get_by_index::<i64>(position)).transpose()?;
            check_count(name, rows.len(), stored.unwrap_or(0).cast_unsigned())?;
        }
        Ok(())
    }
}
