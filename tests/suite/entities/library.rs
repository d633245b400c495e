//! Every kind of relation that SeaORM's nested `save` follows, with all four hooks on each entity.
//!
//! A new row's id is its `number`, so that SeaORM and a graph give it the same one.

/// An entity whose hooks record their calls. `$id` gives a new row its id, if it has one.
macro_rules! recorded {
    ($(#[$($attribute:tt)*])* $module:ident $table:tt { $($fields:tt)* } $(|$new:ident| $id:expr)?) => {
        entity! {
            $(#[$($attribute)*])*
            $module $table { $($fields)* }

            fn record(hook: &str, key: Option<sea_orm::sea_query::ValueTuple>) {
                let key = Vec::from_iter(key.into_iter().flatten().map(|part| part.to_string()));
                crate::entities::hooked::record(format!("{hook} {} {}", $table, key.join("-")));
            }

            #[key_table]
            impl ActiveModelBehavior for ActiveModel {
                async fn before_save<C: ConnectionTrait>(self, _: &C, insert: bool) -> Result<Self, DbErr> {
                    $(if insert { let $new = &mut self; $id })?
                    record(if insert { "before insert" } else { "before update" }, self.get_primary_key_value());
                    Ok(self)
                }

                async fn after_save<C: ConnectionTrait>(row: Model, _: &C, insert: bool) -> Result<Model, DbErr> {
                    let hook = format!("after {} {row:?}", if insert { "insert" } else { "update" });
                    record(&hook, Some(row.get_primary_key_value()));
                    Ok(row)
                }

                async fn before_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
                    record(&format!("before delete {:?}", self), self.get_primary_key_value());
                    Ok(self)
                }

                async fn after_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
                    record("after delete", self.get_primary_key_value());
                    Ok(self)
                }
            }
        }
    };
}

/// A keyed entity with a `number` and a `text`, and a function for a new row.
macro_rules! numbered {
    ($module:ident $table:tt { $($fields:tt)* }) => {
        recorded! {
            #[key_table(custom_hooks)]
            $module $table {
                #[sea_orm(primary_key)]
                pub id: i64,
                #[sea_orm(unique)]
                pub number: i64,
                #[sea_orm(default_value = "blank")]
                pub text: String,
                $($fields)*
            }
            |new| new.id = sea_orm::Set(*new.number.as_ref())
        }
    };
}

numbered!(author "author" {
    #[sea_orm(has_many)]
    pub books: HasMany<super::book::Entity>,
    #[sea_orm(has_one)]
    pub portrait: HasOne<super::portrait::Entity>,
    #[sea_orm(has_many)]
    pub memos: HasMany<super::memo::Entity>,
    #[sea_orm(self_ref, via = "pupil", from = "Teacher", to = "Pupil")]
    pub pupils: HasMany<Entity>,
});

numbered!(book "book" {
    pub author_id: i64,
    pub shelf_id: Option<i64>,
    #[sea_orm(belongs_to, from = "author_id", to = "id")]
    pub author: BelongsTo<super::author::Entity>,
    #[sea_orm(belongs_to, from = "shelf_id", to = "id")]
    pub shelf: BelongsTo<Option<super::shelf::Entity>>,
    #[sea_orm(has_one)]
    pub blurb: HasOne<super::blurb::Entity>,
    #[sea_orm(has_many, via = "book_topic")]
    pub topics: HasMany<super::topic::Entity>,
});

numbered!(blurb "blurb" {
    #[sea_orm(unique)]
    pub book_id: i64,
    #[sea_orm(belongs_to, from = "book_id", to = "id")]
    pub book: BelongsTo<super::book::Entity>,
});

numbered!(portrait "portrait" {
    #[sea_orm(unique)]
    pub author_id: Option<i64>,
    #[sea_orm(belongs_to, from = "author_id", to = "id")]
    pub author: BelongsTo<Option<super::author::Entity>>,
});

numbered!(memo "memo" {
    pub author_id: Option<i64>,
    pub parent_id: Option<i64>,
    #[sea_orm(belongs_to, from = "author_id", to = "id")]
    pub author: BelongsTo<Option<super::author::Entity>>,
    #[sea_orm(self_ref, relation_enum = "Parent", relation_reverse = "Replies", from = "parent_id", to = "id")]
    pub parent: BelongsTo<Option<Entity>>,
    #[sea_orm(self_ref, relation_enum = "Replies", relation_reverse = "Parent")]
    pub replies: HasMany<Entity>,
});

numbered!(shelf "shelf" {});
numbered!(topic "topic" {});

recorded! {
    #[key_table(assign = false, custom_hooks)]
    book_topic "book_topic" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub book_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub topic_id: i64,
        #[sea_orm(belongs_to, from = "book_id", to = "id")]
        pub book: BelongsTo<super::book::Entity>,
        #[sea_orm(belongs_to, from = "topic_id", to = "id")]
        pub topic: BelongsTo<super::topic::Entity>,
    }
}

recorded! {
    #[key_table(assign = false, custom_hooks)]
    pupil "pupil" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub teacher_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub pupil_id: i64,
        #[sea_orm(belongs_to, relation_enum = "Teacher", from = "teacher_id", to = "id")]
        pub teacher: BelongsTo<super::author::Entity>,
        #[sea_orm(belongs_to, relation_enum = "Pupil", from = "pupil_id", to = "id")]
        pub pupil: BelongsTo<super::author::Entity>,
    }
}

pub async fn create(t: &crate::harness::Test) -> anyhow::Result<()> {
    tables!(t: author, shelf, book, blurb, portrait, memo, topic, book_topic, pupil);
    Ok(())
}
