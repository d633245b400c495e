//! The CSV file, as a spreadsheet saves it.

use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use csv::{ByteRecord, ReaderBuilder, StringRecord, Trim};
use serde::Deserialize;

const COLUMNS: [&str; 5] = ["sku", "name", "cents", "category", "tags"];

#[derive(Deserialize)]
pub struct Record {
    pub sku: String,
    pub name: String,
    pub cents: i32,
    pub category: String,
    /// Separated by `|`.
    pub tags: String,
}

/// The line on which a row starts, and its record or what is wrong with it.
pub type Row = (u64, Result<Record>);

pub struct Feed {
    reader: csv::Reader<Box<dyn Read>>,
    header: StringRecord,
    /// How far the reader's line runs ahead of a row's last one: it stops after `\n`, but inside `\r\n`.
    lead: u64,
}

impl Feed {
    /// Opens the file, or else makes one up.
    pub fn open(path: Option<&Path>, separator: u8) -> Result<Self> {
        let file: Box<dyn Read> = match path {
            Some(path) => {
                Box::new(File::open(path).with_context(|| format!("cannot read {path:?}"))?)
            }
            None => Box::new(Cursor::new(made_up())),
        };
        let mut reader = ReaderBuilder::new()
            .delimiter(separator)
            .trim(Trim::All)
            .flexible(true)
            .from_reader(file);
        let header = StringRecord::from_iter(reader.headers()?.iter().map(str::to_lowercase));
        for column in COLUMNS {
            ensure!(
                header.iter().any(|name| name == column),
                "the first line must be the header, but has no column `{column}`; if its columns are not separated by {:?}, give --separator",
                char::from(separator)
            );
        }
        Ok(Self { lead: u64::from(reader.position().line() > 1), reader, header })
    }

    /// Up to `most` rows that are not blank; none at the end of the file.
    pub fn next_chunk(&mut self, most: usize) -> Result<Vec<Row>> {
        let (mut rows, mut fields) = (Vec::new(), ByteRecord::new());
        while rows.len() < most && self.reader.read_byte_record(&mut fields)? {
            let breaks = fields.as_slice().iter().filter(|&&byte| byte == b'\n').count() as u64;
            let line = self.reader.position().line().saturating_sub(self.lead + breaks);
            let earliest = fields.position().map_or(0, |it| it.line().max(it.record() + 1));
            if !fields.as_slice().is_empty() {
                rows.push((line.max(earliest), self.parse(&fields)));
            }
        }
        Ok(rows)
    }

    fn parse(&self, fields: &ByteRecord) -> Result<Record> {
        let (count, expected) = (fields.len(), self.header.len());
        ensure!(count == expected, "it has {count} columns, not {expected}");
        let record: Record =
            fields.deserialize(Some(self.header.as_byte_record())).map_err(|error| {
                let csv::ErrorKind::Deserialize { err, .. } = error.kind() else {
                    return anyhow!(error);
                };
                let column = err.field().and_then(|at| self.header.get(at as usize));
                anyhow!("`{}`: {}", column.unwrap_or("a column"), err.kind())
            })?;
        // So a spreadsheet's row of totals does not become a product.
        for (column, text) in
            [("sku", &record.sku), ("name", &record.name), ("category", &record.category)]
        {
            ensure!(!text.is_empty(), "it has no `{column}`");
        }
        Ok(record)
    }
}

fn made_up() -> String {
    let row = |n| {
        format!(
            "P-{n:05},Product {n},{},Category {},colour {}|size {}\n",
            100 + n % 900,
            n % 40,
            n % 12,
            n % 5
        )
    };
    COLUMNS.join(",") + "\n" + &String::from_iter((0..20_000).map(row))
}
