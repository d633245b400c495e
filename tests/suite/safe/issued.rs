//! The calls that take only entities whose ids are issued: `add` and `add_copy`.

use super::by_integer::*;
use crate::harness::*;

run_on!(shared:
    add_inherits_the_tenant_and_links_inside_it,
    insert_at_once_links_inside_the_tenant,
    a_new_part_that_is_added_raises_its_owner,
    a_nested_copy_takes_the_tenant_of_its_root,
    a_copy_for_another_tenant_keeps_no_link_to_the_first,
    random_additions_reach_no_other_tenant,
);

fn mine() -> invoice::ActiveModelEx {
    new_invoice(9).set_tenant_id(1)
}

async fn add_inherits_the_tenant_and_links_inside_it(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(graph!(t: add(new_invoice(9))), Unguarded, "invoice", "tenant_id");
    assert_fails!(
        graph!(t: add(invoice::ActiveModel::from(mine().set_customer_id(2)))),
        MissingRow
    );
    assert_fails!(graph!(t: add(mine().set_customer(customer(2)))), MissingRow, "customer");
    assert_fails!(graph!(t: add(mine().add_tag(tag(2)))), MissingRow, "tag");
    assert_eq!(
        graph!(t: add(mine().set_customer(customer(1)).add_tag(tag(5)).add_tag(new_tag(9, "x"))))?,
        "+invoice 9 tenant_id=1 revision=1 total=0 customer_id=1; +invoice_tag 9/5; \
         +invoice_tag 9/9; +tag 9 tenant_id=1 name=x"
    );
    Ok(())
}

async fn at_once(t: &Test, model: invoice::ActiveModelEx) -> Result<String, Error> {
    let work = async {
        let mut graph = Graph::new();
        graph.add(model, &t.db).await?;
        graph.insert_at_once(&t.db).await.map(drop)
    };
    changes(t, Box::pin(work)).await
}

async fn insert_at_once_links_inside_the_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(at_once(t, new_invoice(9)).await, Unguarded, "tenant_id");
    assert_fails!(at_once(t, mine().set_customer_id(2)).await, MissingRow, "customer");
    assert_fails!(at_once(t, mine().set_total(-2)).await, MissingRow, "customer");
    assert_fails!(at_once(t, mine().add_line(new_line(9).set_tag_id(2))).await, MissingRow, "tag");
    assert_eq!(
        at_once(t, mine().set_customer_id(1).add_line(new_line(9))).await?,
        "+invoice 9 tenant_id=1 revision=1 total=0 customer_id=1; +line 9 invoice_id=9 amount=0"
    );
    Ok(())
}

async fn a_new_part_that_is_added_raises_its_owner(t: &Test) -> Result<()> {
    fill(t).await?;
    let under = |number| new_line(9).set_invoice(bare_invoice(number).set_tenant_id(1));
    assert_fails!(graph!(t: add(new_line(9).set_invoice_id(1))), Unguarded, "tenant_id");
    assert_fails!(graph!(t: add(under(2))), MissingRow);
    assert_eq!(graph!(t: add(under(1)))?, "invoice 1 revision=2; +line 9 invoice_id=1 amount=0");
    assert_eq!(
        graph!(t: add_copy(load!(t, line 3).set_invoice(load!(t, invoice 3))))?,
        "invoice 3 revision=2; +line 10 invoice_id=3 amount=0"
    );
    Ok(())
}

async fn a_nested_copy_takes_the_tenant_of_its_root(t: &Test) -> Result<()> {
    fill(t).await?;
    let (root, nested) = (load!(t, customer 1).set_tenant_id(2), load!(t, invoice 1));
    let apart = root.clone().add_invoice(nested.clone().set_tenant_id(1));
    assert_eq!(
        graph!(t: add_copy(root.add_invoice(nested)))?,
        "+customer 5 tenant_id=2 code=a country_id=1; \
         +invoice 5 tenant_id=2 revision=1 total=0 customer_id=5"
    );
    // It keeps its `Set` tenant, and so would link across.
    assert_fails!(graph!(t: add_copy(apart)), MissingRow);
    Ok(())
}

async fn a_copy_for_another_tenant_keeps_no_link_to_the_first(t: &Test) -> Result<()> {
    fill(t).await?;
    let (copy, old_tag) = (load!(t, invoice 1).set_tenant_id(2), load!(t, tag 1));
    assert_fails!(graph!(t: add_copy(copy.clone())), MissingRow, "customer");
    let copy = copy.set_customer_id(2);
    assert_fails!(graph!(t: add_copy(copy.clone().add_tag(old_tag))), MissingRow, "tag");
    let tagged = load!(t, line 1).set_tag_id(1);
    assert_fails!(graph!(t: add_copy(copy.clone().add_line(tagged))), MissingRow, "tag");
    assert_eq!(
        graph!(t: add_copy(copy.add_tag(load!(t, tag 5))))?,
        "+invoice 8 tenant_id=2 revision=1 total=0 customer_id=2; +invoice_tag 8/5"
    );
    Ok(())
}

async fn random_additions_reach_no_other_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    let (mut random, original) = (fastrand::Rng::with_seed(25), load!(t, invoice 1));
    for number in 100..160 {
        let [customer_id, tag_id, line_tag] = [4, 5, 5].map(|last| random.i64(1..=last));
        let body = |it: invoice::ActiveModelEx| {
            let line = line::ActiveModel::builder().set_amount(0).set_tag_id(line_tag);
            it.set_customer_id(customer_id).add_tag(tag(tag_id)).add_line(line)
        };
        let new = body(new_invoice(number * 1000).set_tenant_id(1));
        let result = match number % 3 {
            0 => graph!(t: add(new)),
            1 => graph!(t: add_copy(body(original.clone()))),
            _ => at_once(t, new).await,
        };
        if [customer_id, tag_id, line_tag].iter().any(|id| id % 2 == 0) {
            assert_fails!(result, MissingRow);
        } else {
            assert!(result?.split("; ").all(|change| change.starts_with('+')));
        }
    }
    Ok(())
}
