//! Random requests, which may name any row, to a handler that says its tenant only on the root.

macro_rules! requests {
    () => {
        run_on!(shared: random_requests_reach_no_other_tenant);

        /// The value that a handler fails to set.
        #[derive(Clone, Copy, Debug, PartialEq)]
        enum Forgotten {
            Tenant,
            Revision,
            Owner,
        }

        /// Mostly a row of tenant 1, so that many requests get far. Else a foreign, shared or absent one.
        fn any_id(random: &mut fastrand::Rng, likely: i64) -> i64 {
            if random.u8(..4) > 0 { likely } else { random.i64(1..=6) }
        }

        fn random_line(random: &mut fastrand::Rng, likely: i64) -> line::ActiveModelEx {
            let it = if random.bool() { new_line(9) } else { line(any_id(random, likely)).set_amount(5) };
            let id = any_id(random, likely);
            match random.u8(..7) {
                0 => it.set_tag_id(key(id)),
                1 => it.set_tag(tag(id).set_name("x")),
                2 => it.add_note(note(id).set_length(5)),
                3 => replace!(it, notes: [note(id)]),
                4 => it.add_payment(payment::Entity::reference(key(id))),
                _ => it,
            }
        }

        /// Fills each field at most once, so that no request contradicts itself.
        fn random_body(random: &mut fastrand::Rng, mut it: invoice::ActiveModelEx, likely: i64) -> invoice::ActiveModelEx {
            let [customer_id, tag_id, memo_id] = [(); 3].map(|()| any_id(random, likely));
            it = match random.u8(..8) {
                0 | 1 => it.set_customer_id(key(customer_id)),
                2 => it.set_customer(customer(customer_id)),
                3 => it.set_customer(customer(customer_id).set_code("x")),
                4 => it.set_customer(record!(new_customer(9, "b"), 9)),
                _ => it,
            };
            it = match random.u8(..6) {
                0 => it.add_tag(tag(tag_id)),
                1 => replace!(it, tags: [tag(tag_id).set_name("x")]),
                2 => it.add_tag(record!(new_tag(9, "b"), 9)),
                _ => it,
            };
            it = match random.u8(..6) {
                0 => it.add_memo(memo(memo_id).set_text("x")),
                1 => replace!(it, memos: [memo(memo_id)]),
                _ => it,
            };
            match random.u8(..4) {
                0 => it.add_line(random_line(random, likely)),
                1 => replace!(it, lines: [random_line(random, likely)]),
                _ => it,
            }
            .set_total(5)
        }

        /// Handles one request of tenant 1, and gives the text of what it returns. Clears `forgotten` if the
        /// request has no such value.
        async fn handle(random: &mut fastrand::Rng, forgotten: &mut Option<Forgotten>, db: &sea_orm::DatabaseTransaction) -> Result<String, Error> {
            let (likely, call) = (1 + 2 * random.i64(0..2), random.u8(..14));
            let (id, is_new, on_a_part) = (any_id(random, likely), (6..10).contains(&call), call >= 11);
            forgotten.take_if(|it| match it {
                Forgotten::Tenant => false,
                Forgotten::Revision => is_new || on_a_part,
                Forgotten::Owner => !on_a_part,
            });
            let mut root = if is_new { new_invoice(9) } else { bare_invoice(id) };
            if *forgotten != Some(Forgotten::Tenant) {
                root = root.set_tenant_id(key(1));
            }
            if *forgotten != Some(Forgotten::Revision) && !is_new && !on_a_part {
                root = root.set_revision(1);
            }
            let mut part = line(any_id(random, id)).set_tag_id(key(any_id(random, likely)));
            if *forgotten != Some(Forgotten::Owner) {
                part = part.set_invoice_id(key(id));
            }
            let (request, mut graph) = (random_body(random, root.clone(), likely), Graph::new());
            if random.bool() {
                graph.upsert_by::<customer::Entity>([customer::Column::Code]);
                graph.reuse_by::<tag::Entity>([tag::Column::Name]);
            }
            if random.u8(..4) == 0 {
                graph.skip_unchanged();
            }
            match call {
                0 | 1 | 6 => return Ok(format!("{:?}", request.save_graph(db).await?)),
                2 | 7 | 10 => {
                    let id = graph.merge(request, db).await?;
                    return Ok(format!("{:?}", graph.save_with_returning(db).await?.get::<invoice::Entity>(id)));
                }
                3 => graph.update(invoice::ActiveModel::from(request)),
                4 => graph.cascade_delete(root),
                5 => graph.delete(invoice::ActiveModel::from(root)),
                8 | 9 => graph.push(invoice::ActiveModel::from(request)),
                _ => {
                    graph.merge(root, db).await?;
                    match call {
                        11 => graph.update(line::ActiveModel::from(part)),
                        12 => graph.cascade_delete(part),
                        _ => _ = graph.merge(part, db).await?,
                    }
                }
            }
            graph.save(db).await.map(|_| String::new())
        }

        async fn random_requests_reach_no_other_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO payment VALUES ('2', '2'), ('3', '3'); INSERT INTO invoice_tag VALUES ('2', '5')").await?;
            // Issued ids are to meet none that a request names.
            t.set_counter("customer", 100).await?;
            t.set_counter("tag", 100).await?;
            let (before, mut stored, mut missing) = (dump(&t.db).await, 0, 0);
            for seed in 0..400 {
                let mut random = fastrand::Rng::with_seed(seed);
                let mut forgotten = [Forgotten::Tenant, Forgotten::Revision, Forgotten::Owner].get(random.usize(..8)).copied();
                let transaction = t.db.begin().await?;
                let result = Box::pin(handle(&mut random, &mut forgotten, &transaction)).await;
                let changes = dump(&transaction).await.since(&before);
                transaction.rollback().await?;

                let case = format!("seed {seed}, without {forgotten:?}: {result:?}: {changes}");
                let is_misconfigured = result.as_ref().is_err_and(|error| error.kind() == ErrorKind::Misconfigured);
                assert_eq!(is_misconfigured, forgotten.is_some(), "{case}");
                assert!(result.is_ok() || changes.is_empty(), "{case}");
                // 2 and 4 are the ids of the other tenant and its rows. Only a revision is 2 otherwise.
                let seen = format!("{changes} {}", result.as_deref().unwrap_or_default());
                let seen = seen.replace("revision=2", "").replace("revision: Unchanged(2)", "").replace("revision: 2", "");
                assert!(!seen.split(|it: char| !it.is_ascii_digit()).any(|number| ["2", "4"].contains(&number)), "{case}");
                assert!(!changes.contains("tag 5 ") && !changes.contains("-tag 5"), "{case}");
                stored += usize::from(!changes.is_empty());
                missing += usize::from(matches!(result, Err(Error::MissingRow { .. })));
            }
            assert!(stored > 80 && missing > 40, "{stored} stored, {missing} missing");
            Ok(())
        }
    };
}
