//! The `on_condition` of a relation. Without it, the rows of another kind of owner with the same id
//! would count as related.

use sea_orm::{
    Value,
    sea_query::{BinOper, ColumnName, ColumnRef, Expr, ExprTrait, Query},
};

use super::{
    foreign_key::{Condition, Declaration},
    indexes::ColumnIdx,
    schema::Schema,
};

/// An alias for the target of a foreign key.
const OWNER: &str = "graph_owner";

impl Condition {
    pub fn of(declaration: &Declaration, holder: &Schema, target: &Schema) -> Option<Self> {
        // A condition may name its tables itself, so they keep their names unless those are the same.
        let alias = if holder.name == target.name { OWNER } else { target.name };
        let condition = declaration.condition.as_ref()?(holder.name.into(), alias.into());
        let constants = constants(&condition, holder);
        let mut targets = Query::select();
        for (own, other) in &declaration.columns {
            targets.and_where(Expr::col((alias, other.clone())).equals((holder.name, own.clone())));
        }
        targets.expr(Expr::cust("1")).from_as(target.table.clone(), alias).and_where(condition);
        Some(Self { filter: Expr::exists(targets), constants })
    }
}

impl Declaration {
    /// The [constants](Condition::constants) of its condition, for which the target need not be known.
    pub fn constants(&self, holder: &Schema) -> Vec<(ColumnIdx, Value)> {
        let condition = self.condition.as_ref().map(|it| it(holder.name.into(), OWNER.into()));
        condition.map_or_else(Vec::new, |it| constants(&it, holder))
    }
}

fn constants(condition: &Expr, holder: &Schema) -> Vec<(ColumnIdx, Value)> {
    match condition {
        Expr::Binary(left, BinOper::And, right) => {
            [constants(left, holder), constants(right, holder)].concat()
        }
        Expr::Binary(left, BinOper::Equal | BinOper::In, right) => {
            Vec::from_iter(column_of(left, holder).zip(value_of(right)))
        }
        _ => Vec::new(),
    }
}

fn column_of(expr: &Expr, holder: &Schema) -> Option<ColumnIdx> {
    let Expr::Column(ColumnRef::Column(ColumnName(table, column))) = expr else { return None };
    let is_own = table.as_ref().is_none_or(|table| table.1.inner() == holder.name);
    holder.column_named(column).filter(|_| is_own)
}

fn value_of(expr: &Expr) -> Option<Value> {
    match expr {
        Expr::Value(value) | Expr::Constant(value) => Some(value.clone()),
        Expr::AsEnum(_, inner) => value_of(inner),
        Expr::Tuple(list) if list.len() == 1 => value_of(&list[0]),
        _ => None,
    }
}
