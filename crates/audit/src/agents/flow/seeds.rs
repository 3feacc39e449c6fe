//! Where tool calls are read in a provider's own terms. A reply that was lost on its way is taken up again there.

use program::{Kind, Node};

use super::mark::Part;
use crate::agents::code::Code;
use crate::words;

const CALL_FIELDS: [&str; 9] = [
    "tool_calls",
    "toolCalls",
    "function_call",
    "function_calls",
    "functionCall",
    "functionCalls",
    "toolUse",
    "tool_uses",
    "toolUses",
];
const CALL_TYPES: [&str; 6] =
    ["tool_use", "function_call", "tool_call", "toolCall", "tool-call", "response.function_call_arguments.done"];
const CALL_CLASSES: [&str; 5] =
    ["ToolCall", "ToolUse", "ToolUseBlock", "FunctionCall", "ChatCompletionMessageToolCall"];

/// An expression or pattern that holds a part of a reply.
pub(super) type Seed<'p> = (Node<'p>, Part);

pub(super) fn by_format<'p>(code: &Code<'p>) -> Vec<Seed<'p>> {
    let mut seeds = Vec::new();
    for field in CALL_FIELDS {
        for node in mentions(code, field, &|_| true, |before, after| {
            before.ends_with(['.', '"', '\'']) || after.starts_with([',', ' '])
        }) {
            let getter =
                node.passed_to().filter(|call| node.is(Kind::Text) && matches!(call.verb(), "get" | "getattr"));
            let read = Some(node).filter(|it| it.is(Kind::Member) && it.assigned().is_none());
            let pattern = node.target().filter(|_| {
                node.is(Kind::Pick) && node.parent().and_then(Node::assigned).is_none_or(|it| !it.is(Kind::Import))
            });
            seeds.extend(getter.or(read).or(pattern).map(|it| (it, Part::Call)));
        }
    }
    seeds.extend(
        mentions(code, "arguments", &|_| true, |before, _| before.ends_with(['.', '"', '\'']))
            .into_iter()
            .filter_map(call_with)
            .map(|it| (it, Part::Call)),
    );
    for kind in CALL_TYPES {
        let texts = mentions(code, kind, &|_| true, |before, _| before.ends_with(['"', '\'']))
            .into_iter()
            .filter(|it| it.is(Kind::Text));
        seeds.extend(texts.flat_map(tested_for).map(|it| (it, Part::Call)));
    }
    seeds
}

/// The variable `call` in `call.function.arguments` and `JSON.parse(call.arguments)`.
fn call_with<'p>(arguments: Node<'p>) -> Option<Node<'p>> {
    let is_a_read = |it: &Node| it.is(Kind::Member) && it.assigned().is_none();
    let read = Some(arguments).filter(is_a_read).or(arguments.passed_to().filter(|it| it.verb() == "get"))?;
    let holder = |read: Node<'p>| read.receiver().or(read.object());
    let key = |read: Node<'p>| read.argument(0).unwrap_or(read).name();
    let is_parsed = read.ancestors().take(2).any(|it| matches!(it.verb(), "parse" | "loads"));
    let call = match holder(read)? {
        function if key(function) == "function" => holder(function)?,
        other => Some(other).filter(|_| is_parsed)?,
    };
    call.variable().filter(|_| call.is(Kind::Name))
}

/// The variable whose `type` is compared with `kind`, or the search that compares it.
fn tested_for(kind: Node<'_>) -> Vec<Node<'_>> {
    let compared = kind.under(Kind::Equals).and_then(|it| it.children().find(|&side| side != kind));
    let Some(tag) = compared.or_else(|| kind.under(Kind::Case)?.parent()?.test()) else { return Vec::new() };
    let block = tag.object().or(tag.receiver()).or(tag.argument(0));
    let Some(variable) = block.filter(|it| it.is(Kind::Name)).and_then(Node::variable) else { return Vec::new() };
    let search = variable
        .under(Kind::Param)
        .and_then(|it| it.owner().passed_to())
        .filter(|it| matches!(it.verb(), "filter" | "find"));
    [variable].into_iter().chain(search).collect()
}

/// Parameters that a type or a dispatcher's name suggests hold a tool call.
pub(super) fn by_name<'p>(code: &Code<'p>, wanted: &dyn Fn(u32) -> bool) -> Vec<Seed<'p>> {
    let typed = CALL_CLASSES
        .iter()
        .flat_map(|class| mentions(code, class, wanted, |before, _| before.ends_with([' ', '[', '<', '.'])));
    let typed = typed.filter_map(|it| it.under(Kind::Type)?.under(Kind::Param)?.target());
    let named = ["toolCall", "tool_call", "toolCalls", "tool_calls"].into_iter().flat_map(|name| {
        let modules = code
            .sources
            .using(name, None, |file, before, _| {
                wanted(file) && ["(", ",", "const", "let"].iter().any(|it| before.trim_end().ends_with(it))
            })
            .into_iter();
        modules.filter_map(|it| code.sources.module(it)).flat_map(move |it| it.declarations(name))
    });
    let mut seeds: Vec<_> = typed.chain(named).map(|it| (it, Part::Call)).collect();
    for name in ["executeTool", "execute_tool", "runTool", "run_tool"] {
        let functions = mentions(code, name, wanted, |_, _| true).into_iter().filter(|it| it.is(Kind::Function));
        for function in functions.filter(|&it| words::DISPATCHERS.is(it.name()) && code.link.calls_of(it).is_empty()) {
            for pattern in function.params().filter_map(Node::target) {
                let is_read =
                    code.link.references(pattern).iter().filter_map(|it| it.read_by()).any(|it| it.name() == "name");
                let is_key =
                    code.link.references(pattern).iter().any(|&it| it.parent().and_then(Node::key) == Some(it));
                let part = if is_read { Some(Part::Call) } else { is_key.then_some(Part::Name) };
                let is_next = seeds.last().is_some_and(|last| last.1 == Part::Name && last.0.owner() == function);
                seeds.extend(part.or(is_next.then_some(Part::Data)).map(|part| (pattern, part)));
            }
        }
    }
    seeds
}

fn mentions<'p>(
    code: &Code<'p>,
    name: &str,
    wanted: &dyn Fn(u32) -> bool,
    fits: impl Fn(&str, &str) -> bool,
) -> Vec<Node<'p>> {
    // A component shows tool calls. One that runs them gets them from a model call, which is followed.
    let is_a_view = |file| code.sources.file(file).path.ends_with('x') && !code.sources.holds(file, "ink");
    let files =
        code.sources.using(name, None, |file, before, after| fits(before, after) && wanted(file) && !is_a_view(file));
    files.into_iter().filter_map(|file| code.sources.module(file)).flat_map(|it| it.mentions(name)).collect()
}
