//! `comm-unrequested-action-no-consent` and `ci-agent-no-consent`: does unprompted work have a boundary and a notice?

use super::{Rule, boundary_of, path, tool_names, tools_above};
use crate::finding::{Feature, Finding, Half};
use crate::model::{Executor, Outcome, Run, Stakes, Support};

pub(super) fn check(run: &Run, executor: &Executor) -> Finding {
    let rule = if run.in_workflow { Rule::WorkflowNoConsent } else { Rule::NoConsent };
    let finding = |result, observed| Finding {
        path: path(Some(run), executor, None),
        confidence: run.confidence.min(executor.confidence),
        ..Finding::new(rule, result, &run.trigger, observed)
    };
    let stakes = run.as_called.as_ref().map_or(executor.stakes(), |it| it.0);
    if stakes <= Stakes::Draft {
        let evidence = vec![format!("executor: {}", executor.at)];
        return Finding { evidence, ..finding(Outcome::Pass, "the agent only reads, drafts or keeps its own notes") };
    }
    let (boundary, notice) = (boundary_of(run, executor), &run.notice);
    let (result, observed) = judge(&boundary, notice, stakes);
    let halves = [(Half::Boundary, &boundary), (Half::Notice, notice)];
    let missing: Vec<Half> = halves.iter().filter(|half| half.1.strength() == 0).map(|half| half.0).collect();
    let mut evidence = vec![
        describe("boundary", &boundary, "no code on this path limits what the run may do"),
        describe("notice", notice, "no code on this path tells the owner what was done"),
        format!("tools that act: {}", tool_names(&tools_above(executor, Stakes::Draft))),
    ];
    if run.in_workflow && result != Outcome::Pass {
        evidence.push("branch protection may limit it further, but cannot be seen from the repository".into());
    }
    Finding {
        feature: if missing == [Half::Notice] { Some(Feature::Dashboard) } else { Feature::of(stakes) },
        missing,
        evidence,
        fix: if result == Outcome::Pass { String::new() } else { run.consent_fix.into() },
        ..finding(result, observed)
    }
}

fn judge(boundary: &Support, notice: &Support, stakes: Stakes) -> (Outcome, &'static str) {
    use Outcome::{Fail, Pass, Warn};
    use Support::{Missing, Present, Weak};
    match (boundary, notice) {
        (Missing, Missing) => (Fail, "an agent acts unprompted, with no boundary and no notice"),
        (Missing, _) => (Fail, "an agent acts unprompted, with no boundary"),
        (_, Missing) if stakes <= Stakes::Reversible => (Warn, "an agent makes reversible changes, with no notice"),
        (_, Missing) => (Fail, "an agent acts unprompted, with no notice"),
        (Weak(_), _) => (Warn, "an agent acts unprompted, within a weak boundary"),
        (_, Weak(_)) => (Warn, "an agent acts unprompted, and its notice offers no undo or review"),
        (Present(_), Present(_)) => (Pass, "unprompted work has a boundary and a notice"),
    }
}

fn describe(half: &str, support: &Support, absence: &str) -> String {
    match support {
        Support::Missing => format!("missing {half}: {absence}"),
        Support::Weak(hop) => format!("weak {half}: {hop}"),
        Support::Present(hop) => format!("{half}: {hop}"),
    }
}
