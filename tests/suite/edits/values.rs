//! An update of many rows stores what an UPDATE for each would.

use super::{merged, stored_carts};
use crate::{
    entities::{item, store::cart},
    graph::every_value::{cases, create, dump, every, row},
    harness::*,
};

run_on!(shared: every_variant_is_updated_as_by_itself, keys_of_bytes_and_of_huge_numbers, casts_and_composite_keys_of_text);
run_on!(servers: a_long_string_is_refused_not_cut);
run_on!(sqlite: a_view_is_updated_through_its_trigger);

async fn every_variant_is_updated_as_by_itself(t: &Test) -> Result<()> {
    create(t).await?;
    let mut graph = Graph::new();
    (1..=101).for_each(|n| graph.push(row(n.into(), n)));
    graph.insert(&t.db).await?;
    for (case, rows) in cases(1).into_iter().enumerate() {
        let (mut graph, reference) = (Graph::new(), t.db.begin().await?);
        for (row, id) in rows.into_iter().zip(1_i64..) {
            graph.update(row.clone());
            every::Entity::update_many()
                .set(row)
                .filter(every::Column::Id.eq(id))
                .exec(&reference)
                .await?;
        }
        let expected = dump(&reference).await?;
        reference.rollback().await?;
        let transaction = t.db.begin().await?;
        assert!(graph.save(&transaction).await?.statements() <= 3);
        for (found, expected) in dump(&transaction).await?.concat().iter().zip(&expected.concat()) {
            assert_eq!(found, expected, "case {case}");
        }
        transaction.rollback().await?;
    }
    Ok(())
}

entity! {
    #[key_table(assign = false)]
    rate "rate" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub currency: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub day: Date,
        #[sea_orm(save_as = "decimal")]
        pub amount: String,
        pub remark: String,
    }
}

async fn casts_and_composite_keys_of_text(t: &Test) -> Result<()> {
    let text = if t.backend == DbBackend::MySql { "LONGTEXT" } else { "TEXT" };
    t.sql(&format!("CREATE TABLE rate (currency VARCHAR(9), day DATE, amount TEXT, remark {text}, PRIMARY KEY (currency, day))")).await?;
    let day: Date = "2020-01-01".parse()?;
    let rate = |n: usize| rate::Entity::reference((format!("c{n}"), day));
    let new = (0..600).map(|n| rate(n).set_amount("0").set_remark("").reset_all());
    merged(t, new).await?.save(&t.db).await?;

    let mut graph = merged(t, (0..300).map(|n| rate(n).set_amount(format!("00{n}")))).await?;
    for (n, length) in [(300, 1), (301, 100_000), (302, 1_000_000)] {
        graph.merge(rate(n).set_remark("ü".repeat(length)), &t.db).await?;
    }
    (303..600).for_each(|n| graph.delete(rate::ActiveModel::from(rate(n))));
    assert_eq!(graph.save(&t.db).await?.deleted(), 297);
    let rows =
        t.rows::<(String, String, String)>("SELECT currency, amount, remark FROM rate").await?;
    assert_eq!(rows.iter().filter(|(currency, amount, _)| currency[1..] == **amount).count(), 300);
    assert_eq!(rows.iter().map(|(.., remark)| remark.chars().count()).sum::<usize>(), 1_100_001);
    Ok(())
}

async fn a_long_string_is_refused_not_cut(t: &Test) -> Result<()> {
    let carts = stored_carts(t, 40, 0).await?;
    for count in [1, 2, 40] {
        let renamed = carts[..count]
            .iter()
            .zip(0..)
            .map(|(cart, n)| cart.clone().set_code(format!("{n} is far too long")));
        assert_fails!(
            merged::<cart::ActiveModelEx>(t, renamed).await?.save(&t.db).await,
            Statement,
            "update \"cart\"",
            "too long"
        );
    }
    Ok(())
}

async fn a_view_is_updated_through_its_trigger(t: &Test) -> Result<()> {
    t.sql(
        "CREATE TABLE behind (id INTEGER PRIMARY KEY, label TEXT); INSERT INTO behind VALUES (1, ''), (2, '');
         CREATE VIEW item AS SELECT * FROM behind;
         CREATE TRIGGER store INSTEAD OF UPDATE ON item BEGIN UPDATE behind SET label = new.label WHERE id = old.id; END",
    )
    .await?;
    let labelled = |ids: [i64; 2]| ids.map(|id| item::Entity::reference(id).set_label("set"));
    assert_fails!(merged(t, labelled([1, 3])).await?.save(&t.db).await, MissingRow, "key 3");
    merged(t, labelled([1, 2])).await?.save(&t.db).await?;
    assert_eq!(t.rows::<String>("SELECT label FROM behind").await?, ["set"; 2]);
    Ok(())
}

entity! {
    #[key_table(assign = false)]
    token "token" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        pub name: String,
    }
}

entity! {
    #[key_table(assign = false)]
    grant "grant" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub token: Uuid,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i64,
        #[sea_orm(primary_key, auto_increment = false, column_type = "VarBinary(StringLen::N(8))")]
        pub salt: Vec<u8>,
        pub amount: i64,
    }
}

/// The UUIDs and bytes are no valid text, and a float cannot tell the numbers apart.
async fn keys_of_bytes_and_of_huge_numbers(t: &Test) -> Result<()> {
    tables!(t: token, grant);
    let uuid = |n: i64| Uuid::from_u128(u128::MAX - n as u128);
    let token =
        |n, name: &str| token::ActiveModel { id: Set(uuid(n)), name: Set(format!("{name}{n}")) };
    let grant = |n: i64, amount| grant::ActiveModel {
        token: Set(uuid(n % 2)),
        number: Set(i64::MAX - n),
        salt: Set(vec![255, 0, n as u8]),
        amount: Set(amount),
    };
    for count in [2, 17, 40] {
        let (transaction, mut graph) = (t.db.begin().await?, Graph::new());
        for n in 0..100 {
            graph.push(token(n, "old"));
            graph.push(grant(n, 0));
        }
        graph.save(&transaction).await?;
        graph.clear();
        for n in 0..count {
            graph.update(token(n, "new"));
            graph.update(grant(n, i64::MAX - n));
            graph.delete(token(99 - n, ""));
            graph.delete(grant(99 - n, 0));
        }
        let returned = graph.save_with_returning(&transaction).await?;
        assert_eq!(super::counts(returned.saved()), [0, 2 * count as usize, 2 * count as usize]);
        assert_eq!(returned.get::<token::Entity>(uuid(1)).unwrap().name, "new1");

        let mut grants = grant::Entity::find().all(&transaction).await?;
        grants.sort_by_key(|grant| i64::MAX - grant.number);
        let expected =
            (0..100 - count).map(|n| (i64::MAX - n, if n < count { i64::MAX - n } else { 0 }));
        assert!(
            grants.iter().map(|grant| (grant.number, grant.amount)).eq(expected),
            "{count} rows"
        );
        transaction.rollback().await?;
    }
    Ok(())
}
