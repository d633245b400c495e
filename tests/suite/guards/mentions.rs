//! A versioned row that one graph reaches in two ways.

macro_rules! mentions {
    () => {
        run_on!(shared:
            a_mention_that_sets_nothing_is_compared_if_its_row_is_written,
            an_owner_that_loses_a_row_to_another_call_is_raised,
            a_row_that_is_cleared_and_raised_is_written_once,
            a_row_that_is_skipped_as_found_keeps_its_guards,
        );

        async fn a_mention_that_sets_nothing_is_compared_if_its_row_is_written(t: &Test) -> Result<()> {
            fill(t).await?;
            let (before, edit) = (dump(&t.db).await?, invoice(1, 1).set_total(9));
            let error = merged(t, [edit.clone(), loaded(1, 1, 7)]).await?.save(&t.db).await.unwrap_err();
            assert_eq!((error.kind(), error.positions()), (ErrorKind::Conflict, &[1][..]));
            assert_fails!(loaded(1, 1, 7).add_item(item(1).set_invoice(edit.clone())).save_graph(&t.db).await, Stale);
            let mut clearing = merged(t, [loaded(1, 1, 7)]).await?;
            clearing.cascade_delete(client(1, 1));
            assert_fails!(clearing.save(&t.db).await, Stale, "\"invoice\"");
            assert_eq!(dump(&t.db).await?, before);

            merged(t, [loaded(1, 1, 1), edit, loaded(3, 1, 7)]).await?.save(&t.db).await?;
            assert_eq!(revisions(t, "invoice").await?, [2, 1, 1, 1]);

            let mut too_early = merged(t, [invoice(9, 1).set_total(4)]).await?;
            too_early.push(invoice::ActiveModel { id: Set(key(9)), total: Set(0), ..Default::default() });
            assert_fails!(too_early.save(&t.db).await, MissingRow);
            Ok(())
        }

        async fn an_owner_that_loses_a_row_to_another_call_is_raised(t: &Test) -> Result<()> {
            fill(t).await?;
            let moving = async |revision, is_listed| {
                let (mut source, mut target) = (client(1, revision), client(3, 1));
                source.invoices.replace_all([]);
                if is_listed {
                    target.invoices.replace_all([invoice(3, 1)]);
                }
                merged(t, [source, target.add_invoice(invoice(1, 1))]).await?.save(&t.db).await
            };
            assert_fails!(moving(7, true).await, Stale, "\"client\"");
            assert_fails!(moving(7, false).await, Stale, "\"client\"");
            moving(1, true).await?;
            assert_eq!(revisions(t, "client").await?, [2, 1, 2, 1]);

            let mut unmarked = loaded(3, 1, 7);
            unmarked.marks.replace_all([]);
            let mut graph = merged(t, [unmarked]).await?;
            graph.delete(invoice_mark::ActiveModel { invoice_id: Set(key(3)), mark_id: Set(key(3)) });
            assert_fails!(graph.save(&t.db).await, Stale, "\"invoice\"");
            Ok(())
        }

        async fn a_row_that_is_cleared_and_raised_is_written_once(t: &Test) -> Result<()> {
            fill(t).await?;
            let mut graph = merged(t, [loaded(1, 1, 1).add_item(new_item(9))]).await?;
            graph.cascade_delete(client(1, 1));
            let changes = graph.save_with_changes(&t.db).await?;
            assert_eq!((changes.len(), changes.saved().updated(), calls().len()), (3, 1, 1));
            assert_eq!(revisions(t, "invoice").await?, [2, 1, 1, 1]);
            Ok(())
        }

        async fn a_row_that_is_skipped_as_found_keeps_its_guards(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("UPDATE invoice SET total = 5 WHERE client_id IN (SELECT id FROM client WHERE code = 'c1')").await?;
            let record = invoice::ActiveModel::builder().set_tenant(1).set_total(5).set_client_id(key(1));
            let upserting = async |records: Vec<_>| {
                let mut graph = Graph::new();
                graph.skip_unchanged();
                graph.upsert_by::<invoice::Entity>([invoice::Column::ClientId]);
                graph.merge_all(records, &t.db).await.map(|_| graph)
            };
            let graph = upserting(vec![record.clone(), record.clone().set_revision(7)]).await?;
            assert_fails!(graph.save(&t.db).await, Stale);
            let saved = upserting(vec![record.clone(), record.clone().add_item(new_item(9))]).await?.save(&t.db).await?;
            assert_eq!((saved.updated(), saved.unchanged()), (1, 0));

            let mut graph = upserting(vec![record]).await?;
            graph.cascade_delete(client(1, 1));
            assert_eq!(graph.save(&t.db).await?.updated(), 1);
            assert_eq!(revisions(t, "invoice").await?, [3, 1, 1, 1]);
            Ok(())
        }
    };
}
