//! The id 0, which MySQL takes for "no id" in an `AUTO_INCREMENT` column.

use crate::{entities::item, harness::*};

run_on!(mysql: a_zero_that_would_become_another_id_is_refused);
run_on!(all: a_zero_is_stored_where_the_column_keeps_it);

entity! {
    #[key_table(assign = false)]
    pair "pair" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: u32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub part: i32,
    }
}

fn zero() -> item::ActiveModel {
    item::ActiveModel { id: Set(0), ..item::new() }
}

async fn a_zero_that_would_become_another_id_is_refused(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE item (ID BIGINT AUTO_INCREMENT PRIMARY KEY, label TEXT)").await?;
    t.sql("CREATE TABLE pair (id INT UNSIGNED AUTO_INCREMENT, part INT, PRIMARY KEY (id, part))")
        .await?;
    let mut graph = Graph::new();
    graph.add(item::new(), &t.db).await?;
    graph.add(zero(), &t.db).await?;
    let error = graph.save(&t.db).await.unwrap_err();
    assert_eq!((error.kind(), error.position()), (ErrorKind::InvalidInput, Some(1)), "{error}");
    assert_fails!(zero().insert(&t.db).await, WrongCall, "AUTO_INCREMENT");
    let pair = |id, part| pair::ActiveModel { id: Set(id), part: Set(part) };
    assert_fails!(pair(0, 1).save_graph(&t.db).await, Inexpressible, "AUTO_INCREMENT");
    assert_eq!((t.count("item").await?, t.count("pair").await?), (0, 0));

    pair(1, 0).save_graph(&t.db).await?;
    graph.save(&t.pool_with("SET sql_mode = 'NO_AUTO_VALUE_ON_ZERO'").await?).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM item ORDER BY id").await?, [0, 1]);
    Ok(())
}

async fn a_zero_is_stored_where_the_column_keeps_it(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE item (id BIGINT PRIMARY KEY, label TEXT)").await?;
    assert_eq!(zero().insert(&t.db).await?.id, 0);
    t.sql("DELETE FROM item").await?;
    zero().save_graph(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM item").await?, [0]);
    Ok(())
}
