//! Reads the files that ship, and tells source code from documents.

use std::io;
use std::path::{Path, PathBuf};

use program::Language;
use rustc_hash::FxHashMap;

use super::embedded::Format;
use super::shipped::{self, Shown};
use super::{MAX_FILE_BYTES, Unread, name_of, walk};

pub(super) struct Code {
    pub(super) path: String,
    pub(super) text: String,
    pub(super) language: Language,
}

/// Code and documents are sorted by path.
pub(super) struct Loaded {
    pub(super) root: PathBuf,
    pub(super) code: Vec<Code>,
    pub(super) documents: Vec<String>,
    pub(super) skipped: Vec<Unread>,
}

pub(super) fn load(target: &Path, exclude: &[String]) -> io::Result<Loaded> {
    let walk::Listing { root, paths, skipped } = walk::list(target, exclude)?;
    // A file that is asked for by name is read, whatever it is.
    let is_named = target.is_file();
    let shipped::Sorted { shipped: mut waiting, mut held } = if is_named {
        shipped::Sorted { shipped: paths, held: FxHashMap::default() }
    } else {
        shipped::sort(&root, &paths)
    };
    let mut loaded = Loaded { root, code: Vec::new(), documents: Vec::new(), skipped };
    while let Some(path) = waiting.pop() {
        let mut release = |name: &str| waiting.extend(held.remove(name).into_iter().flatten());
        match read(&loaded.root, &path) {
            Ok(Some((text, language))) => {
                match shipped::shown_by(&text) {
                    Shown::Test if !is_named => continue,
                    Shown::Test => {}
                    Shown::Uses(names) => names.into_iter().for_each(release),
                }
                loaded.code.push(Code { path, text, language });
            }
            Ok(None) => {
                if shipped::starts_programs(&path) {
                    shipped::words(&walk::read(&loaded.root.join(&path)).unwrap_or_default()).for_each(&mut release);
                }
                loaded.documents.push(path);
            }
            Err(unread) => loaded.skipped.push(unread),
        }
    }
    loaded.code.sort_unstable_by(|one, other| one.path.cmp(&other.path));
    loaded.documents.sort_unstable();
    Ok(loaded)
}

/// None, if it is a document.
fn read(root: &Path, path: &str) -> Result<Option<(String, Language)>, Unread> {
    let format = match name_of(path).rsplit_once('.') {
        Some((_, extension)) => Format::of_extension(extension),
        None => Format::of_first_line(&walk::head(&root.join(path))),
    };
    let Some(format) = format else { return Ok(None) };
    let is_notebook = format == Format::Notebook;
    let limit = if is_notebook { walk::MAX_DATA_BYTES } else { MAX_FILE_BYTES };
    let text = walk::read_within(&root.join(path), limit).map_err(|refusal| refusal.of(path.into()))?;
    let unread = |reason, matters| Unread { file: path.into(), reason, matters };
    let imports_an_agent = |line: &str| line.contains("import ") && crate::facts::imports_an_agent(line);
    let may_matter = is_notebook && (super::signs::in_text(&text).is_some() || text.lines().any(imports_an_agent));
    match format.code(text).map_err(|reason| unread(reason, may_matter))? {
        Some((code, _)) if code.len() as u64 > MAX_FILE_BYTES || (!is_notebook && walk::is_minified(&code)) => {
            Err(unread("minified or generated".into(), may_matter || crate::facts::imports_an_agent(&code)))
        }
        None if may_matter => Err(unread("a notebook in a language that is not read".into(), true)),
        code => Ok(code),
    }
}
