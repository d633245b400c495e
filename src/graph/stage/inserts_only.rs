//! What `add` refuses: all that would change a stored row.

use super::draft::Draft;
use crate::{
    Error,
    graph::{
        connection::Connection,
        dialect::{Lock, Output},
        model::{FieldKind, MentionIdx, Operation, Path, Requests, by_relation},
        read::{Database, links::skip_stored_links, stored_children},
    },
};

/// Refuses the edits in a draft whose foreign keys are filled in. It makes the reads of `requests` now, so
/// that the graph's rows are known when `add` returns.
pub(super) async fn refuse_edits(
    draft: &mut Draft<'_>,
    requests: &mut Requests,
    db: Connection<'_>,
) -> Result<(), Error> {
    if !draft.mentions.iter().any(|it| it.exists) && !draft.fields.iter().any(|it| it.replaces) {
        return Ok(());
    }
    if let Some((mention, problem)) = removal(draft).or_else(|| update(draft)) {
        let id = draft.mentions[mention].id;
        return Err(draft.tables[id.table].refuse(id.row, problem));
    }
    if !requests.needs_reads() {
        return Ok(());
    }
    let (tables, database) = (&mut *draft.tables, &mut Database::new(db));
    requests.added_links = std::mem::take(&mut requests.unsure_links);
    skip_stored_links(tables, &requests.added_links, Lock::None, database).await?;
    for ((table, relation), owners) in by_relation(&std::mem::take(&mut requests.replacements)) {
        let Path::Children(key) = tables.follow(table, relation)? else { continue };
        let key = tables.foreign_key(key).clone();
        if let Some(child) =
            stored_children(tables, &key, &owners, (Output::Keys, Lock::None), database)
                .await?
                .first()
        {
            let name = tables.relations(table).seen[relation].name;
            let problem = format!(
                "`{name}` has a stored row, which a new one would replace; use `merge` and `save`"
            );
            return Err(tables[table].refuse(child.owner.row, problem));
        }
    }
    Ok(())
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
    let mention =
        draft.mentions.position(|it| draft.tables.row(it.id).operation == Operation::Update)?;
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
