//! The rules of `docs/changes.md`, one by one.

use sea_orm_key_table::{Change, Changes};

use crate::{
    edits::{counts, merged, replace_entries, stored_carts},
    entities::{
        blog::{parents, post, writer},
        hooked::calls,
        library::{self, topic},
        store::{self, cart, entry, label},
    },
    harness::*,
};

run_on!(shared:
    a_skipped_row_has_no_write_and_no_hook,
    the_stored_row_decides_and_not_the_loaded_one,
    an_equal_upsert_is_not_read_again,
    each_change_has_its_position_its_columns_and_its_models,
    what_hooks_and_the_database_write_is_told_apart,
    a_foreign_key_that_the_save_itself_disturbs_is_not_skipped,
    two_saves_never_report_the_same_old_value,
);

fn describe(changes: &Changes) -> Vec<String> {
    let one = |change: &Change| {
        let columns = Vec::from_iter(change.columns().iter().map(|column| column.name)).join(",");
        format!("{} {:?} {} {columns}", change.position(), change.kind(), change.table())
    };
    changes.iter().map(one).collect()
}

async fn a_skipped_row_has_no_write_and_no_hook(t: &Test) -> Result<()> {
    library::create(t).await?;
    let new = |number: i64| topic::ActiveModel::builder().set_number(number).set_text("rust");
    merged(t, (1..=4).map(new)).await?.save(&t.db).await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    // The second round shows that `clear` keeps the setting.
    for changed in [2, 0] {
        calls();
        t.statements();
        for (id, text) in [(1, "rust"), (2, "Rust"), (3, "rust ")] {
            graph.merge(topic::Entity::reference(id).set_text(text), &t.db).await?;
        }
        let saved = graph.save(&t.db).await?;
        assert_eq!((counts(saved), saved.unchanged()), ([0, changed, 0], 3 - changed));
        assert_eq!(calls().len(), 2 * changed);
        assert_eq!(t.statements().iter().any(|sql| sql.starts_with("UPDATE")), changed > 0);
        graph.clear();
    }
    let texts = t.rows::<String>("SELECT text FROM topic ORDER BY id").await?;
    assert_eq!(texts, ["rust", "Rust", "rust ", "rust"]);

    graph.merge(topic::Entity::reference(9).set_text("rust"), &t.db).await?;
    assert_fails!(graph.save(&t.db).await, MissingRow);
    Ok(())
}

async fn the_stored_row_decides_and_not_the_loaded_one(t: &Test) -> Result<()> {
    let carts = stored_carts(t, 3, 0).await?;
    let [first, second] = [carts[0].clone().set_note("none"), carts[1].clone().set_note("theirs")];
    let mut graph = merged(t, [first, second]).await?;
    graph.skip_unchanged();
    t.sql("UPDATE cart SET note = 'theirs'").await?;
    let changes = graph.save_with_changes(&t.db).await?;
    assert_eq!(describe(&changes), ["0 Update cart note"]);
    assert_eq!(changes[0].columns()[0].before, Some("theirs".into()));
    assert_eq!(changes.saved().unchanged(), 1);
    assert_eq!(
        store::dump(t).await?,
        ["c0 none [] [old]", "c1 theirs [] [old]", "c2 theirs [] [old]"]
    );
    Ok(())
}

async fn an_equal_upsert_is_not_read_again(t: &Test) -> Result<()> {
    stored_carts(t, 3, 0).await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.upsert_by::<cart::Entity>([cart::Column::Code]);
    graph.merge_all(["c0", "c1"].map(|code| cart::new(code, 0).set_note("none")), &t.db).await?;
    t.statements();
    assert_eq!(graph.save(&t.db).await?.unchanged(), 2);
    assert_eq!(t.statements(), [""; 0]);

    graph.clear();
    let feed = [("c0", "none"), ("c1", "None"), ("c9", "none")];
    graph.merge_all(feed.map(|(code, note)| cart::new(code, 0).set_note(note)), &t.db).await?;
    // The look-up's values are not the old values of a change.
    t.sql("UPDATE cart SET note = 'theirs' WHERE code = 'c1'").await?;
    let changes = graph.save_with_changes(&t.db).await?;
    assert_eq!(describe(&changes), ["1 Update cart note", "2 Insert cart id,code,note"]);
    assert_eq!(changes[0].columns()[0].before, Some("theirs".into()));
    assert_eq!(
        store::dump(t).await?,
        ["c0 none [] [old]", "c1 None [] [old]", "c2 none [] [old]", "c9 none [] []"]
    );
    Ok(())
}

async fn each_change_has_its_position_its_columns_and_its_models(t: &Test) -> Result<()> {
    let mut carts = stored_carts(t, 4, 1).await?;
    let gone = replace_entries(&mut carts[0], |entries| entries.remove(0));
    carts[0].labels.replace_all([]);
    let edits = [carts[0].clone(), carts[1].clone().set_code("c1").set_note("secret")];
    let mut graph = merged(t, edits).await?;
    graph.merge(carts[2].clone().set_note("none"), &t.db).await?;
    graph.merge(label::new("new"), &t.db).await?;
    graph.merge(carts[3].clone().add_entry(entry::new(7)), &t.db).await?;
    graph.delete(entry::ActiveModel { id: Set(-1), ..Default::default() });
    let changes = graph.save_with_changes(&t.db).await?;
    let mut described = describe(&changes);
    described[..2].sort();
    assert_eq!(
        described,
        [
            "0 Delete cart_label cart_id,label_id",
            "0 Delete entry id,cart_id,place,quantity",
            "1 Update cart note",
            "3 Insert label id,name,colour",
            "4 Insert entry id,cart_id,place,quantity",
        ]
    );
    assert_eq!(counts(changes.saved()), [2, 2, 2]);

    let removed = changes.iter().find_map(Change::before::<entry::Entity>).unwrap();
    assert_eq!((removed.id, removed.quantity), (*gone.id.as_ref(), 1));
    let [_, _, update, label, entry] = &changes[..] else { unreachable!() };
    assert_eq!(update.key(), [Value::from(*carts[1].id.as_ref())]);
    let models = [update.before::<cart::Entity>(), update.after::<cart::Entity>()];
    assert_eq!(
        models.map(|cart| [&*cart.unwrap().code, &cart.unwrap().note]),
        [["c1", "none"], ["c1", "secret"]]
    );
    assert!(update.after::<label::Entity>().is_none() && label.before::<label::Entity>().is_none());
    // NULL is a value, and so is what the database has filled in.
    let colour = &label.columns()[2];
    assert_eq!((&colour.before, &colour.after), (&None, &Some(Value::String(None))));
    assert_eq!(entry.after::<entry::Entity>().unwrap().quantity, 1);

    let shown = format!("{changes:?} {:?}", update.columns());
    assert!(shown.contains("note") && !shown.contains("secret"), "{shown}");
    fn is_shared<T: Send + Sync>(_: &T) {}
    is_shared(&changes);
    assert_eq!(changes.into_iter().count(), 5);
    Ok(())
}

entity! {
    /// Its hook counts the updates of each row, and writes to the row 0.
    #[key_table(custom_hooks)]
    stamped "stamped" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub amount: i32,
        pub stamp: i32,
        pub parent_id: Option<i64>,
        #[sea_orm(self_ref, relation_enum = "Parent", from = "parent_id", to = "id", on_delete = "Cascade")]
        pub parent: BelongsTo<Option<Entity>>,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(mut self, db: &C, _: bool) -> Result<Self, DbErr> {
            db.execute_unprepared("UPDATE stamped SET stamp = stamp + 1 WHERE id = 0").await?;
            self.stamp = sea_orm::Set(7);
            Ok(self)
        }
    }
}

async fn what_hooks_and_the_database_write_is_told_apart(t: &Test) -> Result<()> {
    tables!(t: stamped);
    t.sql("INSERT INTO stamped VALUES (1, 0, 0, NULL), (2, 0, 0, NULL), (3, 0, 0, NULL), (4, 0, 0, 3), (9, 0, 0, NULL)").await?;
    t.sql("UPDATE stamped SET id = 0 WHERE id = 9").await?;
    let edits = [0, 5]
        .into_iter()
        .zip(1..)
        .map(|(amount, id)| stamped::Entity::reference(id).set_amount(amount));
    let mut graph = merged(t, edits).await?;
    graph.skip_unchanged();
    graph.delete(stamped::ActiveModel { id: Set(3), ..Default::default() });
    let changes = graph.save_with_changes(&t.db).await?;
    assert_eq!(
        describe(&changes),
        ["1 Update stamped amount,stamp", "2 Delete stamped id,amount,stamp,parent_id"]
    );
    let rows = t.rows::<(i64, i32)>("SELECT id, stamp FROM stamped ORDER BY id").await?;
    assert_eq!(rows, [(0, 1), (1, 0), (2, 7)]);

    // The hook writes to its own row, after that has been read for the comparison.
    graph.clear();
    graph.merge(stamped::Entity::reference(0).set_amount(1), &t.db).await?;
    let changes = graph.save_with_changes(&t.db).await?;
    assert_eq!(changes[0].before::<stamped::Entity>().unwrap().stamp, 2);
    Ok(())
}

async fn a_foreign_key_that_the_save_itself_disturbs_is_not_skipped(t: &Test) -> Result<()> {
    t.sql(
        "CREATE TABLE writer (id BIGINT PRIMARY KEY, name VARCHAR(20) NOT NULL);
         CREATE TABLE post (id BIGINT PRIMARY KEY, writer_id BIGINT, state VARCHAR(20) NOT NULL,
             FOREIGN KEY (writer_id) REFERENCES writer (id) ON DELETE SET NULL);
         INSERT INTO writer VALUES (1, 'ann'), (2, 'bob');
         INSERT INTO post VALUES (1, 1, ''), (2, 2, '')",
    )
    .await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.delete(writer::ActiveModel { id: Set(1), name: NotSet });
    graph.push(writer::ActiveModel { id: Set(1), name: Set("cy".into()) });
    graph.merge_all([1, 2].map(|id| post::Entity::reference(id).set_writer_id(id)), &t.db).await?;
    assert_eq!(graph.save(&t.db).await?.unchanged(), 1);
    assert_eq!(parents(t, "post").await?, [(1, Some(1)), (2, Some(2))]);
    Ok(())
}

async fn two_saves_never_report_the_same_old_value(t: &Test) -> Result<()> {
    let ids = Vec::from_iter(stored_carts(t, 2, 0).await?.iter().map(|cart| *cart.id.as_ref()));
    let mut writers = tokio::task::JoinSet::new();
    for writer in 0..3 {
        let (db, id) = (t.pool(1).await?, ids[0]);
        writers.spawn(t.keys.clone().scope(async move {
            let (mut graph, mut steps) = (Graph::new(), Vec::new());
            graph.upsert_by::<cart::Entity>([cart::Column::Code]);
            for round in 0..20 {
                let cart =
                    if round % 2 == 0 { cart::Entity::reference(id) } else { cart::new("c0", 0) };
                graph.merge(cart.set_note(format!("{writer}.{round}")), &db).await?;
                let changes = graph.save_with_changes(&db).await?;
                let carts =
                    [changes[0].before::<cart::Entity>(), changes[0].after::<cart::Entity>()];
                steps.push(carts.map(|cart| cart.unwrap().note.clone()).into());
                graph.clear();
            }
            Ok::<Vec<(String, String)>, Error>(steps)
        }));
    }
    let steps = writers.join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?.concat();
    let next = std::collections::HashMap::<_, _>::from_iter(steps);
    let chain = Vec::from_iter(std::iter::successors(next.get("none"), |note| next.get(*note)));
    assert_eq!(chain.len(), 60);
    assert_eq!(
        store::dump(t).await?,
        [format!("c0 {} [] [old]", chain[59]), "c1 none [] [old]".into()]
    );
    Ok(())
}
