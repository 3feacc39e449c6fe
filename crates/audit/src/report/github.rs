//! Workflow commands, which GitHub shows as annotations. Paths start at the top of the repository.

use super::{plain, plain_lines};
use crate::Audit;
use crate::finding::Finding;
use crate::model::Outcome;
use crate::rule::Tier;

pub(super) fn render(audit: &Audit) -> String {
    let mut lines: Vec<String> = audit.open().map(|finding| annotation(audit, finding)).collect();
    for unread in audit.coverage.unreadable.iter().filter(|unread| unread.matters) {
        let file = property(&format!("{}{}", audit.prefix, unread.file));
        lines.push(format!("::warning file={file},title=not read::{}", data(&plain(&unread.reason))));
    }
    let (verdict, counts) = audit.headline();
    lines.push(format!("sayso audit: {verdict}: {counts}\n"));
    lines.join("\n")
}

fn annotation(audit: &Audit, finding: &Finding) -> String {
    let level = match finding.tier() {
        Tier::ReleaseBlocker => "error",
        _ if finding.result == Outcome::Unknown => "notice",
        _ => "warning",
    };
    let mut message = vec![plain(&finding.observed)];
    message.extend(finding.details().map(|detail| plain(detail)));
    if finding.path.len() > 1 {
        message.extend(finding.path.iter().zip(1..).map(|(hop, number)| plain(&format!("{number}. {hop}"))));
    }
    message.extend((!finding.fix.is_empty()).then(|| format!("\n{}", plain_lines(finding.fix.trim()))));
    format!(
        "::{level} file={},line={},col={},title={} ({})::{}",
        property(&format!("{}{}", audit.prefix, finding.at.place.file)),
        finding.at.place.line,
        finding.excerpt.column(),
        finding.rule.name(),
        finding.level(),
        data(&message.join("\n")),
    )
}

fn data(text: &str) -> String {
    super::without_commands(text).replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&plain(text)).replace(':', "%3A").replace(',', "%2C")
}
