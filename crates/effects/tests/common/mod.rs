//! A scratch home with a real repository in it, and a world that sees nothing else of this machine's environment.
#![allow(dead_code, clippy::unwrap_used)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use consent::Quantity;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use sayso_effects::{Classifier, Disk, Entry, Process, Report, Repository, World};

pub(crate) fn runner(cases: u32) -> TestRunner {
    TestRunner::new(Config { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })
}

/// Text as one shell word.
pub(crate) fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

pub(crate) struct Project {
    _folder: tempfile::TempDir,
    pub(crate) home: PathBuf,
    pub(crate) root: PathBuf,
    pub(crate) variables: Vec<(String, String)>,
    pub(crate) processes: Vec<Process>,
    temp: [PathBuf; 1],
    disk: Disk,
}

impl Project {
    /// On the branch `feature/x` of `acme/widgets`.
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir_in("/var/tmp").unwrap();
        let home = folder.path().canonicalize().unwrap();
        let root = home.join("project");
        fs::create_dir(&root).unwrap();
        let disk = Disk::new(&root).with_home(&home).with_state_paths([home.join("state")]);
        let project = Self {
            _folder: folder,
            home,
            root,
            variables: Vec::new(),
            processes: Vec::new(),
            temp: ["/tmp".into()],
            disk,
        };
        project.git("init -q -b main");
        project.git("-c user.name=t -c user.email=t@example.com commit -q --allow-empty -m start");
        project.git("switch -q -c feature/x");
        project.git("remote add origin https://github.com/acme/widgets.git");
        project
    }

    pub(crate) fn git(&self, arguments: &str) {
        let mut git = Command::new("git");
        git.args(arguments.split(' ')).current_dir(&self.root).env_clear().env("HOME", &self.home);
        assert!(git.env("PATH", std::env::var_os("PATH").unwrap()).status().unwrap().success());
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    pub(crate) fn link(&self, path: &str, target: &str) {
        symlink(target, self.root.join(path)).unwrap();
    }

    pub(crate) fn shell(&self, command: &str) -> Report {
        Classifier::new(self).shell(&command.replace("/home/user", self.home.to_str().unwrap()))
    }

    /// Each effect as its capability, the known parts of its target, and its count unless that is one.
    pub(crate) fn describe(&self, report: &Report) -> String {
        let describe = |effect: &consent::Effect| {
            let target = effect.target.clone();
            let number = target.number.map(|number| format!("#{number}"));
            let count = match effect.quantity {
                Quantity::Exactly(1) => None,
                Quantity::Exactly(count) => Some(format!("x{count}")),
                Quantity::Unbounded => Some("x?".into()),
            };
            let name = Some(effect.capability.name().to_owned());
            let words =
                [name, target.repo, number, target.branch, target.base, target.host, target.path, target.name, count];
            words.into_iter().flatten().collect::<Vec<_>>().join(" ")
        };
        report.effects.iter().map(describe).collect::<Vec<_>>().join("; ").replace(self.home.to_str().unwrap(), "~")
    }

    /// Each line is `command => effects`, and `⏎` is a new line in a command.
    #[track_caller]
    pub(crate) fn check(&self, cases: &str) {
        let cases =
            cases.lines().map(str::trim).filter(|line| !line.is_empty()).map(|line| line.rsplit_once(" =>").unwrap());
        let wrong = cases.filter_map(|(command, wanted)| {
            let got = self.describe(&self.shell(&command.replace('⏎', "\n")));
            (got != wanted.trim()).then(|| format!("{command}\n    wanted:{wanted}\n       got: {got}\n"))
        });
        let wrong: String = wrong.collect();
        assert!(wrong.is_empty(), "\n{wrong}");
    }
}

impl World for Project {
    fn cwd(&self) -> &Path {
        self.disk.cwd()
    }

    fn home(&self) -> Option<&Path> {
        self.disk.home()
    }

    fn workspace(&self) -> Option<&Path> {
        self.disk.workspace()
    }

    fn state_paths(&self) -> &[PathBuf] {
        self.disk.state_paths()
    }

    fn temp_folders(&self) -> &[PathBuf] {
        &self.temp
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.variables.iter().find(|(own, _)| own == name).map(|(_, value)| value.clone())
    }

    fn variable_names(&self) -> Vec<String> {
        self.variables.iter().map(|(name, _)| name.clone()).collect()
    }

    fn processes(&self) -> Vec<Process> {
        self.processes.clone()
    }

    fn text(&self, path: &Path) -> Option<String> {
        path.starts_with(&self.home).then(|| self.disk.text(path))?
    }

    fn entry(&self, path: &Path) -> Option<Entry> {
        path.starts_with(&self.home).then(|| self.disk.entry(path))?
    }

    fn names(&self, folder: &Path) -> Vec<String> {
        if folder.starts_with(&self.home) { self.disk.names(folder) } else { Vec::new() }
    }

    fn repository(&self, folder: &Path) -> Option<Repository> {
        self.disk.repository(folder)
    }
}
