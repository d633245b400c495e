//! Foreign keys that point at a unique code. A graph may rename it, and a model may be out of date in it.

use super::junctions::save;
use crate::harness::*;

run_on!(shared:
    an_outdated_code_leads_to_no_row_that_has_taken_it,
    an_outdated_code_leads_to_no_other_row_of_its_tenant,
    an_outdated_code_lends_no_tenant,
    an_outdated_code_stops_no_plain_edit_of_a_child,
    a_rename_keeps_loaded_links_and_parts,
    a_rename_keeps_what_a_replace_lists,
    a_child_whose_key_holds_the_code_goes_before_the_rename,
    a_code_that_changes_hands_brings_no_children,
    a_code_that_changes_hands_leads_to_its_new_tenant,
    a_relation_follows_a_rename_in_another_mention,
    a_loaded_child_moves_to_a_new_row_with_its_old_code,
    a_replace_links_the_new_row_that_takes_a_code,
    a_natural_key_is_not_sought_under_a_new_code,
    another_natural_key_is_found_beside_a_rename,
    the_same_code_is_no_rename,
    a_code_is_read_once,
);

entity! {
    #[key_table(tenant(land), version(revision))]
    port "port" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub land: i32,
        pub revision: i32,
        #[sea_orm(unique)]
        pub code: i32,
        #[sea_orm(has_one)]
        pub light: HasOne<super::light::Entity>,
        #[sea_orm(has_many)]
        pub quays: HasMany<super::quay::Entity>,
        #[sea_orm(has_many)]
        pub ships: HasMany<super::ship::Entity>,
        #[sea_orm(has_many, via = "call")]
        pub routes: HasMany<super::route::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    light "light" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub port_code: i32,
        pub n: i32,
        #[sea_orm(belongs_to, from = "port_code", to = "code", on_update = "Cascade")]
        pub port: BelongsTo<super::port::Entity>,
    }
}

entity! {
    #[key_table(fixed(port_code))]
    quay "quay" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub port_code: i32,
        pub n: i32,
        #[sea_orm(belongs_to, from = "port_code", to = "code", on_update = "Cascade")]
        pub port: BelongsTo<super::port::Entity>,
    }
}

entity! {
    #[key_table(tenant(land))]
    ship "ship" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub land: i32,
        pub port_code: i32,
        pub n: i32,
        #[sea_orm(belongs_to, from = "port_code", to = "code", on_update = "Cascade")]
        pub port: BelongsTo<super::port::Entity>,
    }
}

entity! {
    #[key_table(tenant(land))]
    route "route" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub land: i32,
        #[sea_orm(has_many, via = "call")]
        pub ports: HasMany<super::port::Entity>,
    }
}

entity! {
    #[key_table]
    call "port_call" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub port_code: i32,
        pub route_id: i64,
        #[sea_orm(belongs_to, from = "port_code", to = "code", on_update = "Cascade")]
        pub port: BelongsTo<super::port::Entity>,
        #[sea_orm(belongs_to, from = "route_id", to = "id")]
        pub route: BelongsTo<super::route::Entity>,
    }
}

/// The ports 1, 2 and 3 have the codes 10, 20 and 30, and one row in each table. Port 3 is of another land.
async fn fill(t: &Test) -> Result<()> {
    tables!(t: port, light, quay, ship, route, call);
    t.sql(
        "INSERT INTO port VALUES (1, 1, 1, 10), (2, 1, 1, 20), (3, 2, 1, 30);
         INSERT INTO light VALUES (10, 1), (20, 2), (30, 3);
         INSERT INTO quay VALUES (1, 10, 0), (2, 20, 0), (3, 30, 0);
         INSERT INTO ship VALUES (1, 1, 10, 0), (2, 1, 20, 0), (3, 2, 30, 0);
         INSERT INTO route VALUES (1, 1), (2, 1), (3, 2);
         INSERT INTO port_call VALUES (1, 10, 1), (2, 20, 2), (3, 30, 3)",
    )
    .await
}

/// Another writer renames port 1, and gives its code to the other land's port.
async fn hand_over(t: &Test) -> Result<()> {
    t.sql("UPDATE port SET code = 11 WHERE id = 1; UPDATE port SET code = 10 WHERE id = 3").await
}

/// The code and the number in each row of a table that has an id.
async fn rows(t: &Test, table: &str) -> Result<Vec<(i32, i32)>> {
    t.rows(&format!("SELECT port_code, n FROM {table} ORDER BY id")).await
}

async fn lights(t: &Test) -> Result<Vec<(i32, i32)>> {
    t.rows("SELECT port_code, n FROM light ORDER BY n").await
}

/// Each link with the id of its row.
async fn calls(t: &Test) -> Result<Vec<(i64, i32, i64)>> {
    t.rows("SELECT id, port_code, route_id FROM port_call ORDER BY id").await
}

/// A port as it was loaded after [`fill`].
fn port(id: i64) -> port::ActiveModelEx {
    let (land, revision, code) = (Unchanged(1), Unchanged(1), Unchanged(id as i32 * 10));
    port::ActiveModelEx { land, revision, code, ..port::Entity::reference(id) }
}

async fn first_ship(t: &Test) -> Result<ship::ActiveModelEx> {
    Ok(ship::Entity::find_by_id(1).one(&t.db).await?.unwrap().into_active_model().into_ex())
}

async fn an_outdated_code_leads_to_no_row_that_has_taken_it(t: &Test) -> Result<()> {
    fill(t).await?;
    hand_over(t).await?;
    let (new, theirs) =
        (quay::ActiveModel::builder().set_n(9), quay::Entity::reference(3).set_n(9));
    for quay in [new, theirs.set_port_code(10)] {
        assert_fails!(quay.clone().set_port(port(1)).save_graph(&t.db).await, MissingRow);
        assert_fails!(
            port(1).add_quay(quay).save_graph(&t.db).await,
            MissingRow,
            "`code`, which has changed"
        );
    }
    let light = light::Entity::reference(10).set_n(9);
    assert_fails!(port(1).set_light(light).save_graph(&t.db).await, MissingRow);
    let ship = ship::Entity::reference(2).set_land(1).set_port(port(1));
    assert_fails!(ship.save_graph(&t.db).await, MissingRow);
    assert_fails!(
        port(1).add_route(route::Entity::reference(2)).save_graph(&t.db).await,
        MissingRow
    );
    for table in ["quay", "ship"] {
        assert_eq!(rows(t, table).await?, [(11, 0), (20, 0), (10, 0)]);
    }
    assert_eq!(lights(t).await?, [(11, 1), (20, 2), (10, 3)]);
    assert_eq!(t.count("port_call").await?, 3);
    Ok(())
}

async fn an_outdated_code_leads_to_no_other_row_of_its_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE port SET code = 11 WHERE id = 1; UPDATE port SET code = 10 WHERE id = 2").await?;
    let new = ship::ActiveModel::builder().set_land(1).set_n(9).set_port(port(1));
    assert_fails!(new.save_graph(&t.db).await, MissingRow, "`code`, which has changed");
    assert_eq!(t.count("ship").await?, 3);
    Ok(())
}

async fn an_outdated_code_lends_no_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    hand_over(t).await?;
    let mut graph = Graph::new();
    graph.merge(port(1), &t.db).await?;
    graph.cascade_delete(quay::Entity::reference(3).set_port_code(10));
    assert_fails!(graph.save(&t.db).await, MissingRow);
    assert_eq!(t.count("quay").await?, 3);
    Ok(())
}

async fn an_outdated_code_stops_no_plain_edit_of_a_child(t: &Test) -> Result<()> {
    fill(t).await?;
    let ship = first_ship(t).await?.set_port(port(1));
    hand_over(t).await?;
    ship.set_n(9).save_graph(&t.db).await?;
    assert_eq!(rows(t, "ship").await?, [(11, 9), (20, 0), (10, 0)]);
    Ok(())
}

async fn a_rename_keeps_loaded_links_and_parts(t: &Test) -> Result<()> {
    fill(t).await?;
    let loaded = port::Entity::load().filter_by_id(1).with(quay::Entity).with(route::Entity);
    let loaded = port::ActiveModelEx::from(loaded.one(&t.db).await?.unwrap());
    let renamed = loaded.set_code(11).add_route(route::Entity::reference(2));
    let renamed = renamed.add_quay(quay::ActiveModel::builder().set_n(9));
    renamed.add_ship(ship::Entity::reference(1).set_n(9)).save_graph(&t.db).await?;
    assert_eq!(calls(t).await?, [(1, 11, 1), (2, 20, 2), (3, 30, 3), (5, 11, 2)]);
    assert_eq!(rows(t, "quay").await?, [(11, 0), (20, 0), (30, 0), (11, 9)]);
    assert_eq!(rows(t, "ship").await?, [(11, 9), (20, 0), (30, 0)]);
    Ok(())
}

async fn a_rename_keeps_what_a_replace_lists(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut renamed = port(1).set_code(11);
    renamed.routes.replace_all([route::Entity::reference(1)]);
    renamed.quays.replace_all([quay::Entity::reference(1).set_n(9)]);
    renamed.ships.replace_all([]);
    let following = ship::Entity::reference(1).set_land(1).set_port_code(11);
    assert_fails!(save(t, renamed.clone(), following).await, Inexpressible, "left out");
    renamed.save_graph(&t.db).await?;
    assert_eq!(calls(t).await?, [(1, 11, 1), (2, 20, 2), (3, 30, 3)]);
    assert_eq!(rows(t, "quay").await?, [(11, 9), (20, 0), (30, 0)]);
    assert_eq!(rows(t, "ship").await?, [(20, 0), (30, 0)]);
    Ok(())
}

async fn a_child_whose_key_holds_the_code_goes_before_the_rename(t: &Test) -> Result<()> {
    fill(t).await?;
    port(1).set_code(11).set_light_option(None::<light::ActiveModelEx>).save_graph(&t.db).await?;
    port(2)
        .set_code(21)
        .set_light(light::ActiveModel::builder().set_n(9))
        .save_graph(&t.db)
        .await?;
    assert_eq!(lights(t).await?, [(30, 3), (21, 9)]);
    Ok(())
}

async fn a_code_that_changes_hands_brings_no_children(t: &Test) -> Result<()> {
    fill(t).await?;
    let (giver, taker) = (|| port(1).set_code(11), || port(2).set_code(10));
    let with_a_quay = taker().add_quay(quay::Entity::reference(1).set_n(9));
    assert_fails!(save(t, giver(), with_a_quay).await, MissingRow);
    assert_fails!(save(t, giver(), taker().add_ship(ship::Entity::reference(1))).await, MissingRow);
    let with_a_loaded_ship = taker().add_ship(first_ship(t).await?);
    assert_fails!(
        save(t, giver(), with_a_loaded_ship).await,
        Inexpressible,
        "save the new value first"
    );
    save(t, giver(), taker().add_route(route::Entity::reference(1))).await?;
    assert_eq!(calls(t).await?, [(1, 11, 1), (2, 10, 2), (3, 30, 3), (4, 10, 1)]);
    assert_eq!(rows(t, "ship").await?, [(11, 0), (10, 0), (30, 0)]);
    Ok(())
}

async fn a_code_that_changes_hands_leads_to_its_new_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.merge_all([port(1).set_code(11), port(3).set_land(2).set_code(10)], &t.db).await?;
    graph.merge(ship::Entity::reference(2).set_land(1).set_port_code(10), &t.db).await?;
    assert_fails!(graph.save(&t.db).await, MissingRow, "own tenant");
    assert_eq!(rows(t, "ship").await?, [(10, 0), (20, 0), (30, 0)]);
    Ok(())
}

fn new_port(code: i32) -> port::ActiveModelEx {
    port::ActiveModel::builder().set_land(1).set_code(code)
}

async fn a_relation_follows_a_rename_in_another_mention(t: &Test) -> Result<()> {
    fill(t).await?;
    let growing = port(1)
        .add_quay(quay::ActiveModel::builder().set_n(9))
        .add_ship(ship::ActiveModel::builder().set_n(9))
        .add_route(route::Entity::reference(1));
    let mut graph = Graph::new();
    graph.merge_all([port(1).set_code(11), new_port(10), growing], &t.db).await?;
    graph.save(&t.db).await?;
    for table in ["quay", "ship"] {
        assert_eq!(rows(t, table).await?, [(11, 0), (20, 0), (30, 0), (11, 9)]);
    }
    assert_eq!(calls(t).await?, [(1, 11, 1), (2, 20, 2), (3, 30, 3)]);
    Ok(())
}

async fn a_loaded_child_moves_to_a_new_row_with_its_old_code(t: &Test) -> Result<()> {
    fill(t).await?;
    save(t, port(1).set_code(11), new_port(10).add_ship(first_ship(t).await?)).await?;
    assert_eq!(rows(t, "ship").await?, [(10, 0), (20, 0), (30, 0)]);
    Ok(())
}

async fn a_replace_links_the_new_row_that_takes_a_code(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut route = route::Entity::reference(1).set_land(1);
    route.ports.replace_all([new_port(10)]);
    let mut graph = Graph::new();
    graph.merge(port(1).set_code(11), &t.db).await?;
    graph.merge(route, &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(calls(t).await?, [(2, 20, 2), (3, 30, 3), (4, 10, 1)]);
    Ok(())
}

async fn a_natural_key_is_not_sought_under_a_new_code(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.upsert_by::<quay::Entity>([quay::Column::PortCode, quay::Column::N]);
    let record = |code| port(1).set_code(code).add_quay(quay::ActiveModel::builder().set_n(0));
    let imported = graph.import([record(11), record(10)], &t.db).await?;
    assert!(
        matches!(imported.records(), [Err(Error::Inexpressible { .. }), Ok(_)]),
        "{imported:?}"
    );
    assert_eq!(rows(t, "quay").await?, [(10, 0), (20, 0), (30, 0)]);
    Ok(())
}

async fn another_natural_key_is_found_beside_a_rename(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE ship SET n = id").await?;
    let mut graph = Graph::new();
    graph.upsert_by::<ship::Entity>([ship::Column::N]);
    graph
        .merge(port(1).set_code(11).add_ship(ship::ActiveModel::builder().set_n(1)), &t.db)
        .await?;
    graph.save(&t.db).await?;
    assert_eq!(rows(t, "ship").await?, [(11, 1), (20, 2), (30, 3)]);
    Ok(())
}

async fn a_code_is_read_once(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph
        .merge(port(1).set_code(11).add_quay(quay::ActiveModel::builder().set_n(9)), &t.db)
        .await?;
    t.statements();
    graph.save(&t.db).await?;
    let mut reads = t.statements();
    reads
        .retain(|it| it.contains("SELECT") && !it.starts_with("UPDATE") && it.contains("revision"));
    assert_eq!(reads.len(), 1, "{reads:#?}");
    Ok(())
}

async fn the_same_code_is_no_rename(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.merge(port(1).set_code(10).add_ship(ship::Entity::reference(1)), &t.db).await?;
    assert_eq!(graph.save(&t.db).await?.updated(), 0);
    assert_eq!(t.rows::<i32>("SELECT revision FROM port").await?, [1; 3]);
    Ok(())
}
