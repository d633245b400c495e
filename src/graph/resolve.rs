//! The reads and the decisions of a save, in turn. `decide/` says what it needs, and `snapshot/` gets it.
//!
//! Rows are locked before anything is read about them, so that no write rests on a read that another
//! transaction has outdated.

use super::{
    decide::{self, Decision, Links, Options},
    intent::drop_respelt_links,
    lock_order::in_lock_order,
    model::{IndexVec, Lock, Need, Operation, Output, RowId, TableIdx, Tables},
    plan::check_keys,
    snapshot::{Reader, Reason},
};
use crate::Error;

/// Gives each row its [`write`](super::model::Table::write), and adds the rows that are removed. Tells how
/// many updates were spared.
pub(super) async fn resolve(
    tables: &mut Tables<'_>,
    options: Options,
    reader: &mut Reader<'_>,
) -> Result<usize, Error> {
    let lock_for_links = reader.lock_for_links();
    let mut decision = Decision::new(tables, options, reader.engine())?;
    hold_named_rows(tables, &decision, reader).await?;
    decision.review(tables);
    find_removals(tables, &mut decision, reader).await?;
    check_members(tables, &decision, reader).await?;
    hold_owners_of_removed(tables, &decision, reader).await?;
    compare_the_rest(tables, &decision, lock_for_links, reader).await?;

    decision.enter_all(tables);
    check_links(decision.owners_of_parts(tables, reader.lock_for_links()), tables, reader).await?;
    if let Err(failure) = decision.judge(tables) {
        for at in tables.indices() {
            let need = decision.unread_before(tables, at, &failure);
            reader.meet(Reason::Blame, &mut tables[at], need).await?;
        }
        return decision.judge(tables).and(Err(failure));
    }
    decision.finish(tables)
}

async fn hold_named_rows(
    tables: &mut Tables<'_>,
    decision: &Decision,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let owners = find_owners(tables, decision.asking_parts(tables), reader).await?;
    let (mut needs, locks_rows) = (decision.rows_to_hold(tables), reader.engine().locks_rows);
    decide::need_owners(tables, &owners, &mut needs);
    let updates = |at| if locks_rows { decision.updates(tables, at) } else { Vec::new() };
    let has_unsure_pointers = !tables.unsure_pointers.is_empty();
    for (at, need) in in_lock_order(tables, needs, updates, has_unsure_pointers) {
        follow_targets(tables, at)?;
        if !need.rows.is_empty() {
            reader.meet(Reason::Decides, &mut tables[at], need).await?;
        }
        if has_unsure_pointers {
            let targets = decide::targets_to_spell(tables, at);
            reader.meet(Reason::Spelling, &mut tables[at], targets).await?;
        }
    }
    decide::load_owners(tables, &owners);
    // In a cycle of tables, a child may have come before its owner.
    tables.indices().try_for_each(|at| follow_targets(tables, at))?;
    drop_respelt_links(tables);
    Ok(())
}

/// Lets the rows of a table take over what has been read of the rows that they point at.
fn follow_targets(tables: &mut Tables<'_>, at: TableIdx) -> Result<(), Error> {
    decide::respell(tables, at)?;
    decide::note_renames(tables, at);
    Ok(())
}

async fn find_removals(
    tables: &mut Tables<'_>,
    decision: &mut Decision,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    reader.start_searching();
    // A `Replace` tells its links from the stored ones in Rust, so it must know how the database spells them.
    for (keys, links) in decision.unsure_links(tables, true) {
        if reader.must_compare(
            &tables[tables.foreign_key(keys[0]).holder],
            &tables.columns_of_link(keys),
        ) {
            reader.read_links(tables, keys, &links).await?;
        }
    }
    decision.start_removals(tables);
    while let Some(step) = decision.next_step(tables) {
        let stored = reader.children(tables, &step.search).await?;
        let unlisted = decision.unlisted(tables, &step, stored);
        let held = reader.hold_children(tables, &step.search, unlisted).await?;
        let moving = decision.moving_children(tables, &step, &held);
        reader.find_respelt(tables, step.search.key.holder, moving).await?;
        decision.remove(tables, &step, held);
    }
    Ok(())
}

/// Makes mentions for the owners of `parts`, and for theirs, and gives those.
async fn find_owners(
    tables: &mut Tables<'_>,
    mut parts: Vec<RowId>,
    reader: &mut Reader<'_>,
) -> Result<Vec<RowId>, Error> {
    let mut owners = Vec::new();
    while !parts.is_empty() {
        for orphans in
            decide::orphans(tables, &std::mem::take(&mut parts), reader.has_other_writers())
        {
            let stored = match orphans.need_a_read(tables) {
                true => Some(reader.owners(tables, &orphans.key, &orphans.rows).await?),
                false => None,
            };
            parts.extend(decide::add_owners(tables, &orphans, stored));
        }
        owners.extend(&parts);
    }
    Ok(owners)
}

/// Which parts are removed shows only after the searches, so their other owners are locked out of order.
async fn hold_owners_of_removed(
    tables: &mut Tables<'_>,
    decision: &Decision,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let owners = find_owners(tables, decision.removed_parts(tables), reader).await?;
    let mut needs = tables.for_each_table(Need::default());
    decide::need_owners(tables, &owners, &mut needs);
    for (at, need) in in_lock_order(tables, needs, |_| Vec::new(), false) {
        reader.meet(Reason::Decides, &mut tables[at], need).await?;
    }
    decide::load_owners(tables, &owners);
    Ok(())
}

/// Notes as absent the stored children that their lists may not take.
async fn check_members(
    tables: &mut Tables<'_>,
    decision: &Decision,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let members = decision.unplaced_members(tables);
    let unlocked = |at| {
        let rows = decision.updates(tables, at).into_iter();
        rows.filter(|&row| reader.has_other_writers() && !tables[at].snapshot.is_held(row))
            .collect()
    };
    for (at, need) in
        in_lock_order(tables, decide::needs_of_members(tables, &members), unlocked, false)
    {
        reader.meet(Reason::Parent, &mut tables[at], need).await?;
    }
    // The database may yet find two spellings of a parent's key equal.
    for ((at, columns), rows) in decision.strays(tables, &members) {
        reader.check_parents(&mut tables[at], &columns, &rows).await?;
    }
    Ok(())
}

async fn check_links(
    mut links: Links,
    tables: &mut Tables<'_>,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    while let Some(batch) = links.next(tables)? {
        let rows =
            reader.claimed(&tables[batch.table], &batch.columns, &batch.claims, links.lock).await?;
        links.take(tables, batch, rows)?;
    }
    Ok(())
}

/// The reads that take no lock come last, because on MySQL the first of them fixes the snapshot.
async fn compare_the_rest(
    tables: &mut Tables<'_>,
    decision: &Decision,
    lock_for_links: Lock,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    for (keys, links) in decision.unsure_links(tables, false) {
        reader.read_links(tables, keys, &links).await?;
    }
    for (at, columns) in tables.junctions() {
        let moving = decide::moving_ends(&tables[at], &columns);
        reader.find_respelt(tables, at, moving).await?;
    }
    for at in tables.indices() {
        let need = decision.pointed_at(tables, at, lock_for_links);
        if !need.rows.is_empty() {
            reader.meet(Reason::PointedAt, &mut tables[at], need).await?;
            let shared = decision.maybe_shared(tables, at);
            reader.meet(Reason::PointedAt, &mut tables[at], shared).await?;
        }
    }
    for at in decide::tables_to_spell(tables) {
        reader.read_spellings(tables, at).await?;
    }
    Ok(())
}

/// What the `before_` hooks have done.
#[derive(Clone, Copy, Default)]
pub(super) struct Hooked {
    pub have_run: bool,
    pub have_sent: bool,
}

/// Checks the writes as the hooks have left them. A hook may have set a key, a version or a foreign key.
pub(super) async fn validate(
    tables: &mut Tables<'_>,
    hooks: Hooked,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let lock = reader.lock_for_links();
    for at in tables.indices().filter(|_| hooks.have_sent) {
        let table = &mut tables[at];
        let stored = table.rows_to(Operation::Update).chain(table.rows_to(Operation::Delete));
        let rows = stored.filter(|&row| table.snapshot.whole(row).is_some()).collect();
        let need = Need { rows, lock: Lock::ForUpdate, output: Some(Output::Rows) };
        reader.meet(Reason::AfterHooks, table, need).await?;
        if let Some(row) =
            table.rows_to(Operation::Update).find(|&row| table.snapshot.is_absent(row))
        {
            return Err(table.missing(row));
        }
    }
    if hooks.have_run {
        tables.iter().try_for_each(check_keys)?;
        decide::set_versions(tables)?;
        if let Some((id, problem)) = tables
            .indices()
            .find_map(|at| decide::require_new_tenant(tables, at))
            .filter(|(id, _)| tables.write(*id).is_some())
        {
            return Err(tables[id.table].unguarded(id.row, problem));
        }
    }
    let partial = decide::partly_pointing(tables);
    read_whole(Reason::RestOfForeignKey, tables, &partial, reader).await?;
    check_links(Links::of_writes(tables, lock), tables, reader).await?;
    for (key, rows) in decide::pointing_near_deletes(tables) {
        reader.read_spellings(tables, key.target).await?;
        decide::check_targets(tables, &key, reader.targets(tables, &key, &rows).await?)?;
    }
    Ok(())
}

/// Reads the values that a plan depends on.
pub(super) async fn read_for_plan(
    tables: &mut Tables<'_>,
    rows: &[RowId],
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    read_whole(Reason::Order, tables, rows, reader).await
}

/// Reads `rows` after the decision. Where rows are updated, that read locks them too.
async fn read_whole(
    reason: Reason,
    tables: &mut Tables<'_>,
    rows: &[RowId],
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let mut needs = tables.for_each_table(Need::default());
    let has_updates = IndexVec::<TableIdx, _>::from_iter(
        tables.iter().map(|it| it.rows_to(Operation::Update).next().is_some()),
    );
    for id in rows {
        let locks = has_updates[id.table] && reader.has_other_writers();
        needs[id.table].add(
            id.row,
            if locks { Lock::ForUpdate } else { Lock::None },
            Some(Output::Rows),
        );
    }
    meet_in_order(reason, tables, needs, reader).await
}

/// Locks the updated rows of the `chosen` tables.
pub(super) async fn lock_updates(
    tables: &mut Tables<'_>,
    chosen: &[TableIdx],
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let mut needs = tables.for_each_table(Need::default());
    chosen.iter().for_each(|&table| needs[table].lock = Lock::ForUpdate);
    meet_in_order(Reason::Order, tables, needs, reader).await
}

async fn meet_in_order(
    reason: Reason,
    tables: &mut Tables<'_>,
    needs: IndexVec<TableIdx, Need>,
    reader: &mut Reader<'_>,
) -> Result<(), Error> {
    let unlocked = |at| {
        let table = &tables[at];
        table.rows_to(Operation::Update).filter(|&row| !table.snapshot.is_held(row)).collect()
    };
    for (at, need) in in_lock_order(tables, needs, unlocked, false) {
        reader.meet(reason, &mut tables[at], need).await?;
    }
    Ok(())
}
