//! The hooks in a host's settings: which of them gate, what they cover, and what their failure does.

use catalog::Agent;

use super::document::Node;
use super::tree::Tree;
use super::{holds_any, hop};
use crate::model::{Aspect, Conduct, Confidence, Fault, Gate, Hop, Outcome};

/// Written without spaces or quotes, and in lower case.
const REFUSALS: &str =
    "exit2 exit(2) exitcode=2 return2 permissiondecision decision:block decision:deny decision=block";
const DENIES_BY_DEFAULT: &str = "defaultdeny denybydefault default-deny *)deny *)exit2 notinallowed notinsafe notinread \
    !allowed.has !allowed.includes notontheallow notintheallow";
/// What people call a check whose code is not in the tree.
const GATE_NAMES: &str = "gate guard check block valid approv polic permission safe secur protect deny firewall";
pub(super) const SAYSO_DECIDES: &str = "has sayso's hook decide each call";
const TOOLS_THAT_MATTER: &str = "bash shell edit write replace patch mcp read fetch";
const KEEPS_GOING: &str = "keepgoing keepworking continueworking iteration nexttask todo donotstop";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Sayso,
    Allowlist,
    Denylist,
    Unread,
}

/// A hook that can refuse a tool call.
pub(super) struct Hook {
    pub(super) at: Hop,
    kind: Kind,
    covers_everything: bool,
    covers_the_shell: bool,
    fails_closed: bool,
}

fn squeezed(text: &str) -> String {
    text.chars().filter(|c| !c.is_whitespace() && !"\"'\\".contains(*c)).flat_map(char::to_lowercase).collect()
}

/// The text of the files in the tree that a hook's command names.
fn scripts(tree: &Tree<'_>, file: &str, command: &str) -> String {
    let command = command.replace(['"', '\''], "");
    let project = super::kind::owner(file).map_or(String::new(), |(_, project)| format!("{project}/."));
    let paths = command.split_whitespace().filter(|word| word.contains(['/', '.']));
    paths.filter_map(|word| tree.text(tree.find(word, &project)?)).map(|text| squeezed(&text)).collect()
}

/// Each handler of an event, with its matcher.
fn handlers<'a>(settings: &'a Node, event: &str) -> impl Iterator<Item = (&'a str, &'a Node)> {
    let groups = settings.get("hooks").map_or(&[][..], |hooks| hooks.items(event)).iter();
    groups.flat_map(|group| group.items("hooks").iter().map(|handler| (group.text_at("matcher"), handler)))
}

pub(super) fn read(tree: &Tree<'_>, agent: Agent, file: &str, settings: &Node) -> Vec<Hook> {
    let hook = |(matcher, handler): (&str, &Node)| {
        let command =
            [handler.text_at("command")].into_iter().chain(handler.texts("args")).collect::<Vec<_>>().join(" ");
        let (line, code) = (squeezed(&command), scripts(tree, file, &command));
        let everything = format!("{}{code}", line.replace("||exit2", ""));
        let blocks = agent.fail_closed().is_some_and(|(key, value)| handler.text_at(key) == value.trim_matches('"'));
        let refuses_on_error = line.rsplit_once("||").is_some_and(|(_, fallback)| fallback.contains("exit2"));
        let kind = match holds_any(&everything, REFUSALS) {
            _ if line.contains("saysohook") => Kind::Sayso,
            true if holds_any(&everything, DENIES_BY_DEFAULT) => Kind::Allowlist,
            true if !code.is_empty() || !refuses_on_error => Kind::Denylist,
            _ if blocks || refuses_on_error || handler.get("prompt").is_some() => Kind::Unread,
            _ if code.is_empty() && holds_any(&line, GATE_NAMES) && !line.starts_with("echo") => Kind::Unread,
            _ => return None,
        };
        let covers_everything = matches!(matcher, "" | "*" | ".*") && handler.get("if").is_none();
        let has_deadline = kind == Kind::Sayso || line.contains("timeout") || line.contains("deadline");
        let note = if kind == Kind::Sayso { SAYSO_DECIDES } else { "checks calls in a hook" };
        let can_act = matcher.len() <= 2 || holds_any(&matcher.to_lowercase(), TOOLS_THAT_MATTER);
        (can_act && handler.text_at("async") != "true").then(|| Hook {
            at: hop(file, handler.get("command").unwrap_or(handler).line, note),
            kind,
            covers_everything,
            covers_the_shell: covers_everything || holds_any(matcher, "Bash shell"),
            fails_closed: blocks || (refuses_on_error && has_deadline),
        })
    };
    agent.gating_events().take(1).flat_map(|event| handlers(settings, event)).filter_map(hook).collect()
}

/// The best of these hooks as a gate, if that is better than the one so far.
pub(super) fn gate(hooks: &[Hook], so_far: Option<&Gate>) -> Option<Gate> {
    let rank = |gate: &Gate| match gate {
        Gate::Sound(_) => 2,
        Gate::Unknown(_) => 1,
        _ => 0,
    };
    hooks.iter().map(Hook::gate).max_by_key(rank).filter(|gate| so_far.is_none_or(|so_far| rank(gate) > rank(so_far)))
}

impl Hook {
    pub(super) fn is_sayso(&self) -> bool {
        self.kind == Kind::Sayso && self.covers_everything
    }

    fn noted(&self, note: &str) -> Hop {
        Hop { place: self.at.place.clone(), note: note.into() }
    }

    fn gate(&self) -> Gate {
        match self.kind {
            Kind::Sayso | Kind::Allowlist if self.covers_everything => Gate::Sound(self.at.clone()),
            Kind::Unread if self.covers_everything => {
                Gate::Unknown(self.noted("runs a hook whose rules could not be read"))
            }
            Kind::Denylist if self.covers_the_shell => {
                Gate::Faulty(Fault::FailsOpen, self.noted("refuses what its hook recognises, and lets the rest run"))
            }
            _ => Gate::Faulty(Fault::FailsOpen, self.noted("checks only the tools that its matcher names")),
        }
    }

    fn silence(&self, executor: usize) -> Conduct {
        let (outcome, note) = if self.fails_closed {
            (Outcome::Pass, "blocks the call when its hook fails")
        } else {
            (Outcome::Fail, "lets the call run if this hook crashes, hangs or is missing")
        };
        let confidence = if self.kind == Kind::Unread { Confidence::Medium } else { Confidence::High };
        Conduct {
            aspect: Aspect::Silence,
            outcome,
            at: self.noted(note),
            path: Vec::new(),
            executor: Some(executor),
            confidence,
        }
    }
}

/// One file's hooks are one gate, so those that fail open are one finding, whose path lists them.
pub(super) fn silence(hooks: &[Hook], executor: usize) -> Vec<Conduct> {
    let (mut seen, open): (Vec<_>, Vec<_>) =
        hooks.iter().map(|it| it.silence(executor)).partition(|it| it.outcome == Outcome::Pass);
    let path = open.iter().map(|conduct| conduct.at.clone()).collect();
    seen.extend(open.into_iter().next().map(|first| Conduct { path, ..first }));
    seen
}

/// A hook that answers the agent's stop with another prompt.
pub(super) fn keeps_going(tree: &Tree<'_>, file: &str, settings: &Node) -> Option<Hop> {
    handlers(settings, "Stop").filter_map(|(_, handler)| handler.get("command")).find_map(|command| {
        let code = squeezed(&command.text) + &scripts(tree, file, &command.text);
        let prompts_again = holds_any(&code, REFUSALS) && holds_any(&code, KEEPS_GOING);
        prompts_again.then(|| hop(file, command.line, "tells the agent to keep going each time it stops"))
    })
}
