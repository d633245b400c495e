//! Cutting rows into statements that the engine accepts.

use std::fmt::{self, Write};

use foldhash::HashSet;
use sea_orm::{
    ColumnType, DbBackend, Value,
    sea_query::{Expr, Query},
};

use super::{Source, Writer, defaults::Shape};
use crate::{
    Error,
    graph::{connection::Sql, key::integer, schema::Column},
    store::as_bigint,
};

/// What any MySQL server accepts, so that a small graph need not ask.
const ALWAYS_FITS: usize = 768 << 10;
/// The most that a statement carries on any engine, to bound the memory of its copies.
const MOST_BYTES: usize = 32 << 20;

/// The values that one cell may bind: a `save_as` of the user's can add a few of its own.
pub(super) const BINDS_PER_EXPRESSION: usize = 3;

pub(super) struct Limits {
    /// Bound values in a statement.
    pub binds: usize,
    /// Bytes of values in a statement; `None` until MySQL has been asked.
    bytes: Option<usize>,
    /// Set once MySQL is known not to be in strict mode: the columns that have accepted a NULL.
    pub proven_nullable: Option<HashSet<(&'static str, usize)>>,
}

impl Limits {
    pub fn new(backend: DbBackend) -> Self {
        Self {
            binds: if backend == DbBackend::Sqlite { 32_766 } else { 65_535 },
            bytes: (backend != DbBackend::MySql).then_some(MOST_BYTES),
            proven_nullable: None,
        }
    }
}

/// The cells of one statement, row by row.
#[derive(Default)]
pub(super) struct Chunk {
    pub cells: Vec<Expr>,
    pub rows: usize,
    /// The first cell that holds a NULL.
    pub first_null: Option<usize>,
    binds: usize,
    bytes: usize,
}

impl Chunk {
    /// Appends a row.
    pub fn push(
        &mut self,
        source: Source<'_>,
        shape: &Shape,
        row: usize,
        backend: DbBackend,
    ) -> Result<(), Error> {
        let Source { table, withheld } = source;
        let schema = table.schema();
        let withheld = withheld.get(&row).map_or(&[][..], Vec::as_slice);
        for (position, &column) in shape.columns.iter().enumerate() {
            let Some(mut value) = table.get(row, column) else {
                self.cells.push(shape.defaults[position].clone());
                self.binds += 1;
                continue;
            };
            if withheld.contains(&column) {
                value = value.as_null();
            }
            if !value.is_some() {
                self.first_null.get_or_insert(self.cells.len());
            }
            // The drivers would panic.
            if backend != DbBackend::MySql
                && matches!(value, Value::BigUnsigned(Some(n)) if n > i64::MAX as u64)
            {
                let problem =
                    format!("`{}` holds a number above i64::MAX", schema.columns[column].name);
                return Err(Error::inexpressible(schema.name, problem));
            }
            self.bytes += size(&value, &schema.columns[column]);
            let cell = table.save_as(column, value);
            self.binds += if matches!(cell, Expr::Value(_) | Expr::AsEnum(..)) {
                1
            } else {
                BINDS_PER_EXPRESSION
            };
            self.cells.push(cell);
        }
        self.rows += 1;
        Ok(())
    }
}

impl Writer<'_> {
    /// The longest start of `rows` that fits one statement; at least one row.
    pub(super) async fn chunk(
        &mut self,
        source: Source<'_>,
        shape: &Shape,
        rows: &[usize],
    ) -> Result<Chunk, Error> {
        let width = shape.columns.len();
        let mut chunk = Chunk::default();
        chunk.cells.reserve((rows.len() * width).min(self.limits.binds + width));
        for &row in rows {
            let goes_alone = self.has_unproven_null(source, row, chunk.rows == 0);
            if goes_alone && chunk.rows > 0 {
                break;
            }
            chunk.push(source, shape, row, self.backend)?;
            let is_over = chunk.rows > 1
                && (chunk.binds > self.limits.binds
                    || (chunk.bytes > ALWAYS_FITS
                        && chunk.bytes > self.byte_limit(source).await?));
            if is_over {
                chunk.rows -= 1;
                chunk.cells.truncate(chunk.rows * width);
                chunk.first_null.take_if(|cell| *cell >= chunk.cells.len());
            }
            if is_over || goes_alone {
                break;
            }
        }
        Ok(chunk)
    }

    /// Outside strict mode, MySQL refuses a NULL for a NOT NULL column only in a single-row
    /// insert. So a column's first NULL goes alone. With `will_send`, that is about to happen.
    fn has_unproven_null(&mut self, source: Source<'_>, row: usize, will_send: bool) -> bool {
        let Some(proven) = &mut self.limits.proven_nullable else { return false };
        let schema = source.table.schema();
        let is_null =
            |&column: &usize| source.table.get(row, column).is_some_and(|value| !value.is_some());
        let nulls = (0..schema.columns.len()).filter(is_null).map(|column| (schema.name, column));
        let unproven: Vec<_> = nulls.filter(|column| !proven.contains(column)).collect();
        if will_send {
            proven.extend(&unproven);
        }
        !unproven.is_empty()
    }

    async fn byte_limit(&mut self, source: Source<'_>) -> Result<usize, Error> {
        if let Some(limit) = self.limits.bytes {
            return Ok(limit);
        }
        let ask = Query::select()
            .expr(as_bigint(Expr::cust("@@max_allowed_packet"), self.backend))
            .to_owned();
        let answer = self.fetch(source.table.schema().name, Sql::Select(ask)).await?;
        let packet = answer.first().map(|row| row.try_get_by_index::<i64>(0)).transpose()?;
        // A quarter is kept for what the sizes leave out.
        let limit = packet.map_or(ALWAYS_FITS, |packet| MOST_BYTES.min(packet as usize / 4 * 3));
        Ok(*self.limits.bytes.insert(limit))
    }
}

/// At least the bytes that `value` takes on the wire.
fn size(value: &Value, column: &Column) -> usize {
    const HEADER: usize = 12;
    match (value, &column.column_type) {
        (Value::String(Some(text)), _) => HEADER + text.len(),
        (Value::Bytes(Some(bytes)), _) => HEADER + bytes.len(),
        _ if integer(value).is_some() || !value.is_some() => HEADER,
        (_, column_type) if is_small(column_type) => HEADER + 32,
        // JSON and arrays. Their variants depend on SeaORM's features, but all can be printed.
        _ => {
            let mut length = Length(HEADER);
            write!(length, "{value:?}").map_or(MOST_BYTES, |()| length.0)
        }
    }
}

/// Whether every value of the type is a few bytes long.
pub(super) fn is_small(column_type: &ColumnType) -> bool {
    use ColumnType::*;
    matches!(
        column_type,
        TinyInteger
            | SmallInteger
            | Integer
            | BigInteger
            | TinyUnsigned
            | SmallUnsigned
            | Unsigned
            | BigUnsigned
            | Float
            | Double
            | Decimal(_)
            | Money(_)
            | Boolean
            | Date
            | Time
            | DateTime
            | Timestamp
            | TimestampWithTimeZone
            | Uuid
    )
}

struct Length(usize);

impl Write for Length {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0 += text.len();
        Ok(())
    }
}
