//! The system calls that change a file by its path, and reading those paths out of the caller.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use libc::{c_long, seccomp_notif};
use rustix::fs::{AtFlags, CWD, Mode, OFlags, statat};

/// An `open` with none of these changes nothing.
pub(super) const WRITING: u32 = (libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC) as u32;
const SYS_FCHMODAT2: c_long = 452;
const LONGEST_PATH: usize = 4096;
/// As in the kernel.
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    /// Reaches through a symbolic link, if this argument has one of the flags in [`WRITING`].
    Open(u32),
    /// Reaches through a symbolic link.
    Contents,
    /// Makes or removes a name.
    Name,
    Rename,
}

/// The arguments that hold the folder's descriptor and the path.
type Operand = (Option<usize>, Option<usize>);
type Call = (c_long, Kind, &'static [Operand]);

const AT: &[Operand] = &[(Some(0), Some(1))];
const FIRST: &[Operand] = &[(None, Some(0))];
const BOTH_AT: &[Operand] = &[(Some(0), Some(1)), (Some(2), Some(3))];

const CALLS: &[Call] = &[
    (libc::SYS_openat, Kind::Open(2), AT),
    (libc::SYS_openat2, Kind::Contents, AT),
    (libc::SYS_truncate, Kind::Contents, FIRST),
    (libc::SYS_fchmodat, Kind::Contents, AT),
    (SYS_FCHMODAT2, Kind::Contents, AT),
    (libc::SYS_fchmod, Kind::Name, &[(Some(0), None)]),
    (libc::SYS_utimensat, Kind::Contents, AT),
    (libc::SYS_unlinkat, Kind::Name, AT),
    (libc::SYS_mkdirat, Kind::Name, AT),
    (libc::SYS_mknodat, Kind::Name, AT),
    (libc::SYS_symlinkat, Kind::Name, &[(Some(1), Some(2))]),
    (libc::SYS_linkat, Kind::Name, &[(Some(2), Some(3))]),
    (libc::SYS_renameat2, Kind::Rename, BOTH_AT),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[Call] = &[
    (libc::SYS_open, Kind::Open(1), FIRST),
    (libc::SYS_creat, Kind::Contents, FIRST),
    (libc::SYS_chmod, Kind::Contents, FIRST),
    (libc::SYS_unlink, Kind::Name, FIRST),
    (libc::SYS_rmdir, Kind::Name, FIRST),
    (libc::SYS_mkdir, Kind::Name, FIRST),
    (libc::SYS_mknod, Kind::Name, FIRST),
    (libc::SYS_symlink, Kind::Name, &[(None, Some(1))]),
    (libc::SYS_link, Kind::Name, &[(None, Some(1))]),
    (libc::SYS_rename, Kind::Rename, &[(None, Some(0)), (None, Some(1))]),
    (libc::SYS_renameat, Kind::Rename, BOTH_AT),
];
/// `renameat`, which libc does not name for every target.
#[cfg(target_arch = "aarch64")]
const OLDER_CALLS: &[Call] = &[(38, Kind::Rename, BOTH_AT)];

pub(super) fn all() -> impl Iterator<Item = &'static Call> {
    CALLS.iter().chain(OLDER_CALLS)
}

/// The paths that a call would change, with no links on the way. `None` if the caller cannot be read.
pub(super) fn changed_by(call: &seccomp_notif, roots: &[PathBuf]) -> Option<(Kind, Vec<PathBuf>)> {
    let &(_, kind, operands) = all().find(|(number, ..)| *number == c_long::from(call.data.nr))?;
    let (process, arguments) = (PathBuf::from(format!("/proc/{}", call.pid)), call.data.args);
    let (memory, mut paths) = (File::open(process.join("mem")).ok()?, Vec::new());
    for &(folder, name) in operands {
        let start = match folder.map(|folder| arguments[folder] as i32) {
            None | Some(libc::AT_FDCWD) => process.join("cwd"),
            Some(descriptor) => process.join(format!("fd/{descriptor}")),
        };
        let mut bytes = [0; LONGEST_PATH];
        // The read stops at the end of the caller's memory. If the address is bad, the call fails too.
        let length = name.and_then(|name| memory.read_at(&mut bytes[..256], arguments[name]).ok()).unwrap_or(0);
        if let Some(name) = name.filter(|_| !bytes[..length].contains(&0)) {
            let _ = memory.read_at(&mut bytes, arguments[name]);
        }
        let name = Path::new(OsStr::from_bytes(bytes.split(|&byte| byte == 0).next()?));
        let own = [("/proc/self", ""), ("/proc/thread-self", ""), ("/dev/fd", "fd")];
        let own = own.iter().find_map(|(prefix, part)| Some(process.join(part).join(name.strip_prefix(prefix).ok()?)));
        paths.extend(match own {
            None if name.as_os_str().is_empty() => fs::read_link(start).ok(),
            own => {
                let absolute = || Some(process.join("root").join(name.strip_prefix("/").ok()?));
                let path = own.or_else(absolute).unwrap_or_else(|| start.join(name));
                resolve(path, !matches!(kind, Kind::Name | Kind::Rename), roots)
            }
        });
    }
    Some((kind, paths))
}

/// `None` if its folder does not exist.
fn resolve(mut path: PathBuf, follows_link: bool, roots: &[PathBuf]) -> Option<PathBuf> {
    for _ in 0..=MOST_LINKS {
        let (folder, name) =
            path.parent().zip(path.file_name()).map_or((&*path, None), |(folder, name)| (folder, Some(name)));
        let folder = rustix::fs::open(folder, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).ok()?;
        let mut real = fs::read_link(format!("/proc/thread-self/fd/{}", folder.as_raw_fd())).ok()?;
        if !roots.iter().any(|root| real.starts_with(root)) {
            real = unaliased(&folder, &real, roots).unwrap_or(real);
        }
        real.extend(name);
        match follows_link.then(|| fs::read_link(&real).ok()).flatten() {
            Some(target) => path = real.with_file_name(target),
            None => return Some(real),
        }
    }
    None
}

/// The usual name of a folder, where a sandbox inside the run has mounted one of the roots at another place.
fn unaliased(folder: &OwnedFd, named: &Path, roots: &[PathBuf]) -> Option<PathBuf> {
    let identity = |base: BorrowedFd<'_>, path: &Path| {
        statat(base, path, AtFlags::empty()).ok().map(|folder| (folder.st_dev, folder.st_ino))
    };
    if identity(folder.as_fd(), Path::new(".")) == identity(CWD, named) {
        return None;
    }
    named.ancestors().enumerate().find_map(|(depth, above)| {
        let found = identity(folder.as_fd(), Path::new(&format!(".{}", "/..".repeat(depth))))?;
        let root = roots.iter().find(|root| identity(CWD, root) == Some(found))?;
        Some(root.iter().chain(named.strip_prefix(above).ok()?).collect())
    })
}
