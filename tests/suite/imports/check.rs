//! The dry run.

use fastrand::Rng;

use super::{place, record};
use crate::{
    edits::{merged, replace_entries, stored_carts},
    entities::store::{self, cart, entry, label},
    harness::*,
};

run_on!(shared:
    one_bad_record_is_found_among_a_hundred_thousand,
    the_first_of_several_is_found_in_any_table,
    a_good_graph_passes_and_is_not_stored,
    edits_are_checked_in_the_callers_transaction,
    a_hook_that_refuses_is_found,
);
run_on!(servers: the_message_has_no_place_that_the_caller_cannot_see);
run_on!(postgres: a_deferred_constraint_is_checked);

async fn one_bad_record_is_found_among_a_hundred_thousand(t: &Test) -> Result<()> {
    store::create(t).await?;
    let bad = Rng::with_seed(t.engine as u64).usize(1..100_000);
    let code = |number| format!("c{}", if number == bad { number / 2 } else { number });
    let mut graph = Graph::new();
    graph.merge_all((0..100_000).map(|number| cart::new(&code(number), 0)), &t.db).await?;
    t.statements();
    let error = graph.check(&t.db).await.unwrap_err();
    let statements = t.statements().len();
    assert!(statements <= 5 * 17, "{statements} statements for 17 halvings");
    assert!(matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))), "{error}");
    assert_eq!(place::<()>(Err(error)), ("cart".into(), Some(bad)));
    assert_eq!(t.count("cart").await?, 0);
    Ok(())
}

async fn the_first_of_several_is_found_in_any_table(t: &Test) -> Result<()> {
    store::create(t).await?;
    for first in [0, 1, 17, 38] {
        let mut graph = Graph::new();
        // A save meets the bad cart before it meets any entry.
        for number in 0..40 {
            let mut cart = cart::new(&format!("c{number}"), 2);
            match number {
                39 => cart.code = Set("c0".into()),
                _ if number == first || number == 38 => cart.entries[1].place = Set(0),
                _ => {}
            }
            graph.merge(cart, &t.db).await?;
        }
        assert_eq!(place(graph.save(&t.db).await), ("cart".into(), None));
        assert_eq!(place(graph.check(&t.db).await), ("entry".into(), Some(first)));
    }
    Ok(())
}

async fn a_good_graph_passes_and_is_not_stored(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = super::importer();
    graph.check(&t.db).await?;
    graph.merge_all((0..10).map(record), &t.db).await?;
    graph.check(&t.db).await?;
    assert_eq!(t.count("cart").await?, 0);
    assert_eq!(graph.save(&t.db).await?.inserted(), 57);
    Ok(())
}

async fn edits_are_checked_in_the_callers_transaction(t: &Test) -> Result<()> {
    let mut carts = stored_carts(t, 9, 2).await?;
    let before = store::dump(t).await?;
    // Each new entry takes the place of one that must be deleted first.
    carts.iter_mut().for_each(|cart| replace_entries(cart, |entries| entries[1] = entry::new(1)));
    carts[6].code = Set("c8".into());
    let graph = merged(t, carts).await?;

    let transaction = t.db.begin().await?;
    label::new("own").save_graph(&transaction).await?;
    assert_eq!(place(graph.check(&transaction).await), ("cart".into(), Some(6)));
    transaction.commit().await?;
    assert_eq!((store::dump(t).await?, t.count("label").await?), (before, 2));
    Ok(())
}

entity! {
    #[key_table(custom_hooks)]
    picky "picky" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub number: i32,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn after_save<C: ConnectionTrait>(row: Model, _: &C, _: bool) -> Result<Model, DbErr> {
            if row.number == 13 { Err(DbErr::Custom("unlucky".into())) } else { Ok(row) }
        }
    }
}

async fn a_hook_that_refuses_is_found(t: &Test) -> Result<()> {
    tables!(t: picky);
    let graph = merged(t, (0..20).map(|n| picky::ActiveModel::builder().set_number(n))).await?;
    assert_fails!(graph.check(&t.db).await, Insert, "position 13", "unlucky");
    assert_eq!(t.count("picky").await?, 0);
    Ok(())
}

async fn the_message_has_no_place_that_the_caller_cannot_see(t: &Test) -> Result<()> {
    store::create(t).await?;
    let graph = merged(t, ["a", "b", "far too long a code"].map(|code| cart::new(code, 0))).await?;
    let (saved, checked) = (graph.save(&t.db).await.unwrap_err(), graph.check(&t.db).await);
    for message in [saved.to_string(), checked.clone().unwrap_err().to_string()] {
        assert!(message.contains("too long"), "{message}");
        assert!(!message.contains(" at line ") && !message.contains(" at row "), "{message}");
    }
    assert_eq!(place(checked), ("cart".into(), Some(2)));
    Ok(())
}

async fn a_deferred_constraint_is_checked(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql("ALTER TABLE label ADD UNIQUE (colour) DEFERRABLE INITIALLY DEFERRED").await?;
    let label = |(name, colour): (_, &str)| label::new(name).set_colour(Some(colour.into()));
    let labels = [("a", "red"), ("b", "blue"), ("c", "red"), ("d", "green")].map(label);
    assert_eq!(place(merged(t, labels).await?.check(&t.db).await), ("label".into(), Some(2)));
    Ok(())
}
