//! What only all entities together can tell. A child does not know who has a field for it, and a declared
//! relation names only its target's table.

mod kinds;

use std::{
    any::TypeId,
    sync::{Arc, LazyLock},
};

use foldhash::{HashMap, HashSet};
use sea_orm::Value;

use self::kinds::Kinds;
use super::model::{
    ColumnIdx, Declaration, EntityType, FieldKind, ForeignKey, IndexVec, Path, RelationIdx,
    TableIdx, Tables, name_of,
};
use crate::Error;

/// An entity that has the attribute. Like its hooks, it is registered at link time.
pub struct KnownEntity(pub fn() -> EntityType);

inventory::collect!(KnownEntity);

static CATALOG: LazyLock<Catalog> = LazyLock::new(Catalog::new);

struct Catalog {
    /// The registered entities and all that their fields lead to, with every relation followed and no rows.
    tables: Tables<'static>,
    facts: IndexVec<TableIdx, Facts>,
    by_entity: HashMap<TypeId, TableIdx>,
    by_name: HashMap<&'static str, Vec<TableIdx>>,
}

/// What the catalog knows of one entity. Its foreign keys are between the catalog's tables.
#[derive(Clone, Default)]
struct Facts {
    /// The foreign keys that it holds and that some field follows.
    keys: Vec<ForeignKey>,
    /// Those by which it is a *part*: the row that it points at has a field for it, and it cannot move away.
    owners: Vec<ForeignKey>,
    kinds: Kinds,
    /// How many owners up the nearest entity with a tenant column is.
    steps_to_a_tenant: Option<usize>,
    /// The same for a version.
    steps_to_a_version: Option<usize>,
    /// If a `via` names it, the columns of the foreign keys to the rows that it links.
    ends: Vec<Vec<ColumnIdx>>,
}

impl Catalog {
    fn new() -> Self {
        let mut tables = Tables::default();
        inventory::iter::<KnownEntity>().for_each(|known| _ = tables.of_entity(known.0()));
        let mut at = TableIdx::new(0);
        while at < tables.indices().count() {
            // A field that cannot be followed is refused when a graph meets it.
            tables
                .relations(at)
                .seen
                .indices()
                .for_each(|relation| _ = tables.follow_with(at, relation, |_, key| key));
            at += 1;
        }

        let mut facts = tables.for_each_table(Facts::default());
        for (&(owner, relation), &path) in &tables.paths {
            let keys = match path {
                Path::Parent(key) | Path::Children(key) => vec![key],
                Path::Links { own, other } => vec![own, other],
            };
            for key in keys.into_iter().map(|key| tables.foreign_key(key)) {
                let (facts, schema) = (&mut facts[key.holder], &tables[key.holder].schema);
                let binds = |&it: &ColumnIdx| Some(it) != schema.tenant && !schema.is_writable(it);
                let is_listed =
                    tables.relations(owner).seen[relation].field.kind() != FieldKind::BelongsTo;
                if matches!(path, Path::Children(_)) && is_listed && key.columns.iter().any(binds) {
                    facts.owners.push(key.clone());
                }
                facts.keys.push(key.clone());
                facts.ends.extend(matches!(path, Path::Links { .. }).then(|| key.columns.clone()));
            }
        }
        for (at, facts) in facts.iter_mut_enumerated() {
            facts.kinds = Kinds::of(&tables, at, &facts.keys);
            facts.owners = facts.kinds.joins(&tables, &facts.owners, &facts.keys);
            facts.keys = facts.kinds.joins(&tables, &facts.keys, &facts.keys);
        }
        let steps = |has_column: &dyn Fn(TableIdx) -> bool| {
            let mut steps: IndexVec<TableIdx, _> =
                tables.indices().map(|at| has_column(at).then_some(0)).collect();
            for round in 1.. {
                let is_next = |&at: &TableIdx| {
                    steps[at].is_none()
                        && facts[at].owners.iter().any(|key| steps[key.target].is_some())
                };
                let next = Vec::from_iter(tables.indices().filter(is_next));
                if next.is_empty() {
                    break;
                }
                next.into_iter().for_each(|at| steps[at] = Some(round));
            }
            steps
        };
        let to_a_tenant = steps(&|at| tables[at].schema.tenant.is_some());
        let to_a_version = steps(&|at| tables[at].schema.version.is_some());
        let (mut by_entity, mut by_name) = (HashMap::default(), HashMap::<_, Vec<_>>::default());
        for (at, table) in tables.enumerate() {
            (facts[at].steps_to_a_tenant, facts[at].steps_to_a_version) =
                (to_a_tenant[at], to_a_version[at]);
            by_entity.insert(table.schema.entity, at);
            by_name.entry(table.schema.name).or_default().push(at);
        }
        Self { tables, facts, by_entity, by_name }
    }

    /// The entity for the table that `declaration` points at. If a program has several, as for two
    /// databases, it is the one whose module is nearest to `path`.
    fn target_of(&self, declaration: &Declaration, path: &str) -> Option<TableIdx> {
        let name = declaration.target.as_ref()?;
        let named = self.by_name.get(&*name.1.inner())?.iter().copied();
        let nearness = |&at: &TableIdx| {
            let modules = self.tables[at].schema.path.split("::").zip(path.split("::"));
            modules.take_while(|(a, b)| a == b).count()
        };
        named
            .filter(|&at| name_of(&self.tables[at].schema.table) == Some(name))
            .max_by_key(nearness)
    }
}

/// The names of the tables that the table `name` points at, by any entity's relations.
pub(super) fn parents_of(name: &str) -> impl Iterator<Item = &'static str> {
    let catalog = &*CATALOG;
    catalog.by_name.get(name).into_iter().flatten().flat_map(|&at| {
        let schema = &catalog.tables[at].schema;
        let declared =
            schema.declarations.iter().filter_map(|it| catalog.target_of(it, schema.path));
        declared
            .chain(catalog.facts[at].keys.iter().map(|key| key.target))
            .map(|it| catalog.tables[it].schema.name)
    })
}

/// The methods that give foreign keys add the tables that those lead to.
impl Tables<'_> {
    /// Where a relation of `table` leads, with the [kind](kinds) that either side of it declares.
    pub(super) fn follow(&mut self, table: TableIdx, relation: RelationIdx) -> Result<Path, Error> {
        self.follow_with(table, relation, |tables, key| tables.with_kind(key))
    }

    /// `key` with the kind of its target, whichever relation declares that.
    pub(super) fn with_kind(&self, key: ForeignKey) -> ForeignKey {
        match self.facts(key.holder) {
            Some(facts) => facts.kinds.complete(self, key),
            None => key,
        }
    }

    /// Whether `key` leads from a junction, which a `via` names, to one of the rows that it links.
    pub(super) fn is_end_of_a_link(&self, key: &ForeignKey) -> bool {
        self.facts(key.holder).is_some_and(|facts| facts.ends.contains(&key.columns))
    }

    /// The constants of `key` that tell its target from the [other kinds](kinds) of parent. They count as part
    /// of the foreign key.
    pub(super) fn kind_of<'k>(
        &'k self,
        key: &'k ForeignKey,
    ) -> impl Iterator<Item = &'k (ColumnIdx, Value)> + Clone {
        let tells = |column| self.facts(key.holder).is_some_and(|it| it.kinds.has(key, column));
        key.constants().iter().filter(move |&&(column, _)| tells(column))
    }

    /// The columns of `key`, and those of its [kind](Self::kind_of).
    pub(super) fn columns_of(&self, key: &ForeignKey) -> Vec<ColumnIdx> {
        key.columns.iter().copied().chain(self.kind_of(key).map(|&(column, _)| column)).collect()
    }

    /// One fixed column makes a row a part, but it takes the whole foreign key to tell whose tenant and version
    /// it has. So this makes the other columns fixed too.
    pub(super) fn fix_owners(&mut self, at: TableIdx) {
        let is_guarded = |it: &Facts| it.steps_to_a_tenant.or(it.steps_to_a_version).is_some();
        for key in self.owners(at, is_guarded) {
            for column in self.columns_of(&ForeignKey { holder: at, ..key.clone() }) {
                if self[at].schema.is_writable(column) {
                    Arc::make_mut(&mut self[at].schema).fixed.push(column);
                }
            }
        }
    }

    /// `Some(0)` if the entity has a tenant column, and more if it is a part of one that has.
    pub(super) fn steps_to_a_tenant(&self, at: TableIdx) -> Option<usize> {
        self.facts(at)?.steps_to_a_tenant
    }

    /// Whether to remove the children by `key` may reach rows that have another tenant than their parent.
    pub(super) fn leads_to_tenants(&self, key: &ForeignKey) -> bool {
        let catalog = &*CATALOG;
        let Some(&holder) = catalog.by_entity.get(&self[key.holder].schema.entity) else {
            return false;
        };
        let (mut waiting, mut seen) = (vec![(holder, &key.columns)], HashSet::default());
        while let Some((at, columns)) = waiting.pop() {
            let schema = &catalog.tables[at].schema;
            // A part with no other owner has the tenant of this one, whichever that is.
            let is_other_owner = |it: &ForeignKey| {
                it.columns != *columns && catalog.facts[it.target].steps_to_a_tenant.is_some()
            };
            if schema.tenant.is_some() || catalog.facts[at].owners.iter().any(is_other_owner) {
                return true;
            }
            let is_deleted =
                at != holder || columns.iter().all(|&it| !schema.columns[it].is_nullable);
            if is_deleted && seen.insert(at) {
                let paths = catalog.tables.paths.iter().filter(|((owner, _), _)| *owner == at);
                waiting.extend(paths.filter_map(|(_, path)| {
                    let (Path::Children(key) | Path::Links { own: key, .. }) = *path else {
                        return None;
                    };
                    let key = catalog.tables.foreign_key(key);
                    Some((key.holder, &key.columns))
                }));
            }
        }
        false
    }

    /// Whether a write to the table may raise the version of an owner.
    pub(super) fn raises_owners(&self, at: TableIdx) -> bool {
        self.owners(at, |owner| owner.steps_to_a_version.is_some()).next().is_some()
    }

    /// The same for the holder of `key`, apart from the owner that `key` leads to.
    pub(super) fn raises_other_owners(&self, key: &ForeignKey) -> bool {
        self.owners(key.holder, |owner| owner.steps_to_a_version.is_some())
            .any(|it| it.columns != key.columns)
    }

    /// The foreign keys to the owners that have a version, or are parts of a row that has.
    pub(super) fn versioned_owners(&mut self, at: TableIdx) -> Vec<ForeignKey> {
        let keys = self.owners(at, |owner| owner.steps_to_a_version.is_some());
        keys.map(|key| self.adopt(at, key)).collect()
    }

    /// Whether it is a part with no tenant column, which has the tenant of an owner.
    pub(super) fn has_tenant_of_owner(&self, at: TableIdx) -> bool {
        self.steps_to_a_tenant(at) > Some(0)
    }

    /// For a part with no tenant column, the foreign keys to the owners whose tenant it has.
    pub(super) fn tenant_owners(&mut self, at: TableIdx) -> Vec<ForeignKey> {
        let own = self.steps_to_a_tenant(at).unwrap_or(0);
        let keys =
            self.owners(at, move |owner| owner.steps_to_a_tenant.is_some_and(|steps| steps < own));
        keys.map(|key| self.adopt(at, key)).collect()
    }

    /// The foreign keys that lead to rows with a tenant.
    pub(super) fn tenant_links(&mut self, at: TableIdx) -> Vec<ForeignKey> {
        let (followed, declared) = self.find_tenant_links(at);
        let mut keys = Vec::from_iter(followed.into_iter().map(|key| self.adopt(at, key)));
        for (declaration, target) in declared {
            let target = self.adopt_table(target);
            keys.push(self.locate(&declaration, at, target));
        }
        keys.retain(|key| !key.columns.is_empty());
        keys
    }

    /// Whether a write to the table may depend on a row that the graph does not name.
    pub(super) fn reaches_beyond(&self, at: TableIdx) -> bool {
        let (followed, declared) = self.find_tenant_links(at);
        !followed.is_empty() || !declared.is_empty() || self.raises_owners(at)
    }

    fn find_tenant_links(
        &self,
        at: TableIdx,
    ) -> (Vec<&'static ForeignKey>, Vec<(Declaration, TableIdx)>) {
        let (catalog, schema) = (&*CATALOG, &self[at].schema);
        let has_tenant = |target: TableIdx| catalog.facts[target].steps_to_a_tenant.is_some();
        let followed = self.facts(at).map_or(&[][..], |facts| &facts.keys);
        let is_followed = |declaration: &Declaration| {
            let columns = Vec::from_iter(
                declaration.columns.iter().filter_map(|(own, _)| schema.column_named(own)),
            );
            let leads_there = |key: &ForeignKey| {
                name_of(&catalog.tables[key.target].schema.table) == declaration.target.as_ref()
            };
            followed.iter().any(|key| key.columns == columns && leads_there(key))
        };
        let declared =
            self.declarations_of(at).filter(|it| !it.is_conditional).filter_map(|declaration| {
                let target =
                    catalog.target_of(declaration, schema.path).filter(|&it| has_tenant(it))?;
                (!is_followed(declaration)).then(|| (declaration.clone(), target))
            });
        (followed.iter().filter(|key| has_tenant(key.target)).collect(), declared.collect())
    }

    fn facts(&self, at: TableIdx) -> Option<&'static Facts> {
        Some(&CATALOG.facts[*CATALOG.by_entity.get(&self[at].schema.entity)?])
    }

    fn owners<F: Fn(&Facts) -> bool>(
        &self,
        at: TableIdx,
        counts: F,
    ) -> impl Iterator<Item = &'static ForeignKey> + use<F> {
        let keys = self.facts(at).into_iter().flat_map(|facts| &facts.owners);
        keys.filter(move |key| counts(&CATALOG.facts[key.target]))
    }

    /// One of the catalog's foreign keys, between these tables.
    fn adopt(&mut self, holder: TableIdx, key: &ForeignKey) -> ForeignKey {
        ForeignKey { holder, target: self.adopt_table(key.target), ..key.clone() }
    }

    fn adopt_table(&mut self, known: TableIdx) -> TableIdx {
        let (entity, _) = CATALOG.tables[known]
            .entity
            .as_ref()
            .expect("the catalog's tables came with their entities");
        self.of_entity(*entity)
    }
}
