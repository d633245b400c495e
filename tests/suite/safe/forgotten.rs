//! A guard cannot be forgotten.

macro_rules! forgotten {
    () => {
        run_on!(shared:
            a_missing_tenant_is_refused_whether_or_not_the_row_exists,
            a_missing_fixed_column_is_refused,
            a_missing_version_is_refused_whatever_is_asked,
            a_natural_key_needs_the_tenant_but_no_version,
            a_relation_overwrites_no_fixed_column,
            one_mention_gives_the_guards_for_all,
            the_tenant_of_another_mention_is_not_inherited,
            a_loaded_row_gives_its_guards,
            the_update_of_sea_orm_refuses_a_fixed_column,
        );

        async fn a_missing_tenant_is_refused_whether_or_not_the_row_exists(t: &Test) -> Result<()> {
            fill(t).await?;
            let mut texts = Vec::new();
            for number in [1, 2, 9] {
                let it = || bare_invoice(number).set_revision(1);
                let flat = invoice::ActiveModel::from;
                let results = [
                    save(t, it().set_total(5)).await,
                    save(t, replace!(it(), memos: [])).await,
                    save(t, it().add_line(new_line(9))).await,
                    save(t, memo(1).set_invoice(it())).await,
                    graph!(t: merge(invoice(3).set_total(5)), update(flat(it().set_total(5)))),
                    graph!(t: delete(flat(it()))),
                    graph!(t: cascade_delete(it())),
                ];
                texts.push(results.map(|result| {
                    let text = result.as_ref().map_err(|error| (error.kind(), error.to_string())).unwrap_err();
                    assert_fails!(result, Unguarded, "invoice", "tenant_id", "set it");
                    text
                }));
            }
            assert_eq!(texts[0][0].0, ErrorKind::Misconfigured);
            assert_eq!((&texts[1], &texts[2], HOOKS.get()), (&texts[0], &texts[0], 0));
            Ok(())
        }

        async fn a_missing_fixed_column_is_refused(t: &Test) -> Result<()> {
            fill(t).await?;
            let owner = || bare_invoice(1).set_tenant_id(key(1));
            assert_fails!(graph!(t: merge(owner()), merge(line(1).set_amount(5))), Unguarded, "line", "invoice_id", "set it");
            assert_fails!(graph!(t: merge(owner()), delete(line::ActiveModel::from(line(1)))), Unguarded, "line", "invoice_id");
            let payment = payment::ActiveModel::builder().set_id(key(9)).set_line(line(1));
            assert_fails!(save(t, payment).await, Unguarded, "line", "invoice_id");
            let listed = country::Entity::reference(key(1)).add_customer(customer(1));
            assert_fails!(save(t, listed).await, Unguarded, "customer", "tenant_id");
            Ok(())
        }

        async fn a_missing_version_is_refused_whatever_is_asked(t: &Test) -> Result<()> {
            fill(t).await?;
            for number in [1, 2, 9] {
                let it = || bare_invoice(number).set_tenant_id(key(1));
                for request in [
                    it().set_total(5),
                    it().set_customer(customer(3)),
                    it().add_tag(tag(1)),
                    it().add_line(new_line(9)),
                    it().add_line(line(1).add_note(note(1).set_length(5))),
                    replace!(it(), lines: [line(1)]),
                ] {
                    assert_fails!(save(t, request).await, Unguarded, "invoice", "revision", "load the row");
                }
                assert_fails!(graph!(t: update(invoice::ActiveModel::from(it().set_total(5)))), Unguarded, "revision");
                assert_fails!(graph!(t: delete(invoice::ActiveModel::from(it()))), Unguarded, "revision");
                assert_fails!(graph!(t: cascade_delete(it())), Unguarded, "revision");
            }
            assert_eq!(HOOKS.get(), 0);
            Ok(())
        }

        async fn a_natural_key_needs_the_tenant_but_no_version(t: &Test) -> Result<()> {
            fill(t).await?;
            let by = [invoice::Column::CustomerId];
            let record = |customer| record!(new_invoice(9), 9).set_customer_id(key(customer)).set_total(5);
            assert_fails!(graph!(t: upsert_by::<invoice::Entity>(by), merge(record(1))), Unguarded, "invoice", "tenant_id");
            assert_fails!(graph!(t: reuse_by::<tag::Entity>([tag::Column::Name]), merge(record!(new_tag(9, "shared"), 9))), Unguarded, "tenant_id");
            assert_fails!(graph!(t: upsert_by::<invoice::Entity>(by), merge(record(2).set_tenant_id(key(1)))), MissingRow);
            let changes = graph!(t: upsert_by::<invoice::Entity>(by), merge(record(1).set_tenant_id(key(1))))?;
            assert_eq!(changes, "invoice 1 revision=2 total=5");
            Ok(())
        }

        async fn a_relation_overwrites_no_fixed_column(t: &Test) -> Result<()> {
            fill(t).await?;
            for child in [new_line(9).set_invoice_id(key(3)), line(3).set_invoice_id(key(3)), load!(t, line 3)] {
                assert_fails!(save(t, replace!(invoice(1), lines: [child.clone()])).await, MissingRow, "line");
                assert_fails!(save(t, child.set_invoice(invoice(1))).await, MissingRow, "line");
            }
            let changes = save(t, invoice(1).add_line(new_line(9).set_invoice_id(key(1)))).await?;
            assert_eq!(changes, "invoice 1 revision=2; +line 9 invoice_id=1 amount=0");
            Ok(())
        }

        async fn one_mention_gives_the_guards_for_all(t: &Test) -> Result<()> {
            fill(t).await?;
            let edit = |number| bare_invoice(number).set_total(5);
            assert_fails!(graph!(t: merge(edit(2)), merge(invoice(2))), MissingRow);
            assert_eq!(graph!(t: merge(edit(1)), merge(invoice(1)))?, "invoice 1 revision=2 total=5");
            assert_eq!(graph!(t: merge(invoice(3)), merge(edit(3)))?, "invoice 3 revision=2 total=5");
            Ok(())
        }

        async fn the_tenant_of_another_mention_is_not_inherited(t: &Test) -> Result<()> {
            fill(t).await?;
            let tagged = bare_invoice(1).add_tag(tag(3));
            assert_fails!(graph!(t: merge(tagged), merge(invoice(1))), Unguarded, "tag", "tenant_id");
            Ok(())
        }

        async fn a_loaded_row_gives_its_guards(t: &Test) -> Result<()> {
            fill(t).await?;
            let loaded = load!(t, invoice 2);
            let changes = save(t, replace!(loaded.clone(), lines: [])).await?;
            assert_eq!(changes, "invoice 2 revision=2; -line 2; -note 2");
            assert_fails!(save(t, loaded.set_total(5)).await, Stale);
            Ok(())
        }

        async fn the_update_of_sea_orm_refuses_a_fixed_column(t: &Test) -> Result<()> {
            fill(t).await?;
            let before = dump(&t.db).await;
            let moved = line::ActiveModel::from(line(2).set_invoice_id(key(1))).update(&t.db).await;
            assert!(moved.unwrap_err().to_string().contains("invoice_id"));
            let taken = customer::ActiveModel::from(customer(2).set_tenant_id(key(1))).update(&t.db).await;
            assert!(taken.unwrap_err().to_string().contains("tenant_id"));
            customer::ActiveModel::from(load!(t, customer 1).set_code("x")).update(&t.db).await?;
            tag::ActiveModel::from(new_tag(9, "x").set_tenant_id(key(1))).insert(&t.db).await?;
            assert_eq!(dump(&t.db).await.since(&before), "customer 1 code=x; +tag 9 tenant_id=1 name=x");
            Ok(())
        }
    };
}
