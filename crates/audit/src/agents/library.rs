//! What one call that leaves the project does, by the facts in `facts/effects/`.

use std::sync::LazyLock;

use program::{Kind, Node};
use rustc_hash::FxHashMap;

use super::code::Code;
use super::syntax::{chain, ends_in, is_capitalised, links, option_of, says};
use crate::facts::{Effect, LIBRARIES, Library};
use crate::link::{Env, External, Value};
use crate::words;

const READING_SQL: [&str; 8] = ["select", "with", "show", "explain", "describe", "pragma", "begin", "create"];
const CHANGING_SQL: [&str; 7] = ["insert", "update", "delete", "drop", "alter", "truncate", "replace"];
const READING_PROGRAMS: [&str; 12] =
    ["ls", "cat", "rg", "grep", "ps", "df", "du", "which", "uptime", "uname", "head", "tail"];

static BY_PACKAGE: LazyLock<FxHashMap<&str, &Library>> = LazyLock::new(|| {
    LIBRARIES.iter().flat_map(|it| it.packages.split_whitespace().map(move |name| (name, it))).collect()
});

/// `fs` has the facts for `node:fs/promises`, and `@slack` those for `@slack/web-api`.
fn library_of(package: &str) -> Option<&'static Library> {
    let package = package.trim_start_matches("node:").trim_start_matches("npm:");
    let shorter = package.rmatch_indices(['/', '.']).map(|(at, _)| &package[..at]);
    [package].into_iter().chain(shorter).find_map(|name| BY_PACKAGE.get(name).copied())
}

impl Library {
    fn effect(&self, is_it: impl Fn(&str) -> bool) -> Option<Effect> {
        let lists = self.calls.iter().filter(|it| it.names.split_whitespace().any(&is_it));
        lists.map(|it| it.effect).next()
    }
}

impl<'p> Code<'p> {
    /// What the facts list for a call, before its arguments are looked at.
    pub(super) fn listed_effect(&self, call: Node<'p>) -> Option<Effect> {
        if let Some(&known) = self.listed_effects.borrow().get(&call) {
            return known;
        }
        let effect = self.look_up_effect(call);
        self.listed_effects.borrow_mut().insert(call, effect);
        effect
    }

    fn look_up_effect(&self, call: Node<'p>) -> Option<Effect> {
        let global = links(call).last().filter(|root| root.is(Kind::Name) && root.variable().is_none());
        let unwrapped = |external: External<'p>| match external.call.filter(|_| external.name == "promisify") {
            Some((wrapping, _)) => wrapping.argument(0).map(|it| self.externals(it)).unwrap_or_default(),
            None => vec![external],
        };
        let verb = call.verb();
        let is_named = |name: &str| name.ends_with(verb) && ends_in(call, name);
        let own = self.libraries(call).into_iter().flat_map(unwrapped).find_map(|external| {
            let library = library_of(if external.package.is_empty() { global?.name() } else { external.package })?;
            let is_it = |name: &str| name == external.name && external.call.is_none() || is_named(name);
            library.effect(is_it).or_else(|| library.effect(|name| name == "*"))
        });
        own.or_else(|| {
            LIBRARIES
                .iter()
                .filter(|it| it.packages == "*" && it.calls.iter().any(|it| it.names.contains(verb)))
                .find_map(|it| it.effect(is_named))
        })
    }

    /// Never `Requests`, `Queries` or `Opens`, which the arguments settle.
    pub(super) fn effect_of(&self, call: Node<'p>, env: Env) -> Effect {
        if self.is_on_a_plain_value(call) {
            return Effect::Reads;
        }
        match self.listed_effect(call) {
            Some(Effect::Requests) => self.request(call, env),
            Some(Effect::Queries) => self.query(call, env),
            Some(Effect::Opens) => self.opening(call, env),
            Some(Effect::Runs) if self.runs_a_reader(call, env) => Effect::Reads,
            Some(effect) => effect,
            None => self.by_verb(call),
        }
    }

    /// A method of a text, list or map that the project made, or a promise's own callback.
    fn is_on_a_plain_value(&self, call: Node<'p>) -> bool {
        let Some(receiver) = call.receiver() else {
            let param = call.callee().and_then(Node::variable).and_then(|it| it.under(Kind::Param));
            return param.and_then(|it| it.owner().passed_to()).is_some_and(|it| it.verb() == "Promise");
        };
        let is_plain = |value: &Value| match value {
            Value::Literal(node, _) => !matches!(node.kind(), Kind::Class | Kind::Function | Kind::Null),
            other => matches!(other, Value::Added(..)),
        };
        let values = self.link.values(receiver, Env::TYPES);
        let is_a_map = || {
            let uses = receiver.variable().map(|it| self.link.references(it)).unwrap_or_default();
            uses.iter().filter_map(|it| it.read_by()).any(|it| matches!(it.name(), "has" | "entries" | "size"))
        };
        receiver.is(Kind::Other)
            || !values.is_empty() && values.iter().all(is_plain)
            || call.verb() == "delete"
                && receiver.is(Kind::Name)
                && self.libraries(call).iter().all(|it| it.is_undefined())
                && is_a_map()
    }

    fn by_verb(&self, call: Node<'p>) -> Effect {
        // `tools.execute("SEARCH_DOCS", …)`
        let named = call
            .argument(0)
            .map(|it| it.field("name").unwrap_or(it))
            .filter(|it| it.is(Kind::Text) && words::INVOKES.starts(call.verb()) && !it.name().contains(' '));
        let verb = named.map_or(call.verb(), Node::name);
        let is_on = |words: words::Words| chain(call).skip(1).any(|name| words.within(name));
        let is_library = || self.libraries(call).iter().any(|it| !it.is_undefined());
        let acting = words::SENDS | words::DESTROYS | words::COMMITS | words::RUNS_COMMANDS | words::WRITES;
        let first = (acting | words::READS).first_in(verb).filter(|first| !first.overlaps(words::READS));
        // `service.events()` in `service.events().list()`
        let is_accessor = call.read_by().is_some_and(|it| {
            it.called().is_some() && !words::BUILT_IN_METHODS.is(it.name()) || matches!(it.name(), "get" | "each")
        }) && first.is_none();
        let is_constructor = named.is_none() && is_capitalised(verb) && !verb.ends_with("Command");
        let is_on_a_list = || {
            call.receiver()
                .is_some_and(|it| self.link.values(it, Env::TYPES).iter().any(|it| it.literal(Kind::List).is_some()))
        };
        let is_built_in = words::BUILT_IN_METHODS.is(verb)
            && (first.is_none()
                || call.argument(0).is_none()
                || verb == "append" && is_on(words::STORES)
                || is_on_a_list()
                || call.receiver().is_some_and(|it| it.is(Kind::Member) && verb == "push" && it.name().ends_with('s'))
                || !is_on(words::STORES) && !is_library());
        match first {
            _ if is_accessor || is_constructor || is_built_in || call.callee().is_some_and(|it| it.is(Kind::Super)) => {
                Effect::Reads
            }
            _ if chain(call).any(|name| words::LOGS.is(name))
                || words::SLEEPS.is(verb)
                || call.receiver().is_none()
                    && words::split(verb).next() == Some("set")
                    && self.is_in_browser(call)
                || chain(call).nth(1).is_some_and(|it| words::ends_with(it, "retriever"))
                || matches!(verb, "__init__" | "setState" | "addEventListener" | "removeEventListener") =>
            {
                Effect::Reads
            }
            None if words::READS.within(verb) || words::SHAPES.starts(verb) || verb == "build" => Effect::Reads,
            None if matches!(verb, "callTool" | "call_tool") => Effect::Acts,
            None => Effect::Unknown,
            // `createClient(…)`
            Some(_) if verb.starts_with("create") && call.receiver().is_none() && is_library() => Effect::Reads,
            Some(_) if is_on(words::STORES) => Effect::Stores,
            Some(first) if first.overlaps(words::SENDS) && is_on(words::MAIL) => Effect::Mails,
            Some(first) if first.overlaps(words::SENDS) && is_on(words::CHAT | words::NOTICE_CHANNEL) => Effect::Tells,
            Some(first) if first.overlaps(words::DESTROYS | words::COMMITS) => Effect::Acts,
            Some(_) if is_library() || is_on(words::OUTWARD) => Effect::Acts,
            Some(_) => Effect::Unknown,
        }
    }

    fn request(&self, call: Node<'p>, env: Env) -> Effect {
        let is_method =
            |text: &&str| ["get", "head", "post", "put", "patch", "delete"].contains(&&*text.to_lowercase());
        let passed = self.passed(call, env);
        let stated = self.option(&passed, &["method"], env);
        let named = stated.iter().chain(&passed).filter_map(|it| it.literal(Kind::Text)).map(Node::name);
        let mut methods: Vec<_> = named.chain([call.verb()]).filter(is_method).map(str::to_lowercase).collect();
        let takes_a_method = call.verb() == "request" || !stated.is_empty() || option_of(call, "data").is_some();
        if methods.is_empty() && takes_a_method {
            methods.push("post".into());
        }
        let arguments = call.arguments().take(2).filter(|it| !matches!(it.kind(), Kind::Object | Kind::Keywords));
        let address =
            arguments.chain(option_of(call, "url")).flat_map(|it| self.text_parts(it, env)).collect::<Vec<_>>();
        let names = |words: words::Words| address.iter().any(|part| words.within(part));
        let asks_only = address
            .iter()
            .rev()
            .find_map(|it| it.rsplit('/').find(|it| it.len() > 2))
            .is_some_and(|it| words::READ_ADDRESSES.within(it));
        let asks_only = asks_only && !self.sends_a_mutation(call, env);
        match () {
            () if call.receiver().is_some_and(|it| words::ends_with(it.name(), "queue")) => Effect::Reads,
            () if methods.iter().all(|it| it == "get" || it == "head") => Effect::Reads,
            () if asks_only && methods.iter().all(|it| it == "get" || it == "post") => Effect::Reads,
            () if names(words::CHAT_HOOK)
                || call.argument(0).is_some_and(|it| says(it, words::CHAT_HOOK) || it.name().contains("webhook")) =>
            {
                Effect::Tells
            }
            () => Effect::Acts,
        }
    }

    fn sends_a_mutation(&self, request: Node<'p>, env: Env) -> bool {
        let given = request.arguments().skip(1).flat_map(|it| self.origins(it)).flat_map(Node::walk);
        let mut texts =
            given.filter(|it| matches!(it.kind(), Kind::Text | Kind::Name)).flat_map(|it| self.text_parts(it, env));
        texts.any(|it| it.trim_start().starts_with("mutation"))
    }

    fn query(&self, call: Node<'p>, env: Env) -> Effect {
        // A builder's `execute()` carries out what was judged where it was built.
        let Some(statement) = call.argument(0) else { return Effect::Reads };
        let text = self.text_parts(statement, env).join(" ").to_lowercase();
        let mut tokens = text.split(|it: char| !it.is_alphanumeric() && it != '_').filter(|it| !it.is_empty());
        let is_on_a_store = chain(call).skip(1).any(|it| words::STORES.within(it))
            || self.libraries(call).iter().any(|it| library_of(it.package).is_some());
        let is_of_a_store = |it: &External| {
            library_of(it.package).is_some_and(|it| it.calls.iter().any(|it| it.effect == Effect::Queries))
        };
        let is_built = || {
            let made = self.definition(statement);
            let is_unseen = |it: &External| it.is_undefined() && self.link.callees(made).is_empty();
            made.is(Kind::Call) && self.externals(statement).iter().any(|it| is_of_a_store(it) || is_unseen(it))
        };
        match tokens.next() {
            Some(verb) if CHANGING_SQL.contains(&verb) => Effect::Stores,
            Some("with") if tokens.any(|it| CHANGING_SQL.contains(&it)) => Effect::Stores,
            Some(verb) if READING_SQL.contains(&verb) => Effect::Reads,
            // A tag binds its values, so a template with no verb is only a part of a statement.
            _ if call.verb() == "sql" && call.source().ends_with('`') => Effect::Reads,
            _ if statement.is(Kind::Keywords) => self.by_verb(call),
            _ if is_on_a_store && (is_built() || is_capitalised(statement.name()) || statement.is(Kind::Object)) => {
                Effect::Reads
            }
            _ if is_on_a_store && !call.receiver().is_some_and(|it| words::ends_with(it.name(), "collection")) => {
                Effect::Runs
            }
            _ => self.by_verb(call),
        }
    }

    fn opening(&self, call: Node<'p>, env: Env) -> Effect {
        let is_mode = |text: &&str| text.len() <= 3 && text.contains(['w', 'a', 'x', '+']);
        let mut modes = call.arguments().chain(option_of(call, "mode")).flat_map(|it| self.link.texts(it, env));
        let writes = match call.verb() {
            "open" => modes.any(|it| is_mode(&it)),
            // With no path, the table is given back as text.
            "to_csv" | "to_json" | "to_html" | "to_markdown" => {
                call.argument(0).is_some_and(|it| !it.is(Kind::Keywords))
            }
            _ => false,
        };
        if writes { Effect::Writes } else { Effect::Reads }
    }

    /// Whether a process's program and first argument are the project's own, and the program runs no text as code.
    pub(super) fn runs_a_fixed_command(&self, call: Node<'p>) -> bool {
        let head = call.argument(0).map(|it| self.definition(it)).filter(|it| it.is(Kind::Template));
        let head = head.and_then(|it| it.children().next()).filter(|it| it.is(Kind::Text));
        let line = head.map_or_else(|| self.fixed_words(call, Env::TYPES), |it| it.name().into());
        line.split_whitespace().count() > 1 && !line.split_whitespace().any(|it| words::INTERPRETS.within(it))
    }

    /// The words with which a process's command line is seen to start.
    fn fixed_words(&self, call: Node<'p>, env: Env) -> String {
        let word = |value: Value<'p>| value.literal(Kind::Text).map(Node::name);
        let mut fixed = Vec::new();
        for argument in call.arguments().take(2).filter(|it| !matches!(it.kind(), Kind::Object | Kind::Keywords)) {
            let values = self.link.values(argument, env);
            let items = self.link.items(&values);
            fixed.extend(if items.is_empty() {
                vec![values.first().copied().and_then(word)]
            } else {
                items.iter().map(|it| word(it.value)).collect()
            });
        }
        fixed.into_iter().map_while(|it| it).collect::<Vec<_>>().join(" ")
    }

    /// A fixed program that only reads, with no shell through which an argument could start another.
    fn runs_a_reader(&self, call: Node<'p>, env: Env) -> bool {
        let words = self.fixed_words(call, env);
        let mut words = words.split_whitespace().take_while(|_| !words.contains(['>', ';', '&', '|']));
        match (words.next(), words.next()) {
            (Some(program), _) if READING_PROGRAMS.contains(&program) => true,
            (Some("git" | "kubectl" | "docker"), Some(verb)) => {
                words::READS.is(verb) || matches!(verb, "log" | "logs" | "diff" | "ps")
            }
            _ => false,
        }
    }
}
