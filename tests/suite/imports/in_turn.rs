//! An import of random records, beside a merge and a save of each in turn.

use std::collections::BTreeSet;

use fastrand::Rng;
use sea_orm_key_table::{Change, Violation};

use crate::harness::*;

entity! {
    #[key_table(custom_hooks, tenant(tenant_id), version(revision))]
    article "article" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i32,
        pub revision: i32,
        pub sku: String,
        #[sea_orm(unique)]
        pub barcode: Option<i32>,
        #[sea_orm(extra = "CHECK (cents >= 0)")]
        pub cents: i32,
        pub mark_id: Option<i64>,
        #[sea_orm(has_many)]
        pub sizes: HasMany<super::size::Entity>,
        #[sea_orm(has_many, via = "article_mark")]
        pub marks: HasMany<super::mark::Entity>,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_save<C: ConnectionTrait>(self, _: &C, _: bool) -> Result<Self, DbErr> {
            match self.cents {
                sea_orm::Set(13) => Err(DbErr::Custom("unlucky".into())),
                _ => Ok(self),
            }
        }
    }
}

entity! {
    #[key_table(fixed(article_id))]
    size "size" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub article_id: i64,
        pub place: i32,
        #[sea_orm(extra = "CHECK (stock >= 0)")]
        pub stock: i32,
        #[sea_orm(belongs_to, from = "article_id", to = "id")]
        pub article: BelongsTo<super::article::Entity>,
    }
}

entity! {
    #[key_table(tenant(tenant_id))]
    mark "mark" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i32,
        pub name: String,
        pub shade: i32,
    }
}

entity! {
    #[key_table(assign = false)]
    article_mark "article_mark" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub article_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub mark_id: i64,
        #[sea_orm(belongs_to, from = "article_id", to = "id")]
        pub article: BelongsTo<super::article::Entity>,
        #[sea_orm(belongs_to, from = "mark_id", to = "id")]
        pub mark: BelongsTo<super::mark::Entity>,
    }
}

run_on!(shared: an_import_does_what_saves_in_turn_do);

/// The stored ids are negative, so no counter gives them again.
const RESET: &str = "DELETE FROM article_mark; DELETE FROM size; DELETE FROM article; DELETE FROM mark;
    INSERT INTO mark VALUES (-1, 1, 'm0', 0), (-2, 2, 'm0', 0);
    INSERT INTO article VALUES (-1, 1, 1, 's0', 0, 1, NULL), (-2, 2, 1, 's0', 1, 1, NULL), (-3, 1, 1, 's1', NULL, 1, NULL);
    INSERT INTO size VALUES (-1, -1, 0, 1), (-2, -2, 0, 1);
    INSERT INTO article_mark VALUES (-1, -1), (-2, -2)";

fn record(rng: &mut Rng, skus: u8) -> article::ActiveModelEx {
    let mut article = match rng.u8(..8) {
        0 => article::Entity::reference(-rng.i64(1..=4)).set_revision(rng.i32(1..=2)),
        _ => article::ActiveModel::builder().set_sku(format!("s{}", rng.u8(..skus))),
    };
    article.tenant_id = Set(if rng.u8(..6) == 0 { 2 } else { 1 });
    article.cents = rng
        .choice([Set(-1), Set(13), NotSet])
        .filter(|_| rng.u8(..6) == 0)
        .unwrap_or(Set(rng.i32(1..=2)));
    if rng.u8(..4) == 0 {
        article.barcode = Set(Some(rng.i32(0..4)).filter(|&it| it < 3));
    }
    if rng.u8(..10) == 0 {
        article.mark_id = Set(Some(-rng.i64(1..=2)));
    }
    let places = Vec::from_iter((0..3).filter(|_| rng.u8(..3) == 0));
    let sizes = Vec::from_iter(places.into_iter().map(|place| {
        let stock = if rng.u8(..15) == 0 { -1 } else { rng.i32(1..=2) };
        size::ActiveModel::builder().set_place(place).set_stock(stock)
    }));
    let marks = Vec::from_iter((0..rng.u8(..3)).map(|_| {
        match rng.u8(..10) {
            0 => mark::Entity::reference(-rng.i64(1..=2)),
            _ => mark::ActiveModel::builder()
                .set_name(format!("m{}", rng.u8(..4)))
                .set_shade(rng.i32(0..3)),
        }
    }));
    match rng.bool() {
        true => _ = article.sizes.replace_all(sizes),
        false => sizes.into_iter().for_each(|it| _ = article.sizes.push(it)),
    }
    match rng.bool() {
        true => _ = article.marks.replace_all(marks),
        false => marks.into_iter().for_each(|it| _ = article.marks.push(it)),
    }
    article
}

/// Each row with no id in it, since the two ways draw different ones.
async fn rows(t: &Test) -> Result<BTreeSet<String>> {
    let mut rows = BTreeSet::new();
    for article in article::Entity::load().with(size::Entity).with(mark::Entity).all(&t.db).await? {
        let article::ModelEx { tenant_id, sku, barcode, cents, mark_id, sizes, marks, .. } =
            article;
        let sizes = BTreeSet::from_iter(sizes.iter().map(|it| (it.place, it.stock)));
        let marks = BTreeSet::from_iter(marks.iter().map(|it| (it.tenant_id, it.name.clone())));
        rows.insert(format!(
            "{tenant_id} {sku} {barcode:?} {cents} {mark_id:?} {sizes:?} {marks:?}"
        ));
    }
    let marks = mark::Entity::find().all(&t.db).await?;
    rows.extend(marks.iter().map(|it| format!("{} {} {}", it.tenant_id, it.name, it.shade)));
    Ok(rows)
}

/// For each record its article's tenant and SKU, or how it was refused.
async fn outcomes(
    t: &Test,
    records: &[Result<i64, Error>],
) -> Result<Vec<Result<(i32, String), (ErrorKind, Option<Violation>)>>> {
    let stored = article::Entity::find().all(&t.db).await?;
    let name = |id: &i64| {
        stored.iter().find(|it| it.id == *id).map(|it| (it.tenant_id, it.sku.clone())).unwrap()
    };
    Ok(records
        .iter()
        .map(|it| it.as_ref().map(name).map_err(|it| (it.kind(), it.violation())))
        .collect())
}

/// Replays the changes of one entity, each of which must start where the last has ended.
async fn assert_replays<E>(mut rows: Vec<E::Model>, changes: &[Change], t: &Test) -> Result<()>
where
    E: EntityTrait<Model: PartialEq + Sync>,
{
    for change in changes.iter().filter(|it| it.table() == E::default().table_name()) {
        if let Some(before) = change.before::<E>() {
            rows.remove(rows.iter().position(|it| it == before).expect("the old row was stored"));
        }
        rows.extend(change.after::<E>().cloned());
    }
    let stored = E::find().all(&t.db).await?;
    assert!(
        rows.len() == stored.len() && stored.iter().all(|it| rows.contains(it)),
        "{rows:?} {stored:?}"
    );
    Ok(())
}

async fn an_import_does_what_saves_in_turn_do(t: &Test) -> Result<()> {
    tables!(t: article, size, mark, article_mark);
    let (mut stored, mut refused) = (0, 0);
    let seeds = std::env::var("MODEL_CASES").map_or(Ok(40), |it| it.parse())?;
    for seed in 0..seeds {
        let mut rng = Rng::with_seed(seed);
        let skus = rng.choice([3, 8, 60]).unwrap();
        let records = Vec::from_iter((0..rng.u8(1..16)).map(|_| record(&mut rng, skus)));
        let mut graph = Graph::new();
        graph.upsert_by::<article::Entity>([article::Column::Sku]);
        graph.upsert_by::<size::Entity>([size::Column::ArticleId, size::Column::Place]);
        graph.reuse_by::<mark::Entity>([mark::Column::Name]);
        graph.declare(
            article::Entity::belongs_to(mark::Entity)
                .from(article::Column::MarkId)
                .to(mark::Column::Id)
                .into(),
        );
        if rng.bool() {
            graph.skip_unchanged();
        }

        t.sql(RESET).await?;
        let mut in_turn = Vec::new();
        for record in records.clone() {
            let saving = async {
                let id = graph.merge(record, &t.db).await?;
                graph.save(&t.db).await.map(|_| id)
            };
            in_turn.push(Box::pin(saving).await);
            graph.clear();
        }
        let expected = (outcomes(t, &in_turn).await?, rows(t).await?);

        t.sql(RESET).await?;
        let articles = article::Entity::find().all(&t.db).await?;
        let sizes = size::Entity::find().all(&t.db).await?;
        let links = article_mark::Entity::find().all(&t.db).await?;
        let (imported, changes) = if seed % 2 == 0 {
            graph.import_with_changes(records.clone(), &t.db).await?
        } else {
            let transaction = t.db.begin().await?;
            let done = graph.import_with_changes(records.clone(), &transaction).await?;
            transaction.commit().await?;
            done
        };
        let found = (outcomes(t, imported.records()).await?, rows(t).await?);
        assert_eq!(found, expected, "seed {seed}: {records:?}");
        assert_replays::<article::Entity>(articles, &changes, t).await?;
        assert_replays::<size::Entity>(sizes, &changes, t).await?;
        assert_replays::<article_mark::Entity>(links, &changes, t).await?;
        assert!(changes.iter().all(|it| imported.records()[it.position()].is_ok()), "seed {seed}");
        for (position, record) in imported.records().iter().enumerate() {
            assert!(
                record.as_ref().err().is_none_or(|it| it.position() == Some(position)),
                "seed {seed}"
            );
            *if record.is_ok() { &mut stored } else { &mut refused } += 1;
        }
    }
    assert!(stored > refused && refused > seeds, "{stored} stored, {refused} refused");
    Ok(())
}
