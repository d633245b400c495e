//! The four places where a graph differs from SeaORM's `save` on purpose.

use super::{counts, merged, replace_entries, stored_carts};
use crate::{
    entities::{
        hooked::calls,
        library::{self, author, book},
        shop::{self, customer, order, receipt},
        store::{self, cart, entry, label},
    },
    harness::*,
};

run_on!(all: a_row_with_a_set_key_is_new, mentions_of_one_key_are_one_row, a_child_that_joins_another_parent_is_moved, a_shared_new_row_is_added_once, nothing_is_ignored, hooks_run_in_phases);

async fn a_row_with_a_set_key_is_new(t: &Test) -> Result<()> {
    let cart = stored_carts(t, 1, 1).await?.remove(0);
    let id = entry::Entity::next_id(&t.db).await?;
    let graph = merged(t, [cart.add_entry(entry::new(5).set_id(id))]).await?;
    assert_eq!(counts(graph.save(&t.db).await?), [1, 0, 0]);
    assert_eq!(t.rows::<i64>("SELECT id FROM entry WHERE place = 5").await?, [id]);
    Ok(())
}

async fn mentions_of_one_key_are_one_row(t: &Test) -> Result<()> {
    let cart = stored_carts(t, 1, 0).await?.remove(0);
    let mut graph = merged(t, [cart.clone(), cart.clone().set_note("noted")]).await?;
    let new = graph.merge(label::new("new"), &t.db).await?;
    for _ in 0..2 {
        let again = cart::Entity::reference(1).set_code("renamed").set_note("noted");
        graph
            .merge(
                again.add_label(label::Entity::reference(new).set_colour("red".to_owned())),
                &t.db,
            )
            .await?;
    }
    graph.update(cart::ActiveModel { id: Set(1), code: Set("renamed".into()), note: NotSet });
    assert_eq!(counts(graph.save(&t.db).await?), [2, 1, 0]);
    assert_eq!(store::dump(t).await?, ["renamed noted [] [new old]"]);
    assert_eq!(t.rows::<String>("SELECT colour FROM label WHERE name = 'new'").await?, ["red"]);
    Ok(())
}

async fn a_child_that_joins_another_parent_is_moved(t: &Test) -> Result<()> {
    let mut carts = stored_carts(t, 3, 3).await?;
    let [first, second, _] = replace_entries(&mut carts[0], std::mem::take).try_into().unwrap();
    let rescued = carts[2].entries[0].clone();
    let deleted = carts.remove(2);
    carts[1].entries.push(first.set_place(7));
    carts.push(cart::new("new", 0).add_entry(rescued));

    let mut graph = merged(t, carts).await?;
    graph.update(entry::ActiveModel { cart_id: Set(2), place: Set(8), ..second.into() });
    graph.cascade_delete(deleted);
    assert_eq!(counts(graph.save(&t.db).await?), [1, 3, 5]);
    assert_eq!(
        store::dump(t).await?,
        ["c0 none [] [old]", "c1 none [0×1 1×1 2×1 7×1 8×1] [old]", "new none [0×1] []"]
    );
    assert_eq!(t.rows::<i64>("SELECT id FROM entry ORDER BY id").await?, [1, 2, 4, 5, 6, 7]);
    Ok(())
}

async fn a_shared_new_row_is_added_once(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let buyer = customer::ActiveModel::builder()
        .set_id(customer::Entity::next_id(&t.db).await?)
        .set_code("ada");
    let mut graph = Graph::new();
    for _ in 0..3 {
        graph
            .add(order::with_lines(0).set_buyer(buyer.clone()).set_payer(buyer.clone()), &t.db)
            .await?;
    }
    assert_eq!(graph.ids::<customer::Entity>(), [1]);
    assert_eq!(graph.insert(&t.db).await?.rows(), 4);
    Ok(())
}

async fn nothing_is_ignored(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let total = |total| receipt::ActiveModel::builder().set_total(total);
    let mut ada = customer::ActiveModel::builder().set_code("ada");
    ada.bought.push(order::with_lines(0).set_receipt(total(1))).push(order::with_lines(0));
    let mut ada = ada.save_graph(&t.db).await?;

    // SeaORM skips a field with `relation_enum`, and cannot replace a child that has its parent's key.
    let kept = ada.bought[0].clone().set_receipt(total(2));
    ada.bought.replace_all([kept]);
    ada.save_graph(&t.db).await?;
    assert_eq!(
        t.rows::<Option<i64>>(r#"SELECT buyer_id FROM "order" ORDER BY id"#).await?,
        [Some(1), None]
    );
    assert_eq!(t.rows::<(i64, i32)>("SELECT order_id, total FROM receipt").await?, [(1, 2)]);

    // It also skips a new link between two unchanged rows below the root.
    let tag = shop::tag::ActiveModel::builder().set_label("a").save_graph(&t.db).await?;
    let unchanged =
        order::Entity::load().filter_by_id(1).one(&t.db).await?.unwrap().into_active_model();
    let mut ada = customer::Entity::reference(1);
    ada.bought.push(unchanged.add_tag(tag));
    ada.save_graph(&t.db).await?;
    assert_eq!(t.count("order_tag").await?, 1);
    Ok(())
}

async fn hooks_run_in_phases(t: &Test) -> Result<()> {
    library::create(t).await?;
    let book = |id| book::ActiveModel::builder().set_id(id).set_number(id);
    let author = author::ActiveModel::builder().set_id(1).set_number(1).add_book(book(2));
    let mut author = author.save_graph(&t.db).await?.set_text("changed");
    author.books.replace_all([book(3)]);
    calls();

    author.save_graph(&t.db).await?;
    let calls = Vec::from_iter(
        calls().iter().map(|call| Vec::from_iter(call.split(' ').take(2)).join(" ")),
    );
    assert_eq!(
        calls,
        [
            "before update",
            "before delete",
            "before insert",
            "after update",
            "after delete",
            "after insert"
        ]
    );
    Ok(())
}
