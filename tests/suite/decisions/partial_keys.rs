//! An update that sets one column of a composite foreign key leads to the row that all its columns name.

use super::junctions::save;
use crate::harness::*;

run_on!(shared:
    the_same_value_takes_no_child_out_of_a_replace,
    it_leads_to_no_other_tenant,
    it_leads_to_no_deleted_row,
    a_later_record_replaces_the_list_that_it_leads_to,
    it_is_not_spared_if_its_parent_is_stored_anew,
    a_relation_writes_all_its_columns,
    only_a_part_of_a_foreign_key_takes_a_read,
    a_part_must_name_its_whole_owner,
    a_part_stays_with_its_whole_owner,
);

entity! {
    #[key_table(assign = false, tenant(shop), version(revision))]
    aisle "aisle" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub floor: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i32,
        pub shop: i32,
        pub revision: i32,
        #[sea_orm(has_many)]
        pub bins: HasMany<super::bin::Entity>,
        #[sea_orm(has_many)]
        pub lamps: HasMany<super::lamp::Entity>,
    }
}

entity! {
    #[key_table(tenant(shop))]
    bin "bin" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub floor: i32,
        pub number: i32,
        pub shop: i32,
        #[sea_orm(belongs_to, from = "(floor, number)", to = "(floor, number)", on_delete = "Cascade")]
        pub aisle: BelongsTo<super::aisle::Entity>,
    }
}

entity! {
    #[key_table(fixed(number))]
    lamp "lamp" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub floor: i32,
        pub number: i32,
        pub watts: i32,
        #[sea_orm(belongs_to, from = "(floor, number)", to = "(floor, number)", on_delete = "Cascade")]
        pub aisle: BelongsTo<super::aisle::Entity>,
    }
}

/// Shop 1 has the aisles 1 and 2. Shop 2 is a bystander in aisle 3.
async fn fill(t: &Test) -> Result<()> {
    tables!(t: aisle, bin, lamp);
    t.sql(
        "INSERT INTO aisle VALUES (7, 1, 1, 1), (7, 2, 1, 1), (7, 3, 2, 1);
         INSERT INTO bin VALUES (1, 7, 1, 1), (2, 7, 1, 1), (3, 7, 3, 2);
         INSERT INTO lamp VALUES (1, 7, 1, 0), (3, 7, 3, 0)",
    )
    .await
}

/// Each bin with the number of its aisle.
async fn bins(t: &Test) -> Result<Vec<(i64, i32)>> {
    t.rows("SELECT id, number FROM bin ORDER BY id").await
}

const AS_FILLED: [(i64, i32); 3] = [(1, 1), (2, 1), (3, 3)];

fn aisle(number: i32) -> aisle::ActiveModelEx {
    let aisle = aisle::Entity::reference((7, number)).set_shop(1);
    aisle::ActiveModelEx { revision: Unchanged(1), ..aisle }
}

fn emptied(number: i32) -> aisle::ActiveModelEx {
    let mut aisle = aisle(number);
    aisle.bins.replace_all([]);
    aisle
}

fn first_bin_in(number: i32) -> bin::ActiveModelEx {
    bin::Entity::reference(1).set_shop(1).set_number(number)
}

async fn the_same_value_takes_no_child_out_of_a_replace(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(save(t, first_bin_in(1), emptied(1)).await, Inexpressible, "left out");
    save(t, first_bin_in(2), emptied(1)).await?;
    assert_eq!(bins(t).await?, [(1, 2), (3, 3)]);
    Ok(())
}

async fn it_leads_to_no_other_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(first_bin_in(3).save_graph(&t.db).await, MissingRow, "own tenant");

    // The model's own floor is out of date, and would lead to an aisle of this shop.
    t.sql("INSERT INTO aisle VALUES (8, 3, 1, 1)").await?;
    let outdated = bin::ActiveModelEx { floor: Unchanged(8), ..first_bin_in(3) };
    assert_fails!(outdated.save_graph(&t.db).await, MissingRow, "own tenant");
    assert_eq!(bins(t).await?, AS_FILLED);
    Ok(())
}

async fn it_leads_to_no_deleted_row(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.merge(first_bin_in(2), &t.db).await?;
    graph.cascade_delete(aisle(2));
    assert_fails!(graph.save(&t.db).await, Inexpressible, "is deleted");
    assert_eq!(bins(t).await?, AS_FILLED);
    Ok(())
}

async fn a_later_record_replaces_the_list_that_it_leads_to(t: &Test) -> Result<()> {
    fill(t).await?;
    let new = bin::ActiveModel::builder().set_id(9).set_shop(1).set_aisle(emptied(2));
    let records = [first_bin_in(2), new];
    assert!(Graph::new().import(records, &t.db).await?.records().iter().all(Result::is_ok));
    assert_eq!(bins(t).await?, [(2, 1), (3, 3), (9, 2)]);
    Ok(())
}

async fn it_is_not_spared_if_its_parent_is_stored_anew(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.delete(aisle::ActiveModel::from(aisle(1)));
    graph
        .merge(aisle::ActiveModel::builder().set_floor(7).set_number(1).set_shop(1), &t.db)
        .await?;
    graph.merge(first_bin_in(1), &t.db).await?;
    // The database's own cascade takes the bin, which an `Ok` must not hide.
    assert_fails!(graph.save(&t.db).await, MissingRow);
    assert_eq!(bins(t).await?, AS_FILLED);
    Ok(())
}

async fn a_relation_writes_all_its_columns(t: &Test) -> Result<()> {
    fill(t).await?;
    // The model is out of date in just the column in which it agrees with its new aisle.
    t.sql("INSERT INTO aisle VALUES (8, 1, 1, 1), (8, 2, 2, 1); UPDATE bin SET floor = 8 WHERE id = 1").await?;
    let outdated =
        bin::ActiveModelEx { floor: Unchanged(7), number: Unchanged(1), ..first_bin_in(1) };
    outdated.set_aisle(aisle(2)).save_graph(&t.db).await?;
    let stored = t.rows::<(i32, i32)>("SELECT floor, number FROM bin ORDER BY id");
    assert_eq!(stored.await?, [(7, 2), (7, 1), (7, 3)]);
    Ok(())
}

async fn only_a_part_of_a_foreign_key_takes_a_read(t: &Test) -> Result<()> {
    fill(t).await?;
    for (edit, expected) in [(first_bin_in(2).set_floor(7), 0), (first_bin_in(1), 1)] {
        let mut graph = Graph::new();
        graph.merge(edit, &t.db).await?;
        t.statements();
        graph.save(&t.db).await?;
        let mut reads = t.statements();
        reads.retain(|it| it.contains(&t.spell(r#""bin"."floor""#)));
        assert_eq!(reads.len(), expected, "{reads:#?}");
    }
    assert_eq!(bins(t).await?, AS_FILLED);
    Ok(())
}

async fn a_part_stays_with_its_whole_owner(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("INSERT INTO aisle VALUES (8, 3, 1, 1)").await?;
    let ours = aisle::Entity::reference((8, 3)).set_shop(1);
    let theirs = lamp::Entity::reference(3).set_floor(8).set_number(3);
    assert_fails!(
        theirs.clone().set_watts(60).set_aisle(ours.clone()).save_graph(&t.db).await,
        MissingRow
    );
    let mut graph = Graph::new();
    graph.merge(ours, &t.db).await?;
    graph.cascade_delete(theirs);
    assert_eq!(graph.save(&t.db).await?.deleted(), 0);
    assert_eq!(t.rows::<(i32, i32)>("SELECT floor, watts FROM lamp").await?, [(7, 0); 2]);
    Ok(())
}

async fn a_part_must_name_its_whole_owner(t: &Test) -> Result<()> {
    fill(t).await?;
    let theirs = lamp::Entity::reference(3).set_number(3).set_watts(60);
    assert_fails!(theirs.save_graph(&t.db).await, Unguarded, "`floor`");
    aisle(1).add_lamp(lamp::Entity::reference(1).set_watts(40)).save_graph(&t.db).await?;
    assert_eq!(t.rows::<i32>("SELECT watts FROM lamp ORDER BY id").await?, [40, 0]);
    assert_eq!(t.rows::<i32>("SELECT revision FROM aisle ORDER BY number").await?, [2, 1, 1]);
    Ok(())
}
