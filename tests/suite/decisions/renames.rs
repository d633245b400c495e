//! A foreign key that points at a unique text column, which the same graph changes.

use std::time::Duration;

use crate::harness::*;

run_on!(shared: a_child_gets_the_new_name, an_equal_pointer_is_written_if_its_name_changes_hands);
run_on!(servers: a_rename_waits_for_another_that_hands_its_name_over);

entity! {
    #[key_table]
    team "team" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub name: String,
        #[sea_orm(has_many)]
        pub fans: HasMany<super::fan::Entity>,
    }
}

entity! {
    #[key_table]
    fan "fan" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub team_name: String,
        #[sea_orm(belongs_to, from = "team_name", to = "name", on_update = "Cascade")]
        pub team: BelongsTo<super::team::Entity>,
    }
}

const FANS: &str = "SELECT team_name FROM fan ORDER BY id";

async fn fill(t: &Test) -> Result<()> {
    tables!(t: team, fan);
    t.sql("INSERT INTO team VALUES (1, 'ants'), (2, 'bees'), (3, 'cats'); INSERT INTO fan VALUES (1, 'ants'), (3, 'cats')").await
}

fn renamed(id: i64, name: &str) -> team::ActiveModelEx {
    team::Entity::reference(id).set_name(name)
}

async fn a_child_gets_the_new_name(t: &Test) -> Result<()> {
    fill(t).await?;
    renamed(2, "owls").add_fan(fan::ActiveModel::builder().set_id(2)).save_graph(&t.db).await?;
    assert_eq!(t.rows::<String>(FANS).await?, ["ants", "owls", "cats"]);
    Ok(())
}

async fn an_equal_pointer_is_written_if_its_name_changes_hands(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.skip_unchanged();
    graph.merge_all([renamed(1, "owls"), renamed(2, "ants")], &t.db).await?;
    graph.merge(fan::Entity::reference(1).set_team_name("ants"), &t.db).await?;
    graph.save(&t.db).await?;
    assert_eq!(t.rows::<String>(FANS).await?, ["ants", "cats"]);
    Ok(())
}

/// Until the other writer commits, "ants" is team 1. Afterwards the fan of "ants" is team 3's.
async fn a_rename_waits_for_another_that_hands_its_name_over(t: &Test) -> Result<()> {
    fill(t).await?;
    let other = t.db.begin().await?;
    for (id, name) in [(1, "elks"), (3, "ants")] {
        other
            .execute_unprepared(&format!("UPDATE team SET name = '{name}' WHERE id = {id}"))
            .await?;
    }
    let saving = renamed(1, "owls").add_fan(fan::Entity::reference(3)).save_graph(&t.db);
    let (saved, committed) = tokio::join!(saving, async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        other.commit().await
    });
    committed?;
    assert_fails!(saved, MissingRow);
    assert_eq!(t.rows::<String>(FANS).await?, ["elks", "ants"]);
    Ok(())
}
