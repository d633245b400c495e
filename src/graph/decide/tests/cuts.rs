//! Where an import must save its earlier records before it merges a later one.

use sea_orm::{DbBackend, MockDatabase};

use super::{
    block_on, make,
    maps::Maps,
    model::{entities, examples::read_case},
};
use crate::{KeyTable, graph::decide::first_cut};

/// Each case with the position of its first cut.
const CASES: [(&str, Option<usize>); 17] = [
    ("MergeAll region(id=1 n:=2), region(id=3 n:=2)", None),
    ("MergeAll region(id=1 n:=2), region(id=3 n:=2), region(id=1 n:=2)", Some(2)),
    ("MergeAll region(id:=7 n:=0), region(id=7 n:=0)", Some(1)),
    ("MergeAll region(id=1), region(id=1 n:=2), region(id=1)", None),
    ("Merge region(id=1 clients+=[client(code=1 n:=2), client(code=1 n:=2)])", None),
    // Lists under one row.
    (
        "MergeAll region(id=1 clients+=[client(code:=7)]), region(id=1 clients+=[client(code:=9)])",
        None,
    ),
    ("MergeAll region(id=1 n:=2), region(id=1 clients+=[client(code:=9)])", Some(1)),
    ("MergeAll region(id=1 clients+=[client(code:=9)]), region(id=1 n:=2)", Some(1)),
    ("MergeAll region(id=1 clients+=[client(code:=9)]), region(id=1 clients:=[])", Some(1)),
    // Natural keys.
    ("Upsert tag\nMergeAll tag(tenant:=1 name:=1 n:=2), tag(tenant:=1 name:=1 n:=2)", None),
    ("Upsert tag\nMergeAll tag(tenant:=1 name:=7), tag(tenant:=1 name:=7 n:=2)", Some(1)),
    ("Upsert tag\nMergeAll tag(tenant:=1 name:=1 n:=2), tag(id=1 tenant:=1 n:=2)", Some(1)),
    // Versions, which count each save.
    (
        "Upsert invoice\nMergeAll invoice(tenant:=1 name:=1 n:=2), invoice(tenant:=1 name:=1 n:=2)",
        None,
    ),
    (
        "Upsert invoice\nMergeAll invoice(tenant:=1 name:=1 n:=2 tags+=[tag(id=1)]), invoice(tenant:=1 name:=1 n:=2)",
        Some(1),
    ),
    (
        "Upsert invoice\nMergeAll invoice(tenant:=1 name:=1 n:=2), invoice(tenant:=1 name:=1 n:=2 revision:=1)",
        Some(1),
    ),
    (
        "Reuse invoice\nMergeAll invoice(tenant:=1 name:=1 tags+=[tag(id=1)]), invoice(tenant:=1 name:=1 tags+=[tag(id=5)])",
        None,
    ),
    (
        "MergeAll invoice(id=1 tenant=1 tags+=[tag(id=1)]), invoice(id=1 tenant=1 tags+=[tag(id=5)])",
        Some(1),
    ),
];

#[test]
fn records_are_cut_only_where_one_merge_would_differ() {
    block_on(async || {
        let db = MockDatabase::new(DbBackend::Postgres).into_connection();
        for (text, cut) in CASES {
            let case = read_case(text);
            let (mut graph, mut maps) =
                (entities::graph(&case), Maps::new(&case.stored, DbBackend::Postgres));
            let merge = make(&case.calls[0], case.ending, &mut graph, &mut maps, &db);
            KeyTable::in_memory().scope(merge).await.unwrap();
            assert_eq!(first_cut(&graph.intent.tables), cut, "{text}");
        }
    });
}
