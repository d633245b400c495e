//! The command line.

use std::num::NonZeroU32;

use clap::{ArgAction, Args, Parser, Subcommand, ValueEnum};
use sea_orm_key_table::Layout;

/// Creates, shows and repairs the counters of sea-orm-key-table.
///
/// Exits 0 when all is well; 1 when a counter needs attention, or `advance` refuses; 2 when it
/// could not look.
#[derive(Parser)]
#[command(name = "key-table", version)]
pub struct Arguments {
    /// The database; also read from a `.env` file
    #[arg(
        short = 'u',
        long,
        env = "DATABASE_URL",
        hide_env_values = true,
        global = true,
        value_name = "URL"
    )]
    pub database_url: Option<String>,

    /// How long to wait for the database
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..), global = true, value_name = "SECONDS")]
    pub timeout: u32,

    #[command(flatten)]
    pub layout: LayoutFlags,

    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Create the key table, unless it is there, and check it
    Up,
    /// Print each counter beside the rows that it serves; write nothing
    Status(StatusFlags),
    /// Move a counter up
    Advance {
        /// The counter
        name: String,
        /// The first id that it may issue from now on
        #[arg(allow_negative_numbers = true)]
        next_id: i64,
        /// Create the counter if there is none of this name
        #[arg(long)]
        create: bool,
    },
}

#[derive(Args)]
pub struct StatusFlags {
    /// Print JSON
    #[arg(long)]
    pub json: bool,

    /// The tables that draw from a counter, if not the one of its name; TABLE may be SCHEMA.TABLE
    #[arg(long, value_parser = pair::<String>, value_name = "COUNTER=TABLE,...")]
    pub tables: Vec<(String, String)>,

    /// The `max` option of a counter's entities: rows above it are ignored
    #[arg(long, value_parser = pair::<i64>, value_name = "COUNTER=ID")]
    pub max: Vec<(String, i64)>,

    /// The share of the key type from which a counter is nearly exhausted
    #[arg(long, default_value_t = 90, value_parser = clap::value_parser!(u8).range(1..=100), value_name = "PERCENT")]
    pub threshold: u8,
}

#[derive(Args)]
#[command(next_help_heading = "Layout")]
pub struct LayoutFlags {
    /// Another product's table, and what its numbers mean
    #[arg(long, global = true)]
    preset: Option<Preset>,

    /// The key table [default: keys]
    #[arg(long, global = true)]
    table: Option<String>,

    /// The key table's schema
    #[arg(long, global = true)]
    schema: Option<String>,

    /// The column of names [default: name]
    #[arg(long, global = true, value_name = "COLUMN")]
    name_column: Option<String>,

    /// The column of numbers [default: next_id]
    #[arg(long, global = true, value_name = "COLUMN")]
    value_column: Option<String>,

    /// Hibernate's allocationSize
    #[arg(long, default_value = "50", global = true, value_name = "N")]
    allocation_size: NonZeroU32,

    /// Hibernate's hibernate.id.generator.stored_last_used
    #[arg(long, default_value_t = true, action = ArgAction::Set, global = true, value_name = "BOOL")]
    stored_last_used: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Preset {
    Fowler,
    Leaf,
    Eclipselink,
    Cosid,
    HibernatePooled,
    HibernatePooledLo,
}

impl LayoutFlags {
    pub fn layout(&self, backend: sea_orm_migration::sea_orm::DbBackend) -> Layout {
        let mut layout = match self.preset {
            None => Layout::default(),
            Some(Preset::Fowler) => Layout::fowler(),
            Some(Preset::Leaf) => Layout::leaf(),
            Some(Preset::Eclipselink) => Layout::eclipselink(),
            Some(Preset::Cosid) => Layout::cosid(),
            Some(Preset::HibernatePooled) => {
                Layout::hibernate_pooled(self.allocation_size, self.stored_last_used)
            }
            Some(Preset::HibernatePooledLo) => Layout::hibernate_pooled_lo(self.stored_last_used),
        };
        if let Some(schema) = &self.schema {
            layout = layout.schema(schema);
        }
        let names = sea_orm_key_table::__private::names(&layout, backend);
        layout.table(self.table.clone().unwrap_or(names.table)).columns(
            self.name_column.clone().unwrap_or(names.name_column.to_string()),
            self.value_column.clone().unwrap_or(names.value_column.to_string()),
        )
    }
}

/// Splits at the last `=`, as a counter's name may hold one.
fn pair<T: std::str::FromStr<Err: std::fmt::Display>>(text: &str) -> Result<(String, T), String> {
    let (counter, value) = text.rsplit_once('=').ok_or("expected COUNTER=VALUE")?;
    Ok((counter.into(), value.parse().map_err(|error: T::Err| error.to_string())?))
}
