//! `key-table`, as a process.

use std::process::Command;

use serde_json::json;

use crate::harness::*;

run_on!(shared: up_creates_the_table, status_tells_well_from_unwell, status_of_a_shared_counter, advance_moves_up_only, the_layout_is_given_as_flags, what_cannot_be_read_exits_2);
run_on!(shared: status_warns_of_a_columns_own_ids);
run_on!(sequences: status_reads_a_sequence_that_has_no_last_value);
run_on!(sqlite: status_reads_a_key_of_type_long);
run_on!(postgres: status_ignores_a_keys_included_columns, status_sees_through_a_domain);
run_on!(servers: a_reader_can_look_and_cannot_advance);

entity! { #[key_table] narrow "narrow" { #[sea_orm(primary_key)] pub code: i32 } }
entity! { #[key_table] wide "wide" { #[sea_orm(primary_key)] pub id: i64 } }

struct Outcome {
    code: i32,
    out: String,
    err: String,
}

impl Outcome {
    fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code().unwrap(), out, err }
    }

    #[track_caller]
    fn succeeds(self) -> String {
        assert_eq!((self.code, &*self.err), (0, ""));
        self.out
    }

    /// Asserts one line that names the cause.
    #[track_caller]
    fn fails(self, code: i32, cause: &str) -> String {
        assert_eq!((self.code, self.err.lines().count()), (code, 1), "{}", self.err);
        assert!(self.err.contains(cause) && !self.err.contains("hunter2"), "{}", self.err);
        self.out
    }
}

fn at(url: &str, arguments: &[&str]) -> Outcome {
    Outcome::of(program("key-table").args(arguments).args(["--database-url", url]))
}

/// The words of each line after the heading.
fn cells(table: &str) -> Vec<String> {
    table
        .lines()
        .skip(1)
        .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
        .collect()
}

async fn up_creates_the_table(t: &Test) -> Result<()> {
    t.sql(r#"DROP TABLE "keys""#).await?;
    at(&t.url, &["status"]).fails(2, "does not exist");
    at(&t.url, &["advance", "x", "5"]).fails(2, "does not exist");
    Outcome::of(program("key-table").arg("up").env("DATABASE_URL", &t.url)).succeeds();
    t.set_counter("kept", 5).await?;
    at(&t.url, &["up"]).succeeds();
    assert_eq!(t.counter("kept").await?, Some(5));
    Ok(())
}

async fn status_tells_well_from_unwell(t: &Test) -> Result<()> {
    tables!(t: narrow, wide);
    t.sql("INSERT INTO narrow VALUES (40)").await?;
    t.set_counter("narrow", 41).await?;
    t.set_counter("wide", 1).await?;
    t.keys.advance_to("a\n\x1b[2Jb", 9, &t.db).await?;
    let well = cells(&at(&t.url, &["status"]).succeeds());
    assert_eq!(
        well,
        [r"a\n\u{1b}[2Jb 9 no table 0.0% ok", "narrow 41 40 0.0% ok", "wide 1 no rows 0.0% ok"]
    );

    t.set_counter("narrow", 40).await?;
    assert_eq!(cells(&at(&t.url, &["status"]).fails(1, "behind"))[1], "narrow 40 40 0.0% behind");
    assert_eq!(t.counter("narrow").await?, Some(40), "it writes nothing");
    at(&t.url, &["status", "--max", "narrow=39", "--threshold", "100"]).fails(1, "exhausted");
    t.set_counter("narrow", 10).await?;
    at(&t.url, &["status", "--max", "narrow=39"]).succeeds();

    let limit = if t.backend == DbBackend::Sqlite { i64::MAX - 1 } else { i32::MAX.into() };
    t.set_counter("narrow", limit + 1).await?;
    let lines: Json =
        serde_json::from_str(&at(&t.url, &["status", "--json"]).fails(1, "exhausted"))?;
    let expected = json!({ "name": "narrow", "next_id": limit + 1, "tables": ["narrow"], "max_id": 40, "limit": limit, "percent_used": 100.0, "state": "nearly_exhausted" });
    assert_eq!(lines[1], expected);
    Ok(())
}

async fn status_of_a_shared_counter(t: &Test) -> Result<()> {
    tables!(t: narrow, wide);
    t.sql("INSERT INTO wide VALUES (70)").await?;
    t.set_counter("DB", 50).await?;
    at(&t.url, &["status", "--tables", "DB=narrow"]).succeeds();
    assert_eq!(
        cells(&at(&t.url, &["status", "--tables", "DB=narrow,wide"]).fails(1, "behind")),
        ["DB 50 70 0.0% behind"]
    );
    at(&t.url, &["status", "--tables", "DB=typo"]).fails(2, "no table \"typo\"");
    at(&t.url, &["status", "--tables", "typo=wide"]).fails(2, "unknown counter");
    Ok(())
}

async fn advance_moves_up_only(t: &Test) -> Result<()> {
    t.set_counter("orders", 50).await?;
    at(&t.url, &["advance", "orders", "900"]).succeeds();
    at(&t.url, &["advance", "orders", "899"]).fails(1, "only moves up");
    at(&t.url, &["advance", "orders", "-1"]).fails(2, "at least 1");
    at(&t.url, &["advance", "ordres", "1000"]).fails(2, "unknown counter");
    assert_eq!((t.counter("orders").await?, t.count("keys").await?), (Some(900), 1));
    at(&t.url, &["advance", "new", "7", "--create"]).succeeds();
    assert_eq!(t.counter("new").await?, Some(7));
    Ok(())
}

async fn the_layout_is_given_as_flags(t: &Test) -> Result<()> {
    let layout = ["--preset", "hibernate-pooled", "--table", "ids", "--value-column", "hi"];
    let run = |command: &[&str]| at(&t.url, &[&layout, command].concat()).succeeds();
    run(&["up"]);
    run(&["advance", "x", "100", "--create"]);
    assert_eq!(
        t.rows::<(String, i64)>("SELECT sequence_name, hi FROM ids").await?,
        [("x".into(), 148)]
    );
    assert_eq!(cells(&run(&["status"])), ["x 100 no table 0.0% ok"]);
    Ok(())
}

async fn what_cannot_be_read_exits_2(t: &Test) -> Result<()> {
    t.replace_key_table("(name VARCHAR(32) PRIMARY KEY, next_id BIGINT)").await?;
    t.sql(r#"INSERT INTO "keys" VALUES ('void', NULL)"#).await?;
    at(&t.url, &["status"]).fails(2, "NULL");
    at(&t.url, &["status", "--value-column", "typo"]).fails(2, "lacks the column");
    Ok(())
}

async fn a_reader_can_look_and_cannot_advance(t: &Test) -> Result<()> {
    t.set_counter("x", 5).await?;
    let url = t.user("hunter2", &[r#"SELECT ON "keys""#]).await?;
    at(&url, &["status"]).succeeds();
    at(&url, &["advance", "x", "9"]).fails(2, "grant");
    at(&url.replacen("://", "://nobody_", 1), &["status"]).fails(2, "could not connect");
    Ok(())
}

#[test]
fn a_wrong_url_gets_one_line_without_the_password() -> Result<()> {
    // A port of our own that never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0")?;
    let (address, folder) = (silent.local_addr()?, tempfile::tempdir()?);
    for (url, cause) in [
        (format!("postgres://app:hunter2@{address}/db"), "does not answer"),
        (format!("oracle://app:hunter2@{address}/db"), "must start with"),
        ("postgres://app:hunter2@127.0.0.1:port/db".into(), "malformed"),
        (format!("mysql://{address}/hunter2@db"), "percent-encode"),
        ("hunter2".into(), "malformed"),
        (format!("sqlite://{}/absent.sqlite", folder.path().display()), "unable to open"),
    ] {
        at(&url, &["status", "--timeout", "1"]).fails(2, cause);
    }
    Outcome::of(program("key-table").arg("status").current_dir(&folder)).fails(2, "DATABASE_URL");
    let help =
        Outcome::of(program("key-table").arg("--help").env("DATABASE_URL", "hunter2")).succeeds();
    assert!(!help.contains("hunter2"));
    Ok(())
}

/// Asserts that `status` finds the key of a table with these columns.
async fn status_finds_the_key(t: &Test, columns: &str) -> Result<()> {
    t.sql(&format!("CREATE TABLE wide ({columns}); INSERT INTO wide (id) VALUES (70)")).await?;
    t.set_counter("wide", 50).await?;
    assert_eq!(cells(&at(&t.url, &["status"]).fails(1, "behind")), ["wide 50 70 0.0% behind"]);
    Ok(())
}

async fn status_reads_a_key_of_type_long(t: &Test) -> Result<()> {
    status_finds_the_key(t, "id LONG PRIMARY KEY").await
}

async fn status_ignores_a_keys_included_columns(t: &Test) -> Result<()> {
    status_finds_the_key(t, "label TEXT, id BIGINT, PRIMARY KEY (id) INCLUDE (label)").await
}

async fn status_sees_through_a_domain(t: &Test) -> Result<()> {
    t.sql("CREATE DOMAIN small AS NUMERIC(3)").await?;
    t.replace_key_table("(name TEXT PRIMARY KEY, next_id small)").await?;
    t.set_counter("x", 990).await?;
    at(&t.url, &["status"]).fails(1, "exhausted");
    Ok(())
}

async fn status_warns_of_a_columns_own_ids(t: &Test) -> Result<()> {
    let (key, apart) = match t.backend {
        DbBackend::Postgres => ("BIGSERIAL PRIMARY KEY", "UPDATE keys SET next_id = 800000"),
        DbBackend::MySql => {
            ("BIGINT AUTO_INCREMENT PRIMARY KEY", "ALTER TABLE own AUTO_INCREMENT = 1000000")
        }
        _ => ("INTEGER PRIMARY KEY AUTOINCREMENT", "UPDATE sqlite_sequence SET seq = 1000000"),
    };
    t.sql(&format!("CREATE TABLE own (id {key}, n INT); INSERT INTO own (n) VALUES (1)")).await?;
    let status = || at(&t.url, &["status", "--max", "own=999999"]).succeeds();
    for (next_id, words) in [(2, "lies in the counter's range"), (40, "within 38 ids")] {
        t.set_counter("own", next_id).await?;
        assert!(status().contains(words), "{}", status());
    }
    let lines: Json = serde_json::from_str(&at(&t.url, &["status", "--json"]).succeeds())?;
    assert!(lines[0]["state"] == "ok" && lines[0]["warnings"][0].is_string(), "{lines}");
    t.sql(apart).await?;
    assert!(!status().contains("warning"), "{}", status());
    Ok(())
}

async fn status_reads_a_sequence_that_has_no_last_value(t: &Test) -> Result<()> {
    let (create, move_close) = match t.backend {
        DbBackend::Postgres => {
            ("CREATE TABLE own (id SERIAL PRIMARY KEY)", "ALTER SEQUENCE own_id_seq RESTART 799990")
        }
        _ => (
            "CREATE TABLE own (id INTEGER PRIMARY KEY AUTOINCREMENT);
             INSERT INTO sqlite_sequence VALUES ('own', NULL)",
            "UPDATE sqlite_sequence SET seq = 799989",
        ),
    };
    t.sql(create).await?;
    t.set_counter("own", 800_000).await?;
    let status = || at(&t.url, &["status"]).succeeds();
    assert!(!status().contains("warning"), "{}", status());
    t.sql(move_close).await?;
    assert!(status().contains("within 10 ids"), "{}", status());
    Ok(())
}
