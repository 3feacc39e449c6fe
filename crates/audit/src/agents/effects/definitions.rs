//! Reads tools out of the values that define them: lists, functions, objects, classes and libraries' wrappers.

use program::{Kind, Node};

use super::toolbox::{Tool, Toolbox};
use super::{Deed, Effects};
use crate::agents::syntax::{each_argument, given_name, is_capitalised, option_of};
use crate::link::{Env, External, Value, holder_of, is_abstract, is_constructor};
use crate::model::Stakes;
use crate::tool_names::stakes_by_name;
use crate::words;

/// How deeply lists of tools and wrappers around them are opened.
const MAX_DEPTH: u8 = 5;

/// One thing in a list of tools.
#[derive(Clone, Copy)]
pub(super) struct Listed<'p> {
    pub(super) key: &'p str,
    pub(super) written: Option<Node<'p>>,
    pub(super) depth: u8,
}

impl<'p> Effects<'_, 'p> {
    pub(in crate::agents) fn gather(&self, values: &[Value<'p>], written: Option<Node<'p>>, toolbox: &mut Toolbox<'p>) {
        values.iter().for_each(|&value| self.add_all(value, Listed { key: "", written, depth: 0 }, toolbox));
    }

    /// The tools that are added to what `made` makes, by these methods or decorators of it.
    pub(super) fn add_registered(&self, made: Node<'p>, methods: &[&str], env: Env, toolbox: &mut Toolbox<'p>) {
        let uses =
            if methods.is_empty() { Default::default() } else { self.code.link.uses(made, crate::link::Keys::INSIDE) };
        for call in uses.iter().map(|it| it.call).filter(|it| methods.contains(&it.callee().unwrap_or(*it).name())) {
            let decorated = call.under(Kind::Decorator).and_then(Node::parent).map(|it| vec![Value::Literal(it, env)]);
            self.gather(&decorated.unwrap_or_else(|| self.code.passed(call, env)), None, toolbox);
        }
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

    pub(super) fn add(&self, value: Value<'p>, listed: Listed<'p>, toolbox: &mut Toolbox<'p>) {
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
        let mut agents = [call].into_iter().chain(
            call.receiver()
                .into_iter()
                .chain(option_of(call, "agent").or(call.argument(0)).filter(|_| external.name == "AgentTool"))
                .flat_map(|it| self.code.externals(it))
                .filter_map(|it| Some(it.call?.0))
                .collect::<Vec<_>>(),
        );
        if let Some(handover) = agents.find_map(|made| self.handover_at(made)) {
            let deed = self.of_agent(handover);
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
        for argument in call.arguments().chain(option_of(call, "tool")).filter(|_| wraps) {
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
    pub(super) fn tool(
        &self,
        name: &str,
        defined: Node<'p>,
        bodies: Vec<Node<'p>>,
        options: Option<Node<'p>>,
    ) -> Tool<'p> {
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
