//! A question: exactly what it is for, what it would send, and the owner's reply.

use consent::{Code, Effect};
use gate::{Claim, text};
use ledger::{Invocation, Question, State};
use maud::{Markup, html};
use owner::questions::{self, Sent};
use undo::Outgoing;

use super::ceremony::{self, Ceremony};
use super::layout::{self, ago, place, plain, quote, with_tildes};
use super::visit::{Fault, Reply, Visit, back_to};
use super::yes;

const GLANCE_CHARACTERS: usize = 600;
const MOST_PUSHES: usize = 5;

fn heading(Question { id, job, body, attempts, created_at, .. }: &Question) -> Markup {
    let folder = body.action.as_ref().and_then(|action| action.cwd.as_ref()).or(body.origin.repository.as_ref());

    html! {
        div.top {
            p.about {
                strong { (plain(job)) } span { (id) } span { (ago(*created_at)) }
                @if let Some(folder) = folder { span { (place(folder)) } }
                @if *attempts > 1 { span { "tried " (attempts) " times" } }
            }
            @if body.action.is_some() { (ceremony::tag(Ceremony::of(&body.effects).severity)) } @else { span.tag { "Question" } }
        }
    }
}

fn needs(effects: &[Effect], most: usize) -> Markup {
    let mut needs: Vec<_> = effects.iter().map(with_tildes).collect();
    needs.dedup();
    html! {
        ul.needs {
            @for need in needs.iter().take(most) { li { (need) } }
            @if needs.len() > most { li.quiet { "and " (needs.len() - most) " more" } }
        }
    }
}

fn answer_form(Question { id, body, .. }: &Question) -> Markup {
    html! {
        p.quiet { "Assumed until you answer: " strong { (plain(&body.default)) } }
        form.inline method="post" action={ "/questions/" (id) "/answer" } {
            input name="answer" required aria-label={ "Your answer to " (id) } placeholder="Your answer" autocomplete="off";
            button { "Answer" }
        }
    }
}

pub(super) fn card(question: &Question) -> Markup {
    let Question { id, body, .. } = question;
    let whole = body.action.as_ref().map_or(&body.text, |action| &action.text);
    let glance = whole.split_inclusive('\n').take(8).flat_map(str::chars).take(GLANCE_CHARACTERS).collect::<String>();
    html! {
        article.card id=(id) aria-label={ "Question " (id) } {
            (heading(question))
            @if body.action.is_some() { (needs(&body.effects, 4)) }
            (quote(&glance))
            @if glance.len() < whole.len() { p.quiet { a href={ "/questions/" (id) } { "There is more. Read all of it" } } }
            @if body.action.is_some() {
                div.actions {
                    a.button.primary href={ "/questions/" (id) } { "Review…" }
                    form method="post" action={ "/questions/" (id) "/deny" } { button name="seen" value=(question.state.name()) { "Deny" } }
                }
            } @else { (answer_form(question)) }
        }
    }
}

pub(super) fn page(visit: &Visit) -> Reply {
    let question = questions::find(&visit.gate, visit.id()?)?.question;
    let Question { id, body, state, reply, .. } = &question;
    let can_approve = body.action.is_some() && matches!(state, State::Open | State::Denied);
    let approval = can_approve.then(|| {
        let statement = match questions::approval_statement(&visit.gate, std::slice::from_ref(&question)) {
            Ok(statement) => statement,
            Err(_) => {
                return Ok(
                    html! { p.banner.hard { "It cannot be approved until it names an existing branch or tag." } },
                );
            }
        };
        let ceremony = Ceremony::of(&body.effects).fields();
        yes::form(visit, &format!("/questions/{id}/approve"), &statement, "Approve", &ceremony)
    });
    let approval = approval.transpose()?;
    let content = html! {
        h1 { @if body.action.is_some() { "An action was held" } @else { "An agent asks" } }
        @if *state != State::Open {
            p.banner { "This is " (state.name()) @if let Some(reply) = reply { ": " (plain(reply)) } @else { "." } }
        }
        article.card {
            (heading(&question))
            @if let Some(action) = &body.action {
                (needs(&body.effects, usize::MAX))
                (exactly(action))
                @for (name, value) in questions::pins(&question) { p.quiet { (name) " " code { (plain(value)) } } }
                @if body.code == Some(Code::OverLimit) { p.quiet { (plain(&body.text)) } }
            } @else {
                (quote(&body.text))
                @if *state == State::Open { (answer_form(&question)) }
            }
        }
        (pushes(&question))
        @if let Some(approval) = approval { section.card { h2 { "Say yes, once" } (approval) } }
        @if matches!(state, State::Open | State::Approved) {
            section.card {
                h2 { "Say no" }
                form.inline method="post" action={ "/questions/" (id) "/deny" } {
                    input name="reason" aria-label="Reason" placeholder="Why? (optional)" autocomplete="off";
                    button name="seen" value=(state.name()) { "Deny" }
                }
            }
        }
    };
    layout::page(visit, &id.to_string(), &content)
}

fn exactly(Invocation { text: action, files, altered, .. }: &Invocation) -> Markup {
    html! {
        (quote(action))
        @for file in files {
            p.quiet { "With the file " code { (plain(&file.path)) } @if file.text.is_none() { ", which was not kept" } }
            @if let Some(contents) = &file.text { (quote(contents)) }
        }
        @if *altered { p.quiet { "Secrets or excess length were taken out of this before it was stored." } }
    }
}

fn pushes(question: &Question) -> Markup {
    let pushes = questions::pushes(question);
    let is_cut = pushes.len() > MOST_PUSHES;
    html! {
        @for (target, sent) in pushes.take(MOST_PUSHES) {
            section.card {
                h2 { "What it would send to " (plain(target)) }
                @match sent {
                    Sent::Commits(found, pending) => {
                        @if let Some(pending) = pending {
                            p { "First it commits, from uncommitted changes to " (text::count(pending.count, "file")) "." }
                            ul.commits { @for file in &pending.files { li { code { (plain(file)) } } } }
                        }
                        @if let Some(warning) = questions::secret_warning(&found) { p.banner.final { (plain(warning)) } }
                        (outgoing(&found))
                    },
                    Sent::Elsewhere => p.quiet { "The commits cannot be read on this machine." },
                    Sent::Unknown => p.banner.hard { "sayso cannot tell which commits this would send." },
                }
            }
        }
        @if is_cut { p.banner.hard { "It pushes more refs than are shown here." } }
    }
}

fn outgoing(Outgoing { base, commits, dropped, diff, is_cut }: &Outgoing) -> Markup {
    let class = |line: &str| match line.as_bytes() {
        _ if ["index ", "--- a/", "+++ b/"].iter().any(|start| line.starts_with(start)) => "header",
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        [b'@', ..] => "hunk",
        [b'd', b'i', b'f', b'f', ..] => "file",
        _ => "same",
    };
    html! {
        p.quiet {
            (text::count(commits.len(), "commit"))
            @if let Some(base) = base { " beyond " code { (plain(base)) } ", as last fetched." } @else {
                " that no remote is known to have."
            }

        }
        @if *dropped > 0 { p.banner.hard { "If it is forced, the remote loses " (text::count(*dropped, "commit")) "." } }
        ul.commits { @for (id, subject) in commits { li { code { (format!("{id:.7}")) } " " (plain(subject)) } } }
        @if !diff.is_empty() {
            pre.diff tabindex="0" aria-label="Changes" { code {
                @for line in text::printable(diff).lines() { span class=(class(line)) { (line) "\n" } }
            } }
        }
        @if *is_cut { p.banner.hard { "It would send more than is shown here." } }
    }
}

pub(super) fn approve(visit: &Visit) -> Reply {
    let question = questions::held(&visit.gate, visit.id()?)?;
    if !Ceremony::of(&question.body.effects).is_kept(visit) {
        return Err(Fault::refused("this is not easy to reverse, so it needs the confirmation above the button"));
    }
    yes::accept(
        visit,
        |claim| matches!(claim, Claim::Approve { actions, .. } if actions.iter().map(|yes| yes.question).eq([question.id])),
    )?;
    back_to("/", "approved")
}

pub(super) fn deny(visit: &Visit) -> Reply {
    let seen = State::ALL.into_iter().find(|state| Some(state.name()) == visit.field("seen"));
    questions::deny(&visit.gate, visit.id()?, visit.field("reason"), seen)?;
    back_to("/", "denied")
}

pub(super) fn answer(visit: &Visit) -> Reply {
    questions::answer(&visit.gate, visit.id()?, visit.field("answer").unwrap_or_default())?;
    back_to("/", "answered")
}
