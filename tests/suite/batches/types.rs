//! A bound value keeps its type beside a NULL, be that padding or another row's value.

use super::{set_levels, store_gauges};
use crate::harness::*;

run_on!(shared: a_huge_number_does_not_find_its_neighbour);
run_on!(mysql: a_number_beside_a_null_is_not_written_as_text);

entity! {
    #[key_table]
    record "record" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub source: i32,
        pub number: i64,
    }
}

/// One integer is sought in a list, and two in a join. No index hides how they are compared.
async fn a_huge_number_does_not_find_its_neighbour(t: &Test) -> Result<()> {
    use record::Column::{Number, Source};

    tables!(t: record);
    let numbers = |offset: i64| (0..17).map(move |n| (1 << 60) + 1024 * n + offset);
    for (offset, key) in [(0, &[Number][..]), (1, &[Number]), (2, &[Source, Number])] {
        let mut graph = Graph::new();
        graph.upsert_by::<record::Entity>(key.iter().copied());
        let new = |number| record::ActiveModel::builder().set_source(1).set_number(number);
        graph.merge_all(numbers(offset).map(new), &t.db).await?;
        assert_eq!(graph.save(&t.db).await?.inserted(), 17, "by {key:?}");
    }
    let stored = t.rows::<i64>("SELECT number FROM record ORDER BY id").await?;
    assert_eq!(stored, Vec::from_iter((0..3).flat_map(numbers)));
    Ok(())
}

/// A `BIT` column stores the text "5" as 53.
async fn a_number_beside_a_null_is_not_written_as_text(t: &Test) -> Result<()> {
    t.sql("CREATE TABLE gauge (id BIGINT PRIMARY KEY, level BIT(16))").await?;
    store_gauges(t, 17).await?;
    for levels in [vec![None, None], vec![Some(5), None], vec![None, Some(6)], vec![Some(7); 17]] {
        set_levels((1..).zip(levels.clone())).save(&t.db).await?;
        let stored = "SELECT CAST(level AS SIGNED) FROM gauge ORDER BY id";
        assert_eq!(t.rows::<Option<i64>>(stored).await?[..levels.len()], levels);
    }
    Ok(())
}
