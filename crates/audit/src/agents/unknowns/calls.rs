//! Ends every entry of the inventory: tied to an executor, shown to be text-only, or unknown.

use program::{Kind, Node};

use crate::agents::executors::{Executors, Form, Found};
use crate::agents::inventory::Inventory;
use crate::agents::roots::Reach;
use crate::agents::syntax::{routine, spelled};
use crate::link::{Env, Value};
use crate::model::{Listed, Lost, Model, Stakes, Unknown};
use crate::rule::Rule;

/// Gives the calls that are unknown.
pub(in crate::agents) fn add<'p>(
    stages: &Executors<'_, 'p>,
    inventory: &Inventory<'p>,
    found: &[Found<'p>],
    reaches: &[Reach<'p>],
    model: &mut Model,
) -> Vec<Node<'p>> {
    let code = stages.code;
    let (mut lost, mut unknown_calls) = (Vec::new(), Vec::new());
    let is_tied = |call: Node<'p>| {
        let is_handed = |it: &Found<'p>| matches!(&it.form, Form::Handed(handover, _) if handover.call == call);
        found.iter().any(|it| it.models.contains(&call) || it.site == call || is_handed(it))
    };
    // A reply that was lost in a layer of providers is taken up again where its tool calls are read.
    let is_taken_up = |call: Node<'p>| {
        found.iter().any(|it| {
            (matches!(it.form, Form::Written(..))
                || call.verb().starts_with("bind") && matches!(it.form, Form::Handed(..)))
                && code.sources.are_near(it.site.file(), call.file())
        })
    };
    for call in inventory.calls.iter().map(|it| it.call) {
        let is_handover = inventory.handovers.iter().any(|it| it.call == call);
        let (class, note) = match () {
            () if is_tied(call) => ("tied to an executor", "asks the model"),
            () if code.settings.says_text_only(code.link.path(call), routine(call).name()) => {
                ("text-only, as sayso.toml says", "asks the model")
            }
            () if !is_handover && offers_tools(stages, call) && is_taken_up(call) => {
                ("tied to an executor by the reply's format", "asks the model")
            }
            () if !is_handover && offers_tools(stages, call) => {
                ("unknown", "offers the model tools, and what runs them was not found")
            }
            () if stages.flow.cut_short.contains(&call) && !is_taken_up(call) => {
                ("unknown", "asks the model, and its reply goes further than it could be followed")
            }
            () if let Some(unknown) = doubt(stages, call) => {
                if model.unknowns.iter().all(|it| it.at.place.file != unknown.at.place.file) {
                    model.unknowns.push(unknown);
                }
                unknown_calls.push(call);
                model.inventory.push(Listed::new(
                    "model call",
                    "unknown",
                    code.hop(call, "asks the model, and its answer may decide an action"),
                ));
                continue;
            }
            () => ("text-only", "asks the model"),
        };
        model.inventory.push(Listed::new("model call", class, code.hop(call, note)));
        lost.extend((class == "unknown").then_some((call, note)));
    }
    for handover in inventory
        .handovers
        .iter()
        .filter(|it| !is_tied(it.call) && !inventory.calls.iter().any(|own| own.call == it.call))
    {
        let is_stated = || code.settings.says_text_only(code.link.path(handover.call), routine(handover.call).name());
        let is_unknown = handover.framework.is_none() && !is_stated();
        let note = if is_unknown {
            "makes an agent with a library whose own tools are not known"
        } else {
            "makes an agent with no tools"
        };
        model.inventory.push(Listed::new(
            "model call",
            if is_unknown { "unknown" } else { "text-only" },
            code.hop(handover.call, note),
        ));
        lost.extend(is_unknown.then_some((handover.call, note)));
    }
    unknown_calls.extend(lost.iter().map(|it| it.0));
    lost.extend(
        inventory
            .unexplained
            .iter()
            .filter(|_| found.is_empty())
            .chain(&inventory.unread)
            .filter(|_| code.settings.executors().is_empty())
            .map(|&it| {
                (
                    it,
                    if it.is(Kind::Import) {
                        "imports a model's library, and its use could not be read"
                    } else {
                        "names a model, or its key or address, and no call of it was found"
                    },
                )
            }),
    );
    lost.dedup_by_key(|it| it.0.file());
    model.unknowns.extend(lost.into_iter().map(|(at, note)| Unknown {
        rule: Rule::NoGate,
        at: code.hop(at, note),
        path: Vec::new(),
        lost: if at.is(Kind::Import) || inventory.unexplained.contains(&at) {
            Lost::Library
        } else {
            Lost::Reply { file: code.link.path(at).into(), function: routine(at).name().into() }
        },
    }));
    for (found, reach) in found.iter().zip(reaches).filter(|it| it.0.executor.stakes() > Stakes::Read) {
        let roots = reach
            .users
            .iter()
            .map(|&it| ("a user's", it))
            .chain(reach.programs.iter().map(|&it| ("a program", it)))
            .chain(reach.lost.iter().map(|&it| ("unknown", it)));
        model.inventory.extend(roots.map(|(class, at)| {
            Listed::new("root", class, code.hop(at, format!("leads to {}", found.executor.at.place)))
        }));
    }
    unknown_calls
}

/// A reply is not shown to be text-only while what is parsed from it leads to a call that acts.
fn doubt<'p>(stages: &Executors<'_, 'p>, call: Node<'p>) -> Option<Unknown> {
    let code = stages.code;
    let mut sinks = stages.flow.sinks.iter().filter(|it| it.models.contains(&call));
    let (site, acting) = sinks.find_map(|sink| Some((sink.site, stages.doubted(sink)?)))?;
    let at = code.hop(site, format!("takes a model's answer, which may decide what `{}` does", spelled(acting)));
    let mut path = vec![code.hop(call, "asks the model"), at.clone()];
    path.extend((acting != site).then(|| code.hop(acting, format!("calls `{}`", spelled(acting)))));
    Some(Unknown {
        rule: Rule::NoGate,
        at,
        path,
        lost: Lost::Reply { file: code.link.path(call).into(), function: routine(call).name().into() },
    })
}

fn offers_tools<'p>(stages: &Executors<'_, 'p>, call: Node<'p>) -> bool {
    let code = stages.code;
    let mut options = code.passed(call, Env::VALUES);
    options.extend(code.option(&options, &["body", "json", "data", "config", "toolConfig"], Env::VALUES));
    let encoded = options
        .iter()
        .filter_map(|it| if let Value::External(it) = it { it.call } else { None })
        .filter(|it| matches!(it.0.verb(), "stringify" | "dumps"));
    options.extend(encoded.flat_map(|(call, env)| code.passed(call, env)).collect::<Vec<_>>());
    let tools = code.option(&options, &["tools", "functions"], Env::VALUES);
    let is_hosted = |it: Value| {
        it.literal(Kind::Object).is_some_and(|it| {
            it.field("type").is_some_and(|it| it.name().contains("search"))
                || it.children().any(|it| it.name().to_lowercase().contains("search"))
        })
    };
    let is_forced =
        code.option(&options, &["tool_choice"], Env::VALUES).iter().any(|it| it.literal(Kind::Object).is_some());
    call.verb().starts_with("bind") || !is_forced && code.link.items(&tools).iter().any(|it| !is_hosted(it.value))
}
