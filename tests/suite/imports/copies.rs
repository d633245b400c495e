//! `add_copy`.

use super::place;
use crate::{
    edits::{counts, stored_carts},
    entities::{
        library::{self, author, portrait},
        loops::{follow, node, player, team},
        shop::{self, order, receipt},
        store::{self, cart},
    },
    harness::*,
};

run_on!(shared:
    a_copy_owns_its_children_and_shares_the_rest,
    foreign_keys_inside_a_copy_point_at_the_copy,
    a_key_of_its_own_must_change,
    a_key_that_is_the_parents_is_not_drawn,
    a_shared_row_stays_with_the_original,
);

async fn a_copy_owns_its_children_and_shares_the_rest(t: &Test) -> Result<()> {
    let mut cart = stored_carts(t, 1, 2).await?.remove(0).set_code("copy");
    cart.entries[1].quantity = Set(5);
    let mut graph = Graph::new();
    let id = graph.add_copy(cart.add_entry(store::entry::new(7)), &t.db).await?;
    assert_eq!(graph.ids::<cart::Entity>(), [id]);
    assert_eq!(counts(graph.save(&t.db).await?), [5, 0, 0]);
    assert_eq!(store::dump(t).await?, ["c0 none [0×1 1×1] [old]", "copy none [0×1 1×5 7×1] [old]"]);
    assert_eq!(t.count("label").await?, 1);
    Ok(())
}

entity! {
    #[key_table]
    flow "flow" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(has_many)]
        pub steps: HasMany<super::step::Entity>,
        #[sea_orm(has_one)]
        pub legend: HasOne<super::legend::Entity>,
    }
}

entity! {
    #[key_table]
    step "step" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub flow_id: i64,
        pub number: i64,
        pub next_id: Option<i64>,
        #[sea_orm(belongs_to, from = "flow_id", to = "id")]
        pub flow: BelongsTo<super::flow::Entity>,
        #[sea_orm(self_ref, relation_enum = "Next", from = "next_id", to = "id")]
        pub next: BelongsTo<Option<Entity>>,
    }
}

entity! {
    #[key_table(assign = false)]
    legend "legend" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub flow_id: i64,
        pub text: String,
        #[sea_orm(belongs_to, from = "flow_id", to = "id")]
        pub flow: BelongsTo<super::flow::Entity>,
    }
}

/// Stores a flow whose steps 0 to 48 form a ring, and whose step 49 leads to another flow. Loads it.
async fn stored_flow(t: &Test) -> Result<flow::ActiveModelEx> {
    tables!(t: flow, step, legend);
    let step = |number: i64| step::ActiveModel::builder().set_id(1000 + number).set_number(number);
    let next = |number| Some(1000 + if number == 49 { 99 } else { (number + 1) % 49 });
    let flow =
        flow::ActiveModel::builder().set_legend(legend::ActiveModel::builder().set_text("L"));
    let flow = (0..50).fold(flow, |flow, n| flow.add_step(step(n).set_next_id(next(n))));
    let mut graph = Graph::new();
    let ids =
        graph.merge_all([flow, flow::ActiveModel::builder().add_step(step(99))], &t.db).await?;
    graph.save(&t.db).await?;
    let flow = flow::Entity::load().filter_by_id(ids[0]).with(step::Entity).with(legend::Entity);
    Ok(flow.one(&t.db).await?.unwrap().into())
}

async fn foreign_keys_inside_a_copy_point_at_the_copy(t: &Test) -> Result<()> {
    let mut flow = stored_flow(t).await?;
    // One step names the next by its relation field too, and so mentions a copied row again.
    let first =
        flow.steps.as_mut_vec().iter_mut().find(|step| step.number == Unchanged(0)).unwrap();
    *first = first.clone().set_next(step::Entity::reference(1001));
    let links = |flow: i64| {
        format!(
            "SELECT a.number, b.number, b.flow_id FROM step a JOIN step b ON b.id = a.next_id \
             WHERE a.flow_id = {flow} ORDER BY a.number"
        )
    };
    let original = *flow.id.as_ref();
    let before = t.rows::<(i64, i64, i64)>(&links(original)).await?;

    let mut graph = Graph::new();
    let copies = [graph.add_copy(flow.clone(), &t.db).await?, graph.add_copy(flow, &t.db).await?];
    assert_eq!(graph.insert(&t.db).await?.rows(), 104);
    for copy in copies {
        let moved = |&(from, to, flow)| (from, to, if flow == original { copy } else { flow });
        let expected = Vec::from_iter(before.iter().map(moved));
        assert_eq!(t.rows::<(i64, i64, i64)>(&links(copy)).await?, expected);
        assert!(legend::Entity::find_by_id(copy).one(&t.db).await?.is_some());
    }
    assert_eq!((before.len(), t.rows(&links(original)).await?), (50, before));
    Ok(())
}

async fn a_key_of_its_own_must_change(t: &Test) -> Result<()> {
    let mut flow = stored_flow(t).await?;
    let legend = flow.legend.as_mut().unwrap().clone();
    let mut graph = Graph::new();
    graph.add_copy(flow, &t.db).await?;
    assert_eq!(place(graph.add_copy(legend, &t.db).await), ("legend".into(), Some(1)));
    assert_eq!(graph.save(&t.db).await?.inserted(), 52);
    Ok(())
}

async fn a_key_that_is_the_parents_is_not_drawn(t: &Test) -> Result<()> {
    shop::create(t).await?;
    let mut graph = crate::edits::merged(t, (0..3).map(|_| order::with_lines(0))).await?;
    graph.push(receipt::ActiveModel { order_id: Set(2), total: Set(5) });
    graph.save(&t.db).await?;
    graph.clear();

    let loaded = receipt::Entity::find().one(&t.db).await?.unwrap().into_active_model().into_ex();
    assert_fails!(graph.add_copy(loaded.clone(), &t.db).await, Inexpressible, "the same key");
    assert_eq!(graph.add_copy(loaded.set_order_id(3), &t.db).await?, 3);
    graph.save(&t.db).await?;
    let receipts = t.rows::<(i64, i32)>("SELECT order_id, total FROM receipt ORDER BY 1").await?;
    assert_eq!(receipts, [(2, 5), (3, 5)]);
    Ok(())
}

async fn a_shared_row_stays_with_the_original(t: &Test) -> Result<()> {
    tables!(t: team, player);
    t.sql("INSERT INTO team (id) VALUES (1)").await?;
    t.sql("INSERT INTO player (id, team_id) VALUES (1, 1)").await?;
    let captain = player::ActiveModelEx { team_id: Unchanged(1), ..player::Entity::reference(1) };
    let team = team::Entity::reference(1).set_captain(captain.set_team(team::Entity::reference(1)));
    let mut graph = Graph::new();
    graph.add_copy(team, &t.db).await?;
    assert_eq!(counts(graph.save(&t.db).await?), [1, 0, 0]);
    assert_eq!(t.rows::<i64>("SELECT team_id FROM player").await?, [1]);

    // Nor does it get a link to the copy.
    tables!(t: node, follow);
    t.sql("INSERT INTO node (id) VALUES (1), (9)").await?;
    let mut parent = node::Entity::reference(9);
    parent.followed.push(node::Entity::reference(1));
    graph.clear();
    graph.add_copy(node::Entity::reference(1).set_parent(parent), &t.db).await?;
    assert_eq!(counts(graph.save(&t.db).await?), [1, 0, 0]);

    // The shared author's `has_one` must not make room for the copy by removing the original.
    library::create(t).await?;
    let portrait = portrait::ActiveModel::builder().set_id(2).set_number(2);
    let author = author::ActiveModel::builder().set_id(1).set_number(1).set_portrait(portrait);
    let mut author = author.save_graph(&t.db).await?;
    let portrait = author.portrait.as_mut().unwrap().clone();
    graph.clear();
    graph.add_copy(portrait.set_number(3).set_author(author), &t.db).await?;
    let error = graph.save(&t.db).await.unwrap_err();
    assert!(matches!(error.sql_err(), Some(SqlErr::UniqueConstraintViolation(_))), "{error}");
    assert_eq!(t.rows::<Option<i64>>("SELECT author_id FROM portrait").await?, [Some(1)]);
    Ok(())
}
