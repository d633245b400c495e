//! One foreign key leads to a post or to a clip, as another column says. A condition that only narrows a list
//! says nothing of the kind.

use super::junctions::save;
use crate::harness::*;

run_on!(shared:
    a_relation_fills_in_the_kind,
    a_list_takes_no_child_of_another_kind_of_parent,
    a_loaded_child_moves_to_another_kind_of_parent,
    what_the_loader_brings_of_another_kind_stays_there,
    a_child_leaves_a_replace_by_its_kind,
    no_kind_leads_to_another_tenant,
    a_condition_that_narrows_a_list_is_no_kind,
);
run_on!(sqlite: a_kind_may_be_an_enum);
run_on!(servers: an_old_snapshot_hides_no_change_of_tenant);

/// An entity whose rows have remarks of one kind.
macro_rules! remarked {
    ($module:ident $table:tt) => {
        #[allow(dead_code)]
        pub mod $module {
            use crate::harness::*;

            #[key_table(tenant(site))]
            #[sea_orm::compact_model]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model {
                #[sea_orm(primary_key)]
                pub id: i64,
                pub site: i32,
                pub remarks: HasMany<super::remark::Entity>,
            }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {
                #[sea_orm(has_many = "super::remark::Entity")]
                Remark,
            }

            impl Related<super::remark::Entity> for Entity {
                fn to() -> RelationDef {
                    use super::remark::Column::{Hidden, Kind};

                    Relation::Remark.def().on_condition(|_, _| {
                        sea_orm::Condition::all().add(Kind.eq($table)).add(Hidden.eq(false))
                    })
                }
            }
        }
    };
}

/// Posts, clips and their remarks, with this type for the kind.
macro_rules! entities {
    ($kind:ident) => {
        remarked!(post "post");
        remarked!(clip "clip");

        #[allow(dead_code)]
        pub mod remark {
            use super::*;

            #[key_table(tenant(site))]
            #[sea_orm::compact_model]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = "remark")]
            pub struct Model {
                #[sea_orm(primary_key)]
                pub id: i64,
                pub site: i32,
                pub kind: $kind,
                pub owner_id: i64,
                pub hidden: bool,
                pub post: BelongsTo<post::Entity>,
                pub clip: BelongsTo<clip::Entity>,
            }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {
                #[sea_orm(
                    belongs_to = "post::Entity",
                    from = "Column::OwnerId",
                    to = "post::Column::Id",
                    skip_fk,
                    on_condition = r#"Column::Kind.eq("post")"#
                )]
                Post,
                #[sea_orm(
                    belongs_to = "clip::Entity",
                    from = "Column::OwnerId",
                    to = "clip::Column::Id",
                    skip_fk,
                    on_condition = r#"Column::Kind.eq("clip")"#
                )]
                Clip,
            }

            impl Related<post::Entity> for Entity {
                fn to() -> RelationDef {
                    Relation::Post.def()
                }
            }

            impl Related<clip::Entity> for Entity {
                fn to() -> RelationDef {
                    Relation::Clip.def()
                }
            }
        }
    };
}

entities!(String);

/// The conditions give the kind as text here too.
mod typed {
    use crate::harness::*;

    #[derive(Clone, Debug, PartialEq, Eq, EnumIter, DeriveActiveEnum)]
    #[sea_orm(rs_type = "Enum", db_type = "Enum", enum_name = "kind")]
    pub enum Kind {
        #[sea_orm(string_value = "post")]
        Post,
        #[sea_orm(string_value = "clip")]
        Clip,
    }

    entities!(Kind);
}

const AS_FILLED: [&str; 4] = ["post 1", "clip 1", "post 2", "clip 2"];

/// Each post and each clip has a remark. Only clip 2 is of another site.
async fn fill(t: &Test) -> Result<()> {
    tables!(t: post, clip, remark);
    t.sql(
        "INSERT INTO post VALUES (1, 1), (2, 1); INSERT INTO clip VALUES (1, 1), (2, 2);
         INSERT INTO remark VALUES (1, 1, 'post', 1, false), (2, 1, 'clip', 1, false),
             (3, 1, 'post', 2, false), (4, 2, 'clip', 2, false)",
    )
    .await
}

async fn owners(t: &Test) -> Result<Vec<String>> {
    let remarks = remark::Entity::find().order_by_id_asc().all(&t.db).await?;
    Ok(remarks.into_iter().map(|it| format!("{} {}", it.kind, it.owner_id)).collect())
}

fn remark(id: i64) -> remark::ActiveModelEx {
    remark::Entity::reference(id).set_site(1)
}

async fn loaded(t: &Test, id: i64) -> Result<remark::ActiveModelEx> {
    Ok(remark::Entity::find_by_id(id).one(&t.db).await?.unwrap().into_active_model().into_ex())
}

fn new() -> remark::ActiveModelEx {
    remark::ActiveModel::builder().set_site(1).set_hidden(false)
}

fn first_post() -> post::ActiveModelEx {
    post::Entity::reference(1).set_site(1)
}

fn first_clip() -> clip::ActiveModelEx {
    clip::Entity::reference(1).set_site(1)
}

fn post_with(remarks: impl IntoIterator<Item = remark::ActiveModelEx>) -> post::ActiveModelEx {
    let mut post = first_post();
    post.remarks.replace_all(remarks);
    post
}

async fn a_relation_fills_in_the_kind(t: &Test) -> Result<()> {
    fill(t).await?;
    first_post().add_remark(new()).add_remark(new().set_kind("clip")).save_graph(&t.db).await?;
    new().set_clip(first_clip()).save_graph(&t.db).await?;
    remark(2).set_post(post::Entity::reference(2)).save_graph(&t.db).await?;
    assert_eq!(
        owners(t).await?,
        ["post 1", "post 2", "post 2", "clip 2", "post 1", "post 1", "clip 1"]
    );
    Ok(())
}

async fn a_list_takes_no_child_of_another_kind_of_parent(t: &Test) -> Result<()> {
    fill(t).await?;
    for post in [first_post().add_remark(remark(2)), post_with([remark(2).set_kind("post")])] {
        assert_fails!(post.save_graph(&t.db).await, MissingRow, "other parent's child");
    }
    // Nor does the end of a post let go of a clip's remark.
    let mut graph = Graph::new();
    graph.delete(post::ActiveModel::from(first_post()));
    graph.merge(post::Entity::reference(2).set_site(1).add_remark(remark(2)), &t.db).await?;
    assert_fails!(graph.save(&t.db).await, MissingRow);
    assert_eq!(owners(t).await?, AS_FILLED);
    Ok(())
}

async fn a_loaded_child_moves_to_another_kind_of_parent(t: &Test) -> Result<()> {
    fill(t).await?;
    first_clip().add_remark(loaded(t, 3).await?).save_graph(&t.db).await?;
    assert_eq!(owners(t).await?, ["post 1", "clip 1", "clip 1", "clip 2"]);

    let mut clip = first_clip();
    clip.remarks.replace_all([remark(1)]);
    save(t, clip, post_with([remark(2)])).await?;
    assert_eq!(owners(t).await?, ["clip 1", "post 1", "clip 2"]);
    Ok(())
}

async fn what_the_loader_brings_of_another_kind_stays_there(t: &Test) -> Result<()> {
    fill(t).await?;
    let posts = post::Entity::load().with(remark::Entity).order_by_id_asc().all(&t.db).await?;
    let posts = Vec::from_iter(posts.into_iter().map(post::ActiveModelEx::from));
    for mut post in posts.clone() {
        assert_eq!(post.remarks.as_mut_vec().len(), 2, "the loader ignores the condition");
        assert_eq!(post.clone().save_graph(&t.db).await?.remarks.as_mut_vec().len(), 1);
        let all = post.remarks.take();
        post.remarks.replace_all(all);
        post.save_graph(&t.db).await?;
    }
    loaded(t, 2).await?.set_post(first_post()).set_hidden(true).save_graph(&t.db).await?;
    assert_eq!(owners(t).await?, AS_FILLED);

    let mut graph = Graph::new();
    graph.add_copy(posts[0].clone(), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(owners(t).await?, [&AS_FILLED[..], &["post 3"]].concat());
    Ok(())
}

async fn a_child_leaves_a_replace_by_its_kind(t: &Test) -> Result<()> {
    fill(t).await?;
    let listing = post_with([loaded(t, 1).await?]);
    assert_fails!(save(t, listing, remark(1).set_kind("clip")).await, DuplicateKey, "kind");
    save(t, post_with([]), remark(1).set_kind("clip")).await?;
    assert_eq!(owners(t).await?, ["clip 1", "clip 1", "post 2", "clip 2"]);

    // The column wins over a relation that only repeats what is stored.
    loaded(t, 2).await?.set_clip(first_clip()).set_kind("post").save_graph(&t.db).await?;
    assert_eq!(owners(t).await?, ["clip 1", "post 1", "post 2", "clip 2"]);
    Ok(())
}

async fn no_kind_leads_to_another_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    for theirs in [
        remark(2).set_owner_id(2),
        remark(3).set_kind("clip"),
        loaded(t, 3).await?.set_kind("clip"),
        new().set_kind("CLIP").set_owner_id(2),
        new().set_kind("clip").set_owner_id(2).set_hidden(true),
    ] {
        assert_fails!(theirs.save_graph(&t.db).await, MissingRow, "own tenant");
    }
    remark(1).set_owner_id(2).save_graph(&t.db).await?;
    assert_eq!(owners(t).await?, ["post 2", "clip 1", "post 2", "clip 2"]);
    Ok(())
}

async fn a_condition_that_narrows_a_list_is_no_kind(t: &Test) -> Result<()> {
    fill(t).await?;
    post_with([remark(1).set_hidden(true), new().set_hidden(true)]).save_graph(&t.db).await?;
    let hidden = t.rows::<bool>("SELECT hidden FROM remark ORDER BY id");
    assert_eq!(hidden.await?, [true, false, false, false, true]);
    Ok(())
}

async fn an_old_snapshot_hides_no_change_of_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let transaction = t.db.begin().await?;
    post::Entity::find().all(&transaction).await?;
    t.sql("DELETE FROM post WHERE id = 2; INSERT INTO post VALUES (2, 2)").await?;
    let saved = remark(1).set_kind("post").set_owner_id(2).save_graph(&transaction).await;
    assert_fails!(saved, MissingRow, "own tenant");
    transaction.commit().await?;
    assert_eq!(owners(t).await?, AS_FILLED);
    Ok(())
}

async fn a_kind_may_be_an_enum(t: &Test) -> Result<()> {
    use typed::{post, remark};

    fill(t).await?;
    let loaded = post::Entity::load().filter_by_id(1).with(remark::Entity).one(&t.db).await?;
    let mut post = post::ActiveModelEx::from(loaded.unwrap());
    let all = post.remarks.take();
    post.remarks.replace_all(all);
    post.add_remark(remark::ActiveModel::builder().set_hidden(false)).save_graph(&t.db).await?;
    let theirs = remark::Entity::reference(2).set_site(1).set_owner_id(2);
    assert_fails!(theirs.save_graph(&t.db).await, MissingRow, "own tenant");
    assert_eq!(owners(t).await?, [&AS_FILLED[..], &["post 1"]].concat());
    Ok(())
}
