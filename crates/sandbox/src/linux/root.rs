//! Builds the program's root folder from a list, and moves into it.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::{CWD, FileType, Mode, OFlags, ResolveFlags, fstat, openat2};
use rustix::mount::{
    MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags, UnmountFlags, mount, mount_bind_recursive,
    mount_change, move_mount, open_tree, unmount,
};

use super::covers;
use super::namespaces::Processes;
use super::sys::{self, Depth};
use super::view::Views;
use crate::{Access, Layout};

const PLAIN: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

/// Gives the folder of the layers that are in memory.
pub(super) fn build(layout: &Layout, is_root: bool, processes: Processes) -> Result<OwnedFd> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).context("cannot take the mounts")?;
    let stage = layout.scratch.join("stage");
    let mut views = Views::new(layout, &stage)?;
    tmpfs(&stage)?;
    let memory = fs::File::open(&stage)?;
    let root = Root(stage.join("root"));
    tmpfs(&root.0)?;
    root.kernel_folders(is_root, processes)?;

    let temporary = layout.scratch.join("tmp");
    fs::create_dir_all(&temporary)?;
    root.bind(&temporary, Path::new("/tmp"))?;
    tmpfs(&root.at(Path::new("/var/tmp")))?;
    tmpfs(&root.at(layout.socket.parent().context("the socket needs a folder")?))?;

    let mut mounts: Vec<_> = layout.mounts.iter().collect();
    mounts.sort_by_key(|mount| mount.path.components().count());
    for wanted in mounts {
        let path = &wanted.path;
        match &wanted.access {
            // A tool folder on a file system that takes no overlay, such as a Windows drive, is left empty.
            Access::Read if path.iter().count() > 2 => views.show(&root, path, &wanted.access).or(Ok(())),
            Access::Read | Access::Layer | Access::SmallLayer => views.show(&root, path, &wanted.access),
            Access::Empty => root.bind_new(&Layout::written_to(&layout.scratch, path), path),
            // A cache has no place inside a folder that is read-only.
            Access::KeptLayer(_) => views.show(&root, path, &wanted.access).or(Ok(())),
            Access::Kept(source) => root.bind(source, path).or(Ok(())),
            Access::Write => root.bind_writable(path, layout),
            Access::Freeze if !root.at(path).exists() => Ok(()),
            Access::Freeze => root.bind_read_only(&root.at(path), path),
            Access::Lend(source) => root.bind_read_only(source, path),
            Access::Pin if is_folder(path) => Ok(()),
            Access::Pin => root.cover(path, None),
            Access::Substitute(source) => root.cover(path, Some(source)),
        }
        .with_context(|| format!("cannot mount {}", path.display()))?;
    }
    views.write_remaining_files(&root)?;
    for (link, target) in &layout.links {
        // It fails where a mount already shows the real link.
        let _ = make_parent(&root.at(link)).and_then(|()| symlink(target, root.at(link)));
    }

    covers::write(&root, &layout.covers)?;

    sys::make_read_only(&root.0, Depth::One)?;
    std::env::set_current_dir(&root.0)?;
    rustix::process::pivot_root(".", ".").context("cannot change the root folder")?;
    unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")?;
    covers::keep_in_place(&layout.covers)?;
    Ok(memory.into())
}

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
    fn bind_writable(&self, path: &Path, layout: &Layout) -> Result<()> {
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

    fn kernel_folders(&self, is_root: bool, processes: Processes) -> Result<()> {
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

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|about| about.is_dir())
}

fn tmpfs(path: &Path) -> Result<()> {
    fs::create_dir_all(path)?;
    mount("tmpfs", path, "tmpfs", PLAIN, c"mode=755").with_context(|| format!("cannot mount {}", path.display()))
}

pub(crate) fn make_parent(path: &Path) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}

/// Account files in which root's entry has the number that it has inside, since ssh and others look themselves up.
pub(crate) fn accounts_for_root(inside: u32) -> Vec<(PathBuf, String)> {
    let renumber = |file: &str, from: &str, to: String| {
        let text = fs::read_to_string(file).ok()?;
        let own = text.lines().find(|line| line.starts_with("root:"))?.replacen(from, &to, 1);
        Some((PathBuf::from(file), format!("{own}\n{text}")))
    };
    let users = renumber("/etc/passwd", ":0:0:", format!(":{inside}:{inside}:"));
    users.into_iter().chain(renumber("/etc/group", ":0:", format!(":{inside}:"))).collect()
}
