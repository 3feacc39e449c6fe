//! The owner's yes, no or answer, to one question or to several. Each is reported as the ledger then has it.

use gate::{Claim, ErrorKind, Problem};
use ledger::{QuestionId, State};
use owner::questions;

use super::ceremony::Ceremony;
use super::layout;
use super::markup::{capitalized, href};
use super::questions::{filters, line};
use super::receipt::{Receipt, ReceiptLine};
use super::review::chosen;
use super::visit::{PageError, Reply, Visit};
use super::yes::{self, Yes};

/// A question that has changed since its page was shown is left as it is, and does not hold up the others.
fn reply_to_each(visit: &Visit, verb: &str, success: &str, reply: impl Fn(QuestionId) -> gate::Result<()>) -> Reply {
    let mut lines = Vec::new();
    for id in chosen(visit)? {
        let problem = reply(id).err().map(Problem::from);
        lines.push(match (questions::find(&visit.gate, id).map(|asked| line(&asked.question)), problem) {
            (Ok(line), None) => line,
            (Ok(line), Some(Problem { kind: ErrorKind::Conflict, .. })) if line.settles.is_some() => line.amiss(),
            (Err(error), None) => return Err(error.into()),
            (_, Some(problem)) => ReceiptLine::new(format!("{id} was not {verb}: {problem}.")).amiss(),
        });
    }
    layout::back_to(visit, &href("/", filters(visit)), &Receipt::of_each(verb, success, lines))
}

pub(super) fn deny(visit: &Visit) -> Reply {
    let seen = State::ALL.into_iter().find(|state| Some(state.name()) == visit.field("seen"));
    let deny = |id| questions::deny(&visit.gate, id, visit.field("reason"), seen);
    reply_to_each(visit, "denied", "Denied. The agent is told so if it tries again.", deny)
}

pub(super) fn answer(visit: &Visit) -> Reply {
    let answer = |id| questions::answer(&visit.gate, id, visit.field("answer").unwrap_or_default()).map(drop);
    reply_to_each(visit, "answered", "Answered. The agent is told after its next tool call.", answer)
}

pub(super) fn accept_defaults(visit: &Visit) -> Reply {
    let success = "The defaults stand. For a held action, that is a no.";
    reply_to_each(visit, "settled", success, |id| questions::accept_default(&visit.gate, id))
}

/// One signature covers them all, so either all are approved or none is.
pub(super) fn approve(visit: &Visit) -> Reply {
    let yes = Yes::posted(visit)?;
    let Claim::Approve { actions, .. } = &yes.claim else { return Err(yes::for_something_else()) };
    let ids: Vec<_> = actions.iter().map(|action| action.question).collect();
    if visit.path() != "/approve" && ids != [visit.id::<QuestionId>()?] {
        return Err(yes::for_something_else());
    }
    let as_they_stand =
        || ids.iter().map(|&id| Ok(questions::find(&visit.gate, id)?.question)).collect::<Result<Vec<_>, PageError>>();
    Ceremony::of(&as_they_stand()?).check(visit)?;
    let inbox = href("/", filters(visit));
    if let Err(error) = yes.accept(visit) {
        let again = href("/review", ids.iter().map(|id| ("q", Some(id))));
        let line =
            ReceiptLine::new(format!("{}.", capitalized(&error.to_string()))).amiss().linked("Review again", again);
        return layout::back_to(visit, &inbox, &Receipt::new("Nothing was approved.", vec![line]));
    }
    let questions = as_they_stand()?;
    // The form may have been sent before, and its yes taken back since.
    let stands = |question: &ledger::Question| matches!(question.state, State::Approved | State::Done);
    if visit.field("carry").is_some() && questions.iter().all(stands) {
        return super::carry_out::start(visit);
    }
    let each = if ids.len() == 1 { "It" } else { "Each" };
    let success = match questions.iter().any(|question| question.state == State::Done) {
        true => "Approved.".into(),
        false => format!("Approved. {each} goes through once, when the agent tries it again."),
    };
    let lines = questions.iter().map(|question| if stands(question) { line(question) } else { line(question).amiss() });
    layout::back_to(visit, &inbox, &Receipt::of_each("approved", &success, lines.collect()))
}
