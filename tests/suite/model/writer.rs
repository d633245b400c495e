//! The other writer, who uses plain SQL.

use super::schema::{Cell, Name, Row, RowId, State, VERSION, is_text, meets_constraints, table};

#[derive(Clone, Debug)]
pub enum Step {
    Insert(Name, Row),
    Set(RowId, Name, Cell),
    RaiseVersion(RowId),
    Delete(RowId),
}

impl Step {
    pub fn sql(&self) -> String {
        match self {
            Self::Insert(table, row) => {
                let columns: Vec<_> = row.keys().copied().collect();
                let values: Vec<_> = row.iter().map(|(name, &cell)| literal(name, cell)).collect();
                format!("INSERT INTO {table} ({}) VALUES ({})", columns.join(","), values.join(","))
            }
            Self::Set(id, column, value) => {
                let value = literal(column, *value);
                format!("UPDATE {} SET {column} = {value} WHERE {}", id.0, condition(id))
            }
            Self::RaiseVersion(id) => {
                format!("UPDATE {} SET {VERSION} = {VERSION} + 1 WHERE {}", id.0, condition(id))
            }
            Self::Delete(id) => format!("DELETE FROM {} WHERE {}", id.0, condition(id)),
        }
    }
}

fn literal(column: &str, value: Cell) -> String {
    match value {
        None => "NULL".into(),
        Some(value) if is_text(column) => format!("'k{value}'"),
        Some(value) => value.to_string(),
    }
}

fn condition(id: &RowId) -> String {
    let parts = table(id.0).key.iter().zip(&id.1);
    let parts =
        parts.map(|(column, &value)| format!("{column} = {}", literal(column, Some(value))));
    parts.collect::<Vec<_>>().join(" AND ")
}

/// The state after the steps, or `None` if the database would refuse one.
pub fn apply(steps: &[Step], state: &State) -> Option<State> {
    let mut state = state.clone();
    for step in steps {
        match step {
            Step::Insert(name, row) => {
                if state.insert(table(name).id_of(row)?, row.clone()).is_some() {
                    return None;
                }
            }
            Step::Set(id, column, value) => {
                state.entry(id.clone()).and_modify(|row| _ = row.insert(column, *value));
            }
            Step::RaiseVersion(id) => {
                if let Some(row) = state.get_mut(id) {
                    row.insert(VERSION, row[VERSION].map(|version| version + 1));
                }
            }
            Step::Delete(id) => _ = state.remove(id),
        }
        if !meets_constraints(&state) {
            return None;
        }
    }
    Some(state)
}
