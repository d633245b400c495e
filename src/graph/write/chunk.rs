//! Cutting rows into statements that the engine accepts.

use std::{
    any::TypeId,
    collections::BTreeMap,
    fmt::{self, Write},
};

use foldhash::HashSet;
use sea_orm::{ColumnType, DbBackend, Value, sea_query::Expr};

use super::{Source, defaults::Shape};
use crate::{
    Error,
    graph::{key::integer, schema::Column},
};

/// What any MySQL server accepts, so that a small graph need not ask.
const ALWAYS_FITS: usize = 768 << 10;
/// The most that a statement carries on any engine, to bound the memory of its copies.
const MOST_BYTES: usize = 32 << 20;

/// The values that one cell may bind: a `save_as` of the user's can add a few of its own.
pub(super) const BINDS_PER_EXPRESSION: usize = 3;

pub(super) struct Limits {
    backend: DbBackend,
    /// Bound values in a statement.
    pub binds: usize,
    /// Bytes of values in a statement; `None` until MySQL has been asked.
    bytes: Option<usize>,
    /// Set once MySQL is known not to be in strict mode: the columns that have accepted a NULL.
    proven_nullable: Option<HashSet<(TypeId, usize)>>,
}

impl Limits {
    pub fn new(backend: DbBackend) -> Self {
        Self {
            backend,
            binds: if backend == DbBackend::Sqlite { 32_766 } else { 65_535 },
            bytes: (backend != DbBackend::MySql).then_some(MOST_BYTES),
            proven_nullable: None,
        }
    }

    /// The longest start of `rows` that fits one statement; at least one row. `None` if that
    /// depends on MySQL's packet limit, which is not known yet.
    pub fn cut(
        &self,
        source: Source<'_>,
        shape: &Shape,
        rows: &[usize],
    ) -> Result<Option<Chunk>, Error> {
        let width = shape.columns.len();
        let mut chunk = Chunk::default();
        chunk.values.reserve((rows.len() * width).min(self.binds + width));
        for &row in rows {
            let goes_alone = !self.unproven_nulls(source, row).is_empty();
            if goes_alone && chunk.rows > 0 {
                break;
            }
            chunk.push(source, shape, row, self.backend)?;
            let is_too_long = chunk.bytes > self.bytes.unwrap_or(ALWAYS_FITS);
            if chunk.rows > 1 && (is_too_long || chunk.binds > self.binds) {
                chunk.pop(width);
                return Ok((self.bytes.is_some() || !is_too_long).then_some(chunk));
            }
            if goes_alone {
                break;
            }
        }
        Ok(Some(chunk))
    }

    pub fn set_packet_limit(&mut self, bytes: usize) {
        // A quarter is kept for what the sizes leave out.
        self.bytes = Some(MOST_BYTES.min(bytes / 4 * 3));
    }

    pub fn presumes_strict_mode(&self) -> bool {
        self.backend == DbBackend::MySql && self.proven_nullable.is_none()
    }

    /// Outside strict mode, MySQL refuses a NULL for a NOT NULL column only in a single-row
    /// insert. So from now on, each column's first NULL goes alone.
    pub fn leave_strict_mode(&mut self) {
        self.proven_nullable = Some(HashSet::default());
    }

    /// Notes that `row` is being sent, so that its NULLs need no more proof.
    pub fn prove_nulls(&mut self, source: Source<'_>, row: usize) {
        let columns = self.unproven_nulls(source, row);
        self.proven_nullable.iter_mut().for_each(|proven| proven.extend(&columns));
    }

    fn unproven_nulls(&self, Source { table, .. }: Source<'_>, row: usize) -> Vec<(TypeId, usize)> {
        let Some(proven) = &self.proven_nullable else { return Vec::new() };
        let is_null =
            |&column: &usize| table.get(row, column).is_some_and(|value| !value.is_some());
        let nulls = (0..table.schema().columns.len()).filter(is_null);
        nulls
            .map(|column| (table.schema().entity, column))
            .filter(|column| !proven.contains(column))
            .collect()
    }
}

/// The cells of one statement, row by row.
#[derive(Default)]
pub(super) struct Chunk {
    /// A value for each cell. An `Expr` for each would be several times the size.
    pub values: Vec<Value>,
    /// The cells that are more than a bare value. Their entries in `values` mean nothing.
    pub exprs: BTreeMap<usize, Expr>,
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
                self.push_expr(shape.defaults[position].clone(), 1);
                continue;
            };
            if withheld.contains(&column) {
                value = value.as_null();
            }
            match value {
                // The drivers would panic.
                Value::BigUnsigned(Some(n))
                    if n > i64::MAX as u64 && backend != DbBackend::MySql =>
                {
                    let problem =
                        format!("`{}` holds a number above i64::MAX", schema.columns[column].name);
                    return Err(Error::inexpressible(schema.name, problem));
                }
                // Only MySQL needs to know.
                _ if backend == DbBackend::MySql
                    && self.first_null.is_none()
                    && !value.is_some() =>
                {
                    self.first_null = Some(self.values.len());
                }
                _ => {}
            }
            self.bytes += size(&value, &schema.columns[column]);
            match table.save_as(column, value) {
                Expr::Value(value) => {
                    self.values.push(value);
                    self.binds += 1;
                }
                cast @ Expr::AsEnum(..) => self.push_expr(cast, 1),
                other => self.push_expr(other, BINDS_PER_EXPRESSION),
            }
        }
        self.rows += 1;
        Ok(())
    }

    pub fn into_cells(mut self) -> impl ExactSizeIterator<Item = Expr> {
        let cell = move |(at, value)| self.exprs.remove(&at).unwrap_or(Expr::Value(value));
        self.values.into_iter().enumerate().map(cell)
    }

    fn push_expr(&mut self, expr: Expr, binds: usize) {
        self.exprs.insert(self.values.len(), expr);
        self.values.push(Value::Bool(None));
        self.binds += binds;
    }

    fn pop(&mut self, width: usize) {
        self.rows -= 1;
        let cells = self.rows * width;
        self.values.truncate(cells);
        self.exprs.split_off(&cells);
        self.first_null.take_if(|cell| *cell >= cells);
    }
}

/// About the bytes that `value` takes on the wire.
fn size(value: &Value, column: &Column) -> usize {
    const HEADER: usize = 12;
    match (value, &column.column_type) {
        (Value::String(Some(text)), _) => HEADER + text.len(),
        (Value::Bytes(Some(bytes)), _) => HEADER + bytes.len(),
        _ if integer(value).is_some() => HEADER,
        (_, column_type) if is_small(column_type) || !value.is_some() => HEADER + 16,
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
