//! Catching the crate's `tracing` events.

use std::{
    io,
    sync::{Mutex, Once},
};

use tracing::Level;
use tracing_subscriber::{filter::Targets, prelude::*};

static TEXT: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// The events of every test, which come from any thread. A test finds its own by a counter's name.
pub struct Events;

impl Events {
    pub fn record() -> Self {
        static START: Once = Once::new();
        START.call_once(|| {
            let lines = tracing_subscriber::fmt::layer().with_ansi(false).with_writer(|| Events);
            let ours = Targets::new().with_target("sea_orm_key_table", Level::DEBUG);
            tracing_subscriber::registry().with(lines.with_filter(ours)).init();
            // An event that another test first reached during `init` has been marked as unwanted.
            tracing::callsite::rebuild_interest_cache();
        });
        Self
    }

    /// The events that hold all of `words`.
    pub fn with(&self, words: &[&str]) -> Vec<String> {
        let text = String::from_utf8_lossy(&TEXT.lock().unwrap()).into_owned();
        text.lines()
            .filter(|line| words.iter().all(|word| line.contains(word)))
            .map(Into::into)
            .collect()
    }
}

impl io::Write for Events {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        TEXT.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
