//! Follows a marked value forwards, one step at a time: through variables, fields, containers, calls and returns.

use program::{Kind, Node};

use super::graph::{Context, Graph, State};
use super::mark::{Mark, Part};
use super::{Choice, sinks};
use crate::agents::code::Code;
use crate::agents::graphs;
use crate::agents::syntax::{chain, is_capitalised, is_statement, parameter_for};
use crate::facts::Effect;
use crate::link::{Env, Keys, Role, Use, Value, holder_of, is_constructor};
use crate::words;

/// With more callers than this, a function that returns a reply is still followed, but one of its fields is not.
const MAX_READS_OF_A_FIELD: usize = 60;

pub(super) struct Step<'a, 'p> {
    pub(super) code: &'a Code<'p>,
    pub(super) graph: &'a mut Graph<'p>,
    /// The state that is being followed.
    pub(super) from: usize,
    pub(super) context: Context,
}

impl<'p> Step<'_, 'p> {
    /// `node` evaluates to a value with this mark.
    fn mark(&mut self, node: Node<'p>, mark: Option<Mark<'p>>) {
        mark.into_iter().for_each(|mark| self.graph.add(State { node, mark, context: self.context }, self.from));
    }

    fn in_context(&mut self, context: Context, work: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.context, context);
        work(self);
        self.context = outer;
    }

    pub(super) fn follow(&mut self, node: Node<'p>, mark: Mark<'p>) {
        let Some(parent) = node.parent() else { return };
        if let Some((site, choice)) = sinks::decided_by(self.code, node, mark) {
            self.graph.note_sink(site, choice, self.from);
            if choice == Choice::Lookup {
                return;
            }
        }
        let same = Some(mark);
        match parent.kind() {
            Kind::Call if node.called().is_some() => {
                self.mark(parent, same.filter(|it| it.bare().is_some_and(|it| !it.is_a_tool())))
            }
            Kind::Call => self.passed(node, parent, mark),
            Kind::Member if parent.assigned().is_none() => self.member(parent, mark),
            Kind::Index if node.read_by().is_some() => self.mark(parent, same),
            Kind::Index if parent.assigned().is_none() => self.mark(parent, looked_up(mark)),
            Kind::Assign if parent.value() == Some(node) => {
                parent.target().into_iter().for_each(|target| self.store(target, same));
                self.mark(parent, same);
            }
            Kind::Each if parent.collection() == Some(node) => {
                parent.target().into_iter().for_each(|it| self.store(it, same))
            }
            Kind::Property => self.property(node, parent, mark),
            Kind::Spread if parent.parent().is_some_and(|it| it.is(Kind::Keywords)) => {
                self.passed(parent, parent.ancestors().nth(1).unwrap_or(parent), mark)
            }
            Kind::Spread if parent.passed_to().is_some() => self.mark(parent, same),
            Kind::Spread | Kind::Entry => parent.parent().into_iter().for_each(|whole| self.mark(whole, same)),
            Kind::List if let Some(pattern) = unpacked_into(node) => self.store(pattern, same),
            Kind::List if !is_history(node) => self.mark(parent, same),
            Kind::Or | Kind::And => self.mark(parent, same),
            Kind::If if parent.test() != Some(node) => self.mark(parent, same),
            // The element of a comprehension.
            Kind::Each | Kind::Scope
                if parent
                    .ancestors()
                    .find(|it| !matches!(it.kind(), Kind::Each | Kind::Scope | Kind::If))
                    .is_some_and(|it| matches!(it.kind(), Kind::List | Kind::Object)) =>
            {
                self.mark(parent, same)
            }
            Kind::Template => self.mark(parent, spliced(parent, mark)),
            Kind::Equals => self.compared(node, parent, mark),
            Kind::Return | Kind::Yield if mark.part != Part::Spliced => self.returned(parent.owner(), mark),
            _ => {}
        }
    }

    fn property(&mut self, value: Node<'p>, property: Node<'p>, mark: Mark<'p>) {
        let Some(holder) = property.parent() else { return };
        match holder.passed_to().filter(|_| holder.is(Kind::Keywords)) {
            Some(call) => self.passed(value, call, mark),
            None => self.mark(holder, mark.under(property.name())),
        }
    }

    fn member(&mut self, member: Node<'p>, mark: Mark<'p>) {
        let Some(call) = member.called() else { return self.mark(member, mark.read(member.name())) };
        let verb = member.name();
        let is_built_in =
            mark.bare().is_some_and(|it| it.is_a_tool() || it < Part::Data) || words::BUILT_IN_METHODS.is(verb);
        let callees = if is_built_in { Default::default() } else { self.code.link.callees(call) };
        for &method in callees.iter().filter(|_| !matches!(mark.bare(), Some(Part::Text | Part::Name | Part::Reply))) {
            let context = self.enter(call, method, method, mark);
            self.in_context(context, |step| method.all(Kind::This).for_each(|this| step.mark(this, Some(mark))));
        }
        // `text.replace(pattern, (whole, group) => …)`
        let groups = call
            .children_of(Kind::Function)
            .filter(|_| verb.starts_with("replace"))
            .flat_map(Node::params)
            .filter_map(Node::target);
        groups.for_each(|group| self.store(group, Some(Mark { part: mark.part.parsed(), ..mark })));
        for callback in
            call.arguments().filter(|it| it.is(Kind::Function) && !mark.part.is_a_tool() || words::ITERATES.is(verb))
        {
            for function in self.code.link.functions_in(&self.code.link.values(callback, Env::TYPES)) {
                let Some(pattern) = function.params().next().and_then(Node::target) else { continue };
                let context =
                    if function == callback { self.context } else { self.enter(call, function, pattern, mark) };
                self.in_context(context, |step| step.store(pattern, Some(mark)));
            }
        }
        match call.argument(0).filter(|key| key.is(Kind::Text) && matches!(verb, "get" | "pop")) {
            Some(key) => self.mark(call, mark.read(key.name())),
            None if mark.bare() == Some(Part::Name) && verb.eq_ignore_ascii_case("startswith") => {
                self.mark(call, Some(Mark::whole(Part::NameTest)))
            }
            None if matches!(
                verb,
                "map" | "flatMap" | "then" | "some" | "every" | "includes" | "startsWith" | "startswith"
            ) => {}
            None if mark.keys.outermost() == verb => self.mark(member, mark.read(verb)),
            None if mark.bare() == Some(Part::Reply) && words::TIDIES_TEXT.is(verb) && verb != "toString" => {
                self.mark(call, Some(Mark::whole(Part::Text)))
            }
            None if words::PARSES.is(verb) => self.mark(call, Some(Mark { part: mark.part.parsed(), ..mark })),
            None if mark.bare() == Some(Part::Reply) && words::CALL_FIELDS.is(verb) => {
                self.mark(member, mark.read(verb))
            }
            None if callees.is_empty() || mark.part.is_a_tool() => self.mark(call, Some(mark)),
            None => {}
        }
    }

    fn passed(&mut self, argument: Node<'p>, call: Node<'p>, mark: Mark<'p>) {
        if mark.part == Part::NameTest || self.graph.is_dispatch(call) || self.code.is_a_log(call) {
            return;
        }
        let callees = self.code.link.callees(call);
        for &function in callees.iter() {
            let mut patterns: Vec<_> =
                parameter_for(function, argument).map(|it| (it, Some(mark))).into_iter().collect();
            if argument.is(Kind::Spread) {
                patterns = function.params().filter_map(Node::target).map(|it| (it, mark.read(it.name()))).collect();
            }
            for (pattern, mark) in patterns.into_iter().filter_map(|(pattern, mark)| Some((pattern, mark?))) {
                let key = argument.under(Kind::Property).filter(|_| pattern.is(Kind::RestKeywords));
                let Some(mark) = key.map_or(Some(mark), |key| mark.under(key.name())) else { continue };
                let context = self.enter(call, function, pattern, mark);
                self.in_context(context, |step| step.store(pattern, Some(mark)));
            }
        }
        if callees.is_empty() {
            self.passed_out(argument, call, mark);
        }
    }

    /// An argument to a library, to a record's constructor, or to something that could not be resolved.
    fn passed_out(&mut self, argument: Node<'p>, call: Node<'p>, mark: Mark<'p>) {
        let (verb, is_first) = (call.verb(), call.argument(0) == Some(argument));
        let key = argument.under(Kind::Property).map(Node::name).or_else(|| self.field_of_record(call, argument));
        let attribute = call.argument(1).filter(|it| verb == "getattr" && it.is(Kind::Text));
        match (call.receiver(), key) {
            _ if verb == "getattr" && is_first => {
                self.mark(call, attribute.map_or(Some(mark), |it| mark.read(it.name())))
            }
            _ if verb == "getattr" || matches!(verb, "get" | "pop") && is_first => self.mark(call, looked_up(mark)),
            (_, Some(key)) if is_capitalised(verb) || matches!(verb, "dict" | "replace" | "") => {
                self.mark(call, mark.under(key))
            }
            (Some(holder), _)
                if words::ADDS.is(verb) && !is_history(argument) && !(verb.starts_with("set") && is_first) =>
            {
                self.store(holder, Some(mark));
                self.queued(call, holder, mark);
            }
            _ if words::PARSES.is(verb) || words::PARSES.starts(verb) => {
                self.mark(call, Some(Mark { part: mark.part.parsed(), ..mark }))
            }
            _ if matches!(verb, "urlopen" | "send") && mark.bare() == Some(Part::Reply) && is_first => {
                self.mark(call, Some(mark))
            }
            _ if (words::PASSES_ON | words::KEEPS_ARGUMENTS).is(verb)
                && call.children_of(Kind::Function).next().is_none()
                || is_capitalised(verb) =>
            {
                self.mark(call, Some(mark))
            }
            _ if words::PRODUCES.is(verb) && call.all(Kind::Function).next().is_none() => self.emitted(call, mark),
            _ if matches!(mark.bare(), Some(Part::Name | Part::Tool)) && words::FINDS.starts(verb) => {
                self.mark(call, looked_up(mark))
            }
            // What a function makes of the model's words is still the model's, unless it only looks at them.
            (_, None) if matches!(mark.bare(), Some(Part::Reply | Part::Text | Part::Data)) && self.reshapes(call) => {
                self.mark(call, Some(mark))
            }
            _ => self.passed_through(argument, call, mark),
        }
        // `resolve(value)` is what the promise gives.
        let param = call.callee().and_then(Node::variable).and_then(|it| it.under(Kind::Param));
        let promise = param.and_then(|it| it.owner().passed_to()).filter(|it| it.verb() == "Promise");
        promise.into_iter().for_each(|promise| self.mark(promise, Some(mark)));
    }

    /// Whether a call is of a library's function that only computes, or of a function that is not known at all.
    fn reshapes(&self, call: Node<'p>) -> bool {
        let is_a_function = call.receiver().is_none_or(|it| words::TEXT_MODULES.is(it.name()));
        is_a_function
            && !is_statement(call)
            && !words::INSPECTS.is(call.verb())
            && call.children_of(Kind::Function).next().is_none()
            && matches!(self.code.effect_of(call, Env::TYPES), Effect::Reads | Effect::Unknown)
    }

    /// The field of a class with no constructor that a positional argument fills.
    fn field_of_record(&self, call: Node<'p>, argument: Node<'p>) -> Option<&'p str> {
        let class = self.code.link.values(call.callee()?, Env::TYPES).iter().find_map(|it| it.literal(Kind::Class))?;
        if class.bases().any(|it| it.name().ends_with("Enum")) {
            return None;
        }
        let mut fields =
            class.children_of(Kind::Property).filter(|it| it.value().is_none_or(|it| !it.is(Kind::Function)));
        fields.nth(call.arguments().position(|it| it == argument)?).map(Node::name)
    }

    /// `asyncio.to_thread(run, call)`, `step.run(id, work, input)`
    fn passed_through(&mut self, argument: Node<'p>, call: Node<'p>, mark: Mark<'p>) {
        let mut arguments = call.arguments();
        let may_be_one = |it: &Node| it.is(Kind::Function) || words::CALLS_ITS_ARGUMENT.is(call.verb());
        let functions = arguments
            .by_ref()
            .filter(may_be_one)
            .map(|it| self.code.link.functions_in(&self.code.link.values(it, Env::TYPES)))
            .find(|it| !it.is_empty());
        let position = arguments.position(|it| it == argument);
        for function in functions.unwrap_or_default() {
            let Some(pattern) = position.and_then(|it| function.params().nth(it)?.target()) else { continue };
            let context = self.enter(call, function, pattern, mark);
            self.in_context(context, |step| step.store(pattern, Some(mark)));
        }
    }

    /// What is put on a library's queue reaches whatever takes from it.
    fn queued(&mut self, put: Node<'p>, queue: Node<'p>, mark: Mark<'p>) {
        if !put.verb().starts_with("put") {
            return;
        }
        let made = self.code.externals(queue).into_iter().filter_map(|it| it.call);
        let uses: Vec<_> = made.flat_map(|(made, _)| self.code.link.uses(made, Keys::INSIDE).to_vec()).collect();
        for take in uses.into_iter().map(|it| it.call).filter(|it| words::TAKES_FROM_QUEUE.is(it.verb())) {
            self.in_context(Context::NONE, |step| step.mark(take, Some(mark)));
        }
    }

    /// An event reaches the listeners for its name.
    fn emitted(&mut self, call: Node<'p>, mark: Mark<'p>) {
        let Some(event) = call.argument(0).filter(|it| it.is(Kind::Text) && mark.part != Part::Reply) else { return };
        let is_near = |file| self.code.sources.are_near(file, call.file());
        let listeners = self.code.link.quotations(event.name(), is_near).into_iter().filter_map(Node::passed_to);
        for handler in
            listeners.filter(|it| matches!(it.verb(), "on" | "once" | "subscribe")).filter_map(|it| it.argument(1))
        {
            let functions = self.code.link.functions_in(&self.code.link.values(handler, Env::TYPES));
            for pattern in functions.into_iter().flat_map(Node::params).filter_map(Node::target) {
                self.in_context(Context::NONE, |step| step.store(pattern, Some(mark)));
            }
        }
    }

    /// In `tool.name == call.name`, `tool` is the one that was asked for.
    fn compared(&mut self, side: Node<'p>, test: Node<'p>, mark: Mark<'p>) {
        let (Some(picked), Some((left, right))) = (looked_up(mark), test.sides()) else { return };
        let other = if left == side { right } else { left };
        if mark.part == Part::Name && sinks::word_in(self.code, other).is_some() {
            return self.mark(test, Some(Mark::whole(Part::NameTest)));
        }
        let names_a_tool = chain(other).take(2).any(|it| it.trim_matches('_').to_lowercase().ends_with("name"));
        let variable = other
            .walk()
            .find(|it| it.is(Kind::Name))
            .and_then(Node::variable)
            .filter(|_| names_a_tool && !other.is(Kind::Name));
        let Some(binder) = variable
            .and_then(|it| it.ancestors().find(|up| matches!(up.kind(), Kind::Each | Kind::Param | Kind::Assign)))
        else {
            return;
        };
        match binder.kind() {
            Kind::Each => variable.into_iter().for_each(|it| self.store(it, Some(picked))),
            Kind::Param => binder.owner().passed_to().into_iter().for_each(|search| self.mark(search, Some(picked))),
            _ => {}
        }
    }

    fn enter(&mut self, call: Node<'p>, function: Node<'p>, way_in: Node<'p>, mark: Mark<'p>) -> Context {
        let (context, results) = self.graph.enter(function, way_in, mark, call, self.context);
        results.into_iter().for_each(|result| self.mark(call, Some(result)));
        context
    }

    fn returned(&mut self, function: Node<'p>, mark: Mark<'p>) {
        // What a node of a graph returns becomes the state that the others are given.
        if mark.part == Part::Data
            && mark.bare().is_none()
            && let Some(graph) = graphs::of_node(self.code, function)
        {
            for state in graphs::functions(self.code, graph).into_iter().filter_map(|it| it.params().next()?.target()) {
                self.in_context(Context::NONE, |step| step.store(state, Some(mark)));
            }
        }
        if self.graph.function_of(self.context) == Some(function) {
            for (call, context) in self.graph.leave(self.context, mark) {
                self.in_context(context, |step| step.mark(call, Some(mark)));
            }
        } else if let Some(call) = function.passed_to() {
            // What a callback gives is most often what the call that takes it gives.
            self.mark(call, Some(mark).filter(|_| !matches!(call.verb(), "filter" | "find" | "some" | "every")));
        } else if function.is(Kind::Function) {
            let is_nested = self.graph.function_of(self.context).is_some_and(|outer| outer.contains(function));
            let context = if is_nested { self.context } else { Context::NONE };
            let is_a_call = |it: &&Use| {
                it.keys == Keys::NONE && (it.role == Role::Called || words::CALLS_ITS_ARGUMENT.is(it.call.verb()))
            };
            let calls: Vec<_> =
                self.code.link.uses(function, Keys::NONE).iter().filter(is_a_call).map(|it| it.call).collect();
            self.in_context(context, |step| calls.into_iter().for_each(|call| step.mark(call, Some(mark))));
        }
    }

    /// Follows a value that is stored in a pattern, variable, field or collection.
    pub(super) fn store(&mut self, target: Node<'p>, mark: Option<Mark<'p>>) {
        let Some(mark) = mark else { return };
        match target.kind() {
            Kind::Bind | Kind::Name => {
                let Some(variable) = target.variable() else { return };
                let is_global = variable.scope().is(Kind::Module) && !target.owner().is(Kind::Module);
                let references = self.code.link.references(variable);
                let reads = references.iter().filter(|it| it.assigned().is_none());
                let context = if is_global { Context::NONE } else { self.context };
                self.in_context(context, |step| reads.for_each(|&read| step.mark(read, Some(mark))));
            }
            Kind::Unpack => target.children().for_each(|part| self.store(part, Some(mark))),
            Kind::Pick if !target.name().is_empty() => {
                target.target().into_iter().for_each(|it| self.store(it, mark.read(target.name())))
            }
            Kind::Pick | Kind::Rest | Kind::RestKeywords => {
                target.target().into_iter().for_each(|it| self.store(it, Some(mark)))
            }
            // Text that is filed under keys has been taken apart.
            Kind::Index => {
                let part = if mark.bare() == Some(Part::Text) { Part::Data } else { mark.part };
                target.object().into_iter().for_each(|it| self.store(it, Some(Mark { part, ..mark })))
            }
            Kind::Member => self.store_field(target, mark),
            _ => {}
        }
    }

    fn store_field(&mut self, field: Node<'p>, mark: Mark<'p>) {
        let Some(object) = field.object() else { return };
        if !object.is(Kind::This) {
            return self.store(object, mark.under(field.name()));
        }
        if is_constructor(field.owner()) && holder_of(field.owner()).is_some() {
            return mark.under(field.name()).into_iter().for_each(|it| self.returned(field.owner(), it));
        }
        for value in self.code.link.values(object, Env::TYPES).iter() {
            let Value::Instance(class, _) = *value else { continue };
            let reads = self.code.link.accesses(class, field.name());
            for &(read, _) in reads.iter().filter(|(_, is_typed)| *is_typed).take(MAX_READS_OF_A_FIELD) {
                self.in_context(Context::NONE, |step| match read.target() {
                    Some(pattern) => step.store(pattern, Some(mark)),
                    None => step.mark(read, Some(mark)),
                });
            }
        }
    }
}

/// `a` for `x` in `a, b = x, y`.
fn unpacked_into(element: Node<'_>) -> Option<Node<'_>> {
    let list = element.parent()?;
    let pattern = list.under(Kind::Assign)?.target().filter(|it| it.is(Kind::Unpack))?;
    pattern.children().nth(list.children().position(|it| it == element)?)
}

/// What is found under a key with this mark.
fn looked_up(key: Mark) -> Option<Mark> {
    match key.bare()? {
        Part::Name | Part::Tool => Some(Mark::whole(Part::Tool)),
        Part::Data | Part::Text => Some(Mark::whole(Part::Picked)),
        _ => None,
    }
}

/// `tool_${name}` is still a name, and a sentence with a name in it is not.
fn spliced<'p>(template: Node<'p>, mark: Mark<'p>) -> Option<Mark<'p>> {
    let is_prose = template.children_of(Kind::Text).any(|it| it.name().contains(' '));
    match mark.bare() {
        Some(Part::Name) if is_prose => None,
        Some(Part::Data | Part::Reply | Part::Text) if is_prose => Some(Mark::whole(Part::Spliced)),
        Some(Part::Call | Part::Tool | Part::Picked) if is_prose => None,
        _ => Some(mark),
    }
}

/// A message that is added to the conversation goes back to the model.
fn is_history(message: Node) -> bool {
    message.field("role").is_some()
}
