//! A type for each kind of index, so that a signature says what it takes, and a mix-up does not compile.

pub(crate) use index_vec::IndexVec;

macro_rules! indexes {
    ($($(#[$doc:meta])* $name:ident)*) => {
        $(index_vec::define_index_type! { $(#[$doc])* pub(crate) struct $name = u32; })*
    };
}

indexes! {
    /// A table of a graph.
    TableIdx
    /// A row of a table, in order of arrival.
    RowIdx
    /// A column of a table, in the order of its entity's `Column`.
    ColumnIdx
    /// A relation field of an entity.
    RelationIdx
    /// A foreign key that a relation field has been followed along.
    ForeignKeyIdx
    /// A `has_one`, `has_many` or many-to-many field that is set in a model.
    ListIdx
    /// A mention in the models of one call.
    MentionIdx
    /// A relation field that is set in the models of one call.
    FieldIdx
}
