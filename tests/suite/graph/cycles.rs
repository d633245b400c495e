//! Order and cycles, row by row.

use crate::{entities::loops::*, harness::*};

run_on!(all: a_ring_with_a_nullable_link, two_tables_with_a_nullable_link, tables_that_point_at_each_other_are_no_cycle, a_link_over_two_columns, a_cycle_with_no_nullable_link, a_required_cycle_in_the_callers_transaction, a_dangling_link_beside_a_cycle_is_refused);
run_on!(postgres: a_knot_past_the_bind_limit);

async fn a_ring_with_a_nullable_link(t: &Test) -> Result<()> {
    tables!(t: node);
    let rows = [(1, Some(2)), (2, Some(3)), (3, Some(1)), (4, Some(4)), (5, Some(1))];
    let mut graph = Graph::new();
    rows.iter().for_each(|&(id, parent)| graph.push(node::new(id, parent)));
    assert_eq!(graph.insert(&t.db).await?.statements(), 2);
    assert_eq!(
        t.rows::<(i64, Option<i64>)>("SELECT id, parent_id FROM node ORDER BY id").await?,
        rows
    );
    Ok(())
}

fn add_team(graph: &mut Graph, id: i64, captain_id: Option<i64>) {
    graph.push(player::ActiveModel { id: Set(id), team_id: Set(id), ..Default::default() });
    graph.push(team::ActiveModel { id: Set(id), captain_id: Set(captain_id) });
}

async fn two_tables_with_a_nullable_link(t: &Test) -> Result<()> {
    tables!(t: team, player);
    let mut graph = Graph::new();
    (1..=1000).for_each(|id| add_team(&mut graph, id, Some(id)));
    assert_eq!(graph.insert(&t.db).await?.statements(), 4);
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM team WHERE captain_id = id").await?, [1000]);
    Ok(())
}

async fn tables_that_point_at_each_other_are_no_cycle(t: &Test) -> Result<()> {
    tables!(t: team, player);
    let mut graph = Graph::new();
    add_team(&mut graph, 2, Some(1));
    add_team(&mut graph, 1, None);
    t.statements();
    graph.insert(&t.db).await?;
    assert!(t.statements().iter().all(|sql| sql.starts_with("INSERT")));
    assert_eq!(
        t.rows::<Option<i64>>("SELECT captain_id FROM team ORDER BY id").await?,
        [None, Some(1)]
    );
    Ok(())
}

async fn a_link_over_two_columns(t: &Test) -> Result<()> {
    tables!(t: stop);
    let stops =
        [("circle", 1, Some(2)), ("circle", 2, Some(1)), ("line", 1, Some(2)), ("line", 2, None)]
            .map(|(route, number, next_number)| stop::Model {
                route: route.into(),
                number,
                next_number,
            });
    let mut graph = Graph::new();
    stops.iter().for_each(|stop| graph.push(stop.clone().into_active_model()));
    graph.insert(&t.db).await?;
    assert_eq!(stop::Entity::find().order_by_id_asc().all(&t.db).await?, stops);
    Ok(())
}

/// Hen `n` comes from egg `n`, which `laid_by(n)` laid.
fn flock(ids: std::ops::RangeInclusive<i64>, laid_by: impl Fn(i64) -> i64) -> Graph {
    let mut graph = Graph::new();
    for id in ids {
        graph.push(hen::ActiveModel {
            id: Set(id),
            egg_id: Set(id),
            colour: if id == 2 { Set("white".into()) } else { NotSet },
        });
        graph.push(egg::ActiveModel { id: Set(id), hen_id: Set(laid_by(id)) });
    }
    graph
}

async fn a_cycle_with_no_nullable_link(t: &Test) -> Result<()> {
    tables!(t: hen, egg);
    t.statements();
    if t.backend == DbBackend::MySql {
        assert_fails!(
            flock(1..=1, |id| id).insert(&t.db).await,
            Cycle,
            "\"hen\"",
            "\"egg\"",
            "MySQL"
        );
        assert_eq!(t.statements(), [""; 0]);
        return Ok(());
    }
    // Twice, as the second finds the first's statements prepared.
    for ids in [1..=3000, 3001..=3002] {
        assert!(flock(ids, |id| id).insert(&t.db).await?.statements() < 10);
    }
    assert_eq!(t.count("egg").await?, 3002);
    assert_eq!(
        t.rows::<String>("SELECT colour FROM hen WHERE id < 4 ORDER BY id").await?,
        ["brown", "white", "brown"]
    );
    Ok(())
}

async fn a_required_cycle_in_the_callers_transaction(t: &Test) -> Result<()> {
    tables!(t: hen, egg);
    let transaction = t.db.begin().await?;
    let result = flock(1..=1, |id| id).insert(&transaction).await;
    match t.backend {
        DbBackend::Postgres => assert_eq!(result?.rows(), 2),
        _ => assert_fails!(result, Cycle, "\"hen\"", "nullable"),
    }
    Ok(transaction.commit().await?)
}

async fn a_dangling_link_beside_a_cycle_is_refused(t: &Test) -> Result<()> {
    tables!(t: hen, egg);
    let error = flock(1..=2, |id| if id == 1 { 1 } else { 404 }).insert(&t.db).await.unwrap_err();
    assert!(error.to_string().contains("egg"), "{error}");
    assert_eq!(t.count("hen").await?, 0);
    assert!(t.sql("INSERT INTO egg VALUES (9, 404)").await.is_err(), "the checks are still on");
    Ok(())
}

async fn a_knot_past_the_bind_limit(t: &Test) -> Result<()> {
    tables!(t: hen, egg);
    let ring = |first: i64| flock(first..=40_000, |id| if id == 40_000 { first } else { id + 1 });
    // With one colour set, the rows cannot go in arrays.
    assert_fails!(ring(1).insert(&t.db).await, Cycle, "too large");
    assert_eq!(ring(3).insert(&t.db).await?.statements(), 1);
    Ok(())
}
