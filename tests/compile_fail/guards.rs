use sea_orm::entity::prelude::*;
use sea_orm_key_table::prelude::*;

macro_rules! entity {
    ($module:ident [$($on_model:tt)*] $($rest:tt)*) => {
        mod $module {
            use super::*;

            $($on_model)*
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = "guarded")]
            pub struct Model {
                #[sea_orm(primary_key)]
                pub id: i32,
                pub revision: i64,
                pub nullable: Option<i64>,
                pub narrow: i16,
            }

            #[derive(Copy, Clone, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}

            $($rest)*
        }
    };
}

entity!(unknown [#[key_table(fixed(tenant))]]);
entity!(key [#[key_table(fixed(id))]]);
entity!(nullable [#[key_table(version(nullable))]]);
entity!(both [#[key_table(version(revision), fixed(revision))]]);
entity!(no_tenant [#[key_table(tenant(tenant_id))]]);
entity!(fixed_tenant [#[key_table(tenant(narrow), fixed(narrow))]]);
entity!(versioned_tenant [#[key_table(version(revision), tenant(revision))]]);
entity!(tenant_in_the_key [#[key_table(tenant(id))]]);
entity!(with_a_sequence [#[key_table(sequence, version(revision), fixed(narrow))]]);

entity! {
    on_an_impl []

    #[key_table(assign = false, version(narrow), fixed(id, tenant))]
    impl ActiveModelBehavior for ActiveModel {}
}

fn main() {}
