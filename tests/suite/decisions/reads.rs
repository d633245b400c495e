//! A write rests only on a read under its lock, and all graphs take their locks in one order.

use std::sync::{
    atomic::{AtomicUsize, Ordering::Relaxed},
    mpsc,
};

use sea_orm::Statement;
use tokio::{runtime::Handle, task::block_in_place};

use super::{entities::*, *};

run_on!(shared:
    a_refused_add_turns_no_replace_on_another_row,
    a_refused_add_opens_no_row_of_another_tenant,
    a_refused_add_allows_no_link_to_another_tenant,
    an_upsert_spares_a_row_that_has_taken_its_key,
);
run_on!(servers:
    a_put_spares_a_row_that_takes_a_childs_key,
    a_third_table_does_not_change_the_order_of_locks,
);
run_on!(postgres: a_guarded_delete_needs_no_policy_for_updates);
run_on!(mysql: a_guarded_delete_after_a_lock_timeout_is_not_lost);

/// Saves `model` in a graph that `add` has been given a second sign for shelf 1.
async fn after_a_second_sign(t: &Test, model: impl SaveGraph) -> [Result<(), Error>; 2] {
    let mut graph = Graph::new();
    let added = graph.add(our_shelf(1).set_sign(sign::ActiveModel::builder()), &t.db).await;
    graph.merge(model, &t.db).await.unwrap();
    [added.map(drop), graph.save(&t.db).await.map(drop)]
}

async fn a_refused_add_turns_no_replace_on_another_row(t: &Test) -> Result<()> {
    fill(t).await?;
    let [added, saved] = after_a_second_sign(t, without_pages(our_shelf(3))).await;
    assert_eq!(t.rows::<i64>("SELECT id FROM page WHERE shelf_id = 1").await?, [1]);
    assert_eq!(t.rows::<i64>("SELECT id FROM sign WHERE shelf_id = 1").await?, [1]);
    assert_fails!(added.and(saved), Inexpressible);
    assert_bystanders_unchanged(t).await
}

async fn a_refused_add_opens_no_row_of_another_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let theirs = our_shelf(2).add_page(page::Entity::reference(2).set_words(0));
    let [_, saved] = after_a_second_sign(t, theirs).await;
    assert_bystanders_unchanged(t).await?;
    assert_eq!(saved.unwrap_err().kind(), ErrorKind::InvalidInput);
    Ok(())
}

async fn a_refused_add_allows_no_link_to_another_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let linked = page::ActiveModel::builder().set_words(0).set_shelf(our_shelf(2));
    let [_, saved] = after_a_second_sign(t, linked).await;
    assert_eq!(t.rows::<i64>("SELECT id FROM page WHERE shelf_id = 2").await?, [2]);
    assert_eq!(saved.unwrap_err().kind(), ErrorKind::InvalidInput);
    assert_bystanders_unchanged(t).await
}

async fn an_upsert_spares_a_row_that_has_taken_its_key(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = importer();
    graph.merge(named_tag(1, "jam", 7), &t.db).await?;
    t.sql("DELETE FROM tag WHERE id = 3; INSERT INTO tag VALUES (3, 2, 'jam', 'light', 1)").await?;
    assert_fails!(graph.save_with_changes(&t.db).await, MissingRow);
    assert_fails!(graph.save(&t.db).await, MissingRow);
    assert_eq!(t.rows::<(i32, i32)>("SELECT tenant, uses FROM tag WHERE id = 3").await?, [(2, 1)]);
    assert_bystanders_unchanged(t).await
}

/// A connection that stands still after each of its statements, until `step` has returned.
async fn stepping(t: &Test, step: impl Fn() + Send + Sync + 'static) -> Result<DatabaseConnection> {
    let mut db = t.pool(1).await?;
    db.set_metric_callback(move |_| block_in_place(&step));
    Ok(db)
}

/// Whether another transaction has locked the row 1 of `table`.
async fn is_locked(table: &str, db: &DatabaseConnection) -> bool {
    let sql = format!("SELECT id FROM {table} WHERE id = 1 FOR UPDATE SKIP LOCKED");
    db.query_all_raw(Statement::from_string(db.get_database_backend(), sql))
        .await
        .unwrap()
        .is_empty()
}

/// Gives the key of page 1 to a page of tenant 2, unless that would have to wait. Tells which.
async fn take_the_key(db: &DatabaseConnection) -> bool {
    let sql = "DELETE FROM page WHERE id = 1; INSERT INTO page VALUES (1, 2, 7)";
    let transaction = db.begin().await.unwrap();
    let is_taken = transaction.execute_unprepared(sql).await.is_ok();
    if is_taken { transaction.commit().await } else { transaction.rollback().await }.unwrap();
    is_taken
}

async fn a_put_spares_a_row_that_takes_a_childs_key(t: &Test) -> Result<()> {
    fill(t).await?;
    let other = t.pool(1).await?;
    // On MySQL even the delete of a page can wait for a lock on its shelf, or on a gap.
    other.execute_unprepared(give_up_on_locks(t)).await?;
    let mut put = our_shelf(1).set_revision(5);
    put.pages.replace_all([page::Entity::reference(1).set_words(90)]);

    // The other writer comes after each statement in turn, until there are no more.
    for turn in 0.. {
        refill(t).await?;
        let ((sender, taken), other) = (mpsc::channel(), other.clone());
        let sent = AtomicUsize::new(0);
        let db = stepping(t, move || {
            if sent.fetch_add(1, Relaxed) == turn {
                let act = async { !is_locked("page", &other).await && take_the_key(&other).await };
                sender.send(Handle::current().block_on(act)).unwrap();
            }
        })
        .await?;
        let (mut graph, stored) = (Graph::new(), "SELECT shelf_id, words FROM page WHERE id = 1");
        graph.merge(put.clone(), &db).await?;
        let saved = graph.save(&db).await;
        let (taken, stored) = (taken.try_recv(), t.rows::<(i64, i32)>(stored).await?);
        if taken == Ok(true) {
            assert_eq!(stored, [(2, 7)], "after statement {turn}");
            assert_fails!(saved, MissingRow);
        } else {
            saved?;
            assert_eq!(stored, [(1, 90)]);
        }
        assert_bystanders_unchanged(t).await?;
        if taken.is_err() {
            assert!(turn > 0);
            break;
        }
    }
    Ok(())
}

/// Sets the shortest wait for a lock.
fn give_up_on_locks(t: &Test) -> &'static str {
    match t.backend {
        DbBackend::Postgres => "SET lock_timeout = 1",
        _ => "SET innodb_lock_wait_timeout = 1",
    }
}

async fn a_third_table_does_not_change_the_order_of_locks(t: &Test) -> Result<()> {
    fill(t).await?;
    let (other, mut first_locked) = (t.pool(1).await?, Vec::new());
    let page = || first_page().set_words(90);
    // By name a section comes between a page and its shelf.
    for page in [page(), page().set_shelf(our_shelf(1))] {
        refill(t).await?;
        let ((sender, locked), other) = (mpsc::channel(), other.clone());
        let db = stepping(t, move || {
            for table in ["page", "section"] {
                if Handle::current().block_on(is_locked(table, &other)) {
                    sender.send(table).unwrap();
                }
            }
        })
        .await?;
        let mut graph = Graph::new();
        graph.merge(page, &db).await?;
        graph.merge(section::Entity::reference(1).set_parent_id(Some(3)), &db).await?;
        graph.save(&db).await?;
        first_locked.push(locked.try_recv()?);
    }
    assert_eq!(first_locked[0], first_locked[1]);
    assert_bystanders_unchanged(t).await
}

/// Deletes the row 3 of `table`, which must go unless the save fails.
async fn goes_or_fails(
    t: &Test,
    table: &str,
    graph: &Graph,
    db: &DatabaseConnection,
) -> Result<()> {
    let saved = graph.save(db).await;
    let left = t.rows::<i64>(&format!("SELECT id FROM {table} WHERE id = 3")).await?;
    assert_eq!(left.is_empty(), saved.is_ok(), "{table} has {left:?} after {saved:?}");
    assert_bystanders_unchanged(t).await
}

/// A delete with a fixed column, and one with a version too.
fn guarded_deletes() -> [(&'static str, Graph); 2] {
    let (mut tags, mut shelves) = (Graph::new(), Graph::new());
    tags.delete(tag::ActiveModel::from(our_tag(3)));
    shelves.delete(shelf::ActiveModel::from(our_shelf(3)));
    [("tag", tags), ("shelf", shelves)]
}

async fn a_guarded_delete_needs_no_policy_for_updates(t: &Test) -> Result<()> {
    fill(t).await?;
    let url = t.user("secret", &["ALL ON ALL TABLES IN SCHEMA public"]).await?;
    let db = Database::connect(url).await?;
    for (table, graph) in guarded_deletes() {
        t.sql(&format!(
            "ALTER TABLE {table} ENABLE ROW LEVEL SECURITY;
             CREATE POLICY seen ON {table} FOR SELECT USING (true);
             CREATE POLICY deleted ON {table} FOR DELETE USING (true)"
        ))
        .await?;
        goes_or_fails(t, table, &graph, &db).await?;
    }
    Ok(())
}

async fn a_guarded_delete_after_a_lock_timeout_is_not_lost(t: &Test) -> Result<()> {
    fill(t).await?;
    let db = t.pool(1).await?;
    db.execute_unprepared(give_up_on_locks(t)).await?;
    for (table, graph) in guarded_deletes() {
        let other = t.db.begin().await?;
        other
            .execute_unprepared(&format!("SELECT id FROM {table} WHERE id = 3 FOR UPDATE"))
            .await?;
        assert_eq!(graph.save(&db).await.unwrap_err().kind(), ErrorKind::Unavailable);
        other.rollback().await?;
        goes_or_fails(t, table, &graph, &db).await?;
    }
    Ok(())
}
