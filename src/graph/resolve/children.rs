//! The stored rows that point at rows of the graph.

use sea_orm::{
    QueryResult,
    sea_query::{ConditionType, DynIden, Expr, ExprTrait, Query},
};

use super::Sought;
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{ForeignKey, Relation, Tables, Way},
    },
};

/// The stored rows that point at `owners` by `foreign_key`, each with its owner. `relation` is the
/// owners' field that leads to them.
pub(crate) async fn stored_children(
    tables: &Tables<'_>,
    (foreign_key, relation): (&ForeignKey, &Relation),
    owners: &[usize],
    output: Output,
    database: &mut Database<'_>,
) -> Result<Vec<(usize, QueryResult)>, Error> {
    let ForeignKey { holder, columns, target, target_columns, .. } = foreign_key;
    let values = |&owner: &usize| Some((tables[*target].values_in(owner, target_columns)?, owner));
    let sought: Sought<_> = owners.iter().filter_map(values).collect();
    let filter = on_condition(tables, foreign_key, relation);
    let lookup = Lookup { filter, ..Lookup::new(&tables[*holder], columns, output) };
    let found = database.look_up(&lookup, &sought.values).await?;
    Ok(found.into_iter().map(|(at, child)| (sought.askers[at][0], child)).collect())
}

/// The relation's `on_condition`, as a condition on the children alone. Without it, the children of
/// another kind of owner with the same id would count.
fn on_condition(tables: &Tables<'_>, key: &ForeignKey, relation: &Relation) -> Option<Expr> {
    let Way::Direct(def) = (relation.route)().0 else { return None };
    let condition = def.on_condition.filter(|_| def.condition_type == ConditionType::All)?;
    let (child, owner) = (&tables[key.holder].schema, &tables[key.target].schema);
    // A condition may name its tables itself, so they keep their names unless those are the same.
    let alias = if child.name == owner.name { "graph_owner" } else { owner.name };
    let mut owners = Query::select();
    for (&own, &other) in key.columns.iter().zip(&key.target_columns) {
        let other = Expr::col((alias, owner.columns[other].name));
        owners.and_where(other.equals((child.name, child.columns[own].name)));
    }
    let [child_name, owner_name]: [DynIden; 2] = [child.name.into(), alias.into()];
    let condition = match def.is_owner {
        true => condition(owner_name, child_name),
        false => condition(child_name, owner_name),
    };
    owners.expr(Expr::cust("1")).from_as(owner.table.clone(), alias).and_where(condition.into());
    Some(Expr::exists(owners))
}
