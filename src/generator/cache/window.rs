//! The lock-free front of the cache: a run of ids that one `fetch_add` hands out.
//!
//! The cursor counts tickets, not ids, and only ever goes up. An open window covers a run of
//! tickets, and maps each to an id by adding an offset. As no ticket is drawn twice and no two
//! windows cover the same ticket, no id is handed out twice, however threads interleave.

#[cfg(not(test))]
use std::sync::atomic::AtomicU64;
use std::{ops::Range, sync::atomic::Ordering::SeqCst};

#[cfg(test)]
use shuttle::sync::atomic::AtomicU64;

/// `open` and `close` must not run at the same time as each other; the cache's lock sees to that.
#[derive(Debug, Default)]
pub(super) struct Window {
    cursor: AtomicU64,
    /// The first ticket past the window.
    limit: AtomicU64,
    /// An id less its ticket, wrapping.
    offset: AtomicU64,
}

/// A ticket that missed the window that its holder saw. A window that opened meanwhile may still
/// cover it, and then its id is lost unless it is [redeemed](Span::redeem).
#[must_use]
pub(super) struct Ticket(u64);

/// The tickets that one window covers.
#[derive(Debug)]
pub(super) struct Span {
    tickets: Range<u64>,
    offset: u64,
}

impl Window {
    #[inline]
    pub fn take(&self) -> Result<i64, Ticket> {
        // The order matters, as a new window can open between the loads. That happens only once
        // the old one is used up or closed, so an old limit with a new offset refuses the ticket.
        let limit = self.limit.load(SeqCst);
        let offset = self.offset.load(SeqCst);
        let ticket = self.cursor.fetch_add(1, SeqCst);
        if ticket < limit { Ok(id(ticket, offset)) } else { Err(Ticket(ticket)) }
    }

    /// Takes `count` ids of the current window, `span`, if it has that many left.
    pub fn take_run(&self, span: &Span, count: i64) -> Option<Range<i64>> {
        let fits =
            |at: u64| Some(at + count.cast_unsigned()).filter(|end| *end <= span.tickets.end);
        let start = id(self.cursor.fetch_update(SeqCst, SeqCst, fits).ok()?, span.offset);
        Some(start..start + count)
    }

    /// Starts to hand out `ids`. The last window must be used up or closed.
    pub fn open(&self, ids: Range<i64>) -> Span {
        let first = self.cursor.load(SeqCst);
        let span = Span {
            tickets: first..first + ids.end.abs_diff(ids.start),
            offset: ids.start.cast_unsigned().wrapping_sub(first),
        };
        self.offset.store(span.offset, SeqCst);
        self.limit.store(span.tickets.end, SeqCst);
        span
    }

    /// Ends the current window, `span`, and returns the ids that nobody drew.
    pub fn close(&self, span: &mut Span) -> Range<i64> {
        let left = span.after(self.cursor.fetch_max(span.tickets.end, SeqCst));
        span.tickets.end -= left.end.abs_diff(left.start);
        left
    }

    /// The ids of the current window, `span`, that nobody has drawn yet.
    pub fn peek(&self, span: &Span) -> Range<i64> {
        span.after(self.cursor.load(SeqCst))
    }
}

impl Span {
    pub fn redeem(&self, ticket: &Ticket) -> Option<i64> {
        self.tickets.contains(&ticket.0).then(|| id(ticket.0, self.offset))
    }

    fn after(&self, cursor: u64) -> Range<i64> {
        id(cursor.min(self.tickets.end), self.offset)..id(self.tickets.end, self.offset)
    }
}

#[inline]
fn id(ticket: u64, offset: u64) -> i64 {
    ticket.wrapping_add(offset).cast_signed()
}
