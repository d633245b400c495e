//! Each row gets one decision, also where two features meet.

mod codes;
mod entities;
mod equality;
mod hooks;
mod junctions;
mod kinds;
mod moves;
mod one_sided;
mod owners;
mod partial_keys;
mod reads;
mod renames;
mod shared_columns;
mod size;
mod snapshots;
mod spellings;
mod swaps;
mod versions;

use self::entities::{page, shelf, tag};
use crate::harness::*;

/// Each table with its columns, its rows, and a condition that its bystander meets.
const TABLES: [[&str; 4]; 8] = [
    [
        "shelf",
        "id BIGINT PRIMARY KEY, tenant INT NOT NULL, revision INT NOT NULL, UNIQUE (tenant, id)",
        "(1, 1, 5), (2, 2, 5), (3, 1, 5)",
        "id = 2 AND tenant = 2 AND revision = 5",
    ],
    [
        "sign",
        "id BIGINT PRIMARY KEY, tenant INT NOT NULL, shelf_id BIGINT NOT NULL,
         FOREIGN KEY (tenant, shelf_id) REFERENCES shelf (tenant, id) ON DELETE CASCADE",
        "(1, 1, 1), (2, 2, 2)",
        "tenant = 2 AND shelf_id = 2",
    ],
    [
        "page",
        "id BIGINT PRIMARY KEY, shelf_id BIGINT NOT NULL, words INT NOT NULL,
         FOREIGN KEY (shelf_id) REFERENCES shelf (id) ON DELETE CASCADE",
        "(1, 1, 100), (2, 2, 100), (3, 3, 100)",
        "id = 2 AND shelf_id = 2 AND words = 100",
    ],
    [
        "mark",
        "page_id BIGINT, line INT, ink INT NOT NULL, PRIMARY KEY (page_id, line),
         FOREIGN KEY (page_id) REFERENCES page (id) ON DELETE CASCADE",
        "(1, 1, 0), (2, 1, 0)",
        "page_id = 2 AND ink = 0",
    ],
    [
        "tag",
        "id BIGINT PRIMARY KEY, tenant INT NOT NULL, name VARCHAR(20) NOT NULL,
         shade VARCHAR(20) NOT NULL DEFAULT 'light', uses INT NOT NULL, UNIQUE (name, tenant)",
        "(1, 1, 'tea', 'light', 0), (2, 2, 'tea', 'light', 0), (3, 1, 'jam', 'light', 0)",
        "id = 2 AND tenant = 2 AND name = 'tea' AND uses = 0",
    ],
    [
        "shelf_tag",
        "shelf_id BIGINT, tag_id BIGINT, PRIMARY KEY (shelf_id, tag_id),
         FOREIGN KEY (shelf_id) REFERENCES shelf (id) ON DELETE CASCADE,
         FOREIGN KEY (tag_id) REFERENCES tag (id) ON DELETE CASCADE",
        "(1, 1), (2, 2)",
        "tag_id = 2",
    ],
    [
        "section",
        "id BIGINT PRIMARY KEY, parent_id BIGINT, name VARCHAR(20) UNIQUE",
        "(1, NULL, 'a'), (2, NULL, 'b'), (3, NULL, 'c')",
        "id = 2 AND parent_id IS NULL AND name = 'b'",
    ],
    [
        "memo",
        "id BIGINT PRIMARY KEY, revision INT NOT NULL, body VARCHAR(20) NOT NULL",
        "(1, 5, 'old'), (2, 5, 'old')",
        "id = 2 AND revision = 5 AND body = 'old'",
    ],
];

/// Creates the tables. The rows 1 and 3 are tenant 1's, and each row 2 is a bystander of tenant 2.
async fn fill(t: &Test) -> Result<()> {
    for [table, columns, ..] in TABLES {
        t.sql(&format!("CREATE TABLE {table} ({columns})")).await?;
    }
    refill(t).await
}

async fn refill(t: &Test) -> Result<()> {
    for [table, _, rows, _] in TABLES {
        t.sql(&format!("DELETE FROM {table}; INSERT INTO {table} VALUES {rows}")).await?;
    }
    Ok(())
}

async fn assert_bystanders_unchanged(t: &Test) -> Result<()> {
    for [table, .., bystander] in TABLES {
        let found: Vec<i64> =
            t.rows(&format!("SELECT COUNT(*) FROM {table} WHERE {bystander}")).await?;
        assert_eq!(found, [1], "the bystander in {table}");
    }
    Ok(())
}

/// A shelf as tenant 1 names it, at the version that it was filled with.
fn our_shelf(id: i64) -> shelf::ActiveModelEx {
    shelf::ActiveModelEx { revision: Unchanged(5), ..shelf::Entity::reference(id).set_tenant(1) }
}

fn our_tag(id: i64) -> tag::ActiveModelEx {
    tag::Entity::reference(id).set_tenant(1)
}

/// The first page, for use outside its shelf's list.
fn first_page() -> page::ActiveModelEx {
    page::ActiveModelEx { shelf_id: Unchanged(1), ..page::Entity::reference(1) }
}

fn without_pages(mut shelf: shelf::ActiveModelEx) -> shelf::ActiveModelEx {
    shelf.pages.replace_all([]);
    shelf
}

fn named_tag(tenant: i32, name: &str, uses: i32) -> tag::ActiveModelEx {
    tag::ActiveModel::builder().set_tenant(tenant).set_name(name).set_uses(uses)
}

/// A graph that upserts tags by their names.
fn importer() -> Graph {
    let mut graph = Graph::new();
    graph.upsert_by::<tag::Entity>([tag::Column::Name]);
    graph
}

/// A column type that does not tell upper case from lower.
async fn case_blind_text(t: &Test) -> Result<&'static str> {
    Ok(match t.backend {
        DbBackend::Postgres => t.sql("CREATE EXTENSION citext").await.map(|()| "citext")?,
        DbBackend::MySql => "VARCHAR(20) CHARACTER SET utf8mb4 COLLATE utf8mb4_general_ci",
        _ => "TEXT COLLATE NOCASE",
    })
}
