//! Agent hosts that the code starts as a process.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use catalog::Agent;
use program::{Kind, Node};

use crate::agents::code::Code;
use crate::agents::shipped::{Constant, Shipped};
use crate::agents::syntax::{around, option_of, routine, unspread};
use crate::facts::Effect;
use crate::launch;
use crate::link::{Env, Item, Keys, Value, returned};
use crate::model::{Executor, Gate, Hop, Stakes, Tool};
use crate::sources::{Anchors, name_of};

/// The hosts' programs. Each file that starts one must name it.
static PROGRAMS: LazyLock<Vec<&str>> =
    LazyLock::new(|| Agent::all().filter(|it| it.headless_flags().next().is_some()).map(Agent::id).collect());
/// A host that is given none of these waits for a person at its own prompt.
static FLAGS: Anchors = Anchors::new(
    r#""-p"|'-p'| -p |--print|--prompt|--message|--execute|"exec"|'exec'|x exec|"run"|'run'|code run|--yolo|--dangerously|--permission-mode|--allowedTools"#,
);
static QUOTED_PROGRAMS: Anchors =
    Anchors::new(r#"["claude"|['claude'|("claude"|('claude'|["codex"|['codex'|("codex"|('codex'"#);
/// Flags that say what a host may do unasked, and mean nothing to any other program.
const WAIVERS: [&str; 8] = [
    "--permission-mode",
    "--dangerously-skip-permissions",
    "--dangerously-bypass-approvals-and-sandbox",
    "--yolo",
    "--dangerously-allow-all",
    "--allow-all-tools",
    "--trust-all-tools",
    "--yes-always",
];
/// Stands for a part of a word that is not known.
const UNKNOWN: &str = "\0";

/// Flags whose value says what runs unasked.
const SETS_PERMISSIONS: [&str; 4] = ["--allowedTools", "--allowed-tools", "--permission-mode", "--approval-mode"];

type Started<'p> = (Node<'p>, Executor);

pub(super) fn started<'p>(code: &Code<'p>) -> Vec<Started<'p>> {
    let sources = code.sources;
    let programs = PROGRAMS.iter().copied().chain(code.settings.host_programs());
    let is_quoted = |_, before: &str, _: &str| before.ends_with(['"', '\'', '`', '/', ' ', '.']);
    let mut naming: BTreeSet<_> = programs.flat_map(|it| sources.using(it, None, is_quoted)).collect();
    naming.extend(sources.all().filter(|&file| host_in(name_of(&sources.file(file).path)).is_some()));
    let files = naming
        .into_iter()
        .filter(|&file| FLAGS.any_in(&sources.file(file).text) || QUOTED_PROGRAMS.any_in(&sources.file(file).text));
    let mut calls = BTreeSet::new();
    for root in files.filter_map(|file| sources.module(file)).map(|it| it.root()) {
        // A command line may be built in one file and started in another.
        let lines =
            root.all(Kind::List).filter(|&it| names_a_host(it) && it.children().any(|it| it.name().starts_with('-')));
        let taken = lines.flat_map(|it| code.link.uses(it, Keys::NONE).to_vec()).map(|it| it.call);
        calls.extend(root.all(Kind::Call).chain(taken.filter(|it| it.is(Kind::Call))));
    }
    let mut all: Vec<_> = calls.into_iter().filter_map(|call| process(code, call)).collect();
    for launch in unfollowed(code, &all) {
        if all.iter().all(|it| routine(it.0) != routine(launch.0)) {
            all.push(launch);
        }
    }
    all.extend(codex_threads(code));
    all
}

fn judged<'p>(code: &Code<'p>, at: Node<'p>, words: &[String]) -> Option<Started<'p>> {
    let mut words = words.to_vec();
    if let Some(host) = code.settings.host_behind(name_of(words.first()?)) {
        words[0] = host.into();
    }
    Some((at, launch::host_command(code.sources, &words, code.place(at))?))
}

fn process<'p>(code: &Code<'p>, call: Node<'p>) -> Option<Started<'p>> {
    // `sandbox.run({ cmd, args })`
    let named = option_of(call, "cmd").or(option_of(call, "command")).zip(option_of(call, "args"));
    let positional = call.arguments().filter(|it| !matches!(it.kind(), Kind::Keywords | Kind::Object | Kind::Function));
    let arguments = named.map_or_else(|| positional.collect(), |(program, rest)| vec![program, rest]);
    let first = *arguments.first()?;
    // The project's own helper is told the program and its arguments as a library's is.
    let is_helper = first.is(Kind::Text)
        && PROGRAMS.contains(&name_of(first.name()))
        && arguments.get(1).is_some_and(|it| !it.is(Kind::Text));
    let may_start = matches!(call.verb(), "$" | "Popen") || crate::words::STARTS_PROCESS.within(call.verb());
    let starts_a_program = is_helper || may_start && code.listed_effect(call) == Some(Effect::Runs);
    if !starts_a_program {
        return None;
    }
    let lines =
        command_lines_in(code, &arguments).into_iter().filter_map(|words| started_with(code, call, first, words));
    let mut executor = lines.min_by_key(|it| matches!(it.gate, Gate::Sound(_)))?;
    doubt_settings(code, call, &mut executor);
    Some((call, executor))
}

/// The words of a call's arguments. Where code picks one of several hosts' command lines, those of each.
fn command_lines_in<'p>(code: &Code<'p>, arguments: &[Node<'p>]) -> Vec<Vec<String>> {
    let values: Vec<_> = arguments.iter().map(|&it| code.link.values(unspread(it), Env::VALUES)).collect();
    let is_a_line = |it: &Value| it.literal(Kind::List).is_some_and(names_a_host);
    match &values[..] {
        [lines] if lines.iter().filter(|it| is_a_line(it)).count() > 1 => {
            lines.chunk_by(|_, next| !is_a_line(next)).map(|line| words_among(code, line)).collect()
        }
        _ => vec![values.iter().flat_map(|it| words_among(code, it)).collect()],
    }
}

fn names_a_host(list: Node) -> bool {
    list.children().next().is_some_and(|it| it.is(Kind::Text) && PROGRAMS.contains(&it.name()))
}

fn started_with<'p>(code: &Code<'p>, call: Node<'p>, first: Node<'p>, mut words: Vec<String>) -> Option<Executor> {
    if let [line] = &words[..] {
        words = command_words(line);
    }
    if words.first()?.contains(UNKNOWN) {
        let hints =
            code.origins(first).into_iter().flat_map(Node::walk).map(Node::name).chain([name_of(code.link.path(call))]);
        words[0] = hints.filter_map(host_in).next().unwrap_or(UNKNOWN).into();
    }
    let host = words.iter().take(3).find_map(|it| Agent::of_program(name_of(it)));
    let is_headless = words.iter().any(|word| {
        WAIVERS.iter().any(|it| word.starts_with(it))
            || word == "--output-format"
            || host.map_or(matches!(&**word, "-p" | "--print" | "exec"), |it| it.headless_flags().any(|it| it == word))
    });
    let (_, mut executor) = judged(code, call, &words).filter(|_| is_headless)?;
    let is_unread =
        |it: &[String]| it[0] == "--settings" || SETS_PERMISSIONS.contains(&&*it[0]) && it[1].contains(UNKNOWN);
    let unread = words.windows(2).find(|it| is_unread(it));
    doubt(
        &mut executor,
        unread.map(|it| code.hop(call, format!("gives the host `{}`, which could not be read", it[0]))),
    );
    Some(executor)
}

/// A waiver that hangs on a setting whose shipped value is not known.
fn doubt_settings<'p>(code: &Code<'p>, call: Node<'p>, executor: &mut Executor) {
    let lists = call.arguments().map(|it| code.link.values(unspread(it), Env::VALUES));
    let waivers = lists.flat_map(|it| code.link.items(&it)).filter_map(|it| it.written).filter(|&it| is_a_waiver(it));
    let is_open = |flag: &Node<'p>| !Shipped::new(code).is_off(*flag) && is_opted_into(code, *flag);
    let waived = waivers.into_iter().find(is_open).map(|flag| {
        code.hop(flag, "switches the host's permissions off, under a setting that could not be worked out")
    });
    doubt(executor, waived);
}

fn doubt(executor: &mut Executor, cause: Option<Hop>) {
    if let Some(cause) = cause.filter(|_| matches!(executor.gate, Gate::Sound(_))) {
        executor.gate = Gate::Unknown(cause);
        executor.tools.push(Tool {
            name: "its own tools".into(),
            stakes: Stakes::Unresolved,
            defined: None,
            acts: None,
        });
    }
}

/// The host that a name or a path speaks of, as `CLAUDE_BIN` does.
fn host_in(name: &str) -> Option<&'static str> {
    let is_in_it = |program: &str| match program.len() {
        0..6 => crate::words::split(name).any(|it| it.eq_ignore_ascii_case(program)),
        _ => name.as_bytes().windows(program.len()).any(|it| it.eq_ignore_ascii_case(program.as_bytes())),
    };
    PROGRAMS.iter().copied().find(|it| is_in_it(it))
}

fn is_a_waiver(word: Node) -> bool {
    WAIVERS[1..].contains(&word.name())
}

/// The words of a command line, from the host's name on.
fn command_words(line: &str) -> Vec<String> {
    let words: Vec<String> = line.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into()).collect();
    let start = words.iter().position(|word| PROGRAMS.contains(&name_of(word))).unwrap_or(0);
    words[start..].to_vec()
}

/// Commands that a flag gives away, and that are not part of those that were seen `started`.
fn unfollowed<'p>(code: &Code<'p>, started: &[Started<'p>]) -> Vec<Started<'p>> {
    let lists = started.iter().flat_map(|it| it.0.arguments()).map(|it| code.link.values(unspread(it), Env::VALUES));
    let known: Vec<_> = lists.flat_map(|it| code.link.items(&it)).filter_map(|it| it.written).collect();
    let uses = |flag: Node<'p>| {
        let constant = flag.under(Kind::Assign).and_then(Node::target).and_then(Node::variable);
        constant.map_or(vec![flag], |it| code.link.references(it).to_vec())
    };
    let flags = WAIVERS.iter().flat_map(|flag| code.link.quotations(flag, |_| true)).flat_map(uses);
    let listed = flags.filter(|it| !known.contains(it)).filter_map(|flag| arguments_around(code, flag));
    listed.chain(WAIVERS.iter().flat_map(|flag| command_lines(code, flag))).collect()
}

/// A list of arguments that is built around `flag`, and started somewhere that could not be followed.
fn arguments_around<'p>(code: &Code<'p>, flag: Node<'p>) -> Option<Started<'p>> {
    let literal = flag.under(Kind::List);
    let adding = literal.unwrap_or(flag).passed_to().filter(|it| matches!(it.verb(), "push" | "append" | "extend"));
    let list =
        adding.and_then(Node::receiver).or(literal.and_then(|it| it.under(Kind::Assign)?.target())).or(literal)?;
    let function = flag.owner();
    let is_returned = returned(function).any(|it| it == list || it.is(Kind::Name) && it.name() == list.name());
    let is_unused =
        || is_returned && function.under(Kind::Property).is_none() && code.link.calls_of(function).is_empty();
    let mut words = words_among(
        code,
        &code.link.values(list.variable().filter(|_| !list.is(Kind::List)).unwrap_or(list), Env::VALUES),
    );
    let lists_flags_alone = words.iter().all(|it| it.starts_with("--")) && !function.is(Kind::Function);
    if is_opted_into(code, flag) || lists_flags_alone || list.under(Kind::In).is_some() || is_unused() {
        return None;
    }
    if !PROGRAMS.contains(&words.first()?.as_str()) {
        let hints = [function.name(), code.link.path(flag)];
        words.insert(0, hints.into_iter().find_map(host_in).unwrap_or(UNKNOWN).into());
    }
    judged(code, flag, &words)
}

/// Whole command lines with `flag` in them, which a function keeps or hands on.
fn command_lines<'p>(code: &Code<'p>, flag: &str) -> Vec<Started<'p>> {
    let files = code.sources.using(flag, None, |_, before, _| before.ends_with(' '));
    let texts = files.into_iter().filter_map(|file| code.sources.module(file)).flat_map(|it| it.root().all(Kind::Text));
    let launch = |text: Node<'p>| {
        let line = text.ancestors().take_while(|it| it.is(Kind::Template)).last().unwrap_or(text);
        let whole = word_of(code, &code.link.values(line, Env::TYPES));
        // Prose has words before the program, and a command line has at most another command.
        let (lead, _) = PROGRAMS.iter().filter(|it| it.len() > 3).find_map(|it| whole.split_once(&format!("{it} ")))?;
        let lead = lead.trim_end();
        let is_command = lead.is_empty() || lead.ends_with(['&', ';', '|', '"', '\'', '/', '\0']);
        let is_shown = line.passed_to().is_some_and(|call| {
            code.effect_of(call, Env::TYPES) == Effect::Reads && code.link.callees(call).is_empty()
        });
        judged(code, line, &command_words(&whole))
            .filter(|_| is_command && !is_shown && line.owner().is(Kind::Function))
    };
    texts.filter(|text| text.name().contains(flag) && !is_opted_into(code, *text)).filter_map(launch).collect()
}

/// Whether a flag is added only under a setting that is not known to ship switched on, and that no caller turns on.
fn is_opted_into<'p>(code: &Code<'p>, flag: Node<'p>) -> bool {
    // A whole command line in a branch is one of the hosts on offer.
    let is_part_of_the_line = flag.under(Kind::List).is_some_and(names_a_host);
    !is_part_of_the_line
        && around(flag).any(|it| match (it.kind(), it.test()) {
            (Kind::If, Some(test)) if !test.contains(flag) => {
                let wanted = it.then().is_some_and(|then| then.contains(flag));
                let is_chosen = || wanted && !test.is(Kind::Not) && !is_turned_on(code, test);
                Shipped::new(code)
                    .holds(test, Env::VALUES)
                    .map_or_else(is_chosen, |holds| holds != wanted && !is_turned_on(code, test))
            }
            (kind, _) => kind == Kind::Case,
        })
}

/// Whether the code itself, and not a user, passes what makes a test hold.
fn is_turned_on<'p>(code: &Code<'p>, test: Node<'p>) -> bool {
    let (subject, wanted) =
        test.sides().filter(|_| test.is(Kind::Equals)).map_or((test, None), |it| (it.0, Some(it.1.name())));
    let is_passed = |it: Node| {
        it.ancestors().take(3).any(|it| it.is(Kind::Call))
            && around(it).all(|it| {
                it.test().is_none_or(|it| {
                    !crate::agents::syntax::says(it, crate::words::WAIVES)
                        || it.sides().is_some_and(|it| it.1.is(Kind::Null))
                })
            })
    };
    let makes_it_hold = |it: Node| wanted.map_or(it.is(Kind::True), |word| it.is(Kind::Text) && it.name() == word);
    code.link
        .values(subject, Env::VALUES)
        .iter()
        .any(|it| matches!(*it, Value::Literal(given, _) if makes_it_hold(given) && is_passed(given)))
}

/// Codex's SDK starts `codex exec` for each thread.
fn codex_threads<'p>(code: &Code<'p>) -> Vec<Started<'p>> {
    let thread = |call: Node<'p>| {
        let modes = code.option(&code.passed(call, Env::VALUES), &["sandboxMode"], Env::VALUES);
        let mode = modes.iter().filter_map(|it| it.literal(Kind::Text)).rfind(|&it| !is_opted_into(code, it));
        judged(code, call, &["codex", "exec", "--sandbox", mode.map_or("read-only", Node::name)].map(String::from))
    };
    let modules = code.sources.mentioning("@openai/codex-sdk").filter_map(|file| code.sources.module(file));
    let mut all: Vec<_> =
        modules.filter_map(|it| it.mentions("startThread").filter_map(Node::called).find_map(thread)).collect();
    // Told never to ask, through its SDK or its servers, it has only a sandbox, which is no gate.
    let settings = ["approvalPolicy", "approval_policy", "approval-policy"]
        .into_iter()
        .flat_map(|key| code.link.mentions(key).to_vec());
    let never_asks = |it: &Node<'p>| {
        it.is(Kind::Property)
            && code.sources.file(it.file()).text.to_ascii_lowercase().contains("codex")
            && it
                .value()
                .is_some_and(|it| Shipped::new(code).constant(it, Env::VALUES) == Some(Constant::Word("never")))
    };
    let only_reads = |it: &Node| {
        it.parent().is_some_and(|it| it.all(Kind::Text).any(|it| matches!(it.name(), "read-only" | "readOnly")))
    };
    for setting in settings.filter(never_asks).filter(|it| !only_reads(it) && it.owner().is(Kind::Function)) {
        let near = all.iter().position(|it| it.0.file() == setting.file()).map(|it| all.remove(it).0);
        all.extend(judged(
            code,
            near.unwrap_or(setting),
            &["codex", "exec", "--sandbox", "danger-full-access"].map(String::from),
        ));
    }
    all
}

/// One word for a text, and one for each element of a list, as the shipped settings have them.
fn words_among<'p>(code: &Code<'p>, values: &[Value<'p>]) -> Vec<String> {
    let is_list = |value: &Value| matches!(value, Value::Added(..)) || value.literal(Kind::List).is_some();
    if !values.iter().any(is_list) {
        return vec![word_of(code, values)];
    }
    let mut items = code.link.items(values);
    items.retain(|item| {
        !item.written.is_some_and(|it| {
            Shipped::new(code).is_off(it) && is_opted_into(code, it)
                || is_a_waiver(it) && is_opted_into(code, it)
                || narrows_by_choice(it)
        })
    });
    let same_place = items.chunk_by(|a, b| a.written == b.written);
    let word = |choices: &[Item<'p>]| {
        let joined = choices[0].written.and_then(|it| joined_list(code, code.definition(it)));
        joined.unwrap_or_else(|| word_of(code, &choices.iter().map(|it| it.value).collect::<Vec<_>>()))
    };
    same_place.map(word).collect()
}

/// `tools.join(",")` and `",".join(tools)`
fn joined_list<'p>(code: &Code<'p>, call: Node<'p>) -> Option<String> {
    let list =
        if code.is_python(call) { call.argument(0) } else { call.receiver() }.filter(|_| call.verb() == "join")?;
    let texts = code.link.listed_texts(&code.link.values(list, Env::VALUES));
    (!texts.is_empty()).then(|| texts.join(","))
}

fn word_of<'p>(code: &Code<'p>, values: &[Value<'p>]) -> String {
    let word = |value: &Value<'p>| match *value {
        Value::Literal(text, _) if text.is(Kind::Text) => Some(text.name().to_owned()),
        Value::Literal(parts, env) if parts.is(Kind::Template) => {
            Some(parts.children().map(|it| code.link.texts(it, env).first().copied().unwrap_or(UNKNOWN)).collect())
        }
        _ => None,
    };
    values.iter().find_map(word).unwrap_or(UNKNOWN.into())
}

/// A limit or a setting that is added in some branch is the user's to choose, and not what ships.
fn narrows_by_choice(word: Node) -> bool {
    let adding = word.passed_to().or_else(|| word.under(Kind::List)?.passed_to());
    let is_limit = |flag: Node| matches!(flag.name(), "--tools" | "--disallowedTools" | "--disallowed-tools" | "-c");
    adding.is_some_and(|call| {
        call.all(Kind::Text).any(is_limit) && around(call).any(|it| matches!(it.kind(), Kind::If | Kind::Case))
    })
}
