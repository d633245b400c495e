//! What an operator sees, and can move.

use crate::harness::*;

run_on!(all: a_counter_is_advanced_and_never_moved_down);
run_on!(sqlite: a_warning_comes_well_before_the_end);

entity! { #[key_table(max = 100, block_size = 10)] scarce "scarce" { #[sea_orm(primary_key)] pub id: i32 } }

async fn a_counter_is_advanced_and_never_moved_down(t: &Test) -> Result<()> {
    for (name, keys) in
        [("cached", t.fixed(10).await?), ("transactional", KeyTable::transactional())]
    {
        let ids = keys.generator(name);
        assert_eq!(ids.next_key(&t.db).await?, 1);
        for _ in 0..2 {
            keys.advance_to(name, 500, &t.db).await?;
        }
        assert_eq!(ids.next_key(&t.db).await?, 500);
        assert_fails!(keys.advance_to(name, 500, &t.db).await, WouldMoveDown, "only moves up");
        assert_fails!(keys.advance_to("new", 0, &t.db).await, InvalidOption);
        assert_eq!(ids.next_key(&t.db).await?, 501);
    }
    t.keys.advance_to("new", 7, &t.db).await?;
    let counters = t.keys.counters(&t.db).await?;
    let counters: Vec<_> =
        counters.iter().map(|counter| (&*counter.name, counter.next_id)).collect();
    assert_eq!(counters, [("cached", 510), ("new", 7), ("transactional", 502)]);
    Ok(())
}

async fn a_warning_comes_well_before_the_end(t: &Test) -> Result<()> {
    tables!(t: scarce);
    let events = Events::record();
    scarce::Entity::next_ids(70, &t.db).await?;
    assert!(events.with(&["scarce", "WARN"]).is_empty());
    scarce::Entity::next_id(&t.db).await?;
    assert_eq!(events.with(&["scarce", "WARN", "running out", "percent_used=80"]).len(), 1);
    Ok(())
}
