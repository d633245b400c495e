//! Ok must mean stored, whatever a hook or the network does to the transaction.

use std::time::Duration;

use sea_orm_key_table_testbed::{drop_after, proxy::Cut};
use tracing::Instrument;

use crate::{
    entities::{
        blog::{self, post},
        item,
    },
    graph::transactions::{graph_of, item},
    harness::*,
};

run_on!(shared: a_hook_cannot_point_at_a_deleted_row, a_failure_that_a_hook_ignores);
run_on!(shared: a_savepoint_that_is_gone_is_a_lost_transaction, a_check_stops_once_its_savepoint_is_gone);
run_on!(servers: a_refusal_does_not_hide_a_lost_transaction);
run_on!(servers: a_savepoint_that_dies_in_a_drop_is_logged, a_shutdown_gives_a_savepoint_up);
run_on!(postgres: a_denied_draw_is_a_lost_transaction);

entity! {
    /// The table of `blog::remark`, with hooks that misbehave.
    #[key_table(custom_hooks)]
    stray "remark" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub post_id: i64,
        #[sea_orm(belongs_to, from = "post_id", to = "id")]
        pub post: BelongsTo<crate::entities::blog::post::Entity>,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(self, _: &C, _: bool) -> Result<Self, DbErr> {
            self.post_id = sea_orm::Set(1);
            Ok(self)
        }

        async fn after_save<C: ConnectionTrait>(row: Model, db: &C, _: bool) -> Result<Model, DbErr> {
            if row.id == 66 {
                db.execute_unprepared("INSERT INTO nowhere VALUES (1)").await.ok();
            }
            if row.id == 67 {
                db.execute_unprepared("ROLLBACK").await?;
            }
            Ok(row)
        }
    }
}

async fn a_hook_cannot_point_at_a_deleted_row(t: &Test) -> Result<()> {
    blog::fill(t, "ON DELETE CASCADE").await?;
    let mut graph = Graph::new();
    graph.push(stray::ActiveModel { id: Set(9), post_id: Set(2) });
    graph.delete(post::ActiveModel::from(post::Entity::reference(1)));
    assert_fails!(graph.save(&t.db).await, Inexpressible, "the row 1 is deleted");
    assert_eq!(t.count("post").await?, 3);
    Ok(())
}

async fn a_failure_that_a_hook_ignores(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let saved = stray::ActiveModel::builder().set_id(66).save_graph(&t.db).await;
    assert_eq!(saved.is_err(), t.backend == DbBackend::Postgres);
    assert_eq!(t.count("remark").await?, 3 + i64::from(saved.is_ok()));
    assert!(saved.err().is_none_or(|error| error.to_string().contains("nowhere")));
    Ok(())
}

/// Galera, too, can end a transaction between the last statement and the savepoint's release.
async fn a_savepoint_that_is_gone_is_a_lost_transaction(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let transaction = t.db.begin().await?;
    let saved = stray::ActiveModel::builder().set_id(67).save_graph(&transaction).await;
    assert!(saved.unwrap_err().transaction_is_lost());
    Ok(())
}

async fn a_refusal_does_not_hide_a_lost_transaction(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let (proxy, db) = t.proxied().await?;
    let transaction = db.begin().await?;
    let missing = || blog::remark::Entity::reference(69).set_post_id(1).save_graph(&transaction);
    let error = missing().await.unwrap_err();
    assert!(matches!(error, Error::MissingRow { .. }) && !error.transaction_is_lost(), "{error}");
    proxy.cut_next("ROLLBACK", Cut::BeforeRequest);
    let error = missing().await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unavailable && error.transaction_is_lost(), "{error}");
    Ok(())
}

/// If `check` went on to look for the row at fault, each try would commit.
async fn a_check_stops_once_its_savepoint_is_gone(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let mut graph = Graph::new();
    for id in [60, 67] {
        graph.push(stray::ActiveModel { id: Set(id), post_id: Set(1) });
    }
    assert!(graph.check(&t.db).await.is_err());
    assert_eq!(t.count("remark").await?, 3);
    Ok(())
}

async fn a_savepoint_that_dies_in_a_drop_is_logged(t: &Test) -> Result<()> {
    tables!(t: item);
    let (events, (proxy, db)) = (Events::record(), t.proxied().await?);
    let transaction = db.begin().await?;
    item(1).insert(&transaction).await?;
    proxy.set_stalled(true);
    proxy.cut_next("SAVEPOINT", Cut::BeforeReply);
    let graph = graph_of(2);
    let mut saving = Box::pin(graph.save(&transaction));
    assert!(drop_after(0, &mut saving).await.is_none());
    proxy.set_stalled(false);
    let span = tracing::info_span!(target: "sea_orm_key_table", "test", name = t.name);
    async move { drop(saving) }.instrument(span).await;

    assert_eq!(events.with(&[&t.name, "do not commit"]).len(), 1);
    // The manual's advice.
    assert!(transaction.execute_unprepared("SELECT 1").await.is_err());
    Ok(())
}

/// The drop must end although no answer will ever come, and long before its ten seconds are over.
async fn a_shutdown_gives_a_savepoint_up(t: &Test) -> Result<()> {
    let (proxy, _) = t.proxied().await?;
    let url = t.url_at(proxy.port);
    let shutting_down = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
        let transaction =
            runtime.block_on(async { Database::connect(url).await?.begin().await })?;
        proxy.set_stalled(true);
        let (sent, has_sent) = std::sync::mpsc::channel();
        runtime.spawn(async move {
            let graph = graph_of(1);
            tokio::join!(graph.save(&transaction), async { sent.send(()) })
        });
        has_sent.recv()?;
        drop(runtime);
        anyhow::Ok(())
    });
    tokio::time::timeout(Duration::from_secs(8), shutting_down).await??
}

async fn a_denied_draw_is_a_lost_transaction(t: &Test) -> Result<()> {
    tables!(t: item);
    let db = Database::connect(t.user("secret", &["INSERT ON item"]).await?).await?;
    let error = Graph::new().add(item::new(), &db).await.unwrap_err();
    assert!(matches!(error, Error::Denied { .. }) && !error.transaction_is_lost());
    let error = Graph::new().add(item::new(), &db.begin().await?).await.unwrap_err();
    assert!(matches!(error, Error::Denied { .. }) && error.transaction_is_lost());

    t.sql("DROP TABLE keys").await?;
    let (mut graph, transaction) = (Graph::new(), t.db.begin().await?);
    let adding = KeyTable::transactional().scope(graph.add(item::new(), &transaction));
    assert!(adding.await.unwrap_err().transaction_is_lost());
    Ok(())
}
