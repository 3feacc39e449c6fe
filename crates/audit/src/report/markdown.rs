//! Markdown, for a pull request or a job summary, with the paths drawn in Mermaid.

use std::collections::HashMap;

use super::{plain, prose_and_code};
use crate::finding::Finding;
use crate::model::{Hop, Outcome};
use crate::{Audit, Verdict};

/// GitHub draws no diagram much larger than this.
const MAX_EDGES: usize = 150;

pub(super) fn render(audit: &Audit) -> String {
    let (verdict, counts) = audit.headline();
    let mut blocks = vec![format!("# sayso audit: {verdict}"), counts];
    blocks.extend(diagram(audit));
    let mut fixes_shown: HashMap<&str, usize> = HashMap::new();
    for (finding, number) in audit.open().zip(1..) {
        blocks.extend(section(finding, number));
        let (first, (prose, code)) = (*fixes_shown.entry(&finding.fix).or_insert(number), prose_and_code(&finding.fix));
        if !prose.is_empty() && first == number {
            blocks.push(format!("**Fix.** {prose}"));
            blocks.extend((!code.is_empty()).then(|| format!("```\n{code}\n```")));
        } else if !prose.is_empty() {
            blocks.push(format!("**Fix.** As for finding {first}."));
        }
    }
    let passes: Vec<String> = audit.findings.iter().filter(|it| it.result == Outcome::Pass).map(pass).collect();
    if !passes.is_empty() {
        blocks.push(format!(
            "<details><summary>{} passed</summary>\n\n{}\n\n</details>",
            passes.len(),
            passes.join("\n")
        ));
    }
    if audit.verdict() != Verdict::NoAgents {
        blocks.extend(["## The four questions".into(), questions(audit)]);
    }
    blocks.extend(["## Coverage".into(), audit.coverage_sentence()]);
    let unread = audit
        .coverage
        .unreadable
        .iter()
        .map(|it| format!("- Not read: {}", literal(&format!("{}: {}", it.file, it.reason))));
    let stated = audit.coverage.statements.iter().map(|it| format!("- Relied on: {}", literal(&it.sentence())));
    blocks.push(unread.chain(stated).collect::<Vec<_>>().join("\n"));
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn section(finding: &Finding, number: usize) -> [String; 4] {
    let steps = finding.path.iter().zip(1..).map(|(hop, step)| format!("{step}. {}", literal(&hop.to_string())));
    let details = finding.details().map(|detail| format!("- {}", literal(detail)));
    [
        format!("## {number}. `{}` ({})", finding.rule.name(), finding.level()),
        literal(&format!("At {}, {}.", finding.at.place, finding.observed)),
        steps.collect::<Vec<_>>().join("\n"),
        details.collect::<Vec<_>>().join("\n"),
    ]
}

fn pass(finding: &Finding) -> String {
    format!("- `{}`: {}", finding.rule.name(), literal(&format!("{} {}", finding.at.place, finding.observed)))
}

fn questions(audit: &Audit) -> String {
    let rows = audit.answers.iter().map(|it| {
        let evidence = it.evidence.first().map_or(String::new(), |evidence| literal(evidence));
        format!("\n| {} | {} | {} | {evidence} |", it.question, it.result.name(), it.answer)
    });
    format!("| Question | Result | Answer | Evidence |\n| --- | --- | --- | --- |{}", rows.collect::<String>())
}

fn diagram(audit: &Audit) -> Option<String> {
    let (mut nodes, mut edges, mut faults) = (Vec::<&Hop>::new(), Vec::new(), Vec::new());
    for finding in audit.open().filter(|finding| finding.is_fault() && finding.path.len() > 1) {
        if edges.len() + finding.path.len() > MAX_EDGES {
            break;
        }
        let mut previous = None;
        for hop in &finding.path {
            let node = nodes.iter().position(|known| *known == hop).unwrap_or(nodes.len());
            nodes.extend((node == nodes.len()).then_some(hop));
            edges.extend(previous.replace(node).map(|from| (from, node)).filter(|edge| !edges.contains(edge)));
            faults.extend((*hop == finding.at).then(|| format!("n{node}")));
        }
    }
    let mut lines = vec!["```mermaid".to_owned(), "flowchart TD".into()];
    for (number, hop) in nodes.iter().enumerate() {
        lines.push(format!("  n{number}[\"{}<br>{}\"]", label(&hop.place.to_string()), label(&hop.note)));
    }
    lines.extend(edges.iter().map(|(from, to)| format!("  n{from} --> n{to}")));
    if !faults.is_empty() {
        lines.push(format!("  classDef finding stroke:#d1242f,stroke-width:3px\n  class {} finding", faults.join(",")));
    }
    (!edges.is_empty()).then(|| lines.join("\n") + "\n```")
}

/// Text for a Mermaid node, with all that could be syntax written as an entity.
fn label(text: &str) -> String {
    let escape =
        |c: char| if c.is_alphanumeric() || " ./:,-'".contains(c) { c.into() } else { format!("#{};", c as u32) };
    plain(text).replace('`', "").chars().map(escape).collect()
}

/// Text that renders as itself. What stands between backticks becomes code, where no mention or link is live.
fn literal(text: &str) -> String {
    let text = plain(text);
    let pieces: Vec<&str> = text.split('`').collect();
    let piece = |(index, piece): (usize, &&str)| {
        let is_code = index % 2 == 1 && index + 1 < pieces.len() && !piece.is_empty() && !pieces[index + 1].is_empty();
        let is_last = index % 2 == 1 && index + 2 == pieces.len() && !piece.is_empty();
        if (is_code || is_last) && !piece.contains(['|', '<', '\\']) { format!("`{piece}`") } else { escaped(piece) }
    };
    pieces.iter().enumerate().map(piece).collect()
}

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        // A word joiner keeps GitHub from making a mention or a reference of it.
        '@' | '#' => format!("\\{c}&#8288;"),
        '\\' | '*' | '_' | '[' | ']' | '|' | '~' | '!' | '$' => format!("\\{c}"),
        _ => String::from(c),
    };
    text.chars().map(escape).collect::<String>().replace("://", ":&#8288;//").replace("www.", "www&#8288;.")
}
