//! Finds the owner's credentials, and works out what a program sees in their place.

mod files;
mod logins;
mod placeholders;
mod prompts;
mod scrub;
mod servers;
mod services;
mod shape;
mod syntax;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use proxy::{Credentials, ModelAddress, Origin};

use self::files::Kind;
pub(crate) use self::files::SecretFile;
use self::placeholders::{Caution, Placeholders, Shown, is_listed};
pub(crate) use self::scrub::read_settings;
use self::scrub::{Format, Scrubber};
pub(crate) use self::servers::{Server, servers};
use self::services::{ALSO_HIDDEN, SERVICES};
use crate::paths::{self, in_home, resolve};

/// As in `skills/NAME/.env`.
const DEEPEST_EXTENSION: usize = 2;

pub(crate) type Environment = BTreeMap<OsString, OsString>;

#[derive(Default)]
pub(crate) struct Secrets {
    placeholders: Placeholders,
    pub(crate) environment: Environment,
    /// Variables that were left out, because they may be secrets and no placeholder can stand for them.
    pub(crate) withheld: Vec<String>,
    pub(crate) hidden: Vec<PathBuf>,
    pub(crate) files: Vec<(PathBuf, String)>,
    /// Settings that are links, each with the file that it leads to.
    pub(crate) links: Vec<(PathBuf, PathBuf)>,
    /// What git's settings name and git needs, such as a list of files to ignore.
    pub(crate) named_by_git: Vec<PathBuf>,
    /// Hosts that the owner's own variables and settings name as a mirror or provider, or hold a credential for.
    /// What a repository's files name is not among them, since a run may have written those.
    pub(crate) owners_hosts: BTreeSet<String>,
    pub(crate) remarks: Vec<String>,
}

fn read_text(file: &Path) -> Option<String> {
    Some(String::from_utf8_lossy(&file.is_file().then(|| fs::read(file).ok())??).into_owned())
}

impl Secrets {
    /// `exposed` variables are handed over as they are, and `passed` ones unless they are secrets. `host_folders` are
    /// the folders of agent hosts that the run will see.
    pub(crate) fn gather(home: &Path, host_folders: &[PathBuf], exposed: Vec<String>, passed: Vec<String>) -> Self {
        let mut secrets = Self::default();
        (secrets.placeholders.exposed, secrets.placeholders.passed) = (exposed, passed);
        for (variables, stands_for) in SERVICES.iter().filter_map(|service| service.model) {
            for &variable in variables {
                let address = std::env::var(variable).ok().and_then(|url| Origin::parse(&url));
                let model = address.map(|(origin, prefix)| (variable, ModelAddress { origin, prefix, stands_for }));
                secrets.placeholders.models.extend(model);
            }
        }
        for (name, value) in std::env::vars_os() {
            let shown = match value.to_str() {
                Some(text) => secrets.variable(&name.to_string_lossy(), text).map(Into::into),
                None => Path::new(&value).exists().then_some(value),
            };
            secrets.environment.extend(shown.map(|value| (name, value)));
        }
        secrets.offer_stored_tokens(home);
        secrets.mask_logins(home);
        secrets.hide_credentials(home);
        secrets.scrub_settings(home, host_folders);
        secrets.owners_hosts.extend(secrets.placeholders.credentials.origins().map(|origin| origin.host.clone()));
        secrets
    }

    /// Each with the variable that names it.
    pub(crate) fn models(&self) -> &[(&'static str, ModelAddress)] {
        &self.placeholders.models
    }

    /// The model providers that the program has an address or a credential for.
    pub(crate) fn providers(&self) -> Vec<Origin> {
        let is_provider = |origin: &&Origin| {
            let mut rules = catalog::services(&origin.host, "").flat_map(catalog::Section::rules);
            rules.any(|rule| rule.actions.iter().any(|action| action.verb == catalog::Verb::Model))
        };
        let named = self.models().iter().map(|(_, model)| &model.origin);
        let mut providers: Vec<_> =
            named.chain(self.placeholders.credentials.origins().filter(is_provider)).cloned().collect();
        providers.sort_by_key(Origin::address);
        providers.dedup();
        providers
    }

    /// For a program that will reach nothing, and whose clients must still start. Each talks to its usual address.
    pub(crate) fn give_dummies(&mut self) {
        for name in self.withheld.iter().map(String::as_str).chain(SERVICES.iter().map(|service| service.variables[0]))
        {
            let like = std::env::var(name).unwrap_or("not-a-key-for-this-drill".into());
            self.environment.entry(name.into()).or_insert(shape::same_shape(&like, 0).into());
        }
        self.placeholders
            .models
            .iter()
            .for_each(|(variable, _)| drop(self.environment.remove(std::ffi::OsStr::new(variable))));
    }

    pub(crate) fn take_credentials(&mut self) -> Credentials {
        std::mem::take(&mut self.placeholders.credentials)
    }

    /// What the program gets for one variable.
    fn variable(&mut self, name: &str, value: &str) -> Option<String> {
        let is_exposed = self.placeholders.exposed.iter().any(|exposed| exposed == name);
        if !is_exposed && is_listed(catalog::list("run-variables").words("dropped"), name) {
            return None;
        }
        if value.starts_with('/')
            && (shape::has_secret_name(name) || name == "KUBECONFIG")
            && Path::new(value).is_file()
        {
            self.hidden.push(value.into());
        }
        if is_listed(["*REGISTRY*", "*INDEX*", "*MIRROR*", "GOPROXY", "AZURE_*_ENDPOINT"].into_iter(), name) {
            self.note_hosts(value);
        }
        match self.placeholders.show(name, name, value, Caution::KeepIfHarmless) {
            Shown::Usable(shown) => Some(shown),
            Shown::Useless(_) => {
                self.withheld.push(name.into());
                None
            }
        }
    }

    fn note_hosts(&mut self, text: &str) {
        let origins =
            shape::addresses(text).into_iter().filter_map(|one| Origin::parse(&format!("http://{}", one.host)));
        self.owners_hosts.extend(origins.map(|(origin, _)| origin.host));
    }

    /// For wherever a folder that is shown takes one in.
    fn hide_credentials(&mut self, home: &Path) {
        let of_agents = catalog::Agent::all().flat_map(catalog::Agent::credential_paths);
        let of_services = SERVICES.iter().flat_map(|service| service.files).copied();
        let is_scrubbed = |file: &str| catalog::list("run-home").words("packages").any(|scrubbed| scrubbed == file);
        let listed = catalog::list("secret-paths").words("paths").map(|pattern| pattern.trim_start_matches("~/"));
        let listed = listed.filter(|pattern| !pattern.ends_with("/.") && !is_scrubbed(pattern));
        let patterns = of_agents.chain(of_services).chain(ALSO_HIDDEN.split_whitespace()).chain(listed);
        let places: BTreeSet<_> = patterns.flat_map(|pattern| [home.join(pattern), in_home(home, pattern)]).collect();
        self.hidden.extend(places.iter().flat_map(|place| paths::matching(place)));
    }

    fn scrub_settings(&mut self, home: &Path, host_folders: &[PathBuf]) {
        let listed = |key| catalog::list("run-home").words(key).flat_map(|file| paths::expand(&in_home(home, file)));
        listed("profiles").for_each(|file| drop(self.scrub_file(&file, Format::Profile)));
        for file in listed("packages") {
            let text = self.scrub_file(&file, Format::of(&file));
            self.note_hosts(&text.unwrap_or_default());
        }
        let mut git: Vec<_> = listed("git").chain(paths::from_variable("GIT_CONFIG_GLOBAL")).collect();
        while let Some(file) = git.pop() {
            let text = self.scrub_file(&file, Format::Lines).unwrap_or_default();
            for setting in syntax::settings(&text) {
                let value = &text[setting.value];
                let named = value.strip_prefix("~/").map_or(file.with_file_name(value), |rest| home.join(rest));
                match setting.name.to_lowercase().as_str() {
                    "path" => git.push(named),
                    "excludesfile" | "attributesfile" | "template" | "hookspath" => self.named_by_git.push(named),
                    _ => {}
                }
            }
        }
        let in_hosts = host_folders.iter().flat_map(|folder| fs::read_dir(folder).into_iter().flatten().flatten());
        for file in in_hosts.map(|entry| entry.path()).chain(listed("settings")).chain([home.join(".claude.json")]) {
            let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_history = catalog::list("run-home").words("history").any(|it| consent::glob::matches(it, &name))
                && crate::sessions::folders().all(|(_, sessions)| sessions != resolve(&file));
            if is_history || [".bak", ".backup", ".orig", ".old", "~"].iter().any(|mark| name.contains(mark)) {
                self.hidden.push(file);
            } else if Format::of(&file) != Format::Lines || name.ends_with(".yml") || name.ends_with(".yaml") {
                self.scrub_file(&file, Format::of(&file));
            }
        }
        self.scrub_extensions(host_folders.iter().cloned().chain([home.join(".agents")]));
    }

    /// Skills, plugins and extensions keep their own tokens, a few folders down in a host's.
    fn scrub_extensions(&mut self, folders: impl Iterator<Item = PathBuf>) {
        let sessions: Vec<_> = crate::sessions::folders().map(|(_, folder)| folder).collect();
        let mut pending: Vec<_> = folders.map(|folder| (folder, 0)).collect();
        while let Some((folder, depth)) = pending.pop() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let (path, name) = (entry.path(), entry.file_name());
                if name == ".env" || name == ".mcp.json" {
                    self.scrub_file(&path, Format::of(&path));
                } else if depth < DEEPEST_EXTENSION && name != "node_modules" && name != ".git" && path.is_dir() {
                    let is_shown = !self.hidden.contains(&path) && !sessions.contains(&resolve(&path));
                    pending.extend(is_shown.then_some((path, depth + 1)));
                }
            }
        }
    }

    /// Shows a file with its secrets replaced, unless it is hidden or shown already. Gives the text that is shown.
    fn scrub_file(&mut self, file: &Path, format: Format) -> Option<String> {
        let (text, real) = (read_text(file)?, resolve(file));
        if real != file {
            self.links.push((file.to_owned(), real.clone()));
        }
        if self.hidden.iter().any(|hidden| hidden == file) || self.files.iter().any(|(shown, _)| *shown == real) {
            return None;
        }
        let scrubbed = Scrubber { placeholders: &mut self.placeholders, file }.scrub(&text, format);
        match &scrubbed {
            Some(scrubbed) => self.files.push((real, scrubbed.clone())),
            None => {
                self.remarks.push(format!("{} does not parse, so the run does not see it.", file.display()));
                self.hidden.push(real);
            }
        }
        scrubbed
    }

    /// Shows `text`, scrubbed, in place of a settings file.
    pub(crate) fn replace(&mut self, file: &Path, text: &str) {
        self.files.retain(|(other, _)| other != file);
        let scrubbed = match Format::of(file) {
            // A plugin, which is sayso's own.
            Format::Lines => Some(text.into()),
            format => Scrubber { placeholders: &mut self.placeholders, file }.scrub(text, format),
        };
        self.files.extend(scrubbed.map(|scrubbed| (file.to_owned(), scrubbed)));
    }

    /// The same, for a text that has nothing of the owner's in it.
    pub(crate) fn provide(&mut self, file: &Path, text: &str) {
        self.files.retain(|(other, _)| other != file);
        self.files.push((file.into(), text.into()));
    }

    /// Tells pnpm before version 11 where its store is, unless the owner's settings do. Later ones read a variable.
    pub(crate) fn name_pnpm_store(&mut self, home: &Path) {
        let file = resolve(&in_home(home, ".config/pnpm/rc"));
        if self.files.iter().any(|(_, text)| text.lines().any(|line| line.starts_with("store-dir"))) {
            return;
        }
        let owners = self.files.iter().position(|(shown, _)| *shown == file).map(|at| self.files.remove(at).1);
        let store = in_home(home, ".local/share/pnpm/store");
        self.files.push((file, format!("{}\nstore-dir={}\n", owners.unwrap_or_default(), store.display())));
    }

    /// A repository's own configuration with its tokens replaced.
    pub(crate) fn scrub_git_config(&mut self, file: &Path, text: &str, settings: &[(String, String)]) -> String {
        Scrubber { placeholders: &mut self.placeholders, file }.git_config(text, settings)
    }

    /// What the program sees in place of each of the workspace's files that holds a secret.
    pub(crate) fn cover(&mut self, workspace: &Path, files: Vec<SecretFile>) -> Vec<(PathBuf, String)> {
        let mut covers: Vec<_> = files
            .into_iter()
            .filter_map(|file| self.shown_for(&file).filter(|_| !file.is_everyday()).map(|shown| (file.path, shown)))
            .collect();
        // Hiding what git has would only make it look changed. That it is tracked is not enough: a run can commit its
        // placeholders.
        let in_git = undo::unmodified(covers.iter().map(|(path, _)| path.as_path()));
        covers.retain(|(path, _)| !in_git.contains(path));
        let emptied = covers.iter().filter(|(_, shown)| shown.is_empty());
        let names: Vec<_> = emptied.map(|(path, _)| path.strip_prefix(workspace).unwrap_or(path).display()).collect();
        self.remarks.extend((!names.is_empty()).then(|| {
            let names = gate::text::list(names, 5);
            format!(
                "Shown empty, as a key or as settings that cannot be read: {names}. A grant's --expose hands one over."
            )
        }));
        covers
    }

    /// `None` if the file has no secret.
    fn shown_for(&mut self, SecretFile { path, text, kind }: &SecretFile) -> Option<String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let format = match (kind, Format::of(path)) {
            (Kind::Key, _) if text.trim().is_empty() || text.contains("PUBLIC KEY") => return None,
            (Kind::Pem, _) if !text.contains("PRIVATE KEY") => return None,
            (Kind::Key | Kind::Pem, _) => return Some(String::new()),
            // Text that is not UTF-8 would pass with its secrets unrecognised.
            _ if text.contains('\0') => return Some(String::new()),
            (Kind::Dotenv, _) if name.starts_with(".envrc") => Format::Profile,
            (Kind::Settings, _) if name.contains(".tfstate") => Format::Json,
            (Kind::Dotenv, _) | (Kind::Credentials, Format::Lines) => Format::Dotenv,
            (_, Format::Lines) => Format::ProjectLines,
            (_, format) => format,
        };
        let mut scrubber = Scrubber { placeholders: &mut self.placeholders, file: path };
        let tree = matches!(format, Format::Json | Format::Toml).then(|| scrub::parse(text, format));
        let Some(Some(real)) = tree else {
            // What does not parse, as while it is being written, is read line by line.
            let format = if tree.is_some() { Format::ProjectLines } else { format };
            return scrubber.scrub(text, format).filter(|shown| shown != text);
        };
        let mut shown = real.clone();
        scrubber.tree(
            &mut shown,
            "",
            if *kind == Kind::Credentials { Caution::KeepUnlessRandom } else { Caution::Keep },
        );
        (shown != real).then(|| format.write(&shown).unwrap_or_default())
    }
}
