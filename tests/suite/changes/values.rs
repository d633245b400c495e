//! Random edits of a table with every type of column.

use fastrand::Rng;
use sea_orm::Iterable;
use sea_orm_key_table::ChangeKind;

use super::snapshot::Snapshot;
use crate::{
    graph::every_value::{create, dump, every, row},
    harness::*,
};

run_on!(shared: every_readable_type_is_compared_and_reported, another_offset_is_a_change_where_it_is_stored);
run_on!(mysql: unsigned_types_are_compared_and_reported);
run_on!(sequences: a_row_that_sea_orm_cannot_read_is_an_error);

entity! {
    /// `every`, without the unsigned types that SeaORM reads only from MySQL.
    #[key_table]
    readable "every" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub flag: Option<bool>,
        pub i8: Option<i8>,
        pub i16: Option<i16>,
        pub i32: Option<i32>,
        pub i64: Option<i64>,
        pub f32: Option<f32>,
        pub f64: Option<f64>,
        #[sea_orm(column_type = "Text")]
        pub text: Option<String>,
        #[sea_orm(column_type = "Blob")]
        pub bytes: Option<Vec<u8>>,
        #[sea_orm(column_type = "Decimal(Some((12, 4)))")]
        pub price: Option<Decimal>,
        pub day: Option<Date>,
        pub time: Option<Time>,
        pub moment: Option<DateTime>,
        pub utc: Option<DateTimeUtc>,
        pub local: Option<DateTimeLocal>,
        pub zoned: Option<DateTimeWithTimeZone>,
        pub time_day: Option<TimeDate>,
        pub time_time: Option<TimeTime>,
        pub time_moment: Option<TimeDateTime>,
        pub time_zoned: Option<TimeDateTimeWithTimeZone>,
        pub uuid: Option<Uuid>,
        pub json: Option<Json>,
        pub mood: Option<crate::graph::every_value::every::Mood>,
    }
}

const ROWS: u8 = 40;

/// The row `id` with the values of [`row`] in the chosen columns.
fn model<E: EntityTrait>(id: u8, n: u8, mut is_chosen: impl FnMut() -> bool) -> E::ActiveModel {
    let (values, mut model) = (row(id.into(), n), <E::ActiveModel as ActiveModelTrait>::default());
    for column in E::Column::iter().filter(|column| column.as_str() == "id" || is_chosen()) {
        let source = every::Column::iter().find(|it| it.as_str() == column.as_str()).unwrap();
        model.set(column, values.get(source).into_value().unwrap());
    }
    model
}

macro_rules! random_edits {
    ($t:ident, $module:ident) => {{
        type E = $module::Entity;

        create($t).await?;
        let mut graph = Graph::new();
        (1..=ROWS).for_each(|id| graph.push(model::<E>(id, id % 7, || true)));
        graph.insert(&$t.db).await?;
        let stored = E::find().order_by_id_asc().all(&$t.db).await?;
        let old = Snapshot::default().with::<E>(&$t.db).await?;
        let mut changed = std::collections::HashSet::new();
        for seed in 0..8 {
            let mut dumps = Vec::new();
            for skips in [false, true] {
                let (mut random, mut graph, mut same) = (Rng::with_seed(seed), Graph::new(), 0);
                if skips {
                    graph.skip_unchanged();
                }
                for (id, loaded) in (1..=ROWS).zip(&stored) {
                    let (kind, n) = (random.u8(..6), random.u8(..7));
                    let rarity = [1, 12][random.usize(..2)];
                    let some = model::<E>(id, n, || random.u8(..rarity) == 0);
                    same += usize::from(kind == 0);
                    match kind {
                        0 => graph.update(loaded.clone().into_active_model().reset_all()),
                        1 => graph.delete(some),
                        2 => graph.push(model::<E>(id + ROWS, n, || true)),
                        _ => graph.update(some),
                    }
                }
                let (db, mut replayed) = ($t.db.begin().await?, old.clone());
                let changes = graph.save_with_changes(&db).await?;
                changes.iter().for_each(|change| replayed.apply(change));
                assert_eq!(replayed, Snapshot::default().with::<E>(&db).await?, "seed {seed}");
                let unchanged = changes.saved().unchanged();
                assert!(if skips { unchanged >= same } else { unchanged == 0 }, "seed {seed}");
                let updates = changes.iter().filter(|it| it.kind() == ChangeKind::Update);
                changed.extend(updates.flat_map(|it| it.columns()).map(|column| column.name));
                dumps.push(dump(&db).await?);
                db.rollback().await?;
            }
            assert!(dumps[0] == dumps[1], "seed {seed}");
        }
        assert_eq!(changed.len(), $module::Column::iter().len() - 1);

        // A difference in any one column is enough.
        graph.clear();
        graph.skip_unchanged();
        for column in $module::Column::iter().skip(1) {
            let mut edited = stored[0].clone().into_active_model().reset_all();
            edited.set(column, stored[1].get(column));
            graph.update(edited);
            let db = $t.db.begin().await?;
            let differs = stored[0].get(column) != stored[1].get(column);
            assert_eq!(graph.save(&db).await?.updated(), usize::from(differs), "{column:?}");
            db.rollback().await?;
            graph.clear();
        }
        Ok(())
    }};
}

async fn every_readable_type_is_compared_and_reported(t: &Test) -> Result<()> {
    random_edits!(t, readable)
}

async fn unsigned_types_are_compared_and_reported(t: &Test) -> Result<()> {
    random_edits!(t, every)
}

async fn a_row_that_sea_orm_cannot_read_is_an_error(t: &Test) -> Result<()> {
    create(t).await?;
    every::Entity::insert(row(1, 1)).exec_without_returning(&t.db).await?;
    assert!(every::Entity::find().all(&t.db).await.is_err());
    let (before, mut graph) = (dump(&t.db).await?, Graph::new());
    graph.update(row(1, 2));
    assert_eq!(graph.save_with_changes(&t.db).await.unwrap_err().table(), Some("every"));
    assert!(dump(&t.db).await? == before);
    Ok(())
}

entity! {
    #[key_table]
    meeting "meeting" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub room: String,
        pub start: DateTimeWithTimeZone,
    }
}

async fn another_offset_is_a_change_where_it_is_stored(t: &Test) -> Result<()> {
    tables!(t: meeting);
    let at = |time: &str| {
        let start: DateTimeWithTimeZone = format!("2024-05-01T{time}").parse().unwrap();
        meeting::ActiveModel::builder().set_start(start)
    };
    let stored = at("12:00:00Z").set_room("a").save_graph(&t.db).await?;
    let is_stored = usize::from(t.backend == DbBackend::Sqlite);
    let by_key = |time| meeting::ActiveModelEx { id: stored.id.clone(), ..at(time) };
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.upsert_by::<meeting::Entity>([meeting::Column::Room]);
    for (model, changed) in [
        (at("14:00:00+02:00").set_room("a"), is_stored),
        (at("14:00:00+02:00").set_room("a"), 0),
        (by_key("15:00:00+03:00"), is_stored),
        (by_key("15:00:00+03:00"), 0),
    ] {
        graph.merge(model, &t.db).await?;
        let changes = graph.save_with_changes(&t.db).await?;
        assert_eq!((changes.len(), changes.saved().unchanged()), (changed, 1 - changed));
        graph.clear();
    }
    Ok(())
}
