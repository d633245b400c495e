//! The cases in the folder `examples`, which pin what the manual leaves open: the exact error, and each read.
//!
//! A file has a paragraph for each case, in the [notation](super::notation). A line with `#` says what it shows,
//! and the lines with `>` are what a save does. Every case starts with the rows of `stored.txt`.

use std::{fs, path::PathBuf};

use super::{case::Case, notation::read_line};

pub const FILES: [&str; 5] = ["deletes", "guards", "lists", "reads", "tenants"];

pub struct Example {
    /// Its paragraph, without the lines of what a save does.
    pub text: String,
    pub case: Case,
}

pub fn path(file: &str) -> PathBuf {
    format!("{}/tests/suite/model/examples/{file}.txt", env!("CARGO_MANIFEST_DIR")).into()
}

pub fn examples(file: &str) -> Vec<Example> {
    let [stored, all] = ["stored", file].map(|it| &*fs::read_to_string(path(it)).unwrap().leak());
    let example = |paragraph: &'static str| {
        let lines = Vec::from_iter(paragraph.lines().filter(|line| !line.starts_with('>')));
        let mut case = Case::default();
        for line in stored.lines().chain(lines.clone()).filter(|line| !line.starts_with('#')) {
            read_line(&mut case, line);
        }
        Example { text: lines.join("\n"), case }
    };
    all.split("\n\n").map(example).collect()
}
