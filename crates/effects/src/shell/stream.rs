//! Follows what commands print. A file is read only if its text comes to matter, and a credential counts as
//! shown only if it reaches the terminal or a file.

use std::path::Path;
use std::rc::Rc;

use consent::{Capability, Target};

use super::marks::{Mark, Secret};
use super::walk::Walk;
use crate::Entry;
use crate::findings::{at_path, named};
use crate::paths::{Change, is_credential};
use crate::text::{Hole, PLAIN, UNKNOWN, has_hole, literal, unknown};

impl Walk<'_> {
    pub(crate) fn resolve(&self, path: &str) -> Option<String> {
        self.found.resolve(&self.state.cwd, path, true)
    }

    pub(crate) fn entry(&self, path: &str) -> Option<Entry> {
        self.found.entry(&self.resolve(path)?)
    }

    pub(crate) fn change(&mut self, path: &str, change: Change) {
        if !self.spend(4096 + 128 * path.len()) {
            return;
        }
        self.found.acts += usize::from(!self.found.listed("devices", path));
        self.found.change(&self.state.cwd, path, change);
        self.change_mounted(path, change);
        if change == Change::Create {
            self.made.extend(self.resolve(path));
        }
        if let Some(stayed) = self.state.stayed.as_ref().filter(|_| change == Change::Delete && !path.starts_with('/'))
        {
            let there = self.found.resolve(stayed, &path.replace('*', &PLAIN.to_string()), false);
            if let Some(there) = there.filter(|there| has_hole(there) || self.found.entry(there).is_some()) {
                self.found.change_resolved(&there, &there, change);
            }
        }
    }

    /// A change inside a container reaches the folders of this machine's that it was given.
    fn change_mounted(&mut self, written: &str, change: Change) {
        let Some(path) = self.resolve(written).filter(|_| !self.mounts.is_empty()) else { return };
        let was_elsewhere = std::mem::replace(&mut self.found.elsewhere, false);
        for (inside, outside) in &self.mounts {
            // The place where it is mounted cannot itself be removed.
            let rest = match Path::new(&path).strip_prefix(inside) {
                Ok(rest) if rest != Path::new("") => rest.to_string_lossy().replace('*', &PLAIN.to_string()),
                _ if Path::new(inside).starts_with(&path) => PLAIN.into(),
                _ => continue,
            };
            self.found.change(outside, &rest, change);
        }
        self.found.elsewhere = was_elsewhere;
    }

    /// Outside the workspace, an empty folder matters only among settings.
    pub(crate) fn make_folder(&mut self, written: &str) {
        let path = self.resolve(written).filter(|_| self.spend(4096 + 128 * written.len()));
        match path {
            Some(path) if self.found.in_workspace(&path) || self.found.is_consent(&path, Change::Create) => {
                self.change(written, Change::Create);
            }
            path => {
                self.found.acts += 1;
                self.made.extend(path);
            }
        }
    }

    fn mark(&mut self, mark: Mark) -> String {
        let Some(character) = Hole::Noted(self.marks.len()).character() else {
            self.spend(usize::MAX);
            return unknown();
        };
        self.marks.push(mark);
        character.to_string()
    }

    fn marked(&self, character: char) -> Option<&Mark> {
        if let Hole::Noted(index) = Hole::of(character)? { self.marks.get(index) } else { None }
    }

    pub(crate) fn secret(&mut self, target: Target, kind: Secret) -> String {
        self.secret_on(Vec::new(), target, kind)
    }

    fn secret_on(&mut self, lines: Vec<String>, target: Target, kind: Secret) -> String {
        self.mark(Mark::Secret { target: Box::new(target), text: Rc::clone(&self.found.text), kind, lines })
    }

    /// What a listing of the environment would print.
    pub(crate) fn environment(&mut self) -> String {
        let inherited = if self.found.elsewhere { Vec::new() } else { self.found.world.variable_names() };
        self.spend(2048 * (inherited.len() + self.state.exported.len()));
        let names = inherited.iter().map(String::as_str).chain(self.state.exported.iter().map(|name| &**name));
        let values = names.map(|name| (name, self.variable(name)));
        let held = values.filter(|(name, value)| is_credential(name, value.as_deref()));
        let lines: Vec<String> =
            held.map(|(name, value)| format!("{name}={}", value.unwrap_or_else(unknown))).collect();
        // What another machine's holds is not known, so no part of it is a known read.
        self.found.acts += usize::from(self.found.remote);
        let (lines, kind) = match lines.is_empty() {
            _ if self.found.remote || self.state.unread => (Vec::new(), Secret::Environment),
            true => (lines, Secret::Unconfirmed),
            false => (lines, Secret::Environment),
        };
        self.secret_on(lines, named(Some("environment".into())), kind)
    }

    pub(crate) fn holds_secrets(&self, output: &str) -> bool {
        output.chars().any(|next| matches!(self.marked(next), Some(Mark::Secret { .. })))
    }

    /// Some of this output's lines. `keep` says what becomes of each credential, given its lines.
    pub(crate) fn narrowed(
        &mut self,
        output: &str,
        keep: impl Fn(Secret, &[String]) -> Option<(Secret, Vec<String>)>,
    ) -> String {
        let mut kept = unknown();
        for character in output.chars() {
            let Some(Mark::Secret { target, text, kind, lines }) = self.marked(character) else { continue };
            let cost = 256 * lines.iter().map(String::len).sum::<usize>();
            let narrowed = keep(*kind, lines).map(|(kind, lines)| Mark::Secret {
                target: target.clone(),
                text: text.clone(),
                kind,
                lines,
            });
            kept.extend(narrowed.map(|mark| self.mark(mark)));
            if !self.spend(cost) {
                break;
            }
        }
        kept
    }

    pub(crate) fn processes(&mut self) -> String {
        self.mark(Mark::Processes)
    }

    pub(super) fn names_processes(&self, text: &str) -> bool {
        text.chars().any(|character| matches!(self.marked(character), Some(Mark::Processes)))
    }

    /// What printing a file would print.
    pub(crate) fn contents(&mut self, written: &str) -> String {
        if let Some(trace) = &self.trace {
            return trace.visitor.contents(&super::visitor::plain(written), &trace.site).unwrap_or_else(unknown);
        }
        let affordable = self.spend(2048 + 32 * written.len());
        if self.found.remote {
            let path = crate::paths::absolute(&self.state.cwd, written).unwrap_or_else(|| format!("/{written}"));
            // The other machine has a home folder of its own.
            let in_home = path
                .find("/.")
                .zip(self.found.world.home())
                .map(|(at, home)| format!("{}{}", home.display(), &path[at..]));
            self.found.acts +=
                usize::from([Some(path), in_home].iter().flatten().any(|path| self.is_secret_name(path)));
        }
        let Some(path) = self.resolve(written).filter(|_| affordable && !self.found.elsewhere) else {
            return unknown();
        };
        if let Some(text) = self.files.get(&path) {
            return text.clone();
        }
        let as_written = crate::paths::absolute(&self.state.cwd, written).filter(|other| *other != path);
        let is_linked = as_written.is_some_and(|path| self.found.listed("secret-paths", &path));
        if !self.found.is_secret(&path) && !is_linked {
            return if path == "/dev/null" { String::new() } else { self.mark(Mark::File(path)) };
        }
        let is_settings =
            !is_linked && !self.found.is_wholly_secret(&path) || self.found.listed("secret-settings", &path);
        let (kind, lines) = match is_settings {
            true => (Secret::Settings, self.found.secret_lines(&path).unwrap_or_default()),
            false => (Secret::Whole, Vec::new()),
        };
        self.secret_on(lines, at_path(Some(crate::paths::known_part(&path).0.to_owned())), kind)
    }

    /// A file of credentials that a search of its folder would open. Any line of a key is part of it.
    pub(crate) fn search_contents(&mut self, path: &str) -> String {
        match self.file_text(path).filter(|_| self.found.is_wholly_secret(path)) {
            Some(text) if text.is_empty() => text,
            Some(text) => {
                self.secret_on(text.lines().map(String::from).collect(), at_path(Some(path.into())), Secret::Settings)
            }
            None => self.contents(path),
        }
    }

    fn is_secret_name(&self, path: &str) -> bool {
        self.found.listed("secret-paths", path) || self.found.listed("secret-settings", path)
    }

    /// What a file of this name would hold, where its text cannot be read.
    pub(crate) fn secret_by_name(&mut self, path: String) -> String {
        let kind = if self.found.listed("secret-paths", &path) { Secret::Whole } else { Secret::Settings };
        if self.is_secret_name(&path) { self.secret(at_path(Some(path)), kind) } else { String::new() }
    }

    /// A file's text as the commands so far would have left it.
    pub(crate) fn file_text(&mut self, written: &str) -> Option<String> {
        let path = self.resolve(written).filter(|path| !has_hole(path) && !self.found.elsewhere)?;
        let text = match self.files.get(&path).cloned() {
            Some(text) => self.with_file_texts(&text),
            None => literal(&self.found.world.text(Path::new(&path))?),
        };
        self.spend(text.len()).then_some(text)
    }

    pub(crate) fn was_written(&self, path: &str) -> bool {
        self.resolve(path).is_some_and(|path| self.files.contains_key(&path))
    }

    /// Output with the text of each file in place of its mark.
    pub(crate) fn with_file_texts(&mut self, output: &str) -> String {
        let mut text = String::new();
        for character in output.chars() {
            match self.marked(character) {
                Some(Mark::File(path)) => {
                    let read = self.found.world.text(Path::new(path)).filter(|_| !has_hole(path));
                    let read =
                        read.filter(|read| read.len() <= super::MAX_BYTES).map_or_else(unknown, |read| literal(&read));
                    if !self.spend(1024 + read.len()) {
                        return unknown();
                    }
                    text += &read.replace("\r\n", "\n");
                }
                _ => text.push(character),
            }
        }
        text
    }

    /// Output that goes to a file, given by its resolved path.
    pub(crate) fn store(&mut self, path: Option<String>, output: &str, append: bool) {
        if path.as_deref() == Some("/dev/null") || self.found.elsewhere {
            return;
        }
        self.reveal(output, |kind| kind == Secret::Whole);
        let Some(path) = path else { return };
        let before = match self.files.remove(&path) {
            Some(before) if append => before,
            None if append && self.found.entry(&path).is_some() => self.mark(Mark::File(path.clone())),
            _ => String::new(),
        };
        self.files.insert(path, before + output);
    }

    /// Records the credentials in some output as shown.
    pub(crate) fn reveal(&mut self, output: &str, counts: fn(Secret) -> bool) {
        let mut seen = std::collections::BTreeSet::new();
        for character in output.chars() {
            if let Some(Mark::Secret { target, text, kind, .. }) = self.marked(character)
                && *kind != Secret::Unconfirmed
                && counts(*kind)
                && seen.insert(character)
            {
                let (target, text) = (Target::clone(target), Rc::clone(text));
                let outer = std::mem::replace(&mut self.found.text, text);
                self.found.add(Capability::SecretRead, target);
                self.found.text = outer;
            }
        }
    }

    /// Something made from this output, which still shows the credentials that `keeps` accepts.
    pub(crate) fn derived(&self, output: &str, keeps: impl Fn(Secret) -> bool) -> String {
        let kept = output.chars().filter(|character| match self.marked(*character) {
            Some(Mark::Secret { kind, .. }) => keeps(*kind),
            mark => matches!(mark, Some(Mark::Processes)),
        });
        [UNKNOWN].into_iter().chain(kept).collect()
    }

    /// Some of this output's lines. Each keeps its start, which says where a path lies.
    pub(crate) fn selected(&self, output: &str, keeps: impl Fn(Secret) -> bool) -> String {
        if output.chars().any(|character| self.marked(character).is_some()) {
            return self.derived(output, keeps);
        }
        output
            .lines()
            .map(|line| if has_hole(line) { format!("{line}\n") } else { format!("{line}{UNKNOWN}\n") })
            .collect()
    }
}
