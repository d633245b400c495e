//! The results that `docs/testing.md` says a graph needs of a `MockDatabase`.

use sea_orm::{MockDatabase, MockExecResult};

use super::counts;
use crate::{
    entities::store::{cart, entry, label},
    harness::*,
};

const BACKENDS: [DbBackend; 3] = [DbBackend::Postgres, DbBackend::MySql, DbBackend::Sqlite];

fn affected(rows_affected: u64) -> MockExecResult {
    MockExecResult { rows_affected, last_insert_id: 0 }
}

fn stored_label(id: i32) -> label::Model {
    label::Model { id, name: format!("l{id}"), colour: Some("red".into()) }
}

#[tokio::test]
async fn rows_are_read_back_from_plain_models() -> Result<()> {
    for backend in BACKENDS {
        let db = MockDatabase::new(backend)
            .append_exec_results((backend == DbBackend::MySql).then(|| affected(2)))
            .append_query_results([[2, 1].map(stored_label)])
            .into_connection();
        let mut graph = Graph::new();
        KeyTable::in_memory().scope(graph.merge_all(["l1", "l2"].map(label::new), &db)).await?;
        let returned = graph.save_with_returning(&db).await?;
        assert_eq!(returned.rows::<label::Entity>(), [1, 2].map(stored_label));
    }
    Ok(())
}

#[tokio::test]
async fn a_natural_key_is_found_among_plain_models() -> Result<()> {
    for backend in BACKENDS {
        let db =
            MockDatabase::new(backend).append_query_results([[stored_label(7)]]).into_connection();
        let mut graph = Graph::new();
        graph.reuse_by::<label::Entity>([label::Column::Name]);
        let merging = graph.merge_all(["new", "l7"].map(label::new), &db);
        assert_eq!(KeyTable::in_memory().scope(merging).await?, [1, 7]);
    }
    Ok(())
}

#[tokio::test]
async fn a_replace_locks_its_owner_and_reads_the_children() -> Result<()> {
    for backend in BACKENDS {
        let stored = entry::Model { id: 5, cart_id: 1, place: 0, quantity: 1 };
        let lock = (backend != DbBackend::Sqlite).then(Vec::new);
        let db = MockDatabase::new(backend)
            .append_query_results(lock.into_iter().chain([vec![stored]]))
            .append_exec_results([affected(1)])
            .into_connection();
        let (mut graph, mut cart) = (Graph::new(), cart::Entity::reference(1));
        cart.entries.replace_all(Vec::<entry::ActiveModelEx>::new());
        graph.merge(cart, &db).await?;
        assert_eq!(counts(graph.save(&db).await?), [0, 0, 1]);
        let log = format!("{:?}", db.into_transaction_log());
        assert!(log.contains("DELETE") && log.contains("BigInt(Some(5))"), "{log}");
    }
    Ok(())
}
