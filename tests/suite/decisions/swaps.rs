//! Another writer deletes a club, and another tenant stores one with the same code. A part that names that club
//! as its owner must not reach the new one, although it is not nested in it.

use std::time::Duration;

use sea_orm::DatabaseTransaction;
use sea_orm_key_table::Saved;

use crate::harness::*;

run_on!(servers: no_save_reaches_a_club_that_is_swapped_meanwhile, an_old_snapshot_hides_no_swap);
run_on!(shared: without_a_swap_each_save_succeeds);

entity! {
    #[key_table(assign = false, tenant(league))]
    club "club" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub league: i32,
        #[sea_orm(has_many)]
        pub players: HasMany<super::player::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    player "player" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub club_code: String,
        pub goals: i32,
        #[sea_orm(belongs_to, from = "club_code", to = "code")]
        pub club: BelongsTo<super::club::Entity>,
        #[sea_orm(has_one)]
        pub shirt: HasOne<super::shirt::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    shirt "shirt" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub player_id: i32,
        #[sea_orm(primary_key, auto_increment = false)]
        pub club_code: String,
        pub size: i32,
        #[sea_orm(belongs_to, from = "(player_id, club_code)", to = "(id, club_code)")]
        pub player: BelongsTo<super::player::Entity>,
    }
}

entity! {
    #[key_table(tenant(league))]
    sponsor "sponsor" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub league: i32,
        pub club_code: String,
        #[sea_orm(belongs_to, from = "club_code", to = "code")]
        pub club: BelongsTo<super::club::Entity>,
    }
}

/// Gives the club "rovers", with one player and a shirt, to `league`. Both have the league as their number.
fn give_to(league: i32) -> String {
    format!(
        "DELETE FROM sponsor; DELETE FROM shirt; DELETE FROM player; DELETE FROM club WHERE code = 'rovers';
         INSERT INTO club VALUES ('rovers', {league}); INSERT INTO player VALUES (1, 'rovers', {league});
         INSERT INTO shirt VALUES (1, 'rovers', {league})"
    )
}

#[derive(Clone, Copy, Debug)]
enum Save {
    Edit,
    Insert,
    Delete,
    EditBelow,
    Link,
}

const THROUGH_THE_CLUB: [Save; 4] = [Save::Edit, Save::Insert, Save::Delete, Save::EditBelow];

/// What league 1 asks of its club.
async fn graph(save: Save, t: &Test) -> Result<Graph> {
    let (mut graph, club) = (Graph::new(), club::Entity::reference("rovers".into()).set_league(1));
    let key = (1, "rovers".to_owned());
    let (player, new) = (player::Entity::reference(key.clone()), player::ActiveModel::builder());
    match save {
        Save::Edit => _ = graph.merge(player.set_goals(9).set_club(club), &t.db).await?,
        Save::Insert => _ = graph.merge(new.set_id(2).set_goals(9).set_club(club), &t.db).await?,
        Save::Delete => {
            graph.merge(club, &t.db).await?;
            graph.cascade_delete(player);
        }
        Save::EditBelow => {
            let shirt = shirt::Entity::reference(key).set_size(9);
            graph.merge(shirt.set_player(player.set_club(club)), &t.db).await?;
        }
        Save::Link => {
            graph
                .merge(sponsor::ActiveModel::builder().set_league(1).set_club(club), &t.db)
                .await?;
        }
    }
    Ok(graph)
}

async fn rows(t: &Test) -> Result<(Vec<i32>, Vec<i32>, i64)> {
    let (goals, sizes) = ("SELECT goals FROM player ORDER BY id", "SELECT size FROM shirt");
    Ok((t.rows(goals).await?, t.rows(sizes).await?, t.count("sponsor").await?))
}

async fn assert_refused(save: Save, saved: Result<Saved, Error>, t: &Test) -> Result<()> {
    assert!(matches!(saved, Err(Error::MissingRow { .. })), "{save:?}: {saved:?}");
    assert_eq!(rows(t).await?, (vec![2], vec![2], 0), "{save:?}");
    Ok(())
}

async fn commit_soon(transaction: DatabaseTransaction) -> Result<(), DbErr> {
    tokio::time::sleep(Duration::from_millis(300)).await;
    transaction.commit().await
}

async fn no_save_reaches_a_club_that_is_swapped_meanwhile(t: &Test) -> Result<()> {
    tables!(t: club, player, shirt, sponsor);
    for save in THROUGH_THE_CLUB {
        t.sql(&give_to(1)).await?;
        let (graph, other) = (graph(save, t).await?, t.db.begin().await?);
        other.execute_unprepared(&give_to(2)).await?;
        let (saved, committed) = tokio::join!(graph.save(&t.db), commit_soon(other));
        committed?;
        assert_refused(save, saved, t).await?;
    }
    Ok(())
}

async fn an_old_snapshot_hides_no_swap(t: &Test) -> Result<()> {
    tables!(t: club, player, shirt, sponsor);
    for save in THROUGH_THE_CLUB.into_iter().chain([Save::Link]) {
        t.sql(&give_to(1)).await?;
        let (graph, transaction) = (graph(save, t).await?, t.db.begin().await?);
        club::Entity::find().all(&transaction).await?;
        t.sql(&give_to(2)).await?;
        let saved = graph.save(&transaction).await;
        transaction.commit().await?;
        assert_refused(save, saved, t).await?;
    }
    Ok(())
}

async fn without_a_swap_each_save_succeeds(t: &Test) -> Result<()> {
    tables!(t: club, player, shirt, sponsor);
    for (save, expected) in [
        (Save::Edit, (vec![9], vec![1], 0)),
        (Save::Insert, (vec![1, 9], vec![1], 0)),
        (Save::Delete, (vec![], vec![], 0)),
        (Save::EditBelow, (vec![1], vec![9], 0)),
        (Save::Link, (vec![1], vec![1], 1)),
    ] {
        t.sql(&give_to(1)).await?;
        graph(save, t).await?.save(&t.db).await?;
        assert_eq!(rows(t).await?, expected, "{save:?}");
    }
    Ok(())
}
