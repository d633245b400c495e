//! The tenant is said once: a model that leaves it unset has that of the nearest model around it.

use sea_orm::Value;

use super::draft::{Call, Draft};
use crate::graph::model::{IndexVec, MentionIdx, Placed, RowId};

/// Notes the links that cross to another tenant on purpose: a relation names the row, with its tenant `Set`.
/// This must see the models as they were given.
pub(super) fn note_crossings(draft: &mut Draft<'_>) {
    if !draft.tables.has_tenants() {
        return;
    }
    let to_parents =
        draft.upward.iter().filter_map(|pointer| Some((pointer.holder, pointer.target?)));
    for (holder, target) in
        to_parents.chain(draft.links.iter().map(|link| (link.mention, link.ends[1])))
    {
        let [holder, target] = [holder, target].map(|it| draft.mentions[it].id);
        let table = &draft.tables[target.table];
        if table.schema.tenant.is_some_and(|it| table.models.get(target.row, it).is_set()) {
            draft.tables[holder.table].crossings.insert((holder.row, target));
        }
    }
}

/// Gives each mention the tenant around it. It runs again once the foreign keys are filled in, as those can
/// give a tenant too.
pub(super) fn inherit(draft: &mut Draft<'_>) {
    if !draft.tables.has_tenants() {
        return;
    }
    let mut outer = IndexVec::<MentionIdx, _>::from_iter(
        draft.mentions.iter().map(|it| Some(draft.fields[it.field?].owner)),
    );
    draft.links.iter().for_each(|link| outer[link.mention] = Some(link.ends[0]));
    // By mention, the nearest row with a tenant among itself and those around it, and the nearest that is not shared.
    let mut nearest = IndexVec::<MentionIdx, [Option<RowId>; 2]>::with_capacity(outer.len());
    for (mention, outer) in draft.mentions.iter().zip(outer) {
        let (id, [any, unshared]) = (mention.id, outer.map_or([None; 2], |it| nearest[it]));
        let Some(column) = draft.tables[id.table].schema.tenant else {
            draft.tables.row_mut(id).tenant_from = any;
            nearest.push([any, unshared]);
            continue;
        };
        let inherited = unshared.or(any).and_then(|from| draft.tables.tenant_of(from));
        let table = &mut draft.tables[id.table];
        let own = table.models.get(id.row, column);
        let is_copied = draft.call == Call::Copy && !mention.exists && own.is_unchanged();
        let is_its_id = table.is_keyed() && table.schema.key == [column];
        if let Some(tenant) = inherited.filter(|_| (own.is_not_set() || is_copied) && !is_its_id) {
            // A new row is shared only if its own model says so, or the root of its copy.
            let shared = || table.models.null(column).filter(|_| mention.exists || is_copied);
            let tenant = if tenant.is_some() { Some(tenant) } else { shared() };
            // If it does not fit, the row has none, which the save refuses.
            if tenant.is_some_and(|it| table.models.set(id.row, column, it)) && mention.exists {
                table.placed.insert((id.row, column), Placed::Inherited);
            }
        }
        nearest.push(match table.get(id.row, column).as_ref().map(Value::is_some) {
            Some(true) => [Some(id); 2],
            Some(false) => [Some(id), unshared],
            None => [any, unshared],
        });
    }
}
