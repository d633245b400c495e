//! What a graph leaves on the server, and how much of a table it touches.

use tokio::task::JoinSet;

use crate::{
    entities::{hooked, loops::stop, shop::line},
    harness::*,
};

run_on!(mariadb: prepared_statements_stay_small);
run_on!(all: graphs_of_many_sizes_share_few_statement_texts);
run_on!(mysql: rows_are_found_by_the_index, cycles_on_disjoint_rows_do_not_deadlock);
run_on!(postgres: no_statement_passes_the_limit_of_bytes);

/// Inserts 150 graphs of 500 to 649 rows.
async fn graphs_of_many_sizes(db: &DatabaseConnection) -> Result<()> {
    db.execute_unprepared(
        "CREATE TABLE line (id BIGINT PRIMARY KEY, order_id BIGINT, quantity INT, wrapping TEXT)",
    )
    .await?;
    for size in 500..650 {
        let mut graph = Graph::new();
        for id in size * 1000..size * 1001 {
            graph.push(
                line::Model { id, order_id: 1, quantity: 1, wrapping: None }.into_active_model(),
            );
        }
        graph.insert(db).await?;
    }
    Ok(())
}

async fn session_status(name: &str, db: &DatabaseConnection) -> Result<u64> {
    let sql = format!("SHOW SESSION STATUS LIKE '{name}'");
    let rows = db.query_all_raw(sea_orm::Statement::from_string(DbBackend::MySql, sql)).await?;
    rows.iter().map(|row| Ok(row.try_get_by_index::<String>(1)?.parse::<u64>()?)).sum()
}

async fn prepared_statements_stay_small(t: &Test) -> Result<()> {
    let db = t.pool(1).await?;
    graphs_of_many_sizes(&db).await?;
    let bytes = session_status("Memory_used", &db).await?;
    println!("{bytes} bytes");
    assert!(bytes <= 30_000_000);
    Ok(())
}

async fn graphs_of_many_sizes_share_few_statement_texts(t: &Test) -> Result<()> {
    let texts = std::sync::Arc::new(std::sync::Mutex::new(std::collections::HashSet::new()));
    let (mut db, seen) = (t.pool(1).await?, texts.clone());
    db.set_metric_callback(move |info| _ = seen.lock().unwrap().insert(info.statement.sql.clone()));
    graphs_of_many_sizes(&db).await?;
    let placeholders: usize =
        texts.lock().unwrap().iter().map(|sql| sql.matches(['?', '$']).count()).sum();
    // The rows have 344,700 values.
    assert!((1..25_000).contains(&placeholders), "{placeholders}");
    Ok(())
}

entity! {
    word "word" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub text: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub sense: i32,
    }

    #[async_trait::async_trait]
    impl ActiveModelBehavior for ActiveModel {
        async fn after_save<C: ConnectionTrait>(row: Model, _: &C, _: bool) -> Result<Model, DbErr> {
            super::hooked::record(row.text.clone());
            Ok(row)
        }
    }
}

/// A route of two stops that lead to each other.
fn ring(graph: &mut Graph, route: String) {
    for number in [1, 2] {
        graph.push(
            stop::Model { route: route.clone(), number, next_number: Some(3 - number) }
                .into_active_model(),
        );
    }
}

async fn rows_are_found_by_the_index(t: &Test) -> Result<()> {
    tables!(t: stop);
    // Neither the character set nor the collation is the connection's.
    t.sql(
        "CREATE TABLE word (text VARCHAR(20), sense INT, PRIMARY KEY (text, sense)) CHARSET latin1",
    )
    .await?;
    let (db, mut first) = (t.pool(1).await?, 0);
    // The first graph fills the tables.
    for count in [10_000, 1, 2, 900] {
        let mut graph = Graph::new();
        for n in first..first + count {
            ring(&mut graph, format!("route {n}"));
            graph.push(word::ActiveModel { text: Set(format!("wörd {n}")), sense: Set(1) });
        }
        let before = session_status("Handler_read%", &db).await?;
        graph.insert(&db).await?;
        let reads = session_status("Handler_read%", &db).await? - before;
        assert!(reads < 1500 + 20 * count, "{reads} reads for {count} rows");
        assert_eq!(hooked::calls().len() as u64, count);
        first += count;
    }
    Ok(())
}

async fn cycles_on_disjoint_rows_do_not_deadlock(t: &Test) -> Result<()> {
    tables!(t: stop);
    let db = t.pool(8).await?;
    let insert = |n: usize, db: DatabaseConnection| async move {
        let mut graph = Graph::new();
        (0..=n % 2).for_each(|part| ring(&mut graph, format!("route {n}.{part}")));
        graph.insert(&db).await
    };
    let graphs: JoinSet<_> = (0..80).map(|n| insert(n, db.clone())).collect();
    graphs.join_all().await.into_iter().try_for_each(|result| result.map(drop))?;
    assert_eq!(t.count("stop").await?, 240);
    Ok(())
}

entity! {
    #[key_table]
    twin "twin" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub twin_id: i64,
        pub body: String,
        #[sea_orm(self_ref, relation_enum = "Twin", from = "twin_id", to = "id")]
        pub twin: BelongsTo<Entity>,
    }
}

async fn no_statement_passes_the_limit_of_bytes(t: &Test) -> Result<()> {
    tables!(t: twin);
    // 40 rows of a megabyte.
    let graph = |first: i64, twin_of: fn(i64) -> i64| {
        let mut graph = Graph::new();
        for id in first..first + 40 {
            graph.push(
                twin::Model { id, twin_id: twin_of(id), body: "x".repeat(1 << 20) }
                    .into_active_model(),
            );
        }
        graph
    };
    assert_fails!(graph(0, |id| (id + 1) % 40).insert(&t.db).await, Cycle, "too large");
    assert_eq!(graph(0, |id| id ^ 1).insert(&t.db).await?.statements(), 2);
    assert_eq!(graph(40, |id| id).insert_at_once(&t.db).await?.statements(), 2);
    assert_eq!(t.count("twin").await?, 80);
    Ok(())
}
