//! How many rows go in a statement.
//!
//! Each statement is a round trip, so there should be few. But the driver keeps the last hundred
//! statement texts prepared on every connection, at kilobytes per row, and a text that lists its rows
//! is another for each number of rows. So large statements come in only a few sizes.

use sea_orm::Value;

use crate::graph::model::Column;

/// What one statement may carry.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    pub binds: usize,
    pub bytes: usize,
    /// The bytes above which the server would close the connection, where that is known.
    pub packet: Option<usize>,
    /// The rows in a statement that finds them by key.
    pub keys: usize,
    /// What a value is, if the driver would panic on it.
    pub unbindable: fn(&Value, &Column) -> Option<&'static str>,
}

/// The most bytes in a statement on any engine, to bound the memory of its copies.
pub(crate) const MOST_BYTES: usize = 32 << 20;

/// The values that one cell may bind: a `save_as` of the user's can add a few of its own.
pub(crate) const BINDS_PER_EXPRESSION: usize = 3;

/// Small statements fit the processor's caches, so they are doubled only until there are this few.
const FEW_STATEMENTS: usize = 5;
const ROWS_PER_INSERT: usize = 2000;
const KEYS_PER_STATEMENT: usize = 900;

/// The most rows in a statement of an insert of `total` rows.
pub(crate) fn rows_per_insert(total: usize) -> usize {
    match total.div_ceil(ROWS_PER_INSERT) {
        ..=FEW_STATEMENTS => ROWS_PER_INSERT,
        // Rounding can make three statements of the last, so only two others are left.
        many => ROWS_PER_INSERT * many.div_ceil(2).next_power_of_two(),
    }
}

/// The most rows in a statement that finds `total` rows by key.
pub(crate) fn keys_per_statement(total: usize, width: usize, limits: Limits) -> usize {
    // Bare keys go in a plain list, which is much lighter than rows to join with.
    let base = if width == 1 { 4 * KEYS_PER_STATEMENT } else { KEYS_PER_STATEMENT };
    (base * total.div_ceil(base * FEW_STATEMENTS).next_power_of_two()).min(limits.keys)
}

/// How many of `rows` to insert now, so that the statement has one of the few sizes.
pub(crate) fn round_down(rows: usize, total: usize, width: usize, limits: Limits) -> usize {
    // An insert so large that the limit alone cuts it many times is spared a further round trip.
    if total <= 50 || total * width > FEW_STATEMENTS * limits.binds {
        return rows;
    }
    match rows {
        1000.. => rows / 1000 * 1000,
        100.. => rows / 100 * 100,
        10.. if rows * width > 400 => rows / 10 * 10,
        _ => rows,
    }
}

/// The size that a list of `keys` is padded to. Unlike an insert, it can hold rows that match nothing.
pub(crate) fn round_up(keys: usize) -> usize {
    match keys {
        ..=16 => keys,
        17..=512 => keys.next_power_of_two(),
        _ => KEYS_PER_STATEMENT * keys.div_ceil(KEYS_PER_STATEMENT).next_power_of_two(),
    }
}
