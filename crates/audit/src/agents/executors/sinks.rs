//! Which tools stand at a sink, and whether the code there runs them.

use program::{Kind, Node};

use super::Executors;
use crate::agents::effects::{Deed, Tool, Toolbox};
use crate::agents::flow::{Choice, Part, Sink, is_remote};
use crate::agents::syntax::{each_argument, is_statement, routine, spelled};
use crate::facts::Effect;
use crate::link::Env;
use crate::model::Stakes;
use crate::words;

/// A branch that acts only this far down goes on with other work, and does not carry out an answer.
const MAX_ACTION_DISTANCE: u8 = 3;

impl<'p> Executors<'_, 'p> {
    pub(super) fn tools_at(&self, site: Node<'p>, choice: Choice, env: Env) -> Toolbox<'p> {
        let mut toolbox = Toolbox::default();
        match choice {
            Choice::Lookup => return self.effects.dispatched(site, env),
            Choice::Tool => toolbox.tools = self.effects.branches(site),
            Choice::Action => toolbox.tools = self.effects.actions(site),
            Choice::Command | Choice::Input => {
                let deed = Deed {
                    stakes: Stakes::OneWay,
                    effect: self.code.effect_of(site, env),
                    call: Some(site),
                    distance: 0,
                };
                toolbox.tools.push(Tool {
                    name: spelled(site),
                    defined: None,
                    bodies: Vec::new(),
                    deed,
                    opts_in: None,
                });
            }
        }
        toolbox
    }

    /// Whether the code at a sink runs tools, and does not merely show, record or convert their calls.
    pub(super) fn carries_out(&self, sink: &Sink<'p>, toolbox: &Toolbox<'p>) -> bool {
        let is_given_them = |call: Node<'p>| each_argument(call).flat_map(Node::walk).any(|it| self.is_arguments(it));
        let is_outward = toolbox.tools.iter().any(|it| it.deed.is_outward());
        let looks_something_up = |call: Node<'p>| {
            call.enclosing(Kind::Return).is_some()
                && words::READS.within(call.verb())
                && self.code.libraries(call).iter().any(|it| !it.is_undefined() && it.package != "json")
        };
        let answers = |tool: &Tool<'p>| {
            // A helper that only computes, and that several branches share, puts their calls into words.
            let only_words = |helper: &Node<'p>| {
                let calls_it = |tool: &&Tool<'p>| {
                    tool.bodies.iter().flat_map(|it| it.all(Kind::Call)).any(|it| it.verb() == helper.name())
                };
                self.effects.is_stub(*helper) && toolbox.tools.iter().filter(calls_it).count() > 1
            };
            let is_work = |it: Node<'p>| {
                !self.code.link.callees(it).iter().all(only_words)
                    || self.code.link.callees(it).is_empty() && self.code.effect_of(it, Env::TYPES) != Effect::Reads
                    || !sink.models.is_empty() && looks_something_up(it)
                    || self.code.is_undefined(it) && it.receiver().is_none() && it.verb().contains('_')
            };
            tool.bodies
                .iter()
                .flat_map(|it| it.all(Kind::Call))
                .any(|it| !is_statement(it) && (is_given_them(it) || it.argument(0).is_none()) && is_work(it))
        };
        // A library that runs the tools itself still shows their calls.
        let only_watches = || {
            !sink.models.is_empty()
                && sink.models.iter().all(|&call| self.inventory.calls.iter().all(|it| it.call != call))
        };
        // Functions that call nothing, beside libraries that run their own tools, put those tools' calls into words.
        let only_describes = || {
            sink.models.is_empty()
                && !self.inventory.handovers.is_empty()
                && self.inventory.calls.iter().all(|it| self.effects.handover_at(it.call).is_some())
                && toolbox.tools.iter().all(|it| !it.bodies.is_empty() && it.deed.call.is_none())
        };
        let may_have_a_model = || {
            let is_a_fragment =
                || self.code.link.calls_of(routine(sink.routes[0].first().map_or(sink.site, |it| it.0))).is_empty();
            !sink.is_guessed
                || !self.inventory.unexplained.is_empty()
                || !self.inventory.unread.is_empty()
                || is_a_fragment()
        };
        match sink.choice {
            Choice::Lookup if only_describes() => false,
            // With no call of a model in sight, a tool that plainly acts counts only beside some other sign of one.
            _ if self.inventory.places().next().is_none()
                && !(is_outward && may_have_a_model())
                && !self.is_a_fragment(sink.site) =>
            {
                false
            }
            Choice::Lookup => self.runs_a_tool(sink, toolbox) || !sink.is_guessed && sink.site.receiver().is_some(),
            Choice::Tool => {
                // A view of a call, with no model in sight, is passed the call's name and does nothing with its arguments.
                let is_given_any = || {
                    toolbox
                        .tools
                        .iter()
                        .flat_map(|it| &it.bodies)
                        .flat_map(|it| it.all(Kind::Call))
                        .any(|it| is_given_them(it) && !self.code.link.callees(it).is_empty())
                };
                let changes_what_it_names = |tool: &Tool<'p>| {
                    tool.deed.stakes == Stakes::OneWay
                        && tool.deed.distance == 0
                        && tool.deed.call.is_some_and(is_given_them)
                };
                let changes_something = toolbox.tools.iter().any(|it| it.deed.stakes == Stakes::OneWay);
                let is_for_an_agent =
                    || !sink.is_guessed && self.inventory.handovers.is_empty() && !self.code.is_in_browser(sink.site);
                changes_something && is_for_an_agent() && is_given_any()
                    || is_outward && (!sink.is_guessed || is_given_any())
                    || toolbox.tools.iter().any(changes_what_it_names) && !sink.models.is_empty() && !only_watches()
                    || toolbox.tools.iter().any(answers) && !self.code.is_in_browser(sink.site) && !only_watches()
            }
            Choice::Action => {
                toolbox.tools.iter().any(|it| it.deed.is_grave() && it.deed.distance <= MAX_ACTION_DISTANCE)
            }
            // A host that is given the model's words as its prompt is judged as a host.
            Choice::Command => self.inventory.hosts.iter().all(|it| it.0 != sink.site),
            Choice::Input => !sink.models.is_empty() && words::DESTROYS.starts(sink.site.verb()),
        }
    }

    fn is_arguments(&self, node: Node<'p>) -> bool {
        match self.flow.part_of(node) {
            Some(Part::Call) => node.is(Kind::Name) && node.read_by().is_none(),
            part => part == Some(Part::Data),
        }
    }

    /// What is looked up by the model's word is given its arguments, or is seen to act whatever it is given.
    pub(super) fn runs_a_tool(&self, sink: &Sink<'p>, toolbox: &Toolbox<'p>) -> bool {
        let acts = || !sink.models.is_empty() && toolbox.tools.iter().any(|it| it.deed.is_outward());
        self.is_given_arguments(sink.site) || sink.site.receiver().is_none() && acts()
    }

    fn is_given_arguments(&self, call: Node<'p>) -> bool {
        let prepared = call.receiver().map(|it| self.code.definition(it)).filter(|it| it.is(Kind::Call));
        call.arguments()
            .chain(prepared)
            .flat_map(|it| self.code.origins(it))
            .flat_map(Node::walk)
            .any(|it| self.is_arguments(it) || matches!(it.name(), "args" | "arguments" | "params" | "input"))
    }

    fn is_a_fragment(&self, site: Node<'p>) -> bool {
        let is_missing = |it: Node<'p>| {
            it.is(Kind::Name)
                && it.read_by().is_some()
                && self.code.is_undefined(it)
                && it.name().contains(char::is_alphabetic)
                && !matches!(it.name(), "JSON" | "console")
        };
        self.code.origins(site).into_iter().flat_map(Node::walk).any(is_missing) || is_remote(site)
    }

    /// Where an answer leads to a call that acts, too far off or too loosely to be called its choice.
    pub(in crate::agents) fn doubted(&self, sink: &Sink<'p>) -> Option<Node<'p>> {
        let may_act = |call: &Node| (words::SENDS | words::DESTROYS | words::COMMITS).starts(call.verb());
        let acting = |tool: Tool<'p>| {
            tool.deed
                .call
                .filter(|call| tool.deed.is_outward() || tool.deed.stakes == Stakes::Unresolved && may_act(call))
        };
        match sink.choice {
            Choice::Action => self.effects.actions(sink.site).into_iter().find_map(acting),
            Choice::Input => Some(sink.site),
            _ => None,
        }
    }
}
