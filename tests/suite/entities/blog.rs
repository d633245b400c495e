//! A tree four levels deep, whose top foreign key is nullable.

entity! {
    #[key_table]
    writer "writer" {
        #[sea_orm(primary_key)]
        pub id: i64,
        #[sea_orm(unique)]
        pub name: String,
        #[sea_orm(has_many)]
        pub posts: HasMany<super::post::Entity>,
    }
}

entity! {
    #[key_table]
    post "post" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub writer_id: Option<i64>,
        #[sea_orm(default_value = "draft")]
        pub state: String,
        #[sea_orm(belongs_to, from = "writer_id", to = "id")]
        pub writer: BelongsTo<Option<super::writer::Entity>>,
        #[sea_orm(has_many)]
        pub remarks: HasMany<super::remark::Entity>,
    }
}

entity! {
    #[key_table]
    remark "remark" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub post_id: i64,
        #[sea_orm(belongs_to, from = "post_id", to = "id")]
        pub post: BelongsTo<super::post::Entity>,
        #[sea_orm(has_many)]
        pub votes: HasMany<super::vote::Entity>,
    }
}

entity! {
    #[key_table]
    vote "vote" {
        #[sea_orm(primary_key)]
        pub id: i64,
        pub remark_id: i64,
        #[sea_orm(belongs_to, from = "remark_id", to = "id")]
        pub remark: BelongsTo<super::remark::Entity>,
    }
}

/// Stores the rows 1, 2 and 3 in each table, each under the row with its own number. `on_delete`
/// ends the two foreign keys that are NOT NULL.
pub async fn fill(t: &crate::harness::Test, on_delete: &str) -> anyhow::Result<()> {
    t.sql(&format!(
        "CREATE TABLE writer (id BIGINT PRIMARY KEY, name VARCHAR(20) NOT NULL UNIQUE);
         CREATE TABLE post (id BIGINT PRIMARY KEY, writer_id BIGINT, state VARCHAR(20) NOT NULL DEFAULT 'draft',
             FOREIGN KEY (writer_id) REFERENCES writer (id));
         CREATE TABLE remark (id BIGINT PRIMARY KEY, post_id BIGINT NOT NULL,
             FOREIGN KEY (post_id) REFERENCES post (id) {on_delete});
         CREATE TABLE vote (id BIGINT PRIMARY KEY, remark_id BIGINT NOT NULL,
             FOREIGN KEY (remark_id) REFERENCES remark (id) {on_delete});
         INSERT INTO writer VALUES (1, 'ann'), (2, 'bob'), (3, 'cy');
         INSERT INTO post (id, writer_id) VALUES (1, 1), (2, 2), (3, 3);
         INSERT INTO remark VALUES (1, 1), (2, 2), (3, 3);
         INSERT INTO vote VALUES (1, 1), (2, 2), (3, 3)"
    ))
    .await
}

/// Each row of a table with its parent, by id.
pub async fn parents(
    t: &crate::harness::Test,
    table: &str,
) -> anyhow::Result<Vec<(i64, Option<i64>)>> {
    let parent = match table {
        "post" => "writer",
        "remark" => "post",
        _ => "remark",
    };
    t.rows(&format!("SELECT id, {parent}_id FROM {table} ORDER BY id")).await
}
