//! Many questions at once: which to show, and which are alike.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use consent::Severity;
use gate::{FullQuestion, Gate, Problem, Result, text};
use ledger::{Question, QuestionId};

use crate::questions;

#[derive(Clone, Copy, Default)]
pub struct QuestionFilter<'a> {
    pub job: Option<&'a str>,
    /// One that [`kind`] gives.
    pub kind: Option<&'a str>,
    /// Matched in any letter case.
    pub text: Option<&'a str>,
}

impl QuestionFilter<'_> {
    pub fn admits(&self, FullQuestion { question, parks }: &FullQuestion) -> bool {
        let mentions = |text: &str| {
            let Question { id, body, .. } = question;
            let action = body.action.as_ref().map_or(&body.text, |action| &action.text);
            let all = format!("{id} {action} {} {}", text::list(&body.effects, usize::MAX), parks.join(" "));
            all.to_lowercase().contains(&text.to_lowercase())
        };
        self.job.is_none_or(|job| job == question.job)
            && self.kind.is_none_or(|wanted| wanted == kind(question))
            && self.text.is_none_or(mentions)
    }
}

/// The capabilities that it needs, such as `git.push and pull.create`, or `question` for an agent's own.
pub fn kind(Question { body, .. }: &Question) -> String {
    let capabilities: BTreeSet<_> = body.effects.iter().map(|effect| effect.capability).collect();
    if body.action.is_some() { text::list(capabilities, usize::MAX) } else { "question".into() }
}

/// Questions of one job that need the same things in the same place, and are as hard to reverse.
pub struct Group<'a> {
    pub job: &'a str,
    /// Such as `git.push · acme/widgets`.
    pub likeness: String,
    pub asked: Vec<&'a FullQuestion>,
}

/// A job's groups stand together, and the gravest come first, so that routine work does not bury them.
pub fn groups<'a>(asked: impl IntoIterator<Item = &'a FullQuestion>) -> Vec<Group<'a>> {
    let severity = |asked: &FullQuestion| asked.question.body.effects.iter().map(consent::Effect::severity).max();
    let mut groups: Vec<Group<'a>> = Vec::new();
    let mut asked: Vec<_> = asked.into_iter().collect();
    // An agent's own question has no effects, and needs thought.
    asked.sort_by_key(|one| Reverse(severity(one).unwrap_or(Severity::Hard)));
    for one in asked {
        let (job, likeness) = (one.question.job.as_str(), likeness(&one.question));
        let is_alike = |group: &&mut Group<'a>| {
            group.job == job && group.likeness == likeness && severity(group.asked[0]) == severity(one)
        };
        match groups.iter_mut().find(is_alike) {
            Some(group) => group.asked.push(one),
            None => {
                let place = groups.iter().rposition(|group| group.job == job).map_or(groups.len(), |last| last + 1);
                groups.insert(place, Group { job, likeness, asked: vec![one] });
            }
        }
    }
    groups
}

fn likeness(question: &Question) -> String {
    let targets = question.body.effects.iter().map(|effect| &effect.target);
    let places: BTreeSet<_> = targets.filter_map(|target| target.repo.as_ref().or(target.host.as_ref())).collect();
    if places.is_empty() { kind(question) } else { format!("{} · {}", kind(question), text::list(places, 2)) }
}

/// What a yes to some questions would come to. It is all known before anything is signed.
#[derive(Default)]
pub struct Selection {
    pub unsigned: Vec<Question>,
    /// By a signature that still counts.
    pub approved: Vec<Question>,
    pub left_out: Vec<(QuestionId, Problem)>,
}

impl Selection {
    pub fn of(gate: &Gate, ids: &BTreeSet<QuestionId>) -> Result<Self> {
        let mut selection = Self::default();
        for &id in ids {
            match questions::held(gate, id).and_then(|question| gate::Approval::of(&question).map(|_| question)) {
                Ok(question) if gate.is_approved(&question)? => selection.approved.push(question),
                Ok(question) => selection.unsigned.push(question),
                Err(why) => selection.left_out.push((id, why.into())),
            }
        }
        Ok(selection)
    }
}
