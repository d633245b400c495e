//! The caller's transaction has read before another writer commits. At each engine's default level, a
//! save then does what it does on PostgreSQL, or says to try again.

use sea_orm::DatabaseTransaction;

use super::{entities::*, *};

run_on!(servers:
    a_replace_removes_a_child_that_is_newer,
    a_replace_removes_a_link_that_is_newer,
    a_replace_misses_a_child_that_has_gone_since,
    a_replace_restores_a_link_that_has_gone_since,
    an_append_restores_a_link_that_has_gone_since,
    a_cascade_reports_a_child_that_is_newer,
    a_cascade_reports_a_link_that_is_newer,
    a_cascade_reports_nothing_that_has_gone_since,
    a_value_that_another_has_written_too_is_no_change,
    an_upsert_is_not_spared_for_a_value_that_has_gone_since,
    a_row_that_another_has_written_too_comes_back_as_stored,
);

const NEW_PAGE: &str = "INSERT INTO page VALUES (9, 1, 100)";
const NEW_LINK: &str = "INSERT INTO shelf_tag VALUES (1, 3)";
const NO_PAGE: &str = "DELETE FROM page WHERE id = 1";
const NO_LINK: &str = "DELETE FROM shelf_tag WHERE shelf_id = 1";
const SAME_USES: &str = "UPDATE tag SET uses = 7, name = 'mate' WHERE id = 1";
const PAGES: &str = "SELECT id FROM page WHERE shelf_id = 1";
const LINKS: &str = "SELECT tag_id FROM shelf_tag WHERE shelf_id = 1";

/// Runs `work` in a transaction that has read before another writer has committed `sql`. If it says to
/// try again, that is done in a new transaction.
async fn overtaken<T>(
    t: &Test,
    sql: &str,
    work: impl AsyncFn(&DatabaseTransaction) -> Result<T, Error>,
) -> Result<Result<T, Error>> {
    fill(t).await?;
    if t.backend == DbBackend::MySql {
        // Such a column makes MySQL skip an update to the same values, as MariaDB does anyway.
        t.sql("ALTER TABLE tag ADD touched TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP").await?;
    }
    let mut transaction = t.db.begin().await?;
    shelf::Entity::find().all(&transaction).await?;
    t.sql(sql).await?;
    let mut result = work(&transaction).await;
    if result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
        transaction.rollback().await?;
        transaction = t.db.begin().await?;
        result = work(&transaction).await;
    }
    transaction.commit().await?;
    assert_bystanders_unchanged(t).await?;
    Ok(result)
}

async fn save(t: &Test, sql: &str, shelf: shelf::ActiveModelEx) -> Result<Result<(), Error>> {
    overtaken(t, sql, async |db| shelf.clone().save_graph(db).await.map(drop)).await
}

fn with_only_the_first_tag() -> shelf::ActiveModelEx {
    let mut shelf = our_shelf(1);
    shelf.tags.replace_all([our_tag(1)]);
    shelf
}

async fn a_replace_removes_a_child_that_is_newer(t: &Test) -> Result<()> {
    save(t, NEW_PAGE, without_pages(our_shelf(1))).await??;
    assert_eq!(t.rows::<i64>(PAGES).await?, [0; 0]);
    Ok(())
}

async fn a_replace_removes_a_link_that_is_newer(t: &Test) -> Result<()> {
    save(t, NEW_LINK, with_only_the_first_tag()).await??;
    assert_eq!(t.rows::<i64>(LINKS).await?, [1]);
    Ok(())
}

async fn a_replace_misses_a_child_that_has_gone_since(t: &Test) -> Result<()> {
    let mut shelf = our_shelf(1);
    shelf.pages.replace_all([first_page()]);
    assert_fails!(save(t, NO_PAGE, shelf).await?, MissingRow, "\"page\"");
    Ok(())
}

async fn a_replace_restores_a_link_that_has_gone_since(t: &Test) -> Result<()> {
    save(t, NO_LINK, with_only_the_first_tag()).await??;
    assert_eq!(t.rows::<i64>(LINKS).await?, [1]);
    Ok(())
}

async fn an_append_restores_a_link_that_has_gone_since(t: &Test) -> Result<()> {
    save(t, NO_LINK, our_shelf(1).add_tag(our_tag(1))).await??;
    assert_eq!(t.rows::<i64>(LINKS).await?, [1]);
    Ok(())
}

/// The pages and the links that a cascade from shelf 1 reports.
async fn reported_by_a_cascade(t: &Test, sql: &str) -> Result<[usize; 2]> {
    let mut graph = Graph::new();
    graph.cascade_delete(our_shelf(1));
    let changes = overtaken(t, sql, async |db| graph.save_with_changes(db).await).await??;
    Ok(["page", "shelf_tag"].map(|table| changes.iter().filter(|it| it.table() == table).count()))
}

async fn a_cascade_reports_a_child_that_is_newer(t: &Test) -> Result<()> {
    assert_eq!(reported_by_a_cascade(t, NEW_PAGE).await?, [2, 1]);
    Ok(())
}

async fn a_cascade_reports_a_link_that_is_newer(t: &Test) -> Result<()> {
    assert_eq!(reported_by_a_cascade(t, NEW_LINK).await?, [1, 2]);
    Ok(())
}

async fn a_cascade_reports_nothing_that_has_gone_since(t: &Test) -> Result<()> {
    assert_eq!(reported_by_a_cascade(t, &format!("{NO_PAGE}; {NO_LINK}")).await?, [0, 0]);
    Ok(())
}

async fn a_value_that_another_has_written_too_is_no_change(t: &Test) -> Result<()> {
    let mut graph = Graph::new();
    graph.update(tag::ActiveModel::from(our_tag(1).set_uses(7)));
    let changes = overtaken(t, SAME_USES, async |db| graph.save_with_changes(db).await).await??;
    assert!(changes.is_empty(), "{changes:?}");
    Ok(())
}

async fn a_row_that_another_has_written_too_comes_back_as_stored(t: &Test) -> Result<()> {
    let tag = overtaken(t, SAME_USES, async |db| our_tag(1).set_uses(7).save_graph(db).await);
    let tag = tag.await??;
    assert_eq!((tag.name.unwrap(), tag.uses.unwrap()), ("mate".into(), 7));
    Ok(())
}

async fn an_upsert_is_not_spared_for_a_value_that_has_gone_since(t: &Test) -> Result<()> {
    let importing = async |db: &DatabaseTransaction| {
        let mut graph = importer();
        graph.skip_unchanged();
        graph.merge(named_tag(1, "tea", 0), db).await?;
        graph.save(db).await
    };
    overtaken(t, "UPDATE tag SET uses = 7 WHERE id = 1", importing).await??;
    assert_eq!(t.rows::<i32>("SELECT uses FROM tag WHERE id = 1").await?, [0]);
    Ok(())
}
