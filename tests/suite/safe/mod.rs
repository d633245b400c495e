//! What a graph refuses to assume. Most tests run with the options on a `Model` and integers as keys and
//! tenants, and with the options on an `impl` and text as both.
//!
//! A test states every change to the database, so each other row is a bystander that must stay as it is.

/// Makes these calls on a new graph and saves it. Gives the changes, as `changes` does.
macro_rules! graph {
    ($t:ident: $($call:ident $(::<$entity:ty>)? ($($argument:expr)?)),+) => {
        changes($t, Box::pin(async {
            let mut graph = Graph::new();
            $(graph!(@ graph $t $call $(::<$entity>)? ($($argument)?));)+
            graph.save(&$t.db).await.map(drop)
        }))
        .await
    };
    (@ $graph:ident $t:ident merge($model:expr)) => { $graph.merge($model, &$t.db).await? };
    (@ $graph:ident $t:ident add($model:expr)) => { $graph.add($model, &$t.db).await? };
    (@ $graph:ident $t:ident add_copy($model:expr)) => { $graph.add_copy($model, &$t.db).await? };
    (@ $graph:ident $t:ident $($call:tt)+) => { $graph.$($call)+ };
}

/// The model, with one of its lists replaced.
macro_rules! replace {
    ($model:expr, $field:ident: $rows:expr) => {{
        let mut model = $model;
        model.$field.replace_all($rows);
        model
    }};
}

/// The new model as the record of a feed, which a natural key is to find.
macro_rules! record {
    ($model:expr, $number:expr) => {{
        let mut model = $model;
        model.id = record_key($number);
        model
    }};
}

/// A row as SeaORM loads it.
macro_rules! load {
    ($t:ident, $module:ident $number:literal) => {
        $module::Entity::find_by_id(key($number))
            .one(&$t.db)
            .await?
            .unwrap()
            .into_active_model()
            .into_ex()
    };
}

#[macro_use]
mod entities;
#[macro_use]
mod forgotten;
#[macro_use]
mod lists;
#[macro_use]
mod meetings;
#[macro_use]
mod on_delete;
#[macro_use]
mod parts;
#[macro_use]
mod requests;
#[macro_use]
mod tenants;
mod composite;
mod dump;
mod issued;
mod sharing;

mod by_integer {
    pub fn key(number: i64) -> i64 {
        number
    }

    /// A natural key seeks only a record whose id is yet to be issued.
    fn record_key(_: i64) -> sea_orm::ActiveValue<i64> {
        NotSet
    }

    entities!(on_a_model, i64);
    forgotten!();
    lists!();
    meetings!();
    on_delete!();
    parts!();
    requests!();
    tenants!();
}

mod by_text {
    fn key(number: i64) -> String {
        number.to_string()
    }

    fn record_key(number: i64) -> sea_orm::ActiveValue<String> {
        Set(key(number))
    }

    entities!(on_an_impl, String);
    forgotten!();
    lists!();
    meetings!();
    on_delete!();
    parts!();
    requests!();
    tenants!();

    run_on!(shared: tenants_that_differ_in_case_are_two);

    async fn tenants_that_differ_in_case_are_two(t: &Test) -> Result<()> {
        fill(t).await?;
        t.sql("UPDATE invoice SET tenant_id = 'acme' WHERE id = '1'").await?;
        t.sql("UPDATE customer SET tenant_id = 'ACME' WHERE id = '3'").await?;
        let of = |tenant| invoice(1).set_tenant_id(tenant);
        assert_fails!(save(t, of("ACME").set_total(5)).await, MissingRow);
        assert_fails!(save(t, of("acme").set_customer_id(key(3))).await, MissingRow);
        assert_fails!(save(t, of("acme").set_customer(customer(3))).await, MissingRow);
        assert_eq!(save(t, of("acme").set_total(5)).await?, "invoice 1 revision=2 total=5");
        Ok(())
    }
}
