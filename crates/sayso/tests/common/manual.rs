//! The README, CONTRIBUTING.md and the pages under `docs/`, as text and fenced samples.

// Each test target uses a part of this.
#![allow(dead_code, unreachable_pub)]

use std::fs;
use std::path::{Path, PathBuf};

pub struct Page {
    /// From the top of the repository.
    pub name: String,
    /// All that is outside the samples.
    pub prose: String,
    /// Each with its language.
    samples: Vec<(String, String)>,
}

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

pub fn pages() -> Vec<Page> {
    let names = |folder: &'static str| {
        let entries = fs::read_dir(repository().join(folder)).unwrap();
        entries.map(move |entry| format!("{folder}/{}", entry.unwrap().file_name().display()))
    };
    let examples = names("examples").map(|folder| format!("{folder}/README.md"));
    let all = names("docs")
        .chain(names("docs/rules"))
        .chain(examples)
        .chain(["README.md", "CONTRIBUTING.md"].map(String::from));
    all.filter(|name| name.ends_with(".md") && repository().join(name).exists()).map(|name| Page::read(&name)).collect()
}

impl Page {
    pub fn read(name: &str) -> Self {
        let mut page = Self { name: name.into(), prose: String::new(), samples: Vec::new() };
        for (index, part) in fs::read_to_string(repository().join(name)).unwrap().split("\n```").enumerate() {
            match part.split_once('\n').filter(|_| index % 2 == 1) {
                Some((language, text)) => page.samples.push((language.into(), format!("{text}\n"))),
                None => page.prose += part,
            }
        }
        page
    }

    pub fn samples<'a>(&'a self, language: &'a str) -> impl Iterator<Item = &'a str> {
        self.samples.iter().filter(move |(its, _)| its == language).map(|(_, text)| text.as_str())
    }
}
