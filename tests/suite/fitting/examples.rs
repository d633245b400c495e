//! The examples, as processes.

use std::process::Stdio;

use serde_json::json;

use crate::harness::*;

run_on!(shared: two_imports_store_each_natural_key_once, the_import_names_each_refused_line_and_goes_on, the_import_reads_what_a_spreadsheet_saves, a_dry_run_shows_what_the_import_then_does, chinook_adds_a_copy_each_time_and_refuses_a_bad_file);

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

async fn the_import_names_each_refused_line_and_goes_on(t: &Test) -> Result<()> {
    let good: String = (0..150).map(|n| format!("p{n},name,1,c,t\n")).collect();
    let bad = "two,\"lines\nlong\",1,c,\n\nbad,name,-1,c,t\np149,later,1,c,t\nbad,name,dear,c,t\n\
               a,comma, unquoted,1,c,t\nlast,name,1,c,t\n,nameless,1,c,t";
    for ending in ["\n", "\r\n"] {
        let output = import(t, "bad", "")?;
        let text = format!("sku,name,cents,category,tags\n{good}{bad}").replace('\n', ending);
        std::fs::write(t.folder.path().join("bad"), text)?;
        let output = { output }.output()?;
        let stderr = String::from_utf8(output.stderr)?;
        assert_eq!((output.status.code(), stderr.lines().count()), (Some(1), 4), "{stderr}");
        for message in [
            "line 155 is refused: could not insert",
            "line 157 is refused: `cents`",
            "line 158 is refused: it has 6 columns",
            "line 160 is refused: it has no `sku`",
        ] {
            assert!(stderr.contains(message), "{stderr}");
        }
        assert_eq!(t.count("product").await?, 152);
        assert_eq!(
            t.rows::<String>("SELECT name FROM product WHERE sku = 'p149'").await?,
            ["later"]
        );
    }
    Ok(())
}

async fn the_import_reads_what_a_spreadsheet_saves(t: &Test) -> Result<()> {
    let mut command = import(t, "sheet", "")?;
    let text = "\u{feff}SKU; Name ;Cents;Category;TAGS\r\n;;;;\r\n a ;Thé, vert; 5 ;c;t | u\r\n\r\n;;;;\r\n";
    std::fs::write(t.folder.path().join("sheet"), text)?;
    let output = command.output()?;
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr)?.contains("--separator"));
    assert!(command.args(["--separator", ";"]).output()?.status.success());
    let stored = t.rows::<(String, String, i32)>("SELECT sku, name, cents FROM product").await?;
    assert_eq!(stored, [("a".into(), "Thé, vert".into(), 5)]);
    assert_eq!(t.rows::<String>("SELECT name FROM tag ORDER BY name").await?, ["t", "u"]);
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
    assert!(String::from_utf8(refused.stderr)?.contains("line 153 is refused"));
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
