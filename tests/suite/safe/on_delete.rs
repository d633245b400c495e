//! A relation's `on_delete` is heeded.

macro_rules! on_delete {
    () => {
        run_on!(shared:
            a_restricted_child_stops_a_delete_at_any_depth,
            a_key_that_cannot_be_null_is_not_set_to_null,
            a_restricted_child_may_be_deleted_or_moved_in_the_same_graph,
            a_child_is_not_moved_away_by_an_edit,
            a_cascade_deletes_nullable_children_and_junction_rows,
            a_relation_that_declares_nothing_lets_go_of_its_children,
            a_declared_relation_overrides_the_entity,
            the_relation_of_a_list_plays_no_part_in_leaving_a_child_out,
        );

        const INVOICE_1_IS_GONE: &str = "-invoice 1; -invoice_tag 1/1; -line 1; -memo 1; -note 1";

        async fn a_restricted_child_stops_a_delete_at_any_depth(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('1', '1'), ('2', '2')").await?;
            assert_fails!(graph!(t: cascade_delete(load!(t, line 1))), Restricted, "payment", "line_id", "delete or move", "declare");
            assert_fails!(graph!(t: cascade_delete(invoice(1))), Restricted, "payment");
            assert_fails!(save(t, replace!(invoice(1), lines: [])).await, Restricted, "payment");
            // The refusal would tell that the other tenant's invoice exists.
            assert_eq!(graph!(t: cascade_delete(invoice(2)))?, "");
            Ok(())
        }

        async fn a_key_that_cannot_be_null_is_not_set_to_null(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO cover VALUES ('1', '1')").await?;
            assert_fails!(graph!(t: cascade_delete(invoice(1))), Restricted, "cover");
            let mut by_default = cover::Relation::Invoice.def();
            by_default.on_delete = Some(ForeignKeyAction::SetDefault);
            assert_fails!(graph!(t: declare(by_default), cascade_delete(invoice(1))), Restricted, "cover");
            let changes = graph!(t: cascade_delete(invoice(1)), cascade_delete(cover::Entity::reference(key(1))))?;
            assert_eq!(changes, format!("-cover 1; {INVOICE_1_IS_GONE}"));
            Ok(())
        }

        async fn a_restricted_child_may_be_deleted_or_moved_in_the_same_graph(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('6', '1'), ('7', '1'), ('8', '1')").await?;
            let payment = |number| payment::Entity::reference(key(number));
            let changes = graph!(t:
                cascade_delete(invoice(1)),
                delete(payment::ActiveModel::from(payment(6))),
                merge(payment(7).set_line_id(key(3))),
                update(payment::ActiveModel::from(payment(8).set_line_id(None)))
            )?;
            assert_eq!(changes, format!("{INVOICE_1_IS_GONE}; -payment 6; payment 7 line_id=3; payment 8 line_id=NULL"));
            Ok(())
        }

        async fn a_child_is_not_moved_away_by_an_edit(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('6', '1'), ('7', '1')").await?;
            let payment = |number| payment::Entity::reference(key(number));
            assert_fails!(graph!(t: cascade_delete(payment(6)), cascade_delete(invoice(1))), Restricted, "payment");
            let stays = graph!(t: cascade_delete(payment(6)), merge(payment(7).set_line_id(key(1))), cascade_delete(invoice(1)));
            assert_eq!(stays.unwrap_err().kind(), ErrorKind::InvalidInput);
            Ok(())
        }

        async fn a_cascade_deletes_nullable_children_and_junction_rows(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_eq!(graph!(t: cascade_delete(invoice(1)))?, INVOICE_1_IS_GONE);
            assert_eq!(graph!(t: cascade_delete(tag(3).set_tenant_id(key(1))))?, "-invoice_tag 3/3; -tag 3");
            Ok(())
        }

        async fn a_relation_that_declares_nothing_lets_go_of_its_children(t: &Test) -> Result<()> {
            fill(t).await?;
            let changes = graph!(t: cascade_delete(customer(1).set_tenant_id(key(1))))?;
            assert_eq!(changes, "-customer 1; invoice 1 revision=2 customer_id=NULL");
            Ok(())
        }

        async fn a_declared_relation_overrides_the_entity(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('1', '1'), ('3', '3')").await?;
            let with = |mut relation: RelationDef, action| {
                relation.on_delete = action;
                relation
            };
            let keep_memos = with(memo::Relation::Invoice.def(), Some(ForeignKeyAction::Restrict));
            let payments = |action| with(payment::Relation::Line.def(), action);
            assert_fails!(graph!(t: declare(keep_memos), declare(payments(None)), cascade_delete(invoice(1))), Restricted, "memo");
            let changes = graph!(t: cascade_delete(invoice(1)), declare(payments(Some(ForeignKeyAction::Cascade))))?;
            assert_eq!(changes, format!("{INVOICE_1_IS_GONE}; -payment 1"));
            let changes = graph!(t: declare(payments(None)), merge(replace!(invoice(3), lines: [])))?;
            assert_eq!(changes, "invoice 3 revision=2; -line 3; -note 3; payment 3 line_id=NULL");
            Ok(())
        }

        async fn the_relation_of_a_list_plays_no_part_in_leaving_a_child_out(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('1', '1'); INSERT INTO cover VALUES ('1', '1')").await?;
            let request = replace!(invoice(1), memos: []).add_line(replace!(line(1), payments: []));
            assert_eq!(
                save(t, request.set_cover(cover::ActiveModel::builder().set_id(key(9)))).await?,
                "-cover 1; +cover 9 invoice_id=1; invoice 1 revision=2; memo 1 invoice_id=NULL; payment 1 line_id=NULL"
            );
            Ok(())
        }
    };
}
