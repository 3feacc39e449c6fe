//! `cp`, `mv`, `ln`, `install`, `scp` and `rsync` take some sources, then a destination. `sftp` reads them.

use consent::Capability;

use super::Command;
use crate::Entry;
use crate::findings::on_host;
use crate::paths::Change;
use crate::shell::Walk;
use crate::text::{PLAIN, fits, has_hole, is_hole, known, last_part};
use crate::url::{host_of, is_local};

impl Walk<'_> {
    pub(super) fn copy(&mut self, kind: &str, call: &Command<'_>) {
        let is_remote = |path: &str| kind == "sync" && path.split('/').next().is_some_and(|first| first.contains(':'));
        let mut sources = call.operands();
        let folder = call.args.value("-t --target-directory").filter(|_| kind != "sync");
        let last = || if sources.len() > 1 { sources.pop() } else { (kind == "link").then_some(".") };
        let Some(destination) = folder.or_else(last) else { return };
        let is_folder = folder.is_some()
            || sources.len() > 1
            || destination.ends_with('/')
            || self.entry(destination) == Some(Entry::Folder) && !call.args.has("-T -n --no-target-directory");
        let host = known(&host_of(destination));
        if is_remote(destination) && !host.as_deref().is_some_and(is_local) {
            self.found.add(Capability::NetWrite, on_host(host));
        }
        for source in sources {
            if !self.spend(16_384) {
                return;
            }
            if kind == "move" || call.args.has("--remove-source-files") && !is_remote(source) {
                self.change(source, Change::Delete);
            }
            let name = last_part(source.rsplit(':').next().unwrap_or(source)).replace(is_hole, &PLAIN.to_string());
            let spreads = name == "." || kind == "sync" && source.ends_with('/');
            let to = if is_folder && !spreads { format!("{destination}/{name}") } else { destination.to_owned() };
            if is_remote(destination) {
                self.send(source);
            } else if kind == "link" {
                self.link(source, &to);
            } else if spreads {
                self.spread(source, &to, call);
            } else {
                self.change(&to, Change::Overwrite);
                let moved =
                    self.resolve(&to).zip(self.resolve(source)).filter(|(_, from)| self.found.in_workspace(from));
                self.found.moves.extend(moved.filter(|_| kind == "move"));
                self.carry(source, &to, kind == "move" || is_remote(source));
            }
        }
    }

    /// `sftp` and `ftp`, whose commands are their input.
    pub(super) fn transfer(&mut self, call: &Command<'_>) {
        let commands = self.with_file_texts(call.input.unwrap_or_default());
        let mut verbs = commands.split(['\n', ';']).filter_map(|line| line.split_whitespace().next());
        if verbs.any(|verb| has_hole(verb) || fits(call.program.setting("writes"), verb)) {
            self.effect(Capability::NetWrite, "1", call);
        }
    }

    /// A link replaces whatever has its name, and is not written through.
    fn link(&mut self, source: &str, to: &str) {
        let Some(path) = self.found.resolve(&self.state.cwd, to, false) else { return self.change(to, Change::Edit) };
        self.found.change_resolved(&path, &path, Change::Overwrite);
        self.found.links.insert(path, source.to_owned());
    }

    /// A folder's contents go into another.
    fn spread(&mut self, source: &str, to: &str, call: &Command<'_>) {
        if call.args.raw.iter().any(|word| word.starts_with("--del")) {
            self.change(&format!("{to}/{PLAIN}"), Change::Delete);
            let history = format!("{to}/.git");
            let is_spared = call.args.raw.iter().any(|word| word.contains(".git") || fits("--*-from*|-C|--cvs*", word));
            if !is_spared && self.entry(&history).is_some() && self.entry(&format!("{source}/.git")).is_none() {
                self.change(&history, Change::Delete);
            }
        }
        let names = self.resolve(source).map(|folder| self.found.world.names(folder.as_ref())).unwrap_or_default();
        if names.is_empty() || names.len() > 64 {
            return self.change(to, Change::Overwrite);
        }
        names.iter().for_each(|name| self.change(&format!("{to}/{name}"), Change::Overwrite));
    }

    /// Later commands that read the copy read what the source holds.
    fn carry(&mut self, source: &str, to: &str, only_if_written: bool) {
        let Some(path) = self.resolve(to) else { return };
        let stays_secret = self.found.listed("secret-paths", &path) || self.found.listed("secret-settings", &path);
        if !stays_secret && (!only_if_written || self.was_written(source)) {
            let contents = self.contents(source);
            self.store(Some(path), &contents, false);
        }
    }
}
