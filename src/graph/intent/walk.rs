//! Taking nested models apart, depth first and without recursion: a chain may be millions deep.

use std::{any::Any, sync::Arc};

use super::draft::{Draft, Link, Pointer, SetField};
use crate::{
    Error,
    graph::model::{
        Content, FieldIdx, FieldKind, MentionIdx, ModelQueue, Origin, Path, RelationIdx, Relations,
        RowId, TableIdx, Tables,
    },
};

const UNSEEN_RELATION: &str = "it has a nested relation that `#[key_table]` has not seen; put the \
    attribute on its `Model`, list the field in `nested(..)`, or set the foreign key and add the \
    related rows on their own";

/// The models of one relation field that are still to be visited; or the roots.
struct Level {
    models: Box<dyn ModelQueue>,
    table: TableIdx,
    relations: Arc<Relations>,
    field: Option<FieldIdx>,
}

struct Walk<'a, 'b> {
    draft: &'a mut Draft<'b>,
    stack: Vec<Level>,
    /// The first error. The walk goes on, because dropping a deep model whole would recurse.
    error: Option<Error>,
}

/// Moves `roots`, which are models for `table`, into the draft. Gives their rows.
pub(super) fn walk(
    draft: &mut Draft<'_>,
    table: TableIdx,
    roots: Box<dyn ModelQueue>,
) -> Result<Vec<RowId>, Error> {
    let (relations, first_position) = (draft.tables.relations(table), draft.position);
    let stack = vec![Level { models: roots, table, relations, field: None }];
    let (mut walk, mut roots, mut contents) =
        (Walk { draft, stack, error: None }, Vec::new(), Vec::new());
    while let Some(level) = walk.stack.last_mut() {
        let Some(model) = level.models.peek() else {
            walk.stack.pop();
            continue;
        };
        let taken = level.relations.seen.iter().map(|relation| relation.field.take(model));
        contents.extend(
            level
                .relations
                .seen
                .indices()
                .zip(taken)
                .filter_map(|(at, content)| Some((at, content?))),
        );
        let has_unseen = level.relations.unseen.is_some_and(|unseen| (unseen.is_any_set)(model));
        let (table, field) = (level.table, level.field);
        level.models.move_next(&mut *walk.draft.tables[table].models);
        if field.is_none() {
            walk.draft.position = first_position + roots.len();
            roots.push(RowId { table, row: walk.draft.tables[table].rows.next_idx() });
        }

        let mention = walk.visit(table, field);
        if has_unseen {
            let row = walk.draft.mentions[mention].id.row;
            walk.error.get_or_insert_with(|| walk.draft.tables[table].refuse(row, UNSEEN_RELATION));
        }
        let depth = walk.stack.len();
        for (relation, content) in contents.drain(..) {
            walk.enter(mention, relation, content);
        }
        // The first field must be on top of the stack.
        walk.stack[depth..].reverse();
    }
    walk.error.map_or(Ok(roots), Err)
}

/// Drops all that is nested in `model`, a model for `table`.
pub(super) fn drop_nested(tables: &mut Tables<'_>, table: TableIdx, model: &mut dyn Any) {
    let mut take_fields = |table, model: &mut dyn Any| {
        let relations = tables.relations(table);
        let contents =
            relations.seen.iter().filter_map(|it| Some((it.field.take(model)?, it.target)));
        Vec::from_iter(
            contents.map(|(content, target)| (content.models, tables.of_entity(target()))),
        )
    };
    let mut stack = take_fields(table, model);
    while let Some((mut models, table)) = stack.pop() {
        while let Some(model) = models.peek() {
            stack.extend(take_fields(table, model));
            models.drop_next();
        }
    }
}

impl Walk<'_, '_> {
    /// Records the model that has just been appended to `table`, and how it hangs on its owner.
    fn visit(&mut self, table: TableIdx, field: Option<FieldIdx>) -> MentionIdx {
        let draft = &mut *self.draft;
        let mention = draft.mention(table, Origin::Model, field);
        let pointer =
            |holder, target, foreign_key| Pointer { holder, target: Some(target), foreign_key };
        if let Some(SetField { owner, path: Some(path), .. }) =
            field.map(|field| draft.fields[field])
        {
            match path {
                Path::Parent(key) => draft.upward.push(pointer(owner, mention, key)),
                Path::Children(key) => draft.downward.push(pointer(mention, owner, key)),
                Path::Links { own, other } => {
                    let junction = draft.tables.foreign_key(own).holder;
                    draft.tables[junction].models.push_new();
                    let constants =
                        [own, other].map(|key| draft.tables.foreign_key(key).constants());
                    for (column, value) in constants.concat() {
                        let table = &mut draft.tables[junction];
                        // If the value does not fit, the save finds that the link misses its condition.
                        table.models.set(table.rows.next_idx(), column, value);
                    }
                    let link = draft.mention(junction, Origin::Link, None);
                    draft
                        .downward
                        .extend([pointer(link, owner, own), pointer(link, mention, other)]);
                    draft.links.push(Link {
                        mention: link,
                        ends: [owner, mention],
                        foreign_keys: [own, other],
                    });
                }
            }
        }
        mention
    }

    /// Takes in what one relation field of `owner` held.
    fn enter(&mut self, owner: MentionIdx, relation: RelationIdx, mut content: Content) {
        let RowId { table, row } = self.draft.mentions[owner].id;
        let relations = self.draft.tables.relations(table);
        let described = &relations.seen[relation];
        let (kind, replaces) = (described.field.kind(), content.replaces);
        let is_empty = content.models.peek().is_none();
        let path = match (!is_empty || replaces).then(|| self.draft.tables.follow(table, relation))
        {
            Some(Ok(path)) => Some(path),
            Some(Err(error)) => {
                self.error.get_or_insert(error.at(self.draft.tables[table].position_of(&[row])));
                None
            }
            None => None,
        };
        // As in SeaORM, none means nothing for a `belongs_to` that is declared as `HasOne`.
        if let (Some(Path::Parent(foreign_key)), FieldKind::BelongsTo, true) =
            (path, kind, is_empty)
        {
            self.draft.upward.push(Pointer { holder: owner, target: None, foreign_key });
        }

        let field = Some(self.draft.fields.next_idx());
        self.draft.fields.push(SetField {
            owner,
            relation,
            kind,
            path,
            replaces,
            is_empty,
            is_outdated: false,
        });
        if !is_empty {
            let table = self.draft.tables.of_entity((described.target)());
            let relations = self.draft.tables.relations(table);
            self.stack.push(Level { models: content.models, table, relations, field });
        }
    }
}
