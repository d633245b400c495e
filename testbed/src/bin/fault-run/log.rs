//! What a client writes down, a line each, so that it survives `kill -9`.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, File},
    io::Write,
    path::Path,
};

use anyhow::{Context, Result, bail};

pub struct Writer(File);

impl Writer {
    pub fn append_to(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        // Ends a line that the last process left torn.
        (&file).write_all(b"\n")?;
        Ok(Self(file))
    }

    /// Ids that the client was given.
    pub fn ids(&self, ids: impl IntoIterator<Item = i64>) -> Result<()> {
        self.line("ids", &ids.into_iter().map(|id| id.to_string()).collect::<Vec<_>>().join(" "))
    }

    /// A version of an order whose commit was acknowledged.
    pub fn stored(&self, order: i64, version: i64) -> Result<()> {
        self.line("stored", &format!("{order} {version}"))
    }

    /// An order that may be gone from now on.
    pub fn deleting(&self, order: i64) -> Result<()> {
        self.line("deleting", &order.to_string())
    }

    /// An order whose delete was acknowledged.
    pub fn deleted(&self, order: i64) -> Result<()> {
        self.line("deleted", &order.to_string())
    }

    /// An id from a sequence, whose row's commit was acknowledged.
    pub fn ticket(&self, id: i64) -> Result<()> {
        self.line("ticket", &id.to_string())
    }

    /// The same for a number from a series.
    pub fn receipt(&self, number: i64) -> Result<()> {
        self.line("receipt", &number.to_string())
    }

    /// The same for a value of the tally.
    pub fn step(&self, steps: i64) -> Result<()> {
        self.line("step", &steps.to_string())
    }

    pub fn dropped_future(&self) -> Result<()> {
        self.line("dropped", "")
    }

    /// An error that says to try again later.
    pub fn unavailable(&self) -> Result<()> {
        self.line("unavailable", "")
    }

    /// Any other error, which no fault excuses.
    pub fn unexpected(&self, error: &str) -> Result<()> {
        self.line("unexpected", &error.replace('\n', " "))
    }

    fn line(&self, kind: &str, rest: &str) -> Result<()> {
        Ok((&self.0).write_all(format!("{kind} {rest};\n").as_bytes())?)
    }
}

#[derive(Default)]
pub struct Log {
    pub ids: Vec<i64>,
    /// By order, the last version that was acknowledged.
    pub stored: HashMap<i64, i64>,
    pub deleting: HashSet<i64>,
    pub deleted: Vec<i64>,
    pub tickets: Vec<i64>,
    pub receipts: Vec<i64>,
    pub steps: Vec<i64>,
    pub dropped_futures: usize,
    pub unavailable: usize,
    pub unexpected: Vec<String>,
}

impl Log {
    /// Adds the lines of a file that start at or after the byte `from`.
    pub fn read(&mut self, path: &Path, from: usize) -> Result<()> {
        let bytes = fs::read(path).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes[from.saturating_sub(1)..]);
        for line in text.lines().skip(1).filter_map(|line| line.strip_suffix(';')) {
            match line.split_once(' ').context("a line has no kind")? {
                ("ids", ids) => {
                    for id in ids.split_whitespace() {
                        self.ids.push(id.parse()?);
                    }
                }
                ("stored", rest) => {
                    let (order, version) = rest.split_once(' ').context("a line has no version")?;
                    self.stored.insert(order.parse()?, version.parse()?);
                }
                ("deleting", order) => _ = self.deleting.insert(order.parse()?),
                ("deleted", order) => self.deleted.push(order.parse()?),
                ("ticket", id) => self.tickets.push(id.parse()?),
                ("receipt", number) => self.receipts.push(number.parse()?),
                ("step", steps) => self.steps.push(steps.parse()?),
                ("dropped", _) => self.dropped_futures += 1,
                ("unavailable", _) => self.unavailable += 1,
                ("unexpected", error) => self.unexpected.push(error.into()),
                _ => bail!("unknown line in {}: {line}", path.display()),
            }
        }
        Ok(())
    }
}
