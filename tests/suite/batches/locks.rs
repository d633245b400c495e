//! A batch locks its own rows only, even if they are nearly the whole table.

use super::{gauge, set_levels, store_gauges};
use crate::harness::*;

run_on!(servers: the_one_row_that_is_left_out_stays_free, so_it_does_under_a_composite_key);

async fn the_one_row_that_is_left_out_stays_free(t: &Test) -> Result<()> {
    let mut failures = Vec::new();
    for (kind, definition) in [
        ("TABLE", "(id BIGINT PRIMARY KEY, level BIGINT)"),
        ("TABLE", "(id BIGINT UNIQUE, level BIGINT)"),
        ("TABLE", "(own SERIAL PRIMARY KEY, id BIGINT NOT NULL UNIQUE, level BIGINT)"),
        ("VIEW", "AS SELECT * FROM behind"),
    ] {
        for count in [3, 4, 20, 300] {
            t.sql("CREATE TABLE behind (id BIGINT PRIMARY KEY, level BIGINT)").await?;
            t.sql(&format!("CREATE {kind} gauge {definition}")).await?;
            store_gauges(t, count).await?;
            if t.backend == DbBackend::MySql {
                // The optimizer should know how small the table is.
                t.sql("ANALYZE TABLE gauge, behind").await?;
            }
            let ids = || (1..=count).filter(|&id| id != 2);
            for action in ["update", "read", "delete"] {
                let mut graph = set_levels(ids().map(|id| (id, Some(-id))));
                if action == "read" {
                    graph.skip_unchanged();
                } else if action == "delete" {
                    graph.clear();
                    ids().for_each(|id| {
                        graph.delete(gauge::ActiveModel { id: Unchanged(id), level: NotSet })
                    });
                }
                let transaction = t.db.begin().await?;
                let saved = graph.save(&transaction).await?;
                assert_eq!(saved.updated() + saved.deleted(), ids().count());
                if t.sql("SELECT * FROM gauge WHERE id = 2 FOR UPDATE NOWAIT").await.is_err() {
                    failures.push(format!("{action} of {count} in {definition}"));
                }
                transaction.rollback().await?;
            }
            t.sql(&format!("DROP {kind} gauge; DROP TABLE behind")).await?;
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    Ok(())
}

entity! {
    #[key_table(assign = false)]
    seat "seat" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub hall: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i32,
        pub price: i32,
    }
}

async fn so_it_does_under_a_composite_key(t: &Test) -> Result<()> {
    tables!(t: seat);
    let seat = |number: i32, price| seat::ActiveModel {
        hall: Set(format!("h{}", number % 2)),
        number: Set(number),
        price: Set(price),
    };
    for count in [3, 20, 600] {
        t.sql("DELETE FROM seat").await?;
        seat::Entity::insert_many((1..=count).map(|n| seat(n, 0))).exec(&t.db).await?;
        let (transaction, mut graph) = (t.db.begin().await?, Graph::new());
        (1..=count).filter(|&n| n != 2).for_each(|n| graph.update(seat(n, n)));
        graph.save(&transaction).await?;
        t.sql("SELECT * FROM seat WHERE hall = 'h0' AND number = 2 FOR UPDATE NOWAIT").await?;
        transaction.commit().await?;
        assert_eq!(t.rows::<i32>("SELECT number FROM seat WHERE price <> number").await?, [2]);
    }
    Ok(())
}
