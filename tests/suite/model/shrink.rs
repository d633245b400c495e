//! The cases that are one step smaller than a given one.

use super::{
    case::{Case, Ending, Model},
    schema::{Kind, is_nullable, meets_constraints, table},
    writer,
};

pub fn smaller(case: &Case) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut with = |change: &dyn Fn(&mut Case)| {
        let mut case = case.clone();
        change(&mut case);
        cases.push(case);
    };
    if !case.writer.is_empty() {
        with(&|case| case.writer.clear());
    }
    for step in 0..case.writer.len() {
        with(&|case| _ = case.writer.remove(step));
    }
    for (c, call) in case.calls.iter().enumerate() {
        if case.calls.len() > 1 {
            with(&|case| _ = case.calls.remove(c));
        }
        for (m, model) in call.models.iter().enumerate() {
            if call.models.len() > 1 {
                with(&|case| _ = case.calls[c].models.remove(m));
            }
            for model in smaller_models(model) {
                with(&|case| case.calls[c].models[m] = model.clone());
            }
        }
    }
    for table in case.natural_keys.keys() {
        with(&|case| _ = case.natural_keys.remove(table));
    }
    if case.skips_unchanged {
        with(&|case| case.skips_unchanged = false);
    }
    if case.declared.is_some() {
        with(&|case| case.declared = None);
    }
    if case.in_transaction {
        with(&|case| case.in_transaction = false);
    }
    if case.ending != Ending::Save {
        with(&|case| case.ending = Ending::Save);
    }
    for id in case.stored.keys() {
        with(&|case| _ = case.stored.remove(id));
    }
    cases.retain(|case| {
        meets_constraints(&case.stored) && writer::apply(&case.writer, &case.stored).is_some()
    });
    cases
}

fn smaller_models(model: &Model) -> Vec<Model> {
    let mut models = Vec::new();
    let mut with = |change: &dyn Fn(&mut Model)| {
        let mut model = model.clone();
        change(&mut model);
        models.push(model);
    };
    for (f, held) in model.fields.iter().enumerate() {
        with(&|model| _ = model.fields.remove(f));
        for (m, member) in held.models.iter().enumerate() {
            if held.field.kind != Kind::BelongsTo || is_nullable(model.table, held.field.column) {
                with(&|model| _ = model.fields[f].models.remove(m));
            }
            for member in smaller_models(member) {
                with(&|model| model.fields[f].models[m] = member.clone());
            }
        }
    }
    // A new row keeps its columns, as they tell which one it is.
    for column in table(model.table).columns {
        if model.has_unchanged_key() && model.given().contains_key(column) {
            with(&|model| _ = (model.set.remove(column), model.unchanged.remove(column)));
        }
    }
    models
}
