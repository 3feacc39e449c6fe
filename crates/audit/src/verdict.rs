//! What the findings add up to.

use serde::Serialize;

use crate::Audit;
use crate::finding::{Finding, Tier};
use crate::model::Outcome;

const FOLLOW_UP_FINDINGS: usize = 4;
const MAX_UNKNOWN_PERCENT: usize = 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    NotReady,
    Incomplete,
    ReadyWithFollowUp,
    NoAgents,
    Ready,
}

impl Audit {
    pub fn verdict(&self) -> Verdict {
        let unknown = self.open().filter(|finding| finding.result == Outcome::Unknown).count();
        if self.fails_at(Tier::ReleaseBlocker) {
            Verdict::NotReady
        } else if unknown * 100 > (self.findings.len() + self.unchanged) * MAX_UNKNOWN_PERCENT
            || self.coverage.unreadable.iter().any(|file| file.matters)
        {
            Verdict::Incomplete
        } else if self.open().filter(|finding| finding.tier() == Tier::FixThisSprint).count() >= FOLLOW_UP_FINDINGS {
            Verdict::ReadyWithFollowUp
        } else if self.coverage.executors == 0 && self.answers.iter().all(|answer| answer.evidence.is_empty()) {
            Verdict::NoAgents
        } else {
            Verdict::Ready
        }
    }

    /// Whether a failure or warning that nobody has accepted is at least this urgent.
    pub fn fails_at(&self, tier: Tier) -> bool {
        self.open().any(|finding| finding.is_fault() && finding.tier() >= tier)
    }

    /// What a person has still to look at, most urgent first.
    pub(crate) fn open(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.is_open() && finding.result != Outcome::Pass)
    }
}
