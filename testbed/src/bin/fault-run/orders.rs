//! Orders and their lines, as the fault run saves them. Both draw from one counter.

/// The counter. The proxy knows a reservation by this name.
pub const COUNTER: &str = "fault_run_ids";

pub mod order {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(name = "fault_run_ids", version(version))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "orders")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        /// How many lines it must have, if it is stored at all.
        pub line_count: i64,
        /// Each edit adds one, here and in every line.
        pub version: i64,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
    }
}

pub mod line {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(name = "fault_run_ids", fixed(order_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "order_lines")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        pub version: i64,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
    }
}

/// One row, in which all clients count up.
pub mod tally {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(assign = false, version(version))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "tally")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub version: i64,
        pub steps: i64,
    }
}
