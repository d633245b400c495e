//! An axum service that creates, edits and deletes an order with its lines, each in one save, and
//! answers with the rows as they are stored. Any number of instances can share a database.
//!
//! ```text
//! cargo run --example shop -- "sqlite://shop.sqlite?mode=rwc" 127.0.0.1:3000
//! curl 127.0.0.1:3000/orders --json '{"customer": "Corner Café", "lines": [{"item": "tea"}, {"item": "milk"}]}'
//! curl 127.0.0.1:3000/orders/1 -X PUT --json '{"customer": "Corner Café", "lines": [{"id": 1, "item": "tea", "quantity": 5}, {"item": "jam"}]}'
//! curl 127.0.0.1:3000/orders/1
//! curl 127.0.0.1:3000/orders/1 -X DELETE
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
    ActiveValue::Set, Database, EntityLoaderTrait, Schema, TryIntoModel, entity::prelude::*,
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
        .route("/orders", post(create))
        .route("/orders/{id}", get(show).put(edit).delete(delete));
    let listener = tokio::net::TcpListener::bind(address).await?;
    println!("listening on http://{}", listener.local_addr()?);
    Ok(axum::serve(listener, app.with_state(db)).await?)
}

async fn create(
    State(db): State<DatabaseConnection>,
    Json(form): Json<OrderForm>,
) -> Result<(StatusCode, Response), Failure> {
    let order = fill_in(order::ActiveModel::builder(), form)?.save_graph(&db).await?;
    Ok((StatusCode::CREATED, answer(order)?))
}

async fn show(
    State(db): State<DatabaseConnection>,
    Path(id): Path<i64>,
) -> Result<Response, Failure> {
    answer(load(id, &db).await?)
}

async fn edit(
    State(db): State<DatabaseConnection>,
    Path(id): Path<i64>,
    Json(form): Json<OrderForm>,
) -> Result<Response, Failure> {
    answer(fill_in(load(id, &db).await?, form)?.save_graph(&db).await?)
}

async fn delete(
    State(db): State<DatabaseConnection>,
    Path(id): Path<i64>,
) -> Result<StatusCode, Failure> {
    let mut graph = Graph::new();
    graph.cascade_delete(order::Entity::reference(id));
    let is_found = graph.save(&db).await?.deleted() > 0;
    Ok(if is_found { StatusCode::NO_CONTENT } else { StatusCode::NOT_FOUND })
}

async fn load(id: i64, db: &DatabaseConnection) -> Result<order::ActiveModelEx, Failure> {
    let order = order::Entity::load().filter_by_id(id).with(line::Entity).one(db).await?;
    Ok(order.ok_or(Failure(StatusCode::NOT_FOUND))?.into())
}

/// Makes an order look like the form. The save deletes the stored lines that it leaves out.
fn fill_in(
    mut order: order::ActiveModelEx,
    form: OrderForm,
) -> Result<order::ActiveModelEx, Failure> {
    let (mut stored, mut lines) = (order.lines.take().into_vec(), Vec::new());
    for LineForm { id, item, quantity } in form.lines {
        let mut line = match id {
            None => line::ActiveModel::builder(),
            // An id from a client must not be trusted: it could take a line from another order.
            Some(id) => match stored.iter().position(|line| line.id.try_as_ref() == Some(&id)) {
                Some(at) => stored.swap_remove(at),
                None => return Err(Failure(StatusCode::UNPROCESSABLE_ENTITY)),
            },
        };
        line.item.set_if_not_equals(item);
        line.quantity = quantity.map_or(line.quantity, Set);
        lines.push(line);
    }
    order.customer.set_if_not_equals(form.customer);
    order.lines.replace_all(lines);
    Ok(order)
}

fn answer(order: order::ActiveModelEx) -> Result<Response, Failure> {
    let order::ModelEx { id, customer, status, lines } = order.try_into_model()?;
    let mut lines = Vec::from_iter(lines.into_iter().map(line::Model::from));
    lines.sort_by_key(|line| line.id);
    Ok(Json(json!({ "id": id, "customer": customer, "status": status, "lines": lines }))
        .into_response())
}

struct Failure(StatusCode);

impl<E: Into<Error>> From<E> for Failure {
    fn from(error: E) -> Self {
        let error = error.into();
        eprintln!("{error}");
        Self(match error {
            // Another request has deleted the row since it was loaded.
            Error::MissingRow { .. } => StatusCode::CONFLICT,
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
