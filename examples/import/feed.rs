//! The CSV file: reading it in chunks, or making one up.

use std::{
    fs::File,
    io::{Cursor, Read},
    path::Path,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize)]
pub struct Record {
    pub sku: String,
    pub name: String,
    pub cents: i32,
    pub category: String,
    /// Separated by `|`.
    pub tags: String,
    /// Where the record starts in the file. A quoted field may span lines.
    #[serde(skip)]
    pub line: u64,
}

pub struct Feed {
    reader: csv::Reader<Box<dyn Read>>,
    pub bytes: u64,
}

impl Feed {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { bytes: file.metadata()?.len(), reader: csv::Reader::from_reader(Box::new(file)) })
    }

    pub fn made_up() -> Result<Self> {
        let mut writer = csv::Writer::from_writer(Vec::new());
        for number in 0..20_000 {
            writer.serialize(Record {
                sku: format!("P-{number:05}"),
                name: format!("Product {number}"),
                cents: 100 + number % 900,
                category: format!("Category {}", number % 40),
                tags: format!("colour {}|size {}", number % 12, number % 5),
                line: 0,
            })?;
        }
        let text = writer.into_inner()?;
        let bytes = text.len() as u64;
        Ok(Self { bytes, reader: csv::Reader::from_reader(Box::new(Cursor::new(text))) })
    }

    /// Up to `most` records; none at the end of the file.
    pub fn next_chunk(&mut self, most: usize) -> Result<Vec<Record>, csv::Error> {
        let headers = self.reader.headers()?.clone();
        let parse = |fields: csv::Result<csv::StringRecord>| {
            let fields = fields?;
            let line = fields.position().map_or(0, csv::Position::line);
            Ok(Record { line, ..fields.deserialize(Some(&headers))? })
        };
        self.reader.records().take(most).map(parse).collect()
    }

    pub fn bytes_read(&self) -> u64 {
        self.reader.position().byte()
    }
}
