//! What an import has done, or would do.

use std::{
    fmt,
    io::{self, Write},
};

use sea_orm_key_table::{Change, Saved};

use crate::feed::Record;

#[derive(Default)]
pub struct Totals {
    records: usize,
    inserted: usize,
    updated: usize,
    deleted: usize,
    unchanged: usize,
    pub refused: usize,
}

impl Totals {
    pub fn refuse(&mut self, line: u64, reason: impl fmt::Display) {
        eprintln!("line {line} is refused: {reason}");
        self.refused += 1;
    }

    pub fn add(&mut self, records: usize, saved: Saved) {
        self.records += records;
        self.inserted += saved.inserted();
        self.updated += saved.updated();
        self.deleted += saved.deleted();
        self.unchanged += saved.unchanged();
    }
}

impl fmt::Display for Totals {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { records, inserted, updated, deleted, unchanged, refused } = self;
        write!(
            f,
            "{records} records: {inserted} rows inserted, {updated} updated, {deleted} deleted \
             and {unchanged} left unchanged. Refused lines: {refused}."
        )
    }
}

/// Prints each change with the record that brought it.
pub fn show(changes: &[Change], records: &[(u64, &Record)]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for change in changes {
        let (line, Record { sku, .. }) = records[change.position()];
        let columns = change.columns().iter().map(|column| {
            let values = column.before.iter().chain(&column.after).map(ToString::to_string);
            format!("{} {}", column.name, Vec::from_iter(values).join(" -> "))
        });
        let (kind, table, columns) = (change.kind(), change.table(), Vec::from_iter(columns));
        writeln!(out, "line {line}, {sku}: {kind:?} {table}: {}", columns.join(", "))?;
    }
    Ok(())
}
