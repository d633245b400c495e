// The entities that the manual's examples use, and a database for them.

use sea_orm::{
    ActiveValue::Set, Database, EntityLoaderTrait, Schema, SqlErr, TransactionTrait,
    entity::prelude::*,
};
use sea_orm_key_table::{Series, prelude::*};

mod customer {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "customer")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub name: String,
    }
}

mod order {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "order")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub customer_id: Option<i64>,
        #[sea_orm(unique)]
        pub request: Option<String>,
        #[sea_orm(default_value = "none")]
        pub note: String,
        #[sea_orm(belongs_to, from = "customer_id", to = "id")]
        pub customer: BelongsTo<Option<super::customer::Entity>>,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
    }

    /// A new order, with a line for each item.
    pub fn of(items: &[&str]) -> ActiveModelEx {
        let line = |item| super::line::ActiveModel::builder().set_item(item);
        items.iter().fold(ActiveModel::builder(), |order, &item| order.add_line(line(item)))
    }
}

mod line {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "line")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        pub shipment_id: Option<i64>,
        pub item: String,
        #[sea_orm(default_value = 1)]
        pub quantity: i32,
        #[sea_orm(default_value = false)]
        pub deleted: bool,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
        #[sea_orm(belongs_to, from = "shipment_id", to = "id")]
        pub shipment: BelongsTo<Option<super::shipment::Entity>>,
    }
}

mod shipment {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shipment")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
    }
}

mod outbox {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "outbox")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub number: i64,
        pub message: String,
    }
}

mod audit {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "audit")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub cell: String,
        pub before: Option<String>,
        pub after: Option<String>,
    }
}

mod product {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "product")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub sku: String,
        #[sea_orm(extra = "CHECK (cents >= 0)")]
        pub cents: i32,
        #[sea_orm(default_value = true)]
        pub active: bool,
        #[sea_orm(has_many, via = "product_tag")]
        pub tags: HasMany<super::tag::Entity>,
    }
}

mod tag {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "tag")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub name: String,
    }
}

mod product_tag {
    use super::*;

    #[key_table(assign = false)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "product_tag")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub product_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: i64,
        #[sea_orm(belongs_to, from = "product_id", to = "id")]
        pub product: BelongsTo<super::product::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: BelongsTo<super::tag::Entity>,
    }
}

/// Makes a database in memory with these tables, and installs a `KeyTable` for it.
async fn open() -> Result<DatabaseConnection, DbErr> {
    let db = Database::connect("sqlite::memory:").await?;
    let schema = Schema::new(db.get_database_backend());
    for table in [
        schema.create_table_from_entity(customer::Entity),
        schema.create_table_from_entity(order::Entity),
        schema.create_table_from_entity(shipment::Entity),
        schema.create_table_from_entity(line::Entity),
        schema.create_table_from_entity(outbox::Entity),
        schema.create_table_from_entity(audit::Entity),
        schema.create_table_from_entity(product::Entity),
        schema.create_table_from_entity(tag::Entity),
        schema.create_table_from_entity(product_tag::Entity),
    ] {
        db.execute(&table).await?;
    }
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;
    Ok(db)
}
