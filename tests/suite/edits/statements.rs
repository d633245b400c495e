//! Many edits, in few statements.

use super::{counts, merged, replace_entries, stored_carts};
use crate::{
    entities::store::{self, cart, entry, label},
    harness::*,
};

run_on!(shared: a_thousand_edited_carts, one_stored_label_for_a_thousand_carts, stored_links_are_found_among_few_others_or_many, a_junction_with_the_attribute_is_not_read_back);

run_on!(sqlite: a_full_look_up_leaves_room_for_its_limit);

async fn a_thousand_edited_carts(t: &Test) -> Result<()> {
    let mut carts = stored_carts(t, 1000, 10).await?;
    let new = label::new("new").save_graph(&t.db).await?;
    for cart in &mut carts {
        cart.note = Set("edited".into());
        cart.labels.replace_all([new.clone()]);
        replace_entries(cart, |entries| {
            entries
                .iter_mut()
                .take(5)
                .zip(2..)
                .for_each(|(entry, quantity)| entry.quantity = Set(quantity));
            entries.splice(8.., [entry::new(9), entry::new(10)]);
        });
    }
    t.statements();
    let saved = merged(t, carts).await?.save(&t.db).await?;
    let statements = t.statements().len();
    println!("{statements} statements");
    assert!(saved.statements() <= statements && statements <= 30);
    assert_eq!(counts(saved), [3000, 6000, 3000]);
    let expected =
        (0..1000).map(|n| format!("c{n} edited [0×2 1×3 2×4 3×5 4×6 5×1 6×1 7×1 9×1 10×1] [new]"));
    assert!(store::dump(t).await?.into_iter().eq(expected));
    Ok(())
}

async fn one_stored_label_for_a_thousand_carts(t: &Test) -> Result<()> {
    stored_carts(t, 1000, 0).await?;
    t.sql("DELETE FROM cart_label WHERE cart_id > 10").await?;
    t.statements();
    let carts =
        (1..=1000).map(|id| cart::Entity::reference(id).add_label(label::Entity::reference(1)));
    let saved = merged(t, carts).await?.save(&t.db).await?;
    assert_eq!((saved.inserted(), saved.statements()), (990, t.statements().len()));
    assert!(saved.statements() <= 4);
    Ok(())
}

async fn stored_links_are_found_among_few_others_or_many(t: &Test) -> Result<()> {
    const CARTS: usize = 200;
    stored_carts(t, CARTS, 0).await?;
    let link =
        |cart, label| cart::Entity::reference(cart).add_label(label::Entity::reference(label));
    // Each round gives every cart one more link, which half of them have already.
    for round in 0..5 {
        let label = merged(t, [label::new(&format!("l{round}"))]).await?;
        label.save(&t.db).await?;
        let label = label.ids::<label::Entity>()[0];
        for step in [2, 1] {
            let links = (1..).take(CARTS).step_by(step).map(|cart| link(cart, label));
            assert_eq!(merged(t, links).await?.save(&t.db).await?.inserted(), CARTS / 2);
        }
    }
    assert_eq!(
        t.rows::<i64>("SELECT COUNT(*) FROM cart_label GROUP BY cart_id").await?,
        [6; CARTS]
    );
    Ok(())
}

async fn a_junction_with_the_attribute_is_not_read_back(t: &Test) -> Result<()> {
    store::create(t).await?;
    for (code, is_at_once) in [("a", false), ("b", true)] {
        let graph = merged(t, [cart::new(code, 0).add_label(label::new(code))]).await?;
        t.statements();
        let inserted = if is_at_once {
            graph.insert_at_once(&t.db).await?
        } else {
            graph.insert(&t.db).await?
        };
        let is_one = is_at_once && t.backend == DbBackend::Postgres;
        assert_eq!(inserted.statements(), if is_one { 1 } else { 3 });
        assert!(is_one || t.statements().iter().all(|sql| !sql.contains("RETURNING")));
    }
    Ok(())
}

async fn a_full_look_up_leaves_room_for_its_limit(t: &Test) -> Result<()> {
    store::create(t).await?;
    t.sql("INSERT INTO label (id, name) VALUES (1, 'a')").await?;
    t.sql("WITH n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n LIMIT 145000) INSERT INTO cart (id, code) SELECT id, id FROM n").await?;
    let link = |id| cart::Entity::reference(id).add_label(label::Entity::reference(1));
    let mut graph = Graph::new();
    graph.merge_all((1..=145_000).map(link), &t.db).await?;
    assert_eq!(graph.save(&t.db).await?.inserted(), 145_000);
    Ok(())
}
