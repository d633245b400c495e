//! All or nothing.

use sea_orm::SqlErr;
use sea_orm_key_table_testbed::drop_after;

use crate::{
    entities::{
        item,
        shop::{self, *},
    },
    harness::*,
};

run_on!(all: a_violation_names_its_table_and_kind, the_same_key_twice_is_refused, a_failed_graph_can_be_inserted_again, a_future_dropped_in_the_callers_transaction);
run_on!(shared: a_future_dropped_on_the_pool, a_dropped_add_leaves_the_graph_as_it_was);
run_on!(sqlite: a_trigger_that_skips_a_row_fails_the_graph);
run_on!(postgres: a_rule_that_redirects_a_row_fails_the_graph);

async fn a_violation_names_its_table_and_kind(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let (mut twins, mut orphan) = (Graph::new(), Graph::new());
    for _ in 0..2 {
        twins.add(customer::ActiveModel::builder().set_code("same"), &t.db).await?;
    }
    orphan.add(line::ActiveModel::builder().set_order_id(404), &t.db).await?;

    let error = twins.insert(&t.db).await.unwrap_err();
    assert!(error.to_string().starts_with("could not insert into \"customer\""));
    assert!(matches!(DbErr::from(error).sql_err(), Some(SqlErr::UniqueConstraintViolation(_))));
    let error = orphan.insert(&t.db).await.unwrap_err();
    assert!(error.to_string().starts_with("could not insert into \"line\""));
    assert!(matches!(error.sql_err(), Some(SqlErr::ForeignKeyConstraintViolation(_))));
    Ok(())
}

async fn the_same_key_twice_is_refused(t: &Test) -> Result<()> {
    let mut graph = Graph::new();
    for tag_id in [1, 2, 1] {
        graph.push(order_tag::ActiveModel { order_id: Set(5), tag_id: Set(tag_id) });
    }
    assert_fails!(graph.insert(&t.db).await, DuplicateKey, "\"order_tag\"", "(5, 1)");
    assert_eq!(t.statements(), [""; 0]);
    Ok(())
}

async fn a_failed_graph_can_be_inserted_again(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = Graph::new();
    graph.add(order::with_lines(3), &t.db).await?;
    graph.add(line::ActiveModel::builder().set_order_id(404), &t.db).await?;
    assert_fails!(graph.insert(&t.db).await, Insert);

    let transaction = t.db.begin().await?;
    assert_fails!(graph.insert(&transaction).await, Insert);
    assert_eq!(order::Entity::find().count(&transaction).await?, 0);
    order::ActiveModel { id: Set(404), ..Default::default() }.insert(&transaction).await?;
    graph.insert(&transaction).await?;
    transaction.commit().await?;
    assert_eq!(
        t.rows::<i64>("SELECT id FROM line ORDER BY id").await?,
        graph.ids::<line::Entity>()
    );
    Ok(())
}

/// Whether the order with three lines is there, which it must be whole or not at all.
async fn is_stored(order_id: i64, db: &impl ConnectionTrait) -> Result<bool> {
    let found = order::Entity::find_by_id(order_id).find_with_related(line::Entity).all(db).await?;
    assert!(found.iter().all(|(_, lines)| lines.len() == 3), "stored in part");
    Ok(!found.is_empty())
}

async fn a_future_dropped_in_the_callers_transaction(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let (mut polls, mut rolled_back) = (0, 0);
    for round in 1.. {
        let mut graph = Graph::new();
        let id = graph.add(order::with_lines(3), &t.db).await?;
        // A new connection, so that the statements are also dropped while they are prepared.
        let db = t.pool(1).await?;
        let transaction = db.begin().await?;
        tag::ActiveModel { id: Set(round), label: Set("mine".into()) }.insert(&transaction).await?;

        let has_finished =
            drop_after(polls, graph.insert(&transaction)).await.transpose()?.is_some();
        if !is_stored(id, &transaction).await? {
            rolled_back += 1;
            graph.insert(&transaction).await?;
        }
        transaction.commit().await?;
        assert!(is_stored(id, &t.db).await?);
        assert_eq!(t.count("tag").await?, i64::from(round), "the caller's own row is lost");
        if has_finished && rolled_back > 0 {
            break;
        }
        // SQLite's thread can answer so fast that a whole sweep drops nothing. Then it starts anew.
        polls = if has_finished { 0 } else { polls + 1 };
        assert!(round < 1000, "nothing was dropped");
    }
    Ok(())
}

async fn a_future_dropped_on_the_pool(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let (mut polls, mut rolled_back) = (0, 0);
    for round in 1.. {
        let mut graph = Graph::new();
        let id = graph.add(order::with_lines(3), &t.db).await?;
        let db = t.pool(1).await?;
        let has_finished = drop_after(polls, graph.insert(&db)).await.transpose()?.is_some();
        if !is_stored(id, &db).await? {
            rolled_back += 1;
            graph.insert(&db).await?;
        }
        assert!(is_stored(id, &t.db).await?);
        if has_finished && rolled_back > 0 {
            break;
        }
        polls = if has_finished { 0 } else { polls + 1 };
        assert!(round < 1000, "nothing was dropped");
    }
    Ok(())
}

async fn a_dropped_add_leaves_the_graph_as_it_was(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let (mut graph, keys) = (Graph::new(), t.fixed(1).await?);
    keys.scope(graph.add(order::with_lines(1), &t.db)).await?;
    let mut drops = 0;
    for polls in (0..6).cycle().take(60) {
        let before = graph.len();
        match drop_after(polls, keys.scope(graph.add(order::with_lines(3), &t.db))).await {
            Some(result) => assert_eq!((result.is_ok(), graph.len()), (true, before + 4)),
            None => {
                drops += 1;
                assert_eq!(graph.len(), before);
            }
        }
    }
    assert!(drops > 0, "nothing was dropped");
    Ok(())
}

async fn two_items_of_which_one_is_lost(t: &Test) -> Result<()> {
    let mut graph = Graph::new();
    for _ in 0..2 {
        graph.add(item::new(), &t.db).await?;
    }
    assert_fails!(graph.insert(&t.db).await, RowsLost, "\"item\"", "1 of 2");
    assert_eq!(t.count("item").await?, 0);
    Ok(())
}

async fn a_trigger_that_skips_a_row_fails_the_graph(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql(
        "CREATE TRIGGER skip BEFORE INSERT ON item WHEN new.id = 2 BEGIN SELECT RAISE(IGNORE); END",
    )
    .await?;
    two_items_of_which_one_is_lost(t).await
}

async fn a_rule_that_redirects_a_row_fails_the_graph(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("CREATE TABLE elsewhere (id bigint); CREATE RULE redirect AS ON INSERT TO item WHERE new.id = 2 DO INSTEAD INSERT INTO elsewhere VALUES (new.id)").await?;
    two_items_of_which_one_is_lost(t).await
}
