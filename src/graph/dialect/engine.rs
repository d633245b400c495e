//! What an engine can do, as constants. Each engine's file has its own.

use sea_orm::sea_query::JoinType;

use crate::graph::model::Column;

pub(crate) struct Engine {
    /// In the graph's own transaction.
    pub knots: Knots,
    pub knots_in_callers_transaction: Knots,
    pub returns_updated_rows: bool,
    /// Whether rows are locked one by one, so that two transactions can deadlock on them.
    pub locks_rows: bool,
    /// Whether a statement locks rows in the order in which it joins them to the given rows. Then a
    /// look-up that locks cannot be a plain list of keys, which has no order.
    pub locks_as_it_joins: bool,
    /// Whether plain reads see the snapshot of the transaction's first, at the default isolation level.
    pub reads_a_snapshot: bool,
    /// Whether an update may set a column of a time type unasked, by `ON UPDATE CURRENT_TIMESTAMP`.
    pub stamps_updates: bool,
    /// Whether a time is stored with its offset, so that one instant has many stored forms.
    pub stores_offsets: bool,
    /// Whether a decimal column with no declared scale keeps that of its value, so that 0.5 is not 0.500.
    pub stores_scales: bool,
    /// The join from the given rows to the table that they are looked up in.
    pub join: JoinType,
}

impl Engine {
    /// Whether two values of `column` that are equal in Rust may be stored differently.
    pub fn stores_form_of(&self, column: &Column) -> bool {
        column.is_float()
            || (self.stores_offsets && column.has_offset())
            || (self.stores_scales && column.has_free_scale())
    }
}

/// How an engine stores a knot: a cycle of rows with no nullable foreign key.
#[derive(Clone, Copy)]
pub(crate) enum Knots {
    /// By [`Dialect::insert_at_once`](super::Dialect::insert_at_once).
    InOneStatement,
    /// Table by table, after this statement has put the checks off until the commit.
    After(&'static str),
    /// It cannot. The text completes "a cycle with no nullable link, which …".
    Refused(&'static str),
}
