//! One table for this crate and another product.

use std::{num::NonZeroU32, ops::RangeInclusive, process::Stdio};

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::harness::*;

run_on!(all: each_preset_takes_turns_with_a_model_of_its_product);

mod real_eclipselink {
    use super::draws_from_the_same_row;
    use crate::harness::{Engine, run};

    #[test]
    #[ignore = "plain `cargo test` covers SQLite only; run scripts/test"]
    fn on_postgres() {
        run(Engine::Postgres, |t| Box::pin(draws_from_the_same_row(t)));
    }

    #[test]
    #[ignore = "plain `cargo test` covers SQLite only; run scripts/test"]
    fn on_mariadb() {
        run(Engine::Mariadb, |t| Box::pin(draws_from_the_same_row(t)));
    }
}

async fn draws_from_the_same_row(t: &Test) -> Result<()> {
    let (user, address) = t.url.split_once("://").unwrap().1.split_once('@').unwrap();
    let driver = if t.backend == DbBackend::Postgres { "postgresql" } else { "mariadb" };
    let jars = ["eclipselink", "postgresql", "mariadb-java-client"]
        .map(|jar| format!("/usr/share/java/{jar}.jar"));
    let mut java = tokio::process::Command::new("java")
        .args(["-cp", &jars.join(":"), "tests/java/DrawWithEclipseLink.java"])
        .args([&format!("jdbc:{driver}://{}", address.split('?').next().unwrap()), user, "20000"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut lines = BufReader::new(java.stdout.take().unwrap()).lines();
    assert_eq!(lines.next_line().await?.as_deref(), Some("ready"));

    let keys =
        KeyTable::builder().layout(Layout::eclipselink()).block_size(37).connect(&t.db).await?;
    let ids = keys.generator("shared");
    java.stdin.take().unwrap().write_all(b"\n").await?;
    let (mut ours, mut theirs) = (Vec::new(), Vec::<i64>::new());
    // One of ours for each of theirs keeps the two drawing at the same time.
    while let Some(line) = lines.next_line().await? {
        theirs.push(line.parse()?);
        ours.push(ids.next_key(&t.db).await?);
    }
    assert!(java.wait().await?.success());
    assert_eq!(theirs.len(), 20_000);
    let jumps = theirs.windows(2).filter(|pair| pair[1] > pair[0] + 1).count();
    assert!(jumps > 10, "the two took only {jumps} turns");
    assert_distinct([ours, theirs].concat());
    Ok(())
}

/// What every modelled product adds to the stored number.
const N: i64 = 5;

struct Product {
    layout: Layout,
    /// Its table, with unquoted names as it writes them.
    table: &'static str,
    columns: &'static str,
    /// The number that it starts a counter with.
    initial: i64,
    /// The ids that it takes on finding a number.
    takes: fn(i64) -> RangeInclusive<i64>,
}

fn products() -> Vec<Product> {
    let size = NonZeroU32::new(N as u32).unwrap();
    let product =
        |layout, table, columns, initial, takes| Product { layout, table, columns, initial, takes };
    let hibernate = |layout, initial, takes| {
        product(
            layout,
            "hibernate_sequences",
            "sequence_name VARCHAR(255) PRIMARY KEY, next_val BIGINT",
            initial,
            takes,
        )
    };
    vec![
        product(Layout::fowler(), "\"keys\"", "name VARCHAR(32) PRIMARY KEY, nextID INT", 1, |s| {
            s..=s + N - 1
        }),
        product(
            Layout::leaf(),
            "leaf_alloc",
            "biz_tag VARCHAR(128) PRIMARY KEY, max_id BIGINT NOT NULL, step INT NOT NULL",
            1,
            |s| s..=s + N - 1,
        ),
        product(
            Layout::eclipselink(),
            "SEQUENCE",
            "SEQ_NAME VARCHAR(50) PRIMARY KEY, SEQ_COUNT DECIMAL(38)",
            0,
            |s| s + 1..=s + N,
        ),
        product(
            Layout::cosid(),
            "cosid",
            "name VARCHAR(100) PRIMARY KEY, last_max_id BIGINT NOT NULL, last_fetch_time BIGINT NOT NULL",
            0,
            |s| s + 1..=s + N,
        ),
        hibernate(Layout::hibernate_pooled_lo(true), 0, |s| s + 1..=s + N),
        hibernate(Layout::hibernate_pooled_lo(false), 1, |s| s..=s + N - 1),
        // On finding its initial value, `pooled` takes that id alone.
        hibernate(Layout::hibernate_pooled(size, true), 0, |s| (s + 1 - N + 1).max(1)..=s + 1),
        hibernate(Layout::hibernate_pooled(size, false), 1, |s| (s - N + 1).max(1)..=s),
    ]
}

/// With no gap either, so that a preset is off in neither direction.
async fn each_preset_takes_turns_with_a_model_of_its_product(t: &Test) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(3);
    for Product { layout, table, columns, initial, takes } in products() {
        t.sql(&format!("DROP TABLE IF EXISTS {table}")).await?;
        t.sql(&format!("CREATE TABLE {table} ({columns})")).await?;
        let names: Vec<_> =
            columns.split(", ").map(|column| column.split(' ').next().unwrap()).collect();
        let (name, value) = (names[0], names[1]);
        let cached =
            KeyTable::builder().layout(layout.clone()).block_size(1).connect(&t.db).await?;
        let generators = [cached, KeyTable::builder().layout(layout).transactional()];

        // Each side creates a counter, and each side draws first from the product's.
        for (counter, first_turn) in [("ours", 0), ("theirs", 0), ("theirs too", 2)] {
            if counter != "ours" {
                let extra = if names.len() > 2 { ", 0" } else { "" };
                t.sql(&format!("INSERT INTO {table} VALUES ('{counter}', {initial}{extra})"))
                    .await?;
            }
            let mut ids = Vec::new();
            for turn in std::iter::once(first_turn).chain([(); 12].map(|()| random.usize(..4))) {
                if let Some(keys) = generators.get(turn) {
                    ids.extend(keys.generator(counter).next_keys(random.usize(1..9), &t.db).await?);
                    continue;
                }
                let integer = if t.backend == DbBackend::MySql { "SIGNED" } else { "BIGINT" };
                let row = format!("WHERE {name} = '{counter}'");
                ids.extend(takes(
                    t.rows(&format!("SELECT CAST({value} AS {integer}) FROM {table} {row}"))
                        .await?[0],
                ));
                t.sql(&format!("UPDATE {table} SET {value} = {value} + {N} {row}")).await?;
            }
            assert_eq!(ids, Vec::from_iter(1..=ids.len() as i64), "{table}, {counter}");
        }
    }
    Ok(())
}
