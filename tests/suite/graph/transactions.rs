//! Promise 3: the caller's transaction is the caller's, whatever happens to a graph inside it.

use std::time::Duration;

use sea_orm::{DatabaseTransaction, TransactionError};
use sea_orm_key_table_testbed::eventually;
use tokio::time::sleep;

use crate::{entities::item, harness::*};

run_on!(shared: an_ordinary_failure_loses_no_transaction);
run_on!(servers: a_cut_connection_is_a_lost_transaction, a_connection_that_was_cut_before_is_a_lost_transaction);
run_on!(postgres: a_refused_look_up_is_a_lost_transaction);
run_on!(mysql: a_deadlock_reaches_the_retry_loop, nothing_is_stored_after_a_deadlock, nothing_is_stored_after_a_counter_loses_a_deadlock);
run_on!(mariadb: nothing_is_stored_after_a_snapshot_conflict);
run_on!(sqlite: nothing_is_stored_after_a_trigger_rolls_back, losses_without_foreign_keys_leave_the_connection_sound);

pub const ROLL_BACK_AT_2: &str = "CREATE TRIGGER no BEFORE INSERT ON item WHEN new.id = 2 BEGIN SELECT RAISE(ROLLBACK, 'not 2'); END";

pub fn item(id: i64) -> item::ActiveModel {
    item::ActiveModel { id: Set(id), ..item::new() }
}

pub fn graph_of(id: i64) -> Graph {
    let mut graph = Graph::new();
    graph.push(item(id));
    graph
}

async fn an_ordinary_failure_loses_no_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    item(1).insert(&transaction).await?;
    assert!(!graph_of(1).insert(&transaction).await.unwrap_err().transaction_is_lost());
    graph_of(2).insert(&transaction).await?;
    transaction.commit().await?;
    assert_eq!(t.count("item").await?, 2);
    Ok(())
}

/// The statement that ends the session of `transaction`.
async fn kill(t: &Test, transaction: &DatabaseTransaction) -> Result<String> {
    let (own_id, kill) = match t.backend {
        DbBackend::Postgres => ("pg_backend_pid()::bigint", "SELECT pg_terminate_backend"),
        _ => ("CAST(CONNECTION_ID() AS SIGNED)", "KILL "),
    };
    let query = sea_orm::Statement::from_string(t.backend, format!("SELECT {own_id}"));
    let id: i64 = transaction.query_one_raw(query).await?.unwrap().try_get_by_index(0)?;
    Ok(format!("{kill}({id})"))
}

async fn a_cut_connection_is_a_lost_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    let kill = kill(t, &transaction).await?;
    let other = t.db.begin().await?;
    item(1).insert(&other).await?;
    let graph = graph_of(1);
    let (result, killed) = tokio::join!(graph.insert(&transaction), async {
        sleep(Duration::from_millis(200)).await;
        t.sql(&kill).await
    });
    killed?;
    assert!(result.unwrap_err().transaction_is_lost());
    Ok(())
}

async fn a_connection_that_was_cut_before_is_a_lost_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let transaction = t.db.begin().await?;
    t.sql(&kill(t, &transaction).await?).await?;
    eventually("the end of the session", async || {
        anyhow::ensure!(transaction.execute_unprepared("SELECT 1").await.is_err());
        Ok(())
    })
    .await?;

    let mut by_name = Graph::new();
    by_name.reuse_by::<item::Entity>([item::Column::Label]);
    let errors = [
        graph_of(1).insert(&transaction).await.unwrap_err(),
        graph_of(1).check(&transaction).await.unwrap_err(),
        by_name.merge(item::new(), &transaction).await.unwrap_err(),
        KeyTable::transactional()
            .scope(Graph::new().add(item::new(), &transaction))
            .await
            .unwrap_err(),
        KeyTable::transactional().scope(item::new().save_graph(&transaction)).await.unwrap_err(),
    ];
    for error in errors {
        assert!(error.transaction_is_lost(), "{error:?}");
    }
    Ok(())
}

/// A merge has no savepoint, and PostgreSQL aborts a transaction at any error.
async fn a_refused_look_up_is_a_lost_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let (mut graph, transaction) = (Graph::new(), t.db.begin().await?);
    graph.reuse_by::<item::Entity>([item::Column::Label]);
    let with_nul = item::ActiveModel { label: Set("a\0b".into()), ..item::new() };
    assert!(!graph.merge(with_nul.clone(), &t.db).await.unwrap_err().transaction_is_lost());
    assert!(graph.merge(with_nul, &transaction).await.unwrap_err().transaction_is_lost());
    Ok(())
}

/// Writes item 1, and then lets a graph of item 2 lose a deadlock to a heavier transaction.
async fn lose_a_deadlock(
    db: &DatabaseConnection,
    ours: &DatabaseTransaction,
) -> Result<Error, DbErr> {
    item(1).insert(ours).await?;
    let heavier = db.begin().await?;
    item::Entity::insert_many((2..200).map(item)).exec(&heavier).await?;
    let graph = graph_of(2);
    let (lost, won) = tokio::join!(graph.insert(ours), async {
        sleep(Duration::from_millis(300)).await;
        item(1).insert(&heavier).await?;
        heavier.rollback().await
    });
    won.map(|()| lost.unwrap_err())
}

async fn a_deadlock_reaches_the_retry_loop(t: &Test) -> Result<()> {
    tables!(t: item);
    let (db, pool) = (t.db.clone(), t.pool(1).await?);
    let result = pool.transaction::<_, (), DbErr>(|ours| {
        Box::pin(async move { Err(lose_a_deadlock(&db, ours).await?.into()) })
    });
    let Err(TransactionError::Transaction(error)) = result.await else {
        panic!("the rollback failed")
    };
    let error = Error::from(error);
    assert!(error.to_string().contains("Deadlock"), "{error}");
    assert_eq!((error.kind(), error.transaction_is_lost()), (ErrorKind::Unavailable, true));
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_deadlock(t: &Test) -> Result<()> {
    tables!(t: item);
    let pool = t.pool(1).await?;
    let outer = pool.begin().await?;
    let inner = outer.begin().await?;
    assert!(lose_a_deadlock(&t.db, &inner).await?.transaction_is_lost());
    inner.rollback().await?;
    assert!(graph_of(2).insert(&outer).await.unwrap_err().transaction_is_lost());
    outer.commit().await?;
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_counter_loses_a_deadlock(t: &Test) -> Result<()> {
    tables!(t: item);
    let (pool, keys) = (t.pool(1).await?, KeyTable::transactional());
    for is_a_series in [true, false] {
        let draw = async |db: &DatabaseTransaction| match is_a_series {
            true => sea_orm_key_table::Series::new("contested").next(db).await,
            false => keys.generator("contested").next_key(db).await,
        };
        let (ours, heavier) = (pool.begin().await?, t.db.begin().await?);
        item(1).insert(&ours).await?;
        item::Entity::insert_many((2..200).map(item)).exec(&heavier).await?;
        draw(&heavier).await?;
        let (lost, won) = tokio::join!(draw(&ours), async {
            sleep(Duration::from_millis(300)).await;
            item(1).insert(&heavier).await?;
            heavier.rollback().await
        });
        won?;
        assert!(lost.unwrap_err().transaction_is_lost());
        assert!(item(500).insert(&ours).await.is_err());
        ours.rollback().await?;
    }
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_snapshot_conflict(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("CREATE TABLE tally (n INT PRIMARY KEY, seen INT); INSERT INTO tally VALUES (1, 0)")
        .await?;
    t.sql("CREATE TRIGGER tally BEFORE INSERT ON item FOR EACH ROW UPDATE tally SET seen = seen + 1 WHERE new.id = 2").await?;
    let pool = t.pool(1).await?;
    pool.execute_unprepared("SET innodb_snapshot_isolation = ON").await?;
    let transaction = pool.begin().await?;
    item(1).insert(&transaction).await?;
    t.sql("UPDATE tally SET seen = 5").await?;

    let error = graph_of(2).insert(&transaction).await.unwrap_err();
    assert!(error.to_string().contains("1020"), "{error}");
    assert_eq!((error.kind(), error.transaction_is_lost()), (ErrorKind::Unavailable, true));
    assert!(graph_of(2).insert(&transaction).await.unwrap_err().transaction_is_lost());
    transaction.commit().await?;
    connection_is_sound(t, &pool).await
}

async fn nothing_is_stored_after_a_trigger_rolls_back(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql(ROLL_BACK_AT_2).await?;
    let pool = t.pool(1).await?;
    for tries_again in [false, true] {
        let transaction = pool.begin().await?;
        item(1).insert(&transaction).await?;
        let error = graph_of(2).insert(&transaction).await.unwrap_err();
        assert!(error.transaction_is_lost() && error.to_string().contains("not 2"), "{error}");
        if tries_again {
            graph_of(3).insert(&transaction).await?;
            assert!(transaction.commit().await.is_err());
        } else {
            transaction.rollback().await?;
        }
    }
    assert!(!graph_of(2).insert(&pool).await.unwrap_err().transaction_is_lost());
    connection_is_sound(t, &pool).await
}

async fn losses_without_foreign_keys_leave_the_connection_sound(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql(ROLL_BACK_AT_2).await?;
    let pool = t.pool(1).await?;
    pool.execute_unprepared("PRAGMA foreign_keys = OFF").await?;
    for _ in 0..2 {
        let transaction = pool.begin().await?;
        assert!(graph_of(2).insert(&transaction).await.unwrap_err().transaction_is_lost());
        transaction.commit().await?;
    }
    connection_is_sound(t, &pool).await
}

/// Nothing is stored so far, and the pool's one connection commits and rolls back as it should.
pub async fn connection_is_sound(t: &Test, pool: &DatabaseConnection) -> Result<()> {
    item(7).insert(pool).await?;
    let transaction = pool.begin().await?;
    graph_of(8).insert(&transaction).await?;
    transaction.rollback().await?;
    graph_of(9).insert(pool).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM item ORDER BY id").await?, [7, 9]);
    Ok(())
}
