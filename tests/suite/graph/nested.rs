//! Each shape of nested model, and each that a graph refuses.

use sea_orm::ActiveHasMany;

use crate::{
    entities::{
        loops::{follow, node},
        shop::{self, *},
    },
    harness::*,
};

run_on!(all: a_link_that_is_stored_is_not_written_again, a_child_whose_key_comes_from_new, flat_rows_in_any_order, every_relation_at_once, two_relations_to_one_entity, self_references, existing_rows_are_linked_to, what_is_no_insert_is_refused, a_nested_model_takes_one_reservation_per_entity);

fn customer(code: &str) -> customer::ActiveModelEx {
    customer::ActiveModel::builder().set_code(code)
}

fn tag(label: &str) -> tag::ActiveModelEx {
    tag::ActiveModel::builder().set_label(label)
}

async fn flat_rows_in_any_order(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = Graph::new();
    assert!(graph.is_empty());
    assert_eq!(graph.insert(&t.db).await?.statements(), 0);

    let order_id = order::Entity::next_id(&t.db).await?;
    graph.push(order_tag::ActiveModel { order_id: Set(order_id), tag_id: Set(9) });
    graph.add(line::ActiveModel { order_id: Set(order_id), ..Default::default() }, &t.db).await?;
    graph.push(line::ActiveModel { order_id: Set(order_id), ..Default::default() });
    graph.add(order::ActiveModel { id: Unchanged(order_id), ..Default::default() }, &t.db).await?;
    graph.add(tag::ActiveModel { id: Set(9), label: Set("x".into()) }, &t.db).await?;
    assert_eq!(format!("{graph:?}"), "Graph { order_tag: 1, line: 2, order: 1, tag: 1 }");
    assert_eq!(
        (graph.len(), graph.ids::<line::Entity>(), graph.ids::<order_tag::Entity>()),
        (5, vec![1], vec![(1, 9)])
    );

    assert_eq!(graph.insert(&t.db).await?.rows(), 5);
    assert_eq!(
        t.rows::<(i64, i64)>("SELECT id, order_id FROM line ORDER BY id").await?,
        [(1, 1), (2, 1)]
    );
    Ok(())
}

async fn every_relation_at_once(t: &Test) -> Result<()> {
    shop::create(t).await?;
    t.set_counter("order", 100).await?;
    let file = Uuid::from_u128(7);
    let order = order::with_lines(2)
        .set_buyer(customer("ada").add_coupon(coupon::ActiveModel::builder()))
        .set_receipt(receipt::ActiveModel::builder().set_total(5))
        .add_attachment(attachment::ActiveModel::builder().set_id(file))
        .add_tag(tag("a"))
        .add_tag(tag("b"));
    let mut graph = Graph::new();
    assert_eq!(graph.add(line::ActiveModel::builder().set_order(order), &t.db).await?, 1);
    assert_eq!(graph.ids::<line::Entity>(), [1, 2, 3]);
    assert_eq!(graph.insert(&t.db).await?.rows(), 12);

    assert_eq!(t.rows::<(i64, i64)>(r#"SELECT id, buyer_id FROM "order""#).await?, [(100, 1)]);
    assert_eq!(
        t.rows::<(i64, i32)>("SELECT order_id, quantity FROM line ORDER BY id").await?,
        [(100, 7), (100, 0), (100, 1)]
    );
    assert_eq!(t.rows::<String>("SELECT customer_code FROM coupon").await?, ["ada"]);
    assert_eq!(t.rows::<(i64, i32)>("SELECT order_id, total FROM receipt").await?, [(100, 5)]);
    assert_eq!(t.rows::<(Uuid, i64)>("SELECT id, order_id FROM attachment").await?, [(file, 100)]);
    assert_eq!(
        t.rows::<(i64, i32)>("SELECT order_id, tag_id FROM order_tag ORDER BY 2").await?,
        [(100, 1), (100, 2)]
    );
    assert_eq!(t.counter("receipt").await?, None, "a key that is a link is not drawn");
    Ok(())
}

async fn two_relations_to_one_entity(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = Graph::new();
    graph
        .add(order::with_lines(0).set_buyer(customer("a")).set_payer(customer("b")), &t.db)
        .await?;
    let mut both = customer("c");
    both.bought.push(order::with_lines(0));
    both.paid.push(order::with_lines(0));
    graph.add(both, &t.db).await?;
    let mut cleared = order::with_lines(0).set_buyer_id(Some(1));
    cleared.buyer = sea_orm::ActiveBelongsTo::Set(None);
    graph.add(cleared, &t.db).await?;
    graph.insert(&t.db).await?;
    let links = t
        .rows::<(Option<i64>, Option<i64>)>(r#"SELECT buyer_id, payer_id FROM "order" ORDER BY id"#)
        .await?;
    assert_eq!(links, [(Some(1), Some(2)), (Some(3), None), (None, Some(3)), (None, None)]);
    Ok(())
}

async fn self_references(t: &Test) -> Result<()> {
    tables!(t: node, follow);
    let named = |label: &str| node::ActiveModel::builder().set_label(label);
    let (mut root, mut child) = (named("root").set_parent(named("above")), named("child"));
    child.children.push(named("grandchild"));
    root.children.push(child).push(named("sibling"));
    root.followed.push(named("idol"));
    root.followers.push(named("fan"));
    let mut graph = Graph::new();
    graph.add(root, &t.db).await?;
    graph.insert(&t.db).await?;

    let pairs = async |sql| {
        Ok::<_, anyhow::Error>(
            t.rows::<(String, String)>(sql)
                .await?
                .iter()
                .map(|(a, b)| format!("{a}>{b}"))
                .collect::<Vec<_>>(),
        )
    };
    let parents = pairs(
        "SELECT a.label, b.label FROM node a JOIN node b ON a.parent_id = b.id ORDER BY a.id",
    )
    .await?;
    assert_eq!(parents, ["root>above", "child>root", "grandchild>child", "sibling>root"]);
    let follows = "SELECT a.label, b.label FROM follow f JOIN node a ON a.id = follower_id JOIN node b ON b.id = followed_id ORDER BY f.id";
    assert_eq!(pairs(follows).await?, ["root>idol", "fan>root"]);
    Ok(())
}

async fn existing_rows_are_linked_to(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let buyer = customer("old").insert(&t.db).await?.into_active_model();
    let old_tag = tag("old").insert(&t.db).await?.into_active_model();
    let old_order = order::with_lines(1).insert(&t.db).await?.into_active_model();

    let mut graph = Graph::new();
    graph.add(order::with_lines(0).set_buyer(buyer).add_tag(old_tag.clone()), &t.db).await?;
    let extended = old_order.add_line(line::ActiveModel::builder()).add_tag(old_tag);
    assert_eq!(graph.add(extended, &t.db).await?, 1);
    assert_eq!(format!("{graph:?}"), "Graph { order: 1, order_tag: 2, line: 1 }");
    graph.insert(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT order_id FROM line").await?, [1, 1]);
    assert_eq!(
        t.rows::<Option<i64>>(r#"SELECT buyer_id FROM "order" ORDER BY id"#).await?,
        [None, Some(1)]
    );
    Ok(())
}

async fn what_is_no_insert_is_refused(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let existing = || order::ActiveModel { id: Unchanged(1), ..Default::default() }.into_ex();
    let old_line =
        line::Model { id: 1, order_id: 1, quantity: 1, wrapping: None }.into_active_model();
    let file = || attachment::ActiveModel::builder();
    let (mut replacing, mut deleting) = (order::with_lines(1), existing());
    replacing.lines = ActiveHasMany::Replace(replacing.lines.into_vec());
    deleting.receipt = sea_orm::ActiveHasOne::Set(None);

    let mut graph = Graph::new();
    graph.add(order::with_lines(1), &t.db).await?;
    for (model, table, cause) in [
        (existing().set_note("changed"), "\"order\"", "update"),
        (existing().set_buyer(customer("new")), "\"order\"", "would update its `buyer_id`"),
        (order::with_lines(1).add_line(old_line), "\"line\"", "would update its `order_id`"),
        (replacing, "\"order\"", "`Replace`"),
        (deleting, "\"order\"", "would delete"),
        (order::with_lines(1).add_attachment(file()), "\"attachment\"", "no key"),
        (
            order::with_lines(1).add_attachment(file().set_id(Uuid::nil()).set_order(existing())),
            "\"attachment\"",
            "has not seen",
        ),
        (
            order::with_lines(1).add_line(line::ActiveModel::builder().set_order(existing())),
            "\"line\"",
            "two relations",
        ),
        (
            order::with_lines(1).set_buyer(
                customer::ActiveModel::builder().add_coupon(coupon::ActiveModel::builder()),
            ),
            "\"customer\"",
            "`code`",
        ),
    ] {
        assert_fails!(graph.add(model, &t.db).await, Inexpressible, table, cause);
        assert_eq!(format!("{graph:?}"), "Graph { order: 1, line: 1 }");
    }
    Ok(())
}

async fn a_nested_model_takes_one_reservation_per_entity(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = Graph::new();
    t.statements();
    KeyTable::transactional().scope(graph.add(order::with_lines(50), &t.db)).await?;
    assert_eq!(t.statements().iter().filter(|sql| sql.starts_with("UPDATE")).count(), 2);
    assert_eq!(graph.ids::<line::Entity>(), Vec::from_iter(1..=50));
    Ok(())
}

async fn a_link_that_is_stored_is_not_written_again(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let saved = order::with_lines(0).add_tag(tag("a")).add_tag(tag("b")).insert(&t.db).await?;
    let unlinked = tag("c").insert(&t.db).await?.into_active_model();
    let mut graph = Graph::new();
    graph.add(saved.into_active_model().add_tag(unlinked), &t.db).await?;
    assert_eq!(graph.insert(&t.db).await?.rows(), 1);
    assert_eq!(t.count("order_tag").await?, 3);
    Ok(())
}

entity! {
    #[key_table]
    user "user" { #[sea_orm(primary_key)] pub id: i64, #[sea_orm(has_one)] pub token: HasOne<super::token::Entity> }
}

entity! {
    token "token" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub user_id: i64,
        #[sea_orm(belongs_to, from = "user_id", to = "id")]
        pub user: BelongsTo<super::user::Entity>,
    }

    impl ActiveModelBehavior for ActiveModel {
        fn new() -> Self {
            Self { id: sea_orm::Set(Uuid::now_v7()), user_id: sea_orm::NotSet }
        }
    }
}

async fn a_child_whose_key_comes_from_new(t: &Test) -> Result<()> {
    tables!(t: user, token);
    let mut graph = Graph::new();
    let id = graph
        .add(user::ActiveModel::builder().set_token(token::ActiveModel::builder()), &t.db)
        .await?;
    graph.insert(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT user_id FROM token").await?, [id]);
    Ok(())
}
