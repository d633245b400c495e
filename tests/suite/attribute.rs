//! The forms of `#[key_table]`, and its compile errors.

use crate::{entities::hooked, harness::*};

run_on!(all: generated_entities_take_ids_and_nest, the_compact_formats, the_attribute_below_sea_orms, attributes_inside_cfg_attr);

#[test]
fn misuse_is_a_compile_error_at_the_offending_token() {
    trybuild::TestCases::new().compile_fail("tests/compile_fail/*.rs");
}

/// As sea-orm-cli writes them: nothing here may be edited.
mod generated {
    entity! {
        post "post" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub id: i32,
            pub reply_to: Option<i32>,
            #[sea_orm(self_ref, relation_enum = "SelfRef", from = "reply_to", to = "id")]
            pub original: BelongsTo<Option<Entity>>,
            #[sea_orm(has_many)]
            pub votes: HasMany<super::vote::Entity>,
            #[sea_orm(has_many, via = "post_topic")]
            pub topics: HasMany<super::topic::Entity>,
        }
    }

    entity! {
        vote "vote" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub id: i64,
            pub post_id: i32,
            #[sea_orm(belongs_to, from = "post_id", to = "id")]
            pub post: HasOne<super::post::Entity>,
        }
    }

    entity! {
        topic "topic" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub id: i32,
            #[sea_orm(has_many, via = "post_topic")]
            pub posts: HasMany<super::post::Entity>,
        }
    }

    entity! {
        post_topic "post_topic" {
            #[sea_orm(primary_key, auto_increment = false)]
            pub post_id: i32,
            #[sea_orm(primary_key, auto_increment = false)]
            pub topic_id: i32,
            #[sea_orm(belongs_to, from = "post_id", to = "id")]
            pub post: BelongsTo<super::post::Entity>,
            #[sea_orm(belongs_to, from = "topic_id", to = "id")]
            pub topic: BelongsTo<super::topic::Entity>,
        }
    }
}

impl KeyedEntity for generated::post::Entity {
    const START: i64 = 50;
}
impl KeyedEntity for generated::vote::Entity {}
impl KeyedEntity for generated::topic::Entity {}

#[key_table(nested(votes, original(relation = generated::post::Relation::SelfRef), topics(via = generated::post_topic::Entity)))]
impl ActiveModelBehavior for generated::post::ActiveModel {}

#[key_table(nested(post))]
impl ActiveModelBehavior for generated::vote::ActiveModel {
    async fn before_save<C: ConnectionTrait>(self, _db: &C, insert: bool) -> Result<Self, DbErr> {
        hooked::record(format!("vote {:?} {insert}", self.id));
        Ok(self)
    }
}

#[key_table]
impl ActiveModelBehavior for generated::topic::ActiveModel {}

impl ActiveModelBehavior for generated::post_topic::ActiveModel {}

async fn generated_entities_take_ids_and_nest(t: &Test) -> Result<()> {
    use generated::*;

    tables!(t: post, vote, topic, post_topic);
    let new_post = post::ActiveModel::builder;
    assert_eq!(new_post().insert(&t.db).await?.id, 50);

    let reply = new_post()
        .set_original(new_post())
        .add_topic(topic::ActiveModel::builder())
        .add_vote(vote::ActiveModel::builder());
    let mut graph = Graph::new();
    graph.add(vote::ActiveModel::builder().set_post(reply), &t.db).await?;
    let unlisted = new_post().add_topic(topic::ActiveModel::builder().add_post(new_post()));
    assert_fails!(graph.add(unlisted, &t.db).await, Inexpressible, "\"topic\"", "nested(..)");
    graph.insert(&t.db).await?;
    assert_eq!(hooked::calls(), ["vote Set(1) true", "vote Set(2) true"]);
    assert_eq!(
        t.rows::<(i32, Option<i32>)>("SELECT id, reply_to FROM post ORDER BY id").await?,
        [(50, None), (51, Some(52)), (52, None)]
    );
    assert_eq!(t.rows::<i32>("SELECT post_id FROM vote").await?, [51, 51]);
    assert_eq!(t.rows::<(i32, i32)>("SELECT post_id, topic_id FROM post_topic").await?, [(51, 1)]);
    Ok(())
}

mod shelf {
    use crate::harness::*;

    #[key_table]
    #[sea_orm::compact_model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "shelf")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub books: HasMany<super::book::Entity>,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {
        #[sea_orm(has_many = "super::book::Entity")]
        Book,
    }

    impl Related<super::book::Entity> for Entity {
        fn to() -> RelationDef {
            Relation::Book.def()
        }
    }
}

mod book {
    use crate::harness::*;

    #[key_table]
    #[sea_orm::compact_model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "book")]
    pub struct Model {
        #[sea_orm(primary_key, column_name = "BookId")]
        pub book_id: i64,
        /// Wider than the key that it points at, so the database has no constraint for it.
        pub shelf_id: i64,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {
        #[sea_orm(
            belongs_to = "super::shelf::Entity",
            from = "Column::ShelfId",
            to = "super::shelf::Column::Id",
            skip_fk
        )]
        Shelf,
    }

    impl Related<super::shelf::Entity> for Entity {
        fn to() -> RelationDef {
            Relation::Shelf.def()
        }
    }
}

async fn the_compact_formats(t: &Test) -> Result<()> {
    tables!(t: shelf, book);
    assert!(!book::PrimaryKey::auto_increment());
    let mut full = shelf::ActiveModel::builder();
    full.books.push(book::ActiveModel::new());
    let mut graph = Graph::new();
    graph.add(full, &t.db).await?;
    graph.insert(&t.db).await?;
    assert_eq!(book::Entity::find().all(&t.db).await?, [book::Model { book_id: 1, shelf_id: 1 }]);
    Ok(())
}

mod below {
    use crate::harness::*;

    #[sea_orm::model]
    #[key_table(start = 8)]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "below")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
    }
}

async fn the_attribute_below_sea_orms(t: &Test) -> Result<()> {
    tables!(t: below);
    assert!(!below::PrimaryKey::auto_increment());
    assert_eq!(Graph::new().add(below::ActiveModel::builder(), &t.db).await?, 8);
    Ok(())
}

mod conditional {
    use crate::harness::*;

    #[cfg_attr(test, key_table(start = 3))]
    #[derive(Clone, Debug, PartialEq)]
    #[cfg_attr(test, derive(DeriveEntityModel), sea_orm(table_name = "conditional"))]
    pub struct Model {
        #[cfg_attr(test, allow(unused), cfg_attr(test, sea_orm(primary_key)))]
        pub id: i32,
    }

    #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
    pub enum Relation {}
}

async fn attributes_inside_cfg_attr(t: &Test) -> Result<()> {
    tables!(t: conditional);
    assert!(!conditional::PrimaryKey::auto_increment());
    assert_eq!(conditional::ActiveModel::new().insert(&t.db).await?.id, 3);
    Ok(())
}
