//! Where a row of one tenant meets a shared row, or one that another tenant has linked to on purpose.

use super::dump::Dump;
use crate::harness::*;

on_a_model! {
    area "area" () () {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub parent_id: i64,
        #[sea_orm(self_ref, relation_enum = "Parent", relation_reverse = "Children", from = "parent_id", to = "id")]
        pub parent: BelongsTo<Entity>,
        #[sea_orm(self_ref, relation_enum = "Children", relation_reverse = "Parent")]
        pub children: HasMany<Entity>,
        #[sea_orm(has_many)]
        pub depots: HasMany<super::depot::Entity>,
    }
}

on_a_model! {
    depot "depot" (tenant(tenant_id), version(revision)) () {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i32,
        pub revision: i32,
        pub area_id: i64,
        #[sea_orm(belongs_to, from = "area_id", to = "id")]
        pub area: BelongsTo<super::area::Entity>,
        #[sea_orm(has_many)]
        pub stocks: HasMany<super::stock::Entity>,
        #[sea_orm(has_many)]
        pub wares: HasMany<super::ware::Entity>,
    }
}

on_a_model! {
    ware "ware" (tenant(tenant_id)) () {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: Option<i32>,
        pub depot_id: Option<i64>,
        #[sea_orm(belongs_to, from = "depot_id", to = "id", on_delete = "Cascade")]
        pub depot: BelongsTo<Option<super::depot::Entity>>,
        #[sea_orm(has_many)]
        pub stocks: HasMany<super::stock::Entity>,
    }
}

on_a_model! {
    stock "stock" (fixed(depot_id, ware_id)) () {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub depot_id: i64,
        pub ware_id: i64,
        pub count: i32,
        pub shelf: i32,
        #[sea_orm(belongs_to, from = "depot_id", to = "id")]
        pub depot: BelongsTo<super::depot::Entity>,
        #[sea_orm(belongs_to, from = "ware_id", to = "id")]
        pub ware: BelongsTo<super::ware::Entity>,
        #[sea_orm(has_many)]
        pub claims: HasMany<super::claim::Entity>,
    }

    async fn before_save<C: ConnectionTrait>(mut self, _: &C, _: bool) -> Result<Self, DbErr> {
        if self.count == sea_orm::Set(-2) {
            self.depot_id = sea_orm::Set(2);
        } else if self.count == sea_orm::Set(-3) {
            self.depot_id = sea_orm::Set(3);
        }
        Ok(self)
    }
}

on_a_model! {
    claim "claim" (tenant(tenant_id)) () {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub tenant_id: i32,
        pub stock_id: i64,
        #[sea_orm(belongs_to, from = "stock_id", to = "id")]
        pub stock: BelongsTo<super::stock::Entity>,
    }
}

run_on!(shared:
    a_child_of_another_tenant_is_not_removed_with_a_part,
    a_replace_with_no_tenant_reaches_no_tenants_rows,
    a_part_may_have_a_shared_owner_beside_its_own,
    a_hook_gives_no_part_to_another_tenant,
    a_hook_gives_no_part_to_an_owner_that_is_not_raised,
    a_part_that_one_owner_removes_raises_the_other,
    a_listed_part_must_have_its_other_owner_too,
    a_part_by_itself_may_have_a_shared_owner,
    a_child_of_another_tenant_is_never_removed,
    a_model_that_is_built_by_hand_is_not_loaded,
    no_record_borrows_the_tenant_of_another,
    the_owner_comes_back_with_its_raised_version,
);

/// The tenants 1 and 2 each have the depot and the ware of their number, and stock of the shared ware 3.
async fn fill(t: &Test) -> Result<()> {
    tables!(t: area, depot, ware, stock, claim);
    t.sql(
        "INSERT INTO area VALUES (1, 1); INSERT INTO area VALUES (2, 1);
         INSERT INTO depot VALUES (1, 1, 1, 2), (2, 2, 1, 2);
         INSERT INTO ware VALUES (1, 1, 1), (2, 2, 2), (3, NULL, NULL);
         INSERT INTO stock VALUES (1, 1, 3, 0, 0), (2, 2, 3, 0, 0)",
    )
    .await
}

async fn dump(t: &Test) -> Dump {
    let mut dump = Dump::default();
    dump.read(depot::Entity, &t.db).await;
    dump.read(stock::Entity, &t.db).await;
    dump.read(ware::Entity, &t.db).await;
    dump
}

async fn save(t: &Test, model: impl SaveGraph) -> Result<String, Error> {
    let before = dump(t).await;
    Box::pin(model.save_graph(&t.db)).await?;
    Ok(dump(t).await.since(&before))
}

fn mine() -> depot::ActiveModelEx {
    depot::Entity::reference(1).set_tenant_id(1).set_revision(1)
}

fn new_stock(ware: i64) -> stock::ActiveModelEx {
    stock::ActiveModel::builder().set_id(9).set_ware_id(ware).set_count(1).set_shelf(0)
}

async fn a_replace_with_no_tenant_reaches_no_tenants_rows(t: &Test) -> Result<()> {
    fill(t).await?;
    let shared = ware::Entity::reference(3).set_tenant_id(None);
    assert_fails!(save(t, replace!(shared, stocks: [])).await, Unguarded, "stocks");
    let root = area::Entity::reference(1);
    assert_fails!(save(t, replace!(root.clone(), children: [root])).await, Unguarded, "children");
    Ok(())
}

async fn a_part_may_have_a_shared_owner_beside_its_own(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(save(t, mine().add_stock(new_stock(2))).await, MissingRow);
    let theirs = new_stock(3).set_depot_id(2);
    let shared = ware::Entity::reference(3).set_tenant_id(None);
    assert_fails!(save(t, shared.add_stock(theirs)).await, MissingRow);
    let changes = save(t, mine().add_stock(new_stock(3))).await?;
    assert_eq!(changes, "depot 1 revision=2; +stock 9 depot_id=1 ware_id=3 count=1 shelf=0");
    Ok(())
}

async fn a_hook_gives_no_part_to_another_tenant(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(save(t, mine().add_stock(new_stock(1).set_count(-2))).await, MissingRow, "depot");
    Ok(())
}

async fn a_hook_gives_no_part_to_an_owner_that_is_not_raised(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("INSERT INTO depot VALUES (3, 1, 1, 2)").await?;
    let moved = mine().add_stock(new_stock(1).set_count(-3));
    assert_fails!(save(t, moved).await, Inexpressible, "depot_id");
    Ok(())
}

async fn a_child_of_another_tenant_is_never_removed(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE ware SET depot_id = 1 WHERE id = 2").await?;
    let mut graph = Graph::new();
    graph.cascade_delete(mine());
    assert_fails!(graph.save(&t.db).await, Restricted, "ware");
    assert_eq!(
        save(t, replace!(mine(), wares: [])).await?,
        "depot 1 revision=2; ware 1 depot_id=NULL"
    );
    Ok(())
}

async fn a_model_that_is_built_by_hand_is_not_loaded(t: &Test) -> Result<()> {
    fill(t).await?;
    let (id, depot_id, ware_id) = (Unchanged(2), Unchanged(2), Unchanged(3));
    let theirs = stock::ActiveModel { id, depot_id, ware_id, count: Set(5), shelf: NotSet };
    assert_fails!(save(t, theirs).await, Unguarded, "tenant_id");
    Ok(())
}

async fn no_record_borrows_the_tenant_of_another(t: &Test) -> Result<()> {
    fill(t).await?;
    let with_tenant = new_stock(2).set_depot(depot::Entity::reference(2).set_tenant_id(2));
    let without = new_stock(2).set_id(8).set_depot_id(2);
    assert_fails!(Graph::new().import([with_tenant, without], &t.db).await, Unguarded);
    assert_eq!(t.count("stock").await?, 2);
    Ok(())
}

async fn the_owner_comes_back_with_its_raised_version(t: &Test) -> Result<()> {
    fill(t).await?;
    let loaded = stock::Entity::load().filter_by_id(1).with(depot::Entity).one(&t.db).await?;
    let saved = stock::ActiveModelEx::from(loaded.unwrap()).set_count(5).save_graph(&t.db).await?;
    assert_eq!(saved.depot.as_ref().unwrap().revision, Unchanged(2));
    Ok(())
}

async fn a_part_that_one_owner_removes_raises_the_other(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("INSERT INTO stock VALUES (3, 1, 1, 0, 0), (4, 2, 1, 0, 0)").await?;
    let ware = ware::Entity::reference(1).set_tenant_id(1);
    assert_eq!(
        save(t, replace!(ware, stocks: [])).await?,
        "depot 1 revision=2; depot 2 revision=2; -stock 3; -stock 4"
    );
    Ok(())
}

async fn a_listed_part_must_have_its_other_owner_too(t: &Test) -> Result<()> {
    fill(t).await?;
    let listing = |ware| replace!(mine(), stocks: [stock::ActiveModelEx { ware_id: Unchanged(ware), ..stock::Entity::reference(1) }]);
    assert_fails!(save(t, listing(1)).await, MissingRow, "stock");
    assert_eq!(save(t, listing(3)).await?, "depot 1 revision=2");
    Ok(())
}

async fn a_part_by_itself_may_have_a_shared_owner(t: &Test) -> Result<()> {
    fill(t).await?;
    let changes =
        save(t, new_stock(3).set_depot(depot::Entity::reference(1).set_tenant_id(1))).await?;
    assert_eq!(changes, "depot 1 revision=2; +stock 9 depot_id=1 ware_id=3 count=1 shelf=0");
    Ok(())
}

async fn a_child_of_another_tenant_is_not_removed_with_a_part(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("INSERT INTO claim VALUES (1, 1, 1), (2, 2, 1)").await?;
    assert_fails!(save(t, replace!(mine(), stocks: [])).await, Restricted, "claim");
    assert_eq!(t.count("claim").await?, 2);
    Ok(())
}
