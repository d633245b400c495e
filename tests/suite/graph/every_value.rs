//! Every variant of `Value`, on both sides of each threshold, is stored as a single statement would
//! store it.

use sea_orm::{Iterable, QuerySelect, Statement, sea_query::ExprTrait};

use crate::harness::*;

run_on!(shared: every_variant_is_inserted_as_by_itself);
run_on!(sqlite: an_array_is_refused_where_the_driver_would_panic);

entity! {
    #[key_table]
    every "every" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub flag: Option<bool>,
        pub i8: Option<i8>,
        pub i16: Option<i16>,
        pub i32: Option<i32>,
        pub i64: Option<i64>,
        pub u8: Option<u8>,
        pub u16: Option<u16>,
        pub u32: Option<u32>,
        pub u64: Option<u64>,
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
        pub mood: Option<Mood>,
    }

    #[derive(Clone, Debug, PartialEq, Eq, EnumIter, DeriveActiveEnum)]
    #[sea_orm(rs_type = "String", db_type = "Enum", enum_name = "mood")]
    pub enum Mood {
        #[sea_orm(string_value = "calm")]
        Calm,
        #[sea_orm(string_value = "cross")]
        Cross,
    }
}

/// The row `id`, with values that depend on `n`. Every third is all NULL.
pub fn row(id: i64, n: u8) -> every::ActiveModel {
    let moment: DateTime = format!("2024-02-29T23:{:02}:58.25", n % 60).parse().unwrap();
    let time_zoned =
        TimeDateTimeWithTimeZone::from_unix_timestamp(1_700_000_000 + i64::from(n)).unwrap();
    let full = every::Model {
        id,
        flag: Some(n.is_multiple_of(2)),
        i8: Some((n % 26 + 65) as i8),
        i16: Some(-i16::from(n)),
        i32: Some(i32::MIN + i32::from(n)),
        i64: Some(i64::MAX - i64::from(n)),
        u8: Some(255 - n),
        u16: Some(30_000 + u16::from(n)),
        u32: Some(2_000_000_000 + u32::from(n)),
        u64: Some(i64::MAX as u64 - u64::from(n)),
        f32: Some(0.1 * f32::from(n)),
        f64: Some(0.1 + f64::from(n) * 1e-13),
        text: Some("{\"a\", NULL} \\ 'ü' 订单 🦀 ".repeat(usize::from(n) * 6)),
        bytes: Some(vec![0, 255, 92, n]),
        price: Some(Decimal::new(1_234_567, u32::from(n % 6))),
        day: Some(moment.date()),
        time: Some(moment.time()),
        moment: Some(moment),
        utc: Some(moment.and_utc()),
        local: Some(moment.and_utc().into()),
        zoned: Some(moment.and_utc().fixed_offset()),
        time_day: Some(time_zoned.date()),
        time_time: Some(time_zoned.time()),
        time_moment: Some(TimeDateTime::new(time_zoned.date(), time_zoned.time())),
        time_zoned: Some(time_zoned),
        uuid: Some(Uuid::from_u128(u128::MAX - u128::from(n))),
        json: Some(serde_json::json!({ "list": [n, null, "ü"] })),
        mood: Some(if n.is_multiple_of(2) { every::Mood::Calm } else { every::Mood::Cross }),
    };
    match n % 3 {
        0 => every::ActiveModel { id: Set(id), ..every::ActiveModel::default_values() },
        _ => full.into_active_model().reset_all(),
    }
}

pub async fn create(t: &Test) -> Result<()> {
    if t.backend == DbBackend::Postgres {
        t.sql("CREATE TYPE mood AS ENUM ('calm', 'cross')").await?;
    }
    tables!(t: every);
    if t.backend == DbBackend::Postgres {
        // That is what the driver sends an `i8` as.
        t.sql(r#"ALTER TABLE every ALTER i8 TYPE "char" USING NULL"#).await?;
    }
    Ok(())
}

/// Every cell as the database prints it, since not every driver can decode every type.
pub async fn dump(db: &impl ConnectionTrait) -> Result<Vec<Vec<Option<String>>>> {
    let mut select = every::Entity::find().select_only().order_by_id_asc();
    for column in every::Column::iter() {
        let cell = Expr::col(column);
        select = select.expr_as(
            match db.get_database_backend() {
                DbBackend::Postgres => cell.cast_as("text"),
                DbBackend::MySql => Expr::cust_with_expr("HEX(CAST(? AS BINARY))", cell),
                _ => Expr::cust_with_expr("quote(?)", cell),
            },
            format!("{column:?}_text"),
        );
    }
    let statement: Statement = sea_orm::QueryTrait::build(&select, db.get_database_backend());
    let cells = |row: &QueryResult| {
        (0..every::Column::iter().len())
            .map(|at| row.try_get_by_index(at))
            .collect::<Result<_, _>>()
    };
    Ok(db.query_all_raw(statement).await?.iter().map(cells).collect::<Result<_, _>>()?)
}

/// The sets of rows to write, with the ids from 1 on. `shift` gives them other values.
pub fn cases(shift: u8) -> Vec<Vec<every::ActiveModel>> {
    let rows = |count: u8, n: &dyn Fn(u8) -> u8| {
        Vec::from_iter((1..=count).map(|id| row(id.into(), n(id))))
    };
    // One row goes by itself, 16 fill a list, 32 fill arrays, 51 are cut in two, and 101 are rounded.
    let mut cases =
        Vec::from([1, 2, 16, 17, 31, 32, 50, 51, 101].map(|count| rows(count, &|id| id + shift)));
    let (all_null, no_null) = (rows(40, &|id| id * 3), rows(40, &|_| 1 + shift));
    // One column that cannot go in an array keeps all the others out of arrays, so each also goes alone.
    for column in every::Column::iter().skip(1) {
        for rows in [rows(32, &|id| id + shift), all_null.clone(), no_null.clone()] {
            let alone = |row: every::ActiveModel| {
                let mut alone = every::ActiveModel { id: row.id.clone(), ..Default::default() };
                alone.set(column, row.get(column).into_value().unwrap());
                alone
            };
            cases.push(rows.into_iter().map(alone).collect());
        }
    }
    cases.extend([all_null, no_null]);
    cases
}

async fn every_variant_is_inserted_as_by_itself(t: &Test) -> Result<()> {
    create(t).await?;
    let mut in_arrays = 0;
    for (case, rows) in cases(0).into_iter().enumerate() {
        let (mut graph, reference) = (Graph::new(), t.db.begin().await?);
        for row in rows {
            graph.push(row.clone());
            every::Entity::insert(row).exec_without_returning(&reference).await?;
        }
        let expected = dump(&reference).await?;
        reference.rollback().await?;
        let transaction = t.db.begin().await?;
        graph.insert(&transaction).await?;
        assert!(
            dump(&transaction).await? == expected && expected.len() == graph.len(),
            "case {case}"
        );
        transaction.rollback().await?;
        in_arrays += t.statements().iter().filter(|sql| sql.contains("unnest")).count();
    }
    assert!(t.backend != DbBackend::Postgres || in_arrays >= 3 * 25, "{in_arrays} in arrays");
    Ok(())
}

entity! {
    #[key_table]
    listed "listed" { #[sea_orm(primary_key)] pub id: i64, pub numbers: Vec<i32> }
}

async fn an_array_is_refused_where_the_driver_would_panic(t: &Test) -> Result<()> {
    let mut graph = Graph::new();
    graph.push(listed::ActiveModel { id: Set(1), numbers: Set(vec![1]) });
    assert_fails!(graph.insert(&t.db).await, Inexpressible, "`numbers`");
    Ok(())
}
