//! A case as text, in which a failure is printed and the examples are written.
//!
//! In a model, `a=1` is `Unchanged`, `a:=1` is `Set`, `f+=[..]` appends to a field and `f:=[..]` replaces it.
//! The other writer is printed, but cannot be read.

use std::fmt::{self, Debug, Display, Formatter};

use super::{
    case::{Call, Case, Ending, Held, Match, Model, Verb},
    schema::{Cell, OnDelete, Row, table},
    writer::Step,
};

const SKIPS: &str = ", skipping unchanged rows";
const IN_TRANSACTION: &str = ", in a transaction that has read";

pub fn show(value: Cell) -> String {
    value.map_or("NULL".into(), |value| value.to_string())
}

pub fn show_row(row: &Row) -> String {
    Vec::from_iter(cells(row, "=")).join(" ")
}

fn cells(row: &Row, sign: &str) -> impl Iterator<Item = String> {
    row.iter().map(move |(column, &value)| format!("{column}{sign}{}", show(value)))
}

fn list(models: &[Model]) -> String {
    Vec::from_iter(models.iter().map(Model::to_string)).join(", ")
}

impl Display for Model {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let fields = self.fields.iter().map(|held| {
            let sign = if held.replaces { ":=" } else { "+=" };
            format!("{}{sign}[{}]", held.field.name, list(&held.models))
        });
        let parts = cells(&self.unchanged, "=").chain(cells(&self.set, ":=")).chain(fields);
        write!(f, "{}({})", self.table, Vec::from_iter(parts).join(" "))
    }
}

impl Display for Case {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, row) in &self.stored {
            writeln!(f, "stored {}({})", id.0, show_row(row))?;
        }
        for (table, how) in &self.natural_keys {
            writeln!(f, "{how:?} {table}")?;
        }
        if let Some(action) = self.declared {
            writeln!(f, "declared {action:?}")?;
        }
        for call in &self.calls {
            writeln!(f, "{:?} {}", call.verb, list(&call.models))?;
        }
        if !self.writer.is_empty() {
            let sql = Vec::from_iter(self.writer.iter().map(Step::sql));
            writeln!(f, "another writer, {:?}: {}", self.moment, sql.join("; "))?;
        }
        let skips = if self.skips_unchanged { SKIPS } else { "" };
        let place = if self.in_transaction { IN_TRANSACTION } else { "" };
        write!(f, "{:?}{skips}{place}", self.ending)
    }
}

/// Adds to `case` what one line says.
pub fn read_line(case: &mut Case, line: &'static str) {
    use {Ending::*, OnDelete::*, Verb::*};

    let (word, mut rest) = line.split_once([' ', ',']).unwrap_or((line, ""));
    if let Some(verb) = named(word, [Merge, MergeAll, Add, Push, Update, Delete, CascadeDelete]) {
        case.calls.push(Call { verb, models: read_models(&mut rest) });
    } else if let Some(how) = named(word, [Match::Reuse, Match::Upsert]) {
        case.natural_keys.insert(rest, how);
    } else if let Some(ending) = named(word, [Save, SaveWithChanges, SaveGraph]) {
        case.ending = ending;
        (case.skips_unchanged, case.in_transaction) =
            (line.contains(SKIPS), line.contains(IN_TRANSACTION));
    } else if word == "declared" {
        case.declared = Some(named(rest, [NoAction, Restrict, SetNull, Cascade]).expect(line));
    } else {
        assert_eq!(word, "stored", "{line}");
        for Model { table: name, unchanged, .. } in read_models(&mut rest) {
            case.stored.insert(table(name).id_of(&unchanged).expect(line), unchanged);
        }
    }
}

fn named<T: Debug, const N: usize>(word: &str, variants: [T; N]) -> Option<T> {
    variants.into_iter().find(|variant| format!("{variant:?}") == word)
}

/// Takes `sign` from the start of `text`, if it is there.
fn take(text: &mut &'static str, sign: &str) -> bool {
    text.trim_start().strip_prefix(sign).map(|rest| *text = rest).is_some()
}

fn take_word(text: &mut &'static str) -> &'static str {
    let all = text.trim_start();
    let end = all.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(all.len());
    assert!(end > 0, "a word is missing before {all:?}");
    *text = &all[end..];
    &all[..end]
}

fn read_models(text: &mut &'static str) -> Vec<Model> {
    let mut models = Vec::new();
    while !text.is_empty() && !take(text, "]") {
        models.push(read_model(text));
        take(text, ",");
    }
    models
}

fn read_model(text: &mut &'static str) -> Model {
    let table = table(take_word(text));
    let (set, unchanged, fields) = Default::default();
    let mut model = Model { table: table.name, set, unchanged, fields };
    assert!(take(text, "("), "a bracket is missing before {text:?}");
    while !take(text, ")") {
        let (name, is_set) = (take_word(text), take(text, ":="));
        assert!(is_set || take(text, "=") || take(text, "+="), "{name} has no value");
        if take(text, "[") {
            let field = table.fields.iter().find(|field| field.name == name).expect(name);
            model.fields.push(Held { field, replaces: is_set, models: read_models(text) });
        } else {
            assert!(table.all_columns().any(|column| column == name), "{name} is no column");
            let value = Some(take_word(text)).filter(|&it| it != "NULL");
            let cells = if is_set { &mut model.set } else { &mut model.unchanged };
            cells.insert(name, value.map(|it| it.parse().expect(it)));
        }
    }
    model
}
