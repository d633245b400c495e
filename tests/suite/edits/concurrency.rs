//! Saves beside each other, and dropped half-way.

use fastrand::Rng;
use sea_orm::{IsolationLevel, QuerySelect};
use sea_orm_key_table_testbed::drop_after;
use tokio::task::JoinSet;

use super::{merged, replace_entries, stored_carts};
use crate::{
    entities::store::{self, cart, entry},
    harness::*,
};

run_on!(shared: graphs_that_update_the_same_rows_do_not_deadlock, of_two_replacements_one_wins, a_dropped_save_is_whole_or_absent);
run_on!(servers: a_replacement_wins_after_a_read);

async fn graphs_that_update_the_same_rows_do_not_deadlock(t: &Test) -> Result<()> {
    stored_carts(t, 60, 1).await?;
    let db = t.pool(4).await?;
    let writer = |seed: u64, db: DatabaseConnection| async move {
        let mut random = Rng::with_seed(seed);
        for round in 0..15 {
            let (mut graph, mut rows) = (Graph::new(), Vec::from_iter(0..120));
            random.shuffle(&mut rows);
            // Two tables, and two sets of columns in one of them, in any order of arrival.
            for row in rows {
                let id = row / 2 + 1;
                let cart = cart::Entity::reference(id).set_note(format!("{round}"));
                match (row % 2, random.bool()) {
                    (0, _) => graph.update(entry::ActiveModel::from(
                        entry::Entity::reference(id).set_quantity(round),
                    )),
                    (_, true) => graph.update(cart::ActiveModel::from(cart)),
                    (_, false) => {
                        graph.update(cart::ActiveModel::from(cart.set_code(format!("k{id}"))))
                    }
                }
            }
            graph.save(&db).await?;
        }
        Ok::<_, Error>(())
    };
    let writers: JoinSet<_> = (0..4).map(|seed| writer(seed, db.clone())).collect();
    writers.join_all().await.into_iter().collect::<Result<(), _>>()?;
    assert_eq!(t.rows::<i32>("SELECT DISTINCT quantity FROM entry").await?, [14]);
    Ok(())
}

async fn of_two_replacements_one_wins(t: &Test) -> Result<()> {
    stored_carts(t, 1, 1).await?;
    let db = t.pool(2).await?;
    for round in 1..=10 {
        let (first, second) = (replacing(t, round * 2).await?, replacing(t, round * 2 + 1).await?);
        tokio::try_join!(first.save(&db), second.save(&db))?;
        assert_eq!(t.count("entry").await?, 1);
    }
    Ok(())
}

/// The two ways in the manual to make a replacement win in a transaction that has read before.
async fn a_replacement_wins_after_a_read(t: &Test) -> Result<()> {
    stored_carts(t, 1, 1).await?;
    let db = t.pool(2).await?;
    for (place, level) in [(2, Some(IsolationLevel::ReadCommitted)), (4, None)] {
        let transaction = db.begin_with_config(level, None).await?;
        let mut read = cart::Entity::find_by_id(1);
        if level.is_none() {
            read = read.lock_exclusive();
        }
        read.one(&transaction).await?;

        let mut other = tokio::spawn({
            let (graph, db) = (replacing(t, place).await?, db.clone());
            async move { graph.save(&db).await }
        });
        // Unless the owner is locked, the other graph gets in between the read and the save.
        let expected = if level.is_some() {
            (&mut other).await??;
            place + 1
        } else {
            place
        };
        replacing(t, place + 1).await?.save(&transaction).await?;
        transaction.commit().await?;
        if level.is_none() {
            other.await??;
        }
        assert_eq!(t.rows::<i32>("SELECT place FROM entry").await?, [expected]);
    }
    Ok(())
}

async fn replacing(t: &Test, place: i32) -> Result<Graph> {
    let mut cart = cart::Entity::reference(1);
    cart.entries.replace_all([entry::new(place)]);
    Ok(merged(t, [cart]).await?)
}

/// On a busy machine each answer can be there before it is polled for, and then a sweep drops nothing.
async fn a_dropped_save_is_whole_or_absent(t: &Test) -> Result<()> {
    for _ in 0..100 {
        let fresh = Test::new(t.engine).await?;
        if fresh.keys.scope(drop_at_each_await(&fresh)).await? > 0 {
            return Ok(());
        }
    }
    anyhow::bail!("nothing was dropped")
}

/// Gives the number of saves that were rolled back.
async fn drop_at_each_await(t: &Test) -> Result<usize> {
    let mut carts = stored_carts(t, 2, 2).await?;
    let before = store::dump(t).await?;
    replace_entries(&mut carts[0], |entries| entries[1] = entry::new(5));
    let mut graph = merged(t, [carts[0].clone().set_note("edited")]).await?;
    graph.cascade_delete(carts[1].clone());

    let (db, mut rolled_back) = (t.pool(1).await?, 0);
    for polls in 0.. {
        let transaction = db.begin().await?;
        let own = store::label::ActiveModel {
            id: Set(100 + polls as i32),
            ..store::label::new(&format!("{polls}")).into()
        };
        own.insert(&transaction).await?;
        drop_after(polls, graph.save(&transaction)).await.transpose()?;
        transaction.commit().await?;
        assert_eq!(t.count("label").await?, polls as i64 + 2, "the caller's own row is lost");
        if store::dump(t).await? != before {
            break;
        }
        rolled_back += 1;
    }
    assert_eq!(store::dump(t).await?, ["c0 edited [0×1 5×1] [old]"]);
    Ok(rolled_back)
}
