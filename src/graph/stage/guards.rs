//! What the nesting of a draft means for versions and fixed columns.

use super::draft::{Draft, Mention};
use crate::graph::model::{IndexVec, MentionIdx, Path, Requests, RowId};

/// Adds to `requests` what the save must know of the draft to compare its rows.
pub(super) fn note_guards(draft: &Draft<'_>, requests: &mut Requests) {
    if !draft.tables.has_guards() {
        return;
    }
    let is_versioned = |it: &Mention| {
        it.exists && !it.is_reused() && draft.tables[it.id.table].schema.version.is_some()
    };
    // By mention, the nearest versioned row among itself and those that it is saved through.
    let mut nearest = IndexVec::<MentionIdx, Option<RowId>>::with_capacity(draft.mentions.len());
    for mention in &draft.mentions {
        let field = mention.field.map(|field| draft.fields[field]);
        let owning = field.filter(|field| match field.path {
            // A reused row is not moved, so it may belong to another owner.
            Some(Path::Children(key)) if mention.is_reused() => {
                mention.exists && draft.points_at(mention.id, key, draft.mentions[field.owner].id)
            }
            path => matches!(path, Some(Path::Children(_))),
        });
        let guard = owning.and_then(|field| nearest[field.owner]);
        requests.guarded_by.extend(guard.map(|guard| (mention.id, guard)));
        nearest.push(if is_versioned(mention) { Some(mention.id) } else { guard });

        let (table, row) = (&draft.tables[mention.id.table], mention.id.row);
        requests.sets_fixed |= mention.exists
            && (table.rows[row].is_misplaced
                || table.schema.fixed.iter().any(|&it| table.models.get(row, it).is_set()));
    }
    for link in &draft.links {
        requests
            .guarded_by
            .extend(nearest[link.ends[0]].map(|guard| (draft.mentions[link.mention].id, guard)));
    }
}
