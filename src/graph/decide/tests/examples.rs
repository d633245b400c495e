//! What each of the model's examples reads and writes. `UPDATE_EXPECT=1` writes that into their files.

use sea_orm::{DbBackend, MockDatabase};

use super::{
    block_on,
    maps::Read,
    model::{
        examples::{Example, FILES, examples, path},
        judge::{Observed, judge},
        notation::show_row,
        outcome::{Counts, Refused},
        schema::{Row, State},
    },
    run,
};
use crate::{
    KeyTable,
    graph::model::{Lock, Output},
};

#[test]
fn each_example_reads_and_writes_what_its_file_says() {
    block_on(async || {
        for file in FILES {
            let mut paragraphs = Vec::new();
            for example in examples(file) {
                paragraphs.push(KeyTable::in_memory().scope(play(example)).await);
            }
            expect_test::expect_file![path(file)].assert_eq(&(paragraphs.join("\n\n") + "\n"));
        }
    });
}

/// Only on MySQL does it matter that the caller's transaction has read. The other examples run as on PostgreSQL.
async fn play(Example { text, case }: Example) -> String {
    let backend = if case.in_transaction { DbBackend::MySql } else { DbBackend::Postgres };
    let (observed, reads) = run(&case, &MockDatabase::new(backend).into_connection()).await;
    judge(&case, &observed).unwrap_or_else(|fault| panic!("{fault}\n{text}"));

    let Observed { calls, error, outcome, .. } = observed;
    let refusal = |Refused(kind, message)| format!("{kind:?}: {message}");
    let spared = outcome.counts.filter(|it| it.unchanged > 0);
    let lines = (calls.into_iter().flatten().map(refusal))
        .chain(reads.iter().map(describe))
        .chain(error.map(refusal))
        .chain(writes(&case.stored, &outcome.state))
        .chain(spared.map(|Counts { unchanged, .. }| format!("spares {unchanged}")));
    lines.fold(text, |text, line| format!("{text}\n> {line}"))
}

fn describe(Read { table, sought, output, lock }: &Read) -> String {
    let verb = match output {
        None => "locks",
        Some(Output::Nothing) => "looks for",
        Some(Output::Keys) => "reads the keys of",
        Some(Output::Rows) => "reads",
    };
    let lock = match lock {
        Lock::None => "",
        Lock::Latest => " as of now",
        Lock::ForUpdate => " for update",
        Lock::ForDelete => " for delete",
    };
    let rows = Vec::from_iter(sought.iter().map(show_row));
    format!("{verb} {table}({}){lock}", rows.join(", "))
}

fn writes(before: &State, after: &State) -> Vec<String> {
    let deleted = before.keys().filter(|id| !after.contains_key(id));
    let mut lines = Vec::from_iter(deleted.map(|(table, key)| format!("deletes {table} {key:?}")));
    for (id @ (table, key), row) in after {
        let Some(old) = before.get(id) else {
            lines.push(format!("inserts {table}({})", show_row(row)));
            continue;
        };
        let new = Row::from_iter(row.clone().into_iter().filter(|(at, value)| old[at] != *value));
        lines.extend(
            (!new.is_empty()).then(|| format!("updates {table} {key:?}: {}", show_row(&new))),
        );
    }
    lines
}
