//! `reuse_by`, `upsert_by`, `merge_all` and `clear`.

use super::{importer, record};
use crate::{
    edits::counts,
    entities::store::{self, cart, entry, label},
    harness::*,
};

run_on!(all: a_feed_imported_twice_adds_no_row);
run_on!(shared:
    an_overlap_updates_only_the_columns_that_it_sets,
    a_matched_parent_follows_the_rules_of_merge,
    a_reused_row_is_left_as_it_is,
    equal_new_rows_are_one_row,
    rows_that_are_matched_out_of_order_are_one_row,
    upserts_that_disagree_through_a_relation_are_refused,
    a_null_matches_nothing,
    the_database_decides_what_is_equal,
    a_value_is_never_cut_or_read_as_sql,
    a_lost_race_is_a_unique_violation,
    a_path_of_natural_keys_is_matched_level_by_level,
    a_key_of_its_own_can_be_the_natural_key,
);

async fn a_feed_imported_twice_adds_no_row(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = importer();
    let ids = graph.merge_all((0..1000).map(record), &t.db).await?;
    assert_eq!(counts(graph.save(&t.db).await?), [5007, 0, 0]);
    let stored = store::dump(t).await?;
    assert_eq!(stored[6], "c6 none [0×1 1×1] [l0 l6]");

    graph.clear();
    assert!(graph.is_empty());
    t.statements();
    assert_eq!(graph.merge_all((0..1000).map(record), &t.db).await?, ids);
    assert_eq!(counts(graph.save(&t.db).await?), [0, 0, 0]);
    let statements = t.statements();
    assert!(statements.len() <= 10, "{statements:#?}");
    assert_eq!(store::dump(t).await?, stored);
    Ok(())
}

async fn an_overlap_updates_only_the_columns_that_it_sets(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = importer();
    let first = graph.merge_all((0..100).map(|n| record(n).set_note("first")), &t.db).await?;
    graph.save(&t.db).await?;
    graph.clear();

    let changed = |number| {
        let mut cart = record(number);
        cart.entries[1].quantity = Set(9);
        cart
    };
    let second = graph.merge_all((50..150).map(changed), &t.db).await?;
    assert_eq!(second[..50], first[50..]);
    assert_eq!(counts(graph.save(&t.db).await?), [250, 50, 0]);
    let stored = store::dump(t).await?;
    assert_eq!(stored[49], "c49 first [0×1 1×1] [l0 l1]");
    assert_eq!(stored[50], "c50 first [0×1 1×9] [l1 l2]");
    assert_eq!(stored[100], "c100 none [0×1 1×9] [l2 l3]");
    Ok(())
}

async fn a_matched_parent_follows_the_rules_of_merge(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = importer();
    graph.merge_all([record(0), record(1)], &t.db).await?;
    graph.save(&t.db).await?;
    let entries = t.rows::<i64>("SELECT id FROM entry WHERE place = 1 ORDER BY id").await?;
    graph.clear();

    let mut replaced = cart::new("c0", 0);
    replaced.entries.replace_all([entry::new(1), entry::new(5)]);
    replaced.labels.replace_all([label::new("l1"), label::new("l2")]);
    let appended = cart::new("c1", 0).add_entry(entry::new(5)).add_label(label::new("l0"));
    graph.merge_all([replaced, appended], &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(
        store::dump(t).await?,
        ["c0 none [1×1 5×1] [l1 l2]", "c1 none [0×1 1×1 5×1] [l0 l1 l2]"]
    );
    assert_eq!(t.rows::<i64>("SELECT id FROM entry WHERE place = 1 ORDER BY id").await?, entries);
    Ok(())
}

async fn a_reused_row_is_left_as_it_is(t: &Test) -> Result<()> {
    store::create(t).await?;
    let coloured = |colour: &str| label::new("sale").set_colour(Some(colour.to_owned()));
    let stored = coloured("red").save_graph(&t.db).await?;
    let mut graph = importer();
    assert_eq!(Unchanged(graph.merge(coloured("blue"), &t.db).await?), stored.id);
    assert_eq!(graph.save(&t.db).await?.statements(), 0);
    assert_eq!(t.rows::<String>("SELECT colour FROM label").await?, ["red"]);
    Ok(())
}

async fn equal_new_rows_are_one_row(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = importer();
    let ids = graph.merge_all([record(0), record(0).set_note("second")], &t.db).await?;
    let later = graph.merge(cart::new("c0", 3), &t.db).await?;
    assert_eq!(ids, [later; 2]);
    graph.save(&t.db).await?;
    assert_eq!(store::dump(t).await?, ["c0 second [0×1 1×1 2×1] [l0 l1]"]);
    Ok(())
}

async fn rows_that_are_matched_out_of_order_are_one_row(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql("INSERT INTO cart (id, code) VALUES (900, 'stored')").await?;
    // The first must wait for its cart to be matched, and the second need not.
    let entries = [
        entry::new(1).set_cart(cart::new("stored", 0)),
        entry::new(1).set_cart_id(900).set_quantity(4),
    ];
    let mut graph = importer();
    let ids = graph.merge_all(entries, &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!((ids[0], store::dump(t).await?), (ids[1], vec!["stored none [1×4] []".into()]));
    Ok(())
}

async fn upserts_that_disagree_through_a_relation_are_refused(t: &Test) -> Result<()> {
    crate::edits::stored_carts(t, 2, 0).await?;
    t.sql("INSERT INTO entry (id, cart_id, place) VALUES (900, 1, 7)").await?;
    let mut graph = importer();
    graph.upsert_by::<entry::Entity>([entry::Column::Place]);
    let entries = ["c0", "c1"].map(|code| entry::new(7).set_cart(cart::new(code, 0)));
    assert_fails!(
        graph.merge_all(entries, &t.db).await,
        DuplicateKey,
        "`cart_id` different values"
    );
    Ok(())
}

async fn a_null_matches_nothing(t: &Test) -> Result<()> {
    store::create(t).await?;
    let plain = |name| label::new(name).set_colour(None);
    plain("stored").save_graph(&t.db).await?;
    let mut graph = Graph::new();
    graph.reuse_by::<label::Entity>([label::Column::Colour]);
    graph.merge_all([plain("a"), plain("b")], &t.db).await?;
    assert_eq!(graph.save(&t.db).await?.inserted(), 2);
    Ok(())
}

async fn the_database_decides_what_is_equal(t: &Test) -> Result<()> {
    store::create(t).await?;
    let stored = label::new("Rust").save_graph(&t.db).await?.id;
    // One row alone and many rows take different statements.
    for others in [0, 40] {
        let names = ["rust".to_owned()].into_iter().chain((0..others).map(|n| n.to_string()));
        let ids = importer().merge_all(names.map(|name| label::new(&name)), &t.db).await?;
        assert_eq!(Unchanged(ids[0]) == stored, t.backend == DbBackend::MySql);
    }
    Ok(())
}

async fn a_value_is_never_cut_or_read_as_sql(t: &Test) -> Result<()> {
    store::create(t).await?;
    let (full, odd) = ("twelve chars", r"'); ? $1 \ 订");
    let mut graph = importer();
    let stored = graph.merge_all([cart::new(full, 0), cart::new(odd, 0)], &t.db).await?;
    graph.save(&t.db).await?;
    // The last is as long as the stored one to a length that has only 16 bits.
    for excess in [1, 300, 20_000, 65_536] {
        let codes = [odd, &(full.to_owned() + &"x".repeat(excess))];
        let ids = importer().merge_all(codes.map(|code| cart::new(code, 0)), &t.db).await?;
        assert!(ids[0] == stored[1] && !stored.contains(&ids[1]), "{excess} too many");
    }
    Ok(())
}

async fn a_lost_race_is_a_unique_violation(t: &Test) -> Result<()> {
    store::create(t).await?;
    let (mut winner, mut loser) = (importer(), importer());
    let id = winner.merge(record(0), &t.db).await?;
    loser.merge_all([record(0), record(1)], &t.db).await?;
    winner.save(&t.db).await?;
    let error = loser.save(&t.db).await.unwrap_err();
    assert!(matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))), "{error}");

    loser.clear();
    assert_eq!(loser.merge_all([record(0), record(1)], &t.db).await?[0], id);
    loser.save(&t.db).await?;
    assert_eq!((t.count("cart").await?, t.count("label").await?), (2, 3));
    Ok(())
}

entity! {
    #[key_table]
    folder "folder" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub parent_id: Option<i64>,
        pub name: String,
        #[sea_orm(self_ref, relation_enum = "Parent", from = "parent_id", to = "id")]
        pub parent: BelongsTo<Option<Entity>>,
    }
}

async fn a_path_of_natural_keys_is_matched_level_by_level(t: &Test) -> Result<()> {
    tables!(t: folder);
    let root = folder::ActiveModel::builder().set_name("/").save_graph(&t.db).await?;
    let path = |path: &str| {
        path.split('/').fold(root.clone(), |parent, name| {
            folder::ActiveModel::builder().set_name(name).set_parent(parent)
        })
    };
    let mut graph = Graph::new();
    graph.reuse_by::<folder::Entity>([folder::Column::ParentId, folder::Column::Name]);
    let first = graph.merge_all(["a/b/c", "a/b/d", "b/b"].map(path), &t.db).await?;
    assert_eq!(graph.save(&t.db).await?.inserted(), 6);
    graph.clear();
    let second = graph.merge_all(["b/b", "a/b/d", "a/c/d"].map(path), &t.db).await?;
    assert_eq!(second[..2], [first[2], first[1]]);
    assert_eq!(counts(graph.save(&t.db).await?), [2, 0, 0]);
    Ok(())
}

entity! {
    #[key_table(assign = false)]
    country "country" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub name: String,
    }
}

async fn a_key_of_its_own_can_be_the_natural_key(t: &Test) -> Result<()> {
    tables!(t: country);
    let country = |code, name| country::ActiveModel::builder().set_code(code).set_name(name);
    country("cz", "Czech Republic").save_graph(&t.db).await?;
    let mut graph = Graph::new();
    graph.upsert_by::<country::Entity>([country::Column::Code]);
    let ids = graph.merge_all([country("cz", "Czechia"), country("fi", "Finland")], &t.db).await?;
    assert_eq!(ids, ["cz", "fi"]);
    assert_eq!(counts(graph.save(&t.db).await?), [1, 1, 0]);
    let names = t.rows::<String>("SELECT name FROM country ORDER BY code").await?;
    assert_eq!(names, ["Czechia", "Finland"]);
    Ok(())
}
