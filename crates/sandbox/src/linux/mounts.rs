//! Single mounts under the new root.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::mount::{MountFlags, MoveMountFlags, OpenTreeFlags, mount, mount_bind_recursive, move_mount, open_tree};

use super::Processes;
use super::sys::{self, Depth};
use crate::{Access, Layout};

const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// The new root, while it is still a folder in the old one.
pub(crate) struct Root(pub(crate) PathBuf);

impl Root {
    pub(crate) fn at(&self, path: &Path) -> PathBuf {
        self.0.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub(crate) fn bind(&self, source: &Path, path: &Path) -> Result<()> {
        let target = self.at(path);
        if source.is_dir() {
            fs::create_dir_all(&target)?;
        } else if !target.exists() {
            make_parent(&target)?;
            fs::File::create(&target)?;
        }
        Ok(mount_bind_recursive(source, &target)?)
    }

    pub(crate) fn bind_new(&self, source: &Path, path: &Path) -> Result<()> {
        fs::create_dir_all(source)?;
        self.bind(source, path)
    }

    /// No file can be renamed from one mount to another. But a folder stays in place even if the mount on it is out of
    /// sight, so the pins on folders are made first and then covered.
    pub(super) fn bind_writable(&self, path: &Path, layout: &Layout) -> Result<()> {
        let pins = layout.mounts.iter().filter(|pin| pin.access == Access::Pin && pin.path.starts_with(path));
        let folders: Vec<_> = pins.filter(|pin| is_folder(&pin.path)).collect();
        if !folders.is_empty() {
            self.bind(path, path)?;
            folders.iter().try_for_each(|pin| self.cover(&pin.path, None))?;
        }
        self.bind(path, path)
    }

    pub(crate) fn bind_read_only(&self, source: &Path, path: &Path) -> Result<()> {
        self.bind(source, path)?;
        Ok(sys::make_read_only(&self.at(path), Depth::All)?)
    }

    /// Mounts `source`, or else what is there already, on a path that a program may have had its hands on.
    pub(crate) fn cover(&self, path: &Path, source: Option<&Path>) -> Result<()> {
        let root = fs::File::open(&self.0)?;
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let target: OwnedFd = openat2(root, path.strip_prefix("/")?, flags, Mode::empty(), ResolveFlags::NO_SYMLINKS)?;
        let copy = OpenTreeFlags::OPEN_TREE_CLONE | OpenTreeFlags::OPEN_TREE_CLOEXEC | OpenTreeFlags::AT_RECURSIVE;
        let tree = match source {
            Some(source) => open_tree(CWD, source, copy)?,
            None => open_tree(&target, "", copy | OpenTreeFlags::AT_EMPTY_PATH)?,
        };
        if FileType::from_raw_mode(fstat(&target)?.st_mode) != FileType::Directory {
            sys::seal(&tree)?;
        }
        let by_descriptor = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
        Ok(move_mount(&tree, "", &target, "", by_descriptor)?)
    }

    pub(super) fn kernel_folders(&self, is_root: bool, processes: Processes) -> Result<()> {
        let proc = self.0.join("proc");
        fs::create_dir(&proc)?;
        match processes {
            Processes::Own => mount("proc", &proc, "proc", PLAIN | MountFlags::NOEXEC, None),
            Processes::Shared => mount_bind_recursive("/proc", &proc),
        }
        .context("cannot mount /proc")?;
        // A server on port 80 is as harmless as any other in here.
        let _ = fs::write(proc.join("sys/net/ipv4/ip_unprivileged_port_start"), "0");
        if is_root {
            // These obey user 0 even when it has no capabilities.
            for name in ["sys", "sysrq-trigger", "irq", "bus", "fs", "acpi", "scsi", "driver", "dynamic_debug"] {
                if proc.join(name).exists() {
                    self.bind_read_only(&proc.join(name), &Path::new("/proc").join(name))?;
                }
            }
        }
        if Path::new("/sys").is_dir() {
            self.bind_read_only(Path::new("/sys"), Path::new("/sys"))?;
        }

        let dev = self.0.join("dev");
        for name in ["null", "zero", "full", "random", "urandom", "tty"] {
            let device = Path::new("/dev").join(name);
            self.bind_read_only(&device, &device).with_context(|| format!("cannot mount /dev/{name}"))?;
        }
        tmpfs(&dev.join("shm"))?;
        fs::create_dir(dev.join("pts"))?;
        let options = c"newinstance,ptmxmode=0666,mode=620";
        mount("devpts", dev.join("pts"), "devpts", MountFlags::NOSUID | MountFlags::NOEXEC, options)?;
        symlink("pts/ptmx", dev.join("ptmx"))?;
        symlink("/proc/self/fd", dev.join("fd"))?;
        for (number, name) in ["stdin", "stdout", "stderr"].into_iter().enumerate() {
            symlink(format!("/proc/self/fd/{number}"), dev.join(name))?;
        }
        Ok(())
    }
}

pub(super) fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| about.is_dir())
}

pub(super) fn tmpfs(path: &Path) -> Result<()> {
    fs::create_dir_all(path)?;
    mount("tmpfs", path, "tmpfs", PLAIN, c"mode=755").with_context(|| format!("cannot mount {}", path.display()))
}

pub(crate) fn make_parent(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
