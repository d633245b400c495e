//! What `#[key_table]` tells a graph about an entity: where its ids come from, and its relations.

use std::any::{Any, TypeId};

use sea_orm::{RelationDef, Value};

use super::{foreign_key::Declaration, models::Models, schema::Schema};
use crate::{Error, generator::EntityCounter, graph::connection::Connection, support::BoxFuture};

/// An entity, for code that cannot name its type.
#[derive(Clone, Copy)]
pub struct EntityType {
    /// The type of its [`Models`].
    pub(crate) models: TypeId,
    pub(crate) new_table: fn() -> (Schema, Box<dyn Models>),
    /// `None` if its key is its own.
    pub(crate) ids: Option<IdSource>,
    pub(crate) relations: fn() -> Relations,
}

/// How to give ids to the rows of a keyed entity.
#[derive(Clone, Copy)]
pub struct IdSource {
    pub(crate) counter: EntityCounter,
    /// Turns an id into a value of the key's column.
    pub(crate) value: fn(i64) -> Result<Value, Error>,
    /// The entity's own `next_id`, if it has one. It is then asked for each row, as by its hook.
    pub(crate) next_id: Option<NextId>,
}

pub(crate) type NextId = for<'a> fn(Connection<'a>) -> BoxFuture<'a, Result<Value, Error>>;

/// The relation fields of an entity's nested model, as far as the attribute has seen them.
pub struct Relations {
    pub(crate) seen: Vec<Relation>,
    /// `None` if it has seen them all.
    pub(crate) unseen: Option<UnseenFields>,
}

/// What can be told about relation fields without their names.
#[derive(Clone, Copy)]
pub(crate) struct UnseenFields {
    /// Whether any relation field of this nested model is set.
    pub is_any_set: fn(&dyn Any) -> bool,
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
}

/// What a relation field holds.
pub(crate) struct Content {
    pub models: Box<dyn ModelQueue>,
    /// Whether these are to be the only related rows, as in all but an `Append`.
    pub replaces: bool,
}

/// Models of one entity that wait to enter a graph.
pub(crate) trait ModelQueue: Send {
    fn is_empty(&self) -> bool;

    /// The next model, unless it is flat and so has no relation fields.
    fn peek_nested(&mut self) -> Option<&mut dyn Any>;

    /// Moves the columns of the next model to the end of `models`.
    fn move_next(&mut self, models: &mut dyn Models);
}
