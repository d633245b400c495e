//! Loaded orders, in each of which the header and five lines change, two lines go and two come.

use std::{collections::HashSet, time::Instant};

use anyhow::{Result, ensure};
use sea_orm::{
    ActiveValue::Set, DatabaseTransaction, DbBackend, TransactionTrait, entity::prelude::*,
};
use sea_orm_key_table::prelude::*;

use crate::{
    measure::{Report, Target, take_turns},
    orders::{State, check_and_clear, counted, guarded, keyed, unguarded, with_indexes},
    site::{ROWS_PER_STATEMENT, Site, among, insert_many, lock, select_all, statement},
};

const ORDERS: usize = 1000;

#[derive(Clone, Copy)]
enum Way {
    Graph,
    Returning,
    Changes,
    /// Each order also gets another customer.
    Guarded,
    Unguarded,
    NestedSave,
    ByHand,
}

pub async fn compare(site: &Site, report: &mut Report) -> Result<()> {
    with_indexes(site, race(site, report)).await
}

async fn race(site: &Site, report: &mut Report) -> Result<()> {
    let (rounds, most) =
        (report.rounds, if site.backend() == DbBackend::Sqlite { 1.4 } else { 1.2 });
    let turn = async |way| site.keys.scope(turn(way, site)).await;
    let [graph, by_hand] = take_turns(rounds, [Way::Graph, Way::ByHand], turn).await?;
    let [again, nested] =
        take_turns(report.few_rounds(), [Way::Graph, Way::NestedSave], turn).await?;
    let work = format!("1,000 edited orders, {}", site.engine);
    report.times(&work, "nested `save`, auto-increment", &again, &nested, Target::None);
    report.times(&work, "batched SQL by hand, ids known", &graph, &by_hand, Target::AtMost(most));
    let [guarded, plain] = take_turns(rounds, [Way::Guarded, Way::Unguarded], turn).await?;
    let work = format!("1,000 guarded edits with a customer, {}", site.engine);
    report.times(&work, "the same without guards", &guarded, &plain, Target::AtMost(1.25));
    let [changes, returning] =
        take_turns(report.few_rounds(), [Way::Changes, Way::Returning], turn).await?;
    let work = format!("1,000 edits by `save_with_changes`, {}", site.engine);
    report.times(&work, "`save_with_returning`", &changes, &returning, Target::None);
    Ok(())
}

/// Stores the orders in the tables of a module of `orders`, loads them, and edits them in memory.
macro_rules! edited {
    ($module:ident, $prefix:literal, $site:ident, |$lines:ident| $give_ids:expr) => {{
        let (mut orders, mut $lines) = (Vec::new(), Vec::new());
        for number in 0..ORDERS {
            let (mut order, id) = ($module::nested(number), Set(number as i64 + 1));
            let with_order = |line: $module::line::ActiveModelEx| $module::line::ActiveModel {
                order_id: id.clone(),
                ..line.into()
            };
            $lines.extend(order.lines.take().into_iter().map(with_order));
            orders.push($module::order::ActiveModel { id, ..order.into() });
        }
        $give_ids;
        insert_many(orders, &$site.db).await?;
        insert_many($lines, &$site.db).await?;
        $site.analyze(&[concat!($prefix, "_order"), concat!($prefix, "_line")]).await?;
        let loaded = $module::order::Entity::load().with($module::line::Entity);
        Vec::from_iter(loaded.all(&$site.db).await?.into_iter().map($module::edit))
    }};
}

async fn turn(way: Way, site: &Site) -> Result<f64> {
    let db = &site.db;
    let started;
    macro_rules! with_customers {
        ($module:ident) => {{
            let orders = edited!($module, "guarded", site, |lines| {
                $module::line::Entity::assign_ids(&mut lines, db).await?
            });
            let orders = orders.into_iter().zip(1..).map(|(order, id)| order.set_customer_id(id));
            let orders = orders.collect();
            started = Instant::now();
            merged(orders, db).await?.save(db).await?;
            "guarded"
        }};
    }
    let tables = match way {
        Way::Graph | Way::Returning | Way::Changes => {
            let orders = edited!(keyed, "keyed", site, |lines| keyed::line::Entity::assign_ids(
                &mut lines, db
            )
            .await?);
            started = Instant::now();
            let graph = merged(orders, db).await?;
            match way {
                Way::Returning => drop(graph.save_with_returning(db).await?),
                Way::Changes => drop(graph.save_with_changes(db).await?),
                _ => _ = graph.save(db).await?,
            }
            drop(graph);
            "keyed"
        }
        Way::Guarded => with_customers!(guarded),
        Way::Unguarded => with_customers!(unguarded),
        Way::NestedSave => {
            let orders = edited!(counted, "counted", site, |lines| {});
            started = Instant::now();
            let transaction = db.begin().await?;
            for order in orders {
                order.save(&transaction).await?;
            }
            transaction.commit().await?;
            "counted"
        }
        Way::ByHand => {
            let orders = edited!(keyed, "keyed", site, |lines| keyed::line::Entity::assign_ids(
                &mut lines, db
            )
            .await?);
            started = Instant::now();
            let transaction = db.begin().await?;
            by_hand(orders, &transaction).await?;
            transaction.commit().await?;
            "keyed"
        }
    };
    let time = started.elapsed();
    check_and_clear(tables, ORDERS, State::Edited, site).await?;
    Ok(time.as_secs_f64())
}

async fn merged(orders: Vec<impl SaveGraph>, db: &DatabaseConnection) -> Result<Graph> {
    let mut graph = Graph::new();
    for order in orders {
        graph.merge(order, db).await?;
    }
    Ok(graph)
}

/// It knows which columns change, and its new ids cost nothing. Beside a second writer it is as safe as a
/// graph: it locks the orders before it reads their lines, takes no other order's line, and locks in key order.
async fn by_hand(orders: Vec<keyed::order::ActiveModelEx>, db: &DatabaseTransaction) -> Result<()> {
    let (mut notes, mut items, mut new, mut kept) =
        (Vec::new(), Vec::new(), Vec::new(), HashSet::new());
    for mut order in orders {
        let order_id = *order.id.as_ref();
        for line in order.lines.take() {
            let Some(&id) = line.id.try_as_ref() else {
                let id = Set((1 << 40) + new.len() as i64);
                new.push(keyed::line::ActiveModel { id, order_id: Set(order_id), ..line.into() });
                continue;
            };
            kept.insert((id, order_id));
            if let Set(item) = line.item {
                items.push((id, item));
            }
        }
        notes.push((order_id, order.note.unwrap()));
    }
    let owners = Vec::from_iter(notes.iter().map(|&(id, _)| id));
    lock("keyed_order", owners.clone(), db).await?;
    let stored = among("SELECT id, order_id FROM keyed_line WHERE order_id", owners, db);
    let stored = select_all::<(i64, i64)>(stored, db).await?;
    let gone = Vec::from_iter(stored.iter().filter(|it| !kept.remove(it)).map(|&(id, _)| id));
    ensure!(kept.is_empty(), "a line is not in its order");
    lock("keyed_line", gone.iter().copied().chain(items.iter().map(|it| it.0)).collect(), db)
        .await?;
    for delete in among("DELETE FROM keyed_line WHERE id", gone, db) {
        db.execute_raw(delete).await?;
    }
    update("keyed_order", "note", notes, db).await?;
    update("keyed_line", "item", items, db).await?;
    if db.get_database_backend() != DbBackend::Postgres {
        return insert_many(new, db).await;
    }
    let columns = |line: keyed::line::ActiveModel| {
        (line.id.unwrap(), line.order_id.unwrap(), line.number.unwrap(), line.item.unwrap())
    };
    let (ids, orders, numbers, items): (Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
        new.into_iter().map(columns).collect();
    let sql = "INSERT INTO keyed_line SELECT unnest($1), unnest($2), unnest($3), unnest($4)";
    let arrays = [ids.into(), orders.into(), numbers.into(), items.into()];
    db.execute_raw(statement(sql, arrays, db)).await?;
    Ok(())
}

/// Sets `column` in each row to a value of its own.
async fn update(
    table: &str,
    column: &str,
    rows: Vec<(i64, String)>,
    db: &DatabaseTransaction,
) -> Result<()> {
    let from = |given: &str| {
        format!("UPDATE {table} SET {column} = column2 FROM {given} WHERE id = column1")
    };
    if db.get_database_backend() == DbBackend::Postgres {
        let (ids, values): (Vec<_>, Vec<_>) = rows.into_iter().unzip();
        let sql = from("(SELECT unnest($1) AS column1, unnest($2) AS column2) given");
        db.execute_raw(statement(sql, [ids.into(), values.into()], db)).await?;
        return Ok(());
    }
    let mut rows = rows.into_iter();
    while rows.len() > 0 {
        let more = rows.len().min(ROWS_PER_STATEMENT) - 1;
        let sql = match db.get_database_backend() {
            DbBackend::MySql => format!(
                "UPDATE (SELECT ? AS column1, ? AS column2{}) given \
                 STRAIGHT_JOIN {table} ON id = column1 SET {column} = column2",
                " UNION ALL SELECT ?, ?".repeat(more)
            ),
            _ => from(&format!("(VALUES (?, ?){})", ", (?, ?)".repeat(more))),
        };
        let values = rows.by_ref().take(more + 1).flat_map(|(id, value)| [id.into(), value.into()]);
        db.execute_raw(statement(sql, values, db)).await?;
    }
    Ok(())
}
