//! How an entity finds its generator.

use sea_orm::MockDatabase;

use crate::{entities::item, harness::*};

run_on!(all: two_databases_through_scope);
run_on!(sqlite: rbac_accepts_the_statements_on_a_callers_connection);

/// The only test that installs, as that is once for the process.
#[tokio::test]
async fn scope_comes_before_install_and_nothing_is_guessed() -> Result<()> {
    let db = MockDatabase::new(DbBackend::Postgres).into_connection();
    assert_fails!(
        item::new().insert(&db).await,
        NotInstalled,
        "KeyTable::connect(&db).await?.install()?"
    );

    KeyTable::in_memory().install()?;
    assert_eq!(item::Entity::next_ids(2, &db).await?, [1, 2]);
    assert_eq!(KeyTable::in_memory().scope(item::Entity::next_id(&db)).await?, 1);
    assert_fails!(KeyTable::in_memory().install(), AlreadyInstalled, "reinstall");
    assert_eq!(item::Entity::next_id(&db).await?, 3);

    let t = Test::new(Engine::Memory).await?;
    tables!(t: item);
    t.set_counter("item", 100).await?;
    t.keys.reinstall();
    assert_eq!(
        [item::Entity::next_id(&t.db).await?, item::Entity::next_id(&t.db).await?],
        [100, 101]
    );
    Ok(())
}

#[tokio::test]
async fn in_memory_serves_a_mock_and_sends_nothing() -> Result<()> {
    let stored = item::Model { id: 1, label: "new".into() };
    let db =
        MockDatabase::new(DbBackend::Postgres).append_query_results([[stored]]).into_connection();
    let keys = KeyTable::in_memory();
    keys.scope(item::new().insert(&db)).await?;
    keys.advance_to("item", 40, &db).await?;
    assert_eq!(keys.generator("item").next_keys(2, &db).await?, 40..42);
    assert_eq!(keys.counters(&db).await?[0].next_id, 42);
    let [insert] = &*db.into_transaction_log() else { panic!("more than the insert") };
    assert!(insert.statements()[0].to_string().contains("VALUES (1, 'new')"));
    Ok(())
}

async fn two_databases_through_scope(t: &Test) -> Result<()> {
    let other = Test::new(t.engine).await?;
    for t in [t, &other] {
        tables!(t: item);
    }
    other.set_counter("item", 500).await?;
    for offset in 0..3 {
        let (first, second) = tokio::join!(
            t.keys.scope(item::new().insert(&t.db)),
            other.keys.scope(item::new().insert(&other.db))
        );
        assert_eq!((first?.id, second?.id), (1 + offset, 500 + offset));
    }
    Ok(())
}

async fn rbac_accepts_the_statements_on_a_callers_connection(t: &Test) -> Result<()> {
    use sea_orm::rbac::{RbacContext, RbacUserId, schema::create_tables};

    tables!(t: item);
    create_tables(&t.db, Default::default()).await?;
    let mut rbac = RbacContext::load(&t.db).await?;
    rbac.add_tables(&t.db, &["item", "keys"]).await?;
    rbac.add_crud_permissions(&t.db).await?;
    rbac.add_roles(&t.db, &["clerk"]).await?;
    rbac.add_role_permissions(&t.db, "clerk", &["select", "insert", "update"], &["item", "keys"])
        .await?;
    rbac.assign_user_role(&t.db, &[(1, "clerk")]).await?;
    t.db.load_rbac().await?;

    let restricted = t.db.restricted_for(RbacUserId(1))?;
    let mut graph = Graph::new();
    for id in 1..=3 {
        assert_eq!(graph.add(item::new(), &restricted).await?, id);
    }
    assert_eq!(graph.insert(&restricted).await?.rows(), 3);
    Ok(())
}
