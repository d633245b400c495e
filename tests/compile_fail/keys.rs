use sea_orm::entity::prelude::*;
use sea_orm_key_table::prelude::*;

mod composite {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "composite")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        #[sea_orm(primary_key)]
        pub other: i32,
    }
}

mod string {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "string")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: String,
    }
}

mod uuid {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "uuid")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: Uuid,
    }
}

mod alias {
    use super::*;

    type Code = String;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "alias")]
    pub struct Model {
        #[sea_orm(primary_key, column_type = "Text")]
        pub id: Code,
    }
}

mod counting {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "counting")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = true)]
        pub id: i32,
    }
}

fn main() {}
