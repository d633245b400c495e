//! What the generated code calls to describe an entity and its relations.
//!
//! The macro sees one entity's source, and cannot know which traits another implements. So it
//! calls methods on a `&Probe`. Where the trait is implemented, the method of the first trait in a
//! pair applies; else method resolution takes another reference, and finds the second.

use std::{any::TypeId, marker::PhantomData};

use sea_orm::{
    ActiveModelTrait, EntityTrait, Iterable, Related, RelatedSelfVia, RelationDef, RelationTrait,
    sea_query::TableRef,
};

use super::field::{
    Convertible, FieldOf, FieldType, count_relation_fields, is_any_set, load, nest,
};
use super::typed::{ModelsOf, new_table};
use crate::{
    KeyedEntity,
    entity::{column_value, counter, id_value, overrides_next_id},
    graph::model::{
        Declaration, EntityType, IdSource, IndexVec, NextId, Relation, Relations, Route,
        UnseenFields, Way, belongs_to, name_of,
    },
};

/// A nested model whose relation fields the macro has seen.
pub trait Nested: ActiveModelTrait + Send + 'static {
    /// Those fields.
    fn relations() -> Relations;
}

/// A flat or nested model of an entity that has the attribute.
pub trait Mergeable: ActiveModelTrait + Send + 'static {
    /// That entity.
    fn entity() -> EntityType;
}

impl EntityType {
    /// From the results of [`IsKeyed::ids`] and [`IsNested::relations`].
    pub fn new<E: Convertible>(ids: Option<IdSource>, relations: fn() -> Relations) -> Self {
        let models = TypeId::of::<ModelsOf<E::ActiveModel>>();
        Self {
            models,
            new_table: new_table::<E::ActiveModel>,
            ids,
            relations,
            load: load::<E>,
            nest: nest::<E>,
        }
    }
}

impl IdSource {
    pub(crate) fn of<E: KeyedEntity>() -> Self {
        let next_id: NextId = |db| Box::pin(async move { id_value::<E>(E::next_id(&db).await?) });
        let next_id = overrides_next_id::<E>().then_some(next_id);
        Self { counter: counter::<E>(), value: column_value::<E>, next_id }
    }
}

impl Relations {
    /// The start of a list that will have every relation field.
    pub fn complete() -> Self {
        Self { seen: IndexVec::new(), unseen: None }
    }

    /// The start of a list that may leave out relation fields of `M`.
    pub fn partial<M: ActiveModelTrait + PartialEq + 'static>() -> Self {
        Self {
            seen: IndexVec::new(),
            unseen: Some(UnseenFields {
                is_any_set: is_any_set::<M>,
                count_all: count_relation_fields::<M>,
            }),
        }
    }

    /// Adds the field `name`.
    pub fn add<M: 'static, F: FieldType<R>, R: Convertible>(
        &mut self,
        name: &'static str,
        access: fn(&mut M) -> &mut F,
        target: fn() -> EntityType,
        route: fn() -> Route,
    ) {
        let field = Box::new(FieldOf { access, related: PhantomData });
        self.seen.push(Relation { name, field, target, route });
    }
}

impl Route {
    /// Along one relation.
    pub fn direct(relation: RelationDef) -> Self {
        Self(Way::Direct(relation))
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

/// Stands for the entity `R`, as the entity `E` sees it.
pub struct Probe<E, R>(PhantomData<(E, R)>);

impl<E: EntityTrait, R: Convertible> Probe<E, R> {
    /// The probe for two entities that can be named.
    pub const NEW: Self = Self(PhantomData);

    /// The probe for the entity that a relation field leads to.
    pub fn of_field<M, F>(_: fn(&mut M) -> &mut F) -> Self
    where
        M: ActiveModelTrait<Entity = E>,
        F: FieldType<R>,
    {
        Self::NEW
    }

    /// The entity `R`, given the results of this probe.
    pub fn entity(&self, ids: Option<IdSource>, relations: fn() -> Relations) -> EntityType {
        EntityType::new::<R>(ids, relations)
    }

    /// The probe for the junction `J`.
    pub fn junction<J: Convertible>(&self) -> Probe<E, J> {
        Probe::NEW
    }

    /// Through the junction `J`, given the results of its probe.
    pub fn via<J: EntityTrait>(
        &self,
        via: Via,
        junction: EntityType,
        self_via: Option<[RelationDef; 2]>,
        related_via: Option<[RelationDef; 2]>,
    ) -> Route {
        let (own_table, other_table) = (E::default().table_ref(), R::default().table_ref());
        let is_self = name_of(&own_table) == name_of(&other_table);
        let ends = match self_via.filter(|_| is_self) {
            Some([own, other]) if via.reverse => Some((other, own)),
            Some([own, other]) => Some((own, other)),
            None if is_self && via.own.is_none() => None,
            None => relation_to::<J>(&own_table, via.own.unwrap_or(""))
                .zip(relation_to::<J>(&other_table, via.other)),
        };
        Route(match ends {
            Some((own, other)) => {
                let mut ends = [own, other].map(|relation| Declaration::of(&relation));
                // `Related` may add a condition to either of the junction's relations.
                let related = related_via.filter(|_| via.own.is_none()).into_iter().flatten();
                for (end, related) in ends.iter_mut().zip(related.map(|it| Declaration::of(&it))) {
                    if related.is_conditional
                        && (&related.holder, &related.columns) == (&end.holder, &end.columns)
                    {
                        *end = related;
                    }
                }
                let [own, other] = ends;
                Way::Via { junction, own, other }
            }
            None => Way::Unknown(
                "has a junction without one clear `belongs_to` for each side; push the junction's \
                 rows instead",
            ),
        })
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
        pub trait $yes {
            $(#[$doc])*
            fn $method(&self) -> $output;
        }

        impl<E: EntityTrait, R: EntityTrait> $yes for Probe<E, R> where $($bound)* {
            fn $method(&self) -> $output {
                $found
            }
        }

        $(#[$doc])*
        pub trait $no {
            $(#[$doc])*
            fn $method(&self) -> $output;
        }

        impl<E: EntityTrait, R: EntityTrait> $no for &Probe<E, R> where $($fallback_bound)* {
            fn $method(&self) -> $output {
                $fallback
            }
        }
    };
}

probe! {
    /// How to give ids to the entity's rows, if it is keyed.
    fn ids() -> Option<IdSource>;
    IsKeyed where [R: KeyedEntity] => Some(IdSource::of::<R>()),
    IsNotKeyed where [] => None,
}

probe! {
    /// The entity's own relation fields.
    fn relations() -> fn() -> Relations;
    IsNested where [R::ActiveModelEx: Nested] => <R::ActiveModelEx as Nested>::relations,
    IsNotNested where [R::ActiveModelEx: PartialEq] => Relations::partial::<R::ActiveModelEx>,
}

probe! {
    /// The way that `Related` gives, for a field that names no relation.
    fn related() -> Route;
    IsRelated where [E: Related<R>] => match E::via() {
        None => Route::direct(E::to()),
        Some(_) => Route(Way::Unknown("goes through a junction; name it with `via`")),
    },
    IsNotRelated where [] =>
        Route(Way::Unknown("does not say which relation it follows; name the relation")),
}

probe! {
    /// The junction's two relations, if it joins the entity to itself.
    fn self_via() -> Option<[RelationDef; 2]>;
    IsSelfVia where [E: RelatedSelfVia<R>] => Some([E::via(), E::to()]),
    IsNotSelfVia where [] => None,
}

probe! {
    /// The two relations by which `Related` goes through a junction, if it does.
    fn related_via() -> Option<[RelationDef; 2]>;
    IsRelatedVia where [E: Related<R>] => E::via().map(|via| [via, E::to()]),
    IsNotRelatedVia where [] => None,
}
