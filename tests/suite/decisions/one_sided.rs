//! The kind of a parent counts on both sides of a relation, although only one side declares it.

/// Songs and films with their ratings. `$up` gives the condition of a rating's relations, and `$down` that of
/// its parents' fields. A rating has a field for its song alone.
macro_rules! rated {
    ($name:ident, $up:expr, $down:expr) => {
        mod $name {
            use sea_orm::{Condition, sea_query::IntoCondition};

            use crate::harness::*;

            run_on!(shared: a_song_leaves_the_ratings_of_a_film, a_relation_fills_in_the_kind);

            fn narrowed(relation: RelationDef, kind: &'static str, by: Option<fn(&str) -> Expr>) -> RelationDef {
                match by {
                    Some(by) => relation.on_condition(move |_, _| -> Condition { by(kind).into_condition() }),
                    None => relation,
                }
            }

            rated!(@parent song "song" $down);
            rated!(@parent film "film" $down);

            #[allow(dead_code)]
            pub mod rating {
                use super::*;

                #[key_table]
                #[sea_orm::compact_model]
                #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
                #[sea_orm(table_name = "rating")]
                pub struct Model {
                    #[sea_orm(primary_key)]
                    pub id: i64,
                    pub kind: Option<String>,
                    pub work_id: Option<i64>,
                    pub song: BelongsTo<Option<song::Entity>>,
                }

                #[derive(Clone, Copy, Debug, EnumIter)]
                pub enum Relation {
                    Song,
                    Film,
                }

                impl RelationTrait for Relation {
                    fn def(&self) -> RelationDef {
                        let (song, film) = (Entity::belongs_to(song::Entity), Entity::belongs_to(film::Entity));
                        match self {
                            Self::Song => narrowed(song.from(Column::WorkId).to(song::Column::Id).into(), "song", $up),
                            Self::Film => narrowed(film.from(Column::WorkId).to(film::Column::Id).into(), "film", $up),
                        }
                    }
                }

                impl Related<song::Entity> for Entity {
                    fn to() -> RelationDef {
                        Relation::Song.def()
                    }
                }

                impl Related<film::Entity> for Entity {
                    fn to() -> RelationDef {
                        Relation::Film.def()
                    }
                }
            }

            async fn fill(t: &Test) -> Result<()> {
                tables!(t: song, film);
                t.sql(
                    "CREATE TABLE rating (id BIGINT PRIMARY KEY, kind VARCHAR(9), work_id BIGINT);
                     INSERT INTO song VALUES (1, 0), (2, 0); INSERT INTO film VALUES (1, 0), (2, 0);
                     INSERT INTO rating VALUES (1, 'song', 1), (2, 'film', 1), (3, 'song', 2), (4, 'film', 2)",
                )
                .await
            }

            /// The kind and the work of each rating, with 0 for none.
            async fn works(t: &Test) -> Result<String> {
                let all = rating::Entity::find().order_by_id_asc().all(&t.db).await?.into_iter();
                let all = all.map(|it| format!("{} {}", it.kind.unwrap_or_default(), it.work_id.unwrap_or(0)));
                Ok(Vec::from_iter(all).join(", "))
            }

            async fn loaded(t: &Test, id: i64) -> Result<rating::ActiveModelEx> {
                Ok(rating::Entity::find_by_id(id).one(&t.db).await?.unwrap().into_active_model().into_ex())
            }

            async fn a_song_leaves_the_ratings_of_a_film(t: &Test) -> Result<()> {
                fill(t).await?;
                let (mut graph, mut song) = (Graph::new(), song::Entity::reference(2));
                song.ratings.replace_all([]);
                graph.merge(song, &t.db).await?;
                graph.cascade_delete(song::Entity::reference(1));
                graph.merge(film::Entity::reference(1).add_rating(rating::ActiveModel::builder()), &t.db).await?;
                graph.save(&t.db).await?;
                loaded(t, 2).await?.clear_song().save_graph(&t.db).await?;
                assert_eq!(works(t).await?, "song 0, film 1, song 0, film 2, film 1");
                Ok(())
            }

            async fn a_relation_fills_in_the_kind(t: &Test) -> Result<()> {
                fill(t).await?;
                for rating in [loaded(t, 2).await?, rating::Entity::reference(4), rating::ActiveModel::builder()] {
                    rating.set_song(song::Entity::reference(1)).save_graph(&t.db).await?;
                }
                assert_eq!(works(t).await?, "song 1, song 1, song 2, song 1, song 1");
                Ok(())
            }
        }
    };
    (@parent $module:ident $table:tt $down:expr) => {
        #[allow(dead_code)]
        pub mod $module {
            use super::*;

            #[key_table]
            #[sea_orm::compact_model]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(table_name = $table)]
            pub struct Model {
                #[sea_orm(primary_key)]
                pub id: i64,
                pub year: i32,
                pub ratings: HasMany<rating::Entity>,
            }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {
                #[sea_orm(has_many = "rating::Entity")]
                Rating,
            }

            impl Related<rating::Entity> for Entity {
                fn to() -> RelationDef {
                    narrowed(Relation::Rating.def(), $table, $down)
                }
            }
        }
    };
}

rated!(on_the_child, Some(|kind| rating::Column::Kind.eq(kind)), None);
rated!(on_the_parents, None, Some(|kind| rating::Column::Kind.is_in([kind])));
