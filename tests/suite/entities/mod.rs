//! The entities that several tests share.

/// A module with a dense entity, and the name of its table. The attributes go above SeaORM's.
macro_rules! entity {
    ($(#[$($attribute:tt)*])* $module:ident $table:tt { $($fields:tt)* } $($items:tt)*) => {
        #[allow(dead_code)]
        pub mod $module {
            use sea_orm::entity::prelude::*;
            #[allow(unused_imports)]
            use sea_orm_key_table::prelude::*;

            $(#[$($attribute)*])*
            #[sea_orm::model]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model { $($fields)* }

            $($items)*
        }
    };
}

/// An entity with its options on the `Model`, and then one with them on the `impl`.
macro_rules! on_a_model {
    ($module:ident $table:tt ($($options:tt)*) ($($nested:tt)*) { $($fields:tt)* } $($hooks:tt)*) => {
        entity! {
            #[key_table(custom_hooks, $($options)*)]
            $module $table { $($fields)* }

            #[key_table]
            impl ActiveModelBehavior for ActiveModel { $($hooks)* }
        }
    };
}

macro_rules! on_an_impl {
    ($module:ident $table:tt ($($options:tt)*) ($($nested:tt)*) { $($fields:tt)* } $($hooks:tt)*) => {
        entity! {
            $module $table { $($fields)* }

            #[key_table(assign = false, nested($($nested)*), $($options)*)]
            impl ActiveModelBehavior for ActiveModel { $($hooks)* }
        }
    };
}

pub mod blog;
pub mod hooked;
pub mod library;
pub mod loops;
pub mod shop;
pub mod store;

entity! {
    #[key_table]
    item "item" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub label: String,
    }

    pub fn new() -> ActiveModel {
        ActiveModel { label: sea_orm::Set("new".into()), ..Default::default() }
    }
}
