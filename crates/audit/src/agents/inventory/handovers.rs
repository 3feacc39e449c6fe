//! Calls that hand tools to an agent library.

use program::{Kind, Node};

use crate::agents::code::Code;
use crate::agents::syntax::{option_of, unspread};
use crate::facts::{Agent, FRAMEWORKS, Framework};
use crate::link::{Env, External, Keys, Role, Value, returned};
use crate::model::Confidence;

static MAKES_AN_AGENT: crate::sources::Anchors = crate::sources::Anchors::new("Agent(|_agent(|Agent.create(");

#[derive(Clone, Copy)]
pub(in crate::agents) struct Handover<'p> {
    pub(in crate::agents) call: Node<'p>,
    /// None for a library that has no facts.
    pub(in crate::agents) framework: Option<&'static Framework>,
    pub(in crate::agents) facts: &'static Agent,
    /// The library's own name for what is called.
    pub(in crate::agents) constructor: &'p str,
    pub(in crate::agents) confidence: Confidence,
}

impl<'p> Handover<'p> {
    pub(in crate::agents) fn library(self) -> &'static str {
        self.framework.map_or("an agent library", |it| it.name)
    }

    /// The objects that hold its options, with those that are set on it afterwards.
    pub(in crate::agents) fn options(self, code: &Code<'p>, env: Env) -> Vec<Value<'p>> {
        let mut options: Vec<_> =
            self.call.arguments().flat_map(|it| code.link.values(unspread(it), env).to_vec()).collect();
        options.extend(code.option(&options, self.facts.nested, env));
        let prepared = code.link.functions_in(&code.option(&options, self.facts.prepares, env));
        options.extend(prepared.into_iter().flat_map(returned).flat_map(|it| code.link.values(it, env).to_vec()));
        let holder = self.call.under(Kind::Assign).and_then(Node::target).filter(|it| it.is(Kind::Bind));
        let later = holder.and_then(Node::variable).map(|it| code.link.values(it, env)).unwrap_or_default();
        options.extend(later.iter().filter(|it| matches!(it, Value::Added(..))));
        options
    }

    /// The calls that run the agent that it builds, or add to it.
    pub(in crate::agents) fn uses(self, code: &Code<'p>) -> Vec<Node<'p>> {
        code.link.uses(self.call, Keys::INSIDE).iter().map(|it| it.call).collect()
    }
}

pub(super) fn of_framework<'p>(
    code: &Code<'p>,
    framework: &'static Framework,
    imports: &[Node<'p>],
) -> Vec<Handover<'p>> {
    let mut all = Vec::new();
    for facts in framework.agent {
        let mut add = |call, constructor, confidence| {
            all.push(Handover { call, framework: Some(framework), facts, constructor, confidence })
        };
        for &name in facts.calls {
            let is_it = |node: Node<'p>| {
                let is_starred =
                    || imports.iter().any(|it| it.file() == node.file() && it.under(Kind::Export).is_some());
                let fits =
                    |package: &str| framework.owns(package, code.is_python(node)) || package.is_empty() && is_starred();
                code.externals(node).iter().any(|it| it.name == name && it.call.is_none() && fits(it.package))
            };
            let mut files: Vec<_> = imports.iter().map(|it| it.module()).collect();
            files.dedup_by_key(|it| it.root());
            let mentions = files.into_iter().flat_map(|module| module.mentions(name));
            // An import may give it another name.
            let uses = |it: Node<'p>| {
                it.target().and_then(Node::variable).map_or(vec![it], |it| code.link.references(it).to_vec())
            };
            let names =
                mentions.filter(|it| matches!(it.kind(), Kind::Pick | Kind::Name | Kind::Member)).flat_map(uses);
            names
                .filter(|&it| is_it(it))
                .flat_map(|it| calls_of(code, it))
                .for_each(|call| add(call, name, Confidence::High));
            let is_telling = crate::words::split(name).count() > 1;
            let has_options = |call: Node| facts.nested.iter().any(|key| option_of(call, key).is_some());
            for call in code.calls_named(name, |file| {
                is_telling
                    || facts.host && ["permissionMode", "allowedTools"].iter().any(|it| code.sources.holds(file, it))
            }) {
                match call.callee() {
                    Some(callee) if is_it(callee) => add(call, name, Confidence::High),
                    _ if call.receiver().is_none() && code.is_undefined(call) && (is_telling || has_options(call)) => {
                        add(call, name, Confidence::Low)
                    }
                    _ if facts.host && !imports.is_empty() && has_options(call) => add(call, name, Confidence::Medium),
                    _ => {}
                }
            }
        }
        for module in imports.iter().map(|it| it.module()) {
            let calls = facts.members.iter().flat_map(|name| module.mentions(name)).filter_map(Node::called);
            calls
                .filter(|it| it.receiver().is_some_and(|it| matches!(it.name(), "Agent" | "AsyncAgent")))
                .for_each(|it| add(it, "Agent", Confidence::High));
        }
        for &name in facts.own_methods.iter().filter(|_| !imports.is_empty()) {
            let is_own = |call| code.libraries(call).iter().any(|it| framework.owns(it.package, code.is_python(call)));
            let calls = code.calls_named(name, |_| true).into_iter();
            calls.filter(|&it| is_own(it)).for_each(|it| add(it, name, Confidence::High));
        }
        for &name in facts.methods {
            let calls = code.calls_named(name, |_| true).into_iter();
            calls
                .filter(|&it| it.receiver().is_some() && code.link.callees(it).is_empty())
                .for_each(|it| add(it, name, Confidence::High));
        }
    }
    all
}

/// The calls of a library's function or class, wherever it is taken, and a subclass's call of its constructor.
fn calls_of<'p>(code: &Code<'p>, name: Node<'p>) -> Vec<Node<'p>> {
    if let Some(class) = name.under(Kind::Base).and_then(Node::parent) {
        let is_super = |call: &Node| call.callee().into_iter().chain(call.receiver()).any(|it| it.is(Kind::Super));
        let constructs = |call: &Node| is_super(call) && matches!(call.verb(), "" | "__init__");
        let own: Vec<_> = class.all(Kind::Call).filter(constructs).collect();
        return if own.is_empty() { code.link.calls_of(class) } else { own };
    }
    let uses = code.link.uses(name, Keys::NONE);
    uses.iter()
        .filter(|it| it.role == Role::Called && it.keys == Keys::NONE && it.call.is(Kind::Call))
        .map(|it| it.call)
        .collect()
}

/// `new SomeAgent({ tools })`, or any call with a model and the bodies of tools, from a dependency that has no facts.
pub(super) fn of_other_libraries<'p>(code: &Code<'p>, unread: &[Node<'p>]) -> Vec<Handover<'p>> {
    let sources = code.sources;
    let is_a_key = |after: &str| after.starts_with([':', '=', ',']);
    let files =
        ["tools", "model", "llm"].into_iter().flat_map(|key| sources.using(key, None, |_, _, after| is_a_key(after)));
    let files: std::collections::BTreeSet<_> = files.collect();
    let may_take_tools =
        |file| ["tools", "model"].iter().all(|key| sources.uses(file, key, |_, after| is_a_key(after)));
    let files =
        files.into_iter().filter(|&file| MAKES_AN_AGENT.any_in(&sources.file(file).text) || may_take_tools(file));
    let calls = files.filter_map(|file| sources.module(file)).flat_map(|it| it.root().all(Kind::Call));
    let is_unlisted = |call: Node<'p>| {
        let is_listed = |package| FRAMEWORKS.iter().any(|it| !it.is_unread && it.owns(package, code.is_python(call)));
        code.libraries(call).iter().any(|it| !it.is_undefined() && !is_listed(it.package))
    };
    let is_agent = |call: &Node<'p>| {
        let made = if call.verb() == "create" { call.receiver().map_or("", Node::name) } else { call.verb() };
        let has = |key: &&str| option_of(*call, key).is_some();
        let is_named_so = crate::words::ends_with(made, "agent") && ["tools", "model", "llm"].iter().any(has);
        // A client that only asks is given schemas, and a library that runs tools is given their bodies.
        let has_bodies = || {
            let tools = option_of(*call, "tools").map(|it| code.link.values(it, Env::VALUES)).unwrap_or_default();
            let has_one = |tool: Value<'p>| {
                let fields = tool.literal(Kind::Object).into_iter().flat_map(|it| it.children_of(Kind::Property));
                let is_made_of_one = matches!(tool, Value::External(External { call: Some((made, _)), .. }) if made.all(Kind::Function).next().is_some());
                is_made_of_one
                    || tool.literal(Kind::Function).is_some()
                    || fields.filter_map(Node::value).any(|it| it.is(Kind::Function))
            };
            code.link.items(&tools).iter().any(|it| has_one(it.value))
        };
        (is_named_so || ["tools", "model"].iter().all(has) && code.listed_effect(*call).is_none() && has_bodies())
            && is_unlisted(*call)
    };
    let handover = |call: Node<'p>| Handover {
        call,
        framework: None,
        facts: &Agent::BLANK,
        constructor: call.verb(),
        confidence: Confidence::Low,
    };
    // Whatever takes `tools` in a library that is known to have a model is taken to run them.
    let is_unread =
        |call: Node<'p>| code.libraries(call).iter().any(|it| unread.iter().any(|import| import.name() == it.package));
    let given_tools = unread
        .iter()
        .flat_map(|it| it.module().root().all(Kind::Call))
        .filter(|&it| option_of(it, "tools").is_some() && is_unread(it));
    calls.filter(is_agent).chain(given_tools).map(handover).collect()
}
