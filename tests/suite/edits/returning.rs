//! The stored rows, back with the caller.

use sea_orm::TryIntoModel;

use super::{counts, merged, replace_entries, stored_carts};
use crate::{
    entities::{
        hooked::{folder, note},
        store::{self, cart, cart_label, entry, label},
    },
    harness::*,
};

run_on!(all: a_new_tree_comes_back_in_a_statement_per_table, an_edited_tree_comes_back_as_stored, returned_rows_are_in_order_of_arrival, a_key_that_the_database_gives_comes_back);

async fn a_new_tree_comes_back_in_a_statement_per_table(t: &Test) -> Result<()> {
    store::create(t).await?;
    // This reserves the ids.
    cart::new("first", 1).save_graph(&t.db).await?;
    t.statements();
    let saved = cart::new("second", 10).save_graph(&t.db).await?;
    assert_eq!(t.statements().len(), if t.backend == DbBackend::MySql { 4 } else { 2 });
    assert_eq!(
        (&saved.note, &saved.entries[9].quantity),
        (&Unchanged("none".into()), &Unchanged(1))
    );

    assert_eq!(saved.clone().save_graph(&t.db).await?, saved);
    assert_eq!(t.statements(), [""; 0]);
    let loaded = cart::Entity::load().filter_by_id(2).with(entry::Entity).one(&t.db).await?;
    assert_eq!(Some(saved.try_into_model()?), loaded);

    let flat = label::ActiveModel::from(label::new("flat")).save_graph(&t.db).await?;
    assert_eq!(flat, label::Model { id: 1, name: "flat".into(), colour: None }.into_active_model());
    Ok(())
}

async fn an_edited_tree_comes_back_as_stored(t: &Test) -> Result<()> {
    let mut cart =
        stored_carts(t, 1, 3).await?.remove(0).set_note("noted").add_label(label::new("new"));
    replace_entries(&mut cart, |entries| {
        entries[0] = entry::Entity::reference(1).set_quantity(5);
        entries[2] = entry::new(2);
    });
    // The handle shows that the future is `Send`.
    let db = t.db.clone();
    let mut saved = tokio::spawn(t.keys.scope(async move { cart.save_graph(&db).await })).await??;
    assert!(saved.entries.is_replace());
    saved.entries.convert_to_append();
    assert_eq!([saved], *cart::load_all(&t.db).await?);
    assert_eq!(store::dump(t).await?, ["c0 noted [0×5 1×1 2×1] [new old]"]);
    Ok(())
}

async fn returned_rows_are_in_order_of_arrival(t: &Test) -> Result<()> {
    let mut carts = stored_carts(t, 40, 0).await?;
    carts.reverse();
    carts.iter_mut().skip(1).for_each(|cart| cart.note = Set("noted".into()));
    carts.insert(2, cart::new("new", 0).add_label(label::Entity::reference(1)));
    let graph = merged(t, carts).await?;
    let db = t.db.clone();
    let returned = tokio::spawn(async move { graph.save_with_returning(&db).await }).await??;

    fn is_shareable(_: &(impl Send + Sync)) {}
    is_shareable(&returned);
    assert_eq!(counts(returned.saved()), [2, 39, 0]);
    let ids = Vec::from_iter(returned.rows::<cart::Entity>().iter().map(|cart| cart.id));
    assert_eq!((&ids[..4], ids.len()), (&[39, 41, 38, 37][..], 40));
    assert_eq!(
        returned.get::<cart::Entity>(41),
        cart::Entity::find_by_id(41).one(&t.db).await?.as_ref()
    );
    assert_eq!(returned.get::<cart::Entity>(7).map(|cart| &*cart.note), Some("noted"));
    assert!(returned.get::<cart_label::Entity>((41, 1)).is_some());
    assert!(
        returned.get::<cart::Entity>(40).is_none() && returned.rows::<label::Entity>().is_empty()
    );
    Ok(())
}

async fn a_key_that_the_database_gives_comes_back(t: &Test) -> Result<()> {
    tables!(t: folder, note);
    let new = folder::ActiveModel::builder().set_name("a").add_note(note::ActiveModel::builder());
    let saved = new.add_note(note::ActiveModel::builder()).save_graph(&t.db).await?;
    assert_eq!([&saved.notes[0].id, &saved.notes[1].id], [&Unchanged(1), &Unchanged(2)]);
    assert_eq!(saved.name, Unchanged("a!".into()));
    Ok(())
}
