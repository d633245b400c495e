//! What the import does with each table.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use sea_orm::{Iterable, Schema, entity::prelude::*};
use sea_orm_key_table::prelude::*;

use crate::file::{Record, Step};

/// Finds an id that occurs twice, or a reference to one that does not occur.
#[derive(Default)]
pub struct Check {
    ids: HashSet<(String, i64)>,
}

impl Step for Check {
    async fn table<R: Record>(&mut self, records: &[R]) -> Result<()> {
        let name = R::Entity::default().table_name();
        for id in records.iter().filter_map(id_of) {
            ensure!(self.ids.insert((name.into(), id)), "the file has {name} {id} twice");
        }
        for (column, target) in references::<R::Entity>() {
            for id in records.iter().filter_map(|record| integer(record.get(column))) {
                let exists = self.ids.contains(&(target.clone(), id));
                ensure!(
                    exists,
                    "dangling reference: {name}.{} names {target} {id}, which the file lacks",
                    column.as_str()
                );
            }
        }
        Ok(())
    }
}

/// Creates the tables that are missing.
pub struct Create<'a>(pub &'a DatabaseConnection);

impl Step for Create<'_> {
    async fn table<R: Record>(&mut self, _: &[R]) -> Result<()> {
        let backend = self.0.get_database_backend();
        let mut create = Schema::new(backend).create_table_from_entity(R::Entity::default());
        if backend == sea_orm::DbBackend::MySql {
            create.character_set("utf8mb4");
        }
        self.0.execute(create.if_not_exists()).await?;
        Ok(())
    }
}

/// Puts the records in a graph, with new ids in place of the file's.
#[derive(Default)]
pub struct Link {
    pub graph: Graph,
    pub rows_per_table: Vec<(&'static str, usize)>,
    new_ids: HashMap<(String, i64), i64>,
}

impl Link {
    /// Draws a new id for each record. All ids are known before any row is linked, so a record may
    /// point at one that comes later.
    pub async fn draw<R>(&mut self, records: &[R], db: &DatabaseConnection) -> Result<()>
    where
        R: Record<Entity: KeyedEntity<PrimaryKey: PrimaryKeyTrait<ValueType = i64>>>,
    {
        let name = R::Entity::default().table_name();
        let old_ids = records.iter().filter_map(id_of).map(|id| (name.to_owned(), id));
        self.new_ids.extend(old_ids.zip(R::Entity::next_ids(records.len(), db).await?));
        Ok(())
    }
}

impl Step for Link {
    async fn table<R: Record>(&mut self, records: &[R]) -> Result<()> {
        let name = R::Entity::default().table_name();
        let mut columns = references::<R::Entity>();
        columns.extend("id".parse().ok().map(|id| (id, name.to_owned())));
        for record in records {
            let mut row = record.clone().into_active_model();
            for (column, table) in &columns {
                if let Some(old_id) = integer(record.get(*column)) {
                    row.try_set(*column, self.new_ids[&(table.clone(), old_id)].into())?;
                }
            }
            self.graph.push(row);
        }
        self.rows_per_table.push((name, records.len()));
        Ok(())
    }
}

/// Each foreign key of `E`, with the table that it points at.
fn references<E: EntityTrait>() -> Vec<(E::Column, String)> {
    let reference = |relation: RelationDef| {
        let column = relation.from_col.iter().next()?.to_string().parse().ok()?;
        Some((column, relation.to_tbl.sea_orm_table().to_string()))
    };
    let relations = E::Relation::iter().map(|relation| relation.def());
    relations.filter(|relation| !relation.is_owner).filter_map(reference).collect()
}

fn id_of<R: Record>(record: &R) -> Option<i64> {
    integer(record.get("id".parse().ok()?))
}

fn integer(value: Value) -> Option<i64> {
    match value {
        Value::BigInt(id) => id,
        _ => None,
    }
}
