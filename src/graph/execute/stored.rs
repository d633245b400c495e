//! The written rows as the database has them, for `after_save` and for the caller.

use foldhash::HashMap;
use sea_orm::{DbErr, QueryResult, Value};

use super::{check_count, refused};
use crate::{
    Error,
    graph::{
        database::Database,
        dialect::Lookup,
        model::{
            IndexVec, Lock, Operation, Origin, Output, RowId, RowIdx, StoredRow, StoredTable,
            Table, TableIdx, Tables,
        },
    },
};

/// Which of the inserted and updated rows are read back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// Those of the entities that have an `after_save`.
    ForHooks,
    /// Also the caller's models, but not the junction rows that link them.
    Models,
    All,
    /// All, and the updated and deleted rows as they were before.
    Changes,
}

pub(crate) struct StoredRows {
    /// A place for each row of a table whose rows are wanted. The other tables have none.
    rows: IndexVec<TableIdx, IndexVec<RowIdx, Option<Box<dyn StoredRow>>>>,
    /// The keys that the database reported for rows that had none.
    insert_ids: HashMap<RowId, u64>,
}

impl StoredRows {
    pub fn new(tables: &Tables<'_>, wanted: Wanted) -> Self {
        let places = |table: &Table| {
            // The owner of a part is written through a mention of the save's own.
            let has_models = table.rows.iter().any(|row| row.origin == Origin::Model);
            let is_wanted = |row: RowIdx| {
                let for_caller = matches!(wanted, Wanted::All | Wanted::Changes)
                    || (wanted == Wanted::Models
                        && has_models
                        && matches!(table.rows[row].origin, Origin::Model | Origin::Owner));
                table.is_saved(row) && (table.schema.hooks.after_save || for_caller)
            };
            let count = if table.rows.indices().any(is_wanted) { table.rows.len() } else { 0 };
            (0..count).map(|_| None).collect()
        };
        Self { rows: tables.iter().map(places).collect(), insert_ids: HashMap::default() }
    }

    pub fn into_tables(self, tables: &Tables<'_>) -> Vec<StoredTable> {
        let collect = |(places, table): (IndexVec<RowIdx, Option<_>>, &Table)| {
            let mut rows: Vec<_> = places
                .into_iter_enumerated()
                .filter_map(|(row, stored)| Some((row, stored?)))
                .collect();
            rows.sort_by_key(|(row, _)| table.rows[*row].arrival);
            StoredTable { schema: table.schema.clone(), rows }
        };
        self.rows.into_iter().zip(tables.iter()).map(collect).collect()
    }

    /// The place of a row, if its table's rows are wanted.
    pub fn place(&mut self, id: RowId) -> Option<&mut Option<Box<dyn StoredRow>>> {
        self.rows[id.table].get_mut(id.row)
    }

    pub(super) fn wants(&self, table: TableIdx) -> bool {
        !self.rows[table].is_empty()
    }

    /// Drops a row that has been changed since it was kept.
    pub(super) fn forget(&mut self, table: TableIdx, row: RowIdx) {
        self.place(RowId { table, row }).map(Option::take);
    }

    pub(super) fn keep_insert_id(&mut self, table: TableIdx, row: RowIdx, id: u64) {
        self.insert_ids.insert(RowId { table, row }, id);
    }

    /// Keeps what RETURNING gave for `rows`. It comes in any order, so it is matched by key. New rows
    /// whose key the database gave or changed take the places that are left, in the order of the insert.
    /// An update has no order, so its rows that are spelt otherwise are left to be read again.
    pub(super) fn keep_returned(
        &mut self,
        at: TableIdx,
        table: &Table,
        rows: &[RowIdx],
        results: &[QueryResult],
    ) -> Result<(), DbErr> {
        let mut by_key: HashMap<_, _> =
            rows.iter().filter_map(|&row| Some((table.key(row)?, row))).collect();
        let mut unmatched = Vec::new();
        for result in results {
            let stored = table.models.decode(result)?;
            match stored.key_in(&table.schema.key).and_then(|key| by_key.remove(&key)) {
                Some(row) => self.rows[at][row] = Some(stored),
                None => unmatched.push(stored),
            }
        }
        if table.write(rows[0]) == Some(Operation::Update) && unmatched.len() > 1 {
            return Ok(());
        }
        let mut unmatched = unmatched.into_iter();
        for &row in rows {
            let place = &mut self.rows[at][row];
            *place = place.take().or_else(|| unmatched.next());
        }
        Ok(())
    }

    /// Reads the wanted rows that no RETURNING gave.
    pub(super) async fn read_missing(
        &mut self,
        tables: &Tables<'_>,
        database: &mut Database<'_>,
    ) -> Result<(), Error> {
        for at in tables.indices() {
            let table = &tables[at];
            let is_missing = |&row: &RowIdx| table.is_saved(row) && self.rows[at][row].is_none();
            let missing: Vec<_> = self.rows[at].indices().filter(is_missing).collect();
            let keys = missing.iter().map(|&row| self.key_of(table, RowId { table: at, row }));
            let keys = keys.collect::<Result<Vec<_>, _>>()?.concat();
            // An update to the same values leaves a row as it is, so a snapshot may still show an older one.
            let is_any_updated =
                missing.iter().any(|&row| table.write(row) == Some(Operation::Update));
            let lock = if is_any_updated { Lock::Latest } else { Lock::None };
            let lookup = Lookup { lock, ..Lookup::new(table, &table.schema.key, Output::Rows) };
            for (found, result) in database.look_up(&lookup, &keys).await? {
                let row = missing[found];
                let stored = table.models.decode(&result);
                self.rows[at][row] = Some(stored.map_err(|error| refused(table, &[row], error))?);
            }
            let found = missing.iter().filter(|&&row| self.rows[at][row].is_some()).count();
            check_count(table, &missing, found as u64)?;
        }
        Ok(())
    }

    fn key_of(&self, table: &Table, id: RowId) -> Result<Vec<Value>, Error> {
        let insert_id = self.insert_ids.get(&id).filter(|&&id| id != 0).map(|&id| Value::from(id));
        let parts =
            table.schema.key.iter().map(|&column| table.get(id.row, column).or(insert_id.clone()));
        let problem = "a row has no primary key, and the database does not report the one that it \
                       gave; set the key";
        parts.collect::<Option<_>>().ok_or_else(|| table.refuse(id.row, problem))
    }
}
