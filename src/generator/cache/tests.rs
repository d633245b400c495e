//! The cache against a model, and its lock-free path under every kind of interleaving.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use shuttle::{
    Config, Runner,
    rand::{Rng, thread_rng},
    scheduler::{PctScheduler, RandomScheduler},
    thread,
};

use super::{Cache, Demand};

const SEED: u64 = 0x6b65_7973;

/// The key table: a counter that other processes draw from too, up to `LAST`.
struct Counter(i64);

impl Counter {
    const LAST: i64 = i64::MAX - 1;

    fn reserve(&mut self, cache: &Cache, size: i64) -> std::ops::Range<i64> {
        let taken_by_others = thread_rng().gen_range(0..2);
        let start = self.0.saturating_add(taken_by_others).max(cache.position().0);
        self.0 = start.saturating_add(size);
        start..self.0
    }
}

fn drain(cache: &Cache) -> Vec<i64> {
    std::iter::from_fn(|| cache.take(|| ())).collect()
}

#[test]
fn the_cache_holds_exactly_what_a_set_of_ids_would() {
    let run = || {
        let (cache, mut model, mut random) = (Cache::new(), BTreeSet::new(), thread_rng());
        let mut counter = Counter(if random.r#gen() { 1 } else { Counter::LAST - 150 });
        let (mut floor, mut low_water) = (0, 0);
        for _ in 0..150 {
            match random.gen_range(0..10) {
                0 | 1 => {
                    let block = counter.reserve(&cache, random.gen_range(1..20));
                    low_water = random.gen_range(0..8);
                    let kept = cache.add_block(block.clone(), random.gen_range(0..3), low_water);
                    model.extend(block.filter(|id| *id >= floor && !kept.contains(id)));
                }
                2 => {
                    floor = floor.max(counter.0.saturating_add(random.gen_range(-15..3)));
                    cache.raise_floor(floor);
                    model.retain(|id| *id >= floor);
                }
                3 | 4 => {
                    let demand =
                        Demand { count: random.gen_range(1..12), contiguous: random.r#gen() };
                    let max = counter.0.saturating_sub(random.gen_range(1..6));
                    let usable: Vec<_> = model.range(..=max).copied().collect();
                    let mut runs = Vec::new();
                    cache.take_many(demand, max, &mut runs);
                    let taken: Vec<_> = runs.iter().cloned().flatten().collect();
                    let count = demand.count as usize;
                    if demand.contiguous {
                        let exists = usable
                            .windows(count)
                            .any(|ids| ids[count - 1] - ids[0] == demand.count - 1);
                        assert_eq!(
                            (runs.len(), taken.len()),
                            if exists { (1, count) } else { (0, 0) }
                        );
                    } else {
                        assert_eq!(taken.len(), count.min(usable.len()));
                    }
                    assert!(taken.iter().all(|id| *id <= max && model.remove(id)));
                    if let Some(run) = runs.pop().filter(|_| random.gen_bool(0.3)) {
                        model.extend(run.clone());
                        cache.put_back(run);
                    }
                }
                _ => match cache.take(|| assert!(model.len() as i64 <= low_water)) {
                    Some(id) => assert!(model.remove(&id), "{id} was not in the cache"),
                    None => assert!(model.is_empty()),
                },
            }
            assert_eq!(cache.is_low(), low_water > 0 && model.len() as i64 <= low_water);
        }
        assert_eq!(drain(&cache).into_iter().collect::<BTreeSet<_>>(), model);
    };
    Runner::new(RandomScheduler::new_from_seed(SEED, 300), Config::new()).run(run);
}

#[test]
fn it_asks_for_the_next_block_before_it_runs_dry() {
    let run = || {
        let cache = Cache::new();
        assert!(cache.add_block(1..17, 0, 8).is_empty());
        let mut asked_at = Vec::new();
        for id in 1..17 {
            assert_eq!(cache.take(|| asked_at.push(id)), Some(id));
        }
        assert_eq!(asked_at, [9, 13, 15, 16]);
    };
    Runner::new(RandomScheduler::new_from_seed(SEED, 1), Config::new()).run(run);
}

/// Three threads take ids, draw in bulk, refill, reserve ahead and raise the floor, up to the last
/// id of all. No id may come out twice, and none above the floor may be lost.
fn interleave() {
    let cache = Arc::new(Cache::new());
    // Not shuttle's lock: it is never held across a point where threads can switch.
    let reserved = Arc::new(Mutex::new((Counter::LAST - 24, Vec::new())));
    let floor = Counter::LAST - thread_rng().gen_range(12..40);
    let work = |raises_floor: bool| {
        let (cache, reserved) = (cache.clone(), reserved.clone());
        thread::spawn(move || {
            let refill = |keep| {
                let (gap, size) = (thread_rng().gen_range(0..2), thread_rng().gen_range(1..6));
                let block = {
                    let (next, all) = &mut *reserved.lock().unwrap();
                    let block = next.saturating_add(gap)..next.saturating_add(gap + size);
                    *next = block.end;
                    all.extend(block.clone());
                    block
                };
                cache.add_block(block, keep, size / 2)
            };
            let (mut ids, mut lowest) = (Vec::new(), 0);
            for step in 0..6 {
                let before = ids.len();
                if raises_floor && step == 3 {
                    cache.raise_floor(floor);
                    lowest = floor;
                } else if thread_rng().gen_bool(0.25) {
                    let (demand, mut runs) =
                        (Demand { count: 2, contiguous: step % 2 == 0 }, Vec::new());
                    cache.take_many(demand, Counter::LAST, &mut runs);
                    ids.extend(runs.into_iter().flatten());
                } else {
                    match cache.take(|| assert!(refill(0).is_empty())) {
                        Some(id) => ids.push(id),
                        None => ids.extend(refill(1)),
                    }
                }
                assert!(ids[before..].iter().all(|id| *id >= lowest), "an id under the floor");
            }
            ids
        })
    };
    let threads = [work(false), work(false), work(true)];
    let mut ids: Vec<_> = threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect();
    ids.extend(drain(&cache));
    ids.sort_unstable();

    let reserved = &reserved.lock().unwrap().1;
    assert!(ids.is_sorted_by(|a, b| a < b), "an id came out twice: {ids:?}");
    assert!(ids.iter().all(|id| reserved.contains(id)), "an id was never reserved");
    assert!(reserved.iter().all(|id| *id < floor || ids.contains(id)), "an id was lost");
}

#[test]
fn no_interleaving_repeats_or_loses_an_id() {
    Runner::new(RandomScheduler::new_from_seed(SEED, 3000), Config::new()).run(interleave);
    Runner::new(PctScheduler::new_from_seed(SEED, 4, 3000), Config::new()).run(interleave);
}
