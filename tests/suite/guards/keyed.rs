//! Guards in the calls that take only keyed entities.

use crate::harness::*;

run_on!(shared: add_compares_and_raises_a_stored_owner, a_fixed_foreign_key_is_never_cleared, guards_take_no_statement_per_row, a_repeated_link_is_no_change, a_version_guards_what_is_under_a_reused_child);

entity! {
    #[key_table(version(revision), fixed(tenant))]
    board "board" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(enum_name = "Owner", column_name = "owned_by")]
        pub tenant: i32,
        pub revision: i64,
        #[sea_orm(has_many)]
        pub pins: HasMany<super::pin::Entity>,
        #[sea_orm(has_many, via = "seat")]
        pub guests: HasMany<super::guest::Entity>,
    }
}

entity! {
    pin "pin" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i64,
        pub board_id: Option<i64>,
        #[sea_orm(belongs_to, from = "board_id", to = "id")]
        pub board: BelongsTo<Option<super::board::Entity>>,
        #[sea_orm(has_many)]
        pub guests: HasMany<super::guest::Entity>,
    }

    impl KeyedEntity for Entity {}

    #[key_table(nested(board, guests), fixed(board_id))]
    impl ActiveModelBehavior for ActiveModel {}
}

entity! {
    #[key_table]
    guest "guest" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub pin_id: Option<i64>,
        #[sea_orm(belongs_to, from = "pin_id", to = "id")]
        pub pin: BelongsTo<Option<super::pin::Entity>>,
    }
}

entity! {
    #[key_table]
    seat "seat" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub board_id: i64,
        pub guest_id: i64,
        #[sea_orm(belongs_to, from = "board_id", to = "id")]
        pub board: BelongsTo<super::board::Entity>,
        #[sea_orm(belongs_to, from = "guest_id", to = "id")]
        pub guest: BelongsTo<super::guest::Entity>,
    }
}

fn our_board(revision: i64) -> board::ActiveModelEx {
    board::ActiveModelEx {
        revision: Unchanged(revision),
        ..board::Entity::reference(1).set_tenant(1)
    }
}

fn with_a_pin(board: board::ActiveModelEx) -> board::ActiveModelEx {
    board.add_pin(pin::ActiveModel::builder())
}

async fn add_compares_and_raises_a_stored_owner(t: &Test) -> Result<()> {
    tables!(t: board, pin);
    let insert = async |board| {
        let mut graph = Graph::new();
        graph.add(with_a_pin(board), &t.db).await?;
        graph.insert_at_once(&t.db).await
    };
    insert(board::ActiveModel::builder().set_tenant(1)).await?;
    let stored = |tenant, revision| board::ActiveModelEx {
        revision: Unchanged(revision),
        ..board::Entity::reference(1).set_tenant(tenant)
    };
    assert_eq!(insert(stored(1, 1)).await?.rows(), 1);
    assert_fails!(insert(stored(1, 1)).await, Stale);
    assert_fails!(insert(stored(2, 2)).await, MissingRow);
    assert_eq!(
        (t.rows::<i64>("SELECT revision FROM board").await?, t.count("pin").await?),
        (vec![2], 2)
    );
    Ok(())
}

async fn a_fixed_foreign_key_is_never_cleared(t: &Test) -> Result<()> {
    tables!(t: board, pin);
    let mut board =
        with_a_pin(board::ActiveModel::builder().set_tenant(1)).save_graph(&t.db).await?;
    board.pins.replace_all([]);
    assert_fails!(board.save_graph(&t.db).await, Inexpressible, "\"pin\"", "`fixed`");
    Ok(())
}

async fn guards_take_no_statement_per_row(t: &Test) -> Result<()> {
    tables!(t: board, pin);
    let mut statements = Vec::new();
    for count in [5, 500] {
        let mut graph = Graph::new();
        let ids = graph
            .merge_all((0..count).map(|_| board::ActiveModel::builder().set_tenant(1)), &t.db)
            .await?;
        graph.save(&t.db).await?;
        graph.clear();
        let edit = |id| with_a_pin(board::Entity::reference(id).set_tenant(1).set_revision(1));
        graph.merge_all(ids.into_iter().map(edit), &t.db).await?;
        statements.push(graph.save(&t.db).await?.statements());
    }
    assert_eq!(statements, [3, 3]);
    Ok(())
}

async fn a_repeated_link_is_no_change(t: &Test) -> Result<()> {
    tables!(t: board, pin, guest, seat);
    let new = board::ActiveModel::builder().set_tenant(1).add_guest(guest::ActiveModel::builder());
    let mut board = new.save_graph(&t.db).await?;
    board.guests.replace_all([1, 1].map(guest::Entity::reference));
    assert_eq!(board.save_graph(&t.db).await?.revision, Unchanged(1));

    // A new link is a change in each of its mentions.
    let mut graph = Graph::new();
    let id = graph.merge(guest::ActiveModel::builder(), &t.db).await?;
    graph.merge(our_board(1).add_guest(guest::Entity::reference(id)), &t.db).await?;
    let stale = our_board(7);
    graph.merge(stale.add_guest(guest::Entity::reference(id)), &t.db).await?;
    assert_fails!(graph.save(&t.db).await, Stale);
    Ok(())
}

async fn a_version_guards_what_is_under_a_reused_child(t: &Test) -> Result<()> {
    tables!(t: board, pin, guest);
    with_a_pin(board::ActiveModel::builder().set_tenant(1)).save_graph(&t.db).await?;
    let saving = async |pin: pin::ActiveModelEx| {
        let mut graph = Graph::new();
        graph.reuse_by::<pin::Entity>([pin::Column::BoardId]);
        graph.merge(our_board(1).add_pin(pin), &t.db).await?;
        graph.save(&t.db).await?;
        t.rows::<i64>("SELECT revision FROM board").await
    };
    assert_eq!(saving(pin::ActiveModel::builder()).await?, [1]);
    assert_eq!(
        saving(pin::ActiveModel::builder().add_guest(guest::ActiveModel::builder())).await?,
        [2]
    );
    Ok(())
}
