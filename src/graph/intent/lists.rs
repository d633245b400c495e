//! The lists of a draft: who is in them, and whether two of them contradict each other.

use foldhash::{HashMap, HashSet};

use super::draft::{Call, Draft, SetField};
use crate::{
    Error,
    graph::model::{
        FieldIdx, FieldKind, IndexVec, Key, List, ListIdx, Path, RelationIdx, RowId, RowIdx,
        TableIdx, Tables, Want,
    },
};

/// The first `Replace` for each field of each row.
pub(super) type Replaces = HashMap<(TableIdx, RelationIdx, Key), Members>;

/// A list, and the rows of their table between which all its members are.
#[derive(Clone)]
pub(super) struct Members {
    list: ListIdx,
    rows: std::ops::Range<usize>,
}

/// Adds the draft's lists to those of the graph, and tells each row which list it is in. Its foreign keys must
/// be filled in. Gives the `Replace` lists that are not among the `earlier` ones.
pub(super) fn add_lists(draft: &mut Draft<'_>, earlier: &Replaces) -> Result<Replaces, Error> {
    let mut replaces: IndexVec<FieldIdx, _> = draft
        .fields
        .iter()
        .map(|field| field.replaces && draft.mentions[field.owner].exists)
        .collect();
    for (child, field, key) in draft.only_children() {
        // A child that points at its owner already is the one that the `has_one` holds.
        let columns = &draft.tables.foreign_key(key).columns;
        replaces[field] &=
            !child.exists || draft.tables[child.id.table].changes_any(child.id.row, columns);
    }
    let (lists, only_adds) = (draft.tables.lists.to_mut(), draft.call == Call::Add);
    let list = |(field, replaces): (&SetField, bool)| {
        let path = field.path.filter(|path| !matches!(path, Path::Parent(_)))?;
        let (owner, relation) = (draft.mentions[field.owner].id, field.relation);
        lists.push(List {
            owner,
            relation,
            path,
            replaces,
            is_exclusive: field.replaces,
            only_adds,
        });
        Some(Members { list: ListIdx::new(lists.len() - 1), rows: 0..0 })
    };
    let mut lists: IndexVec<FieldIdx, _> = draft.fields.iter().zip(replaces).map(list).collect();
    let mut join = |tables: &mut Tables<'_>, id: RowId, field: FieldIdx| {
        if let Some(Members { list, rows }) = &mut lists[field] {
            tables.row_mut(id).list = Some(*list);
            *rows = if rows.end == 0 { id.row.index() } else { rows.start }..id.row.index() + 1;
        }
    };

    for mention in draft.mentions.iter().filter(|it| !it.is_of_another_kind) {
        let Some(field) = mention.field else { continue };
        let row = draft.tables.row_mut(mention.id);
        (row.is_nested, row.has_left) = (true, mention.has_left);
        if let SetField { owner, path: Some(Path::Children(key)), .. } = draft.fields[field]
            // A reused row is not moved, so it may belong to another owner.
            && (!mention.is_reused() || (mention.exists && draft.points_at(mention.id, key, draft.mentions[owner].id)))
        {
            join(draft.tables, mention.id, field);
        }
    }
    for link in &draft.links {
        let id = draft.mentions[link.mention].id;
        if let Some(field) =
            draft.mentions[link.ends[1]].field.filter(|_| draft.tables.row(id).want == Want::Insert)
        {
            join(draft.tables, id, field);
            draft.tables.row_mut(id).may_be_stored =
                link.ends.iter().all(|&end| draft.mentions[end].exists);
        }
    }

    let mut added = Replaces::default();
    for (field, members) in draft
        .fields
        .iter()
        .zip(lists)
        .filter(|(it, _)| it.replaces && it.kind == FieldKind::HasMany)
    {
        let RowId { table, row } = draft.mentions[field.owner].id;
        let Some((members, key)) = members.zip(draft.tables[table].key(row)) else { continue };
        let name = (table, field.relation, key);
        match earlier.get(&name).or_else(|| added.get(&name)) {
            None => _ = added.insert(name, members),
            Some(first)
                if keys_of(draft.tables, first)
                    .is_some_and(|it| Some(it) == keys_of(draft.tables, &members)) => {}
            Some(_) => {
                return Err(draft
                    .tables
                    .different_lists(&draft.tables.lists[members.list.index()]));
            }
        }
    }
    Ok(added)
}

/// What names each member of a list. Only the save can tell whether two spellings are one row.
fn keys_of(tables: &Tables<'_>, Members { list, rows }: &Members) -> Option<HashSet<Key>> {
    let (Path::Children(key) | Path::Parent(key) | Path::Links { own: key, .. }) =
        tables.lists[list.index()].path;
    let ids = rows
        .clone()
        .map(|row| RowId { table: tables.foreign_key(key).holder, row: RowIdx::new(row) });
    let members = ids.filter(|&id| tables.row(id).list == Some(*list));
    members.map(|id| tables.member_key(id).map(Key::loosened)).collect()
}
