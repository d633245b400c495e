//! The model's rows as a [`Source`], which also carries out the writes.

use std::collections::{BTreeMap, BTreeSet};

use sea_orm::{ConnectionTrait, DbBackend, MockDatabase, Statement, Value};

use super::model::{
    entities::cell,
    outcome::{Change, Counts, Hook, Outcome, Refusal, Refused},
    schema::{self, JUNCTION, Row, RowId, State, children, default_value, is_text},
};
use crate::{
    Error,
    graph::{
        dialect::{self, Engine, Lookup},
        model::{ColumnIdx, Image, Lock, Operation, Origin, Output, RowIdx, Table, Tables},
        snapshot::{Ask, Shape, Source},
    },
};

pub struct Maps<'a> {
    stored: &'a State,
    pub backend: DbBackend,
    locked: BTreeSet<RowId>,
    pub reads: Vec<Read>,
}

/// One statement before the writes.
pub struct Read {
    pub table: &'static str,
    /// The values of each row that is sought.
    pub sought: Vec<Row>,
    /// `None` if the rows are only locked.
    pub output: Option<Output>,
    pub lock: Lock,
}

/// The columns for which `get` has a value.
fn untyped(table: &Table, get: impl Fn(ColumnIdx) -> Option<Value>) -> Row {
    let columns = table.schema.columns.iter_enumerated();
    columns.filter_map(|(at, column)| Some((column.name, cell(&get(at)?)))).collect()
}

fn id_of(table: &Table, row: RowIdx) -> RowId {
    let id = schema::table(table.schema.name).id_of(&untyped(table, |at| table.get(row, at)));
    // A pushed row gets its id from its hook, which does not run here.
    id.unwrap_or((table.schema.name, vec![i64::MAX - row.index() as i64]))
}

fn refuse<T>(refusal: Refusal, problem: &str, id: &RowId) -> Result<T, Refused> {
    Err(Refused(refusal, format!("{problem}: {id:?}")))
}

#[async_trait::async_trait]
impl Source for Maps<'_> {
    fn engine(&self) -> &'static Engine {
        dialect::engine(self.backend)
    }

    fn is_mock(&self) -> bool {
        false
    }

    async fn read(
        &mut self,
        table: &Table,
        shape: &Shape,
        sought: &[Value],
        ask: &Ask,
    ) -> Result<Vec<(usize, Image)>, Error> {
        assert!(ask.filter.is_none(), "no relation of the model has a condition");
        let name = |column: &ColumnIdx| table.schema.columns[*column].name;
        let as_row = |values: &[Value]| {
            let nulls = shape.nulls.iter().map(|column| (name(column), None));
            shape.columns.iter().map(name).zip(values.iter().map(cell)).chain(nulls).collect()
        };
        let sought: Vec<Row> = sought.chunks(shape.columns.len()).map(as_row).collect();
        let (mut numbers, mut rows) = (Vec::new(), Vec::new());
        for (number, values) in sought.iter().enumerate() {
            for (id, row) in self.stored.iter().filter(|(id, _)| id.0 == table.schema.name) {
                if values.iter().all(|(column, value)| row[column] == *value)
                    && ask.limit.is_none_or(|limit| rows.len() < limit)
                {
                    self.locked.extend((ask.lock != Lock::None).then(|| id.clone()));
                    numbers.push(number);
                    rows.push(BTreeMap::from_iter(row.iter().map(|(&column, &value)| {
                        let text = value.map(|it| format!("k{it}"));
                        (column, if is_text(column) { Value::from(text) } else { value.into() })
                    })));
                }
            }
        }
        let (output, lock) = (Some(ask.output), ask.lock);
        self.reads.push(Read { table: table.schema.name, sought, output, lock });
        // Only a connection can make the results that a table decodes.
        let db = MockDatabase::new(self.backend).append_query_results([rows]).into_connection();
        let results = db.query_all_raw(Statement::from_string(self.backend, "")).await.unwrap();
        let lookup = Lookup::new(table, &shape.columns, ask.output);
        numbers.into_iter().zip(results).map(|(at, it)| Ok((at, lookup.image(&it)?))).collect()
    }

    async fn lock(&mut self, table: &Table, rows: &[RowIdx], lock: Lock) -> Result<usize, Error> {
        let key = |&row| {
            untyped(table, |at| table.get(row, at).filter(|_| table.schema.key.contains(&at)))
        };
        let read = Read {
            table: table.schema.name,
            sought: rows.iter().map(key).collect(),
            output: None,
            lock,
        };
        self.reads.extend((!rows.is_empty()).then_some(read));
        let mut ids = BTreeSet::from_iter(rows.iter().map(|&row| id_of(table, row)));
        ids.retain(|id| self.stored.contains_key(id));
        self.locked.extend(ids.iter().cloned());
        Ok(ids.len())
    }
}

impl<'a> Maps<'a> {
    pub fn new(stored: &'a State, backend: DbBackend) -> Self {
        Self { stored, backend, locked: BTreeSet::new(), reads: Vec::new() }
    }

    /// Carries out the verdicts, as a database would that checks its constraints at the end.
    pub fn write(
        &self,
        tables: &Tables<'_>,
        reports: bool,
        unchanged: usize,
    ) -> Result<Outcome, Refused> {
        let mut state = self.stored.clone();
        let mut counts = Counts { unchanged, ..Counts::default() };
        let (mut hooks, mut changes) = (Vec::new(), Vec::new());
        for operation in [Operation::Update, Operation::Delete, Operation::Insert] {
            for (table, row) in
                tables.iter().flat_map(|it| it.rows_to(operation).map(move |row| (it, row)))
            {
                let (id, described) = (id_of(table, row), schema::table(table.schema.name));
                let (before, origin) = (state.remove(&id), table.rows[row].origin);
                let after = match (operation, before.clone()) {
                    (Operation::Insert, Some(_)) => return refuse(Refusal::Unique, "stored", &id),
                    (Operation::Update, None) => return refuse(Refusal::MissingRow, "gone", &id),
                    (Operation::Delete, _) => None,
                    (Operation::Insert, None) => {
                        let mut new = Row::from_iter(
                            described.all_columns().map(|it| (it, default_value(it))),
                        );
                        new.extend(untyped(table, |at| table.get(row, at)));
                        new.insert(described.key[0], Some(id.1[0]));
                        counts.inserted += 1;
                        Some(new)
                    }
                    (Operation::Update, Some(mut old)) => {
                        let set = untyped(table, |at| {
                            table.get(row, at).filter(|_| table.changes(row, at))
                        });
                        counts.updated += usize::from(!set.is_empty());
                        old.extend(set);
                        Some(old)
                    }
                };
                counts.deleted += usize::from(before.is_some() && after.is_none());

                // A write that rests on a read must have had that read under a lock.
                let is_removed = origin != Origin::Model && id.0 != JUNCTION;
                let rests_on_read = reports || is_removed || described.is_versioned();
                if before.is_some()
                    && rests_on_read
                    && self.engine().locks_rows
                    && !self.locked.contains(&id)
                {
                    return refuse(Refusal::Other, "written without a lock", &id);
                }
                if described.has_hooks && origin != Origin::CascadedLink {
                    let pair = match (operation, after.clone()) {
                        (Operation::Insert, Some(row)) => {
                            [Hook::BeforeInsert, Hook::AfterInsert(row)]
                        }
                        (_, Some(row)) => [Hook::BeforeUpdate, Hook::AfterUpdate(row)],
                        (_, None) => [Hook::BeforeDelete, Hook::AfterDelete],
                    };
                    hooks.extend(pair.map(|hook| (hook, id.clone())));
                }
                if before != after {
                    // A report can only give the old values that the save has read.
                    let image = table.snapshot.image(row).filter(|_| before.is_some());
                    let before = image.map(|it| untyped(table, |at| it.get(&table.schema, at)));
                    changes.push(Change { id: id.clone(), before, after: after.clone() });
                }
                state.extend(after.map(|row| (id, row)));
            }
        }
        for Change { id, .. } in changes.iter().filter(|change| change.after.is_none()) {
            // A new row with the same key does not stand in for the deleted one.
            let has_stayed = |(child, column): &(RowId, _)| {
                state.get(child).is_some_and(|it| it[column] == Some(id.1[0]))
                    && changes.iter().all(|it| it.id != *child || it.after.is_some())
            };
            if children(self.stored, id).iter().any(has_stayed) {
                return refuse(Refusal::Constraint, "has children", id);
            }
        }
        if !schema::meets_constraints(&state) {
            return Err(Refused(Refusal::Constraint, "the rows break a constraint".into()));
        }
        hooks.sort_by_key(|(hook, _)| !hook.is_before());
        Ok(Outcome {
            state,
            counts: Some(counts),
            hooks: Some(hooks),
            changes: reports.then_some(changes),
        })
    }
}
