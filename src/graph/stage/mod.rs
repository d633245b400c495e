//! Staging: models in, rows out. It takes nested models apart, gives them ids, and fills in their
//! foreign keys.

pub mod describe;
mod draft;
pub mod field;
mod ids;
mod index;
mod links;
mod only_children;
mod pointers;
mod walk;

use sea_orm::ConnectionTrait;

use self::{draft::Draft, index::Indexes, only_children::OnlyChild};
use super::{
    connection::Connection,
    dialect::Database,
    model::{EntityType, FlatModel, ModelQueue, Operation, Origin, Row, RowId, Tables},
    resolve,
};
use crate::Error;

/// All that a graph has been given.
#[derive(Default)]
pub struct Stage {
    pub(crate) tables: Tables<'static>,
    /// The rows of each junction, by the link that they make.
    links: Indexes,
    only_children: Vec<OnlyChild>,
    /// The rows so far.
    arrivals: usize,
    /// The models so far, each with all that is nested in it.
    positions: usize,
}

impl Stage {
    /// The number of rows to write.
    pub(crate) fn len(&self) -> usize {
        self.tables.written().iter().map(|(_, rows)| rows).sum()
    }

    /// Takes in a row to insert as it is.
    pub(crate) fn push<A: FlatModel>(&mut self, model: A) {
        let table = self.tables.of_model::<A>();
        let (arrival, position) = (self.arrivals, self.positions);
        let table = &mut self.tables[table];
        table.models.typed().push(model);
        table.rows.push(Row {
            operation: Operation::Insert,
            origin: Origin::Model,
            arrival,
            position,
        });
        (self.arrivals, self.positions) = (arrival + 1, position + 1);
        links::drop_repeated(&mut self.tables, &mut self.links);
    }

    /// Takes in models of `entity` with all that is nested in them, and gives their own rows. If
    /// this fails or is dropped, nothing has changed.
    pub(crate) async fn take_in<C: ConnectionTrait>(
        &mut self,
        entity: EntityType,
        models: Box<dyn ModelQueue>,
        db: &C,
    ) -> Result<Vec<RowId>, Error> {
        let table = self.tables.of_entity(entity);
        let mut draft = Draft::new(&mut self.tables, self.arrivals, self.positions);
        let roots = walk::walk(&mut draft, table, models)?;
        ids::sort_out(&mut draft);
        ids::assign(&mut draft, db).await?;
        pointers::fill_in(&mut draft)?;
        require_keys(&draft)?;
        if !draft.unsure_links.is_empty() {
            let mut database = Database::new(Connection(db));
            let links = &draft.unsure_links;
            Box::pin(resolve::skip_stored_links(draft.tables, links, &mut database)).await?;
        }
        if !draft.replacing_children.is_empty() {
            Box::pin(only_children::refuse_second(&draft, &mut Database::new(Connection(db))))
                .await?;
        }

        // Nothing can fail from here on.
        for &keys in &draft.junctions {
            self.links
                .on(draft.tables.foreign_key(keys[0]).holder, &draft.tables.columns_of_link(keys));
        }
        self.only_children.append(&mut draft.only_children);
        let roots: Vec<_> = roots.into_iter().map(|root| draft.mentions[root].id).collect();
        self.arrivals += draft.keep();
        self.positions += roots.len();
        links::drop_repeated(&mut self.tables, &mut self.links);
        Ok(roots)
    }

    /// Refuses what only the whole graph shows to be wrong.
    pub(crate) fn check(&self) -> Result<(), Error> {
        only_children::check_distinct(&self.tables, &self.only_children)
    }
}

fn require_keys(draft: &Draft<'_>) -> Result<(), Error> {
    for RowId { table, row } in draft.mentions.iter().map(|mention| mention.id) {
        let table = &draft.tables[table];
        if table.rows[row].origin == Origin::Model && !table.has_key(row) {
            let problem = "a nested row has no key, and only the database could give it one; set \
                           its key, or put `#[key_table]` on its entity";
            return Err(table.refuse(row, problem));
        }
    }
    Ok(())
}
