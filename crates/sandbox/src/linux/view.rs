//! Shows a real folder through an overlay.
//!
//! An overlay does two things that a read-only bind does not. Sockets under it cannot be connected to, and a mask in
//! its upper lower layer stays in place when the masked file is replaced from outside.

use std::collections::HashSet;
use std::ffi::{CString, OsString};
use std::fs;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, FileType, Mode, OFlags, mknodat};
use rustix::mount::{MountFlags, mount};

use super::mounts::{Root, make_parent};
use crate::plan::MEMORY;
use crate::{Access, Layout};

pub(crate) struct Views<'a> {
    layout: &'a Layout,
    stage: &'a Path,
    mount_points: Vec<PathBuf>,
    written: HashSet<&'a Path>,
    count: usize,
}

impl<'a> Views<'a> {
    pub(crate) fn new(layout: &'a Layout, stage: &'a Path) -> Result<Self> {
        let mount_points = mount_points().context("cannot list the mounts")?;
        Ok(Self { layout, stage, mount_points, written: HashSet::new(), count: 0 })
    }

    pub(crate) fn show(&mut self, root: &Root, path: &Path, access: &Access) -> Result<()> {
        if self.layout.hidden.iter().any(|hidden| path.starts_with(hidden)) {
            return Ok(());
        }
        self.count += 1;
        fs::create_dir_all(root.at(path))?;
        if self.mount_points.iter().any(|point| point != path && point.starts_with(path)) {
            return self.show_each_entry(root, path, access);
        }
        let masks = self.stage.join(format!("masks-{}", self.count));
        self.mask(path, &masks)?;
        let (target, lower) = (root.at(path), [&*masks, path]);
        let (on_disk, in_memory) =
            (Layout::written_to(&self.layout.scratch, path), Layout::written_to(self.stage, path));
        let upper = match access {
            Access::Layer => Some(&on_disk),
            Access::PersistentLayer(folder) => Some(folder),
            Access::MemoryLayer => None,
            _ => return overlay(&target, lower, None),
        };
        if upper.is_some_and(|upper| overlay(&target, lower, Some((upper, &on_disk.with_file_name("work")))).is_ok()) {
            return Ok(());
        }
        // Some file systems cannot hold a layer, such as a container's own, and then memory must.
        overlay(&target, lower, Some((&in_memory, &in_memory.with_file_name("work"))))?;
        let _ = fs::remove_dir(&on_disk);
        let from_outside = Layout::written_to(&self.layout.scratch.join(MEMORY), path);
        Ok(make_parent(&on_disk).and_then(|()| symlink(from_outside, &on_disk))?)
    }

    /// The kernel refuses an overlay on a folder that has a mount beneath it.
    fn show_each_entry(&mut self, root: &Root, path: &Path, access: &Access) -> Result<()> {
        if matches!(access, Access::Layer | Access::PersistentLayer(_)) {
            root.bind_new(&Layout::written_to(&self.layout.scratch, path), path)?;
        }
        let access = if matches!(access, Access::PersistentLayer(_)) { &Access::Layer } else { access };
        for entry in fs::read_dir(path)?.flatten() {
            let child = entry.path();
            if self.layout.hidden.contains(&child) || self.layout.files.iter().any(|(file, _)| *file == child) {
                continue;
            }
            // What cannot be shown, such as another user's folder or a dead network drive, is left out.
            let _ = match child.symlink_metadata().map(|about| about.file_type()) {
                Ok(kind) if kind.is_dir() => self.show(root, &child, access),
                Ok(kind) if kind.is_file() && *access == Access::Layer && is_small(&child) => {
                    fs::copy(&child, root.at(&child)).map(drop).map_err(Into::into)
                }
                Ok(kind) if kind.is_file() => root.bind_read_only(&child, &child),
                Ok(kind) if kind.is_symlink() => Ok(symlink(fs::read_link(&child)?, root.at(&child))?),
                _ => Ok(()),
            };
        }
        Ok(())
    }

    fn mask(&mut self, folder: &Path, masks: &Path) -> Result<()> {
        fs::create_dir(masks)?;
        for (file, text) in &self.layout.files {
            if let Ok(relative) = file.strip_prefix(folder) {
                make_parent(&masks.join(relative))?;
                fs::write(masks.join(relative), text)?;
                self.written.insert(file);
            }
        }
        let mut hidden: Vec<_> = self.layout.hidden.iter().filter_map(|path| path.strip_prefix(folder).ok()).collect();
        hidden.sort();
        hidden.dedup_by(|later, earlier| later.starts_with(earlier));
        hidden.into_iter().try_for_each(|relative| white_out(folder, masks, relative))
    }

    /// Writes the replacement files that lie in no overlay.
    pub(crate) fn write_remaining_files(&self, root: &Root, is_due: impl Fn(&Path) -> bool) -> Result<()> {
        for (file, text) in
            self.layout.files.iter().filter(|(file, _)| is_due(file) && !self.written.contains(file.as_path()))
        {
            make_parent(&root.at(file))
                .and_then(|()| fs::File::create_new(root.at(file)))
                .and_then(|mut new| std::io::Write::write_all(&mut new, text.as_bytes()))
                .with_context(|| format!("cannot provide {}", file.display()))?;
        }
        Ok(())
    }
}

fn is_small(file: &Path) -> bool {
    file.metadata().is_ok_and(|about| about.len() < 1 << 20)
}

/// Hides `relative`, or the first folder on the way to it that does not exist yet.
fn white_out(folder: &Path, masks: &Path, relative: &Path) -> Result<()> {
    let (mut real, mut mask) = (folder.to_owned(), masks.to_owned());
    let mut names = relative.iter().peekable();
    while let Some(name) = names.next() {
        real.push(name);
        mask.push(name);
        let is_last = names.peek().is_none();
        match mask.symlink_metadata() {
            Ok(made) if made.is_dir() => ensure!(!is_last, "{} is both hidden and provided", real.display()),
            Ok(_) => break,
            Err(_) => match real.symlink_metadata() {
                Ok(about) if !is_last && about.is_dir() => fs::create_dir(&mask)?,
                Ok(_) if !is_last => break,
                _ => return Ok(mknodat(CWD, &mask, FileType::CharacterDevice, Mode::empty(), 0)?),
            },
        }
    }
    Ok(())
}

fn overlay(target: &Path, lower: [&Path; 2], layer: Option<(&Path, &Path)>) -> Result<()> {
    // Folders are named by descriptor, so that no character in a path can be taken for an option.
    let mut open: Vec<OwnedFd> = Vec::new();
    let mut name = |path: &Path| -> Result<String> {
        let folder = rustix::fs::open(path, OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?;
        let name = format!("/proc/self/fd/{}", folder.as_raw_fd());
        open.push(folder);
        Ok(name)
    };
    let mut options = format!("userxattr,lowerdir={}:{}", name(lower[0])?, name(lower[1])?);
    if let Some((upper, work)) = layer {
        fs::create_dir_all(upper)?;
        fs::create_dir_all(work)?;
        // Without `volatile`, unmounting flushes the whole disk.
        options += &format!(",volatile,upperdir={},workdir={}", name(upper)?, name(work)?);
    }
    mount("overlay", target, "overlay", MountFlags::NOSUID | MountFlags::NODEV, CString::new(options)?.as_c_str())
        .context("the kernel refused an overlay (it needs Linux 5.12 or later)")
}

pub(super) fn mount_points() -> std::io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let points = table.split(|&byte| byte == b'\n').filter_map(|line| line.split(|&byte| byte == b' ').nth(4));
    Ok(points.map(unescape).collect())
}

/// The mount table writes a space, tab, newline or backslash as three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut bytes = pieces.next().unwrap_or_default().to_vec();
    for (digits, rest) in pieces.filter_map(|piece| piece.split_at_checked(3)) {
        bytes.push(digits.iter().fold(0, |value: u8, digit| value << 3 | (digit & 7)));
        bytes.extend(rest);
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn mount_points_are_unescaped() {
        assert_eq!(super::unescape(br"/home/a\040b/c\134d"), std::path::Path::new(r"/home/a b/c\d"));
    }
}
