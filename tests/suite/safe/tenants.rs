//! The tenant is said once.

macro_rules! tenants {
    () => {
        run_on!(shared:
            new_rows_inherit_the_tenant,
            a_new_row_with_no_tenant_is_refused,
            a_new_row_with_no_tenant_is_refused_before_any_hook,
            stored_rows_inherit_the_tenant,
            natural_keys_search_the_inherited_tenant,
            a_link_to_another_tenant_is_a_missing_row,
            a_flat_call_links_only_inside_its_tenant,
            a_declared_relation_stays_in_its_tenant,
            a_hook_cannot_link_to_another_tenant,
            a_set_tenant_links_across_on_purpose,
            a_list_takes_no_row_of_another_tenant,
            anyone_may_link_to_a_shared_row,
            only_a_model_that_gives_null_writes_a_shared_row,
            a_row_with_no_tenant_cannot_replace_those_of_tenants,
            a_shared_row_cannot_replace_the_links_of_tenants,
            check_names_the_model_that_links_across,
            links_cost_one_read_for_each_table,
        );

        async fn new_rows_inherit_the_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let invoice = new_invoice(9).add_line(new_line(9).set_tag(new_tag(8, "x"))).add_tag(new_tag(9, "y"));
            assert_eq!(
                save(t, new_customer(9, "c").set_tenant_id(key(2)).add_invoice(invoice)).await?,
                "+customer 9 tenant_id=2 code=c; +invoice 9 tenant_id=2 revision=1 total=0 customer_id=9; +invoice_tag 9/9; \
                 +line 9 invoice_id=9 amount=0 tag_id=8; +tag 8 tenant_id=2 name=x; +tag 9 tenant_id=2 name=y"
            );
            let changes = save(t, load!(t, invoice 1).set_customer(new_customer(8, "c"))).await?;
            assert_eq!(changes, "+customer 8 tenant_id=1 code=c; invoice 1 revision=2 customer_id=8");
            Ok(())
        }

        async fn a_new_row_with_no_tenant_is_refused(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(save(t, new_tag(9, "x")).await, Unguarded, "tag", "set `tenant_id`");
            assert_fails!(graph!(t: push(tag::ActiveModel::from(new_tag(9, "x")))), Unguarded, "tag", "tenant_id");
            assert_fails!(save(t, new_invoice(9).set_customer_id(key(1))).await, Unguarded, "invoice", "tenant_id");
            assert_eq!(save(t, new_tag(9, "x").set_tenant_id(None)).await?, "+tag 9 name=x");
            Ok(())
        }

        async fn a_new_row_with_no_tenant_is_refused_before_any_hook(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(save(t, new_invoice(9).add_memo(memo(6))).await, Unguarded, "invoice", "tenant_id");
            assert_fails!(save(t, new_invoice(9)).await, Unguarded, "invoice", "tenant_id");
            assert_eq!(HOOKS.get(), 0);
            Ok(())
        }

        async fn stored_rows_inherit_the_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(save(t, invoice(1).set_customer(customer(2).set_code("x"))).await, MissingRow, "customer");
            let request = invoice(1).set_customer(customer(3).set_code("x")).add_tag(tag(3).set_name("y"));
            assert_eq!(save(t, request).await?, "customer 3 code=x; invoice 1 revision=2 customer_id=3; +invoice_tag 1/3; tag 3 name=y");
            // The country between them has no tenant.
            let through = |number| customer(1).set_tenant_id(key(1)).set_country(country::Entity::reference(key(1)).add_customer(customer(number).set_code("z")));
            assert_fails!(save(t, through(2)).await, MissingRow, "customer");
            assert_eq!(save(t, through(3)).await?, "customer 3 code=z");
            Ok(())
        }

        async fn natural_keys_search_the_inherited_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let record = |number, tenant| {
                let invoice = invoice(number).set_tenant_id(key(tenant)).set_customer(record!(new_customer(9, "b"), 10 + number));
                invoice.add_tag(record!(new_tag(9, "b"), 10 + number)).add_tag(record!(new_tag(9, "new"), 5 + number))
            };
            assert_eq!(
                graph!(t:
                    reuse_by::<tag::Entity>([tag::Column::Name]),
                    upsert_by::<customer::Entity>([customer::Column::Code]),
                    merge(record(1, 1)),
                    merge(record(2, 2))
                )?,
                "invoice 1 revision=2 customer_id=3; invoice 2 revision=2 customer_id=4; +invoice_tag 1/3; +invoice_tag 1/6; \
                 +invoice_tag 2/4; +invoice_tag 2/7; +tag 6 tenant_id=1 name=new; +tag 7 tenant_id=2 name=new"
            );
            Ok(())
        }

        async fn a_link_to_another_tenant_is_a_missing_row(t: &Test) -> Result<()> {
            fill(t).await?;
            for it in [invoice(1), load!(t, invoice 1), new_invoice(9).set_tenant_id(key(1))] {
                assert_fails!(save(t, it.clone().set_customer(customer(2))).await, MissingRow, "customer");
                assert_fails!(save(t, it.clone().set_customer(load!(t, customer 2))).await, MissingRow, "customer");
                assert_fails!(save(t, it.clone().add_tag(tag(2))).await, MissingRow, "tag");
                assert_fails!(save(t, replace!(it.clone(), tags: [load!(t, tag 2)])).await, MissingRow, "tag");
                let theirs = save(t, it.clone().set_customer_id(key(2))).await.unwrap_err();
                let absent = save(t, it.set_customer_id(key(7))).await.unwrap_err();
                assert_eq!(theirs.to_string().replace('2', "7"), absent.to_string());
                assert_fails!(Err::<(), _>(theirs), MissingRow, "customer", "customer_id", "tenant set");
            }
            assert_eq!(save(t, invoice(1).set_customer_id(key(3))).await?, "invoice 1 revision=2 customer_id=3");
            assert_eq!(save(t, invoice(3).set_customer_id(None)).await?, "invoice 3 revision=2 customer_id=NULL");
            Ok(())
        }

        async fn a_flat_call_links_only_inside_its_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let new = |customer| invoice::ActiveModel::from(new_invoice(9).set_tenant_id(key(1)).set_customer_id(key(customer)));
            let edit = |customer| invoice::ActiveModel::from(invoice(1).set_customer_id(key(customer)));
            let theirs = || customer::ActiveModel::from(new_customer(8, "c").set_tenant_id(key(2)));
            assert_fails!(graph!(t: push(new(2))), MissingRow, "customer");
            assert_fails!(graph!(t: update(edit(2))), MissingRow, "customer");
            assert_fails!(graph!(t: push(theirs()), push(new(8))), MissingRow);
            assert_fails!(graph!(t: update(edit(8)), push(theirs())), MissingRow);
            assert_fails!(graph!(t: merge(load!(t, customer 2)), update(edit(2))), MissingRow);
            assert_eq!(
                graph!(t: push(new(3)), update(edit(3)))?,
                "invoice 1 revision=2 customer_id=3; +invoice 9 tenant_id=1 revision=1 total=0 customer_id=3"
            );
            Ok(())
        }

        async fn a_declared_relation_stays_in_its_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let payer = || RelationDef::from(invoice::Entity::belongs_to(customer::Entity).from(invoice::Column::PayerId).to(customer::Column::Id));
            let request = |number| invoice(1).set_payer_id(key(number));
            assert_fails!(graph!(t: declare(payer()), merge(request(2))), MissingRow, "customer");
            assert_fails!(graph!(t: merge(invoice(1).set_payer_id(key(2))), declare(payer())), MissingRow, "customer");
            assert_eq!(graph!(t: declare(payer()), merge(request(3)))?, "invoice 1 revision=2 payer_id=3");
            Ok(())
        }

        async fn a_hook_cannot_link_to_another_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            let new = || new_invoice(9).set_tenant_id(key(1));
            assert_fails!(save(t, invoice(1).set_total(-2)).await, MissingRow, "customer");
            assert_fails!(save(t, new().set_total(-2)).await, MissingRow, "customer");
            assert_fails!(save(t, new().set_total(-9).set_customer_id(key(1))).await, MissingRow);
            assert_fails!(save(t, new().set_total(-9).add_tag(tag(1))).await, MissingRow);
            assert_fails!(save(t, invoice(1).set_total(-9).set_customer_id(key(2))).await, MissingRow);
            assert_eq!(save(t, invoice(1).set_total(-3)).await?, "invoice 1 revision=2 total=-3 customer_id=3");
            assert_eq!(save(t, invoice(3).set_total(-9)).await?, "invoice 3 revision=2 total=-9");
            Ok(())
        }

        async fn a_set_tenant_links_across_on_purpose(t: &Test) -> Result<()> {
            fill(t).await?;
            let theirs = |number| customer(number).set_tenant_id(key(2));
            assert_fails!(save(t, invoice(1).set_customer(theirs(3))).await, MissingRow);
            assert_fails!(save(t, invoice(1).set_customer(theirs(2)).set_total(-4)).await, MissingRow);
            assert_fails!(graph!(t: merge(invoice(1).set_customer(theirs(2))), merge(invoice(3).set_customer_id(key(2)))), MissingRow);
            let request = invoice(1).set_customer(theirs(2)).add_tag(tag(2).set_tenant_id(key(2)));
            assert_eq!(save(t, request).await?, "invoice 1 revision=2 customer_id=2; +invoice_tag 1/2");
            // Only a foreign key that is newly written is compared.
            assert_eq!(save(t, load!(t, invoice 1).set_total(5)).await?, "invoice 1 revision=3 total=5");
            let loaded = invoice::Entity::load().filter_by_id(key(1)).with(customer::Entity).with(tag::Entity).one(&t.db).await?;
            assert_eq!(save(t, invoice::ActiveModelEx::from(loaded.unwrap()).set_total(6)).await?, "invoice 1 revision=4 total=6");
            Ok(())
        }

        async fn a_list_takes_no_row_of_another_tenant(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("UPDATE invoice SET customer_id = NULL WHERE id = '4'").await?;
            for child in [
                bare_invoice(4).set_revision(1),
                invoice(4).set_tenant_id(key(2)),
                load!(t, invoice 2),
                new_invoice(9).set_tenant_id(key(2)),
            ] {
                assert_fails!(save(t, customer(1).set_tenant_id(key(1)).add_invoice(child)).await, MissingRow);
            }
            Ok(())
        }

        async fn anyone_may_link_to_a_shared_row(t: &Test) -> Result<()> {
            fill(t).await?;
            let request = invoice(1).add_tag(tag(5)).add_line(line(1).set_tag_id(key(5)));
            assert_eq!(save(t, request).await?, "invoice 1 revision=2; +invoice_tag 1/5; line 1 tag_id=5");
            assert_eq!(
                graph!(t: merge(load!(t, invoice 2).add_tag(tag(5))), merge(invoice(3).add_tag(tag(5))), merge(load!(t, invoice 4).add_tag(load!(t, tag 5))))?,
                "invoice 2 revision=2; invoice 3 revision=2; invoice 4 revision=2; +invoice_tag 2/5; +invoice_tag 3/5; +invoice_tag 4/5"
            );
            Ok(())
        }

        async fn only_a_model_that_gives_null_writes_a_shared_row(t: &Test) -> Result<()> {
            fill(t).await?;
            assert_fails!(save(t, invoice(1).add_tag(tag(5).set_name("x"))).await, MissingRow, "tag");
            assert_fails!(save(t, tag(5).set_tenant_id(key(1)).set_name("x")).await, MissingRow, "tag");
            assert_fails!(save(t, tag(1).set_tenant_id(None).set_name("x")).await, MissingRow, "tag");
            assert_fails!(graph!(t: merge(invoice(1).add_tag(tag(5))), merge(tag(5).set_name("x"))), MissingRow, "tag");
            assert_eq!(graph!(t: cascade_delete(tag(5).set_tenant_id(key(1))))?, "");
            assert_eq!(save(t, tag(5).set_tenant_id(None).set_name("x")).await?, "tag 5 name=x");
            assert_eq!(save(t, load!(t, tag 5).set_name("y")).await?, "tag 5 name=y");
            Ok(())
        }

        async fn a_row_with_no_tenant_cannot_replace_those_of_tenants(t: &Test) -> Result<()> {
            fill(t).await?;
            let (country, mine) = (|| country::Entity::reference(key(1)), |it: customer::ActiveModelEx| it.set_tenant_id(key(1)));
            for refused in [
                save(t, replace!(country(), customers: [])).await,
                save(t, replace!(country(), customers: [mine(customer(1))])).await,
                save(t, mine(customer(1)).set_country(replace!(country(), customers: [customer(1)]))).await,
            ] {
                assert_fails!(refused, Unguarded, "country", "customers", "Append");
            }
            let changes = save(t, country().add_customer(mine(new_customer(9, "c")))).await?;
            assert_eq!(changes, "+customer 9 tenant_id=1 code=c country_id=1");
            Ok(())
        }

        async fn a_shared_row_cannot_replace_the_links_of_tenants(t: &Test) -> Result<()> {
            fill(t).await?;
            t.sql("INSERT INTO invoice_tag VALUES ('1', '5'), ('2', '5')").await?;
            let inherited = save(t, invoice(3).add_line(line(3).set_tag(replace!(tag(5), invoices: [])))).await;
            assert!(inherited.is_err(), "{inherited:?}");
            let refused = save(t, replace!(load!(t, tag 5), invoices: [invoice(1)])).await;
            assert_eq!(refused.map_err(|error| error.kind()), Err(ErrorKind::Misconfigured));
            Ok(())
        }

        async fn check_names_the_model_that_links_across(t: &Test) -> Result<()> {
            fill(t).await?;
            for (last, kind) in [(invoice(3).set_customer_id(key(2)), ErrorKind::InvalidInput), (bare_invoice(3).set_total(5), ErrorKind::Misconfigured)] {
                let mut graph = Graph::new();
                graph.merge_all([invoice(1).set_customer_id(key(3)), last], &t.db).await?;
                for error in [graph.check(&t.db).await.unwrap_err(), graph.save(&t.db).await.unwrap_err()] {
                    assert_eq!((error.kind(), error.position()), (kind, Some(1)), "{error}");
                }
            }
            // Each half of this graph lacks what the other gives.
            let mut graph = Graph::new();
            graph.merge_all([bare_invoice(1).set_total(5), invoice(1), invoice(3).set_customer_id(key(2))], &t.db).await?;
            assert_fails!(graph.check(&t.db).await, MissingRow, "customer");
            Ok(())
        }

        async fn links_cost_one_read_for_each_table(t: &Test) -> Result<()> {
            fill(t).await?;
            let (mut counts, mut customer_reads) = (Vec::new(), Vec::new());
            for numbers in [100..103, 200..260] {
                let new = |n| new_invoice(n).set_tenant_id(key(1)).set_customer(new_customer(n, "c")).add_line(new_line(n).set_tag(new_tag(n, "x")));
                let linked = |n| new_invoice(n + 500).set_tenant_id(key(1)).set_customer_id(key(n));
                let edit = |n| invoice(n).set_customer_id(key(3)).add_line(line(n).set_tag_id(key(1))).add_tag(tag(n));
                let mut graphs = [Graph::new(), Graph::new(), Graph::new(), Graph::new()];
                graphs[0].merge_all(numbers.clone().map(new), &t.db).await?;
                graphs[1].merge_all(numbers.clone().map(linked), &t.db).await?;
                graphs[2].merge_all(numbers.clone().map(edit), &t.db).await?;
                let part = |n| line::ActiveModelEx { invoice_id: Unchanged(key(n)), ..line(n).set_amount(5).set_tag_id(None) };
                graphs[3].merge_all(numbers.map(part), &t.db).await?;
                for graph in graphs {
                    t.statements();
                    graph.save(&t.db).await?;
                    let sent = t.statements();
                    // PostgreSQL is also asked for the types of text columns, which reads no row.
                    let reads = sent.iter().filter(|sql| sql.starts_with("SELECT") && !sql.contains("pg_typeof"));
                    let reads = reads.filter(|sql| sql.contains(&t.spell(r#""customer""#)));
                    counts.push(sent.len());
                    customer_reads.push(reads.count());
                }
            }
            assert_eq!(counts[..4], counts[4..]);
            // Only the short statements are logged in full.
            assert_eq!(customer_reads[..4], [0, 1, 1, 0]);
            Ok(())
        }
    };
}
