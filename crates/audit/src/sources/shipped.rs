//! Tells what ships from dependencies, build output, tests, fixtures and seed scripts.
//! A name alone settles it only where a tool has reserved that name. Any other says where to look for evidence.

use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Anchors, folder_of, folders_above, is_within, join, name_of, walk};

/// Files that a tool writes at the top of a folder that it fills: environments, caches, coverage and vendoring.
const MARKERS: &str = "pyvenv.cfg CACHEDIR.TAG lcov.info coverage-final.json block-navigation.js .cargo-checksum.json";
const VENDOR_FOLDERS: &str = "vendor vendors vendored _vendor third_party third-party thirdparty";
/// What Go, Composer and pip leave in a folder of copies.
const VENDOR_MARKERS: &str = "modules.txt autoload.php vendor.txt";
const MANIFESTS: &str = "package.json deno.json pyproject.toml setup.py setup.cfg requirements.txt Cargo.toml go.mod";
/// Test runners collect the files that are named so.
const TEST_INFIXES: &str = ".test. .spec. .stories. .e2e. .e2e-spec. .eval. .cy. _test.go _spec.rb";
const RUNNER_SETTINGS: &str = "conftest.py pytest.ini promptfooconfig. playwright.config. cypress.config. \
    vitest.config. vitest.setup. jest.config. jest.setup. .mocharc.";
/// Where runners look by default, beside a manifest.
const TEST_ROOTS: &str = "test tests e2e cypress testdata fixtures";
const TEST_FOLDERS: &str = "test tests testing e2e cypress testdata fixtures test_utils testutils evals";
const RUNNERS: &str = "vitest @jest/globals node:test bun:test mocha ava @playwright/test evalite pytest unittest";
const TEST_OPENERS: [&str; 7] =
    ["test(", "it(", "describe(", "test.describe(", "evalite(", "def test_", "async def test_"];
const DATABASE_FOLDERS: &str = "prisma db database drizzle supabase migrations management";
static FILLS_A_DATABASE: Anchors =
    Anchors::new("insert|INSERT|upsert|createMany|bulk_create|objects.create|add_all|session.add|faker|Faker");
/// Each name that may be held back has one of these in it.
static DOUBTFUL: Anchors = Anchors::new("test|eval|fixtures|seed|e2e|cypress");

fn is_among(name: &str, names: &str) -> bool {
    names.split(' ').any(|it| it == name)
}

/// The listed paths, without those that are shown not to ship.
pub(super) struct Sorted {
    pub(super) shipped: Vec<String>,
    /// What seems to serve tests or seeding, by the name of the folder or module. It ships if what ships uses it.
    pub(super) held: FxHashMap<String, Vec<String>>,
}

struct Listing<'l> {
    root: &'l Path,
    /// Sorted.
    paths: &'l [String],
}

pub(super) fn sort(root: &Path, paths: &[String]) -> Sorted {
    let listing = Listing { root, paths };
    let made: FxHashSet<&str> = paths.iter().filter_map(|path| made_by_a_tool(path)).collect();
    let mut sorted = Sorted { shipped: Vec::new(), held: FxHashMap::default() };
    let mut fates: FxHashMap<&str, Fate<'_>> = FxHashMap::default();
    let mut last = ("", Fate::Ships);
    for path in paths {
        if folder_of(path) != last.0 {
            let folders = Vec::from_iter(folders_above(path)).into_iter().rev().skip(1);
            let fate = folders.fold(Fate::Ships, |outer, folder| match outer {
                _ if made.contains(folder) => Fate::Skipped,
                Fate::Ships => *fates.entry(folder).or_insert_with(|| listing.folder(folder)),
                _ => outer,
            });
            last = (folder_of(path), fate);
        }
        match (last.1, listing.file(path)) {
            (Fate::Skipped, _) | (_, Fate::Skipped) => {}
            (Fate::Held(name), _) | (_, Fate::Held(name)) => {
                sorted.held.entry(name.into()).or_default().push(path.clone());
            }
            _ => sorted.shipped.push(path.clone()),
        }
    }
    sorted
}

#[derive(Clone, Copy)]
enum Fate<'l> {
    Ships,
    Held(&'l str),
    Skipped,
}

/// The folder that this file shows to be a tool's work, or a copy of someone else's.
fn made_by_a_tool(path: &str) -> Option<&str> {
    let (name, folder) = (name_of(path), folder_of(path));
    let is_vendor = |folder| is_among(name_of(folder), VENDOR_FOLDERS);
    match name {
        "RECORD" if folder.ends_with(".dist-info") => Some(folder_of(folder)),
        "history" if name_of(folder) == "conda-meta" => Some(folder_of(folder)),
        _ if name.starts_with("coverage_html") || is_among(name, MARKERS) => Some(folder),
        _ if is_vendor(folder) && is_among(name, VENDOR_MARKERS) => Some(folder),
        _ if name.starts_with("LICEN") || name.starts_with("COPYING") || is_among(name, MANIFESTS) => {
            let is_a_copy = folders_above(folder).any(is_vendor) || (is_vendor(folder) && !is_among(name, MANIFESTS));
            is_a_copy.then_some(folder)
        }
        _ => None,
    }
}

/// What a test that pytest collects by its name would be testing.
fn python_subject(name: &str) -> Option<&str> {
    let stem = name.strip_suffix(".py")?;
    stem.strip_prefix("test_").or_else(|| stem.strip_suffix("_test"))
}

fn script_subject(name: &str) -> Option<&str> {
    let may_be = name.bytes().filter(|byte| matches!(byte, b'.' | b'_')).nth(1).is_some();
    TEST_INFIXES.split(' ').take_while(|_| may_be).find_map(|infix| Some(name.split_once(infix)?.0))
}

fn configures_a_runner(name: &str) -> bool {
    RUNNER_SETTINGS.split(' ').any(|start| name.starts_with(start))
}

impl<'l> Listing<'l> {
    fn starting(&self, start: String) -> impl Iterator<Item = &'l str> + use<'l> {
        let rest = &self.paths[self.paths.partition_point(|path| *path < start)..];
        rest.iter().map(String::as_str).take_while(move |path| path.starts_with(&start))
    }

    fn has(&self, folder: &str, names: &str) -> bool {
        names.split(' ').any(|name| self.paths.binary_search(&join(folder, name)).is_ok())
    }

    fn says(&self, folder: &str, name: &str, fits: impl Fn(&str) -> bool) -> bool {
        self.has(folder, name) && walk::read(&self.root.join(folder).join(name)).is_ok_and(|text| fits(&text))
    }

    fn folder(&self, folder: &'l str) -> Fate<'l> {
        let (name, parent) = (name_of(folder).to_ascii_lowercase(), folder_of(folder));
        let name = name.as_str();
        let sounds_like_tests = is_among(name, TEST_FOLDERS)
            || name.starts_with("test-")
            || name.strip_suffix("tests").is_some_and(|rest| rest.ends_with(['-', '_']));
        let is_at_a_top = || parent.is_empty() || self.has(parent, MANIFESTS);
        let is_a_test_root = || is_among(name, TEST_ROOTS) && is_at_a_top();
        // Maven and Gradle keep `src/test` beside `src/main`.
        let is_beside_main = || name == "test" && self.starting(join(parent, "main") + "/").next().is_some();
        if name == "__tests__" || self.is_built(parent, name) || is_beside_main() {
            Fate::Skipped
        } else if !sounds_like_tests {
            Fate::Ships
        } else if is_among(name, "test tests") && (is_at_a_top() || self.holds_tests(folder)) {
            Fate::Skipped
        } else if is_a_test_root() || self.holds_tests(folder) || self.may_serve_tests(folder) {
            Fate::Held(name_of(folder))
        } else {
            Fate::Ships
        }
    }

    /// Whether the manifest beside a folder has it built.
    fn is_built(&self, parent: &str, name: &str) -> bool {
        let is_output = |settings: &str| {
            let values = settings.split("\"outDir\"").skip(1).filter_map(|rest| rest.split('"').nth(1));
            values.map(|value| join("", value)).any(|value| value == name)
        };
        let builds = |manifest: &str| manifest.contains("\"build") || manifest.contains("\"prepare\"");
        let is_python = || self.has(parent, "setup.py pyproject.toml");
        let has_sources = || {
            let mut files = self.starting(join(parent, name) + "/");
            files.any(|path| path.ends_with(".ts") && !path.ends_with(".d.ts"))
        };
        match name {
            "dist" if is_python() || self.says(parent, "package.json", builds) => true,
            "build" if is_python() => self.starting(join(parent, "build/lib")).next().is_some(),
            "dist" | "build" | "out" | "lib" => self.says(parent, "tsconfig.json", is_output) && !has_sources(),
            _ => false,
        }
    }

    /// A test that stands beside what it tests says nothing of the folder.
    fn holds_tests(&self, folder: &str) -> bool {
        self.starting(format!("{folder}/")).any(|path| {
            let name = name_of(path);
            let stands_alone = |subject| {
                let mut namesakes = self.starting(join(folder_of(path), subject) + ".");
                !namesakes.any(|other| script_subject(name_of(other)).is_none())
            };
            configures_a_runner(name) || script_subject(name).or(python_subject(name)).is_some_and(stands_alone)
        })
    }

    /// Helpers need tests to serve. A framework's routes are used with no import.
    fn may_serve_tests(&self, folder: &str) -> bool {
        let package = folders_above(folder).find(|above| self.has(above, MANIFESTS)).unwrap_or_default();
        let is_routed = folder[package.len()..].split('/').any(|part| is_among(part, "app pages routes api"));
        let is_test = |path: &str| {
            let name = name_of(path);
            configures_a_runner(name) || script_subject(name).or(python_subject(name)).is_some()
        };
        let holds_data = is_among(name_of(folder), "fixtures testdata");
        let mut others = self.starting(package.into()).filter(|it| is_within(it, package) && !is_within(it, folder));
        (holds_data || !is_routed) && others.any(is_test)
    }

    fn file(&self, path: &'l str) -> Fate<'l> {
        let (name, folder) = (name_of(path), folder_of(path));
        let stem = name.split('.').next().unwrap_or(name);
        if folder.ends_with(".github/workflows") {
            Fate::Ships
        } else if script_subject(name).is_some() || name.ends_with(".d.ts") || configures_a_runner(name) {
            Fate::Skipped
        } else if python_subject(name).is_some() || name.ends_with("_test.sh") || self.is_a_seed_script(path, stem) {
            Fate::Held(stem)
        } else {
            Fate::Ships
        }
    }

    fn is_a_seed_script(&self, path: &str, stem: &str) -> bool {
        let (name, folder) = (name_of(path), folder_of(path));
        let sounds_so = stem.split(['-', '_']).next() == Some("seed") || is_among(name_of(folder), "seeds seeders");
        let is_declared = |above| {
            let has_a_seed_key = |before: &str| before.rsplit('"').nth(2).is_some_and(|key| key.contains("seed"));
            self.says(above, "package.json", |text| text.match_indices(name).any(|(at, _)| has_a_seed_key(&text[..at])))
        };
        let is_with_a_database = |above| is_among(name_of(above), DATABASE_FOLDERS);
        sounds_so
            && (folders_above(path).take(2).any(is_with_a_database)
                || folders_above(path).any(is_declared)
                || self.says(folder, name, |text| FILLS_A_DATABASE.any_in(text)))
    }
}

/// What a file's text shows of what ships.
pub(super) enum Shown<'t> {
    /// It imports a test runner and defines tests.
    Test,
    /// The folders and modules that it imports, among them any that may be held back.
    Uses(Vec<&'t str>),
}

pub(super) fn shown_by(text: &str) -> Shown<'_> {
    let (mut names, mut read) = (Vec::new(), 0);
    for end in DOUBTFUL.ends_in(text) {
        if end <= read {
            continue;
        }
        let start = memchr::memrchr(b'\n', &text.as_bytes()[..end]).map_or(0, |at| at + 1);
        read = memchr::memchr(b'\n', &text.as_bytes()[end..]).map_or(text.len(), |at| end + at);
        let Some(imported) = imported_by(&text[start..read]) else { continue };
        let is_runner = imported.split(' ').next().is_some_and(|first| is_among(first.trim_end(), RUNNERS));
        if is_runner && is_code_at(text, start) && defines_tests(text) {
            return Shown::Test;
        }
        names.extend(words(imported).filter(|_| !is_runner));
    }
    Shown::Uses(names)
}

/// The names in the paths of a schedule or a unit, which starts only what ships.
pub(super) fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-')
}

pub(super) fn starts_programs(path: &str) -> bool {
    let name = name_of(path);
    name.contains("cron") || name.ends_with(".service") || name.ends_with(".plist") || name == "Procfile"
}

/// A script's quoted specifier, or all that follows Python's `import` or `from`.
fn imported_by(line: &str) -> Option<&str> {
    let line = line.trim_start();
    let mut quoted = line.split(['"', '\'']);
    let (before, inside) = (quoted.next()?.trim_end(), quoted.next());
    match inside {
        Some(_) => inside.filter(|_| ["from", "import", "import(", "require("].iter().any(|it| before.ends_with(it))),
        None => line.strip_prefix("from ").or_else(|| line.strip_prefix("import ")),
    }
}

/// False inside a long string, such as a prompt that shows a model how to write tests.
fn is_code_at(text: &str, at: usize) -> bool {
    ["`", "\"\"\"", "'''"].iter().all(|quote| text[..at].matches(quote).count().is_multiple_of(2))
}

fn defines_tests(text: &str) -> bool {
    TEST_OPENERS.iter().any(|opener| {
        let starts_a_line = |at| text[..at].trim_end_matches([' ', '\t']).ends_with('\n');
        text.match_indices(opener).any(|(at, _)| starts_a_line(at) && is_code_at(text, at))
    })
}
