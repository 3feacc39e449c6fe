//! The files that launch configuration is read from. Each is read and parsed once, on demand.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use effects::shell::{Script, UNKNOWN};

use super::document::Node;
use crate::sources::{Sources, Unread, folder_of, join, name_of};

pub(super) struct Tree<'s> {
    pub(super) sources: &'s Sources,
    by_name: OnceCell<HashMap<&'s str, Vec<&'s str>>>,
    texts: RefCell<HashMap<String, Option<Rc<String>>>>,
    documents: RefCell<HashMap<String, Option<Node>>>,
    scripts: RefCell<HashMap<String, Rc<Script>>>,
    unread: RefCell<BTreeSet<Unread>>,
}

impl<'s> Tree<'s> {
    pub(super) fn new(sources: &'s Sources) -> Self {
        let (by_name, texts, documents, scripts, unread) = Default::default();
        Self { sources, by_name, texts, documents, scripts, unread }
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.sources.number(path).is_some()
            || self.sources.documents.binary_search_by(|it| it.as_str().cmp(path)).is_ok()
    }

    pub(super) fn text(&self, path: &str) -> Option<Rc<String>> {
        let read = || match self.sources.text(path) {
            Ok(text) => Some(text),
            Err(unread) => {
                self.unread.borrow_mut().insert(unread);
                None
            }
        };
        self.has(path).then(|| self.texts.borrow_mut().entry(path.into()).or_insert_with(read).clone())?
    }

    pub(super) fn document(&self, path: &str) -> Option<Node> {
        let text = self.text(path)?;
        let parse = || {
            let parsed = match path.to_ascii_lowercase().rsplit('.').next() {
                Some("toml") => Node::toml(&text),
                Some("yml" | "yaml") => Node::yaml(&text),
                _ => Node::json(&text, 1),
            };
            parsed.map_err(|reason| self.could_not_read(path, reason)).ok()
        };
        self.documents.borrow_mut().entry(path.into()).or_insert_with(parse).clone()
    }

    pub(super) fn script(&self, text: &str) -> Rc<Script> {
        Rc::clone(self.scripts.borrow_mut().entry(text.into()).or_insert_with(|| Rc::new(Script::parse(text))))
    }

    /// The file of this name in the folder of `from`, or in the closest one above it.
    pub(super) fn nearest(&self, name: &str, from: &str) -> Option<String> {
        let folders = std::iter::successors(Some(folder_of(from)), |&it| (!it.is_empty()).then(|| folder_of(it)));
        folders.map(|folder| join(folder, name)).find(|path| self.has(path))
    }

    /// Only files that lead to an agent are parsed, so each of these matters.
    pub(super) fn could_not_read(&self, path: &str, reason: String) {
        self.unread.borrow_mut().insert(Unread { file: path.into(), reason, matters: true });
    }

    /// The file that a command in `from` means by a path, of which the start may be unknown or another machine's.
    pub(super) fn find(&self, written: &str, from: &str) -> Option<&'s str> {
        let known = written.rsplit(UNKNOWN).next()?;
        let name = Some(name_of(known)).filter(|name| !name.is_empty() && !written.contains('\n'))?;
        let namesakes = self.by_name().get(name)?.iter().copied();
        let beside = join(folder_of(from), known);
        let shared_end = |path: &str| path.rsplit('/').zip(known.rsplit('/')).take_while(|(a, b)| a == b).count();
        let shared_start = |path: &str| path.split('/').zip(from.split('/')).take_while(|(a, b)| a == b).count();
        namesakes.max_by_key(|path| (*path == beside, shared_end(path), shared_start(path), usize::MAX - path.len()))
    }

    pub(super) fn named(&self, name: &str) -> &[&'s str] {
        self.by_name().get(name).map_or(&[], Vec::as_slice)
    }

    fn by_name(&self) -> &HashMap<&'s str, Vec<&'s str>> {
        self.by_name.get_or_init(|| {
            let mut by_name = HashMap::<_, Vec<_>>::new();
            for path in self.sources.documents.iter().chain(self.sources.files.iter().map(|file| &file.path)) {
                by_name.entry(name_of(path)).or_default().push(path.as_str());
            }
            by_name
        })
    }

    pub(super) fn unread(self) -> Vec<Unread> {
        self.unread.into_inner().into_iter().collect()
    }
}
