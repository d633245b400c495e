//! Random trees of the library's entities, and random edits of them.

use fastrand::Rng;
use sea_orm::{ActiveBelongsTo, ActiveHasMany, ActiveHasOne, DatabaseTransaction};

use crate::{
    entities::{hooked::calls, library::*},
    harness::*,
};

const AUTHORS: i64 = 6;
/// The shelves and the topics up to this id are stored.
const SHARED: i64 = 4;

/// Makes the same edits for the same seed.
pub struct Editor {
    pub random: Rng,
    pub last_number: i64,
    /// SeaORM takes a row with a key for an update, so only the graph's new rows get theirs up front.
    pub sets_ids: bool,
}

macro_rules! new {
    ($editor:ident, $module:ident) => {{
        $editor.last_number += 1;
        let mut row = $module::ActiveModel::builder().set_number($editor.last_number);
        if $editor.sets_ids {
            row.id = Set($editor.last_number);
        }
        $editor.maybe_retitle(&mut row.text);
        row
    }};
}

impl Editor {
    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn maybe_retitle(&mut self, text: &mut sea_orm::ActiveValue<String>) {
        if self.one_in(3) {
            *text = Set(format!("text {}", self.random.u8(..)));
        }
    }

    /// Edits, drops and adds rows, and leaves the list as an `Append`, a `Replace` or unset.
    fn list<E: EntityTrait>(
        &mut self,
        list: &mut ActiveHasMany<E>,
        edit: fn(&mut Self, &mut E::ActiveModelEx),
        new: fn(&mut Self) -> E::ActiveModelEx,
    ) {
        let mut rows = list.take().into_vec();
        rows.retain(|_| !self.one_in(3));
        (0..self.random.u8(..3)).for_each(|_| rows.push(new(self)));
        rows.iter_mut().for_each(|row| edit(self, row));
        *list = match self.random.u8(..5) {
            0 => ActiveHasMany::NotSet,
            1 | 2 => ActiveHasMany::Append(rows),
            _ => ActiveHasMany::Replace(rows),
        };
    }

    fn only<E: EntityTrait>(
        &mut self,
        only: &mut ActiveHasOne<E>,
        new: fn(&mut Self) -> E::ActiveModelEx,
    ) {
        match self.random.u8(..5) {
            0 => *only = ActiveHasOne::Set(None),
            1 | 2 => *only = ActiveHasOne::Set(Some(Box::new(new(self)))),
            _ => {}
        }
    }

    fn author(&mut self, author: &mut author::ActiveModelEx) {
        self.maybe_retitle(&mut author.text);
        self.list(&mut author.books, Self::book, |it| new!(it, book));
        self.list(&mut author.memos, Self::memo, |it| new!(it, memo));
        self.only(&mut author.portrait, |it| new!(it, portrait));
        // The first three authors are never deleted.
        let pupils =
            (1..=3).filter(|_| self.random.bool()).map(author::Entity::reference).collect();
        author.pupils = if self.random.bool() {
            ActiveHasMany::Replace(pupils)
        } else {
            ActiveHasMany::Append(pupils)
        };
    }

    fn book(&mut self, book: &mut book::ActiveModelEx) {
        self.maybe_retitle(&mut book.text);
        self.only(&mut book.blurb, |it| new!(it, blurb));
        book.blurb.as_mut().into_iter().for_each(|blurb| self.maybe_retitle(&mut blurb.text));
        book.shelf = match self.random.u8(..6) {
            0 => ActiveBelongsTo::Set(None),
            1 => ActiveBelongsTo::Set(Some(Box::new(new!(self, shelf)))),
            2 => ActiveBelongsTo::Set(Some(Box::new(shelf::Entity::reference(
                self.random.i64(1..=SHARED),
            )))),
            _ => ActiveBelongsTo::NotSet,
        };
        self.list(&mut book.topics, |_, _| {}, |it| new!(it, topic));
        let stored = self.random.i64(1..=SHARED * 2);
        if stored <= SHARED
            && book.topics.as_slice().iter().all(|topic| topic.id != Unchanged(stored))
        {
            book.topics.push(topic::Entity::reference(stored));
            // SeaORM passes over a new link between two unchanged rows below the root.
            book.text = Set("relinked".into());
        }
    }

    fn memo(&mut self, memo: &mut memo::ActiveModelEx) {
        self.maybe_retitle(&mut memo.text);
        if self.random.bool() {
            self.list(&mut memo.replies, Self::memo, |it| new!(it, memo));
        }
    }

    /// Edits the first four authors, moves a book between two of them, and adds one more.
    pub fn edit(&mut self, authors: &mut Vec<author::ActiveModelEx>) {
        authors.truncate(4);
        let moved = authors[0].books.as_mut_vec().pop().filter(|_| self.random.bool());
        authors.push(new!(self, author));
        authors.iter_mut().for_each(|author| self.author(author));
        // If it is left out of a `Replace`, SeaORM deletes it before it can move.
        if let Some(book) = moved.filter(|_| !authors[0].books.is_replace()) {
            authors[1].books.push(book);
        }
    }
}

async fn load_memos(filter: Expr, db: &DatabaseTransaction) -> Result<Vec<memo::ActiveModelEx>> {
    let mut memos = Vec::new();
    for memo in memo::Entity::find().filter(filter).order_by_id_asc().all(db).await? {
        let replies = Box::pin(load_memos(memo::Column::ParentId.eq(memo.id), db)).await?;
        memos.push(memo::ActiveModelEx {
            replies: replies.into(),
            ..memo.into_active_model().into()
        });
    }
    Ok(memos)
}

pub async fn load(db: &DatabaseTransaction) -> Result<Vec<author::ActiveModelEx>> {
    let mut authors = Vec::new();
    for author in author::Entity::load().order_by_id_asc().with(portrait::Entity).all(db).await? {
        let books =
            book::Entity::load().filter(book::Column::AuthorId.eq(author.id)).order_by_id_asc();
        let mut books = Vec::from_iter(
            books
                .with(blurb::Entity)
                .with(topic::Entity)
                .all(db)
                .await?
                .into_iter()
                .map(book::ActiveModelEx::from),
        );
        books
            .iter_mut()
            .for_each(|book| book.topics.as_mut_vec().sort_by_key(|topic| *topic.id.as_ref()));
        let memos = load_memos(memo::Column::AuthorId.eq(author.id), db).await?;
        authors.push(author::ActiveModelEx {
            books: books.into(),
            memos: memos.into(),
            ..author.into()
        });
    }
    Ok(authors)
}

/// The rows, and the hook calls in an order that does not depend on who made them.
pub async fn outcome(db: &DatabaseTransaction) -> Result<(Vec<String>, Vec<String>)> {
    macro_rules! dump {
        ($($module:ident),+) => { vec![$(format!("{:?}", $module::Entity::find().order_by_id_asc().all(db).await?)),+] };
    }
    let mut calls = calls();
    calls.sort();
    Ok((dump!(author, shelf, book, blurb, portrait, memo, topic, book_topic, pupil), calls))
}

/// Stores random trees for the authors, with links between any two of them. Gives the hook calls.
pub async fn fill(seed: u64, db: &DatabaseTransaction) -> Result<Vec<String>> {
    let (mut editor, mut graph) =
        (Editor { random: Rng::with_seed(seed), last_number: 100, sets_ids: true }, Graph::new());
    for id in 1..=SHARED {
        graph.merge(shelf::ActiveModel::builder().set_id(id).set_number(id), db).await?;
        graph.merge(topic::ActiveModel::builder().set_id(id).set_number(id), db).await?;
    }
    for id in 1..=AUTHORS {
        let mut author = author::ActiveModel::builder().set_id(id).set_number(id);
        (0..2).for_each(|_| editor.author(&mut author));
        author.pupils.push(author::Entity::reference(editor.random.i64(1..=AUTHORS)));
        graph.merge(author, db).await?;
    }
    graph.save(db).await?;
    Ok(calls())
}
