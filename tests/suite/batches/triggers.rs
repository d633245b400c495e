//! A NULL for a NOT NULL column of a table with a trigger.

use super::{gauge, set_levels, store_gauges};
use crate::harness::*;

run_on!(mysql: one_null_that_is_filled_in_does_not_vouch_for_the_next, a_null_meets_the_fate_of_a_single_row, thousands_of_nulls_are_filled_in_by_few_statements);

const TABLE: &str = "CREATE TABLE gauge (id BIGINT PRIMARY KEY, level BIGINT NOT NULL)";

async fn create_trigger(t: &Test, level: &str) -> Result<()> {
    t.sql("DROP TRIGGER IF EXISTS watch").await?;
    t.sql(&format!(
        "CREATE TRIGGER watch BEFORE UPDATE ON gauge FOR EACH ROW SET NEW.level = {level}"
    ))
    .await
}

async fn levels(db: &impl ConnectionTrait) -> Result<Vec<Option<i64>>> {
    let gauges = gauge::Entity::find().order_by_id_asc().all(db).await?;
    Ok(gauges.into_iter().map(|gauge| gauge.level).collect())
}

async fn a_null_meets_the_fate_of_a_single_row(t: &Test) -> Result<()> {
    t.sql(TABLE).await?;
    store_gauges(t, 3).await?;
    let lax = t.pool_with("SET sql_mode = ''").await?;
    let mut refusals = 0;
    // The triggers leave a NULL alone, fill it in, and make one.
    for level in ["NEW.level", "COALESCE(NEW.level, 77)", "NULLIF(NEW.level, 9)"] {
        create_trigger(t, level).await?;
        for db in [&t.db, &lax] {
            for new in [[None, None], [Some(8), None], [Some(9), Some(8)], [Some(7), Some(8)]] {
                let (alone, mut is_accepted) = (db.begin().await?, true);
                for row in (1..).zip(new) {
                    is_accepted &= set_levels([row]).save(&alone).await.is_ok();
                }
                let expected = is_accepted.then_some(levels(&alone).await?);
                alone.rollback().await?;

                let together = db.begin().await?;
                let saved = set_levels((1..).zip(new)).save(&together).await;
                let found = saved.is_ok().then_some(levels(&together).await?);
                assert_eq!(found, expected, "{new:?} under {level}");
                together.rollback().await?;
                refusals += usize::from(!is_accepted);
            }
        }
    }
    assert!(refusals >= 5, "{refusals} were refused");
    Ok(())
}

async fn thousands_of_nulls_are_filled_in_by_few_statements(t: &Test) -> Result<()> {
    t.sql(TABLE).await?;
    store_gauges(t, 10_000).await?;
    create_trigger(t, "COALESCE(NEW.level, -1)").await?;
    let level = |id: i64| (id % 3 > 0).then_some(id * 2);
    let saved = set_levels((1..=10_000).map(|id| (id, level(id)))).save(&t.db).await?;
    assert!(saved.statements() <= 5, "{} statements", saved.statements());
    assert!(levels(&t.db).await?.into_iter().eq((1..=10_000).map(|id| level(id).or(Some(-1)))));
    Ok(())
}

/// Outside strict mode, only an insert of a single row refuses a NULL.
async fn one_null_that_is_filled_in_does_not_vouch_for_the_next(t: &Test) -> Result<()> {
    t.sql(TABLE).await?;
    t.sql(
        "CREATE TRIGGER watch BEFORE INSERT ON gauge FOR EACH ROW
         SET NEW.level = COALESCE(NEW.level, NULLIF(NEW.id, 3))",
    )
    .await?;
    let lax = t.pool_with("SET sql_mode = ''").await?;
    let unset = |ids: [i64; 3]| {
        let mut graph = Graph::new();
        ids.into_iter()
            .for_each(|id| graph.push(gauge::ActiveModel { id: Set(id), level: Set(None) }));
        graph
    };
    assert_fails!(unset([1, 2, 3]).insert(&lax).await, Insert, "cannot be null");
    unset([1, 2, 4]).insert(&lax).await?;
    assert_eq!(levels(&t.db).await?, [1, 2, 4].map(Some));
    Ok(())
}
