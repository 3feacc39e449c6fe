//! The two halves of standing consent on the way to an executor: a boundary before a call, and a notice after it.

use program::{Kind, Modifier, Node};

use super::Control;
use crate::agents::syntax::{around, chain, guards, is_statement, names, option_of, routine, says, spelled};
use crate::facts::Effect;
use crate::link::Env;
use crate::model::Support;
use crate::words;

/// How many helpers deep a notice may lie.
const MAX_HELPERS: u8 = 4;

impl<'p> Control<'_, 'p> {
    pub(in crate::agents) fn consent_at(&self, site: Node<'p>) -> (Support, Support) {
        if let Some(known) = self.consent.borrow().get(&site) {
            return known.clone();
        }
        let consent = match self.sayso_around(site) {
            Some(check) => (
                Support::Present(self.code.hop(check, "asks sayso for a standing grant")),
                Support::Present(self.code.hop(check, "has sayso send the notice")),
            ),
            None => (self.boundary_before(site), self.notice_after(site)),
        };
        self.consent.borrow_mut().insert(site, consent.clone());
        consent
    }

    /// The call that puts a whole run to sayso.
    pub(in crate::agents) fn sayso_around(&self, site: Node<'p>) -> Option<Node<'p>> {
        let is_ours = |it: &Node<'p>| matches!(it.verb(), "act" | "check" | "allows") && self.code.is_sayso(*it);
        site.ancestors().find(is_ours).or_else(|| self.checks_before(site).into_iter().find(is_ours))
    }

    /// The calls whose results decide whether `site` is reached, and those before it that refuse by throwing.
    fn checks_before(&self, site: Node<'p>) -> Vec<Node<'p>> {
        let tested = guards(site).into_iter().flat_map(|it| self.code.origins(it)).flat_map(|it| it.all(Kind::Call));
        let blocks = site.ancestors().take_while(|&it| it != routine(site)).flat_map(Node::children);
        let enforced = blocks.filter(|&it| it.precedes(site) && is_statement(it) && words::ENFORCES.starts(it.verb()));
        tested.chain(enforced).collect()
    }

    fn boundary_before(&self, site: Node<'p>) -> Support {
        let code = self.code;
        let is_stated = |call: &Node<'p>| code.settings.names_a_gate(call.verb());
        let is_named_so =
            |call: &Node<'p>| words::STANDING_CONSENT.within(call.verb()) && code.link.callees(*call).is_empty();
        // A policy counts only if the run is held to it: what it holds is passed on, or compared with what is asked.
        let is_applied = |call: &Node<'p>| {
            let policy = call.under(Kind::Assign).and_then(Node::target).and_then(Node::variable);
            let reads = policy.map(|it| code.link.references(it)).unwrap_or_default();
            let is_a_limit = |it: Node| words::LIMITS.within(it.name());
            let is_logged = |it: Node| around(it).any(|it| chain(it).any(|it| words::LOGS.is(it)));
            let limits = |it: &Node<'p>| {
                it.read_by().is_some_and(is_a_limit) && (it.precedes(site) || site.contains(*it)) && !is_logged(*it)
            };
            reads.iter().any(limits) && chain(*call).any(|it| words::POLICIES.within(it))
        };
        if let Some(check) =
            self.checks_before(site).into_iter().find(|it| is_stated(it) || is_named_so(it) || is_applied(it))
        {
            return Support::Present(code.hop(check, format!("checks `{}` before the run", spelled(check))));
        }
        if let Some(cap) = self.cap_on_actions(site) {
            return Support::Present(code.hop(cap, "limits how many actions a run may take"));
        }
        // What an executor with no body is told can only be taken at its word.
        let passed = site
            .arguments()
            .map(|it| code.definition(it))
            .filter(|it| matches!(it.kind(), Kind::Object | Kind::Keywords));
        let options: Vec<_> = passed
            .flat_map(Node::children)
            .filter(|it| it.value().is_some_and(|it| !matches!(it.kind(), Kind::Null | Kind::True | Kind::False)))
            .collect();
        let is_unseen = || code.link.callees(site).is_empty() && code.is_undefined(site);
        if let Some(&limit) = options.iter().find(|it| words::LIMITS.within(it.name()) && is_unseen()) {
            return Support::Present(code.hop(limit, format!("holds the run to `{}`", limit.name())));
        }
        let spend = options.iter().find(|it| {
            words::SPEND.within(it.name()) && it.value().is_some_and(|it| it.is(Kind::Number)) && is_unseen()
        });
        spend.map_or(Support::Missing, |&it| {
            Support::Weak(code.hop(it, "limits what the model may cost, but not what it may do"))
        })
    }

    /// A test of a count that grows with each tool call, and stops the call. One of the model's turns is a step cap.
    fn cap_on_actions(&self, site: Node<'p>) -> Option<Node<'p>> {
        let is_of_calls = |it: &Node<'p>| it.collection().is_some_and(|it| self.flow.part_of(it).is_some());
        let each = around(site).find(is_of_calls)?;
        let grows = |count: Node<'p>| {
            let references = count.variable().map(|it| self.code.link.references(it)).unwrap_or_default();
            references.iter().filter(|it| each.contains(**it)).any(|it| {
                it.read_by().is_some_and(|it| words::ADDS.is(it.name()))
                    || it.parent().is_some_and(|it| it.has(Modifier::Compound))
            })
        };
        let is_a_cap = |test: &Node<'p>| {
            test.is(Kind::Compare)
                && each.contains(*test)
                && !names(*test, words::RETRIES | words::CALL_FIELDS)
                && test.all(Kind::Name).any(grows)
        };
        guards(site).into_iter().find(is_a_cap)
    }

    pub(in crate::agents) fn notice_after(&self, site: Node<'p>) -> Support {
        let scope = routine(site);
        // The model may skip a tool.
        let is_in_a_tool = |call: Node| call.ancestors().any(|it| it.is(Kind::Property) && it.name() == "tools");
        let is_in_a_callback = |call: Node| site.contains(call) && call.owner() != site.owner() && !is_in_a_tool(call);
        let follows = |call: &Node<'p>| {
            *call != site
                && (site.precedes(*call) || call.contains(site) || is_in_a_callback(*call))
                && (scope.is(Kind::Function) || call.owner() == site.owner())
        };
        let mut best = Support::Missing;
        for call in scope.all(Kind::Call).filter(follows).filter(|&call| !excludes(call, site)) {
            let Some(notice) = self.notice_in(call, MAX_HELPERS) else { continue };
            let has_way_back = [call, notice].iter().any(|it| {
                chain(*it).any(|it| words::WAY_BACK.within(it))
                    || it.arguments().flat_map(|it| self.code.origins(it)).any(offers_way_back)
            });
            best = best.or(match has_way_back {
                true => Support::Present(self.code.hop(notice, format!("tells the owner with `{}`", spelled(notice)))),
                false => Support::Weak(self.code.hop(notice, "tells the owner, but links to no undo or review")),
            });
        }
        best
    }

    /// The send through a known channel that a call makes, itself or through helpers.
    fn notice_in(&self, call: Node<'p>, helpers: u8) -> Option<Node<'p>> {
        // smtplib takes the sender first.
        let recipient = option_of(call, "to").or(call
            .argument(usize::from(call.verb() == "sendmail"))
            .filter(|it| !matches!(it.kind(), Kind::Object | Kind::Keywords)));
        let is_to_an_outsider = recipient.is_some_and(|it| names(it, words::OUTSIDE_PARTY) && !names(it, words::OWNER));
        if call.argument(0).is_none()
            || is_to_an_outsider
            || around(call).any(|it| it.is(Kind::Catch))
            || self.code.is_a_log(call)
            || chain(call).any(|it| words::NOT_NOTICE.is(it))
        {
            return None;
        }
        let callees = self.code.link.callees(call);
        if self.code.settings.names_a_notice(call.verb()) || callees.is_empty() && self.is_a_send(call) {
            return Some(call);
        }
        let helpers = helpers.checked_sub(1)?;
        callees.iter().find_map(|&function| {
            if let Some(&known) = self.notices.borrow().get(&function) {
                return known;
            }
            self.notices.borrow_mut().insert(function, None);
            let notice = function.all(Kind::Call).find_map(|inner| self.notice_in(inner, helpers));
            self.notices.borrow_mut().insert(function, notice);
            notice
        })
    }

    fn is_a_send(&self, call: Node<'p>) -> bool {
        let verb = call.verb();
        let is_known = || matches!(self.code.effect_of(call, Env::TYPES), Effect::Tells | Effect::Mails);
        let is_unresolved = || self.code.libraries(call).iter().all(|it| it.is_undefined());
        let is_on_a_channel = || {
            call.receiver()
                .is_some_and(|on| self.code.origins(on).iter().any(|&it| says(it, words::NOTICE_CHANNEL | words::CHAT)))
        };
        let may_send = (words::SENDS | words::NOTIFIES | words::NOTICE_VERB).within(verb) || verb == "fetch";
        may_send
            && (is_known()
                || is_unresolved() && words::NOTIFIES.within(verb)
                || words::NOTICE_VERB.is(verb) && self.code.listed_effect(call).is_none() && is_on_a_channel())
    }
}

fn offers_way_back(node: Node) -> bool {
    node.walk().any(|it| it.name().split(' ').any(|word| words::WAY_BACK.within(word)))
}

/// Whether `call` lies in a branch other than the one that holds `site`.
fn excludes(call: Node, site: Node) -> bool {
    let shared = call.ancestors().find(|it| it.contains(site));
    shared.is_some_and(|it| {
        matches!(it.kind(), Kind::If | Kind::Switch) && !it.test().is_some_and(|test| test.contains(site))
    })
}
