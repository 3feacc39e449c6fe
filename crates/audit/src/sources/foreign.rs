//! Names the code that may hold an agent, in languages and formats that the audit does not read.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::signs::{self, EXPORTS, LANGUAGES};
use super::{Sources, Unread, folder_of, folders_above, name_of, walk};

/// Code in one language, under one manifest or else in one top folder.
pub(crate) struct Package {
    language: &'static str,
    pub(crate) folder: String,
    pub(crate) manifest: Option<String>,
    pub(crate) files: Vec<String>,
    model: OnceCell<Option<Sighting>>,
    agent: OnceCell<Option<Sighting>>,
}

/// Where a sign stands.
pub(crate) struct Sighting {
    pub(crate) file: String,
    pub(crate) line: u32,
    pub(crate) sign: String,
}

/// One entry for each package or export that shows signs of a model.
pub(crate) fn foreign(sources: &Sources) -> Vec<Unread> {
    let packages = sources.foreign_packages().iter().filter_map(|package| {
        let Sighting { file, line, sign } = package.model(sources)?;
        let reason = format!("{} is not read, and {file}:{line} names `{sign}`", package.language);
        Some(Unread { file: package.manifest.as_ref().unwrap_or(file).clone(), reason, matters: true })
    });
    let documents = sources.documents.iter().filter_map(|path| export(sources, path).or_else(|| script(sources, path)));
    packages.chain(documents).collect()
}

/// A shell script that asks a model itself, and runs text as a command.
fn script(sources: &Sources, path: &str) -> Option<Unread> {
    let text = has_extension(path, "sh bash zsh").then(|| sources.text(path).ok())??;
    let runs_text = |line: &str| {
        let is_an_installer = line.contains("curl ") && line.contains("install");
        let line = line.trim();
        !is_an_installer
            && !line.starts_with('#')
            && (line.ends_with("| bash")
                || line.ends_with("| sh")
                || ["eval \"$", "sh -c \"$"].iter().any(|it| line.contains(it) && !line.contains("$(")))
    };
    let (sign, line) = text.lines().any(runs_text).then(|| signs::of_a_request(&text))??;
    Some(Unread {
        file: path.into(),
        reason: format!("line {line} asks a model at `{sign}`, and the script runs text as a command"),
        matters: true,
    })
}

fn has_extension(path: &str, extensions: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| extensions.split(' ').any(|it| it.eq_ignore_ascii_case(ending)))
}

pub(super) fn packages(sources: &Sources) -> Vec<Package> {
    let mut by_extension: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    for path in &sources.documents {
        by_extension.entry(name_of(path).rsplit('.').next().unwrap_or_default()).or_default().push(path);
    }
    let named = |names: &'static str| {
        let alike = |name: &'static str| by_extension.get(name.rsplit('.').next()?).map(|paths| (name, paths));
        let paths = names.split(' ').filter_map(alike);
        paths.flat_map(|(name, paths)| paths.iter().copied().filter(move |path| path.ends_with(name)))
    };
    let mut packages = BTreeMap::new();
    for language in &LANGUAGES {
        let manifests: FxHashMap<&str, &str> = named(language.manifests).map(|path| (folder_of(path), path)).collect();
        for path in named(language.extensions).filter(|path| has_extension(path, language.extensions)) {
            let manifest = folders_above(path).find_map(|folder| manifests.get(folder)).copied();
            let folder = manifest.map_or(path.split_once('/').map_or("", |(top, _)| top), folder_of);
            let package = || Package {
                language: language.name,
                folder: folder.into(),
                manifest: manifest.map(String::from),
                files: Vec::new(),
                model: OnceCell::new(),
                agent: OnceCell::new(),
            };
            packages.entry((folder, language.name)).or_insert_with(package).files.push(path.into());
        }
    }
    packages.into_values().collect()
}

impl Package {
    pub(crate) fn model(&self, sources: &Sources) -> Option<&Sighting> {
        let listed = || sighting(sources, self.manifest.as_slice(), signs::in_manifest);
        self.model.get_or_init(|| listed().or_else(|| sighting(sources, &self.files, signs::in_text))).as_ref()
    }

    /// Where it gives a model tools.
    pub(crate) fn agent(&self, sources: &Sources) -> Option<&Sighting> {
        self.model(sources)?;
        let listed = || sighting(sources, self.manifest.as_slice(), signs::of_an_agent);
        self.agent.get_or_init(|| listed().or_else(|| sighting(sources, &self.files, signs::of_an_agent))).as_ref()
    }
}

fn sighting(sources: &Sources, files: &[String], find: fn(&str) -> Option<signs::Sign<'_>>) -> Option<Sighting> {
    files.iter().find_map(|file| {
        let text = walk::read_within(&sources.root.join(file), walk::MAX_DATA_BYTES).ok()?;
        find(&text).map(|(sign, line)| Sighting { file: file.clone(), line: line as u32, sign: sign.into() })
    })
}

fn export(sources: &Sources, path: &str) -> Option<Unread> {
    let mut kinds: Vec<_> = EXPORTS.iter().filter(|export| has_extension(path, export.extensions)).collect();
    let holds = |text: &str, parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let head = kinds.first().map(|_| walk::head(&sources.root.join(path)))?;
    kinds.retain(|export| holds(&head, export.heads));
    let text = kinds.first().and_then(|_| walk::read_within(&sources.root.join(path), walk::MAX_DATA_BYTES).ok())?;
    let export = kinds.into_iter().find(|export| holds(&text, export.marks) && holds(&text, export.models))?;
    Some(Unread { file: path.into(), reason: format!("{} that calls a model", export.name), matters: true })
}
