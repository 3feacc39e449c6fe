//! What a run does to the owner's files: saved before it, watched during it, and checked and told after it.
//!
//! ```text
//! scan (snapshot) → protection (mounts) → monitor, against the baseline → journal (collect, put back, settle) → notice
//! ```

mod authorship;
mod baseline;
mod config_link;
mod content;
mod folder;
mod git_config;
mod git_folders;
mod journal;
mod monitor;
mod place;
mod protection;
mod published;
mod scan;
mod unsaved;
mod worktrees;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use consent::{Capability, Dimension, Standing};
use gate::{Caller, FullNotice, Gate, Home, text};
use sandbox::{Confinement, Layout};
use undo::{Store, Taken, Unsaved};

use self::baseline::Baseline;
pub(crate) use self::folder::{CallLog, RunFolder, remove_tree};
pub(crate) use self::git_folders::{GitFolders, Locked};
pub use self::journal::finish_abandoned_runs;
use self::journal::{Journal, Progress};
use self::monitor::Monitor;
use self::protection::Protection;
use self::published::Sources;
pub(crate) use self::scan::Scan;
pub(crate) use self::unsaved::{Granted, foresee_unsaved};
pub(crate) use self::worktrees::make_room;
use crate::site::Site;

/// A run that is over by then, and wrote nothing, is spared the disk's time.
const FLUSHED_AFTER: Duration = Duration::from_millis(100);

pub(crate) struct Opening<'a> {
    pub(crate) home: &'a Home,
    pub(crate) site: &'a Site,
    pub(crate) caller: &'a Caller,
    pub(crate) grants: &'a [Standing],
    pub(crate) confinement: Confinement,
    pub(crate) folder: &'a RunFolder,
}

/// A workspace that has been saved, and is ready for a program.
pub(crate) struct Workspace {
    /// What the owner should hear as the run starts.
    pub(crate) remarks: Vec<String>,
    site: Site,
    write_log: PathBuf,
    protection: Protection,
    monitor: Monitor,
    /// Once the sender is dropped, the thread gives the snapshot back if it has not flushed it yet.
    flushing: Option<(mpsc::Sender<()>, JoinHandle<Option<Taken>>)>,
}

/// A workspace whose program has ended.
pub(crate) struct Closing {
    progress: Progress,
    remarks: Vec<String>,
    protection: Protection,
}

impl Workspace {
    /// `scrub` takes the secrets out of the run's copy of a configuration file. `say` shows the owner a line.
    pub(crate) fn open(
        opening: &Opening<'_>,
        scan: Scan,
        scrub: impl FnMut(&Path, &str) -> String,
        say: &dyn Fn(&str),
    ) -> Result<Self> {
        let &Opening { home, site, caller, grants, confinement, folder } = opening;
        let (store, roots, is_confined) = (Store::new(home), site.writable(), confinement == Confinement::Confined);
        let granted = Granted::of(site, grants);
        let is_writable = |path: &Path| !is_confined || granted.covers(path);
        let (began, (taken, git)) = (scan.began, scan.finish(say)?);
        let (writable, read_only): (Vec<_>, Vec<_>) =
            taken.unsaved().into_iter().partition(|(path, _)| is_writable(path));
        if read_only.iter().any(|(path, reason)| *reason == Unsaved::DiskFull && path.iter().any(|part| part == ".git"))
        {
            store.discard(&taken.saved);
            bail!("cannot take a snapshot of the workspace: the disk is nearly full");
        }

        let mut protection = match is_confined {
            true => Protection::over(site, &folder.path, |path| taken.tracks(path), scrub)?,
            false => Protection::default(),
        };
        let places = unsaved::places(read_only.iter().map(|(path, _)| path.clone()).collect(), &roots);
        protection.make_read_only(&places, &roots);
        let mut remarks = std::mem::take(&mut protection.remarks);
        remarks.extend(unsaved::remarks(&read_only, &places, &site.workspace, Some(&caller.job)));
        remarks.extend(unsaved::remarks(&writable, &[], &site.workspace, None));

        let baseline = Baseline::new(roots, &git, &[&site.workspace, &site.cwd], site.repository.as_ref());
        let journal = Journal {
            job: caller.job.clone(),
            origin: caller.origin.clone(),
            workspace: site.workspace.clone(),
            common: site.repository.as_ref().map(|repository| repository.common_dir.clone()),
            is_confined,
            saved: taken.saved.clone(),
            began,
            sources: sources(site, grants, &baseline, &taken),
            baseline,
            copies: protection.copies.clone(),
        };
        let progress = Progress::new(journal, home, folder);
        let written = [progress.write().context("cannot write the run's journal")?, folder.path.clone()];
        // The program need not wait until all this would outlive a power cut.
        let (running, has_ended) = mpsc::channel();
        let flush = move || {
            if has_ended.recv_timeout(FLUSHED_AFTER) != Err(mpsc::RecvTimeoutError::Timeout) {
                return Some(taken);
            }
            let _ = store.flush(taken);
            let _ = written.map(|path| File::open(path).and_then(|file| file.sync_all()));
            None
        };
        let flushing = (running, std::thread::spawn(flush));
        let (monitor, write_log) = (Monitor::start(progress), folder.write_log());
        Ok(Self { remarks, site: site.clone(), write_log, protection, monitor, flushing: Some(flushing) })
    }

    /// Adds nothing outside the writable folders.
    pub(crate) fn lay_out(&self, layout: &mut Layout) {
        layout.mounts.extend_from_slice(&self.protection.mounts);
        layout.write_log = Some((self.write_log.clone(), self.site.writable()));
    }

    /// Once no process of the run is left. After this, the scratch folder holds nothing that is kept.
    pub(crate) fn close(mut self, home: &Home, scratch: &Path) -> Result<Closing> {
        undo::free_reserve_if_full(home);
        let mut progress = self.monitor.stop().context("the workspace has been closed already")?;
        let mut remarks = progress.collect(None);
        let flushing = self.flushing.take().map(|(_running, thread)| thread);
        if let Some(Ok(Some(taken))) = flushing.map(JoinHandle::join) {
            let store = Store::new(home);
            let _ = if progress.may_have_written() { store.flush(taken) } else { store.flush_shared(taken) };
        }
        let dropped = worktrees::dropped(&self.site.workspace, scratch, &self.site.home);
        remarks.extend(
            (!dropped.is_empty())
                .then(|| format!("Written beside the workspace, and not kept: {}.", text::list(dropped, 5))),
        );
        Ok(Closing { progress, remarks, protection: std::mem::take(&mut self.protection) })
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        self.monitor.stop();
    }
}

impl Closing {
    /// Puts things back, and closes the run's notice with the `others` that the supervisor has to make.
    pub(crate) fn tell(
        mut self,
        gate: &Gate,
        others: impl FnOnce() -> Vec<String>,
        status: u8,
    ) -> gate::Result<FullNotice> {
        let (settled, deed) = self.progress.settle();
        std::thread::scope(|scope| {
            scope.spawn(|| drop(self.protection));
            self.progress.close_notice(gate, [self.remarks, settled, others()].concat(), deed, Some(status.into()))
        })
    }
}

fn sources(site: &Site, grants: &[Standing], baseline: &Baseline, taken: &Taken) -> Sources {
    let rules = grants.iter().flat_map(|standing| &standing.grant.rules);
    let pushes = rules.filter(|rule| rule.speaks_of(Capability::GitPush) || rule.speaks_of(Capability::GitRewrite));
    let branches = |rule: &consent::Rule| rule.scope.get(&Dimension::Branch).cloned().unwrap_or(vec!["*".into()]);
    let remote = site.repository.as_ref().and_then(|repository| repository.main_remote());
    // A folder that the run can write to proves nothing.
    let is_apart = |url: &String| url.contains(':') || crate::paths::is_apart(Path::new(url), &site.writable());
    Sources {
        tree: site.workspace.clone(),
        remote: remote.map(|remote| remote.url.trim_start_matches("file://").to_owned()).filter(is_apart),
        pushable: pushes.flat_map(branches).collect(),
        tracked: baseline.paths().filter(|path| taken.tracks(path)).map(Path::to_owned).collect(),
    }
}
