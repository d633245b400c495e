//! Each table has a tenant, or is a part of one that has.

pub mod customer {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(tenant(tenant_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shop_customer")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i64,
        pub name: String,
    }
}

pub mod tag {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(tenant(tenant_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shop_tag")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique_key = "name")]
        pub tenant_id: i64,
        #[sea_orm(unique_key = "name")]
        pub name: String,
    }
}

pub mod order {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(tenant(tenant_id), version(revision))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shop_order")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i64,
        pub revision: i32,
        pub customer_id: i64,
        #[sea_orm(default_value = "open")]
        pub status: String,
        #[sea_orm(belongs_to, from = "customer_id", to = "id")]
        pub customer: BelongsTo<super::customer::Entity>,
        #[sea_orm(has_many)]
        pub lines: HasMany<super::line::Entity>,
        #[sea_orm(has_many, via = "order_tag")]
        pub tags: HasMany<super::tag::Entity>,
        #[sea_orm(has_many)]
        pub payments: HasMany<super::payment::Entity>,
    }
}

pub mod line {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    /// With its fixed foreign key it is a part of its order, whose tenant and version it shares.
    #[key_table(fixed(order_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel, serde::Serialize)]
    #[sea_orm(table_name = "shop_line")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub order_id: i64,
        pub item: String,
        #[sea_orm(default_value = 1, extra = "CHECK (quantity > 0)")]
        pub quantity: i32,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        #[serde(skip)]
        pub order: BelongsTo<super::order::Entity>,
    }
}

pub mod order_tag {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(assign = false)]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shop_order_tag")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub order_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: i64,
        #[sea_orm(belongs_to, from = "order_id", to = "id")]
        pub order: BelongsTo<super::order::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: BelongsTo<super::tag::Entity>,
    }
}

pub mod payment {
    use sea_orm::entity::prelude::*;
    use sea_orm_key_table::key_table;

    #[key_table(tenant(tenant_id))]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shop_payment")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i64,
        pub order_id: i64,
        pub cents: i32,
        /// An order that has been paid cannot be deleted.
        #[sea_orm(belongs_to, from = "order_id", to = "id", on_delete = "Restrict")]
        pub order: BelongsTo<super::order::Entity>,
    }
}
