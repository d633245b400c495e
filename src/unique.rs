//! The unique keys that an entity declares.

use sea_orm::{ColumnTrait, DbBackend, EntityTrait, IdenStatic, Iterable, Schema};

/// The columns of each `unique` and `unique_key` of `E`, by their places in its `Column`.
pub(crate) fn unique_keys<E: EntityTrait>() -> Vec<Vec<usize>> {
    let columns = || E::Column::iter().enumerate();
    let single = columns().filter(|(_, column)| column.def().is_unique()).map(|(at, _)| vec![at]);
    // SeaORM shows a `unique_key` only through the index that it would create, on any engine.
    let indexes = Schema::new(DbBackend::Postgres).create_index_from_entity(E::default());
    let named = indexes.iter().filter(|index| index.is_unique_key()).map(|index| {
        let names = index.get_index_spec().get_column_names();
        let members =
            columns().filter(|(_, column)| names.iter().any(|name| name == column.as_str()));
        members.map(|(at, _)| at).collect()
    });
    single.chain(named).collect()
}
