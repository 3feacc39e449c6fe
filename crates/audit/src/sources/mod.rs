//! The files under audit. All are read and scanned once; a file is parsed only when something asks for it.

mod anchors;
mod embedded;
mod foreign;
mod index;
mod load;
mod manifests;
mod packages;
mod shipped;
mod signs;
mod versions;
mod walk;

use std::cell::{Cell, LazyCell, OnceCell, RefCell};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use program::{Language, MAX_DEPTH, Module, Unreadable};
use rustc_hash::FxHashMap;

pub(crate) use self::anchors::Anchors;
pub(crate) use self::foreign::{Package, Sighting, foreign};
use self::index::{Index, in_identifier};
use self::manifests::Manifests;
use self::packages::Packages;
pub(crate) use self::walk::seems_to_launch;

/// Larger source files are generated, and are listed instead of read.
pub(crate) const MAX_FILE_BYTES: u64 = 1 << 20;
/// Parsing this much costs a few milliseconds, so in a tree no larger every syntax error is found and listed.
const PARSE_ALL_BYTES: usize = 256 << 10;
/// These say what starts an agent, so a finding can hang on one.
const DEPLOYMENTS: [&str; 2] = ["vercel.json", "langgraph.json"];
const NO_BREAK_SPACES: [char; 3] = ['\u{a0}', '\u{2007}', '\u{202f}'];

pub(crate) struct File {
    pub(crate) path: String,
    pub(crate) text: Rc<String>,
    pub(crate) language: Language,
    /// Its passages in the index.
    passages: Range<usize>,
    summary: OnceCell<Result<Module, String>>,
    needed: Cell<bool>,
    has_a_star: OnceCell<bool>,
    /// How much of the path is its package's folder.
    package: OnceCell<usize>,
}

/// A file that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub(crate) struct Unread {
    pub(crate) file: String,
    pub(crate) reason: String,
    /// Whether it may hold an agent or a path to one.
    pub(crate) matters: bool,
}

pub(crate) struct Sources {
    root: PathBuf,
    /// Source code, sorted by path. A file's number is its index.
    pub(crate) files: Vec<File>,
    /// Every other file, sorted by path.
    pub(crate) documents: Vec<String>,
    numbers: FxHashMap<String, u32>,
    index: Index,
    skipped: Vec<Unread>,
    malformed: RefCell<Vec<Unread>>,
    packages: OnceCell<Packages>,
    manifests: OnceCell<Manifests>,
    foreign: OnceCell<Vec<Package>>,
    /// The text of each `.env.example`, by its folder.
    samples: OnceCell<Vec<(String, Rc<String>)>>,
}

impl Sources {
    /// `target` is a folder or one file. `exclude` holds patterns as in `.gitignore`.
    pub(crate) fn load(target: &Path, exclude: &[String]) -> io::Result<Self> {
        let load::Loaded { root, code, documents, skipped } = load::load(target, exclude)?;
        let mut index = Index::default();
        let file = |(load::Code { path, text, language }, number)| File {
            passages: index.add(number, &text),
            path,
            text: Rc::new(text),
            language,
            summary: OnceCell::new(),
            needed: Cell::new(false),
            has_a_star: OnceCell::new(),
            package: OnceCell::new(),
        };
        let files: Vec<File> = code.into_iter().zip(0..).map(file).collect();
        let numbers = files.iter().zip(0..).map(|(file, number)| (file.path.clone(), number)).collect();
        Ok(Self {
            root,
            files,
            documents,
            numbers,
            index,
            skipped,
            malformed: RefCell::default(),
            packages: OnceCell::new(),
            manifests: OnceCell::new(),
            foreign: OnceCell::new(),
            samples: OnceCell::new(),
        })
    }

    pub(crate) fn file(&self, number: u32) -> &File {
        &self.files[number as usize]
    }

    /// The nearest sample of the environment that a file is meant to run in, or nothing.
    pub(crate) fn sample_environment(&self, number: u32) -> &str {
        let samples = self.samples.get_or_init(|| {
            let paths = self.documents.iter().filter(|path| matches!(name_of(path), ".env.example" | ".env.sample"));
            paths.map(|path| (folder_of(path).to_owned(), self.text(path).unwrap_or_default())).collect()
        });
        let above = samples.iter().filter(|(folder, _)| self.file(number).path.starts_with(folder));
        above.max_by_key(|(folder, _)| folder.len()).map_or("", |(_, text)| text)
    }

    pub(crate) fn number(&self, path: &str) -> Option<u32> {
        self.numbers.get(path).copied()
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = u32> + use<> {
        0..self.files.len() as u32
    }

    /// The decoded text of any file in the tree. A document has plain spaces, and `\n` at the end of each line.
    pub(crate) fn text(&self, path: &str) -> Result<Rc<String>, Unread> {
        match self.number(path) {
            Some(number) => Ok(Rc::clone(&self.file(number).text)),
            None => match walk::read(&self.root.join(path)) {
                Ok(text) if text.is_ascii() && !text.contains('\r') => Ok(Rc::new(text)),
                Ok(text) => Ok(Rc::new(text.replace("\r\n", "\n").replace(NO_BREAK_SPACES, " "))),
                Err(refusal) => Err(refusal.of(path.into())),
            },
        }
    }

    /// Whether a file is on disk and left out of the audit, as a test is.
    pub(crate) fn skips(&self, path: &str) -> bool {
        let is_listed =
            self.number(path).is_some() || self.documents.binary_search_by(|it| it.as_str().cmp(path)).is_ok();
        !is_listed && !path.starts_with("..") && language_of(path).is_some() && self.root.join(path).is_file()
    }

    /// Looks at a file's first bytes alone, after any byte-order mark.
    pub(crate) fn starts_with(&self, path: &str, start: &[u8]) -> bool {
        walk::head(&self.root.join(path)).as_bytes().starts_with(start)
    }

    /// A document that holds JSON, with or without comments. One that does not is listed as unread.
    pub(crate) fn json(&self, path: &str) -> Option<serde_json::Value> {
        let parsed = self.text(path).map_err(|unread| unread.reason).and_then(|text| {
            if bracket_depth(&text) > MAX_DEPTH {
                return Err(Unreadable::TooDeep.to_string());
            }
            jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|fault| fault.to_string())
        });
        let list = |reason| self.malformed.borrow_mut().push(Unread { file: path.into(), reason, matters: false });
        parsed.map_err(list).ok()
    }

    pub(crate) fn module(&self, number: u32) -> Option<&Module> {
        self.file(number).needed.set(true);
        self.summary(number).as_ref().ok()
    }

    fn summary(&self, number: u32) -> &Result<Module, String> {
        let file = self.file(number);
        file.summary.get_or_init(|| {
            if bracket_depth(&file.text) > MAX_DEPTH {
                return Err(Unreadable::TooDeep.to_string());
            }
            program::summarise(number, Rc::clone(&file.text), file.language).map_err(|cause| cause.to_string())
        })
    }

    /// The files whose text holds `phrase`, which must hold a whole identifier and lie on one line.
    pub(crate) fn mentioning(&self, phrase: &str) -> impl Iterator<Item = u32> + use<> {
        self.search(phrase, self.index.all(), None, |_, _, _| true).into_iter()
    }

    /// The files in which `name` stands as a whole word that `fits`, which is given the text before and after it.
    /// With `near`, other projects than that file's are left out.
    pub(crate) fn using(&self, name: &str, near: Option<u32>, fits: impl Fn(u32, &str, &str) -> bool) -> Vec<u32> {
        let span = near.and_then(|near| self.packages().span_near(self.project_of(near)));
        self.search(name, span.unwrap_or(self.index.all()), near, |file, before, after| {
            is_whole(before, after) && fits(file, before, after)
        })
    }

    pub(crate) fn uses(&self, number: u32, name: &str, fits: impl Fn(&str, &str) -> bool) -> bool {
        let is_use = |_, before: &str, after: &str| is_whole(before, after) && fits(before, after);
        !self.search(name, self.file(number).passages.clone(), None, is_use).is_empty()
    }

    pub(crate) fn holds(&self, number: u32, phrase: &str) -> bool {
        !self.search(phrase, self.file(number).passages.clone(), None, |_, _, _| true).is_empty()
    }

    /// Whether a file may pass on another's names without spelling them.
    pub(crate) fn has_a_star(&self, number: u32) -> bool {
        let file = self.file(number);
        *file.has_a_star.get_or_init(|| file.text.contains("export *") || file.text.contains("import *"))
    }

    fn search(
        &self,
        phrase: &str,
        among: Range<usize>,
        near: Option<u32>,
        fits: impl Fn(u32, &str, &str) -> bool,
    ) -> Vec<u32> {
        let (finder, mut files) = (LazyCell::new(|| memchr::memmem::Finder::new(phrase)), Vec::new());
        for passage in self
            .index
            .candidates(phrase, among)
            .filter(|it| !phrase.is_empty() && near.is_none_or(|near| self.are_near(near, it.file)))
        {
            let text = self.file(passage.file).text.as_str();
            let mut places =
                finder.find_iter(&text.as_bytes()[passage.bytes.clone()]).map(|at| passage.bytes.start + at);
            if files.last() != Some(&passage.file)
                && places.any(|at| fits(passage.file, &text[..at], &text[at + phrase.len()..]))
            {
                files.push(passage.file);
            }
        }
        files
    }

    pub(crate) fn unread(&self, has_executor: bool) -> Vec<Unread> {
        let small = self.files.iter().map(|file| file.text.len()).sum::<usize>() <= PARSE_ALL_BYTES;
        let parsed = self.all().filter(|&number| small || self.file(number).needed.get());
        let broken = parsed.filter_map(|number| {
            let (file, reason) = (self.file(number), self.summary(number).as_ref().err()?);
            Some(Unread { file: file.path.clone(), reason: reason.clone(), matters: file.needed.get() })
        });
        let is_deployment = |path: &str| DEPLOYMENTS.iter().any(|name| name.eq_ignore_ascii_case(name_of(path)));
        self.documents.iter().filter(|path| is_deployment(path)).for_each(|path| drop(self.json(path)));
        if small {
            self.packages();
        }
        let malformed = self.malformed.take().into_iter();
        let malformed = malformed.map(|it| Unread { matters: has_executor && is_deployment(&it.file), ..it });
        broken.chain(malformed).chain(self.skipped.iter().cloned()).collect()
    }

    /// The code in languages that are not read.
    pub(crate) fn foreign_packages(&self) -> &[Package] {
        self.foreign.get_or_init(|| foreign::packages(self))
    }

    fn packages(&self) -> &Packages {
        self.packages.get_or_init(|| Packages::read(self))
    }

    /// The file that `specifier`, imported in file `from`, stands for. A copy of sayso's SDK is still a library.
    pub(crate) fn resolve(&self, from: u32, specifier: &str) -> Option<u32> {
        if is_sayso_sdk(specifier) {
            return None;
        }
        self.packages().resolve(self, self.file(from), specifier)
    }

    pub(crate) fn project_of(&self, number: u32) -> usize {
        self.packages().projects[number as usize]
    }

    /// False for files of two projects that share no code.
    pub(crate) fn are_near(&self, one: u32, other: u32) -> bool {
        let (one, other) = (self.project_of(one), self.project_of(other));
        one == other || one == 0 || other == 0
    }

    /// The folder of the package that a file belongs to.
    pub(crate) fn package_of(&self, number: u32) -> &str {
        let file = self.file(number);
        &file.path[..*file.package.get_or_init(|| self.package_at(&file.path).len())]
    }

    pub(crate) fn package_at(&self, path: &str) -> &str {
        self.packages().root_of(path)
    }
}

fn is_whole(before: &str, after: &str) -> bool {
    !before.bytes().next_back().is_some_and(in_identifier) && !after.bytes().next().is_some_and(in_identifier)
}

/// Counted before parsing, because parsers recurse on brackets.
fn bracket_depth(text: &str) -> usize {
    let (mut depth, mut deepest) = (0_usize, 0);
    let opening = memchr::memchr3_iter(b'(', b'[', b'{', text.as_bytes());
    let mut closing = memchr::memchr3_iter(b')', b']', b'}', text.as_bytes()).peekable();
    for open in opening {
        while closing.next_if(|&close| close < open).is_some() {
            depth = depth.saturating_sub(1);
        }
        depth += 1;
        deepest = deepest.max(depth);
    }
    deepest
}

/// The language that a file's name suggests.
pub(crate) fn language_of(path: &str) -> Option<Language> {
    Some(match embedded::Format::of_extension(path.rsplit_once('.')?.1)? {
        embedded::Format::Plain(language) => language,
        embedded::Format::Notebook => Language::Python,
        embedded::Format::Component => Language::TypeScript,
    })
}

pub(crate) fn is_sayso_sdk(specifier: &str) -> bool {
    specifier.trim_start_matches('@').split(['/', '.']).next() == Some("sayso")
}

/// The folder part of a path in the tree, which is empty at the top.
pub(crate) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

pub(crate) fn name_of(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

fn is_within(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// The folders above a path, deepest first.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |it| (!it.is_empty()).then(|| folder_of(it))).skip(1)
}

/// Joins a relative path to a folder in the tree, resolving `.` and `..`.
pub(crate) fn join(folder: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
