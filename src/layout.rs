//! Where the counters are, and what their numbers mean.

use std::num::NonZeroU32;

use sea_orm::{
    DbBackend,
    sea_query::{
        ColumnDef, ColumnType, DynIden, IntoTableRef, Table, TableCreateStatement, TableRef,
    },
};

/// The longest counter name, in characters.
pub(crate) const NAME_LIMIT: usize = 255;

/// Where the counters are: a table, its name column and its value column.
///
/// The default is `keys(name, next_id BIGINT)`, where `next_id` is the first id that nobody has
/// reserved. The presets describe other products' tables, whose numbers mean other things, so that
/// this crate can draw from the same rows at the same time. Whatever the layout, every `next_id`
/// in this crate's API is the first free id.
///
/// ```
/// use sea_orm_key_table::Layout;
///
/// let own = Layout::new("id_blocks", "entity", "next_free").schema("app");
/// let shared = Layout::eclipselink().table("JPA_SEQUENCE");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    schema: Option<String>,
    table: Name,
    name_column: Name,
    value_column: Name,
    name_length: u32,
    value_type: ValueType,
    /// The first free id, less the stored number.
    offset: i64,
    /// Another NOT NULL column of the product's table, and its value in a new row.
    extra: Option<(&'static str, i32)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Name {
    Quoted(String),
    /// A name that its product writes without quotes, so that PostgreSQL keeps it in lower case.
    Unquoted(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum ValueType {
    Int,
    BigInt,
}

/// A [`Layout`] as one engine spells it.
#[derive(Clone, Debug)]
pub struct Names {
    /// The schema, if it is not the connection's own.
    pub schema: Option<String>,
    /// The key table.
    pub table: String,
    /// The column of counter names.
    pub name_column: DynIden,
    /// The column of stored numbers.
    pub value_column: DynIden,
}

impl Default for Layout {
    fn default() -> Self {
        Self::new("keys", "name", "next_id")
    }
}

impl Layout {
    /// A table whose value column holds the first id that nobody has reserved. The names are
    /// quoted, so they count exactly as written.
    pub fn new(
        table: impl Into<String>,
        name_column: impl Into<String>,
        value_column: impl Into<String>,
    ) -> Self {
        Self::preset("", "", "", 0).table(table).columns(name_column, value_column)
    }

    /// The table in Martin Fowler's book: `keys(name VARCHAR(32), nextID INT)`.
    pub fn fowler() -> Self {
        Self {
            name_length: 32,
            value_type: ValueType::Int,
            ..Self::preset("keys", "name", "nextID", 0)
        }
    }

    /// Meituan Leaf's `leaf_alloc(biz_tag, max_id, step)`. A new counter gets a `step` of 1000.
    pub fn leaf() -> Self {
        Self {
            name_length: 128,
            extra: Some(("step", 1000)),
            ..Self::preset("leaf_alloc", "biz_tag", "max_id", 0)
        }
    }

    /// EclipseLink's `SEQUENCE(SEQ_NAME, SEQ_COUNT)`, which stores the last id taken.
    pub fn eclipselink() -> Self {
        Self { name_length: 50, ..Self::preset("SEQUENCE", "SEQ_NAME", "SEQ_COUNT", 1) }
    }

    /// CosId's `cosid(name, last_max_id, last_fetch_time)`, which stores the last id taken.
    pub fn cosid() -> Self {
        Self {
            name_length: 100,
            extra: Some(("last_fetch_time", 0)),
            ..Self::preset("cosid", "name", "last_max_id", 1)
        }
    }

    /// Hibernate's `hibernate_sequences(sequence_name, next_val)` under its default optimizer,
    /// `pooled`.
    ///
    /// Both arguments must match the Java side, **or ids are issued twice**: `allocation_size` is
    /// its `allocationSize` (50 by default), and `stored_last_used` its setting
    /// `hibernate.id.generator.stored_last_used` (true by default since 5.3).
    ///
    /// It fits Hibernate 4.3.11, 5.0 and later. Older releases take each block one id lower.
    pub fn hibernate_pooled(allocation_size: NonZeroU32, stored_last_used: bool) -> Self {
        // `pooled` reads the number as the top of its block, where `pooled-lo` reads the bottom.
        let mut layout = Self::hibernate_pooled_lo(stored_last_used);
        layout.offset -= i64::from(allocation_size.get()) - 1;
        layout
    }

    /// Hibernate's table under its optimizer `pooled-lo`. See
    /// [`hibernate_pooled`](Self::hibernate_pooled) for `stored_last_used`.
    pub fn hibernate_pooled_lo(stored_last_used: bool) -> Self {
        Self::preset("hibernate_sequences", "sequence_name", "next_val", stored_last_used.into())
    }

    /// Puts the table in a schema (on MySQL, a database) other than the connection's own.
    #[must_use]
    pub fn schema(mut self, name: impl Into<String>) -> Self {
        self.schema = Some(name.into());
        self
    }

    /// Renames the table, and keeps what its numbers mean.
    #[must_use]
    pub fn table(mut self, name: impl Into<String>) -> Self {
        self.table = Name::Quoted(name.into());
        self
    }

    /// Renames the columns, and keeps what their numbers mean.
    #[must_use]
    pub fn columns(
        mut self,
        name_column: impl Into<String>,
        value_column: impl Into<String>,
    ) -> Self {
        self.name_column = Name::Quoted(name_column.into());
        self.value_column = Name::Quoted(value_column.into());
        self
    }

    /// The `CREATE TABLE IF NOT EXISTS` for this layout. For a preset it has only the columns that
    /// this crate writes, so let the other product create a table that you share.
    ///
    /// With no [`schema`](Self::schema), `IF NOT EXISTS` looks only where the table would be
    /// created. A new table would hide one further down PostgreSQL's search path, or in a database
    /// attached to SQLite; the migration and `create_if_missing` look there first.
    pub fn create_statement(&self, backend: DbBackend) -> TableCreateStatement {
        let names = self.names(backend);
        let value_type = match self.value_type {
            ValueType::Int => ColumnType::Integer,
            ValueType::BigInt => ColumnType::BigInteger,
        };
        let mut table = Table::create();
        table
            .table(names.table_ref())
            .if_not_exists()
            .col(
                ColumnDef::new(names.name_column)
                    .string_len(self.name_length)
                    .not_null()
                    .primary_key(),
            )
            .col(ColumnDef::new_with_type(names.value_column, value_type).not_null());
        if let Some((column, value)) = self.extra {
            table.col(ColumnDef::new(column).big_integer().not_null().default(value));
        }
        if backend == DbBackend::MySql {
            // The server's defaults may be latin1, blind to case, or not transactional.
            table.engine("InnoDB").character_set("utf8mb4").collate("utf8mb4_bin");
        }
        table
    }

    fn preset(table: &'static str, name: &'static str, value: &'static str, offset: i64) -> Self {
        Self {
            schema: None,
            table: Name::Unquoted(table),
            name_column: Name::Unquoted(name),
            value_column: Name::Unquoted(value),
            name_length: NAME_LIMIT as u32,
            value_type: ValueType::BigInt,
            offset,
            extra: None,
        }
    }

    pub(crate) fn names(&self, backend: DbBackend) -> Names {
        let spell = |name: &Name| match name {
            Name::Quoted(name) => name.clone(),
            Name::Unquoted(name) if backend == DbBackend::Postgres => name.to_lowercase(),
            Name::Unquoted(name) => (*name).to_owned(),
        };
        Names {
            schema: self.schema.clone(),
            table: spell(&self.table),
            name_column: spell(&self.name_column).into(),
            value_column: spell(&self.value_column).into(),
        }
    }

    pub(crate) fn offset(&self) -> i64 {
        self.offset
    }

    pub(crate) fn extra(&self) -> Option<(&'static str, i32)> {
        self.extra
    }
}

impl Names {
    /// The key table, with its schema.
    pub fn table_ref(&self) -> TableRef {
        match &self.schema {
            Some(schema) => (schema.clone(), self.table.clone()).into_table_ref(),
            None => self.table.clone().into_table_ref(),
        }
    }
}
