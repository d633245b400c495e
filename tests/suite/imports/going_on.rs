//! What ends an import, and what it goes on past.

use fastrand::Rng;
use sea_orm_key_table::{Imported, Violation};
use sea_orm_key_table_testbed::drop_after;
use tokio::task::JoinSet;

use super::{importer, record};
use crate::{
    entities::store::{self, cart, entry, label},
    harness::*,
};

run_on!(shared:
    a_clean_feed_sends_what_a_merge_and_a_save_send,
    bad_records_are_named_and_the_graphs_own_rows_stay,
    a_feed_that_is_all_refused_fails_from_a_hundred_on,
    a_fault_that_is_no_records_ends_the_import,
    a_dropped_import_stores_all_or_nothing,
    six_importers_refuse_no_record,
    a_trigger_refuses_its_record,
);
run_on!(mysql: a_natural_key_outside_the_character_set_refuses_its_record);
run_on!(servers: a_child_that_another_writer_has_added_refuses_no_record);

fn bad(number: usize) -> cart::ActiveModelEx {
    record(number).add_entry(entry::Entity::reference(-1).set_quantity(2))
}

fn refused(imported: &Imported<cart::Entity>) -> Vec<usize> {
    imported.records().iter().filter_map(|it| it.as_ref().err()?.position()).collect()
}

async fn a_clean_feed_sends_what_a_merge_and_a_save_send(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = importer();
    _ = graph.import((0..300).map(record), &t.db).await?;
    let of_rows = |sent: Vec<String>| {
        sent.iter().filter(|sql| !sql.contains("keys") && !sql.contains("pg_")).count()
    };

    t.statements();
    graph.merge_all((200..400).map(record), &t.db).await?;
    graph.save(&t.db).await?;
    let by_save = of_rows(t.statements());
    let imported = graph.import((300..500).map(record), &t.db).await?;
    assert!(of_rows(t.statements()) <= by_save);
    assert_eq!((refused(&imported), imported.saved().inserted()), (vec![], 500));
    assert!(graph.import(Vec::<cart::ActiveModelEx>::new(), &t.db).await?.records().is_empty());
    Ok(())
}

async fn bad_records_are_named_and_the_graphs_own_rows_stay(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = importer();
    graph.merge(cart::new("own", 0), &t.db).await?;
    let records = (0..600).map(|it| if it % 200 == 199 { bad(it) } else { record(it) });
    let imported = graph.import(records, &t.db).await?;
    assert_eq!(refused(&imported), [199, 399, 599]);
    assert_eq!((t.count("cart").await?, t.count("entry").await?), (597, 1194));
    let stored = cart::Entity::find_by_id(imported.records()[200].clone()?).one(&t.db).await?;
    assert_eq!((&*stored.unwrap().code, graph.len()), ("c200", 1));
    Ok(())
}

async fn a_feed_that_is_all_refused_fails_from_a_hundred_on(t: &Test) -> Result<()> {
    store::create(t).await?;
    assert_eq!(refused(&importer().import((0..99).map(bad), &t.db).await?).len(), 99);
    assert_fails!(importer().import((0..100).map(bad), &t.db).await, MissingRow, "position 0");
    Ok(())
}

async fn a_fault_that_is_no_records_ends_the_import(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql("DROP TABLE cart_label").await?;
    let records = || {
        [
            cart::new("a", 1),
            cart::new("b", 1).add_entry(entry::Entity::reference(-1).set_quantity(2)),
            record(1),
        ]
    };
    assert!(importer().import(records(), &t.db).await.is_err());
    let transaction = t.db.begin().await?;
    label::new("mine").save_graph(&transaction).await?;
    assert!(!importer().import(records(), &transaction).await.unwrap_err().transaction_is_lost());
    transaction.commit().await?;
    assert_eq!((t.count("cart").await?, t.count("label").await?), (0, 1));
    Ok(())
}

async fn a_dropped_import_stores_all_or_nothing(t: &Test) -> Result<()> {
    store::create(t).await?;
    let records = || [cart::new("a", 1), bad(1), cart::new("b", 0)];
    for is_in_a_transaction in [false, true] {
        for polls in 0.. {
            t.sql("DELETE FROM entry; DELETE FROM cart; DELETE FROM label").await?;
            let graph = importer();
            let imported = if is_in_a_transaction {
                let transaction = t.db.begin().await?;
                label::new("mine").save_graph(&transaction).await?;
                let imported = drop_after(polls, graph.import(records(), &transaction)).await;
                transaction.commit().await?;
                imported
            } else {
                drop_after(polls, graph.import(records(), &t.db)).await
            };
            let counts = "SELECT (SELECT COUNT(*) FROM cart), (SELECT COUNT(*) FROM entry), (SELECT COUNT(*) FROM label)";
            let (carts, entries, labels) = t.rows::<(i64, i64, i64)>(counts).await?[0];
            assert_eq!(labels, i64::from(is_in_a_transaction), "after {polls} polls");
            assert!(
                (carts, entries) == (2, 1) || (carts, entries, imported.is_none()) == (0, 0, true),
                "after {polls} polls"
            );
            if imported.transpose()?.is_some() {
                break;
            }
        }
    }
    Ok(())
}

async fn six_importers_refuse_no_record(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut importers = JoinSet::new();
    for seed in 0..6 {
        let mut numbers = Vec::from_iter(0..300);
        Rng::with_seed(seed).shuffle(&mut numbers);
        let (db, graph) = (t.pool(1).await?, importer());
        importers.spawn(KeyTable::connect(&db).await?.scope(async move {
            for chunk in numbers.chunks(100) {
                let records = chunk
                    .iter()
                    .map(|&it| record(it).add_label(label::new(&format!("m{}", it / 3))));
                let imported = graph.import(records, &db).await?;
                assert_eq!(
                    imported
                        .records()
                        .iter()
                        .find_map(|it| it.as_ref().err())
                        .map(Error::to_string),
                    None
                );
            }
            Ok::<_, Error>(())
        }));
    }
    importers.join_all().await.into_iter().collect::<Result<(), _>>()?;
    for (table, count) in [("cart", 300), ("entry", 600), ("label", 107), ("cart_label", 900)] {
        assert_eq!(t.count(table).await?, count, "{table}");
    }
    Ok(())
}

async fn a_trigger_refuses_its_record(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql(match t.backend {
        DbBackend::Postgres => {
            "CREATE FUNCTION veto() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE insufficient_privilege; END $$;
             CREATE TRIGGER veto BEFORE INSERT ON cart FOR EACH ROW WHEN (NEW.code = 'c1') EXECUTE FUNCTION veto()"
        }
        DbBackend::MySql => {
            "CREATE TRIGGER veto BEFORE INSERT ON cart FOR EACH ROW IF NEW.code = 'c1' THEN SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 30001; END IF"
        }
        _ => "CREATE TRIGGER veto BEFORE INSERT ON cart WHEN NEW.code = 'c1' BEGIN SELECT RAISE(ABORT, 'no'); END",
    })
    .await?;
    let imported = importer().import((0..3).map(record), &t.db).await?;
    assert_eq!((refused(&imported), t.count("cart").await?), (vec![1], 2));
    assert_eq!(imported.records()[1].as_ref().unwrap_err().violation(), None::<Violation>);
    Ok(())
}

async fn a_natural_key_outside_the_character_set_refuses_its_record(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql("ALTER TABLE label CONVERT TO CHARACTER SET latin1").await?;
    let tagged = |number| record(number).add_label(label::new("乐"));
    let imported = importer().import([record(0), tagged(1), record(2)], &t.db).await?;
    assert_eq!((refused(&imported), t.count("cart").await?), (vec![1], 2));
    Ok(())
}

async fn a_child_that_another_writer_has_added_refuses_no_record(t: &Test) -> Result<()> {
    store::create(t).await?;
    let id = cart::new("a", 0).save_graph(&t.db).await?.id.unwrap();
    let filled = |quantity| {
        let mut cart = cart::Entity::reference(id);
        cart.entries.replace_all([entry::new(0).set_quantity(quantity)]);
        cart
    };
    let transaction = t.db.begin().await?;
    entry::Entity::find().all(&transaction).await?;
    filled(1).save_graph(&t.db).await?;
    assert_eq!(refused(&Graph::new().import([filled(2)], &transaction).await?), [0; 0]);
    transaction.commit().await?;
    assert_eq!(store::dump(t).await?, ["a none [0×2] []"]);
    Ok(())
}
