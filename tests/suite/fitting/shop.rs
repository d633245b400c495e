//! The example `shop`, over HTTP.

use std::{process::Stdio, thread};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::harness::*;

run_on!(shared: two_shops_serve_one_database, a_client_can_make_no_slip_count, a_duplicate_is_409_and_a_bad_value_422);

struct Shop {
    url: String,
    _process: tokio::process::Child,
}

impl Shop {
    async fn start(t: &Test) -> Result<Self> {
        let mut command = tokio::process::Command::from(program("shop"));
        command.args([&t.url, "127.0.0.1:0"]).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut process = command.kill_on_drop(true).spawn()?;
        let line =
            BufReader::new(process.stdout.take().unwrap()).lines().next_line().await?.unwrap();
        Ok(Self { url: line.replace("listening on ", ""), _process: process })
    }

    /// Sends a request such as `GET /1/orders/5`, and gives the status and the body.
    fn send(&self, request: &str, body: Json) -> (u16, Json) {
        let (method, path) = request.split_once(' ').unwrap();
        let http = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build();
        let request =
            ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        let request = request.header("content-type", "application/json");
        let response = match body {
            Json::Null => http.new_agent().run(request.body(()).unwrap()),
            body => http.new_agent().run(request.body(body.to_string()).unwrap()),
        };
        let (head, body) = response.unwrap().into_parts();
        (head.status.as_u16(), serde_json::from_reader(body.into_reader()).unwrap_or_default())
    }

    fn ok(&self, request: &str, body: Json) -> Json {
        let (status, answer) = self.send(request, body);
        assert_eq!(status, 200, "{request}");
        answer
    }

    /// An order with a customer and a tag of its own, and three lines.
    fn order(&self, tenant: i64, name: &str) -> Json {
        let [customer, tag] = ["customers", "tags"]
            .map(|it| self.ok(&format!("POST /{tenant}/{it}"), json!(name))["id"].clone());
        let lines = vec![json!({ "item": name, "quantity": 2 }); 3];
        self.ok(
            &format!("POST /{tenant}/orders"),
            json!({ "customer": customer, "tags": [tag], "lines": lines }),
        )
    }
}

fn with(order: &Json, field: &str, value: Json) -> Json {
    let mut order = order.clone();
    order[field] = value;
    order
}

async fn two_shops_serve_one_database(t: &Test) -> Result<()> {
    let shops = [Shop::start(t).await?, Shop::start(t).await?];
    let client = |number: usize| {
        let (here, there) = (&shops[number % 2], &shops[1 - number % 2]);
        for round in 0..10 {
            let created = here.order(1, &format!("{number}.{round}"));
            let (path, kept) = (format!("/1/orders/{}", created["id"]), &created["lines"][1]["id"]);
            assert_eq!(created["status"], "open");
            assert_eq!(there.ok(&format!("GET {path}"), Json::Null), created);

            let form =
                with(&created, "lines", json!([{ "id": kept, "item": "kept" }, { "item": "new" }]));
            let edited = there.ok(&format!("PUT {path}"), form.clone());
            let line = |item| {
                edited["lines"].as_array().unwrap().iter().find(|it| it["item"] == item).unwrap()
            };
            assert_eq!((&line("kept")["id"], &edited["revision"]), (kept, &json!(2)));
            assert_eq!([&line("kept")["quantity"], &line("new")["quantity"]], [2, 1]);
            assert_eq!(there.send(&format!("PUT {path}"), form).0, 409);
            assert_eq!(here.ok(&format!("GET {path}"), Json::Null), edited);

            if round % 2 == 0 {
                let delete = format!("DELETE {path}?revision=2");
                assert_eq!([here, there].map(|shop| shop.send(&delete, Json::Null).0), [204, 404]);
            }
        }
    };
    thread::scope(|scope| (0..8).for_each(|number| drop(scope.spawn(move || client(number)))));
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM shop_line GROUP BY order_id").await?, [2; 40]);
    Ok(())
}

async fn a_client_can_make_no_slip_count(t: &Test) -> Result<()> {
    let shop = Shop::start(t).await?;
    let orders = [(1, "ours"), (1, "sibling"), (2, "theirs")]
        .map(|(tenant, name)| (tenant, shop.order(tenant, name)));
    let [(_, ours), (_, sibling), (_, theirs)] = &orders;
    let [own, foreign] = [ours, theirs].map(|order| format!("/1/orders/{}", order["id"]));
    shop.ok(&format!("POST {own}/payments"), json!(250));

    for (request, body, status) in [
        (format!("PUT {own}"), with(ours, "lines", sibling["lines"].clone()), 404),
        (format!("PUT {own}"), with(ours, "lines", theirs["lines"].clone()), 404),
        (format!("PUT {own}"), with(ours, "customer", theirs["customer"].clone()), 404),
        (format!("PUT {own}"), with(ours, "tags", theirs["tags"].clone()), 404),
        (format!("PUT {own}"), with(ours, "revision", Json::Null), 422),
        (format!("PUT {foreign}"), with(ours, "lines", json!([])), 404),
        ("POST /1/orders".into(), theirs.clone(), 404),
        (format!("POST {own}/lines"), theirs["lines"][0].clone(), 404),
        (format!("POST {foreign}/lines"), json!({ "item": "planted" }), 404),
        (format!("POST {foreign}/payments"), json!(1), 404),
        (format!("DELETE {foreign}?revision=1"), Json::Null, 404),
        (format!("DELETE {own}"), Json::Null, 400),
        (format!("DELETE {own}?revision=1"), Json::Null, 409),
    ] {
        assert_eq!(shop.send(&request, body.clone()).0, status, "{request} {body}");
    }
    for (tenant, order) in &orders {
        assert_eq!(&shop.ok(&format!("GET /{tenant}/orders/{}", order["id"]), Json::Null), order);
    }

    shop.ok(&format!("POST {own}/lines"), json!({ "item": "by itself" }));
    assert_eq!(shop.send(&format!("PUT {own}"), ours.clone()).0, 409);
    assert_eq!([t.count("shop_line").await?, t.count("shop_payment").await?], [10, 1]);
    Ok(())
}

async fn a_duplicate_is_409_and_a_bad_value_422(t: &Test) -> Result<()> {
    let shop = Shop::start(t).await?;
    let order = shop.order(1, "rush");
    assert_eq!(
        [1, 2].map(|tenant| shop.send(&format!("POST /{tenant}/tags"), json!("rush")).0),
        [409, 200]
    );
    let form = with(&order, "lines", json!([{ "item": "tea", "quantity": 0 }]));
    assert_eq!(shop.send(&format!("PUT /1/orders/{}", order["id"]), form).0, 422);
    Ok(())
}
