//! A nested model: a post with a new author, comments, and both a new and an existing tag.
//!
//! `cargo run --example nested`

use sea_orm::{Database, DbErr, IntoActiveModel, Schema, entity::prelude::*};
use sea_orm_key_table::prelude::*;

mod author {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "author")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub name: String,
    }
}

mod post {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "post")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub author_id: i32,
        pub title: String,
        #[sea_orm(belongs_to, from = "author_id", to = "id")]
        pub author: BelongsTo<super::author::Entity>,
        #[sea_orm(has_many)]
        pub comments: HasMany<super::comment::Entity>,
        #[sea_orm(has_many, via = "post_tag")]
        pub tags: HasMany<super::tag::Entity>,
    }
}

mod comment {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "comment")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub post_id: i32,
        pub text: String,
        #[sea_orm(belongs_to, from = "post_id", to = "id")]
        pub post: BelongsTo<super::post::Entity>,
    }
}

mod tag {
    use super::*;

    #[key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "tag")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i32,
        pub label: String,
    }
}

/// A junction has no id of its own, and so no `#[key_table]`.
mod post_tag {
    use super::*;

    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "post_tag")]
    pub struct Model {
        #[sea_orm(primary_key, auto_increment = false)]
        pub post_id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub tag_id: i32,
        #[sea_orm(belongs_to, from = "post_id", to = "id")]
        pub post: BelongsTo<super::post::Entity>,
        #[sea_orm(belongs_to, from = "tag_id", to = "id")]
        pub tag: BelongsTo<super::tag::Entity>,
    }

    impl ActiveModelBehavior for ActiveModel {}
}

#[tokio::main]
async fn main() -> Result<(), DbErr> {
    let db = Database::connect("sqlite::memory:").await?;
    let schema = Schema::new(db.get_database_backend());
    for table in [
        schema.create_table_from_entity(author::Entity),
        schema.create_table_from_entity(post::Entity),
        schema.create_table_from_entity(comment::Entity),
        schema.create_table_from_entity(tag::Entity),
        schema.create_table_from_entity(post_tag::Entity),
    ] {
        db.execute(&table).await?;
    }
    KeyTable::builder().create_if_missing().connect(&db).await?.install()?;
    let existing_tag = tag::ActiveModel::builder().set_label("rust").insert(&db).await?;

    let post = post::ActiveModel::builder()
        .set_title("Ids before rows")
        .set_author(author::ActiveModel::builder().set_name("editor"))
        .add_comment(comment::ActiveModel::builder().set_text("First"))
        .add_comment(comment::ActiveModel::builder().set_text("Second"))
        .add_tag(tag::ActiveModel::builder().set_label("sql"))
        .add_tag(existing_tag.into_active_model());
    let mut graph = Graph::new();
    let post_id = graph.merge(post, &db).await?;
    println!("Post {post_id} has the comments {:?}, in {graph:?}", graph.ids::<comment::Entity>());

    let saved = graph.save(&db).await?;
    println!("Saved {} rows in {} statements:", saved.inserted(), saved.statements());
    let load = post::Entity::load().with(author::Entity).with(comment::Entity).with(tag::Entity);
    println!("{:#?}", load.filter(post::Column::Id.eq(post_id)).one(&db).await?);
    Ok(())
}
