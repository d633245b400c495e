//! One mention of a row, and what the caller asks of it.

use std::{
    ops::{Deref, DerefMut},
    sync::Arc,
};

use super::indexes::{IndexVec, ListIdx, RowIdx, TableIdx};

/// One mention of a row. Its columns are in the table's models, at the same index.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Row {
    /// A save never changes this.
    pub want: Want,
    pub origin: Origin,
    /// Its number among the rows of all tables.
    pub arrival: usize,
    /// Which of the models that were handed to the graph brought it.
    pub position: usize,
    /// Another mention of the same row, which has taken over the columns that this one sets.
    pub repeats: Option<RowIdx>,
    /// The list that holds this child or link.
    pub list: Option<ListIdx>,
    /// Whether it is in a relation field of another model.
    pub is_nested: bool,
    /// Whether its `Set` foreign key takes it out of its list.
    pub has_left: bool,
    /// For a row with no tenant column, the mention whose tenant it has.
    pub tenant_from: Option<RowId>,
    /// Whether this crate has given it its id.
    pub has_drawn_id: bool,
    /// Whether a natural key has decided which row it is, stored or new.
    pub has_natural_key: bool,
    /// Whether it has given the mention that it repeats a column which that lacked.
    pub adds_columns: bool,
    /// How a natural key has found it in the database, if one has.
    pub found: Option<Found>,
    pub as_found: AsFound,
    /// Whether it is a link between two rows that exist, so that it may be stored too.
    pub may_be_stored: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Want {
    Insert,
    /// Of the columns that are `Set`.
    Update,
    Delete,
    /// A delete that takes along what hangs on the row.
    Cascade,
    /// Nothing for the row itself, which is stored or is a new row of the graph.
    Point,
}

impl Want {
    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::Cascade)
    }
}

/// What a save writes for a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    /// Of the columns that are `Set`.
    Update,
    Delete,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Found {
    Reused,
    Upserted,
}

/// How a mention compares with the row that a natural key has found for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum AsFound {
    Same,
    Different,
    /// No natural key has found it, or a value differs only in a form that the database may not keep.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// It is one of the caller's models.
    Model,
    /// It is the junction row for an entry in a many-to-many field.
    Link,
    /// It is the owner of a part that is written by itself.
    Owner,
    /// It is a stored child that a `Replace` or a `has_one` does not list.
    LeftOut,
    /// It is a stored child of a deleted row.
    Cascaded,
    /// It is a junction row that goes with a deleted row. As in SeaORM, it gets no hooks.
    CascadedLink,
}

impl Row {
    pub fn new(want: Want, origin: Origin, arrival: usize, position: usize) -> Self {
        Self {
            want,
            origin,
            arrival,
            position,
            repeats: None,
            list: None,
            is_nested: false,
            has_left: false,
            tenant_from: None,
            has_drawn_id: false,
            has_natural_key: false,
            adds_columns: false,
            found: None,
            as_found: AsFound::Unknown,
            may_be_stored: false,
        }
    }

    /// What this mention asks for in the name of all mentions of its row.
    pub fn request(&self) -> Want {
        if self.repeats.is_some() { Want::Point } else { self.want }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowId {
    pub table: TableIdx,
    pub row: RowIdx,
}

/// The mentions of one table. A save shares them with its graph, unless it must add one or change one.
#[derive(Clone, Default)]
pub(crate) struct Rows(Arc<IndexVec<RowIdx, Row>>);

impl Deref for Rows {
    type Target = IndexVec<RowIdx, Row>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Rows {
    fn deref_mut(&mut self) -> &mut Self::Target {
        Arc::make_mut(&mut self.0)
    }
}
