//! What the macro tells the walk about a relation: the entity at its end, and the way there.
//!
//! The macro sees one entity's source, and cannot know which traits another implements. So it
//! calls methods on a `&Probe`. Where the trait is implemented, the method of the first trait in a
//! pair applies; else method resolution takes another reference, and finds the second.

use std::marker::PhantomData;

use sea_orm::{
    ActiveModelBehavior, EntityTrait, IdenStatic, Iterable, PrimaryKeyToColumn, Related,
    RelatedSelfVia, RelationDef, RelationTrait, Value, sea_query::TableRef,
};

use super::{Nested, field::Field, node::Node, walk::Fields};
use crate::{
    Error, KeyedEntity,
    entity::{column_value, counter},
    generator::EntityCounter,
    graph::{
        schema::{ForeignKey, belongs_to, name_of},
        table::Row,
    },
};

/// How to give ids to the rows of a keyed entity.
#[derive(Clone, Copy)]
pub struct Keyer {
    pub(super) counter: EntityCounter,
    pub(super) column: &'static str,
    pub(super) value: fn(i64) -> Result<Value, Error>,
}

impl Keyer {
    pub(super) fn of<E: KeyedEntity>() -> Self {
        let column = E::PrimaryKey::iter().next().map_or("", |key| key.into_column().as_str());
        Self { counter: counter::<E>(), column, value: column_value::<E> }
    }
}

type Walker<R> = fn(&mut <R as EntityTrait>::ActiveModelEx, &mut Fields<'_, R>);

/// How to take in the models of the entity `R`.
#[derive(Clone, Copy)]
pub struct Target<R: EntityTrait> {
    pub(super) keyer: Option<Keyer>,
    pub(super) walker: Walker<R>,
}

impl<R: EntityTrait> Target<R> {
    /// From the results of [`IsKeyed::keyer`] and [`IsNested::walker`].
    pub fn new(keyer: Option<Keyer>, walker: Walker<R>) -> Self {
        Self { keyer, walker }
    }
}

/// The way from a row to its related rows.
pub struct Route(pub(super) Result<Way, &'static str>);

pub(super) enum Way {
    /// Along one foreign key, whose relation may start at the side that holds it.
    Direct { key: ForeignKey, starts_at_holder: bool },
    /// Through a junction, which points at the field's owner and at the related row.
    Via([ForeignKey; 2], Junction),
}

#[derive(Clone, Copy)]
pub(super) struct Junction {
    new: fn(Option<Keyer>) -> Result<Node, Error>,
    keyer: Option<Keyer>,
}

impl Junction {
    pub fn new_row(self) -> Result<Node, Error> {
        Ok(Node { is_junction: true, ..(self.new)(self.keyer)? })
    }
}

/// What the attributes of a many-to-many field say.
pub struct Via {
    /// The junction's relation to the owner of the field.
    pub own: Option<&'static str>,
    /// The junction's relation to the other entity.
    pub other: &'static str,
    /// Whether a self-reference is followed backwards.
    pub reverse: bool,
}

impl Route {
    /// Along one relation.
    pub fn direct(relation: RelationDef) -> Self {
        Self(Ok(Way::Direct { starts_at_holder: !relation.is_owner, key: relation.into() }))
    }
}

/// Stands for the relation from `E` to `R`, or to a junction.
pub struct Probe<E, R>(PhantomData<(E, R)>);

impl<E: EntityTrait> Fields<'_, E> {
    /// The probe for a relation field.
    pub fn probe<R: EntityTrait>(&self, _: &impl Field<R>) -> Probe<E, R> {
        Probe(PhantomData)
    }
}

impl<E: EntityTrait, R: EntityTrait> Probe<E, R> {
    /// The probe for the junction `J`.
    pub fn junction<J: EntityTrait>(&self) -> Probe<E, J> {
        Probe(PhantomData)
    }

    /// Through the junction `J`, given the results of its probe.
    pub fn via<J>(
        &self,
        via: Via,
        keyer: Option<Keyer>,
        self_via: Option<[RelationDef; 2]>,
    ) -> Route
    where
        J: EntityTrait<ActiveModel: Row>,
    {
        let (own_table, other_table) = (E::default().table_ref(), R::default().table_ref());
        let is_self = name_of(&own_table) == name_of(&other_table);
        let ends = match self_via.filter(|_| is_self) {
            Some([own, other]) if via.reverse => Some((other, own)),
            Some([own, other]) => Some((own, other)),
            None if is_self && via.own.is_none() => None,
            None => relation_to::<J>(&own_table, via.own.unwrap_or(""))
                .zip(relation_to::<J>(&other_table, via.other)),
        };
        let junction = Junction { new: |keyer| Node::new(J::ActiveModel::new(), keyer), keyer };
        let way = ends.map(|(own, other)| Way::Via([own.into(), other.into()], junction));
        Route(way.ok_or("has a junction without one clear `belongs_to` for each side; push the junction's rows instead"))
    }
}

/// The `belongs_to` of `J` that leads to `table`: the one called `name`, or the only one.
fn relation_to<J: EntityTrait>(table: &TableRef, name: &str) -> Option<RelationDef> {
    let leads_there = |relation: &J::Relation| {
        let def = relation.def();
        belongs_to(&def) && name_of(&def.to_tbl) == name_of(table)
    };
    match &*J::Relation::iter().filter(leads_there).collect::<Vec<_>>() {
        [only] => Some(only.def()),
        several => several.iter().find(|relation| relation.name() == name).map(RelationTrait::def),
    }
}

/// Declares a pair of traits with one method: see the module's docs.
macro_rules! probe {
    (
        $(#[$doc:meta])*
        fn $method:ident() -> $output:ty;
        $yes:ident where [$($bound:tt)*] => $found:expr,
        $no:ident where [$($fallback_bound:tt)*] => $fallback:expr,
    ) => {
        $(#[$doc])*
        pub trait $yes<R: EntityTrait> {
            $(#[$doc])*
            fn $method(&self) -> $output;
        }

        impl<E: EntityTrait, R: EntityTrait> $yes<R> for Probe<E, R> where $($bound)* {
            fn $method(&self) -> $output {
                $found
            }
        }

        $(#[$doc])*
        pub trait $no<R: EntityTrait> {
            $(#[$doc])*
            fn $method(&self) -> $output;
        }

        impl<E: EntityTrait, R: EntityTrait> $no<R> for &Probe<E, R> where $($fallback_bound)* {
            fn $method(&self) -> $output {
                $fallback
            }
        }
    };
}

probe! {
    /// How to give ids to the related rows, if they are keyed.
    fn keyer() -> Option<Keyer>;
    IsKeyed where [R: KeyedEntity] => Some(Keyer::of::<R>()),
    IsNotKeyed where [] => None,
}

probe! {
    /// How to follow the related rows' own relations.
    fn walker() -> Walker<R>;
    IsNested where [R::ActiveModelEx: Nested] => Nested::walk,
    IsNotNested where [R::ActiveModelEx: PartialEq] => |model, fields| fields.refuse_others(model),
}

probe! {
    /// The way that `Related` gives, for a field that names no relation.
    fn related() -> Route;
    IsRelated where [E: Related<R>] => match E::via() {
        None => Route::direct(E::to()),
        Some(_) => Route(Err("goes through a junction; name it with `via`")),
    },
    IsNotRelated where [] => Route(Err("does not say which relation it follows; name the relation")),
}

probe! {
    /// The junction's two relations, if it joins the entity to itself.
    fn self_via() -> Option<[RelationDef; 2]>;
    IsSelfVia where [E: RelatedSelfVia<R>] => Some([E::via(), E::to()]),
    IsNotSelfVia where [] => None,
}
