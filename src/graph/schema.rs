//! What a graph needs to know of an entity, without its type.

use std::any::TypeId;

use sea_orm::{
    ColumnTrait, ColumnType, EntityTrait, IdenStatic, Iterable, PrimaryKeyToColumn, RelationDef,
    RelationTrait, RelationType,
    sea_query::{DynIden, TableName, TableRef},
};

pub(super) struct Schema {
    pub entity: TypeId,
    pub name: &'static str,
    pub table: TableRef,
    pub columns: Vec<Column>,
    /// The columns of the primary key.
    pub key: Vec<usize>,
    pub foreign_keys: Vec<ForeignKey>,
}

pub(super) struct Column {
    pub name: &'static str,
    pub is_nullable: bool,
    pub column_type: ColumnType,
}

/// A relation, from the side that holds the foreign key.
pub(super) struct ForeignKey {
    pub target: Option<TableName>,
    /// Each column, with the target's column that it points at.
    pub columns: Vec<(DynIden, DynIden)>,
    /// Whether the database has a constraint for it.
    pub is_enforced: bool,
}

impl Schema {
    pub fn of<E: EntityTrait>() -> Self {
        let column = |column: E::Column| {
            let def = column.def();
            let column_type = def.get_column_type().clone();
            Column { name: column.as_str(), is_nullable: def.is_null(), column_type }
        };
        let columns: Vec<_> = E::Column::iter().map(column).collect();
        let position = |key: E::PrimaryKey| {
            columns.iter().position(|column| column.name == key.into_column().as_str())
        };
        let relations = E::Relation::iter().map(|relation| relation.def());
        Self {
            entity: TypeId::of::<E>(),
            name: E::default().table_name(),
            table: E::default().table_ref(),
            key: E::PrimaryKey::iter().filter_map(position).collect(),
            columns,
            foreign_keys: relations.filter(belongs_to).map(ForeignKey::from).collect(),
        }
    }

    pub fn position(&self, column: &DynIden) -> Option<usize> {
        let name = column.inner();
        self.columns.iter().position(|column| column.name == name)
    }
}

/// Whether the relation starts at the side that holds the foreign key.
pub(super) fn belongs_to(relation: &RelationDef) -> bool {
    relation.rel_type == RelationType::HasOne && !relation.is_owner
}

/// The table that a reference names, whatever its alias.
pub(super) fn name_of(table: &TableRef) -> Option<&TableName> {
    match table {
        TableRef::Table(name, _) => Some(name),
        _ => None,
    }
}

impl From<RelationDef> for ForeignKey {
    fn from(relation: RelationDef) -> Self {
        let relation = if relation.is_owner { relation.rev() } else { relation };
        let columns = relation.from_col.iter().cloned().zip(relation.to_col.iter().cloned());
        Self {
            columns: columns.collect(),
            target: name_of(&relation.to_tbl).cloned(),
            is_enforced: !relation.skip_fk,
        }
    }
}
