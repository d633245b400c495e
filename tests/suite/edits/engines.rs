//! Where an engine's types, codes and locks differ from what the SQL seems to say.

use std::time::Duration;

use sea_orm::SqlErr;

use crate::{entities::item, harness::*};

run_on!(all: a_version_at_the_top_of_its_type_is_exhausted, a_restricted_delete_is_a_foreign_key_violation);
run_on!(shared: deletes_that_need_their_order_of_arrival_under_restrict, only_a_duplicate_id_gets_the_advice_on_other_writers);
run_on!(postgres: the_scale_of_a_numeric_is_a_change, bookings_are_shifted_under_an_exclusion_constraint);
run_on!(servers: saves_that_point_a_unique_column_at_a_new_child_take_turns);
run_on!(mysql: errors_that_pass_and_one_that_does_not);

entity! {
    #[key_table(version(revision))]
    price "price" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub revision: i32,
        pub code: String,
        pub amount: Decimal,
    }
}

entity! {
    #[key_table]
    booking "booking" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub starts: i32,
        pub ends: i32,
    }
}

entity! {
    #[key_table]
    page "page" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub current_id: Option<i64>,
        #[sea_orm(belongs_to, from = "current_id", to = "id")]
        pub current: BelongsTo<Option<super::draft::Entity>>,
    }
}

entity! {
    #[key_table]
    draft "draft" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub page_id: i64,
        #[sea_orm(belongs_to, from = "page_id", to = "id")]
        pub page: BelongsTo<super::page::Entity>,
    }
}

async fn a_version_at_the_top_of_its_type_is_exhausted(t: &Test) -> Result<()> {
    tables!(t: price);
    t.sql("INSERT INTO price VALUES (1, 2147483647, 'a', 1)").await?;
    let edit = price::Entity::reference(1).set_revision(i32::MAX).set_code("b");
    assert_fails!(edit.save_graph(&t.db).await, Exhausted, "price.revision", "2147483647");
    assert_eq!(t.rows::<String>("SELECT code FROM price").await?, ["a"]);
    Ok(())
}

/// Bookings point at items, by a foreign key that no entity declares.
async fn restricted(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE item (id BIGINT PRIMARY KEY, label VARCHAR(9) NOT NULL)").await?;
    t.sql(
        "CREATE TABLE booking (id BIGINT PRIMARY KEY, starts BIGINT, ends INT,
         FOREIGN KEY (starts) REFERENCES item (id) ON DELETE RESTRICT)",
    )
    .await?;
    t.sql("INSERT INTO item VALUES (1, 'a'), (2, 'b'), (3, 'c'); INSERT INTO booking VALUES (1, 2, 0)").await
}

async fn a_restricted_delete_is_a_foreign_key_violation(t: &Test) -> Result<()> {
    restricted(t).await?;
    let mut graph = Graph::new();
    graph.delete(item::ActiveModel::from(item::Entity::reference(2)));
    let error = graph.save(&t.db).await.unwrap_err();
    assert!(matches!(error.sql_err(), Some(SqlErr::ForeignKeyConstraintViolation(_))), "{error}");
    Ok(())
}

async fn deletes_that_need_their_order_of_arrival_under_restrict(t: &Test) -> Result<()> {
    restricted(t).await?;
    let mut graph = Graph::new();
    graph.delete(item::ActiveModel::from(item::Entity::reference(1)));
    graph.delete(booking::ActiveModel::from(booking::Entity::reference(1)));
    graph.delete(item::ActiveModel::from(item::Entity::reference(2)));
    assert_eq!(graph.save(&t.db).await?.deleted(), 3);
    assert_eq!(t.rows::<i64>("SELECT id FROM item").await?, [3]);
    Ok(())
}

async fn only_a_duplicate_id_gets_the_advice_on_other_writers(t: &Test) -> Result<()> {
    t.sql(
        "CREATE TABLE item (id BIGINT, label VARCHAR(9), CONSTRAINT its_id PRIMARY KEY (id),
         CONSTRAINT pkg_name_key UNIQUE (label))",
    )
    .await?;
    let mut graph = Graph::new();
    graph.merge(item::new(), &t.db).await?;
    graph.save(&t.db).await?;
    let error = item::new().save_graph(&t.db).await.unwrap_err().to_string();
    assert!(!error.contains("another writer"), "{error}");

    t.sql("UPDATE item SET label = 'old'").await?;
    assert_fails!(graph.save(&t.db).await, Insert, "another writer");
    Ok(())
}

async fn the_scale_of_a_numeric_is_a_change(t: &Test) -> Result<()> {
    tables!(t: price);
    t.sql("INSERT INTO price VALUES (1, 1, 'a', 0.5), (2, 1, 'b', 0.5), (3, 1, 'c', 0.5)").await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.upsert_by::<price::Entity>([price::Column::Code]);
    let (long, short) = (Decimal::new(500, 3), Decimal::new(5, 1));
    let by_code = |code, amount| price::ActiveModel::builder().set_code(code).set_amount(amount);
    let by_key = price::Entity::reference(1).set_revision(1).set_amount(long);
    graph.merge_all([by_key, by_code("b", long), by_code("c", short)], &t.db).await?;

    let changes = graph.save_with_changes(&t.db).await?;
    assert_eq!((changes.len(), changes.saved().unchanged()), (2, 1));
    assert!(changes.iter().all(|it| it.columns().iter().any(|column| column.name == "amount")));
    let stored = t.rows::<String>("SELECT amount::text FROM price ORDER BY id").await?;
    assert_eq!(stored, ["0.500", "0.500", "0.5"]);
    Ok(())
}

async fn bookings_are_shifted_under_an_exclusion_constraint(t: &Test) -> Result<()> {
    tables!(t: booking);
    t.sql("ALTER TABLE booking ADD EXCLUDE USING gist (int4range(starts, ends) WITH &&)").await?;
    t.sql("INSERT INTO booking VALUES (1, 0, 10), (2, 10, 20), (3, 20, 30)").await?;
    let mut graph = Graph::new();
    for id in [3, 2, 1] {
        let starts = id as i32 * 10 - 5;
        graph.update(booking::ActiveModel {
            id: Set(id),
            starts: Set(starts),
            ends: Set(starts + 10),
        });
    }
    graph.save(&t.db).await?;
    assert_eq!(t.rows::<i32>("SELECT starts FROM booking ORDER BY id").await?, [5, 15, 25]);
    Ok(())
}

/// A trigger holds each save up between the insert of its child and the update of the parent.
async fn saves_that_point_a_unique_column_at_a_new_child_take_turns(t: &Test) -> Result<()> {
    tables!(t: page, draft);
    t.sql("INSERT INTO page VALUES (1, NULL)").await?;
    t.sql(match t.backend {
        DbBackend::Postgres => {
            "CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.3); RETURN NULL; END';
             CREATE TRIGGER pause AFTER INSERT ON draft EXECUTE FUNCTION pause()"
        }
        _ => "CREATE TRIGGER pause AFTER INSERT ON draft FOR EACH ROW SET @paused = SLEEP(0.3)",
    })
    .await?;
    let save = |id| {
        let draft = draft::ActiveModel::builder().set_id(id).set_page_id(1);
        page::Entity::reference(1).set_current(draft).save_graph(&t.db)
    };
    tokio::try_join!(save(1), save(2))?;
    assert_eq!(t.count("draft").await?, 2);
    Ok(())
}

async fn errors_that_pass_and_one_that_does_not(t: &Test) -> Result<()> {
    for number in [1412, 3572] {
        let signal = format!("SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = {number}");
        let error = Error::from(t.db.execute_unprepared(&signal).await.unwrap_err());
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    }
    let signal = "SIGNAL SQLSTATE '08S01' SET MYSQL_ERRNO = 1153";
    let error = Error::from(t.db.execute_unprepared(signal).await.unwrap_err());
    assert_eq!(error.kind(), ErrorKind::Database, "{error}");

    // The server may close the connection before the driver reads that error.
    t.sql("CREATE TABLE item (id BIGINT PRIMARY KEY, label LONGTEXT)").await?;
    let packet = t.rows::<i64>("SELECT CAST(@@max_allowed_packet AS SIGNED)").await?[0] as usize;
    let huge = item::ActiveModel::builder().set_label("x".repeat(packet + (8 << 20)));
    let error = tokio::time::timeout(Duration::from_secs(60), huge.save_graph(&t.db)).await?;
    assert_ne!(error.map(drop).unwrap_err().kind(), ErrorKind::Unavailable);
    Ok(())
}
