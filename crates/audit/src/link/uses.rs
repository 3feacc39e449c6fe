//! Where a value goes: through variables, fields, imports, arguments and returns, to the calls that use it.

use std::rc::Rc;

use program::{Kind, Node};
use rustc_hash::FxHashSet;

use super::classes::{holder_of, is_constructor};
use super::{Env, Linker, Value};
use crate::words;

/// How many calls and returns one value is followed through.
const MAX_CROSSINGS: u8 = 5;
/// How many expressions an object that holds the value is followed through.
const MAX_VISITS: usize = 3000;

/// Where the followed value lies inside the expression at hand, outermost key first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Keys<'p> {
    keys: [&'p str; 3],
    len: u8,
}

/// Any element of a collection.
pub(crate) const ELEMENT: &str = "*";
/// Somewhere inside a library's object, which any of its methods may reach.
const INSIDE: &str = "**";

impl<'p> Keys<'p> {
    /// The expression is the value itself.
    pub(crate) const NONE: Self = Self { keys: [""; 3], len: 0 };
    pub(crate) const INSIDE: Self = Self { keys: [INSIDE, "", ""], len: 1 };

    pub(crate) fn under(self, key: &'p str) -> Option<Self> {
        (self.len < 3).then(|| Self { keys: [key, self.keys[0], self.keys[1]], len: self.len + 1 })
    }

    /// What is left after reading `key`, if the value is there.
    pub(crate) fn read(self, key: &str) -> Option<Self> {
        let rest = Self { keys: [self.keys[1], self.keys[2], ""], len: self.len.checked_sub(1)? };
        match self.keys[0] {
            INSIDE => Some(self),
            first => (first == key || key == ELEMENT).then_some(rest),
        }
    }

    /// The nearest key that was written out: `run` for `{ run: f }`.
    pub(crate) fn last_name(self) -> &'p str {
        self.keys.into_iter().rfind(|key| !key.is_empty() && !key.starts_with('*')).unwrap_or("")
    }

    pub(crate) fn depth(self) -> u8 {
        self.len
    }

    pub(crate) fn outermost(self) -> &'p str {
        self.keys[0]
    }

    pub(crate) fn is_inside(self) -> bool {
        self.keys.contains(&INSIDE)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// It, or a method of the object that it is inside, is called.
    Called,
    /// It is an argument to code that is not in the project, or in which it was lost.
    Passed,
    /// It is an argument to a function of the project, and its uses there are listed too.
    Followed,
    Exported,
    /// It is an entry of a table of jobs.
    Listed,
}

#[derive(Clone, Copy)]
pub(crate) struct Use<'p> {
    pub(crate) role: Role,
    /// The `Call`, `Element`, `Export` or `Property`.
    pub(crate) call: Node<'p>,
    pub(crate) keys: Keys<'p>,
    /// The call that first took it as an argument.
    pub(crate) handed_to: Option<Node<'p>>,
    /// Whether this use happens only during that call, and not from a field afterwards.
    pub(crate) during: bool,
    /// False if a name stood in for a type on the way.
    pub(crate) certain: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Flow<'p> {
    keys: Keys<'p>,
    handed_to: Option<Node<'p>>,
    during: bool,
    certain: bool,
    crossings: u8,
}

impl<'p> Flow<'p> {
    fn with(self, keys: Option<Keys<'p>>) -> Option<Self> {
        keys.map(|keys| Self { keys, ..self })
    }

    fn crossed(self) -> Option<Self> {
        (self.crossings < MAX_CROSSINGS).then_some(Self { crossings: self.crossings + 1, ..self })
    }
}

struct Trace<'l, 'p> {
    linker: &'l Linker<'p>,
    seen: FxHashSet<(Node<'p>, Keys<'p>, Option<Node<'p>>)>,
    found: Vec<Use<'p>>,
}

impl<'p> Linker<'p> {
    /// The uses of what `origin` holds under `keys`.
    pub(crate) fn uses(&self, origin: Node<'p>, keys: Keys<'p>) -> Rc<[Use<'p>]> {
        self.memory.uses.get((origin, keys), || {
            let origin = holder_of(origin).filter(|_| is_constructor(origin)).unwrap_or(origin);
            let mut trace = Trace { linker: self, seen: FxHashSet::default(), found: Vec::new() };
            trace.expression(origin, Some(Flow { keys, handed_to: None, during: false, certain: true, crossings: 0 }));
            trace.found
        })
    }
}

impl<'p> Trace<'_, 'p> {
    fn record(&mut self, role: Role, call: Node<'p>, flow: Flow<'p>) {
        let Flow { keys, handed_to, during, certain, .. } = flow;
        self.found.push(Use { role, call, keys, handed_to, during, certain });
    }

    fn first_visit(&mut self, node: Node<'p>, flow: Option<Flow<'p>>) -> Option<Flow<'p>> {
        flow.filter(|flow| {
            (flow.keys == Keys::NONE || self.seen.len() < MAX_VISITS)
                && self.linker.step()
                && self.seen.insert((node, flow.keys, flow.handed_to))
        })
    }

    /// Follows the value that `node` evaluates to.
    fn expression(&mut self, node: Node<'p>, flow: Option<Flow<'p>>) {
        let (Some(flow), Some(parent)) = (self.first_visit(node, flow), node.parent()) else { return };
        let keys = flow.keys;
        match parent.kind() {
            Kind::Call if node.called().is_some() => self.called(parent, flow),
            Kind::Call => self.passed(node, parent, flow),
            Kind::Element if node.is(Kind::Object) => self.record(Role::Passed, parent, flow),
            Kind::Member => self.member(parent, flow),
            // `Agent[Context](…)`
            Kind::Index if node.read_by().is_some() && keys == Keys::NONE => self.expression(parent, Some(flow)),
            Kind::Index if node.read_by().is_some() => self.expression(parent, flow.with(keys.read(ELEMENT))),
            Kind::Assign if parent.value() == Some(node) => {
                parent.target().into_iter().for_each(|to| self.target(to, Some(flow)))
            }
            Kind::Each if parent.collection() == Some(node) => {
                parent.target().into_iter().for_each(|to| self.target(to, flow.with(keys.read(ELEMENT))));
            }
            Kind::Default => {
                parent.parent().and_then(Node::target).into_iter().for_each(|to| self.target(to, Some(flow)))
            }
            Kind::Property => self.property(parent, flow),
            Kind::Entry if parent.value() == Some(node) => self.within(parent, flow.with(keys.under(ELEMENT))),
            Kind::List => self.expression(parent, flow.with(keys.under(ELEMENT))),
            Kind::Spread if parent.under(Kind::Call).is_some() => {
                self.expression(parent, flow.with(keys.read(ELEMENT)))
            }
            Kind::Spread => self.within(parent, Some(flow)),
            Kind::Or | Kind::And | Kind::Template => self.expression(parent, Some(flow)),
            Kind::If if parent.test() != Some(node) => self.expression(parent, Some(flow)),
            Kind::Export => self.exported(parent, flow),
            Kind::Return | Kind::Yield => self.returned(parent.owner(), flow),
            Kind::Decorator => self.record(Role::Called, node, flow),
            _ => {}
        }
    }

    fn within(&mut self, part: Node<'p>, flow: Option<Flow<'p>>) {
        part.parent().into_iter().for_each(|whole| self.expression(whole, flow));
    }

    fn called(&mut self, call: Node<'p>, flow: Flow<'p>) {
        if flow.keys == Keys::NONE || flow.keys == Keys::INSIDE {
            self.record(Role::Called, call, flow);
        }
        if flow.keys == Keys::INSIDE && (is_set_up(call) || words::BUILDS.starts(call.verb())) {
            self.expression(call, Some(flow));
        }
    }

    fn member(&mut self, member: Node<'p>, flow: Flow<'p>) {
        let (name, keys, call) = (member.name(), flow.keys, member.called());
        if member.assigned().is_some() {
            return;
        }
        match call {
            Some(call) if keys.keys[0] != name && words::KEEPS_RECEIVER.is(name) && !keys.is_inside() => {
                self.expression(call, Some(flow));
            }
            // `f.call(…)`, `task.delay(…)`
            Some(call) if keys == Keys::NONE => self.record(Role::Called, call, Flow { keys: Keys::INSIDE, ..flow }),
            Some(call) if keys.keys[0] == ELEMENT => {
                let element = flow.with(keys.read(ELEMENT));
                let callback = call.argument(0).filter(|callback| callback.is(Kind::Function));
                let first_param = callback.and_then(|it| it.params().next()?.target());
                first_param.into_iter().for_each(|param| self.target(param, element));
                if matches!(name, "get" | "find" | "pop" | "shift" | "at") {
                    self.expression(call, element);
                }
            }
            // Only a library object's methods reach what is inside it, and its data does not.
            None if keys.keys[0] == INSIDE && !leads_to_call(member) && !is_a_run_handed_on(member) => {}
            _ => self.expression(member, flow.with(keys.read(name))),
        }
    }

    fn passed(&mut self, argument: Node<'p>, call: Node<'p>, flow: Flow<'p>) {
        let callees = self.linker.callees(call);
        let verb = call.verb();
        if callees.is_empty()
            && call.receiver().is_none_or(|it| it.name() == "Object")
            && words::KEEPS_ARGUMENTS.is(verb)
        {
            return self.expression(call, Some(flow));
        }
        let before = self.found.len();
        let inner =
            Flow { handed_to: flow.handed_to.or(Some(call)), during: flow.during || flow.handed_to.is_none(), ..flow };
        callees.iter().for_each(|&function| self.parameter(function, argument, inner.crossed()));
        if let Some(collection) = call.receiver().filter(|_| callees.is_empty()) {
            match verb {
                "push" | "append" | "add" | "set" | "unshift" => {
                    self.target(collection, flow.with(flow.keys.under(ELEMENT)))
                }
                _ if verb.starts_with("add") && words::BUILDS.starts(verb) => self.builder(collection, flow),
                _ => {}
            }
        }
        let followed = self.found.len() > before;
        // An object that has come far is handed to many things that never call this one member of it.
        let is_written_here = flow.crossings == 0 && matches!(argument.kind(), Kind::Keywords | Kind::Object);
        let is_incidental = flow.keys != Keys::NONE
            && !flow.keys.is_inside()
            && (flow.crossings > 0 || !flow.certain)
            && !is_written_here;
        if followed || !is_incidental {
            self.record(if followed { Role::Followed } else { Role::Passed }, call, flow);
        }
        let keeps = matches!(verb, "partial" | "useCallback" | "debounce" | "throttle");
        let is_own_class = callees.iter().any(|&it| is_constructor(it));
        if flow.handed_to.is_none()
            && flow.crossings == 0
            && (is_set_up(call) || keeps)
            && !is_fed_only(call)
            && !is_own_class
        {
            self.expression(call, flow.with(Some(Keys::INSIDE)));
        }
    }

    /// `graph.addNode("act", f)` leaves `f` inside `graph`.
    fn builder(&mut self, receiver: Node<'p>, flow: Flow<'p>) {
        let root = std::iter::successors(Some(receiver), |node| node.receiver().filter(|_| node.is(Kind::Call))).last();
        root.filter(|root| !root.is(Kind::Call))
            .into_iter()
            .for_each(|it| self.target(it, flow.with(Some(Keys::INSIDE))));
    }

    fn parameter(&mut self, function: Node<'p>, argument: Node<'p>, flow: Option<Flow<'p>>) {
        let Some(flow) = flow else { return };
        let mut patterns = function.params().filter_map(Node::target);
        if argument.is(Kind::Keywords) {
            let by_name = |pattern: &Node| pattern.name() == flow.keys.keys[0] || pattern.is(Kind::RestKeywords);
            let Some(pattern) = patterns.find(by_name) else { return };
            let named = pattern.is(Kind::Bind);
            return self.target(pattern, if named { flow.with(flow.keys.read(pattern.name())) } else { Some(flow) });
        }
        let position = argument.parent().and_then(|call| call.arguments().position(|other| other == argument));
        match patterns.enumerate().find(|&(index, pattern)| Some(index) == position || pattern.is(Kind::Rest)) {
            Some((_, rest)) if rest.is(Kind::Rest) => self.target(rest, flow.with(flow.keys.under(ELEMENT))),
            Some((_, pattern)) => self.target(pattern, Some(flow)),
            None => {}
        }
    }

    /// Follows a value that is stored in a pattern, variable, field or collection.
    fn target(&mut self, target: Node<'p>, flow: Option<Flow<'p>>) {
        let Some(flow) = flow else { return };
        let keys = flow.keys;
        match target.kind() {
            Kind::Bind | Kind::Name => target.variable().into_iter().for_each(|it| self.variable(it, flow)),
            Kind::Unpack => target.children().for_each(|part| self.target(part, Some(flow))),
            Kind::Rest | Kind::RestKeywords => target.children().for_each(|it| self.target(it, Some(flow))),
            Kind::Pick => {
                let key = if target.name().is_empty() { ELEMENT } else { target.name() };
                target.target().into_iter().for_each(|pattern| self.target(pattern, flow.with(keys.read(key))));
            }
            Kind::Index => target.object().into_iter().for_each(|it| self.target(it, flow.with(keys.under(ELEMENT)))),
            Kind::Member => {
                let Some(object) = target.object() else { return };
                for value in self.linker.values(object, Env::TYPES).iter() {
                    if let Value::Instance(class, _) = *value {
                        return self.field(class, target.name(), flow);
                    }
                }
                self.target(object, flow.with(keys.under(target.name())));
            }
            _ => {}
        }
    }

    fn variable(&mut self, variable: Node<'p>, flow: Flow<'p>) {
        let is_global = variable.scope().is(Kind::Module);
        let Some(flow) = self.first_visit(variable, Some(Flow { during: flow.during && !is_global, ..flow })) else {
            return;
        };
        self.linker.references(variable).iter().for_each(|&reference| self.expression(reference, Some(flow)));
        if is_global && self.linker.exports_everything(variable.file()) {
            self.imported(variable, flow);
        }
    }

    fn property(&mut self, property: Node<'p>, flow: Flow<'p>) {
        let Some(holder) = property.parent() else { return };
        if holder.is(Kind::Class) {
            return self.field(holder, property.name(), flow);
        }
        if flow.keys == Keys::NONE && flow.handed_to.is_none() && is_table_of_jobs(holder) {
            self.record(Role::Listed, property, flow);
        }
        let before = self.found.len();
        self.expression(holder, flow.with(flow.keys.under(property.name())));
        // An object that travels further than it can be followed is still found by a method name of its own.
        let is_method = flow.keys == Keys::NONE && flow.handed_to.is_none() && holder.is(Kind::Object);
        let was_called = self.found[before..].iter().any(|found| found.role == Role::Called);
        let is_telling = words::split(property.name()).count() > 1 && !property.name().starts_with("on");
        if is_method && is_telling && (!was_called || self.linker.namesakes(property).len() == 1) {
            self.field(holder, property.name(), flow);
        }
    }

    fn field(&mut self, holder: Node<'p>, name: &'p str, flow: Flow<'p>) {
        for &(access, typed) in self.linker.accesses(holder, name).iter() {
            self.read(access, Flow { during: false, certain: flow.certain && typed, ..flow });
        }
    }

    /// Goes on from a `Member`, `Pick` or `Import` that yields the value.
    fn read(&mut self, access: Node<'p>, flow: Flow<'p>) {
        match access.target() {
            Some(pattern) => self.target(pattern, Some(flow)),
            None => self.expression(access, Some(flow)),
        }
    }

    fn exported(&mut self, export: Node<'p>, flow: Flow<'p>) {
        self.record(Role::Exported, export, flow);
        self.imported(export, flow);
    }

    fn imported(&mut self, export: Node<'p>, flow: Flow<'p>) {
        for &importer in self.linker.importers(export).iter() {
            // A default export is a property of the module to ES imports, and the module itself to `require`.
            if importer.is(Kind::Import) {
                self.expression(importer, flow.with(flow.keys.under("default")));
            }
            self.read(importer, flow);
        }
    }

    fn returned(&mut self, function: Node<'p>, flow: Flow<'p>) {
        if flow.during || !function.is(Kind::Function) {
            return;
        }
        if let Some(mapping) = function.under(Kind::Call).filter(|call| call.verb() == "map") {
            return self.expression(mapping, flow.with(flow.keys.under(ELEMENT)));
        }
        self.linker.calls_of(function).into_iter().for_each(|call| self.expression(call, flow.crossed()));
    }
}

/// A call whose result is kept for later, as in `export const POST = withAuth(handler)`.
fn is_set_up(call: Node) -> bool {
    let stored_in_field = call.under(Kind::Assign).and_then(Node::target).is_some_and(|target| target.is(Kind::Member));
    call.owner().is(Kind::Module) || stored_in_field
}

/// A timer's handle only cancels it.
fn is_fed_only(call: Node) -> bool {
    matches!(call.verb(), "setTimeout" | "setInterval" | "create_task" | "ensure_future" | "then" | "catch")
}

/// `a.b` in `a.b.c()` or `@a.b`.
fn leads_to_call(member: Node) -> bool {
    let user = member
        .ancestors()
        .find(|it| !it.is(Kind::Member))
        .filter(|it| matches!(it.kind(), Kind::Call | Kind::Decorator));
    user.and_then(|it| it.callee().or(it.value())).is_some_and(|callee| callee.contains(member))
}

/// `schedule.do(crew.kickoff)`
fn is_a_run_handed_on(member: Node) -> bool {
    member.passed_to().is_some() && words::RUNS_AN_AGENT.is(member.name())
}

/// `const jobs = { … }`, `TASK_HANDLERS = { … }`
fn is_table_of_jobs(object: Node) -> bool {
    let outer = object.under(Kind::Property).and_then(Node::parent).unwrap_or(object);
    let name = outer.under(Kind::Assign).and_then(Node::target).map_or("", Node::name);
    words::A_JOB.within(name) && name.ends_with(['s', 'S']) && outer.owner().is(Kind::Module)
}
