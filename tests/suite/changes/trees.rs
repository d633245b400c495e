//! Random edits of trees, with every kind of relation.

use std::collections::HashSet;

use fastrand::Rng;
use sea_orm::DatabaseTransaction;

use super::snapshot::Snapshot;
use crate::{
    edits::random::{Editor, fill, load},
    entities::{
        hooked::calls,
        library::{self, *},
    },
    harness::*,
};

run_on!(shared: changes_lead_from_the_old_rows_to_the_new);

async fn snapshot(db: &DatabaseTransaction) -> Result<Snapshot> {
    let mut rows = Snapshot::default();
    macro_rules! read {
        ($($module:ident),+) => { $(rows = rows.with::<$module::Entity>(db).await?;)+ };
    }
    read!(author, shelf, book, blurb, portrait, memo, topic, book_topic, pupil);
    Ok(rows)
}

/// Sets the texts of an author and of its books, to what they are.
fn touch(author: &mut author::ActiveModelEx) {
    author.text.reset();
    author.books.as_mut_vec().iter_mut().for_each(|book| book.text.reset());
}

async fn changes_lead_from_the_old_rows_to_the_new(t: &Test) -> Result<()> {
    library::create(t).await?;
    let (mut seen, mut skipped) = (HashSet::new(), 0);
    for seed in 0..12 {
        let filled = t.db.begin().await?;
        fill(seed, &filled).await?;
        let (loaded, old) = (load(&filled).await?, snapshot(&filled).await?);
        let mut outcomes = Vec::new();
        for (skips, reports) in [(false, false), (true, false), (false, true), (true, true)] {
            let (db, mut authors, mut graph) =
                (filled.begin().await?, loaded.clone(), Graph::new());
            authors.iter_mut().for_each(touch);
            Editor { random: Rng::with_seed(!seed), last_number: 10_000, sets_ids: true }
                .edit(&mut authors);
            if skips {
                graph.skip_unchanged();
            }
            graph.merge_all(authors, &db).await?;
            loaded[4..].iter().for_each(|author| graph.cascade_delete(author.clone()));
            let mut replayed = old.clone();
            let saved = if reports {
                let changes = graph.save_with_changes(&db).await?;
                assert!(changes.is_sorted_by_key(|change| change.position()), "seed {seed}");
                for change in &changes {
                    replayed.apply(change);
                    seen.insert(format!("{:?} {}", change.kind(), change.table()));
                }
                changes.saved()
            } else {
                graph.save(&db).await?
            };
            let new = snapshot(&db).await?;
            assert!(!reports || replayed == new, "seed {seed}: {replayed:?} is not {new:?}");
            let hooks = calls().iter().filter(|call| call.starts_with("before update")).count();
            assert_eq!(hooks, saved.updated(), "seed {seed}");
            skipped += saved.unchanged();
            outcomes.push((
                new,
                saved.inserted(),
                saved.updated() + saved.unchanged(),
                saved.deleted(),
            ));
            db.rollback().await?;
        }
        filled.rollback().await?;
        outcomes.iter().for_each(|outcome| assert_eq!(outcome, &outcomes[0], "seed {seed}"));
    }
    for kind in [
        "Insert shelf",
        "Insert pupil",
        "Update portrait",
        "Update memo",
        "Delete blurb",
        "Delete book_topic",
    ] {
        assert!(seen.contains(kind), "no seed leads to {kind}");
    }
    assert!(skipped > 0);
    Ok(())
}
