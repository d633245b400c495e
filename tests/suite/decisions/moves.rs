//! The database tells whether a foreign key that is set moves its row, or only spells the same parent anew.

use super::junctions::{
    club, fielding, fill, fill_with, offer, offers, player, players, save, sport,
};
use crate::harness::*;

run_on!(shared:
    another_spelling_takes_no_child_out_of_a_replace,
    a_column_wins_over_a_relation_that_repeats_another_spelling,
    another_case_moves_a_junction_row_where_case_counts,
    plain_edits_of_unlike_keys_take_no_read,
);
run_on!(mysql: edits_whose_keys_differ_in_an_accent_are_one_update);

fn joining(player: i64, club: &str) -> player::ActiveModelEx {
    player::Entity::reference(player).set_club_code(Some(club.into()))
}

async fn players_of_fir(t: &Test) -> Result<Vec<i64>> {
    t.rows("SELECT id FROM player WHERE club_code = 'fir' ORDER BY id").await
}

async fn another_spelling_takes_no_child_out_of_a_replace(t: &Test) -> Result<()> {
    fill(t).await?;
    for code in ["elm", "ELM"] {
        let saved = save(t, joining(1, code), fielding("elm", &[])).await;
        assert_fails!(saved, Inexpressible, "left out");
    }
    save(t, joining(1, "FIR"), fielding("elm", &[])).await?;
    assert_eq!(players_of_fir(t).await?, [1]);
    assert_eq!(players(t).await?, [1, 3]);
    Ok(())
}

async fn a_column_wins_over_a_relation_that_repeats_another_spelling(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE player SET club_code = 'ELM' WHERE id = 1").await?;
    joining(1, "fir").set_club(club("elm")).save_graph(&t.db).await?;
    club("ELM").add_player(joining(2, "fir")).save_graph(&t.db).await?;
    assert_eq!(players_of_fir(t).await?, [1, 2]);

    // A relation that names a third club still wins.
    joining(1, "elm").set_club(club("OAK")).save_graph(&t.db).await?;
    let of_oak = t.rows::<i64>("SELECT id FROM player WHERE club_code = 'oak' ORDER BY id");
    assert_eq!(of_oak.await?, [1, 3]);
    Ok(())
}

async fn another_case_moves_a_junction_row_where_case_counts(t: &Test) -> Result<()> {
    let text = match t.backend {
        DbBackend::MySql => "VARCHAR(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin",
        _ => "TEXT",
    };
    fill_with(t, text).await?;
    t.sql("INSERT INTO club VALUES ('ELM', 4, 0)").await?;
    let moved = offer::Entity::reference(1).set_club_code("ELM");
    let saved = save(t, moved, club("elm").add_sport(sport("golf"))).await;
    assert_fails!(saved, Inexpressible, "other ends");
    assert_eq!(offers(t).await?, ["elm golf", "oak golf"]);
    Ok(())
}

async fn edits_whose_keys_differ_in_an_accent_are_one_update(t: &Test) -> Result<()> {
    fill(t).await?;
    let saved = save(t, club("elm").set_courts(1), club("élm").set_courts(2)).await;
    assert_fails!(saved, DuplicateKey, "courts");
    save(t, club("elm").set_courts(1), club("élm").set_courts(1)).await?;
    assert_eq!(t.rows::<i32>("SELECT courts FROM club ORDER BY code").await?, [1, 0, 0]);
    Ok(())
}

async fn plain_edits_of_unlike_keys_take_no_read(t: &Test) -> Result<()> {
    fill(t).await?;
    t.sql("UPDATE club SET code = 'ébène' WHERE code = 'oak'").await?;
    t.statements();
    save(t, club("elm").set_courts(1), club("fir").set_courts(2)).await?;
    save(t, club("ébène").set_courts(3), club("fir")).await?;
    let mut reads = t.statements();
    // A server is asked only for the type of the key, and to lock the rows in order.
    reads.retain(|it| {
        it.contains("SELECT")
            && !it.contains("UPDATE")
            && !it.contains("COUNT")
            && !it.contains("pg_typeof")
    });
    reads.retain(|it| it.contains(&t.spell(r#""club""#)));
    assert_eq!(reads, [""; 0]);
    assert_eq!(t.rows::<i32>("SELECT courts FROM club ORDER BY number").await?, [1, 2, 3]);
    Ok(())
}
