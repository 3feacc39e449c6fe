//! Names the code that may hold an agent, in languages and formats that the audit does not read.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::signs::{self, EXPORTS, LANGUAGES};
use super::{Sources, Unread, folder_of, folders_above, name_of, walk};

/// Code in one language, under one manifest or else in one top folder.
pub(crate) struct Package<'s> {
    language: &'static str,
    #[expect(dead_code, reason = "for launch configuration")]
    pub(crate) folder: &'s str,
    pub(crate) manifest: Option<&'s str>,
    files: Vec<&'s str>,
}

/// Where a sign stands.
pub(crate) struct Sighting<'s> {
    pub(crate) file: &'s str,
    pub(crate) line: u32,
    pub(crate) sign: String,
}

/// One entry for each package or export that shows signs of a model.
pub(crate) fn foreign(sources: &Sources) -> Vec<Unread> {
    let packages = packages(sources).into_iter().filter_map(|package| {
        let Sighting { file, line, sign } = package.model(sources)?;
        let reason = format!("{} is not read, and {file}:{line} names `{sign}`", package.language);
        Some(Unread { file: package.manifest.unwrap_or(file).into(), reason, matters: true })
    });
    packages.chain(sources.documents.iter().filter_map(|path| export(sources, path))).collect()
}

fn has_extension(path: &str, extensions: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| extensions.split(' ').any(|it| it.eq_ignore_ascii_case(ending)))
}

pub(crate) fn packages(sources: &Sources) -> Vec<Package<'_>> {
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
            let package = || Package { language: language.name, folder, manifest, files: Vec::new() };
            packages.entry((folder, language.name)).or_insert_with(package).files.push(path);
        }
    }
    packages.into_values().collect()
}

impl<'s> Package<'s> {
    pub(crate) fn model(&self, sources: &Sources) -> Option<Sighting<'s>> {
        let listed = sighting(sources, self.manifest.as_slice(), signs::in_manifest);
        listed.or_else(|| sighting(sources, &self.files, signs::in_text))
    }

    /// Where it gives a model tools.
    #[expect(dead_code, reason = "for launch configuration")]
    pub(crate) fn agent(&self, sources: &Sources) -> Option<Sighting<'s>> {
        self.model(sources)?;
        let listed = sighting(sources, self.manifest.as_slice(), signs::of_an_agent);
        listed.or_else(|| sighting(sources, &self.files, signs::of_an_agent))
    }
}

fn sighting<'s>(
    sources: &Sources,
    files: &[&'s str],
    find: fn(&str) -> Option<signs::Sign<'_>>,
) -> Option<Sighting<'s>> {
    files.iter().find_map(|&file| {
        let text = walk::read_within(&sources.root.join(file), walk::MAX_DATA_BYTES).ok()?;
        find(&text).map(|(sign, line)| Sighting { file, line: line as u32, sign: sign.into() })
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
