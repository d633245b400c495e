//! An axum service that creates, edits and deletes the orders of many tenants, each in one save, and
//! answers with the rows as they are stored. Any number of instances can share a database.
//!
//! The tenant is in the path. A real service would take it from the login. Each handler says it once, and
//! checks no id itself.
//!
//! ```text
//! cargo run --example shop -- "sqlite://shop.sqlite?mode=rwc" 127.0.0.1:3000
//! curl 127.0.0.1:3000/7/customers --json '"Corner Café"'
//! curl 127.0.0.1:3000/7/tags --json '"rush"'
//! curl 127.0.0.1:3000/7/orders --json '{"customer": 1, "tags": [1], "lines": [{"item": "tea"}, {"item": "milk"}]}'
//! curl 127.0.0.1:3000/7/orders/1 -X PUT --json '{"revision": 1, "customer": 1, "tags": [], "lines": [{"id": 1, "item": "tea", "quantity": 5}]}'
//! curl 127.0.0.1:3000/7/orders/1/lines --json '{"item": "jam"}'
//! curl 127.0.0.1:3000/7/orders/1/payments --json 250
//! curl 127.0.0.1:3000/7/orders/1
//! curl 127.0.0.1:3000/7/orders/1?revision=3 -X DELETE
//! ```

mod entities;
mod failure;

use anyhow::bail;
use axum::{
    Json, Router,
    extract::{Path, Query, State},
    http::StatusCode,
    routing::{get, post},
};
use sea_orm::{
    ActiveValue::{NotSet, Set},
    Database, EntityLoaderTrait, Schema, TryIntoModel,
    entity::prelude::*,
};
use sea_orm_key_table::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::{
    entities::{customer, line, order, order_tag, payment, tag},
    failure::Failure,
};

type Db = State<DatabaseConnection>;
type Answer = Result<Json<serde_json::Value>, Failure>;

#[derive(Deserialize)]
struct OrderForm {
    customer: i64,
    tags: Vec<i64>,
    lines: Vec<LineForm>,
}

#[derive(Deserialize)]
struct Seen {
    /// The version that the client has seen.
    revision: i32,
}

#[derive(Deserialize)]
struct EditForm {
    #[serde(flatten)]
    seen: Seen,
    #[serde(flatten)]
    order: OrderForm,
}

#[derive(Deserialize)]
struct LineForm {
    /// A line of the order that is to stay. Without it, the line is new.
    id: Option<i64>,
    item: String,
    /// Without it, a new line gets the database's default, and a stored one keeps its own.
    quantity: Option<i32>,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let [url, address] = &*std::env::args().skip(1).collect::<Vec<_>>() else {
        bail!("usage: shop DATABASE_URL ADDRESS");
    };
    let db = Database::connect(url).await?;
    create_tables(&db).await?;
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;

    let app = Router::new()
        .route("/{tenant}/customers", post(create_customer))
        .route("/{tenant}/tags", post(create_tag))
        .route("/{tenant}/orders", post(create))
        .route("/{tenant}/orders/{id}", get(show).put(edit).delete(delete))
        .route("/{tenant}/orders/{id}/lines", post(add_line))
        .route("/{tenant}/orders/{id}/payments", post(pay));
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app.with_state(db)).await?)
}

async fn create_tables(db: &DatabaseConnection) -> Result<(), DbErr> {
    let schema = Schema::new(db.get_database_backend());
    let mut tags = schema.create_table_from_entity(tag::Entity);
    schema.create_index_from_entity(tag::Entity).iter_mut().for_each(|index| _ = tags.index(index));
    for mut table in [
        schema.create_table_from_entity(customer::Entity),
        tags,
        schema.create_table_from_entity(order::Entity),
        schema.create_table_from_entity(line::Entity),
        schema.create_table_from_entity(order_tag::Entity),
        schema.create_table_from_entity(payment::Entity),
    ] {
        db.execute(table.if_not_exists()).await?;
    }
    Ok(())
}

async fn create_customer(
    State(db): Db,
    Path(tenant): Path<i64>,
    Json(name): Json<String>,
) -> Answer {
    let customer = customer::ActiveModel::builder().set_tenant_id(tenant).set_name(name);
    Ok(Json(json!({ "id": customer.save_graph(&db).await?.id.as_ref() })))
}

async fn create_tag(State(db): Db, Path(tenant): Path<i64>, Json(name): Json<String>) -> Answer {
    let tag = tag::ActiveModel::builder().set_tenant_id(tenant).set_name(name);
    Ok(Json(json!({ "id": tag.save_graph(&db).await?.id.as_ref() })))
}

async fn create(State(db): Db, Path(tenant): Path<i64>, Json(form): Json<OrderForm>) -> Answer {
    answer(
        fill_in(order::ActiveModel::builder().set_tenant_id(tenant), form).save_graph(&db).await?,
    )
}

/// A load is no graph's work, so it needs its own filter.
async fn show(State(db): Db, Path((tenant, id)): Path<(i64, i64)>) -> Answer {
    let own = order::Entity::load().filter_by_id(id).filter(order::Column::TenantId.eq(tenant));
    let order = own.with(line::Entity).with(tag::Entity).one(&db).await?;
    answer(order.ok_or(Failure(StatusCode::NOT_FOUND))?.into())
}

/// Nothing is loaded. The save compares the version, the order of each line, and the tenant of the order,
/// the customer and each tag.
async fn edit(
    State(db): Db,
    Path((tenant, id)): Path<(i64, i64)>,
    Json(form): Json<EditForm>,
) -> Answer {
    let order = order::Entity::reference(id).set_tenant_id(tenant).set_revision(form.seen.revision);
    answer(fill_in(order, form.order).save_graph(&db).await?)
}

/// Makes an order look like the form. The save removes the stored lines and links that it leaves out.
fn fill_in(mut order: order::ActiveModelEx, form: OrderForm) -> order::ActiveModelEx {
    order.lines.replace_all(form.lines.into_iter().map(line_of));
    order.tags.replace_all(form.tags.into_iter().map(tag::Entity::reference));
    order.set_customer_id(form.customer)
}

fn line_of(LineForm { id, item, quantity }: LineForm) -> line::ActiveModelEx {
    let line = id.map_or_else(line::ActiveModel::builder, line::Entity::reference);
    line::ActiveModelEx { quantity: quantity.map_or(NotSet, Set), ..line.set_item(item) }
}

/// This raises the order's version, so a `PUT` that has not seen the line cannot remove it.
async fn add_line(
    State(db): Db,
    Path((tenant, id)): Path<(i64, i64)>,
    Json(form): Json<LineForm>,
) -> Answer {
    let line = line_of(form).set_order(order::Entity::reference(id).set_tenant_id(tenant));
    Ok(Json(json!({ "id": line.save_graph(&db).await?.id.as_ref() })))
}

async fn pay(
    State(db): Db,
    Path((tenant, id)): Path<(i64, i64)>,
    Json(cents): Json<i32>,
) -> Answer {
    let payment =
        payment::ActiveModel::builder().set_tenant_id(tenant).set_order_id(id).set_cents(cents);
    Ok(Json(json!({ "id": payment.save_graph(&db).await?.id.as_ref() })))
}

async fn delete(
    State(db): Db,
    Path((tenant, id)): Path<(i64, i64)>,
    Query(seen): Query<Seen>,
) -> Result<StatusCode, Failure> {
    let mut graph = Graph::new();
    graph.cascade_delete(
        order::Entity::reference(id).set_tenant_id(tenant).set_revision(seen.revision),
    );
    let is_found = graph.save(&db).await?.deleted() > 0;
    Ok(if is_found { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND })
}

fn answer(mut order: order::ActiveModelEx) -> Answer {
    let mut tags = Vec::from_iter(order.tags.take().into_iter().map(|tag| *tag.id.as_ref()));
    tags.sort_unstable();
    let order::ModelEx { id, revision, customer_id, status, lines, .. } = order.try_into_model()?;
    let mut lines = Vec::from_iter(lines.into_iter().map(line::Model::from));
    lines.sort_by_key(|line| line.id);
    Ok(Json(json!({
        "id": id, "revision": revision, "customer": customer_id, "status": status, "tags": tags, "lines": lines,
    })))
}
