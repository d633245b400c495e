//! One key is one row: the later mentions of a row are folded into the first.

use foldhash::HashMap;
use sea_orm::{ActiveValue, Value};

use super::{draft::Draft, index::Indexes};
use crate::{
    Error,
    graph::model::{ColumnIdx, Operation, Origin, Row, RowId, RowIdx, Table},
};

/// Leaves one mention to write each row, with the columns of all. After an error, the rows that the
/// graph had before are as they were.
pub(super) fn fold(draft: &mut Draft<'_>, by_key: &mut Indexes) -> Result<(), Error> {
    let (mut additions, mut inserts) =
        (HashMap::<(RowId, ColumnIdx), Value>::default(), Vec::new());
    let is_saved = |row: &Row| row.is_saved() && row.origin == Origin::Model;
    by_key.start_draft();
    // An id that has just been drawn cannot have been mentioned before.
    for RowId { table: at, row } in
        draft.mentions.iter().filter(|it| !it.has_fresh_id).map(|it| it.id)
    {
        let table = &mut draft.tables[at];
        if !is_saved(&table.rows[row]) {
            continue;
        }
        let index = by_key.on(at, &table.schema.key);
        index.catch_up(table, row, draft.first_arrival, |row| is_saved(&table.rows[row]));
        let Some(first) = index.take_in(table, row) else { continue };

        let is_new = table.rows[row].operation == Operation::Insert;
        // What a mention of a stored row has in a guarded column is compared, each by itself.
        let is_compared = |column| !is_new && table.schema.guarded().any(|it| it == column);
        for column in table
            .schema
            .columns
            .indices()
            .filter(|&it| !table.schema.key.contains(&it) && !is_compared(it))
        {
            let cell = (RowId { table: at, row: first }, column);
            let earlier = additions.get(&cell).cloned().map(ActiveValue::Set);
            let earlier = earlier.unwrap_or_else(|| table.models.get(first, column));
            let added = addition(earlier, table, (row, column), is_new)?;
            additions.extend(added.map(|value| (cell, value)));
        }
        inserts.extend(is_new.then_some(RowId { table: at, row: first }));
        table.rows[row].operation = Operation::Folded;
    }

    for ((RowId { table, row }, column), value) in additions {
        // The value comes from the same column of the same type of model, so it fits.
        draft.tables[table].set(row, column, value)?;
    }
    inserts.into_iter().for_each(|id| draft.tables.row_mut(id).operation = Operation::Insert);
    Ok(())
}

/// What a column of a later mention adds to the `earlier` state of that column. A value that is only
/// `Unchanged` counts if the row `is_new`, since an insert writes it.
pub(super) fn addition(
    earlier: ActiveValue<Value>,
    table: &Table,
    (row, column): (RowIdx, ColumnIdx),
    is_new: bool,
) -> Result<Option<Value>, Error> {
    match (earlier, table.models.get(row, column)) {
        (ActiveValue::Set(earlier), ActiveValue::Set(later)) if earlier != later => {
            Err(table.disagreement(row, column))
        }
        (ActiveValue::Set(_), _) => Ok(None),
        (_, ActiveValue::Set(value)) => Ok(Some(value)),
        (ActiveValue::NotSet, ActiveValue::Unchanged(value)) if is_new => Ok(Some(value)),
        _ => Ok(None),
    }
}
