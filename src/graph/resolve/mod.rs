//! Resolving: the reads that tell what the models alone cannot. Each is made for all rows at once.

mod children;
mod links;

use foldhash::HashMap;
use sea_orm::Value;

pub(crate) use self::{children::stored_children, links::skip_stored_links};
use super::model::Key;

/// Values to look up, each once, with those who asked for them.
pub(crate) struct Sought<T> {
    pub values: Vec<Vec<Value>>,
    /// For each of `values`.
    pub askers: Vec<Vec<T>>,
}

impl<T> FromIterator<(Vec<Value>, T)> for Sought<T> {
    /// Values with a NULL among them are left out, as they match nothing.
    fn from_iter<I: IntoIterator<Item = (Vec<Value>, T)>>(questions: I) -> Self {
        let mut all = Self { values: Vec::new(), askers: Vec::new() };
        let mut positions = HashMap::default();
        for (values, asker) in questions {
            let Some(key) = Key::new(values.iter().cloned().map(Some)) else { continue };
            let position = *positions.entry(key).or_insert(all.values.len());
            if position == all.values.len() {
                all.values.push(values);
                all.askers.push(Vec::new());
            }
            all.askers[position].push(asker);
        }
        all
    }
}
