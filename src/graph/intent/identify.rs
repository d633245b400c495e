//! Giving each row of a draft its key, and each foreign key its value.

use sea_orm::ConnectionTrait;

use super::{
    draft::{Call, Draft},
    ids::{self, SpareIds},
    natural::{Matcher, NaturalKeys},
    pointers::Pending,
    tenants,
};
use crate::{
    Error,
    graph::{model::Origin, snapshot::Reader},
};

/// A row's key is drawn, or found by its natural key. That may hold a foreign key, whose value is the key
/// of another row. So each level of natural keys takes a round.
pub(super) async fn identify<C: ConnectionTrait>(
    draft: &mut Draft<'_>,
    natural_keys: &mut NaturalKeys,
    spare_ids: &mut SpareIds,
    db: &C,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let matcher = match draft.call == Call::Merge && !natural_keys.by_entity.is_empty() {
        true => Matcher::new(draft, natural_keys)?,
        false => None,
    };
    ids::exempt_shared_keys(draft);
    ids::assign(draft, &Vec::from_iter(draft.mentions.indices()), spare_ids, db).await?;
    tenants::inherit(draft);
    let mut pending = Pending::fill_in(draft)?;
    tenants::inherit(draft);
    if let Some(mut matcher) = matcher {
        matcher.start(draft, pending.iter());
        loop {
            let decided = Box::pin(matcher.round(draft, reader)).await?;
            if decided.is_empty() {
                break;
            }
            ids::assign(draft, &decided, spare_ids, db).await?;
            let filled = pending.wake(draft, decided)?;
            matcher.advance(draft, filled);
        }
    }
    pending.finish(draft)?;
    require_keys(draft)
}

/// Refuses a row with no key, if the caller can ask for that before the save: `merge` returns the ids of
/// its roots, and after `add`, `Graph::ids` lists those of all rows.
fn require_keys(draft: &Draft<'_>) -> Result<(), Error> {
    for mention in draft.mentions.iter().filter(|it| !it.has_fresh_id) {
        let (table, row) = (&draft.tables[mention.id.table], mention.id.row);
        let is_needed = match draft.call {
            Call::Add => true,
            Call::Merge | Call::Copy => mention.field.is_none(),
            Call::SaveGraph => false,
        };
        if (is_needed || mention.exists)
            && table.rows[row].origin == Origin::Model
            && !table.has_key(row)
        {
            if let Some(tenant) = table
                .schema
                .tenant
                .filter(|&it| table.schema.key.contains(&it) && !table.models.has_value(row, it))
            {
                return Err(table.unguarded(row, table.schema.lack_of(tenant)));
            }
            let problem = "a row has no key, and only the database or a hook could give it one; set \
                           its key, or let `#[key_table]` assign it";
            return Err(table.refuse(row, problem));
        }
    }
    Ok(())
}
