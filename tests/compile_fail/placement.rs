use sea_orm::entity::prelude::*;
use sea_orm_key_table::prelude::*;

mod option_on_impl {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "option_on_impl")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }

    #[key_table(start = 5)]
    impl ActiveModelBehavior for ActiveModel {}
}

mod not_keyed {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "not_keyed")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {}
}

mod below_the_derive {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[key_table]
    #[sea_orm(table_name = "below")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

mod optional_hook {
    use super::*;

    #[key_table(custom_hooks)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "optional_hook")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        #[cfg(any())]
        async fn before_save<C: ConnectionTrait>(self, _: &C, _: bool) -> Result<Self, DbErr> {
            Ok(self)
        }
    }
}

#[key_table]
fn not_an_entity() {}

fn main() {}
