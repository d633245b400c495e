//! What `#[key_table]` tells a graph about an entity: where its ids come from, and its relations.

use std::any::{Any, TypeId};

use sea_orm::{RelationDef, Value};

use super::{
    foreign_key::Declaration,
    indexes::{IndexVec, RelationIdx, RowIdx},
    models::{Models, StoredRow},
    schema::Schema,
};
use crate::{Error, generator::EntityCounter, graph::connection::Connection, support::BoxFuture};

/// An entity, for code that cannot name its type.
#[derive(Clone, Copy)]
pub struct EntityType {
    /// The type of its [`Models`].
    pub(crate) models: TypeId,
    pub(crate) new_table: NewTable,
    /// `None` if its key is its own.
    pub(crate) ids: Option<IdSource>,
    pub(crate) relations: fn() -> Relations,
    /// Puts a stored row in the place of one of its models, or at their end, with every column `Unchanged`.
    pub(crate) load: fn(&mut dyn Models, RowIdx, &dyn StoredRow),
    pub(crate) nest: Nest,
}

/// Gives the parts of an empty table.
pub(crate) type NewTable = fn() -> (Schema, Box<dyn Models>);

/// Makes a nested model with no relation set: of a stored row if there is one, else of one of
/// the models.
pub(crate) type Nest =
    fn(&dyn Models, RowIdx, Option<&dyn StoredRow>) -> Option<Box<dyn Any + Send>>;

/// How to give ids to the rows of a keyed entity.
#[derive(Clone, Copy)]
pub struct IdSource {
    pub(crate) counter: EntityCounter,
    /// Turns an id into a value of the key's column.
    pub(crate) value: fn(i64) -> Result<Value, Error>,
    /// The entity's own `next_id`, if it has one. It is then asked for each row, as by its hook.
    pub(crate) next_id: Option<NextId>,
}

impl IdSource {
    pub(crate) fn draws_from_a_sequence(&self) -> bool {
        self.counter.has_sequence && self.next_id.is_none()
    }
}

pub(crate) type NextId = for<'a> fn(Connection<'a>) -> BoxFuture<'a, Result<Value, Error>>;

/// The relation fields of an entity's nested model, as far as the attribute has seen them.
pub struct Relations {
    pub(crate) seen: IndexVec<RelationIdx, Relation>,
    /// `None` if it has seen them all.
    pub(crate) unseen: Option<UnseenFields>,
}

/// What can be told about relation fields without their names.
#[derive(Clone, Copy)]
pub(crate) struct UnseenFields {
    /// Whether any relation field of this nested model is set.
    pub is_any_set: fn(&dyn Any) -> bool,
    /// How many relation fields the entity has, seen or not; `None` if that cannot be told.
    pub count_all: fn() -> Option<usize>,
}

pub(crate) struct Relation {
    pub name: &'static str,
    pub field: Box<dyn Field>,
    pub target: fn() -> EntityType,
    /// A function, because most relations of most graphs are never followed.
    pub route: fn() -> Route,
}

/// The way from a row to its related rows.
pub struct Route(pub(crate) Way);

pub(crate) enum Way {
    /// Along one foreign key.
    Direct(RelationDef),
    /// Through a junction, which points at the field's owner and at the related row.
    Via { junction: EntityType, own: Declaration, other: Declaration },
    /// Why the field cannot be followed, and what to write instead.
    Unknown(&'static str),
}

/// The Rust type of a relation field.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FieldKind {
    BelongsTo,
    /// It serves both `has_one` and `belongs_to`, so the relation must tell which it is.
    HasOne,
    HasMany,
}

/// One relation field of the nested models of an entity.
pub(crate) trait Field: Send + Sync {
    fn kind(&self) -> FieldKind;

    /// Takes the field's content out of `owner`. `None` if it is not set.
    fn take(&self, owner: &mut dyn Any) -> Option<Content>;

    /// Sets the field of `owner` to nested models of the related entity.
    fn put(&self, owner: &mut dyn Any, models: Vec<Box<dyn Any + Send>>, replaces: bool);
}

/// What a relation field holds.
pub(crate) struct Content {
    pub models: Box<dyn ModelQueue>,
    /// Whether these are to be the only related rows, as in all but an `Append`.
    pub replaces: bool,
}

/// Models of one entity that wait to enter a graph.
pub(crate) trait ModelQueue: Send {
    /// The next nested model.
    fn peek(&mut self) -> Option<&mut dyn Any>;

    /// Moves the columns of the next model to the end of `models`.
    fn move_next(&mut self, models: &mut dyn Models);

    fn drop_next(&mut self);
}
