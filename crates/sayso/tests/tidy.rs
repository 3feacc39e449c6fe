//! The boundaries that docs/architecture.md draws, checked against the source.

#![allow(clippy::unwrap_used, clippy::panic)]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each crate, and those that it must not use though they stand above it.
const APART: [(&str, &[&str]); 7] = [
    ("effects", &["ledger", "gate"]),
    ("hook", &["proxy", "mcp", "server"]),
    ("proxy", &["ledger", "gate", "sandbox", "hook", "mcp"]),
    ("mcp", &["ledger", "hook", "proxy", "server"]),
    ("server", &["hook", "proxy", "mcp", "run"]),
    ("sandbox", &["consent", "ledger", "gate"]),
    ("audit", &["ledger", "gate"]),
];

/// Text that may stand only in these crates.
const CONFINED: [(&str, &[&str]); 6] = [
    ("(|book", &["gate", "owner", "notify"]),
    ("Book<", &["ledger", "gate", "owner", "notify"]),
    ("decide(&Facts", &["gate"]),
    ("Command::new(\"git\")", &["plumbing"]),
    ("default_provider()", &["plumbing"]),
    ("unsafe {", &["sandbox"]),
];

/// Folders whose modules follow a grammar, in which expressions and statements hold each other.
const TANGLED: &[&str] = &["program/src/python", "program/src/typescript"];

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect()
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap().to_str().unwrap().to_owned()
}

fn crates() -> Vec<PathBuf> {
    entries(&repository().join("crates"))
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.is_dir() {
        true => entries(path).iter().flat_map(|entry| sources(entry)).collect(),
        false => path.extension().filter(|kind| *kind == "rs").map(|_| path.to_owned()).into_iter().collect(),
    }
}

/// Without its comments and its tests.
fn code(file: &Path) -> String {
    let text = fs::read_to_string(file).unwrap();
    let lines = text.lines().take_while(|line| *line != "#[cfg(test)]");
    lines.filter(|line| !line.trim_start().starts_with("//")).collect::<Vec<_>>().join("\n")
}

#[test]
fn each_crate_uses_only_those_above_it_in_the_map() {
    let page = fs::read_to_string(repository().join("docs/architecture.md")).unwrap();
    let table = page.split("## Crates").nth(1).unwrap().lines().skip_while(|line| !line.starts_with("| `"));
    let order: Vec<_> = table.map_while(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    for folder in crates() {
        let user = name(&folder);
        let place = order.iter().position(|listed| *listed == user).unwrap_or_else(|| panic!("{user} is not listed"));
        let manifest = fs::read_to_string(folder.join("Cargo.toml")).unwrap();
        let apart = APART.iter().filter(|(of, _)| *of == user).flat_map(|(_, others)| *others);
        for other in order[place + 1..].iter().chain(apart) {
            let is_used =
                manifest.contains(&format!("\n{other}.workspace")) || manifest.contains(&format!("../{other}\""));
            assert!(!is_used, "{user} uses {other}");
        }
    }
}

#[test]
fn each_file_says_its_job_and_keeps_to_its_crates_business() {
    let mut faults = Vec::new();
    for folder in crates() {
        for file in sources(&folder.join("src")) {
            let is_misplaced =
                |(text, homes): &&(&str, &[&str])| !homes.contains(&&*name(&folder)) && code(&file).contains(text);
            faults.extend(CONFINED.iter().filter(is_misplaced).map(|(text, _)| format!("{file:?} has {text}")));
            let is_unexplained = !fs::read_to_string(&file).unwrap().starts_with("//!");
            faults.extend(is_unexplained.then(|| format!("{file:?} does not start with its job")));
        }
    }
    assert_eq!(faults, [""; 0]);
}

/// The names that follow `prefix`, wherever a path starts with it. Of `{a::b, c}`, those are `a` and `c`.
fn names_after(code: &str, prefix: &str) -> BTreeSet<String> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let mut names = BTreeSet::new();
    for (at, _) in code.match_indices(prefix).filter(|(at, _)| !code[..*at].ends_with(|c| is_in_name(c) || c == ':')) {
        let rest = &code[at + prefix.len()..];
        let mut depth = 0;
        let group = rest.strip_prefix('{').map_or(vec![rest], |group| {
            let ends_member = |c| {
                depth += i32::from(c == '{') - i32::from(c == '}');
                c == ',' && depth == 0
            };
            group.split(';').next().unwrap().split(ends_member).collect()
        });
        names.extend(
            group.iter().filter_map(|member| member.trim().split(|c| !is_in_name(c)).next()).map(str::to_owned),
        );
    }
    names
}

/// The modules directly in `folder` from which imports lead back to themselves. `path` is the folder's, as in `crate::a::`.
fn in_circles(folder: &Path, path: &str) -> Vec<String> {
    let is_root = |entry: &PathBuf| ["lib", "main", "mod"].contains(&&*name(entry));
    let (roots, modules): (Vec<_>, Vec<_>) = entries(folder).into_iter().partition(is_root);
    let root: String = roots.iter().map(|root| code(root).replace("self::", "")).collect();
    let mut imports = BTreeMap::<String, BTreeSet<String>>::new();
    for (module, file) in modules.iter().flat_map(|module| sources(module).into_iter().map(move |file| (module, file)))
    {
        let depth = file.strip_prefix(folder).unwrap().iter().count() - usize::from(name(&file) == "mod");
        let used = &names_after(&code(&file), path) | &names_after(&code(&file), &"super::".repeat(depth));
        let is_used =
            |other: &String| used.contains(other) || !used.is_disjoint(&names_after(&root, &format!("use {other}::")));
        let others = modules.iter().filter(|other| *other != module).map(|other| name(other));
        imports.entry(name(module)).or_default().extend(others.filter(is_used));
    }
    // What imports nothing that is left, or is imported by nothing that is left, is in no circle.
    let is_end = |imports: &BTreeMap<String, BTreeSet<String>>, module: &String| {
        imports[module].iter().all(|other| !imports.contains_key(other))
            || imports.values().all(|used| !used.contains(module))
    };
    while let Some(end) = imports.keys().find(|module| is_end(&imports, module)).cloned() {
        imports.remove(&end);
    }
    let within =
        |used: &BTreeSet<String>| used.iter().filter(|other| imports.contains_key(*other)).cloned().collect::<Vec<_>>();
    imports.iter().map(|(module, used)| format!("{module} -> {}", within(used).join(" "))).collect()
}

#[test]
fn imports_run_one_way() {
    let mut folders: Vec<_> = crates().iter().map(|folder| (folder.join("src"), "crate::".to_owned())).collect();
    let mut faults = Vec::new();
    while let Some((folder, path)) = folders.pop() {
        let (circles, place) = (in_circles(&folder, &path), folder.strip_prefix(repository().join("crates")).unwrap());
        if !circles.is_empty() && !TANGLED.iter().any(|tangled| place == Path::new(tangled)) {
            faults.push(format!("{}:\n  {}", place.display(), circles.join("\n  ")));
        }
        let inner = entries(&folder).into_iter().filter(|entry| entry.is_dir());
        folders.extend(inner.map(|inner| (inner.clone(), format!("{path}{}::", name(&inner)))));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
