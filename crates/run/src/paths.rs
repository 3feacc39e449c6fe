//! Paths with their symbolic links resolved, as the sandbox needs them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, OnceLock};

use effects::{Disk, World};

/// Resolves as much of a path as exists.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    if is_free_of_links(path) {
        return path.components().collect();
    }
    path.exists().then(|| path.canonicalize().ok()).flatten().unwrap_or_else(|| resolve_folder(path))
}

/// Whether one call shows that there is nothing to resolve. Otherwise each part takes one.
#[cfg(target_os = "linux")]
fn is_free_of_links(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    let is_plain = path.is_absolute() && path.iter().all(|part| part != "..");
    let open = || openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS);
    is_plain && matches!(open(), Ok(_) | Err(rustix::io::Errno::NOENT))
}

#[cfg(not(target_os = "linux"))]
fn is_free_of_links(_: &Path) -> bool {
    false
}

/// Resolves all but the last part, which may itself be a link.
pub(crate) fn resolve_folder(path: &Path) -> PathBuf {
    path.parent().zip(path.file_name()).map_or(path.to_owned(), |(folder, name)| resolve(folder).join(name))
}

/// Resolves many paths that share their folders, with at most one system call for each part.
#[derive(Default)]
pub(crate) struct Resolver<'a>(HashMap<&'a Path, (PathBuf, bool)>);

impl<'a> Resolver<'a> {
    /// Also says whether it exists.
    pub(crate) fn resolve(&mut self, path: &'a Path) -> (PathBuf, bool) {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return (resolve(path), true) };
        if let Some(known) = self.0.get(path) {
            return known.clone();
        }
        let (folder, exists) = self.resolve(folder);
        let real = folder.join(name);
        let found = match exists.then(|| real.symlink_metadata().ok()).flatten() {
            Some(about) if about.is_symlink() => (resolve(&real), true),
            about => (real, about.is_some()),
        };
        self.0.entry(path).or_insert(found).clone()
    }
}

pub(crate) fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| about.is_dir())
}

/// What a path stands for, if its last part may hold `*`.
pub(crate) fn matching(pattern: &Path) -> Vec<PathBuf> {
    let name = pattern.file_name().unwrap_or_default().to_string_lossy();
    if !name.contains('*') {
        return vec![pattern.to_owned()];
    }
    let entries = pattern.parent().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    entries
        .filter(|entry| consent::glob::matches(&name, &entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect()
}

/// The same, if any part may.
pub(crate) fn expand(pattern: &Path) -> Vec<PathBuf> {
    let has_wildcard = |folder: &Path| folder.as_os_str().as_encoded_bytes().contains(&b'*');
    match pattern.parent().filter(|folder| has_wildcard(folder)).zip(pattern.file_name()) {
        Some((folder, name)) => expand(folder).iter().flat_map(|folder| matching(&folder.join(name))).collect(),
        None => matching(pattern),
    }
}

/// An absolute path from the environment.
pub(crate) fn from_variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute())
}

/// The entries of `PATH`.
pub(crate) fn search_path() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or("/usr/bin:/bin".into())).collect()
}

static OWNERS_SEARCH_PATH: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// `PATH` as it was before [`narrow_search_path`]. The program gets this one.
pub(crate) fn owners_search_path() -> Vec<PathBuf> {
    OWNERS_SEARCH_PATH.get().cloned().unwrap_or_else(search_path)
}

/// The supervisor starts git, gh and ssh outside the sandbox, so never from where the program can write. If this
/// fails, the run refuses to start.
pub(crate) fn narrow_search_path() {
    let world = Disk::new(std::env::current_dir().unwrap_or_default());
    let workspace: Vec<_> = world.workspace().map(Path::to_owned).into_iter().collect();
    let owners = OWNERS_SEARCH_PATH.get_or_init(search_path);
    let safe = owners.iter().filter(|folder| is_apart(folder, &workspace)).map(PathBuf::as_path);
    if let Ok(path) = std::env::join_paths(safe.chain([Path::new("/usr/bin")])) {
        let _ = sandbox::set_search_path(&path);
    }
}

pub(crate) fn is_apart(folder: &Path, writable: &[PathBuf]) -> bool {
    let real = resolve(folder);
    folder.is_absolute() && !writable.iter().any(|root| folder.starts_with(root) || real.starts_with(root))
}

pub(crate) fn find_program(name: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
    folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Where a path that is usually under the home folder is, given the variables that move it.
pub(crate) fn in_home(home: &Path, relative: &str) -> PathBuf {
    static MOVED: LazyLock<Vec<(&str, PathBuf)>> = LazyLock::new(moved_parts);
    let moved = MOVED
        .iter()
        .find_map(|(usual, place)| Some(place.iter().chain(Path::new(relative).strip_prefix(usual).ok()?).collect()));
    moved.unwrap_or_else(|| home.join(relative))
}

/// Each part of the home folder that a variable has moved, with its place. The more particular come first.
fn moved_parts() -> Vec<(&'static str, PathBuf)> {
    let fixed = [
        (".config", "XDG_CONFIG_HOME"),
        (".local/share", "XDG_DATA_HOME"),
        (".local/state", "XDG_STATE_HOME"),
        (".cache", "XDG_CACHE_HOME"),
        (".cargo", "CARGO_HOME"),
    ];
    let particular = [
        (".config/gh", "GH_CONFIG_DIR"),
        (".docker", "DOCKER_CONFIG"),
        (".gnupg", "GNUPGHOME"),
        (".local/share/pnpm", "PNPM_HOME"),
        (".npmrc", "NPM_CONFIG_USERCONFIG"),
    ];
    let agents = catalog::Agent::all().filter_map(|agent| agent.folders().next().zip(agent.folder_variable()));
    let variables = particular.into_iter().chain(fixed).chain(agents);
    variables.filter_map(|(usual, variable)| Some((usual, from_variable(variable)?))).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    #[test]
    fn links_are_resolved_above_what_does_not_exist() {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        std::fs::create_dir_all(top.join("real/inner")).unwrap();
        symlink("real/inner", top.join("link")).unwrap();
        symlink("nowhere", top.join("broken")).unwrap();
        for (given, real) in [
            ("real/./inner//", "real/inner"),
            ("real/new/file", "real/new/file"),
            ("link", "real/inner"),
            ("link/new/file", "real/inner/new/file"),
            ("link/..", "real"),
            ("real/inner/..", "real"),
            ("broken/file", "broken/file"),
        ] {
            assert_eq!(super::resolve(&top.join(given)).as_os_str(), top.join(real), "{given}");
        }
    }
}
