use proptest::{prelude::*, test_runner::RngSeed};

use super::{Batch, Link, Strength, order};

fn graphs() -> impl Strategy<Value = (Vec<usize>, Vec<Link>)> {
    (1..14_usize).prop_flat_map(|rows| {
        let strength = prop::sample::select(vec![
            Strength::Unenforced,
            Strength::Nullable,
            Strength::Nullable,
            Strength::Required,
        ]);
        let link = (0..rows, 0..rows, strength).prop_map(|(from, to, strength)| Link {
            from,
            to,
            strength,
        });
        (prop::collection::vec(0..3_usize, rows), prop::collection::vec(link, 0..rows * 2))
    })
}

/// Whether `from` leads to `to` over the links that `counts`, by plain search.
fn reaches(links: &[Link], from: usize, to: usize, counts: impl Fn(&Link) -> bool) -> bool {
    let mut seen = vec![from];
    while let Some(link) = links
        .iter()
        .find(|link| counts(link) && seen.contains(&link.from) && !seen.contains(&link.to))
    {
        seen.push(link.to);
    }
    seen.contains(&to)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_row_follows_its_targets_or_is_closed_by_an_update((table_of, links) in graphs()) {
        let order = order(&table_of, &links);
        let is_required = |link: &Link| link.strength == Strength::Required;

        let mut units = Vec::new();
        for batch in order.batches {
            match batch {
                Batch::Rows(rows) => {
                    prop_assert!(rows.iter().all(|&row| table_of[row] == table_of[rows[0]]));
                    units.extend(rows.into_iter().map(|row| vec![row]));
                }
                Batch::Knots(knots) => units.extend(knots),
            }
        }
        let mut rows = units.concat();
        rows.sort_unstable();
        prop_assert_eq!(rows, (0..table_of.len()).collect::<Vec<_>>());
        for unit in &units {
            prop_assert!(unit.iter().all(|&a| unit.iter().all(|&b| reaches(&links, a, b, is_required))), "a needless knot");
        }

        let turn = |row| units.iter().position(|unit| unit.contains(&row));
        for (id, link) in links.iter().enumerate() {
            if order.deferred.contains(&id) {
                prop_assert_eq!(link.strength, Strength::Nullable);
                prop_assert!(reaches(&links, link.to, link.from, |link| link.strength != Strength::Unenforced), "a needless update");
            } else if link.strength != Strength::Unenforced || !reaches(&links, link.to, link.from, |_| true) {
                prop_assert!(turn(link.to) <= turn(link.from), "{link:?} dangles");
            }
        }
    }
}

#[test]
fn a_long_ring_needs_one_update_and_one_batch() {
    let rows = 200_000;
    let link = |from| Link { from, to: (from + 1) % rows, strength: Strength::Nullable };
    let order = order(&vec![0; rows], &(0..rows).map(link).collect::<Vec<_>>());
    assert_eq!((order.deferred.len(), order.batches.len()), (1, 1));
}
