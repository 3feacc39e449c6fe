//! Gives the owner and a run each their own version of one of git's configuration files.
//!
//! git writes through a symbolic link, by renaming a file in the folder that the link leads to. So while any run lasts,
//! `config` is a link to `config.sayso/config`, and each run sees a folder of its own in place of `config.sayso`. A
//! mount on the file itself would not do: git could not write to it, and the owner's next `git config` would unmount it.
//!
//! The file and the link trade places in one step, so at every moment the owner's version is whole and has one name.
//! git follows the link first and takes its lock afterwards, so a git that looked just before a trade would write to
//! the wrong place. Both of git's locks are used to make that write fail instead.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use rustix::fs::{CWD, Mode, OFlags, RenameFlags, renameat_with};

/// A `commondir` would move git's configuration elsewhere. Only a file can be pinned, so one that changes nothing is.
/// Without the slash, libgit2 takes it for the current folder and finds no repository.
pub(super) const SAME_FOLDER: &str = "./\n";
/// sayso takes git's lock by making it a link to this, so one that a killed run left is told from git's own.
const OUR_LOCK: &str = "held-by-sayso";
const PATIENCE: Duration = Duration::from_secs(3);

/// The folder that the owner's version of `file` is in meanwhile.
pub(super) fn folder_of(file: &Path) -> PathBuf {
    file.with_added_extension("sayso")
}

/// The same folder's name on its way in or out.
fn passing_folder(file: &Path) -> PathBuf {
    file.with_added_extension("sayso-passing")
}

fn within(folder: &Path, file: &Path) -> PathBuf {
    folder.join(file.file_name().unwrap_or_default())
}

fn target_of(file: &Path) -> PathBuf {
    within(&folder_of(&within(Path::new(""), file)), file)
}

fn is_our_link(path: &Path, file: &Path) -> bool {
    fs::read_link(path).is_ok_and(|target| target == target_of(file))
}

/// Whether this is the lock beside a linked file. A run's own has the same name as the owner's, and is another file.
pub(super) fn is_lock(path: &Path) -> bool {
    path.parent().and_then(Path::extension).is_some_and(|ending| ending == "sayso")
}

fn is_plain_file(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|file| file.is_file())
}

/// The owner's version, if `file` is a link to it.
pub(super) fn behind(file: &Path) -> Option<PathBuf> {
    let real = within(&folder_of(file), file);
    (is_our_link(file, file) && crate::paths::is_real_folder(&folder_of(file)) && is_plain_file(&real)).then_some(real)
}

fn open_folder(folder: &Path) -> io::Result<File> {
    Ok(rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty())?.into())
}

/// Tries again for as long as something is in the way, within [`PATIENCE`].
fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if matches!(error.kind(), io::ErrorKind::AlreadyExists | io::ErrorKind::WouldBlock) => {
                if began.elapsed() > PATIENCE {
                    return Err(io::Error::other("git's lock on it has not gone"));
                }
                std::thread::sleep(Duration::from_micros(500));
            }
            outcome => return outcome,
        }
    }
}

/// Keeps other sayso processes away from the files of this git directory.
fn take_turn(file: &Path) -> io::Result<File> {
    let folder = File::open(file.parent().unwrap_or(file))?;
    patiently(|| Ok(folder.try_lock()?))?;
    Ok(folder)
}

/// It is this process's turn, so a lock of sayso's that is there already was left behind.
fn lock(file: &Path) -> io::Result<()> {
    match symlink(OUR_LOCK, file.with_added_extension("lock")) {
        Err(_) if is_locked_by_us(file) => Ok(()),
        outcome => outcome,
    }
}

fn is_locked_by_us(file: &Path) -> bool {
    fs::read_link(file.with_added_extension("lock")).is_ok_and(|target| target == Path::new(OUR_LOCK))
}

fn unlock(file: &Path) {
    if is_locked_by_us(file) {
        let _ = fs::remove_file(file.with_added_extension("lock"));
    }
}

fn trade(one: &Path, other: &Path) -> io::Result<()> {
    Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
}

/// Makes `file` a link, unless another run has. It stays so for as long as what this returns is held.
/// [`let_git_settle`] should follow in a moment.
pub(super) fn link(file: &Path) -> io::Result<File> {
    let (_turn, folder, passing) = (take_turn(file)?, folder_of(file), passing_folder(file));
    let real = within(&folder, file);
    if folder.symlink_metadata().is_err() {
        // It comes locked, since a git may still be on its way here from an earlier run's link.
        let _ = fs::remove_dir_all(&passing);
        fs::create_dir(&passing)?;
        // In a shared repository, others write here too.
        let _ = folder.parent().map(|git| fs::set_permissions(&passing, git.metadata()?.permissions()));
        lock(&within(&passing, file))?;
        fs::rename(&passing, &folder)?;
    }
    let held = open_folder(&folder)?;
    patiently(|| Ok(held.try_lock_shared()?))?;
    let linked = patiently(|| {
        if behind(file).is_some() {
            return Ok(());
        }
        if !is_plain_file(file) {
            return Err(io::Error::other("it is a link"));
        }
        lock(&real)?;
        let _ = fs::remove_file(&real);
        symlink(target_of(file), &real)?;
        trade(&real, file)?;
        // A git that has this lock is about to replace the link with its newer file, and then it all starts again.
        if patiently(|| lock(file)).is_ok() && behind(file).is_none() {
            unlock(file);
            return Err(io::ErrorKind::AlreadyExists.into());
        }
        Ok(())
    });
    unlock(&real);
    linked.map(|()| held)
}

/// By now no git is still on its way to where the file was, so the lock there can go.
pub(super) fn let_git_settle(file: &Path) {
    let _ = take_turn(file).map(|_turn| unlock(file));
}

/// Puts the `commondir` beside a linked file. It is written aside first, since git fails on an empty one.
pub(super) fn add_commondir(file: &Path) -> io::Result<()> {
    let (_turn, written) = (take_turn(file)?, folder_of(file).join("commondir"));
    fs::write(&written, SAME_FOLDER)?;
    Ok(renameat_with(CWD, &written, CWD, file.with_file_name("commondir"), RenameFlags::NOREPLACE)?)
}

/// Makes `file` an ordinary file again and removes all that is sayso's, unless a run still needs the link.
pub(super) fn unlink(file: &Path) -> io::Result<()> {
    let (_turn, folder, passing) = (take_turn(file)?, folder_of(file), passing_folder(file));
    let (real, held) = (within(&folder, file), open_folder(&folder));
    let _ = fs::remove_dir_all(&passing);
    unlock(file);
    let Ok(held) = held else { return Ok(()) };
    if held.try_lock().is_err() {
        unlock(&real);
        return Ok(());
    }
    let commondir = file.with_file_name("commondir");
    let is_placeholder = |text: Vec<u8>| text.is_empty() || text == SAME_FOLDER.as_bytes();
    if file.ends_with("config") && is_plain_file(&commondir) && fs::read(&commondir).is_ok_and(is_placeholder) {
        fs::remove_file(commondir)?;
    }
    // A lock that stays this long was left by a git that died.
    let _ = patiently(|| lock(&real));
    if behind(file).is_some() {
        // A second `git init` gives the file its link's permissions.
        if real.metadata()?.mode() & 0o077 == 0o077 {
            fs::set_permissions(&real, PermissionsExt::from_mode(0o600))?;
        }
        trade(&real, file).inspect_err(|_| unlock(&real))?;
        // An editor had just replaced the link with a newer file.
        if !is_our_link(&real, file) {
            trade(&real, file)?;
        }
    } else if is_plain_file(&real) {
        let _ = renameat_with(CWD, &real, CWD, file, RenameFlags::NOREPLACE);
    }
    fs::rename(&folder, &passing)?;
    fs::remove_dir_all(&passing)?;
    // It was made only so that it could be pinned.
    if file.ends_with("config.worktree") && is_plain_file(file) && file.metadata()?.len() == 0 {
        fs::remove_file(file)?;
    }
    Ok(())
}

/// Changes the owner's version under git's lock. Gives the state that it was in, if that changed it.
pub(super) fn edit(
    file: &Path,
    change: impl Fn(&[u8]) -> io::Result<Vec<u8>>,
) -> io::Result<Option<sandbox::FileState>> {
    let _turn = take_turn(file)?;
    let (real, written) = (behind(file).unwrap_or(file.to_owned()), folder_of(file).join("edited"));
    if !is_plain_file(&real) {
        return Err(io::Error::other("it is no longer a file"));
    }
    // The slow part is done first, so that the owner's git is seldom kept out.
    let seen = fs::read(&real)?;
    let prepared = change(&seen)?;
    patiently(|| lock(&real))?;
    let replace = || {
        let (found, old) = (sandbox::file_state(&real), fs::read(&real)?);
        let new = if old == seen { prepared } else { change(&old)? };
        if new == old {
            return Ok(None);
        }
        let mut file = File::create(&written)?;
        file.set_permissions(real.metadata()?.permissions())?;
        file.write_all(&new)?;
        fs::rename(&written, &real).map(|()| found)
    };
    let outcome = replace();
    unlock(&real);
    outcome
}
