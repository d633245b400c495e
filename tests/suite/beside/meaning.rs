//! A graph does what its models say.

use crate::{
    edits::{counts, merged},
    entities::{
        blog::{self, parents, post, writer},
        loops::node,
        store::{self, cart, label},
    },
    harness::*,
};

run_on!(shared:
    a_partly_nullable_foreign_key_is_cleared,
    a_junction_keeps_the_links_of_other_owners,
    an_edited_foreign_key_wins_over_a_loaded_relation,
    a_renamed_row_gives_up_its_natural_key,
    a_stored_match_keeps_its_own_key,
);
run_on!(sqlite: a_deep_model_is_cascaded, a_refused_merge_leaves_the_other_rows_known);

entity! {
    #[key_table(assign = false)]
    squad "squad" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub tenant: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        #[sea_orm(has_many)]
        pub members: HasMany<super::member::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    member "member" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: Uuid,
        #[sea_orm(unique)]
        pub code: String,
        pub tenant: i32,
        pub squad_id: Option<i32>,
        #[sea_orm(belongs_to, from = "(tenant, squad_id)", to = "(tenant, id)")]
        pub squad: BelongsTo<Option<super::squad::Entity>>,
    }

    pub fn new(id: u128, code: &str) -> ActiveModelEx {
        ActiveModel::builder().set_id(Uuid::from_u128(id)).set_code(code)
    }
}

async fn a_partly_nullable_foreign_key_is_cleared(t: &Test) -> Result<()> {
    tables!(t: squad, member);
    let squad = |tenant: i32| {
        let member = member::new(tenant as u128, &tenant.to_string());
        squad::ActiveModel::builder().set_tenant(tenant).set_id(7).add_member(member)
    };
    merged(t, [1, 2].map(squad)).await?.save(&t.db).await?;
    let mut graph = Graph::new();
    graph.cascade_delete(squad::Entity::reference((1, 7)));
    assert_eq!(counts(graph.save(&t.db).await?), [0, 1, 1]);
    let members = t.rows::<(i32, Option<i32>)>("SELECT tenant, squad_id FROM member ORDER BY code");
    assert_eq!(members.await?, [(1, None), (2, Some(7))]);
    Ok(())
}

async fn a_stored_match_keeps_its_own_key(t: &Test) -> Result<()> {
    tables!(t: squad, member);
    member::new(1, "a").set_tenant(1).save_graph(&t.db).await?;
    let mut graph = Graph::new();
    graph.upsert_by::<member::Entity>([member::Column::Code]);
    let records =
        [(2, "a"), (3, "b"), (4, "b")].map(|(id, code)| member::new(id, code).set_tenant(5));
    assert_eq!(graph.merge_all(records, &t.db).await?, [1, 3, 3].map(Uuid::from_u128));
    assert_eq!(counts(graph.save(&t.db).await?), [1, 1, 0]);
    let stored = t.rows::<(Uuid, i32)>("SELECT id, tenant FROM member ORDER BY code").await?;
    assert_eq!(stored, [(Uuid::from_u128(1), 5), (Uuid::from_u128(3), 5)]);
    Ok(())
}

mod tagged {
    pub use crate::entities::store::label;

    entity! {
        #[key_table]
        photo "photo" {
            #[sea_orm(primary_key)]
            pub id: i64,
            #[sea_orm(has_many, via = "tagging")]
            pub labels: HasMany<super::label::Entity>,
        }
    }

    pub mod video {
        use crate::harness::*;

        #[key_table]
        #[sea_orm::compact_model]
        #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
        #[sea_orm(table_name = "video")]
        pub struct Model {
            #[sea_orm(primary_key)]
            pub id: i64,
            #[sea_orm(via = "tagging")]
            pub labels: HasMany<super::label::Entity>,
        }

        #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
        pub enum Relation {}
    }

    /// The condition for photos is on the junction's relation. That for videos is added by `Related`.
    pub mod tagging {
        use super::{label, photo, video};
        use crate::harness::*;

        #[key_table(assign = false)]
        #[sea_orm::compact_model]
        #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
        #[sea_orm(table_name = "tagging")]
        pub struct Model {
            #[sea_orm(primary_key, auto_increment = false)]
            pub kind: String,
            #[sea_orm(primary_key, auto_increment = false)]
            pub owner_id: i64,
            #[sea_orm(primary_key, auto_increment = false)]
            pub label_id: i32,
        }

        #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
        pub enum Relation {
            #[sea_orm(
                belongs_to = "photo::Entity",
                from = "Column::OwnerId",
                to = "photo::Column::Id",
                skip_fk,
                on_condition = r#"Column::Kind.eq("photo")"#
            )]
            Photo,
            #[sea_orm(
                belongs_to = "video::Entity",
                from = "Column::OwnerId",
                to = "video::Column::Id",
                skip_fk
            )]
            Video,
            #[sea_orm(
                belongs_to = "label::Entity",
                from = "Column::LabelId",
                to = "label::Column::Id"
            )]
            Label,
        }

        impl Related<photo::Entity> for Entity {
            fn to() -> RelationDef {
                Relation::Photo.def()
            }
        }

        impl Related<video::Entity> for Entity {
            fn to() -> RelationDef {
                Relation::Video.def()
            }
        }

        impl Related<label::Entity> for Entity {
            fn to() -> RelationDef {
                Relation::Label.def()
            }
        }

        impl Related<label::Entity> for video::Entity {
            fn to() -> RelationDef {
                Relation::Label.def()
            }

            fn via() -> Option<RelationDef> {
                Some(
                    Relation::Video
                        .def()
                        .rev()
                        .on_condition(|_, _| Column::Kind.eq("video").into()),
                )
            }
        }
    }
}

async fn a_junction_keeps_the_links_of_other_owners(t: &Test) -> Result<()> {
    use tagged::{photo, tagging, video};

    tables!(t: photo, video, label, tagging);
    t.sql(
        "INSERT INTO photo VALUES (1); INSERT INTO video VALUES (1);
         INSERT INTO label (id, name) VALUES (1, 'a'), (2, 'b'), (3, 'c');
         INSERT INTO tagging VALUES ('photo', 1, 1), ('video', 1, 1), ('video', 1, 2)",
    )
    .await?;
    let links = async || {
        let rows =
            t.rows::<(String, i32)>("SELECT kind, label_id FROM tagging ORDER BY 1, 2").await;
        Vec::from_iter(rows.unwrap().iter().map(|(kind, label)| format!("{kind} {label}")))
    };
    let mut photo = photo::Entity::reference(1);
    photo.labels.replace_all([]);
    photo.save_graph(&t.db).await?;
    assert_eq!(links().await, ["video 1", "video 2"]);

    let [two, three] = [2, 3].map(label::Entity::reference);
    let mut graph =
        merged(t, [photo::Entity::reference(1).add_label(two).add_label(three.clone())]).await?;
    let mut video = video::Entity::reference(1);
    video.labels.push(three);
    graph.merge(video, &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(links().await, ["photo 2", "photo 3", "video 1", "video 2", "video 3"]);

    graph.clear();
    graph.cascade_delete(video::Entity::reference(1));
    graph.save(&t.db).await?;
    assert_eq!(links().await, ["photo 2", "photo 3"]);
    Ok(())
}

async fn an_edited_foreign_key_wins_over_a_loaded_relation(t: &Test) -> Result<()> {
    blog::fill(t, "").await?;
    let load = async || {
        let post = post::Entity::load().filter_by_id(1).with(writer::Entity).one(&t.db).await;
        post::ActiveModelEx::from(post.unwrap().unwrap())
    };
    for writer in [Some(2), None, Some(3)] {
        let saved = load().await.set_writer_id(writer).save_graph(&t.db).await?;
        // What comes back must not undo the edit.
        saved.set_state("again").save_graph(&t.db).await?;
        assert_eq!(parents(t, "post").await?[0], (1, writer));
    }
    let both = load().await.set_writer_id(2).set_writer(writer::Entity::reference(1));
    both.save_graph(&t.db).await?;
    assert_eq!(parents(t, "post").await?[0], (1, Some(1)));

    // The same from the parent's side.
    let ann = writer::Entity::load().filter_by_id(1).with(post::Entity).one(&t.db).await?;
    let mut ann = writer::ActiveModelEx::from(ann.unwrap());
    ann.posts[0].writer_id = Set(Some(2));
    assert!(ann.save_graph(&t.db).await?.posts.as_slice().is_empty());
    assert_eq!(parents(t, "post").await?, [(1, Some(2)), (2, Some(2)), (3, Some(3))]);
    Ok(())
}

async fn a_renamed_row_gives_up_its_natural_key(t: &Test) -> Result<()> {
    crate::edits::stored_carts(t, 2, 0).await?;
    let mut graph = Graph::new();
    graph.upsert_by::<cart::Entity>([cart::Column::Code]);
    let renamed = |id, code| cart::Entity::reference(id).set_code(code);
    graph.merge(renamed(1, "b0"), &t.db).await?;
    graph.merge(cart::new("c0", 0).set_note("new"), &t.db).await?;
    graph.merge_all([renamed(2, "b1"), cart::new("c1", 0).set_note("new")], &t.db).await?;
    assert_fails!(graph.merge(cart::new("b0", 0), &t.db).await, Inexpressible, "'b0'");
    graph.save(&t.db).await?;
    let expected = ["b0 none [] [old]", "b1 none [] [old]", "c0 new [] []", "c1 new [] []"];
    assert_eq!(store::dump(t).await?, expected);
    Ok(())
}

async fn a_deep_model_is_cascaded(t: &Test) -> Result<()> {
    use crate::entities::loops::follow;

    tables!(t: node, follow);
    t.sql("INSERT INTO node (id) VALUES (1), (2)").await?;
    let deep = (0..100_000).fold(node::Entity::reference(2), |child, _| {
        let mut parent = node::Entity::reference(1);
        parent.children.push(child);
        parent
    });
    let mut graph = Graph::new();
    graph.cascade_delete(deep);
    assert_eq!(graph.save(&t.db).await?.deleted(), 1);
    Ok(())
}

async fn a_refused_merge_leaves_the_other_rows_known(t: &Test) -> Result<()> {
    crate::edits::stored_carts(t, 3, 0).await?;
    let noted = |id, note| cart::Entity::reference(id).set_note(note);
    let mut graph = merged(t, [noted(1, "a")]).await?;
    assert_fails!(graph.merge_all([noted(2, "b"), noted(1, "b")], &t.db).await, DuplicateKey);
    graph.merge_all([noted(3, "c"), noted(2, "d"), noted(1, "a")], &t.db).await?;
    assert_eq!(graph.save(&t.db).await?.updated(), 3);
    assert_eq!(t.rows::<String>("SELECT note FROM cart ORDER BY id").await?, ["a", "d", "c"]);
    Ok(())
}
