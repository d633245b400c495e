//! Calls that are joined in one transaction take turns.

use std::time::Duration;

use sea_orm::DatabaseExecutor;
use sea_orm_key_table::Series;

use crate::{entities::item, harness::*};

run_on!(shared: a_failed_save_takes_only_its_own_rows, a_failed_save_gives_back_no_other_calls_numbers);

entity! {
    #[key_table(custom_hooks)]
    slow "slow" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub fails: bool,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn after_save<C: ConnectionTrait>(model: Model, _: &C, _: bool) -> Result<Model, DbErr> {
            let pause = if model.fails { 100 } else { 200 };
            tokio::time::sleep(std::time::Duration::from_millis(pause)).await;
            if model.fails { Err(DbErr::Custom("refused".into())) } else { Ok(model) }
        }
    }
}

fn slow(id: i64, fails: bool) -> slow::ActiveModel {
    slow::ActiveModel { id: Set(id), fails: Set(fails) }
}

async fn a_failed_save_takes_only_its_own_rows(t: &Test) -> Result<()> {
    tables!(t: slow);
    let transaction = t.db.begin().await?;
    let (bad, good) = tokio::join!(
        slow(1, true).save_graph(&transaction),
        slow(2, false).save_graph(&transaction)
    );
    assert!(bad.is_err() && good.is_ok(), "{bad:?}, {good:?}");
    let wrapped = DatabaseExecutor::from(&transaction);
    let (bad, good) =
        tokio::join!(slow(3, true).save_graph(&wrapped), slow(4, false).save_graph(&wrapped));
    assert!(bad.is_err() && good.is_ok(), "{bad:?}, {good:?}");
    transaction.commit().await?;
    assert_eq!(t.rows::<i64>("SELECT id FROM slow ORDER BY id").await?, [2, 4]);
    Ok(())
}

async fn a_failed_save_gives_back_no_other_calls_numbers(t: &Test) -> Result<()> {
    tables!(t: slow, item);
    let (transaction, series) = (t.db.begin().await?, Series::new("joined"));
    let (keys, soon) =
        (KeyTable::transactional(), || tokio::time::sleep(Duration::from_millis(50)));
    let (bad, number, id) = tokio::join!(
        slow(1, true).save_graph(&transaction),
        async {
            soon().await;
            series.next(&transaction).await
        },
        async {
            soon().await;
            keys.scope(item::Entity::next_id(&transaction)).await
        },
    );
    assert!(bad.is_err());
    assert_eq!(series.next(&transaction).await?, number? + 1);
    assert_eq!(keys.scope(item::Entity::next_id(&transaction)).await?, id? + 1);
    Ok(())
}
