//! `key-table status`.

use sea_orm_key_table::{__private::Names, KeyTable};
use sea_orm_migration::sea_orm::DatabaseConnection;
use serde::Serialize;

use crate::{
    Failure,
    arguments::StatusFlags,
    catalog::{column_capacity, extent},
    output,
};

/// One counter. The fields are the keys of `--json`.
#[derive(Serialize)]
struct Line {
    name: String,
    next_id: i64,
    /// The tables that were found for it.
    tables: Vec<String>,
    max_id: Option<i64>,
    /// The highest id that fits the narrowest of their keys, `--max` and the counter's column.
    limit: i64,
    percent_used: f64,
    state: &'static str,
    /// One for each table whose key column gives ids of its own that meet the counter's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

pub async fn status(
    flags: &StatusFlags,
    keys: &KeyTable,
    key_table: &Names,
    db: &DatabaseConnection,
) -> Result<(), Failure> {
    let counters = keys.counters(db).await?;
    let named =
        flags.tables.iter().map(|(name, _)| name).chain(flags.max.iter().map(|(name, _)| name));
    for name in named {
        if !counters.iter().any(|counter| counter.name == *name) {
            return Err(Failure::CouldNotLook(format!("unknown counter {name:?}")));
        }
    }
    let highest_id = column_capacity(key_table, db).await? - 1;

    let mut lines = Vec::new();
    for counter in counters {
        let max = given(&flags.max, &counter.name).copied().min().unwrap_or(i64::MAX);
        let mut line = Line {
            next_id: counter.next_id,
            name: counter.name,
            tables: Vec::new(),
            max_id: None,
            limit: highest_id.min(max).max(1),
            percent_used: 0.0,
            state: "ok",
            warnings: Vec::new(),
        };
        let tables: Vec<_> =
            given(&flags.tables, &line.name).flat_map(|list| list.split(',')).collect();
        if tables.is_empty() {
            line.look_at(None, &line.name.clone(), max, db).await?;
        }
        for table in tables {
            let (schema, name) =
                table.split_once('.').map_or((None, table), |(schema, name)| (Some(schema), name));
            if !line.look_at(schema, name, max, db).await? {
                let message = format!(
                    "no table {table:?} with an integer primary key is visible to this user"
                );
                return Err(Failure::CouldNotLook(message));
            }
        }
        lines.push(line);
    }
    // Read again after the rows, or ids that were reserved and stored meanwhile would look like a
    // counter that is behind.
    let counters = keys.counters(db).await?;
    for line in &mut lines {
        if let Some(counter) = counters.iter().find(|counter| counter.name == line.name) {
            line.next_id = counter.next_id;
        }
        line.judge(flags.threshold);
    }

    output::print(&if flags.json { json(&lines)? } else { text(&lines) })?;
    match lines.iter().filter(|line| line.state != "ok").count() {
        0 => Ok(()),
        count => Err(Failure::Attention(format!(
            "counters behind their rows or nearly exhausted: {count}"
        ))),
    }
}

impl Line {
    /// Takes a table into account, if there is one.
    async fn look_at(
        &mut self,
        schema: Option<&str>,
        table: &str,
        max: i64,
        db: &DatabaseConnection,
    ) -> Result<bool, Failure> {
        let Some(extent) = extent(schema, table, max, db).await? else { return Ok(false) };
        self.tables.push(table.into());
        self.max_id = self.max_id.max(extent.max_id);
        self.limit = self.limit.min(extent.capacity);
        if let Some((own, taken)) = extent.own_ids
            && let Some(warning) =
                own.warning(self.next_id.min(taken.unwrap_or(i64::MAX)), self.limit)
        {
            self.warnings
                .push(format!("the key column of {table:?} {warning}; see docs/adopting.md"));
        }
        Ok(true)
    }

    fn judge(&mut self, threshold: u8) {
        let used = self.next_id.saturating_sub(1).max(self.max_id.unwrap_or(0));
        self.percent_used = used as f64 * 100.0 / self.limit as f64;
        if self.max_id >= Some(self.next_id) {
            self.state = "behind";
        } else if self.percent_used >= threshold.into() {
            self.state = "nearly_exhausted";
        }
    }
}

/// The values that a flag gives for the counter `name`.
fn given<'a, T>(flag: &'a [(String, T)], name: &str) -> impl Iterator<Item = &'a T> + use<'a, T> {
    let name = name.to_owned();
    flag.iter().filter(move |(counter, _)| *counter == name).map(|(_, value)| value)
}

fn json(lines: &[Line]) -> Result<String, Failure> {
    serde_json::to_string_pretty(lines).map_err(|error| Failure::CouldNotLook(error.to_string()))
}

fn text(lines: &[Line]) -> String {
    let mut rows = vec![["COUNTER", "NEXT ID", "MAX(id)", "USED", "STATE"].map(String::from)];
    rows.extend(lines.iter().map(|line| {
        let max_id = match line.max_id {
            Some(id) => id.to_string(),
            None if line.tables.is_empty() => "no table".into(),
            None => "no rows".into(),
        };
        let used = format!("{:.1}%", line.percent_used);
        [
            output::escape(&line.name),
            line.next_id.to_string(),
            max_id,
            used,
            line.state.replace('_', " "),
        ]
    }));
    let warnings = lines.iter().flat_map(|line| &line.warnings);
    warnings.fold(output::columns(&rows), |text, warning| {
        format!("{text}\nwarning: {}", output::escape(warning))
    })
}
