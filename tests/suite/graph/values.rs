//! Every column type is stored as a single insert would store it, or refused as it would be.

use sea_orm::sea_query::Table;

use crate::{
    entities::{item, loops::node},
    harness::*,
};

run_on!(all: counting_defaults_follow_the_order_of_arrival, plain_types, enums_and_newtypes, save_as_casts_every_row);
run_on!(shared: a_table_in_another_schema);
run_on!(servers: a_long_string_is_refused_not_cut);
run_on!(postgres: arrays_casts_and_another_schema, domains_and_partitions);
run_on!(sqlite: every_kind_of_default_in_a_chain, a_number_that_the_driver_cannot_bind);
run_on!(mysql: a_null_is_refused_outside_strict_mode);

entity! {
    #[key_table]
    plain "plain" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub flag: Option<bool>,
        pub small: Option<i16>,
        pub ratio: Option<f64>,
        pub text: Option<String>,
        pub bytes: Option<Vec<u8>>,
        #[sea_orm(column_type = "Decimal(Some((10, 2)))")]
        pub price: Option<Decimal>,
        pub day: Option<Date>,
        pub other_day: Option<TimeDate>,
        pub time: Option<Time>,
        pub moment: Option<DateTime>,
        pub instant: Option<DateTimeUtc>,
        pub uuid: Option<Uuid>,
        pub json: Option<Json>,
    }
}

entity! {
    #[key_table]
    fancy "fancy" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub mood: Option<Mood>,
        pub weight: Grams,
    }

    #[derive(Clone, Debug, PartialEq, Eq, EnumIter, DeriveActiveEnum)]
    #[sea_orm(rs_type = "String", db_type = "Enum", enum_name = "mood")]
    pub enum Mood {
        #[sea_orm(string_value = "calm")]
        Calm,
        #[sea_orm(string_value = "cross")]
        Cross,
    }

    #[derive(Clone, Debug, PartialEq, Eq, DeriveValueType)]
    pub struct Grams(pub i32);
}

/// A compact entity in the schema `$schema`.
macro_rules! remote {
    ($module:ident $schema:tt { $($fields:tt)* }) => {
        mod $module {
            use crate::harness::*;

            #[key_table]
            #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
            #[sea_orm(schema_name = $schema, table_name = "remote")]
            pub struct Model { #[sea_orm(primary_key)] pub id: i64, $($fields)* }

            #[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
            pub enum Relation {}
        }
    };
}

remote!(exotic "far" {
    pub numbers: Option<Vec<i32>>,
    pub moods: Vec<super::fancy::Mood>,
    #[sea_orm(select_as = "text", save_as = "inet")]
    pub address: String,
});
remote!(attached "far" { pub big: u64 });

/// Stores `rows` one by one, then as one graph, and compares what is read back.
async fn same_as_one_by_one<E, A>(t: &Test, rows: Vec<E::Model>) -> Result<()>
where
    E: EntityTrait<ActiveModel = A, Model: IntoActiveModel<A> + PartialEq>,
    A: ActiveModelBehavior<Entity = E> + Send + Sync + 'static,
{
    let mut graph = Graph::new();
    for row in &rows {
        graph.push(row.clone().into_active_model());
        row.clone().into_active_model().insert(&t.db).await?;
    }
    let expected = E::find().order_by_id_asc().all(&t.db).await?;
    E::delete_many().exec(&t.db).await?;
    assert_eq!(graph.insert(&t.db).await?.statements(), 1);
    assert_eq!(
        (expected.len(), E::find().order_by_id_asc().all(&t.db).await?),
        (rows.len(), expected)
    );
    E::delete_many().exec(&t.db).await?;
    Ok(())
}

async fn plain_types(t: &Test) -> Result<()> {
    tables!(t: plain);
    let moment: DateTime = "2024-02-29T23:59:58".parse()?;
    let full = |id| plain::Model {
        id,
        flag: Some(id % 2 == 0),
        small: Some(-7),
        ratio: Some(0.1 + id as f64),
        text: Some("{\"a\", NULL} \\ 'ü' 订单 ".into()),
        bytes: Some(vec![0, 255, 92]),
        price: Some(Decimal::new(12_345, 3)),
        day: Some(moment.date()),
        other_day: TimeDate::from_ordinal_date(2020, 60).ok(),
        time: Some(moment.time()),
        moment: Some(moment),
        instant: Some(moment.and_utc()),
        uuid: Some(Uuid::from_u128(id as u128)),
        json: Some(serde_json::json!({ "list": [1, null, "x"] })),
    };
    let empty = |id| {
        let mut row = plain::ActiveModel::default_values();
        row.id = Set(id);
        sea_orm::TryIntoModel::try_into_model(row).unwrap()
    };
    // Few rows go as a list of values; on PostgreSQL, many go as arrays.
    for (count, every) in [(3, 2), (40, 1), (40, 2), (40, 99)] {
        let rows =
            (1..=count).map(|id| if id % every == 0 { full(id) } else { empty(id) }).collect();
        same_as_one_by_one::<plain::Entity, _>(t, rows).await?;
    }
    Ok(())
}

async fn enums_and_newtypes(t: &Test) -> Result<()> {
    if t.backend == DbBackend::Postgres {
        t.sql("CREATE TYPE mood AS ENUM ('calm', 'cross')").await?;
    }
    tables!(t: fancy);
    let moods = [Some(fancy::Mood::Cross), None, Some(fancy::Mood::Calm)];
    let rows = moods.into_iter().zip(1..).map(|(mood, id)| fancy::Model {
        id,
        mood,
        weight: fancy::Grams(5),
    });
    same_as_one_by_one::<fancy::Entity, _>(t, rows.collect()).await
}

async fn arrays_casts_and_another_schema(t: &Test) -> Result<()> {
    t.sql("CREATE TYPE mood AS ENUM ('calm', 'cross'); CREATE SCHEMA far; CREATE TABLE far.remote (id bigint PRIMARY KEY, numbers int[], moods mood[], address inet)").await?;
    let row = |id, numbers| exotic::Model {
        id,
        numbers,
        moods: vec![fancy::Mood::Calm],
        address: "192.0.2.1".into(),
    };
    same_as_one_by_one::<exotic::Entity, _>(
        t,
        vec![row(1, Some(vec![1, 2])), row(2, Some(vec![])), row(3, None)],
    )
    .await?;
    assert_eq!(exotic::Entity::next_id(&t.db).await?, 1);
    Ok(())
}

entity! {
    #[key_table]
    cast "cast" { #[sea_orm(primary_key)] pub id: i64, #[sea_orm(save_as = "decimal")] pub code: String }
}

async fn save_as_casts_every_row(t: &Test) -> Result<()> {
    tables!(t: cast);
    let rows = (1..=40).map(|id| cast::Model { id, code: format!("00{id}") });
    same_as_one_by_one::<cast::Entity, _>(t, rows.collect()).await
}

async fn a_table_in_another_schema(t: &Test) -> Result<()> {
    let is_sqlite = t.backend == DbBackend::Sqlite;
    t.sql(if is_sqlite {
        "ATTACH ':memory:' AS far"
    } else {
        "DROP SCHEMA IF EXISTS far; CREATE SCHEMA far"
    })
    .await?;
    t.sql("CREATE TABLE far.remote (id BIGINT PRIMARY KEY, big BIGINT); INSERT INTO far.remote VALUES (5, 0)").await?;
    let mut graph = Graph::new();
    graph.add(attached::ActiveModel { id: NotSet, big: Set(1) }, &t.db).await?;
    graph.insert(&t.db).await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM far.remote ORDER BY id").await?, [5, 6]);
    Ok(())
}

async fn a_number_that_the_driver_cannot_bind(t: &Test) -> Result<()> {
    let mut graph = Graph::new();
    graph.push(attached::ActiveModel { id: Set(1), big: Set(u64::MAX) });
    assert_fails!(graph.insert(&t.db).await, Inexpressible, "`big`");
    Ok(())
}

fn labelled(labels: [&str; 2]) -> Graph {
    let mut graph = Graph::new();
    for (label, id) in labels.into_iter().cycle().zip(1..=40) {
        graph.push(item::ActiveModel { id: Set(id), label: Set(label.into()) });
    }
    graph
}

async fn a_long_string_is_refused_not_cut(t: &Test) -> Result<()> {
    for column_type in ["VARCHAR(4)", "CHAR(4)"] {
        t.sql(&format!("CREATE TABLE item (id BIGINT PRIMARY KEY, label {column_type})")).await?;
        assert_fails!(labelled(["fits", "does not"]).insert(&t.db).await, Insert, "too long");
        t.db.execute(Table::drop().table(item::Entity)).await?;
    }
    Ok(())
}

async fn domains_and_partitions(t: &Test) -> Result<()> {
    t.sql(
        "CREATE DOMAIN short AS varchar(4);
         CREATE TABLE item (id bigint PRIMARY KEY, label short) PARTITION BY HASH (id);
         CREATE TABLE even PARTITION OF item FOR VALUES WITH (MODULUS 2, REMAINDER 0);
         CREATE TABLE odd PARTITION OF item FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
    )
    .await?;
    t.statements();
    assert_fails!(labelled(["fits", "does not"]).insert(&t.db).await, Insert, "too long");
    assert!(t.statements()[0].contains("unnest"));
    assert_eq!(labelled(["fits", "too"]).insert(&t.db).await?.rows(), 40);
    Ok(())
}

async fn every_kind_of_default_in_a_chain(t: &Test) -> Result<()> {
    for default in [
        "",
        "DEFAULT word",
        "DEFAULT \"a \"\"b\"",
        "DEFAULT [c]",
        "DEFAULT -1.5",
        "DEFAULT (1 + 2)",
        "DEFAULT TRUE",
        "DEFAULT x'41'",
    ] {
        t.sql(&format!("DROP TABLE IF EXISTS node; CREATE TABLE node (id INTEGER PRIMARY KEY, parent_id REFERENCES node, label {default})")).await?;
        node::Entity::insert(node::new(0, None)).exec_without_returning(&t.db).await?;
        let mut graph = Graph::new();
        for id in 1..20 {
            graph.push(node::ActiveModel {
                label: if id % 2 == 1 { Set("set".into()) } else { NotSet },
                ..node::new(id, Some(id - 1))
            });
        }
        assert_eq!(graph.insert(&t.db).await?.statements(), 3);
        assert_eq!(
            t.rows::<String>("SELECT DISTINCT quote(label) FROM node WHERE id % 2 = 0")
                .await?
                .len(),
            1,
            "{default}"
        );
    }
    Ok(())
}

async fn a_null_is_refused_outside_strict_mode(t: &Test) -> Result<()> {
    let db = t.pool_with("SET sql_mode = ''").await?;
    let mut graph = Graph::new();
    (1..=50).for_each(|id| graph.push(node::new(id, (id % 2 == 1).then_some(0))));
    t.sql("CREATE TABLE node (id BIGINT PRIMARY KEY, parent_id BIGINT NOT NULL)").await?;
    assert_fails!(graph.insert(&db).await, Insert, "cannot be null");
    t.sql("ALTER TABLE node MODIFY parent_id BIGINT").await?;
    assert!(graph.insert(&db).await?.statements() <= 4);
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM node WHERE parent_id IS NULL").await?, [25]);
    Ok(())
}

entity! {
    ticket "ticket" { #[sea_orm(primary_key)] pub id: i32, pub seat: Option<i32> }
    impl ActiveModelBehavior for ActiveModel {}
}

async fn counting_defaults_follow_the_order_of_arrival(t: &Test) -> Result<()> {
    tables!(t: ticket);
    let alternating = (1..=9).map(|n| if n % 2 == 0 { Set(Some(n)) } else { NotSet });
    let mut expected = Vec::new();
    for seats in [alternating.collect(), vec![Set(None); 40]] {
        let mut graph = Graph::new();
        for seat in seats {
            expected.push(seat.try_as_ref().copied().flatten());
            graph.push(ticket::ActiveModel { id: NotSet, seat });
        }
        graph.insert(&t.db).await?;
    }
    assert_eq!(t.rows::<Option<i32>>("SELECT seat FROM ticket ORDER BY id").await?, expected);
    Ok(())
}
