//! Moving a live table off auto-increment, by the steps in docs/adopting.md.

use crate::harness::*;

run_on!(shared: an_old_writer_and_a_new_one_do_not_collide);

entity! {
    old "account" { #[sea_orm(primary_key)] pub id: i64, pub writer: String }
    impl ActiveModelBehavior for ActiveModel {}
}
entity! { #[key_table(start = 1_000_000_000)] above "account" { #[sea_orm(primary_key)] pub id: i64, pub writer: String } }
entity! { #[key_table(max = 999_999_999)] below "account" { #[sea_orm(primary_key)] pub id: i64, pub writer: String } }

async fn an_old_writer_and_a_new_one_do_not_collide(t: &Test) -> Result<()> {
    tables!(t: old);
    let (old_pool, new_pool) = (t.pool(1).await?, t.pool(1).await?);
    let old_writer = async |rows| {
        for _ in 0..rows {
            old::ActiveModel { id: NotSet, writer: Set("old".into()) }.insert(&old_pool).await?;
        }
        Ok::<_, DbErr>(())
    };
    old_writer(20).await?;

    match t.backend {
        DbBackend::Postgres => {}
        DbBackend::MySql => t.sql("ALTER TABLE account AUTO_INCREMENT = 1000000000").await?,
        _ => t.sql("UPDATE sqlite_sequence SET seq = 1000000000 WHERE name = 'account'").await?,
    }
    let new_writer = async {
        // Each generator stands for a restart, which seeds again.
        for _ in 0..10 {
            let keys = KeyTable::builder().block_size(7).connect(&new_pool).await?;
            for _ in 0..10 {
                let writer = Set("new".to_owned());
                match t.backend {
                    DbBackend::Postgres => drop(
                        keys.scope(above::ActiveModel { id: NotSet, writer }.insert(&new_pool))
                            .await?,
                    ),
                    _ => drop(
                        keys.scope(below::ActiveModel { id: NotSet, writer }.insert(&new_pool))
                            .await?,
                    ),
                }
            }
        }
        Ok(())
    };
    tokio::try_join!(old_writer(200), new_writer)?;
    assert_eq!(
        t.rows::<i64>("SELECT COUNT(*) FROM account GROUP BY writer ORDER BY writer").await?,
        [100, 220]
    );
    Ok(())
}
