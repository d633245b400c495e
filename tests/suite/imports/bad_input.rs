//! A merge that is refused names the table and the position, and leaves the graph as it was.

use super::{importer, place, record};
use crate::{
    entities::store::{self, cart, entry, label},
    harness::*,
};

run_on!(shared: bad_natural_keys_leave_the_graph_as_it_was, positions_count_every_call);

async fn bad_natural_keys_leave_the_graph_as_it_was(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql("INSERT INTO cart (id, code) VALUES (900, 'stored')").await?;
    t.sql("INSERT INTO label VALUES (900, 'a', 'red'), (901, 'b', 'red')").await?;
    let mut graph = importer();
    graph.merge(record(0).set_note("kept"), &t.db).await?;
    let before = format!("{graph:?}");

    let noted = |code, note| cart::new(code, 1).set_note(note);
    let labelled = |label| cart::new("labelled", 0).add_label(label);
    let red = || label::new("c").set_colour(Some("red".into()));
    let (name, colour) = (&[label::Column::Name][..], &[label::Column::Colour][..]);
    for (label_key, models, table, words) in [
        (name, [record(1), labelled(label::ActiveModel::builder())], "label", "`name` unset"),
        (name, [noted("new", "a"), noted("new", "b")], "cart", "`note` different values"),
        (name, [noted("stored", "a"), noted("stored", "b")], "cart", "`note` different values"),
        (name, [record(1), noted("c0", "other")], "cart", "`note` different values"),
        (colour, [noted("new", "a"), labelled(red())], "label", "matches two stored rows"),
        (&[], [noted("new", "a"), labelled(red())], "label", "is empty"),
    ] {
        graph.reuse_by::<label::Entity>(label_key.iter().copied());
        let error = graph.merge_all(models, &t.db).await.unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert_eq!(place::<()>(Err(error)), (table.into(), Some(2)));
        assert_eq!(format!("{graph:?}"), before);
    }

    graph.reuse_by::<label::Entity>([label::Column::Name]);
    graph.merge(record(1), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(
        store::dump(t).await?,
        ["stored none [] []", "c0 kept [0×1 1×1] [l0 l1]", "c1 none [0×1 1×1] [l1 l2]"]
    );
    Ok(())
}

async fn positions_count_every_call(t: &Test) -> Result<()> {
    store::create(t).await?;
    let mut graph = Graph::new();
    for _ in 0..2 {
        graph.add(cart::new("a", 2), &t.db).await?;
        graph.merge_all([cart::new("b", 1), cart::new("c", 1)], &t.db).await?;
        graph.push(label::ActiveModel::from(label::new("l")));
        graph.delete(entry::ActiveModel::from(entry::Entity::reference(900)));
        graph.update(cart::ActiveModel::from(cart::Entity::reference(900).set_note("gone")));
        assert_eq!(place(graph.save(&t.db).await), ("cart".into(), Some(5)));
        graph.clear();
    }
    Ok(())
}
