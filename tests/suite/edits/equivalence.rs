//! Random edits of loaded trees leave the same tables, and make the same hook calls for each row, as
//! SeaORM's `save` and `delete`.

use fastrand::Rng;

use super::random::{Editor, fill, load, outcome};
use crate::{entities::library, harness::*};

run_on!(shared: random_edits_equal_sea_orms_save_and_delete);

async fn random_edits_equal_sea_orms_save_and_delete(t: &Test) -> Result<()> {
    library::create(t).await?;
    let mut kinds_of_call = std::collections::BTreeSet::new();
    for seed in 0..15 {
        let filled = t.db.begin().await?;
        let stored = fill(seed, &filled).await?;
        let loaded = load(&filled).await?;
        let mut outcomes = Vec::new();
        for is_graph in [false, true] {
            let (db, mut authors) = (filled.begin().await?, loaded.clone());
            Editor { random: Rng::with_seed(!seed), last_number: 10_000, sets_ids: is_graph }
                .edit(&mut authors);
            let mut graph = Graph::new();
            for author in authors {
                match is_graph {
                    true => drop(graph.merge(author, &db).await?),
                    false => drop(Box::pin(author.save(&db)).await?),
                }
            }
            for author in loaded[4..].iter().cloned() {
                match is_graph {
                    true => graph.cascade_delete(author),
                    false => _ = Box::pin(author.delete(&db)).await?,
                }
            }
            graph.save(&db).await?;
            outcomes.push(outcome(&db).await?);
            db.rollback().await?;
        }
        filled.rollback().await?;
        // For a stored link in an `Append`, SeaORM sends an insert that does nothing, and runs its
        // hooks. A graph skips the link.
        let is_link = |call: &String| call.contains(" book_topic ") || call.contains(" pupil ");
        outcomes[0].1.retain(|call| !(is_link(call) && stored.contains(call)));
        assert_eq!(outcomes[1].0, outcomes[0].0, "seed {seed}");
        let first_difference = outcomes[1].1.iter().zip(&outcomes[0].1).find(|(a, b)| a != b);
        assert_eq!(
            (first_difference, outcomes[1].1.len()),
            (None, outcomes[0].1.len()),
            "seed {seed}"
        );
        let kind = |call: &String| {
            let words: Vec<_> = call.split(' ').collect();
            [words[0], words[1], words[words.len() - 2]].join(" ")
        };
        kinds_of_call.extend(outcomes[0].1.iter().map(kind));
    }
    for kind in [
        "delete blurb",
        "delete book_topic",
        "delete pupil",
        "update portrait",
        "update memo",
        "insert shelf",
    ] {
        assert!(kinds_of_call.contains(&format!("after {kind}")), "no seed leads to {kind}");
    }
    Ok(())
}
