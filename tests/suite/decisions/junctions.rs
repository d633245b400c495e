//! Lists and links under keys that ignore case, in a junction whose rows have ids of their own.

use std::cell::Cell;

use crate::harness::*;

thread_local! {
    /// How many offers have had their hook before a delete. A test's future stays on its thread.
    static WITHDRAWN: Cell<usize> = const { Cell::new(0) };
}

run_on!(shared:
    two_spellings_of_a_new_link_are_one_row,
    two_spellings_of_an_owner_need_the_same_replace,
    two_spellings_of_a_member_are_the_same_replace,
    a_later_record_wins_under_another_spelling,
    two_spellings_of_a_row_are_one_update,
    two_spellings_of_an_unguarded_row_are_one_update,
    a_junction_row_is_edited_without_a_read,
    junction_rows_go_with_their_end_although_a_field_restricts_them,
    a_junction_row_restricts_a_row_that_it_does_not_link,
    one_text_key_is_deleted_without_a_read,
    an_upsert_does_not_write_a_record_that_has_taken_its_key,
    an_owner_that_is_found_equal_is_spared_beside_its_replace,
    a_junction_row_does_not_leave_a_link_that_is_named,
    a_junction_row_does_not_double_a_link_that_is_named,
    a_junction_row_moves_beside_other_links,
);

entity! {
    #[key_table(assign = false)]
    club "club" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub number: i32,
        pub courts: i32,
        #[sea_orm(has_many)]
        pub offers: HasMany<super::offer::Entity>,
        #[sea_orm(has_many)]
        pub players: HasMany<super::player::Entity>,
        #[sea_orm(has_many, via = "offer")]
        pub sports: HasMany<super::sport::Entity>,
    }
}

entity! {
    #[key_table]
    player "player" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub club_code: Option<String>,
        #[sea_orm(belongs_to, from = "club_code", to = "code")]
        pub club: BelongsTo<Option<super::club::Entity>>,
        #[sea_orm(has_many)]
        pub courses: HasMany<super::offer::Entity>,
    }
}

entity! {
    #[key_table(assign = false, version(revision))]
    sport "sport" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        pub revision: i32,
        pub teams: i32,
        pub balls: i32,
        #[sea_orm(has_many, via = "offer")]
        pub clubs: HasMany<super::club::Entity>,
    }
}

entity! {
    #[key_table(custom_hooks)]
    offer "offer" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub club_code: String,
        pub sport_code: String,
        pub fee: Option<i32>,
        pub coach_id: Option<i64>,
        #[sea_orm(belongs_to, from = "coach_id", to = "id", on_delete = "Restrict")]
        pub coach: BelongsTo<Option<super::player::Entity>>,
        #[sea_orm(belongs_to, from = "club_code", to = "code", on_delete = "Restrict")]
        pub club: BelongsTo<super::club::Entity>,
        #[sea_orm(belongs_to, from = "sport_code", to = "code")]
        pub sport: BelongsTo<super::sport::Entity>,
    }

    #[key_table]
    impl ActiveModelBehavior for ActiveModel {
        async fn before_delete<C: ConnectionTrait>(self, _: &C) -> Result<Self, DbErr> {
            super::WITHDRAWN.set(super::WITHDRAWN.get() + 1);
            Ok(self)
        }
    }
}

/// The club `elm` has the players 1 and 2, and offers golf. The club `oak` is a bystander.
pub(super) async fn fill(t: &Test) -> Result<()> {
    fill_with(t, super::case_blind_text(t).await?).await
}

/// The same, with keys of the type `text`.
pub(super) async fn fill_with(t: &Test, text: &str) -> Result<()> {
    t.sql(&format!(
        "CREATE TABLE club (code {text} PRIMARY KEY, number INT NOT NULL, courts INT NOT NULL);
         CREATE TABLE sport (code {text} PRIMARY KEY, revision INT NOT NULL, teams INT NOT NULL, balls INT NOT NULL);
         CREATE TABLE player (id BIGINT PRIMARY KEY, club_code {text});
         CREATE TABLE offer (id BIGINT PRIMARY KEY, club_code {text} NOT NULL, sport_code {text} NOT NULL, fee INT, coach_id BIGINT);
         INSERT INTO club VALUES ('elm', 1, 0), ('fir', 2, 0), ('oak', 3, 0);
         INSERT INTO sport VALUES ('golf', 1, 0, 0), ('judo', 1, 0, 0), ('polo', 1, 0, 0);
         INSERT INTO player VALUES (1, 'elm'), (2, 'elm'), (3, 'oak');
         INSERT INTO offer VALUES (1, 'elm', 'golf', NULL, NULL), (2, 'oak', 'golf', NULL, 3)"
    ))
    .await
}

pub(super) async fn offers(t: &Test) -> Result<Vec<String>> {
    let offers = offer::Entity::find().all(&t.db).await?.into_iter();
    let mut offers = Vec::from_iter(offers.map(|it| format!("{} {}", it.club_code, it.sport_code)));
    offers.sort();
    Ok(offers)
}

pub(super) async fn players(t: &Test) -> Result<Vec<i64>> {
    t.rows("SELECT id FROM player WHERE club_code IS NOT NULL ORDER BY id").await
}

pub(super) fn club(code: &str) -> club::ActiveModelEx {
    club::Entity::reference(code.into())
}

pub(super) fn sport(code: &str) -> sport::ActiveModelEx {
    sport::Entity::reference(code.into())
}

fn offering(code: &str, sports: &[&str]) -> club::ActiveModelEx {
    let mut club = club(code);
    club.sports.replace_all(sports.iter().copied().map(sport));
    club
}

pub(super) fn fielding(code: &str, players: &[i64]) -> club::ActiveModelEx {
    let mut club = club(code);
    club.players.replace_all(players.iter().copied().map(player::Entity::reference));
    club
}

pub(super) async fn save(
    t: &Test,
    first: impl SaveGraph,
    second: impl SaveGraph,
) -> Result<(), Error> {
    let mut graph = Graph::new();
    graph.merge(first, &t.db).await?;
    graph.merge(second, &t.db).await?;
    graph.save(&t.db).await.map(drop)
}

async fn two_spellings_of_a_new_link_are_one_row(t: &Test) -> Result<()> {
    fill(t).await?;
    club("fir").add_sport(sport("JUDO")).add_sport(sport("judo")).save_graph(&t.db).await?;
    let from_the_sport = sport("POLO").set_revision(1).add_club(club("fir"));
    save(t, club("FIR").add_sport(sport("polo")), from_the_sport).await?;
    assert_eq!(offers(t).await?, ["elm golf", "fir judo", "fir polo", "oak golf"]);
    Ok(())
}

async fn two_spellings_of_an_owner_need_the_same_replace(t: &Test) -> Result<()> {
    fill(t).await?;
    assert_fails!(
        save(t, fielding("elm", &[1]), fielding("ELM", &[2])).await,
        DuplicateKey,
        "players"
    );
    assert_fails!(
        save(t, fielding("elm", &[1]), fielding("ELM", &[])).await,
        DuplicateKey,
        "players"
    );
    assert_fails!(
        save(t, offering("Elm", &["golf"]), offering("ELM", &["judo"])).await,
        DuplicateKey,
        "sports"
    );
    save(t, fielding("elm", &[2]), fielding("fir", &[])).await?;
    assert_eq!(players(t).await?, [2, 3]);
    assert_eq!(offers(t).await?, ["elm golf", "oak golf"]);
    Ok(())
}

async fn two_spellings_of_a_member_are_the_same_replace(t: &Test) -> Result<()> {
    fill(t).await?;
    save(t, offering("elm", &["judo"]), offering("elm", &["JUDO"])).await?;
    assert_eq!(offers(t).await?, ["elm judo", "oak golf"]);
    Ok(())
}

async fn a_later_record_wins_under_another_spelling(t: &Test) -> Result<()> {
    fill(t).await?;
    let records = [offering("elm", &["judo"]), offering("ELM", &["polo"])];
    assert!(Graph::new().import(records, &t.db).await?.records().iter().all(Result::is_ok));
    let records = [club("fir").add_sport(sport("judo")), offering("FIR", &[])];
    assert!(Graph::new().import(records, &t.db).await?.records().iter().all(Result::is_ok));
    assert_eq!(offers(t).await?, ["elm polo", "oak golf"]);

    let records = [sport("golf").set_teams(1), sport("GOLF").set_balls(1)];
    let imported = Graph::new().import(records.map(|it| it.set_revision(1)), &t.db).await?;
    assert!(matches!(imported.records(), [Ok(_), Err(Error::Stale { .. })]), "{imported:?}");
    Ok(())
}

async fn two_spellings_of_a_row_are_one_update(t: &Test) -> Result<()> {
    fill(t).await?;
    let golf = |code| sport(code).set_revision(1);
    assert_fails!(
        save(t, golf("golf").set_teams(1), golf("GOLF").set_teams(2)).await,
        DuplicateKey,
        "teams"
    );
    save(t, golf("golf").set_teams(1), golf("GOLF").set_balls(3)).await?;
    let stored =
        t.rows::<(i32, i32, i32)>("SELECT revision, teams, balls FROM sport ORDER BY code");
    assert_eq!(stored.await?, [(2, 1, 3), (1, 0, 0), (1, 0, 0)]);
    Ok(())
}

async fn a_junction_row_does_not_leave_a_link_that_is_named(t: &Test) -> Result<()> {
    fill(t).await?;
    let golf = offer::Entity::reference(1);
    for moved in [golf.clone().set_club_code("fir"), golf.set_sport_code("judo")] {
        for named in [offering("elm", &["golf"]), club("elm").add_sport(sport("golf"))] {
            assert_fails!(save(t, moved.clone(), named).await, Inexpressible, "other ends");
        }
    }
    assert_eq!(offers(t).await?, ["elm golf", "oak golf"]);
    Ok(())
}

async fn a_junction_row_does_not_double_a_link_that_is_named(t: &Test) -> Result<()> {
    fill(t).await?;
    let moved = offer::Entity::reference(1).set_club_code("FIR");
    assert_fails!(
        save(t, moved, club("fir").add_sport(sport("golf"))).await,
        Inexpressible,
        "other ends"
    );
    assert_eq!(offers(t).await?, ["elm golf", "oak golf"]);
    Ok(())
}

async fn a_junction_row_moves_beside_other_links(t: &Test) -> Result<()> {
    fill(t).await?;
    let staying = offer::Entity::reference(1).set_club_code("elm");
    save(t, staying, club("elm").add_sport(sport("golf"))).await?;
    save(t, offer::Entity::reference(1).set_club_code("fir"), offering("elm", &["judo"])).await?;
    assert_eq!(offers(t).await?, ["elm judo", "fir golf", "oak golf"]);
    Ok(())
}

const COURTS: &str = "SELECT courts FROM club ORDER BY code";

async fn two_spellings_of_an_unguarded_row_are_one_update(t: &Test) -> Result<()> {
    fill(t).await?;
    let elm = |code, courts| club(code).set_courts(courts);
    assert_fails!(save(t, elm("elm", 1), elm("ELM", 2)).await, DuplicateKey, "courts");
    save(t, elm("elm", 1), elm("ELM", 1)).await?;
    assert_eq!(t.rows::<i32>(COURTS).await?, [1, 0, 0]);
    let imported = Graph::new().import([elm("elm", 2), elm("ELM", 2)], &t.db).await?;
    assert_eq!(imported.saved().updated(), 2);
    Ok(())
}

async fn a_junction_row_is_edited_without_a_read(t: &Test) -> Result<()> {
    fill(t).await?;
    let reads = || {
        t.statements().iter().filter(|it| it.starts_with("SELECT") && it.contains("fee")).count()
    };
    t.statements();
    save(t, offer::Entity::reference(2).set_fee(5), club("fir").add_sport(sport("judo"))).await?;
    assert_eq!(reads(), 1, "only the new link is looked up");
    // Its ends matter only beside a link, and a cleared graph has none.
    let mut graph = Graph::new();
    graph.merge(offering("elm", &[]), &t.db).await?;
    graph.clear();
    graph.merge(offer::Entity::reference(1).set_club_code("fir"), &t.db).await?;
    t.statements();
    graph.save(&t.db).await?;
    assert_eq!(reads(), 0);
    assert_eq!(offers(t).await?, ["fir golf", "fir judo", "oak golf"]);
    Ok(())
}

async fn junction_rows_go_with_their_end_although_a_field_restricts_them(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.cascade_delete(club("elm"));
    assert_eq!(graph.save(&t.db).await?.deleted(), 2);
    assert_eq!(offers(t).await?, ["oak golf"]);
    assert_eq!(WITHDRAWN.get(), 1, "a junction row that is a child too gets its hooks");
    Ok(())
}

async fn a_junction_row_restricts_a_row_that_it_does_not_link(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.cascade_delete(player::Entity::reference(3));
    assert_fails!(graph.save(&t.db).await, Restricted, "coach_id");
    assert_eq!(players(t).await?, [1, 2, 3]);
    Ok(())
}

async fn one_text_key_is_deleted_without_a_read(t: &Test) -> Result<()> {
    fill(t).await?;
    let mut graph = Graph::new();
    graph.delete(club::ActiveModel::from(club("FIR")));
    t.statements();
    assert_eq!(graph.save(&t.db).await?.deleted(), 1);
    let mut sent = t.statements();
    sent.retain(|it| it.contains(&t.spell(r#""club""#)) && !it.contains("pg_typeof"));
    assert_eq!(sent.len(), 1, "{sent:#?}");
    Ok(())
}

/// A graph that has upserted the club with the number 1.
async fn upsert(t: &Test, record: club::ActiveModelEx) -> Result<Graph> {
    let mut graph = Graph::new();
    graph.upsert_by::<club::Entity>([club::Column::Number]);
    graph.skip_unchanged();
    graph.merge(record.set_code("new").set_number(1), &t.db).await?;
    Ok(graph)
}

async fn an_upsert_does_not_write_a_record_that_has_taken_its_key(t: &Test) -> Result<()> {
    fill(t).await?;
    let graph = upsert(t, club::ActiveModel::builder().set_courts(5)).await?;
    t.sql("UPDATE club SET number = 9 WHERE code = 'elm'").await?;
    assert_fails!(graph.save(&t.db).await, MissingRow);
    assert_eq!(t.rows::<i32>(COURTS).await?, [0, 0, 0]);
    Ok(())
}

async fn an_owner_that_is_found_equal_is_spared_beside_its_replace(t: &Test) -> Result<()> {
    fill(t).await?;
    let saved = upsert(t, fielding("", &[2]).set_courts(0)).await?.save(&t.db).await?;
    assert_eq!((saved.unchanged(), saved.updated()), (2, 1));
    assert_eq!(players(t).await?, [2, 3]);
    Ok(())
}
