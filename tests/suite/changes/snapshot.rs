//! The rows of some tables, to which changes can be applied.

use std::collections::BTreeMap;

use sea_orm::{Iterable, PrimaryKeyToColumn};
use sea_orm_key_table::{Change, ChangeKind};

use crate::harness::*;

/// By table and key, each column's name and value. `Debug` tells more values apart than `==`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot(BTreeMap<String, Vec<(&'static str, String)>>);

impl Snapshot {
    pub async fn with<E: EntityTrait>(mut self, db: &impl ConnectionTrait) -> Result<Self> {
        for row in E::find().all(db).await? {
            let key = Vec::from_iter(E::PrimaryKey::iter().map(|it| row.get(it.into_column())));
            let cell =
                |column: E::Column| (column.as_str(), format!("{:?}", Some(row.get(column))));
            let name = format!("{} {key:?}", E::default().table_name());
            self.0.insert(name, E::Column::iter().map(cell).collect());
        }
        Ok(self)
    }

    /// Panics unless the change starts from the row as it is here, and names only what differs.
    pub fn apply(&mut self, change: &Change) {
        let name = format!("{} {:?}", change.table(), change.key());
        let [before, after] = [true, false].map(|is_before| {
            let values = change.columns().iter().map(|column| {
                (
                    column.name,
                    format!("{:?}", if is_before { &column.before } else { &column.after }),
                )
            });
            Vec::from_iter(values)
        });
        let is_no_row = |cells: &[(&str, String)]| cells.iter().all(|cell| cell.1 == "None");
        match change.kind() {
            ChangeKind::Insert => {
                assert!(is_no_row(&before) && self.0.insert(name, after).is_none(), "{change:?}");
            }
            ChangeKind::Delete => {
                assert!(is_no_row(&after), "{change:?}");
                assert_eq!(self.0.remove(&name), Some(before), "{name}");
            }
            ChangeKind::Update => {
                assert!(!before.is_empty(), "{change:?}");
                // It never goes back, so the columns must come in the entity's order.
                let mut cells = self.0.get_mut(&name).expect("an updated row is stored").iter_mut();
                for (before, after) in before.into_iter().zip(after) {
                    let cell = cells.find(|cell| cell.0 == before.0).unwrap();
                    assert!(
                        *cell == before && before != after,
                        "{name}: {cell:?} is not {before:?}"
                    );
                    *cell = after;
                }
            }
        }
    }
}
