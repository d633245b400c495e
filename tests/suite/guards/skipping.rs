//! Guards beside `skip_unchanged` and `save_with_changes`.

macro_rules! skipping {
    () => {
        run_on!(shared: a_skipped_row_keeps_its_version_and_its_guards, a_raised_version_is_a_change);

        async fn skipping(t: &Test, model: invoice::ActiveModelEx) -> Result<sea_orm_key_table::Changes, Error> {
            let mut graph = merged(t, [model]).await?;
            graph.skip_unchanged();
            graph.save_with_changes(&t.db).await
        }

        async fn a_skipped_row_keeps_its_version_and_its_guards(t: &Test) -> Result<()> {
            fill(t).await?;
            let before = dump(&t.db).await?;
            let mut whole = invoice(1, 1).set_revision(1).set_total(0);
            whole.items.replace_all([item(1).set_amount(0)]);
            for (model, unchanged) in [(invoice(1, 1).set_revision(1), 1), (loaded(1, 1, 1).set_total(0), 1), (whole, 2)] {
                let changes = skipping(t, model).await?;
                assert_eq!((changes.len(), changes.saved().updated(), changes.saved().unchanged()), (0, 0, unchanged));
            }
            assert_fails!(skipping(t, loaded(1, 1, 7).set_total(0)).await, Stale);
            assert_fails!(skipping(t, invoice(1, 1).set_revision(7)).await, Stale);
            assert_fails!(skipping(t, invoice(2, 1).set_total(0)).await, MissingRow);
            assert_fails!(skipping(t, invoice(1, 1).add_item(item(2).set_amount(0))).await, MissingRow);
            assert_eq!((dump(&t.db).await?, calls()), (before, Vec::new()));
            Ok(())
        }

        async fn a_raised_version_is_a_change(t: &Test) -> Result<()> {
            fill(t).await?;
            let changes = skipping(t, loaded(1, 1, 1).set_total(0).add_item(item(1).set_amount(5))).await?;
            let told = changes.iter().flat_map(|change| {
                assert_eq!(change.key(), [Value::from(key(1))]);
                change.columns().iter().map(|it| (change.table(), it.name, it.after.clone()))
            });
            let mut told = Vec::from_iter(told);
            told.sort_by_key(|it| it.0);
            assert_eq!(told, [("invoice", "revision", Some(2.into())), ("item", "amount", Some(5.into()))]);
            assert_eq!(revisions(t, "invoice").await?, [2, 1, 1, 1]);

            // Another tenant's row is not told of either.
            let mut graph = Graph::new();
            graph.cascade_delete(invoice(2, 1));
            assert_eq!(graph.save_with_changes(&t.db).await?.len(), 0);
            graph.cascade_delete(invoice(2, 2));
            assert_eq!(graph.save_with_changes(&t.db).await?.len(), 4);
            Ok(())
        }
    };
}
