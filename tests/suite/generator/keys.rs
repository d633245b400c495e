//! Promises 4 and 5: existing rows are respected, and no key wraps.

use crate::{entities::item, harness::*};

run_on!(all: the_hook_assigns_on_insert_and_save, existing_rows_are_passed, two_tables_share_a_counter, the_last_two_ids_of_an_i32, the_last_ids_of_an_i64, start_and_max_bound_the_ids, a_narrow_key_on_a_shared_counter, a_newtype_is_a_key, assign_ids_readies_insert_many, reseed_passes_loaded_rows);

entity! { #[key_table(name = "DB")] cat "cat" { #[sea_orm(primary_key)] pub id: i64 } }
entity! { #[key_table(name = "DB")] dog "dog" { #[sea_orm(primary_key)] pub id: i32 } }
entity! { #[key_table(start = 1000, max = 1004, block_size = 3)] bounded "bounded" { #[sea_orm(primary_key)] pub id: i64 } }
entity! {
    #[key_table]
    wrapped "wrapped" { #[sea_orm(primary_key)] pub id: WrappedId }

    #[derive(Clone, Debug, PartialEq, Eq, DeriveValueType)]
    pub struct WrappedId(pub i16);
}

async fn the_hook_assigns_on_insert_and_save(t: &Test) -> Result<()> {
    tables!(t: item);
    assert_eq!(item::new().insert(&t.db).await?.id, 1);
    let mut saved = item::new().save(&t.db).await?;
    saved.label = Set("changed".into());
    assert_eq!(saved.save(&t.db).await?.id, Unchanged(2));
    assert_eq!(item::ActiveModel { id: Set(-5), ..item::new() }.insert(&t.db).await?.id, -5);
    let mut early = item::new();
    assert_eq!([early.assign_id(&t.db).await?, early.assign_id(&t.db).await?], [3, 3]);
    assert_eq!(early.insert(&t.db).await?.id, 3);
    Ok(())
}

async fn existing_rows_are_passed(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("INSERT INTO item VALUES (500, 'old')").await?;
    t.set_counter("item", 7).await?;
    t.statements();
    assert_eq!(t.fixed(2).await?.scope(item::Entity::next_ids(3, &t.db)).await?, [501, 502, 503]);
    assert_eq!(
        t.statements()
            .iter()
            .filter(|sql| sql.contains("MAX(\"item") || sql.contains("MAX(`item"))
            .count(),
        1
    );

    t.set_counter("item", 9000).await?;
    assert_eq!(item::Entity::next_id(&t.db).await?, 9000, "a counter never moves down");
    Ok(())
}

async fn two_tables_share_a_counter(t: &Test) -> Result<()> {
    tables!(t: cat, dog);
    t.sql("INSERT INTO dog VALUES (20)").await?;
    assert_eq!(cat::Entity::next_id(&t.db).await?, 1);
    assert_eq!(dog::Entity::next_id(&t.db).await?, 21, "cached ids under its rows are dropped");
    assert_eq!(cat::Entity::next_id(&t.db).await?, 22);
    assert_eq!(t.keys.generator("DB").next_key(&t.db).await?, 23);
    assert_eq!(t.count("keys").await?, 1);
    Ok(())
}

async fn the_last_two_ids_of_an_i32(t: &Test) -> Result<()> {
    tables!(t: dog);
    for keys in [t.fixed(10).await?, t.keys.clone(), KeyTable::transactional()] {
        t.set_counter("DB", i64::from(i32::MAX) - 1).await?;
        assert_fails!(keys.scope(dog::Entity::next_ids(3, &t.db)).await, Exhausted);
        assert_eq!(keys.scope(dog::Entity::next_id(&t.db)).await?, i32::MAX - 1);
        assert_eq!(keys.scope(dog::Entity::next_id(&t.db)).await?, i32::MAX);
        let through_the_hook =
            keys.scope(<dog::ActiveModel as Default>::default().insert(&t.db)).await;
        assert_fails!(through_the_hook, Exhausted, "\"DB\"", "widen");
        assert_eq!(t.counter("DB").await?, Some(i64::from(i32::MAX) + 1));
    }
    Ok(())
}

async fn the_last_ids_of_an_i64(t: &Test) -> Result<()> {
    for keys in [t.fixed(10).await?, t.keys.clone(), KeyTable::transactional()] {
        t.set_counter("top", i64::MAX - 3).await?;
        let ids = keys.generator("top");
        assert_eq!(ids.next_key(&t.db).await?, i64::MAX - 3);
        assert_fails!(ids.next_keys(3, &t.db).await, Exhausted);
        assert_eq!(ids.next_keys(2, &t.db).await?, i64::MAX - 2..i64::MAX);
        assert_fails!(ids.next_key(&t.db).await, Exhausted);
        assert_eq!(t.counter("top").await?, Some(i64::MAX));
    }
    Ok(())
}

async fn start_and_max_bound_the_ids(t: &Test) -> Result<()> {
    tables!(t: bounded);
    t.sql("INSERT INTO bounded VALUES (9223372036854775807), (5)").await?;
    assert_eq!(bounded::Entity::next_id(&t.db).await?, 1000);
    assert_eq!(t.counter("bounded").await?, Some(1003));
    assert_fails!(bounded::Entity::next_ids(5, &t.db).await, Exhausted, "1004");
    assert_eq!(bounded::Entity::next_ids(4, &t.db).await?, [1001, 1002, 1003, 1004]);
    Ok(())
}

async fn a_narrow_key_on_a_shared_counter(t: &Test) -> Result<()> {
    tables!(t: cat, dog);
    let top = i64::from(i32::MAX);
    t.set_counter("DB", top - 1).await?;
    assert_eq!(cat::Entity::next_id(&t.db).await?, top - 1);
    assert_eq!(dog::Entity::next_id(&t.db).await?, i32::MAX);
    assert_fails!(dog::Entity::next_id(&t.db).await, Exhausted);
    assert_eq!(cat::Entity::next_id(&t.db).await?, top + 1);
    Ok(())
}

async fn a_newtype_is_a_key(t: &Test) -> Result<()> {
    tables!(t: wrapped);
    t.sql("INSERT INTO wrapped VALUES (32765)").await?;
    assert_eq!(wrapped::ActiveModel::new().insert(&t.db).await?.id, wrapped::WrappedId(32766));
    assert_eq!(wrapped::Entity::next_id(&t.db).await?, wrapped::WrappedId(i16::MAX));
    assert_fails!(wrapped::Entity::next_id(&t.db).await, Exhausted);
    Ok(())
}

async fn assign_ids_readies_insert_many(t: &Test) -> Result<()> {
    tables!(t: item);
    let mut items = [item::new(), item::ActiveModel { id: Set(90), ..item::new() }, item::new()];
    item::Entity::assign_ids(&mut items, &t.db).await?;
    item::Entity::insert_many(items).exec_without_returning(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM item ORDER BY id").await?, [1, 2, 90]);
    Ok(())
}

async fn reseed_passes_loaded_rows(t: &Test) -> Result<()> {
    tables!(t: item);
    assert_eq!(item::Entity::next_id(&t.db).await?, 1);
    for (loaded, counter) in [(5, 33), (700, 701)] {
        t.sql(&format!("INSERT INTO item VALUES ({loaded}, 'loaded')")).await?;
        item::Entity::reseed(&t.db).await?;
        assert_eq!(t.counter("item").await?, Some(counter));
        assert_eq!(item::Entity::next_id(&t.db).await?, loaded + 1);
    }
    Ok(())
}
