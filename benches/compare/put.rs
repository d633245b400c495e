//! One request over a network: a client sends an order with all its lines. As in `edits.rs`, the header and
//! five lines differ, two lines go and two come. The order also gets another customer.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use sea_orm::{EntityLoaderTrait, QuerySelect, TransactionTrait, entity::prelude::*};
use sea_orm_key_table::prelude::*;

use crate::{
    measure::{Report, Target, print, take_turns},
    orders::{State, check_and_clear, customer, guarded, plain, with_indexes},
    site::Site,
};

const REQUESTS: usize = 10;
const TENANT: i32 = 1;

struct Request {
    id: i64,
    revision: i32,
    number: i32,
    customer_id: i64,
    note: String,
    /// A line with no id is new.
    lines: Vec<(Option<i64>, String)>,
}

/// Stores an order in the tables of a module of `orders`, and gives the request that edits it.
macro_rules! request {
    ($module:ident, $stored:expr) => {{
        let id = $stored.id.unwrap();
        move |db| async move {
            let loaded =
                $module::order::Entity::load().filter_by_id(id).with($module::line::Entity);
            let order = $module::edit(loaded.one(db).await?.context("the order is gone")?);
            let line = |it: &$module::line::ActiveModelEx| {
                (it.id.try_as_ref().copied(), it.item.as_ref().clone())
            };
            let lines = order.lines.as_slice().iter().map(line).collect();
            anyhow::Ok(Request {
                id,
                revision: 1,
                number: order.number.unwrap(),
                customer_id: 1,
                note: order.note.unwrap(),
                lines,
            })
        }
    }};
}

/// The orders are stored through `near`, and the requests go through `far`.
pub async fn compare(near: &Site, far: &Site, report: &mut Report) -> Result<()> {
    let (proxy, mut trips) = (far.proxy.as_ref().context("no proxy")?, [Vec::new(), Vec::new()]);
    let turn = async |is_ours: bool| {
        let (mut time, db) = (0.0, &near.db);
        for number in 0..REQUESTS {
            let request = match is_ours {
                true => {
                    request!(
                        guarded,
                        guarded::nested(number).set_tenant_id(TENANT).save_graph(db).await?
                    )(db)
                    .await?
                }
                false => request!(plain, plain::nested(number).save(db).await?)(db).await?,
            };
            let (started, before) = (Instant::now(), proxy.round_trips());
            match is_ours {
                true => by_graph(request, &far.db).await?,
                false => by_sea_orm(request, &far.db).await?,
            }
            time += started.elapsed().as_secs_f64() / REQUESTS as f64;
            trips[usize::from(!is_ours)].push((proxy.round_trips() - before) as f64);
        }
        check_and_clear(if is_ours { "guarded" } else { "plain" }, REQUESTS, State::Edited, near)
            .await?;
        Ok(time)
    };
    let (work, beside) = (format!("A guarded `PUT`, {}", far.engine), "load and nested `save`");
    let racing = async {
        let [ours, theirs] =
            near.keys.scope(take_turns(report.rounds, [true, false], turn)).await?;
        report.times(&work, beside, &ours, &theirs, Target::TimesFaster(4.0));
        Ok(())
    };
    with_indexes(near, racing).await?;
    print(
        &format!("{work}: round trips"),
        beside,
        [&trips[0], &trips[1]],
        |it| it.to_string(),
        Target::None,
    );
    Ok(())
}

async fn by_graph(request: Request, db: &DatabaseConnection) -> Result<()> {
    use guarded::{line, order};

    let Request { id, revision, number, customer_id, note, lines } = request;
    let mut order = order::Entity::reference(id).set_tenant_id(TENANT).set_revision(revision);
    order.lines.replace_all(lines.into_iter().map(|(id, item)| {
        id.map_or_else(|| line::ActiveModel::builder().set_number(number), line::Entity::reference)
            .set_item(item)
    }));
    order.set_customer_id(customer_id).set_note(note).save_graph(db).await?;
    Ok(())
}

/// It checks the same: the tenant of the order and of the customer, the version, and the order of each line.
async fn by_sea_orm(request: Request, db: &DatabaseConnection) -> Result<()> {
    use plain::{line, order};

    let Request { id, revision, number, customer_id, note, lines } = request;
    let db = db.begin().await?;
    let order = order::Entity::find_by_id(id).filter(order::Column::TenantId.eq(TENANT));
    let order = order.lock_exclusive().one(&db).await?.context("no such order")?;
    let customer =
        customer::Entity::find_by_id(customer_id).filter(customer::Column::TenantId.eq(TENANT));
    ensure!(order.revision == revision && customer.one(&db).await?.is_some());
    let stored = order.find_related(line::Entity).all(&db).await?;
    let line = |(id, item): (Option<i64>, String)| {
        let Some(id) = id else {
            return Ok(line::ActiveModel::builder().set_number(number).set_item(item));
        };
        let line = stored.iter().find(|it| it.id == id).context("no such line")?;
        let mut line = line::ActiveModel::from(line.clone()).into_ex();
        line.item.set_if_not_equals(item);
        Ok(line)
    };
    let mut order = order::ActiveModel::from(order).into_ex().set_revision(revision + 1);
    order.lines.replace_all(lines.into_iter().map(line).collect::<Result<Vec<_>>>()?);
    order.set_customer_id(customer_id).set_note(note).save(&db).await?;
    Ok(db.commit().await?)
}
