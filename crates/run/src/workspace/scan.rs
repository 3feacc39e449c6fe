//! Reading a workspace in the background, while the rest of a run is prepared.

use std::io;
use std::path::Path;
use std::sync::mpsc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, anyhow};
use consent::Standing;
use gate::Home;
use sandbox::Confinement;
use undo::{Store, Taken};

use super::git_folders::{GitFolders, Locked};
use super::unsaved::Granted;
use crate::site::Site;

pub(crate) struct Scan {
    pub(super) began: SystemTime,
    snapshot: mpsc::Receiver<io::Result<Taken>>,
    git: JoinHandle<GitFolders>,
}

impl Scan {
    pub(crate) fn start(home: &Home, site: &Site, grants: &[Standing], confinement: Confinement) -> Self {
        let (store, roots, granted) = (Store::new(home), site.writable(), Granted::of(site, grants));
        let is_writable = move |path: &Path| confinement == Confinement::Unconfined || granted.covers(path);
        let (began, (done, snapshot)) = (SystemTime::now(), mpsc::channel());
        std::thread::spawn(move || drop(done.send(store.take_run(&roots, is_writable))));
        let roots = site.writable();
        Self { began, snapshot, git: std::thread::spawn(move || GitFolders::under(&roots, Locked::Skip)) }
    }

    /// `say` shows the owner a line, if it takes long.
    pub(super) fn finish(self, say: &dyn Fn(&str)) -> Result<(Taken, GitFolders)> {
        let taken = wait_for_snapshot(&self.snapshot, say).context("cannot take a snapshot of the workspace")?;
        Ok((taken, self.git.join().map_err(|_| anyhow!("the search for repositories failed"))?))
    }
}

fn wait_for_snapshot(taking: &mpsc::Receiver<io::Result<Taken>>, say: &dyn Fn(&str)) -> Result<Taken> {
    let (began, mut patience) = (Instant::now(), Duration::from_secs(1));
    loop {
        match taking.recv_timeout(patience) {
            Err(mpsc::RecvTimeoutError::Timeout) => {
                say(&format!("taking a snapshot of the workspace ({} s so far)", began.elapsed().as_secs()))
            }
            other => return Ok(other??),
        }
        patience = Duration::from_secs(5);
    }
}
