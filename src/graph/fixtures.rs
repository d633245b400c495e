//! Entities for the tests of the phases that need no database.

use sea_orm::{ActiveValue::Set, NotSet};

macro_rules! entity {
    ($module:ident $table:tt { $($fields:tt)* }) => {
        #[allow(dead_code)]
        pub mod $module {
            use sea_orm::entity::prelude::*;

            #[sea_orm::model]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { #[sea_orm(primary_key)] pub id: i64, $($fields)* }

            impl ActiveModelBehavior for ActiveModel {}
        }
    };
}

entity!(tag "tag" {});

entity!(post "post" {
    pub reply_to: Option<i64>,
    #[sea_orm(unique)]
    pub slug: String,
    #[sea_orm(self_ref, relation_enum = "Original", from = "reply_to", to = "id")]
    pub original: BelongsTo<Option<Entity>>,
});

entity!(cover "cover" {
    pub post_id: i64,
    #[sea_orm(belongs_to, from = "post_id", to = "id")]
    pub post: BelongsTo<super::post::Entity>,
});

pub fn tag(id: i64) -> tag::ActiveModel {
    tag::ActiveModel { id: Set(id) }
}

pub fn post(id: i64, reply_to: Option<i64>) -> post::ActiveModel {
    post::ActiveModel { id: Set(id), reply_to: Set(reply_to), slug: NotSet }
}

pub fn cover(id: i64, post_id: i64) -> cover::ActiveModel {
    cover::ActiveModel { id: Set(id), post_id: Set(post_id) }
}
