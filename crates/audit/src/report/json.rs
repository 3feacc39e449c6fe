//! The JSON report, whose field names are a contract.

use serde::{Serialize, Serializer};

use crate::finding::{Feature, Finding, Half};
use crate::model::{Confidence, Outcome};
use crate::rule::{Rule, Tier};
use crate::rules::Answer;
use crate::{Audit, Coverage, Verdict};

#[derive(Serialize)]
pub(super) struct Report<'a> {
    verdict: Verdict,
    findings: Vec<Item<'a>>,
    #[serde(serialize_with = "by_key")]
    questions: &'a [Answer],
    coverage: &'a Coverage,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Item<'a> {
    rule: Rule,
    result: Outcome,
    variant: Option<&'a str>,
    missing: &'a [Half],
    file: &'a str,
    line: u32,
    column: usize,
    path: Vec<Step<'a>>,
    feature: Option<Feature>,
    default_tier: Tier,
    assigned_tier: Tier,
    tier_reason: &'a str,
    confidence: Confidence,
    observed: &'a str,
    evidence: &'a [String],
    fix: String,
    suppressed: bool,
    suppression_reason: Option<&'a str>,
    baselined: bool,
    fingerprint: &'a str,
}

#[derive(Serialize)]
struct Step<'a> {
    file: &'a str,
    line: u32,
    note: &'a str,
}

pub(super) fn report(audit: &Audit) -> Report<'_> {
    let findings = audit.findings.iter().map(item).collect();
    Report { verdict: audit.verdict(), findings, questions: &audit.answers, coverage: &audit.coverage }
}

fn by_key<S: Serializer>(answers: &[Answer], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(answers.iter().map(|answer| (answer.key, answer)))
}

fn item(finding: &Finding) -> Item<'_> {
    let (assigned_tier, tier_reason) = finding.tier_and_reason();
    let steps = finding.path.iter().map(|hop| Step { file: &hop.place.file, line: hop.place.line, note: &hop.note });
    Item {
        rule: finding.rule,
        result: finding.result,
        variant: finding.variant,
        missing: &finding.missing,
        file: &finding.at.place.file,
        line: finding.at.place.line,
        column: finding.excerpt.column(),
        path: steps.collect(),
        feature: finding.feature,
        default_tier: finding.rule.default_tier(),
        assigned_tier,
        tier_reason,
        confidence: finding.confidence,
        observed: &finding.observed,
        evidence: &finding.evidence,
        fix: finding.fix.trim().into(),
        suppressed: finding.suppressed.is_some(),
        suppression_reason: finding.suppressed.as_deref(),
        baselined: finding.baselined,
        fingerprint: &finding.fingerprint,
    }
}
