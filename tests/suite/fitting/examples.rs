//! The examples, as processes.

use std::{process::Stdio, thread};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

run_on!(shared: two_shops_serve_one_database, two_imports_store_each_natural_key_once, the_import_names_the_refused_line, a_dry_run_shows_what_the_import_then_does, chinook_adds_a_copy_each_time_and_refuses_a_bad_file);

fn output_of(example: &str) -> String {
    let output = program(example).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn quickstart_and_nested_run_as_they_are() {
    let quickstart = output_of("quickstart");
    for text in [
        "with 0 rows",
        "order 1 has the lines [1000, 1001, 1002]",
        "4 rows in 2 statements",
        "line 1002 of order 1",
    ] {
        assert!(quickstart.contains(text), "{quickstart}");
    }
    assert!(output_of("nested").contains("7 rows in 5 statements"));
}

async fn two_shops_serve_one_database(t: &Test) -> Result<()> {
    let mut shops = Vec::new();
    for _ in 0..2 {
        let mut command = tokio::process::Command::from(program("shop"));
        let mut shop = command
            .args([&t.url, "127.0.0.1:0"])
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let line = BufReader::new(shop.stdout.take().unwrap()).lines().next_line().await?.unwrap();
        shops.push((line.replace("listening on ", "") + "/1/orders", shop));
    }
    let http = ureq::Agent::from(
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build(),
    );
    let body = |response: ureq::http::Response<ureq::Body>| {
        serde_json::from_reader::<_, Json>(response.into_body().into_reader()).unwrap()
    };
    let customer = |number: usize| {
        for round in 0..10 {
            let name = format!("customer {number}.{round}");
            let order = json!({ "customer": name, "lines": vec![json!({ "item": name, "quantity": 2 }); 3] });
            let created = body(
                http.post(&shops[number % 2].0)
                    .content_type("application/json")
                    .send(order.to_string())
                    .unwrap(),
            );
            let [here, there] = [number % 2, 1 - number % 2]
                .map(|shop| format!("{}/{}", shops[shop].0, created["id"]));
            assert_eq!([&created["status"], &created["lines"][2]["item"]], ["open", &name]);
            assert_eq!(body(http.get(&there).call().unwrap()), created);

            let put_at = |url: &str, lines: Json| {
                let order = json!({ "revision": 1, "customer": "edited", "lines": lines });
                http.put(url).content_type("application/json").send(order.to_string()).unwrap()
            };
            let put = |lines| put_at(&there, lines);
            assert_eq!(put(json!([{ "id": -1, "item": "not its own" }])).status(), 404);
            let foreign = there.replace("/1/orders", "/2/orders");
            assert_eq!(put_at(&foreign, json!([])).status(), 404);
            assert_eq!(http.delete(&foreign).call().unwrap().status(), 404);
            let kept = &created["lines"][1]["id"];
            let edited = body(put(json!([{ "id": kept, "item": "kept" }, { "item": "new" }])));
            let line = |item| {
                edited["lines"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .find(|line| line["item"] == item)
                    .unwrap()
            };
            assert_eq!((&line("kept")["id"], &edited["customer"]), (kept, &json!("edited")));
            assert_eq!([&line("kept")["quantity"], &line("new")["quantity"]], [2, 1]);
            assert_eq!((put(json!([])).status().as_u16(), &edited["revision"]), (409, &json!(2)));
            assert_eq!(body(http.get(&here).call().unwrap()), edited);

            if round % 2 == 0 {
                assert_eq!(http.delete(&here).call().unwrap().status(), 204);
                assert_eq!(http.delete(&there).call().unwrap().status(), 404);
            }
        }
    };
    thread::scope(|scope| (0..8).for_each(|number| drop(scope.spawn(move || customer(number)))));
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM shop_line GROUP BY order_id").await?, [2; 40]);
    Ok(())
}

/// The example `import`, on a feed of these records.
fn import(t: &Test, name: &str, records: &str) -> Result<std::process::Command> {
    let path = t.folder.path().join(name);
    std::fs::write(&path, format!("sku,name,cents,category,tags\n{records}"))?;
    let mut command = program("import");
    command.arg(path).args(["--chunk", "100"]).env("DATABASE_URL", &t.url);
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

async fn two_imports_store_each_natural_key_once(t: &Test) -> Result<()> {
    // This creates the tables.
    assert!(import(t, "empty", "")?.output()?.status.success());
    // The feeds have every second record in common, so they meet in each chunk.
    let feed = |own: &str| -> String {
        let record = |n: usize| {
            let sku = format!("{}{n}", if n.is_multiple_of(2) { "both" } else { own });
            format!("{sku},from {own},{n},c{},t{}|u{}\n", n / 50, n / 30, n % 3)
        };
        (0..1500).map(record).collect()
    };
    let processes = [import(t, "a", &feed("a"))?.spawn()?, import(t, "b", &feed("b"))?.spawn()?];
    for process in processes {
        let output = process.wait_with_output()?;
        assert!(output.status.success(), "{output:?}");
        println!("{}", String::from_utf8(output.stdout)?);
    }
    for (table, count) in [("product", 2250), ("category", 30), ("tag", 53), ("product_tag", 4500)]
    {
        assert_eq!(t.count(table).await?, count, "{table}");
    }
    let again = String::from_utf8(import(t, "a", &feed("a"))?.output()?.stdout)?;
    assert!(again.starts_with("1500 records: 0 rows inserted"), "{again}");
    Ok(())
}

async fn the_import_names_the_refused_line(t: &Test) -> Result<()> {
    let good: String = (0..150).map(|n| format!("p{n},name,1,c,t\n")).collect();
    for (bad, message) in [
        ("two,\"lines\nlong\",1,c,\nbad,name,-1,c,t", "line 154 is refused"),
        ("p149,another name,1,c,t", "line 152 is refused"),
        ("bad,name,dear,c,t", "line: 152"),
    ] {
        let output = import(t, "bad", &format!("{good}{bad}\nlast,name,1,c,t\n"))?.output()?;
        let stderr = String::from_utf8(output.stderr)?;
        assert!(!output.status.success() && stderr.contains(message), "{stderr}");
        assert_eq!(t.count("product").await?, 100);
    }
    Ok(())
}

async fn a_dry_run_shows_what_the_import_then_does(t: &Test) -> Result<()> {
    let feed: String = (0..150).map(|n| format!("p{n},name,1,c,t\n")).collect();
    assert!(import(t, "old", &feed)?.output()?.status.success());
    // The new tag comes in both chunks.
    let feed = feed.replace("p7,name,1,c,t", "p7,name,2,c,u") + "new,name,1,c,u\n";
    let totals = "151 records: 4 rows inserted, 1 updated, 1 deleted and 149 left unchanged";
    let rows = "SELECT sku, cents, tag.name FROM product JOIN product_tag ON product.id = product_id \
                JOIN tag ON tag.id = tag_id ORDER BY sku";
    let before = t.rows::<(String, i32, String)>(rows).await?;

    let shown = String::from_utf8(import(t, "new", &feed)?.arg("--dry-run").output()?.stdout)?;
    for text in
        ["line 9, p7: Update product: cents 1 -> 2\n", "line 152, new: Insert product:", totals]
    {
        assert!(shown.contains(text) && shown.lines().count() == 8, "{shown}");
    }
    let refused =
        import(t, "bad", &format!("{feed}bad,name,-1,c,t\n"))?.arg("--dry-run").output()?;
    assert!(String::from_utf8(refused.stderr)?.contains("line 153 would be refused"));
    assert_eq!((t.rows(rows).await?, t.count("tag").await?), (before, 1));

    let done = String::from_utf8(import(t, "new", &feed)?.output()?.stdout)?;
    assert!(done.starts_with(totals), "{done}");
    assert_eq!(t.count("product").await?, 151);
    Ok(())
}

#[test]
fn the_import_needs_no_file_and_no_server() {
    let folder = tempfile::tempdir().unwrap();
    let output = program("import").current_dir(&folder).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(stdout.starts_with("20000 records: 60057 rows inserted"), "{stdout}");
}

/// A made-up file in Chinook's format. `.ci/run` imports the real one.
async fn chinook_adds_a_copy_each_time_and_refuses_a_bad_file(t: &Test) -> Result<()> {
    let employee = |id, boss: Option<i32>| json!({ "EmployeeId": id, "LastName": "L", "FirstName": "F", "ReportsTo": boss });
    let good = json!({
        "Genre": [], "MediaType": [{ "MediaTypeId": 4 }], "Artist": [{ "ArtistId": 7, "Name": "乐队" }],
        "Album": [{ "AlbumId": 3, "Title": "T", "ArtistId": 7 }],
        "Track": [{ "TrackId": 9, "Name": "N", "AlbumId": 3, "MediaTypeId": 4, "Milliseconds": 1, "UnitPrice": 0.99 }],
        "Employee": [employee(1, Some(2)), employee(2, None)],
        "Customer": [{ "CustomerId": 5, "FirstName": "F", "LastName": "L", "Email": "E" }],
        "Invoice": [{ "InvoiceId": 6, "CustomerId": 5, "InvoiceDate": "2021-01-01T00:00:00", "Total": 1.98 }],
        "InvoiceLine": [{ "InvoiceLineId": 8, "InvoiceId": 6, "TrackId": 9, "UnitPrice": 0.99, "Quantity": 2 }],
        "Playlist": [{ "PlaylistId": 2 }], "PlaylistTrack": [{ "PlaylistId": 2, "TrackId": 9 }],
    })
    .to_string();
    let import = |text: &str| {
        let path = t.folder.path().join("chinook.json");
        std::fs::write(&path, text).unwrap();
        let output = program("chinook").arg(path).arg(&t.url).output().unwrap();
        (
            output.status.success(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    for (text, succeeds, message) in [
        (&*good, true, "乐队 1.98"),
        (&good[..100], false, "not Chinook's JSON"),
        (
            &good.replace("\"ReportsTo\":2", "\"ReportsTo\":3"),
            false,
            "dangling reference: employee.reports_to",
        ),
        (&good, true, "Imported 11 rows"),
    ] {
        let (has_succeeded, output) = import(text);
        assert!(has_succeeded == succeeds && output.contains(message), "{output}");
    }
    assert_eq!(
        t.rows::<i64>(
            "SELECT COUNT(DISTINCT artist_id) FROM album JOIN track ON album.id = album_id"
        )
        .await?,
        [2]
    );
    Ok(())
}
