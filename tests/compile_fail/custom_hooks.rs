use sea_orm::entity::prelude::*;
use sea_orm_key_table::prelude::*;

mod forgotten {
    use super::*;

    #[key_table(custom_hooks)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "forgotten")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }

    impl ActiveModelBehavior for ActiveModel {}
}

fn main() {}
