//! Work, memory and stack grow no faster than the input.

use std::{env, process::Command};

use super::{entities::*, *};

run_on!(shared: tenants_that_import_one_name_take_linear_work);

async fn tenants_that_import_one_name_take_linear_work(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut work = Vec::new();
    for (name, tenants) in [("few", 100), ("many", 1000)] {
        // The second import finds the rows of the first.
        TENANT_READS.set(0);
        for uses in [1, 2] {
            let mut graph = importer();
            graph.merge_all((0..tenants).map(|it| named_tag(it, name, uses)), &t.db).await?;
            graph.save(&t.db).await?;
        }
        work.push(TENANT_READS.get());
    }
    assert!(work[1] < 15 * work[0], "{work:?}");
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM tag WHERE uses = 2").await?, [1100]);
    assert_bystanders_unchanged(t).await
}

/// Whether this process runs only the test `name`. If not, it runs that in one that does, where no other
/// test adds to its memory, or dies of its stack overflow.
fn is_alone(name: &str) -> bool {
    const ALONE: &str = "KEY_TABLE_TEST_IS_ALONE";
    if env::var_os(ALONE).is_some() {
        return true;
    }
    let name = format!("{}::{name}", module_path!().split_once("::").unwrap().1);
    let mut command = Command::new(env::current_exe().unwrap());
    let output = command.args(["--exact", &name]).env(ALONE, "1").output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    assert!(output.status.success() && out.contains(" 1 passed"), "{out}{err}");
    false
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_differ_only_in_case_take_little_memory() {
    fn peak_kilobytes() -> Result<usize> {
        let status = std::fs::read_to_string("/proc/self/status")?;
        Ok(status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap().parse()?)
    }

    /// The bits of `number` tell which letters are capitals.
    fn spelling(number: i64) -> String {
        let letter = |(at, it): (usize, char)| match number >> at & 1 {
            0 => it,
            _ => it.to_ascii_uppercase(),
        };
        "abcdefghijkl".char_indices().map(letter).collect()
    }

    async fn test(t: &Test) -> Result<()> {
        fill(t).await?;
        let (ids, mut graph) = (1000..2000, Graph::new());
        let new = |id| section::ActiveModel::builder().set_id(id).set_name(spelling(id));
        graph.merge_all(ids.clone().map(new), &t.db).await?;
        graph.save(&t.db).await?;
        graph.clear();

        let before = peak_kilobytes()?;
        let renamed = |id| section::Entity::reference(id).set_name(spelling(id + 1000));
        graph.merge_all(ids.map(renamed), &t.db).await?;
        assert_eq!(graph.save(&t.db).await?.updated(), 1000);
        let growth = peak_kilobytes()? - before;
        assert!(growth < 25_000, "{growth} kB");
        assert_bystanders_unchanged(t).await
    }

    if is_alone("names_that_differ_only_in_case_take_little_memory") {
        run(Engine::Sqlite, |t| Box::pin(test(t)));
    }
}

#[test]
fn a_moved_row_may_have_a_long_chain_under_it() {
    async fn test(t: &Test) -> Result<()> {
        fill(t).await?;
        t.sql("UPDATE section SET parent_id = 1 WHERE id = 3").await?;
        let new = section::ActiveModel::builder;
        let chain = (1..30_000).fold(new(), |child, _| new().add_child(child));
        // It leaves the list that it is given in, so the model that comes back lacks it.
        let moved = section::Entity::reference(3).set_parent_id(Some(2)).add_child(chain);
        section::Entity::reference(1).add_child(moved).save_graph(&t.db).await?;
        assert_eq!(t.rows::<i64>("SELECT parent_id FROM section WHERE id = 3").await?, [2]);
        assert_eq!(t.count("section").await?, 30_003);
        assert_bystanders_unchanged(t).await
    }

    if is_alone("a_moved_row_may_have_a_long_chain_under_it") {
        run(Engine::Sqlite, |t| Box::pin(test(t)));
    }
}
