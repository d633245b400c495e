//! What the data broke, on each engine.

use std::error::Error as _;

use sea_orm_key_table::Violation::{self, *};

use crate::harness::*;

entity! {
    #[key_table]
    keeper "keeper" {
        #[sea_orm(primary_key)]
        pub id: i64,
    }
}

entity! {
    #[key_table]
    ruled "ruled" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub code: String,
        pub part: i32,
        pub cents: Option<i32>,
        pub small: Option<i32>,
        pub keeper_id: Option<i64>,
        pub strict_id: Option<i64>,
    }
}

run_on!(shared:
    each_rule_has_its_violation_and_its_name,
    both_ends_of_a_foreign_key_are_told_apart,
    a_duplicate_of_a_drawn_id_is_no_violation,
    an_error_keeps_its_source_and_its_message_in_a_db_err,
);
run_on!(servers: a_value_that_does_not_fit_is_told);
run_on!(postgres: exclusions_domains_and_deferred_keys_are_told);
run_on!(mysql: enums_and_character_sets_are_told);
run_on!(sqlite: a_strict_table_refuses_a_value);

async fn fill(t: &Test) -> Result<()> {
    t.sql(
        "CREATE TABLE keeper (id BIGINT PRIMARY KEY);
         CREATE TABLE ruled (
             id BIGINT PRIMARY KEY, code VARCHAR(20) NOT NULL, part INT NOT NULL DEFAULT 0, cents INT NOT NULL,
             small SMALLINT, keeper_id BIGINT, strict_id BIGINT,
             CONSTRAINT one_code UNIQUE (code, part), CONSTRAINT positive CHECK (cents >= 0),
             CONSTRAINT to_keeper FOREIGN KEY (keeper_id) REFERENCES keeper (id),
             CONSTRAINT to_strict FOREIGN KEY (strict_id) REFERENCES keeper (id) ON DELETE RESTRICT);
         INSERT INTO keeper VALUES (1), (2);
         INSERT INTO ruled VALUES (1, 'x'' for key ''y', 0, 0, 0, 1, 2), (2, 'b', 0, 0, 0, NULL, NULL)",
    )
    .await
}

fn new() -> ruled::ActiveModelEx {
    ruled::ActiveModel::builder().set_code("new").set_cents(1)
}

#[track_caller]
fn assert_broke<T>(result: Result<T, Error>, violation: Violation, constraint: Option<&str>) {
    let error = result.map(drop).unwrap_err();
    assert_eq!((error.violation(), error.constraint()), (Some(violation), constraint), "{error}");
}

/// Saves `edit` of a new row, of a stored row, and of a new row in a batch.
async fn assert_each_write_breaks(
    t: &Test,
    edit: fn(ruled::ActiveModelEx) -> ruled::ActiveModelEx,
    violation: Violation,
    constraint: Option<&str>,
) -> Result<()> {
    for models in [
        vec![edit(new())],
        vec![edit(ruled::Entity::reference(2))],
        vec![new().set_code("fine"), edit(new())],
    ] {
        let mut graph = Graph::new();
        graph.merge_all(models, &t.db).await?;
        assert_broke(graph.save(&t.db).await, violation, constraint);
    }
    Ok(())
}

async fn each_rule_has_its_violation_and_its_name(t: &Test) -> Result<()> {
    fill(t).await?;
    let unique = if t.backend == DbBackend::Sqlite { "code, part" } else { "one_code" };
    assert_each_write_breaks(t, |it| it.set_code("x' for key 'y"), Unique, Some(unique)).await?;
    assert_each_write_breaks(t, |it| it.set_cents(-1), Check, Some("positive")).await?;
    assert_each_write_breaks(t, |it| it.set_cents(None), NotNull, Some("cents")).await?;
    let unset = ruled::ActiveModel::builder().set_code("new");
    assert_broke(unset.save_graph(&t.db).await, NotNull, Some("cents"));
    let taken = new().set_id(2).save_graph(&t.db).await;
    assert_eq!(taken.unwrap_err().violation(), Some(Unique));
    let missing = ruled::Entity::reference(9).set_part(1).save_graph(&t.db).await.unwrap_err();
    assert_eq!((missing.violation(), missing.constraint()), (None, None));
    Ok(())
}

async fn both_ends_of_a_foreign_key_are_told_apart(t: &Test) -> Result<()> {
    fill(t).await?;
    let named = |name| Some(name).filter(|_| t.backend != DbBackend::Sqlite);
    assert_each_write_breaks(t, |it| it.set_keeper_id(9), NoParent, named("to_keeper")).await?;
    assert_each_write_breaks(t, |it| it.set_strict_id(9), NoParent, named("to_strict")).await?;
    for (id, name) in [(1, "to_keeper"), (2, "to_strict")] {
        let mut graph = Graph::new();
        graph.cascade_delete(keeper::Entity::reference(id));
        assert_broke(graph.save(&t.db).await, HasChildren, named(name));
    }
    Ok(())
}

async fn a_duplicate_of_a_drawn_id_is_no_violation(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    let id = graph.merge(new(), &t.db).await?;
    t.sql(&format!(
        "INSERT INTO ruled (id, code, cents) VALUES ({id}, 'c', 0), ({id} + 1, 'd', 0)"
    ))
    .await?;
    let error = graph.save(&t.db).await.unwrap_err();
    assert_eq!((error.violation(), error.constraint()), (None, None), "{error}");
    // So an import does not blame the record.
    assert_fails!(graph.import([new()], &t.db).await, Insert);
    Ok(())
}

async fn an_error_keeps_its_source_and_its_message_in_a_db_err(t: &Test) -> Result<()> {
    fill(t).await?;
    let refused = new().set_cents(-1).save_graph(&t.db).await.unwrap_err();
    assert!(refused.source().unwrap().downcast_ref::<DbErr>().is_some());
    assert_broke(Err::<(), _>(Error::from(DbErr::from(refused))), Check, Some("positive"));

    let missing = ruled::Entity::reference(9).set_part(1).save_graph(&t.db).await.unwrap_err();
    let (message, converted) = (missing.to_string(), DbErr::from(missing));
    let shown = converted.to_string();
    assert!(shown.ends_with(&message) && !shown.contains("converting"), "{shown}");
    assert_eq!(converted.sql_err(), None);
    assert_fails!(Err::<(), _>(converted), MissingRow);
    Ok(())
}

async fn a_value_that_does_not_fit_is_told(t: &Test) -> Result<()> {
    fill(t).await?;
    let named = |name| Some(name).filter(|_| t.backend == DbBackend::MySql);
    assert_each_write_breaks(t, |it| it.set_code("x".repeat(21)), Value, named("code")).await?;
    assert_each_write_breaks(t, |it| it.set_small(40_000), Value, named("small")).await
}

async fn exclusions_domains_and_deferred_keys_are_told(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql(
        "CREATE DOMAIN tiny AS INT CONSTRAINT below_ten CHECK (VALUE < 10);
         UPDATE ruled SET small = NULL WHERE id = 2;
         ALTER TABLE ruled ALTER part TYPE tiny, ADD CONSTRAINT apart EXCLUDE (small WITH =),
             ALTER CONSTRAINT to_keeper DEFERRABLE INITIALLY DEFERRED",
    )
    .await?;
    assert_each_write_breaks(t, |it| it.set_small(0), Unique, Some("apart")).await?;
    assert_each_write_breaks(t, |it| it.set_part(10), Check, Some("below_ten")).await?;
    assert_each_write_breaks(t, |it| it.set_code("a\0"), Value, None).await?;
    assert_each_write_breaks(t, |it| it.set_keeper_id(9), NoParent, Some("to_keeper")).await?;

    let records = || [new().set_code("c"), new().set_keeper_id(9), new().set_code("d")];
    let transaction = t.db.begin().await?;
    let in_transaction = Graph::new().import(records(), &transaction).await?;
    transaction.rollback().await?;
    for imported in [in_transaction, Graph::new().import(records(), &t.db).await?] {
        let broken = imported.records().iter().map(|it| it.as_ref().err()?.violation());
        assert_eq!(Vec::from_iter(broken), [None, Some(NoParent), None]);
    }
    Ok(())
}

async fn enums_and_character_sets_are_told(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("DELETE FROM ruled WHERE id = 1; ALTER TABLE ruled MODIFY code VARCHAR(20) CHARACTER SET latin1").await?;
    let refused = new().set_code("乐").save_graph(&t.db).await.unwrap_err();
    assert_eq!(refused.violation(), Some(Value), "{refused}");
    if t.engine == Engine::Mysql {
        t.sql("CREATE TABLE kept AS SELECT * FROM ruled; DELETE FROM ruled; ALTER TABLE ruled DROP INDEX one_code, MODIFY code JSON").await?;
        assert_broke(new().save_graph(&t.db).await, Value, Some("code"));
        t.sql("ALTER TABLE ruled MODIFY code TEXT; INSERT INTO ruled SELECT * FROM kept").await?;
    }
    t.sql("ALTER TABLE ruled MODIFY code ENUM('b', 'fine')").await?;
    assert_each_write_breaks(t, |it| it.set_code("other"), Value, Some("code")).await
}

async fn a_strict_table_refuses_a_value(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE ruled (id INT PRIMARY KEY, code INT, part INT, cents INT, small INT, keeper_id INT, strict_id INT) STRICT").await?;
    assert_broke(new().save_graph(&t.db).await, Value, Some("code"));
    Ok(())
}
