#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

mod entity;
mod error;
mod generator;
mod graph;
mod hooks;
mod layout;
mod registry;
mod store;

use std::{
    pin::Pin,
    sync::{Mutex, MutexGuard, PoisonError},
};

pub use prelude::*;

/// Everything that this crate offers, for a glob import.
pub mod prelude {
    /// Makes an entity take its primary key from the key table.
    ///
    #[doc = include_str!("../docs/attribute.md")]
    pub use sea_orm_key_table_macros::key_table;

    pub use crate::{
        entity::{Id, KeyedActiveModel, KeyedEntity},
        error::{Error, ErrorKind},
        generator::{KeyGenerator, KeyTable, KeyTableBuilder},
        graph::{Graph, GraphModel, Inserted},
        layout::Layout,
        store::Counter,
    };
}

/// For generated code and the migration crate, which are released in step with this one. Not API.
#[doc(hidden)]
pub mod __private {
    pub use async_trait::async_trait;
    pub use sea_orm;

    pub use crate::{
        graph::nested::{
            Nested,
            route::{Route, Target, Via},
            walk::Fields,
        },
        hooks::{HasHook, Hooks},
        layout::Names,
        store::{as_bigint, integer_capacity},
    };

    /// The traits whose methods the generated walk calls.
    pub mod probes {
        pub use crate::graph::nested::route::{
            IsKeyed as _, IsNested as _, IsNotKeyed as _, IsNotNested as _, IsNotRelated as _,
            IsNotSelfVia as _, IsRelated as _, IsSelfVia as _,
        };
    }

    /// How `backend` spells the names of `layout`.
    pub fn names(layout: &crate::Layout, backend: sea_orm::DbBackend) -> Names {
        layout.names(backend)
    }
}

type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// No code of the user's runs under this crate's locks, so poison cannot mean a broken invariant.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
