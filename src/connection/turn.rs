//! Calls that share a transaction take turns.
//!
//! A savepoint covers all that its connection does meanwhile. So if two saves were joined, the rollback of
//! one would undo the other's rows, or the ids that the other has reserved in the transaction.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use super::Caller;
use crate::support::lock;

/// A transaction is known by its address, which cannot change while a call borrows it. A wrapper type may
/// hold a pool that many tasks share, and those must not wait for each other. So its task counts too.
type Place = (usize, Option<tokio::task::Id>);

static QUEUES: Mutex<BTreeMap<Place, Arc<tokio::sync::Mutex<()>>>> = Mutex::new(BTreeMap::new());

tokio::task_local! {
    /// The turns of the calls around the running code, the innermost last.
    static HELD: Vec<Place>;
}

/// Runs `work` once no other call of this crate is at work on `db`. A call that another one makes, as from
/// a hook, shares that one's turn.
pub(crate) async fn in_turn<C, F: Future>(db: &C, work: F) -> F::Output {
    let Some(place) = place_of(db) else { return work.await };
    let mut held = HELD.try_with(Vec::clone).unwrap_or_default();
    let queue = (!held.contains(&place)).then(|| Queue::at(place));
    let _turn = match &queue {
        Some(queue) => Some(queue.turn.lock().await),
        None => None,
    };
    held.push(place);
    HELD.scope(held, work).await
}

/// For a call that has the turn on `db`: whether a hook of a save on `db` has made it.
pub(super) fn is_inside_a_save<C>(db: &C) -> bool {
    let count = |held: &Vec<Place>| held.iter().filter(|&&it| Some(it) == place_of(db)).count();
    HELD.try_with(count).is_ok_and(|count| count > 1)
}

fn place_of<C>(db: &C) -> Option<Place> {
    let address = std::ptr::from_ref(db).addr();
    match Caller::of::<C>() {
        Caller::Pool => None,
        Caller::Transaction => Some((address, None)),
        Caller::Unknown => Some((address, tokio::task::try_id())),
    }
}

/// An entry of [`QUEUES`], which goes with the last call that wants it.
struct Queue {
    place: Place,
    turn: Arc<tokio::sync::Mutex<()>>,
}

impl Queue {
    fn at(place: Place) -> Self {
        Self { place, turn: lock(&QUEUES).entry(place).or_default().clone() }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        let mut queues = lock(&QUEUES);
        // Under the lock, so that of two calls that end together, the second sees the first gone.
        let turn = std::mem::take(&mut self.turn);
        if Arc::strong_count(&turn) == 2 {
            queues.remove(&self.place);
        }
    }
}
