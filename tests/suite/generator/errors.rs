//! What a program is told of the servers' errors.

use crate::{entities::item, harness::*};

run_on!(servers: passing_troubles_say_to_try_again, a_failed_login_is_no_missing_grant);
run_on!(postgres: a_row_that_a_policy_refuses);

/// The server raises each code on request, as some are those of wire-compatible engines.
async fn passing_troubles_say_to_try_again(t: &Test) -> Result<()> {
    let statements = match t.backend {
        DbBackend::Postgres => ["25P03", "25P04", "40003"]
            .map(|code| format!("DO $$ BEGIN RAISE SQLSTATE '{code}'; END $$"))
            .to_vec(),
        _ => [3032, 8002, 8005, 8022, 8028, 9007]
            .map(|code| format!("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {code}"))
            .to_vec(),
    };
    for statement in statements {
        let error = Error::from(t.db.execute_unprepared(&statement).await.unwrap_err());
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{statement}: {error}");
    }
    Ok(())
}

async fn a_failed_login_is_no_missing_grant(t: &Test) -> Result<()> {
    tables!(t: item);
    let url = t.user("right", &[r#"ALL ON "keys""#]).await?.replace(":right@", ":wrong@");
    if t.backend == DbBackend::Postgres {
        // The test server checks no passwords.
        t.sql(&format!("ALTER USER {} NOLOGIN", t.name)).await?;
    }
    let db = Database::connect(ConnectOptions::new(url).connect_lazy(true).to_owned()).await?;
    assert_fails!(KeyTable::connect(&db).await, Denied, "the login failed");
    let seeding = KeyTable::connect_lazy(&db)?.scope(item::Entity::next_id(&db)).await;
    assert_eq!(seeding.as_ref().unwrap_err().kind(), ErrorKind::Misconfigured);
    assert_fails!(seeding, Denied, "the login failed");
    Ok(())
}

async fn a_row_that_a_policy_refuses(t: &Test) -> Result<()> {
    tables!(t: item);
    t.sql(
        "ALTER TABLE item ENABLE ROW LEVEL SECURITY; ALTER TABLE keys ENABLE ROW LEVEL SECURITY;
         CREATE POLICY p ON item USING (false); CREATE POLICY p ON keys USING (name = 'item')",
    )
    .await?;
    let db = Database::connect(t.user("secret", &["ALL ON keys, item"]).await?).await?;
    let keys = KeyTable::connect(&db).await?;
    let refused = Error::from(keys.scope(item::new().insert(&db)).await.unwrap_err());
    assert_eq!(refused.kind(), ErrorKind::Database, "{refused}");
    assert_fails!(keys.generator("other").next_key(&db).await, Denied, "allow this counter");
    Ok(())
}
