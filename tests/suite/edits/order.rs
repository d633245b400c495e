//! The order of inserts, updates and deletes.

use super::{counts, merged, replace_entries, stored_carts};
use crate::{
    entities::{
        item,
        loops::{node, player, team},
        store::{self, cart, entry, label},
    },
    harness::*,
};

run_on!(all: a_unique_value_passes_from_row_to_row, places_shift_along_a_unique_key, a_deleted_key_is_taken_again, deletes_by_key_alone_go_children_first, a_cycle_of_deletes_is_opened_first, a_declared_key_orders_the_graph);

async fn a_unique_value_passes_from_row_to_row(t: &Test) -> Result<()> {
    let carts = stored_carts(t, 4, 1).await?;
    let mut graph = Graph::new();
    graph.cascade_delete(carts[3].clone());
    for (cart, code) in [(2, "c3"), (1, "c2"), (0, "c1")] {
        graph.merge(carts[cart].clone().set_code(code), &t.db).await?;
    }
    graph.merge(cart::new("c0", 0), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(
        t.rows::<String>("SELECT code FROM cart ORDER BY id").await?,
        ["c1", "c2", "c3", "c0"]
    );

    let swap = [(1, "c2"), (2, "c1")].map(|(id, code)| cart::Entity::reference(id).set_code(code));
    let error = merged(t, swap).await?.save(&t.db).await.unwrap_err();
    assert!(
        matches!(error.sql_err(), Some(sea_orm::SqlErr::UniqueConstraintViolation(_))),
        "{error}"
    );
    Ok(())
}

async fn places_shift_along_a_unique_key(t: &Test) -> Result<()> {
    let mut carts = stored_carts(t, 50, 4).await?;
    for cart in &mut carts {
        replace_entries(cart, |entries| {
            entries.pop();
            entries.iter_mut().for_each(|entry| entry.place = Set(entry.place.as_ref() + 1));
            entries.push(entry::new(0).set_quantity(9));
        });
    }
    let saved = merged(t, carts).await?.save(&t.db).await?;
    assert_eq!(counts(saved), [50, 150, 50]);
    assert!(saved.statements() <= 10, "{saved:?}");
    assert_eq!(store::dump(t).await?[49], "c49 none [0×9 1×1 2×1 3×1] [old]");
    Ok(())
}

async fn a_deleted_key_is_taken_again(t: &Test) -> Result<()> {
    tables!(t: item, label);
    let stored = item::new().insert(&t.db).await?;
    let mut graph = Graph::new();
    graph.push(item::ActiveModel { id: Set(50), ..item::new() });
    graph.delete(stored.clone().into_active_model());
    graph.delete(stored.clone().into_active_model());
    graph.push(item::ActiveModel { id: Set(stored.id), label: Set("again".into()) });
    graph.delete(label::ActiveModel { id: Set(404), ..Default::default() });
    assert_eq!(counts(graph.save(&t.db).await?), [2, 0, 1]);
    assert_eq!(t.rows::<String>("SELECT label FROM item ORDER BY id").await?, ["again", "new"]);
    Ok(())
}

async fn deletes_by_key_alone_go_children_first(t: &Test) -> Result<()> {
    tables!(t: node);
    let mut graph = Graph::new();
    let parents = [None, Some(1), Some(2), Some(5), Some(1), Some(6), Some(2)];
    parents.into_iter().zip(1..).for_each(|(parent, id)| graph.push(node::new(id, parent)));
    graph.insert(&t.db).await?;

    let mut graph = Graph::new();
    (1..=6).for_each(|id| graph.delete(node::ActiveModel::from(node::Entity::reference(id))));
    graph
        .merge(node::Entity::reference(7).set_parent(node::ActiveModel::builder().set_id(8)), &t.db)
        .await?;
    assert_eq!(counts(graph.save(&t.db).await?), [1, 1, 6]);
    assert_eq!(
        t.rows::<(i64, Option<i64>)>("SELECT id, parent_id FROM node ORDER BY id").await?,
        [(7, Some(8)), (8, None)]
    );
    Ok(())
}

async fn a_cycle_of_deletes_is_opened_first(t: &Test) -> Result<()> {
    tables!(t: team, player);
    let (mut inserts, mut deletes) = (Graph::new(), Graph::new());
    for id in 1..=40 {
        inserts.push(team::ActiveModel { id: Set(id), captain_id: Set(Some(id)) });
        inserts.push(player::ActiveModel { id: Set(id), team_id: Set(id), number: NotSet });
        deletes.delete(team::ActiveModel::from(team::Entity::reference(id)));
        deletes.delete(player::ActiveModel::from(player::Entity::reference(id)));
    }
    inserts.insert(&t.db).await?;
    assert_eq!(counts(deletes.save(&t.db).await?), [0, 0, 80]);
    Ok(())
}

async fn a_declared_key_orders_the_graph(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql("CREATE TABLE team (id BIGINT PRIMARY KEY, captain_id BIGINT, FOREIGN KEY (captain_id) REFERENCES item (id))").await?;
    let relation = || {
        team::Entity::belongs_to(item::Entity)
            .from(team::Column::CaptainId)
            .to(item::Column::Id)
            .into()
    };
    let (team, item) = (
        team::ActiveModel { id: Set(1), captain_id: Set(Some(1)) },
        item::ActiveModel { id: Set(1), ..item::new() },
    );

    let (mut inserts, mut deletes) = (Graph::new(), Graph::new());
    inserts.push(team.clone());
    inserts.push(item.clone());
    deletes.delete(item);
    deletes.delete(team);
    for mut graph in [inserts, deletes] {
        assert!(graph.save(&t.db).await.unwrap_err().to_string().contains("`declare`"));
        graph.declare(relation());
        graph.save(&t.db).await?;
    }
    assert_eq!(t.count("item").await?, 0);
    Ok(())
}
