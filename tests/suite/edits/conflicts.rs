//! One part of a graph removes a row or a link, and another part has it. Neither may win in silence.

use super::{counts, merged, stored_carts};
use crate::{
    entities::{
        library::{self, author, portrait},
        loops::{follow, node},
        store::{self, cart, entry, label},
    },
    harness::*,
};

run_on!(shared:
    a_loaded_parent_does_not_undo_a_replace,
    a_loaded_has_one_does_not_undo_its_removal,
    a_link_is_not_both_removed_and_listed,
    a_new_row_does_not_replace_the_stored_row_with_its_id,
    a_second_delete_is_not_undone_by_an_insert_before_it,
    len_counts_each_row_once,
);

/// Stores the node 1, with the child 2, which it follows.
async fn two_nodes(t: &Test) -> Result<()> {
    tables!(t: node, follow);
    t.sql("INSERT INTO node (id, parent_id) VALUES (1, NULL)").await?;
    t.sql("INSERT INTO node (id, parent_id) VALUES (2, 1)").await?;
    t.sql("INSERT INTO follow (id, follower_id, followed_id) VALUES (900, 1, 2)").await
}

async fn a_loaded_parent_does_not_undo_a_replace(t: &Test) -> Result<()> {
    two_nodes(t).await?;
    let mut parent = node::Entity::reference(1);
    let child = node::ActiveModelEx { parent_id: Unchanged(Some(1)), ..node::Entity::reference(2) };
    let child = child.set_parent(parent.clone());
    parent.children.replace_all([]);
    assert_eq!(counts(merged(t, [parent, child]).await?.save(&t.db).await?), [0, 1, 0]);
    assert_eq!(t.rows::<Option<i64>>("SELECT parent_id FROM node").await?, [None, None]);

    // A child that cannot be without its parent would be deleted, while it is also nested.
    let loaded = stored_carts(t, 1, 1).await?.remove(0);
    let mut emptied = loaded.clone();
    emptied.entries.replace_all([]);
    let graph = merged(t, [emptied, loaded]).await?;
    assert_fails!(graph.save(&t.db).await, Inexpressible, "\"entry\"", "left out of a `Replace`");
    Ok(())
}

async fn a_loaded_has_one_does_not_undo_its_removal(t: &Test) -> Result<()> {
    library::create(t).await?;
    let portrait = portrait::ActiveModel::builder().set_id(2).set_number(2);
    let author = author::ActiveModel::builder().set_id(1).set_number(1).set_portrait(portrait);
    let loaded = author.save_graph(&t.db).await?;
    let cleared =
        author::ActiveModelEx { portrait: sea_orm::ActiveHasOne::Set(None), ..loaded.clone() };
    merged(t, [cleared, loaded]).await?.save(&t.db).await?;
    assert_eq!(t.rows::<Option<i64>>("SELECT author_id FROM portrait").await?, [None]);
    Ok(())
}

async fn a_link_is_not_both_removed_and_listed(t: &Test) -> Result<()> {
    two_nodes(t).await?;
    let [first, second] = [1, 2].map(node::Entity::reference);
    let (mut unfollows, mut keeps, mut follows, mut is_followed) =
        (first.clone(), first.clone(), first.clone(), second.clone());
    unfollows.followed.replace_all([]);
    keeps.followed.replace_all([second.clone()]);
    follows.followed.push(second);
    is_followed.followers.push(first);

    let mut graphs = vec![merged(t, [unfollows, is_followed.clone()]).await?];
    for model in [follows, keeps.clone()] {
        let mut graph = merged(t, [model]).await?;
        graph.delete(follow::ActiveModel::from(follow::Entity::reference(900)));
        graphs.push(graph);
    }
    for graph in graphs {
        assert_fails!(
            graph.save(&t.db).await,
            Inexpressible,
            "\"follow\"",
            "is deleted or left out"
        );
    }
    assert_eq!(
        counts(merged(t, [is_followed, keeps.clone()]).await?.save(&t.db).await?),
        [0, 0, 0]
    );
    assert_eq!(t.rows::<i64>("SELECT id FROM follow").await?, [900]);

    // A junction row of the caller's may take the place of the stored one.
    let mut graph = merged(t, [keeps]).await?;
    graph.delete(follow::ActiveModel::from(follow::Entity::reference(900)));
    graph.push(follow::ActiveModel { id: Set(7), follower_id: Set(1), followed_id: Set(2) });
    graph.save(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM follow").await?, [7]);
    Ok(())
}

async fn a_new_row_does_not_replace_the_stored_row_with_its_id(t: &Test) -> Result<()> {
    let mut cart = stored_carts(t, 1, 1).await?.remove(0);
    cart.entries.replace_all([entry::new(5)]);
    let graph = merged(t, [cart.clone()]).await?;
    graph.save(&t.db).await?;
    assert_fails!(graph.save(&t.db).await, Inexpressible, "\"entry\"", "2 is stored already");

    cart.entries.replace_all([entry::new(6).set_id(2)]);
    assert_fails!(cart.save_graph(&t.db).await, Inexpressible, "`Unchanged`");
    assert_eq!(store::dump(t).await?, ["c0 none [5×1] [old]"]);
    Ok(())
}

async fn a_second_delete_is_not_undone_by_an_insert_before_it(t: &Test) -> Result<()> {
    store::create(t).await?;
    let (row, mut graph) = (label::ActiveModel::from(label::new("a").set_id(7)), Graph::new());
    graph.delete(row.clone());
    graph.push(row.clone());
    graph.delete(row);
    assert_fails!(graph.save(&t.db).await, Inexpressible, "the row 7 is deleted");
    assert_eq!(t.count("label").await?, 0);
    Ok(())
}

async fn len_counts_each_row_once(t: &Test) -> Result<()> {
    stored_carts(t, 2, 1).await?;
    let new = label::new("new").set_id(50);
    let labelled = || cart::Entity::reference(1).set_note("noted").add_label(new.clone());
    let mut graph = merged(t, [labelled(), labelled()]).await?;
    assert_eq!(graph.len(), 3);
    graph.push(store::cart_label::ActiveModel { cart_id: Set(1), label_id: Set(50) });
    for id in [1, 2] {
        graph.update(cart::ActiveModel::from(cart::Entity::reference(id).set_note("noted")));
        graph.delete(entry::ActiveModel::from(entry::Entity::reference(1)));
    }
    assert!(graph.merge(labelled().set_note("other"), &t.db).await.is_err());
    assert_eq!((graph.len(), counts(graph.save(&t.db).await?)), (5, [2, 2, 1]));
    Ok(())
}
