//! Nested models: taking one apart into rows, giving them ids and filling in their foreign keys.
//!
//! SeaORM exempts `ActiveModelEx` from its semver promise. Only [`field`] and the code that the
//! macro generates touch it.

pub mod field;
mod node;
pub mod route;
mod stored_links;
pub mod walk;

use std::ops::Range;

use sea_orm::{ActiveModelTrait, ConnectionTrait, sea_query::FromValueTuple};

use self::{
    node::Node,
    route::Target,
    walk::{Fields, Tie, Walk},
};
use super::{Graph, key::Key, table::Row};
use crate::{Error, Id, KeyedEntity};

/// A nested model whose relations the macro has seen.
pub trait Nested: ActiveModelTrait + Send + 'static {
    /// Hands each relation field to `fields`, and leaves it unset.
    fn walk(&mut self, fields: &mut Fields<'_, Self::Entity>);
}

/// Adds a nested model. `graph` is touched only when nothing can fail any more.
pub(super) async fn add<E, C>(
    graph: &mut Graph,
    model: E::ActiveModelEx,
    db: &C,
) -> Result<Id<E>, Error>
where
    E: KeyedEntity<ActiveModel: Row + From<E::ActiveModelEx>, ActiveModelEx: Nested>,
    C: ConnectionTrait,
{
    let mut walk = Walk::run(model, Target::<E>::new(Some(route::Keyer::of::<E>()), Nested::walk))?;
    assign_ids(&mut walk, db).await?;
    link(&mut walk)?;
    if !walk.maybe_stored.is_empty() {
        Box::pin(stored_links::mark(&mut walk, db)).await?;
    }
    let root = &walk.nodes[0];
    let id = root.row.key().ok_or_else(|| root.lacks_key())?;
    for node in walk.nodes.into_iter().filter(|node| !node.exists) {
        node.row.move_to(graph);
    }
    Ok(Id::<E>::from_value_tuple(id))
}

/// Gives an id to each row that needs one, with at most one reservation per entity.
async fn assign_ids<C: ConnectionTrait>(walk: &mut Walk, db: &C) -> Result<(), Error> {
    for tie in walk.upward.iter().chain(&walk.downward) {
        // A key that is also a foreign key is the parent's, not the counter's.
        let holder = &mut walk.nodes[tie.holder];
        holder
            .keyer
            .take_if(|keyer| tie.key.columns.iter().any(|(own, _)| own.inner() == keyer.column));
    }
    let nodes = &mut walk.nodes;
    for at in 0..nodes.len() {
        let Some(keyer) = nodes[at].keyer else { continue };
        if let Some(id) = keyer.counter.cached_id(db.get_database_backend()) {
            nodes[at].set_id(id)?;
            continue;
        }
        let is_alike =
            |node: &&mut Node| node.keyer.is_some_and(|other| other.counter.id == keyer.counter.id);
        let count = nodes[at..].iter_mut().filter(is_alike).count();
        let runs: Vec<Range<i64>> = Box::pin(keyer.counter.draw(count, db)).await?;
        for (node, id) in nodes[at..].iter_mut().filter(is_alike).zip(runs.into_iter().flatten()) {
            node.set_id(id)?;
        }
    }
    Ok(())
}

/// Fills in the foreign keys. A column that is pointed at may itself be one, so a row is complete
/// before it is copied from: `belongs_to` targets from the leaves up, then children from the root.
fn link(walk: &mut Walk) -> Result<(), Error> {
    let ties = || walk.upward.iter().rev().chain(&walk.downward);
    for tie in ties() {
        apply(&mut walk.nodes, tie, false)?;
        walk.nodes[tie.holder].ties += 1;
    }
    for tie in ties() {
        if walk.nodes[tie.holder].ties > 1 {
            apply(&mut walk.nodes, tie, true)?;
        }
    }
    match walk.nodes.iter().find(|node| !node.is_junction && !node.row.has_key()) {
        Some(node) => Err(node.lacks_key()),
        None => Ok(()),
    }
}

/// Sets the columns of `tie`; or only checks them, if `is_settled` or their row exists already.
fn apply(nodes: &mut [Node], tie: &Tie, is_settled: bool) -> Result<(), Error> {
    for (own, other) in &tie.key.columns {
        let (own, other) = (own.inner(), other.inner());
        let value = match tie.target.map(|target| &nodes[target].row) {
            Some(target) => {
                target.get(&other).filter(|value| value.is_some()).ok_or_else(|| {
                    let problem =
                        format!("a related row points at `{other}`, which has no value; set it");
                    Error::inexpressible(target.table(), problem)
                })?
            }
            None => match nodes[tie.holder].row.null(&own) {
                Some(null) => null,
                None => continue,
            },
        };
        let Node { row, exists, .. } = &mut nodes[tie.holder];
        if !*exists && !is_settled {
            row.set(&own, value)?;
        } else if row.get(&own).map(Key::of) != Some(Key::of(value)) {
            let problem = match exists {
                true => format!(
                    "linking a row that exists would update its `{own}`; update it on its own"
                ),
                false => {
                    format!("two relations give one row different values for `{own}`; keep one")
                }
            };
            return Err(Error::inexpressible(row.table(), problem));
        }
    }
    Ok(())
}
