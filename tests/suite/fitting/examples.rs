//! The examples, as processes.

use std::{process::Stdio, thread};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

run_on!(shared: two_shops_serve_one_database, chinook_adds_a_copy_each_time_and_refuses_a_bad_file);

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
        shops.push((line.replace("listening on ", "") + "/orders", shop));
    }
    let http = ureq::Agent::from(ureq::Agent::config_builder().proxy(None).build());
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
            let shown = body(
                http.get(format!("{}/{}", shops[1 - number % 2].0, created["id"])).call().unwrap(),
            );
            assert_eq!([&shown["customer"], &shown["lines"][2]["item"]], [&name; 2]);
            assert_eq!(shown["lines"][2]["id"], created["line_ids"][2]);
        }
    };
    thread::scope(|scope| (0..8).for_each(|number| drop(scope.spawn(move || customer(number)))));
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM shop_line GROUP BY order_id").await?, [3; 80]);
    Ok(())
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
