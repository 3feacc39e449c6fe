//! SARIF 2.1.0, for code scanning. Paths start at the top of the repository.

use serde_json::{Value, json};

use crate::Audit;
use crate::finding::Finding;
use crate::model::{Hop, Outcome};
use crate::rule::{Rule, Tier};

pub(super) fn log(audit: &Audit) -> Value {
    // GitHub ignores `suppressions`, and would raise an alert for each baselined finding.
    let results = audit.findings.iter().filter(|finding| finding.result != Outcome::Pass && !finding.baselined);
    let unread = audit.coverage.unreadable.iter().map(|unread| {
        json!({
            "level": if unread.matters { "error" } else { "note" },
            "message": message(&format!("not read: {}", unread.reason)),
            "locations": [{"physicalLocation": {"artifactLocation": artifact(audit, &unread.file)}}],
        })
    });
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {
                "name": "sayso",
                "version": env!("CARGO_PKG_VERSION"),
                "rules": Rule::ALL.iter().map(|&rule| descriptor(rule)).collect::<Value>(),
            }},
            "columnKind": "unicodeCodePoints",
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": unread.collect::<Value>()}],
            "results": results.map(|finding| result(audit, finding)).collect::<Value>(),
            "properties": {"verdict": audit.verdict()},
        }],
    })
}

fn level(tier: Tier) -> &'static str {
    match tier {
        Tier::ReleaseBlocker => "error",
        Tier::FixThisSprint => "warning",
        Tier::Backlog => "note",
    }
}

fn descriptor(rule: Rule) -> Value {
    json!({
        "id": rule,
        "shortDescription": {"text": rule.summary()},
        "fullDescription": {"text": rule.summary()},
        "help": {"text": rule.page(), "markdown": rule.page()},
        "defaultConfiguration": {"level": level(rule.default_tier())},
    })
}

fn result(audit: &Audit, finding: &Finding) -> Value {
    let mut at = location(audit, &finding.at);
    let (region, column) = (&mut at["physicalLocation"]["region"], finding.excerpt.column());
    region["startColumn"] = column.into();
    region["endColumn"] = (column + finding.excerpt.marked.chars().count()).into();
    let sentences: Vec<&str> = [&finding.observed].into_iter().chain(&finding.evidence).map(String::as_str).collect();
    let mut result = json!({
        "ruleId": finding.rule,
        "ruleIndex": finding.rule as usize,
        "level": level(finding.tier()),
        "message": message(&sentences.join("\n")),
        "locations": [at],
        "partialFingerprints": {"sayso/v1": finding.fingerprint},
        "properties": {
            "result": finding.result,
            "variant": finding.variant,
            "missing": finding.missing,
            "tier": finding.tier(),
            "confidence": finding.confidence,
            "fix": finding.fix.trim(),
        },
    });
    if !finding.path.is_empty() {
        let steps: Value = finding.path.iter().map(|hop| json!({"location": location(audit, hop)})).collect();
        result["codeFlows"] = json!([{"threadFlows": [{"locations": steps}]}]);
    }
    if let Some(reason) = &finding.suppressed {
        result["suppressions"] = json!([{"kind": "inSource", "justification": reason}]);
    }
    result
}

fn location(audit: &Audit, hop: &Hop) -> Value {
    let region = json!({"startLine": hop.place.line.max(1)});
    json!({
        "physicalLocation": {"artifactLocation": artifact(audit, &hop.place.file), "region": region},
        "message": message(&hop.note),
    })
}

/// In a message, brackets make links and braces make placeholders.
fn message(text: &str) -> Value {
    let text = text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]");
    json!({"text": text.replace('{', "{{").replace('}', "}}")})
}

fn artifact(audit: &Audit, file: &str) -> Value {
    let encode = |byte: u8| match byte {
        b'/' | b'-' | b'.' | b'_' | b'~' => char::from(byte).to_string(),
        _ if byte.is_ascii_alphanumeric() => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    json!({"uri": audit.prefix.bytes().chain(file.bytes()).map(encode).collect::<String>()})
}
