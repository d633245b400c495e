//! A save that says to try again has stored nothing.

use sea_orm_key_table_testbed::proxy::Cut;

use super::transactions::graph_of;
use crate::{entities::item, harness::*};

run_on!(servers: a_commit_whose_answer_is_cut_is_in_doubt, a_cut_before_the_commit_says_to_try_again);
run_on!(postgres: one_statement_whose_answer_is_cut_is_in_doubt);

async fn a_commit_whose_answer_is_cut_is_in_doubt(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, db) = t.proxied().await?;
    proxy.cut_next("COMMIT", Cut::BeforeReply);
    let error = graph_of(1).save(&db).await.unwrap_err();
    assert_eq!((error.kind(), error.table()), (ErrorKind::InDoubt, Some("item")), "{error}");
    assert_eq!(Error::from(DbErr::from(error)).kind(), ErrorKind::InDoubt);
    assert_eq!(t.count("item").await?, 1);
    Ok(())
}

async fn a_cut_before_the_commit_says_to_try_again(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, db) = t.proxied().await?;
    proxy.cut_next("INSERT", Cut::BeforeReply);
    assert_eq!(graph_of(1).save(&db).await.unwrap_err().kind(), ErrorKind::Unavailable);

    let transaction = db.begin().await?;
    proxy.cut_next("RELEASE", Cut::BeforeReply);
    let error = graph_of(1).save(&transaction).await.unwrap_err();
    assert_eq!((error.kind(), error.transaction_is_lost()), (ErrorKind::Unavailable, true));
    assert_eq!(t.count("item").await?, 0);
    Ok(())
}

async fn one_statement_whose_answer_is_cut_is_in_doubt(t: &Test) -> Result<()> {
    tables!(t: item);
    let (proxy, db) = t.proxied().await?;
    let mut graph = Graph::new();
    graph.push(item::ActiveModel { id: Set(1), label: Set("the marker".into()) });
    proxy.cut_next("the marker", Cut::BeforeReply);
    assert_eq!(graph.insert_at_once(&db).await.unwrap_err().kind(), ErrorKind::InDoubt);
    assert_eq!(t.count("item").await?, 1);
    Ok(())
}
