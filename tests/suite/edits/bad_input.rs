//! Edits that cannot be: a clear error, nothing stored, and a usable transaction.

use super::{merged, replace_entries, stored_carts};
use crate::{
    entities::store::{self, cart, entry, label},
    harness::*,
};

run_on!(all: each_bad_edit_names_its_table_and_key, mentions_that_disagree, the_inserts_refuse_edits);

async fn each_bad_edit_names_its_table_and_key(t: &Test) -> Result<()> {
    let carts = stored_carts(t, 40, 1).await?;
    let before = store::dump(t).await?;
    let noted = || carts.iter().map(|cart| cart.clone().set_note("noted"));
    let flat = |cart: cart::ActiveModelEx| cart::ActiveModel::from(cart);
    let keyless = || cart::ActiveModel { note: Set("all".into()), ..Default::default() };

    let mut cases = Vec::new();
    let mut case = async |words: [&'static str; 2], more: &dyn Fn(&mut Graph)| {
        let mut graph = merged(t, noted()).await.unwrap();
        more(&mut graph);
        cases.push((graph, words));
    };
    case(["\"cart\"", "key 404"], &|graph| {
        graph.update(flat(cart::Entity::reference(404).set_note("gone")))
    })
    .await;
    case(["\"cart\"", "key 404"], &|graph| graph.update(flat(cart::Entity::reference(404)))).await;
    case(["\"cart\"", "7; its mentions give `note`"], &|graph| {
        graph.update(flat(carts[6].clone().set_note("other")))
    })
    .await;
    case(["\"cart\"", "no key; set `id`"], &|graph| graph.update(keyless())).await;
    case(["\"cart\"", "no key; set `id`"], &|graph| graph.delete(keyless())).await;
    case(["\"cart\"", "no key; set `id`"], &|graph| graph.cascade_delete(keyless())).await;
    case(["\"cart\"", "the row 7 is deleted"], &|graph| graph.cascade_delete(carts[6].clone()))
        .await;
    case(["\"label\"", "the row 1 is deleted"], &|graph| {
        graph.delete(label::ActiveModel::from(label::Entity::reference(1)))
    })
    .await;

    let mut pointed_at = Graph::new();
    pointed_at.cascade_delete(carts[2].clone());
    pointed_at.merge(entry::new(9).set_cart_id(3), &t.db).await?;
    cases.push((pointed_at, ["\"cart\"", "the row 3 is deleted"]));
    let mut emptied = carts[4].clone();
    let left_out = replace_entries(&mut emptied, |entries| entries.remove(0));
    let mut also_updated = merged(t, [emptied]).await?;
    also_updated.merge(left_out.set_quantity(2), &t.db).await?;
    cases.push((also_updated, ["\"entry\"", "the row 5 is deleted or left out"]));

    let transaction = t.db.begin().await?;
    t.statements();
    for (graph, words) in cases {
        let error = graph.save(&transaction).await.unwrap_err();
        assert!(words.iter().all(|word| error.to_string().contains(word)), "{words:?}: {error}");
        assert_eq!((error.kind(), error.transaction_is_lost()), (ErrorKind::InvalidInput, false));
    }
    assert!(t.statements().iter().all(|sql| !sql.starts_with("DELETE")));
    label::ActiveModel { id: Set(99), ..label::new("mine").into() }.insert(&transaction).await?;
    transaction.commit().await?;
    assert_eq!((store::dump(t).await?, t.count("label").await?), (before, 2));
    Ok(())
}

async fn mentions_that_disagree(t: &Test) -> Result<()> {
    let cart = stored_carts(t, 1, 1).await?.remove(0);
    let mut graph = merged(t, [cart.clone().set_note("a")]).await?;
    let other = cart.clone().set_code("lost").set_note("b").add_entry(entry::new(3));
    assert_fails!(graph.merge(other, &t.db).await, DuplicateKey, "\"cart\"", "1;", "`note`");
    graph.merge(cart.set_note("a"), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(store::dump(t).await?, ["c0 a [0×1] [old]"]);
    Ok(())
}

async fn the_inserts_refuse_edits(t: &Test) -> Result<()> {
    let cart = stored_carts(t, 1, 1).await?.remove(0);
    let mut emptied = cart.clone();
    emptied.entries.replace_all([]);
    for edit in [cart.clone().set_note("a"), emptied] {
        assert_fails!(Graph::new().add(edit.clone(), &t.db).await, Inexpressible, "`merge`");
        let graph = merged(t, [edit]).await?;
        assert!(!graph.is_empty());
        assert_fails!(graph.insert(&t.db).await, Inexpressible, "\"cart\"", "`save`");
        assert_fails!(graph.insert_at_once(&t.db).await, Inexpressible, "`save`");
    }
    // What `merge` takes need not be an edit.
    let graph = merged(t, [cart.add_entry(entry::new(1))]).await?;
    assert_eq!(graph.insert_at_once(&t.db).await?.rows(), 1);
    Ok(())
}
