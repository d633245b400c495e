//! Natural keys: finding out which row a model with no primary key is.

use std::{any::TypeId, collections::BTreeMap};

use foldhash::HashMap;
use sea_orm::{ActiveValue, Value};

use super::{
    draft::{Draft, Matching, Pointer},
    index::Indexes,
};
use crate::{
    Error,
    graph::{
        model::{
            AsFound, ColumnIdx, Found, Image, IndexVec, MentionIdx, Origin, Output, RowIdx, Table,
            TableIdx, Want,
        },
        snapshot::{Ask, Reader, Reason, Sought},
    },
};

#[derive(Clone)]
pub(crate) struct NaturalKey {
    pub columns: Vec<ColumnIdx>,
    /// Whether a row that is found gets the model's other columns.
    pub upserts: bool,
}

/// The natural keys of a graph, and its rows by them.
#[derive(Default)]
pub(crate) struct NaturalKeys {
    pub by_entity: HashMap<TypeId, NaturalKey>,
    /// The new rows, by their natural key.
    new: Indexes,
    /// The stored rows that get another natural key, by that key and by their primary key.
    renamed: Indexes,
}

/// The matching of one draft. A natural key may hold a foreign key, whose value depends on another
/// natural key. So it takes a round for each level of such keys.
pub(super) struct Matcher<'a> {
    keys: &'a mut NaturalKeys,
    /// The mentions whose natural key is complete, and that no round has seen.
    ready: Vec<MentionIdx>,
    /// By mention, how many pointers have yet to fill in a part of its natural key.
    gaps: IndexVec<MentionIdx, usize>,
}

impl<'a> Matcher<'a> {
    /// Marks the mentions that a natural key applies to. `None` if there are none.
    pub fn new(draft: &mut Draft<'_>, keys: &'a mut NaturalKeys) -> Result<Option<Self>, Error> {
        let mut is_any = false;
        for mention in draft.mentions.iter_mut().filter(|mention| !mention.exists) {
            let (table, row) = (&draft.tables[mention.id.table], mention.id.row);
            let Some(NaturalKey { columns, .. }) = keys.by_entity.get(&table.schema.entity) else {
                continue;
            };
            // An issued id says that the row is new, unless it is the natural key itself. A key of the
            // row's own may be a fresh UUID, for the case that it is.
            let is_natural = table.schema.key.iter().all(|column| columns.contains(column));
            if table.rows[row].origin == Origin::Model
                && (is_natural || !table.is_keyed() || !table.has_key(row))
            {
                if columns.is_empty() {
                    return Err(
                        table.refuse(row, "its natural key is empty; name at least one column")
                    );
                }
                (mention.matching, is_any) = (Matching::Awaited, true);
                draft.tables.row_mut(mention.id).has_natural_key = true;
            }
        }
        keys.new.start_draft();
        keys.renamed.start_draft();
        Ok(is_any.then(|| Self {
            keys,
            ready: Vec::new(),
            gaps: index_vec::index_vec![0; draft.mentions.len()],
        }))
    }

    /// Finds the mentions for the first round, given the pointers that are not filled in yet.
    pub fn start(&mut self, draft: &Draft<'_>, pending: impl Iterator<Item = Pointer>) {
        for pointer in pending {
            self.gaps[pointer.holder] += usize::from(self.is_in_natural_key(draft, pointer));
        }
        self.ready = draft.mentions.indices().filter(|&mention| self.gaps[mention] == 0).collect();
    }

    /// Takes note of pointers that have been filled in since.
    pub fn advance(&mut self, draft: &Draft<'_>, filled: Vec<Pointer>) {
        for pointer in filled {
            if self.is_in_natural_key(draft, pointer) {
                self.gaps[pointer.holder] -= 1;
                self.ready.extend((self.gaps[pointer.holder] == 0).then_some(pointer.holder));
            }
        }
    }

    /// Decides for each mention that is ready: it is a new row that the graph has already, or a stored
    /// row, or else a new one. Gives the mentions that it has decided on, in their order.
    pub async fn round(
        &mut self,
        draft: &mut Draft<'_>,
        reader: &mut Reader<'_>,
    ) -> Result<Vec<MentionIdx>, Error> {
        let mut by_table: BTreeMap<_, Vec<_>> = BTreeMap::new();
        self.ready.sort_unstable();
        for mention in self.ready.drain(..).filter(|&mention| !draft.mentions[mention].exists) {
            by_table.entry(draft.mentions[mention].id.table).or_default().push(mention);
        }
        let mut decided = Vec::new();
        for (table, mut mentions) in by_table {
            if self.keys.by_entity.contains_key(&draft.tables[table].schema.entity) {
                let sought = self.match_in_graph(draft, table, &mut mentions)?;
                self.match_in_database(draft, table, &sought, reader).await?;
                // Of new rows that are equal, the first gets an id, and the next round finds it for the rest.
                self.ready
                    .extend(mentions.extract_if(.., |&mut it| draft.mentions[it].awaits_match()));
                decided.extend(mentions);
            }
        }
        decided.sort_unstable();
        Ok(decided)
    }

    fn is_in_natural_key(&self, draft: &Draft<'_>, pointer: Pointer) -> bool {
        let key = draft.tables.foreign_key(pointer.foreign_key);
        let natural = self.keys.by_entity.get(&draft.tables[key.holder].schema.entity);
        // A natural key finds only rows with the same values in the fixed columns.
        let fixed = &draft.tables[key.holder].schema.fixed;
        natural.is_some_and(|natural| {
            key.columns.iter().any(|it| natural.columns.contains(it) || fixed.contains(it))
        })
    }

    /// Leaves in `mentions` those that await a match. Settles the ones that equal a new row of the
    /// graph, or have a NULL and so equal nothing, and gives the others to be looked up.
    fn match_in_graph(
        &mut self,
        draft: &mut Draft<'_>,
        at: TableIdx,
        mentions: &mut Vec<MentionIdx>,
    ) -> Result<Sought<MentionIdx>, Error> {
        let table = &draft.tables[at];
        let natural = &self.keys.by_entity[&table.schema.entity];
        let (columns, index) = (&natural.columns, self.keys.new.on(at, &natural.columns));
        index.heeds_fixed = true;
        let kept =
            RowIdx::new(table.rows.raw.partition_point(|row| row.arrival < draft.first_arrival));
        index.catch_up(table, kept, draft.first_arrival, |row| {
            table.rows[row].request() == Want::Insert
        });
        for mention in mentions.extract_if(.., |&mut it| !draft.mentions[it].awaits_match()) {
            index.take_in(table, draft.mentions[mention].id.row);
        }

        let mut sought = Sought::default();
        for &mention in &*mentions {
            let (table, row) = (&draft.tables[at], draft.mentions[mention].id.row);
            let key = table.key_in(row, columns);
            let is_lacking = |it: &&ColumnIdx| {
                !table.models.has_value(row, **it) && (key.is_some() || columns.contains(it))
            };
            if let Some(&unset) = table.schema.fixed.iter().find(is_lacking) {
                return Err(table.unguarded(row, table.schema.lack_of(unset)));
            }
            let Some(key) = key else {
                let unset = columns.iter().find(|&&column| !table.models.has_value(row, column));
                if let Some(&unset) = unset.filter(|_| !table.has_key(row)) {
                    let name = table.schema.columns[unset].name;
                    let problem = format!(
                        "a row leaves `{name}` unset, which is part of its natural key; set it"
                    );
                    return Err(table.refuse(row, problem));
                }
                draft.mentions[mention].matching = Matching::Plain;
                continue;
            };
            let whole = if table.schema.fixed.is_empty() { None } else { index.key(table, row) };
            let Some(first) = index.get(whole.as_ref().unwrap_or(&key)) else {
                sought.equal_to(table, row, columns).with_fixed(table, row).add(mention);
                continue;
            };
            // If that row arrived later, it is the one to be folded, which a fresh id would prevent.
            if first > row {
                draft.mentions[table.rows[first].arrival - draft.first_arrival].has_fresh_id =
                    false;
            }
            become_repeat(draft, mention, natural, first)?;
        }
        Ok(sought)
    }

    /// Settles the mentions that are stored rows, and the first mention of each row that is not.
    async fn match_in_database(
        &mut self,
        draft: &mut Draft<'_>,
        at: TableIdx,
        sought: &Sought<MentionIdx>,
        reader: &mut Reader<'_>,
    ) -> Result<(), Error> {
        let (table, NaturalKeys { by_entity, new, renamed }) = (&draft.tables[at], &mut *self.keys);
        let (schema, natural) = (table.schema.clone(), &by_entity[&table.schema.entity]);
        let columns = &natural.columns;
        for by in [&schema.key, columns] {
            let is_renamed = |row: RowIdx| {
                table.rows[row].want == Want::Update && table.changes_any(row, columns)
            };
            renamed.on(at, by).catch_up(
                table,
                table.rows.next_idx(),
                draft.first_arrival,
                is_renamed,
            );
        }

        let ask = Ask::new(Output::Rows, reader.lock_for_searches());
        let hits = reader.find(Reason::NaturalKey, table, sought, &ask).await?.unwrap_or_default();
        // First all are compared, because a mention that has become a stored row has all of its values.
        let mut matches = Vec::with_capacity(hits.len());
        for hit in &hits {
            let renamed = renamed.on(at, &schema.key);
            let key =
                (!renamed.is_empty()).then(|| hit.image.key_in(&schema, &schema.key)).flatten();
            let is_renamed = key.and_then(|key| renamed.get(&key)).is_some_and(|row| {
                let differs =
                    |&it: &ColumnIdx| table.key_in(row, &[it]) != hit.image.key_in(&schema, &[it]);
                columns.iter().any(|it| table.changes(row, *it) && differs(it))
            });
            let agrees = |&it: &MentionIdx| {
                !is_renamed && table.agrees_in_rust(draft.mentions[it].id.row, &hit.image)
            };
            matches.extend(hit.wanters().filter(agrees).map(|mention| (mention, &hit.image)));
        }
        draft.tables[at].natural_key.clone_from(columns);
        for (mention, image) in matches {
            let (table, row) = (&draft.tables[at], draft.mentions[mention].id.row);
            if draft.mentions[mention].exists {
                let key = table.key_text(row, columns);
                let problem = format!(
                    "the natural key {key} matches two stored rows; use columns that are unique"
                );
                return Err(table.refuse(row, problem));
            }
            become_stored(draft, mention, natural, image)?;
        }

        for mention in sought.wanters() {
            let (table, row) = (&draft.tables[at], draft.mentions[mention].id.row);
            if draft.mentions[mention].exists || new.on(at, columns).take_in(table, row).is_some() {
                continue;
            }
            let renamed = renamed.on(at, columns);
            let key = (!renamed.is_empty()).then(|| renamed.key(table, row)).flatten();
            if key.is_some_and(|key| renamed.get(&key).is_some()) {
                let key = table.key_text(row, columns);
                let problem = format!(
                    "this graph gives the natural key {key} to a stored row; save that first"
                );
                return Err(table.refuse(row, problem));
            }
            draft.mentions[mention].matching = Matching::Plain;
        }
        Ok(())
    }
}

/// Makes a mention one more of the new row `first`.
fn become_repeat(
    draft: &mut Draft<'_>,
    mention: MentionIdx,
    natural: &NaturalKey,
    first: RowIdx,
) -> Result<(), Error> {
    let mention = &mut draft.mentions[mention];
    (mention.matching, mention.needs_id) = (Matching::Repeated, false);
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
        let key = table.key_text(row, &natural.columns);
        let problem = format!(
            "two new rows have the natural key {key} and different values; make them agree"
        );
        return Err(table.refuse(row, problem));
    }
    for (column, value) in key.into_iter().zip(values.into_iter().flatten()) {
        table.set(row, column, value)?;
    }
    if !is_folded {
        (table.rows[row].want, table.rows[row].repeats) = (Want::Point, Some(first));
        mention.matching = Matching::Reused;
    }
    Ok(())
}

/// Makes a mention a stored row, as if that had been loaded and then edited.
fn become_stored(
    draft: &mut Draft<'_>,
    mention: MentionIdx,
    natural: &NaturalKey,
    image: &Image,
) -> Result<(), Error> {
    let mention = &mut draft.mentions[mention];
    (mention.exists, mention.needs_id) = (true, false);
    mention.matching = if natural.upserts { Matching::Upserted } else { Matching::Reused };
    let (table, row) = (&mut draft.tables[mention.id.table], mention.id.row);
    let mut changes =
        Vec::from_iter(other_columns(table, row, natural).filter(|_| natural.upserts));
    changes.retain(|(column, _)| !table.schema.fixed.contains(column));
    table.rows[row].want = if changes.is_empty() { Want::Point } else { Want::Update };
    table.rows[row].found = Some(if natural.upserts { Found::Upserted } else { Found::Reused });
    let version = table
        .schema
        .version
        .map(|column| (column, table.get(row, column).filter(|_| natural.upserts)));
    table.load(row, image);
    table.rows[row].as_found = AsFound::Same;
    // Only a version that the caller has given is compared.
    match version {
        Some((column, Some(given))) => changes.push((column, given)),
        Some((column, None)) => table.models.unset(row, column),
        None => {}
    }
    changes.into_iter().try_for_each(|(column, value)| table.set(row, column, value))
}

/// The columns that a row sets beside its keys, with their values.
fn other_columns(
    table: &Table,
    row: RowIdx,
    natural: &NaturalKey,
) -> impl Iterator<Item = (ColumnIdx, Value)> {
    let is_key =
        |column: &ColumnIdx| table.schema.key.contains(column) || natural.columns.contains(column);
    let columns = table.schema.columns.indices().filter(move |column| !is_key(column));
    columns.filter_map(move |column| match table.models.get(row, column) {
        ActiveValue::Set(value) => Some((column, value)),
        _ => None,
    })
}
