//! Hooks and reports follow the writes, and what a hook changes is checked.

use sea_orm_key_table::ChangeKind;

use super::{entities::*, *};

run_on!(shared:
    a_version_that_a_hook_raises_does_not_fall,
    a_hook_may_not_change_the_key_of_an_update,
    a_hook_may_not_change_the_key_of_a_delete,
    a_row_that_is_gone_gets_both_delete_hooks_or_neither,
    a_plain_duplicate_runs_each_hook_once,
    a_key_that_a_cascade_frees_is_reported_as_deleted_first,
);

fn first_memo(body: &str) -> memo::ActiveModelEx {
    memo::Entity::reference(1).set_revision(5).set_body(body)
}

const MEMO: &str = "SELECT revision, body FROM memo WHERE id = 1";

async fn a_version_that_a_hook_raises_does_not_fall(t: &Test) -> Result<()> {
    fill(t).await?;
    first_memo("raise").save_graph(&t.db).await?;
    let (revision, body) = t.rows::<(i32, String)>(MEMO).await?.remove(0);
    assert!(revision >= 8 && body == "raise", "{body:?} at version {revision}");
    assert_bystanders_unchanged(t).await
}

async fn a_hook_may_not_change_the_key_of_an_update(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(first_memo("new").save_graph(&t.db).await, Inexpressible, "\"memo\"");
    assert_eq!(t.rows::<(i32, String)>(MEMO).await?, [(5, "old".into())]);
    assert_bystanders_unchanged(t).await
}

async fn a_hook_may_not_change_the_key_of_a_delete(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.delete(memo::ActiveModel::from(first_memo("old")));
    assert_fails!(graph.save(&t.db).await, Inexpressible, "\"memo\"");
    assert_eq!(t.count("memo").await?, 2);
    assert_bystanders_unchanged(t).await
}

async fn a_row_that_is_gone_gets_both_delete_hooks_or_neither(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.delete(section::ActiveModel::from(section::Entity::reference(9)));
    graph.save(&t.db).await?;
    let plain = CALLS.take();
    assert!(graph.save_with_changes(&t.db).await?.is_empty());
    for calls in [plain, CALLS.take()] {
        assert!(calls.is_empty() || calls == ["before_delete 9", "after_delete 9"], "{calls:?}");
    }
    assert_bystanders_unchanged(t).await
}

async fn a_plain_duplicate_runs_each_hook_once(t: &Test) -> Result<()> {
    fill(t).await?;
    let renamed =
        |(id, name): (i64, &str)| section::Entity::reference(id).set_name(name.to_owned());
    let mut graph = Graph::new();
    graph.merge_all([(1, "free"), (3, "b")].map(renamed), &t.db).await?;
    let error = graph.save(&t.db).await.unwrap_err();
    assert!(matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))), "{error}");
    assert_eq!(CALLS.take(), ["before_save 1", "before_save 3"]);
    assert_eq!(t.rows::<String>("SELECT name FROM section ORDER BY id").await?, ["a", "b", "c"]);
    Ok(())
}

async fn a_key_that_a_cascade_frees_is_reported_as_deleted_first(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.merge(mark::ActiveModel::builder().set_page_id(1).set_line(1).set_ink(7), &t.db).await?;
    graph.cascade_delete(first_page());
    graph.merge(page::ActiveModel::builder().set_id(1).set_shelf_id(1).set_words(0), &t.db).await?;
    let changes = graph.save_with_changes(&t.db).await?;
    for table in ["page", "mark"] {
        let kinds = changes.iter().filter(|it| it.table() == table).map(|it| it.kind());
        assert_eq!(Vec::from_iter(kinds), [ChangeKind::Delete, ChangeKind::Insert], "{table}");
    }
    assert_eq!(t.rows::<i32>("SELECT ink FROM mark WHERE page_id = 1").await?, [7]);
    assert_bystanders_unchanged(t).await
}
