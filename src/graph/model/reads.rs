//! What a decision asks to have read.

use sea_orm::Value;

use super::{
    foreign_key::ForeignKey,
    indexes::{ColumnIdx, RowIdx, TableIdx},
    key::Key,
    row::RowId,
    snapshot::Image,
};

/// What a look-up asks for the rows that it finds, from the weakest to the strongest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Lock {
    #[default]
    None,
    /// To see them as they are committed now. An engine that reads a snapshot takes a lock for that.
    Latest,
    /// That nobody else changes them.
    ForUpdate,
    /// Also that nobody points another row at them.
    ForDelete,
}

/// What a look-up reads of each row that it finds, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Output {
    Nothing,
    Keys,
    Rows,
}

/// What a save needs of some stored rows of one table, which the graph names by their keys.
#[derive(Clone, Default)]
pub(crate) struct Need {
    pub rows: Vec<RowIdx>,
    pub lock: Lock,
    /// `None` if they are only locked.
    pub output: Option<Output>,
}

impl Need {
    pub fn add(&mut self, row: RowIdx, lock: Lock, output: Option<Output>) {
        self.rows.push(row);
        (self.lock, self.output) = (self.lock.max(lock), self.output.max(output));
    }
}

/// A search for the stored rows that point at `owners` by `key`.
pub(crate) struct Search {
    pub key: std::sync::Arc<ForeignKey>,
    pub owners: Vec<RowIdx>,
    pub output: Output,
    /// Whether the owners are deleted. Else a list of theirs is replaced.
    pub is_cascade: bool,
    /// The lock for those that are then removed.
    pub lock: Lock,
}

/// A stored row that a [`Search`] has found.
pub(crate) struct Child {
    pub owner: RowId,
    pub key: Key,
    pub image: Image,
    pub is_held: bool,
}

/// The claim that a foreign key of `row` leads to a row of its own tenant.
#[derive(Clone)]
pub(crate) struct Claim {
    pub row: RowId,
    /// For a message: a column of that foreign key, and the row that it names.
    pub column: ColumnIdx,
    pub named: (TableIdx, Option<Key>),
    /// What names the row to look at next. For a part, its owner is then looked at.
    pub values: Vec<Value>,
    /// Whether `row` is a part of that row and is written, which a shared row does not allow to just anyone.
    pub is_written_through: bool,
    /// The tenant of `row`, once it is known.
    pub tenant: Option<Value>,
}
