//! Findings that a project has accepted, under fingerprints that survive moved lines.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Half};
use crate::model::Outcome;
use crate::rule::Tier;

const VERSION: u32 = 1;

/// A stored format: later releases must read this one, and compute the same fingerprints.
#[derive(Serialize, Deserialize)]
pub struct Baseline {
    version: u32,
    findings: Vec<Entry>,
}

/// It holds no line number, so that the file changes only when the findings do.
#[derive(Serialize, Deserialize)]
struct Entry {
    fingerprint: String,
    rule: String,
    file: String,
    tier: Tier,
    fails: bool,
    missing: Vec<Half>,
}

impl Baseline {
    pub(crate) fn of(findings: &[Finding]) -> Self {
        let entries = findings.iter().filter(|it| it.result != Outcome::Pass && it.suppressed.is_none());
        let mut findings: Vec<Entry> = entries.map(Entry::of).collect();
        findings.sort_by(|a, b| (&a.file, &a.rule, &a.fingerprint).cmp(&(&b.file, &b.rule, &b.fingerprint)));
        Self { version: VERSION, findings }
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u32,
        }
        let text = text.trim_start_matches('\u{feff}');
        let unreadable = |cause| format!("not a baseline from `--write-baseline`: {cause}");
        match serde_json::from_str::<Header>(text).map_err(unreadable)?.version {
            VERSION => serde_json::from_str(text).map_err(unreadable),
            other => Err(format!("a baseline of version {other} needs a later release of sayso")),
        }
    }

    pub fn to_json(&self) -> String {
        crate::report::pretty(self)
    }

    pub fn count(&self) -> usize {
        self.findings.len()
    }

    /// A finding that has grown worse is a new one.
    pub(crate) fn accepts(&self, finding: &Finding) -> bool {
        self.findings.iter().any(|entry| {
            entry.fingerprint == finding.fingerprint
                && finding.tier() <= entry.tier
                && (entry.fails || finding.result != Outcome::Fail)
                && finding.missing.iter().all(|half| entry.missing.contains(half))
        })
    }
}

impl Entry {
    fn of(finding: &Finding) -> Self {
        Self {
            fingerprint: finding.fingerprint.clone(),
            rule: finding.rule.name().into(),
            file: finding.at.place.file.clone(),
            tier: finding.tier(),
            fails: finding.result == Outcome::Fail,
            missing: finding.missing.clone(),
        }
    }
}

/// Hashes the rule, the file, the enclosing names and the marked code's letters and digits. Twins are numbered.
pub(crate) fn fingerprint(findings: &mut [Finding], file_name: impl Fn(&str) -> String) {
    let mut twins: HashMap<(u64, bool), u32> = HashMap::new();
    for finding in findings {
        let code: String = finding.excerpt.marked.chars().filter(|c| c.is_alphanumeric()).collect();
        let place = &finding.at.place;
        let hash = fnv1a(&[finding.rule.name(), &file_name(&place.file), &place.symbol, &code].join("\0"));
        let count = twins.entry((hash, finding.result == Outcome::Pass)).or_default();
        *count += 1;
        finding.fingerprint = format!("{hash:016x}-{count}");
    }
}

fn fnv1a(text: &str) -> u64 {
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
}
