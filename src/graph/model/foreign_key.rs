//! Foreign keys: as a relation declares them, and as they join two tables of a graph.

use std::sync::Arc;

use sea_orm::{
    ForeignKeyAction, RelationDef, RelationType, Value,
    sea_query::{ConditionType, DynIden, Expr, TableName, TableRef},
};

use super::indexes::{ColumnIdx, TableIdx};

/// What is known of the database's constraint for a foreign key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constraint {
    Present,
    /// The relation has an `on_condition`, or only its `has_many` side is declared.
    Unproven,
    /// The relation says `skip_fk`.
    Absent,
}

/// A foreign key by the names of its tables and columns, which need not be in the graph.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub holder: Option<TableName>,
    pub target: Option<TableName>,
    /// Each column of the holder, with the target's column that it points at.
    pub columns: Vec<(DynIden, DynIden)>,
    pub constraint: Constraint,
    pub on_delete: Option<ForeignKeyAction>,
    /// Whether the relation has an `on_condition`.
    pub is_conditional: bool,
    /// That condition if it narrows the relation, given names for the holder and the target.
    pub condition: Option<Arc<dyn Fn(DynIden, DynIden) -> Expr + Send + Sync>>,
}

/// A foreign key between two tables of a graph.
#[derive(Clone, Debug)]
pub(crate) struct ForeignKey {
    pub holder: TableIdx,
    pub columns: Vec<ColumnIdx>,
    pub target: TableIdx,
    pub target_columns: Vec<ColumnIdx>,
    pub constraint: Constraint,
    pub on_delete: Option<ForeignKeyAction>,
    /// Whether the relation has an `on_condition`.
    pub is_conditional: bool,
    /// That condition, for a foreign key that a relation field follows.
    pub condition: Option<Arc<Condition>>,
}

/// The `on_condition` of a relation.
#[derive(Debug, PartialEq)]
pub(crate) struct Condition {
    /// The condition, in a form that a query of the holder's table alone can use.
    pub filter: Expr,
    /// The holder's columns that it requires to equal a value, such as `kind = 'post'`.
    pub constants: Vec<(ColumnIdx, Value)>,
}

impl Declaration {
    /// The foreign key behind a relation, whichever side that starts at.
    pub fn of(relation: &RelationDef) -> Self {
        let from = (name_of(&relation.from_tbl).cloned(), &relation.from_col);
        let to = (name_of(&relation.to_tbl).cloned(), &relation.to_col);
        let (holder, target) = if relation.is_owner { (to, from) } else { (from, to) };
        let constraint = match (relation.skip_fk, &relation.on_condition) {
            (true, _) => Constraint::Absent,
            (false, Some(_)) => Constraint::Unproven,
            (false, None) => Constraint::Present,
        };
        let columns = holder.1.iter().cloned().zip(target.1.iter().cloned()).collect();
        let (narrows, is_owner) =
            (relation.condition_type == ConditionType::All, relation.is_owner);
        let condition = relation.on_condition.clone().filter(|_| narrows).map(|condition| {
            Arc::new(move |holder, target| match is_owner {
                true => condition(target, holder).into(),
                false => condition(holder, target).into(),
            }) as _
        });
        Self {
            condition,
            holder: holder.0,
            target: target.0,
            columns,
            constraint,
            on_delete: relation.on_delete,
            is_conditional: relation.on_condition.is_some(),
        }
    }
}

impl ForeignKey {
    /// What else a row of the holder must satisfy to point at a row of the target.
    pub fn filter(&self) -> Option<Expr> {
        self.condition.as_ref().map(|condition| condition.filter.clone())
    }

    /// This foreign key, for only the rows that satisfy `filter`.
    pub fn narrowed(&self, filter: Option<Expr>) -> Self {
        let condition = filter.map(|filter| Arc::new(Condition { filter, constants: Vec::new() }));
        Self { condition, ..self.clone() }
    }

    /// See [`Condition::constants`].
    pub fn constants(&self) -> &[(ColumnIdx, Value)] {
        self.condition.as_ref().map_or(&[], |condition| &condition.constants)
    }

    /// Its columns, and those of its constants.
    pub fn all_columns(&self) -> impl Iterator<Item = ColumnIdx> + Clone {
        self.columns.iter().copied().chain(self.constants().iter().map(|&(column, _)| column))
    }

    /// Whether both join the same columns, whatever is known of their constraints.
    pub fn joins_as(&self, other: &Self) -> bool {
        (self.holder, &self.columns, self.target, &self.target_columns)
            == (other.holder, &other.columns, other.target, &other.target_columns)
    }
}

/// Whether the relation starts at the side that holds the foreign key.
pub(crate) fn belongs_to(relation: &RelationDef) -> bool {
    relation.rel_type == RelationType::HasOne && !relation.is_owner
}

/// The table that a reference names, whatever its alias.
pub(crate) fn name_of(table: &TableRef) -> Option<&TableName> {
    match table {
        TableRef::Table(name, _) => Some(name),
        _ => None,
    }
}
