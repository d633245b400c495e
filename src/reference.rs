//! Models that stand for a row by its key alone.

use std::{
    any::{Any, TypeId},
    sync::LazyLock,
};

use foldhash::HashMap;
use sea_orm::{
    ActiveModelTrait, ActiveValue, ColumnTrait, ColumnType, EntityTrait, IntoActiveModel, Iterable,
    PrimaryKeyToColumn, TryIntoModel, Value,
    sea_query::{Enum, IntoValueTuple, OptionEnum},
};

use crate::Id;

/// Gives every derived entity the function [`reference`](Self::reference).
pub trait EntityReference: EntityTrait {
    /// A nested model with nothing but an `Unchanged` key: it stands for a row that is stored, or that
    /// is in the same graph. Set columns on it to update the row without loading it.
    ///
    /// This needs `#[key_table]` on the `Model` if the entity has a NOT NULL column of a type that
    /// SeaORM has no default value for, such as a struct stored as JSON. Without it the key is
    /// `Set`, so that a save fails, and an error is logged.
    fn reference(id: Id<Self>) -> Self::ActiveModelEx;
}

impl<E> EntityReference for E
where
    E: EntityTrait<
            ActiveModel: TryIntoModel<E::Model> + 'static,
            ActiveModelEx: From<E::ActiveModel>,
            Model: IntoActiveModel<E::ActiveModel>,
        >,
{
    fn reference(id: Id<Self>) -> Self::ActiveModelEx {
        static MARKERS: LazyLock<HashMap<TypeId, &KeyMarker>> = LazyLock::new(|| {
            inventory::iter::<KeyMarker>().map(|marker| ((marker.model)(), marker)).collect()
        });

        let mut model = E::ActiveModel::default_values();
        for (key, value) in E::PrimaryKey::iter().zip(id.into_value_tuple()) {
            // The value has the key's own type.
            model.try_set(key.into_column(), value).ok();
        }
        match MARKERS.get(&TypeId::of::<E::ActiveModel>()) {
            Some(marker) => (marker.mark)(&mut model),
            None => model = through_a_model::<E>(model),
        }
        for column in
            E::Column::iter().filter(|&column| E::PrimaryKey::from_column(column).is_none())
        {
            model.not_set(column);
        }
        model.into()
    }
}

/// Only code that names a field can make it `Unchanged`. So the attribute on a `Model`, which sees
/// the names, registers such code.
pub struct KeyMarker {
    /// The type of the active model.
    pub model: fn() -> TypeId,
    /// Calls [`mark_unchanged`] on each field of its key.
    pub mark: fn(&mut dyn Any),
}

inventory::collect!(KeyMarker);

/// Turns `Set` into `Unchanged`.
pub fn mark_unchanged<V: Into<Value>>(field: &mut ActiveValue<V>) {
    *field = field.take().map_or(ActiveValue::NotSet, ActiveValue::Unchanged);
}

/// For a generated entity. All the columns of a converted `Model` are `Unchanged`, so this makes one
/// from any values that its types accept.
fn through_a_model<E>(mut model: E::ActiveModel) -> E::ActiveModel
where
    E: EntityTrait<ActiveModel: TryIntoModel<E::Model>, Model: IntoActiveModel<E::ActiveModel>>,
{
    for column in E::Column::iter() {
        // `default_values` leaves enums unset.
        if model.is_not_set(column) {
            enum_values(column.def().get_column_type())
                .into_iter()
                .any(|value| model.try_set(column, value).is_ok());
        }
    }
    model.clone().try_into_model().map(IntoActiveModel::into_active_model).unwrap_or_else(|error| {
        let table = E::default().table_name();
        tracing::error!(table, %error, "`reference` needs `#[key_table]` on this entity's `Model`");
        model
    })
}

/// Values of which an enum that is stored in this type may accept one.
fn enum_values(column_type: &ColumnType) -> Vec<Value> {
    let ColumnType::Enum { name, variants } = column_type else {
        return (0..=i8::MAX)
            .flat_map(|n| [n.into(), i16::from(n).into(), i32::from(n).into(), i64::from(n).into()])
            .collect();
    };
    let both_forms = |variant: &sea_orm::DynIden| {
        let typed = Enum { type_name: name.inner().into(), value: variant.inner() };
        [variant.to_string().into(), Value::Enum(OptionEnum::Some(Box::new(typed)))]
    };
    variants.iter().flat_map(both_forms).collect()
}
