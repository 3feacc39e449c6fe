//! Calls that ask a model, through a client library or at its address.

use program::{Kind, Node};

use super::ModelCall;
use crate::agents::code::Code;
use crate::agents::syntax::{chain, ends_in, is_statement, option_of};
use crate::facts::{Effect, Framework};
use crate::link::{Env, Keys, Role};
use crate::words;

const CONVERSATIONS: [&str; 4] = ["messages", "contents", "prompt", "instructions"];
const REQUESTS: [&str; 8] = ["fetch", "post", "request", "Request", "stream", "WebSocket", "connect", "ws_connect"];

pub(super) fn calls<'p>(code: &Code<'p>, framework: &Framework, imports: &[Node<'p>]) -> Vec<ModelCall<'p>> {
    let is_own =
        |call: Node<'p>| code.libraries(call).iter().any(|it| framework.owns(it.package, code.is_python(call)));
    let is_anothers = |call: Node<'p>| code.libraries(call).iter().any(|it| !it.is_undefined()) && !is_own(call);
    let mut calls = Vec::new();
    for phrase in framework.model_calls {
        let verb = phrase.rsplit('.').next().unwrap_or(phrase);
        // A formatter may break the chain before any dot.
        let (head, tail) = phrase.split_once('.').unwrap_or((phrase, ""));
        let goes_on = |_, _: &str, after: &str| after.trim_start().trim_start_matches(['?', '.']).starts_with(tail);
        let modules = code.sources.using(head, None, goes_on).into_iter().filter_map(|file| code.sources.module(file));
        let named = modules.flat_map(|it| it.mentions(verb)).filter_map(Node::called).filter(|&it| ends_in(it, phrase));
        // Other services have a `messages.create` too, and a project may name its own function after a library's.
        calls.extend(named.filter(|&call| {
            is_own(call)
                || code.link.callees(call).is_empty()
                    && (is_given_a_prompt(code, call) || !is_anothers(call) && !phrase.contains('.'))
        }));
    }
    for method in framework.model_methods.iter().filter(|_| !imports.is_empty()) {
        // The client is often made in one file and used in another.
        let may_use = |file| {
            imports.iter().any(|it| it.file() == file)
                || ["llm", "model", "chain"].iter().any(|it| code.sources.holds(file, it))
        };
        let is_model = |call: &Node<'p>| {
            let receiver = call.receiver().map_or("", |it| chain(it).next().unwrap_or(""));
            is_own(*call)
                && !code.libraries(*call).iter().any(|it| it.package.contains("tools") || it.package.contains("graph"))
                || method.contains("invoke")
                    && ["llm", "model", "chain"].iter().any(|it| receiver.to_lowercase().contains(it))
        };
        calls.extend(code.calls_named(method, may_use).into_iter().filter(is_model));
    }
    // `ChatOpenAI()(messages)`
    let made = imports
        .iter()
        .filter(|_| framework.model_methods.contains(&"invoke"))
        .filter_map(|it| it.under(Kind::Assign))
        .flat_map(|it| it.all(Kind::Bind));
    let made = made
        .filter(|it| it.name().contains("Chat") && !it.name().contains("Prompt"))
        .flat_map(|it| code.link.references(it).to_vec());
    for model in made.filter_map(Node::called) {
        let uses = code.link.uses(model, Keys::NONE);
        calls.extend(uses.iter().filter(|it| it.role == Role::Called && it.keys == Keys::NONE).map(|it| it.call));
    }
    calls.extend(framework.addresses.iter().flat_map(|address| requests_to(code, address)));
    let is_structured =
        |call: Node| call.verb().to_lowercase().contains("structured") || option_of(call, "response_model").is_some();
    calls.into_iter().map(|call| ModelCall { call, is_structured: is_structured(call) }).collect()
}

fn is_given_a_prompt<'p>(code: &Code<'p>, call: Node<'p>) -> bool {
    let is_built_elsewhere = |it: Node| it.is(Kind::Name) || it.children_of(Kind::Spread).next().is_some();
    let has = |key| option_of(call, key).is_some();
    let is_message = !code.option(&code.passed(call, Env::TYPES), &["to", "from", "from_"], Env::TYPES).is_empty();
    ["model", "messages", "contents", "assistant_id", "tools"].into_iter().any(has)
        || call.arguments().any(is_built_elsewhere) && !is_message
}

/// The requests that an address goes into, or else those of the file that spells it.
fn requests_to<'p>(code: &Code<'p>, address: &str) -> Vec<Node<'p>> {
    let is_request = |call: &Node<'p>| {
        let serves = call.arguments().any(|it| it.is(Kind::Function)) || call.under(Kind::Decorator).is_some();
        call.is(Kind::Call) && REQUESTS.contains(&call.verb()) && !serves
    };
    let mut calls = Vec::new();
    for module in code.sources.mentioning(address).filter_map(|file| code.sources.module(file)) {
        let is_address = |text: &Node| text.name().contains(address) && !text.name().contains(' ');
        for text in module.root().all(Kind::Text).filter(is_address) {
            let uses = code.link.uses(text, Keys::NONE);
            let before = calls.len();
            calls.extend(
                uses.iter()
                    .map(|it| it.handed_to.unwrap_or(it.call))
                    .chain(uses.iter().map(|it| it.call))
                    .find(is_request),
            );
            if calls.len() == before {
                let names_a_model = |call: &Node| call.owner().walk().any(|it| it.name() == "model");
                calls.extend(module.root().all(Kind::Call).filter(is_request).filter(names_a_model));
            }
        }
    }
    calls
}

/// Calls of any library or address that are given a model's name and a conversation.
pub(super) fn by_shape<'p>(code: &Code<'p>) -> Vec<ModelCall<'p>> {
    let sources = code.sources;
    let is_a_key = |before: &str, after: &str| {
        !before.ends_with(['.', '/']) && after.starts_with([':', ',', '=', '"', '\'', '\n'])
    };
    let may_ask = |&file: &u32| {
        CONVERSATIONS.iter().any(|key| sources.uses(file, key, is_a_key)) && !sources.file(file).path.ends_with('x')
    };
    let files = sources.using("model", None, |_, before, after| is_a_key(before, after)).into_iter().filter(may_ask);
    let names = files.filter_map(|file| sources.module(file)).flat_map(|it| it.mentions("model"));
    let is_a_request = |body: &Node| {
        let has = |key| body.field(key).is_some();
        matches!(body.kind(), Kind::Object | Kind::Keywords)
            && (has("messages")
                || has("contents")
                || has("prompt") && (has("stream") || has("max_tokens"))
                || has("input") && (has("tools") || has("instructions")))
    };
    let bodies = names.filter(|it| it.is(Kind::Property)).filter_map(Node::parent).filter(is_a_request);
    bodies.flat_map(|body| senders(code, body)).map(|call| ModelCall { call, is_structured: false }).collect()
}

/// The calls that take a request's body out of the project, as it is or once it has been encoded.
fn senders<'p>(code: &Code<'p>, body: Node<'p>) -> Vec<Node<'p>> {
    let mut calls = Vec::new();
    for found in code.link.uses(body, Keys::NONE).iter().filter(|it| it.call.is(Kind::Call)) {
        let (call, verb) = (found.call, found.call.verb());
        let is_its_own_server = || {
            let address = call.argument(0).map(|it| code.definition(it));
            address.is_some_and(|it| it.source().trim_start_matches(['"', '\'', '`']).starts_with("/api/"))
        };
        let is_a_client = || {
            found.keys == Keys::NONE
                && words::ASKS_A_MODEL.starts(verb)
                && !is_statement(call)
                && !chain(call).skip(1).any(|it| (words::LOGS | words::STORES).within(it))
                && code.listed_effect(call).is_none_or(|it| it == Effect::Reads)
        };
        match () {
            () if matches!(verb, "stringify" | "dumps" | "encode") && (call.contains(body) || body.precedes(call)) => {
                calls.extend(senders(code, call))
            }
            () if !code.link.callees(call).is_empty() => {}
            () if REQUESTS.contains(&verb) && !is_its_own_server() || is_a_client() => calls.push(call),
            () => {}
        }
    }
    calls
}
