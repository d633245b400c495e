//! Shelves with what hangs on them, and two entities with hooks.

use std::cell::{Cell, RefCell};

use sea_orm::entity::prelude::*;

thread_local! {
    // A test's future stays on the thread that started it.
    /// The hooks of sections that have run.
    pub static CALLS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// How often a [`Tenant`] has been read from a model.
    pub static TENANT_READS: Cell<usize> = const { Cell::new(0) };
}

/// A number that counts its clones, as a measure of work that needs no clock.
#[derive(Debug, PartialEq, Eq, DeriveValueType)]
pub struct Tenant(pub i32);

impl Clone for Tenant {
    fn clone(&self) -> Self {
        TENANT_READS.set(TENANT_READS.get() + 1);
        Self(self.0)
    }
}

impl From<i32> for Tenant {
    fn from(number: i32) -> Self {
        Self(number)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, EnumIter, DeriveActiveEnum)]
#[sea_orm(rs_type = "String", db_type = "Text")]
pub enum Shade {
    #[sea_orm(string_value = "light")]
    Light,
}

entity! {
    #[key_table(version(revision), fixed(tenant))]
    shelf "shelf" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant: i32,
        pub revision: i32,
        #[sea_orm(has_one)]
        pub sign: HasOne<super::sign::Entity>,
        #[sea_orm(has_many)]
        pub pages: HasMany<super::page::Entity>,
        #[sea_orm(has_many, via = "shelf_tag")]
        pub tags: HasMany<super::tag::Entity>,
    }
}

entity! {
    #[key_table(fixed(tenant))]
    sign "sign" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant: i32,
        pub shelf_id: i64,
        #[sea_orm(belongs_to, from = "(tenant, shelf_id)", to = "(tenant, id)")]
        pub shelf: BelongsTo<super::shelf::Entity>,
    }
}

entity! {
    #[key_table(fixed(shelf_id))]
    page "page" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub shelf_id: i64,
        pub words: i32,
        #[sea_orm(belongs_to, from = "shelf_id", to = "id")]
        pub shelf: BelongsTo<super::shelf::Entity>,
        #[sea_orm(has_many)]
        pub marks: HasMany<super::mark::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    mark "mark" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub page_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub line: i32,
        pub ink: i32,
        #[sea_orm(belongs_to, from = "page_id", to = "id")]
        pub page: BelongsTo<super::page::Entity>,
    }
}

entity! {
    #[key_table(fixed(tenant))]
    tag "tag" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant: super::Tenant,
        pub name: String,
        pub shade: super::Shade,
        pub uses: i32,
    }
}

entity! {
    #[key_table(assign = false)]
    shelf_tag "shelf_tag" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub shelf_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: i64,
        #[sea_orm(belongs_to, from = "shelf_id", to = "id")]
        pub shelf: BelongsTo<super::shelf::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: BelongsTo<super::tag::Entity>,
    }
}

entity! {
    #[key_table(custom_hooks)]
    section "section" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub parent_id: Option<i64>,
        #[sea_orm(unique)]
        pub name: Option<String>,
        #[sea_orm(self_ref, relation_enum = "Parent", relation_reverse = "Children", from = "parent_id", to = "id")]
        pub parent: BelongsTo<Option<Entity>>,
        #[sea_orm(self_ref, relation_enum = "Children", relation_reverse = "Parent")]
        pub children: HasMany<Entity>,
    }

    fn record(hook: &str, model: ActiveModel) -> Result<ActiveModel, DbErr> {
        super::CALLS.with_borrow_mut(|calls| calls.push(format!("{hook} {}", model.id.as_ref())));
        Ok(model)
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(self, _: &C, _: bool) -> Result<Self, DbErr> {
            record("before_save", self)
        }

        async fn before_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
            record("before_delete", self)
        }

        async fn after_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
            record("after_delete", self)
        }
    }
}

entity! {
    /// Its hooks change its key to 2, unless its body tells them to raise its version.
    #[key_table(version(revision), custom_hooks)]
    memo "memo" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub revision: i32,
        pub body: String,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(mut self, db: &C, _: bool) -> Result<Self, DbErr> {
            if self.body.as_ref() == "raise" {
                db.execute_unprepared("UPDATE memo SET revision = revision + 3 WHERE id = 1").await?;
            } else {
                self.id = sea_orm::Set(2);
            }
            Ok(self)
        }

        async fn before_delete<C: ConnectionTrait>(mut self, _: &C) -> Result<Self, DbErr> {
            self.id = sea_orm::Set(2);
            Ok(self)
        }
    }
}
