//! Builds the program's root folder from a list, and moves into it.

use std::fs;
use std::os::fd::OwnedFd;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::mount::{MountPropagationFlags, UnmountFlags, mount_change, unmount};

use super::mounts::{Root, is_folder, make_parent, tmpfs};
use super::sys::{self, Depth};
use super::view::Views;
use super::{Processes, covers};
use crate::{Access, Layout};

/// Gives the folder of the layers that are in memory. All but the awaited folders is built before `whole` is called.
pub(super) fn build(
    layout: &Layout,
    is_root: bool,
    processes: Processes,
    whole: impl FnOnce() -> Result<Layout>,
) -> Result<OwnedFd> {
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

    let is_awaited = |path: &Path| layout.awaited.iter().any(|folder| path.starts_with(folder));
    fill(&root, &mut views, &layout.scratch, layout, |path| !is_awaited(path))?;
    let whole = whole()?;
    let others = |layout: &Layout| layout.mounts.iter().filter(|mount| !is_awaited(&mount.path)).count();
    ensure!(others(&whole) == others(layout), "a mount came too late to be made");
    fill(&root, &mut views, &layout.scratch, &whole, is_awaited)?;
    for (link, target) in &layout.links {
        // It fails where a mount already shows the real link.
        let _ = make_parent(&root.at(link)).and_then(|()| symlink(target, root.at(link)));
    }

    covers::write(&root, &whole.covers)?;

    sys::make_read_only(&root.0, Depth::One)?;
    std::env::set_current_dir(&root.0)?;
    rustix::process::pivot_root(".", ".").context("cannot change the root folder")?;
    unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")?;
    covers::keep_in_place(&whole.covers)?;
    Ok(memory.into())
}

/// Makes the mounts and files that are due.
fn fill(
    root: &Root,
    views: &mut Views<'_>,
    scratch: &Path,
    layout: &Layout,
    is_due: impl Fn(&Path) -> bool,
) -> Result<()> {
    let mut mounts: Vec<_> = layout.mounts.iter().filter(|mount| is_due(&mount.path)).collect();
    mounts.sort_by_key(|mount| mount.path.components().count());
    for wanted in mounts {
        let path = &wanted.path;
        match &wanted.access {
            // A tool folder on a file system that takes no overlay, such as a Windows drive, is left empty.
            Access::Read if path.iter().count() > 2 => views.show(root, path, &wanted.access).or(Ok(())),
            Access::Read | Access::Layer | Access::MemoryLayer => views.show(root, path, &wanted.access),
            Access::Empty => root.bind_new(&Layout::written_to(scratch, path), path),
            // A cache has no place inside a folder that is read-only.
            Access::PersistentLayer(_) => views.show(root, path, &wanted.access).or(Ok(())),
            Access::Persistent(source) => root.bind(source, path).or(Ok(())),
            Access::Write => root.bind_writable(path, layout),
            Access::ReadOnly if !root.at(path).exists() => Ok(()),
            Access::ReadOnly => root.bind_read_only(&root.at(path), path),
            Access::BindReadOnly(source) => root.bind_read_only(source, path),
            Access::Pin if is_folder(path) => Ok(()),
            Access::Pin => root.cover(path, None),
            Access::Substitute(source) => root.cover(path, Some(source)),
        }
        .with_context(|| format!("cannot mount {}", path.display()))?;
    }
    views.write_remaining_files(root, is_due)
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
