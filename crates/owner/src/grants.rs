//! Drafting grants, from terms or from what was held, and ending them all.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use consent::{Capability, Dimension, Effect, Grant, Limit, Meter, Period, Rule, Scope, Time, Verdict, glob};
use effects::World;
use gate::{Error, Gate, GrantState, ListedGrant, Result, SERVED, time};
use ledger::{Event, GrantId, Notice, NoticeId, Question, QuestionId, State};

use crate::ensure;
use crate::terms::{self, Terms};

/// The grant that `terms` come to, in `repository`. Relative paths in them start where `world` stands.
pub fn draft(job: &str, repository: Option<String>, terms: Terms, world: &dyn World) -> Result<Grant> {
    let Terms { rules, limits, expires, review, run_seconds, expose, unconfined } = terms;
    for limit in &limits {
        if let Meter::Count(counted) = limit.meter {
            ensure!(
                rules.iter().any(|rule| rule.speaks_of(counted)),
                "a limit counts {counted}, which this does not grant"
            );
        }
    }
    let allows_something = !rules.is_empty() || !limits.is_empty() || !expose.is_empty() || run_seconds.is_some();
    ensure!(allows_something, "this would grant nothing");
    if repository.as_deref() == Some(SERVED) {
        ensure!(review.is_none(), "a server runs no reviewer, so this would allow nothing; leave `review` out");
        ensure!(
            !rules.iter().any(|rule| rule.own),
            "a server does not learn what a job created, so `own` would allow nothing; narrow it by author or branch"
        );
    }
    let exposed =
        |name: String| if name.contains(['/', '~', '.']) { gate::path_pattern(&name, world.cwd()) } else { name };
    Ok(Grant {
        job: job.to_owned(),
        repository,
        rules,
        limits,
        expires: terms::expiry(expires, time::DAY)?,
        review: review.map(|command| reviewer(command, world)).transpose()?,
        run_seconds,
        expose: expose.into_iter().map(exposed).collect(),
        unconfined,
        ..Grant::default()
    })
}

/// A reviewer runs with the owner's rights, so the agent must not be able to rewrite it.
fn reviewer(command: String, world: &dyn World) -> Result<String> {
    ensure!(!command.trim().is_empty(), "--review is empty");
    ensure!(
        gate::redact(&command) == command,
        "--review holds a secret, and would be stored; put it in a script instead"
    );
    for word in command.split_whitespace().map(|word| word.trim_matches(['"', '\''])) {
        let path = PathBuf::from(gate::path_pattern(word, world.cwd()));
        let is_editable = path.is_file() && world.workspace().is_some_and(|workspace| path.starts_with(workspace));
        ensure!(
            !is_editable,
            "the reviewer uses {word}, which an agent here could edit; keep it outside the workspace"
        );
        let is_relative = Path::new(word).is_relative() && !word.starts_with('~');
        ensure!(
            !(is_relative && path.is_file()),
            "the reviewer runs in another folder; write {word} as {}",
            path.display()
        );
    }
    Ok(command)
}

/// One grant for each job and repository, reaching exactly the targets that were held.
pub fn covering(questions: &[Question], expires: Time) -> Result<Vec<(Grant, Vec<QuestionId>)>> {
    let mut grants: Vec<(Grant, Vec<QuestionId>)> = Vec::new();
    for Question { id, job, body, .. } in questions {
        let repository = &body.origin.repository;
        let at = grants.iter().position(|(grant, _)| (&grant.job, &grant.repository) == (job, repository));
        let at = at.unwrap_or_else(|| {
            grants.push((
                Grant { job: job.clone(), repository: repository.clone(), expires, ..Grant::default() },
                Vec::new(),
            ));
            grants.len() - 1
        });
        let (grant, covered) = &mut grants[at];
        for effect in body.effects.iter().filter(|effect| effect.capability != Capability::GitDiscard) {
            let rule = narrow_rule(*id, effect, job).map_err(|why| why.hint("approve it once, without --for"))?;
            if !grant.rules.contains(&rule) {
                grant.rules.push(rule);
            }
        }
        ensure!(!grant.rules.is_empty(), "{id} needs nothing that a grant can hold; approve it once, without --for");
        covered.push(*id);
    }
    Ok(grants)
}

/// The rule that reaches exactly what one effect lands on.
fn narrow_rule(id: QuestionId, effect: &Effect, job: &str) -> Result<Rule> {
    let capability = effect.capability;
    ensure!(capability.is_grantable(), "{id} needs {capability}, which no grant can hold");
    let mut scope = Scope::new();
    for &dimension in capability.dimensions() {
        let is_incidental =
            matches!(dimension, Dimension::Base | Dimension::Author) && !terms::must_be_given(capability, dimension);
        let pattern = dimension.of(&effect.target).map(glob::escape).or(is_incidental.then(|| "*".into()));
        ensure!(
            pattern.is_some() || capability == Capability::SecretRead && !effect.target.to_string().is_empty(),
            "{id} does not show its {0}, so no narrow grant covers it, only `sayso grant {job} {capability} --{0} '*'`",
            dimension.name()
        );
        scope.extend(pattern.map(|pattern| (dimension, vec![pattern])));
    }
    Ok(Rule { capability, scope, except: Scope::new(), own: false })
}

/// The narrowest terms that would have let through what a run was held for.
pub struct Proposal {
    pub terms: Terms,
    pub run: Notice,
    /// Why some of it cannot be granted.
    pub left_out: Vec<String>,
}

pub fn propose(gate: &Gate, id: NoticeId) -> Result<Proposal> {
    let run = crate::notices::find(gate, id)?.notice;
    let key = run.run.as_deref().ok_or_else(|| Error::invalid(format!("{id} is not a run")))?;
    let entries = gate.read(|book| Ok(book.entries_of_run(key)?))?;
    let held = entries.iter().filter(|entry| entry.event.code.is_some_and(|code| code.verdict() == Verdict::Hold));
    let ids: BTreeSet<QuestionId> = held.flat_map(|entry| &entry.event.ids).filter_map(|id| id.parse().ok()).collect();
    let (mut terms, mut counts, mut left_out) = (Terms::default(), BTreeMap::<Capability, u64>::new(), Vec::new());
    for question in ids.into_iter().map(|id| gate.question(id)) {
        let Question { id, body, state, .. } = question?;
        for effect in body.effects.iter().filter(|_| state != State::Denied) {
            match narrow_rule(id, effect, &run.job) {
                Ok(rule) => {
                    let count = counts.entry(rule.capability).or_default();
                    *count = count.saturating_add(effect.count());
                    if !terms.rules.contains(&rule) {
                        terms.rules.push(rule);
                    }
                }
                Err(why) => left_out.push(why.to_string()),
            }
        }
    }
    let limit = |(counted, max)| Limit { meter: Meter::Count(counted), max, per: Period::Run };
    terms.limits = counts.into_iter().map(limit).collect();
    Ok(Proposal { terms, run, left_out })
}

/// Returns the grant as it stood. One that has ended is left as it is.
pub fn revoke(gate: &Gate, id: GrantId) -> Result<ListedGrant> {
    let listed = gate.grant(id)?;
    if !matches!(listed.state, GrantState::Revoked | GrantState::Expired) {
        gate.revoke(id)?;
    }
    Ok(listed)
}

/// The same terms, for as long again.
pub fn renewal(ListedGrant { id, grant, issued, state, .. }: ListedGrant) -> Result<Grant> {
    // Only a grant that verifies has the time of its signing.
    let verifies = issued > 0 && !matches!(state, GrantState::Ignored(_));
    ensure!(verifies, "{id} does not verify, so it cannot be renewed; make a new grant");
    ensure!(grant.run.is_none(), "{id} was for one run only");
    Ok(Grant { expires: time::now() + (grant.expires - issued), ..grant })
}

/// Ends everything signed. Returns the ids of the grants and approvals that were in force.
pub fn revoke_all(gate: &Gate) -> Result<Vec<String>> {
    gate.ensure_not_remote()?;
    gate.write(|book| {
        let mut ended: Vec<_> = book.unended_grants()?.iter().map(|row| row.id.to_string()).collect();
        for approved in book.questions(&[State::Approved], None, u64::MAX)? {
            book.set_state(approved.id, State::Open, None, None)?;
            ended.push(approved.id.to_string());
        }
        book.revoke_all()?;
        book.log(None, None, &Event::new("revoke", "everything", &ended))?;
        Ok(ended)
    })
}

/// Such as `git.push and pull.create for overnight`.
pub fn summary(grant: &Grant) -> String {
    let capabilities: BTreeSet<_> = grant.rules.iter().map(|rule| rule.capability).collect();
    let what = if capabilities.is_empty() { "a grant".into() } else { gate::text::list(capabilities, 4) };
    format!("{what} for {}", grant.job)
}
