//! Turning a walked model into a copy of itself: new rows that point at each other as the old ones do.

use foldhash::{HashMap, HashSet};

use super::draft::{Draft, Link, Pointer};
use crate::{
    Error,
    graph::model::{
        ColumnIdx, FieldKind, IndexVec, Key, MentionIdx, Origin, Path, RowId, TableIdx, Want,
    },
};

type CopyOf = IndexVec<MentionIdx, Option<MentionIdx>>;

/// The copies that keep the key of their original, unless a foreign key in it changes.
pub(super) struct KeptKeys(Vec<(RowId, Key)>);

/// Makes new rows of the root and all under its `has_one` and `has_many` fields. Their ids and foreign
/// keys are then filled in like those of any new rows.
pub(super) fn make_copies(draft: &mut Draft<'_>) -> Result<KeptKeys, Error> {
    let copy_of = find_copies(draft);
    spare_shared_rows(draft, &copy_of)?;
    for (mention, &first) in copy_of.iter_enumerated() {
        if let Some(first) = first.filter(|&first| first != mention) {
            absorb(draft, first, mention)?;
        }
    }
    let retarget = |mention: MentionIdx| copy_of[mention].unwrap_or(mention);
    for pointer in draft.upward.iter_mut().chain(&mut draft.downward) {
        (pointer.holder, pointer.target) = (retarget(pointer.holder), pointer.target.map(retarget));
    }
    let copies: Vec<_> =
        copy_of.indices().filter(|&mention| copy_of[mention] == Some(mention)).collect();
    point_at_copies(draft, &copies);

    let mut kept = Vec::new();
    for &copy in &copies {
        let mention = &mut draft.mentions[copy];
        let (id, table) = (mention.id, &mut draft.tables[mention.id.table]);
        table.rows[id.row].want = Want::Insert;
        if let Some(version) = table.schema.version {
            table.models.unset(id.row, version);
        }
        if table.has_issued_ids() {
            table.models.unset(id.row, table.schema.key[0]);
            mention.needs_id = true;
        } else if mention.exists {
            kept.extend(table.key(id.row).map(|key| (id, key)));
        }
        mention.exists = false;
    }
    // A foreign key that is itself pointed at must not be copied from while it has its old value.
    for pointer in draft.upward.iter().chain(&draft.downward) {
        if copy_of[pointer.holder].is_some() && pointer.target.is_some() {
            let RowId { table, row } = draft.mentions[pointer.holder].id;
            for column in draft.tables.foreign_key(pointer.foreign_key).columns.clone() {
                // A fixed column that the caller has set is compared, as in any new row.
                let table = &mut draft.tables[table];
                if !table.schema.fixed.contains(&column) || !table.models.get(row, column).is_set()
                {
                    table.models.unset(row, column);
                }
            }
        }
    }
    Ok(KeptKeys(kept))
}

impl KeptKeys {
    /// Once the foreign keys are filled in, refuses a copy that would collide with its original.
    pub fn check(&self, draft: &Draft<'_>) -> Result<(), Error> {
        let Some((id, key)) = self
            .0
            .iter()
            .find(|(id, key)| draft.tables[id.table].key(id.row).as_ref() == Some(key))
        else {
            return Ok(());
        };
        let problem = format!(
            "a copy of the row {key} would have the same key, which is its own; set another"
        );
        Err(draft.tables[id.table].refuse(id.row, problem))
    }
}

/// For each mention of a row that is copied, the mention that becomes the copy.
///
/// Such a row may also be mentioned as a parent or as the far end of a link, and more may be nested
/// there. So this goes on until it finds no more.
fn find_copies(draft: &Draft<'_>) -> CopyOf {
    let (mut copy_of, mut by_key) =
        (CopyOf::from_vec(vec![None; draft.mentions.len()]), HashMap::default());
    let mut has_found = true;
    while std::mem::take(&mut has_found) {
        for (at, mention) in draft.mentions.iter_enumerated() {
            let (table, row) = (&draft.tables[mention.id.table], mention.id.row);
            if copy_of[at].is_some() || table.rows[row].origin == Origin::Link {
                continue;
            }
            let is_owned = mention.field.map(|field| draft.fields[field]).is_none_or(|field| {
                matches!(field.path, Some(Path::Children(_)))
                    && copy_of[field.owner].is_some()
                    && !mention.is_of_another_kind
            });
            copy_of[at] = match table.key(row).map(|key| (mention.id.table, key)) {
                Some(key) if is_owned => Some(*by_key.entry(key).or_insert(at)),
                Some(key) => by_key.get(&key).copied(),
                None => is_owned.then_some(at),
            };
            has_found |= copy_of[at].is_some();
        }
    }
    copy_of
}

/// A shared row may have been loaded with its own relations, which lead back to rows that are copied.
/// It stays with their originals.
fn spare_shared_rows(draft: &mut Draft<'_>, copy_of: &CopyOf) -> Result<(), Error> {
    let is_shared =
        |mention: MentionIdx| copy_of[mention].is_none() && draft.mentions[mention].exists;
    let points_at_original = |pointer: &Pointer| {
        let Some(target) = pointer.target.filter(|&target| copy_of[target].is_some()) else {
            return false;
        };
        let [holder, target] = [pointer.holder, target].map(|it| draft.mentions[it].id);
        is_shared(pointer.holder) && draft.points_at(holder, pointer.foreign_key, target)
    };
    draft.upward = draft.upward.iter().copied().filter(|it| !points_at_original(it)).collect();
    for &Link { mention, ends: [owner, listed], .. } in &draft.links {
        if is_shared(owner) && copy_of[listed].is_some() && draft.mentions[listed].exists {
            draft.tables.row_mut(draft.mentions[mention].id).want = Want::Point;
        }
    }

    for (mention, _) in draft.mentions.iter().zip(copy_of).filter(|(_, copy)| copy.is_some()) {
        let Some(field) = mention.field.map(|field| &mut draft.fields[field]) else { continue };
        if field.replaces && is_shared(field.owner) && !matches!(field.path, Some(Path::Parent(_)))
        {
            if field.kind == FieldKind::HasMany {
                let problem = "a copied row is listed in a `Replace` of a shared row, which would remove the original; use `Append`";
                return Err(draft.tables[mention.id.table].refuse(mention.id.row, problem));
            }
            field.replaces = false;
        }
    }
    Ok(())
}

/// Gives the mention `first` what `repeat` knows of their row, and takes `repeat` out of play.
fn absorb(draft: &mut Draft<'_>, first: MentionIdx, repeat: MentionIdx) -> Result<(), Error> {
    let (first, repeat) = (draft.mentions[first].id.row, &mut draft.mentions[repeat]);
    (repeat.exists, repeat.needs_id) = (false, false);
    let (table, row) = (&mut draft.tables[repeat.id.table], repeat.id.row);
    for column in table.schema.columns.indices() {
        if let Some(value) = table.addition(
            table.models.get(first, column),
            (row, column),
            true,
            &table.schema.key,
        )? {
            table.set(first, column, value)?;
        }
    }
    (table.rows[row].want, table.rows[row].repeats) = (Want::Point, Some(first));
    // With its key it would be a mention of the original.
    table.schema.key.clone().into_iter().for_each(|column| table.models.unset(row, column));
    Ok(())
}

/// Adds a pointer for each foreign key of a copy that names a copied row by its value alone.
fn point_at_copies(draft: &mut Draft<'_>, copies: &[MentionIdx]) {
    // Under a condition, an equal value may mean a row of another table.
    for key in draft.tables.foreign_keys().into_iter().filter(|key| !key.is_conditional) {
        let keys_in = |table: TableIdx, columns: &[ColumnIdx]| -> Vec<_> {
            let rows = copies
                .iter()
                .map(|&copy| (copy, draft.mentions[copy].id))
                .filter(|(_, id)| id.table == table);
            rows.filter_map(|(copy, id)| Some((draft.tables[table].key_in(id.row, columns)?, copy)))
                .collect()
        };
        let targets: HashMap<_, _> = keys_in(key.target, &key.target_columns).into_iter().collect();
        let holders = keys_in(key.holder, &key.columns);
        let has_pointer: HashSet<_> = (draft.upward.iter().chain(&draft.downward))
            .filter(|pointer| draft.tables.foreign_key(pointer.foreign_key).columns == key.columns)
            .map(|pointer| pointer.holder)
            .collect();
        let foreign_key = draft.tables.index_of(key);
        for (value, holder) in
            holders.into_iter().filter(|(_, holder)| !has_pointer.contains(holder))
        {
            let target = targets.get(&value).copied();
            draft.downward.extend(target.map(|_| Pointer { holder, target, foreign_key }));
        }
    }
}
