//! What `add` refuses: all that would change a stored row.

use super::draft::Draft;
use crate::{
    Error,
    graph::model::{FieldKind, MentionIdx, Path, Want},
};

/// Refuses the edits in a draft whose foreign keys are filled in.
pub(super) fn refuse_edits(draft: &Draft<'_>) -> Result<(), Error> {
    let Some((mention, problem)) = removal(draft).or_else(|| update(draft)) else { return Ok(()) };
    let id = draft.mentions[mention].id;
    Err(draft.tables[id.table].refuse(id.row, problem))
}

/// The owner of a field that would remove rows, and why that is refused.
fn removal(draft: &Draft<'_>) -> Option<(MentionIdx, String)> {
    let mut replacing = draft
        .fields
        .iter()
        .filter(|it| it.replaces && !matches!(it.path, None | Some(Path::Parent(_))));
    replacing.find_map(|field| {
        let owner = &draft.mentions[field.owner];
        let problem = match field.kind {
            FieldKind::HasMany => {
                "is a `Replace`, which deletes rows; use `merge` and `save`, or `Append`"
            }
            _ if field.is_empty && owner.exists => {
                "set to none would delete a row; use `merge` and `save`"
            }
            _ => return None,
        };
        let name = draft.tables.relations(owner.id.table).seen[field.relation].name;
        Some((field.owner, format!("`{name}` {problem}")))
    })
}

/// A mention that would update its row, and why that is refused.
fn update(draft: &Draft<'_>) -> Option<(MentionIdx, String)> {
    let mention = draft.mentions.position(|it| draft.tables.row(it.id).want == Want::Update)?;
    let (id, pointers) = (draft.mentions[mention].id, draft.upward.iter().chain(&draft.downward));
    let mut linking = pointers
        .filter(|it| it.holder == mention)
        .flat_map(|it| &draft.tables.foreign_key(it.foreign_key).columns);
    let table = &draft.tables[id.table];
    let problem = match linking.find(|&&column| table.changes(id.row, column)) {
        Some(&column) => format!(
            "linking a row that exists would update its `{}`",
            table.schema.columns[column].name
        ),
        None => "a row whose key is `Unchanged` exists already, so its `Set` columns are an update"
            .into(),
    };
    Some((mention, problem + "; use `merge` and `save`"))
}
