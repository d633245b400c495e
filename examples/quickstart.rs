//! An order and its lines get their ids in memory, and are then saved together.
//!
//! `cargo run --example quickstart`

use sea_orm::{ActiveValue::Set, Database, DbErr, QueryOrder, Schema, entity::prelude::*};
use sea_orm_key_table::prelude::*;

mod order {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "order")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub customer: String,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
    }
}

mod line {
    use super::*;

    #[key_table(start = 1000)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "line")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        pub item: String,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
    }
}

#[tokio::main]
async fn main() -> Result<(), DbErr> {
    let db = Database::connect("sqlite::memory:").await?;
    let schema = Schema::new(db.get_database_backend());
    db.execute(&schema.create_table_from_entity(order::Entity)).await?;
    db.execute(&schema.create_table_from_entity(line::Entity)).await?;
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;

    let mut graph = Graph::new();
    let order = order::ActiveModel { customer: Set("Corner Café".into()), ..Default::default() };
    let order_id = graph.merge(order, &db).await?;
    let mut line_ids = Vec::new();
    for item in ["tea", "milk", "scones"] {
        let line = line::ActiveModel {
            order_id: Set(order_id),
            item: Set(item.into()),
            ..Default::default()
        };
        line_ids.push(graph.merge(line, &db).await?);
    }
    let stored = order::Entity::find().count(&db).await? + line::Entity::find().count(&db).await?;
    println!("Before the save, with {stored} rows in the database:");
    println!("  order {order_id} has the lines {line_ids:?}");

    let saved = graph.save(&db).await?;
    println!("Saved {} rows in {} statements. Read back:", saved.inserted(), saved.statements());
    let orders = order::Entity::find().find_with_related(line::Entity);
    for (order, lines) in orders.order_by_asc(line::Column::Id).all(&db).await? {
        println!("  order {} for {}", order.id, order.customer);
        for line in lines {
            println!("    line {} of order {}: {}", line.id, line.order_id, line.item);
        }
    }
    Ok(())
}
