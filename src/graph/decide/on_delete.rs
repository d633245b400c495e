//! What a relation's `on_delete` means for the children of a row that the graph deletes.

use sea_orm::sea_query::ForeignKeyAction;

use super::{Decision, entries::Fate};
use crate::{
    Error,
    graph::model::{ForeignKey, Tables},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Removal {
    /// The child stays, with NULL in its foreign key.
    Clear,
    Delete,
    /// The child stops the save, unless the graph deletes it in another way.
    Restrict,
}

impl Removal {
    /// For a child that its list leaves out. One NULL in a foreign key points nowhere.
    pub fn of_left_out(tables: &Tables<'_>, key: &ForeignKey) -> Self {
        let columns = &tables[key.holder].schema.columns;
        if key.columns.iter().any(|&it| columns[it].is_nullable) {
            Self::Clear
        } else {
            Self::Delete
        }
    }

    /// For a child whose parent is deleted. A relation that was given to `declare` overrides the entity's.
    pub fn of_orphan(tables: &Tables<'_>, key: &ForeignKey) -> Self {
        use ForeignKeyAction::{Cascade, Restrict, SetDefault, SetNull};

        let action =
            tables.declarations_of(key.holder).filter(|it| tables.declares(it, key)).last();
        match (action.map_or(key.on_delete, |it| it.on_delete), Self::of_left_out(tables, key)) {
            (_, usual) if tables.is_end_of_a_link(key) => usual,
            (Some(Restrict), _) | (Some(SetNull | SetDefault), Self::Delete) => Self::Restrict,
            (Some(Cascade), _) => Self::Delete,
            (_, usual) => usual,
        }
    }
}

impl Decision {
    pub(super) fn check_restricted(&self, tables: &Tables<'_>) -> Result<(), Error> {
        for (key, owner, child) in &self.removals.restricted {
            if !matches!(self.entries[&key.holder].fate_of_key(child), Fate::Deleted(_)) {
                let (children, parents) = (&tables[key.holder].schema, &tables[key.target]);
                return Err(Error::Restricted {
                    table: children.name.into(),
                    columns: children.names(&key.columns),
                    parent: parents.schema.name.into(),
                    key: parents.key_text(owner.row, &parents.schema.key),
                    position: parents.position_of(&[owner.row]),
                });
            }
        }
        Ok(())
    }
}
