//! The parts of each language's library that only compute: paths, text, the environment and the arguments.

use super::Evaluator;
use super::value::Value;
use crate::languages::code::Language;
use crate::shell::Secret;
use crate::text::{PLAIN, UNKNOWN, fits, has_hole, last_part};

/// What `parse_args` gives.
const OPTIONS: &str = "argparse.options";
/// A longer chain of names is not known.
const MAX_SYMBOL_BYTES: usize = 200;

pub(super) fn is_environment(value: &Value<'_>) -> bool {
    matches!(value, Value::Symbol(name) if fits("os.environ|process.env|Bun.env|Deno.env|_ENV", name) || name == "ENV")
}

/// A path that goes on with more parts. One that starts at the root starts afresh, but for Node's `join`.
fn joined<'t>(parts: &[Value<'t>], restarts: bool) -> Value<'t> {
    let mut path = String::new();
    for part in parts.iter().filter(|part| !matches!(part, Value::Record(_))) {
        let part = part.piece(path.is_empty());
        path = if path.is_empty() || restarts && part.starts_with('/') { part } else { format!("{path}/{part}") };
    }
    Value::Text(if path.is_empty() { ".".into() } else { path })
}

/// An address as a link on the page at `base` would give it.
fn address_from<'t>(base: &str, link: &str) -> Value<'t> {
    let site = base.match_indices('/').nth(2).map_or(base, |(at, _)| &base[..at]);
    let folder =
        base.rsplit_once('/').map_or(site, |(folder, _)| if folder.len() < site.len() { site } else { folder });
    Value::Text(match link {
        _ if link.contains("://") => link.into(),
        _ if link.starts_with('/') => format!("{site}{link}"),
        _ => format!("{folder}/{link}"),
    })
}

/// `"{}".format(a)` and `"%s" % a`.
fn formatted<'t>(format: &str, values: &[Value<'t>]) -> Value<'t> {
    let (format, mut values) = (format.replace("%s", "{}").replace("%d", "{}"), values.iter());
    let mut text = String::new();
    for (at, piece) in format.split(['{', '}']).enumerate() {
        let value = if at % 2 == 1 && piece.is_empty() { values.next() } else { None };
        text += &if at % 2 == 0 { piece.to_owned() } else { value.unwrap_or(&Value::Unknown).piece(text.is_empty()) };
    }
    Value::Text(text)
}

impl<'t> Evaluator<'t, '_, '_> {
    /// A name that the code does not define.
    pub(super) fn symbol(&mut self, name: String) -> Value<'t> {
        let file = || self.walk.resolve(self.file().unwrap_or("[eval]")).map(Value::Text).unwrap_or_default();
        match name.as_str() {
            "__name__" => Value::Text(if self.module.is_none() { "__main__" } else { "module" }.into()),
            "os.curdir" => Value::Text(".".into()),
            "os.pardir" => Value::Text("..".into()),
            "__file__" | "__filename" => file(),
            "__dirname" => parent(&file()),
            "undefined" => Value::Bool(false),
            "Dir.home" => self.variable("HOME"),
            "Dir.pwd" => Value::Text(self.walk.state.cwd.clone()),
            "sys.argv" | "process.argv" | "Bun.argv" => {
                let is_node = self.program.language != Language::Python;
                let before = 1 + usize::from(is_node && self.program.file.is_some());
                let given = self.program.arguments.iter().map(|argument| Value::Text(argument.clone()));
                Value::List(std::iter::repeat_n(Value::Text("program".into()), before).chain(given).collect())
            }
            "sys.stdin" | "STDIN" | "Bun.stdin" => self.input(),
            _ if name.len() > MAX_SYMBOL_BYTES => Value::Unknown,
            _ => Value::Symbol(name),
        }
    }

    /// Of what is piped to the code, only its credentials are followed.
    pub(super) fn input(&self) -> Value<'t> {
        Value::Text(self.walk.derived(self.program.input.unwrap_or_default(), |_| true))
    }

    fn variable(&mut self, name: &str) -> Value<'t> {
        self.walk.look_up(name).map(Value::Text).unwrap_or_default()
    }

    /// `key` is nothing if it is not known.
    pub(super) fn member(&mut self, owner: Value<'t>, key: Option<&str>) -> Value<'t> {
        let Some(key) = key else { return Value::Unknown };
        match owner {
            _ if is_environment(&owner) && fits("to_h|to_hash|to_a|inspect", key) => owner,
            _ if is_environment(&owner) => self.variable(key),
            Value::Symbol(owner) if owner == OPTIONS => self.option(key),
            Value::Symbol(owner) => self.symbol(format!("{owner}.{key}")),
            Value::Object(class) => match self.classes[class].get(key) {
                Some(Value::Function(function, _)) => Value::Function(function, Some(class)),
                member => member.cloned().unwrap_or_default(),
            },
            Value::Record(_) => owner.field(key).cloned().unwrap_or_default(),
            Value::List(items) => match key.parse::<usize>() {
                Ok(at) if at >= items.len() && items.iter().all(|item| item.truth().is_some()) => Value::Bool(false),
                Ok(at) => items.into_iter().nth(at).unwrap_or_default(),
                Err(_) => Value::Unknown,
            },
            Value::Text(_) if key == "parent" => parent(&owner),
            Value::Text(_) if key == "parents" => {
                Value::List(std::iter::successors(Some(parent(&owner)), |inner| Some(parent(inner))).take(4).collect())
            }
            Value::Text(_) if fits("stdout|parsed|href", key) => owner,
            // One field of a file of credentials is a credential if its name says so.
            Value::Text(text) if self.walk.holds_secrets(&text) => {
                let kind = if secrets::names_a_credential(key) { Secret::Whole } else { Secret::Unconfirmed };
                Value::Text(self.walk.narrowed(&text, |_, _| Some((kind, Vec::new()))))
            }
            _ => Value::Unknown,
        }
    }

    /// What `argparse` makes of the program's arguments.
    fn option(&self, name: &str) -> Value<'t> {
        let (flag, arguments) = (format!("--{}", name.replace('_', "-")), self.program.arguments);
        let attached = arguments.iter().find_map(|word| word.strip_prefix(&flag)?.strip_prefix('='));
        let default = self.defaults.get(name).cloned().unwrap_or_default();
        let is_unclear = |word: &String| has_hole(word) || word.starts_with('-') && !word.starts_with("--");
        match (attached, arguments.iter().position(|word| *word == flag), default) {
            (Some(value), ..) => Value::Text(value.into()),
            (_, Some(_), Value::Bool(_)) => Value::Bool(true),
            (_, Some(at), _) => arguments.get(at + 1).cloned().map(Value::Text).unwrap_or_default(),
            (_, _, Value::Bool(_)) if arguments.iter().any(is_unclear) => Value::Unknown,
            (_, _, default) => default,
        }
    }

    fn declare_option(&mut self, arguments: &[Value<'t>]) {
        let keyword = |name| arguments.last().and_then(|last| last.field(name));
        let names = || arguments.iter().filter_map(Value::text);
        let name =
            keyword("dest").and_then(Value::text).or(names().find(|name| name.starts_with("--"))).or(names().next());
        let Some(name) = name else { return };
        let value = match keyword("action").and_then(Value::text) {
            Some("store_true") if keyword("dest").is_none() => Some(Value::Bool(false)),
            Some(_) => None,
            None if names().any(|name| name.starts_with('-')) => keyword("default").cloned(),
            // Only the first operand can be told from the values of options.
            None if self.defaults.insert(String::new(), Value::Unknown).is_some() => None,
            None => self.program.arguments.first().filter(|first| !first.starts_with('-')).cloned().map(Value::Text),
        };
        self.defaults.extend(value.map(|value| (name.trim_start_matches('-').replace('-', "_"), value)));
    }

    /// A value as text, with any credentials in it.
    pub(super) fn printed(&mut self, value: &Value<'t>, is_first: bool) -> String {
        match value {
            _ if is_environment(value) => self.walk.environment(),
            Value::List(items) => items.iter().map(|item| self.printed(item, true)).collect::<Vec<_>>().join(" "),
            Value::Record(fields) if fields.iter().any(|(_, field)| is_environment(field)) => self.walk.environment(),
            Value::Record(_) => value.json().map(|json| json.to_string()).unwrap_or_default(),
            _ => value.piece(is_first),
        }
    }

    /// The result of a call that has no effect, if it is one that is known. `owner` is `?` for a method of `receiver`.
    pub(super) fn compute(
        &mut self,
        owner: &str,
        name: &str,
        receiver: &Value<'t>,
        arguments: &[Value<'t>],
    ) -> Option<Value<'t>> {
        let is_method = owner == "?";
        let all: Vec<Value<'t>> =
            is_method.then(|| receiver.clone()).into_iter().chain(arguments.iter().cloned()).collect();
        let first = all.first().unwrap_or(&Value::Unknown);
        let (of_paths, of_environment) =
            (fits("path|*.path|File", owner), is_environment(&Value::Symbol(owner.into())));
        Some(match (name, first) {
            ("require" | "__import__" | "import_module", Value::Text(name)) => self.import(name),
            ("getenv", _) if all.is_empty() => Value::Text(self.walk.environment()),
            ("sorted" | "list" | "tuple", _) if is_environment(first) => Value::Unknown,
            ("dotenv_values", _) | ("config", _) if all.is_empty() && (name != "config" || owner == "dotenv") => {
                Value::Text(self.walk.contents(".env"))
            }
            ("URL", Value::Text(path)) if let Some(base) = all.get(1).and_then(Value::text) => address_from(base, path),
            ("urljoin", Value::Text(base)) => address_from(base, &all.get(1)?.piece(false)),
            ("getenv", _) | ("get" | "fetch", _) if name == "getenv" || of_environment => {
                match first.text().map(|name| self.variable(name)).unwrap_or_default() {
                    Value::Unknown => all.get(1).cloned().unwrap_or_default(),
                    value => value,
                }
            }
            ("copy" | "toObject", _) if of_environment => Value::Symbol(owner.into()),
            ("items" | "values", _) if of_environment => Value::Text(self.walk.environment()),
            ("get", Value::Record(_) | Value::Text(_)) if is_method => {
                self.member(first.clone(), all.get(1).and_then(Value::text))
            }
            ("home" | "homedir", _) => self.variable("HOME"),
            ("cwd" | "getcwd", _) => Value::Text(self.walk.state.cwd.clone()),
            ("tmpdir" | "gettempdir", _) => Value::Text("/tmp".into()),
            ("mkdtemp" | "mkdtempSync" | "TemporaryDirectory", _) => Value::Text(format!("/tmp/{PLAIN}")),
            ("Path" | "PosixPath" | "Pathname" | "joinpath", _) => joined(&all, true),
            ("join", _) if of_paths => joined(&all, self.program.language == Language::Python),
            ("resolve" | "abspath" | "realpath" | "absolute" | "expand_path", _) if of_paths || is_method => {
                let path = joined(&all, true);
                self.path(&path).and_then(|path| self.walk.resolve(&path)).map(Value::Text).unwrap_or_default()
            }
            ("expanduser", _) => self.path(first).map(Value::Text).unwrap_or_default(),
            ("dirname", _) => parent(first),
            ("basename", Value::Text(path)) => Value::Text(last_part(path).into()),
            ("glob" | "iglob", Value::Text(pattern)) if !is_method => {
                let fixed = pattern.split(['*', '?', '[']).next().unwrap_or_default();
                Value::List(vec![Value::Text(format!("{fixed}{PLAIN}"))])
            }
            ("glob" | "rglob" | "iterdir", Value::Text(folder)) => {
                Value::List(vec![Value::Text(format!("{folder}/{PLAIN}"))])
            }
            ("walk", Value::Text(folder)) if owner == "os" => {
                let names = || Value::List(vec![Value::Text(PLAIN.into())]);
                Value::List(vec![Value::List(vec![Value::Text(format!("{folder}/{PLAIN}")), names(), names()])])
            }
            ("listdir" | "readdirSync" | "readdir", _) => Value::List(vec![Value::Text(PLAIN.into())]),
            ("format", Value::Text(format)) if is_method => formatted(format, arguments),
            ("join", Value::List(items)) if is_method => self.separated(items, all.get(1)),
            ("join", Value::Text(_)) if let Some(Value::List(items)) = all.get(1) => self.separated(items, Some(first)),
            ("split", Value::Text(text)) if !has_hole(text) && all.len() == 1 && !text.contains(['"', '\'']) => {
                Value::List(text.split_whitespace().map(|word| Value::Text(word.into())).collect())
            }
            ("slice", Value::List(items)) if all.len() == 2 => {
                let from = all[1].text().and_then(|from| from.parse().ok());
                from.map(|from| Value::List(items.iter().skip(from).cloned().collect())).unwrap_or_default()
            }
            ("includes", Value::List(items)) => {
                let results: Option<Vec<bool>> = items.iter().map(|item| item.is(all.get(1)?)).collect();
                results
                    .filter(|_| !items.is_empty() || !self.program.arguments.iter().any(|word| has_hole(word)))
                    .map_or(Value::Unknown, |results| Value::Bool(results.contains(&true)))
            }
            ("dumps" | "stringify" | "urlencode", _) => Value::Text(self.printed(first, true)),
            ("entries", _) if is_environment(first) => Value::Text(self.walk.environment()),
            ("add_argument" | "add_subparsers", _) => {
                self.declare_option(arguments);
                Value::Symbol("argparse".into())
            }
            ("parse_args", _) => Value::Symbol(OPTIONS.into()),
            ("chdir", _) => {
                let folder = self.path(first).unwrap_or(UNKNOWN.into());
                self.walk.enter(&folder);
                Value::Unknown
            }
            ("exit" | "quit", _) => {
                self.has_returned = true;
                Value::Unknown
            }
            _ if fits(catalog::list("calls").setting("keep"), name) && !fits("File|IO", owner) => first.clone(),
            (_, Value::Text(text)) if fits(catalog::list("calls").setting("reshape"), name) => {
                Value::Text(self.walk.derived(text, |kind| kind != Secret::Variable))
            }
            _ => return None,
        })
    }

    fn separated(&mut self, items: &[Value<'t>], separator: Option<&Value<'t>>) -> Value<'t> {
        let pieces: Vec<String> = items.iter().enumerate().map(|(at, item)| self.printed(item, at == 0)).collect();
        Value::Text(pieces.join(&separator.map_or(",".into(), |separator| separator.piece(false))))
    }

    /// A path with a known start. Code that writes `~` nearly always means the home folder.
    pub(super) fn path(&self, value: &Value<'t>) -> Option<String> {
        let path = value.text()?;
        match path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/')) {
            Some(rest) => Some(self.walk.variable("HOME")? + rest),
            None => Some(path.into()),
        }
    }
}

fn parent<'t>(path: &Value<'t>) -> Value<'t> {
    let parent = path.text().and_then(|path| std::path::Path::new(path).parent()?.to_str());
    parent.map(|parent| Value::Text(if parent.is_empty() { "." } else { parent }.into())).unwrap_or_default()
}
