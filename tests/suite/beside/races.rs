//! A write must not rest on a read that no longer holds.

use sea_orm::{IsolationLevel, QuerySelect};
use tokio::task::JoinSet;

use super::during;
use crate::{
    edits::{counts, merged, stored_carts},
    entities::{
        blog::{self, parents, post, remark, writer},
        store::{cart, entry, label},
    },
    harness::*,
};

run_on!(shared: a_listed_child_that_has_gone_is_missing, a_link_that_another_adds_is_one_link);
run_on!(servers:
    a_child_that_moves_away_is_not_removed,
    a_delete_takes_a_row_that_is_stored_anew,
    a_cascade_takes_what_is_inserted_meanwhile,
    a_replacement_that_edits_its_owner_wins_or_fails,
    children_that_edit_their_parent_do_not_deadlock,
    a_large_delete_locks_only_its_rows,
    a_cascade_leaves_other_parents_alone,
);
run_on!(postgres: a_delete_that_a_trigger_skips_is_lost, a_delete_that_a_policy_skips_is_lost);
run_on!(mariadb: snapshot_isolation_fails_no_save_on_the_pool);
run_on!(sqlite: a_delete_that_sqlite_ignores_is_lost);

fn without_remarks(id: i64) -> post::ActiveModelEx {
    let mut post = post::Entity::reference(id);
    post.remarks.replace_all([]);
    post
}

async fn a_child_that_moves_away_is_not_removed(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let moving = "UPDATE remark SET post_id = 2 WHERE id = 1";
    during(t, moving, without_remarks(1).save_graph(&t.db)).await??;
    assert_eq!(parents(t, "remark").await?, [(1, Some(2)), (2, Some(2)), (3, Some(3))]);

    let mut ann = writer::Entity::reference(1);
    ann.posts.replace_all([]);
    during(t, "UPDATE post SET writer_id = 2 WHERE id = 1", ann.save_graph(&t.db)).await??;
    assert_eq!(parents(t, "post").await?[0], (1, Some(2)));

    let mut graph = Graph::new();
    graph.cascade_delete(post::Entity::reference(3));
    during(t, "UPDATE vote SET remark_id = 2 WHERE id = 3", graph.save(&t.db)).await??;
    assert_eq!(parents(t, "vote").await?, [(1, Some(1)), (2, Some(2)), (3, Some(2))]);
    Ok(())
}

async fn snapshot_isolation_fails_no_save_on_the_pool(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let db = t.pool_with("SET innodb_snapshot_isolation = ON").await?;
    let moving = "UPDATE remark SET post_id = 2 WHERE id = 1";
    during(t, moving, without_remarks(1).save_graph(&db)).await??;
    assert_eq!(parents(t, "remark").await?, [(1, Some(2)), (2, Some(2)), (3, Some(3))]);

    stored_carts(t, 1, 0).await?;
    t.sql("INSERT INTO label VALUES (50, 'new', NULL)").await?;
    let linking = cart::Entity::reference(1).add_label(label::Entity::reference(50));
    during(t, "INSERT INTO cart_label VALUES (1, 50)", linking.save_graph(&db)).await??;
    assert_eq!(t.count("cart_label").await?, 2);
    Ok(())
}

async fn a_delete_takes_a_row_that_is_stored_anew(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let mut graph = Graph::new();
    graph.delete(blog::vote::ActiveModel { id: Set(1), remark_id: NotSet });
    let anew = "DELETE FROM vote WHERE id = 1; INSERT INTO vote VALUES (1, 2)";
    assert_eq!(during(t, anew, graph.save(&t.db)).await??.deleted(), 1);
    assert_eq!(parents(t, "vote").await?, [(2, Some(2)), (3, Some(3))]);
    Ok(())
}

async fn a_listed_child_that_has_gone_is_missing(t: &Test) -> Result<()> {
    let loaded = stored_carts(t, 1, 2).await?.remove(0);
    let keeping = |at: usize| {
        let mut cart = loaded.clone();
        cart.entries.replace_all([loaded.entries[at].clone()]);
        cart.save_graph(&t.db)
    };
    keeping(0).await?;
    assert_fails!(keeping(1).await, MissingRow, "\"entry\"", "key 2");
    assert_eq!(t.rows::<i64>("SELECT id FROM entry").await?, [1]);

    // The same for a child that is still stored, but with another parent.
    blog::fill(t, "").await?;
    let mut ann = writer::Entity::reference(1);
    ann.posts.replace_all([post::Entity::find_by_id(1)
        .one(&t.db)
        .await?
        .unwrap()
        .into_active_model()
        .into()]);
    t.sql("UPDATE post SET writer_id = 3 - id WHERE id < 3").await?;
    assert_fails!(ann.save_graph(&t.db).await, MissingRow, "\"post\"", "key 1");
    assert_eq!(parents(t, "post").await?[..2], [(1, Some(2)), (2, Some(1))]);
    Ok(())
}

/// The votes cannot be deleted through `db`, and the database does not say so.
async fn skipped_deletes_are_lost(t: &Test, db: &DatabaseConnection) -> Result<()> {
    let mut emptied = remark::Entity::reference(1);
    emptied.votes.replace_all([]);
    let mut graph = Graph::new();
    graph.delete(blog::vote::ActiveModel::from(blog::vote::Entity::reference(2)));
    assert_fails!(emptied.save_graph(db).await, RowsLost, "\"vote\"");
    assert_fails!(graph.save(db).await, RowsLost, "\"vote\"");
    assert_eq!(t.count("vote").await?, 3);
    Ok(())
}

async fn a_delete_that_a_trigger_skips_is_lost(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    t.sql(
        "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
         CREATE TRIGGER skip BEFORE DELETE ON vote FOR EACH ROW EXECUTE FUNCTION skip()",
    )
    .await?;
    skipped_deletes_are_lost(t, &t.db).await
}

/// With no policy for updates, a lock skips the rows as well.
async fn a_delete_that_a_policy_skips_is_lost(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    t.sql("ALTER TABLE vote ENABLE ROW LEVEL SECURITY; CREATE POLICY seen ON vote FOR SELECT USING (true)").await?;
    let url = t.user("secret", &["ALL ON ALL TABLES IN SCHEMA public"]).await?;
    skipped_deletes_are_lost(t, &Database::connect(url).await?).await
}

async fn a_delete_that_sqlite_ignores_is_lost(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    t.sql("CREATE TRIGGER skip BEFORE DELETE ON vote BEGIN SELECT RAISE(IGNORE); END").await?;
    skipped_deletes_are_lost(t, &t.db).await
}

async fn a_cascade_takes_what_is_inserted_meanwhile(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    for (id, sql) in
        [(1, "INSERT INTO remark VALUES (9, 1)"), (2, "INSERT INTO vote VALUES (9, 2)")]
    {
        let mut graph = Graph::new();
        graph.cascade_delete(post::Entity::reference(id));
        assert_eq!(during(t, sql, graph.save(&t.db)).await??.deleted(), 4);
    }
    during(t, "INSERT INTO vote VALUES (9, 3)", without_remarks(3).save_graph(&t.db)).await??;
    assert_eq!(
        [t.count("post").await?, t.count("remark").await?, t.count("vote").await?],
        [1, 0, 0]
    );
    Ok(())
}

async fn a_link_that_another_adds_is_one_link(t: &Test) -> Result<()> {
    stored_carts(t, 4, 0).await?;
    t.sql("INSERT INTO label (id, name) VALUES (7, 'a'), (8, 'b')").await?;
    let labels = || [7, 8].map(label::Entity::reference);
    let linked =
        |id| labels().into_iter().fold(cart::Entity::reference(id), |cart, it| cart.add_label(it));
    let same = |id: i64| format!("INSERT INTO cart_label VALUES ({id}, 7)");

    let graph = merged(t, [linked(1)]).await?;
    assert_eq!(counts(during(t, &same(1), graph.save(&t.db)).await??), [1, 0, 0]);

    let mut replaced = cart::Entity::reference(2);
    replaced.labels.replace_all(labels());
    during(t, &same(2), replaced.save_graph(&t.db)).await??;

    // `add` has looked for the links before the other writer came.
    let mut graph = Graph::new();
    graph.add(linked(3), &t.db).await?;
    t.sql(&same(3)).await?;
    assert_eq!(graph.insert(&t.db).await?.rows(), 1);

    // On MySQL this transaction's snapshot is older than the other link.
    let transaction = t.db.begin().await?;
    if t.backend != DbBackend::Sqlite {
        cart::Entity::find().one(&transaction).await?;
        t.sql(&same(4)).await?;
    }
    linked(4).save_graph(&transaction).await?;
    transaction.commit().await?;
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM cart_label WHERE label_id > 1").await?, [8]);
    Ok(())
}

/// The manual's advice for `REPEATABLE READ`: lock the owner first, and change one of its columns.
async fn a_replacement_that_edits_its_owner_wins_or_fails(t: &Test) -> Result<()> {
    stored_carts(t, 1, 1).await?;
    let replace = async |place: i32| {
        let level = Some(IsolationLevel::RepeatableRead);
        let transaction = t.db.begin_with_config(level, None).await?;
        cart::Entity::find_by_id(1).lock_exclusive().one(&transaction).await?;
        let mut cart = cart::Entity::reference(1).set_note(format!("list {place}"));
        cart.entries.replace_all([entry::new(place)]);
        cart.save_graph(&transaction).await?;
        Ok::<_, Error>(transaction.commit().await?)
    };
    for round in 1..=5 {
        let results = <[_; 2]>::from(tokio::join!(replace(round * 2), replace(round * 2 + 1)));
        assert!(results.iter().any(Result::is_ok));
        for error in results.into_iter().filter_map(Result::err) {
            assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        }
        assert_eq!(t.count("entry").await?, 1);
    }
    Ok(())
}

async fn children_that_edit_their_parent_do_not_deadlock(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let saving = |writer: usize, db: DatabaseConnection| async move {
        for round in 0..25 {
            let post = post::Entity::reference(1).set_state(format!("{writer} {round}"));
            let new = remark::ActiveModel::builder();
            match writer {
                0 => _ = without_remarks(1).add_remark(new).save_graph(&db).await?,
                1 => _ = post::Entity::reference(1).add_remark(new).save_graph(&db).await?,
                _ => _ = new.set_post(post).save_graph(&db).await?,
            }
        }
        Ok::<_, Error>(())
    };
    let db = t.pool(5).await?;
    let writers: JoinSet<_> =
        (0..5).map(|writer| t.keys.scope(saving(writer, db.clone()))).collect();
    Ok(writers.join_all().await.into_iter().collect::<Result<(), _>>()?)
}

async fn a_large_delete_locks_only_its_rows(t: &Test) -> Result<()> {
    use crate::{entities::item, graph::transactions::item as row};

    tables!(t: item);
    item::Entity::insert_many((1..=5000).map(row)).exec(&t.db).await?;
    t.sql(if t.backend == DbBackend::MySql { "ANALYZE TABLE item" } else { "ANALYZE item" })
        .await?;
    for count in [1800, 4000] {
        let (mut graph, transaction) = (Graph::new(), t.db.begin().await?);
        (1..=count).for_each(|id| graph.delete(row(id)));
        assert_eq!(graph.save(&transaction).await?.deleted(), count as usize);
        t.sql("SELECT id FROM item WHERE id = 4500 FOR UPDATE NOWAIT").await?;
        transaction.rollback().await?;
    }
    Ok(())
}

async fn a_cascade_leaves_other_parents_alone(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let (mut graph, transaction) = (Graph::new(), t.db.begin().await?);
    graph.cascade_delete(post::Entity::reference(1));
    graph.save(&transaction).await?;
    t.sql("SELECT * FROM remark WHERE post_id = 3 FOR UPDATE NOWAIT; INSERT INTO remark VALUES (9, 3)").await
}
