//! The one definition of "the same action". Questions, approvals and denials all key on it.

use std::collections::BTreeSet;
use std::io;

use consent::{Capability, Effect, Pin, Pins, Push, Quantity, Source, Target};
use ledger::{Invocation, Question, State};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::gist::gist;
use crate::{digest, redact};

/// What an agent reached for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Action {
    pub effects: Vec<Effect>,
    /// Its text, and its pins.
    pub invocation: Invocation,
}

impl Action {
    /// An action with no folder and no pins.
    pub fn new(tool: impl Into<String>, text: String, effects: Vec<Effect>) -> Self {
        Self { effects, invocation: Invocation { tool: tool.into(), text, ..Invocation::default() } }
    }

    /// The one that a question holds, as it was stored.
    pub fn held_by(question: &Question) -> Option<Self> {
        Some(Self { effects: question.body.effects.clone(), invocation: question.body.action.clone()? })
    }

    /// The same for each retry. Where effects and pins say all that it would do, its wording and folder do not count.
    /// Nor do the pins, which [`Action::find_among`] and an approval compare.
    pub(crate) fn key(&self) -> String {
        let Invocation { tool, text, cwd, project_folder, .. } = &self.invocation;
        if let Some(thread) = self.lone_merge_or_close() {
            return hash(&thread);
        }
        if self.only_pushes_commits() {
            return hash(&sorted(&self.effects));
        }
        // The folder may be what chooses an unknown target, such as a database.
        let is_portable = self.effects.iter().all(Effect::is_fully_known);
        let folder = project_folder.as_ref().filter(|_| is_portable).or(cwd.as_ref());
        let text = if tool == Invocation::SHELL { gist(text, cwd.as_deref()) } else { text.trim() };
        let key = hash(&(tool, text, folder, self.files(), sorted(&self.effects)));
        match &self.invocation.branch {
            Some(branch) if self.effects.iter().any(Effect::depends_on_branch) => hash(&(key, branch)),
            _ => key,
        }
    }

    /// Whether its effects and pins leave part of what it would do to its text.
    pub fn is_known_by_text(&self) -> bool {
        self.lone_merge_or_close().is_none() && !self.only_pushes_commits()
    }

    fn only_pushes_commits(&self) -> bool {
        self.effects.iter().all(|effect| self.is_pinned_push(effect)) && !self.effects.is_empty()
    }

    /// Its own question, among those that have its key: one for the very same pins, else one that it has moved on from.
    /// An approval is not given up for a try with another method or other options.
    pub(crate) fn find_among(&self, mut questions: Vec<Question>) -> Option<Question> {
        let now = &self.invocation;
        let rank = |Question { body, state, .. }: &Question| {
            let then = body.action.as_ref()?;
            // Format 1 had no pins to differ in.
            let is_same_choice = body.remarks.is_none() || chosen(&then.pins) == chosen(&redact::pins(&now.pins));
            match (is_same_choice, sends(&then.pushes) == sends(&now.pushes)) {
                (true, true) => Some(0),
                (false, _) if *state == State::Approved => None,
                (_, sends_the_same) => (sends_the_same || sources(then) == sources(now)).then_some(1),
            }
        };
        let (_, best) = questions.iter().enumerate().filter_map(|(at, question)| Some((rank(question)?, at))).min()?;
        Some(questions.swap_remove(best))
    }

    /// What format 1 keyed on. Its signed approvals name that, so they cannot be migrated. It is `None` for an
    /// application's call, whose key has not changed.
    pub(crate) fn first_format_key(&self) -> Option<String> {
        let Invocation { tool, text, cwd, pins, pushes, .. } = &self.invocation;
        if cwd.is_none() && pushes.is_empty() {
            return None;
        }
        let mut effects = self.effects.clone();
        if pins.iter().any(|(pin, _)| *pin == Pin::Package) {
            let published = effects.iter_mut().filter(|effect| effect.capability == Capability::ReleasePublish);
            published.for_each(|effect| effect.target.name = None);
        }
        let mut temporary = self.files();
        temporary.retain(|(path, _)| path.starts_with('/'));
        Some(match self.lone_merge_or_close() {
            Some(thread) => hash(&thread),
            None => hash(&(tool, text.trim(), cwd, temporary, sorted(&effects))),
        })
    }

    fn lone_merge_or_close(&self) -> Option<(Capability, String)> {
        use Capability::{IssueClose, PullClose, PullMerge};
        match &self.effects[..] {
            [
                Effect {
                    capability: done @ (PullMerge | PullClose | IssueClose),
                    target,
                    quantity: Quantity::Exactly(1),
                    ..
                },
            ] => target.number.and(target.object()).map(|thread| (*done, thread)),
            _ => None,
        }
    }

    /// Whether it pushes commits that exist already. Otherwise the rest of the text says what it sends.
    fn is_pinned_push(&self, effect: &Effect) -> bool {
        let mut sources = self.invocation.pushes.iter().filter(|push| push.is_to(&effect.target)).peekable();
        effect.capability.is_push()
            && effect.is_fully_known()
            && sources.peek().is_some()
            && sources.all(|push| !push.is_open_ended())
    }

    fn files(&self) -> Vec<(&String, &Option<String>)> {
        self.invocation.files.iter().map(|file| (&file.path, &file.text)).collect()
    }
}

fn chosen(pins: &Pins) -> Vec<&(Pin, String)> {
    pins.iter().filter(|(pin, _)| pin.is_chosen()).collect()
}

pub(crate) fn sends(pushes: &[Push]) -> BTreeSet<[Option<&String>; 4]> {
    pushes.iter().map(Push::sends).collect()
}

/// The name of each push's source. What is checked out goes by its branch.
fn sources(Invocation { pushes, branch, .. }: &Invocation) -> BTreeSet<Option<&str>> {
    let names = pushes.iter().map(|push| match &push.source {
        Source::Revision(name) if name == "HEAD" => branch.as_deref().or(Some(name)),
        Source::Revision(name) => Some(name.strip_prefix("refs/heads/").unwrap_or(name)),
        Source::Nothing | Source::Refs(_) | Source::Derived(_) | Source::Unknown => None,
    });
    names.collect()
}

fn sorted(effects: &[Effect]) -> Vec<(Capability, &Target, Quantity)> {
    let mut effects: Vec<_> =
        effects.iter().map(|effect| (effect.capability, &effect.target, effect.quantity)).collect();
    effects.sort_by_key(|&(capability, target, _)| (capability, target));
    effects
}

fn hash(identity: &impl Serialize) -> String {
    let mut hashing = Hashing(Sha256::new());
    match serde_json::to_writer(&mut hashing, identity) {
        Ok(()) => base16ct::lower::encode_string(&hashing.0.finalize()),
        // No other action may share the result.
        Err(_) => digest(crate::unique_id()),
    }
}

/// Takes the [`digest`] of what is written, so that a call of many megabytes is not copied for it.
struct Hashing(Sha256);

impl io::Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
