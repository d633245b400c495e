//! A task points at its project, and by the same column and one more at a step of that project.

use crate::harness::*;

run_on!(shared:
    a_task_that_loses_its_step_keeps_its_project,
    a_step_takes_no_task_of_another_project,
    the_last_column_of_a_foreign_key_leads_to_no_other_tenant,
);

entity! {
    #[key_table]
    project "project" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(has_many)]
        pub tasks: HasMany<super::task::Entity>,
    }
}

entity! {
    #[key_table(assign = false, tenant(team))]
    step "step" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub project_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i32,
        pub team: i32,
        #[sea_orm(has_many)]
        pub tasks: HasMany<super::task::Entity>,
    }
}

entity! {
    #[key_table(tenant(team))]
    task "task" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub team: i32,
        pub project_id: Option<i64>,
        pub number: Option<i32>,
        #[sea_orm(belongs_to, from = "project_id", to = "id")]
        pub project: BelongsTo<Option<super::project::Entity>>,
        #[sea_orm(belongs_to, from = "(project_id, number)", to = "(project_id, number)")]
        pub step: BelongsTo<Option<super::step::Entity>>,
    }
}

type Task = (Option<i64>, Option<i32>);

const AS_FILLED: [Task; 4] = [(Some(1), Some(1)), (Some(1), None), (Some(2), None), (None, None)];

async fn fill(t: &Test) -> Result<()> {
    tables!(t: project, step, task);
    t.sql(
        "INSERT INTO project VALUES (1), (2); INSERT INTO step VALUES (1, 1, 1), (2, 2, 2);
         INSERT INTO task VALUES (1, 1, 1, 1), (2, 1, 1, NULL), (3, 1, 2, NULL), (4, 1, NULL, NULL)",
    )
    .await
}

async fn tasks(t: &Test) -> Result<Vec<Task>> {
    t.rows("SELECT project_id, number FROM task ORDER BY id").await
}

fn first_step() -> step::ActiveModelEx {
    step::Entity::reference((1, 1)).set_team(1)
}

async fn a_task_that_loses_its_step_keeps_its_project(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.cascade_delete(first_step());
    graph.save(&t.db).await?;
    assert_eq!(tasks(t).await?, [(Some(1), None), AS_FILLED[1], AS_FILLED[2], AS_FILLED[3]]);

    let new = task::ActiveModel::builder().set_team(1).set_step_option(None::<step::ActiveModelEx>);
    project::Entity::reference(2).add_task(new).save_graph(&t.db).await?;
    assert_eq!(tasks(t).await?[4], (Some(2), None));
    Ok(())
}

async fn a_step_takes_no_task_of_another_project(t: &Test) -> Result<()> {
    fill(t).await?;
    let taking = |id| first_step().add_task(task::Entity::reference(id));
    assert_fails!(taking(3).save_graph(&t.db).await, MissingRow, "other parent's child");
    assert_eq!(tasks(t).await?, AS_FILLED);
    taking(2).add_task(task::Entity::reference(4)).save_graph(&t.db).await?;
    assert_eq!(tasks(t).await?, [AS_FILLED[0], AS_FILLED[0], AS_FILLED[2], AS_FILLED[0]]);

    let loaded = task::Entity::find_by_id(3).one(&t.db).await?.unwrap().into_active_model();
    first_step().add_task(loaded).save_graph(&t.db).await?;
    assert_eq!(tasks(t).await?, [AS_FILLED[0]; 4]);
    Ok(())
}

async fn the_last_column_of_a_foreign_key_leads_to_no_other_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let completed = task::Entity::reference(3).set_team(1).set_number(Some(2));
    assert_fails!(completed.save_graph(&t.db).await, MissingRow, "own tenant");
    assert_eq!(tasks(t).await?, AS_FILLED);
    Ok(())
}
