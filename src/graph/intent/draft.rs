//! The rows of one call, while it can still fail.

use crate::graph::model::{
    ColumnIdx, FieldIdx, FieldKind, ForeignKeyIdx, IndexVec, MentionIdx, Origin, Path, RelationIdx,
    Row, RowId, TableIdx, Tables, Want,
};

/// The call that has brought the models.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Call {
    /// Insert and link, and refuse all else.
    Add,
    Merge,
    /// Like `Merge`, but it returns no id, so the database may give the key.
    SaveGraph,
    /// Merge a copy of the model.
    Copy,
}

/// One row of a nested model. The same row may be mentioned many times.
pub(crate) struct Mention {
    pub id: RowId,
    /// The field that held it. A root and a link have none.
    pub field: Option<FieldIdx>,
    /// Whether the row is there already, in the database or in the graph.
    pub exists: bool,
    /// Whether its `Set` foreign key takes it out of the field that held it.
    pub has_left: bool,
    /// Whether it is the child of another kind of parent, which only a loader has put in that field.
    pub is_of_another_kind: bool,
    /// Whether the row waits for an id.
    pub needs_id: bool,
    pub has_fresh_id: bool,
    pub matching: Matching,
}

/// What the natural key of a mention says about which row it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Matching {
    /// Nothing more than its primary key: no natural key applies, or the row is new.
    Plain,
    /// It has yet to be looked up.
    Awaited,
    /// It is a row that is left as it is.
    Reused,
    /// It is a new row that another mention has brought, and gets all that the model sets.
    Repeated,
    /// It is a stored row that gets all that the model sets.
    Upserted,
}

impl Mention {
    pub fn awaits_match(&self) -> bool {
        self.matching == Matching::Awaited
    }

    pub fn is_reused(&self) -> bool {
        self.matching == Matching::Reused
    }

    pub fn is_ready_for_id(&self) -> bool {
        self.needs_id && !self.awaits_match()
    }
}

/// A relation field that was set.
#[derive(Clone, Copy)]
pub(crate) struct SetField {
    pub owner: MentionIdx,
    pub relation: RelationIdx,
    pub kind: FieldKind,
    /// `None` if it is empty and asks for nothing, so that it was not followed.
    pub path: Option<Path>,
    /// See [`Content::replaces`](crate::graph::model::Content::replaces).
    pub replaces: bool,
    pub is_empty: bool,
    /// Whether it holds one row, or none, and the foreign key has overruled that.
    pub is_outdated: bool,
}

/// How the models of one call were nested. A row comes ahead of those that are nested in it.
pub(crate) struct Outline {
    pub mentions: IndexVec<MentionIdx, Mention>,
    pub fields: IndexVec<FieldIdx, SetField>,
}

/// A foreign key of one mention, which is to point at another, or at nothing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Pointer {
    pub holder: MentionIdx,
    pub target: Option<MentionIdx>,
    pub foreign_key: ForeignKeyIdx,
}

/// The mention of a junction row, and those of the two rows that it links.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub mention: MentionIdx,
    pub ends: [MentionIdx; 2],
    pub foreign_keys: [ForeignKeyIdx; 2],
}

/// The rows go straight to the ends of the graph's tables. If the draft is dropped before it is
/// [kept](Self::keep), it takes them out again.
pub(super) struct Draft<'a> {
    pub tables: &'a mut Tables<'static>,
    pub call: Call,
    pub mentions: IndexVec<MentionIdx, Mention>,
    pub fields: IndexVec<FieldIdx, SetField>,
    /// The pointers from a row to one that is nested in it.
    pub upward: Vec<Pointer>,
    /// The pointers from a row to the one that it is nested in, and those of links.
    pub downward: Vec<Pointer>,
    pub links: Vec<Link>,
    pub first_arrival: usize,
    /// How many lists the graph had before.
    first_list: usize,
    /// The position of the model that is being walked.
    pub position: usize,
}

impl<'a> Draft<'a> {
    pub fn new(
        tables: &'a mut Tables<'static>,
        call: Call,
        first_arrival: usize,
        position: usize,
    ) -> Self {
        Self {
            first_list: tables.lists.len(),
            tables,
            call,
            mentions: IndexVec::new(),
            fields: IndexVec::new(),
            upward: Vec::new(),
            downward: Vec::new(),
            links: Vec::new(),
            first_arrival,
            position,
        }
    }

    /// Records the model that has just been appended to `table`, and gives its mention.
    pub fn mention(
        &mut self,
        table: TableIdx,
        origin: Origin,
        field: Option<FieldIdx>,
    ) -> MentionIdx {
        let (arrival, position) = (self.first_arrival + self.mentions.len(), self.position);
        let rows = &mut self.tables[table];
        let id = RowId { table, row: rows.rows.next_idx() };
        let has_key = rows.has_key(id.row);
        // A tenant in the key is inherited or set like any other, so the rest of the key decides.
        let decides = |&&it: &&ColumnIdx| Some(it) != rows.schema.tenant || rows.schema.key == [it];
        let is_unchanged = |&column: &ColumnIdx| rows.models.get(id.row, column).is_unchanged();
        let exists = rows.schema.key.iter().filter(decides).all(is_unchanged);
        let want = match exists {
            false => Want::Insert,
            true if rows.changed_columns(id.row).next().is_some() => Want::Update,
            true => Want::Point,
        };
        rows.rows.push(Row::new(want, origin, arrival, position));
        let needs_id = !has_key && !exists;
        self.mentions.push(Mention {
            id,
            field,
            exists,
            has_left: false,
            is_of_another_kind: false,
            needs_id,
            has_fresh_id: false,
            matching: Matching::Plain,
        })
    }

    /// The rows that were given in a `has_one` field, each with that field and its foreign key.
    pub fn only_children(&self) -> impl Iterator<Item = (&Mention, FieldIdx, ForeignKeyIdx)> {
        self.mentions.iter().filter_map(|mention| match self.fields[mention.field?] {
            SetField {
                kind: FieldKind::HasOne,
                path: Some(Path::Children(key)),
                is_outdated: false,
                ..
            } => Some((mention, mention.field?, key)),
            _ => None,
        })
    }

    /// Whether the columns of a foreign key hold the values of `target` now.
    pub fn points_at(&self, holder: RowId, foreign_key: ForeignKeyIdx, target: RowId) -> bool {
        let key = self.tables.foreign_key(foreign_key);
        let held = self.tables[holder.table].key_in(holder.row, &key.columns);
        held.is_some() && held == self.tables[target.table].key_in(target.row, &key.target_columns)
    }

    /// Leaves the rows in the graph.
    pub fn keep(mut self) -> Outline {
        self.first_list = self.tables.lists.len();
        Outline {
            mentions: std::mem::take(&mut self.mentions),
            fields: std::mem::take(&mut self.fields),
        }
    }
}

impl Drop for Draft<'_> {
    fn drop(&mut self) {
        self.tables.lists.to_mut().truncate(self.first_list);
        for mention in &self.mentions {
            self.tables[mention.id.table].truncate(mention.id.row.index());
        }
    }
}
