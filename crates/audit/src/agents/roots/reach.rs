//! Walks back from an executor to everything that starts it, and then forwards along each unprompted path.

use std::collections::VecDeque;
use std::rc::Rc;

use program::{Kind, Node};
use rustc_hash::{FxHashMap, FxHashSet};

use super::triggers::is_of_a_bot;
use super::{Caller, FAR, Roots, Start};
use crate::agents::syntax::{chain, guards, routine};
use crate::link::holder_of;
use crate::words;

/// How many calls deep a webhook may tell the user's own words from other events.
const MAX_SORTING_CALLS: usize = 8;

/// How many calls above an agent a loop that keeps it going may stand.
const MAX_PROMPTING_CALLS: usize = 5;

/// One step towards the executor.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::agents) struct Edge<'p> {
    pub(in crate::agents) site: Node<'p>,
    /// The function or loop that it leads into, or none if it sets the executor going.
    pub(in crate::agents) into: Option<Node<'p>>,
    /// The consumer that takes what `site` sends.
    pub(in crate::agents) relay: Option<Node<'p>>,
    pub(in crate::agents) certain: bool,
}

/// An unprompted entry point, and the path from it with the least consent.
pub(in crate::agents) struct Root<'p> {
    pub(in crate::agents) start: Start<'p>,
    pub(in crate::agents) edges: Vec<Edge<'p>>,
}

#[derive(Default)]
pub(in crate::agents) struct Reach<'p> {
    pub(in crate::agents) unprompted: Vec<Root<'p>>,
    pub(in crate::agents) users: Vec<Node<'p>>,
    /// Modules whose top level leads to it, which are started as programs.
    pub(in crate::agents) programs: Vec<Node<'p>>,
    /// Functions that something may call, though nothing was seen to.
    pub(in crate::agents) lost: Vec<Node<'p>>,
    /// Some path leads from another agent's tool.
    pub(in crate::agents) is_a_tool: bool,
    /// Some path ends in a function that is shown to be dead, and none leads through one that a library may call.
    is_dead: Option<bool>,
    /// Every function and loop on the way.
    pub(in crate::agents) passed: FxHashSet<Node<'p>>,
}

impl Reach<'_> {
    pub(in crate::agents) fn is_unreachable(&self) -> bool {
        self.unprompted.is_empty()
            && self.users.is_empty()
            && self.programs.is_empty()
            && self.lost.is_empty()
            && !self.is_a_tool
            && self.is_dead == Some(true)
    }
}

/// What lies above one call.
pub(super) struct Above<'p> {
    /// Its function, or the endless loop that it stands in.
    holder: Node<'p>,
    callers: Rc<[Caller<'p>]>,
    /// What starts this call alone.
    own: Vec<Start<'p>>,
}

#[derive(Default)]
struct Graph<'p> {
    edges_in: FxHashMap<Node<'p>, Vec<Edge<'p>>>,
    entries: Vec<(Start<'p>, Edge<'p>)>,
    waiting: VecDeque<(Edge<'p>, usize)>,
    reach: Reach<'p>,
    /// The executor works until it is done, so a loop around it prompts it again.
    is_whole_run: bool,
}

impl<'p> Graph<'p> {
    fn add(&mut self, caller: &Caller<'p>, into: Option<Node<'p>>, distance: usize) {
        match caller {
            &Caller::Site { at, relay, certain } => {
                self.waiting.push_back((Edge { site: at, into, relay, certain }, distance))
            }
            Caller::User(at) => self.reach.users.push(*at),
            Caller::Unprompted(start) => {
                self.entries.push((start.clone(), Edge { site: start.at, into, relay: None, certain: true }))
            }
        }
    }
}

impl<'p> Roots<'_, 'p> {
    /// `sites` set an executor going, and so does whatever runs the agent that `built` makes.
    /// `consent` gives the strength of the boundary before a call, and of the notice after it.
    pub(in crate::agents) fn reach(
        &self,
        sites: &[Node<'p>],
        built: Option<Node<'p>>,
        is_whole_run: bool,
        consent: &dyn Fn(Node<'p>) -> (u8, u8),
    ) -> Reach<'p> {
        let mut graph = Graph { is_whole_run, ..Graph::default() };
        let runs = built.map(|it| self.users_of_agent(it)).unwrap_or_default();
        runs.iter().for_each(|caller| graph.add(caller, None, 0));
        let is_only_built = |site: &Node| {
            !runs.is_empty() && (site.owner().is(Kind::Module) || crate::link::is_constructor(site.owner()))
        };
        sites
            .iter()
            .filter(|site| !is_only_built(site))
            .for_each(|&at| graph.add(&Caller::Site { at, relay: None, certain: true }, None, 0));
        self.grow(&mut graph);
        let mut reach = std::mem::take(&mut graph.reach);
        let mut judged = FxHashSet::default();
        for (start, edge) in graph
            .entries
            .iter()
            .filter(|it| judged.insert((it.0.at, it.1.into, it.0.only)) && !is_switched_off(it.0.at))
        {
            match self.weakest_walk(start, *edge, &graph, consent) {
                Some(edges) => reach.unprompted.push(Root { start: start.clone(), edges }),
                None => reach
                    .users
                    .extend(start.may_be_user.then_some(start.at).or(edge.into.filter(|_| reach.users.is_empty()))),
            }
        }
        reach.passed = graph.edges_in.into_keys().collect();
        reach
    }

    fn grow(&self, graph: &mut Graph<'p>) {
        while let Some((edge, distance)) = graph.waiting.pop_front().filter(|_| self.code.link.step()) {
            if edge.into.is_some() && self.dispatches.contains(&edge.site) {
                graph.reach.is_a_tool = true;
                continue;
            }
            if chain(edge.site).skip(1).any(|name| words::LOGS.within(name)) {
                continue;
            }
            let above = self.above(edge.site);
            let edges = graph.edges_in.entry(above.holder).or_default();
            let is_new = edges.is_empty();
            if !edges.contains(&edge) {
                edges.push(edge);
            }
            above.own.iter().for_each(|it| graph.add(&Caller::Unprompted(it.clone()), Some(above.holder), distance));
            if let Some(start) = graph
                .is_whole_run
                .then(|| self.prompts_again(edge.site))
                .flatten()
                .filter(|it| it.at != above.holder && distance <= MAX_PROMPTING_CALLS)
            {
                graph.add(&Caller::Unprompted(start), Some(above.holder), distance);
            }
            match above.holder {
                _ if !is_new => continue,
                module if module.is(Kind::Module) => graph.reach.programs.push(module),
                function if distance > FAR || above.callers.is_empty() && !self.is_dead(function) => {
                    graph.reach.lost.push(function)
                }
                function if self.is_inherited(function) => graph.reach.is_dead = Some(false),
                _ if above.callers.is_empty() => _ = graph.reach.is_dead.get_or_insert(true),
                _ => {}
            }
            above
                .callers
                .iter()
                .filter(|_| distance <= FAR)
                .for_each(|caller| graph.add(caller, Some(above.holder), distance + 1));
        }
    }

    fn above(&self, site: Node<'p>) -> Rc<Above<'p>> {
        if let Some(known) = self.above.borrow().get(&site) {
            return Rc::clone(known);
        }
        let (holder, mut callers) = self
            .loop_around(site)
            .map_or_else(|| (site.owner(), self.callers(site.owner())), |(body, callers)| (body, callers.into()));
        // A poller that only takes up the rows that others write is as unprompted as they are.
        if let [Caller::Unprompted(poller)] = &callers[..] {
            let writers = self.writers_of_rows(site).into_iter().map(|at| Caller::Site {
                at,
                relay: Some(poller.at),
                certain: false,
            });
            callers = Some(writers.collect::<Rc<[_]>>()).filter(|it| !it.is_empty()).unwrap_or(callers);
        }
        let own = self
            .jobs_named_around(site)
            .into_iter()
            .chain(self.route_named_around(site))
            .map(|start| Start { only: Some(site), ..start });
        let above = Rc::new(Above { holder, callers, own: own.collect() });
        self.above.borrow_mut().insert(site, Rc::clone(&above));
        above
    }

    /// Nothing names it, and no library or other program can be what calls it.
    fn is_dead(&self, function: Node<'p>) -> bool {
        let (link, name) = (&self.code.link, function.name());
        let class = holder_of(function);
        let is_private = self.code.is_python(function)
            && name.starts_with('_')
            && (class.is_none() || function.module().mentions("getattr").next().is_none());
        let is_exported = self.code.is_python(function)
            || class.is_some()
            || function.module().mentions(name).any(|it| it.is(Kind::Export));
        let is_named = || {
            link.mentions(name).iter().any(|&it| {
                it != function
                    && it != function.parent().unwrap_or(it)
                    && !it.is(Kind::Export)
                    && it.under(Kind::Export).is_none()
            })
        };
        let has_a_program = || {
            class.is_some_and(|it| {
                link.mentions(it.name()).iter().any(|it| it.called().is_some() || it.under(Kind::Base).is_some())
            })
        };
        !name.is_empty()
            && function.under(Kind::Export).is_none()
            && !name.starts_with("__")
            && name != "constructor"
            && !self.is_inherited(function)
            && function.decorators().next().is_none()
            && (is_private
                || !is_exported
                    && function.module().root().walk().any(|it| matches!(it.kind(), Kind::Export | Kind::Import))
                || has_a_program()
                    && (self.code.sources.is_application(function.file())
                        || !self.code.is_python(function) && !self.is_published(function)))
            && !is_named()
    }

    /// A method of an object, or of a class that extends a library's, may be called by that library.
    fn is_inherited(&self, function: Node<'p>) -> bool {
        let is_foreign = |base: Node<'p>| {
            !self.code.externals(base).is_empty() && !matches!(base.name(), "ABC" | "Generic" | "Protocol")
        };
        let extends_one = |class| self.code.link.lineage(class).iter().flat_map(|it| it.bases()).any(is_foreign);
        holder_of(function).is_some_and(|it| !it.is(Kind::Class) || extends_one(it))
    }

    /// A handler of some library's that the facts do not list: by its decorator, its base class or its parameters.
    pub(in crate::agents) fn is_a_librarys_to_call(&self, function: Node<'p>) -> bool {
        let is_a_librarys = |it: Node<'p>| self.code.externals(it).iter().any(|it| !it.is_undefined());
        let only_wraps = |it: &Node<'p>| chain(*it).next().is_some_and(|it| words::ONLY_WRAPS.within(it));
        let is_registered =
            function.decorators().filter(|it| !only_wraps(it)).any(|it| is_a_librarys(it.callee().unwrap_or(it)));
        let class = holder_of(function).filter(|it| it.is(Kind::Class));
        let is_overridden = class.is_some() && self.is_inherited(function) && !function.name().starts_with('_');
        let parameters: Vec<_> =
            function.params().filter_map(Node::target).map(|it| it.name().trim_matches('_')).collect();
        (is_registered || is_overridden || parameters == ["event", "context"]) && !self.is_a_persons(function)
    }

    /// Commands, screens and chats are a person's, and so is whatever starts the program.
    fn is_a_persons(&self, function: Node<'p>) -> bool {
        let mut decorators = function.decorators().flat_map(|it| it.walk().take(4)).map(Node::name);
        let imports = || function.module().root().all(Kind::Import).filter_map(|it| it.name().split('.').next());
        decorators.any(|it| words::CALLED_BY_A_PERSON.within(it))
            || words::CALLED_BY_A_PERSON.within(function.name())
            || imports().any(|it| words::SCREENS.is(it))
            || self.is_chat_code(function)
            || self.code.is_in_browser(function)
    }

    fn is_published(&self, function: Node<'p>) -> bool {
        let sources = self.code.sources;
        let manifest = sources.json(&crate::sources::join(sources.package_of(function.file()), "package.json"));
        manifest.is_none_or(|it| !it["exports"].is_null() || !it["types"].is_null())
    }

    /// The path with the least consent on it, and of those the shortest.
    fn weakest_walk(
        &self,
        start: &Start<'p>,
        first: Edge<'p>,
        graph: &Graph<'p>,
        consent: &dyn Fn(Node<'p>) -> (u8, u8),
    ) -> Option<Vec<Edge<'p>>> {
        let mut waiting = VecDeque::from([(Vec::new(), (0, 0), first)]);
        let (mut seen, mut weakest) = (FxHashSet::default(), None::<((u8, u8), Vec<Edge<'p>>)>);
        while let Some((mut edges, mut halves, edge)) = waiting.pop_front().filter(|_| self.code.link.step()) {
            if !edges.is_empty() {
                if self.is_off_the_path(start, &edges, edge.site) {
                    continue;
                }
                let (boundary, notice) = consent(edge.site);
                halves = (halves.0.max(boundary), halves.1.max(notice));
            }
            edges.push(edge);
            match edge.into {
                Some(holder) if seen.insert((holder, halves)) => {
                    waiting.extend(
                        graph.edges_in.get(&holder).into_iter().flatten().map(|&next| (edges.clone(), halves, next)),
                    );
                }
                None if weakest.as_ref().is_none_or(|it| halves < it.0) => weakest = Some((halves, edges)),
                _ => {}
            }
        }
        weakest.map(|it| it.1)
    }

    /// Whether what comes from `start` by these edges does not go on to `site`, or goes on only for the user.
    fn is_off_the_path(&self, start: &Start<'p>, edges: &[Edge<'p>], site: Node<'p>) -> bool {
        let is_in_the_handler = edges.len() == 1;
        let is_another_branch = is_in_the_handler
            && (start.only.is_some_and(|only| only != site)
                || start.only_for_bots && !guards(site).into_iter().any(is_of_a_bot));
        let is_the_users = start.may_be_user
            && !start.only_for_bots
            && edges.len() <= MAX_SORTING_CALLS
            && self.answers_the_user(site, edges.len() <= 2);
        let send = edges.iter().rfind(|it| it.relay.is_some()).or(edges.first()).map(|it| it.site);
        is_another_branch
            || edges.len() > start.reach
            || is_the_users
            || self.follows_a_live_yes(site)
            || send.is_some_and(|it| it.is(Kind::Call) && self.is_for_another_job(it, site))
    }

    /// A person at the terminal has just been asked whether to start the agent, whatever raised the question.
    fn follows_a_live_yes(&self, site: Node<'p>) -> bool {
        let mut questions =
            site.module().mentions("confirm").filter_map(Node::called).filter(|&it| routine(it) == routine(site));
        questions.any(|it| guards(site).iter().any(|test| test.contains(it)) && self.reads_the_terminal(it, 0))
    }
}

/// `if (false) …`. A trigger that a setting switches on is judged as switched on.
fn is_switched_off(trigger: Node) -> bool {
    trigger.ancestors().any(|it| {
        it.test().is_some_and(|test| test.is(Kind::False)) && it.then().is_some_and(|then| then.contains(trigger))
    })
}
