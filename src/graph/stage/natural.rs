//! Natural keys: finding out which row a model with no primary key is.

use std::{any::TypeId, collections::BTreeMap};

use foldhash::{HashMap, HashSet};
use sea_orm::{ActiveValue, QueryResult, Value};

use super::{
    draft::{Draft, Matching, Pointer},
    index::Indexes,
};
use crate::{
    Error,
    graph::{
        dialect::{Database, Lookup, Output},
        model::{Operation, Origin, Table},
        resolve::Sought,
    },
};

pub(crate) struct NaturalKey {
    pub columns: Vec<usize>,
    /// Whether a row that is found gets the model's other columns.
    pub upserts: bool,
}

/// By entity.
pub(crate) type NaturalKeys = HashMap<TypeId, NaturalKey>;

/// Marks the mentions that a natural key applies to, and tells whether there are any.
pub(super) fn mark(draft: &mut Draft<'_>, natural_keys: &NaturalKeys) -> Result<bool, Error> {
    let mut is_any = false;
    for mention in draft.mentions.iter_mut().filter(|mention| !mention.exists) {
        let (table, row) = (&draft.tables[mention.id.table], mention.id.row);
        let Some(NaturalKey { columns, .. }) = natural_keys.get(&table.schema.entity) else {
            continue;
        };
        // A key that is itself the natural key says no more than that about which row is meant.
        let is_natural = table.schema.key.iter().all(|column| columns.contains(column));
        if table.rows[row].origin == Origin::Model && (is_natural || !table.has_key(row)) {
            if columns.is_empty() {
                return Err(table.refuse(row, "its natural key is empty; name at least one column"));
            }
            (mention.matching, is_any) = (Matching::Awaited, true);
        }
    }
    Ok(is_any)
}

/// Decides for each marked mention whose natural key is complete: it is a new row that the graph has
/// already, or a stored row, or else a new one. `pending` are the foreign keys that are not filled in
/// yet. False if no mention was ready.
pub(super) async fn match_ready(
    draft: &mut Draft<'_>,
    pending: &[Pointer],
    (natural_keys, indexes): (&NaturalKeys, &mut Indexes),
    database: &mut Database<'_>,
) -> Result<bool, Error> {
    let natural_key = |table: usize| natural_keys.get(&draft.tables[table].schema.entity);
    let is_in_the_way = |pointer: &&Pointer| {
        let key = draft.tables.foreign_key(pointer.foreign_key);
        natural_key(key.holder)
            .is_some_and(|natural| key.columns.iter().any(|it| natural.columns.contains(it)))
    };
    let incomplete: HashSet<_> =
        pending.iter().filter(is_in_the_way).map(|pointer| pointer.holder).collect();
    let mut ready: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (at, mention) in draft.mentions.iter().enumerate() {
        if mention.awaits_match() && !incomplete.contains(&at) {
            ready.entry(mention.id.table).or_default().push(at);
        }
    }

    for (&table, mentions) in &ready {
        let natural = &natural_keys[&draft.tables[table].schema.entity];
        let sought = match_in_graph(draft, table, mentions, natural, indexes)?;
        let lookup = Lookup::new(&draft.tables[table], &natural.columns, Output::Rows);
        let mut is_stored = vec![false; sought.len()];
        for (which, result) in database.look_up(&lookup, &sought.values).await? {
            let (rows, first) =
                (&draft.tables[table], draft.mentions[sought.first_asker(which)].id.row);
            if std::mem::replace(&mut is_stored[which], true) {
                let key = rows
                    .key_in(first, &natural.columns)
                    .map(|key| key.to_string())
                    .unwrap_or_default();
                let problem = format!(
                    "the natural key {key} matches two stored rows; use columns that are unique"
                );
                return Err(rows.refuse(first, problem));
            }
            for mention in sought.askers(which) {
                become_stored(draft, mention, natural, &result, first)?;
            }
        }
        // Of new rows that are equal, the first gets an id, and the next round finds it for the rest.
        for which in (0..sought.len()).filter(|&which| !is_stored[which]) {
            draft.mentions[sought.first_asker(which)].matching = Matching::Plain;
        }
    }
    Ok(!ready.is_empty())
}

/// Settles those of `mentions` that equal a new row of the graph, or have a NULL and so equal nothing.
/// Gives the others, to be looked up.
fn match_in_graph(
    draft: &mut Draft<'_>,
    at: usize,
    mentions: &[usize],
    natural: &NaturalKey,
    indexes: &mut Indexes,
) -> Result<Sought, Error> {
    let table = &draft.tables[at];
    // The graph's index must not learn of rows that may yet be taken out again.
    let index = indexes.on(at, &natural.columns);
    let kept = table.rows.partition_point(|row| row.arrival < draft.first_arrival);
    index.catch_up(table, kept, |row| row.operation == Operation::Insert);
    let mut in_draft = HashMap::default();
    for (settled, mention) in draft.mentions.iter().enumerate().rev() {
        let id = mention.id;
        if id.table == at
            && !mention.awaits_match()
            && table.rows[id.row].operation == Operation::Insert
        {
            in_draft.extend(table.key_in(id.row, &natural.columns).map(|key| (key, settled)));
        }
    }

    let (columns, mut sought) = (&natural.columns, Sought::with_capacity(mentions.len()));
    for &mention in mentions {
        let (table, row) = (&draft.tables[at], draft.mentions[mention].id.row);
        let Some(key) = table.key_in(row, columns) else {
            if let Some(&unset) =
                columns.iter().find(|&&column| !table.models.has_value(row, column))
            {
                let name = table.schema.columns[unset].name;
                let problem = format!(
                    "a row leaves `{name}` unset, which is part of its natural key; set it"
                );
                return Err(table.refuse(row, problem));
            }
            draft.mentions[mention].matching = Matching::Plain;
            continue;
        };
        if let Some(&first) = index.rows.get(&key) {
            become_repeat(draft, mention, natural, first)?;
        } else if let Some(&settled) = in_draft.get(&key) {
            // If that one arrived later, it is the one to be folded, which a fresh id would prevent.
            draft.mentions[settled].has_fresh_id &= settled < mention;
            become_repeat(draft, mention, natural, draft.mentions[settled].id.row)?;
        } else {
            sought.ask(mention, key, columns.iter().filter_map(|&column| table.get(row, column)));
        }
    }
    Ok(sought)
}

/// Makes a mention one more of the new row `first`.
fn become_repeat(
    draft: &mut Draft<'_>,
    mention: usize,
    natural: &NaturalKey,
    first: usize,
) -> Result<(), Error> {
    let mention = &mut draft.mentions[mention];
    (mention.matching, mention.needs_id) = (Matching::Plain, false);
    let (table, row) = (&mut draft.tables[mention.id.table], mention.id.row);
    let key = table.schema.key.clone();
    let values = table.values_in(first, &key);
    // With a key it is folded into the first, like any other mention. Without one it cannot be.
    let is_folded = natural.upserts && values.is_some();
    if natural.upserts
        && !is_folded
        && other_columns(table, row, natural)
            .any(|(column, value)| table.get(first, column) != Some(value))
    {
        return Err(table.refuse(
            row,
            "two new rows have one natural key and different values; make them agree",
        ));
    }
    for (column, value) in key.into_iter().zip(values.into_iter().flatten()) {
        table.set(row, column, value)?;
    }
    if !is_folded {
        (table.rows[row].operation, mention.matching) = (Operation::None, Matching::Reused);
    }
    Ok(())
}

/// Makes a mention the stored row in `result`, as if that had been loaded and then edited. The row
/// `first` is the first to become it.
fn become_stored(
    draft: &mut Draft<'_>,
    mention: usize,
    natural: &NaturalKey,
    result: &QueryResult,
    first: usize,
) -> Result<(), Error> {
    let mention = &mut draft.mentions[mention];
    (mention.exists, mention.needs_id) = (true, false);
    mention.matching = if natural.upserts { Matching::Upserted } else { Matching::Reused };
    let (table, row) = (&mut draft.tables[mention.id.table], mention.id.row);
    let changes: Vec<_> =
        if natural.upserts { other_columns(table, row, natural).collect() } else { Vec::new() };
    match natural.upserts || row == first {
        true => table.load(row, result)?,
        false => table.models.copy(first, row),
    }
    table.rows[row].operation =
        if changes.is_empty() { Operation::None } else { Operation::Update };
    changes.into_iter().try_for_each(|(column, value)| table.set(row, column, value))
}

/// The columns that a row sets beside its keys, with their values.
fn other_columns(
    table: &Table,
    row: usize,
    natural: &NaturalKey,
) -> impl Iterator<Item = (usize, Value)> {
    let is_key =
        |column: &usize| table.schema.key.contains(column) || natural.columns.contains(column);
    let columns = (0..table.schema.columns.len()).filter(move |column| !is_key(column));
    columns.filter_map(move |column| match table.models.get(row, column) {
        ActiveValue::Set(value) => Some((column, value)),
        _ => None,
    })
}
