//! The stored rows that point at rows of the graph.

use sea_orm::{
    QueryResult,
    sea_query::{ConditionType, DynIden, Expr, ExprTrait, Query},
};

use super::{Sought, stored_values::read_stored_values};
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{ForeignKey, Relation, RowId, Tables, Way},
    },
};

/// The stored rows that point at `owners` by `key`, each with its owner. `relation` is the owners'
/// field that leads straight to them, if one does.
pub(crate) async fn stored_children(
    tables: &mut Tables<'_>,
    key: &ForeignKey,
    relation: Option<usize>,
    owners: &[usize],
    output: Output,
    database: &mut Database<'_>,
) -> Result<Vec<(usize, QueryResult)>, Error> {
    let columns = &key.target_columns;
    let is_unread =
        |row| columns.iter().any(|&column| tables[key.target].old(row, column).is_none());
    let unread = owners.iter().filter(|&&row| is_unread(row));
    let unread: Vec<_> = unread.map(|&row| RowId { table: key.target, row }).collect();
    read_stored_values(tables, unread, database).await?;

    let (table, mut sought) = (&tables[key.target], Sought::with_capacity(owners.len()));
    for &row in owners {
        if let Some(pointed_at) = table.old_key_in(row, columns) {
            sought.ask(
                row,
                pointed_at,
                columns.iter().filter_map(|&column| table.old(row, column)),
            );
        }
    }
    let filter = relation.and_then(|relation| {
        on_condition(tables, key, &tables.relations(key.target).seen[relation])
    });
    let lookup = Lookup { filter, ..Lookup::new(&tables[key.holder], &key.columns, output) };
    let found = database.look_up(&lookup, &sought.values).await?;
    Ok(found.into_iter().map(|(at, child)| (sought.first_asker(at), child)).collect())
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
