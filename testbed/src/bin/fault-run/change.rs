//! What one graph of a client does: it adds orders, and edits and deletes some of its earlier ones.

use anyhow::Result;
use fastrand::Rng;
use sea_orm::{
    ActiveValue::Set, ConnectionTrait, DatabaseConnection, EntityTrait, IntoActiveModel,
    TransactionTrait,
};
use sea_orm_key_table::prelude::*;

use crate::{
    log::Writer,
    orders::{line, order, tally},
};

/// An order as the client knows it to be stored.
pub struct Order {
    id: i64,
    version: i64,
    lines: Vec<i64>,
}

#[derive(Default)]
pub struct Change {
    pub graph: Graph,
    /// The orders as they will be.
    saved: Vec<Order>,
    deleted: Vec<i64>,
}

impl Change {
    pub async fn add(&mut self, lines: i64, db: &impl ConnectionTrait) -> Result<(), Error> {
        let order = order::ActiveModel::builder().set_version(0).set_line_count(lines);
        let order = (0..lines).fold(order, |order, _| order.add_line(new_line(0)));
        let earlier = self.line_ids().len();
        let id = self.graph.add(order, db).await?;
        self.saved.push(Order { id, version: 0, lines: self.line_ids().split_off(earlier) });
        Ok(())
    }

    /// Keeps some of the order's lines, removes the others, and adds new ones.
    pub async fn edit(
        &mut self,
        Order { id, version, mut lines }: Order,
        random: &mut Rng,
        db: &impl ConnectionTrait,
    ) -> Result<(), Error> {
        let version = version + 1;
        lines.retain(|_| random.bool());
        let kept = lines.iter().map(|&id| line::Entity::reference(id).set_version(version));
        let all: Vec<_> = kept.chain((0..random.u8(..5)).map(|_| new_line(version))).collect();
        let mut order =
            order::Entity::reference(id).set_version(version - 1).set_line_count(all.len() as i64);
        order.lines.replace_all(all);
        let earlier = self.line_ids().len();
        self.graph.merge(order, db).await?;
        lines.extend(&self.line_ids()[earlier..]);
        self.saved.push(Order { id, version, lines });
        Ok(())
    }

    pub fn delete(&mut self, order: Order, log: &Writer) -> Result<()> {
        self.graph.cascade_delete(order::Entity::reference(order.id).set_version(order.version));
        self.deleted.push(order.id);
        log.deleting(order.id)
    }

    pub fn new_ids(&self) -> Vec<i64> {
        [self.graph.ids::<order::Entity>(), self.line_ids()].concat()
    }

    /// Writes down that the change is committed, and gives the orders that it left.
    pub fn acknowledge(self, log: &Writer) -> Result<Vec<Order>> {
        self.saved.iter().try_for_each(|order| log.stored(order.id, order.version))?;
        self.deleted.iter().try_for_each(|&order| log.deleted(order))?;
        Ok(self.saved)
    }

    fn line_ids(&self) -> Vec<i64> {
        self.graph.ids::<line::Entity>()
    }
}

fn new_line(version: i64) -> line::ActiveModelEx {
    line::ActiveModel::builder().set_version(version)
}

/// Adds a step to the tally, unless another client does so first.
pub async fn count_up(log: &Writer, db: &DatabaseConnection) -> Result<()> {
    let transaction = db.begin().await.map_err(Error::from)?;
    let Some(row) = tally::Entity::find().one(&transaction).await.map_err(Error::from)? else {
        return Ok(());
    };
    let steps = row.steps + 1;
    match (tally::ActiveModel { steps: Set(steps), ..row.into_active_model() })
        .save_graph(&transaction)
        .await
    {
        Err(Error::Stale { .. }) => return Ok(()),
        result => result?,
    };
    transaction.commit().await.map_err(Error::from)?;
    log.step(steps)
}
