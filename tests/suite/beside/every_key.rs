//! Rows are found, updated, deleted and listed by every kind of key. Beside each is a row whose key
//! nearly equals it, and which must not change.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::case_blind;
use crate::harness::*;

run_on!(shared: times_with_fractions, padded_text, case_blind_text, decimals, bytes, composites);

/// Both sides of each size that lists are padded to, or sent as arrays from.
const COUNTS: [usize; 15] = [1, 2, 16, 17, 31, 32, 33, 64, 65, 128, 129, 256, 257, 513, 901];

/// The entities for one kind of key, and the property as a function `check`.
macro_rules! keyed_by {
    ($module:ident { $($field:ident: $type:ty),+ }) => {
        mod $module {
            use super::*;

            entity! {
                #[key_table(assign = false)]
                owner "owner" {
                    #[sea_orm(primary_key, auto_increment = false)]
                    pub id: i32,
                    #[sea_orm(has_many)]
                    pub things: HasMany<super::thing::Entity>,
                }
            }

            entity! {
                #[key_table(assign = false)]
                thing "thing" {
                    $(#[sea_orm(primary_key, auto_increment = false)] pub $field: $type,)+
                    pub owner_id: i32,
                    pub number: i32,
                    pub mark: i32,
                    #[sea_orm(belongs_to, from = "owner_id", to = "id")]
                    pub owner: BelongsTo<super::owner::Entity>,
                }
            }

            /// The rows `2n` and `2n + 1` are near misses of each other. `spelt` gives a row's key as it
            /// is stored, or else as a caller may write it.
            pub async fn check(
                t: &Test,
                columns: &str,
                spelt: fn(i32, bool) -> Id<thing::Entity>,
            ) -> Result<()> {
                let key = stringify!($($field),+);
                t.sql(&format!(
                    "CREATE TABLE owner (id INT PRIMARY KEY); INSERT INTO owner VALUES (1);
                     CREATE TABLE thing ({columns}, owner_id INT, number INT, mark INT, PRIMARY KEY ({key}))"
                )).await?;
                let named = |number: i32| thing::Entity::reference(spelt(number, false));
                let mut random = Rng::with_seed(16);
                for count in COUNTS {
                    let (mut graph, db) = (Graph::new(), t.db.begin().await?);
                    let mut expected = BTreeMap::from_iter((0..2 * count as i32).map(|number| (number, 0)));
                    for &number in expected.keys() {
                        let row = thing::Entity::reference(spelt(number, true)).set_owner_id(1);
                        graph.push(thing::ActiveModel::from(row.set_number(number).set_mark(0)).reset_all());
                    }
                    graph.save(&db).await?;
                    let mut pick = || {
                        let mut numbers = Vec::from_iter((0..count as i32).map(|n| 2 * n + random.i32(0..2)));
                        random.shuffle(&mut numbers);
                        numbers
                    };
                    let verify = async |expected: &BTreeMap<i32, i32>, step: &str| {
                        let rows = thing::Entity::find().all(&db).await.unwrap();
                        let stored = BTreeMap::from_iter(rows.iter().map(|row| (row.number, row.mark)));
                        assert_eq!(&stored, expected, "{step} of {count} rows");
                    };

                    let (mut graph, numbers) = (Graph::new(), pick());
                    graph.upsert_by::<thing::Entity>(<thing::PrimaryKey as sea_orm::Iterable>::iter().map(PrimaryKeyToColumn::into_column));
                    let records = numbers.iter().map(|&n| thing::ActiveModel::from(named(n).set_mark(n + 1)).reset_all());
                    graph.merge_all(records, &db).await?;
                    assert_eq!(graph.save(&db).await?.updated(), count);
                    expected.extend(numbers.iter().map(|&n| (n, n + 1)));
                    verify(&expected, "an upsert").await;

                    let (mut graph, numbers) = (Graph::new(), pick());
                    numbers.iter().for_each(|&n| graph.update(thing::ActiveModel::from(named(n).set_mark(-n))));
                    let returned = graph.save_with_returning(&db).await?;
                    assert!(returned.rows::<thing::Entity>().iter().map(|row| &row.number).eq(&numbers));
                    expected.extend(numbers.iter().map(|&n| (n, -n)));
                    verify(&expected, "an update").await;

                    let (mut graph, numbers, savepoint) = (Graph::new(), pick(), db.begin().await?);
                    numbers.iter().for_each(|&n| graph.delete(thing::ActiveModel::from(named(n))));
                    assert_eq!(graph.save(&savepoint).await?.deleted(), count);
                    let mut left = expected.clone();
                    numbers.iter().for_each(|n| _ = left.remove(n));
                    verify(&left, "a delete").await;
                    savepoint.rollback().await?;

                    let (mut owner, numbers) = (owner::Entity::reference(1), pick());
                    let loaded = |&n: &i32| thing::ActiveModelEx { owner_id: Unchanged(1), ..named(n) };
                    owner.things.replace_all(numbers.iter().map(loaded));
                    owner.save_graph(&db).await?;
                    expected.retain(|n, _| numbers.contains(n));
                    verify(&expected, "a list").await;
                    db.rollback().await?;
                }
                Ok(())
            }
        }
    };
}

keyed_by!(by_time { at: DateTime });
keyed_by!(by_text { code: String });
keyed_by!(by_decimal { amount: Decimal });
keyed_by!(by_bytes { hash: Vec<u8> });
keyed_by!(by_three { shop: i32, code: String, at: DateTime });

/// A whole second, and a quarter after it.
fn time(number: i32) -> DateTime {
    let millis = i64::from(number / 2 * 1000 + number % 2 * 250);
    DateTimeUtc::from_timestamp_millis(1_600_000_000_000 + millis).unwrap().naive_utc()
}

fn time_type(t: &Test) -> &'static str {
    if t.backend == DbBackend::Postgres { "TIMESTAMP(6)" } else { "DATETIME(6)" }
}

fn text(number: i32, is_stored: bool) -> String {
    let text = format!("k{}{}", number / 2, ["?", "é"][number as usize % 2]);
    if is_stored { text } else { text.to_ascii_uppercase() }
}

async fn times_with_fractions(t: &Test) -> Result<()> {
    by_time::check(t, &format!("at {}", time_type(t)), |number, _| time(number)).await
}

async fn padded_text(t: &Test) -> Result<()> {
    let column = match t.backend {
        DbBackend::Sqlite => "code TEXT COLLATE RTRIM",
        DbBackend::MySql => "code CHAR(8) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci",
        _ => "code CHAR(8)",
    };
    let spelt = |number, is_stored| text(number, true) + if is_stored { "" } else { " " };
    by_text::check(t, column, spelt).await
}

async fn case_blind_text(t: &Test) -> Result<()> {
    by_text::check(t, &format!("code {}", case_blind(t).await?), text).await
}

async fn decimals(t: &Test) -> Result<()> {
    let spelt = |number: i32, is_stored| {
        let amount = Decimal::new((number / 2 * 1000 + number % 2 * 125).into(), 3);
        if is_stored { amount } else { amount.normalize() }
    };
    let column =
        if t.backend == DbBackend::Sqlite { "amount REAL" } else { "amount DECIMAL(12, 4)" };
    by_decimal::check(t, column, spelt).await
}

async fn bytes(t: &Test) -> Result<()> {
    let column = if t.backend == DbBackend::Postgres { "hash BYTEA" } else { "hash VARBINARY(9)" };
    let spelt = |number: i32, _| {
        [&(number / 2).to_be_bytes()[..], &[255, 0][..=number as usize % 2]].concat()
    };
    by_bytes::check(t, column, spelt).await
}

async fn composites(t: &Test) -> Result<()> {
    let columns = format!("shop INT, code {}, at {}", case_blind(t).await?, time_type(t));
    by_three::check(t, &columns, |n, is_stored| (n / 6, text(n / 4 * 2, is_stored), time(n % 4)))
        .await
}
