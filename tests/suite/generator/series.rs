//! Numbers without gaps.

use std::time::Duration;

use sea_orm::MockDatabase;
use sea_orm_key_table::Series;
use tokio::task::JoinSet;

use crate::{entities::item, harness::*};

run_on!(shared: racing_writers_commit_one_to_n, a_series_needs_a_transaction, a_hook_draws_inside_its_graph, a_series_keeps_no_reservation_waiting);
run_on!(shared: names_that_the_table_finds_equal_share_no_series);
run_on!(mysql: a_trailing_space_is_refused);
run_on!(mariadb: a_new_series_opens_after_a_read_under_snapshot_isolation);

entity! {
    #[key_table(custom_hooks)]
    bill "bill" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub number: i64,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(self, db: &C, _: bool) -> Result<Self, DbErr> {
            self.number = sea_orm::Set(sea_orm_key_table::Series::new("bill").next(db).await?);
            Ok(self)
        }
    }
}

async fn racing_writers_commit_one_to_n(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE drawn (series VARCHAR(9), number BIGINT)").await?;
    let write = |name: &'static str, writer: usize, db: DatabaseConnection| async move {
        for round in writer..writer + 9 {
            let attempt = async || {
                let transaction = db.begin().await?;
                let number = Series::new(name).next(&transaction).await?;
                transaction
                    .execute_unprepared(&format!("INSERT INTO drawn VALUES ('{name}', {number})"))
                    .await?;
                Ok::<_, Error>(if round % 3 == 0 {
                    transaction.rollback().await
                } else {
                    transaction.commit().await
                }?)
            };
            while let Err(error) = attempt().await {
                assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
            }
        }
    };
    let db = t.pool(8).await?;
    // With no `KeyTable` at all, a series does as under `transactional()`.
    for (name, keys) in [("with", t.keys.clone()), ("without", KeyTable::transactional())] {
        let writers = (0..8).map(|writer| keys.scope(write(name, writer, db.clone())));
        JoinSet::from_iter(writers).join_all().await;
        let sql = format!("SELECT number FROM drawn WHERE series = '{name}' ORDER BY number");
        assert_eq!(t.rows::<i64>(&sql).await?, Vec::from_iter(1..=48));
    }
    Ok(())
}

async fn a_series_needs_a_transaction(t: &Test) -> Result<()> {
    let series = Series::new("a").start(1000);
    let error = series.next(&t.db).await.unwrap_err();
    assert_eq!((error.kind(), t.count("keys").await?), (ErrorKind::InvalidInput, 0));

    let transaction = t.db.begin().await?;
    assert_eq!(series.take(3, &transaction).await?, 1000..1003);
    assert_eq!(series.clone().start(5000).next(&transaction).await?, 1003);
    assert!(series.take(0, &transaction).await?.is_empty());
    assert_fails!(series.take(usize::MAX, &transaction).await, TooMany);
    assert_fails!(series.start(0).next(&transaction).await, InvalidOption);
    assert_fails!(Series::new("n".repeat(249)).next(&transaction).await, InvalidName);
    transaction.commit().await?;
    assert_eq!(t.counter("series:a").await?, Some(1004));
    Ok(())
}

async fn a_hook_draws_inside_its_graph(t: &Test) -> Result<()> {
    tables!(t: bill);
    assert_fails!(bill::ActiveModel::new().insert(&t.db).await, WrongCall, "needs a transaction");
    let first = bill::ActiveModel::new().save_graph(&t.db).await?;
    assert!(first.clone().reset_all().save_graph(&t.db).await.is_err());
    let second = bill::ActiveModel::new().save_graph(&t.db).await?;
    assert_eq!([first.number, second.number], [1, 2].map(Unchanged));
    Ok(())
}

/// The series is created under a savepoint that is rolled back, and another counter is then new.
async fn a_series_keeps_no_reservation_waiting(t: &Test) -> Result<()> {
    tables!(t: item);
    let keys = KeyTable::builder().timeout(Duration::from_secs(3)).connect(&t.db).await?;
    let work = async {
        let transaction = t.db.begin().await?;
        let savepoint = transaction.begin().await?;
        Series::new("a").next(&savepoint).await?;
        savepoint.rollback().await?;
        item::new().insert(&transaction).await?;
        for (number, counter) in [(1, "series"), (2, "z")] {
            assert_eq!(Series::new("a").next(&transaction).await?, number);
            assert_eq!(keys.generator(counter).next_key(&transaction).await?, 1);
        }
        Ok(transaction.commit().await?)
    };
    keys.scope(work).await
}

#[tokio::test]
async fn a_series_is_counted_in_memory_for_a_mock() -> Result<()> {
    let (keys, db) =
        (KeyTable::in_memory(), MockDatabase::new(DbBackend::Postgres).into_connection());
    let (series, transaction) = (Series::new("a").start(7), db.begin().await?);
    assert_eq!(keys.scope(series.take(2, &transaction)).await?, 7..9);
    assert_eq!(keys.scope(series.start(50).next(&transaction)).await?, 9);
    Ok(())
}

async fn names_that_the_table_finds_equal_share_no_series(t: &Test) -> Result<()> {
    let name = match t.backend {
        DbBackend::Postgres => {
            let options = "provider = icu, locale = 'und-u-ks-level2', deterministic = false";
            t.sql(&format!("CREATE COLLATION blind ({options})")).await?;
            "TEXT COLLATE blind"
        }
        DbBackend::MySql => "VARCHAR(32) COLLATE utf8mb4_general_ci",
        _ => "TEXT COLLATE NOCASE",
    };
    t.replace_key_table(&format!("(name {name} PRIMARY KEY, next_id BIGINT)")).await?;
    for (keys, number) in [(t.keys.clone(), 1), (KeyTable::transactional(), 2)] {
        let transaction = t.db.begin().await?;
        assert_eq!(keys.scope(Series::new("acme").next(&transaction)).await?, number);
        let error = keys.scope(Series::new("Acme").next(&transaction)).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput, "{error}");
        transaction.commit().await?;
    }
    Ok(())
}

async fn a_trailing_space_is_refused(t: &Test) -> Result<()> {
    let transaction = t.db.begin().await?;
    for number in [1, 2] {
        assert_fails!(Series::new("acme ").next(&transaction).await, WrongCall, "space");
        assert_eq!(Series::new("acme").next(&transaction).await?, number);
    }
    t.set_counter("series:stored ", 7).await?;
    assert_eq!(Series::new("stored").next(&transaction).await?, 7);
    Ok(())
}

async fn a_new_series_opens_after_a_read_under_snapshot_isolation(t: &Test) -> Result<()> {
    tables!(t: item);
    let db = t.pool_with("SET innodb_snapshot_isolation = ON").await?;
    for first in [1, 3] {
        let transaction = db.begin().await?;
        item::Entity::find().all(&transaction).await?;
        for number in [first, first + 1] {
            assert_eq!(Series::new("new").next(&transaction).await?, number);
            item::new().insert(&transaction).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}
