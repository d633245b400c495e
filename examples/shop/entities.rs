pub mod order {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(version(revision), fixed(tenant_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shop_order")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i64,
        pub revision: i32,
        pub customer: String,
        #[sea_orm(default_value = "open")]
        pub status: String,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
    }
}

pub mod line {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(fixed(order_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, serde::Serialize)]
    #[sea_orm(table_name = "shop_line")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        pub item: String,
        #[sea_orm(default_value = 1)]
        pub quantity: i32,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        #[serde(skip)]
        pub order: BelongsTo<super::order::Entity>,
    }
}
