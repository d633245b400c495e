//! An axum service that creates, edits and deletes the orders of many tenants, each in one save, and
//! answers with the rows as they are stored. Any number of instances can share a database.
//!
//! The tenant is in the path. A real service would take it from the login.
//!
//! ```text
//! cargo run --example shop -- "sqlite://shop.sqlite?mode=rwc" 127.0.0.1:3000
//! curl 127.0.0.1:3000/7/orders --json '{"customer": "Corner Café", "lines": [{"item": "tea"}, {"item": "milk"}]}'
//! curl 127.0.0.1:3000/7/orders/1 -X PUT --json '{"revision": 1, "customer": "Corner Café", "lines": [{"id": 1, "item": "tea", "quantity": 5}, {"item": "jam"}]}'
//! curl 127.0.0.1:3000/7/orders/1
//! curl 127.0.0.1:3000/7/orders/1 -X DELETE
//! ```

mod entities;

use anyhow::bail;
use axum::{
    Json, Router,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Response},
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

use crate::entities::{line, order};

#[derive(Deserialize)]
struct OrderForm {
    customer: String,
    lines: Vec<LineForm>,
}

#[derive(Deserialize)]
struct EditForm {
    /// The version that the client has seen.
    revision: i32,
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
    let schema = Schema::new(db.get_database_backend());
    db.execute(schema.create_table_from_entity(order::Entity).if_not_exists()).await?;
    db.execute(schema.create_table_from_entity(line::Entity).if_not_exists()).await?;
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;

    let app = Router::new()
        .route("/{tenant}/orders", post(create))
        .route("/{tenant}/orders/{id}", get(show).put(edit).delete(delete));
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app.with_state(db)).await?)
}

async fn create(
    State(db): State<DatabaseConnection>,
    Path(tenant): Path<i64>,
    Json(form): Json<OrderForm>,
) -> Result<(StatusCode, Response), Failure> {
    let order = fill_in(order::ActiveModel::builder().set_tenant_id(tenant), form);
    Ok((StatusCode::CREATED, answer(order.save_graph(&db).await?)?))
}

async fn show(
    State(db): State<DatabaseConnection>,
    Path((tenant, id)): Path<(i64, i64)>,
) -> Result<Response, Failure> {
    let own = order::Entity::load().filter_by_id(id).filter(order::Column::TenantId.eq(tenant));
    let order = own.with(line::Entity).one(&db).await?;
    answer(order.ok_or(Failure(StatusCode::NOT_FOUND))?.into())
}

/// Nothing is loaded, and no id is checked here. The save compares the tenant, the version, and the order
/// of each line.
async fn edit(
    State(db): State<DatabaseConnection>,
    Path((tenant, id)): Path<(i64, i64)>,
    Json(form): Json<EditForm>,
) -> Result<Response, Failure> {
    let order = order::Entity::reference(id).set_tenant_id(tenant).set_revision(form.revision);
    answer(fill_in(order, form.order).save_graph(&db).await?)
}

/// Makes an order look like the form. The save deletes the stored lines that it leaves out.
fn fill_in(mut order: order::ActiveModelEx, form: OrderForm) -> order::ActiveModelEx {
    order.lines.replace_all(form.lines.into_iter().map(|LineForm { id, item, quantity }| {
        let line = id.map_or_else(line::ActiveModel::builder, line::Entity::reference);
        line::ActiveModelEx { quantity: quantity.map_or(NotSet, Set), ..line.set_item(item) }
    }));
    order.set_customer(form.customer)
}

async fn delete(
    State(db): State<DatabaseConnection>,
    Path((tenant, id)): Path<(i64, i64)>,
) -> Result<StatusCode, Failure> {
    let mut graph = Graph::new();
    graph.cascade_delete(order::Entity::reference(id).set_tenant_id(tenant));
    let is_found = graph.save(&db).await?.deleted() > 0;
    Ok(if is_found { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND })
}

fn answer(order: order::ActiveModelEx) -> Result<Response, Failure> {
    let order::ModelEx { id, revision, customer, status, lines, .. } = order.try_into_model()?;
    let mut lines = Vec::from_iter(lines.into_iter().map(line::Model::from));
    lines.sort_by_key(|line| line.id);
    Ok(Json(json!({ "id": id, "revision": revision, "customer": customer, "status": status, "lines": lines }))
        .into_response())
}

struct Failure(StatusCode);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        eprintln!("{error}");
        Self(match error {
            // It is not this tenant's order, or not that order's line.
            Error::MissingRow { .. } => StatusCode::NOT_FOUND,
            Error::Stale { .. } => StatusCode::CONFLICT,
            // For one, the form lists a line twice.
            _ if error.kind() == ErrorKind::InvalidInput => StatusCode::UNPROCESSABLE_ENTITY,
            _ if error.kind() == ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        })
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}
