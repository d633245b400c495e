//! A tenant in the primary key, and a part by its primary key.

use super::dump::Dump;
use crate::harness::*;

on_a_model! {
    book "book" (assign = false, tenant(tenant_id), version(revision)) () {
        #[sea_orm(primary_key, auto_increment = false)]
        pub tenant_id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        pub revision: i32,
        #[sea_orm(has_many)]
        pub pages: HasMany<super::page::Entity>,
        #[sea_orm(has_many)]
        pub loans: HasMany<super::loan::Entity>,
    }
}

on_an_impl! {
    page "page" (tenant(tenant_id)) (book) {
        #[sea_orm(primary_key, auto_increment = false)]
        pub tenant_id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub book_id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i32,
        pub words: i32,
        #[sea_orm(belongs_to, from = "(tenant_id, book_id)", to = "(tenant_id, id)")]
        pub book: BelongsTo<super::book::Entity>,
    }
}

on_an_impl! {
    loan "loan" (tenant(tenant_id)) (book) {
        #[sea_orm(primary_key, auto_increment = false)]
        pub tenant_id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        pub book_id: Option<i32>,
        #[sea_orm(belongs_to, from = "(tenant_id, book_id)", to = "(tenant_id, id)")]
        pub book: BelongsTo<Option<super::book::Entity>>,
    }
}

on_a_model! {
    folio "folio" (assign = false, tenant(tenant)) () {
        #[sea_orm(primary_key, auto_increment = false)]
        pub tenant: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        pub parent_id: Option<i32>,
        #[sea_orm(self_ref, relation_enum = "Parent", from = "(tenant, parent_id)", to = "(tenant, id)")]
        pub parent: BelongsTo<Option<Entity>>,
    }
}

run_on!(shared:
    a_foreign_key_that_includes_a_text_tenant_heeds_its_case,
    a_tenant_in_the_key_is_inherited,
    a_stored_row_inherits_the_tenant_in_its_key,
    a_key_of_another_tenant_is_not_there,
    a_foreign_key_in_the_primary_key_makes_a_part,
    a_loaded_child_moves_within_its_tenant,
    a_foreign_key_that_includes_the_tenant_costs_no_read,
);

/// Each of the tenants 1 and 2 has the books 1 and 2, and a page and a loan of the first.
async fn fill(t: &Test) -> Result<()> {
    tables!(t: book, page, loan);
    t.sql(
        "INSERT INTO book VALUES (1, 1, 1), (1, 2, 1), (2, 1, 1), (2, 2, 1);
         INSERT INTO page VALUES (1, 1, 1, 0), (2, 1, 1, 0);
         INSERT INTO loan VALUES (1, 1, 1), (2, 1, 1)",
    )
    .await
}

async fn dump(t: &Test) -> Dump {
    let mut dump = Dump::default();
    dump.read(book::Entity, &t.db).await;
    dump.read(loan::Entity, &t.db).await;
    dump.read(page::Entity, &t.db).await;
    dump
}

async fn save(t: &Test, model: impl SaveGraph) -> Result<String, Error> {
    let before = dump(t).await;
    let result = Box::pin(model.save_graph(&t.db)).await;
    let changes = dump(t).await.since(&before);
    assert!(result.is_ok() || changes.is_empty(), "{changes}");
    result.map(|_| changes)
}

fn book(id: i32) -> book::ActiveModelEx {
    book::Entity::reference((1, id)).set_revision(1)
}

async fn a_tenant_in_the_key_is_inherited(t: &Test) -> Result<()> {
    fill(t).await?;
    let new_book = || book::ActiveModel::builder().set_id(9);
    let page = page::ActiveModel::builder().set_number(2).set_words(0);
    assert_eq!(save(t, book(1).add_page(page)).await?, "book 1/1 revision=2; +page 1/1/2 words=0");
    assert_eq!(save(t, new_book()).await.unwrap_err().kind(), ErrorKind::Misconfigured);
    let loan = loan::ActiveModel::builder().set_tenant_id(2).set_id(9).set_book(new_book());
    assert_eq!(save(t, loan).await?, "+book 2/9 revision=1; +loan 2/9 book_id=9");
    Ok(())
}

async fn a_stored_row_inherits_the_tenant_in_its_key(t: &Test) -> Result<()> {
    fill(t).await?;
    let second = book::ActiveModelEx { id: Unchanged(2), ..Default::default() };
    let loan = loan::Entity::reference((1, 1)).set_book(second);
    assert_eq!(save(t, loan).await?, "loan 1/1 book_id=2");
    // The login's tenant overrules the one in a client's key, and does not make the row new.
    let claimed = loan::Entity::reference((2, 1)).set_tenant_id(1).set_book_id(1);
    assert_eq!(save(t, claimed).await?, "loan 1/1 book_id=1");
    let nobodys = loan::ActiveModelEx { id: Unchanged(1), ..Default::default() }.set_book_id(2);
    assert_fails!(save(t, nobodys).await, Unguarded, "tenant_id");
    Ok(())
}

async fn a_key_of_another_tenant_is_not_there(t: &Test) -> Result<()> {
    fill(t).await?;
    let new_page = page::ActiveModel::builder().set_tenant_id(2).set_number(2).set_words(0);
    let their_page = page::Entity::reference((2, 1, 1)).set_words(5);
    assert_fails!(save(t, book(1).add_page(new_page)).await, MissingRow);
    assert_fails!(save(t, book(1).add_page(their_page)).await, MissingRow);
    assert_fails!(save(t, book(1).add_loan(loan::Entity::reference((2, 1)))).await, MissingRow);
    let loan = loan::Entity::reference((1, 1)).set_book(book::Entity::reference((2, 2)));
    assert_fails!(save(t, loan).await, MissingRow);
    let emptied = replace!(replace!(book(1), pages: []), loans: []);
    assert_eq!(save(t, emptied).await?, "book 1/1 revision=2; loan 1/1 book_id=NULL; -page 1/1/1");
    Ok(())
}

async fn a_foreign_key_in_the_primary_key_makes_a_part(t: &Test) -> Result<()> {
    fill(t).await?;
    let page = page::Entity::reference((1, 1, 1)).set_words(5);
    assert_eq!(save(t, page).await?, "book 1/1 revision=2; page 1/1/1 words=5");
    // Only the tenant of this foreign key is in the primary key.
    let loan = loan::Entity::reference((1, 1)).set_book_id(2);
    assert_eq!(save(t, loan).await?, "loan 1/1 book_id=2");
    Ok(())
}

async fn a_foreign_key_that_includes_the_tenant_costs_no_read(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.push(loan::ActiveModel { tenant_id: Set(1), id: Set(9), book_id: Set(Some(2)) });
    t.statements();
    graph.save(&t.db).await?;
    let sent = t.statements();
    assert!(!sent.iter().any(|sql| sql.contains(&t.spell(r#""book""#))), "{sent:#?}");
    Ok(())
}

async fn a_foreign_key_that_includes_a_text_tenant_heeds_its_case(t: &Test) -> Result<()> {
    tables!(t: folio);
    t.sql("INSERT INTO folio VALUES ('acme', 1, NULL)").await?;
    let child =
        |tenant| folio::ActiveModel::builder().set_tenant(tenant).set_id(2).set_parent_id(1);
    assert_fails!(child("ACME").save_graph(&t.db).await, MissingRow, "`parent_id` of");
    child("acme").save_graph(&t.db).await?;
    Ok(())
}

async fn a_loaded_child_moves_within_its_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let named = loan::Entity::reference((1, 1));
    assert_fails!(save(t, book(2).add_loan(named.clone())).await, MissingRow);
    let loaded = loan::ActiveModelEx { book_id: Unchanged(Some(1)), ..named };
    assert_eq!(save(t, book(2).add_loan(loaded)).await?, "book 1/2 revision=2; loan 1/1 book_id=2");
    Ok(())
}
