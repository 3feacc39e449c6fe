//! The real machine as a [`World`]. It reads files, git's included, only when asked, and starts no process.

use std::cell::OnceCell;
use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::text::MAX_BYTES;
use crate::{Entry, Remote, Repository, World};

const MAX_INCLUDE_DEPTH: usize = 4;
/// Enough for most files, and to tell that a large one is not text.
const FIRST_READ_BYTES: usize = 4096;
const MAX_UNPACKED_BYTES: u64 = 128 << 20;

#[derive(Clone, Debug)]
pub struct Disk {
    cwd: PathBuf,
    started_in: PathBuf,
    given_home: Option<PathBuf>,
    given_state: Vec<PathBuf>,
    home: OnceCell<Option<PathBuf>>,
    workspace: OnceCell<Option<PathBuf>>,
    state: OnceCell<Vec<PathBuf>>,
    temp: OnceCell<Vec<PathBuf>>,
}

impl Disk {
    /// An agent that started in `cwd` and is still there, with this process's environment.
    pub fn new(cwd: impl AsRef<Path>) -> Self {
        let cwd = real(cwd.as_ref());
        Self {
            started_in: cwd.clone(),
            cwd,
            given_home: std::env::home_dir(),
            given_state: Vec::new(),
            home: OnceCell::new(),
            workspace: OnceCell::new(),
            state: OnceCell::new(),
            temp: OnceCell::new(),
        }
    }

    /// Where the agent started, if it has moved since. The workspace is found from here.
    pub fn started_in(self, folder: impl AsRef<Path>) -> Self {
        Self { started_in: real(folder.as_ref()), workspace: OnceCell::new(), ..self }
    }

    pub fn with_home(self, home: impl Into<PathBuf>) -> Self {
        Self { given_home: Some(home.into()), home: OnceCell::new(), workspace: OnceCell::new(), ..self }
    }

    /// sayso's own folders and files. `$SAYSO_HOME` and the XDG folders are protected without being listed.
    pub fn with_state_paths(self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self { given_state: paths.into_iter().collect(), state: OnceCell::new(), ..self }
    }

    fn read_config(&self, file: &Path, depth: usize, config: &mut Vec<(String, String)>) {
        let mut section = String::new();
        for line in self.text(file).unwrap_or_default().lines() {
            let mut line = line.trim();
            if let Some((header, rest)) = line.strip_prefix('[').and_then(|line| line.split_once(']')) {
                section = match header.split_once(' ') {
                    Some((name, sub)) => format!("{}.{}", name.to_lowercase(), sub.trim().trim_matches('"')),
                    None => header.to_lowercase(),
                };
                line = rest.trim();
            }
            if line.is_empty() || line.starts_with(['#', ';']) {
                continue;
            }
            let (key, value) = line.split_once('=').unwrap_or((line, "true"));
            let (key, value) = (format!("{section}.{}", key.trim().to_lowercase()), config_value(value));
            if key == "include.path" && depth < MAX_INCLUDE_DEPTH {
                let included = match (value.strip_prefix("~/"), self.home()) {
                    (Some(rest), Some(home)) => home.join(rest),
                    _ => file.with_file_name("").join(&value),
                };
                self.read_config(&included, depth + 1, config);
            }
            config.push((key, value));
        }
    }
}

impl World for Disk {
    fn cwd(&self) -> &Path {
        &self.cwd
    }

    fn home(&self) -> Option<&Path> {
        self.home.get_or_init(|| self.given_home.as_deref().map(real)).as_deref()
    }

    fn workspace(&self) -> Option<&Path> {
        let find = || {
            let allowed =
                |folder: &&Path| folder.parent().is_some() && !self.home().is_some_and(|home| home.starts_with(folder));
            let tree = self.started_in.ancestors().take_while(allowed).find(|folder| folder.join(".git").exists());
            tree.or(Some(self.started_in.as_path()).filter(allowed)).map(Path::to_owned)
        };
        self.workspace.get_or_init(find).as_deref()
    }

    fn state_paths(&self) -> &[PathBuf] {
        self.state.get_or_init(|| {
            let folder = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
            let xdg = ["XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME"];
            let xdg = xdg.into_iter().filter_map(folder).map(|base| base.join("sayso"));
            self.given_state.iter().cloned().chain(folder("SAYSO_HOME")).chain(xdg).map(|path| real(&path)).collect()
        })
    }

    fn temp_folders(&self) -> &[PathBuf] {
        self.temp.get_or_init(|| {
            let usual = ["/tmp", "/var/tmp", "/dev/shm", "/private/tmp", "/private/var/tmp", "/private/var/folders"];
            let own = std::env::var_os("TMPDIR").map(PathBuf::from).filter(|path| path.is_absolute());
            let own = own.map(|path| real(&path)).filter(|path| path.parent().is_some());
            own.into_iter().chain(usual.map(PathBuf::from)).collect()
        })
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn variable_names(&self) -> Vec<String> {
        std::env::vars_os().filter_map(|(name, _)| name.into_string().ok()).collect()
    }

    fn text(&self, path: &Path) -> Option<String> {
        // Opening a pipe or a device could block for ever.
        fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let (file, mut bytes) = (fs::File::open(path).ok()?, Vec::with_capacity(FIRST_READ_BYTES));
        let length = (&file).take(FIRST_READ_BYTES as u64).read_to_end(&mut bytes).ok()?;
        if bytes.iter().take(512).any(|byte| *byte == 0) {
            return None;
        }
        if length == FIRST_READ_BYTES {
            file.take(MAX_BYTES as u64).read_to_end(&mut bytes).ok()?;
        }
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    fn packed_text(&self, archive: &Path, name: &str) -> Option<String> {
        fs::metadata(archive).ok().filter(fs::Metadata::is_file)?;
        let unpacked = flate2::read::MultiGzDecoder::new(fs::File::open(archive).ok()?);
        let (mut archive, mut text) = (tar::Archive::new(unpacked.take(MAX_UNPACKED_BYTES)), None);
        // A later entry replaces an earlier one, so all must be seen.
        for entry in archive.entries().ok()? {
            let entry = entry.ok()?;
            if entry.path().ok()?.iter().skip(1).eq([name]) {
                text = Some(std::io::read_to_string(entry.take(MAX_BYTES as u64)).ok()?);
            }
        }
        text.filter(|_| archive.into_inner().limit() > 0)
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        let kind = fs::symlink_metadata(path).ok()?.file_type();
        if kind.is_symlink() {
            return fs::read_link(path).ok().map(Entry::Link);
        }
        Some(if kind.is_dir() { Entry::Folder } else { Entry::File })
    }

    fn names(&self, folder: &Path) -> Vec<String> {
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect()
    }

    fn processes(&self) -> Vec<crate::Process> {
        crate::processes::running()
    }

    fn repository(&self, folder: &Path) -> Option<Repository> {
        let root = folder.ancestors().find(|folder| folder.join(".git").exists())?;
        let mut git_dir = root.join(".git");
        if let Some(pointer) = self.text(&git_dir) {
            git_dir = root.join(pointer.strip_prefix("gitdir:")?.trim());
        }
        let common_dir = self.text(&git_dir.join("commondir")).map_or(git_dir.clone(), |to| git_dir.join(to.trim()));
        let mut config = Vec::new();
        let users = self.home().into_iter().flat_map(|home| [home.join(".config/git/config"), home.join(".gitconfig")]);
        for file in users.chain([common_dir.join("config")]) {
            self.read_config(&file, 0, &mut config);
        }
        let symbolic = |file: PathBuf, prefix: &str| Some(self.text(&file)?.trim().strip_prefix(prefix)?.to_owned());
        let mut repository = Repository {
            root: root.to_owned(),
            common_dir: real(&common_dir),
            // With the reftable format, this file holds a placeholder.
            branch: symbolic(git_dir.join("HEAD"), "ref: refs/heads/").filter(|name| name != ".invalid"),
            default_branch: None,
            remotes: remotes(&config),
            config,
        };
        let named = repository.main_remote().and_then(|Remote { name, .. }| {
            symbolic(common_dir.join(format!("refs/remotes/{name}/HEAD")), &format!("ref: refs/remotes/{name}/"))
        });
        repository.default_branch = named.or_else(|| {
            let exists = |name: &&str| {
                repository.branch.as_deref() == Some(name) || repository.has_ref(self, &format!("refs/heads/{name}"))
            };
            ["main", "master"].into_iter().find(exists).map(str::to_owned)
        });
        Some(repository)
    }
}

fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned())
}

fn config_value(raw: &str) -> String {
    let (mut value, mut quoted, mut characters) = (String::new(), false, raw.trim().chars());
    while let Some(character) = characters.next() {
        match character {
            '"' => quoted = !quoted,
            '\\' => value.extend(characters.next().map(|next| match next {
                'n' => '\n',
                't' => '\t',
                other => other,
            })),
            '#' | ';' if !quoted => break,
            _ => value.push(character),
        }
    }
    value.trim_end().to_owned()
}

fn remotes(config: &[(String, String)]) -> Vec<Remote> {
    let mut remotes: Vec<Remote> = Vec::new();
    for suffix in [".url", ".pushurl"] {
        for (key, url) in config {
            let Some(name) = key.strip_prefix("remote.").and_then(|key| key.strip_suffix(suffix)) else { continue };
            let url = rewritten(url, config);
            match remotes.iter_mut().find(|remote| remote.name == name) {
                Some(remote) if suffix == ".pushurl" => remote.url = url,
                Some(_) => {}
                None => remotes.push(Remote { name: name.to_owned(), url }),
            }
        }
    }
    remotes
}

/// Expands a shorthand such as `gh:acme/widgets`. A full address keeps its name, wherever a mirror sends it.
fn rewritten(url: &str, config: &[(String, String)]) -> String {
    let expanded = config.iter().filter(|_| !url.contains("://") && !url.contains('@')).find_map(|(key, short)| {
        Some(format!("{}{}", key.strip_prefix("url.")?.strip_suffix(".insteadof")?, url.strip_prefix(short.as_str())?))
    });
    expanded.unwrap_or_else(|| url.to_owned())
}
