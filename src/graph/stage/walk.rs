//! Taking nested models apart, depth first and without recursion: a chain may be millions deep.

use std::sync::Arc;

use super::{
    draft::{Draft, Pointer},
    only_children::OnlyChild,
};
use crate::{
    Error,
    graph::model::{Content, FieldKind, ModelQueue, Origin, Path, Relations, RowId},
};

const UNSEEN_RELATION: &str = "it has a nested relation that `#[key_table]` has not seen; put the \
    attribute on its `Model`, list the field in `nested(..)`, or set the foreign key and add the \
    related rows on their own";

/// The models of one relation field that are still to be visited; or the roots.
struct Level {
    models: Box<dyn ModelQueue>,
    table: usize,
    relations: Arc<Relations>,
    owner: Option<Owner>,
}

/// The mention that owns a relation field, and the way from it.
#[derive(Clone, Copy)]
struct Owner {
    mention: usize,
    relation: usize,
    kind: FieldKind,
    path: Path,
}

struct Walk<'a, 'b> {
    draft: &'a mut Draft<'b>,
    stack: Vec<Level>,
    /// The first error. The walk goes on, because dropping a deep model whole would recurse.
    error: Option<Error>,
}

/// Moves `roots`, which are models for `table`, into the draft. Gives their mentions.
pub(super) fn walk(
    draft: &mut Draft<'_>,
    table: usize,
    roots: Box<dyn ModelQueue>,
) -> Result<Vec<usize>, Error> {
    let relations = draft.tables.relations(table);
    let stack = vec![Level { models: roots, table, relations, owner: None }];
    let (mut walk, mut roots) = (Walk { draft, stack, error: None }, Vec::new());
    let first_position = walk.draft.position;
    let mut fields = Vec::new();
    while let Some(level) = walk.stack.last_mut() {
        if level.models.is_empty() {
            walk.stack.pop();
            continue;
        }
        let mut has_unseen = false;
        if let Some(model) = level.models.peek_nested() {
            let contents = level.relations.seen.iter().map(|relation| relation.field.take(model));
            fields.extend(contents.enumerate().filter_map(|(at, content)| Some((at, content?))));
            has_unseen = level.relations.unseen.is_some_and(|unseen| (unseen.is_any_set)(model));
        }
        let (table, owner) = (level.table, level.owner);
        level.models.move_next(&mut *walk.draft.tables[table].models);
        if owner.is_none() && walk.stack.len() == 1 {
            walk.draft.position = first_position + roots.len();
            roots.push(walk.draft.mentions.len());
        }
        let mention = walk.visit(table, owner);
        if has_unseen {
            walk.refuse(mention, UNSEEN_RELATION.into());
        }
        let depth = walk.stack.len();
        for (relation, content) in fields.drain(..) {
            walk.enter(mention, relation, content);
        }
        // The first field must be on top of the stack.
        walk.stack[depth..].reverse();
    }
    walk.error.map_or(Ok(roots), Err)
}

impl Walk<'_, '_> {
    /// Records the model that has just been appended to `table`, and how it hangs on its owner.
    fn visit(&mut self, table: usize, owner: Option<Owner>) -> usize {
        let draft = &mut *self.draft;
        let mention = draft.mention(table, Origin::Model);
        let pointer =
            |holder, target, foreign_key| Pointer { holder, target: Some(target), foreign_key };
        match owner.map(|owner| (owner.mention, owner.path)) {
            None => {}
            Some((owner, Path::ToParent(key))) => draft.upward.push(pointer(owner, mention, key)),
            Some((owner, Path::ToChildren(key))) => {
                draft.downward.push(pointer(mention, owner, key))
            }
            Some((owner, Path::ToLinks { own, other })) => {
                let junction = draft.tables.foreign_key(own).holder;
                draft.tables[junction].models.push_new();
                let link = draft.mention(junction, Origin::Link);
                draft.downward.extend([pointer(link, owner, own), pointer(link, mention, other)]);
                if !draft.junctions.contains(&[own, other]) {
                    draft.junctions.push([own, other]);
                }
                if draft.mentions[owner].exists && draft.mentions[mention].exists {
                    draft.unsure_links.push((draft.mentions[link].id, [own, other]));
                }
            }
        }
        if let Some(Owner {
            mention: owner,
            relation,
            kind: FieldKind::HasOne,
            path: Path::ToChildren(foreign_key),
        }) = owner
        {
            let (child, owner) = (&draft.mentions[mention], &draft.mentions[owner]);
            let only = OnlyChild { child: child.id, owner: owner.id, relation, foreign_key };
            draft.only_children.push(only);
            if owner.exists && !child.exists {
                draft.replacing_children.push(only);
            }
        }
        let (row, rows) = (draft.mentions[mention].id.row, &draft.tables[table]);
        if draft.mentions[mention].exists
            && (0..rows.schema.columns.len()).any(|column| rows.sets(row, column))
        {
            let problem = "a row whose key is `Unchanged` exists already, so its `Set` columns are \
                           an update; update it on its own";
            self.refuse(mention, problem.into());
        }
        mention
    }

    /// Takes in what one relation field of `owner` held.
    fn enter(&mut self, owner: usize, relation: usize, Content { models, replaces }: Content) {
        if models.is_empty() && !replaces {
            return;
        }
        let RowId { table, row } = self.draft.mentions[owner].id;
        let relations = self.draft.tables.relations(table);
        let field = &relations.seen[relation];
        let (name, kind) = (field.name, field.field.kind());
        let path = self.draft.tables.follow(table, relation).map_err(|error| {
            self.error.get_or_insert(error.at(self.draft.tables[table].position_of(&[row])));
        });
        match (path, kind) {
            (Ok(Path::ToParent(foreign_key)), FieldKind::BelongsTo) if models.is_empty() => {
                self.draft.upward.push(Pointer { holder: owner, target: None, foreign_key });
            }
            // As in SeaORM, none means nothing for a `belongs_to` that is declared as `HasOne`.
            (Ok(Path::ToParent(_)) | Err(()), _) => {}
            (_, FieldKind::HasMany) if replaces => {
                self.refuse(
                    owner,
                    format!("`{name}` is a `Replace`, which deletes rows; use `Append`"),
                );
            }
            _ if models.is_empty() && self.draft.mentions[owner].exists => {
                self.refuse(
                    owner,
                    format!("`{name}` set to none would delete a row; delete it on its own"),
                );
            }
            _ => {}
        }
        let table = self.draft.tables.of_entity((field.target)());
        let relations = self.draft.tables.relations(table);
        let owner = path.ok().map(|path| Owner { mention: owner, relation, kind, path });
        self.stack.push(Level { models, table, relations, owner });
    }

    fn refuse(&mut self, mention: usize, problem: String) {
        let RowId { table, row } = self.draft.mentions[mention].id;
        self.error.get_or_insert_with(|| self.draft.tables[table].refuse(row, problem));
    }
}
