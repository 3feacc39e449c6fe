//! Reads the options of a Claude Agent SDK session into a host's policy.

use program::{Kind, Node};

use super::checkpoints::Checkpoint;
use super::{Control, Judged, Seen};
use crate::agents::effects::Toolbox;
use crate::agents::inventory::Handover;
use crate::agents::shipped::Shipped;
use crate::agents::syntax::option_of;
use crate::facts::Refusal;
use crate::host_policy::{HostPolicy, Judgement, Mode};
use crate::launch::allowed;
use crate::link::{Env, Value};
use crate::model::{Aspect, Fault, Gate, Outcome, Stakes};

const MODE: [&str; 2] = ["permissionMode", "permission_mode"];
const ALLOWED: [&str; 2] = ["allowedTools", "allowed_tools"];
const DISALLOWED: [&str; 2] = ["disallowedTools", "disallowed_tools"];
const FROM_STRICT_TO_LOOSE: [Mode; 5] = [Mode::ReadOnly, Mode::Denies, Mode::Asks, Mode::AcceptsEdits, Mode::Bypasses];

pub(in crate::agents) struct Session<'p> {
    pub(in crate::agents) judgement: Judgement,
    pub(in crate::agents) judged: Judged<'p>,
    /// The option that lets tools run unasked.
    pub(in crate::agents) loosened: Option<Node<'p>>,
}

impl<'p> Control<'_, 'p> {
    /// None for a call that is not itself the session that acts.
    pub(in crate::agents) fn session(&self, handover: Handover<'p>, env: Env) -> Option<Session<'p>> {
        let (code, link, call) = (self.code, &self.code.link, handover.call);
        // In Python the options are an object of their own, and that is the call that is judged.
        // A session with an empty prompt is opened only to read its settings.
        let is_probe = option_of(call, "prompt").is_some_and(|it| it.is(Kind::Text) && it.name().is_empty());
        if is_probe || code.is_python(call) && handover.constructor == "query" {
            return None;
        }
        let options = handover.options(code, env);
        let rules = |keys: &[&'static str]| {
            link.listed_texts(&code.option(&options, keys, env)).into_iter().map(String::from).collect::<Vec<_>>()
        };
        let is_all_named = |keys: &[&'static str]| {
            link.items(&code.option(&options, keys, env)).iter().all(|it| it.value.literal(Kind::Text).is_some())
        };
        let mut policy = HostPolicy::new(code.hop(call, ""));
        policy.allowed = rules(&ALLOWED);
        // What one caller denies, another may not.
        let own = handover.options(code, if env.has_calls() { env } else { Env::OPEN });
        policy.disallowed =
            link.listed_texts(&code.option(&own, &DISALLOWED, env)).into_iter().map(String::from).collect();
        let modes = code.option(&options, &MODE, env);
        let shipped = modes.iter().filter_map(|it| it.literal(Kind::Text)).filter(|&it| !Shipped::new(code).is_off(it));
        let loosest = shipped
            .filter_map(|it| Some((Mode::named(it.name())?, it)))
            .max_by_key(|it| FROM_STRICT_TO_LOOSE.iter().position(|mode| *mode == it.0));
        policy.mode = loosest.map(|it| it.0).unwrap_or_default();
        let built_in = code.option(&options, &["tools"], env);
        let is_listed = !built_in.is_empty()
            && built_in.iter().all(|it| it.literal(Kind::List).is_some())
            && is_all_named(&["tools"]);
        policy.built_in = is_listed.then(|| rules(&["tools"]));

        let mut toolbox = Toolbox::default();
        for server in link.items(&code.option(&options, handover.facts.remote, env)) {
            match server.value {
                Value::External(it) if it.name.to_lowercase().contains("sdk") => {
                    self.effects.gather(&[server.value], server.written, &mut toolbox)
                }
                _ => toolbox.assume("an attached server's tools", server.written, Stakes::Remote),
            }
        }
        policy.attached = toolbox.modelled(code);
        let how = Checkpoint { given: handover.facts.given, refusal: Refusal::Verdict, next_node: None, edge: None };
        let hook = self.pre_tool_hook(&options, &toolbox, env);
        let callback = self.option_checkpoint(&options, handover.facts.checkpoint, how, &toolbox, env);
        (policy.hook, policy.callback) = (hook.gate.clone(), callback.gate.clone());
        let is_stamped = matches!(callback.gate, Gate::Elsewhere);
        let is_loose = matches!(policy.mode, Mode::Bypasses | Mode::AcceptsEdits);
        let listed: Vec<_> = policy.allowed.iter().map(|rule| allowed::tool(rule)).collect();
        let only_reads = policy.mode == Mode::Denies
            && matches!(hook.gate, Gate::Absent)
            && is_all_named(&ALLOWED)
            && listed.iter().all(|it| it.stakes == Stakes::Read);
        let mut judgement = policy.judge();
        if only_reads && judgement.tools.iter().all(|it| it.defined.is_none()) {
            judgement.tools = listed;
        }
        if is_stamped {
            judgement.boundary = Default::default();
        }
        let is_unread = !is_all_named(&ALLOWED) || loosest.is_none() && modes.iter().any(|it| it.is_opaque());
        if is_unread && matches!(judgement.gate, Gate::Sound(_)) && hook.strength() < 4 {
            judgement.gate =
                Gate::Unknown(code.hop(call, "has a mode or a list of approved tools that could not be read"));
        }
        let mut judged = Judged { gate: judgement.gate.clone(), ..hook.clone().or(callback) };
        judged.seen.extend(self.switch_in_a_file(&modes, &judgement));
        Some(Session {
            judgement,
            judged,
            loosened: loosest.filter(|_| is_loose).map(|it| code.setting(&options, &MODE).unwrap_or(it.1)),
        })
    }

    fn pre_tool_hook(&self, options: &[Value<'p>], toolbox: &Toolbox<'p>, env: Env) -> Judged<'p> {
        let (code, mut best) = (self.code, Judged::of(Gate::Absent));
        let Some(setting) = code.setting(options, &["hooks"]) else { return best };
        if let Some(adapter) = setting.value().filter(|&it| code.is_sayso(it)) {
            return self.by_sayso(adapter);
        }
        let how = Checkpoint { given: &["call"], refusal: Refusal::Verdict, next_node: None, edge: None };
        for group in code.link.items(&code.option(&code.option(options, &["hooks"], env), &["PreToolUse"], env)) {
            let fields = match group.value {
                Value::External(it) => it.call.into_iter().flat_map(|(call, env)| code.passed(call, env)).collect(),
                other => vec![other],
            };
            for hook in code.link.items(&code.option(&fields, &["hooks"], env)) {
                let mut judged = self.checkpoint(hook.value, setting, how, toolbox);
                let swallowed = hook.value.literal(Kind::Function).and_then(swallows_errors);
                best.seen.extend(swallowed.map(|it| {
                    Seen::new(
                        Aspect::Silence,
                        Outcome::Fail,
                        it,
                        "gives no verdict when the check fails, so the tool runs",
                    )
                }));
                // A hook that approves, or only watches, leaves the mode and the rules to decide.
                if matches!(judged.gate, Gate::Absent | Gate::Elsewhere) {
                    continue;
                }
                let matcher = code.option(&fields, &["matcher"], env).into_iter().find_map(|it| it.literal(Kind::Text));
                if let Some(matcher) = matcher.filter(|it| !matches!(it.name(), "" | "*" | ".*")) {
                    judged.gate =
                        Gate::Faulty(Fault::FailsOpen, code.hop(matcher, "hooks only the tools that it names"));
                }
                let may_throw = |it: &Node| {
                    it.all(Kind::Try).next().is_none()
                        && it.all(Kind::Call).any(|it| it.has(program::Modifier::Awaited))
                };
                let unguarded = hook
                    .value
                    .literal(Kind::Function)
                    .filter(may_throw)
                    .filter(|_| code.setting(&fields, &["onFailure", "on_failure"]).is_none());
                let silence = unguarded
                    .filter(|_| judged.strength() > 2)
                    .map(|it| Seen::new(Aspect::Silence, Outcome::Fail, it, "lets the tool run if it throws"));
                judged.seen.extend(silence);
                let seen = std::mem::take(&mut best.seen);
                best = best.or(judged);
                best.seen.extend(seen);
            }
        }
        best
    }
}

/// The handler of errors in a hook that may deny, if it does not deny too.
fn swallows_errors(hook: Node<'_>) -> Option<Node<'_>> {
    let denies = |code: Node| code.all(Kind::Text).any(|it| matches!(it.name(), "deny" | "ask" | "block"));
    let handlers =
        hook.all(Kind::Try).filter(|it| it.body().is_some_and(denies)).flat_map(|it| it.children_of(Kind::Catch));
    handlers.into_iter().find(|&it| !denies(it) && it.all(Kind::Throw).next().is_none())
}
