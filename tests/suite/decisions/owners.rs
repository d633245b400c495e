//! A part with two owners that may both be shared, and an owner that lacks a field for some of its children.

use crate::harness::*;

run_on!(shared: no_tenant_writes_a_part_of_two_shared_owners, a_cascade_sees_each_table_that_has_children);

entity! {
    #[key_table(tenant(shop))]
    cloth "cloth" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub shop: Option<i32>,
        #[sea_orm(has_many)]
        pub swatches: HasMany<super::swatch::Entity>,
    }
}

/// It has a field for its swatches, and none for its orders.
pub mod dye {
    use crate::harness::*;

    #[key_table(tenant(shop))]
    #[sea_orm::compact_model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "dye")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub shop: Option<i32>,
        pub swatches: HasMany<super::swatch::Entity>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {
        #[sea_orm(has_many = "super::swatch::Entity")]
        Swatch,
        #[sea_orm(has_many = "super::order::Entity")]
        Order,
    }

    impl Related<super::swatch::Entity> for Entity {
        fn to() -> RelationDef {
            Relation::Swatch.def()
        }
    }
}

entity! {
    #[key_table(fixed(cloth_id, dye_id))]
    swatch "swatch" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub cloth_id: i64,
        pub dye_id: i64,
        pub shade: i32,
        #[sea_orm(belongs_to, from = "cloth_id", to = "id")]
        pub cloth: BelongsTo<super::cloth::Entity>,
        #[sea_orm(belongs_to, from = "dye_id", to = "id")]
        pub dye: BelongsTo<super::dye::Entity>,
    }
}

entity! {
    #[key_table(tenant(shop))]
    order "dye_order" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub shop: i32,
        pub swatch_id: i64,
        pub dye_id: Option<i64>,
        #[sea_orm(belongs_to, from = "swatch_id", to = "id")]
        pub swatch: BelongsTo<super::swatch::Entity>,
        #[sea_orm(belongs_to, from = "dye_id", to = "id")]
        pub dye: BelongsTo<Option<super::dye::Entity>>,
    }
}

async fn fill(t: &Test) -> Result<()> {
    tables!(t: cloth, dye, swatch, order);
    t.sql(
        "INSERT INTO cloth VALUES (1, NULL); INSERT INTO dye VALUES (1, NULL), (2, 1);
         INSERT INTO swatch VALUES (1, 1, 1, 0)",
    )
    .await
}

async fn no_tenant_writes_a_part_of_two_shared_owners(t: &Test) -> Result<()> {
    fill(t).await?;
    let shared = || swatch::Entity::reference(1).set_cloth_id(1).set_dye_id(1);
    let ordering = |swatch| order::ActiveModel::builder().set_shop(1).set_swatch(swatch);
    assert_fails!(ordering(shared().set_shade(9)).save_graph(&t.db).await, MissingRow);
    ordering(shared()).save_graph(&t.db).await?;
    assert_eq!(t.rows::<i32>("SELECT shade FROM swatch").await?, [0]);
    Ok(())
}

async fn a_cascade_sees_each_table_that_has_children(t: &Test) -> Result<()> {
    fill(t).await?;
    // The orders point at a dye by a column of the same name as the swatches.
    let mut graph = Graph::new();
    graph.cascade_delete(dye::Entity::reference(2).set_shop(Some(1)));
    assert_fails!(graph.save(&t.db).await, Inexpressible, "cannot see");
    assert_eq!(t.count("dye").await?, 2);
    Ok(())
}
