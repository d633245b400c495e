//! New links must satisfy their relation's `on_condition`, which only the database can judge.

use std::collections::BTreeMap;

use crate::{
    Error,
    graph::{
        database::Database,
        dialect::Lookup,
        model::{Output, Path, Tables},
    },
};

/// Once the links are inserted, refuses one that its relation's condition hides.
pub(super) async fn check_conditions(
    tables: &Tables<'_>,
    database: &mut Database<'_>,
) -> Result<(), Error> {
    let conditional = |path| match path {
        Path::Links { own, other } => Some([own, other])
            .filter(|keys| keys.iter().any(|&it| tables.foreign_key(it).condition.is_some())),
        _ => None,
    };
    if database.db.0.is_mock() || !tables.paths.values().any(|&path| conditional(path).is_some()) {
        return Ok(());
    }
    let mut links = BTreeMap::<_, Vec<_>>::new();
    for id in tables.ids().filter(|&id| tables.write(id).is_some()) {
        if let Some(keys) = tables.list_of(id).and_then(|list| conditional(list.path)) {
            links.entry(keys).or_default().push(id.row);
        }
    }
    for (keys, rows) in links {
        let (junction, columns) =
            (&tables[tables.foreign_key(keys[0]).holder], tables.columns_of_link(keys));
        let lookup = Lookup {
            filter: tables.filter_of_link(keys),
            ..Lookup::new(junction, &columns, Output::Nothing)
        };
        if let Some(&row) = database.missing(&lookup, &rows).await?.first() {
            let problem = "a new link does not meet its relation's `on_condition`; push the junction's row instead";
            return Err(junction.refuse(row, problem));
        }
    }
    Ok(())
}
