//! An axum service that creates an order with its lines in one request. Any number of instances
//! can share a database.
//!
//! ```text
//! cargo run --example shop -- "sqlite://shop.sqlite?mode=rwc" 127.0.0.1:3000
//! curl 127.0.0.1:3000/orders --json '{"customer": "Corner Café", "lines": [{"item": "tea", "quantity": 2}]}'
//! curl 127.0.0.1:3000/orders/1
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
use sea_orm::{Database, QueryOrder, Schema, entity::prelude::*};
use sea_orm_key_table::prelude::*;
use serde::Deserialize;
use serde_json::json;

use crate::entities::{line, order};

#[derive(Deserialize)]
struct NewOrder {
    customer: String,
    lines: Vec<NewLine>,
}

#[derive(Deserialize)]
struct NewLine {
    item: String,
    quantity: i32,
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

    let app = Router::new().route("/orders", post(create)).route("/orders/{id}", get(show));
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app.with_state(db)).await?)
}

async fn create(
    State(db): State<DatabaseConnection>,
    Json(new): Json<NewOrder>,
) -> Result<Response, Failure> {
    let mut order = order::ActiveModel::builder().set_customer(new.customer);
    for NewLine { item, quantity } in new.lines {
        order = order.add_line(line::ActiveModel::builder().set_item(item).set_quantity(quantity));
    }
    let mut graph = Graph::new();
    let id = graph.add(order, &db).await?;
    graph.insert(&db).await?;
    Ok((StatusCode::CREATED, Json(json!({ "id": id, "line_ids": graph.ids::<line::Entity>() })))
        .into_response())
}

async fn show(
    State(db): State<DatabaseConnection>,
    Path(id): Path<i64>,
) -> Result<Response, Failure> {
    let Some(order) = order::Entity::find_by_id(id).one(&db).await? else {
        return Ok(StatusCode::NOT_FOUND.into_response());
    };
    let lines = order.find_related(line::Entity).order_by_asc(line::Column::Id).all(&db).await?;
    Ok(Json(json!({ "id": id, "customer": order.customer, "lines": lines })).into_response())
}

struct Failure(Error);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        eprintln!("{}", self.0);
        match self.0.kind() {
            ErrorKind::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        }
        .into_response()
    }
}
