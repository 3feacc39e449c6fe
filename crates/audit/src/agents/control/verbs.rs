//! Which verbs require a yes? A gate that exists should leave no one-way tool out.

use program::{Kind, Node};

use super::trial::Outcome as Tried;
use super::{Control, Seen};
use crate::agents::effects::{Tool, Toolbox};
use crate::agents::shipped::Shipped;
use crate::agents::syntax::{beside, guards, names};
use crate::facts::Effect;
use crate::link::Env;
use crate::model::{Aspect, Fault, Gate, Outcome};
use crate::words;

impl<'p> Control<'_, 'p> {
    pub(super) fn escapes(&self, gate: &Gate, asking: &Tried<'p>, toolbox: &Toolbox<'p>) -> Vec<Seen<'p>> {
        let tests: Vec<_> =
            asking.questions.iter().flat_map(|it| guards(it.at).into_iter().chain(beside(it.at))).collect();
        if let Some(&test) = tests.iter().find(|&&it| it.is(Kind::Compare) && names(it, words::EFFORT)) {
            return vec![Seen::new(
                Aspect::Verbs,
                Outcome::Fail,
                test,
                "asks by what a call costs, and not by what it does",
            )];
        }
        match gate {
            Gate::Sound(_) | Gate::Faulty(Fault::Blind, _) => {
                let waved_through = toolbox.tools.iter().filter(|tool| self.is_waved_through(asking, tool));
                let passes = || {
                    asking.questions.first().map(|it| {
                        Seen::new(
                            Aspect::Verbs,
                            Outcome::Pass,
                            it.at,
                            "asks about every tool that is not listed as safe",
                        )
                    })
                };
                Vec::from_iter(
                    escaping(waved_through.filter(|it| it.deed.is_outward() || it.deed.effect == Effect::Writes))
                        .or_else(passes),
                )
            }
            Gate::Faulty(Fault::FailsOpen, _)
                if !asking.questions.is_empty() && asking.settings.iter().all(|it| !words::GATE.within(it.name())) =>
            {
                Vec::from_iter(escaping(
                    toolbox.tools.iter().filter(|tool| is_one_way(tool) && self.escapes_an_open_gate(asking, tool)),
                ))
            }
            _ => Vec::new(),
        }
    }

    fn is_waved_through(&self, asking: &Tried<'p>, tool: &Tool<'p>) -> bool {
        let [list] = asking.lists[..] else { return false };
        if !asking.always_holds {
            return self.is_named_by(asking, tool);
        }
        // Where the other tools are held with no question, the list may as well be of those that are refused.
        asking.ran.iter().any(|it| it.is_listed)
            && asking.stopped.iter().all(|it| !it.is_listed)
            && Shipped::new(self.code).members(list, Env::VALUES).is_some_and(|it| it.contains(&tool.name.as_str()))
    }

    pub(super) fn not_opted_in(&self, setting: Node<'p>, toolbox: &Toolbox<'p>) -> Vec<Seen<'p>> {
        let is_listed = |tool: &Tool| {
            self.code
                .origins(setting)
                .iter()
                .flat_map(|it| it.walk())
                .any(|it| it.name() == tool.name || it.is(Kind::Spread))
        };
        let is_by_tool = toolbox.tools.iter().any(|it| it.opts_in == Some(setting));
        Vec::from_iter(escaping(
            toolbox.tools.iter().filter(|it| is_one_way(it) && it.opts_in.is_none() && (is_by_tool || !is_listed(it))),
        ))
    }

    pub(super) fn escapes_an_open_gate(&self, asking: &Tried<'p>, tool: &Tool<'p>) -> bool {
        let holder = tool.defined.map(|it| crate::link::holder_of(it).unwrap_or(it));
        let declares = holder.is_some_and(|it| {
            it.children_of(Kind::Property).any(|it| words::RISK_FLAG.within(it.name()))
                || it.decorators().any(|it| names(it, words::RISK_FLAG))
        });
        let tests_a_declaration = asking
            .questions
            .iter()
            .flat_map(|it| guards(it.at))
            .any(|it| names(it, words::RISK_FLAG) && it.all(Kind::Call).next().is_none());
        let is_provided_for = declares || tests_a_declaration && tool.name.is_empty() || self.is_named_by(asking, tool);
        !is_provided_for && tool.bodies.iter().all(|&it| self.question_in(it).is_none())
    }

    /// Whether the gate's code spells a tool's name, or a part of it.
    pub(super) fn is_named_by(&self, asking: &Tried<'p>, tool: &Tool<'p>) -> bool {
        let listed = asking.lists.iter().filter_map(|&it| Shipped::new(self.code).members(it, Env::VALUES)).flatten();
        let code = asking
            .questions
            .iter()
            .flat_map(|it| guards(it.at).into_iter().chain(beside(it.at)))
            .chain(asking.entered.iter().copied().filter(|it| !tool.bodies.contains(it)));
        let tested = code.flat_map(Node::walk).filter(|it| {
            matches!(it.kind(), Kind::Text | Kind::Name)
                && (it.is(Kind::Text) || it.name().chars().all(|it| !it.is_lowercase()))
        });
        let spelled = tested.flat_map(|it| self.code.link.listed_texts(&self.code.link.values(it, Env::TYPES)));
        listed.chain(spelled).any(|word| word.len() > 3 && tool.name.contains(word))
    }
}

fn is_one_way(tool: &Tool) -> bool {
    tool.deed.is_outward() && !tool.name.is_empty()
}

fn escaping<'t, 'p: 't>(mut tools: impl Iterator<Item = &'t Tool<'p>>) -> Option<Seen<'p>> {
    tools.find_map(|tool| {
        let own = tool.deed.call.filter(|&call| tool.bodies.iter().any(|body| body.contains(call)));
        Some(Seen::new(
            Aspect::Verbs,
            Outcome::Fail,
            own.or(tool.defined)?,
            format!("is what `{}` does with no yes", tool.name),
        ))
    })
}
