//! A part has its owner's tenant, and raises its version.

macro_rules! parts {
    () => {
        run_on!(shared:
            a_part_that_is_saved_by_itself_makes_an_older_request_stale,
            parts_of_parts_update_their_owner_once,
            every_flat_call_on_a_part_raises_the_owner,
            a_part_needs_the_tenant_of_its_owner,
            a_part_of_a_part_needs_the_tenant_too,
            the_refusal_of_a_part_names_the_tenant_column,
            a_part_of_another_tenant_is_not_there,
            a_part_links_only_inside_the_tenant_of_its_owner,
            a_part_that_is_skipped_raises_nothing,
            a_junction_row_that_is_saved_by_itself_stays_in_one_tenant,
        );

        /// An invoice of tenant 1, with no version.
        fn owner(number: i64) -> invoice::ActiveModelEx {
            bare_invoice(number).set_tenant_id(key(1))
        }

        async fn a_part_that_is_saved_by_itself_makes_an_older_request_stale(t: &Test) -> Result<()> {
            fill(t).await?;
            let changes = save(t, new_line(9).set_invoice(owner(1))).await?;
            assert_eq!(changes, "invoice 1 revision=2; +line 9 invoice_id=1 amount=0");
            assert_fails!(save(t, replace!(invoice(1), lines: [line(1)])).await, Stale);
            assert_eq!(save(t, line(3).set_amount(5).set_invoice(owner(3))).await?, "invoice 3 revision=2; line 3 amount=5");
            // A memo is no part: its foreign key is not fixed.
            assert_eq!(save(t, memo(1).set_text("x")).await?, "memo 1 text=x");
            Ok(())
        }

        async fn parts_of_parts_update_their_owner_once(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(save(t, load!(t, note 1).set_length(5)).await?, "invoice 1 revision=2; note 1 length=5");
            assert_eq!(HOOKS.take(), 1);
            let changes = graph!(t: merge(load!(t, note 3).set_length(5)), merge(load!(t, line 3).set_amount(5)), merge(invoice(3).set_total(5)))?;
            assert_eq!((&*changes, HOOKS.take()), ("invoice 3 revision=2 total=5; line 3 amount=5; note 3 length=5", 1));
            assert_eq!(graph!(t: cascade_delete(load!(t, line 2)))?, "invoice 2 revision=2; -line 2; -note 2");
            Ok(())
        }

        async fn every_flat_call_on_a_part_raises_the_owner(t: &Test) -> Result<()> {
            fill(t).await?;
            let flat = |line: line::ActiveModelEx| line::ActiveModel::from(line.set_invoice_id(key(1)));
            assert_eq!(graph!(t: push(flat(new_line(9))), merge(owner(1)))?, "invoice 1 revision=2; +line 9 invoice_id=1 amount=0");
            assert_eq!(graph!(t: merge(owner(1)), update(flat(line(9).set_amount(5))))?, "invoice 1 revision=3; line 9 amount=5");
            assert_eq!(graph!(t: delete(flat(line(9))), merge(owner(1)))?, "invoice 1 revision=4; -line 9");
            assert_eq!(graph!(t: delete(flat(line(9))), merge(owner(1)))?, "");
            Ok(())
        }

        async fn a_part_needs_the_tenant_of_its_owner(t: &Test) -> Result<()> {
            fill(t).await?;
            for number in [1, 2, 9] {
                let (stored, new) = (line(number).set_invoice_id(key(number)), new_line(8).set_invoice_id(key(number)));
                assert_fails!(save(t, stored.clone().set_amount(5)).await, Unguarded, "invoice_id");
                assert_fails!(save(t, new.clone()).await, Unguarded, "invoice");
                assert_fails!(graph!(t: push(line::ActiveModel::from(new))), Unguarded, "invoice");
                assert_fails!(graph!(t: cascade_delete(stored.clone())), Unguarded, "invoice");
                assert_fails!(graph!(t: merge(owner(3)), merge(stored.set_amount(5))), Unguarded, "invoice");
            }
            Ok(())
        }

        async fn a_part_of_a_part_needs_the_tenant_too(t: &Test) -> Result<()> {
            fill(t).await?;
            let edit = |number| note(number).set_length(5);
            assert_fails!(save(t, edit(2).set_line_id(key(2))).await, Unguarded);
            assert_fails!(save(t, edit(2).set_line(line(2).set_invoice_id(key(2)))).await, Unguarded);
            assert_fails!(save(t, edit(2).set_line(line(2).set_invoice(owner(2)))).await, MissingRow);
            assert_fails!(save(t, edit(2).set_line(line(2).set_invoice(owner(1)))).await, MissingRow);
            assert_eq!(save(t, edit(1).set_line(line(1).set_invoice(owner(1)))).await?, "invoice 1 revision=2; note 1 length=5");
            Ok(())
        }

        async fn the_refusal_of_a_part_names_the_tenant_column(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(save(t, new_line(9).set_invoice_id(key(1))).await, Unguarded, "invoice", "tenant_id", "nest it");
            assert_fails!(save(t, note(1).set_line_id(key(1)).set_length(5)).await, Unguarded, "invoice", "tenant_id");
            Ok(())
        }

        async fn a_part_of_another_tenant_is_not_there(t: &Test) -> Result<()> {
            fill(t).await?;
            let theirs = || line(2).set_invoice_id(key(2));
            assert_fails!(save(t, new_line(9).set_invoice(owner(2))).await, MissingRow);
            assert_fails!(graph!(t: merge(theirs().set_amount(5)), merge(owner(2))), MissingRow);
            for deleted in [
                graph!(t: cascade_delete(theirs()), merge(owner(2))),
                graph!(t: cascade_delete(theirs()), cascade_delete(invoice(2))),
            ] {
                assert!(matches!(deleted.as_deref(), Ok("") | Err(Error::MissingRow { .. })), "{deleted:?}");
            }
            let paid = payment::ActiveModel::builder().set_id(key(9)).set_line_id(key(2));
            let linked = memo(1).set_invoice_id(key(2));
            assert_fails!(save(t, invoice(1).add_line(line(1).add_note(note(2)))).await, MissingRow);
            // The lists win over these columns.
            let changes = save(t, replace!(invoice(1), memos: [linked]).add_line(replace!(line(1), payments: [paid]))).await?;
            assert_eq!(changes, "invoice 1 revision=2; +payment 9 line_id=1");
            Ok(())
        }

        async fn a_part_links_only_inside_the_tenant_of_its_owner(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(save(t, invoice(1).add_line(line(1).set_tag_id(key(2)))).await, MissingRow, "tag");
            assert_fails!(save(t, new_line(9).set_invoice(owner(1)).set_tag_id(key(2))).await, MissingRow);
            assert_fails!(save(t, load!(t, line 1).set_tag_id(key(2))).await, MissingRow);
            assert_eq!(save(t, load!(t, line 1).set_tag_id(key(3))).await?, "invoice 1 revision=2; line 1 tag_id=3");
            assert_eq!(save(t, invoice(3).add_line(line(3).set_tag(tag(1)))).await?, "invoice 3 revision=2; line 3 tag_id=1");
            Ok(())
        }

        async fn a_part_that_is_skipped_raises_nothing(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(save(t, load!(t, line 1)).await?, "");
            assert_eq!(graph!(t: skip_unchanged(), merge(load!(t, note 1).set_length(0)))?, "");
            assert_eq!(HOOKS.get(), 0);
            Ok(())
        }

        async fn a_junction_row_that_is_saved_by_itself_stays_in_one_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(graph!(t: merge(owner(1)), push(link(1, 2))), MissingRow);
            assert!(graph!(t: push(link(1, 2))).is_err());
            assert!(graph!(t: merge(owner(1)), push(link(1, 3)))?.ends_with("+invoice_tag 1/3"));
            Ok(())
        }
    };
}
