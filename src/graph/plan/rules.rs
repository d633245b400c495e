//! Why one row must wait for another.
//!
//! 1. A row is inserted before a row points at it.
//! 2. Rows stop pointing at a row before it is deleted, or before `ON UPDATE` would give them another key.
//! 3. A value of a unique key is freed before it is taken.

use foldhash::HashMap;

use super::{Group, order::Strength};
use crate::graph::model::{
    ColumnIdx, Constraint, ForeignKey, Key, Operation, RowId, RowIdx, Table, TableIdx, Tables,
};

/// A reason why rows of the group `waiter` may have to wait for rows of the group `awaited`.
pub(super) struct Rule<'a> {
    pub waiter: usize,
    pub awaited: usize,
    pub reason: Reason<'a>,
}

pub(super) enum Reason<'a> {
    PointsAt(&'a ForeignKey),
    IsPointedAt(&'a ForeignKey),
    /// The columns of a unique key.
    Takes(Vec<ColumnIdx>),
}

/// The rows that a rule applies to.
#[derive(Default)]
pub(super) struct Matches {
    /// A row that waits, and the row that it waits for, by their places in their groups.
    pub pairs: Vec<(usize, usize)>,
    /// Whether the database might find a pair that Rust cannot see.
    pub is_unsure: bool,
    /// The rows whose stored values would make it surer.
    pub unread: Vec<RowId>,
}

pub(super) fn rules<'a>(
    tables: &Tables<'_>,
    groups: &[Group],
    foreign_keys: &'a [ForeignKey],
) -> Vec<Rule<'a>> {
    // The groups of a table that give new values to some columns, and those that give up old ones.
    let touching = |table: TableIdx, columns: &[ColumnIdx], whole: Operation| -> Vec<usize> {
        let touches = |group: &Group| {
            group.table == table
                && (group.operation == whole || group.operation == Operation::Update)
                && group.rows.iter().any(|&row| touches(&tables[table], row, columns))
        };
        (0..groups.len()).filter(|&group| touches(&groups[group])).collect()
    };
    let mut rules = Vec::new();
    let mut add = |waiters: &[usize], awaited: &[usize], reason: &dyn Fn() -> Reason<'a>| {
        for &waiter in waiters {
            rules.extend(awaited.iter().map(|&awaited| Rule { waiter, awaited, reason: reason() }));
        }
    };
    for key in foreign_keys {
        let pointing = touching(key.holder, &key.columns, Operation::Insert);
        add(&pointing, &touching(key.target, &key.target_columns, Operation::Insert), &|| {
            Reason::PointsAt(key)
        });
        if key.columns.iter().any(|it| tables[key.holder].schema.key.contains(it)) {
            let renamed = touching(key.target, &key.target_columns, Operation::Update);
            if !renamed.is_empty() {
                add(&renamed, &touching(key.holder, &[], Operation::Delete), &|| {
                    Reason::IsPointedAt(key)
                });
            }
        }
        let deleted = touching(key.target, &[], Operation::Delete);
        if !deleted.is_empty() {
            add(&deleted, &touching(key.holder, &key.columns, Operation::Delete), &|| {
                Reason::IsPointedAt(key)
            });
        }
    }
    for (at, table) in tables.enumerate() {
        if groups.iter().any(|group| group.table == at && group.operation != Operation::Insert) {
            for key in (table.schema.unique_keys)().into_iter().chain([table.schema.key.clone()]) {
                let (takers, freers) =
                    (touching(at, &key, Operation::Insert), touching(at, &key, Operation::Delete));
                add(&takers, &freers, &|| Reason::Takes(key.clone()));
            }
        }
    }
    // A row does not wait for itself to free a value.
    rules.retain(|rule| {
        !matches!(rule.reason, Reason::Takes(_))
            || rule.waiter != rule.awaited
            || groups[rule.waiter].rows.len() > 1
    });
    rules
}

/// An insert and a delete touch every column, and an update those that it sets.
fn touches(table: &Table, row: RowIdx, columns: &[ColumnIdx]) -> bool {
    table.write(row) != Some(Operation::Update) || table.changes_any(row, columns)
}

/// Gives each of the `taken` values the spelling of a `freed` one that a collation may find equal, as a
/// needless wait does no harm. But if several such spellings were stored together, the column tells them apart.
fn respelt(mut taken: Vec<(usize, Key)>, freed: &[(usize, Key)]) -> Vec<(usize, Key)> {
    let mut spellings = HashMap::<Key, Option<&Key>>::default();
    for (_, key) in freed.iter().filter(|(_, key)| !key.is_exact()) {
        let spelling = spellings.entry(key.clone().loosened()).or_insert(Some(key));
        *spelling = spelling.filter(|&known| known == key);
    }
    for (_, key) in taken.iter_mut().filter(|_| !spellings.is_empty()) {
        if let Some(&Some(stored)) = spellings.get(&key.clone().loosened()) {
            *key = stored.clone();
        }
    }
    taken
}

/// The values of a row before the save, or after it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum When {
    Before,
    After,
}

impl<'a> Rule<'a> {
    pub fn foreign_key(&self) -> Option<&'a ForeignKey> {
        match self.reason {
            Reason::PointsAt(key) | Reason::IsPointedAt(key) => Some(key),
            Reason::Takes(_) => None,
        }
    }

    pub fn matches(&self, tables: &Tables<'_>, groups: &[Group]) -> Matches {
        let (waiter, awaited) = match &self.reason {
            Reason::PointsAt(key) => {
                ((&key.columns, When::After), (&key.target_columns, When::After))
            }
            Reason::IsPointedAt(key) => {
                ((&key.target_columns, When::Before), (&key.columns, When::Before))
            }
            Reason::Takes(columns) => ((columns, When::After), (columns, When::Before)),
        };
        // A second entity over a table may lack the columns of the foreign key.
        let mut matches = Matches { is_unsure: waiter.0.is_empty(), ..Matches::default() };
        let waiters = self.keys(tables, &groups[self.waiter], waiter, &mut matches);
        let awaited_keys = self.keys(tables, &groups[self.awaited], awaited, &mut matches);
        // A new row whose key the database gives may be the one that is pointed at.
        matches.is_unsure |= matches!(self.reason, Reason::PointsAt(_))
            && groups[self.awaited].operation == Operation::Insert
            && awaited_keys.len() < groups[self.awaited].rows.len();

        let (waiters, awaited_keys) = match self.reason {
            Reason::Takes(_) => (respelt(waiters, &awaited_keys), awaited_keys),
            _ => (waiters, awaited_keys),
        };

        // The rows with one key are a list that runs through `earlier`.
        let (mut last, mut earlier) =
            (HashMap::default(), vec![None; groups[self.awaited].rows.len()]);
        for (at, key) in awaited_keys {
            earlier[at] = last.insert(key, at);
        }
        for (at, key) in waiters {
            let found = std::iter::successors(last.get(&key).copied(), |&other| earlier[other]);
            let before = matches.pairs.len();
            matches.pairs.extend(found.map(|other| (at, other)));
            matches.is_unsure |= matches.pairs.len() == before && !key.is_exact();
        }
        matches
    }

    /// The values in some columns of those rows of `group` that touch them, and have no NULL there.
    fn keys(
        &self,
        tables: &Tables<'_>,
        group: &Group,
        (columns, when): (&Vec<ColumnIdx>, When),
        matches: &mut Matches,
    ) -> Vec<(usize, Key)> {
        let (table, mut keys) = (&tables[group.table], Vec::new());
        for (at, &row) in
            group.rows.iter().enumerate().filter(|&(_, &row)| touches(table, row, columns))
        {
            let mut is_unread = false;
            let key = Key::new(columns.iter().map(|&column| {
                let new = (when == When::After).then(|| table.get(row, column)).flatten();
                let value = new.or_else(|| table.old(row, column));
                is_unread |= value.is_none() && group.operation != Operation::Insert;
                value
            }));
            if is_unread {
                matches.is_unsure = true;
                matches.unread.push(RowId { table: group.table, row });
            }
            keys.extend(key.map(|key| (at, key)));
        }
        keys
    }

    /// The columns of the foreign key that can be NULL for a while: those that nothing finds the
    /// row by. An insert sets them late, and a stored row clears them early.
    pub fn spare_columns(
        &self,
        tables: &Tables<'_>,
        groups: &[Group],
        rules: &[&Self],
    ) -> Vec<ColumnIdx> {
        let Some(ForeignKey { holder, columns, .. }) = self
            .foreign_key()
            .filter(|_| self.can_knot(groups) || matches!(self.reason, Reason::IsPointedAt(_)))
        else {
            return Vec::new();
        };
        let schema = &tables[*holder].schema;
        let is_pointed_at = |column: &ColumnIdx| {
            let mut keys = rules.iter().filter_map(|rule| rule.foreign_key());
            keys.any(|key| key.target == *holder && key.target_columns.contains(column))
        };
        let is_spare = |column: &&ColumnIdx| {
            schema.columns[**column].is_nullable
                && !schema.key.contains(column)
                && !is_pointed_at(column)
        };
        columns.iter().filter(is_spare).copied().collect()
    }

    /// `can_be_null` says whether the row that holds the foreign key can do without it for a while.
    pub fn strength(&self, groups: &[Group], can_be_null: bool, can_store_knots: bool) -> Strength {
        // A cycle that still has an update in it cannot be mended, so the database is left to judge it.
        match self.foreign_key().filter(|_| self.can_knot(groups)).map(|key| key.constraint) {
            None | Some(Constraint::Absent) => Strength::Unenforced,
            _ if can_be_null => Strength::Nullable,
            // The alternative is to refuse rows that it may well take.
            Some(Constraint::Unproven) if !can_store_knots => Strength::Unenforced,
            _ => Strength::Required,
        }
    }

    fn can_knot(&self, groups: &[Group]) -> bool {
        let operation = groups[self.waiter].operation;
        operation != Operation::Update && operation == groups[self.awaited].operation
    }
}
