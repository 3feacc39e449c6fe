//! Texts that are laid over single files of a writable folder, whose real contents stay as they are.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use super::mounts::{Root, make_parent};

/// On the root's own file system, which is read-only.
fn source(number: usize) -> PathBuf {
    format!("/run/covers/{number}").into()
}

pub(crate) fn write(root: &Root, covers: &[(PathBuf, String)]) -> std::io::Result<()> {
    covers.iter().enumerate().try_for_each(|(number, (_, text))| {
        let file = root.at(&source(number));
        make_parent(&file).and_then(|()| fs::write(file, text))
    })
}

/// Call it inside the new root. A mount goes when its file is replaced from outside, as an editor does on saving, so
/// it is then made again.
pub(crate) fn keep_in_place(covers: &[(PathBuf, String)]) -> Result<()> {
    if covers.is_empty() {
        return Ok(());
    }
    let files: Vec<_> = covers.iter().map(|(file, _)| file.clone()).collect();
    let changes = inotify::init(CreateFlags::CLOEXEC).context("cannot watch the workspace's secret files")?;
    for (number, file) in files.iter().enumerate() {
        let watched =
            inotify::add_watch(&changes, file.parent().unwrap_or(file), WatchFlags::CREATE | WatchFlags::MOVED_TO);
        watched
            .map_err(Into::into)
            .and_then(|_| lay(number, file))
            .with_context(|| format!("cannot cover {}", file.display()))?;
    }
    std::thread::spawn(move || {
        while rustix::io::retry_on_intr(|| rustix::io::read(&changes, &mut [0; 4096])).is_ok() {
            files.iter().enumerate().for_each(|(number, file)| drop(lay(number, file)));
        }
    });
    Ok(())
}

fn lay(number: usize, file: &Path) -> Result<()> {
    let (source, root) = (source(number), Root("/".into()));
    if file.symlink_metadata()?.dev() == source.metadata()?.dev() { Ok(()) } else { root.cover(file, Some(&source)) }
}
