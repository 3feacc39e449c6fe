//! Proof that a tool can make some files again: a marker that it wrote, and a sign that each file is its own.
//! A folder's name alone proves nothing.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use crate::manifest::{Stamp, nanoseconds};

/// What npm, pnpm and the two Yarns write at the end of an installation.
const NODE_MARKERS: [&str; 4] = [".package-lock.json", ".modules.yaml", ".yarn-integrity", ".yarn-state.yml"];
const TAGGED_CACHES: [&str; 3] = [".mypy_cache", ".pytest_cache", ".ruff_cache"];
/// What those tools write beside a folder for each version.
const IN_CACHES: [&str; 7] = ["CACHEDIR.TAG", ".gitignore", "README.md", "missing_stubs", "v", "d", "content"];
const IN_NEXT: [&str; 10] =
    ["BUILD_ID", "trace", "package.json", "build", "cache", "diagnostics", "server", "standalone", "static", "types"];
const NEXT_ENDINGS: [&str; 4] = ["-manifest.json", ".nft.json", "-server-files.json", "export-marker.json"];
const CARGO_FOLDERS: [&str; 5] = ["deps", "build", "incremental", "examples", ".fingerprint"];
const CARGO_ENDINGS: [&str; 7] = ["d", "rlib", "rmeta", "so", "dylib", "a", "wasm"];
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";
/// How long an installer may go on writing a package's files after its first one.
const INSTALL_TIME: i64 = 600 * 1_000_000_000;

/// Which files in a folder are a tool's own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generated {
    All,
    /// Those last written at or before this time, when the tool finished. Later ones are somebody's edits.
    Until(i64),
    /// The same for packages alone, and not for what somebody has put beside them.
    NodeModules(i64),
    SitePackages(i64),
    /// What Cargo puts in a profile's folder, such as `target/debug`. A program may keep its data there too.
    CargoProfile,
    /// Its folders within that, where Cargo puts a hash in most names.
    CargoOutputs,
    Cache,
    Next,
    Bytecode,
}

impl Generated {
    /// `has` says whether the folder has an entry of some name.
    pub(crate) fn of(folder: &Path, has: impl Fn(&str) -> bool) -> Option<Self> {
        let name = folder.file_name()?.to_str()?;
        match name {
            "node_modules" => latest(NODE_MARKERS.iter().map(|marker| folder.join(marker))).map(Self::NodeModules),
            "site-packages" if folder.ancestors().nth(3)?.join("pyvenv.cfg").is_file() => {
                let packages = fs::read_dir(folder).ok()?.flatten().map(|package| package.path());
                let records = packages.filter(|package| package.extension().is_some_and(|end| end == "dist-info"));
                latest(records.map(|package| package.join("RECORD"))).map(Self::SitePackages)
            }
            "__pycache__" => Some(Self::Bytecode),
            ".next" if has("build-manifest.json") => Some(Self::Next),
            _ if TAGGED_CACHES.contains(&name) && is_tagged(folder) => Some(Self::Cache),
            _ if has(".cargo-lock") && is_tagged(folder.parent()?) => Some(Self::CargoProfile),
            _ => None,
        }
    }

    /// The same for a folder inside, or `None` if that is not the tool's. Installing another package later must not
    /// hide an edit to this one.
    pub(crate) fn within(self, folder: &Path, has: impl Fn(&str) -> bool) -> Option<Self> {
        let name = folder.file_name()?.to_string_lossy();
        let until = |finished: i64, installed: Option<i64>| {
            Self::Until(installed.map_or(finished, |began| finished.min(began.saturating_add(INSTALL_TIME))))
        };
        Some(match self {
            Self::Until(_) | Self::SitePackages(_) if name == "__pycache__" => Self::Bytecode,
            Self::NodeModules(_) if name.starts_with('@') => self,
            Self::Until(finished) | Self::NodeModules(finished) if has("package.json") => {
                let manifest = folder.join("package.json").symlink_metadata().ok();
                until(finished, manifest.map(|file| nanoseconds(file.ctime(), file.ctime_nsec())))
            }
            Self::NodeModules(finished) => name.starts_with('.').then_some(Self::Until(finished))?,
            Self::SitePackages(finished) => {
                let made = folder.metadata().and_then(|folder| folder.created()).ok();
                until(finished, made.and_then(|made| made.duration_since(UNIX_EPOCH).ok()?.as_nanos().try_into().ok()))
            }
            Self::CargoProfile => CARGO_FOLDERS.contains(&&*name).then_some(Self::CargoOutputs)?,
            Self::CargoOutputs if has_hash(&name) => Self::All,
            Self::Cache => (IN_CACHES.contains(&&*name) || is_version(&name)).then_some(Self::All)?,
            Self::Next => IN_NEXT.contains(&&*name).then_some(Self::All)?,
            Self::All | Self::Until(_) | Self::CargoOutputs | Self::Bytecode => self,
        })
    }

    pub(crate) fn covers(self, folder: &Path, name: &OsStr, stamp: &Stamp) -> bool {
        let (ending, name) = (Path::new(name).extension(), name.to_string_lossy());
        match self {
            Self::All => true,
            Self::Until(finished) => stamp.modified <= finished,
            Self::NodeModules(finished) => (name.starts_with('.') || stamp.is_symlink()) && stamp.modified <= finished,
            Self::SitePackages(_) => false,
            Self::CargoOutputs if has_hash(&name) => true,
            Self::CargoProfile | Self::CargoOutputs => match ending {
                Some(ending) => CARGO_ENDINGS.iter().any(|known| ending == *known),
                None => name.starts_with(".cargo-") || stamp.permissions() & 0o100 != 0 && was_built(folder, &name),
            },
            Self::Cache => IN_CACHES.contains(&&*name),
            Self::Next => IN_NEXT.contains(&&*name) || NEXT_ENDINGS.iter().any(|ending| name.ends_with(ending)),
            Self::Bytecode => ending.is_some_and(|ending| ending == "pyc"),
        }
    }
}

/// Cargo's has 16 hexadecimal digits, and that of rustc's incremental folders 13 in base 36.
fn has_hash(name: &str) -> bool {
    name.split(['-', '.']).any(|part| match part.as_bytes() {
        digits if digits.len() == 16 => digits.iter().all(u8::is_ascii_hexdigit),
        [b'0'..=b'3', rest @ ..] if rest.len() == 12 => {
            rest.iter().all(u8::is_ascii_alphanumeric) && rest.iter().any(u8::is_ascii_lowercase)
        }
        _ => false,
    })
}

/// Cargo lists a program's sources beside it, or keeps the original under a name with a hash.
fn was_built(folder: &Path, program: &str) -> bool {
    let prefix = program.replace('-', "_") + "-";
    let is_original =
        |file: fs::DirEntry| file.file_name().to_string_lossy().strip_prefix(&prefix).is_some_and(has_hash);
    folder.join(format!("{program}.d")).exists()
        || [folder, &folder.join("deps")].iter().flat_map(fs::read_dir).flatten().flatten().any(is_original)
}

fn is_version(name: &str) -> bool {
    name.contains('.') && name.split('.').all(|number| number.parse::<u32>().is_ok())
}

fn latest(markers: impl Iterator<Item = std::path::PathBuf>) -> Option<i64> {
    markers.filter_map(|marker| marker.symlink_metadata().ok()).map(|marker| Stamp::of(&marker).modified).max()
}

fn is_tagged(folder: &Path) -> bool {
    let (tag, mut start) = (folder.join("CACHEDIR.TAG"), [0; CACHE_SIGNATURE.len()]);
    tag.is_file()
        && fs::File::open(tag).and_then(|mut tag| tag.read_exact(&mut start)).is_ok()
        && start == *CACHE_SIGNATURE
}
