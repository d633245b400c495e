//! Where the rules meet each other and the other features.

macro_rules! meetings {
    () => {
        run_on!(shared:
            a_request_that_asks_for_nothing_returns_no_foreign_row,
            a_link_to_a_part_stays_in_the_tenant_of_its_owner,
            a_column_that_wins_over_its_relation_is_checked,
            a_new_row_with_a_foreign_id_opens_no_link,
            a_shared_row_is_no_way_into_another_tenant,
            a_natural_key_finds_a_shared_row_only_by_null,
            a_version_that_is_given_for_an_owner_is_compared,
            a_list_that_a_part_replaces_raises_its_owner,
            one_request_moves_a_restricted_child_and_drops_its_parent,
            a_flat_delete_of_the_old_parent_frees_its_child,
            no_mention_moves_a_child_that_a_replace_lists,
            another_mention_moves_a_child_out_of_a_loaded_list,
            the_mentions_of_a_new_row_agree_on_its_tenant,
            a_reused_owner_is_raised_for_the_parts_that_it_loses,
            the_hook_of_an_owner_sees_its_whole_row,
            an_upsert_that_is_found_equal_compares_its_version_at_the_save,
            a_record_is_stale_once_an_earlier_one_has_removed_its_row,
            a_record_is_stale_once_an_earlier_one_has_written_a_part,
            no_record_borrows_the_version_of_another,
            a_link_to_a_new_part_of_a_loaded_one_stays_in_its_tenant,
            a_junction_row_by_itself_crosses_only_if_both_ends_say_so,
            the_hook_of_a_raised_row_sees_the_values_that_were_spared,
        );
        run_on!(servers:
            parts_that_are_saved_at_the_same_time_each_raise_the_owner,
            a_link_does_not_trust_an_old_snapshot,
        );
        run_on!(postgres: a_link_does_not_wait_for_an_editor_of_its_target);

        async fn a_request_that_asks_for_nothing_returns_no_foreign_row(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("UPDATE invoice SET total = 777; UPDATE line SET amount = 777; UPDATE customer SET code = '777'").await?;
            let mine = |number| bare_invoice(number).set_tenant_id(key(1));
            for request in [mine(2), bare_invoice(2), bare_invoice(2).add_line(line(2)), mine(1).add_line(line(2)), bare_invoice(1).add_line(line(2))] {
                let mut graph = Graph::new();
                let id = graph.merge(request.clone(), &t.db).await?;
                let by_graph = graph.save_with_returning(&t.db).await.map(|it| format!("{:?}", it.get::<invoice::Entity>(id)));
                let returned = format!("{by_graph:?} {:?}", request.clone().save_graph(&t.db).await);
                assert!(!returned.contains("777"), "{request:?} gives {returned}");
            }
            for request in [line(2), line(2).set_invoice_id(key(2))] {
                let returned = format!("{:?}", request.save_graph(&t.db).await);
                assert!(!returned.contains("777"), "{returned}");
            }
            Ok(())
        }

        async fn a_link_to_a_part_stays_in_the_tenant_of_its_owner(t: &Test) -> Result<()> {
            fill(t).await?;
            let to_line = || RelationDef::from(invoice::Entity::belongs_to(line::Entity).from(invoice::Column::PayerId).to(line::Column::Id));
            let to_note = || RelationDef::from(invoice::Entity::belongs_to(note::Entity).from(invoice::Column::PayerId).to(note::Column::Id));
            assert_fails!(graph!(t: declare(to_line()), merge(invoice(1).set_payer_id(key(2)))), MissingRow);
            assert_fails!(graph!(t: declare(to_note()), merge(invoice(1).set_payer_id(key(2)))), MissingRow);
            assert_eq!(graph!(t: declare(to_note()), merge(invoice(1).set_payer_id(key(3))))?, "invoice 1 revision=2 payer_id=3");
            let payment = || payment::ActiveModel::builder().set_id(key(9));
            assert_fails!(save(t, payment().set_line(line(2).set_invoice_id(key(2)))).await, Unguarded);
            assert_fails!(save(t, payment().set_line(line(2).set_invoice(invoice(2)))).await, MissingRow);
            Ok(())
        }

        async fn a_column_that_wins_over_its_relation_is_checked(t: &Test) -> Result<()> {
            fill(t).await?;
            let loaded = invoice::Entity::load().filter_by_id(key(1)).with(customer::Entity).one(&t.db).await?;
            let loaded = invoice::ActiveModelEx::from(loaded.unwrap());
            assert_fails!(save(t, loaded.clone().set_customer_id(key(2))).await, MissingRow, "customer");
            for repeated in [customer(1), customer(1).set_tenant_id(key(1))] {
                let result = save(t, invoice(1).set_customer(repeated).set_customer_id(key(2))).await;
                assert_eq!(result.map_err(|error| error.kind()), Err(ErrorKind::InvalidInput));
            }
            // An insert writes its `Unchanged` columns too.
            let copied = load!(t, invoice 2).set_id(key(9)).set_tenant_id(key(1));
            assert_fails!(graph!(t: push(invoice::ActiveModel::from(copied))), MissingRow, "customer");
            assert_eq!(save(t, loaded.set_customer_id(key(3))).await?, "invoice 1 revision=2 customer_id=3");
            Ok(())
        }

        async fn a_new_row_with_a_foreign_id_opens_no_link(t: &Test) -> Result<()> {
            fill(t).await?;
            for request in [invoice(1).set_customer(new_customer(2, "x")), invoice(1).add_tag(new_tag(2, "x")), replace!(invoice(1), lines: [new_line(2)])] {
                assert!(save(t, request).await.is_err());
            }
            // The record is found under another key, so it does not vouch for the one that it brings.
            let record = record!(new_customer(2, "b"), 2).set_tenant_id(key(1));
            let result = graph!(t: upsert_by::<customer::Entity>([customer::Column::Code]), merge(record), merge(invoice(1).set_customer_id(key(2))));
            assert!(!result.unwrap_or_default().contains("customer_id=2"));
            Ok(())
        }

        async fn a_shared_row_is_no_way_into_another_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let theirs = || bare_invoice(2).set_revision(1).set_total(5);
            for shared in [tag(5), load!(t, tag 5)] {
                assert_fails!(save(t, invoice(1).add_tag(shared.clone().add_invoice(theirs()))).await, MissingRow);
                assert_fails!(save(t, invoice(1).add_tag(shared.add_invoice(bare_invoice(2)))).await, MissingRow);
            }
            assert!(save(t, load!(t, tag 5).add_invoice(theirs())).await.is_err());
            Ok(())
        }

        async fn a_natural_key_finds_a_shared_row_only_by_null(t: &Test) -> Result<()> {
            fill(t).await?;
            let (by, record) = ([tag::Column::Name], || record!(new_tag(6, "shared"), 6));
            let changes = graph!(t: reuse_by::<tag::Entity>(by), merge(invoice(1).add_tag(record().set_tenant_id(None))))?;
            assert_eq!(changes, "invoice 1 revision=2; +invoice_tag 1/5");
            let changes = graph!(t: upsert_by::<tag::Entity>(by), merge(invoice(3).add_tag(record())))?;
            assert_eq!(changes, "invoice 3 revision=2; +invoice_tag 3/6; +tag 6 tenant_id=1 name=shared");
            Ok(())
        }

        async fn a_version_that_is_given_for_an_owner_is_compared(t: &Test) -> Result<()> {
            fill(t).await?;
            let outdated = load!(t, invoice 1);
            t.sql("UPDATE invoice SET revision = 2 WHERE id = '1'").await?;
            assert_fails!(save(t, new_line(9).set_invoice(invoice(1))).await, Stale);
            assert_fails!(graph!(t: merge(load!(t, line 1).set_amount(5)), merge(invoice(1).set_total(5))), Stale);
            assert_fails!(save(t, outdated.add_line(load!(t, line 1).set_amount(5))).await, Stale);
            Ok(())
        }

        async fn a_list_that_a_part_replaces_raises_its_owner(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(save(t, replace!(load!(t, line 1), notes: [note(1)])).await?, "");
            assert_eq!(save(t, replace!(load!(t, line 1), notes: [])).await?, "invoice 1 revision=2; -note 1");
            let new_note = note::ActiveModel::builder().set_id(key(9)).set_length(0);
            assert_eq!(save(t, load!(t, line 3).add_note(new_note)).await?, "invoice 3 revision=2; +note 9 line_id=3 length=0");
            Ok(())
        }

        async fn one_request_moves_a_restricted_child_and_drops_its_parent(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('1', '1')").await?;
            assert_eq!(
                save(t, replace!(invoice(1), lines: [new_line(9).add_payment(payment::Entity::reference(key(1)))])).await?,
                "invoice 1 revision=2; -line 1; +line 9 invoice_id=1 amount=0; -note 1; payment 1 line_id=9"
            );
            Ok(())
        }

        async fn a_flat_delete_of_the_old_parent_frees_its_child(t: &Test) -> Result<()> {
            fill(t).await?;
            let mine = |number| customer(number).set_tenant_id(key(1));
            let changes = graph!(t: delete(customer::ActiveModel::from(mine(3))), merge(mine(1).add_invoice(invoice(3))))?;
            assert_eq!(changes, "-customer 3; invoice 3 revision=2 customer_id=1");
            Ok(())
        }

        async fn no_mention_moves_a_child_that_a_replace_lists(t: &Test) -> Result<()> {
            fill(t).await?;
            let moved = || memo(1).set_invoice_id(key(3));
            for listed in [load!(t, memo 1), load!(t, memo 1).set_text("x")] {
                let list = || replace!(invoice(1), memos: [listed.clone()]);
                assert_fails!(graph!(t: merge(list()), merge(moved())), DuplicateKey, "invoice_id");
                assert_fails!(graph!(t: merge(moved()), merge(list())), DuplicateKey, "invoice_id");
            }
            Ok(())
        }

        async fn another_mention_moves_a_child_out_of_a_loaded_list(t: &Test) -> Result<()> {
            fill(t).await?;
            let list = invoice(1).add_memo(load!(t, memo 1).set_text("x"));
            let changes = graph!(t: merge(list), merge(memo(1).set_invoice_id(key(3))))?;
            assert_eq!(changes, "invoice 1 revision=2; memo 1 invoice_id=3 text=x");
            Ok(())
        }

        async fn the_mentions_of_a_new_row_agree_on_its_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let (new, named) = (new_invoice(9).set_tenant_id(key(1)), bare_invoice(9).set_tenant_id(key(2)));
            assert_fails!(graph!(t: merge(new), merge(named)), DuplicateKey, "tenant_id");
            Ok(())
        }

        async fn a_reused_owner_is_raised_for_the_parts_that_it_loses(t: &Test) -> Result<()> {
            fill(t).await?;
            let record = record!(new_invoice(9), 9).set_tenant_id(key(1)).set_customer_id(key(1));
            let changes = graph!(t: reuse_by::<invoice::Entity>([invoice::Column::CustomerId]), merge(replace!(record, lines: [])))?;
            assert_eq!(changes, "invoice 1 revision=2; -line 1; -note 1");
            Ok(())
        }

        async fn the_hook_of_an_owner_sees_its_whole_row(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("UPDATE invoice SET total = -3 WHERE id = '1'").await?;
            assert_eq!(save(t, load!(t, line 1).set_amount(5)).await?, "invoice 1 revision=2 customer_id=3; line 1 amount=5");
            Ok(())
        }

        async fn an_upsert_that_is_found_equal_compares_its_version_at_the_save(t: &Test) -> Result<()> {
            fill(t).await?;
            let mut graph = Graph::new();
            graph.upsert_by::<invoice::Entity>([invoice::Column::CustomerId]);
            graph.skip_unchanged();
            let record = record!(new_invoice(9), 9).set_tenant_id(key(1)).set_customer_id(key(1));
            graph.merge(record.set_revision(1), &t.db).await?;
            assert_eq!(graph.save(&t.db).await?.unchanged(), 1);
            t.sql("UPDATE invoice SET total = 5, revision = 2 WHERE id = '1'").await?;
            assert_fails!(graph.save(&t.db).await, Stale);
            Ok(())
        }

        /// The changes of an import whose second record must be stale.
        async fn import_until_stale<M: SaveGraph + Clone + 'static>(t: &Test, records: [M; 2]) -> Result<String, Error> {
            changes(t, Box::pin(async {
                let imported = Graph::new().import(records, &t.db).await?;
                assert!(matches!(imported.records(), [Ok(_), Err(Error::Stale { .. })]));
                Ok(())
            }))
            .await
        }

        async fn a_record_is_stale_once_an_earlier_one_has_removed_its_row(t: &Test) -> Result<()> {
            fill(t).await?;
            let records = [invoice(3).set_customer(replace!(customer(1), invoices: [])), invoice(1).set_total(5)];
            assert_eq!(import_until_stale(t, records).await?, "invoice 1 revision=2 customer_id=NULL; invoice 3 revision=2 customer_id=1");
            Ok(())
        }

        async fn a_record_is_stale_once_an_earlier_one_has_written_a_part(t: &Test) -> Result<()> {
            fill(t).await?;
            let records = [load!(t, line 1).set_amount(5), new_line(9).set_invoice(invoice(1).set_total(5))];
            assert_eq!(import_until_stale(t, records).await?, "invoice 1 revision=2; line 1 amount=5");
            Ok(())
        }

        async fn no_record_borrows_the_version_of_another(t: &Test) -> Result<()> {
            fill(t).await?;
            let without = bare_invoice(1).set_tenant_id(key(1)).set_total(5);
            assert_fails!(Graph::new().import([load!(t, invoice 1), without], &t.db).await, Unguarded, "revision");
            Ok(())
        }

        async fn a_link_to_a_new_part_of_a_loaded_one_stays_in_its_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let to_note = || RelationDef::from(invoice::Entity::belongs_to(note::Entity).from(invoice::Column::PayerId).to(note::Column::Id));
            let (new, linked) = (|| note::ActiveModel::builder().set_id(key(9)).set_length(0), || invoice(1).set_payer_id(key(9)));
            let (theirs, ours) = (load!(t, line 2), load!(t, line 3));
            assert_fails!(graph!(t: declare(to_note()), merge(theirs.add_note(new())), merge(linked())), MissingRow);
            assert!(graph!(t: declare(to_note()), merge(ours.add_note(new())), merge(linked()))?.contains("payer_id=9"));
            Ok(())
        }

        async fn a_junction_row_by_itself_crosses_only_if_both_ends_say_so(t: &Test) -> Result<()> {
            fill(t).await?;
            let to_theirs = || invoice_tag::ActiveModel::builder().set_tag(tag(2).set_tenant_id(key(2)));
            assert_fails!(save(t, to_theirs().set_invoice_id(key(1))).await, MissingRow);
            assert_eq!(save(t, to_theirs().set_invoice(bare_invoice(1).set_tenant_id(key(1)))).await?, "+invoice_tag 1/2");
            Ok(())
        }

        async fn the_hook_of_a_raised_row_sees_the_values_that_were_spared(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("UPDATE invoice SET total = -3 WHERE id = '1'").await?;
            let with_a_line = bare_invoice(1).add_line(new_line(9));
            let changes = graph!(t: skip_unchanged(), merge(with_a_line), merge(invoice(1).set_total(-3)))?;
            assert_eq!(changes, "invoice 1 revision=2 customer_id=3; +line 9 invoice_id=1 amount=0");
            Ok(())
        }

        async fn a_link_does_not_trust_an_old_snapshot(t: &Test) -> Result<()> {
            fill(t).await?;
            let transaction = t.db.begin().await?;
            customer::Entity::find().all(&transaction).await?;
            t.sql("UPDATE customer SET tenant_id = '2' WHERE id = '3'; UPDATE tag SET tenant_id = '2' WHERE id = '3'").await?;
            for request in [invoice(1).set_customer_id(key(3)), invoice(1).set_customer(customer(3)), invoice(1).add_tag(tag(3))] {
                assert_fails!(request.save_graph(&transaction).await, MissingRow);
            }
            invoice(3).set_customer(customer(1)).add_tag(tag(5)).save_graph(&transaction).await?;
            Ok(transaction.commit().await?)
        }

        async fn parts_that_are_saved_at_the_same_time_each_raise_the_owner(t: &Test) -> Result<()> {
            fill(t).await?;
            let add_lines = |first: i64| {
                Box::pin(async move {
                    for number in first..first + 10 {
                        new_line(number).set_invoice(bare_invoice(1).set_tenant_id(key(1))).save_graph(&t.db).await?;
                    }
                    Ok::<_, Error>(())
                })
            };
            tokio::try_join!(add_lines(100), add_lines(200), add_lines(300))?;
            assert_eq!(t.rows::<i32>("SELECT revision FROM invoice ORDER BY id").await?, [31, 1, 1, 1]);
            Ok(())
        }

        async fn a_link_does_not_wait_for_an_editor_of_its_target(t: &Test) -> Result<()> {
            fill(t).await?;
            let editor = t.db.begin().await?;
            editor.execute_unprepared("UPDATE customer SET code = 'x'").await?;
            let impatient = t.pool_with("SET lock_timeout = 2000").await?;
            invoice(1).set_customer_id(key(3)).save_graph(&impatient).await?;
            Ok(editor.rollback().await?)
        }
    };
}
