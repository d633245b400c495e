//! The errors of a graph, and where they happened.

use std::fmt::Display;

use sea_orm::DbErr;

use super::{
    Error, Fault,
    refusal::{ends_transaction, is_duplicate_primary_key},
};

impl Error {
    /// The table at which a graph failed.
    ///
    /// For a cycle it is the first of its tables. For a statement that spans tables, such as the
    /// commit, it lists them with commas. Of the `KeyTable`'s errors, only those about the key table or
    /// a grant have a table.
    pub fn table(&self) -> Option<&str> {
        match self {
            Self::Cycle { tables, .. } => tables.first().map(String::as_str),
            Self::DuplicateKey { table, .. }
            | Self::Inexpressible { table, .. }
            | Self::Stale { table, .. }
            | Self::MissingRow { table, .. }
            | Self::Unguarded { table, .. }
            | Self::Restricted { table, .. }
            | Self::RowsLost { table, .. }
            | Self::Insert { table, .. }
            | Self::Statement { table, .. }
            | Self::InDoubt { table, .. }
            | Self::Overtaken { table }
            | Self::MissingTable { table, .. }
            | Self::UnsafeTable { table, .. }
            | Self::Denied { table, .. } => Some(table),
            _ => None,
        }
    }

    /// Which of the models that were handed to the graph is at fault, counted from 0 over all its
    /// calls since it was made or cleared. A nested row counts as the model that it is nested in, and
    /// the models of a call that failed are not counted afterwards.
    ///
    /// It is `None` if the database refused a statement with rows of several models. Then
    /// [`Graph::check`](crate::Graph::check) finds it.
    pub fn position(&self) -> Option<usize> {
        self.positions().first().copied()
    }

    /// For [`Error::Stale`], the [position](Self::position) of every model that is stale, in order, so that
    /// a batch needs only one retry. For any other error, its position if it has one.
    pub fn positions(&self) -> &[usize] {
        match self {
            Self::Stale { positions, .. } => positions,
            Self::Cycle { position, .. }
            | Self::DuplicateKey { position, .. }
            | Self::Inexpressible { position, .. }
            | Self::MissingRow { position, .. }
            | Self::Unguarded { position, .. }
            | Self::Restricted { position, .. }
            | Self::RowsLost { position, .. }
            | Self::Insert { position, .. }
            | Self::Statement { position, .. } => position.as_slice(),
            _ => &[],
        }
    }

    /// Whether the transaction that you passed to a graph is gone, with all that you wrote in it.
    /// Then roll it back, and start again from its `begin`.
    ///
    /// After any other error your transaction is usable. It is lost, for example, with its connection;
    /// on MySQL with a deadlock or a snapshot conflict; and on SQLite with a `RAISE(ROLLBACK)`.
    ///
    /// A [`DbErr`] has no place for this. After a round trip through one, only MySQL's two errors
    /// still tell.
    pub fn transaction_is_lost(&self) -> bool {
        match self {
            Self::Insert { transaction_is_lost, .. }
            | Self::Statement { transaction_is_lost, .. }
            | Self::InDoubt { transaction_is_lost, .. }
            | Self::MissingTable { transaction_is_lost, .. }
            | Self::UnsafeTable { transaction_is_lost, .. }
            | Self::Denied { transaction_is_lost, .. } => *transaction_is_lost,
            Self::Db(source) => ends_transaction(source),
            _ => false,
        }
    }

    pub(crate) fn with_lost_transaction(mut self, is_lost: bool) -> Self {
        if let Some(flag) = self.loss_mut() {
            *flag = is_lost;
        }
        self
    }

    /// What [`transaction_is_lost`](Self::transaction_is_lost) says, if this error can come from a
    /// statement on the caller's connection.
    pub(crate) fn loss_mut(&mut self) -> Option<&mut bool> {
        match self {
            Self::Insert { transaction_is_lost, .. }
            | Self::Statement { transaction_is_lost, .. }
            | Self::InDoubt { transaction_is_lost, .. }
            | Self::MissingTable { transaction_is_lost, .. }
            | Self::UnsafeTable { transaction_is_lost, .. }
            | Self::Denied { transaction_is_lost, .. } => Some(transaction_is_lost),
            _ => None,
        }
    }

    pub(crate) fn inexpressible(table: &str, problem: impl Into<String>) -> Self {
        Self::Inexpressible { table: table.into(), problem: problem.into(), position: None }
    }

    pub(crate) fn duplicate_key(
        table: &str,
        key: impl Display,
        problem: impl Into<String>,
    ) -> Self {
        let (table, key, problem) = (table.into(), key.to_string(), problem.into());
        Self::DuplicateKey { table, key, problem, position: None }
    }

    pub(crate) fn insert(table: &str, source: DbErr) -> Self {
        Self::Insert {
            advice: String::new(),
            is_of_a_drawn_id: false,
            table: table.into(),
            source: Box::new(source),
            position: None,
            transaction_is_lost: false,
        }
    }

    pub(crate) fn statement(action: &'static str, table: &str, source: DbErr) -> Self {
        Self::Statement {
            action,
            table: table.into(),
            source: Box::new(source),
            position: None,
            transaction_is_lost: false,
        }
    }

    /// The error of the database or of a hook, if this is one.
    pub(crate) fn refusal(&self) -> Option<&DbErr> {
        match self {
            Self::Insert { source, .. } | Self::Statement { source, .. } | Self::Db(source) => {
                Some(source)
            }
            _ => None,
        }
    }

    /// For the failure of a commit that may have been carried out.
    pub(crate) fn in_doubt(self) -> Self {
        match self {
            Self::Insert { table, source, .. } | Self::Statement { table, source, .. } => {
                Self::InDoubt { table, source, transaction_is_lost: false }
            }
            other => other,
        }
    }

    /// For a refused insert of rows whose ids in `column` have all been drawn.
    pub(crate) fn of_drawn_ids(mut self, column: &str) -> Self {
        if let Self::Insert { table, source, is_of_a_drawn_id, .. } = &mut self {
            *is_of_a_drawn_id = is_duplicate_primary_key(source, table, column);
        }
        self
    }

    /// Tells an import to save the records before `position` first. No caller ever sees it.
    pub(crate) fn needs_a_cut(position: usize) -> Self {
        Self::inexpressible("", "a record depends on an earlier one").at(Some(position))
    }

    /// For a graph whose first model has the position `first`.
    pub(crate) fn counted_from(mut self, first: usize) -> Self {
        if let Self::Stale { positions, .. } = &mut self {
            positions.iter_mut().for_each(|position| *position += first);
            return self;
        }
        let position = self.position().map(|position| position + first);
        self.at(position)
    }

    /// Adds the likely cause to a refused insert of ids that the counter has issued for `column`.
    pub(crate) fn with_advice_on_ids(mut self, column: &str) -> Self {
        if let Self::Insert { table, source, advice, .. } = &mut self {
            if Fault::of(source) == Fault::Identity {
                *advice = format!(
                    "; run `ALTER TABLE {table:?} ALTER {column:?} SET GENERATED BY DEFAULT`, or write `#[key_table(sequence)]`"
                );
            } else if is_duplicate_primary_key(source, table, column) {
                *advice = "; the counter has issued that id only once, so unless this graph was saved before, another \
                           writer may be at work that does not use the counter: see docs/adopting.md".into();
            }
        }
        self
    }

    /// Names the table in a bare error of the database that came up while ids were drawn for it.
    pub(crate) fn drawing_for(self, table: &str) -> Self {
        match self {
            Self::Db(source) => {
                let is_lost = ends_transaction(&source);
                Self::statement("draw ids for", table, *source).with_lost_transaction(is_lost)
            }
            other => other,
        }
    }

    /// Says which of the models that were handed to the graph is at fault, if that is known.
    pub(crate) fn at(mut self, known: Option<usize>) -> Self {
        if let Self::Cycle { position, .. }
        | Self::DuplicateKey { position, .. }
        | Self::Inexpressible { position, .. }
        | Self::MissingRow { position, .. }
        | Self::Unguarded { position, .. }
        | Self::Restricted { position, .. }
        | Self::RowsLost { position, .. }
        | Self::Insert { position, .. }
        | Self::Statement { position, .. } = &mut self
        {
            *position = known.or(*position);
        }
        self
    }
}
