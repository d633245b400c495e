//! Random graphs leave the same tables as row-by-row inserts.

use fastrand::Rng;
use sea_orm::{ActiveValue, DatabaseTransaction};

use crate::{
    entities::{
        loops::{follow, node, player, team},
        shop::{self, customer, line, order},
    },
    harness::*,
};

run_on!(all: random_graphs_equal_row_by_row_inserts);

#[derive(Clone, Debug)]
enum Row {
    Customer(customer::ActiveModel),
    Order(order::ActiveModel),
    Line(line::ActiveModel),
    Node(node::ActiveModel),
    Follow(follow::ActiveModel),
    Team(team::ActiveModel),
    Player(player::ActiveModel),
}

macro_rules! with_model {
    ($row:expr, |$model:ident| $body:expr) => {
        match $row {
            Row::Customer($model) => $body,
            Row::Order($model) => $body,
            Row::Line($model) => $body,
            Row::Node($model) => $body,
            Row::Follow($model) => $body,
            Row::Team($model) => $body,
            Row::Player($model) => $body,
        }
    };
}

fn maybe<T: Into<Value>>(random: &mut Rng, value: T) -> ActiveValue<T> {
    if random.bool() { Set(value) } else { NotSet }
}

/// Unset, NULL, or a link to one of the rows `1..=rows`.
fn link(random: &mut Rng, rows: i64) -> ActiveValue<Option<i64>> {
    match random.u8(..6) {
        0 => NotSet,
        1 => Set(None),
        _ => Set(Some(random.i64(1..=rows))),
    }
}

/// Rows with parents before children, but for the links of nodes and teams, which go anywhere.
fn random_rows(random: &mut Rng) -> Vec<Row> {
    let [customers, orders, lines, nodes, follows, teams, players] =
        [3, 8, 20, 25, 5, 6, 12].map(|most| random.i64(1..=most));
    let mut rows = Vec::new();
    for id in 1..=customers {
        rows.push(Row::Customer(customer::ActiveModel {
            id: Set(id),
            code: Set(format!("c{id}")),
        }));
    }
    for id in 1..=orders {
        let (buyer_id, payer_id) = (link(random, customers), link(random, customers));
        rows.push(Row::Order(order::ActiveModel {
            id: Set(id),
            buyer_id,
            payer_id,
            note: maybe(random, format!("o{id}")),
        }));
    }
    for id in 1..=lines {
        let (order_id, wrapping) =
            (Set(random.i64(1..=orders)), random.bool().then(|| "gift".to_owned()));
        rows.push(Row::Line(line::ActiveModel {
            id: Set(id),
            order_id,
            quantity: maybe(random, id as i32),
            wrapping: maybe(random, wrapping),
        }));
    }
    for id in 1..=nodes {
        rows.push(Row::Node(node::ActiveModel {
            id: Set(id),
            parent_id: link(random, nodes),
            label: maybe(random, format!("n{id}")),
        }));
    }
    for id in 1..=follows {
        let [follower_id, followed_id] = [(); 2].map(|()| Set(random.i64(1..=nodes)));
        rows.push(Row::Follow(follow::ActiveModel { id: Set(id), follower_id, followed_id }));
    }
    for id in 1..=teams {
        rows.push(Row::Team(team::ActiveModel { id: Set(id), captain_id: link(random, players) }));
    }
    for id in 1..=players {
        rows.push(Row::Player(player::ActiveModel {
            id: Set(id),
            team_id: Set(random.i64(1..=teams)),
            number: maybe(random, id as i32),
        }));
    }
    rows
}

/// What a careful user would do by hand: insert without the links that may point ahead, then set them.
async fn one_by_one(rows: &[Row], db: &DatabaseTransaction) -> Result<()> {
    for mut row in rows.iter().cloned() {
        match &mut row {
            Row::Node(node) => node.parent_id = NotSet,
            Row::Team(team) => team.captain_id = NotSet,
            _ => {}
        }
        with_model!(row, |model| model.insert(db).await.map(drop)?);
    }
    for row in rows.iter().cloned() {
        match row {
            Row::Node(node) => node.update(db).await.map(drop)?,
            Row::Team(team) => team.update(db).await.map(drop)?,
            _ => {}
        }
    }
    Ok(())
}

async fn dump_and_roll_back(db: DatabaseTransaction) -> Result<Vec<String>> {
    macro_rules! dump {
        ($($module:ident),+) => { vec![$(format!("{:?}", $module::Entity::find().order_by_id_asc().all(&db).await?)),+] };
    }
    let tables = dump!(customer, order, line, node, follow, team, player);
    db.rollback().await?;
    Ok(tables)
}

async fn random_graphs_equal_row_by_row_inserts(t: &Test) -> Result<()> {
    shop::create(t).await?;
    tables!(t: node, follow, team, player);
    for seed in 0..40 {
        let mut random = Rng::with_seed(seed);
        let mut rows = random_rows(&mut random);
        let transaction = t.db.begin().await?;
        one_by_one(&rows, &transaction).await?;
        let expected = dump_and_roll_back(transaction).await?;

        random.shuffle(&mut rows);
        let mut graph = Graph::new();
        rows.into_iter().for_each(|row| with_model!(row, |model| graph.push(model)));
        let transaction = t.db.begin().await?;
        graph.insert(&transaction).await?;
        assert_eq!(dump_and_roll_back(transaction).await?, expected, "seed {seed}");
    }
    Ok(())
}
