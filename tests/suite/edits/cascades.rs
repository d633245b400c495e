//! What a cascade reaches, and where it refuses to guess.

use super::counts;
use crate::{
    entities::{
        loops::node,
        shop::{self, *},
    },
    harness::*,
};

run_on!(all: a_cascade_from_a_key_alone, cyclic_data_ends_a_cascade, a_blind_cascade_is_refused, a_condition_keeps_other_owners_children, generated_entities_are_edited_too);

async fn a_cascade_from_a_key_alone(t: &Test) -> Result<()> {
    shop::create(t).await?;
    tables!(t: node, follow);
    use crate::entities::loops::follow;
    let mut ada =
        customer::ActiveModel::builder().set_code("ada").add_coupon(coupon::ActiveModel::builder());
    let file = attachment::ActiveModel::builder().set_id(Uuid::from_u128(1));
    let full = order::with_lines(2)
        .add_attachment(file)
        .add_tag(tag::ActiveModel::builder().set_label("a"));
    ada.bought.push(full).push(order::with_lines(1));
    ada.save_graph(&t.db).await?;
    let mut root = node::ActiveModel::builder();
    for list in [&mut root.children, &mut root.followed, &mut root.followers] {
        list.push(node::ActiveModel::builder());
    }
    root.save_graph(&t.db).await?;

    let mut graph = Graph::new();
    // Its coupons point at its code, which only the database knows.
    graph.cascade_delete(customer::Entity::reference(1));
    graph.cascade_delete(order::Entity::reference(1));
    graph.cascade_delete(node::Entity::reference(1));
    graph.cascade_delete(node::Entity::reference(404));
    assert_eq!(counts(graph.save(&t.db).await?), [0, 2, 10]);
    assert_eq!(
        t.rows::<(i64, Option<i64>)>(r#"SELECT id, buyer_id FROM "order""#).await?,
        [(2, None)]
    );
    assert_eq!([t.count("line").await?, t.count("tag").await?, t.count("node").await?], [1, 1, 3]);
    Ok(())
}

entity! {
    #[key_table]
    bead "bead" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub before_id: i64,
        #[sea_orm(self_ref, relation_enum = "Before", relation_reverse = "After", from = "before_id", to = "id")]
        pub before: BelongsTo<Entity>,
        #[sea_orm(self_ref, relation_enum = "After", relation_reverse = "Before")]
        pub after: HasMany<Entity>,
    }
}

async fn cyclic_data_ends_a_cascade(t: &Test) -> Result<()> {
    tables!(t: bead);
    t.sql("INSERT INTO bead VALUES (1, 1), (2, 1), (3, 2), (4, 3), (9, 9); UPDATE bead SET before_id = 3 WHERE id = 1").await?;
    let mut graph = Graph::new();
    graph.cascade_delete(bead::Entity::reference(2));
    if t.backend == DbBackend::MySql {
        // It can delete no such ring while the constraint is there.
        assert_fails!(graph.save(&t.db).await, Statement, "delete from \"bead\"");
        let name = t.rows::<String>("SELECT CAST(constraint_name AS CHAR) FROM information_schema.referential_constraints WHERE constraint_schema = DATABASE()").await?;
        t.sql(&format!(r#"ALTER TABLE bead DROP FOREIGN KEY "{}""#, name[0])).await?;
    }
    assert_eq!(graph.save(&t.db).await?.deleted(), 4);
    assert_eq!(t.rows::<i64>("SELECT id FROM bead").await?, [9]);
    Ok(())
}

/// As sea-orm-cli writes them.
mod generated {
    entity! {
        box_ "box" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub id: i32,
            #[sea_orm(has_many)]
            pub bags: HasMany<super::bag::Entity>,
            #[sea_orm(has_many)]
            pub stickers: HasMany<super::sticker::Entity>,
        }
    }

    entity! {
        bag "bag" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub id: i32,
            pub box_id: i32,
            #[sea_orm(belongs_to, from = "box_id", to = "id")]
            pub r#box: BelongsTo<super::box_::Entity>,
            #[sea_orm(has_many, via = "bag_seal")]
            pub seals: HasMany<super::seal::Entity>,
        }
    }

    entity! {
        sticker "sticker" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub id: i32,
            pub kind: String,
            pub owner_id: i32,
            #[sea_orm(belongs_to, from = "owner_id", to = "id", skip_fk)]
            pub owner: BelongsTo<super::box_::Entity>,
        }
    }

    entity! {
        seal "seal" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub code: String,
            pub wax: Wax,
            pub day: TimeDate,
        }

        #[derive(Clone, Debug, PartialEq, Eq, EnumIter, DeriveActiveEnum)]
        #[sea_orm(rs_type = "String", db_type = "Enum", enum_name = "wax")]
        pub enum Wax {
            #[sea_orm(string_value = "red")]
            Red,
        }
    }

    entity! {
        bag_seal "bag_seal" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub bag_id: i32,
            #[sea_orm(primary_key, auto_increment = false)]
            pub seal_code: String,
            #[sea_orm(belongs_to, from = "bag_id", to = "id")]
            pub bag: BelongsTo<super::bag::Entity>,
            #[sea_orm(belongs_to, from = "seal_code", to = "code")]
            pub seal: BelongsTo<super::seal::Entity>,
        }
    }
}
use generated::*;

impl KeyedEntity for box_::Entity {}
impl KeyedEntity for bag::Entity {}
impl KeyedEntity for sticker::Entity {}

#[key_table(nested(bags, stickers))]
impl ActiveModelBehavior for box_::ActiveModel {}

/// It leaves out `seals`.
#[key_table(nested())]
impl ActiveModelBehavior for bag::ActiveModel {}

#[key_table]
impl ActiveModelBehavior for sticker::ActiveModel {}

#[key_table(assign = false, nested())]
impl ActiveModelBehavior for seal::ActiveModel {}

#[key_table(assign = false)]
impl ActiveModelBehavior for bag_seal::ActiveModel {}

async fn a_blind_cascade_is_refused(t: &Test) -> Result<()> {
    tables!(t: box_, bag, sticker);
    box_::ActiveModel::builder().add_bag(bag::ActiveModel::builder()).save_graph(&t.db).await?;
    let mut graph = Graph::new();
    graph.cascade_delete(box_::Entity::reference(1));
    assert_fails!(graph.save(&t.db).await, Inexpressible, "\"bag\"", "nested(..)");
    assert_eq!(t.count("bag").await?, 1);
    Ok(())
}

mod jar {
    use sea_orm::ExprTrait;

    use super::sticker;
    use crate::harness::*;

    #[key_table]
    #[sea_orm::compact_model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "jar")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub stickers: HasMany<sticker::Entity>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}

    impl Related<sticker::Entity> for Entity {
        fn to() -> RelationDef {
            let of_any_kind: RelationDef = sticker::Entity::belongs_to(Entity)
                .from(sticker::Column::OwnerId)
                .to(Column::Id)
                .into();
            of_any_kind.rev().on_condition(|_, sticker| {
                Expr::col((sticker, sticker::Column::Kind)).eq("jar").into()
            })
        }
    }
}

async fn a_condition_keeps_other_owners_children(t: &Test) -> Result<()> {
    tables!(t: jar, sticker);
    t.sql("INSERT INTO jar VALUES (1); INSERT INTO sticker VALUES (1, 'jar', 1), (2, 'box', 1)")
        .await?;
    let mut graph = Graph::new();
    graph.cascade_delete(jar::Entity::reference(1));
    graph.save(&t.db).await?;
    assert_eq!(t.rows::<String>("SELECT kind FROM sticker").await?, ["box"]);
    Ok(())
}

async fn generated_entities_are_edited_too(t: &Test) -> Result<()> {
    if t.backend == DbBackend::Postgres {
        t.sql("CREATE TYPE wax AS ENUM ('red')").await?;
    }
    tables!(t: box_, sticker, seal);
    let sticker = || sticker::ActiveModel::builder().set_kind("box");
    let mut stored = box_::ActiveModel::builder().add_sticker(sticker()).save_graph(&t.db).await?;
    stored.stickers.replace_all([sticker()]);
    stored.save_graph(&t.db).await?;
    assert_eq!(t.rows::<i32>("SELECT id FROM sticker").await?, [2]);

    let mut graph = Graph::new();
    let day = |day| TimeDate::from_ordinal_date(2020, day).unwrap();
    let seal = seal::ActiveModel::builder().set_code("a").set_wax(seal::Wax::Red).set_day(day(1));
    assert_eq!(graph.merge(seal, &t.db).await?, "a");
    graph.save(&t.db).await?;
    let reference = seal::Entity::reference("a".into());
    assert_eq!(
        reference,
        seal::ActiveModel { code: Unchanged("a".into()), wax: NotSet, day: NotSet }.into()
    );
    assert_eq!(reference.set_day(day(2)).save_graph(&t.db).await?.wax, Unchanged(seal::Wax::Red));
    Ok(())
}
