//! Which tools a library is handed, or a registry holds.

use program::{Kind, Node};

use super::definitions::Listed;
use super::toolbox::Toolbox;
use super::{Deed, Effects};
use crate::agents::inventory::Handover;
use crate::agents::shipped::Shipped;
use crate::agents::syntax::option_of;
use crate::link::{Env, External, Value, is_abstract};
use crate::model::Stakes;
use crate::tool_names::stakes_by_name;
use crate::words;

impl<'p> Effects<'_, 'p> {
    /// The tools that a library is given to run.
    pub(in crate::agents) fn handed_over(&self, handover: Handover<'p>, env: Env) -> Toolbox<'p> {
        let (code, facts, mut toolbox) = (self.code, handover.facts, Toolbox::default());
        let options = handover.options(code, env);
        let mut switch = code.setting(&options, facts.switches).into_iter().flat_map(|it| it.all(Kind::Property));
        if switch.any(|it| it.name() == "disable" && it.value().is_some_and(|it| it.is(Kind::True))) {
            return toolbox;
        }
        let lists_functions = |argument: &Node<'p>| {
            let lists = code
                .link
                .values(*argument, env)
                .iter()
                .filter(|it| it.literal(Kind::List).is_some())
                .copied()
                .collect::<Vec<_>>();
            code.link.items(&lists).iter().any(|it| it.value.literal(Kind::Function).is_some())
        };
        let positional = facts.position.checked_sub(1).and_then(|it| handover.call.argument(it));
        let positional = positional.or_else(|| handover.call.arguments().find(lists_functions));
        let positional = positional.filter(|it| !matches!(it.kind(), Kind::Keywords | Kind::Object));
        let mut given = code.option(&options, facts.tools, env);
        given.extend(positional.iter().flat_map(|&it| code.link.values(it, env).to_vec()));
        let setting = code.setting(&options, facts.tools).and_then(Node::value).or(positional);
        if given.is_empty()
            && setting.is_some_and(|it| {
                !env.has_calls() && it.variable().is_none_or(|it| it.enclosing(Kind::Param).is_none())
            })
        {
            given.push(Value::Unknown);
        }
        self.gather(&given, setting, &mut toolbox);
        // `const { refund, ...safe } = all`
        let rest = setting.and_then(Node::variable).and_then(|it| it.under(Kind::Rest)?.under(Kind::Unpack));
        toolbox.tools.retain(|tool| rest.is_none_or(|it| it.children_of(Kind::Pick).all(|it| it.name() != tool.name)));
        if facts.plain_functions {
            toolbox.tools.retain(|tool| tool.defined.is_some_and(|it| it.is(Kind::Function)));
        }
        self.add_registered(handover.call, facts.registers, env, &mut toolbox);
        for holder in code.link.items(&code.option(&options, facts.may_hold_tools, env)) {
            if let Value::External(External { call: Some((made, env)), .. }) = holder.value {
                self.add_registered(made, facts.registers, env, &mut toolbox);
                self.gather(
                    &code.option(&code.passed(made, env), &["tools", "toolset", "toolsets"], env),
                    Some(made),
                    &mut toolbox,
                );
            }
        }
        for layer in code.link.items(&code.option(&options, facts.middleware, env)) {
            let (Value::Instance(own, _) | Value::Literal(own, _)) = layer.value else { continue };
            let adds_tools = |call: &Node<'p>| call.verb() == "override" && option_of(*call, "tools").is_some();
            if let Some(call) = own.all(Kind::Call).find(adds_tools) {
                toolbox.assume(Toolbox::UNRESOLVED, Some(call), Stakes::Unresolved);
            }
        }
        let servers = code.link.items(&code.option(&options, facts.remote, env));
        if let Some(server) = servers.first().filter(|_| !facts.host) {
            toolbox.assume("another server's tools", server.written, Stakes::Remote);
        }
        facts.built_in.iter().for_each(|name| toolbox.assume(name, None, Stakes::OneWay));
        let only = code.setting(&options, facts.only).and_then(|it| Shipped::new(code).members(it.value()?, env));
        only.or_else(|| self.allowlist_in(setting?, env)).into_iter().for_each(|names| toolbox.keep(&names));
        toolbox
    }

    /// The tools that a call out of a registry may run.
    pub(in crate::agents) fn dispatched(&self, call: Node<'p>, env: Env) -> Toolbox<'p> {
        let (link, mut toolbox) = (&self.code.link, Toolbox::default());
        let callee = if words::CALLS_ITS_ARGUMENT.is(call.verb()) {
            call.arguments().find(|it| !it.is(Kind::Null))
        } else {
            call.callee()
        };
        let values = callee.map(|it| link.values(it, env)).unwrap_or_default();
        for &value in values.iter() {
            match value {
                Value::Literal(function, _) if function.is(Kind::Function) && !is_abstract(function) => {
                    self.add(value, Listed { key: "", written: None, depth: 0 }, &mut toolbox);
                }
                Value::Instance(class, _) if link.declared_member(class, "__call__").is_some() => {
                    self.add(value, Listed { key: "", written: None, depth: 0 }, &mut toolbox);
                }
                Value::Literal(null, _) if null.is(Kind::Null) => {}
                _ => toolbox.assume(Toolbox::UNRESOLVED, None, Stakes::Unresolved),
            }
        }
        // A library's tool is run through a method of its own, so it is the receiver that says which it is.
        let receivers = callee
            .and_then(Node::object)
            .filter(|_| callee.is_some_and(|it| it.is(Kind::Member)))
            .map(|it| link.values(it, env))
            .unwrap_or_default();
        if !receivers.is_empty()
            && receivers.iter().all(|it| {
                matches!(it, Value::External(External { call: Some(_), .. })) || it.literal(Kind::Function).is_some()
            })
        {
            toolbox = Toolbox::default();
            self.gather(&receivers, None, &mut toolbox);
        }
        if toolbox.tools.is_empty() {
            toolbox.assume(Toolbox::UNRESOLVED, None, Stakes::Unresolved);
        }
        callee.and_then(|it| self.allowlist_in(it, env)).into_iter().for_each(|names| toolbox.keep(&names));
        toolbox
    }

    /// Running a tool that a library made of the project's own function does what that function does.
    pub(super) fn of_tool_run(&self, call: Node<'p>) -> Option<Deed<'p>> {
        let tools = self.code.externals(call.receiver().filter(|_| words::TOOL_BODIES.is(call.verb()))?);
        // A library's own tool, such as `TavilySearch()`, is what its name says.
        let only_reads = |it: &External| it.call.is_some() && stakes_by_name(it.name) == Some(Stakes::Read);
        if call.verb().ends_with("invoke") && !tools.is_empty() && tools.iter().all(only_reads) {
            return Some(Deed::assumed(Stakes::Read));
        }
        let mut toolbox = Toolbox::default();
        for tool in tools.into_iter().filter(|it| it.call.is_some() && words::WRAPS_A_TOOL.within(it.name)) {
            self.add(Value::External(tool), Listed { key: "", written: None, depth: 0 }, &mut toolbox);
        }
        toolbox.tools.iter().filter(|it| !it.bodies.is_empty()).map(|it| it.deed).reduce(Deed::or)
    }

    /// The names of `list` in `tools.filter((tool) => list.includes(tool.name))`, on the way to an expression.
    fn allowlist_in(&self, tools: Node<'p>, env: Env) -> Option<Vec<&'p str>> {
        let mut origins = self.code.origins(tools);
        let loaders: Vec<_> = origins
            .iter()
            .filter(|it| it.is(Kind::Call) && it.receiver().is_none())
            .flat_map(|&it| self.code.link.callees(it).to_vec())
            .collect();
        origins.extend(loaders.into_iter().flat_map(crate::link::returned));
        let is_in_a_filter = |test: &Node| {
            let callback = test.under(Kind::Return).and_then(|it| it.owner().passed_to());
            callback.is_some_and(|it| it.verb() == "filter")
                || test.under(Kind::And).and_then(|it| it.under(Kind::If)?.under(Kind::Each)).is_some()
        };
        let list = |test: Node<'p>| match test.kind() {
            Kind::In => test.sides().map(|(_, list)| list),
            _ => test.receiver().filter(|_| matches!(test.verb(), "includes" | "has")),
        };
        let is_whole = |origin: &&Node| {
            !origin.walk().any(|it| it.is(Kind::Spread))
                && origins.iter().all(|it| !it.is(Kind::Object) && !it.is(Kind::If))
        };
        origins
            .iter()
            .filter(is_whole)
            .flat_map(|it| it.walk())
            .filter(is_in_a_filter)
            .find_map(|it| Shipped::new(self.code).members(list(it)?, env))
    }
}
