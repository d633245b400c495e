//! How an entity finds its generator.

use std::{env, process::Command, thread};

use sea_orm::MockDatabase;
use sea_orm_key_table::Series;

use crate::{entities::item, harness::*};

run_on!(all: two_databases_through_scope);
run_on!(all: a_second_database_needs_a_scope);
run_on!(postgres: a_second_schema_needs_a_scope);
run_on!(sqlite: rbac_accepts_the_statements_on_a_callers_connection);

/// Runs the calling test in a process of its own, unless this is that process. A test that installs
/// needs one, because the `KeyTable`s of all other tests lead to other databases.
fn passed_in_its_own_process() -> Result<bool> {
    const MARK: &str = "KEY_TABLE_TEST_IS_ALONE";
    if env::var_os(MARK).is_some() {
        return Ok(false);
    }
    let test = thread::current().name().unwrap().to_owned();
    let mut command = Command::new(env::current_exe()?);
    let output = command.args([&test, "--exact", "--include-ignored"]).env(MARK, "1").output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains(" 1 passed"), "{report}");
    Ok(true)
}

/// Draws in a new task, which is outside the test's scope.
async fn draw_without_a_scope(db: &DatabaseConnection) -> Result<i64, Error> {
    let db = db.clone();
    tokio::spawn(async move { item::Entity::next_id(&db).await }).await.unwrap()
}

async fn a_second_database_needs_a_scope(t: &Test) -> Result<()> {
    if passed_in_its_own_process()? {
        return Ok(());
    }
    tables!(t: item);
    KeyTable::connect(&t.pool(1).await?).await?.install()?;
    assert_eq!(draw_without_a_scope(&t.db).await?, 1, "two `KeyTable`s may share a database");
    // This leaves a way to the cache on every thread that may run a task.
    for _ in 0..8 {
        draw_without_a_scope(&t.db).await?;
    }

    let other = Test::new(t.engine).await?;
    tables!(other: item);
    assert_fails!(draw_without_a_scope(&other.db).await, InvalidOption, "scope");
    let transaction = other.db.begin().await?;
    let number = tokio::spawn(async move { Series::new("a").next(&transaction).await });
    assert_fails!(number.await?, InvalidOption, "scope");
    assert_eq!(other.keys.scope(item::Entity::next_id(&other.db)).await?, 1);

    drop(other);
    assert_eq!(draw_without_a_scope(&t.db).await?, 10);
    KeyTable::connect_lazy(&t.db)?.reinstall();
    assert!(draw_without_a_scope(&t.db).await? > 10);
    Ok(())
}

async fn a_second_schema_needs_a_scope(t: &Test) -> Result<()> {
    if passed_in_its_own_process()? {
        return Ok(());
    }
    tables!(t: item);
    t.keys.install()?;
    assert_eq!(draw_without_a_scope(&t.db).await?, 1);
    let mut options = ConnectOptions::new(&t.url);
    options.set_schema_search_path(t.create_schema().await?);
    let tenant = Database::connect(options).await?;
    let _keys = KeyTable::builder().create_if_missing().connect(&tenant).await?;
    assert_fails!(draw_without_a_scope(&tenant).await, InvalidOption, "scope");
    Ok(())
}

#[tokio::test]
async fn scope_comes_before_install_and_nothing_is_guessed() -> Result<()> {
    if passed_in_its_own_process()? {
        return Ok(());
    }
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
