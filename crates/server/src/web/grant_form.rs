//! Making a grant: a form with everything unticked, then its sentence to sign.

use std::collections::BTreeSet;
use std::path::PathBuf;

use consent::{Capability, Dimension, Grant, Severity};
use effects::Disk;
use gate::{Claim, Error, time};
use maud::{Markup, html};
use owner::terms::{self, Terms, WantedScope};
use owner::warnings::Warning;

use super::ceremony::{self, Ceremony};
use super::layout;
use super::markup::{place, plain, prose};
use super::receipt::{Receipt, ReceiptLine};
use super::visit::{PageError, Reply, Visit};
use super::yes::{self, Accepted, Yes};

const LIVES: [(&str, &str); 5] =
    [("1h", "1 hour"), ("8h", "8 hours"), ("24h", "24 hours"), ("7d", "7 days"), ("30d", "30 days")];

fn ticked(visit: &Visit) -> Vec<Capability> {
    Capability::grantable().filter(|capability| visit.all("capability").any(|name| name == capability.name())).collect()
}

fn hint(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::Repo => "Blank is this folder's repository",
        Dimension::Branch => "Blank is any but the default and release branches",
        Dimension::Base => "Needed for merging, such as main",
        Dimension::Author => "Blank is anyone",
        Dimension::Host => "Needed, such as api.example.com",
        Dimension::Path => "Needed, such as ~/reports",
        Dimension::Name => "Needed, such as staging",
        Dimension::Tool => "Needed, such as mcp__github__get_*",
    }
}

fn choice(visit: &Visit, capability: Capability, is_ticked: bool) -> Markup {
    let max = format!("max-{capability}");
    let dimensions: Vec<_> = capability.dimensions().iter().map(|dimension| dimension.name()).collect();
    html! {
        div.choice {
            label.tick {
                input type="checkbox" name="capability" value=(capability) checked[is_ticked] data-scope=(dimensions.join(" "));
                span { code { (capability) } small { (capability.phrase()) } }
            }
            input.max name=(max) value=[visit.field(&max)] aria-label={ "Most for " (capability) } placeholder="At most, as 10/day";
        }
    }
}

fn form(visit: &Visit, problem: Option<&str>) -> Reply {
    let notices = owner::notices::all(&visit.gate, None, 100)?;
    let questions = owner::questions::list(&visit.gate, &[ledger::State::Open], None, 100)?;
    let asked = questions.iter().map(|asked| (&asked.question.job, &asked.question.body.origin.repository));
    let seen: Vec<_> =
        asked.chain(notices.iter().map(|full| (&full.notice.job, &full.notice.body.origin.repository))).collect();
    let jobs: BTreeSet<_> = seen.iter().map(|(job, _)| job.as_str()).chain([gate::INTERACTIVE]).collect();
    let folders: Vec<_> = seen.iter().filter_map(|(_, repository)| repository.as_deref().map(place)).collect();
    let ticked = ticked(visit);
    let content = html! {
        h1 { "New grant" }
        @if let Some(problem) = problem { p.banner.final role="alert" { span { (prose(problem)) } } }
        form #grant method="post" action="/grants/new" autocapitalize="none" spellcheck="false" {
            p.quiet {
                "A job is a line of work, with grants of its own. Agents that you start yourself are the job "
                code { (gate::INTERACTIVE) } ". Any other name is for programs started with "
                code { "sayso run NAME -- COMMAND" } "."
            }
            div.card.columns {
                label.field { span { "Job" } input name="job" required list="jobs" value=[visit.field("job")] placeholder="interactive, or a run’s job"; }
                label.field {
                    span { "Project folder" @if folders.iter().any(|it| it == gate::SERVED) { ", or “sayso serve” for runners" } }
                    input name="folder" required list="folders" value=[visit.field("folder").or(folders.first().map(String::as_str))];
                }
                label.field {
                    span { "Ends after" }
                    select name="for" {
                        @for (value, words) in LIVES { option value=(value) selected[visit.field("for").unwrap_or("24h") == value] { (words) } }
                    }
                }
                label.field { span { "Model spend, in dollars" } input name="spend" value=[visit.field("spend")] placeholder="Optional, as 40 or 5/run"; }
                datalist #jobs { @for job in jobs { option value=(job) {} } }
                datalist #folders { @for folder in folders.iter().collect::<BTreeSet<_>>() { option value=(folder) {} } }
            }
            @for severity in [Severity::Easy, Severity::Hard, Severity::Final] {
                fieldset.card {
                    legend { (ceremony::tag(severity)) }
                    div.columns {
                        @for capability in Capability::grantable().filter(|capability| capability.severity() == severity) {
                            (choice(visit, capability, ticked.contains(&capability)))
                        }
                    }
                }
            }
            div.card {
                h2 { "Where it reaches" }
                p.quiet { "Globs, with commas between several. Nothing that you leave out widens the grant." }
                div.columns {
                    @for dimension in Dimension::ALL {
                        label.field data-dimension=(dimension.name()) {
                            span { code { (dimension.name()) } }
                            input name=(dimension.name()) value=[visit.field(dimension.name())] placeholder=(hint(dimension));
                        }
                    }
                }
                label.tick { input type="checkbox" name="own" checked[visit.field("own").is_some()]; "Only what this job created" }
                div.actions { button.primary { "Review…" } }
            }
        }
    };
    layout::page(visit, "New grant", &content)
}

pub(super) fn page(visit: &Visit) -> Reply {
    form(visit, None)
}

fn draft(visit: &Visit) -> gate::Result<Grant> {
    let required = |name, problem| visit.field(name).ok_or_else(|| Error::invalid(problem));
    let (ticked, job) = (ticked(visit), required("job", "name a job")?);
    let job: consent::Job = job.parse().map_err(Error::invalid)?;
    if job.contains('.') && Capability::from_name(&job).is_some() {
        return Err(Error::invalid("that job is a capability's name; tick it below, and name the line of work here"));
    }
    if ticked.is_empty() && visit.field("spend").is_none() {
        return Err(Error::invalid("tick at least one thing to allow"));
    }
    let folder = required("folder", "name the project's folder")?;
    let in_home = folder.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let is_served = folder == gate::SERVED;
    let folder = in_home.unwrap_or_else(|| PathBuf::from(if is_served { "/" } else { folder }));
    if !(folder.is_absolute() && folder.is_dir()) {
        return Err(Error::invalid(format!("there is no folder {}; give its whole path", folder.display())));
    }
    let patterns = |&dimension: &Dimension| {
        Some((dimension, visit.field(dimension.name())?.split(',').map(str::to_owned).collect()))
    };
    let scope = ticked.iter().flat_map(|capability| capability.dimensions()).filter_map(patterns).collect();
    let (world, wanted) =
        (Disk::new(folder), WantedScope { scope, own: visit.field("own").is_some(), ..WantedScope::default() });
    let max =
        |capability| Some(terms::count_limit(&format!("{capability}={}", visit.field(&format!("max-{capability}"))?)));
    let limits = ticked.iter().filter_map(max).chain(visit.field("spend").map(terms::spend_limit));
    let life = visit.field("for").map(time::parse_span).transpose().map_err(Error::invalid)?;
    let terms = Terms {
        rules: wanted.rules(&ticked, &world)?,
        limits: limits.collect::<Result<_, _>>().map_err(Error::invalid)?,
        expires: life.map(|life| time::now() + life),
        ..Terms::default()
    };
    let repository = if is_served { Some(gate::SERVED.into()) } else { gate::repository_of(&world) };
    owner::grants::draft(&job, repository, terms, &world)
}

fn words(warning: Warning) -> String {
    match warning {
        Warning::NoWorkspace => {
            "That folder is no project, so this holds only for agents that are started outside any".into()
        }
        Warning::NeedsLookUp => {
            "An agent that you start yourself does not show the base or author of `gh pr merge 12`, so \
            that would still be held. Put `*` in those two fields, or name another job: its runs look them up"
                .into()
        }
        Warning::Unlimited(capability) => {
            format!(
                "There is no limit on how often it may {}. To set one, fill in “At most” under `{capability}`",
                capability.phrase()
            )
        }
    }
}

/// The warnings, the sentence, and as much ceremony as the gravest action that it allows would ask.
pub(super) fn to_sign(visit: &Visit, grant: Grant) -> Result<Markup, PageError> {
    let (ceremony, warnings) = (Ceremony::of_grant(&grant), owner::warnings::of(&grant));
    let is_for_runs = grant.job != gate::INTERACTIVE && grant.repository.as_deref() != Some(gate::SERVED);
    let job = plain(&grant.job);
    let controls = html! { (ceremony.fields()) (yes::button("Grant")) };
    Ok(html! {
        @for warning in warnings { p.banner.hard { span { (prose(&words(warning))) } } }
        section.card {
            div.top { (ceremony::tag(ceremony.severity)) }
            @if is_for_runs {
                p.quiet {
                    "It is only for programs started with " code { "sayso run " (job) " -- COMMAND" }
                    ", and not for agents that you start yourself."
                }
            }
            (yes::form(visit, "/grants", &visit.gate.grant_statement(grant, None), &controls)?)
        }
    })
}

pub(super) fn review(visit: &Visit) -> Reply {
    let grant = match draft(visit) {
        Ok(_) if visit.field("change").is_some() => return form(visit, None),
        Ok(grant) => grant,
        Err(problem) => return form(visit, Some(&problem.to_string())),
    };
    let content = html! {
        h1 { "Read this, then sign it" }
        (to_sign(visit, grant)?)
        form.more method="post" action="/grants/new" {
            @for (name, value) in &visit.fields { input type="hidden" name=(name) value=(value); }
            button.link name="change" value="yes" { "Change it" }
        }
    };
    layout::page(visit, "New grant", &content)
}

pub(super) fn sign(visit: &Visit) -> Reply {
    let yes = Yes::posted(visit)?;
    let Claim::Grant { terms, .. } = &yes.claim else { return Err(yes::for_something_else()) };
    Ceremony::of_grant(terms).check(visit)?;
    let what = owner::grants::summary(terms);
    let receipt = match yes.accept(visit)? {
        Accepted::Now(Some(id)) => {
            let line = ReceiptLine::new(format!("{id}: {what}.")).linked("See or revoke it", format!("/grants/{id}"));
            Receipt::new("Granted.", vec![line])
        }
        _ => Receipt::new(
            "No second grant was made.",
            vec![ReceiptLine::new(format!("You had already signed this: {what}."))],
        ),
    };
    layout::back_to(visit, "/grants", &receipt)
}
