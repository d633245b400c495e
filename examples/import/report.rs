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
    pub retries: usize,
}

impl Totals {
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
        let Self { records, inserted, updated, deleted, unchanged, retries } = self;
        write!(
            f,
            "{records} records: {inserted} rows inserted, {updated} updated, {deleted} deleted \
             and {unchanged} left unchanged, with {retries} retries."
        )
    }
}

/// Prints each change with the record that brought it.
pub fn show(changes: &[Change], chunk: &[Record]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    for change in changes {
        let Record { line, sku, .. } = &chunk[change.position()];
        let columns = change.columns().iter().map(|column| {
            let values = column.before.iter().chain(&column.after).map(ToString::to_string);
            format!("{} {}", column.name, Vec::from_iter(values).join(" -> "))
        });
        let (kind, table, columns) = (change.kind(), change.table(), Vec::from_iter(columns));
        writeln!(out, "line {line}, {sku}: {kind:?} {table}: {}", columns.join(", "))?;
    }
    Ok(())
}
