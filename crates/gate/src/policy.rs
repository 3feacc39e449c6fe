//! `never` rules and labels, from the owner's `config.toml` and the repository's `sayso.toml`.

use std::fs;
use std::path::{Component, Path, PathBuf};

use consent::{Capability, Dimension, Never, Scope, glob};
use effects::Label;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::{Spanned, Value};

use crate::Home;
use crate::home::is_absent;

const MAX_BYTES: u64 = 1 << 20;

/// A run loads this once, at its start.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub never: Vec<Never>,
    pub labels: Vec<Label>,
    /// Why a file could not be read, with its line. While this is set, every one-way action is refused.
    pub fault: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PolicyFile {
    #[serde(default)]
    never: Vec<Spanned<toml::Table>>,
    #[serde(default)]
    label: Vec<Spanned<Label>>,
    /// Read by those who deliver notices and audit.
    #[serde(default, rename = "notify")]
    _notify: IgnoredAny,
    #[serde(default, rename = "audit")]
    _audit: IgnoredAny,
    /// Read by a run, from the owner's file alone.
    #[serde(default, rename = "run")]
    _run: IgnoredAny,
    #[serde(default, rename = "price")]
    _price: IgnoredAny,
    #[serde(default, rename = "drill")]
    _drill: IgnoredAny,
}

impl Policy {
    pub fn load(home: &Home, workspace: Option<&Path>) -> Self {
        let mut policy = Self::default();
        policy.add_file(&home.policy(), workspace);
        policy.labels.iter_mut().for_each(|label| label.from_owner = true);
        if let Some(workspace) = workspace {
            policy.add_file(&workspace.join("sayso.toml"), Some(workspace));
        }
        policy
    }

    fn add_file(&mut self, path: &Path, workspace: Option<&Path>) {
        let text = match fs::metadata(path) {
            // A link to nowhere is a policy that has gone missing, not the absence of one.
            Err(error) if is_absent(&error) && !path.is_symlink() => return,
            Ok(file) if !file.is_file() || file.len() > MAX_BYTES => Err("it is not a file of at most 1 MB".into()),
            _ => fs::read_to_string(path).map_err(|error| error.to_string()),
        };
        let fault = match text {
            Ok(text) => self.add_text(text.trim_start_matches('\u{feff}'), path, workspace).err(),
            Err(cause) => Some(format!("{} cannot be read: {cause}", path.display())),
        };
        self.fault = self.fault.take().or(fault);
    }

    fn add_text(&mut self, text: &str, path: &Path, workspace: Option<&Path>) -> Result<(), String> {
        let place = |at: usize| format!("{} line {}", path.display(), crate::text::line_at(text, at));
        let file: PolicyFile = toml::from_str(text).map_err(|error| {
            self.labels.extend(text.split(['\n', '\r']).filter_map(salvage_label));
            format!("{}: {}", place(error.span().map_or(0, |span| span.start)), error.message())
        })?;
        self.labels.extend(file.label.iter().map(|label| label.get_ref().clone()));
        for label in &file.label {
            check_label(label.get_ref()).map_err(|cause| format!("{}: {cause}", place(label.span().start)))?;
        }
        for table in file.never {
            let source = place(table.span().start);
            let rule = never(table.into_inner(), workspace).map_err(|cause| format!("{source}: {cause}"))?;
            self.never.push(Never { source, ..rule });
        }
        Ok(())
    }
}

/// One that could match nothing is a mistake that would leave its command free.
fn check_label(Label { command, url, method, .. }: &Label) -> Result<(), &'static str> {
    if [command, url].into_iter().flatten().all(|text| text.trim().is_empty()) {
        Err("a label needs a `command` or a `url`")
    } else if method.as_ref().is_some_and(|method| !method.chars().all(|c| c.is_ascii_alphabetic() || c == '*')) {
        Err("`method` is one word, like POST; leave it out for every method that writes")
    } else {
        Ok(())
    }
}

/// A broken file still says which commands are one-way. Forgetting them would let them through as harmless.
fn salvage_label(line: &str) -> Option<Label> {
    let (key, value) = line.split_once('=')?;
    let value = Some(value.trim().strip_prefix(['"', '\''])?.split(['"', '\'']).next()?.to_owned());
    let (command, url) = match key.trim() {
        "command" => (value, None),
        "url" => (None, value),
        _ => return None,
    };
    Some(Label { command, url, method: None, effect: Capability::Opaque, name: None, from_owner: false })
}

fn never(table: toml::Table, workspace: Option<&Path>) -> Result<Never, String> {
    let mut rule = Never { scope: Scope::new(), ..Never::default() };
    for (key, value) in table {
        let texts: Vec<String> = match value {
            Value::String(one) => Some(vec![one]),
            many => many.try_into().ok().filter(|many: &Vec<_>| !many.is_empty()),
        }
        .ok_or_else(|| format!("`{key}` must be a text or a list of texts"))?;
        if key == "reason" {
            rule.reason = Some(texts.join(" "));
        } else if key == "capability" {
            for pattern in texts {
                let named: Vec<_> = Capability::ALL
                    .iter()
                    .filter(|known| glob::matches(&pattern.trim().to_lowercase(), known.name()))
                    .collect();
                if named.is_empty() {
                    return Err(format!("there is no capability `{pattern}`"));
                }
                rule.capabilities.extend(named);
            }
        } else {
            let known = "capability, repo, branch, base, author, host, path, name, tool or reason";
            let dimension = Dimension::ALL.into_iter().find(|dimension| dimension.name() == key);
            let dimension = dimension.ok_or_else(|| format!("unknown key `{key}`, expected {known}"))?;
            let pattern = |text: &String| match dimension.pattern(text)? {
                path if dimension == Dimension::Path => Ok(path_pattern(&path, workspace.unwrap_or(Path::new("/")))),
                other => Ok(other),
            };
            rule.scope.insert(dimension, texts.iter().map(pattern).collect::<Result<_, String>>()?);
        }
    }
    if rule.capabilities.is_empty() && rule.scope.is_empty() {
        return Err("a never rule needs a capability, or a scope such as `host` or `path`".into());
    }
    Ok(rule)
}

/// Makes a pattern absolute and follows the links in its fixed part, as targets' paths are.
pub fn path_pattern(pattern: &str, relative_to: &Path) -> String {
    let (mut fixed, rest) = match (pattern.strip_prefix('~'), std::env::home_dir()) {
        _ if pattern == "*" || pattern.starts_with("**") => return pattern.to_owned(),
        (Some(rest), Some(home)) if rest.is_empty() || rest.starts_with('/') => (home, rest.trim_start_matches('/')),
        _ => (relative_to.to_owned(), pattern),
    };
    let follow = |path: PathBuf| fs::canonicalize(&path).unwrap_or(path);
    fixed = follow(fixed);
    let mut parts = Path::new(rest).components().peekable();
    while let Some(part) = parts.next_if(|part| !part.as_os_str().to_string_lossy().contains(['*', '?', '\\'])) {
        match part {
            Component::ParentDir => drop(fixed.pop()),
            Component::CurDir => {}
            _ => fixed = follow(fixed.join(part)),
        }
    }
    let mut whole = PathBuf::from(glob::escape(&fixed.to_string_lossy()));
    whole.extend(parts);
    whole.to_string_lossy().into_owned()
}
