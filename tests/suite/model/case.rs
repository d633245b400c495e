//! One case: the stored rows, what a caller does with a graph, and what another writer does.

use std::collections::BTreeMap;

use super::{
    schema::{Field, Name, OnDelete, Row, State, table},
    writer::Step,
};

#[derive(Clone, Debug, Default)]
pub struct Case {
    pub stored: State,
    pub natural_keys: BTreeMap<Name, Match>,
    pub skips_unchanged: bool,
    /// What the graph is told of a refund's relation, in place of `Restrict`.
    pub declared: Option<OnDelete>,
    pub calls: Vec<Call>,
    pub ending: Ending,
    /// Whether the caller works in a transaction of its own, which has read every table.
    pub in_transaction: bool,
    /// The one transaction of another writer. It may be empty.
    pub writer: Vec<Step>,
    pub moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Match {
    Reuse,
    Upsert,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ending {
    #[default]
    Save,
    SaveWithChanges,
    /// The case has one `Merge`, whose model is saved by `save_graph`.
    SaveGraph,
}

/// When the other writer acts.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Moment {
    #[default]
    BeforeCalls,
    /// After this many statements of the save.
    InSave(usize),
}

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: Verb,
    /// One model, but for `MergeAll`.
    pub models: Vec<Model>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Merge,
    MergeAll,
    Add,
    Push,
    Update,
    Delete,
    CascadeDelete,
}

/// An `ActiveModelEx` of any entity.
#[derive(Clone, Debug)]
pub struct Model {
    pub table: Name,
    pub set: Row,
    pub unchanged: Row,
    pub fields: Vec<Held>,
}

/// A relation field that is set. A `belongs_to` or a `has_one` holds one model, or none.
#[derive(Clone, Debug)]
pub struct Held {
    pub field: &'static Field,
    pub replaces: bool,
    pub models: Vec<Model>,
}

impl Model {
    /// The columns that have a value, in either state.
    pub fn given(&self) -> Row {
        self.set.iter().chain(&self.unchanged).map(|(&column, &value)| (column, value)).collect()
    }

    /// Whether a column outside the key is `Unchanged`.
    pub fn is_loaded(&self) -> bool {
        let columns = table(self.table).columns;
        columns.iter().all(|column| self.given().contains_key(column))
            && columns.iter().any(|column| self.unchanged.contains_key(column))
    }

    pub fn has_unchanged_key(&self) -> bool {
        table(self.table).key.iter().all(|column| self.unchanged.contains_key(column))
    }
}
