//! Model calls with no tools, whose output picks an outward action.

use program::{Kind, Node};

use super::Found;
use crate::agents::Reader;
use crate::agents::entries::Caller;
use crate::agents::gates::Judged;
use crate::agents::syntax::{chain, names, routine};
use crate::agents::tools::{Definition, Toolbox};
use crate::facts::FRAMEWORKS;
use crate::model::{Confidence, Gate, Stakes, Support};
use crate::words;

/// How many functions may hand a model's answer back before it is acted on.
const MAX_RETURNS: u8 = 2;
/// How many calls deep a model may lie, for a function to count as consulting it.
const MAX_CALLS_TO_MODEL: u8 = 6;

impl<'p> Reader<'p> {
    pub(super) fn action_pickers(&self) -> Vec<Found<'p>> {
        let sources = self.link.sources;
        let phrases = FRAMEWORKS.iter().flat_map(|framework| framework.model_calls);
        let mut files: Vec<u32> = phrases.flat_map(|phrase| sources.mentioning(phrase)).collect();
        files.sort_unstable();
        files.dedup();
        let calls = files.iter().filter_map(|&file| sources.module(file)).flat_map(|it| it.root().all(Kind::Call));
        let mut choices = Vec::new();
        for call in
            calls.filter(|&call| self.asks_model(call) && call.arguments().all(|it| it.field("tools").is_none()))
        {
            self.choices_on(call, MAX_RETURNS, &mut choices);
        }
        choices.sort_unstable();
        choices.dedup_by_key(|choice| routine(*choice));
        let mut all: Vec<_> = choices.iter().map(|&choice| self.picker(choice, self.gate_before(choice))).collect();
        if !files.is_empty() {
            all.extend(
                self.stored_action_switches()
                    .into_iter()
                    .filter(|it| !choices.contains(it))
                    .map(|it| self.stored_picker(it)),
            );
        }
        all
    }

    /// The `If`s and `Switch`es that act on what `answer` gives.
    fn choices_on(&self, answer: Node<'p>, returns: u8, choices: &mut Vec<Node<'p>>) {
        let function = routine(answer);
        let comes_from_answer = |node: Node<'p>| self.origins(node).iter().any(|origin| origin.contains(answer));
        let branching =
            function.walk().filter(|&it| matches!(it.kind(), Kind::If | Kind::Switch) && answer.precedes(it));
        let picks = |it: &Node<'p>| it.first().is_some_and(|test| is_a_pick(*it, test) && comes_from_answer(test));
        choices.extend(branching.filter(picks).filter(|&it| !self.outward_branches(it).is_empty()));
        if returns > 0
            && function.is(Kind::Function)
            && crate::link::returned(function).any(comes_from_answer)
            && names(function, words::ACTIONS)
        {
            for caller in self.callers(function).iter() {
                if let Caller::Site { at, relay: None, .. } = *caller {
                    self.choices_on(at, returns - 1, choices);
                }
            }
        }
    }

    fn outward_branches(&self, choice: Node<'p>) -> Vec<Definition<'p>> {
        let calls =
            choice.children().skip(1).flat_map(|branch| branch.all(Kind::Call)).filter(|&call| !self.is_notice(call));
        let deeds = calls.map(|call| (call, self.deed_of_call(call, 2))).filter(|(_, deed)| deed.is_plainly_one_way());
        deeds
            .map(|(call, deed)| Definition {
                name: call.verb().into(),
                at: Some(call),
                bodies: Vec::new(),
                deed,
                opt_in: None,
            })
            .collect()
    }

    fn picker(&self, choice: Node<'p>, judged: Judged<'p>) -> Found<'p> {
        let toolbox = Toolbox { tools: self.outward_branches(choice), ..Toolbox::default() };
        let acting = toolbox.tools.iter().filter_map(|tool| tool.at).map(|call| self.gate_before(call));
        let judged = if judged.covers() { judged } else { acting.min_by_key(Judged::covers).unwrap_or(judged) };
        self.found(choice, self.hop(choice, "takes the action that the model picks"), toolbox, judged)
    }

    /// A switch over kinds of action that are stored as data, which a model may have chosen among.
    fn stored_action_switches(&self) -> Vec<Node<'p>> {
        let sources = self.link.sources;
        let files = sources.mentioning("ActionType").filter(|&file| sources.holds(file, "case ActionType"));
        let switches = files.filter_map(|file| sources.module(file)).flat_map(|it| it.root().all(Kind::Switch));
        let is_over_actions = |it: &Node<'p>| {
            it.children_of(Kind::Case)
                .filter_map(Node::first)
                .any(|kind| chain(kind).any(|name| words::ACTIONS.within(name)))
        };
        let acts =
            |call: Node<'p>| call.under(Kind::Return).is_some() && self.deed_of_call(call, 1).stakes == Stakes::OneWay;
        switches
            .filter(is_over_actions)
            .filter(|it| it.all(Kind::Call).filter(|&call| acts(call)).count() > 1)
            .collect()
    }

    fn stored_picker(&self, switch: Node<'p>) -> Found<'p> {
        let mut found = self.picker(switch, Judged::of(Gate::Absent));
        found.executor.gate = Gate::Elsewhere;
        found.executor.confidence = Confidence::Low;
        found.executor.boundary = Support::Present(self.hop(switch, "takes only actions that were stored beforehand"));
        Found { needs_model: true, ..found }
    }

    /// Whether something that runs before `site` in its function leads to a model.
    pub(in crate::agents) fn consults_model_before(&self, site: Node<'p>) -> bool {
        let mut level: Vec<_> = routine(site).all(Kind::Call).filter(|call| call.precedes(site)).collect();
        let mut seen = Vec::new();
        for _ in 0..MAX_CALLS_TO_MODEL {
            if level.iter().any(|&call| self.asks_model(call)) {
                return true;
            }
            let deciding = level.iter().filter(|call| words::CHOOSES.within(call.verb()));
            let functions: Vec<_> =
                deciding.flat_map(|&call| self.link.callees(call).to_vec()).filter(|it| !seen.contains(it)).collect();
            level = functions.iter().flat_map(|function| function.all(Kind::Call)).collect();
            seen.extend(functions);
        }
        false
    }
}

/// `switch (answer.action)`, `if (answer.intent === "refund")`, `if (answer.shouldSend)`
fn is_a_pick(branching: Node, test: Node) -> bool {
    let is_choice = |it: Node| words::ACTIONS.within(it.name()) && !it.name().ends_with('s');
    let is_compared = |it: Node| it.under(Kind::Equals).is_some() || (it == test && branching.is(Kind::Switch));
    test.walk().any(|it| is_choice(it) && it.called().is_none() && (is_compared(it) || it.name().starts_with("should")))
}
