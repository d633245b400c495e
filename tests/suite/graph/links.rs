//! One junction row per link, one child per `has_one`, and an order that follows only what is seen.

use crate::{
    entities::{
        loops::{follow, node},
        shop::{self, *},
    },
    harness::*,
};

run_on!(all: a_link_is_stored_once_however_it_arrives, a_has_one_never_gets_a_second_child, a_table_is_not_pulled_past_an_undeclared_key, a_relation_with_a_condition_proves_no_constraint, a_nested_row_gets_the_id_of_an_overridden_next_id);

entity! {
    #[key_table]
    post "post" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tag_id: Option<i32>,
        #[sea_orm(has_one)]
        pub cover: HasOne<super::cover::Entity>,
    }
}

entity! {
    #[key_table]
    cover "cover" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub post_id: i64,
        #[sea_orm(belongs_to, from = "post_id", to = "id")]
        pub post: BelongsTo<super::post::Entity>,
    }
}

async fn a_link_is_stored_once_however_it_arrives(t: &Test) -> Result<()> {
    shop::create(t).await?;
    tables!(t: node, follow);
    let mut nodes = Vec::new();
    for _ in 0..5 {
        nodes.push(node::ActiveModel::builder().insert(&t.db).await?.into_active_model());
    }
    let follows = |follower: usize, followed: &[usize]| {
        let mut node = nodes[follower].clone();
        followed.iter().for_each(|&other| _ = node.followed.push(nodes[other].clone()));
        node
    };
    let row = |follower_id, followed_id| follow::ActiveModel {
        id: NotSet,
        follower_id: Set(follower_id),
        followed_id: Set(followed_id),
    };
    follows(0, &[1]).save(&t.db).await?;

    let mut graph = Graph::new();
    graph.push(row(1, 4));
    graph.add(follows(0, &[1, 1, 2, 2, 3, 4]), &t.db).await?;
    graph.add(follows(0, &[1, 2]), &t.db).await?;
    let mut from_the_other_side = nodes[2].clone();
    from_the_other_side.followers.push(nodes[0].clone());
    graph.add(from_the_other_side, &t.db).await?;
    graph.push(row(1, 5));
    let tag = tag::ActiveModel::builder().set_label("old").insert(&t.db).await?.into_active_model();
    graph.add(order::with_lines(0).add_tag(tag.clone()).add_tag(tag), &t.db).await?;

    assert_eq!(format!("{graph:?}"), "Graph { follow: 4, order: 1, order_tag: 1 }");
    graph.insert(&t.db).await?;
    let stored =
        t.rows::<(i64, i64)>("SELECT follower_id, followed_id FROM follow ORDER BY 2").await?;
    assert_eq!(stored, [(1, 2), (1, 3), (1, 4), (1, 5)]);
    Ok(())
}

async fn a_has_one_never_gets_a_second_child(t: &Test) -> Result<()> {
    tables!(t: post, cover);
    let new_cover = cover::ActiveModel::builder;
    let stored = post::ActiveModel::builder().insert(&t.db).await?.into_active_model();

    let mut graph = Graph::new();
    for _ in 0..2 {
        graph.add(stored.clone().set_cover(new_cover()), &t.db).await?;
    }
    assert_fails!(graph.insert(&t.db).await, Inexpressible, "\"post\"", "two rows as its `cover`");

    let mut graph = Graph::new();
    graph.add(stored.clone().set_cover(new_cover()), &t.db).await?;
    graph.insert(&t.db).await?;
    let mut graph = Graph::new();
    graph.add(stored.set_cover(new_cover()), &t.db).await?;
    assert_fails!(graph.insert(&t.db).await, Inexpressible, "\"post\"", "`cover`");
    assert_eq!(t.count("cover").await?, 1);
    Ok(())
}

async fn a_table_is_not_pulled_past_an_undeclared_key(t: &Test) -> Result<()> {
    tables!(t: tag);
    t.sql("CREATE TABLE post (id BIGINT PRIMARY KEY, tag_id INT, FOREIGN KEY (tag_id) REFERENCES tag (id))").await?;
    tables!(t: cover);
    let cover = cover::ActiveModel { id: Set(1), post_id: Set(1) };
    let tag = tag::ActiveModel { id: Set(1), label: Set("new".into()) };
    let post = post::ActiveModel { id: Set(1), tag_id: Set(Some(1)) };

    let mut graph = Graph::new();
    graph.push(post.clone());
    graph.push(tag.clone());
    assert_fails!(graph.insert(&t.db).await, Insert, "\"post\"", "undeclared relation");

    let mut graph = Graph::new();
    graph.push(cover);
    graph.push(tag);
    graph.push(post);
    assert_eq!(graph.insert(&t.db).await?.rows(), 3);
    Ok(())
}

mod remark {
    use crate::harness::*;

    #[key_table]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "remark")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub kind: String,
        pub about_id: i64,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {
        #[sea_orm(
            belongs_to = "Entity",
            from = "Column::AboutId",
            to = "Column::Id",
            on_condition = r#"Column::Kind.eq("remark")"#
        )]
        Remark,
    }
}

async fn a_relation_with_a_condition_proves_no_constraint(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE remark (id BIGINT PRIMARY KEY, kind TEXT, about_id BIGINT NOT NULL)")
        .await?;
    let mut graph = Graph::new();
    for (id, about_id) in [(1, 2), (2, 1)] {
        graph.push(remark::Model { id, kind: "item".into(), about_id }.into_active_model());
    }
    let rehearsal = t.db.begin().await?;
    graph.insert(&rehearsal).await?;
    rehearsal.rollback().await?;
    graph.insert(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT about_id FROM remark ORDER BY id").await?, [2, 1]);
    Ok(())
}

entity! {
    even "even" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub parent_id: Option<i64>,
        #[sea_orm(self_ref, relation_enum = "Parent", from = "parent_id", to = "id")]
        pub parent: BelongsTo<Option<Entity>>,
    }

    impl KeyedEntity for Entity {
        async fn next_id<C: ConnectionTrait>(db: &C) -> Result<i64, Error> {
            Ok(Self::next_ids(1, db).await?[0] * 2)
        }
    }

    #[key_table(nested(parent(relation = Relation::Parent)))]
    impl ActiveModelBehavior for ActiveModel {}
}

async fn a_nested_row_gets_the_id_of_an_overridden_next_id(t: &Test) -> Result<()> {
    tables!(t: even);
    let mut graph = Graph::new();
    graph.add(even::ActiveModel::builder().set_parent(even::ActiveModel::builder()), &t.db).await?;
    assert_eq!(graph.ids::<even::Entity>(), [2, 4]);
    Ok(())
}
