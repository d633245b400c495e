//! Random cases, held against a naive interpreter of the manual.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `MODEL_SEED` | The first seed; by default 0 |
//! | `MODEL_CASES` | The number of seeds |
//! | `MODEL_SECONDS` | Go on for this long in each test |
//! | `MODEL_FAILURES` | Go on until this many cases have failed; by default 1 |
//!
//! The unit tests of `src/graph/decide` run the same cases with no database. A failure prints its seed and
//! a shrunk case in the [`notation`], which can then become one of the [`examples`].

mod case;
mod database;
mod entities;
mod examples;
mod generate;
mod judge;
mod manual;
mod notation;
mod outcome;
mod schema;
mod search;
mod shrink;
mod writer;

use self::{
    case::{Case, Moment},
    database::Bench,
    examples::Example,
    judge::judge,
    search::search,
};
use crate::harness::*;

run_on!(shared:
    the_examples_do_what_the_manual_says,
    a_save_does_what_the_manual_says,
    a_save_beside_a_writer_ends_as_in_some_serial_order,
);

async fn the_examples_do_what_the_manual_says(t: &Test) -> Result<()> {
    let bench = Bench::new(t).await?;
    for Example { text, case } in examples::FILES.into_iter().flat_map(examples::examples) {
        let (observed, _) = bench.run(&case).await?;
        judge(&case, &observed).unwrap_or_else(|fault| panic!("{fault}\n{text}"));
    }
    Ok(())
}

async fn a_save_does_what_the_manual_says(t: &Test) -> Result<()> {
    let bench = Bench::new(t).await?;
    let tally = search(300, async |case| vec![(case.clone(), bench.run(case).await.unwrap().0)]);
    tally.await.assert_variety(&search::EVERY_KIND);
    Ok(())
}

async fn a_save_beside_a_writer_ends_as_in_some_serial_order(t: &Test) -> Result<()> {
    let bench = Bench::new(t).await?;
    let before_each_statement = async |case: &Case| {
        let mut runs = Vec::new();
        for statements in (1..).take_while(|_| !case.writer.is_empty()) {
            let case = Case { moment: Moment::InSave(statements), ..case.clone() };
            let (observed, has_acted) = bench.run(&case).await.unwrap();
            if !has_acted {
                break;
            }
            runs.push((case, observed));
        }
        runs
    };
    search(100, before_each_statement).await.assert_variety(&["saved", "MissingRow"]);
    Ok(())
}
