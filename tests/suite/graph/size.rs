//! Large graphs, in few statements.

use crate::{
    entities::{
        hooked,
        loops::node,
        shop::{self, order},
    },
    harness::*,
};

run_on!(shared: a_thousand_nested_orders, a_long_chain_given_child_first, a_deeply_nested_chain, forty_thousand_children, many_composite_keys_are_read_back, set_and_unset_rows_alternate, rows_past_the_packet_limit);

entity! {
    #[key_table]
    document "document" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub body: String,
        pub data: Json,
    }
}

entity! {
    pair "pair" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub left_id: i64,
        #[sea_orm(primary_key, auto_increment = false)]
        pub right_id: i32,
    }

    #[async_trait::async_trait]
    impl ActiveModelBehavior for ActiveModel {
        async fn after_save<C: ConnectionTrait>(row: Model, _: &C, _: bool) -> Result<Model, DbErr> {
            super::hooked::record(format!("{:?}", (row.left_id, row.right_id)));
            Ok(row)
        }
    }
}

/// Inserts `graph`, and returns its statements, on which SeaORM's metric callback must agree.
async fn statements(t: &Test, graph: &Graph) -> Result<usize> {
    t.statements();
    let inserted = graph.insert(&t.db).await?;
    assert_eq!((inserted.rows(), inserted.statements()), (graph.len(), t.statements().len()));
    Ok(inserted.statements())
}

async fn a_thousand_nested_orders(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = Graph::new();
    for _ in 0..1000 {
        graph.add(order::with_lines(10), &t.db).await?;
    }
    assert!(statements(t, &graph).await? <= 10);
    assert_eq!(t.rows::<i64>("SELECT COUNT(*) FROM line GROUP BY order_id").await?, [10; 1000]);
    Ok(())
}

async fn a_long_chain_given_child_first(t: &Test) -> Result<()> {
    tables!(t: node);
    let mut graph = Graph::new();
    (1..=100_000).for_each(|id| graph.push(node::new(id, (id < 100_000).then_some(id + 1))));
    assert!(statements(t, &graph).await? <= 200_000 / 32_766 + 1);
    assert_eq!(
        t.rows::<i64>("SELECT COUNT(*) FROM node WHERE parent_id = id + 1").await?,
        [99_999]
    );
    Ok(())
}

async fn a_deeply_nested_chain(t: &Test) -> Result<()> {
    tables!(t: node);
    let chain =
        |top| (1..30_000).fold(top, |parent, _| node::ActiveModel::builder().set_parent(parent));
    let mut graph = Graph::new();
    let update =
        node::ActiveModel { id: Unchanged(0), ..Default::default() }.into_ex().set_label("changed");
    assert_fails!(
        graph.add(update.set_parent(chain(node::ActiveModel::builder())), &t.db).await,
        Inexpressible
    );
    graph.add(chain(node::ActiveModel::builder()), &t.db).await?;
    assert!(statements(t, &graph).await? <= 6);
    assert_eq!(t.count("node").await?, 30_000);
    Ok(())
}

async fn forty_thousand_children(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = Graph::new();
    graph.add(order::with_lines(40_000), &t.db).await?;
    assert!(statements(t, &graph).await? <= 6);
    assert_eq!(t.count("line").await?, 40_000);
    Ok(())
}

async fn many_composite_keys_are_read_back(t: &Test) -> Result<()> {
    tables!(t: pair);
    // So high that a comparison as floats would take neighbours for equal.
    let pairs: Vec<_> = (0..2000).map(|n| (i64::MAX - i64::from(n % 4), n / 4 - 250)).collect();
    let mut graph = Graph::new();
    for &(left, right) in &pairs {
        graph.push(pair::ActiveModel { left_id: Set(left), right_id: Set(right) });
    }
    assert!(statements(t, &graph).await? <= 5);
    assert_eq!(hooked::calls(), Vec::from_iter(pairs.iter().map(|pair| format!("{pair:?}"))));
    Ok(())
}

async fn set_and_unset_rows_alternate(t: &Test) -> Result<()> {
    shop::create(t).await?;
    tables!(t: node);
    let mut graph = Graph::new();
    for id in 1..=600 {
        let text = || if id % 2 == 0 { Set("set".to_owned()) } else { NotSet };
        graph.push(order::ActiveModel { id: Set(id), note: text(), ..Default::default() });
        // In a chain, the rows cannot be sorted by the columns that they set.
        graph
            .push(node::ActiveModel { label: text(), ..node::new(id, (id > 1).then_some(id - 1)) });
    }
    assert!(statements(t, &graph).await? <= 5);
    assert_eq!(
        t.rows::<String>(r#"SELECT note FROM "order" ORDER BY id"#).await?,
        ["none", "set"].repeat(300)
    );
    assert_eq!(
        t.rows::<String>("SELECT label FROM node ORDER BY id").await?,
        ["it's ? $1", "set"].repeat(300)
    );
    Ok(())
}

async fn rows_past_the_packet_limit(t: &Test) -> Result<()> {
    let text = if t.backend == DbBackend::MySql { "LONGTEXT" } else { "TEXT" };
    t.sql(&format!("CREATE TABLE document (id BIGINT PRIMARY KEY, body {text}, data JSON)"))
        .await?;
    let (mut graph, large) = (Graph::new(), "x".repeat(200_000));
    for n in 0..400 {
        let (body, data) = if n < 200 { (&*large, "") } else { ("", &*large) };
        graph.add(document::ActiveModel::builder().set_body(body).set_data(data), &t.db).await?;
    }
    assert!(statements(t, &graph).await? <= 10);
    assert_eq!(
        t.rows::<i64>("SELECT COUNT(*) FROM document WHERE LENGTH(body) = 200000").await?,
        [200]
    );
    Ok(())
}
