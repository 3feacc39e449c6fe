//! What the findings add up to.

use serde::Serialize;

use crate::Audit;
use crate::finding::Finding;
use crate::model::Outcome;
use crate::rule::Tier;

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
        let is_unknown = self.open().any(|finding| finding.result == Outcome::Unknown);
        if self.fails_at(Tier::ReleaseBlocker) {
            Verdict::NotReady
        } else if is_unknown || self.coverage.unreadable.iter().any(|file| file.matters) {
            Verdict::Incomplete
        } else if self.fails_at(Tier::FixThisSprint) {
            Verdict::ReadyWithFollowUp
        } else if !self.has_agents {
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
