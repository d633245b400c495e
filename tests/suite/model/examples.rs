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
    let example = |paragraph: &'static str| {
        let lines = Vec::from_iter(paragraph.lines().filter(|line| !line.starts_with('>')));
        Example { text: lines.join("\n"), case: read_case(paragraph) }
    };
    fs::read_to_string(path(file)).unwrap().leak().split("\n\n").map(example).collect()
}

pub fn read_case(paragraph: &'static str) -> Case {
    let lines = include_str!("examples/stored.txt").lines().chain(paragraph.lines());
    let mut case = Case::default();
    lines.filter(|line| !line.starts_with(['#', '>'])).for_each(|line| read_line(&mut case, line));
    case
}
