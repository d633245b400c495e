//! Taking a nested model apart, depth first and without recursion.

use std::{marker::PhantomData, sync::Arc, vec};

use sea_orm::{ActiveModelTrait, EntityTrait};

use super::{
    field::{Content, Field, Holder, has_relations},
    node::Node,
    route::{Junction, Route, Target, Way},
};
use crate::{
    Error,
    graph::{schema::ForeignKey, table::Row},
};

/// An entity whose nested models can be taken apart.
pub trait Splits:
    EntityTrait<ActiveModel: Row + From<Self::ActiveModelEx>, ActiveModelEx: Send + 'static>
{
}

impl<E: EntityTrait<ActiveModel: Row + From<E::ActiveModelEx>, ActiveModelEx: Send + 'static>>
    Splits for E
{
}

/// A foreign key of the row `holder`, which is to point at `target`, or at nothing.
pub(super) struct Tie {
    pub holder: usize,
    pub target: Option<usize>,
    pub key: Arc<ForeignKey>,
}

#[derive(Default)]
pub(super) struct Walk {
    /// The rows, the root first.
    pub nodes: Vec<Node>,
    /// The ties from a row to one nested inside it.
    pub upward: Vec<Tie>,
    /// The ties from a row to the one that it is nested in, and those of junction rows.
    pub downward: Vec<Tie>,
    /// Junction rows between two rows that exist, with their two foreign keys.
    pub maybe_stored: Vec<(usize, [Arc<ForeignKey>; 2])>,
    /// The fields of the row at hand.
    found: Vec<Box<dyn Pending>>,
    /// The first error. The walk goes on, because dropping a deep model whole would recurse.
    error: Option<Error>,
}

impl Walk {
    pub fn run<E: Splits>(root: E::ActiveModelEx, target: Target<E>) -> Result<Self, Error> {
        let mut walk = Self::default();
        walk.visit(root, target);
        let mut stack = Vec::new();
        loop {
            stack.extend(walk.found.drain(..).rev());
            let Some(field) = stack.last_mut() else { break };
            if !field.visit_next(&mut walk) {
                stack.pop();
            }
        }
        walk.error.take().map_or(Ok(walk), Err)
    }

    fn visit<E: Splits>(&mut self, mut model: E::ActiveModelEx, target: Target<E>) -> usize {
        let at = self.nodes.len();
        let mut fields = Fields { walk: self, at, deletes: None, entity: PhantomData };
        (target.walker)(&mut model, &mut fields);
        let deletes = fields.deletes;
        self.push(Node::new(E::ActiveModel::from(model), target.keyer));
        if let Some(field) = deletes.filter(|_| self.nodes.get(at).is_some_and(|node| node.exists))
        {
            self.refuse::<E>(format!(
                "`{field}` set to none would delete a row; delete it on its own"
            ));
        }
        at
    }

    fn push(&mut self, node: Result<Node, Error>) {
        match node {
            Ok(node) => self.nodes.push(node),
            Err(error) => drop(self.error.get_or_insert(error)),
        }
    }

    fn refuse<E: EntityTrait>(&mut self, problem: String) {
        self.error.get_or_insert(Error::inexpressible(E::default().table_name(), problem));
    }
}

/// Receives the relation fields of one row of `E`.
pub struct Fields<'a, E> {
    walk: &'a mut Walk,
    at: usize,
    /// A field that deletes the related row, if this one exists.
    deletes: Option<&'static str>,
    entity: PhantomData<E>,
}

impl<E: EntityTrait> Fields<'_, E> {
    /// Takes the content of the field `name`.
    pub fn follow<R: Splits, F: Field<R>>(
        &mut self,
        name: &'static str,
        field: &mut F,
        target: impl FnOnce() -> Target<R>,
        route: impl FnOnce() -> Route,
    ) {
        let models = match field.take_content() {
            Content::Nothing => return,
            Content::Clear => Vec::new(),
            Content::Link(models) => models,
            Content::Replace(models) => {
                let problem = format!("`{name}` is a `Replace`, which deletes rows; use `Append`");
                self.walk.refuse::<E>(problem);
                models
            }
        };
        let bond = match route().0 {
            Ok(Way::Direct { key, starts_at_holder }) => {
                let owner_holds =
                    F::HOLDER == Holder::Owner || (F::HOLDER == Holder::Either && starts_at_holder);
                let key = Arc::new(key);
                if owner_holds { Bond::Upward(key) } else { Bond::Downward(key) }
            }
            Ok(Way::Via(keys, junction)) => Bond::Via(keys.map(Arc::new), junction),
            Err(problem) => {
                self.walk.refuse::<E>(format!("`{name}` {problem}"));
                Bond::Refused
            }
        };
        match bond {
            // As in SeaORM, none means nothing for a `belongs_to` that is declared as `HasOne`.
            Bond::Upward(_) if models.is_empty() && F::HOLDER == Holder::Either => {}
            Bond::Upward(key) if models.is_empty() => {
                self.walk.upward.push(Tie { holder: self.at, target: None, key })
            }
            _ if models.is_empty() => self.deletes = Some(name),
            bond => {
                self.walk.nodes.reserve(models.len() + 1);
                self.walk.downward.reserve(models.len());
                let related =
                    Related { owner: self.at, bond, models: models.into_iter(), target: target() };
                self.walk.found.push(Box::new(related));
            }
        }
    }

    /// Refuses `model` if it has relations left, which nobody has said how to follow.
    pub fn refuse_others(&mut self, model: &(impl ActiveModelTrait + PartialEq)) {
        if has_relations(model) {
            let problem = "it has a nested relation that `#[key_table]` has not seen; put the \
                           attribute on its `Model`, list the field in `nested(..)`, or set the \
                           foreign key and add the related rows on their own";
            self.walk.refuse::<E>(problem.into());
        }
    }
}

/// How the rows in a field are tied to its owner.
enum Bond {
    Upward(Arc<ForeignKey>),
    Downward(Arc<ForeignKey>),
    /// A junction's keys to the owner and to the related row.
    Via([Arc<ForeignKey>; 2], Junction),
    Refused,
}

/// A field with rows still to visit.
trait Pending: Send {
    /// Visits one row, unless none is left.
    fn visit_next(&mut self, walk: &mut Walk) -> bool;
}

struct Related<R: EntityTrait> {
    owner: usize,
    bond: Bond,
    models: vec::IntoIter<R::ActiveModelEx>,
    target: Target<R>,
}

impl<R: Splits> Pending for Related<R> {
    fn visit_next(&mut self, walk: &mut Walk) -> bool {
        let Some(model) = self.models.next() else { return false };
        let (owner, related) = (self.owner, walk.visit(model, self.target));
        let tie = |holder, target, key: &Arc<ForeignKey>| Tie {
            holder,
            target: Some(target),
            key: key.clone(),
        };
        match &self.bond {
            Bond::Upward(key) => walk.upward.push(tie(owner, related, key)),
            Bond::Downward(key) => walk.downward.push(tie(related, owner, key)),
            Bond::Via([own, other], junction) => {
                let at = walk.nodes.len();
                walk.push(junction.new_row());
                walk.downward.extend([tie(at, owner, own), tie(at, related, other)]);
                if [owner, related]
                    .iter()
                    .all(|&end| walk.nodes.get(end).is_some_and(|node| node.exists))
                {
                    walk.maybe_stored.push((at, [own.clone(), other.clone()]));
                }
            }
            Bond::Refused => {}
        }
        true
    }
}
