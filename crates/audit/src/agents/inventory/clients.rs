//! Calls that ask a model, through a client library or at its address.

use program::{Kind, Node};

use super::ModelCall;
use crate::agents::code::Code;
use crate::agents::syntax::{chain, ends_in, option_of};
use crate::facts::Framework;
use crate::link::{Env, Keys};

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
    calls.extend(framework.addresses.iter().flat_map(|address| requests_to(code, address)));
    let is_structured = |call: Node| call.verb().to_lowercase().contains("structured");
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

/// Requests to any address whose body has a conversation in it.
pub(super) fn by_shape<'p>(code: &Code<'p>) -> Vec<ModelCall<'p>> {
    let sources = code.sources;
    let files = sources
        .using("model", None, |_, before, after| {
            !before.ends_with(['.', '/']) && after.starts_with([':', ',', '"', '\'', '\n'])
        })
        .into_iter();
    let may_ask = |&file: &u32| {
        ["messages", "prompt"].iter().any(|it| sources.holds(file, it))
            && ["fetch(", ".post(", "Request("].iter().any(|it| sources.holds(file, it))
            && !sources.file(file).path.ends_with('x')
    };
    let calls = files.filter(may_ask).filter_map(|file| sources.module(file)).flat_map(|it| it.root().all(Kind::Call));
    let asks = |call: &Node<'p>| {
        let is_its_own_server = code
            .text_parts(call.argument(0).unwrap_or(*call), Env::TYPES)
            .first()
            .is_some_and(|it| it.starts_with("/api/"));
        let has = |key| {
            call.arguments()
                .skip(1)
                .flat_map(|it| code.origins(it))
                .flat_map(|it| it.all(Kind::Property))
                .any(|it| it.name() == key)
        };
        (has("messages") || has("prompt") && has("stream"))
            && (has("model") || has("max_tokens") || has("temperature"))
            && !is_its_own_server
    };
    calls
        .filter(|it| matches!(it.verb(), "fetch" | "post" | "Request"))
        .filter(asks)
        .map(|call| ModelCall { call, is_structured: false })
        .collect()
}
