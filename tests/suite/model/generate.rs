//! Makes a case from a seed. There are few rows and few values, so mentions often meet.

use fastrand::Rng;

use super::{
    case::{Call, Case, Ending, Held, Match, Model, Moment, Verb},
    schema::{
        Cell, DECLARED, Field, JUNCTION, Kind, Name, OnDelete, Row, RowId, TABLES, TENANT, VERSION,
        children, is_nullable, meets_constraints, parent, parent_table, table,
    },
    writer::{self, Step},
};

/// Stored rows have keys up to this one, and most new rows have one above it.
const LAST_STORED: i64 = 4;

pub fn case(seed: u64) -> Case {
    let mut generator = Generator {
        rng: Rng::with_seed(seed),
        case: Case::default(),
        verb: Verb::Merge,
        last_label: 100,
        mentioned: Vec::new(),
        edits: Vec::new(),
        robbed: Vec::new(),
        staleness: 0,
        carelessness: 0,
        strangeness: 0,
        has_tenant_around: false,
    };
    generator.carelessness = generator.pick(&[0, 0, 0, 0, 5, 30]);
    generator.strangeness = generator.pick(&[0, 5, 15, 40]);
    generator.staleness = generator.pick(&[0, 0, 0, 10, 70]);
    generator.store_rows();
    generator.make_calls();
    generator.make_writer();
    generator.case
}

struct Generator {
    rng: Rng,
    case: Case,
    /// The call whose models are being made.
    verb: Verb,
    last_label: i64,
    mentioned: Vec<RowId>,
    /// What the models set in stored rows.
    edits: Vec<(RowId, Name, Cell)>,
    /// The parents whose children another row's list holds, each with its own field.
    robbed: Vec<(RowId, &'static Field)>,
    /// How many in a hundred versions are out of date.
    staleness: u8,
    /// How many in a hundred guards are forgotten.
    carelessness: u8,
    /// How many in a hundred rows are another tenant's.
    strangeness: u8,
    /// Whether a model around the one that is being made has a tenant.
    has_tenant_around: bool,
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.u32(..items.len() as u32) as usize].clone()
    }

    fn stored_ids(&self, table: Name) -> Vec<RowId> {
        self.case.stored.keys().filter(|id| id.0 == table).cloned().collect()
    }

    fn value(&mut self, name: Name, column: Name) -> Cell {
        if is_nullable(name, column) && self.chance(if column == TENANT { 15 } else { 25 }) {
            return None;
        }
        let parents = parent_table(column).map(|table| self.stored_ids(table)).unwrap_or_default();
        Some(match column {
            _ if !parents.is_empty() => self.pick(&parents).1[0],
            TENANT => 1 + i64::from(self.chance(self.strangeness)),
            "n" => self.rng.i64(0..=2),
            _ => self.rng.i64(1..=LAST_STORED),
        })
    }

    fn row(&mut self, name: Name) -> Row {
        table(name).all_columns().map(|column| (column, self.value(name, column))).collect()
    }

    fn store_rows(&mut self) {
        for table in &TABLES {
            for _ in 0..match table.name {
                "region" | "refund" => 2,
                "client" => 3,
                _ => 5,
            } {
                let row = self.row(table.name);
                let id = table.id_of(&row).unwrap();
                if !self.case.stored.contains_key(&id) {
                    self.case.stored.insert(id.clone(), row);
                    if !meets_constraints(&self.case.stored) {
                        self.case.stored.remove(&id);
                    }
                }
            }
        }
    }

    fn make_calls(&mut self) {
        use {Ending::*, Verb::*};

        self.case.in_transaction = self.chance(35);
        self.case.ending = self.pick(&[Save, Save, SaveWithChanges, SaveWithChanges, SaveGraph]);
        if self.case.ending == SaveGraph {
            return self.make_call(Merge);
        }
        self.case.skips_unchanged = self.chance(40);
        if self.chance(30) {
            self.case.declared =
                Some(self.pick(&[OnDelete::NoAction, OnDelete::SetNull, OnDelete::Cascade]));
        }
        for table in ["invoice", "tag"] {
            if self.chance(35) {
                let how = self.pick(&[Match::Reuse, Match::Upsert, Match::Upsert]);
                self.case.natural_keys.insert(table, how);
            }
        }
        for _ in 0..self.pick(&[1, 1, 2, 2, 2, 3, 4]) {
            let others = [MergeAll, Add, Add, Push, Update, Delete, CascadeDelete];
            let verb = if self.chance(45) { Merge } else { self.pick(&others) };
            self.make_call(verb);
        }
        if self.chance(15) {
            self.repeat_a_merge();
        }
        if self.chance(15) {
            self.clear_refunds();
        }
        for (owner, field) in std::mem::take(&mut self.robbed) {
            if self.chance(50) {
                self.release_children(&owner, field);
            }
        }
    }

    /// A second record for the same rows, which may leave one out of a list, or have other values.
    fn repeat_a_merge(&mut self) {
        let merges = self.case.calls.iter().filter(|call| call.verb == Verb::Merge);
        let Some(mut model) =
            merges.map(|call| call.models[0].clone()).find(Model::has_unchanged_key)
        else {
            return;
        };
        for held in model.fields.iter_mut().filter(|held| held.field.kind != Kind::BelongsTo) {
            // A new row with no key would be stored twice, and nothing would tell the two apart.
            held.models.retain(|it| it.has_unchanged_key() && self.chance(85));
            held.models.iter_mut().for_each(|it| it.fields.clear());
            held.models.reverse();
        }
        model.fields.retain(|held| held.field.kind != Kind::BelongsTo);
        if self.chance(30) {
            self.edit(&mut model);
        }
        self.case.calls.push(Call { verb: Verb::Merge, models: vec![model] });
    }

    /// The honest way to take another parent's child: that one's list is replaced, or it is deleted.
    fn release_children(&mut self, owner: &RowId, field: &'static Field) {
        self.verb = self.pick(&[Verb::Merge, Verb::Merge, Verb::CascadeDelete, Verb::Delete]);
        let mut model = self.stored_model(owner, None);
        self.mention_owner(&model);
        if self.verb == Verb::Merge {
            model.fields.push(Held { field, replaces: true, models: Vec::new() });
        }
        let at = self.rng.u32(..=self.case.calls.len() as u32) as usize;
        self.case.calls.insert(at, Call { verb: self.verb, models: vec![model] });
    }

    /// The honest way past a `Restrict`.
    fn clear_refunds(&mut self) {
        for id in self.stored_ids(DECLARED) {
            self.verb = self.pick(&[Verb::Delete, Verb::Update]);
            let mut model = self.stored_model(&id, None);
            if self.verb == Verb::Update {
                model.unchanged.remove("item_id");
                model.set.insert("item_id", self.value(DECLARED, "item_id"));
            }
            self.case.calls.push(Call { verb: self.verb, models: vec![model] });
        }
    }

    fn forgets(&mut self) -> bool {
        self.chance(self.carelessness)
    }

    /// A reference to the owner of a part whose tenant nothing tells yet, which tells it.
    fn owner_of(&mut self, part: &Model) -> Option<Held> {
        let column = table(part.table).part_by()?;
        if part.is_loaded() || self.has_tenant_around || self.forgets() {
            return None;
        }
        let id = parent(column, *part.given().get(column)?)?;
        let row = self.case.stored.get(&id).cloned().unwrap_or_else(|| self.row(id.0));
        let guard = table(id.0).fixed[0];
        let value = if self.chance(8) { self.value(id.0, guard) } else { row[guard] };
        let (set, unchanged) = ([(guard, value)].into(), [("id", Some(id.1[0]))].into());
        let mut owner = Model { table: id.0, set, unchanged, fields: Vec::new() };
        owner.fields = Vec::from_iter(self.owner_of(&owner));
        Some(Held { field: &table(part.table).fields[0], replaces: true, models: vec![owner] })
    }

    fn make_call(&mut self, verb: Verb) {
        self.verb = verb;
        let table = match verb {
            Verb::Push | Verb::Delete if self.chance(85) => {
                self.pick(&["note", "refund", "cover", "tag", "item", JUNCTION])
            }
            _ if self.chance(50) => "invoice",
            Verb::CascadeDelete if self.chance(20) => "region",
            Verb::Add => self.pick(&["item", "refund", "tag"]),
            _ => self.pick(&[
                "client", "client", "client", "item", "item", "item", "note", "refund", "cover",
                "tag", "region",
            ]),
        };
        let count = if verb == Verb::MergeAll { self.rng.u8(2..=3) } else { 1 };
        let models: Vec<_> = (0..count).map(|_| self.root(table)).collect();
        if !matches!(verb, Verb::Merge | Verb::MergeAll | Verb::Add) {
            self.mention_owner(&models[0]);
        }
        if verb == Verb::Delete && self.chance(25) {
            // The key is used again.
            let mut again = self.new_model(table, None);
            let key = models[0].given().into_iter();
            again.set.extend(key.filter(|(column, _)| self::table(table).key.contains(column)));
            self.mention_owner(&again);
            let verb = self.pick(&[Verb::Push, Verb::Merge]);
            let mut both =
                [Call { verb: Verb::Delete, models }, Call { verb, models: vec![again] }];
            if self.chance(20) {
                both.reverse();
            }
            return self.case.calls.extend(both);
        }
        self.case.calls.push(Call { verb, models });
    }

    fn mention_owner(&mut self, part: &Model) {
        if let Some(Held { models, .. }) = self.owner_of(part) {
            self.case.calls.push(Call { verb: Verb::Merge, models });
        }
    }

    fn root(&mut self, table: Name) -> Model {
        match self.verb {
            Verb::Merge | Verb::MergeAll | Verb::Add => self.nested(table, None, None, 0),
            Verb::Push => self.new_model(table, None),
            Verb::Update | Verb::Delete | Verb::CascadeDelete => {
                let id = self.some_id(table);
                let mut model = self.stored_model(&id, None);
                if self.verb == Verb::Update {
                    self.edit(&mut model);
                }
                if self.chance(20) {
                    for &column in self::table(table).key {
                        model.set.insert(column, model.unchanged.remove(column).unwrap());
                    }
                }
                model
            }
        }
    }

    /// Mostly a stored row, with a liking for those that are mentioned already.
    fn some_id(&mut self, name: Name) -> RowId {
        let again: Vec<_> = self.mentioned.iter().filter(|id| id.0 == name).cloned().collect();
        let stored = self.stored_ids(name);
        if !again.is_empty() && self.chance(25) {
            self.pick(&again)
        } else if !stored.is_empty() && self.chance(97) {
            self.pick(&stored)
        } else {
            (name, table(name).key.iter().map(|_| self.rng.i64(1..=LAST_STORED + 1)).collect())
        }
    }

    /// A model of the row `id`, or of any row. `place` is the field that holds it.
    fn nested(&mut self, name: Name, id: Option<RowId>, place: Option<&Field>, depth: u8) -> Model {
        let is_child = place.is_some_and(|it| matches!(it.kind, Kind::HasOne | Kind::HasMany));
        let id =
            id.or_else(|| self.chance(if is_child { 20 } else { 70 }).then(|| self.some_id(name)));
        let placed = place.filter(|_| is_child).map(|field| field.column);
        let mut model = match &id {
            Some(id) => self.stored_model(id, placed),
            None => self.new_model(name, placed),
        };
        let edits = if self.verb == Verb::Add { 4 } else { 45 };
        if id.is_some() && self.chance(edits) {
            self.edit(&mut model);
        }
        if let Some(row) = id.as_ref().and_then(|id| self.case.stored.get(id)).cloned()
            && self.verb != Verb::Add
            && self.case.natural_keys.contains_key(name)
            && row["name"].is_some()
            && self.chance(60)
        {
            // A record of a feed, which has no id.
            model.unchanged.clear();
            model.set.extend([(TENANT, row[TENANT]), ("name", row["name"])]);
            if self.omits(TENANT, None) {
                model.set.remove(TENANT);
            }
        }
        let had_tenant_around = self.has_tenant_around;
        model.fields = Vec::from_iter(self.owner_of(&model));
        self.has_tenant_around |= model.given().get(TENANT).is_some_and(Option::is_some);
        for field in table(name).fields {
            let leads_back = place.is_some_and(|place| place.column == field.column);
            let percent = match field.kind {
                _ if model.fields.iter().any(|held| held.field == field) => 0,
                _ if leads_back => 3,
                Kind::BelongsTo if table(name).part_by().is_some() => 5,
                Kind::BelongsTo => 15,
                _ => self.pick(&[15, 45, 60]) / (depth + 1),
            };
            if depth < 3 && self.chance(percent) {
                let held = self.held(field, id.as_ref(), depth + 1);
                if field.kind == Kind::BelongsTo && self.chance(85) {
                    model.set.remove(field.column);
                }
                model.fields.push(held);
            }
        }
        self.has_tenant_around = had_tenant_around;
        model
    }

    fn held(&mut self, field: &'static Field, owner: Option<&RowId>, depth: u8) -> Held {
        let is_single = matches!(field.kind, Kind::BelongsTo | Kind::HasOne);
        let replaces = is_single
            || self.chance(if self.verb == Verb::Add || field.name == "clients" { 8 } else { 50 });
        let mut ids: Vec<_> = owner.map(|id| self.related(id, field)).unwrap_or_default();
        ids.retain(|_| self.chance(if self.verb == Verb::Add { 15 } else { 55 }));
        let mut ids: Vec<_> = ids.into_iter().map(Some).collect();
        let needs_one = field.kind == Kind::BelongsTo && !is_nullable("", field.column);
        if needs_one || self.chance(if is_single { 75 } else { 50 }) {
            ids.push(None);
        }
        if is_single {
            ids.truncate(1);
        }
        let models = ids.into_iter().map(|id| self.nested(field.target, id, Some(field), depth));
        let models = Vec::from_iter(models);
        for model in models.iter().filter(|_| matches!(field.kind, Kind::HasOne | Kind::HasMany)) {
            let row =
                table(model.table).id_of(&model.given()).and_then(|id| self.case.stored.get(&id));
            let old = row.and_then(|row| parent(field.column, row[field.column]));
            self.robbed.extend(old.filter(|old| Some(old) != owner).map(|old| (old, field)));
        }
        Held { field, replaces, models }
    }

    /// The stored rows of a field.
    fn related(&self, owner: &RowId, field: &Field) -> Vec<RowId> {
        let children = children(&self.case.stored, owner).into_iter().map(|(id, _)| id);
        match field.kind {
            Kind::BelongsTo => Vec::from_iter(
                self.case.stored.get(owner).and_then(|row| parent(field.column, row[field.column])),
            ),
            Kind::ManyToMany => {
                children.filter(|id| id.0 == JUNCTION).map(|id| ("tag", vec![id.1[1]])).collect()
            }
            _ => children.filter(|id| id.0 == field.target).collect(),
        }
    }

    /// Whether a guard is left out: often where the model's place gives it, and else by mistake.
    fn omits(&mut self, column: Name, placed: Option<Name>) -> bool {
        let is_implied = placed == Some(column) || column == TENANT && self.has_tenant_around;
        is_implied && self.chance(65) || self.forgets()
    }

    /// A loaded model or a reference, whose values are now and then out of date or another tenant's.
    fn stored_model(&mut self, id: &RowId, placed: Option<Name>) -> Model {
        self.mentioned.push(id.clone());
        let table = table(id.0);
        let key = table.key.iter().copied().zip(id.1.iter().copied().map(Some));
        let mut model =
            Model { table: id.0, set: Row::new(), unchanged: key.collect(), fields: Vec::new() };
        let stored = self.case.stored.get(id).cloned();
        let is_loaded = stored.is_some() && self.chance(50);
        let row = stored.unwrap_or_else(|| self.row(id.0));
        for &column in table.columns {
            let is_wrong = self.chance(if column == VERSION { self.staleness } else { 3 });
            let value = if is_wrong { self.value(id.0, column) } else { row[column] };
            let is_guard = column == VERSION || table.fixed.contains(&column);
            if is_loaded {
                model.unchanged.insert(column, value);
            } else if is_guard && !self.omits(column, placed) {
                let is_set = self.chance(if self.verb == Verb::Add { 10 } else { 60 });
                if is_set { &mut model.set } else { &mut model.unchanged }.insert(column, value);
            }
        }
        model
    }

    fn edit(&mut self, model: &mut Model) {
        let table = table(model.table);
        for &column in table.columns {
            let is_guard = column == VERSION || table.fixed.contains(&column);
            if !is_guard && self.chance(if column == "n" { 85 } else { 9 }) {
                model.unchanged.remove(column);
                let value = self.value(table.name, column);
                model.set.insert(column, value);
                self.edits.extend(table.id_of(&model.given()).map(|id| (id, column, value)));
            }
        }
    }

    /// `placed` is the foreign key that the model gets from its place.
    fn new_model(&mut self, name: Name, placed: Option<Name>) -> Model {
        let table = table(name);
        let mut set = self.row(name);
        for column in [Some(VERSION), placed].into_iter().flatten() {
            if self.chance(88) {
                set.remove(column);
            }
        }
        if set.contains_key("name") && self.chance(85) {
            set.insert("name", self.chance(75).then(|| self.rng.i64(LAST_STORED + 1..=9)));
        }
        if self.omits(TENANT, None) {
            set.remove(TENANT);
        } else if set.get(TENANT) == Some(&None) {
            // No index keeps the names of shared rows apart.
            set.entry("name").and_modify(|name| *name = None);
        }
        if table.issues_ids && self.chance(55) {
            set.remove("id");
            if set.get("name").is_none_or(Option::is_none) {
                self.last_label += 1;
                set.insert("n", Some(self.last_label));
            }
        } else {
            if name != JUNCTION && self.chance(95) {
                set.insert(table.key[0], Some(self.rng.i64(LAST_STORED + 1..=20)));
            }
            if self.chance(30) {
                set.remove("n");
            }
            self.mentioned.extend(table.id_of(&set));
        }
        Model { table: name, set, unchanged: Row::new(), fields: Vec::new() }
    }

    /// Another writer, who goes for a row that the case mentions, or for one of its children.
    fn make_writer(&mut self) {
        self.case.moment = self.pick(&[Moment::BeforeCalls, Moment::InSave(0)]);
        let mut targets = self.mentioned.clone();
        targets.retain(|id| self.case.stored.contains_key(id));
        if targets.is_empty() || self.chance(55) {
            return;
        }
        let mut id = self.pick(&targets);
        let below = children(&self.case.stored, &id);
        if id.0 != JUNCTION && !below.is_empty() && self.chance(30) {
            id = self.pick(&below).0;
        }
        let table = table(id.0);
        let lists = Vec::from_iter(table.fields.iter().filter(|it| it.kind != Kind::BelongsTo));
        let mut steps = Vec::new();
        match self.rng.u8(..10) {
            0..=1 if !self.edits.is_empty() => {
                // It makes the same edit as the caller.
                let (row, column, value) = self.pick(&self.edits.clone());
                steps.push(Step::Set(row, column, value));
            }
            0..=2 if !table.columns.is_empty() => {
                let column = self.pick(&["n", "n", "client_code", "item_id", "name"]);
                let column = if table.columns.contains(&column) && !table.fixed.contains(&column) {
                    column
                } else {
                    "n"
                };
                steps.push(Step::Set(id.clone(), column, self.value(id.0, column)));
            }
            3..=6 if !lists.is_empty() => {
                let field = self.pick(&lists);
                let name = if field.kind == Kind::ManyToMany { JUNCTION } else { field.target };
                let mut row = self.row(name);
                for key in ["id", "code"] {
                    row.entry(key).and_modify(|id| *id = Some(30));
                }

                row.entry(field.column).and_modify(|owner| *owner = Some(id.1[0]));
                steps.push(Step::Insert(name, row));
            }
            _ => {
                self.purge(&id, &mut steps);
                if table.fixed == [TENANT] && self.chance(60) {
                    let mut row = self.case.stored[&id].clone();
                    row.insert(TENANT, Some(3));
                    steps.push(Step::Insert(id.0, row));
                }
            }
        }
        let invoices = Vec::from_iter(targets.into_iter().filter(|id| id.0 == "invoice"));
        if !invoices.is_empty() && self.chance(40) {
            steps.insert(0, Step::RaiseVersion(self.pick(&invoices)));
        }
        if writer::apply(&steps, &self.case.stored).is_some() {
            self.case.writer = steps;
        }
    }

    fn purge(&self, id: &RowId, steps: &mut Vec<Step>) {
        for (child, column) in children(&self.case.stored, id) {
            if is_nullable(child.0, column) {
                steps.push(Step::Set(child, column, None));
            } else {
                self.purge(&child, steps);
            }
        }
        steps.push(Step::Delete(id.clone()));
    }
}
