//! What a call to a library does, by the catalog's list of calls.

use catalog::{Action, Verb};
use consent::{Capability, Target};

use super::Evaluator;
use super::value::Value;
use crate::findings::named;
use crate::languages::sql::{self, Dialect};
use crate::paths::Change;
use crate::shell::Secret;
use crate::text::{PLAIN, fits, has_hole};

/// Starts the name of a boto3 client, which no code can spell.
const AWS_CLIENT: &str = "boto3:";
const METHODS: &str = "get|head|post|put|patch|delete";

struct LibraryCall<'c, 't> {
    owner: &'c str,
    name: &'c str,
    receiver: &'c Value<'t>,
    arguments: &'c [Value<'t>],
}

impl<'t> LibraryCall<'_, 't> {
    /// A keyword argument, or a field of an object of options.
    fn option(&self, names: &str) -> Option<&Value<'t>> {
        self.arguments.iter().find_map(|argument| argument.field(names))
    }

    fn argument(&self, action: &Action) -> &Value<'t> {
        let given = match action.sources() {
            "receiver" => Some(self.receiver),
            "2" => self.arguments.get(1),
            _ => self.arguments.first(),
        };
        given.unwrap_or(&Value::Unknown)
    }
}

impl<'t> Evaluator<'t, '_, '_> {
    /// A call to something that the code does not define, given by the names that lead to it.
    pub(super) fn call_outside(&mut self, path: &str, receiver: Value<'t>, arguments: Vec<Value<'t>>) -> Value<'t> {
        let (owner, name) = path.rsplit_once('.').unwrap_or(("-", path));
        if let Some(value) = self.compute(owner, name, &receiver, &arguments) {
            return value;
        }
        let call = LibraryCall {
            owner: owner.rsplit('.').next().unwrap_or(owner),
            name,
            receiver: &receiver,
            arguments: &arguments,
        };
        if let Some(base) = call.option("base_url baseURL prefixUrl").and_then(Value::text) {
            self.base_url = base.into();
        }
        if let Some(host) = arguments.first().and_then(Value::text).filter(|_| fits("HTTP*Connection", name)) {
            self.base_url = format!("https://{host}");
        }
        let calls = catalog::list("calls");
        let rule = calls.rules().find(|rule| self.is_called(rule.pattern, &call));
        let result = rule.into_iter().flat_map(|rule| rule.actions).filter_map(|action| self.act(action, &call)).last();
        if let Some(service) = self.aws_client(&call) {
            return Value::Symbol(format!("{AWS_CLIENT}{service}"));
        }
        let result = result.or_else(|| rule.is_none().then(|| self.aws_operation(owner, name))?);
        let callbacks = arguments.iter().filter(|argument| matches!(argument, Value::Function(..)));
        let mut results = Vec::new();
        for callback in callbacks.filter(|_| !fits(calls.setting("registers"), name)) {
            results.push(match name {
                "forEach" | "map" | "flatMap" | "filter" => {
                    self.for_each(receiver.clone(), |run, item| run.apply(callback.clone(), Value::Unknown, vec![item]))
                }
                "then" => self.apply(callback.clone(), Value::Unknown, vec![receiver.clone()]),
                _ => self.apply(callback.clone(), Value::Unknown, Vec::new()),
            });
        }
        let mapped = results.pop().filter(|_| name == "map" || name == "then");
        result.or(mapped).unwrap_or_else(|| self.symbol(path.into()))
    }

    /// The service of `boto3.client("ec2")`, unless it is given an address of its own.
    fn aws_client(&mut self, call: &LibraryCall<'_, 't>) -> Option<String> {
        let service =
            call.arguments.first()?.text().filter(|_| call.name == "client" && call.option("endpoint_url").is_none());
        service.filter(|service| !has_hole(service) && self.mentions("boto3")).map(String::from)
    }

    /// AWS's libraries have the operations of its command, so the catalog's rules for that apply.
    fn aws_operation(&mut self, owner: &str, name: &str) -> Option<Value<'t>> {
        let (service, operation) = match owner.strip_prefix(AWS_CLIENT) {
            Some(service) => (service, name),
            None => (owner.strip_prefix("@aws-sdk.client-")?, name.strip_suffix("Command")?),
        };
        if service.contains('.') || fits(catalog::list("calls").setting("aws-helpers"), name) {
            return None;
        }
        let mut verb = String::new();
        for (before, letter) in format!("_{operation}").chars().zip(operation.chars()) {
            verb.extend((before.is_lowercase() && letter.is_uppercase()).then_some('-'));
            verb.push(if letter == '_' { '-' } else { letter.to_ascii_lowercase() });
        }
        let service = if service == "s3" { "s3api" } else { service };
        let output = self.walk.wrapped(&["aws", service, &verb].map(String::from), None);
        self.walk.holds_secrets(&output).then_some(Value::Text(output))
    }

    fn is_called(&mut self, pattern: &str, call: &LibraryCall<'_, 't>) -> bool {
        let (called, libraries) = pattern.split_once(" ~").unwrap_or((pattern, ""));
        let (owners, names) = called.split_once(' ').unwrap_or(("*", called));
        fits(names, call.name) && fits(owners, call.owner) && (libraries.is_empty() || self.mentions(libraries))
    }

    fn mentions(&mut self, libraries: &str) -> bool {
        let texts = || self.imported.iter().map(|(module, _)| module.text.as_str()).chain([self.program.text]);
        let is_mentioned = libraries.split('|').any(|library| texts().any(|text| text.contains(library)));
        self.steps = self.steps.saturating_sub(texts().map(str::len).sum::<usize>() / 4096);
        is_mentioned
    }

    /// What the call gives back, if that is known.
    fn act(&mut self, action: &Action, call: &LibraryCall<'_, 't>) -> Option<Value<'t>> {
        self.steps = self.steps.saturating_sub(16);
        let argument = call.argument(action);
        match (action.verb, action.sources()) {
            (Verb::Effect(Capability::Opaque), _) => self.walk.found.opaque("code that cannot be read"),
            (Verb::Effect(Capability::SecretRead), _) => {
                return Some(Value::Text(self.walk.secret(named(Some(call.name.into())), Secret::Whole)));
            }
            (Verb::Effect(capability), _) => self.walk.found.add(capability, Target::default()),
            (Verb::Delete, _) => {
                let paths = if let Value::List(paths) = argument { paths } else { std::slice::from_ref(argument) };
                for path in paths {
                    self.change(path, Change::Delete);
                }
            }
            (Verb::Write, _) if fits("append*|touch|rename*|replace|move|mv|*link*|ch*", call.name) => {
                self.change(argument, Change::Edit)
            }
            (Verb::Write, _) => self.overwrite(argument),
            (Verb::Show, _) => return self.open(argument, call),
            (Verb::Word, _) => {
                let printed: String = call.arguments.iter().map(|argument| self.printed(argument, true)).collect();
                self.output += &self.walk.derived(&printed, |_| true);
            }
            // `os.execvp` is given the program's name twice.
            (Verb::Shell, "2") => return self.start(&LibraryCall { arguments: call.arguments.get(1..)?, ..*call }),
            (Verb::Shell, _) => return self.start(call),
            (Verb::Grammar, "connect") => {
                let host = call.option("host").and_then(Value::text).map(|host| format!("db://{host}"));
                let address = argument.text().or_else(|| call.option("connectionString dsn url")?.text());
                self.database = address.map(String::from).or(host).unwrap_or_default();
            }
            (Verb::Grammar, _) => return self.request(call),
            (Verb::Sql, _) => {
                let statements = Value::Text(self.walk.with_file_texts(&argument.piece(true)));
                self.execute(statements.text()?);
            }
            _ => {}
        }
        None
    }

    /// A path that the code works out as it runs could be any in the workspace.
    fn change(&mut self, path: &Value, change: Change) {
        match self.path(path) {
            Some(path) => self.walk.change(&path, change),
            None => self.walk.may_rewrite_anything(),
        }
    }

    fn overwrite(&mut self, path: &Value) {
        self.change(path, Change::Edit);
        let path = self.path(path).unwrap_or(PLAIN.into());
        self.walk.overwrite_in_place(&path);
    }

    fn open(&mut self, path: &Value<'t>, call: &LibraryCall<'_, 't>) -> Option<Value<'t>> {
        let mode = call.option("mode").or(call.arguments.get(usize::from(call.owner != "?"))).and_then(Value::text);
        if let Some(mode) = mode.filter(|mode| mode.len() < 4 && mode.contains(['w', 'a', 'x', '+'])) {
            if mode.contains(['a', 'x']) {
                self.change(path, Change::Edit)
            } else {
                self.overwrite(path)
            }
            return None;
        }
        let path = self.path(path)?;
        Some(if fits("0|/dev/stdin", &path) { self.input() } else { Value::Text(self.walk.contents(&path)) })
    }

    fn start(&mut self, call: &LibraryCall<'_, 't>) -> Option<Value<'t>> {
        let words = |items: &[Value<'t>]| items.iter().map(|item| item.piece(false)).collect::<Vec<_>>();
        let (command, is_text) = match call.arguments {
            [Value::List(items), ..] => (items.first()?.text().map(|_| words(items))?, false),
            [program, Value::List(items), ..] => ([vec![program.text()?.into()], words(items)].concat(), false),
            [program, Value::Text(_), ..] => (program.text().map(|_| words(call.arguments))?, false),
            [text, ..] => (vec![text.text()?.into()], true),
            [] => return None,
        };
        let folder = call.option("cwd").map(|folder| folder.piece(true));
        let before = self.walk.found.report.effects.len();
        let output = self.walk.in_subshell(|walk| {
            folder.iter().for_each(|folder| walk.enter(folder));
            if is_text { walk.new_shell(&command[0], &[], None) } else { walk.wrapped(&command, None) }
        });
        // What the code computes is not seen, and that is no reason for a hold.
        if command.iter().any(|word| has_hole(word)) {
            self.walk
                .found
                .report
                .effects
                .extract_if(before.., |effect| effect.capability == Capability::Opaque)
                .count();
        }
        let is_captured = fits(catalog::list("calls").setting("captures"), call.name) && call.option("stdio").is_none()
            || call.option("capture_output stdout").is_some();
        if !is_captured {
            self.output += &output;
        }
        Some(Value::Text(self.walk.with_file_texts(&output)))
    }

    fn request(&mut self, call: &LibraryCall<'_, 't>) -> Option<Value<'t>> {
        let mut texts = call.arguments.iter().take(2).chain(call.option("url")).filter_map(Value::text);
        let is_of_client = !self.base_url.is_empty() && fits("*Client|create|extend|HTTP*Connection", call.owner);
        let host = call.option("hostname host").and_then(Value::text).filter(|_| fits("http|https", call.owner));
        let url = match texts.clone().find(|text| text.contains("://") && !text.contains(char::is_whitespace)) {
            Some(url) => url.to_owned(),
            None if is_of_client => {
                format!("{}/{}", self.base_url, texts.clone().find(|text| !fits(METHODS, text)).unwrap_or_default())
            }
            None => {
                format!("https://{}{}", host?, call.option("path").map(|path| path.piece(false)).unwrap_or_default())
            }
        };
        let second = call.arguments.get(1).filter(|_| call.name != "fetch" && call.name != "request");
        let is_body = |value: &&Value<'t>| !matches!(value, Value::Record(_)) || fits("post|put|patch", call.name);
        let body =
            call.option("json data body content").or(second.filter(is_body)).filter(|body| body.truth() != Some(false));
        let named = call.option("method").map(|method| method.piece(true));
        let named = named.as_deref().or_else(|| texts.find(|text| fits(METHODS, text)));
        let method = named.or(Some(call.name).filter(|name| fits(METHODS, name)));
        let method = method.unwrap_or(if body.is_some() { "POST" } else { "GET" }).to_uppercase();
        let body = body.map(|body| self.printed(body, true));
        (!has_hole(&method)).then(|| Value::Text(self.walk.request(&method, &url, body.as_deref())))
    }

    fn execute(&mut self, statements: &str) {
        let is_file = self.mentions("sqlite|duckdb") && !self.database.contains("://");
        for capability in sql::effects(statements, Dialect::Standard) {
            match capability {
                Capability::Opaque => {}
                _ if is_file => self.walk.database_file(&self.database, capability),
                _ => self.walk.database_at(Some(&*self.database).filter(|address| address.contains("://")), capability),
            }
        }
    }
}
