//! A list takes no other parent's child.

macro_rules! lists {
    () => {
        run_on!(shared:
            a_list_refuses_the_child_of_another_parent,
            a_list_refuses_the_child_that_a_natural_key_finds_elsewhere,
            a_list_takes_its_own_child_and_an_orphan,
            a_child_moves_if_it_holds_its_old_parent,
            a_child_moves_if_it_is_saved_by_itself,
            a_child_moves_if_its_old_list_is_replaced,
            a_child_moves_if_its_old_parent_is_deleted,
            a_child_moves_if_a_cascade_deletes_its_old_parent,
            an_old_parent_that_fails_its_guards_frees_no_child,
            two_replacements_must_name_the_same_rows,
        );

        async fn a_list_refuses_the_child_of_another_parent(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO cover VALUES ('3', '3')").await?;
            for child in [memo(3), memo(2).set_text("x"), memo(3).set_invoice_id(key(1))] {
                assert_fails!(save(t, invoice(1).add_memo(child.clone())).await, MissingRow, "memo", "memos", "load it");
                assert_fails!(save(t, replace!(invoice(1), memos: [child])).await, MissingRow, "memo");
            }
            assert_fails!(save(t, new_invoice(9).set_tenant_id(key(1)).add_memo(memo(3))).await, MissingRow, "memo");
            assert_fails!(save(t, invoice(1).set_cover(cover::Entity::reference(key(3)))).await, MissingRow, "cover");
            assert_fails!(save(t, customer(1).set_tenant_id(key(1)).add_invoice(invoice(3))).await, MissingRow, "invoice");
            Ok(())
        }

        async fn a_list_refuses_the_child_that_a_natural_key_finds_elsewhere(t: &Test) -> Result<()> {
            fill(t).await?;
            let with = |text| invoice(1).add_memo(record!(memo::ActiveModel::builder().set_text(text), 9));
            assert_fails!(graph!(t: upsert_by::<memo::Entity>([memo::Column::Text]), merge(with("m3"))), MissingRow, "memo");
            assert!(!graph!(t: upsert_by::<memo::Entity>([memo::Column::Text]), merge(with("m1")))?.contains("memo"));
            Ok(())
        }

        async fn a_list_takes_its_own_child_and_an_orphan(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO memo VALUES ('9', NULL, '')").await?;
            let request = replace!(invoice(1), memos: [memo(1).set_text("x"), memo(9)]);
            assert_eq!(save(t, request).await?, "invoice 1 revision=2; memo 1 text=x; memo 9 invoice_id=1");
            Ok(())
        }

        async fn a_child_moves_if_it_holds_its_old_parent(t: &Test) -> Result<()> {
            fill(t).await?;
            let (loaded, outdated) = (load!(t, memo 3), load!(t, memo 4));
            t.sql("UPDATE memo SET invoice_id = '2' WHERE id = '4'").await?;
            assert_fails!(save(t, invoice(1).add_memo(outdated)).await, MissingRow, "memo");
            assert_eq!(save(t, invoice(1).add_memo(loaded)).await?, "invoice 1 revision=2; memo 3 invoice_id=1");
            Ok(())
        }

        async fn a_child_moves_if_it_is_saved_by_itself(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(save(t, memo(1).set_invoice_id(key(3))).await?, "memo 1 invoice_id=3");
            assert_eq!(save(t, memo(3).set_invoice(bare_invoice(1).set_tenant_id(key(1)))).await?, "memo 3 invoice_id=1");
            assert_eq!(graph!(t: update(memo::ActiveModel::from(memo(3).set_invoice_id(key(3)))))?, "memo 3 invoice_id=3");
            Ok(())
        }

        async fn a_child_moves_if_its_old_list_is_replaced(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(graph!(t: merge(invoice(1).add_memo(memo(3))), merge(replace!(invoice(3), lines: []))), MissingRow);
            assert_eq!(
                graph!(t: merge(invoice(1).add_memo(memo(3))), merge(replace!(invoice(3), memos: [])))?,
                "invoice 1 revision=2; invoice 3 revision=2; memo 3 invoice_id=1"
            );
            Ok(())
        }

        async fn a_child_moves_if_its_old_parent_is_deleted(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(
                graph!(t: merge(invoice(1).add_memo(memo(3))), cascade_delete(invoice(3)))?,
                "invoice 1 revision=2; -invoice 3; -invoice_tag 3/3; -line 3; memo 3 invoice_id=1; -note 3"
            );
            Ok(())
        }

        async fn a_child_moves_if_a_cascade_deletes_its_old_parent(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('3', '3')").await?;
            let taker = invoice(1).add_line(line(1).add_payment(payment::Entity::reference(key(3))));
            assert_eq!(
                graph!(t: merge(taker), cascade_delete(invoice(3)))?,
                "invoice 1 revision=2; -invoice 3; -invoice_tag 3/3; -line 3; -memo 3; -note 3; payment 3 line_id=1"
            );
            Ok(())
        }

        async fn an_old_parent_that_fails_its_guards_frees_no_child(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('2', '2')").await?;
            let taker = |number| invoice(1).add_memo(memo(number));
            assert_fails!(graph!(t: merge(taker(2)), cascade_delete(invoice(2))), MissingRow);
            assert_fails!(graph!(t: delete(invoice::ActiveModel::from(invoice(2))), merge(taker(2))), MissingRow);
            assert_fails!(graph!(t: merge(taker(2)), merge(replace!(invoice(2), memos: []))), MissingRow);
            assert_fails!(graph!(t: cascade_delete(invoice(3).set_revision(7)), merge(taker(3))), Stale);
            let deeper = invoice(1).add_line(line(1).add_payment(payment::Entity::reference(key(2))));
            assert_fails!(graph!(t: merge(deeper), cascade_delete(invoice(2))), MissingRow);
            Ok(())
        }

        async fn two_replacements_must_name_the_same_rows(t: &Test) -> Result<()> {
            fill(t).await?;
            let tags = |numbers: &[i64]| replace!(invoice(1), tags: numbers.iter().map(|&number| tag(number)));
            assert_fails!(graph!(t: merge(tags(&[1])), merge(tags(&[3]))), DuplicateKey, "invoice", "tags", "same rows");
            assert_fails!(graph!(t: merge(tags(&[])), merge(tags(&[3]))), DuplicateKey);
            let lines = |line| replace!(invoice(1), lines: [line]);
            assert_fails!(graph!(t: merge(lines(line(1))), merge(lines(new_line(9)))), DuplicateKey, "invoice", "lines");
            assert_eq!(
                graph!(t: merge(tags(&[3, 5])), merge(tags(&[5, 3, 5])))?,
                "invoice 1 revision=2; -invoice_tag 1/1; +invoice_tag 1/3; +invoice_tag 1/5"
            );
            Ok(())
        }
    };
}
