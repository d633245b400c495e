//! Work whose time could grow faster than its size: a tenth of it, and then all.

use std::time::Instant;

use anyhow::{Result, ensure};
use sea_orm::{ConnectionTrait, TransactionTrait};
use sea_orm_key_table::prelude::*;
use sea_orm_key_table_testbed::create_table;

use crate::{
    measure::{Report, Target, print, seconds, take_turns},
    site::Site,
};

#[allow(dead_code)]
mod folder {
    use sea_orm::entity::prelude::*;

    #[sea_orm_key_table::key_table]
    #[sea_orm::model]
    #[derive(Clone, Debug, PartialEq, DeriveEntityModel)]
    #[sea_orm(table_name = "folder")]
    pub struct Model {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub parent_id: i64,
        pub name: String,
        #[sea_orm(
            self_ref,
            relation_enum = "Parent",
            relation_reverse = "Children",
            from = "parent_id",
            to = "id"
        )]
        pub parent: BelongsTo<Entity>,
        #[sea_orm(self_ref, relation_enum = "Children", relation_reverse = "Parent")]
        pub children: HasMany<Entity>,
    }
}

#[derive(Clone, Copy)]
enum Work {
    RefusedMerges,
    RefusedRecords,
    DeepCascade,
    DeepNaturalKeys,
}

pub async fn compare(site: &Site, report: &Report) -> Result<()> {
    create_table(folder::Entity, &site.db).await?;
    let sql = "CREATE INDEX folder_name ON folder (parent_id, name); INSERT INTO folder VALUES (1, 1, '')";
    site.db.execute_unprepared(sql).await?;
    for (work, name, size) in [
        (Work::RefusedMerges, "30,000 merges, of which a tenth are refused", 30_000),
        (Work::RefusedRecords, "An `import` of 3,000 records that are all refused", 3000),
        (Work::DeepCascade, "A cascade 3,000 deep, beside a list of 3,000", 3000),
        (Work::DeepNaturalKeys, "A path of 3,000 natural keys", 3000),
    ] {
        let turn = async |size| site.keys.scope(turn(work, size, site)).await;
        let [all, tenth] = take_turns(report.rounds, [size, size / 10], turn).await?;
        print(
            &format!("{name}, {}", site.engine),
            "a tenth of it",
            [&all, &tenth],
            seconds,
            Target::AtMost(12.0),
        );
    }
    Ok(())
}

async fn turn(work: Work, size: usize, site: &Site) -> Result<f64> {
    let (db, mut graph) = (site.db.begin().await?, Graph::new());
    let (root, new) =
        (|| folder::Entity::reference(1), || folder::ActiveModel::builder().set_name("new"));
    let path = || (0..size).fold(root(), |parent, _| new().set_parent(parent));
    let mut started = Instant::now();
    match work {
        Work::RefusedMerges => {
            for number in 0..size as i64 {
                let id = if number % 10 == 9 { number - 1 } else { number };
                let merged = graph
                    .merge(folder::Entity::reference(id).set_name(number.to_string()), &db)
                    .await;
                ensure!(merged.is_ok() == (id == number));
            }
        }
        Work::RefusedRecords => {
            let orphans = (0..size).map(|_| new().set_parent_id(-1));
            ensure!(graph.import(orphans, &db).await.is_err_and(|it| it.violation().is_some()));
        }
        Work::DeepCascade => {
            let kept = graph.merge_all((0..size).map(|_| new().set_parent_id(1)), &db).await?;
            graph.merge(path(), &db).await?;
            graph.save(&db).await?;
            graph.clear();
            let mut root = root();
            root.children.replace_all(kept.into_iter().chain([1]).map(folder::Entity::reference));
            started = Instant::now();
            graph.merge(root, &db).await?;
            ensure!(graph.save(&db).await?.deleted() == size);
        }
        Work::DeepNaturalKeys => {
            graph.reuse_by::<folder::Entity>([folder::Column::ParentId, folder::Column::Name]);
            graph.merge(path(), &db).await?;
            ensure!(graph.len() == size);
        }
    }
    let time = started.elapsed().as_secs_f64();
    db.rollback().await?;
    Ok(time)
}
