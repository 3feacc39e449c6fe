//! Worktrees that a run makes beside its workspace. It cannot write there, so they are moved into place at its end.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use sandbox::{Access, Layout, Mount};

use super::authorship::Authorship;
use super::content::Content;
use crate::paths::{is_real_folder, resolve, search_path};

/// Gives the folder above the workspace a scratch folder, if nothing else shows it. Call it after the other mounts.
pub(crate) fn make_room(layout: &mut Layout, workspace: &Path) {
    let is_absent = |parent: &&Path| {
        parent.parent().is_some()
            && !parent.starts_with("/tmp")
            && layout.mounts.iter().all(|mount| !parent.starts_with(&mount.path))
    };
    let parent = workspace.parent().filter(is_absent);
    layout.mounts.extend(parent.map(|parent| Mount { path: parent.into(), access: Access::Empty }));
}

/// Gives those that it moved, and a sentence on each worktree, and on any other work beside the workspace that is dropped.
pub(super) fn move_out(
    workspace: &Path,
    common: &Path,
    scratch: &Path,
    authorship: &Authorship,
) -> (Vec<PathBuf>, Vec<String>) {
    let (mut moved, mut remarks) = (Vec::new(), Vec::new());
    let list = |folder: PathBuf| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for record in list(common.join("worktrees")).filter(|record| authorship.wrote_last(&record.join("gitdir"))) {
        let Some(Content::Text { text, .. }) = Content::at(&record.join("gitdir")) else { continue };
        let Some(tree) = text.trim_end().strip_suffix("/.git").map(|tree| resolve(&record.join(tree))) else {
            continue;
        };
        let Some(made) = in_scratch(&tree, scratch).filter(|_| !tree.starts_with(workspace)) else { continue };
        let is_moved = is_beside(&tree, workspace)
            && tree.symlink_metadata().is_err()
            && tree.parent().is_some_and(|parent| fs::create_dir_all(parent).is_ok())
            // It may be on another file system.
            && Command::new("mv").arg("-nT").args([&made, &tree]).output().is_ok_and(|done| done.status.success());
        if is_moved && !made.exists() {
            let _ = made.parent().filter(|_| tree.parent() != workspace.parent()).map(fs::remove_dir);
            remarks.push(format!("It made the worktree {}.", tree.display()));
            moved.push(tree);
        } else {
            remarks.push(format!("Did not keep the files of the worktree {}, which is not in a free place beside the workspace. Its commits stay.", tree.display()));
        }
    }
    (moved, remarks)
}

/// What the run left in the scratch folder that [`make_room`] gave it.
pub(super) fn dropped(workspace: &Path, scratch: &Path, home: &Path) -> Vec<String> {
    let Some(parent) = workspace.parent().filter(|parent| *parent != home) else { return Vec::new() };
    let left = fs::read_dir(Layout::written_to(scratch, parent)).into_iter().flatten().flatten();
    // An empty one may be where something was mounted.
    let is_work = |entry: &fs::DirEntry| fs::read_dir(entry.path()).map_or(true, |mut within| within.next().is_some());
    let paths = left.filter(is_work).map(|entry| parent.join(entry.file_name()));
    paths.filter(|path| !home.starts_with(path)).map(|path| path.display().to_string()).collect()
}

/// Where the run's writes to `tree` landed.
fn in_scratch(tree: &Path, scratch: &Path) -> Option<PathBuf> {
    tree.ancestors().skip(1).find_map(|above| {
        let base = if above == Path::new("/tmp") { scratch.join("tmp") } else { Layout::written_to(scratch, above) };
        let made = base.canonicalize().ok()?.join(tree.strip_prefix(above).ok()?);
        (made.canonicalize().ok()? == made && is_real_folder(&made) && made.join(".git").is_file()).then_some(made)
    })
}

/// Next to the workspace, or in a folder there that is new or is for worktrees. Never where tools look for programs.
fn is_beside(tree: &Path, workspace: &Path) -> bool {
    let Some((parent, inner)) = workspace.parent().and_then(|parent| Some((parent, tree.strip_prefix(parent).ok()?)))
    else {
        return false;
    };
    let names: Vec<_> = inner.iter().map(|name| name.to_string_lossy()).collect();
    let is_for_worktrees = |first: &str| first.contains("worktree") || !parent.join(first).exists();
    let is_obeyed =
        |first: &str| first.starts_with('.') && !first.contains("worktree") || ["bin", "node_modules"].contains(&first);
    (names.len() == 1 || names.len() > 1 && is_for_worktrees(&names[0]))
        && !is_obeyed(&names[0])
        && search_path().iter().all(|folder| !folder.starts_with(tree))
}
