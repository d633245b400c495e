use super::{Nulls, Order, Plan, Step};
use crate::graph::{
    fixtures::{cover, post, tag},
    intent::Intent,
    model::{ColumnIdx, Operation, RowIdx},
};

fn plan(intent: &Intent) -> Plan {
    let mut tables = intent.tables.borrowed();
    for (at, table) in intent.tables.enumerate() {
        tables[at].set_writes(table.rows.indices().map(|row| (row, Operation::Insert)));
    }
    Plan::new(&tables, true, Order::Batched)
}

/// Each step as its operation, its table and the keys of its rows.
fn steps(intent: &Intent) -> Vec<String> {
    let describe = |step: &Step| {
        let Step::Rows(group) = step else { return "knots".into() };
        let table = &intent.tables[group.table];
        let keys: Vec<_> =
            group.rows.iter().map(|&row| table.key(row).unwrap().to_string()).collect();
        format!("{:?} {} {}", group.operation, table.schema.name, keys.join(" "))
    };
    plan(intent).steps.iter().map(describe).collect()
}

#[test]
fn a_table_that_waits_is_put_off_and_nothing_is_pulled_ahead() {
    let mut intent = Intent::default();
    intent.push(cover(1, 7));
    intent.push(tag(1));
    intent.push(post(7, None));
    assert_eq!(steps(&intent), ["Insert tag 1", "Insert post 7", "Insert cover 1"]);
}

#[test]
fn a_table_stays_where_it_arrived_if_its_rows_point_at_stored_ones() {
    let mut intent = Intent::default();
    intent.push(cover(1, 404));
    intent.push(tag(1));
    intent.push(post(7, None));
    assert_eq!(steps(&intent), ["Insert cover 1", "Insert tag 1", "Insert post 7"]);
}

#[test]
fn only_the_rows_that_point_ahead_move() {
    let mut intent = Intent::default();
    for (id, reply_to) in [(1, Some(3)), (2, None), (3, None), (4, None)] {
        intent.push(post(id, reply_to));
    }
    assert_eq!(steps(&intent), ["Insert post 2 3 1 4"]);
}

#[test]
fn a_ring_is_broken_at_one_nullable_column() {
    let mut intent = Intent::default();
    intent.push(post(1, Some(2)));
    intent.push(post(2, Some(1)));
    assert_eq!(steps(&intent), ["Insert post 1 2"]);
    assert_eq!(plan(&intent).set_late, [Nulls::from([(RowIdx::new(0), vec![ColumnIdx::new(1)])])]);
}
