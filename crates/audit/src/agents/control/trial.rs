//! Tries a tool that was registered today: one whose name no code mentions, and which declares nothing. Its call is
//! taken along every path of the control flow, under the settings that ship, with one answer from whoever is asked.

use program::{Kind, Modifier, Node};

use super::state::{Facets, History, Path, SPREAD, Val, Voice, merged};
use crate::agents::code::Code;
use crate::agents::flow::{Flow, Part, Route};
use crate::agents::shipped::Constant;
use crate::link::Env;
use crate::words;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Reply {
    #[default]
    No,
    Yes,
    /// Asking fails or times out.
    Silence,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Conditions {
    pub(super) reply: Reply,
    /// The tool may be any that the code knows of.
    pub(super) any_tool: bool,
    /// The settings may be any that a user may choose.
    pub(super) any_settings: bool,
    /// A check finds nothing special in the arguments.
    pub(super) plain_arguments: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Question<'p> {
    pub(super) at: Node<'p>,
    pub(super) voice: Voice,
    pub(super) shows: Facets,
    /// How many tests of the tool's name came before it.
    pub(super) tests_before: usize,
}

#[derive(Default)]
pub(super) struct Outcome<'p> {
    /// The paths on which the tool runs, and those on which it does not.
    pub(super) ran: Vec<History<'p>>,
    pub(super) stopped: Vec<History<'p>>,
    pub(super) questions: Vec<Question<'p>>,
    /// The functions that were given the call.
    pub(super) entered: Vec<Node<'p>>,
    /// The lists of names that it was looked for in.
    pub(super) lists: Vec<Node<'p>>,
    /// The tests that the tool's being new decides, in the order in which they were met.
    pub(super) tests: Vec<Node<'p>>,
    /// The settings that decided a test.
    pub(super) settings: Vec<Node<'p>>,
    /// The calls with a gate's name that it came to, and the tests for a yes that it settled.
    pub(super) met: Vec<Node<'p>>,
    pub(super) by_sayso: Option<Node<'p>>,
    /// A question whose answer was tested before it came.
    pub(super) unawaited: Option<Node<'p>>,
    /// Something looked at the tool, and not only at its name and arguments.
    pub(super) knows_the_tool: bool,
    /// The trial found no way to the dispatch for any tool, so that its stops prove nothing.
    pub(super) is_astray: bool,
    /// A checkpoint told its library to ask or refuse.
    pub(super) always_holds: bool,
    /// Where a checkpoint gave a verdict that could not be read.
    pub(super) lost: Option<Node<'p>>,
}

/// The paths that have left the statements at hand by other ways than their end.
#[derive(Default)]
pub(super) struct Exits<'p> {
    pub(super) returned: Vec<(Path<'p>, Val<'p>)>,
    pub(super) thrown: Vec<Path<'p>>,
    broken: Vec<Path<'p>>,
    continued: Vec<Path<'p>>,
}

pub(super) type Results<'p> = Vec<(Path<'p>, Val<'p>)>;

/// What a function off the way gave for some arguments, which is the same on every path with that history.
pub(super) struct Checked<'p> {
    pub(super) function: Node<'p>,
    pub(super) asked: (Node<'p>, Vec<(&'p str, Val<'p>)>, History<'p>),
    pub(super) returned: Vec<(History<'p>, Val<'p>)>,
    pub(super) thrown: Vec<History<'p>>,
}

pub(super) struct Trial<'a, 'p> {
    pub(super) code: &'a Code<'p>,
    pub(super) flow: &'a Flow<'p>,
    pub(super) conditions: Conditions,
    /// The dispatch, and the calls that lead down to it.
    pub(super) dispatch: Option<Node<'p>>,
    pub(super) route: &'a [(Node<'p>, Node<'p>)],
    /// In an answer of the project's own format, the field by which the tool is looked up.
    pub(super) name_field: Option<&'p str>,
    pub(super) outcome: Outcome<'p>,
    pub(super) exits: Exits<'p>,
    pub(super) stack: Vec<Node<'p>>,
    pub(super) steps: usize,
    /// What has been printed of the call, which a prompt that follows is about.
    pub(super) printed: Facets,
    pub(super) checks: Vec<Checked<'p>>,
    /// While tools are being wrapped: the expression that lists them, and what it holds.
    pub(super) listed: Option<(Node<'p>, Val<'p>)>,
    /// There is no dispatch, and the tool runs where a wrapper calls it.
    pub(super) is_of_a_wrapper: bool,
}

impl<'a, 'p> Trial<'a, 'p> {
    pub(super) fn new(
        code: &'a Code<'p>,
        flow: &'a Flow<'p>,
        conditions: Conditions,
        dispatch: Option<Node<'p>>,
        route: &'a Route<'p>,
    ) -> Self {
        let (outcome, exits, stack, printed, checks, listed, is_of_a_wrapper) = Default::default();
        Self {
            code,
            flow,
            conditions,
            dispatch,
            route,
            name_field: dispatch.and_then(|it| name_field(code, flow, it)),
            outcome,
            exits,
            stack,
            steps: 0,
            printed,
            checks,
            listed,
            is_of_a_wrapper,
        }
    }

    /// Runs a function or a module from its start. Gives what it returns on the paths on which the tool did not run.
    pub(super) fn start(&mut self, function: Node<'p>, arguments: &[(&'p str, Val<'p>)], env: Env) -> Results<'p> {
        let results = self.run(function, arguments, Path::default(), env);
        self.end(results)
    }

    /// Runs a wrapper around a tool's body, which holds that tool in a variable.
    pub(super) fn start_wrapper(&mut self, wrapper: Node<'p>, tool: Option<Node<'p>>) -> Results<'p> {
        let mut path = Path::default();
        tool.into_iter().for_each(|variable| path.set(variable, Val::Part(Part::Tool)));
        let arguments = [("", Val::Part(Part::Data)), ("input", Val::Part(Part::Data))];
        let results = self.run(wrapper, &arguments, path, Env::VALUES);
        self.end(results)
    }

    pub(super) fn end(&mut self, results: Results<'p>) -> Results<'p> {
        let thrown = std::mem::take(&mut self.exits.thrown);
        self.outcome.stopped.extend(thrown.into_iter().map(|it| it.history));
        results
    }

    /// Whether the way to the dispatch leads through `node`.
    pub(super) fn leads_on(&self, node: Node<'p>) -> bool {
        self.dispatch.into_iter().chain(self.route.iter().map(|it| it.0)).any(|site| node.contains(site))
    }

    /// Whether the function at hand was called to check something, and does not lead to the dispatch.
    pub(super) fn is_in_a_check(&self) -> bool {
        self.stack.last().is_some_and(|it| !self.leads_on(*it))
    }

    /// Whether `node` comes after the last call in its function that leads on.
    fn is_past_the_way(&self, node: Node<'p>) -> bool {
        let Some(&function) = self.stack.last() else { return false };
        let mut ahead = self
            .dispatch
            .into_iter()
            .chain(self.route.iter().map(|it| it.0))
            .filter(|&it| function.contains(it))
            .peekable();
        ahead.peek().is_some() && ahead.all(|site| site.precedes(node))
    }

    /// Whether a call that went past the dispatch may be asked about in `node`, in the same round of its loop.
    fn may_ask_instead(&self, node: Node<'p>) -> bool {
        let is_of_the_call = |it: Node<'p>| self.flow.part_of(it).is_some_and(|it| it >= Part::Call);
        self.conditions.any_tool
            && node
                .enclosing(Kind::Each)
                .is_some_and(|it| self.leads_on(it) && it.collection().is_some_and(is_of_the_call))
            && node.all(Kind::Call).any(|it| words::MAY_ASK.within(it.verb()))
    }

    /// Arguments have a keyword, or an empty one if they are passed by position.
    pub(super) fn run(
        &mut self,
        function: Node<'p>,
        arguments: &[(&'p str, Val<'p>)],
        mut path: Path<'p>,
        env: Env,
    ) -> Results<'p> {
        let mut positional = arguments.iter().filter(|it| it.0.is_empty());
        for pattern in function.params().filter_map(Node::target) {
            let given = match pattern.kind() {
                Kind::RestKeywords => {
                    Some(Val::Record(arguments.iter().filter(|it| !it.0.is_empty()).cloned().collect()))
                }
                _ => arguments
                    .iter()
                    .find(|it| !it.0.is_empty() && it.0 == pattern.name())
                    .or_else(|| positional.next())
                    .map(|it| it.1.clone()),
            };
            given.into_iter().for_each(|value| self.assign(pattern, value, &mut path));
        }
        let outer = std::mem::take(&mut self.exits.returned);
        self.stack.push(function);
        let ended = self.statement(function.body().unwrap_or(function), vec![path], env);
        self.stack.pop();
        let mut results = std::mem::replace(&mut self.exits.returned, outer);
        results.extend(ended.into_iter().map(|path| (path, Val::Const(Constant::Nothing, None))));
        let mut distinct = Results::new();
        for (mut path, value) in results {
            if !matches!(value, Val::Closure(..)) && self.listed.is_none() {
                path.leave(function);
            }
            if !distinct.iter().any(|it| it.0 == path && it.1 == value) {
                distinct.push((path, value));
            }
        }
        distinct
    }

    /// Gives the paths that go on after it.
    pub(super) fn statement(&mut self, node: Node<'p>, paths: Vec<Path<'p>>, env: Env) -> Vec<Path<'p>> {
        if paths.is_empty() {
            return paths;
        }
        if self.dispatch == Some(node) {
            self.outcome.ran.extend(paths.into_iter().map(|it| it.history));
            return Vec::new();
        }
        if self.is_past_the_way(node) && !self.may_ask_instead(node) {
            self.outcome.stopped.extend(paths.into_iter().map(|it| it.history));
            return Vec::new();
        }
        let mut after = match node.kind() {
            Kind::Module | Kind::Scope | Kind::Block => {
                node.children().fold(paths, |paths, inner| self.statement(inner, paths, env))
            }
            Kind::If => self.branch(node, paths, env),
            Kind::Switch => self.switch(node, paths, env),
            Kind::While | Kind::Each => self.repeat(node, paths, env),
            Kind::Try => self.attempt(node, paths, env),
            Kind::Break => return self.exit(paths, |exits| &mut exits.broken),
            Kind::Continue => return self.exit(paths, |exits| &mut exits.continued),
            Kind::Throw => return self.exit(paths, |exits| &mut exits.thrown),
            Kind::Return => {
                for path in paths {
                    let results = self.optional(node.value(), path, env);
                    self.exits.returned.extend(results);
                }
                return Vec::new();
            }
            _ => paths.into_iter().flat_map(|path| self.evaluate(node, path, env)).map(|it| it.0).collect(),
        };
        if node.is(Kind::Scope) {
            after.iter_mut().for_each(|path| path.leave(node));
        }
        merged(after)
    }

    fn exit(
        &mut self,
        paths: Vec<Path<'p>>,
        way: impl for<'e> Fn(&'e mut Exits<'p>) -> &'e mut Vec<Path<'p>>,
    ) -> Vec<Path<'p>> {
        way(&mut self.exits).extend(paths);
        Vec::new()
    }

    /// The paths on which a test holds, and those on which it does not.
    pub(super) fn split(
        &mut self,
        test: Option<Node<'p>>,
        paths: Vec<Path<'p>>,
        env: Env,
    ) -> (Vec<Path<'p>>, Vec<Path<'p>>) {
        let Some(test) = test else { return (paths.clone(), paths) };
        let (mut holds, mut fails) = (Vec::new(), Vec::new());
        for (path, value) in paths.into_iter().flat_map(|path| self.evaluate(test, path, env)).collect::<Vec<_>>() {
            for (path, is_true) in self.truth(&value, test, path) {
                if is_true { &mut holds } else { &mut fails }.push(path);
            }
        }
        if holds.is_empty() != fails.is_empty()
            && !self.conditions.any_tool
            && crate::agents::syntax::names(test, words::GIVEN_YES)
        {
            self.outcome.met.push(test);
        }
        (merged(holds), merged(fails))
    }

    fn branch(&mut self, node: Node<'p>, paths: Vec<Path<'p>>, env: Env) -> Vec<Path<'p>> {
        let (holds, fails) = self.split(node.test(), paths, env);
        let mut side = |body: Option<Node<'p>>, paths| match body {
            Some(body) => self.statement(body, paths, env),
            None => paths,
        };
        [side(node.then(), holds), side(node.otherwise(), fails)].concat()
    }

    fn switch(&mut self, node: Node<'p>, paths: Vec<Path<'p>>, env: Env) -> Vec<Path<'p>> {
        let mut unmatched: Results = paths.into_iter().flat_map(|path| self.optional(node.test(), path, env)).collect();
        let (outer, mut after) = (std::mem::take(&mut self.exits.broken), Vec::new());
        let (labelled, default): (Vec<_>, Vec<_>) =
            node.children_of(Kind::Case).partition(|it| it.labels().next().is_some());
        let mut fallen = Vec::new();
        for case in labelled {
            let mut matched = Vec::new();
            for label in case.labels() {
                for (path, subject) in std::mem::take(&mut unmatched) {
                    let wanted = Val::Unread(label, env);
                    for (path, is_equal) in self.equals(&subject, &wanted, label, path) {
                        if is_equal { matched.push(path) } else { unmatched.push((path, subject.clone())) }
                    }
                }
            }
            fallen = self.statement(case.body().unwrap_or(case), merged([matched, fallen].concat()), env);
            // In JavaScript, a case with no `break` goes on into the next.
            if self.code.is_python(case) {
                after.append(&mut fallen);
            }
        }
        let rest = unmatched.into_iter().map(|it| it.0).chain(fallen).collect();
        after.extend(match default.first().and_then(|it| it.body()) {
            Some(body) => self.statement(body, rest, env),
            None => rest,
        });
        [after, std::mem::replace(&mut self.exits.broken, outer)].concat()
    }

    /// One round is enough, since each call takes the same way.
    fn repeat(&mut self, node: Node<'p>, paths: Vec<Path<'p>>, env: Env) -> Vec<Path<'p>> {
        let Some(body) = node.body() else { return paths };
        let (inside, mut after) = match node.collection() {
            None if self.leads_on(body) => (paths, Vec::new()),
            None => self.split(node.test(), paths, env),
            Some(_) => self.each(node, paths, env),
        };
        let outer = (std::mem::take(&mut self.exits.broken), std::mem::take(&mut self.exits.continued));
        let ended = [self.statement(body, inside, env), std::mem::replace(&mut self.exits.continued, outer.1)].concat();
        if node.test().is_some_and(|test| test.is(Kind::True))
            && (self.leads_on(body)
                || self.exits.broken.is_empty()
                || ended.iter().any(|it| it.history.asked.is_some()))
        {
            self.outcome.stopped.extend(ended.into_iter().map(|it| it.history));
        } else {
            after.extend(ended);
        }
        [after, std::mem::replace(&mut self.exits.broken, outer.0)].concat()
    }

    /// The paths that go into a loop over a collection, with its variable set, and those that pass it by.
    pub(super) fn each(&mut self, node: Node<'p>, paths: Vec<Path<'p>>, env: Env) -> (Vec<Path<'p>>, Vec<Path<'p>>) {
        let (mut inside, mut past) = (Vec::new(), Vec::new());
        for (mut path, collection) in
            paths.into_iter().flat_map(|path| self.optional(node.collection(), path, env)).collect::<Vec<_>>()
        {
            let Some(element) = self.element(&collection) else {
                past.push(path);
                continue;
            };
            if !element.facets().any() {
                path.history.is_unsure |= path.history.asked.is_some();
                past.extend((!self.leads_on(node)).then(|| path.clone()));
            }
            node.target().into_iter().for_each(|target| self.assign(target, element.clone(), &mut path));
            inside.push(path);
        }
        (inside, past)
    }

    /// The call, if the collection holds it. None if it is empty.
    pub(super) fn element(&self, collection: &Val<'p>) -> Option<Val<'p>> {
        match collection {
            Val::Record(items) => items.iter().map(|it| &it.1).max_by_key(|it| it.facets().any()).cloned(),
            Val::Part(_) | Val::About(_) | Val::Answer(_) => Some(collection.clone()),
            Val::Undeclared => None,
            _ => Some(Val::Unknown),
        }
    }

    fn attempt(&mut self, node: Node<'p>, paths: Vec<Path<'p>>, env: Env) -> Vec<Path<'p>> {
        let outer = std::mem::take(&mut self.exits.thrown);
        let mut after = self.statement(node.body().unwrap_or(node), paths.clone(), env);
        let mut thrown = std::mem::replace(&mut self.exits.thrown, outer);
        for handler in node.children_of(Kind::Catch) {
            let mut caught = if self.leads_on(handler) { paths.clone() } else { thrown.clone() };
            caught.iter_mut().filter(|it| it.history.asked.is_some()).for_each(|it| it.history.cause = Some(handler));
            // A refusal that is thrown may be meant for a handler further out.
            let is_selective = handler.children().count() > 1 && self.conditions.reply != Reply::Silence;
            caught.iter_mut().for_each(|it| it.history.is_unsure |= is_selective && it.history.asked.is_some());
            after.extend(self.statement(handler.body().unwrap_or(handler), merged(caught), env));
        }
        if node.children_of(Kind::Catch).next().is_none() {
            self.exits.thrown.append(&mut thrown);
        }
        node.children()
            .skip(1)
            .filter(|it| !it.is(Kind::Catch))
            .fold(after, |paths, last| self.statement(last, paths, env))
    }

    pub(super) fn assign(&mut self, target: Node<'p>, value: Val<'p>, path: &mut Path<'p>) {
        match target.kind() {
            Kind::Bind | Kind::Name => {
                let Some(variable) = target.variable() else { return };
                let is_compound = target.parent().is_some_and(|it| it.has(Modifier::Compound));
                // The linker knows as much as a path does about what has nothing to do with the call.
                let says_nothing = matches!(value, Val::Unknown | Val::Unread(..)) && path.get(variable).is_none();
                if !says_nothing {
                    path.set(variable, if is_compound { Val::made_from(&[value]) } else { value });
                }
            }
            Kind::Unpack => target.children().enumerate().for_each(|(position, pick)| {
                let part = match &value {
                    Val::Record(items) if pick.name().is_empty() && items.len() > position && pick.is(Kind::Pick) => {
                        items[position].1.clone()
                    }
                    Val::Part(Part::Call) if pick.name().is_empty() => Val::Unknown,
                    whole if pick.name().is_empty() => whole.clone(),
                    whole => self.field(whole, pick, pick.name(), Env::VALUES),
                };
                pick.target().into_iter().for_each(|pattern| self.assign(pattern, part.clone(), path));
            }),
            Kind::Rest | Kind::RestKeywords => {
                target.target().into_iter().for_each(|it| self.assign(it, value.clone(), path))
            }
            Kind::Member if self.dispatch.is_none() && words::CANCELS.is(target.name()) => {
                path.history.is_cancelled = self.constant(&value).is_none_or(Constant::is_true)
            }
            _ => match target.object() {
                Some(holder) => self.add_to(holder, target.name(), value, path),
                None => path.history.is_unsure |= value.holds_an_answer(),
            },
        }
    }

    /// Puts a value into the list or object that a variable holds.
    pub(super) fn add_to(&mut self, holder: Node<'p>, key: &'p str, value: Val<'p>, path: &mut Path<'p>) {
        let variable = holder.variable().filter(|_| holder.is(Kind::Name));
        match variable.map(|it| (it, path.get(it))) {
            Some((variable, Some(Val::Record(fields)))) => {
                let others = fields
                    .iter()
                    .filter(|it| if key.is_empty() { it.1.facets().any() && it.1 != value } else { it.0 != key });
                let fields = others.cloned().chain([(key, value.clone())]).collect();
                path.set(variable, Val::Record(fields));
            }
            Some((variable, Some(tool @ Val::Part(Part::Tool)))) if self.listed.is_some() => {
                path.set(variable, Val::Record([(SPREAD, tool.clone()), (key, value)].into()));
            }
            _ => path.history.is_unsure |= path.history.asked.is_some(),
        }
    }
}

/// `op` in `TOOLS[step.op](…)`.
fn name_field<'p>(code: &Code<'p>, flow: &Flow<'p>, dispatch: Node<'p>) -> Option<&'p str> {
    let sources = code.origins(dispatch.callee().filter(|_| !flow.is_by_name(dispatch))?);
    let sources = sources.into_iter().flat_map(|it| [it, code.definition(it)]).flat_map(Node::walk);
    let key =
        sources.filter(|&it| flow.part_of(it) == Some(Part::Picked)).find_map(|it| it.key().or(it.argument(0)))?;
    let read = code.definition(key);
    let picked = || read.variable()?.under(Kind::Pick).map(Node::name);
    match read.kind() {
        Kind::Member => Some(read.name()),
        Kind::Call => read.argument(0).filter(|it| it.is(Kind::Text)).map(Node::name),
        _ => picked().or(Some(read.name())),
    }
}
