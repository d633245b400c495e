use std::collections::BTreeSet;

use sea_orm::{ActiveValue::Set, NotSet, Value, sea_query::Expr};

use super::*;
use crate::graph::{
    fixtures::post,
    intent::Intent,
    model::{ColumnIdx, RowIdx, TableIdx},
};

const LIMITS: Limits =
    Limits { binds: 65_535, bytes: MOST_BYTES, packet: None, keys: 3600, unbindable: |_, _| None };
const SLUG: ColumnIdx = ColumnIdx::from_raw_unchecked(2);

/// Posts that have a slug where `pattern` has an `x`.
fn posts(pattern: &str) -> (Intent, Vec<RowIdx>) {
    let mut intent = Intent::default();
    for (mark, id) in pattern.chars().zip(1..) {
        let slug = if mark == 'x' { Set("y".repeat(100)) } else { NotSet };
        intent.push(post::ActiveModel { slug, ..post(id, Some(9)) });
    }
    (intent, (0..pattern.len()).map(RowIdx::new).collect())
}

fn rows_of(commands: Vec<Command>) -> Vec<Vec<usize>> {
    commands
        .into_iter()
        .map(|command| command.rows.iter().map(|row| row.index()).collect())
        .collect()
}

#[test]
fn a_few_runs_get_a_command_each_in_their_order() {
    let (intent, rows) = posts("xx..x");
    assert_eq!(
        rows_of(plain_inserts(&intent.tables[TableIdx::new(0)], &rows).unwrap()),
        [vec![0, 1], vec![2, 3], vec![4]]
    );
    let (intent, rows) = posts("x.x.x");
    assert_eq!(plain_inserts(&intent.tables[TableIdx::new(0)], &rows), None);
}

#[test]
fn rows_that_alternate_share_a_command_only_through_a_stand_in() {
    let (intent, rows) = posts("x.x.x");
    let (table, none) = (&intent.tables[TableIdx::new(0)], Defaults::new());
    let defaults = Defaults::from([(SLUG, Expr::cust("DEFAULT"))]);
    assert_eq!(rows_of(mixed_inserts(table, &rows, &defaults, true)), [[0, 1, 2, 3, 4]]);
    assert_eq!(rows_of(mixed_inserts(table, &rows, &none, true)), [vec![1, 3], vec![0, 2, 4]]);
    assert_eq!(rows_of(mixed_inserts(table, &rows, &none, false)), [[0], [1], [2], [3], [4]]);
}

#[test]
fn a_statement_is_cut_to_its_limits_and_withholds_what_the_plan_says() {
    let (intent, rows) = posts("xxxxx");
    let table = &intent.tables[TableIdx::new(0)];
    let command = &plain_inserts(table, &rows).unwrap()[0];
    let cut = |limits| {
        command
            .cut_insert(table, &rows, &Nulls::from([(1.into(), vec![1.into()])]), limits)
            .unwrap()
    };
    assert_eq!(cut(Limits { binds: 10, ..LIMITS }).rows, 3);
    assert_eq!(cut(Limits { bytes: 300, ..LIMITS }).rows, 2);
    assert_eq!(cut(Limits { bytes: 1, ..LIMITS }).rows, 1);
    let values = cut(LIMITS).values;
    assert_eq!([&values[1], &values[4]], [&Value::BigInt(Some(9)), &Value::BigInt(None)]);
}

#[test]
fn large_statements_come_in_few_sizes() {
    let (mut inserts, mut lists) = (BTreeSet::new(), BTreeSet::new());
    for total in 100..10_000 {
        let (mut left, mut statements) = (total, 0);
        while left > 0 {
            let rows = round_down(left.min(rows_per_insert(total)), total, 4, LIMITS);
            inserts.extend((rows >= 100).then_some(rows));
            (left, statements) = (left - rows, statements + 1);
        }
        assert!(statements <= 7, "{total} rows take {statements} statements");
        assert!(round_up(total) >= total);
        lists.insert(round_up(total.min(keys_per_statement(total, 2, LIMITS))));
    }
    assert_eq!(Vec::from_iter(inserts), [100, 200, 300, 400, 500, 600, 700, 800, 900, 1000, 2000]);
    assert_eq!(Vec::from_iter(lists), [128, 256, 512, 900, 1800, 3600]);
}
