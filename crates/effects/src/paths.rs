//! Where a path leads, and what writing, deleting or showing it amounts to.

use std::path::{Path, PathBuf};

use catalog::Agent;
use consent::{Capability, Quantity, Target};

use crate::findings::{Findings, ONCE, at_path, on_host};
use crate::text::{PLAIN, fits, fits_parts, has_hole, is_hole, known, last_part, parts, starts_anywhere};
use crate::url::{host_of, is_local};
use crate::{Entry, Harm};

const MAX_PATH_BYTES: usize = 4096;
const MAX_PARTS: usize = 64;
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    /// Makes it if it is missing.
    Create,
    /// Keeps what is there, or most of it.
    Edit,
    Overwrite,
    Delete,
}

impl Change {
    fn capability(self) -> Capability {
        if self == Self::Delete { Capability::FsDelete } else { Capability::FsWrite }
    }
}

impl Findings<'_> {
    /// The absolute path with links followed. Parts that are not known stay as holes, but never the first.
    pub(crate) fn resolve(&self, cwd: &str, path: &str, follow_last: bool) -> Option<String> {
        let full = absolute(cwd, path)?;
        let follow_last = follow_last || full.ends_with('/');
        let mut pending: Vec<String> = parts(&full).into_iter().rev().map(str::to_owned).collect();
        let (mut resolved, mut links) = (String::new(), 0);
        while let Some(part) = pending.pop() {
            let parent = resolved.len();
            match part.as_str() {
                "." => continue,
                ".." => {
                    resolved.truncate(resolved.rfind('/').unwrap_or(0));
                    continue;
                }
                _ => resolved.extend(["/", &part]),
            }
            if (follow_last || !pending.is_empty())
                && let Some(target) = self.link(&resolved)
            {
                links += 1;
                if links > MAX_LINKS {
                    return None;
                }
                resolved.truncate(if absolute("/", &target)? == target { 0 } else { parent });
                pending.extend(parts(&target).into_iter().rev().map(str::to_owned));
            }
        }
        Some(if resolved.is_empty() { "/".into() } else { resolved })
    }

    fn link(&self, path: &str) -> Option<String> {
        // These lead to this process's descriptors, not to the command's.
        if path.starts_with("/dev/") || path.starts_with("/proc/") {
            return None;
        }
        self.links.get(path).cloned().or_else(|| match self.entry(path)? {
            Entry::Link(target) => Some(target.to_string_lossy().into_owned()),
            _ => None,
        })
    }

    pub(crate) fn entry(&self, path: &str) -> Option<Entry> {
        if self.elsewhere || has_hole(path) { None } else { self.world.entry(Path::new(path)) }
    }

    pub(crate) fn change(&mut self, cwd: &str, written: &str, change: Change) {
        if written.is_empty() || written == "/dev/null" {
            return;
        }
        let as_written = absolute(cwd, written).filter(|path| !path.contains("/..")).unwrap_or_default();
        match self.resolve(cwd, written, change != Change::Delete) {
            Some(path) => self.change_resolved(&path, &as_written, change),
            None => self.add(change.capability(), Target::default()),
        }
    }

    pub(crate) fn change_resolved(&mut self, path: &str, as_written: &str, change: Change) {
        let capability = change.capability();
        if let ["dev", "tcp" | "udp", host, ..] = parts(path)[..] {
            if !is_local(host) {
                self.add(Capability::NetWrite, on_host(known(host)));
            }
            return;
        }
        let (folder, beneath) = known_part(path);
        let quantity = if beneath { Quantity::Unbounded } else { ONCE };
        let target = at_path(Some(folder.to_owned()));
        if self.elsewhere || self.listed("devices", path) || change == Change::Create && self.entry(path).is_some() {
            return;
        }
        if self.is_consent(path, change) || as_written != path && self.is_consent(as_written, change) {
            return self.add_many(Capability::ConsentChange, target, quantity);
        }
        let place = Path::new(folder);
        let linked = self.linked_tree(place).filter(|_| !self.is_temporary(path));
        let workspace = linked.as_deref().or(self.world.workspace());
        let takes_workspace = change == Change::Delete
            && workspace.is_some_and(|root| root.starts_with(place) && !(beneath && root == place))
            && !(beneath && self.is_temporary(path));
        if let Some(inner) = workspace.and_then(|root| place.strip_prefix(root).ok()).filter(|_| !takes_workspace) {
            self.report.changed.insert((capability, place.to_owned()));
            let loses = matches!(change, Change::Delete | Change::Overwrite);
            if loses && is_history(&inner.to_string_lossy(), path) {
                self.add_many(Capability::FsDelete, target, quantity);
            } else {
                self.note_risk(folder, beneath, change);
                if beneath && change == Change::Overwrite {
                    self.risk_in_place(path);
                }
            }
        } else if change != Change::Delete && self.is_temporary(&format!("{path}/{PLAIN}")) {
            // Unpacking or copying into a temporary folder names the folder itself.
        } else if takes_workspace || !(self.is_temporary(path) || self.is_cache(path)) {
            self.add_many(capability, target, quantity);
            if change == Change::Delete && !beneath {
                self.protected_beneath(place);
            }
        }
    }

    /// `beneath` says that the path goes on beneath `place`, in a way that the text does not show.
    fn note_risk(&mut self, place: &str, beneath: bool, change: Change) {
        // Bytes that are not UTF-8 have been lost from the text, so the file may be there under another spelling.
        // And a folder that was put together from another program's output may be wrong.
        let is_doubtful = change != Change::Create && !place.is_ascii() || change == Change::Delete && beneath;
        if is_doubtful && self.entry(place).is_none() {
            let above = Path::new(place).ancestors().filter_map(Path::to_str).find(|above| self.entry(above).is_some());
            above.into_iter().for_each(|above| self.risk(above, Harm::Unnamed));
        }
        let harm = match change {
            _ if self.entry(place).is_none() => Harm::Create,
            Change::Create => Harm::Create,
            Change::Delete => Harm::Delete,
            Change::Edit | Change::Overwrite if beneath => Harm::Unnamed,
            Change::Edit => Harm::Edit,
            Change::Overwrite => Harm::Overwrite,
        };
        self.risk(place, harm);
        // A file that was moved here is overwritten under its new name.
        let source = |(to, from): &(String, String)| {
            Some(from.clone() + place.strip_prefix(to).filter(|_| Path::new(place).starts_with(to))?)
        };
        if let Some(source) = self.moves.iter().rev().find_map(source).filter(|_| change == Change::Overwrite) {
            self.risk(&source, Harm::Overwrite);
        }
    }

    /// Whatever is at or beneath `path` would be written over.
    pub(crate) fn risk_in_place(&mut self, path: &str) {
        let (place, _) = known_part(path);
        let harm = self.entry(place).filter(|_| self.in_workspace(place)).map(|entry| match entry {
            Entry::Folder => Harm::Unnamed,
            _ => Harm::Edit,
        });
        if let Some(harm) = harm {
            self.risk(place, harm);
            self.risk(&path.replace(is_hole, "*"), Harm::InPlace);
        }
    }

    /// The other work tree of the workspace's repository that holds `place`. The repository must know of it too.
    fn linked_tree(&self, place: &Path) -> Option<PathBuf> {
        let world = self.world;
        let workspace = world.workspace().filter(|root| !place.starts_with(root) && !root.starts_with(place))?;
        if let Some(new) = self.new_trees.iter().find(|tree| place.starts_with(tree)) {
            return Some(new.clone());
        }
        let root = place.ancestors().find(|folder| world.entry(&folder.join(".git")).is_some())?;
        let common = world.repository(workspace).filter(|repository| repository.root == workspace)?.common_dir;
        let git = root.join(".git");
        let is_recorded = || {
            let record = root.join(world.text(&git)?.strip_prefix("gitdir:")?.trim());
            let back = world.text(&record.join("gitdir"))?;
            Some(record.parent()? == common.join("worktrees") && Path::new(back.trim()) == git)
        };
        let holds_home = world.home().is_some_and(|home| home.starts_with(root));
        (!holds_home && (common == git || is_recorded() == Some(true))).then(|| root.to_owned())
    }

    /// Whether a new work tree here would lie beside the workspace or at home, in a folder from which nothing loads
    /// files unasked.
    pub(crate) fn suits_work_tree(&self, path: &str) -> bool {
        let around = self.world.workspace().and_then(Path::parent).filter(|around| around.parent().is_some());
        let inner = around
            .into_iter()
            .chain(self.world.home())
            .find_map(|above| Path::new(path).strip_prefix(above).ok()?.to_str());
        let is_plain = |part: &&str| !part.starts_with('.') && !fits("bin|Library", part);
        inner.is_some_and(|inner| !inner.starts_with(is_hole) && parts(inner).iter().all(is_plain))
    }

    pub(crate) fn is_temporary(&self, path: &str) -> bool {
        let path = Path::new(path);
        // A home that lies in a temporary folder, as in some containers, is still a home.
        let home = self.world.home().filter(|home| path.starts_with(home) || home.starts_with(path));
        let holds_home = |folder: &Path| home.is_some_and(|home| home.starts_with(folder) && home != folder);
        self.world.temp_folders().iter().any(|folder| path.starts_with(folder) && path != folder && !holds_home(folder))
    }

    pub(crate) fn in_workspace(&self, path: &str) -> bool {
        self.world.workspace().is_some_and(|root| Path::new(path).starts_with(root))
    }

    fn is_cache(&self, path: &str) -> bool {
        let mut scratch = Agent::all().flat_map(Agent::scratch_paths);
        self.listed("caches", path) || scratch.any(|pattern| self.covers(&format!("~/{pattern}"), path))
    }

    /// Whether a path is, or is beneath, one of a list's `paths` and none of its `except`.
    pub(crate) fn listed(&self, list: &str, path: &str) -> bool {
        let any = |key| catalog::list(list).words(key).any(|pattern| self.covers(pattern, path));
        any("paths") && !any("except")
    }

    /// A pattern starts at the root, at `~`, or else in any folder. One that ends in `/.` covers nothing beneath it.
    fn covers(&self, pattern: &str, path: &str) -> bool {
        // Most patterns fail here, before anything is allocated.
        let first = pattern.trim_start_matches(['~', '/']).split(['/', '*', '|']).next().unwrap_or_default().as_bytes();
        let appears = || path.as_bytes().windows(first.len()).any(|window| window.eq_ignore_ascii_case(first));
        if !first.is_empty() && !pattern.contains('|') && !appears() {
            return false;
        }
        let (mut wanted, mut path) = (parts(pattern), path);
        if wanted.first() == Some(&"~") {
            let inside = self.world.home().and_then(|home| Path::new(path).strip_prefix(home).ok()?.to_str());
            let Some(inside) = inside else { return false };
            path = inside;
            wanted.remove(0);
        } else if !pattern.starts_with('/') {
            wanted.insert(0, "**");
        }
        if wanted.pop_if(|last| *last == ".").is_none() {
            wanted.push("**");
        }
        fits_parts(&wanted, &parts(path))
    }

    pub(crate) fn is_consent(&self, path: &str, change: Change) -> bool {
        let (folder, _) = known_part(path);
        if self.world.state_paths().iter().any(|state| Path::new(folder).starts_with(state)) {
            return true;
        }
        let in_home = || self.world.home().is_some_and(|home| Path::new(path).starts_with(home));
        if self.is_temporary(path) && !self.in_workspace(path) && !in_home() {
            return false;
        }
        let is_settings = |agent: Agent| {
            let moved = agent.folder_variable().and_then(|name| self.world.variable(name));
            let moved = moved.and_then(|to| Some((agent.folders().next()?, Path::new(path).strip_prefix(to).ok()?)));
            let usual = moved.map(|(folder, inner)| format!("/{folder}/{}", inner.display()));
            agent.settings_paths().any(|pattern| self.covers(pattern, usual.as_deref().unwrap_or(path)))
                || change != Change::Create && agent.folders().any(|own| Path::new(folder).ends_with(own))
        };
        self.listed("policy", path) || Agent::all().any(is_settings) || self.is_hook_script(path)
    }

    /// Whether the project's or the user's settings name this file in a hook's command.
    fn is_hook_script(&self, path: &str) -> bool {
        let hooks = catalog::list("hook-scripts");
        if last_part(path).contains('.') && !fits(hooks.setting("names"), last_part(path)) {
            return false;
        }
        self.world.workspace().into_iter().chain(self.world.home()).any(|base| {
            let Some(inner) = Path::new(path).strip_prefix(base).ok().and_then(Path::to_str) else { return false };
            let names_it = |command: &str| {
                let mut words = command.split([' ', '"', '\'', ';']);
                words.any(|word| word.contains(['/', '.']) && Path::new(word).ends_with(inner))
            };
            let settings = hooks.words("settings").filter_map(|file| self.world.text(&base.join(file)));
            !inner.is_empty()
                && settings.filter_map(|text| Some(text.split_once("\"hooks\"")?.1.replace("\\\"", "'"))).any(|text| {
                    text.split("\"command\"").skip(1).filter_map(|after| after.split('"').nth(1)).any(names_it)
                })
                && self.entry(path) != Some(Entry::Folder)
        })
    }

    /// No grant on a parent folder reaches sayso's state or a host's settings.
    fn protected_beneath(&mut self, folder: &Path) {
        let home = self.world.home();
        let hosts = Agent::all().flat_map(Agent::folders).chain(catalog::list("policy").words("folders"));
        let protected: Vec<PathBuf> = hosts.filter_map(|name| Some(home?.join(name))).collect();
        for path in protected.iter().chain(self.world.state_paths()) {
            if path.starts_with(folder) && self.world.entry(path).is_some() {
                self.add(Capability::ConsentChange, at_path(Some(path.to_string_lossy().into_owned())));
            }
        }
    }

    /// Whether showing this file shows a credential.
    pub(crate) fn is_secret(&self, path: &str) -> bool {
        self.is_wholly_secret(path) || self.is_secret_settings(path)
    }

    /// Whether it is a key or a login, whatever its text.
    pub(crate) fn is_wholly_secret(&self, path: &str) -> bool {
        let mut logins = Agent::all().flat_map(Agent::credential_paths);
        self.listed("secret-paths", path) || logins.any(|login| self.covers(login, path))
    }

    /// Whether this is a file such as `.env`, unless its text shows that it holds no credential. A file such as
    /// `terraform.tfvars` counts only if its text shows that it holds one.
    fn is_secret_settings(&self, path: &str) -> bool {
        let (possible, name) = (catalog::list("possible-secrets"), last_part(path));
        if self.listed("secret-settings", path) {
            self.entry(path) != Some(Entry::Folder) && self.secret_lines(path).is_none_or(|lines| !lines.is_empty())
        } else {
            fits(possible.setting("names"), name)
                && !fits(possible.setting("except"), name)
                && self.secret_lines(path).is_some_and(|lines| !lines.is_empty())
        }
    }

    /// The lines of a file of settings that hold credentials, if it can be read. Any line of a key is part of it.
    pub(crate) fn secret_lines(&self, path: &str) -> Option<Vec<String>> {
        let is_secret_pair = |pair: &str| {
            let Some((name, value)) = pair
                .split_once('=')
                .filter(|(name, _)| !name.contains(": ") && !name.contains("\":"))
                .or_else(|| pair.split_once(':'))
            else {
                return false;
            };
            let name = name.trim_end_matches([' ', '\t', '"']).rsplit([' ', '\t', '"', ':']).next().unwrap_or_default();
            let value = value.trim_matches([' ', '\t', '"', '\'', ',', '}']);
            !value.is_empty() && !value.starts_with(['$', '{', '[']) && is_credential(name, Some(value))
        };
        let text = self.world.text(Path::new(path))?;
        let is_key = text.contains("PRIVATE KEY-----");
        let holds_secret = |line: &&str| {
            let is_json = line.trim_start().starts_with('{');
            is_key
                || !line.trim_start().starts_with('#')
                    && line.split(|next| is_json && matches!(next, '{' | ',')).any(is_secret_pair)
        };
        Some(text.lines().filter(holds_secret).map(String::from).collect())
    }
}

/// Whether a variable holds a credential. The password of a database on this machine is none.
pub(crate) fn is_credential(name: &str, value: Option<&str>) -> bool {
    let Some(value) = value.filter(|value| !has_hole(value)) else {
        return !name.contains(char::is_lowercase) && secrets::names_a_credential(name);
    };
    let has_password = |address: &secrets::Address<'_>| address.password.is_some() && !is_local(&host_of(address.host));
    secrets::shows_a_credential(name, value) || secrets::addresses(value).iter().any(has_password)
}

/// A path joined to the current folder, unless it could start anywhere.
pub(crate) fn absolute(cwd: &str, path: &str) -> Option<String> {
    let full = if path.starts_with('/') { path.to_owned() } else { format!("{cwd}/{path}") };
    let is_short = full.len() <= MAX_PATH_BYTES && full.matches('/').count() <= MAX_PARTS;
    (!starts_anywhere(path) && full.starts_with('/') && is_short).then_some(full)
}

/// The deepest part of an absolute path that is known, and whether the path goes on beneath it.
pub(crate) fn known_part(path: &str) -> (&str, bool) {
    match path.find(is_hole) {
        Some(hole) => (&path[..path[..hole].rfind('/').unwrap_or(0).max(1).min(hole)], true),
        None => (path, false),
    }
}

fn is_history(inside_workspace: &str, path: &str) -> bool {
    match parts(inside_workspace)[..] {
        _ if path.ends_with(".lock") => false,
        [store] => fits(".git|.jj", store),
        [store, part, ..] => fits(".git|.jj", store) && fits("objects|refs|packed-refs|reftable|logs|HEAD|repo", part),
        [] => false,
    }
}
