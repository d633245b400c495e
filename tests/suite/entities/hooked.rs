//! Entities with hooks of their own, which say what they saw.

use std::cell::RefCell;

thread_local! {
    /// A test's future stays on the thread that started it.
    static CALLS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

/// The hooks that have run since the last call.
pub fn calls() -> Vec<String> {
    CALLS.take()
}

pub fn record(call: String) {
    CALLS.with_borrow_mut(|calls| calls.push(call));
}

entity! {
    #[key_table(custom_hooks)]
    folder "folder" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub parent_id: Option<i64>,
        pub name: String,
        #[sea_orm(default_value = 5)]
        pub quota: i32,
        #[sea_orm(self_ref, relation_enum = "Parent", from = "parent_id", to = "id")]
        pub parent: BelongsTo<Option<Entity>>,
        #[sea_orm(has_many)]
        pub notes: HasMany<super::note::Entity>,
    }

    #[key_table]
    #[async_trait::async_trait]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(mut self, _: &C, _: bool) -> Result<Self, DbErr> {
            super::record(format!("before folder {}", self.id.as_ref()));
            if self.name.as_ref() == "refused before" {
                return Err(DbErr::Custom("refused before".into()));
            }
            self.name = sea_orm::Set(format!("{}!", self.name.as_ref()));
            Ok(self)
        }

        async fn after_save<C: ConnectionTrait>(model: Model, db: &C, _: bool) -> Result<Model, DbErr> {
            assert_eq!(Entity::find_by_id(model.id).one(db).await?.as_ref(), Some(&model));
            super::record(format!("after folder {} {:?} {} {}", model.id, model.parent_id, model.name, model.quota));
            if model.name == "refused after!" {
                return Err(DbErr::Custom("refused after".into()));
            }
            Ok(model)
        }
    }
}

entity! {
    /// On auto-increment.
    note "note" {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub folder_id: i64,
        #[sea_orm(belongs_to, from = "folder_id", to = "id")]
        pub folder: BelongsTo<super::folder::Entity>,
    }

    #[async_trait::async_trait]
    impl ActiveModelBehavior for ActiveModel {
        async fn after_save<C: ConnectionTrait>(model: Model, _: &C, _: bool) -> Result<Model, DbErr> {
            super::record(format!("after note {} {}", model.id, model.folder_id));
            Ok(model)
        }
    }
}
