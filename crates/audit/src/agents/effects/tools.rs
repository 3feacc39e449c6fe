//! Gathers the tools of an executor, from a list, a registry or the branches of a dispatch.

use program::{Kind, Node};
use rustc_hash::FxHashSet;

use super::{Deed, Effects};
use crate::agents::flow::Route;
use crate::agents::graphs;
use crate::agents::inventory::Handover;
use crate::agents::shipped::{Constant, Shipped};
use crate::agents::syntax::{each_argument, given_name, is_capitalised, option_of};
use crate::link::{Env, External, Value, holder_of, is_abstract, is_constructor};
use crate::model::Stakes;
use crate::tool_names::stakes_by_name;
use crate::words;

/// How deeply lists of tools and wrappers around them are opened.
const MAX_DEPTH: u8 = 5;

pub(in crate::agents) struct Tool<'p> {
    pub(in crate::agents) name: String,
    pub(in crate::agents) defined: Option<Node<'p>>,
    pub(in crate::agents) bodies: Vec<Node<'p>>,
    pub(in crate::agents) deed: Deed<'p>,
    /// The option with which it asks its library for approval.
    pub(in crate::agents) opts_in: Option<Node<'p>>,
}

#[derive(Default)]
pub(in crate::agents) struct Toolbox<'p> {
    pub(in crate::agents) tools: Vec<Tool<'p>>,
    /// The functions whose callers choose the tools.
    pub(in crate::agents) chosen_by: Vec<Node<'p>>,
    seen: FxHashSet<Value<'p>>,
}

impl<'p> Toolbox<'p> {
    pub(in crate::agents) const UNRESOLVED: &'static str = "tools that could not be resolved";

    pub(in crate::agents) fn assume(&mut self, name: &str, defined: Option<Node<'p>>, stakes: Stakes) {
        self.tools.push(Tool {
            name: name.into(),
            defined,
            bodies: Vec::new(),
            deed: Deed::assumed(stakes),
            opts_in: None,
        });
    }

    fn assume_by_name(&mut self, name: &str, defined: Option<Node<'p>>) {
        match stakes_by_name(name) {
            _ if defined.is_some() && words::REMOTE_TOOLS.within(name) || name == "tools" => {
                self.assume("another server's tools", defined, Stakes::Remote)
            }
            stakes => {
                self.assume(name, defined, stakes.filter(|&it| it != Stakes::Reversible).unwrap_or(Stakes::Unresolved))
            }
        }
    }

    pub(in crate::agents) fn stakes(&self) -> Stakes {
        self.tools.iter().map(|tool| tool.deed.stakes).max().unwrap_or(Stakes::Read)
    }

    /// Leaves only the tools of these names. One that was not seen is taken to be remote.
    pub(in crate::agents) fn keep(&mut self, names: &[&str]) {
        let has_others = self.tools.iter().any(|it| it.bodies.is_empty() && it.name.contains(' '));
        let missing: Vec<_> =
            names.iter().filter(|name| has_others && self.tools.iter().all(|it| it.name != **name)).collect();
        self.tools.retain(|tool| names.contains(&tool.name.as_str()));
        missing.into_iter().for_each(|name| self.assume_by_name(name, None));
    }
}

/// One thing in a list of tools.
#[derive(Clone, Copy)]
struct Listed<'p> {
    key: &'p str,
    written: Option<Node<'p>>,
    depth: u8,
}

impl<'p> Effects<'_, 'p> {
    /// The tools that a library is given to run.
    pub(in crate::agents) fn handed_over(&self, handover: Handover<'p>, env: Env) -> Toolbox<'p> {
        let (code, facts, mut toolbox) = (self.code, handover.facts, Toolbox::default());
        let options = handover.options(code, env);
        let positional = facts.position.checked_sub(1).and_then(|it| handover.call.argument(it));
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

    /// The tools that are added to what `made` makes, by these methods or decorators of it.
    fn add_registered(&self, made: Node<'p>, methods: &[&str], env: Env, toolbox: &mut Toolbox<'p>) {
        let uses =
            if methods.is_empty() { Default::default() } else { self.code.link.uses(made, crate::link::Keys::INSIDE) };
        for call in uses.iter().map(|it| it.call).filter(|it| methods.contains(&it.callee().unwrap_or(*it).name())) {
            let decorated = call.under(Kind::Decorator).and_then(Node::parent).map(|it| vec![Value::Literal(it, env)]);
            self.gather(&decorated.unwrap_or_else(|| self.code.passed(call, env)), None, toolbox);
        }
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
        let mut toolbox = Toolbox::default();
        for tool in tools.into_iter().filter(|it| it.call.is_some() && words::WRAPS_A_TOOL.within(it.name)) {
            self.add(Value::External(tool), Listed { key: "", written: None, depth: 0 }, &mut toolbox);
        }
        toolbox.tools.iter().filter(|it| !it.bodies.is_empty()).map(|it| it.deed).reduce(Deed::or)
    }

    /// Each branch of an `If` or `Switch` is a tool.
    pub(in crate::agents) fn branches(&self, site: Node<'p>) -> Vec<Tool<'p>> {
        let cases = site.children_of(Kind::Case).filter_map(|case| Some((case.labels().next()?, case.body()?)));
        let chain = std::iter::successors(Some(site), |it| it.otherwise()).filter_map(|it| it.test().zip(it.then()));
        let tool = |(test, body): (Node<'p>, Node<'p>)| {
            let word = |it: Node<'p>| match Shipped::new(self.code).constant(it, Env::TYPES) {
                Some(Constant::Word(word)) => Some(word),
                _ => None,
            };
            let name = test.walk().rev().filter(|it| matches!(it.kind(), Kind::Text | Kind::Member)).find_map(word);
            self.tool(name.unwrap_or(test.name()), test, vec![body], None)
        };
        cases.chain(chain).map(tool).collect()
    }

    /// What an answer picks at a branch: its arms, the one for every other answer, and what follows an arm that leaves.
    pub(in crate::agents) fn actions(&self, site: Node<'p>) -> Vec<Tool<'p>> {
        let mut tools = self.branches(site);
        let routed = graphs::after(self.code, site.owner())
            .into_iter()
            .map(|(name, node)| self.tool(name, node, vec![node], None));
        tools.extend(
            routed.chain(
                site.collection()
                    .and(site.body())
                    .map(|body| self.tool("each action in the reply", site, vec![body], None))
                    .filter(|it| it.deed.is_plain()),
            ),
        );
        let last = std::iter::successors(site.otherwise(), |it| it.otherwise()).last().filter(|it| !it.is(Kind::If));
        let leaves = |arm: Node| {
            matches!(
                arm.children().last().filter(|_| matches!(arm.kind(), Kind::Block | Kind::Scope)).unwrap_or(arm).kind(),
                Kind::Return | Kind::Continue
            )
        };
        let block = site.parent().filter(|_| last.is_none() && site.then().is_some_and(leaves));
        let rest: Vec<_> = last
            .into_iter()
            .chain(block.into_iter().flat_map(Node::children).filter(|&it| site.precedes(it)))
            .collect();
        let picked = self.tool("the action that follows", site, rest, None);
        tools.extend(Some(picked).filter(|it| !it.bodies.is_empty() && it.deed.is_plain()));
        tools.retain(|it| site.test().is_none_or(|test| !test.is(Kind::Not)) || it.deed.is_plain());
        tools
    }

    /// The calls by which a tool's body gets to the call that acts.
    pub(in crate::agents) fn route_in(&self, tool: &Tool<'p>) -> Option<Route<'p>> {
        let (acting, mut bodies, mut route) = (tool.deed.call?, tool.bodies.clone(), Route::new());
        while !bodies.iter().any(|it| it.contains(acting)) {
            let step = bodies.iter().flat_map(|it| it.all(Kind::Call)).find_map(|call| {
                let leads_on = |it: &Node<'p>| {
                    route.iter().all(|step| step.1 != *it) && (it.contains(acting) || self.of(*it).call == Some(acting))
                };
                Some((call, self.code.link.callees(call).iter().copied().find(leads_on)?))
            })?;
            route.push(step);
            bodies = vec![step.1];
        }
        Some(route)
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

    pub(in crate::agents) fn gather(&self, values: &[Value<'p>], written: Option<Node<'p>>, toolbox: &mut Toolbox<'p>) {
        values.iter().for_each(|&value| self.add_all(value, Listed { key: "", written, depth: 0 }, toolbox));
    }

    /// `value` is a collection of tools, or a function that gives one.
    fn add_all(&self, value: Value<'p>, listed: Listed<'p>, toolbox: &mut Toolbox<'p>) {
        let link = &self.code.link;
        match value {
            Value::Literal(function, env)
                if function.is(Kind::Function)
                    && function.under(Kind::Property).is_some_and(|it| it.name() == "tools") =>
            {
                let results = crate::link::returned(function).flat_map(|it| link.values(it, env).to_vec());
                results.for_each(|it| self.add_all(it, listed, toolbox));
            }
            Value::Literal(thing, _) if matches!(thing.kind(), Kind::Function | Kind::Class) => {
                self.add(value, listed, toolbox)
            }
            _ => link.items(&[value]).into_iter().for_each(|item| {
                self.add(
                    item.value,
                    Listed { key: item.key, written: item.written.or(listed.written), depth: listed.depth + 1 },
                    toolbox,
                );
            }),
        }
    }

    fn add(&self, value: Value<'p>, listed: Listed<'p>, toolbox: &mut Toolbox<'p>) {
        if !toolbox.seen.insert(value) {
            return;
        }
        match value {
            _ if listed.depth > MAX_DEPTH => toolbox.assume(Toolbox::UNRESOLVED, listed.written, Stakes::Unresolved),
            Value::Open(function) => {
                toolbox.chosen_by.push(function);
                toolbox.assume(Toolbox::UNRESOLVED, listed.written, Stakes::Unresolved);
            }
            // `provider.tools.webSearch()`
            Value::Unknown
                if let Some(call) = listed.written.filter(|it| {
                    it.receiver().is_some_and(|on| on.name() == "tools")
                        && words::READS.within(it.verb())
                        && it.verb().contains("earch")
                }) =>
            {
                toolbox.assume_by_name(call.verb(), None)
            }
            Value::Unknown => toolbox.assume(Toolbox::UNRESOLVED, listed.written, Stakes::Unresolved),
            Value::External(External { name: "Tool" | "ToolSet" | "BaseTool", call: None, .. }) => {
                toolbox.assume(Toolbox::UNRESOLVED, listed.written, Stakes::Unresolved)
            }
            Value::External(external) => self.add_external(external, listed, toolbox),
            Value::Instance(class, _) if class.is(Kind::Interface) => {
                toolbox.assume(Toolbox::UNRESOLVED, listed.written, Stakes::Unresolved)
            }
            Value::Instance(class, env) | Value::Literal(class, env) if class.is(Kind::Class) => {
                self.add_class(class, env, toolbox)
            }
            Value::Literal(function, _) if function.is(Kind::Function) => {
                let holder = holder_of(function);
                let own = holder
                    .and_then(|it| it.field("name"))
                    .map(Node::name)
                    .or(holder.map(|it| if it.is(Kind::Class) { it.name() } else { given_name(it) }));
                let name =
                    if words::TOOL_BODIES.is(function.name()) { own.unwrap_or(listed.key) } else { function.name() };
                let registered = function.passed_to().and_then(|it| it.argument(0)).filter(|it| it.is(Kind::Text));
                let name = Some(name).filter(|it| !it.is_empty()).or(registered.map(Node::name));
                let name = name
                    .or(Some(listed.key).filter(|it| !it.is_empty()))
                    .or(Some(given_name(function)).filter(|it| !words::TOOL_BODIES.is(it)))
                    .unwrap_or("");
                let options = holder
                    .filter(|_| words::TOOL_BODIES.is(function.name()))
                    .or_else(|| function.decorators().flat_map(Node::arguments).last());
                toolbox.tools.push(self.tool(name, function, vec![function], options));
            }
            Value::Literal(object, env) if matches!(object.kind(), Kind::Object | Kind::Keywords) => {
                self.add_object(object, env, listed, toolbox)
            }
            Value::Literal(list, _) if list.is(Kind::List) => self.add_all(value, listed, toolbox),
            Value::Added(..) | Value::Module(_) => self.add_all(value, listed, toolbox),
            Value::Literal(..) | Value::Instance(..) => {}
        }
    }

    fn add_object(&self, object: Node<'p>, env: Env, listed: Listed<'p>, toolbox: &mut Toolbox<'p>) {
        let (link, whole) = (&self.code.link, [Value::Literal(object, env)]);
        let member = |key| link.written_members(&whole, key, env);
        let text = |key| member(key).iter().find_map(|it| it.literal(Kind::Text)).map(Node::name);
        let given: Vec<_> =
            ["execute", "func", "function", "handler", "run", "invoke", "coroutine", "on_invoke_tool", "fn"]
                .into_iter()
                .flat_map(member)
                .collect();
        let name =
            Some(listed.key).filter(|it| !it.is_empty()).or(text("name")).or(text("id")).unwrap_or(given_name(object));
        let bodies = link.functions_in(&given);
        match text("type") {
            _ if !bodies.is_empty() => toolbox.tools.push(self.tool(name, object, bodies, Some(object))),
            // `{ type: "function", function: { name, function: body } }`
            Some("function")
                if let Some(&inner) = given
                    .iter()
                    .find(|it| it.literal(Kind::Object).is_some_and(|it| it.field("function").is_some())) =>
            {
                self.add(inner, listed, toolbox)
            }
            // `func=search.run`, a method of a library's own tool
            _ if let Some(made) = self.maker_of_body(object) => toolbox.assume_by_name(made.verb(), Some(object)),
            // Options that were passed on whole.
            _ if object.field("tools").is_some() && listed.depth < MAX_DEPTH => {
                let inner = Listed { depth: listed.depth + 1, ..listed };
                member("tools").into_iter().for_each(|it| self.add_all(it, inner, toolbox));
            }
            Some(kind) if words::PROVIDER_TOOLS.is(kind) => {
                toolbox.assume("another server's tools", Some(object), Stakes::Remote)
            }
            _ if given.iter().any(|it| it.is_opaque())
                || object
                    .children_of(Kind::Spread)
                    .any(|it| self.code.link.values(it.value().unwrap_or(it), env).iter().any(|it| it.is_opaque())) =>
            {
                toolbox.assume(Toolbox::UNRESOLVED, Some(object), Stakes::Unresolved);
                toolbox.tools.last_mut().into_iter().for_each(|tool| tool.opts_in = opt_in(object));
            }
            // A schema with no body is not run by the library.
            _ if ["description", "parameters", "inputSchema", "type"].iter().any(|key| object.field(key).is_some()) => {
            }
            _ => self.add_all(whole[0], listed, toolbox),
        }
    }

    fn maker_of_body(&self, tool: Node<'p>) -> Option<Node<'p>> {
        let holder = tool.field("func")?.object()?;
        self.code.externals(holder).iter().find_map(|it| Some(it.call?.0))
    }

    fn add_class(&self, class: Node<'p>, env: Env, toolbox: &mut Toolbox<'p>) {
        let lineage = self.code.link.lineage(class);
        let properties = lineage.iter().flat_map(|it| it.children_of(Kind::Property)).filter_map(Node::value);
        let methods: Vec<_> =
            properties.filter(|&it| it.is(Kind::Function) && !is_constructor(it) && !is_abstract(it)).collect();
        let bodies: Vec<_> = methods.iter().copied().filter(|it| words::TOOL_BODIES.is(it.name())).collect();
        if !bodies.is_empty() {
            let name = class.field("name").and_then(|it| self.code.link.texts(it, env).first().copied());
            return toolbox.tools.push(self.tool(name.unwrap_or(class.name()), class, bodies, Some(class)));
        }
        // Each public method of a toolkit is a tool.
        let public: Vec<_> = methods.into_iter().filter(|it| !it.name().starts_with('_')).collect();
        toolbox.tools.extend(public.iter().map(|&it| self.tool(it.name(), it, vec![it], None)));
        if public.is_empty() {
            toolbox.assume(Toolbox::UNRESOLVED, Some(class), Stakes::Unresolved);
        }
    }

    /// A library's own tool, or its wrapper around the project's.
    fn add_external(&self, external: External<'p>, listed: Listed<'p>, toolbox: &mut Toolbox<'p>) {
        let Some((call, env)) = external.call else { return toolbox.assume_by_name(external.name, listed.written) };
        let agents = [call].into_iter().chain(
            call.receiver()
                .iter()
                .flat_map(|&it| self.code.externals(it))
                .filter_map(|it| Some(it.call?.0))
                .collect::<Vec<_>>(),
        );
        if let Some(handover) =
            agents.filter_map(|made| self.inventory.handovers.iter().find(|it| it.call == made)).next()
        {
            let deed = self.of_agent(*handover);
            return toolbox.tools.push(Tool {
                name: "another agent's tools".into(),
                defined: Some(call),
                bodies: Vec::new(),
                deed,
                opts_in: None,
            });
        }
        let before = toolbox.tools.len();
        let name = option_of(call, "name").or(call.argument(0)).filter(|it| it.is(Kind::Text)).map(Node::name);
        let inner = Listed {
            key: Some(listed.key).filter(|it| !it.is_empty()).or(name).unwrap_or(given_name(call)),
            written: Some(call),
            depth: listed.depth + 1,
        };
        if words::ends_with(external.name, "toolset") || words::ends_with(external.name, "toolkit") {
            self.add_registered(call, &["tool", "tool_plain", "add_function", "register_tool_function"], env, toolbox);
        }
        let wraps = words::WRAPS_A_TOOL.within(external.name);
        for argument in call.arguments().filter(|_| wraps) {
            for &value in self.code.link.values(argument, env).iter() {
                match value {
                    Value::Literal(options, _) if options.field("tools").is_some() => {
                        self.gather(&self.code.option(&[value], &["tools"], env), Some(call), toolbox)
                    }
                    Value::Literal(options, _)
                        if matches!(options.kind(), Kind::Object | Kind::Keywords)
                            && !options
                                .children()
                                .any(|it| it.is(Kind::Spread) || words::TOOL_BODIES.is(it.name())) => {}
                    Value::Literal(class, _) if class.is(Kind::Class) => {}
                    Value::External(it) if it.package == "zod" => {}
                    _ if call.argument(0) != Some(argument) && value.is_opaque() => {}
                    _ => self.add(value, inner, toolbox),
                }
            }
        }
        // `tool(name, description, schema)(handler)` and `beta_tool(f)`
        let defines_no_body = wraps
            && each_argument(call).all(|it| matches!(it.kind(), Kind::Object | Kind::Text))
            && !is_capitalised(external.name)
            && call.argument(0).is_some()
            && !words::REMOTE_TOOLS.within(external.name);
        // What a loader gives is not named by it.
        if toolbox.tools.len() == before
            && words::FINDS.starts(external.name)
            && !is_capitalised(external.name)
            && !words::REMOTE_TOOLS.within(external.name)
            && call.arguments().all(|it| !it.is(Kind::Text))
        {
            toolbox.assume(Toolbox::UNRESOLVED, Some(call), Stakes::Unresolved);
        } else if toolbox.tools.len() == before && !defines_no_body {
            toolbox.assume_by_name(external.name, Some(call));
        }
        let asks = call.arguments().find_map(opt_in);
        toolbox.tools[before..].iter_mut().for_each(|tool| tool.opts_in = tool.opts_in.or(asks));
    }

    /// `options` is what the tool declares about itself.
    fn tool(&self, name: &str, defined: Node<'p>, bodies: Vec<Node<'p>>, options: Option<Node<'p>>) -> Tool<'p> {
        let mut deed = bodies.iter().map(|&body| self.of(body)).fold(Deed::assumed(Stakes::Read), Deed::or);
        let mut declared = options.into_iter().flat_map(|it| it.children_of(Kind::Property));
        if let Some(stakes) = self.code.settings.stakes_of(name) {
            deed = Deed::assumed(stakes);
        } else if declared.any(|it| words::MARKED_SAFE.is(it.name()) && it.value().is_some_and(|it| it.is(Kind::True)))
        {
            deed.stakes = deed.stakes.min(Stakes::Reversible);
        } else if stakes_by_name(name) == Some(Stakes::OneWay) && bodies.iter().all(|&body| self.is_stub(body)) {
            deed = Deed::assumed(Stakes::OneWay);
        }
        Tool { name: name.into(), defined: Some(defined), bodies, deed, opts_in: options.and_then(opt_in) }
    }
}

fn opt_in(options: Node<'_>) -> Option<Node<'_>> {
    options
        .children_of(Kind::Property)
        .find(|it| words::OPTS_IN.is(it.name()) && it.value().is_some_and(|it| !it.is(Kind::False)))
}

impl<'p> Toolbox<'p> {
    /// The tools as the rules see them.
    pub(in crate::agents) fn modelled(&self, code: &crate::agents::code::Code<'p>) -> Vec<crate::model::Tool> {
        let tool = |it: &Tool<'p>| crate::model::Tool {
            name: if it.name.is_empty() { "a tool with no name".into() } else { it.name.clone() },
            stakes: it.deed.stakes,
            defined: it.defined.map(|it| code.place(it)),
            acts: it.deed.call.filter(|_| it.deed.stakes > Stakes::Read).map(|call| {
                let certainty = if it.deed.stakes == Stakes::Unresolved { ", which is not known to read" } else { "" };
                code.hop(call, format!("calls `{}`{certainty}", crate::agents::syntax::spelled(call)))
            }),
        };
        self.tools.iter().map(tool).collect()
    }
}
