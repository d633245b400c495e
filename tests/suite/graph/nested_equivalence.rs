//! Random nested models leave the same tables as SeaORM's own nested inserts.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::{
    entities::{
        loops::{follow, node},
        shop::{self, *},
    },
    harness::*,
};

run_on!(all: random_nested_models_equal_sea_orms_inserts);

/// Makes the same models for the same seed. Rows with an id under 4 are stored.
struct Maker {
    random: Rng,
    next_id: i64,
    /// The new tags that have been mentioned.
    tags: BTreeSet<i32>,
}

impl Maker {
    fn id(&mut self) -> i64 {
        self.next_id += 1;
        self.next_id
    }

    fn tag(&mut self, id: i32) -> tag::ActiveModelEx {
        let is_new = id > 3 && self.tags.insert(id);
        let id = if is_new { Set(id) } else { Unchanged(id) };
        tag::ActiveModel { id, label: if is_new { Set("new".into()) } else { NotSet } }.into_ex()
    }

    fn customer(&mut self) -> customer::ActiveModelEx {
        let id = self.id();
        let mut customer = match self.random.i64(1..7) {
            id @ ..4 => {
                customer::Model { id, code: format!("c{id}") }.into_active_model().into_ex()
            }
            _ => customer::ActiveModel::builder().set_id(id).set_code(format!("c{id}")),
        };
        // SeaORM passes over a stored parent in which nothing is set.
        if self.random.bool() {
            customer.coupons.push(coupon::ActiveModel::builder().set_id(id as i32));
        }
        customer
    }

    fn order(&mut self) -> order::ActiveModelEx {
        let mut order = order::ActiveModel::builder().set_id(self.id());
        if self.random.u8(..4) == 0 {
            order.id = Unchanged(self.random.i64(1..4));
        } else {
            if self.random.bool() {
                order = order.set_buyer(self.customer()).set_note("noted");
            }
            if self.random.bool() {
                order = order.set_payer(self.customer());
            }
            if self.random.bool() {
                order = order.set_receipt(receipt::ActiveModel::builder().set_total(5));
            }
        }
        for _ in 0..self.random.usize(..8) {
            let mut line = line::ActiveModel::builder()
                .set_id(self.id())
                .set_quantity(self.random.i32(..9).max(0));
            if self.random.bool() {
                line = line.set_wrapping(self.random.bool().then(|| "gift".to_owned()));
            }
            order.lines.push(line);
        }
        if self.random.bool() {
            order.attachments.push(
                attachment::ActiveModel::builder().set_id(Uuid::from_u128(self.id() as u128)),
            );
        }
        for id in self.random.choose_multiple(1..9, 3) {
            order.tags.push(self.tag(id));
        }
        order
    }

    fn node(&mut self, depth: u8) -> node::ActiveModelEx {
        let mut node = node::ActiveModel::builder().set_id(self.id());
        if self.random.bool() {
            node = node.set_label("named");
        }
        for _ in 0..self.random.u8(..=depth) {
            let other = self.node(depth - 1);
            match self.random.u8(..4) {
                0 => node.followed.push(other),
                1 => node.followers.push(other),
                2 => node
                    .followed
                    .push(node::ActiveModel::builder().set_id(self.id()).set_parent(other)),
                _ => node.children.push(other),
            };
        }
        node
    }
}

/// Lines get a default that is an expression, and a trigger that looks at their order.
async fn create(t: &Test) -> Result<()> {
    shop::create(t).await?;
    tables!(t: node, follow);
    let default =
        if t.backend == DbBackend::MySql { "CONCAT('for ', quantity)" } else { "'for ' || 'all'" };
    t.sql(&format!(
        r#"DROP TABLE line; CREATE TABLE audit (line_id BIGINT, note TEXT);
        CREATE TABLE line (id BIGINT PRIMARY KEY, order_id BIGINT NOT NULL, quantity INT NOT NULL,
            wrapping VARCHAR(20) DEFAULT ({default}), FOREIGN KEY (order_id) REFERENCES "order" (id))"#
    ))
    .await?;
    let audit = r#"INSERT INTO audit SELECT new.id, note FROM "order" WHERE id = new.order_id"#;
    let trigger = "CREATE TRIGGER audit BEFORE INSERT ON line FOR EACH ROW";
    t.sql(&match t.backend {
        DbBackend::Postgres => format!("CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN {audit}; RETURN new; END $$; {trigger} EXECUTE FUNCTION audit()"),
        _ => format!("{trigger} BEGIN {audit}; END"),
    })
    .await
}

/// Gives all rows, and leaves those that every round starts with.
async fn dump_and_reset(t: &Test) -> Result<Vec<String>> {
    macro_rules! dump {
        ($($module:ident),+) => { vec![$(format!("{:?}", $module::Entity::find().order_by_id_asc().all(&t.db).await?)),+] };
    }
    let mut tables =
        dump!(customer, coupon, order, line, receipt, attachment, tag, order_tag, node);
    tables.push(format!(
        "{:?}",
        t.rows::<(i64, i64)>("SELECT follower_id, followed_id FROM follow ORDER BY 1, 2").await?
    ));
    tables.push(format!("{:?}", t.rows::<(i64, String)>("SELECT * FROM audit ORDER BY 1").await?));
    let tables_to_empty = [
        "audit",
        "follow",
        "node",
        "order_tag",
        "tag",
        "attachment",
        "receipt",
        "line",
        "order",
        "coupon",
        "customer",
    ];
    let deletes = tables_to_empty.map(|table| format!(r#"DELETE FROM "{table}";"#)).concat();
    t.sql(&format!(
        r#"BEGIN; UPDATE node SET parent_id = NULL; {deletes}
        INSERT INTO customer VALUES (1, 'c1'), (2, 'c2'), (3, 'c3');
        INSERT INTO tag VALUES (1, 'old'), (2, 'old'), (3, 'old');
        INSERT INTO "order" (id) VALUES (1), (2), (3);
        INSERT INTO order_tag VALUES (1, 1), (1, 2), (2, 2); COMMIT"#
    ))
    .await?;
    Ok(tables)
}

async fn random_nested_models_equal_sea_orms_inserts(t: &Test) -> Result<()> {
    create(t).await?;
    dump_and_reset(t).await?;
    for seed in 0..12 {
        let mut maker = Maker { random: Rng::with_seed(seed), next_id: 10, tags: BTreeSet::new() };
        let orders: Vec<_> = (0..6).map(|_| maker.order()).collect();
        let node = maker.node(3);

        let transaction = t.db.begin().await?;
        for order in orders.clone() {
            Box::pin(order.action(sea_orm::ActiveModelAction::Insert, &transaction)).await?;
        }
        Box::pin(node.clone().insert(&transaction)).await?;
        transaction.commit().await?;
        let expected = dump_and_reset(t).await?;

        let mut graph = Graph::new();
        for order in orders {
            graph.add(order, &t.db).await?;
        }
        graph.add(node, &t.db).await?;
        graph.insert(&t.db).await?;
        assert_eq!(dump_and_reset(t).await?, expected, "seed {seed}");
        graph.insert_at_once(&t.db).await?;
        assert_eq!(dump_and_reset(t).await?, expected, "seed {seed}, at once");
    }
    Ok(())
}
