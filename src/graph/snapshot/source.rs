//! Where reads go: to the database, or in the tests of `decide/`, to maps.

use sea_orm::{Value, sea_query::Expr};

use crate::{
    Error,
    graph::{
        database::Database,
        dialect::{Engine, Lookup},
        model::{ColumnIdx, Image, Lock, Output, RowIdx, Table, is_same_text},
    },
};

/// The columns by which rows are sought.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Shape {
    /// Each of these has a value, which the database compares.
    pub columns: Vec<ColumnIdx>,
    /// Those of them whose text must have the same case too.
    pub cased: Vec<ColumnIdx>,
    /// These are NULL.
    pub nulls: Vec<ColumnIdx>,
}

/// What to ask of the rows that are sought.
#[derive(Clone)]
pub(crate) struct Ask {
    pub output: Output,
    pub lock: Lock,
    /// What else the rows must satisfy.
    pub filter: Option<Expr>,
    /// The most rows that one statement gives.
    pub limit: Option<usize>,
}

impl Ask {
    pub fn new(output: Output, lock: Lock) -> Self {
        Self { output, lock, filter: None, limit: None }
    }
}

#[async_trait::async_trait]
pub(crate) trait Source: Send {
    fn engine(&self) -> &'static Engine;

    /// Whether it is a `MockDatabase`, whose user must foresee each statement.
    fn is_mock(&self) -> bool;

    /// Each stored row that equals one of `sought`, with the number of that one. `sought` has the values
    /// for the columns of `shape`, one row after another.
    async fn read(
        &mut self,
        table: &Table,
        shape: &Shape,
        sought: &[Value],
        ask: &Ask,
    ) -> Result<Vec<(usize, Image)>, Error>;

    /// Locks the stored rows with the keys of `rows`, which ascend, and counts them.
    async fn lock(&mut self, table: &Table, rows: &[RowIdx], lock: Lock) -> Result<usize, Error>;
}

#[async_trait::async_trait]
impl Source for Database<'_> {
    fn engine(&self) -> &'static Engine {
        self.engine
    }

    fn is_mock(&self) -> bool {
        self.db.0.is_mock()
    }

    async fn read(
        &mut self,
        table: &Table,
        Shape { columns, cased, nulls }: &Shape,
        sought: &[Value],
        ask: &Ask,
    ) -> Result<Vec<(usize, Image)>, Error> {
        let Ask { output, lock, filter, limit } = ask.clone();
        let lookup = Lookup { table, columns, nulls, output, lock, filter, limit };
        let with_text = Lookup {
            output: if cased.is_empty() { output } else { Output::Rows },
            ..lookup.clone()
        };
        let mut found = self.look_up(&with_text, sought).await?;
        // A row that differs is another tenant's. It is not decoded, as an error could show its values.
        for (part, column) in columns.iter().enumerate().filter(|(_, it)| cased.contains(it)) {
            let name = table.schema.columns[*column].name;
            found.retain(|(at, result)| {
                let stored = result.try_get::<String>("", name).ok();
                stored.is_none_or(|it| is_same_text(&sought[at * columns.len() + part], &it.into()))
            });
        }
        found.into_iter().map(|(at, result)| Ok((at, lookup.image(&result)?))).collect()
    }

    async fn lock(&mut self, table: &Table, rows: &[RowIdx], lock: Lock) -> Result<usize, Error> {
        self.lock_rows(table, rows, lock).await
    }
}

/// Refuses every read, to find out whether a graph needs one.
pub(crate) struct Unreadable(pub &'static Engine);

#[async_trait::async_trait]
impl Source for Unreadable {
    fn engine(&self) -> &'static Engine {
        self.0
    }

    fn is_mock(&self) -> bool {
        false
    }

    async fn read(
        &mut self,
        table: &Table,
        _: &Shape,
        _: &[Value],
        _: &Ask,
    ) -> Result<Vec<(usize, Image)>, Error> {
        Err(Error::inexpressible(table.schema.name, "it needs a read"))
    }

    async fn lock(&mut self, table: &Table, _: &[RowIdx], _: Lock) -> Result<usize, Error> {
        Err(Error::inexpressible(table.schema.name, "it needs a lock"))
    }
}
