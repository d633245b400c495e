//! Following a relation field to its tables and foreign keys.

use std::sync::Arc;

use super::model::{
    Condition, Constraint, Declaration, FieldKind, ForeignKey, ForeignKeyIdx, Path, Relation,
    RelationIdx, TableIdx, Tables, Way,
};
use crate::Error;

/// Adds to a foreign key what its own relation does not tell.
type Complete = fn(&Tables<'_>, ForeignKey) -> ForeignKey;

impl Tables<'_> {
    /// Where a relation of `table` leads. The tables on the way are added if need be.
    pub(super) fn follow_with(
        &mut self,
        table: TableIdx,
        relation: RelationIdx,
        complete: Complete,
    ) -> Result<Path, Error> {
        if let Some(&path) = self.paths.get(&(table, relation)) {
            return Ok(path);
        }
        let relations = self.relations(table);
        let Relation { name, .. } = relations.seen[relation];
        let path =
            self.find_path(table, &relations.seen[relation], complete).map_err(|problem| {
                Error::inexpressible(self[table].schema.name, format!("`{name}` {problem}"))
            })?;
        self.paths.insert((table, relation), path);
        Ok(path)
    }

    fn find_path(
        &mut self,
        owner: TableIdx,
        relation: &Relation,
        complete: Complete,
    ) -> Result<Path, &'static str> {
        let related = self.of_entity((relation.target)());
        Ok(match (relation.route)().0 {
            Way::Direct(def) => {
                let owner_holds = match relation.field.kind() {
                    FieldKind::BelongsTo => true,
                    FieldKind::HasOne => !def.is_owner,
                    FieldKind::HasMany => false,
                };
                let (holder, target) =
                    if owner_holds { (owner, related) } else { (related, owner) };
                let key = self.record(&Declaration::of(&def), holder, target, complete)?;
                if owner_holds { Path::Parent(key) } else { Path::Children(key) }
            }
            Way::Via { junction, own, other } => {
                let junction = self.of_entity(junction);
                let own = self.record(&own, junction, owner, complete)?;
                Path::Links { own, other: self.record(&other, junction, related, complete)? }
            }
            Way::Unknown(problem) => return Err(problem),
        })
    }

    /// Records a foreign key that a relation field follows.
    fn record(
        &mut self,
        declaration: &Declaration,
        holder: TableIdx,
        target: TableIdx,
        complete: Complete,
    ) -> Result<ForeignKeyIdx, &'static str> {
        // Only a `belongs_to` speaks for the constraint, and `foreign_keys` prefers it if there is one.
        let key = ForeignKey {
            constraint: Constraint::Unproven,
            condition: Condition::of(declaration, &self[holder].schema, &self[target].schema)
                .map(Arc::new),
            ..self.locate(declaration, holder, target)
        };
        if key.columns.is_empty() {
            return Err("follows a relation whose columns its entities lack");
        }
        Ok(self.index_of(complete(self, key)))
    }
}
