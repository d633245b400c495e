//! Many requests: random ones from a hostile client, and racing ones.

macro_rules! requests {
    () => {
        run_on!(shared: random_requests_touch_no_other_tenant, editors_that_count_lose_no_step);

        /// What a handler of tenant 1 builds from a request that may name any row, at any version.
        fn random_request(random: &mut fastrand::Rng, next_id: &mut i64, revisions: &[i32], notes: &std::collections::HashMap<Id<note::Entity>, i64>) -> (usize, invoice::ActiveModelEx) {
            let number = random.i64(1..=4);
            let any = |random: &mut fastrand::Rng| if random.u8(..4) > 0 { number } else { random.i64(1..=5) };
            let revision = revisions[number as usize - 1] - i32::from(random.u8(..3) == 0);
            let mut invoice = loaded(number, 1, revision);
            *next_id += 1;
            for _ in 0..random.u8(1..3) {
                match random.u8(..9) {
                    0 => invoice.total = Set(*next_id as i32),
                    1 => _ = invoice.items.push(item(any(random)).set_amount(*next_id as i32)),
                    2 => _ = invoice.items.replace_all([item(any(random))]),
                    3 => _ = invoice.items.push(new_item(*next_id * 1000 + random.i64(0..1000))),
                    4 => {
                        let at = any(random);
                        let revision = Unchanged(notes.get(&key(at)).copied().unwrap_or(1));
                        let note = note::ActiveModelEx { revision, ..note(at) }.set_length(*next_id as i32);
                        invoice.items.push(item(any(random)).add_note(note));
                    }
                    5 => _ = invoice.marks.push(mark::Entity::reference(key(any(random))).set_tenant(1)),
                    6 => _ = invoice.marks.replace_all([]),
                    7 => {
                        invoice = invoice::ActiveModel::builder().set_id(key(*next_id)).set_tenant(1).set_total(0);
                        invoice.items.replace_all([item(number).set_amount(*next_id as i32)]);
                        break;
                    }
                    _ => invoice = invoice.set_client(client::Entity::reference(key(any(random))).set_tenant(1)),
                }
            }
            (number as usize - 1, invoice)
        }

        async fn random_requests_touch_no_other_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let names = [2, 4].map(|number| format!("id: {:?},", key(number)));
            let is_theirs = |row: &String| {
                names.iter().any(|name| row.replace("Some(", "").replace(')', "").replace(" }", ",").contains(name))
            };
            let (mut random, mut next_id, mut outcomes) = (fastrand::Rng::with_seed(19), 100, [0; 3]);
            for _ in 0..250 {
                let (before, old) = (dump(&t.db).await?, revisions(t, "invoice").await?);
                let notes = note::Entity::find().all(&t.db).await?.into_iter().map(|it| (it.id, it.revision)).collect();
                let ((at, request), mut graph) = (random_request(&mut random, &mut next_id, &old, &notes), Graph::new());
                let (sets_client, has_version) = (request.client.is_set(), !request.revision.is_not_set());
                let result = match random.u8(..10) {
                    0 => request.save_graph(&t.db).await.map(|it| assert!(!is_theirs(&format!("{it:?}")))),
                    1 => {
                        graph.update(invoice::ActiveModel::from(request.set_total(next_id as i32)));
                        graph.save(&t.db).await.map(drop)
                    }
                    // Only the other tenant's invoices are deleted, so that there are always some to edit.
                    2 if at % 2 == 1 => {
                        graph.cascade_delete(request.clone());
                        graph.delete(invoice::ActiveModel::from(request));
                        graph.save(&t.db).await.map(drop)
                    }
                    3 => match graph.merge_all([request], &t.db).await {
                        Ok(_) => graph.save_with_changes(&t.db).await.map(|changes| {
                            assert!(changes.iter().flat_map(|it| it.key()).all(|id| ![2, 4].map(|it| Value::from(key(it))).contains(id)));
                        }),
                        Err(error) => Err(error),
                    },
                    call @ (4 | 5) => match take_new_rows(&mut graph, request, &t.db).await {
                        Ok(()) if call == 4 => graph.insert(&t.db).await.map(drop),
                        Ok(()) => graph.insert_at_once(&t.db).await.map(drop),
                        Err(error) => Err(error),
                    },
                    _ => match graph.merge(request, &t.db).await {
                        Ok(_) => graph.save_with_returning(&t.db).await.map(|returned| {
                            assert!(returned.rows::<invoice::Entity>().iter().all(|it| it.tenant == Some(1)));
                        }),
                        Err(error) => Err(error),
                    },
                };

                let (after, mut expected) = (dump(&t.db).await?, old);
                assert!(before.iter().filter(|row| is_theirs(row)).eq(after.iter().filter(|row| is_theirs(row))));
                let others = |rows: &[String]| Vec::from_iter(rows.iter().filter(|row| !row.starts_with("invoice")).cloned());
                let has_changed = before != after;
                // To name a client is an update, even if it is the same one.
                assert!(!has_changed || sets_client || others(&before) != others(&after) || after.iter().any(|row| row.contains(&format!("total: {next_id},"))));
                expected[at] += i32::from(has_changed);
                assert_eq!(revisions(t, "invoice").await?, expected);
                match result {
                    Ok(()) => outcomes[0] += 1,
                    Err(_) if has_changed => panic!("a failed save has changed rows"),
                    Err(Error::MissingRow { .. }) => outcomes[1] += 1,
                    Err(Error::Stale { .. }) => outcomes[2] += 1,
                    Err(Error::Inexpressible { .. } | Error::DuplicateKey { .. }) => {}
                    // The model of a new invoice was given to `update` or `delete`.
                    Err(Error::Unguarded { .. }) if !has_version => {}
                    Err(error) => return Err(error.into()),
                }
            }
            assert!(outcomes.iter().all(|&count| count > 5), "{outcomes:?}");
            Ok(())
        }

        async fn editors_that_count_lose_no_step(t: &Test) -> Result<()> {
            fill(t).await?;
            let step = async |in_transaction: bool, db: &DatabaseConnection| {
                let row = invoice::Entity::find_by_id(key(1)).one(db).await?.unwrap();
                let edited = loaded(1, 1, row.revision).set_total(row.total + 1);
                if !in_transaction {
                    return edited.save_graph(db).await.map(drop);
                }
                let transaction = db.begin().await?;
                edited.save_graph(&transaction).await?;
                Ok(transaction.commit().await?)
            };
            let db = t.pool(4).await?;
            let editor = async |in_transaction| {
                for _ in 0..15 {
                    while let Err(error) = step(in_transaction, &db).await {
                        assert!(matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Unavailable), "{error}");
                    }
                }
            };
            tokio::join!(editor(false), editor(true), editor(false), editor(true));
            assert_eq!(t.rows::<(i32, i32)>("SELECT total, revision FROM invoice WHERE total > 0").await?, [(60, 61)]);
            Ok(())
        }
    };
}
