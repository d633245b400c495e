//! `insert_at_once`.

use crate::{
    entities::{
        hooked::{calls, folder},
        shop::{self, line, order},
    },
    harness::*,
};

run_on!(all: it_stores_what_insert_would, hooks_still_run);
run_on!(postgres: a_childs_trigger_finds_its_parent_and_a_skipped_row_fails_all);

/// Lines that arrive before their order. The first graph of the process goes as any other.
async fn graph(t: &Test) -> Result<Graph> {
    shop::create(t).await?;
    let (mut first, mut graph) = (Graph::new(), Graph::new());
    first.add(order::with_lines(1), &t.db).await?;
    let statements = first.insert_at_once(&t.db).await?.statements();
    assert_eq!(statements == 1, t.backend == DbBackend::Postgres);
    graph.add(line::ActiveModel::builder().set_order(order::with_lines(2)), &t.db).await?;
    Ok(graph)
}

async fn it_stores_what_insert_would(t: &Test) -> Result<()> {
    let graph = graph(t).await?;
    let rehearsal = t.db.begin().await?;
    graph.insert(&rehearsal).await?;
    let orders = order::Entity::find().order_by_id_asc().find_with_related(line::Entity);
    let orders = sea_orm::QueryOrder::order_by_asc(orders, line::Column::Id);
    let expected = orders.clone().all(&rehearsal).await?;
    rehearsal.rollback().await?;
    t.statements();
    let inserted = graph.insert_at_once(&t.db).await?;
    assert_eq!((inserted.rows(), inserted.statements()), (4, t.statements().len()));
    assert_eq!(inserted.statements() == 1, t.backend == DbBackend::Postgres);
    assert_eq!(orders.all(&t.db).await?, expected);
    assert_eq!(
        t.rows::<i32>("SELECT quantity FROM line WHERE order_id = 2 ORDER BY id").await?,
        [7, 0, 1]
    );
    assert_fails!(graph.insert_at_once(&t.db).await, Insert, "into \"order\"");
    assert_eq!(Graph::new().insert_at_once(&t.db).await?.statements(), 0);
    Ok(())
}

async fn hooks_still_run(t: &Test) -> Result<()> {
    tables!(t: folder);
    for _ in 0..2 {
        let mut graph = Graph::new();
        graph.add(folder::ActiveModel::builder().set_name("a"), &t.db).await?;
        graph.insert_at_once(&t.db).await?;
        assert_eq!(calls().len(), 2);
    }
    Ok(())
}

async fn a_childs_trigger_finds_its_parent_and_a_skipped_row_fails_all(t: &Test) -> Result<()> {
    let graph = graph(t).await?;
    t.sql(
        r#"CREATE TABLE skipped AS SELECT 3 AS id;
        CREATE FUNCTION wrap() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
            new.wrapping := (SELECT note FROM "order" WHERE id = new.order_id);
            RETURN CASE WHEN new.id NOT IN (SELECT id FROM skipped) THEN new END;
        END $$;
        CREATE TRIGGER wrap BEFORE INSERT ON line FOR EACH ROW EXECUTE FUNCTION wrap()"#,
    )
    .await?;
    assert_fails!(graph.insert_at_once(&t.db).await, RowsLost, "\"line\"");
    assert_eq!(t.count("order").await?, 1);
    t.sql("DELETE FROM skipped").await?;
    assert_eq!(graph.insert_at_once(&t.db).await?.statements(), 1);
    assert_eq!(t.rows::<String>("SELECT wrapping FROM line WHERE order_id = 2").await?, ["new"; 3]);
    Ok(())
}
