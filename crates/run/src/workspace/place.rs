//! Changing a file in a tree that a program has had its hands on. No symbolic link on the way is followed.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{
    AtFlags, FileType, Mode, OFlags, RawMode, fchmod, fstat, mkdirat, openat, renameat, statat, symlinkat, unlinkat,
};
use rustix::io::Errno;

pub(crate) struct Place<'a> {
    folder: OwnedFd,
    name: &'a OsStr,
}

impl<'a> Place<'a> {
    /// Opens the folder of `path`, making what is missing between it and `root`.
    pub(crate) fn open(root: &Path, path: &'a Path) -> io::Result<Self> {
        let flags = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut names = path.strip_prefix(root).map_err(io::Error::other)?.iter();
        let name = names.next_back().ok_or(io::ErrorKind::InvalidInput)?;
        let mut folder = rustix::fs::open(root, flags, Mode::empty())?;
        for step in names {
            folder = match openat(&folder, step, flags, Mode::empty()) {
                Err(Errno::NOENT) => {
                    unlock(&folder)?;
                    mkdirat(&folder, step, Mode::from_raw_mode(0o777))?;
                    openat(&folder, step, flags, Mode::empty())?
                }
                opened => opened?,
            };
        }
        unlock(&folder)?;
        Ok(Self { folder, name })
    }

    /// A folder is renamed, since it may hold anything.
    pub(crate) fn clear(&self) -> io::Result<()> {
        match statat(&self.folder, self.name, AtFlags::SYMLINK_NOFOLLOW)
            .map(|file| FileType::from_raw_mode(file.st_mode))
        {
            Err(Errno::NOENT) => Ok(()),
            Ok(FileType::Directory) => {
                let aside = format!("{}.set-aside-{}", self.name.display(), gate::unique_id());
                Ok(renameat(&self.folder, self.name, &self.folder, aside)?)
            }
            _ => Ok(unlinkat(&self.folder, self.name, AtFlags::empty())?),
        }
    }

    pub(crate) fn write(&self, bytes: &[u8], mode: u32) -> io::Result<()> {
        self.replace_with(|name| {
            let flags = OFlags::CREATE | OFlags::EXCL | OFlags::WRONLY | OFlags::CLOEXEC;
            let file = openat(&self.folder, name, flags, Mode::from_raw_mode(0o600))?;
            fchmod(&file, Mode::from_raw_mode((mode & 0o777) as RawMode))?;
            File::from(file).write_all(bytes)
        })
    }

    pub(crate) fn link_to(&self, target: &Path) -> io::Result<()> {
        self.replace_with(|name| Ok(symlinkat(target, &self.folder, name)?))
    }

    /// In one step, so that a file is never missing or half written.
    fn replace_with(&self, make: impl FnOnce(&str) -> io::Result<()>) -> io::Result<()> {
        let name = format!("{}.sayso-{}", self.name.display(), gate::unique_id());
        let rename = || io::Result::Ok(renameat(&self.folder, &name, &self.folder, self.name)?);
        let replaced = make(&name).and_then(|()| rename().or_else(|_| self.clear().and_then(|()| rename())));
        replaced.inspect_err(|_| _ = unlinkat(&self.folder, &name, AtFlags::empty()))
    }
}

fn unlock(folder: &OwnedFd) -> io::Result<()> {
    let mode = fstat(folder)?.st_mode;
    if mode & 0o700 != 0o700 {
        fchmod(folder, Mode::from_raw_mode(mode | 0o700))?;
    }
    Ok(())
}
