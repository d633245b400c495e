//! Which stored row a model names, and whose it is.

use super::{entities::*, *};

run_on!(shared:
    a_child_is_edited_through_any_spelling_of_its_owner,
    a_new_child_gets_the_stored_spelling_unless_it_gives_one,
    an_unreadable_row_of_another_tenant_is_missing,
    an_unreadable_row_of_another_tenant_stops_no_import,
    a_relation_moves_no_new_row_to_another_tenant,
    upserts_of_a_new_row_that_disagree_name_its_natural_key,
    upserts_of_a_stored_row_that_disagree_name_its_natural_key,
);
run_on!(postgres: a_row_with_a_padded_tenant_is_edited, a_row_with_a_padded_tenant_is_deleted);

entity! {
    #[key_table(assign = false, fixed(tenant))]
    firm "firm" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub tenant: String,
        pub staff: i32,
        #[sea_orm(has_many)]
        pub clerks: HasMany<super::clerk::Entity>,
    }
}

entity! {
    #[key_table(fixed(firm_code))]
    clerk "clerk" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub firm_code: String,
        pub desk: i32,
        #[sea_orm(belongs_to, from = "firm_code", to = "code")]
        pub firm: BelongsTo<super::firm::Entity>,
    }
}

const FIRMS: &str = "SELECT staff FROM firm ORDER BY staff";

/// Creates firms with these types of key and tenant: ours, and a bystander with a clerk.
async fn firms(t: &Test, code: &str, tenant: &str) -> Result<()> {
    t.sql(&format!(
        "CREATE TABLE firm (code {code} PRIMARY KEY, tenant {tenant} NOT NULL, staff INT NOT NULL);
         CREATE TABLE clerk (id BIGINT PRIMARY KEY, firm_code {code} NOT NULL, desk INT NOT NULL);
         INSERT INTO firm VALUES ('acme', 'us', 1), ('other', 'them', 2);
         INSERT INTO clerk VALUES (1, 'other', 0)"
    ))
    .await
}

fn our_firm(code: &str) -> firm::ActiveModelEx {
    firm::Entity::reference(code.to_owned()).set_tenant("us")
}

async fn a_row_with_a_padded_tenant_is_edited(t: &Test) -> Result<()> {
    firms(t, "text", "char(8)").await?;
    our_firm("acme").set_staff(7).save_graph(&t.db).await?;
    assert_fails!(our_firm("other").set_staff(7).save_graph(&t.db).await, MissingRow);
    assert_eq!(t.rows::<i32>(FIRMS).await?, [2, 7]);
    Ok(())
}

async fn a_row_with_a_padded_tenant_is_deleted(t: &Test) -> Result<()> {
    firms(t, "text", "char(8)").await?;
    let mut graph = Graph::new();
    for code in ["acme", "other"] {
        graph.delete(firm::ActiveModel::from(our_firm(code)));
    }
    assert_eq!(graph.save(&t.db).await?.deleted(), 1);
    assert_eq!(t.rows::<i32>(FIRMS).await?, [2]);
    Ok(())
}

async fn a_child_is_edited_through_any_spelling_of_its_owner(t: &Test) -> Result<()> {
    firms(t, case_blind_text(t).await?, "VARCHAR(8)").await?;
    let new = clerk::ActiveModel::builder().set_id(9).set_desk(1);
    our_firm("ACME").add_clerk(new).save_graph(&t.db).await?;
    for (code, desk) in [("acme", 2), ("ACME", 3), ("Acme", 4)] {
        let edited = clerk::Entity::reference(9).set_desk(desk);
        our_firm(code).add_clerk(edited).save_graph(&t.db).await?;
        assert_eq!(t.rows::<i32>("SELECT desk FROM clerk ORDER BY id").await?, [0, desk]);
    }
    Ok(())
}

async fn a_new_child_gets_the_stored_spelling_unless_it_gives_one(t: &Test) -> Result<()> {
    firms(t, case_blind_text(t).await?, "VARCHAR(8)").await?;
    let new = |id| clerk::ActiveModel::builder().set_id(id).set_desk(1);
    let firm = our_firm("ACME").add_clerk(new(7)).add_clerk(new(8).set_firm_code("acme"));
    firm.add_clerk(new(9).set_firm_code("ACME")).save_graph(&t.db).await?;
    let clerks = clerk::Entity::find().order_by_id_asc().all(&t.db).await?;
    let codes = Vec::from_iter(clerks.into_iter().map(|it| it.firm_code));
    assert_eq!(codes, ["other", "acme", "acme", "ACME"]);
    Ok(())
}

/// Gives tenant 2's tag a value that [`Shade`] lacks.
async fn fill_with_an_unknown_shade(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE tag SET shade = 'secret' WHERE id = 2").await
}

async fn an_unreadable_row_of_another_tenant_is_missing(t: &Test) -> Result<()> {
    fill_with_an_unknown_shade(t).await?;
    assert_fails!(our_tag(2).set_uses(7).save_graph(&t.db).await, MissingRow);
    assert_fails!(our_shelf(1).add_tag(our_tag(2)).save_graph(&t.db).await, MissingRow);
    let mut graph = Graph::new();
    graph.delete(tag::ActiveModel::from(our_tag(2)));
    assert!(graph.save_with_changes(&t.db).await?.is_empty());
    assert_bystanders_unchanged(t).await
}

async fn an_unreadable_row_of_another_tenant_stops_no_import(t: &Test) -> Result<()> {
    fill_with_an_unknown_shade(t).await?;
    let mut graph = importer();
    graph.merge_all([named_tag(1, "tea", 7), named_tag(3, "tea", 8)], &t.db).await?;
    graph.save(&t.db).await?;
    let uses = t.rows::<i32>("SELECT uses FROM tag WHERE name = 'tea' ORDER BY tenant").await?;
    assert_eq!(uses, [7, 0, 8]);
    assert_bystanders_unchanged(t).await
}

async fn a_relation_moves_no_new_row_to_another_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let theirs = shelf::Entity::find_by_id(2).one(&t.db).await?.unwrap().into_active_model();
    let new = sign::ActiveModel::builder().set_tenant(1).set_shelf(theirs.into_ex());
    assert_fails!(new.save_graph(&t.db).await, MissingRow);
    assert_eq!(t.count("sign").await?, 2);
    assert_bystanders_unchanged(t).await
}

async fn upserts_disagree(t: &Test, name: &str) -> Result<()> {
    fill(t).await?;
    let mut graph = importer();
    let merged = graph.merge_all([7, 8].map(|uses| named_tag(1, name, uses)), &t.db).await;
    assert_fails!(merged, DuplicateKey, name, "`uses`");
    assert_bystanders_unchanged(t).await
}

async fn upserts_of_a_new_row_that_disagree_name_its_natural_key(t: &Test) -> Result<()> {
    upserts_disagree(t, "honey").await
}

async fn upserts_of_a_stored_row_that_disagree_name_its_natural_key(t: &Test) -> Result<()> {
    upserts_disagree(t, "jam").await
}
