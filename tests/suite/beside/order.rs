//! Where SeaORM's calls succeed one after another, a graph succeeds too.

use crate::{
    edits::merged,
    entities::blog::{self, parents, post, vote, writer},
    harness::*,
};

run_on!(shared:
    a_value_passes_along_an_undeclared_unique_key,
    a_name_passes_to_the_new_parent_of_a_child,
    a_row_leaves_a_tree_before_that_is_deleted,
);

async fn a_value_passes_along_an_undeclared_unique_key(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    t.sql(match t.backend {
        DbBackend::MySql => {
            "ALTER TABLE post ADD pin INT AS (IF(state = 'pinned', 1, NULL)) UNIQUE"
        }
        _ => "CREATE UNIQUE INDEX pin ON post (state) WHERE state = 'pinned'",
    })
    .await?;
    t.sql("UPDATE post SET state = 'pinned' WHERE id = 2").await?;
    let state = |(id, state): (i64, &str)| post::Entity::reference(id).set_state(state);
    for (from, to) in [(2, 1), (1, 3), (3, 2)] {
        let saved =
            merged(t, [(from, "draft"), (to, "pinned")].map(state)).await?.save(&t.db).await?;
        assert_eq!(saved.updated(), 2);
        assert_eq!(t.rows::<i64>("SELECT id FROM post WHERE state = 'pinned'").await?, [to]);
    }
    let graph = merged(t, [(1, "sent"), (3, "pinned")].map(state)).await?;
    let error = graph.save(&t.db).await.unwrap_err();
    assert!(matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))), "{error}");
    assert_eq!(t.rows::<String>("SELECT state FROM post WHERE id = 1").await?, ["draft"]);
    Ok(())
}

async fn a_name_passes_to_the_new_parent_of_a_child(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let mut graph = Graph::new();
    graph.cascade_delete(writer::Entity::reference(1));
    let heir = writer::ActiveModel::builder().set_id(9).set_name("ann");
    graph.merge(post::Entity::reference(1).set_writer(heir), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(parents(t, "post").await?, [(1, Some(9)), (2, Some(2)), (3, Some(3))]);
    Ok(())
}

async fn a_row_leaves_a_tree_before_that_is_deleted(t: &Test) -> Result<()> {
    blog::fill(t, "ON DELETE CASCADE").await?;
    let mut graph = Graph::new();
    graph.delete(post::ActiveModel::from(post::Entity::reference(3)));
    graph.update(vote::ActiveModel { id: Set(1), remark_id: Set(2) });
    graph.delete(post::ActiveModel::from(post::Entity::reference(1)));
    graph.check(&t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(parents(t, "vote").await?, [(1, Some(2)), (2, Some(2))]);
    Ok(())
}
