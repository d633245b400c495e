#![doc = include_str!("../README.md")]
#![deny(missing_docs)]

mod create;
mod migrator;

pub use create::CreateKeyTable;
pub use migrator::Migrator;
pub use sea_orm_key_table::Layout;
pub use sea_orm_migration::MigratorTrait;
