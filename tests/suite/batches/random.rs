//! Seeded batches of every type of value, against SeaORM's statement for each row.
//!
//! Values and keys lie at the ends of their ranges, where a detour through text or a float shows.
//! The rows at even places are written or sought. Beside each stands one that differs by the least step.

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use sea_orm::{Iterable, Statement};

use crate::{
    graph::every_value::every::{self, Column},
    harness::*,
};

run_on!(shared: writes_without_a_trigger, writes_with_a_trigger, look_ups_find_their_own_rows);

const SEED: u64 = 0x5eed;

/// Both sides of each size that a statement is padded or cut to.
const COUNTS: [usize; 17] =
    [1, 2, 16, 17, 31, 32, 33, 64, 65, 128, 129, 256, 257, 512, 513, 900, 901];
const MOST: usize = 901;

/// The column's type on PostgreSQL, MySQL and SQLite.
fn types(column: Column) -> [&'static str; 3] {
    use Column::*;

    match column {
        Id => ["BIGINT PRIMARY KEY"; 3],
        Flag => ["BOOLEAN"; 3],
        I8 => [r#""char""#, "TINYINT", "INTEGER"],
        I16 => ["SMALLINT"; 3],
        I32 => ["INTEGER"; 3],
        I64 => ["BIGINT"; 3],
        U8 => ["SMALLINT", "TINYINT UNSIGNED", "INTEGER"],
        U16 => ["INTEGER", "BIT(16)", "INTEGER"],
        U32 => ["BIGINT", "INT UNSIGNED", "INTEGER"],
        U64 => ["BIGINT", "BIGINT UNSIGNED", "INTEGER"],
        F32 => ["REAL", "FLOAT", "REAL"],
        F64 => ["DOUBLE PRECISION"; 3],
        Text => ["TEXT", "VARCHAR(99) CHARACTER SET utf8mb4", "TEXT"],
        Bytes => ["BYTEA", "VARBINARY(99)", "BLOB"],
        Price => ["DECIMAL(28, 10)", "DECIMAL(28, 10)", "REAL"],
        Day | TimeDay => ["DATE", "DATE", "TEXT"],
        Time | TimeTime => ["TIME", "TIME(6)", "TEXT"],
        Moment | TimeMoment => ["TIMESTAMP", "DATETIME(6)", "TEXT"],
        Utc | Local | Zoned | TimeZoned => ["TIMESTAMPTZ", "TIMESTAMP(6) NULL", "TEXT"],
        Uuid => ["UUID", "BINARY(16)", "BLOB"],
        Json => ["JSONB", "JSON", "TEXT"],
        Mood => ["mood", "ENUM('calm', 'cross')", "TEXT"],
    }
}

async fn create(t: &Test) -> Result<()> {
    let engine = match t.backend {
        DbBackend::Postgres => {
            t.sql("CREATE TYPE mood AS ENUM ('calm', 'cross')").await.map(|()| 0)?
        }
        DbBackend::MySql => 1,
        _ => 2,
    };
    let columns = Column::iter().map(|it| format!(r#""{}" {}"#, it.as_str(), types(it)[engine]));
    t.sql(&format!("CREATE TABLE every ({})", Vec::from_iter(columns).join(", "))).await
}

/// The row at `place`. Pairs of places take turns at the top and the bottom of each range.
fn row(t: &Test, place: usize) -> every::ActiveModel {
    let (is_top, n) = (place % 4 < 2, (place / 4 * 2 + place % 2) as u32);
    macro_rules! at_an_end {
        ($type:ty) => {
            if is_top {
                <$type>::MAX.wrapping_sub(n as _)
            } else {
                <$type>::MIN.wrapping_add(n as _)
            }
        };
    }
    // SQLite keeps a decimal as a double.
    let nines = 10_i128.pow(if t.backend == DbBackend::Sqlite { 15 } else { 28 }) - 1;
    let signed = if is_top { 1 } else { -1 };
    let (days, micros) =
        (Duration::from_secs(86_400 * u64::from(n)), Duration::from_micros(n.into()));
    let between = |first: &str, last: &str, step: Duration| -> DateTime {
        let end: DateTime = if is_top { last } else { first }.parse().unwrap();
        if is_top { end - step } else { end + step }
    };
    let (first, last) = ("1000-01-01T00:00:00", "9999-12-31T23:59:59.999999");
    let (day, moment) = (between(first, last, days), between(first, last, micros));
    let instant = between("1970-01-03T00:00:00", "2038-01-17T00:00:00", micros).and_utc();
    let in_time = |moment: DateTime| {
        let nanos = i128::from(moment.and_utc().timestamp_micros()) * 1000;
        TimeDateTimeWithTimeZone::from_unix_timestamp_nanos(nanos).unwrap()
    };
    let model = every::Model {
        id: at_an_end!(i64),
        flag: Some(n % 2 == 0),
        i8: Some(at_an_end!(i8)),
        i16: Some(at_an_end!(i16)),
        i32: Some(at_an_end!(i32)),
        i64: Some(at_an_end!(i64)),
        u8: Some(at_an_end!(u8)),
        u16: Some(at_an_end!(u16)),
        u32: Some(at_an_end!(u32)),
        // Only MySQL takes the upper half.
        u64: Some(at_an_end!(u64) & if t.backend == DbBackend::MySql { !0 } else { !0 >> 1 }),
        f32: Some(f32::from_bits(if is_top { 3e38 } else { -0.1_f32 }.to_bits() - n)),
        f64: Some(f64::from_bits(if is_top { f64::MAX } else { -1e-300 }.to_bits() - u64::from(n))),
        text: Some(if is_top {
            format!("'ü' \\ ? 订单 🦀 {n}")
        } else {
            format!("9007199254740992{n}")
        }),
        bytes: Some([&[255, 0, u8::from(is_top)], &n.to_be_bytes()[..]].concat()),
        price: Some(Decimal::from_i128_with_scale(signed * (nines - i128::from(n)), 10)),
        day: Some(day.date()),
        time: Some(moment.time()),
        moment: Some(moment),
        utc: Some(instant),
        local: Some(instant.into()),
        zoned: Some(instant.with_timezone(&"+05:30".parse().unwrap())),
        time_day: Some(in_time(day).date()),
        time_time: Some(in_time(moment).time()),
        time_moment: Some(TimeDateTime::new(in_time(moment).date(), in_time(moment).time())),
        time_zoned: Some(in_time(instant.naive_utc())),
        uuid: Some(Uuid::from_u128(at_an_end!(u128))),
        json: Some(serde_json::json!([at_an_end!(i64), null, "ü"])),
        mood: Some(if n % 2 == 0 { every::Mood::Calm } else { every::Mood::Cross }),
    };
    model.into_active_model().reset_all()
}

/// The row at `place`, with the values of a random place, of which about a quarter are NULL.
fn random_row(t: &Test, place: usize, rng: &mut Rng) -> every::ActiveModel {
    let mut random = every::ActiveModel { id: row(t, place).id, ..row(t, rng.usize(..2 * MOST)) };
    for column in Column::iter().skip(1).filter(|_| rng.u8(..4) == 0) {
        random.set(column, random.get(column).into_value().unwrap().as_null());
    }
    random
}

async fn store(t: &Test, places: impl Iterator<Item = usize>) -> Result<()> {
    let rows = Vec::from_iter(places.map(|place| row(t, place)));
    for rows in rows.chunks(100) {
        every::Entity::insert_many(rows.to_vec()).exec_without_returning(&t.db).await?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug)]
enum Write {
    Insert,
    Update,
    Delete,
}

async fn write_alone(
    write: Write,
    row: every::ActiveModel,
    db: &impl ConnectionTrait,
) -> Result<()> {
    let is_row = Column::Id.eq(*row.id.as_ref());
    let count = match write {
        Write::Insert => every::Entity::insert(row).exec_without_returning(db).await?,
        Write::Update => {
            every::Entity::update_many().set(row).filter(is_row).exec(db).await?.rows_affected
        }
        Write::Delete => every::Entity::delete_many().filter(is_row).exec(db).await?.rows_affected,
    };
    assert_eq!(count, 1);
    Ok(())
}

/// By id, each row as the database prints it, since not every driver can decode every type.
async fn dump(db: &impl ConnectionTrait) -> Result<BTreeMap<i64, String>> {
    let backend = db.get_database_backend();
    let cells =
        |cell: fn(&str) -> String| Vec::from_iter(Column::iter().map(|it| cell(it.as_str())));
    let printed = match backend {
        DbBackend::Postgres => "every::text".into(),
        // MySQL prints only six digits of a FLOAT.
        DbBackend::MySql => format!(
            "CONCAT_WS(' ', f32 + 0e0, {})",
            cells(|name| format!("'{name}', QUOTE(HEX(CAST(`{name}` AS BINARY)))")).join(", ")
        ),
        _ => cells(|name| format!("quote({name})")).join(" || ' ' || "),
    };
    let select = Statement::from_string(backend, format!("SELECT id, {printed} FROM every"));
    let rows = db.query_all_raw(select).await?;
    Ok(rows.iter().map(QueryResult::try_get_many_by_index).collect::<Result<_, _>>()?)
}

/// No row affects another, so one pass of single statements tells what any batch of them must do.
async fn compare_writes(t: &Test) -> Result<()> {
    let mut rng = Rng::with_seed(SEED);
    store(t, (1..2 * MOST).step_by(2)).await?;
    for write in [Write::Insert, Write::Update, Write::Delete] {
        let mut rows = Vec::from_iter((0..MOST).map(|n| random_row(t, 2 * n, &mut rng)));
        let (before, alone) = (dump(&t.db).await?, t.db.begin().await?);
        for row in &rows {
            write_alone(write, row.clone(), &alone).await?;
        }
        let after = dump(&alone).await?;
        alone.rollback().await?;

        for count in COUNTS {
            rng.shuffle(&mut rows);
            let (mut graph, mut expected) = (Graph::new(), before.clone());
            for row in &rows[..count] {
                let id = *row.id.as_ref();
                expected.remove(&id);
                expected.extend(after.get(&id).map(|cells| (id, cells.clone())));
                match write {
                    Write::Insert => graph.push(row.clone()),
                    Write::Update => graph.update(row.clone()),
                    Write::Delete => graph.delete(row.clone()),
                }
            }
            let together = t.db.begin().await?;
            graph.save(&together).await?;
            let found = dump(&together).await?;
            assert!(found.keys().eq(expected.keys()), "{write:?} of {count}");
            for (found, expected) in found.values().zip(expected.values()) {
                assert_eq!(found, expected, "{write:?} of {count}");
            }
            // The last batch has all the rows, which the next kind of write needs.
            if count == MOST { together.commit().await? } else { together.rollback().await? }
        }
    }
    Ok(())
}

async fn writes_without_a_trigger(t: &Test) -> Result<()> {
    create(t).await?;
    compare_writes(t).await
}

/// The trigger fills in a column, which is NOT NULL where a trigger can come ahead of that check.
async fn writes_with_a_trigger(t: &Test) -> Result<()> {
    create(t).await?;
    for event in ["INSERT", "UPDATE"] {
        t.sql(&match t.backend {
            DbBackend::Postgres => format!(
                "ALTER TABLE every ALTER i32 SET NOT NULL;
                 CREATE OR REPLACE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql
                     AS 'BEGIN NEW.i32 = COALESCE(NEW.i32, NEW.i16, 7); RETURN NEW; END';
                 CREATE TRIGGER on_{event} BEFORE {event} ON every FOR EACH ROW EXECUTE FUNCTION fill()"
            ),
            DbBackend::MySql => format!(
                "ALTER TABLE every MODIFY i32 INTEGER NOT NULL;
                 CREATE TRIGGER on_{event} BEFORE {event} ON every FOR EACH ROW
                     SET NEW.i32 = COALESCE(NEW.i32, NEW.i16, 7)"
            ),
            _ => format!(
                "CREATE TRIGGER on_{event} AFTER {event} ON every WHEN NEW.i32 IS NULL
                 BEGIN UPDATE every SET i32 = COALESCE(NEW.i16, 7) WHERE id = NEW.id; END"
            ),
        })
        .await?;
    }
    compare_writes(t).await
}

entity! {
    /// The columns of `every` that each driver can read, as a look-up does.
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
        pub text: Option<String>,
        pub bytes: Option<Vec<u8>>,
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
        pub mood: Option<crate::graph::every_value::every::Mood>,
    }
}

/// The ids that a graph gives to models with the values that `rows` have in `columns`.
async fn look_up<M: SaveGraph>(
    t: &Test,
    columns: &[Column],
    rows: impl Iterator<Item = &every::ActiveModel>,
) -> Result<Vec<sea_orm_key_table::Id<M::Entity>>> {
    let own = |column: &Column| {
        <M::Entity as EntityTrait>::Column::iter()
            .find(|it| it.as_str() == column.as_str())
            .unwrap()
    };
    let sought = rows.map(|row| {
        let mut model = M::default();
        columns.iter().for_each(|it| model.set(own(it), row.get(*it).into_value().unwrap()));
        model
    });
    let (mut graph, sought) = (Graph::new(), Vec::from_iter(sought));
    graph.reuse_by::<M::Entity>(columns.iter().map(own));
    // New rows get small ids, far from the stored ones.
    Ok(KeyTable::in_memory().scope(graph.merge_all(sought, &t.db)).await?)
}

/// Half of the sought values are stored, and all of their neighbours are. No two rows share a value,
/// so a look-up of one value finds the row at its own place or none.
async fn look_ups_find_their_own_rows(t: &Test) -> Result<()> {
    use Column::*;

    create(t).await?;
    let mut rng = Rng::with_seed(SEED);
    let is_stored = Vec::from_iter((0..2 * MOST).map(|place| place % 2 == 1 || rng.bool()));
    store(t, (0..2 * MOST).filter(|&place| is_stored[place])).await?;
    // As a second column, the flag turns a list of integers into a join.
    t.sql("UPDATE every SET flag = TRUE").await?;
    let flagged = |place| every::ActiveModel { flag: Set(Some(true)), ..row(t, place) };
    let rows = Vec::from_iter((0..2 * MOST).map(flagged));

    let reads_all = t.backend == DbBackend::MySql;
    // The engines disagree on which JSON values are equal.
    let columns = Column::iter().filter(|column| !matches!(column, Id | Flag | Json));
    for column in columns.filter(|column| reads_all || !matches!(column, U8 | U16 | U32 | U64)) {
        let name = column.as_str();
        // A type of few values keeps only as many rows as it can tell apart.
        let (distinct, step) = match column {
            Mood => (2, 1),
            I8 | U8 => (256, 2),
            _ => (2 * MOST, 2),
        };
        if distinct < rows.len() {
            let kept =
                Vec::from_iter(rows[..distinct].iter().map(|row| row.id.as_ref().to_string()));
            let kept = kept.join(", ");
            t.sql(&format!("UPDATE every SET {name} = NULL WHERE id NOT IN ({kept})")).await?;
        }
        let mut places = Vec::from_iter((0..distinct).step_by(step));
        for count in COUNTS.into_iter().filter(|&count| count <= distinct / step) {
            // An index converts a value to the column's type, so the small sizes go without one.
            if count == 64 {
                t.sql(&format!(r#"CREATE INDEX by_{name} ON every ("{name}")"#)).await?;
            }
            // Each column takes all the small sizes, and some of the large ones.
            if count > 65 && !matches!(column, I64) && rng.u8(..4) > 0 {
                continue;
            }
            let is_listed = matches!(column, I8 | I16 | I32 | I64 | U8 | U16 | U32 | U64);
            for key in [&[column][..], &[column, Flag]].into_iter().take(1 + usize::from(is_listed))
            {
                rng.shuffle(&mut places);
                let sought = places[..count].iter().map(|&place| &rows[place]);
                let ids = match reads_all {
                    true => look_up::<every::ActiveModel>(t, key, sought).await?,
                    false => look_up::<readable::ActiveModel>(t, key, sought).await?,
                };
                assert_eq!(ids.len(), count);
                for (&place, id) in places.iter().zip(ids) {
                    let found = (!(0..1 << 32).contains(&id)).then_some(id);
                    let expected = is_stored[place].then_some(*rows[place].id.as_ref());
                    assert_eq!(found, expected, "{count} by {key:?}");
                }
            }
        }
    }
    Ok(())
}
