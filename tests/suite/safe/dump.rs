//! The stored rows as text, and what has changed in them.

use std::collections::{BTreeMap, BTreeSet};

use sea_orm::Iterable;

use crate::harness::*;

/// The columns of each row, as `name=value`, by its table and key.
#[derive(Debug, Default, PartialEq)]
pub struct Dump(BTreeMap<String, Vec<String>>);

impl Dump {
    pub async fn read<E: EntityTrait>(&mut self, entity: E, db: &impl ConnectionTrait) {
        for row in E::find().all(db).await.unwrap() {
            let (mut key, mut columns) = (Vec::new(), Vec::new());
            for column in E::Column::iter() {
                let value = row.get(column).to_string().replace('\'', "");
                match E::PrimaryKey::from_column(column) {
                    Some(_) => key.push(value),
                    None => columns.push(format!("{}={value}", column.as_str())),
                }
            }
            self.0.insert(format!("{} {}", entity.table_name(), key.join("/")), columns);
        }
    }

    /// For example `invoice 1 total=5; -line 1; +line 9 amount=0`. A new row omits its NULLs.
    pub fn since(&self, before: &Self) -> String {
        let rows: BTreeSet<_> = self.0.keys().chain(before.0.keys()).collect();
        let show = |new: &[String], keep: &dyn Fn(&String) -> bool| {
            new.iter().filter(|it| keep(it)).fold(String::new(), |all, it| all + " " + it)
        };
        let change = |row| match (before.0.get(row), self.0.get(row)) {
            (old, new) if old == new => None,
            (_, None) => Some(format!("-{row}")),
            (None, Some(new)) => Some(format!("+{row}{}", show(new, &|it| !it.ends_with("=NULL")))),
            (Some(old), Some(new)) => Some(format!("{row}{}", show(new, &|it| !old.contains(it)))),
        };
        rows.into_iter().filter_map(change).collect::<Vec<_>>().join("; ")
    }
}
