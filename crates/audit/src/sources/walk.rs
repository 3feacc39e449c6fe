//! Lists and reads files.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use catalog::Agent;
use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;

use super::{MAX_FILE_BYTES, Unread};

const RESERVED_FOLDERS: &str = ".git .hg .jj node_modules bower_components .yarn .pnpm-store .venv site-packages .tox \
    __pycache__ .next .nuxt .svelte-kit .astro .turbo .wrangler .vercel .output .ipynb_checkpoints .storybook \
    __mocks__ __fixtures__ __snapshots__";
/// Notebooks, lockfiles and exports are mostly data, so the limit on source code does not fit them.
pub(super) const MAX_DATA_BYTES: u64 = 32 << 20;
const HEAD_BYTES: usize = 2 << 10;

pub(super) struct Listing {
    pub(super) root: PathBuf,
    pub(super) paths: Vec<String>,
    pub(super) skipped: Vec<Unread>,
}

pub(super) fn list(target: &Path, exclude: &[String]) -> io::Result<Listing> {
    let target = fs::canonicalize(target)?;
    let root = if target.is_dir() { target.clone() } else { target.parent().unwrap_or(&target).to_owned() };
    let mut excluded = GitignoreBuilder::new(&root);
    for pattern in exclude {
        excluded.add_line(None, pattern).map_err(io::Error::other)?;
    }
    let excluded = excluded.build().map_err(io::Error::other)?;
    // Only ignore files inside the tree count, so that every machine audits the same files.
    let mut walk = WalkBuilder::new(&target);
    walk.standard_filters(false).git_ignore(true).require_git(false).filter_entry(move |entry| {
        let is_folder = entry.file_type().is_some_and(|kind| kind.is_dir());
        let is_reserved = is_folder && RESERVED_FOLDERS.split(' ').any(|name| entry.file_name() == name);
        !is_reserved && !excluded.matched(entry.path(), is_folder).is_ignore()
    });
    let relative = |path: &Path| {
        path.strip_prefix(&root).unwrap_or(path).to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
    };
    let (mut paths, mut skipped) = (Vec::new(), Vec::new());
    for entry in walk.build() {
        match entry {
            // Links are not followed: they may loop, or lead out of the tree.
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => paths.push(relative(entry.path())),
            Err(ignore::Error::WithPath { path, err }) => {
                let reason = err.io_error().map_or_else(|| err.to_string(), |cause| cause.kind().to_string());
                skipped.push(Unread { file: relative(&path), reason, matters: true });
            }
            _ => {}
        }
    }
    paths.sort_unstable();
    Ok(Listing { root, paths, skipped })
}

/// Why a file was not read.
pub(super) struct Refusal {
    reason: String,
    matters: bool,
}

impl Refusal {
    pub(super) fn of(self, file: String) -> Unread {
        Unread { file, reason: self.reason, matters: self.matters }
    }
}

pub(super) fn read(path: &Path) -> Result<String, Refusal> {
    read_within(path, MAX_FILE_BYTES)
}

pub(super) fn read_within(path: &Path, limit: u64) -> Result<String, Refusal> {
    let bytes = bytes_of(path, limit).map_err(|cause| Refusal { reason: cause.kind().to_string(), matters: true })?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    if bytes.len() as u64 > limit {
        let reason = format!("larger than {} MiB", limit >> 20);
        let matters = crate::facts::imports_an_agent(&text) || seems_to_launch(&text);
        return Err(Refusal { reason, matters });
    }
    // In a file that has line feeds, a lone carriage return ends no line.
    Ok(if text.trim_end().contains('\n') { text.into_owned() } else { text.replace("\r\n", "\n").replace('\r', "\n") })
}

/// Whether a host's name is followed by a flag. A script that shows none may fail to parse and lose nothing.
pub(crate) fn seems_to_launch(text: &str) -> bool {
    let starts_with = |program: &str, next| text.contains(&format!("{program} {next}"));
    text.contains("--dangerously")
        || Agent::all().flat_map(Agent::programs).any(|it| starts_with(it, "-") || starts_with(it, "exec"))
}

fn bytes_of(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = fs::File::open(path)?;
    let mut bytes = Vec::with_capacity(file.metadata()?.len().min(limit) as usize + 1);
    file.take(limit + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// The start of a file, or nothing if it cannot be read.
pub(super) fn head(path: &Path) -> String {
    let mut bytes = [0; HEAD_BYTES];
    let length = fs::File::open(path).and_then(|mut file| file.read(&mut bytes)).unwrap_or(0);
    encoding_rs::UTF_8.decode(&bytes[..length]).0.into_owned()
}

/// Nobody writes a large file whose lines average 500 bytes.
pub(super) fn is_minified(text: &str) -> bool {
    text.len() > 16 << 10 && memchr::memchr_iter(b'\n', text.as_bytes()).count() < text.len() / 500
}
