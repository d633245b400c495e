//! Lost connections and silent servers, one at a time. The fault run has them all at once.

use std::time::Duration;

use anyhow::ensure;
use sea_orm_key_table_testbed::{connect, eventually, proxy::Cut};

use crate::{entities::item, harness::*};

run_on!(servers: a_cut_reservation_is_retried, cached_ids_outlast_a_silent_server, a_vanished_host_is_given_up_on, a_dropped_generator_leaves_nothing_behind, its_connections_close_with_the_applications);
run_on!(mysql: a_rotated_password_is_followed);

const SECOND: Duration = Duration::from_secs(1);

async fn a_cut_reservation_is_retried(t: &Test) -> Result<()> {
    let (events, (proxy, db)) = (Events::record(), t.proxied().await?);
    let ids = KeyTable::builder().block_size(10).connect(&db).await?.generator("cut_here");
    assert_eq!(ids.next_keys(10, &db).await?, 1..11);
    proxy.cut_next("cut_here", Cut::BeforeRequest);
    assert_eq!(ids.next_keys(10, &db).await?, 11..21);
    proxy.cut_next("cut_here", Cut::BeforeReply);
    assert_eq!(ids.next_keys(10, &db).await?, 31..41, "a block that was not confirmed is a gap");
    assert!(events.with(&["retrying"]).len() >= 2);
    Ok(())
}

async fn cached_ids_outlast_a_silent_server(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, db) = t.proxied().await?;
    let keys = KeyTable::builder().timeout(SECOND).connect(&db).await?;
    assert_eq!(keys.scope(item::Entity::next_id(&db)).await?, 1);
    proxy.set_stalled(true);
    for id in 2..=32 {
        assert_eq!(keys.scope(item::Entity::next_id(&db)).await?, id);
    }
    let through_the_hook = keys.scope(item::new().insert(&db)).await.unwrap_err();
    assert!(matches!(through_the_hook, DbErr::Conn(_)));
    assert_eq!(Error::from(through_the_hook).kind(), ErrorKind::Unavailable);

    proxy.set_stalled(false);
    assert!(
        eventually("recovery", async || Ok(keys.scope(item::new().insert(&db)).await?)).await?.id
            > 32
    );
    Ok(())
}

async fn a_vanished_host_is_given_up_on(t: &Test) -> Result<()> {
    let (proxy, db) = t.proxied().await?;
    let ids =
        KeyTable::builder().block_size(1).timeout(SECOND / 2).connect_lazy(&db)?.generator("x");
    // More often than the generator has connections.
    for _ in 0..5 {
        eventually("recovery", async || Ok(ids.next_key(&db).await?)).await?;
        proxy.abandon_connections();
        // A call fails only if it meets an abandoned connection, and not a new one.
        ids.next_key(&db)
            .await
            .map(drop)
            .or_else(|error| (error.kind() == ErrorKind::Unavailable).then_some(()).ok_or(error))?;
    }
    eventually("recovery", async || Ok(ids.next_key(&db).await?)).await?;
    Ok(())
}

async fn a_dropped_generator_leaves_nothing_behind(t: &Test) -> Result<()> {
    let (proxy, db) = t.proxied().await?;
    let tasks = || tokio::runtime::Handle::current().metrics().num_alive_tasks();
    let before = tasks();
    let ids = KeyTable::builder().timeout(SECOND * 600).connect(&db).await?.generator("x");
    ids.next_key(&db).await?;
    tokio::time::sleep(SECOND / 4).await;
    // The reservation ahead will never be answered.
    proxy.abandon_connections();
    ids.next_keys(20, &db).await?;
    tokio::time::sleep(SECOND / 4).await;
    assert!(proxy.open_connections() > 0 && tasks() > before);

    drop(ids);
    eventually("the end of every task and connection", async || {
        ensure!(proxy.open_connections() == 0 && tasks() <= before);
        Ok(())
    })
    .await
}

async fn its_connections_close_with_the_applications(t: &Test) -> Result<()> {
    let (proxy, db) = t.proxied().await?;
    let ids = KeyTable::builder().block_size(1).connect(&db).await?.generator("x");
    ids.next_key(&db).await?;
    db.close_by_ref().await?;
    eventually("closed connections", async || {
        ensure!(proxy.open_connections() == 0);
        Ok(())
    })
    .await?;
    assert_fails!(ids.next_key(&db).await, Db, "closed");
    Ok(())
}

async fn a_rotated_password_is_followed(t: &Test) -> Result<()> {
    let db = connect(&t.user("first", &[r#"ALL ON "keys""#]).await?, 1).await?;
    let ids = KeyTable::builder().block_size(1).connect(&db).await?.generator("x");
    t.sql(&format!("ALTER USER {}@'127.0.0.1' IDENTIFIED BY 'second'", t.name)).await?;
    let sessions = format!(
        "SELECT CAST(id AS SIGNED) FROM information_schema.processlist WHERE user = '{}'",
        t.name
    );
    for session in t.rows::<i64>(&sessions).await? {
        t.sql(&format!("KILL {session}")).await?;
    }
    let pool = db.get_mysql_connection_pool();
    pool.set_connect_options((*pool.connect_options()).clone().password("second"));
    assert_eq!(ids.next_key(&db).await?, 1);
    Ok(())
}
