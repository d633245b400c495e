//! An unset column behaves as if it were left out, and nothing that was set is overwritten.

use crate::{entities::item, harness::*};

run_on!(mysql: a_default_that_reads_another_column, a_default_that_reads_another_default, a_column_that_a_trigger_fills_in, closing_a_cycle_keeps_a_timestamp);
run_on!(sqlite: a_view_with_an_instead_of_trigger);

entity! {
    #[key_table]
    price "price" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub gross: i32,
        pub net: i32,
        pub after_id: Option<i64>,
        #[sea_orm(self_ref, relation_enum = "After", from = "after_id", to = "id")]
        pub after: BelongsTo<Option<Entity>>,
    }
}

/// Stores 600 prices that set `gross` by turns, first unlinked and then as a chain. Each time they
/// must equal those of single inserts. Gives the statements of the two graphs.
async fn alternating_prices(t: &Test, net: fn(i64) -> Option<i32>) -> Result<[usize; 2]> {
    let mut statements = [0; 2];
    for is_chain in [false, true] {
        let (mut graph, rehearsal) = (Graph::new(), t.db.begin().await?);
        for id in 1..=600 {
            let price = price::ActiveModel {
                id: Set(id),
                gross: if id % 2 == 0 { Set(7) } else { NotSet },
                net: net(id).map_or(NotSet, Set),
                after_id: Set((is_chain && id > 1).then_some(id - 1)),
            };
            graph.push(price.clone());
            price::Entity::insert(price).exec_without_returning(&rehearsal).await?;
        }
        let expected = price::Entity::find().order_by_id_asc().all(&rehearsal).await?;
        rehearsal.rollback().await?;
        statements[usize::from(is_chain)] = graph.insert(&t.db).await?.statements();
        assert_eq!(price::Entity::find().order_by_id_asc().all(&t.db).await?, expected);
        assert_eq!(expected[0].gross, 20);
        t.sql("DELETE FROM price ORDER BY id DESC").await?;
    }
    Ok(statements)
}

async fn create_prices(t: &Test, columns: &str) -> Result<()> {
    t.sql(&format!("CREATE TABLE price (id BIGINT PRIMARY KEY, {columns}, after_id BIGINT, FOREIGN KEY (after_id) REFERENCES price (id))")).await
}

async fn a_default_that_reads_another_column(t: &Test) -> Result<()> {
    create_prices(t, "net INT NOT NULL, gross INT DEFAULT (net * 2)").await?;
    assert_eq!(alternating_prices(t, |_| Some(10)).await?, [2, 2]);
    Ok(())
}

async fn a_default_that_reads_another_default(t: &Test) -> Result<()> {
    create_prices(t, "net INT DEFAULT (id + 9), gross INT DEFAULT (net * 2)").await?;
    assert_eq!(alternating_prices(t, |_| None).await?[0], 3);
    assert_eq!(alternating_prices(t, |id| (id % 3 == 0).then_some(4)).await?[0], 3);
    Ok(())
}

async fn a_column_that_a_trigger_fills_in(t: &Test) -> Result<()> {
    create_prices(t, "net INT NOT NULL, gross INT NOT NULL").await?;
    t.sql("CREATE TRIGGER fill BEFORE INSERT ON price FOR EACH ROW SET new.gross = COALESCE(NULLIF(new.gross, 0), 20)").await?;
    assert_eq!(alternating_prices(t, |_| Some(10)).await?[0], 3);
    Ok(())
}

entity! {
    #[key_table]
    stamped "stamped" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub next_id: Option<i64>,
        #[sea_orm(extra = "ON UPDATE CURRENT_TIMESTAMP")]
        pub changed: DateTime,
        #[sea_orm(self_ref, relation_enum = "Next", from = "next_id", to = "id")]
        pub next: BelongsTo<Option<Entity>>,
    }
}

async fn closing_a_cycle_keeps_a_timestamp(t: &Test) -> Result<()> {
    tables!(t: stamped);
    let changed: DateTime = "2001-02-03T04:05:06".parse()?;
    // One pair is closed by a plain update, and many by a join.
    for ids in [0..2, 2..42] {
        let mut graph = Graph::new();
        ids.for_each(|id| {
            graph.push(stamped::Model { id, next_id: Some(id ^ 1), changed }.into_active_model())
        });
        graph.insert(&t.db).await?;
    }
    let rows = stamped::Entity::find().order_by_id_asc().all(&t.db).await?;
    assert_eq!(
        rows,
        Vec::from_iter((0..42).map(|id| stamped::Model { id, next_id: Some(id ^ 1), changed }))
    );
    Ok(())
}

async fn a_view_with_an_instead_of_trigger(t: &Test) -> Result<()> {
    t.sql(
        "CREATE TABLE behind (id INTEGER PRIMARY KEY, label TEXT);
         CREATE VIEW item AS SELECT * FROM behind;
         CREATE TRIGGER store INSTEAD OF INSERT ON item BEGIN INSERT INTO behind VALUES (new.id, new.label); END",
    )
    .await?;
    let mut graph = Graph::new();
    for _ in 0..3 {
        graph.add(item::new(), &t.db).await?;
    }
    assert_eq!(graph.insert(&t.db).await?.rows(), 3);
    assert_eq!(t.rows::<i64>("SELECT id FROM behind").await?, [1, 2, 3]);
    Ok(())
}
