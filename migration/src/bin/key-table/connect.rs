//! Opening the database, with no error that repeats the URL and its password.

use std::time::Duration;

use sea_orm_migration::sea_orm::{
    ConnectOptions, Database, DatabaseConnection, DbErr, RuntimeErr, sqlx,
};

use crate::Failure;

const SCHEMES: [&str; 4] = ["postgres", "postgresql", "mysql", "sqlite"];

pub async fn connect(url: Option<&str>, timeout: Duration) -> Result<DatabaseConnection, Failure> {
    let fail = |message: &str| Failure::CouldNotLook(message.into());
    let url = url.ok_or_else(|| fail("no database: pass --database-url, or set DATABASE_URL"))?;
    let parsed = url::Url::parse(url).map_err(|error| {
        fail(&format!("the database URL is malformed ({error}); percent-encode special characters in a password"))
    })?;
    if !SCHEMES.contains(&parsed.scheme()) {
        return Err(fail("the database URL must start with postgres://, mysql:// or sqlite:"));
    }
    // A `/` in a password makes the rest of it a path, which a server would echo.
    if parsed.scheme() != "sqlite" && parsed.path().contains('@') {
        return Err(fail(
            "the database URL is malformed; percent-encode special characters in a password",
        ));
    }

    let mut options = ConnectOptions::new(url);
    options.max_connections(1).connect_timeout(timeout).sqlx_logging(false);
    Database::connect(options).await.map_err(|error| {
        let cause = match &error {
            DbErr::Conn(RuntimeErr::SqlxError(error)) => match &**error {
                sqlx::Error::PoolTimedOut => {
                    "the server refuses connections or does not answer".into()
                }
                error => error.to_string(),
            },
            // SeaORM's own messages quote the URL.
            _ => "the database URL is not one that SeaORM can use".into(),
        };
        fail(&format!("could not connect: {cause}"))
    })
}
