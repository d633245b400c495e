use crate::{
    entities::{
        hooked::{calls, folder, note},
        item,
    },
    harness::*,
};

run_on!(all: hooks_run_once_per_row_parents_first, after_save_sees_a_closed_cycle, a_hooks_error_stores_nothing, rows_are_read_back_only_for_an_after_save, the_generated_hook_comes_first);

fn folder(id: i64, parent_id: Option<i64>, name: &str) -> folder::ActiveModel {
    folder::ActiveModel {
        id: Set(id),
        parent_id: Set(parent_id),
        name: Set(name.into()),
        quota: NotSet,
    }
}

async fn hooks_run_once_per_row_parents_first(t: &Test) -> Result<()> {
    tables!(t: folder, note);
    let mut graph = Graph::new();
    for folder_id in [1, 2] {
        graph.push(note::ActiveModel { id: NotSet, folder_id: Set(folder_id) });
    }
    graph.add(folder(1, Some(2), "child"), &t.db).await?;
    graph.add(folder(2, None, "root"), &t.db).await?;
    assert_eq!(calls(), [""; 0]);

    // The second attempt starts from the same models, not from what the hooks made of them.
    let rehearsal = t.db.begin().await?;
    graph.insert(&rehearsal).await?;
    rehearsal.rollback().await?;
    let first = calls();
    assert_eq!(
        first,
        [
            "before folder 2",
            "before folder 1",
            "after folder 2 None root! 5",
            "after folder 1 Some(2) child! 5",
            "after note 1 1",
            "after note 2 2"
        ]
    );
    graph.insert(&t.db).await?;
    assert_eq!(calls()[..4], first[..4]);
    Ok(())
}

async fn after_save_sees_a_closed_cycle(t: &Test) -> Result<()> {
    tables!(t: folder);
    let mut graph = Graph::new();
    graph.push(folder(1, Some(2), "a"));
    graph.push(folder(2, Some(1), "b"));
    graph.insert(&t.db).await?;
    assert_eq!(calls()[2..], ["after folder 1 Some(2) a! 5", "after folder 2 Some(1) b! 5"]);
    Ok(())
}

async fn a_hooks_error_stores_nothing(t: &Test) -> Result<()> {
    tables!(t: folder);
    let transaction = t.db.begin().await?;
    folder(9, None, "mine").insert(&transaction).await?;
    for name in ["refused before", "refused after"] {
        let mut graph = Graph::new();
        graph.push(folder(1, None, "fine"));
        graph.push(folder(2, None, name));
        let error = graph.insert(&transaction).await.unwrap_err();
        assert!(error.to_string().contains("\"folder\""));
        assert_eq!(DbErr::from(error), DbErr::Custom(name.into()));
    }
    transaction.commit().await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM folder").await?, [9]);
    Ok(())
}

async fn rows_are_read_back_only_for_an_after_save(t: &Test) -> Result<()> {
    tables!(t: item);
    let mut graph = Graph::new();
    graph.add(item::new(), &t.db).await?;
    t.statements();
    graph.insert(&t.db).await?;
    let [insert] = &*t.statements() else { panic!("more than the insert") };
    assert!(!insert.contains("RETURNING"));
    Ok(())
}

async fn the_generated_hook_comes_first(t: &Test) -> Result<()> {
    tables!(t: folder);
    folder::ActiveModel { id: NotSet, ..folder(0, None, "a") }.insert(&t.db).await?;
    assert_eq!(calls(), ["before folder 1", "after folder 1 None a! 5"]);
    Ok(())
}
