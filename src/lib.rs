//! Primary keys before insert, for SeaORM.
//!
//! A table `keys` holds one counter per name. A process reserves a block of ids with one short
//! write, and hands them out from memory. So a child row can name its parent before either is
//! written, and a whole [`Graph`] of related rows is saved in a few statements.
//!
//! ```
//! use sea_orm::{Database, Schema, entity::prelude::*};
//! use sea_orm_key_table::prelude::*;
//!
//! #[key_table]
//! #[sea_orm::model]
//! #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
//! #[sea_orm(table_name = "task")]
//! pub struct Model {
//!     #[sea_orm(primary_key)]
//!     pub id: i64,
//! }
//!
//! # #[tokio::main] async fn main() -> Result<(), DbErr> {
//! # let db = Database::connect("sqlite::memory:").await?;
//! # db.execute(&Schema::new(db.get_database_backend()).create_table_from_entity(Entity)).await?;
//! KeyTable::builder().create_if_missing().connect(&db).await?.install()?;
//!
//! let task = ActiveModel::builder().save_graph(&db).await?; // one model, with all that is nested in it
//! assert_eq!(task.id.unwrap(), 1);
//!
//! let mut graph = Graph::new(); // many models, in one transaction
//! assert_eq!(graph.merge(ActiveModel::builder(), &db).await?, 2); // the id now, the row later
//! graph.save(&db).await?;
//!
//! assert_eq!(ActiveModel::new().insert(&db).await?.id, 3); // SeaORM's own calls get their ids too
//! assert_eq!(Entity::next_id(&db).await?, 4); // an id, with no row written
//! # Ok(()) }
//! ```
//!
//! Start with [`KeyTable`], which hands out the ids, and [`#[key_table]`](key_table).
//! [`save_graph`](SaveGraph::save_graph) saves one nested model, new or edited. A [`Graph`] saves many,
//! by [`merge`](Graph::merge) and [`save`](Graph::save). It also deletes, [imports](Graph::import), copies, and
//! [reports what it changed](Graph::save_with_changes). The [manual] explains all of that, and
//! [how to keep a client's request inside its tenant](manual::guards).
//!
//! Turn on the feature of your driver, as for SeaORM: `sqlx-sqlite`, `sqlx-postgres` or
//! `sqlx-mysql`. Every future is `Send`, and needs Tokio.

#![deny(missing_docs)]

// For `#[key_table]` in the unit tests, whose code names this crate.
#[cfg(test)]
extern crate self as sea_orm_key_table;

mod connection;
mod entity;
mod error;
mod generator;
mod graph;
mod guards;
mod hooks;
mod layout;
#[cfg(any(doc, doctest))]
pub mod manual;
mod reference;
mod store;
mod support;
mod unique;

pub use error::Violation;
pub use generator::Series;
pub use graph::{Change, ChangeKind, Changes, ColumnChange, FlatModel, Imported, Returned, Saved};
pub use prelude::*;

/// The traits and the common types, for a glob import.
pub mod prelude {
    /// Makes an entity take its primary key from the key table.
    ///
    #[doc = include_str!("manual/links.md")]
    #[doc = include_str!("../docs/attribute.md")]
    pub use sea_orm_key_table_macros::key_table;

    pub use crate::{
        entity::{Id, KeyedActiveModel, KeyedEntity},
        error::{Error, ErrorKind},
        generator::{KeyGenerator, KeyTable, KeyTableBuilder},
        graph::{Graph, GraphModel, Inserted, SaveGraph},
        layout::Layout,
        reference::EntityReference,
        store::Counter,
    };
}

/// For generated code and the migration crate, which are released in step with this one. Not API.
#[doc(hidden)]
pub mod __private {
    pub use async_trait::async_trait;
    pub use inventory;
    pub use sea_orm;

    pub use crate::{
        graph::{
            catalog::KnownEntity,
            intent::describe::{Mergeable, Nested, Probe, Via},
            model::{EntityType, Relations, Route},
        },
        guards::{GuardedColumn, NoSuchVariant, VersionOf, Versioned, check_version, guarded_name},
        hooks::{HasHook, Hook, Hooks, KeyOf, OwnKey, Registration},
        layout::Names,
        reference::{KeyMarker, mark_unchanged},
        store::{POSTGRES_SEQUENCE, integer_capacity},
        support::as_bigint,
    };

    /// The traits whose methods the generated code calls on a `Probe`.
    pub mod probes {
        pub use crate::graph::intent::describe::{
            IsKeyed as _, IsNested as _, IsNotKeyed as _, IsNotNested as _, IsNotRelated as _,
            IsNotRelatedVia as _, IsNotSelfVia as _, IsRelated as _, IsRelatedVia as _,
            IsSelfVia as _,
        };
        pub use crate::{guards::Unversioned as _, hooks::IsAssigned as _};
    }

    /// How `backend` spells the names of `layout`.
    pub fn names(layout: &crate::Layout, backend: sea_orm::DbBackend) -> Names {
        layout.names(backend)
    }
}
