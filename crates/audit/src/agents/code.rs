//! The linked source code, and the questions about it that every stage asks.

use std::cell::RefCell;

use program::{Kind, Language, Node};
use rustc_hash::FxHashMap;

use super::syntax::{chain, is_statement, links};
use crate::facts::Effect;
use crate::link::{Env, External, Linker, Value};
use crate::model::{Hop, Place};
use crate::settings::Settings;
use crate::sources::{Sources, is_sayso_sdk};
use crate::words;

/// How many definitions are looked through for where a value comes from.
const MAX_ORIGINS: usize = 24;

pub(super) struct Code<'p> {
    pub(super) link: Linker<'p>,
    pub(super) sources: &'p Sources,
    pub(super) settings: &'p Settings,
    uses_sayso: bool,
    pub(super) uses_graphs: bool,
    pub(super) listed_effects: RefCell<FxHashMap<Node<'p>, Option<Effect>>>,
}

impl<'p> Code<'p> {
    pub(super) fn new(sources: &'p Sources, settings: &'p Settings) -> Self {
        Self {
            link: Linker::new(sources),
            sources,
            settings,
            listed_effects: RefCell::default(),
            uses_graphs: sources.mentioning("StateGraph").next().is_some(),
            uses_sayso: sources.mentioning("sayso").next().is_some(),
        }
    }

    pub(super) fn is_python(&self, node: Node) -> bool {
        self.sources.file(node.file()).language == Language::Python
    }

    pub(super) fn place(&self, node: Node) -> Place {
        let enclosing =
            node.ancestors().filter(|&it| is_statement(it) || matches!(it.kind(), Kind::Function | Kind::Property));
        let named =
            node.ancestors().filter(|it| matches!(it.kind(), Kind::Function | Kind::Class) && !it.name().is_empty());
        let mut symbol: Vec<&str> = named.map(Node::name).collect();
        symbol.reverse();
        Place {
            file: self.link.path(node).into(),
            line: node.line(),
            range: node.range(),
            enclosing_lines: enclosing.map(Node::line).collect(),
            symbol: symbol.join("."),
        }
    }

    pub(super) fn hop(&self, node: Node, note: impl Into<String>) -> Hop {
        Hop { place: self.place(node), note: note.into() }
    }

    /// The calls whose callee ends in this name, in the files that are `wanted`.
    pub(super) fn calls_named(&self, name: &str, wanted: impl Fn(u32) -> bool) -> Vec<Node<'p>> {
        let is_called = |file, _: &str, after: &str| after.starts_with(['(', '<', '[', '?']) && wanted(file);
        let modules = self.sources.using(name, None, is_called).into_iter().filter_map(|it| self.sources.module(it));
        // `Agent[Context](…)`
        let call = |callee: Node<'p>| callee.called().or_else(|| callee.under(Kind::Index)?.called());
        modules.flat_map(|module| module.mentions(name)).filter_map(call).collect()
    }

    /// `node`, and the expressions that its local variables get their values from.
    pub(super) fn origins(&self, node: Node<'p>) -> Vec<Node<'p>> {
        let (mut all, mut next) = (vec![node], 0);
        while let Some(&origin) = all.get(next).filter(|_| next < MAX_ORIGINS) {
            next += 1;
            let names = origin.walk_own().filter(|it| it.is(Kind::Name) && it.called().is_none());
            let is_local = |variable: &Node| !variable.owner().is(Kind::Module) || node.owner().is(Kind::Module);
            for source in names.filter_map(Node::variable).filter(is_local).flat_map(|it| self.sources_of(it)) {
                if !all.contains(&source) {
                    all.push(source);
                }
            }
        }
        all
    }

    /// The expressions that are assigned or added to a variable, or its `Param`.
    fn sources_of(&self, variable: Node<'p>) -> Vec<Node<'p>> {
        let given = |target: Node<'p>| {
            let holder =
                target.ancestors().find(|it| it.target().is_some() && !matches!(it.kind(), Kind::Pick | Kind::Rest))?;
            let iterated = || holder.owner().passed_to().filter(|call| words::ITERATES.is(call.verb()))?.receiver();
            // `a, b = x, y`
            let paired = || {
                let position = holder.target()?.children_of(Kind::Pick).position(|it| it.contains(target))?;
                holder.value().filter(|it| it.is(Kind::List))?.children().nth(position)
            };
            match holder.kind() {
                Kind::Param => iterated().or(Some(holder)),
                _ => paired().or(holder.value()).or(holder.collection()),
            }
        };
        let references = self.link.references(variable);
        let methods = references.iter().filter_map(|it| it.read_by()?.called());
        let added =
            methods.filter(|call| matches!(call.verb(), "push" | "append" | "add")).filter_map(|it| it.argument(0));
        self.link.definitions(variable).into_iter().filter_map(given).chain(added).collect()
    }

    /// The one expression that a name stands for, or the node itself.
    pub(super) fn definition(&self, node: Node<'p>) -> Node<'p> {
        let Some(variable) = Some(node).filter(|it| it.is(Kind::Name)).and_then(Node::variable) else { return node };
        let given = self.link.definitions(variable).into_iter().map(Node::assigned);
        match given.filter(|value| value.is_none_or(|it| !it.is(Kind::Null))).collect::<Vec<_>>()[..] {
            [Some(value)] if !value.contains(node) => value,
            _ => node,
        }
    }

    /// The dependencies' names, and the undefined names, that `node` may stand for.
    pub(super) fn externals(&self, node: Node<'p>) -> Vec<External<'p>> {
        let external = |value: &Value<'p>| if let Value::External(external) = value { Some(*external) } else { None };
        self.link.values(node, Env::TYPES).iter().filter_map(external).collect()
    }

    /// What a call's callee may be, outside the project.
    pub(super) fn libraries(&self, call: Node<'p>) -> Vec<External<'p>> {
        self.externals(call.callee().unwrap_or(call))
    }

    /// Whether a value, or what it was made from, comes from sayso's own SDK.
    pub(super) fn is_sayso(&self, node: Node<'p>) -> bool {
        self.uses_sayso && self.externals(node.callee().unwrap_or(node)).iter().any(|it| is_sayso_sdk(it.package))
    }

    /// A logger's method, or a function of that name that is not the project's own.
    pub(super) fn is_a_log(&self, call: Node<'p>) -> bool {
        chain(call).any(|it| words::LOGS.is(it)) && (call.receiver().is_some() || self.link.callees(call).is_empty())
    }

    /// Whether the name that an expression starts from is defined nowhere in the tree, nor by a dependency.
    pub(super) fn is_undefined(&self, node: Node<'p>) -> bool {
        let is_missing = |value: &Value| match value {
            Value::External(it) => it.is_undefined() && it.call.is_none(),
            _ => false,
        };
        let root = links(node).last().filter(|root| root.is(Kind::Name));
        root.is_some_and(|root| matches!(&self.link.values(root, Env::TYPES)[..], [only] if is_missing(only)))
    }

    /// The values that these objects are seen to give any of `keys`.
    pub(super) fn option(&self, options: &[Value<'p>], keys: &[&'static str], env: Env) -> Vec<Value<'p>> {
        keys.iter().flat_map(|key| self.link.written_members(options, key, env)).collect()
    }

    /// The `Property` or assignment that sets one of `keys` on these objects.
    pub(super) fn setting(&self, options: &[Value<'p>], keys: &[&str]) -> Option<Node<'p>> {
        let own = |object: &Value<'p>| match *object {
            Value::Literal(object, _) => object.children_of(Kind::Property).find(|it| keys.contains(&it.name())),
            Value::Added(key, value, _) if keys.contains(&key) => value.parent(),
            _ => None,
        };
        let spread = |object: &Value<'p>| {
            let Value::Literal(object, env) = *object else { return None };
            object.children_of(Kind::Spread).find_map(|it| self.link.values(it.value()?, env).iter().find_map(own))
        };
        options.iter().find_map(|object| own(object).or_else(|| spread(object)))
    }

    /// Everything that a call is passed.
    pub(super) fn passed(&self, call: Node<'p>, env: Env) -> Vec<Value<'p>> {
        call.arguments().flat_map(|it| self.link.values(it, env).to_vec()).collect()
    }

    /// The constant parts of a text, wherever they are written.
    pub(super) fn text_parts(&self, node: Node<'p>, env: Env) -> Vec<&'p str> {
        let parts = |value: &Value<'p>| match *value {
            Value::Literal(text, _) if text.is(Kind::Text) => vec![text.name()],
            Value::Literal(template, env) if template.is(Kind::Template) => {
                let part = |it: Node<'p>| {
                    if it.is(Kind::Template) { self.text_parts(it, env) } else { self.link.texts(it, env) }
                };
                template.children().flat_map(part).collect()
            }
            _ => Vec::new(),
        };
        self.link.values(node, env).iter().flat_map(parts).collect()
    }

    /// What the sample environment file beside the code gives a variable.
    pub(super) fn sample_setting(&self, name: Node<'p>) -> Option<&'p str> {
        let values = self
            .sources
            .sample_environment(name.file())
            .lines()
            .filter_map(|line| line.strip_prefix(name.name())?.strip_prefix('='));
        values.map(|it| it.split('#').next().unwrap_or(it).trim().trim_matches(['"', '\''])).find(|it| !it.is_empty())
    }

    /// Code that runs in a page runs while someone has it open.
    pub(super) fn is_in_browser(&self, node: Node<'p>) -> bool {
        let module = node.module();
        let is_global = |name| {
            module.mentions(name).any(|it| it.is(Kind::Name) && it.variable().is_none() && it.read_by().is_some())
        };
        let imports = |name| module.mentions(name).any(|it| it.is(Kind::Import));
        !self.is_python(node) && (is_global("document") || is_global("window") || imports("react") || imports("vue"))
    }
}
