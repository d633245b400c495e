//! The products of a feed, and the check that they are stored.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use sea_orm::DatabaseConnection;
use sea_orm_key_table_testbed::create_table;

use crate::site::{Site, select};

pub const TABLES: [&str; 3] = ["product_tag", "product", "tag"];
const TAGS: usize = 1000;

#[allow(dead_code)]
pub mod product {
    use sea_orm::entity::prelude::*;

    #[sea_orm_key_table::key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "product")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub sku: String,
        pub name: String,
        #[sea_orm(extra = "CHECK (cents >= 0)")]
        pub cents: i32,
        #[sea_orm(has_many, via = "product_tag")]
        pub tags: HasMany<super::tag::Entity>,
    }
}

#[allow(dead_code)]
pub mod tag {
    use sea_orm::entity::prelude::*;

    #[sea_orm_key_table::key_table]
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

#[allow(dead_code)]
pub mod product_tag {
    use sea_orm::entity::prelude::*;

    #[sea_orm_key_table::key_table(assign = false)]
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

pub struct Record {
    pub sku: String,
    pub name: String,
    pub cents: i32,
    pub tags: [String; 2],
}

/// The state of the products on one day.
#[derive(Clone, Copy)]
pub enum Day {
    Yesterday,
    /// Every product has another name and price.
    Busy,
    /// One in a hundred has.
    Quiet,
}

impl Record {
    pub fn new(number: usize, day: Day) -> Self {
        let day = match day {
            Day::Yesterday => 0,
            Day::Busy => 1,
            Day::Quiet => usize::from(number.is_multiple_of(100)),
        };
        Self {
            sku: format!("P{number:07}"),
            name: format!("product {number} on day {day}"),
            cents: (number % 9000 + day) as i32,
            tags: [format!("a{}", number % (TAGS / 2)), format!("b{}", number / 7 % (TAGS / 2))],
        }
    }
}

pub async fn create_tables(db: &DatabaseConnection) -> Result<()> {
    create_table(product::Entity, db).await?;
    create_table(tag::Entity, db).await?;
    create_table(product_tag::Entity, db).await
}

/// Checks that the tables hold the `count` products of a day with their tags.
pub async fn check(count: usize, day: Day, site: &Site) -> Result<()> {
    let tags: HashMap<i64, String> =
        select("SELECT id, name FROM tag", [], &site.db).await?.into_iter().collect();
    let mut links = HashMap::<i64, Vec<&str>>::new();
    for (product, tag) in select("SELECT product_id, tag_id FROM product_tag", [], &site.db).await?
    {
        links.entry(product).or_default().push(&tags[&tag]);
    }
    let mut stored: Vec<(String, i64, String, i32)> =
        select("SELECT sku, id, name, cents FROM product", [], &site.db).await?;
    stored.sort();
    ensure!((stored.len(), tags.len()) == (count, TAGS), "wrong counts of products or tags");
    for (number, (sku, id, name, cents)) in stored.into_iter().enumerate() {
        let (expected, mut linked) =
            (Record::new(number, day), links.remove(&id).unwrap_or_default());
        linked.sort_unstable();
        let is_right = (sku, name, cents) == (expected.sku, expected.name, expected.cents);
        ensure!(is_right && linked == expected.tags, "product {number} is wrong");
    }
    Ok(())
}
