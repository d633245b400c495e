//! The migration that creates the table of [`sea_orm_key_table`].
//!
//! Add [`CreateKeyTable`] to your own migrator:
//!
//! ```
//! use sea_orm_key_table_migration::CreateKeyTable;
//! use sea_orm_migration::prelude::*;
//!
//! pub struct Migrator;
//!
//! impl MigratorTrait for Migrator {
//!     fn migrations() -> Vec<Box<dyn MigrationTrait>> {
//!         vec![Box::new(CreateKeyTable::default())]
//!     }
//! }
//! ```
//!
//! Or run it alone, with [`Migrator`]. With the feature `cli`, this package also builds the
//! `key-table` command.

#![deny(missing_docs)]

mod create;
mod migrator;

pub use create::CreateKeyTable;
pub use migrator::Migrator;
pub use sea_orm_key_table::Layout;
pub use sea_orm_migration::MigratorTrait;
