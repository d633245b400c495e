//! A version is compared if anything is asked through its row, whatever is then written.

use super::{entities::*, *};

run_on!(shared:
    an_edit_that_another_has_made_too_is_stale,
    a_replace_that_is_also_merged_by_itself_compares_its_owner,
    a_replace_that_removes_nothing_compares_its_owner,
    a_version_is_compared_as_of_the_save_and_not_of_add,
);

async fn an_edit_that_another_has_made_too_is_stale(t: &Test) -> Result<()> {
    fill(t).await?;
    let loaded = shelf::Entity::load().filter_by_id(1).with(page::Entity).one(&t.db).await?;
    let mut edited = shelf::ActiveModelEx::from(loaded.unwrap());
    edited.pages[0].words = Set(90);
    let save = async || {
        let mut graph = Graph::new();
        graph.skip_unchanged();
        graph.merge(edited.clone(), &t.db).await?;
        graph.save(&t.db).await
    };
    save().await?;
    assert_fails!(save().await, Stale);
    assert_eq!(t.rows::<i32>("SELECT revision FROM shelf WHERE id = 1").await?, [6]);
    assert_bystanders_unchanged(t).await
}

async fn a_replace_that_is_also_merged_by_itself_compares_its_owner(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE shelf SET revision = 6 WHERE id = 1").await?;
    let (mut graph, mut emptied) = (Graph::new(), first_page());
    emptied.marks.replace_all([]);
    graph.merge(emptied.clone(), &t.db).await?;
    graph.merge(our_shelf(1).add_page(emptied), &t.db).await?;
    assert_fails!(graph.save(&t.db).await, Stale);
    assert_eq!(t.count("mark").await?, 2);
    assert_bystanders_unchanged(t).await
}

async fn a_replace_that_removes_nothing_compares_its_owner(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE shelf SET revision = 6 WHERE id = 1; DELETE FROM page WHERE id = 1").await?;
    let mut graph = Graph::new();
    graph.merge_all([our_shelf(1), without_pages(our_shelf(1))], &t.db).await?;
    assert_fails!(graph.save(&t.db).await, Stale);
    assert_bystanders_unchanged(t).await
}

async fn a_version_is_compared_as_of_the_save_and_not_of_add(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.add(our_shelf(3).set_sign(sign::ActiveModel::builder()), &t.db).await?;
    for revision in [5, 6] {
        our_shelf(3).set_revision(revision).save_graph(&t.db).await?;
    }
    assert_fails!(graph.save(&t.db).await, Stale);
    assert_eq!(t.rows::<i32>("SELECT revision FROM shelf WHERE id = 3").await?, [7]);
    assert_eq!(t.count("sign").await?, 2);
    assert_bystanders_unchanged(t).await
}
