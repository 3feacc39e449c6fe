//! What the manifests above a source file say of it: its dependencies, their versions, and who may import it.

use std::cell::OnceCell;

use program::Language;
use rustc_hash::FxHashMap;
use serde_json::Value;

use super::versions::{self, Version};
use super::{Sources, folder_of, folders_above, join, name_of, walk};

const NPM_LOCKS: [&str; 5] = ["pnpm-lock.yaml", "bun.lock", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock"];
const PYTHON_LOCKS: [&str; 4] = ["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"];
const NPM_TABLES: [&str; 4] = ["dependencies", "optionalDependencies", "devDependencies", "peerDependencies"];
const NPM_ENTRIES: [&str; 5] = ["exports", "main", "module", "types", "typings"];

/// By folder. Each is read when it is first asked for.
#[derive(Default)]
pub(super) struct Manifests {
    npm: FxHashMap<String, Folder>,
    python: FxHashMap<String, Folder>,
}

#[derive(Default)]
struct Folder {
    manifests: Vec<String>,
    manifest: OnceCell<Manifest>,
    lockfile: Option<String>,
    lock: OnceCell<String>,
}

#[derive(Default)]
struct Manifest {
    /// Names and ranges, as written.
    dependencies: Vec<(String, String)>,
    is_application: bool,
}

impl Manifests {
    fn list(sources: &Sources) -> Self {
        let mut all = Self::default();
        for path in sources.documents.iter().chain(sources.files.iter().map(|file| &file.path)) {
            let name = name_of(path);
            let is_requirements = name.contains("requirements") && (name.ends_with(".txt") || name.ends_with(".in"));
            let is_python = is_requirements || matches!(name, "pyproject.toml" | "Pipfile" | "setup.py" | "setup.cfg");
            let is_lock = NPM_LOCKS.contains(&name) || PYTHON_LOCKS.contains(&name);
            if is_python || is_lock || name == "package.json" {
                let folders = if is_python || PYTHON_LOCKS.contains(&name) { &mut all.python } else { &mut all.npm };
                let folder = folders.entry(folder_of(path).into()).or_default();
                if is_lock { folder.lockfile = Some(path.clone()) } else { folder.manifests.push(path.clone()) }
            }
        }
        all
    }
}

impl Sources {
    /// The major and minor version of a package, by the nearest lockfile or manifest. None, if it is not pinned.
    pub(crate) fn major_version(&self, file: u32, package: &str) -> Option<Version> {
        let is_python = self.file(file).language == Language::Python;
        let package = if is_python { versions::python_name(package) } else { package.into() };
        let declared = self.manifests_above(file).flat_map(|it| &it.dependencies).filter(|it| it.0 == package);
        let pinned = declared.into_iter().find_map(|(_, range)| match range.strip_prefix("catalog:") {
            Some(catalog) => versions::pinned_by(&self.in_catalog(file, catalog, &package)?),
            None => versions::pinned_by(range),
        });
        let lock = self.folders_of(file).find_map(|folder| {
            let path = self.root.join(folder.lockfile.as_ref()?);
            Some(folder.lock.get_or_init(|| walk::read_within(&path, walk::MAX_DATA_BYTES).unwrap_or_default()))
        });
        // A workspace's lockfile may hold several versions, of which the range picks one.
        let locked = versions::locked(lock.map_or("", String::as_str), &package);
        match pinned {
            Some(least) => locked.into_iter().filter(|it| it.0 == least.0 && *it >= least).min().or(pinned),
            None => locked.into_iter().max(),
        }
    }

    /// Whether its package is seen to publish nothing for others to import.
    pub(crate) fn is_application(&self, file: u32) -> bool {
        self.manifests_above(file).next().is_some_and(|manifest| manifest.is_application)
    }

    /// Those above a file that have a manifest or a lockfile for its language, nearest first.
    fn folders_of(&self, file: u32) -> impl Iterator<Item = &Folder> {
        let (all, file) = (self.manifests.get_or_init(|| Manifests::list(self)), self.file(file));
        let folders = if file.language == Language::Python { &all.python } else { &all.npm };
        folders_above(&file.path).filter_map(|folder| folders.get(folder))
    }

    fn manifests_above(&self, file: u32) -> impl Iterator<Item = &Manifest> {
        self.folders_of(file).filter_map(|folder| {
            let first = folder.manifests.first()?;
            let read =
                || if name_of(first) == "package.json" { npm(self, first) } else { python(self, &folder.manifests) };
            Some(folder.manifest.get_or_init(read))
        })
    }

    /// pnpm keeps its catalogs in a file of their own, and Bun in the top manifest.
    fn in_catalog(&self, file: u32, catalog: &str, package: &str) -> Option<String> {
        let keys = match catalog {
            "" | "default" => vec!["catalog", package],
            name => vec!["catalogs", name, package],
        };
        folders_above(&self.file(file).path).find_map(|folder| {
            let listed = |name| Some(join(folder, name)).filter(|path| self.documents.binary_search(path).is_ok());
            let of_pnpm = || yaml_value(&self.text(&listed("pnpm-workspace.yaml")?).ok()?, &keys);
            of_pnpm().or_else(|| {
                let manifest = self.json(&listed("package.json")?)?;
                let range = |top| keys.iter().fold(top, |table: &Value, key| &table[key]).as_str();
                range(&manifest["workspaces"]).or(range(&manifest)).map(String::from)
            })
        })
    }
}

/// The scalar under these keys.
fn yaml_value(text: &str, keys: &[&str]) -> Option<String> {
    use saphyr_parser::{Event, Parser};
    // For each open collection, the key whose value is being read.
    let mut open: Vec<Option<String>> = Vec::new();
    for (event, _) in Parser::new_from_str(text).map_while(Result::ok) {
        match event {
            Event::MappingStart(..) | Event::SequenceStart(..) => {
                open.push(None);
                continue;
            }
            Event::Scalar(key, ..) if open.last()?.is_none() => {
                *open.last_mut()? = Some(key.into());
                continue;
            }
            Event::Scalar(value, ..) if open.iter().flatten().eq(keys) => return Some(value.into()),
            Event::MappingEnd | Event::SequenceEnd => drop(open.pop()),
            _ => {}
        }
        open.last_mut().map(Option::take);
    }
    None
}

fn npm(sources: &Sources, path: &str) -> Manifest {
    let Some(manifest) = sources.json(path) else { return Manifest::default() };
    let entries = NPM_TABLES.iter().filter_map(|table| manifest[table].as_object()).flatten();
    // Bundlers' output holds a manifest that only sets the type of its modules.
    let is_described = manifest.as_object().is_some_and(|fields| fields.keys().any(|key| key != "type"));
    let publishes = NPM_ENTRIES.iter().any(|field| !manifest[field].is_null());
    Manifest {
        dependencies: entries.map(|(name, range)| (name.clone(), range.as_str().unwrap_or_default().into())).collect(),
        is_application: manifest["private"] == true || (is_described && !publishes),
    }
}

fn python(sources: &Sources, paths: &[String]) -> Manifest {
    let (mut dependencies, mut is_built, mut is_private) = (Vec::new(), false, false);
    for path in paths {
        let text = sources.text(path).unwrap_or_default();
        match name_of(path) {
            "pyproject.toml" | "Pipfile" => {
                let settings: Option<Value> = toml::from_str(&text).ok();
                is_built |= settings.as_ref().is_none_or(|it| it["build-system"].is_object());
                let settings = settings.unwrap_or_default();
                let (project, poetry) = (&settings["project"], &settings["tool"]["poetry"]);
                is_private |= settings["tool"]["uv"]["package"] == false
                    || poetry["package-mode"] == false
                    || text.contains("Private ::");
                let lists =
                    [&project["dependencies"], &project["optional-dependencies"], &settings["dependency-groups"]];
                dependencies.extend(lists.into_iter().flat_map(super::packages::strings).filter_map(requirement));
                let tables = [&poetry["dependencies"], &settings["packages"]].map(Value::as_object);
                dependencies.extend(tables.into_iter().flatten().flatten().map(|(name, range)| {
                    let range = range.as_str().or(range["version"].as_str()).unwrap_or_default();
                    (versions::python_name(name), range.into())
                }));
            }
            "setup.py" => {
                is_built = true;
                let list = text.split("install_requires").nth(1).and_then(|rest| rest.split("],").next());
                dependencies.extend(list.unwrap_or("").split(['"', '\'']).skip(1).step_by(2).filter_map(requirement));
            }
            "setup.cfg" => is_built |= text.contains("[metadata]"),
            _ => dependencies.extend(text.lines().filter_map(requirement)),
        }
    }
    dependencies.retain(|(name, _)| name != "python");
    let is_described = !dependencies.is_empty();
    Manifest { dependencies, is_application: is_private || (is_described && !is_built) }
}

/// The name and range in `name[extra]>=1.2; marker # comment`.
fn requirement(line: &str) -> Option<(String, String)> {
    let line = line.split([';', '#', '\\']).next()?.trim();
    let (name, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric() && !"-_.".contains(c)).unwrap_or(line.len()));
    let is_a_name = name.starts_with(char::is_alphanumeric) && !rest.starts_with(['+', ':']);
    is_a_name.then(|| (versions::python_name(name), rest.rsplit(']').next().unwrap_or(rest).into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The source file is `app/main.ts`, or `app/main.py` if there is no `package.json`.
    fn with<T>(files: &[(&str, &str)], ask: impl Fn(&Sources, u32) -> T) -> T {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("app")).unwrap();
        let main = if files.iter().any(|it| it.0.ends_with("package.json")) { "app/main.ts" } else { "app/main.py" };
        for (path, text) in files.iter().chain(&[(main, "")]) {
            std::fs::write(folder.path().join(path), text).unwrap();
        }
        let sources = Sources::load(folder.path(), &[]).unwrap();
        ask(&sources, sources.number(main).unwrap())
    }

    #[test]
    fn an_npm_version_comes_from_the_lockfile_within_the_range() {
        let version = |range: &str, other: (&str, &str)| {
            let manifest = format!(r#"{{"dependencies": {{"ai": "{range}"}}}}"#);
            with(&[("app/package.json", &manifest), other], |sources, file| sources.major_version(file, "ai"))
        };
        let none = ("README", "");
        assert_eq!(version("^6.1.2", none), Some((6, 1)));
        assert_eq!(version("7.x", none), Some((7, 0)));
        assert_eq!(version("latest", none), None);
        assert_eq!(version(">=5", none), None);
        assert_eq!(version("^5 || ^6", none), None);
        for lock in [
            (
                "package-lock.json",
                r#"{"node_modules/openai": {"version": "6.1.0"}, "node_modules/ai": {"version": "6.4.1"}}"#,
            ),
            ("pnpm-lock.yaml", "packages:\n  '@x/ai@6.2.0':\n  ai@5.0.1:\n  ai@6.4.1(zod@4.1.0):\n"),
            ("yarn.lock", "\nai@^5.0.0:\n  version \"5.9.0\"\n\n\"ai@npm:^6.0.0\":\n  version: 6.4.1\n"),
            ("bun.lock", r#""ai": ["ai@6.4.1", ""], "x/ai": ["ai@4.3.0", ""]"#),
        ] {
            assert_eq!([version("^6.0.0", lock), version("*", lock)], [Some((6, 4)); 2], "{}", lock.0);
        }
        let catalogs =
            ("pnpm-workspace.yaml", "packages: [app]\ncatalog:\n  ai: ^6.2.0\ncatalogs:\n  next: {ai: 7.1.0}\n");
        assert_eq!([version("catalog:", catalogs), version("catalog:next", catalogs)], [Some((6, 2)), Some((7, 1))]);
        assert_eq!(
            version("catalog:", ("package.json", r#"{"workspaces": {"catalog": {"ai": "5.3.0"}}}"#)),
            Some((5, 3))
        );
    }

    #[test]
    fn a_python_version_comes_from_any_of_its_manifests() {
        let open = ("pyproject.toml", "[project]\ndependencies = [\"pydantic-ai>=0.2\"]");
        for (files, version) in [
            (
                &[("requirements.txt", "-r base.txt\r\nPydantic_AI[mcp]==1.4.0 ; python_version>'3' # 2\r\n")][..],
                Some((1, 4)),
            ),
            (&[("pyproject.toml", "[project]\ndependencies = [\"pydantic-ai (<2,>=1.4)\"]")], Some((1, 4))),
            (&[("pyproject.toml", "[tool.poetry.dependencies]\npydantic-ai = { version = \"^1.4\" }")], Some((1, 4))),
            (&[open, ("uv.lock", "[[package]]\nname = \"pydantic-ai\"\nversion = \"1.4.2\"\n")], Some((1, 4))),
            (&[open], None),
        ] {
            assert_eq!(with(files, |sources, file| sources.major_version(file, "pydantic_ai")), version, "{files:?}");
        }
    }

    #[test]
    fn an_application_publishes_nothing() {
        let built = "[project]\ndependencies = [\"x\"]\n[build-system]\nrequires = []\n";
        for (manifest, expected) in [
            (("package.json", r#"{"name": "a"}"#), true),
            (("package.json", r#"{"private": true, "main": "a.js"}"#), true),
            (("package.json", r#"{"exports": "./a.js"}"#), false),
            (("package.json", "{"), false),
            (("requirements.txt", "x\n"), true),
            (("pyproject.toml", built), false),
            (("pyproject.toml", &format!("{built}[tool.uv]\npackage = false")), true),
            (("pyproject.toml", "[tool.ruff]\n"), false),
            (("README", ""), false),
        ] {
            assert_eq!(with(&[manifest], Sources::is_application), expected, "{manifest:?}");
        }
    }
}
