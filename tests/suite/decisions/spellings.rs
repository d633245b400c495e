//! Keys that ignore case, named in another spelling than the stored one.

use crate::harness::*;

run_on!(shared: every_relation_gives_the_stored_spelling, a_child_whose_key_holds_its_owners_is_found);

entity! {
    #[key_table(assign = false)]
    house "house" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub code: String,
        #[sea_orm(has_many)]
        pub rooms: HasMany<super::room::Entity>,
    }
}

entity! {
    #[key_table(assign = false)]
    room "room" {
        #[sea_orm(primary_key, auto_increment = false)]
        pub house_code: String,
        #[sea_orm(primary_key, auto_increment = false)]
        pub number: i32,
        pub beds: i32,
        #[sea_orm(belongs_to, from = "house_code", to = "code")]
        pub house: BelongsTo<super::house::Entity>,
    }
}

async fn fill(t: &Test) -> Result<()> {
    let text = super::case_blind_text(t).await?;
    t.sql(&format!(
        "CREATE TABLE house (code {text} PRIMARY KEY);
         CREATE TABLE room (house_code {text}, number INT, beds INT NOT NULL, PRIMARY KEY (house_code, number));
         INSERT INTO house VALUES ('elm'), ('oak');
         INSERT INTO room VALUES ('elm', 1, 0), ('oak', 1, 0)"
    ))
    .await
}

async fn rooms(t: &Test) -> Result<Vec<String>> {
    let rooms = room::Entity::find().all(&t.db).await?.into_iter();
    let mut rooms =
        Vec::from_iter(rooms.map(|it| format!("{} {} {}", it.house_code, it.number, it.beds)));
    rooms.sort();
    Ok(rooms)
}

fn shouted() -> house::ActiveModelEx {
    house::Entity::reference("ELM".into())
}

async fn every_relation_gives_the_stored_spelling(t: &Test) -> Result<()> {
    fill(t).await?;
    let new = |number| room::ActiveModel::builder().set_number(number).set_beds(2);
    new(2).set_house(shouted()).save_graph(&t.db).await?;
    shouted().add_room(new(3)).save_graph(&t.db).await?;
    assert_eq!(rooms(t).await?, ["elm 1 0", "elm 2 2", "elm 3 2", "oak 1 0"]);
    Ok(())
}

async fn a_child_whose_key_holds_its_owners_is_found(t: &Test) -> Result<()> {
    fill(t).await?;
    shouted()
        .add_room(room::Entity::reference(("elm".into(), 1)).set_beds(1))
        .save_graph(&t.db)
        .await?;
    assert_eq!(rooms(t).await?, ["elm 1 1", "oak 1 0"]);

    let mut graph = Graph::new();
    graph.upsert_by::<room::Entity>([room::Column::HouseCode, room::Column::Number]);
    graph
        .merge(shouted().add_room(room::ActiveModel::builder().set_number(1).set_beds(3)), &t.db)
        .await?;
    graph.save(&t.db).await?;
    assert_eq!(rooms(t).await?, ["elm 1 3", "oak 1 0"]);
    Ok(())
}
