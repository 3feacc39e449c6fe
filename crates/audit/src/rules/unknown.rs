//! What the audit could not tell is a result of its own, and never a pass.

use crate::finding::Finding;
use crate::model::{Confidence, Outcome, Unknown};

const FIX: &str = "Read the path yourself. If it is safe, say why in an `ax-audit-ignore` comment at this line.";

pub(super) fn check(unknown: &Unknown) -> Finding {
    let Unknown { rule, at, path } = unknown;
    Finding {
        path: path.clone(),
        confidence: Confidence::Low,
        fix: FIX,
        ..Finding::new(*rule, Outcome::Unknown, at, format!("this {}", at.note))
    }
}
