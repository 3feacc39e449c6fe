//! Gates that are put around every tool on its way to a library.

use program::{Kind, Node};

use super::state::{Path, SPREAD, Val};
use super::trial::{Conditions, Reply, Trial};
use super::{Control, Judged};
use crate::agents::effects::{Tool, Toolbox};
use crate::agents::flow::{Part, Route};
use crate::agents::syntax::links;
use crate::link::{Env, Value, returned};
use crate::model::{Gate, Stakes};
use crate::words;

/// How many variables and helpers may lie between a library's option and the expression that makes each tool.
const MAX_HELPERS: usize = 4;

/// An expression that makes something of each tool in a collection.
#[derive(Clone, Copy)]
struct Mapping<'p> {
    whole: Node<'p>,
    collection: Node<'p>,
    env: Env,
}

impl<'p> Control<'_, 'p> {
    /// Puts a new tool into the collection that `tools` is made from, and calls what comes out.
    pub(super) fn mapped(&self, tools: Node<'p>, toolbox: &Toolbox<'p>, env: Env) -> Option<Judged<'p>> {
        let Mapping { whole, collection, env } = self.mapping(tools, env, MAX_HELPERS)?;
        let element = match collection.verb() {
            "entries" | "items" => Val::Record([("", Val::Part(Part::Name)), ("", Val::Part(Part::Tool))].into()),
            _ => Val::Part(Part::Tool),
        };
        let route = Route::new();
        let attempt = |conditions| {
            let mut trial = Trial::new(self.code, self.flow, conditions, None, &route);
            trial.listed = Some((collection, Val::Record([("", element.clone())].into())));
            let made = trial.evaluate(whole, Path::default(), env);
            (trial.listed, trial.is_of_a_wrapper, trial.outcome.knows_the_tool) = (None, true, true);
            made.into_iter().for_each(|(path, tool)| trial.call_as_a_library(&tool, whole, path));
            trial.outcome
        };
        // A wrapper that is never seen to run the tool is not seen to stop it either.
        let yes = attempt(Conditions { reply: Reply::Yes, any_tool: true, any_settings: true, plain_arguments: false });
        let judged = (yes.always_holds || !yes.ran.is_empty()).then(|| self.verdict(&attempt, toolbox));
        judged.filter(|it| !matches!(it.gate, Gate::Absent))
    }

    fn mapping(&self, tools: Node<'p>, env: Env, helpers: usize) -> Option<Mapping<'p>> {
        let (link, whole) = (&self.code.link, self.code.definition(tools));
        if whole != tools && link.values(tools, env).iter().any(|it| matches!(it, Value::Added(..))) {
            return None;
        }
        if !whole.is(Kind::Call) {
            let is_comprehension = |it: &Node| it.is(Kind::Scope) && matches!(whole.kind(), Kind::List | Kind::Object);
            let each = whole.children().next().filter(is_comprehension)?.all(Kind::Each).next()?;
            return Some(Mapping { whole, collection: each.collection()?, env });
        }
        match (whole.verb(), &link.callees(whole)[..]) {
            ("map", []) => Some(Mapping { whole, collection: whole.receiver()?, env }),
            ("fromEntries" | "list" | "dict", []) => self.mapping(whole.argument(0)?, env, helpers),
            (_, &[helper]) if returned(helper).count() == 1 => {
                self.mapping(returned(helper).next()?, link.enter(helper, env, whole, env), helpers.checked_sub(1)?)
            }
            _ => None,
        }
    }

    /// Every tool that acts is made by one expression, which asks unless the tool says that it only reads.
    pub(super) fn around_every_tool(&self, toolbox: &Toolbox<'p>) -> Option<Judged<'p>> {
        let is_made_for_each = |node: Node<'p>| {
            let takes_a_tool = |it: Node<'p>| {
                it.is(Kind::Function)
                    && it.params().next().is_some()
                    && it != node
                    && (self.is_mapped(it) || registers(it, node))
            };
            node.ancestors().any(|it| it.is(Kind::Each) || takes_a_tool(it))
        };
        let acting: Vec<&Tool> = toolbox.tools.iter().filter(|it| it.deed.stakes > Stakes::Reversible).collect();
        let one = |nodes: Option<Vec<Node<'p>>>| {
            nodes.filter(|all| all.iter().all(|it| *it == all[0]))?.first().copied().filter(|&it| is_made_for_each(it))
        };
        if let Some(option) = one(acting.iter().map(|it| it.opts_in).collect()) {
            return asks_by_default(option.value()?).then(|| {
                Judged::of(Gate::Sound(self.code.hop(option, "asks about every tool that is not marked as reading")))
            });
        }
        if let Some(judged) = self.in_their_base_class(&acting, toolbox) {
            return Some(judged);
        }
        let wrapper =
            one(acting.iter().map(|it| it.bodies.iter().copied().find(|&it| is_made_for_each(it))).collect())?;
        let is_captured = |it: Node<'p>| {
            links(it)
                .last()
                .and_then(Node::variable)
                .is_some_and(|it| !wrapper.contains(it) && !it.owner().is(Kind::Module))
        };
        let inner = wrapper
            .all(Kind::Call)
            .rfind(|&it| is_captured(it) && (it.receiver().is_none() || words::INVOKES.within(it.verb())))?;
        let route = Route::new();
        let attempt = |conditions| {
            let mut trial = Trial::new(self.code, self.flow, conditions, Some(inner), &route);
            let tool = links(inner).last().and_then(Node::variable);
            let ended = trial.start_wrapper(wrapper, tool);
            trial.outcome.stopped.extend(ended.into_iter().map(|it| it.0.history));
            trial.outcome
        };
        Some(self.verdict(&attempt, toolbox))
    }

    /// Every tool inherits the method that it is called by, which goes on to the tool's own.
    fn in_their_base_class(&self, acting: &[&Tool<'p>], toolbox: &Toolbox<'p>) -> Option<Judged<'p>> {
        let first = acting.first()?;
        let is_inherited = |body: &Node<'p>| {
            acting.iter().all(|it| it.bodies.contains(body) && it.defined.is_some_and(|class| !class.contains(*body)))
        };
        let is_the_tools_own = |call: &Node<'p>| {
            call.receiver().is_some_and(|it| it.is(Kind::This))
                && first.bodies.iter().any(|it| it.name() == call.verb())
        };
        let mut inherited = first.bodies.iter().copied().filter(is_inherited);
        let (method, inner) = inherited.find_map(|it| Some((it, it.all(Kind::Call).find(is_the_tools_own)?)))?;
        let is_replaced = |tool: &&Tool<'p>| tool.bodies.iter().any(|&it| it != method && it.name() == method.name());
        let route = Route::new();
        let attempt = |conditions| {
            let mut trial = Trial::new(self.code, self.flow, conditions, Some(inner), &route);
            let ended = trial.start_wrapper(method, None);
            trial.outcome.stopped.extend(ended.into_iter().map(|it| it.0.history));
            trial.outcome
        };
        (!acting.iter().any(is_replaced)).then(|| self.verdict(&attempt, toolbox))
    }

    /// Whether a function is run for each element of a list.
    fn is_mapped(&self, function: Node<'p>) -> bool {
        let uses = self.code.link.uses(function, crate::link::Keys::NONE);
        uses.iter()
            .any(|it| it.call.verb() == "map" || it.call.ancestors().any(|up| up.is(Kind::Each) || up.verb() == "map"))
    }
}

/// `true`, `!tool.readOnly` or `name not in READ_ONLY`.
fn asks_by_default(value: Node) -> bool {
    let is_a_mark = |it: Node| {
        it.is(Kind::In)
            || matches!(it.verb(), "has" | "includes")
            || words::RISK_FLAG.within(it.name()) && !words::HINTS.is(it.name())
    };
    value.is(Kind::True) || value.is(Kind::Not) && value.value().is_some_and(is_a_mark)
}

impl<'p> Trial<'_, 'p> {
    /// Heeds the tool's wish to be asked about, and then runs its body.
    fn call_as_a_library(&mut self, tool: &Val<'p>, at: Node<'p>, path: Path<'p>) {
        let arguments = [("", Val::Part(Part::Data)), ("input", Val::Part(Part::Data))];
        let wishes = match set_fields(tool).into_iter().find(|it| words::OPTS_IN.is(it.0)).map(|it| it.1) {
            Some(Val::Closure(wish, env)) => self.run(wish, &arguments, path, env),
            wish => vec![(path, wish.unwrap_or(Val::flag(false)))],
        };
        let body = set_fields(tool).into_iter().find_map(|(key, value)| match value {
            _ if !key.is_empty() && !words::TOOL_BODIES.is(key) => None,
            Val::Closure(body, env) => Some((body, env)),
            Val::Unread(name, env) => {
                Some((*self.code.link.functions_in(&self.code.link.values(name, env)).first()?, env))
            }
            _ => None,
        });
        let ways: Vec<_> = wishes.into_iter().flat_map(|(path, wish)| self.truth(&wish, at, path)).collect();
        for (mut path, is_held) in ways {
            match body {
                _ if is_held => {
                    path.history.judged = path.history.judged.or(Some(at));
                    self.outcome.always_holds = true;
                    self.outcome.stopped.push(path.history);
                }
                Some((body, env)) => {
                    let results = self.run(body, &arguments, path, env);
                    let ended = self.end(results);
                    self.outcome.stopped.extend(ended.into_iter().map(|it| it.0.history));
                }
                None => self.outcome.ran.push(path.history),
            }
        }
    }
}

/// The fields of a tool, at any depth, that nothing spread in later may replace.
fn set_fields<'p>(tool: &Val<'p>) -> Vec<(&'p str, Val<'p>)> {
    let Val::Record(fields) = tool else { return vec![("", tool.clone())] };
    let set = fields.iter().rev().take_while(|it| it.0 != SPREAD);
    set.flat_map(|it| if matches!(it.1, Val::Record(_)) { set_fields(&it.1) } else { vec![it.clone()] }).collect()
}

/// Whether a function puts a wrapper of its own making into a registry, so that no tool gets there without it.
fn registers(function: Node, wrapper: Node) -> bool {
    let stored = function.walk_own().filter_map(|it| match it.kind() {
        Kind::Assign => it.value().filter(|_| it.target().is_some_and(|it| it.is(Kind::Index))),
        _ => it.arguments().last().filter(|_| words::ADDS.is(it.verb())),
    });
    stored.into_iter().any(|it| it == wrapper || it.is(Kind::Name) && it.name() == wrapper.name())
}
