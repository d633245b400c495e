//! Feeds of products with two tags each, in chunks.

use std::{
    collections::{HashMap, HashSet},
    time::{Duration, Instant},
};

use anyhow::Result;
use sea_orm::{
    ActiveValue::Set, DbBackend, TransactionTrait, entity::prelude::*, sea_query::OnConflict,
};
use sea_orm_key_table::prelude::*;

use crate::{
    measure::{Report, Target, take_turns},
    products::{Day, Record, TABLES, check, product, product_tag, tag},
    site::{ROWS_PER_STATEMENT, Site, among, insert_many, select_all},
};

pub const PRODUCTS: usize = 100_000;
const CHUNK: usize = 5000;

#[derive(Clone, Copy)]
enum Way {
    Graph,
    SkippingGraph,
    ByHand,
}

/// Every second product is stored already, with its links, and gets another name and price.
pub async fn compare_busy(site: &Site, report: &mut Report) -> Result<()> {
    let turn = async |way| {
        let last_id = store(PRODUCTS, Day::Busy, site).await?;
        let time = import(way, Day::Busy, last_id, site).await?;
        site.clear(&TABLES).await?;
        Ok(time)
    };
    let [graph, by_hand] = take_turns(report.few_rounds(), [Way::Graph, Way::ByHand], turn).await?;
    let work = format!("A feed of 100,000 products, {}", site.engine);
    report.times(
        &work,
        "look-ups and `insert_many`, ids known",
        &graph,
        &by_hand,
        Target::AtMost(1.3),
    );
    Ok(())
}

/// Every product is stored already, and one in a hundred differs.
pub async fn compare_quiet(site: &Site, report: &mut Report) -> Result<()> {
    let last_id = store(PRODUCTS, Day::Quiet, site).await?;
    let turn = async |way| {
        let time = import(way, Day::Quiet, last_id, site).await?;
        let (mut undo, changed) = (ByHand::default(), (0..PRODUCTS).step_by(100));
        in_chunks(changed, Day::Yesterday, async |chunk| undo.import(chunk, &site.db).await)
            .await?;
        Ok(time)
    };
    let ways = [Way::SkippingGraph, Way::Graph, Way::ByHand];
    let [skipping, writing, by_hand] = take_turns(report.few_rounds(), ways, turn).await?;
    let work = format!("A feed in which 1% differs, {}", site.engine);
    let most = if site.backend() == DbBackend::Sqlite { 1.0 } else { 0.6 };
    report.times(
        &work,
        "the same without `skip_unchanged`",
        &skipping,
        &writing,
        Target::AtMost(most),
    );
    report.times(&work, "a diff by hand", &skipping, &by_hand, Target::AtMost(1.3));
    site.clear(&TABLES).await
}

/// Imports a day's feed, checks the tables, and gives the seconds that the import took.
async fn import(way: Way, day: Day, last_id: i64, site: &Site) -> Result<f64> {
    let time = match way {
        Way::Graph => by_graph(PRODUCTS, day, false, site).await?,
        Way::SkippingGraph => by_graph(PRODUCTS, day, true, site).await?,
        Way::ByHand => {
            let mut importer =
                ByHand { last_id, diffs: matches!(day, Day::Quiet), tags: HashMap::new() };
            in_chunks(0..PRODUCTS, day, async |chunk| importer.import(chunk, &site.db).await)
                .await?
        }
    };
    check(PRODUCTS, day, site).await?;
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

pub async fn by_graph(products: usize, day: Day, skips: bool, site: &Site) -> Result<Duration> {
    let mut graph = Graph::new();
    graph.upsert_by::<product::Entity>([product::Column::Sku]);
    graph.reuse_by::<tag::Entity>([tag::Column::Name]);
    if skips {
        graph.skip_unchanged();
    }
    let model = |Record { sku, name, cents, tags }| {
        let product = product::ActiveModel::builder().set_sku(sku).set_name(name).set_cents(cents);
        let tags = tags.map(|name| tag::ActiveModel::builder().set_name(name));
        tags.into_iter().fold(product, |product, tag| product.add_tag(tag))
    };
    let importing = in_chunks(0..products, day, async |chunk| {
        graph.merge_all(chunk.into_iter().map(model), &site.db).await?;
        graph.save(&site.db).await?;
        graph.clear();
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

/// It keeps the tags' ids from chunk to chunk, and its new ids cost nothing.
#[derive(Default)]
struct ByHand {
    last_id: i64,
    /// Whether it reads the stored values, and writes only the products that differ.
    diffs: bool,
    tags: HashMap<String, i64>,
}

impl ByHand {
    async fn import(&mut self, chunk: Vec<Record>, db: &DatabaseConnection) -> Result<()> {
        let db = db.begin().await?;
        self.find_or_create_tags(&chunk, &db).await?;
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
            for tag in tags.map(|name| self.tags[&name]) {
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
    ) -> Result<()> {
        let names = chunk.iter().flat_map(|record| &record.tags);
        let unknown: HashSet<_> = names.filter(|name| !self.tags.contains_key(*name)).collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let names = unknown.iter().copied().cloned().collect();
        let lookup = among("SELECT name, id FROM tag WHERE name", names, db);
        self.tags.extend(select_all::<(String, i64)>(lookup, db).await?);
        let mut new = Vec::new();
        for name in unknown {
            if !self.tags.contains_key(name) {
                let id = self.next_id();
                self.tags.insert(name.clone(), id);
                new.push(tag::ActiveModel { id: Set(id), name: Set(name.clone()) });
            }
        }
        insert_many(new, db).await
    }

    fn next_id(&mut self) -> i64 {
        self.last_id += 1;
        self.last_id
    }
}
