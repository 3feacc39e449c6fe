//! Resolves imports against the listed files, as the project's own tools would once it was installed and built.

use std::ops::Range;

use aho_corasick::AhoCorasick;
use program::Language;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

use super::{File, Sources, folder_of, folders_above, is_within, join, name_of};

const SCRIPT_ENDINGS: [&str; 8] = [".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs"];
const BUILD_FOLDERS: [&str; 5] = ["dist/", "build/", "lib/", "out/", "esm/"];

/// Maps specifiers that match `pattern`, where `*` is any text, to paths in the tree.
struct Alias {
    /// The folder in which it applies.
    folder: String,
    pattern: String,
    targets: Vec<String>,
}

#[derive(Default)]
pub(super) struct Packages {
    roots: FxHashSet<String>,
    /// For each source file, the number of the project that it belongs to, or 0 if it may have to do with any.
    pub(super) projects: Vec<usize>,
    /// For each project, the passages of the index from its first file to its last.
    spans: FxHashMap<usize, Range<usize>>,
    /// Most specific first.
    aliases: Vec<Alias>,
    /// Their numbers, by folder and then by the first part of the pattern.
    aliases_in: FxHashMap<String, FxHashMap<String, Vec<usize>>>,
    /// The folders from which each top-level Python name can be imported.
    python_roots: FxHashMap<String, Vec<String>>,
}

/// The `@scope` of `@scope/name`, or `*` if it may be anything.
fn first_part(pattern: &str) -> &str {
    pattern.split('/').next().filter(|part| !part.contains('*')).unwrap_or("*")
}

/// Every string in a manifest field, whatever conditions it is nested under.
pub(super) fn strings(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(strings).collect(),
        Value::Object(fields) => fields.values().flat_map(strings).collect(),
        _ => Vec::new(),
    }
}

impl Packages {
    pub(super) fn read(sources: &Sources) -> Self {
        let (mut packages, mut manifests) = (Self::default(), Vec::new());
        for path in &sources.documents {
            let (folder, name) = (folder_of(path), name_of(path));
            if matches!(name, "package.json" | "pyproject.toml" | "setup.cfg" | "deno.json") {
                packages.roots.insert(folder.into());
                manifests.push(path.as_str());
            }
            if name == "package.json" {
                sources.json(path).into_iter().for_each(|manifest| packages.add_manifest(folder, &manifest));
            } else if (name.starts_with("tsconfig") || name.starts_with("jsconfig")) && name.ends_with(".json") {
                packages.add_compiler_paths(sources, folder, path, 0);
            }
        }
        packages.projects = projects(sources, manifests);
        for (file, &project) in sources.files.iter().zip(&packages.projects) {
            packages.spans.entry(project).or_insert(file.passages.clone()).end = file.passages.end;
        }
        packages.aliases.sort_by_key(|alias| (alias.pattern == "*", usize::MAX - alias.folder.len()));
        for (number, alias) in packages.aliases.iter().enumerate() {
            let in_folder = packages.aliases_in.entry(alias.folder.clone()).or_default();
            in_folder.entry(first_part(&alias.pattern).into()).or_default().push(number);
        }
        sources.files.iter().filter(|file| file.language == Language::Python).for_each(|file| {
            packages.add_python_roots(sources, &file.path);
        });
        packages
    }

    fn alias<'t>(&mut self, folder: &str, pattern: String, base: &str, targets: impl IntoIterator<Item = &'t str>) {
        let targets = targets.into_iter().map(|target| join(base, target)).collect();
        self.aliases.push(Alias { folder: folder.into(), pattern, targets });
    }

    fn add_manifest(&mut self, folder: &str, manifest: &Value) {
        for (pattern, targets) in manifest["imports"].as_object().into_iter().flatten() {
            self.alias(folder, pattern.clone(), folder, strings(targets));
        }
        let Some(name) = manifest["name"].as_str() else { return };
        let subpaths = manifest["exports"].as_object().into_iter().flatten().filter(|(key, _)| key.starts_with('.'));
        for (subpath, targets) in subpaths {
            self.alias("", format!("{name}{}", &subpath[1..]), folder, strings(targets));
        }
        let entries = ["source", "module", "main", "exports"].into_iter().flat_map(|field| strings(&manifest[field]));
        self.alias("", name.into(), folder, entries.chain(["src", "."]));
        self.alias("", format!("{name}/*"), folder, ["*", "src/*"]);
    }

    fn add_compiler_paths(&mut self, sources: &Sources, folder: &str, path: &str, depth: u8) {
        let Some(config) = sources.json(path) else { return };
        let options = &config["compilerOptions"];
        let base = join(folder_of(path), options["baseUrl"].as_str().unwrap_or("."));
        for (pattern, targets) in options["paths"].as_object().into_iter().flatten() {
            self.alias(folder, pattern.clone(), &base, strings(targets));
        }
        if options["baseUrl"].is_string() {
            self.alias(folder, "*".into(), &base, ["*"]);
        }
        for parent in strings(&config["extends"]).into_iter().filter(|_| depth < 4) {
            let parent = join(folder_of(path), parent.trim_end_matches(".json")) + ".json";
            if sources.documents.binary_search(&parent).is_ok() {
                self.add_compiler_paths(sources, folder, &parent, depth + 1);
            }
        }
    }

    /// Any folder that is not itself a package may be on the import path, and so is that of a script.
    fn add_python_roots(&mut self, sources: &Sources, path: &str) {
        let mut inner = path.trim_end_matches(".py");
        while !inner.is_empty() {
            let folder = folder_of(inner);
            let has = |name: &str| sources.number(&format!("{folder}/{name}.py"));
            let is_a_script = |file| sources.holds(file, "__main__") && !sources.holds(file, "from .");
            if folder.is_empty() || has("__init__").is_none() || has("main").is_some_and(is_a_script) {
                let roots = self.python_roots.entry(name_of(inner).into()).or_default();
                if !roots.iter().any(|root| root == folder) {
                    roots.push(folder.into());
                }
            }
            inner = folder;
        }
    }

    pub(super) fn root_of(&self, path: &str) -> &str {
        folders_above(path).find_map(|folder| self.roots.get(folder)).map_or("", String::as_str)
    }

    /// The passages among which lie all the files that are near a project's, or none if they may lie anywhere.
    pub(super) fn span_near(&self, project: usize) -> Option<Range<usize>> {
        let own = self.spans.get(&project).filter(|_| project != 0)?;
        let shared = self.spans.get(&0).unwrap_or(own);
        Some(own.start.min(shared.start)..own.end.max(shared.end))
    }

    pub(super) fn resolve(&self, sources: &Sources, from: &File, specifier: &str) -> Option<u32> {
        match from.language {
            Language::Python => self.resolve_python(sources, &from.path, specifier),
            _ => self.resolve_script(sources, &from.path, specifier),
        }
    }

    fn resolve_script(&self, sources: &Sources, from: &str, specifier: &str) -> Option<u32> {
        if specifier.starts_with('.') {
            return script(sources, &join(folder_of(from), specifier));
        }
        let tables = folders_above(from).filter_map(|folder| self.aliases_in.get(folder));
        let lists = tables.flat_map(|table| [first_part(specifier), "*"].map(|part| table.get(part))).flatten();
        let mut numbers: Vec<usize> = lists.flatten().copied().collect();
        numbers.sort_unstable();
        let mut aliased = numbers.into_iter().map(|number| &self.aliases[number]).filter_map(|alias| {
            let rest = match alias.pattern.split_once('*') {
                Some((before, after)) => specifier.strip_prefix(before)?.strip_suffix(after)?,
                None => (alias.pattern == specifier).then_some("")?,
            };
            alias.targets.iter().find_map(|target| source_of_built(sources, &target.replace('*', rest)))
        });
        // Two projects may each have a package of one name.
        let is_near = |&file: &u32| sources.number(from).is_some_and(|from| sources.are_near(from, file));
        let nearest = aliased.next().map(|first| [first].into_iter().chain(aliased).find(is_near).unwrap_or(first));
        // Bundlers and frameworks define these in files that only they can read.
        nearest.or_else(|| {
            let rest = ["@/", "~/", "$"].iter().find_map(|prefix| specifier.strip_prefix(prefix))?;
            ["src", "app", "."].iter().find_map(|top| script(sources, &join(&join(self.root_of(from), top), rest)))
        })
    }

    fn resolve_python(&self, sources: &Sources, from: &str, specifier: &str) -> Option<u32> {
        let dotted = specifier.trim_start_matches('.');
        let module = |root: &str| {
            let stem = join(root, &dotted.replace('.', "/"));
            sources.number(&join(&stem, "__init__.py")).or_else(|| sources.number(&format!("{stem}.py")))
        };
        if let Some(levels) = (specifier.len() - dotted.len()).checked_sub(1) {
            return module(&join(folder_of(from), &"../".repeat(levels)));
        }
        let roots = self.python_roots.get(dotted.split('.').next()?)?;
        let visible = |root: &&String| is_within(from, root) || name_of(root) == "src" || self.roots.contains(*root);
        let mut roots: Vec<&String> = roots.iter().filter(visible).collect();
        roots.sort_by_key(|root| (!is_within(from, root), usize::MAX - root.len()));
        roots.into_iter().filter_map(|root| module(root)).find(|&found| sources.file(found).path != from)
    }
}

/// A project is an outermost package that neither depends on another such, nor is depended on.
fn projects(sources: &Sources, manifests: Vec<&str>) -> Vec<usize> {
    let folders: FxHashSet<_> = manifests.iter().map(|path| folder_of(path)).collect();
    let outermost = |path| folders_above(path).filter(|it| folders.contains(it)).last();
    let tops: Vec<_> = manifests.into_iter().filter(|&path| outermost(path) == Some(folder_of(path))).collect();
    let texts: Vec<_> = tops.iter().map(|path| sources.text(path).unwrap_or_default()).collect();
    let name = |text: &str| {
        let line = text.lines().find(|line| line.trim_start_matches([' ', '\t', '{', '"']).starts_with("name"))?;
        line.split(['"', '\'']).rfind(|part| part.contains(char::is_alphabetic)).map(String::from)
    };
    let names: Vec<_> = texts.iter().map(|text| name(text)).collect();
    let named = || tops.iter().zip(&names).filter_map(|(top, name)| Some((folder_of(top), name.as_deref()?)));
    let own: FxHashSet<_> = named().collect();
    let distinct = Vec::from_iter(named().map(|(_, name)| name).collect::<FxHashSet<_>>());
    let Ok(finder) = AhoCorasick::new(&distinct) else { return vec![0; sources.files.len()] };
    let mut numbers: FxHashMap<_, _> = tops.iter().map(|path| folder_of(path)).zip(1..).collect();
    let mut needed = FxHashSet::default();
    for (folder, text) in tops.iter().map(|top| folder_of(top)).zip(&texts) {
        let mentioned = finder.find_overlapping_iter(text.as_str()).map(|found| distinct[found.pattern().as_usize()]);
        for name in mentioned.filter(|&name| !own.contains(&(folder, name))) {
            needed.insert(name);
            numbers.remove(folder);
        }
    }
    named().filter(|(_, name)| needed.contains(name)).for_each(|(folder, _)| _ = numbers.remove(folder));
    sources.files.iter().map(|file| outermost(&file.path).and_then(|it| numbers.get(it)).map_or(0, |&it| it)).collect()
}

fn script(sources: &Sources, path: &str) -> Option<u32> {
    sources.number(path).or_else(|| {
        let stem = [".d.ts"].iter().chain(&SCRIPT_ENDINGS).find_map(|ending| path.strip_suffix(ending)).unwrap_or(path);
        let with_ending =
            |stem: &str| SCRIPT_ENDINGS.iter().find_map(|ending| sources.number(&format!("{stem}{ending}")));
        with_ending(stem).or_else(|| with_ending(&join(stem, "index")))
    })
}

/// A manifest names build output, which stands for the source that it is built from.
fn source_of_built(sources: &Sources, path: &str) -> Option<u32> {
    script(sources, path).or_else(|| {
        let (before, after) = BUILD_FOLDERS.iter().find_map(|folder| path.rsplit_once(folder))?;
        let before = before.trim_end_matches("dist/");
        script(sources, &format!("{before}src/{after}")).or_else(|| script(sources, &format!("{before}{after}")))
    })
}
