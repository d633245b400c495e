//! The values of a look-up, each once, and who wants them.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use sea_orm::Value;

use super::Shape;
use crate::graph::model::{ColumnIdx, Key, Placed, RowIdx, Table};

/// What rows or mentions, the `W`, want to have looked up.
pub(crate) struct Sought<W> {
    /// Each of these takes a statement of its own.
    pub(super) groups: Vec<Alike<W>>,
    /// The row that is being added.
    shape: Shape,
    values: Vec<Value>,
}

/// The sought values of one shape. Equal values are one *entry*.
pub(super) struct Alike<W> {
    pub shape: Shape,
    /// One entry after another.
    pub values: Vec<Value>,
    entries: HashMap<Key, usize>,
    /// By entry, the first that wants it, and the later ones.
    pub wanted_by: Vec<(W, Vec<W>)>,
}

impl<W> Default for Sought<W> {
    fn default() -> Self {
        Self { groups: Vec::new(), shape: Shape::default(), values: Vec::new() }
    }
}

impl Sought<RowIdx> {
    /// What `rows` have in `columns`.
    pub fn of_rows(table: &Table, columns: &[ColumnIdx], rows: &[RowIdx]) -> Self {
        let mut sought = Self::default();
        rows.iter().for_each(|&row| sought.equal_to(table, row, columns).add(row));
        sought
    }
}

impl<W: Copy> Sought<W> {
    /// Seeks a row with this value. If that is unset or NULL, no row has it.
    pub fn equal(&mut self, column: ColumnIdx, value: Option<Value>) -> &mut Self {
        self.shape.columns.push(column);
        self.values.push(value.unwrap_or(Value::Int(None)));
        self
    }

    /// Seeks a row with what `row` has in `columns`.
    pub fn equal_to(&mut self, table: &Table, row: RowIdx, columns: &[ColumnIdx]) -> &mut Self {
        columns.iter().fold(self, |sought, &column| sought.equal(column, table.before(row, column)))
    }

    pub fn equal_values(&mut self, columns: &[ColumnIdx], values: &[Value]) -> &mut Self {
        columns
            .iter()
            .zip(values)
            .fold(self, |sought, (&column, value)| sought.equal(column, Some(value.clone())))
    }

    /// Like [`same`](Self::same), and text must have the same case.
    pub fn same_case(&mut self, column: ColumnIdx, value: Value) -> &mut Self {
        if matches!(value, Value::String(Some(_)) | Value::Char(Some(_))) {
            self.shape.cased.push(column);
        }
        if self.shape.columns.contains(&column) { self } else { self.same(column, value) }
    }

    /// Seeks a row with this value, or with NULL if it is that.
    pub fn same(&mut self, column: ColumnIdx, value: Value) -> &mut Self {
        if value.is_some() {
            return self.equal(column, Some(value));
        }
        self.shape.nulls.push(column);
        self
    }

    /// Seeks a row that has what `row` gives in its fixed columns, as far as the database can tell.
    /// [`Table::agrees_in_rust`] compares the rest.
    pub fn with_fixed(&mut self, table: &Table, row: RowIdx) -> &mut Self {
        for &column in &table.schema.fixed {
            let Some(value) = table.before(row, column) else { continue };
            match table.placed.get(&(row, column)) {
                _ if !table.schema.columns[column].is_sought() => {}
                Some(Placed::Only) if self.shape.columns.contains(&column) => {}
                Some(Placed::Only) => _ = self.same(column, value),
                _ => _ = self.same_case(column, value),
            }
        }
        self
    }

    /// Ends the description of one row, which `by` wants.
    pub fn add(&mut self, by: W) {
        if let Some(key) = Key::of_all(&self.values) {
            let at =
                self.groups.iter().position(|it| it.shape == self.shape).unwrap_or_else(|| {
                    let (shape, (values, entries, wanted_by)) =
                        (self.shape.clone(), Default::default());
                    self.groups.push(Alike { shape, values, entries, wanted_by });
                    self.groups.len() - 1
                });
            let Alike { values, entries, wanted_by, .. } = &mut self.groups[at];
            match entries.entry(key) {
                Entry::Occupied(known) => wanted_by[*known.get()].1.push(by),
                Entry::Vacant(new) => {
                    new.insert(wanted_by.len());
                    wanted_by.push((by, Vec::new()));
                    values.append(&mut self.values);
                }
            }
        }
        let Shape { columns, cased, nulls } = &mut self.shape;
        [columns, cased, nulls].into_iter().for_each(Vec::clear);
        self.values.clear();
    }

    /// All that want something.
    pub fn wanters(&self) -> impl Iterator<Item = W> {
        let entries = self.groups.iter().flat_map(|group| &group.wanted_by);
        entries.flat_map(|(first, later)| std::iter::once(first).chain(later)).copied()
    }
}
