//! One key is one row: the later mentions of a row are folded into the first.

use foldhash::HashMap;
use sea_orm::{ActiveValue, Value};

use super::{
    draft::{Draft, Matching},
    index::Indexes,
    natural::NaturalKeys,
};
use crate::{
    Error,
    graph::model::{ColumnIdx, Origin, Placed, Row, RowId, Want},
};

/// Leaves one mention to write each row, with the columns of all. After an error, the rows that the
/// graph had before are as they were.
pub(super) fn fold(
    draft: &mut Draft<'_>,
    by_key: &mut Indexes,
    natural_keys: &NaturalKeys,
) -> Result<(), Error> {
    let (mut additions, mut folded) = (HashMap::<(RowId, ColumnIdx), Value>::default(), Vec::new());
    let is_saved = |row: &Row| {
        matches!(row.request(), Want::Insert | Want::Update) && row.origin == Origin::Model
    };
    by_key.start_draft();
    // An id that has just been drawn cannot have been mentioned before.
    for mention in draft.mentions.iter().filter(|it| !it.has_fresh_id) {
        let RowId { table: at, row } = mention.id;
        let table = &mut draft.tables[at];
        if !is_saved(&table.rows[row]) {
            continue;
        }
        let index = by_key.on(at, &table.schema.key);
        index.catch_up(table, row, draft.first_arrival, |row| is_saved(&table.rows[row]));
        let Some(first) = index.take_in(table, row) else { continue };

        let schema = table.schema.clone();
        let is_new = table.rows[row].want == Want::Insert;
        let naming = match (mention.matching, natural_keys.by_entity.get(&table.schema.entity)) {
            (Matching::Upserted | Matching::Repeated, Some(natural)) => &natural.columns,
            _ => &schema.key,
        };
        // What a mention of a stored row has in a guarded column is compared, each by itself.
        let is_compared = |column| !is_new && schema.guarded().any(|it| it == column);
        for column in
            schema.columns.indices().filter(|&it| !schema.key.contains(&it) && !is_compared(it))
        {
            let cell = (RowId { table: at, row: first }, column);
            let earlier = additions.get(&cell).cloned().map(ActiveValue::Set);
            let earlier = earlier.unwrap_or_else(|| table.models.get(first, column));
            let added = table.addition(earlier, (row, column), is_new, naming)?;
            table.rows[row].adds_columns |= added.is_some();
            additions.extend(added.map(|value| (cell, value)));
        }
        folded.push((RowId { table: at, row: first }, table.rows[row]));
        table.rows[row].repeats = Some(first);
    }

    for ((RowId { table, row }, column), value) in additions {
        // The value comes from the same column of the same type of model, so it fits.
        draft.tables[table].set(row, column, value)?;
        if draft.tables[table].rows[row].want == Want::Update {
            draft.tables[table].placed.insert((row, column), Placed::Folded);
        }
    }
    for (first, later) in folded {
        let first = draft.tables.row_mut(first);
        first.as_found = first.as_found.max(later.as_found);
        if later.want == Want::Insert {
            first.want = Want::Insert;
        }
    }
    Ok(())
}
