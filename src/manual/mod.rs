//! The manual. Start with [`saving`], and go on to [`guards`] if ids come from a client.
//!
//! The options of the attribute are described at [`#[key_table]`](macro@crate::key_table).

/// A page of the folder `docs`. Its links lead to files, but the first definition of a link counts, and
/// those in `links.md` lead to these modules.
macro_rules! pages {
    ($($page:ident: $topic:literal,)+) => {$(
        #[doc = concat!($topic, "\n\n", include_str!("links.md"))]
        #[doc = include_str!(concat!("../../docs/", stringify!($page), ".md"))]
        pub mod $page {}
    )+};
}

pages! {
    adopting: "The migration, and existing tables.",
    alternatives: "A key table beside sequences, UUIDs and other kinds of key.",
    cancellation: "What a dropped future leaves behind.",
    changes: "Skipping unchanged rows, and an audit log.",
    databases: "Engines, versions, and several databases in one process.",
    errors: "What the data broke, which model failed, and when to try again.",
    frameworks: "axum, Loco and generated entities.",
    guarantees: "What is promised, and what that depends on.",
    guards: "A safe `PUT`, with tenants and versions.",
    imports: "Feeds with bad records, and deep copies.",
    limits: "What the crate cannot do.",
    operations: "The `key-table` command, grants and logs.",
    performance: "Figures, and how they are measured.",
    recipes: "Invoice numbers, an outbox, a sync and soft delete.",
    saving: "**Start here:** inserts, edits and deletes.",
    sharing: "One key table with Hibernate and others.",
    testing: "Testing your application.",
    writers: "Locks, isolation levels, and which rows are equal.",
}

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
mod readme {}
