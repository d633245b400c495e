//! The rules of `docs/guards.md`, one by one.

macro_rules! rules {
    () => {
        run_on!(shared:
            another_tenants_row_is_not_there,
            a_delete_of_another_tenants_row_removes_nothing,
            a_fixed_column_is_compared_and_never_written,
            a_natural_key_heeds_fixed_columns,
            a_version_rises_once_per_save,
            a_version_guards_what_is_saved_through_its_row,
            the_first_failure_decides_and_all_stale_models_are_named,
            seaorms_own_calls_cannot_bypass_a_version,
        );

        async fn another_tenants_row_is_not_there(t: &Test) -> Result<()> {
            fill(t).await?;
            let before = dump(&t.db).await?;
            let listing = |items: Vec<item::ActiveModelEx>| {
                let mut invoice = invoice(1, 1);
                invoice.items.replace_all(items);
                invoice
            };
            let mut emptied = invoice(2, 1);
            emptied.items.replace_all([]);
            let foreign_note = note(2).set_length(5);
            let new_listing = |item: item::ActiveModelEx| {
                let mut new = invoice::ActiveModel::builder().set_id(key(9)).set_tenant(1).set_total(0);
                new.items.replace_all([item]);
                new
            };
            let (mut without_notes, mut taking_a_note) = (item(2), new_item(9));
            without_notes.notes.replace_all([]);
            taking_a_note.notes.replace_all([foreign_note.clone()]);
            for (model, table) in [
                (invoice(2, 1).set_total(5), "invoice"),
                (invoice(2, 1).set_revision(99), "invoice"),
                (invoice(2, 1), "invoice"),
                (loaded(2, 1, 1).add_item(item(2).set_amount(5)), "invoice"),
                (emptied, "invoice"),
                (listing(vec![item(1), item(2)]), "item"),
                (listing(vec![item(2).set_amount(5)]), "item"),
                (listing(vec![item(2).set_invoice_id(key(2))]), "item"),
                (new_listing(item(2).set_amount(5)), "item"),
                (new_listing(item(404)), "item"),
                (new_listing(without_notes), "item"),
                (listing(vec![item(1), taking_a_note]), "note"),
                (invoice(1, 1).add_item(item(2)), "item"),
                (invoice(1, 1).add_item(item(1).add_note(foreign_note)), "note"),
                (invoice(1, 1).set_client(client::Entity::reference(key(2)).set_tenant(1)), "client"),
                (invoice(1, 1).add_mark(mark::Entity::reference(key(2)).set_tenant(1)), "mark"),
            ] {
                let error = model.clone().save_graph(&t.db).await.map(drop).unwrap_err();
                assert!(matches!(error, Error::MissingRow { .. }) && error.table() == Some(table), "{error}: {model:?}");
            }
            // Each mention is compared, not only the one that writes.
            let graph = merged(t, [invoice(2, 2).set_total(5), loaded(2, 1, 1)]).await?;
            assert_fails!(graph.save(&t.db).await, MissingRow);
            assert_eq!((dump(&t.db).await?, calls()), (before, Vec::new()));
            Ok(())
        }

        async fn a_delete_of_another_tenants_row_removes_nothing(t: &Test) -> Result<()> {
            fill(t).await?;
            let (before, mut graph) = (dump(&t.db).await?, Graph::new());
            graph.cascade_delete(invoice(2, 1).set_revision(99));
            graph.delete(note::ActiveModel::from(note(4).set_item_id(key(1))));
            assert_eq!(graph.save(&t.db).await?.deleted(), 0);
            assert_eq!(dump(&t.db).await?, before);

            graph.cascade_delete(invoice(2, 2));
            graph.cascade_delete(invoice(2, 2));
            assert_eq!(graph.save(&t.db).await?.deleted(), 4);
            graph.clear();
            graph.cascade_delete(loaded(1, 1, 7));
            assert_fails!(graph.save(&t.db).await, Stale, "\"invoice\"");
            Ok(())
        }

        async fn a_fixed_column_is_compared_and_never_written(t: &Test) -> Result<()> {
            fill(t).await?;
            let saved = invoice(1, 1).set_total(-1).save_graph(&t.db).await?;
            assert_eq!((saved.tenant, saved.revision), (Unchanged(Some(1)), Unchanged(2)));

            // NULL equals NULL.
            t.sql("UPDATE invoice SET tenant = NULL").await?;
            assert_fails!(loaded(1, 1, 2).set_total(1).save_graph(&t.db).await, MissingRow);
            let saved = loaded(1, 1, 2).set_tenant(None).set_total(1).save_graph(&t.db).await?;

            t.statements();
            saved.save_graph(&t.db).await?;
            assert_eq!(t.statements(), [""; 0]);

            // A new row gets its fixed columns from any mention.
            let mut graph = merged(t, [new_item(9)]).await?;
            graph.merge(loaded(1, 1, 3).set_tenant(None).add_item(item(9)), &t.db).await?;
            assert_eq!(graph.save(&t.db).await?.inserted(), 1);
            Ok(())
        }

        async fn a_natural_key_heeds_fixed_columns(t: &Test) -> Result<()> {
            fill(t).await?;
            let mut graph = Graph::new();
            graph.reuse_by::<client::Entity>([client::Column::Code]);
            let record = |(id, tenant): (i64, i32)| {
                let mut client = client::ActiveModel::builder().set_tenant(tenant).set_code("c1");
                if !is_issued() {
                    client.id = Set(key(id));
                }
                client
            };
            let ids = graph.merge_all([(11, 2), (12, 1), (13, 3), (14, 4), (15, 3)].map(record), &t.db).await?;
            assert!(ids[..2] == [key(2), key(1)] && ids[2] != ids[3] && ids[2] == ids[4], "{ids:?}");
            assert_eq!(graph.save(&t.db).await?.inserted(), 2);

            // The version of a reused row does not count, and that of an upsert only if it is given.
            graph.clear();
            let new = invoice::ActiveModel::builder().set_id(key(9)).set_total(0);
            graph.merge(record((16, 1)).set_revision(7).add_invoice(new), &t.db).await?;
            graph.save(&t.db).await?;
            graph.clear();
            graph.upsert_by::<client::Entity>([client::Column::Code]);
            graph.merge(record((17, 1)).set_revision(7), &t.db).await?;
            assert_fails!(graph.save(&t.db).await, Stale);
            assert_eq!(revisions(t, "client").await?, [1; 6]);
            Ok(())
        }

        /// Whether the key table gives the ids.
        fn is_issued() -> bool {
            size_of_val(&key(0)) == 8
        }

        async fn a_version_rises_once_per_save(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(revisions(t, "invoice").await?, [1; 4]);
            let mentions = [loaded(1, 1, 1).set_total(5), invoice(1, 1).set_revision(1), loaded(1, 1, 1).add_item(new_item(9))];
            let mut graph = merged(t, mentions).await?;
            graph.update(invoice::ActiveModel::from(invoice(2, 2).set_total(5)));
            // This is a touch.
            graph.merge(invoice(3, 1).set_revision(1), &t.db).await?;
            graph.check(&t.db).await?;
            graph.save(&t.db).await?;
            assert_eq!(revisions(t, "invoice").await?, [2, 2, 2, 1]);
            let error = graph.save(&t.db).await.unwrap_err();
            assert_eq!((error.kind(), error.positions()), (ErrorKind::Conflict, &[0, 1, 2, 3, 4][..]));
            assert_eq!(Error::from(DbErr::from(error)).kind(), ErrorKind::Conflict);

            // A failed save leaves the version, so the same graph can go again.
            let graph = merged(t, [loaded(4, 2, 1).set_client_id(key(9))]).await?;
            assert_fails!(graph.save(&t.db).await, Statement);
            client::ActiveModel::builder().set_id(key(9)).set_tenant(2).set_code("new").save_graph(&t.db).await?;
            graph.save(&t.db).await?;

            let original = invoice::Entity::find_by_id(key(4)).one(&t.db).await?.unwrap();
            let mut graph = Graph::new();
            let copy = invoice::ActiveModel { id: Set(key(50)), ..original.into_active_model() };
            graph.add_copy(copy, &t.db).await?;
            graph.save(&t.db).await?;
            assert_eq!(revisions(t, "invoice").await?, [2, 2, 2, 2, 1]);

            t.sql("UPDATE invoice SET revision = 2147483647").await?;
            assert_fails!(loaded(1, 1, i32::MAX).set_total(6).save_graph(&t.db).await, Exhausted, "widen");
            Ok(())
        }

        async fn a_version_guards_what_is_saved_through_its_row(t: &Test) -> Result<()> {
            fill(t).await?;
            let unchanged = |revision| {
                let mut invoice = loaded(1, 1, revision).add_mark(mark(1)).set_client(client(1, 1));
                invoice.client_id = Unchanged(Some(key(1)));
                invoice.items.replace_all([item(1)]);
                invoice
            };
            assert_fails!(unchanged(7).save_graph(&t.db).await, Stale);
            unchanged(1).save_graph(&t.db).await?;
            assert_eq!((revisions(t, "invoice").await?, calls().len()), (vec![1; 4], 0));

            let edits: [fn(&mut invoice::ActiveModelEx); 5] = [
                |it| _ = it.items[0].notes.push(note(1).set_length(5)),
                |it| _ = it.marks.push(mark(3)),
                |it| _ = it.marks.replace_all([]),
                |it| _ = it.items[0].notes.replace_all([]),
                |it| _ = it.items.replace_all([]),
            ];
            for (edit, revision) in edits.into_iter().zip(1..) {
                let [mut stale, mut fresh] = [revision - 1, revision].map(unchanged);
                edit(&mut stale);
                edit(&mut fresh);
                assert_fails!(stale.save_graph(&t.db).await, Stale, "\"invoice\"");
                assert_eq!(fresh.save_graph(&t.db).await?.revision, Unchanged(revision + 1));
                assert_eq!(calls(), ["invoice"]);
            }
            assert_eq!([revisions(t, "client").await?, revisions(t, "mark").await?], [[1; 4]; 2]);

            // It reaches upward only from a part. A child that is cleared is an update too.
            new_item(9).set_invoice(loaded(2, 2, 1)).save_graph(&t.db).await?;
            let mut client = client(3, 1);
            client.invoices.replace_all([]);
            client.save_graph(&t.db).await?;
            assert_eq!([revisions(t, "invoice").await?, revisions(t, "client").await?], [[6, 2, 2, 1], [1, 1, 2, 1]]);
            Ok(())
        }

        async fn the_first_failure_decides_and_all_stale_models_are_named(t: &Test) -> Result<()> {
            fill(t).await?;
            let with_a_gone_item = |revision| {
                let mut invoice = loaded(1, 1, revision);
                invoice.items.replace_all([item(1), item(404)]);
                invoice
            };
            assert_fails!(with_a_gone_item(0).save_graph(&t.db).await, Stale);
            assert_fails!(with_a_gone_item(1).save_graph(&t.db).await, MissingRow, "\"item\"");

            let (good, stale, foreign) = (loaded(1, 1, 1).set_total(5), loaded(3, 1, 0).set_total(5), loaded(2, 1, 0).set_total(5));
            let graph = merged(t, [good.clone(), stale.clone(), foreign.clone(), loaded(4, 2, 0).set_total(5)]).await?;
            let error = graph.save(&t.db).await.unwrap_err();
            assert_eq!((error.kind(), error.position(), error.positions()), (ErrorKind::Conflict, Some(1), &[1, 3][..]));
            let error = merged(t, [good, foreign, stale]).await?.save(&t.db).await.unwrap_err();
            assert!(matches!(error, Error::MissingRow { .. }) && error.positions() == [1], "{error}");
            assert_eq!(calls(), [""; 0]);
            Ok(())
        }

        async fn seaorms_own_calls_cannot_bypass_a_version(t: &Test) -> Result<()> {
            fill(t).await?;
            let new = mark::ActiveModel { id: Set(key(9)), tenant: Set(1), revision: NotSet };
            let stored = new.insert(&t.db).await?;
            assert_eq!(stored.revision, 1);
            let edited = mark::ActiveModel { tenant: Set(2), ..stored.clone().into_active_model() };
            assert_fails!(edited.update(&t.db).await, WrongCall, "`save_graph`");
            assert_fails!(stored.delete(&t.db).await, WrongCall, "`Graph::delete`");

            let from_a_hook = invoice(1, 1).set_total(-2).save_graph(&t.db).await.map(drop).unwrap_err();
            assert!(from_a_hook.kind() == ErrorKind::InvalidInput && from_a_hook.to_string().contains("bypass"));
            // An entity with no version is left to them.
            item(1).set_amount(5).update(&t.db).await?;
            Ok(())
        }
    };
}
