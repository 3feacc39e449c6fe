//! The places at which a reply picks what is called, or supplies what is carried out.

use program::{Kind, Node};

use super::Choice;
use super::mark::{Mark, Part};
use crate::agents::code::Code;
use crate::agents::graphs;
use crate::agents::shipped::{Constant, Shipped};
use crate::agents::syntax::{chain, is_capitalised, links};
use crate::facts::Effect;
use crate::link::Env;
use crate::words;

/// What `node`, which holds a part of the reply, decides where it stands.
pub(super) fn decided_by<'p>(code: &Code<'p>, node: Node<'p>, mark: Mark<'p>) -> Option<(Node<'p>, Choice)> {
    let given_to = node.passed_to().or_else(|| node.under(Kind::Property)?.under(Kind::Keywords)?.passed_to());
    let leaves = |call: &Node<'p>| code.link.callees(*call).is_empty();
    let input = || {
        let acts = |call: &Node<'p>| {
            ((words::SENDS | words::DESTROYS | words::COMMITS).starts(call.verb()) || call.verb() == "insert")
                && !chain(*call).any(|it| words::USER_CHANNEL.is(it) || it == "websocket")
                && leaves(call)
                && matches!(code.effect_of(*call, Env::TYPES), Effect::Mails | Effect::Acts)
        };
        given_to.filter(acts).map(|call| (call, Choice::Input))
    };
    match mark.bare() {
        Some(part @ (Part::Tool | Part::Picked)) => {
            let call =
                run_of(node).or_else(|| given_to.filter(|&it| part == Part::Tool && requests_with(code, it, node)));
            // The kind of a tool that is only a record.
            let branch = || {
                branch_on(code, node)
                    .filter(|_| part == Part::Tool && node.is(Kind::Member) && words::KIND_OF_TOOL.within(node.name()))
            };
            call.map(|it| (it, Choice::Lookup)).or_else(|| Some((branch()?, Choice::Tool)))
        }
        _ if mark.part >= Part::Call
            && given_to.is_some_and(|it| {
                is_remote(it) && leaves(&it) && code.listed_effect(it).is_none_or(|it| it == Effect::Requests)
            }) =>
        {
            Some((given_to?, Choice::Lookup))
        }
        Some(Part::Data) if let Some(call) = spread_into_an_unknown_tool(code, node) => Some((call, Choice::Lookup)),
        Some(Part::Name) => branch_on(code, node).map(|branch| (branch, Choice::Tool)),
        Some(Part::NameTest) => head_of_chain(node).map(|branch| (branch, Choice::Tool)),
        Some(part @ (Part::Data | Part::Text | Part::Reply | Part::Spliced)) => {
            let carried = given_to.filter(|&call| carries_out(code, call, node, part) && leaves(&call));
            let branch = || {
                branch_on(code, node)
                    .filter(|_| matches!(part, Part::Data | Part::Text))
                    .or_else(|| flag_test(node).filter(|_| part == Part::Data))
            };
            let guard = || {
                let routed = || node.under(Kind::Return).filter(|it| graphs::edge_of(code, it.owner()).is_some());
                guard_on(code, node).or_else(|| matched(code, node)).or_else(routed).filter(|_| part == Part::Data)
            };
            let chosen = carried
                .map(|call| (call, Choice::Command))
                .or_else(|| Some((branch().or_else(guard)?, Choice::Action)));
            chosen.or_else(|| input().filter(|_| part == Part::Data))
        }
        None if mark.part == Part::Data => given_to
            .filter(|&it| carries_out(code, it, node, Part::Data) && leaves(&it))
            .map(|it| (it, Choice::Command))
            .or_else(input),
        _ => None,
    }
}

/// The call that runs a tool: `tool(args)`, `tool.execute(args)` or `to_thread(tool, args)`.
fn run_of(tool: Node<'_>) -> Option<Node<'_>> {
    if let Some(call) = tool.called() {
        // A method of the tool is judged as the tool's own call is.
        return Some(call).filter(|_| tool.is(Kind::Name) || tool.is(Kind::Index) || tool.is(Kind::Call));
    }
    let takes_the_arguments = |call: &Node| {
        !(words::BUILT_IN_METHODS | words::PARSES | words::SHOWS | words::GATE).within(call.verb())
            && call.arguments().flat_map(Node::walk).any(|it| it.is(Kind::Member) && it.name() == "arguments")
    };
    let by_method = tool.read_by().and_then(Node::called).filter(|call| {
        (words::INVOKES.starts(call.verb())
            || words::split(call.verb()).last().is_some_and(|it| words::INVOKES.is(it))
            || takes_the_arguments(call))
            && !(words::READS | words::OBJECTS).starts(call.verb())
            && !call.verb().starts_with("can")
            && !(words::DESCRIBES_A_TOOL | words::RISK_FLAG).within(call.verb())
    });
    by_method.or_else(|| {
        tool.passed_to()
            .filter(|call| words::CALLS_ITS_ARGUMENT.is(call.verb()) && call.arguments().take(2).any(|it| it == tool))
    })
}

/// `found.execute(**arguments)`, where what was found could not be followed.
fn spread_into_an_unknown_tool<'p>(code: &Code<'p>, arguments: Node<'p>) -> Option<Node<'p>> {
    let call = arguments.under(Kind::Spread)?.under(Kind::Keywords)?.passed_to()?;
    let tool = call.receiver().filter(|_| words::INVOKES.is(call.verb())).or(call.callee())?;
    let is_a_local = tool.is(Kind::Name) && tool.variable().is_some_and(|it| it.owner() == call.owner());
    let is_made_here = code.definition(tool).is(Kind::Call) && call.owner().is(Kind::Function);
    (is_a_local && is_made_here && code.externals(tool).is_empty() && !is_capitalised(tool.name())).then_some(call)
}

/// A tool that is only a description of a request.
fn requests_with<'p>(code: &Code<'p>, call: Node<'p>, address: Node<'p>) -> bool {
    call.argument(0) == Some(address)
        && code.listed_effect(call) == Some(Effect::Requests)
        && matches!(call.verb(), "fetch" | "post" | "request")
}

/// An MCP client's `callTool`, a toolkit's `tools.execute`, or a dispatcher that could not be resolved.
pub(in crate::agents) fn is_remote(call: Node) -> bool {
    let verb = call.verb();
    if call.argument(0).map(|it| it.field("method").unwrap_or(it)).is_some_and(|it| it.name() == "tools/call") {
        return true;
    }
    let is_of_tools = words::split(verb)
        .chain(chain(call).nth(1).into_iter().flat_map(words::split))
        .any(|it| matches!(&*it.to_lowercase(), "tool" | "tools" | "registry" | "executor" | "mcp"));
    is_of_tools
        && verb != "exec"
        && !is_capitalised(verb)
        && words::INVOKES.starts(verb)
        && call.argument(0).is_some()
        && !chain(call).take(2).any(|it| it.contains("ontext"))
        && call.callee().is_some_and(|it| links(it).nth(1).is_some() || !words::DISPATCHERS.is(verb))
}

fn carries_out<'p>(code: &Code<'p>, call: Node<'p>, argument: Node<'p>, part: Part) -> bool {
    let follows_a_flag =
        call.arguments().zip(call.arguments().skip(1)).any(|(flag, it)| it == argument && flag.name() == "-c");
    let is_command = (follows_a_flag || call.arguments().take(2).any(|it| it.contains(argument)))
        && !matches!(argument.under(Kind::Property).map(Node::name), Some("input" | "cwd" | "env"));
    match code.listed_effect(call) {
        // Prose that goes into `git commit -m …` is not a command.
        Some(Effect::Runs) => {
            is_command
                && code.effect_of(call, Env::TYPES) == Effect::Runs
                && (part == Part::Data || !code.runs_a_fixed_command(call))
        }
        Some(Effect::Queries) => call.argument(0) == Some(argument) && code.effect_of(call, Env::TYPES) == Effect::Runs,
        Some(Effect::Pays | Effect::Drives) => part == Part::Data,
        // The model names the address of a request that acts.
        Some(Effect::Requests) => {
            part == Part::Data
                && call.argument(0) == Some(argument)
                && !is_relayed(code, call)
                && !argument.is(Kind::Object)
                && argument.under(Kind::Keywords).is_none()
                && code.effect_of(call, Env::TYPES) == Effect::Acts
        }
        _ => false,
    }
}

/// The `Switch`, or the first `If` of a chain, that compares `subject` with constants.
fn branch_on<'p>(code: &Code<'p>, subject: Node<'p>) -> Option<Node<'p>> {
    let parent = subject.parent()?;
    if parent.is(Kind::Switch) {
        return Some(parent).filter(|it| it.test() == Some(subject));
    }
    let is_word = |it| {
        word_in(code, it).is_some_and(|it| !(words::NOTHING_TO_SAY | words::STREAM_TYPES).is(it) && it != "[DONE]")
    };
    let (left, right) = parent.sides()?;
    let is_constant = match parent.kind() {
        Kind::In => left == subject && right.is(Kind::List) && right.children().all(is_word),
        _ => is_word(if left == subject { right } else { left }),
    };
    head_of_chain(parent).filter(|_| is_constant)
}

/// The loop over a pattern's matches in the reply, or the test of whether there is one. Each stands for an action.
fn matched<'p>(code: &Code<'p>, found: Node<'p>) -> Option<Node<'p>> {
    let is_a_match =
        matches!(code.definition(found).verb(), "match" | "matchAll" | "search" | "finditer" | "findall" | "exec");
    let user = found.under(Kind::Each).filter(|it| it.collection() == Some(found)).or_else(|| head_of_chain(found));
    user.filter(|_| is_a_match)
}

/// `if (answer.action !== "reply") return`, where what follows is what the answer picks.
fn guard_on<'p>(code: &Code<'p>, subject: Node<'p>) -> Option<Node<'p>> {
    let is_a_choice = |side| {
        side != subject && word_in(code, side).is_some_and(|it| !(words::NOTHING_TO_SAY | words::STREAM_TYPES).is(it))
    };
    let compared = subject.under(Kind::Equals).filter(|it| it.children().any(is_a_choice));
    let test = compared.or(field_read(subject).filter(|it| asks_whether(it)).map(|_| subject))?;
    head_of_chain(test.under(Kind::Not)?)
}

/// A text, or a constant that holds one.
pub(super) fn word_in<'p>(code: &Code<'p>, node: Node<'p>) -> Option<&'p str> {
    let is_constant = node.is(Kind::Text) || chain(node).any(is_capitalised);
    match is_constant.then(|| Shipped::new(code).constant(node, Env::TYPES))?? {
        Constant::Word(word) if word.contains(char::is_alphabetic) => Some(word),
        _ => None,
    }
}

/// `if (verdict.shouldRefund)`
fn flag_test(flag: Node<'_>) -> Option<Node<'_>> {
    head_of_chain(flag).filter(|_| is_a_flag(flag))
}

/// The key in `answer.key` and `answer.get("key")`.
fn field_read(read: Node<'_>) -> Option<&str> {
    let key = if read.verb() == "get" { read.argument(0) } else { Some(read).filter(|it| it.is(Kind::Member)) };
    key.map(Node::name).filter(|it| !(words::ENVELOPE_FIELDS | words::DATA_FIELDS).is(it))
}

fn asks_whether(key: &str) -> bool {
    words::split(key).next().is_some_and(|it| matches!(it, "should" | "is" | "needs"))
}

/// A field that is tested and also used is a value that may be missing, and not a choice.
fn is_a_flag(read: Node) -> bool {
    let is_tested = |it: Node| {
        it.parent().is_some_and(|up| matches!(up.kind(), Kind::Not | Kind::And | Kind::Or) || up.test() == Some(it))
    };
    let is_recorded = |it: Node| {
        it.ancestors().any(|up| up.is(Kind::Template) || chain(up).any(|it| words::LOGS.is(it)))
            || it.passed_to().is_some_and(|call| call.arguments().count() > 2)
    };
    let is_only_tested = |key| {
        let uses = read.module().mentions(key).filter(|it| it.is(Kind::Member) && read.owner().contains(*it));
        read.is(Kind::Member) && uses.into_iter().all(|it| is_tested(it) || is_recorded(it))
    };
    field_read(read).is_some_and(|key| asks_whether(key) || !words::OUTCOMES.within(key) && is_only_tested(key))
}

/// A helper that makes requests with whatever method it is told.
fn is_relayed<'p>(code: &Code<'p>, request: Node<'p>) -> bool {
    let options = request.arguments().skip(1).flat_map(|it| code.origins(it));
    request.verb() == "fetch"
        && options.into_iter().any(|it| {
            it.is(Kind::Param)
                && words::split(it.target().map_or("", Node::name))
                    .any(|it| matches!(it, "init" | "options" | "method"))
        })
}

fn head_of_chain(test: Node<'_>) -> Option<Node<'_>> {
    let whole = test.ancestors().take_while(|it| matches!(it.kind(), Kind::And | Kind::Or)).last().unwrap_or(test);
    whole.under(Kind::If).filter(|it| it.test() == Some(whole))
}
