//! Feeds of products with two tags each, in chunks.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use sea_orm::{ActiveValue::Set, TransactionTrait, entity::prelude::*, sea_query::OnConflict};
use sea_orm_key_table::prelude::*;

use crate::{
    measure::{Report, Target, take_turns},
    products::{Day, Record, TABLES, check, product, product_tag, tag},
    site::{ROWS_PER_STATEMENT, Site, among, insert_many, select_all},
};

const PRODUCTS: usize = 100_000;
const CHUNK: usize = 5000;

#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    /// `merge_all` and `save`.
    Graph,
    SkippingGraph,
    Import,
    /// With one more record in 200, which fails a `CHECK`.
    ImportWithBadRecords,
    ByHand,
}

/// Every second product is stored already, with its links, and gets another name and price.
pub async fn compare_busy(site: &Site, report: &mut Report) -> Result<()> {
    let turn = async |way| busy_turn(way, PRODUCTS, site).await;
    let [graph, by_hand] = take_turns(report.few_rounds(), [Way::Graph, Way::ByHand], turn).await?;
    let work = format!("A feed of 100,000 products, {}", site.engine);
    report.times(
        &work,
        "look-ups and `insert_many`, ids known",
        &graph,
        &by_hand,
        Target::AtMost(1.2),
    );
    Ok(())
}

/// A smaller busy feed, by `import`.
pub async fn compare_import(site: &Site, report: &mut Report) -> Result<()> {
    let turn = async |way| busy_turn(way, 10_000, site).await;
    let ways = [Way::Import, Way::Graph, Way::ImportWithBadRecords];
    let [clean, graph, bad] = take_turns(report.rounds, ways, turn).await?;
    let work = format!("`import` of 10,000 products, {}", site.engine);
    report.times(&work, "`merge_all` and `save`", &clean, &graph, Target::AtMost(1.05));
    let work = format!("`import` with a bad record in 200, {}", site.engine);
    report.times(&work, "the same with none", &bad, &clean, Target::AtMost(3.0));
    Ok(())
}

async fn busy_turn(way: Way, products: usize, site: &Site) -> Result<f64> {
    let last_id = store(products, Day::Busy, site).await?;
    let time = import(way, products, Day::Busy, last_id, site).await?;
    site.clear(&TABLES).await?;
    Ok(time)
}

/// Every product is stored already, and one in a hundred differs.
pub async fn compare_quiet(site: &Site, report: &mut Report) -> Result<()> {
    let last_id = store(PRODUCTS, Day::Quiet, site).await?;
    let turn = async |way| {
        let time = import(way, PRODUCTS, Day::Quiet, last_id, site).await?;
        let (mut undo, changed) = (ByHand::default(), (0..PRODUCTS).step_by(100));
        in_chunks(changed, Day::Yesterday, async |chunk| undo.import(chunk, &site.db).await)
            .await?;
        Ok(time)
    };
    let ways = [Way::SkippingGraph, Way::Graph, Way::ByHand];
    let [skipping, writing, by_hand] = take_turns(report.few_rounds(), ways, turn).await?;
    let work = format!("A feed in which 1% differs, {}", site.engine);
    report.times(&work, "the same without `skip_unchanged`", &skipping, &writing, Target::None);
    report.times(&work, "a diff by hand", &skipping, &by_hand, Target::AtMost(1.4));
    site.clear(&TABLES).await
}

/// Imports a day's feed, checks the tables, and gives the seconds that the import took.
async fn import(way: Way, products: usize, day: Day, last_id: i64, site: &Site) -> Result<f64> {
    let time = match way {
        Way::ByHand => {
            let mut importer = ByHand { last_id, diffs: matches!(day, Day::Quiet) };
            in_chunks(0..products, day, async |chunk| importer.import(chunk, &site.db).await)
                .await?
        }
        _ => by_graph(products, day, way, site).await?,
    };
    check(products, day, site).await?;
    Ok(time.as_secs_f64())
}

/// Stores the products that the feed of `day` finds, and gives the highest id.
pub async fn store(products: usize, day: Day, site: &Site) -> Result<i64> {
    let numbers = (0..products).step_by(if let Day::Busy = day { 2 } else { 1 });
    let mut importer = ByHand::default();
    in_chunks(numbers, Day::Yesterday, async |chunk| importer.import(chunk, &site.db).await)
        .await?;
    site.analyze(&TABLES).await?;
    Ok(importer.last_id)
}

pub async fn by_graph(products: usize, day: Day, way: Way, site: &Site) -> Result<Duration> {
    let mut graph = Graph::new();
    graph.upsert_by::<product::Entity>([product::Column::Sku]);
    graph.reuse_by::<tag::Entity>([tag::Column::Name]);
    if way == Way::SkippingGraph {
        graph.skip_unchanged();
    }
    let model = |Record { sku, name, cents, tags }| {
        let product = product::ActiveModel::builder().set_sku(sku).set_name(name).set_cents(cents);
        let tags = tags.map(|name| tag::ActiveModel::builder().set_name(name));
        tags.into_iter().fold(product, |product, tag| product.add_tag(tag))
    };
    let mut random = fastrand::Rng::with_seed(1);
    let importing = in_chunks(0..products, day, async |mut chunk| {
        if let Way::Graph | Way::SkippingGraph = way {
            graph.merge_all(chunk.into_iter().map(model), &site.db).await?;
            graph.save(&site.db).await?;
            graph.clear();
            return Ok(());
        }
        let bad = if way == Way::ImportWithBadRecords { chunk.len() / 200 } else { 0 };
        for number in 0..bad {
            let record =
                Record { sku: format!("bad {number}"), cents: -1, ..Record::new(number, day) };
            chunk.insert(random.usize(..chunk.len()), record);
        }
        let imported = graph.import(chunk.into_iter().map(model), &site.db).await?;
        ensure!(imported.records().iter().filter(|it| it.is_err()).count() == bad);
        Ok(())
    });
    site.keys.scope(importing).await
}

/// Hands the records to `import`, and gives the time that it took.
async fn in_chunks(
    mut numbers: impl ExactSizeIterator<Item = usize>,
    day: Day,
    mut import: impl AsyncFnMut(Vec<Record>) -> Result<()>,
) -> Result<Duration> {
    let mut time = Duration::ZERO;
    while numbers.len() > 0 {
        let chunk = numbers.by_ref().take(CHUNK).map(|number| Record::new(number, day)).collect();
        let started = Instant::now();
        import(chunk).await?;
        time += started.elapsed();
    }
    Ok(time)
}

/// Its new ids cost nothing. Like a graph, it looks up the tags in each chunk, and writes in key order.
#[derive(Default)]
struct ByHand {
    last_id: i64,
    /// Whether it reads the stored values, and writes only the products that differ.
    diffs: bool,
}

impl ByHand {
    async fn import(&mut self, chunk: Vec<Record>, db: &DatabaseConnection) -> Result<()> {
        let db = db.begin().await?;
        let tag_ids = self.find_or_create_tags(&chunk, &db).await?;
        let skus = chunk.iter().map(|record| record.sku.clone()).collect();
        let (mut stored, mut values) = (HashMap::new(), HashMap::<i64, (String, i32)>::new());
        if self.diffs {
            let lookup = among("SELECT sku, id, name, cents FROM product WHERE sku", skus, &db);
            for (sku, id, name, cents) in select_all::<(String, i64, _, _)>(lookup, &db).await? {
                stored.insert(sku, id);
                values.insert(id, (name, cents));
            }
        } else {
            let lookup = among("SELECT sku, id FROM product WHERE sku", skus, &db);
            stored.extend(select_all::<(String, i64)>(lookup, &db).await?);
        }
        let head = "SELECT product_id, tag_id FROM product_tag WHERE product_id";
        let linked = select_all(among(head, stored.values().copied().collect(), &db), &db);
        let linked: HashSet<(i64, i64)> = linked.await?.into_iter().collect();

        let (mut products, mut links) = (Vec::new(), Vec::new());
        for Record { sku, name, cents, tags } in chunk {
            let id = stored.get(&sku).copied().unwrap_or_else(|| self.next_id());
            for tag in tags.map(|name| tag_ids[&name]) {
                if !linked.contains(&(id, tag)) {
                    links.push(product_tag::ActiveModel { product_id: Set(id), tag_id: Set(tag) });
                }
            }
            if values.get(&id).is_some_and(|old| old.0 == name && old.1 == cents) {
                continue;
            }
            let (id, sku, name, cents) = (Set(id), Set(sku), Set(name), Set(cents));
            products.push(product::ActiveModel { id, sku, name, cents });
        }
        products.sort_unstable_by_key(|product| *product.id.as_ref());
        // An upsert writes the new and the stored products in one pass.
        let mut update = OnConflict::column(product::Column::Id);
        update.update_columns([product::Column::Name, product::Column::Cents]);
        let mut products = products.into_iter();
        while products.len() > 0 {
            let insert = product::Entity::insert_many(products.by_ref().take(ROWS_PER_STATEMENT));
            insert.on_conflict(update.clone()).exec_without_returning(&db).await?;
        }
        insert_many(links, &db).await?;
        Ok(db.commit().await?)
    }

    async fn find_or_create_tags(
        &mut self,
        chunk: &[Record],
        db: &impl ConnectionTrait,
    ) -> Result<HashMap<String, i64>> {
        let names: HashSet<_> = chunk.iter().flat_map(|record| &record.tags).collect();
        let lookup = among(
            "SELECT name, id FROM tag WHERE name",
            names.iter().copied().cloned().collect(),
            db,
        );
        let (mut ids, mut new) =
            (HashMap::from_iter(select_all::<(String, i64)>(lookup, db).await?), Vec::new());
        for name in names {
            if !ids.contains_key(name) {
                let id = self.next_id();
                ids.insert(name.clone(), id);
                new.push(tag::ActiveModel { id: Set(id), name: Set(name.clone()) });
            }
        }
        insert_many(new, db).await?;
        Ok(ids)
    }

    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}
