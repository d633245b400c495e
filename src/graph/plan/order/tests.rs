use proptest::{prelude::*, test_runner::RngSeed};

use super::{Dependency, Strength, Turn, order};

fn graphs() -> impl Strategy<Value = (Vec<usize>, Vec<Dependency>)> {
    (1..14_usize).prop_flat_map(|rows| {
        let strength = prop::sample::select(vec![
            Strength::Unenforced,
            Strength::Nullable,
            Strength::Nullable,
            Strength::Required,
        ]);
        let dependency = (0..rows, 0..rows, strength).prop_map(|(from, to, strength)| Dependency {
            from,
            to,
            strength,
        });
        (prop::collection::vec(0..3_usize, rows), prop::collection::vec(dependency, 0..rows * 2))
    })
}

/// Whether `from` leads to `to` over the dependencies that `counts`, by plain search.
fn reaches(
    dependencies: &[Dependency],
    from: usize,
    to: usize,
    counts: impl Fn(&Dependency) -> bool,
) -> bool {
    let mut seen = vec![from];
    while let Some(dependency) = dependencies.iter().find(|dependency| {
        counts(dependency) && seen.contains(&dependency.from) && !seen.contains(&dependency.to)
    }) {
        seen.push(dependency.to);
    }
    seen.contains(&to)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn each_row_follows_its_targets_or_is_closed_by_an_update((group_of, dependencies) in graphs()) {
        let order = order(&group_of, &dependencies);
        let is_required = |dependency: &Dependency| dependency.strength == Strength::Required;

        let mut units = Vec::new();
        for turn in order.turns {
            match turn {
                Turn::Rows(rows) => {
                    prop_assert!(rows.iter().all(|&row| group_of[row] == group_of[rows[0]]));
                    units.extend(rows.into_iter().map(|row| vec![row]));
                }
                Turn::Knots(knots) => units.extend(knots),
            }
        }
        let mut rows = units.concat();
        rows.sort_unstable();
        prop_assert_eq!(rows, (0..group_of.len()).collect::<Vec<_>>());
        for unit in &units {
            prop_assert!(unit.iter().all(|&a| unit.iter().all(|&b| reaches(&dependencies, a, b, is_required))), "a needless knot");
        }

        let turn = |row| units.iter().position(|unit| unit.contains(&row));
        for (id, dependency) in dependencies.iter().enumerate() {
            if order.deferred.contains(&id) {
                prop_assert_eq!(dependency.strength, Strength::Nullable);
                prop_assert!(reaches(&dependencies, dependency.to, dependency.from, |dependency| dependency.strength != Strength::Unenforced), "a needless update");
            } else if dependency.strength != Strength::Unenforced || !reaches(&dependencies, dependency.to, dependency.from, |_| true) {
                prop_assert!(turn(dependency.to) <= turn(dependency.from), "{dependency:?} dangles");
            }
        }
    }
}

#[test]
fn a_long_ring_needs_one_update_and_one_turn() {
    let rows = 200_000;
    let dependency =
        |from| Dependency { from, to: (from + 1) % rows, strength: Strength::Nullable };
    let order = order(&vec![0; rows], &(0..rows).map(dependency).collect::<Vec<_>>());
    assert_eq!((order.deferred.len(), order.turns.len()), (1, 1));
}
