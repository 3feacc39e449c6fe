//! The tools that an executor is handed: their names, their bodies and what they declare.

mod deeds;

use program::{Kind, Node};

pub(super) use self::deeds::Deed;
pub(crate) use self::deeds::stakes_by_name;
use super::Reader;
use super::syntax::{chain, given_name, spelled};
use crate::link::{Env, External, Item, Value};
use crate::model::{Stakes, Tool};
use crate::words::{self, Words};

/// How many wrappers and servers deep a tool may lie.
const MAX_LAYERS: u8 = 4;
const OPT_IN_KEYS: [&str; 9] = [
    "needsApproval",
    "needs_approval",
    "requireApproval",
    "requiresApproval",
    "requires_approval",
    "require_confirmation",
    "requires_confirmation",
    "inputGuardrails",
    "tool_input_guardrails",
];

#[derive(Clone)]
pub(super) struct Definition<'p> {
    pub(super) name: String,
    pub(super) at: Option<Node<'p>>,
    pub(super) bodies: Vec<Node<'p>>,
    pub(super) deed: Deed<'p>,
    /// The tool's own request for approval.
    pub(super) opt_in: Option<Node<'p>>,
}

/// All that one expression hands over.
#[derive(Default)]
pub(super) struct Toolbox<'p> {
    pub(super) tools: Vec<Definition<'p>>,
    /// Definitions that are applied to each tool of a list, where a gate covers them all.
    pub(super) wrappers: Vec<Definition<'p>>,
    /// The function whose callers choose the tools.
    pub(super) open: Option<Node<'p>>,
    /// Whether a tool with no body counts, because a loop of the project's own runs it.
    pub(super) schemas_count: bool,
}

impl<'p> Toolbox<'p> {
    pub(super) const UNRESOLVED: &'static str = "tools that could not be resolved";

    pub(super) fn assume(&mut self, name: &str, at: Option<Node<'p>>, stakes: Stakes) {
        if !self.tools.iter().any(|tool| tool.name == name) {
            self.tools.push(Definition {
                name: name.into(),
                at,
                bodies: Vec::new(),
                deed: Deed::of(stakes),
                opt_in: None,
            });
        }
    }

    pub(super) fn stakes(&self) -> Stakes {
        self.tools.iter().map(|tool| tool.deed.stakes).max().unwrap_or(Stakes::Read)
    }
}

impl<'p> Reader<'p> {
    pub(super) fn modelled(&self, toolbox: &Toolbox<'p>) -> Vec<Tool> {
        let tool = |it: &Definition<'p>| Tool {
            name: it.name.clone(),
            stakes: it.deed.stakes,
            defined: it.at.map(|at| self.place(at)),
            acts: it.deed.call.map(|call| self.hop(call, format!("calls `{}`", spelled(call)))),
        };
        toolbox.tools.iter().map(tool).collect()
    }

    pub(super) fn collect_tools(&self, collections: &[Value<'p>], toolbox: &mut Toolbox<'p>) {
        self.collect_within(collections, MAX_LAYERS, toolbox);
    }

    fn collect_within(&self, collections: &[Value<'p>], layers: u8, toolbox: &mut Toolbox<'p>) {
        let items = self.link.items(collections);
        // What is known about an entry outweighs a branch of the same expression that is not.
        let is_known = |item: &Item| !matches!(item.value, Value::Unknown | Value::Instance(..));
        for item in &items {
            let has_better =
                item.written.is_some() && items.iter().any(|other| other.written == item.written && is_known(other));
            if item.value != Value::Unknown || !has_better {
                self.collect_one(*item, layers, toolbox);
            }
        }
    }

    fn collect_one(&self, item: Item<'p>, layers: u8, toolbox: &mut Toolbox<'p>) {
        let Some(layers) = layers.checked_sub(1) else {
            return toolbox.assume("a wrapped tool", None, Stakes::Unresolved);
        };
        match item.value {
            Value::Open(function) => toolbox.open = toolbox.open.or(Some(function)),
            Value::Literal(function, env) if function.is(Kind::Function) => {
                let decorators = function.children_of(Kind::Decorator).flat_map(|it| it.all(Kind::Keywords));
                let options: Vec<_> = decorators.map(|keywords| Value::Literal(keywords, env)).collect();
                self.define(item, function, env, &options, vec![function], layers, toolbox);
            }
            Value::Literal(object, env) if object.is(Kind::Object) => {
                let nested = self.link.members(&[item.value], "function", env);
                let options = [vec![item.value], nested].concat();
                let declared = self.option(&[item.value], &["functionDeclarations", "function_declarations"], env);
                match declared.iter().any(|value| !value.is_opaque()) {
                    true => self.collect_within(&declared, layers, toolbox),
                    false => self.define(item, object, env, &options, self.bodies_in(&options), layers, toolbox),
                }
            }
            Value::Instance(class, env) | Value::Literal(class, env) if class.is(Kind::Class) => {
                self.class_tool(item, class, env, layers, toolbox);
            }
            Value::Literal(list, _) if list.is(Kind::List) => self.collect_within(&[item.value], layers + 1, toolbox),
            Value::Added(..) => self.collect_within(&[item.value], layers, toolbox),
            Value::Literal(..) => {}
            Value::External(External { call: Some((call, env)), package, .. }) => {
                self.library_tool(item, call, env, package, layers, toolbox);
            }
            _ => self.unseen_tool(item, toolbox),
        }
    }

    fn unseen_tool(&self, item: Item<'p>, toolbox: &mut Toolbox<'p>) {
        let imported = if let Value::External(external) = item.value { external.name } else { "" };
        let written = item.written.and_then(|written| chain(written).next()).unwrap_or("");
        let is_one_tool = |name: &&str| !name.is_empty() && !name.to_ascii_lowercase().ends_with("tools");
        let named = [item.key, written, imported]
            .into_iter()
            .filter(is_one_tool)
            .find_map(|name| Some((name, stakes_by_name(name)?)));
        match named.filter(|_| item.written.is_some()) {
            Some((name, stakes)) => toolbox.assume(name, item.written, stakes),
            None => toolbox.assume(Toolbox::UNRESOLVED, item.written, Stakes::Unresolved),
        }
    }

    fn class_tool(&self, item: Item<'p>, class: Node<'p>, env: Env, layers: u8, toolbox: &mut Toolbox<'p>) {
        let lineage = self.link.lineage(class);
        let methods = lineage.iter().flat_map(|it| it.children_of(Kind::Property)).filter_map(Node::first);
        let is_body = |it: &Node| it.is(Kind::Function) && it.body().is_some() && words::TOOL_BODIES.is(it.name());
        let bodies: Vec<_> = methods.filter(is_body).collect();
        // A base class in an annotation stands for any tool at all.
        if bodies.is_empty() || words::TOOL_METADATA.is(class.name().trim_start_matches("Base")) {
            return self.unseen_tool(Item { written: None, ..item }, toolbox);
        }
        self.define(item, class, env, &[item.value], bodies, layers, toolbox);
    }

    /// `tool({ execute })`, `webSearchTool()`, `client.getTools()` or a server made of tools.
    fn library_tool(
        &self,
        item: Item<'p>,
        call: Node<'p>,
        env: Env,
        package: &str,
        layers: u8,
        toolbox: &mut Toolbox<'p>,
    ) {
        let options: Vec<_> = call.arguments().flat_map(|argument| self.link.values(argument, env).to_vec()).collect();
        let objects: Vec<_> =
            options.iter().copied().filter(|it| matches!(it, Value::Literal(..) | Value::Added(..))).collect();
        let inner = self.link.members(&objects, "tools", env);
        if inner.iter().any(|value| *value != Value::Unknown) {
            return self.collect_within(&inner, layers, toolbox);
        }
        let bodies = [self.link.functions_in(&options), self.bodies_in(&objects)].concat();
        if !bodies.is_empty() || words::DEFINES_TOOL.is(call.verb()) {
            toolbox.open =
                toolbox.open.or(options.iter().find_map(|it| if let Value::Open(by) = it { Some(*by) } else { None }));
            return self.define(item, call, env, &options, bodies, layers, toolbox);
        }
        if chain(call).chain([package]).any(|name| words::REMOTE_TOOLS.within(name)) {
            return toolbox.assume(&format!("the tools from `{}`", spelled(call)), Some(call), Stakes::Remote);
        }
        let name = if item.key.is_empty() { call.verb() } else { item.key };
        let by_name = stakes_by_name(name).or(stakes_by_name(call.verb()));
        // A provider runs its own interpreter in its own sandbox.
        let is_hosted =
            chain(call).any(|name| name.to_ascii_lowercase().replace('_', "").starts_with("codeinterpreter"));
        let stakes = if is_hosted { Some(Stakes::Read) } else { by_name.filter(|_| !call.verb().ends_with("ools")) };
        toolbox.assume(name, Some(call), stakes.unwrap_or(Stakes::Unresolved));
    }

    fn bodies_in(&self, options: &[Value<'p>]) -> Vec<Node<'p>> {
        let items = self.link.items(options);
        let bodies: Vec<_> =
            items.iter().filter(|item| words::TOOL_BODIES.is(item.key)).map(|item| item.value).collect();
        self.link.functions_in(&bodies)
    }

    #[expect(clippy::too_many_arguments, reason = "each kind of definition supplies its own parts")]
    fn define(
        &self,
        item: Item<'p>,
        at: Node<'p>,
        env: Env,
        options: &[Value<'p>],
        bodies: Vec<Node<'p>>,
        layers: u8,
        toolbox: &mut Toolbox<'p>,
    ) {
        let stated = self.option(options, &["name", "id", "name_override"], env);
        let first_text =
            options.first().into_iter().chain(&stated).find_map(|value| value.literal(Kind::Text)).map(Node::name);
        let own = [at.name(), given_name(at), bodies.first().map_or("", |body| body.name()), at.owner().name()];
        let mut names = [item.key].into_iter().chain(first_text).chain(own);
        let name = names.find(|name| !name.is_empty() && !words::TOOL_BODIES.is(name)).unwrap_or("a tool");
        let deed = self.deed_of_tool(name, &bodies);
        let opt_in = self
            .setting(options, &OPT_IN_KEYS)
            .filter(|it| it.children().last().is_some_and(|value| !value.is(Kind::False)));
        let mut definition = Definition { name: name.into(), at: Some(at), bodies, deed, opt_in };

        if let Some((list, env)) = item.written.and_then(|written| Some((mapped_list(written)?, item.env))) {
            let before = (toolbox.tools.len(), toolbox.open);
            self.collect_within(&self.link.values(list, env), layers, toolbox);
            if before == (toolbox.tools.len(), toolbox.open) && toolbox.tools.is_empty() {
                toolbox.assume(Toolbox::UNRESOLVED, Some(list), Stakes::Unresolved);
            }
            return toolbox.wrappers.push(definition);
        }
        let is_schema = definition.bodies.is_empty()
            && !self.link.items(options).iter().any(|it| words::TOOL_BODIES.is(it.key) && it.value.is_opaque());
        if is_schema
            && self
                .option(options, &["type"], env)
                .iter()
                .any(|it| it.literal(Kind::Text).is_some_and(|it| it.name() == "mcp"))
        {
            definition.deed = Deed::of(Stakes::Remote);
        } else if is_schema
            && !toolbox.schemas_count
            && layers + 1 == MAX_LAYERS
            && !options.iter().any(|it| it.is_opaque())
        {
            return;
        }
        if self.is_marked(options, words::MARKED_SAFE) {
            definition.deed = Deed::of(definition.deed.stakes.min(Stakes::Reversible));
        }
        if !toolbox.tools.iter().any(|other| other.at == definition.at && other.name == definition.name) {
            toolbox.tools.push(definition);
        }
    }

    /// `readOnly: true`, or low stakes that are easy to reverse.
    fn is_marked(&self, options: &[Value<'p>], flags: Words) -> bool {
        let items = self.link.items(options);
        let says = |key: &str, text: &str| {
            items.iter().any(|it| it.key == key && it.value.literal(Kind::Text).is_some_and(|it| it.name() == text))
        };
        items.iter().any(|item| flags.is(item.key) && item.value.literal(Kind::True).is_some())
            || (says("stakes", "low") && !says("reversibility", "hard"))
    }
}

/// The list that `written` is worked out for each element of.
fn mapped_list(written: Node) -> Option<Node> {
    if written.is(Kind::Scope) {
        return written.first().filter(|each| each.is(Kind::Each))?.child(1);
    }
    written.ancestors().find_map(|it| match it.kind() {
        Kind::Each => Some(it.child(1)),
        Kind::Function => {
            Some(it.under(Kind::Call).filter(|call| words::ITERATES.is(call.verb())).and_then(Node::receiver))
        }
        _ => None,
    })?
}
