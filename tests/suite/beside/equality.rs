//! The database says which values are equal, not Rust.

use super::case_blind;
use crate::{edits::merged, harness::*};

run_on!(shared:
    a_child_that_is_spelt_otherwise_is_kept,
    a_row_is_not_deleted_under_another_spelling,
    a_child_with_a_set_key_is_not_replaced,
    a_natural_key_is_compared_as_its_column_is,
);
run_on!(mysql: a_character_that_the_column_lacks_matches_nothing);

entity! {
    #[key_table(assign = false)]
    rack "rack" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        #[sea_orm(has_many)]
        pub bins: HasMany<super::bin::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    bin "bin" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub rack_code: String,
        pub note: Option<String>,
        #[sea_orm(belongs_to, from = "rack_code", to = "code")]
        pub rack: BelongsTo<super::rack::Entity>,
    }
}

/// Stores the racks `r1` and `r2`, and in the first the bins `a?` and `k1`.
async fn fill(t: &Test, text: &str) -> Result<()> {
    t.sql(&format!(
        "CREATE TABLE rack (code {text} PRIMARY KEY);
         CREATE TABLE bin (code {text} PRIMARY KEY, rack_code {text} NOT NULL, note TEXT,
             FOREIGN KEY (rack_code) REFERENCES rack (code) ON DELETE CASCADE);
         INSERT INTO rack VALUES ('r1'), ('r2');
         INSERT INTO bin VALUES ('a?', 'r1', 'old'), ('k1', 'r1', 'old')"
    ))
    .await
}

async fn bins(t: &Test) -> Result<Vec<String>> {
    let describe = |bin: bin::Model| {
        format!("{} {} {}", bin.code.trim(), bin.rack_code.trim(), bin.note.unwrap_or_default())
    };
    let mut bins = Vec::from_iter(bin::Entity::find().all(&t.db).await?.into_iter().map(describe));
    bins.sort();
    Ok(bins)
}

fn rack_of(code: &str, bins: impl IntoIterator<Item = bin::ActiveModelEx>) -> rack::ActiveModelEx {
    let mut rack = rack::Entity::reference(code.into());
    rack.bins.replace_all(bins);
    rack
}

async fn a_child_that_is_spelt_otherwise_is_kept(t: &Test) -> Result<()> {
    fill(t, case_blind(t).await?).await?;
    let shouted = bin::Entity::reference("K1".into());
    let loaded = bin::ActiveModelEx { rack_code: Unchanged("r1".into()), ..shouted.clone() };
    for listed in [loaded, shouted.clone()] {
        rack_of("r1", [listed]).save_graph(&t.db).await?;
        assert_eq!(bins(t).await?, ["k1 r1 old"]);
    }
    merged(t, [rack_of("R1", []), rack_of("r2", [shouted])]).await?.save(&t.db).await?;
    assert_eq!(bins(t).await?, ["k1 r2 old"]);
    Ok(())
}

async fn a_row_is_not_deleted_under_another_spelling(t: &Test) -> Result<()> {
    fill(t, case_blind(t).await?).await?;
    let mut updated =
        merged(t, [bin::Entity::reference("K1".into()).set_note("new".to_owned())]).await?;
    updated.merge(rack::ActiveModel::builder().set_code("r3"), &t.db).await?;
    updated.delete(bin::ActiveModel::from(bin::Entity::reference("k1".into())));
    let mut pointed_at =
        merged(t, [bin::ActiveModel::builder().set_code("n").set_rack_code("R2")]).await?;
    pointed_at.delete(rack::ActiveModel::from(rack::Entity::reference("r2".into())));
    for graph in [updated, pointed_at] {
        assert_fails!(graph.save(&t.db).await, Inexpressible, "is deleted");
    }
    assert_eq!(bins(t).await?, ["a? r1 old", "k1 r1 old"]);
    Ok(())
}

async fn a_child_with_a_set_key_is_not_replaced(t: &Test) -> Result<()> {
    fill(t, case_blind(t).await?).await?;
    let new = |code: &str| bin::ActiveModel::builder().set_code(code);
    for code in ["k1", "K1"] {
        let saving = rack_of("r1", [new(code)]).save_graph(&t.db);
        assert_fails!(saving.await, Inexpressible, "\"bin\"", "is stored already");
    }
    assert_eq!(bins(t).await?, ["a? r1 old", "k1 r1 old"]);

    // To delete a tree and build it anew is no mistake.
    let mut graph = Graph::new();
    graph.cascade_delete(rack::Entity::reference("r1".into()));
    graph.merge(rack::ActiveModel::builder().set_code("r1").add_bin(new("k1")), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(bins(t).await?, ["k1 r1 "]);
    Ok(())
}

/// Upserts the bin `code` beside so many new ones.
async fn upsert(t: &Test, code: &str, others: usize) -> Result<usize, Error> {
    let mut graph = Graph::new();
    graph.upsert_by::<bin::Entity>([bin::Column::Code]);
    let codes = (0..others).map(|n| n.to_string()).chain([code.to_owned()]);
    let bin = |code| bin::ActiveModel::builder().set_code(code).set_rack_code("r2");
    let transaction = t.db.begin().await?;
    graph.merge_all(codes.map(bin), &transaction).await?;
    let updated = graph.save(&transaction).await?.updated();
    transaction.rollback().await?;
    Ok(updated)
}

async fn a_natural_key_is_compared_as_its_column_is(t: &Test) -> Result<()> {
    fill(t, case_blind(t).await?).await?;
    for others in [0, 2, 40] {
        assert_eq!(upsert(t, "K1", others).await?, 1);
    }
    t.sql("DROP TABLE bin; DROP TABLE rack").await?;
    fill(t, "CHAR(5)").await?;
    assert_eq!(upsert(t, "k1", 40).await?, 1);
    rack_of("r1", []).save_graph(&t.db).await?;
    assert_eq!(t.count("bin").await?, 0);
    Ok(())
}

async fn a_character_that_the_column_lacks_matches_nothing(t: &Test) -> Result<()> {
    fill(t, "VARCHAR(9) CHARACTER SET utf8mb3").await?;
    for others in [0, 2, 40] {
        assert!(upsert(t, "a😀", others).await.is_err());
        assert_eq!(upsert(t, "a?", others).await?, 1);
    }
    let (mut updates, mut deletes) = (Graph::new(), Graph::new());
    for code in ["a😀", "k1"] {
        let row = bin::Entity::reference(code.into()).set_note("new".to_owned());
        updates.update(bin::ActiveModel::from(row.clone()));
        deletes.delete(bin::ActiveModel::from(row));
    }
    assert!(updates.save(&t.db).await.is_err());
    deletes.save(&t.db).await.ok();
    assert_eq!(bins(t).await?[0], "a? r1 old");
    Ok(())
}
