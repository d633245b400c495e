//! Versions and fixed columns. Each test runs with the options on a `Model` and an integer key, and with
//! the options on an `impl` and a UUID.

#[macro_use]
mod entities;
#[macro_use]
mod mentions;
#[macro_use]
mod requests;
#[macro_use]
mod rules;
#[macro_use]
mod skipping;
mod keyed;

mod by_integer {
    fn key(number: i64) -> i64 {
        number
    }

    async fn take_new_rows(
        graph: &mut Graph,
        model: invoice::ActiveModelEx,
        db: &DatabaseConnection,
    ) -> Result<(), Error> {
        graph.add(model, db).await.map(drop)
    }

    entities!(on_a_model, i64);
    rules!();
    mentions!();
    requests!();
    skipping!();
}

mod by_uuid {
    fn key(number: i64) -> Uuid {
        Uuid::from_u128(number as u128)
    }

    /// `add` takes only entities whose ids are issued.
    async fn take_new_rows(
        graph: &mut Graph,
        model: invoice::ActiveModelEx,
        db: &DatabaseConnection,
    ) -> Result<(), Error> {
        graph.merge(model, db).await.map(drop)
    }

    entities!(on_an_impl, Uuid);
    rules!();
    mentions!();
    requests!();
    skipping!();
}
