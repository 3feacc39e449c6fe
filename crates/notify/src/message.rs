//! Questions and notices in words. An agent's text is made printable, put on one line and set behind a bar, so that
//! it cannot pass for sayso's own.

use consent::dollars;
use gate::{FullNotice, text};
use ledger::{Book, Item, Notice, Outcome, Question, State};
use serde_json::json;

const WIDTH: usize = 300;
const TITLE_WIDTH: usize = 120;
const MOST_ITEMS: usize = 10;

#[derive(Default)]
pub(crate) struct Subjects {
    pub(crate) questions: Vec<Question>,
    pub(crate) notices: Vec<FullNotice>,
}

pub(crate) struct Notification {
    /// The same for each retry.
    pub(crate) id: String,
    pub(crate) title: String,
    /// Into the web inbox.
    pub(crate) link: Option<String>,
    kind: &'static str,
    paragraphs: Vec<String>,
    subjects: Subjects,
}

impl Subjects {
    /// Those of `ids` that are worth the owner's attention: not a question that is closed, nor a mere snapshot.
    pub(crate) fn load(book: &Book<'_>, ids: &[String]) -> ledger::Result<Self> {
        let mut subjects = Self::default();
        for id in ids {
            if let Ok(id) = id.parse() {
                subjects.questions.extend(book.question(id)?.filter(|question| question.state == State::Open));
            } else if let Some(notice) = id.parse().ok().map(|id| book.notice(id)).transpose()?.flatten() {
                let full = FullNotice { items: book.items(notice.id)?, notice };
                subjects.notices.extend((!full.is_snapshot()).then_some(full));
            }
        }
        subjects.questions.sort_by_key(|question| question.id);
        subjects.notices.sort_by_key(|full| full.notice.id);
        Ok(subjects)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.questions.is_empty() && self.notices.is_empty()
    }

    fn title(&self) -> String {
        let title = match (&self.questions[..], &self.notices[..]) {
            ([question], []) => format!("{} {}", question.job, wants(question)),
            ([], [full]) => format!("{} {}", full.notice.job, did(full)),
            (questions, notices) => {
                let counts = [(questions.len(), "question"), (notices.len(), "notice")];
                text::list(counts.iter().filter(|(count, _)| *count > 0).map(|&(n, noun)| text::count(n, noun)), 2)
            }
        };
        text::line(&format!("sayso: {title}"), TITLE_WIDTH)
    }

    /// Questions come first.
    fn paragraphs(&self) -> Vec<String> {
        let lines = self.questions.iter().map(question_lines).chain(self.notices.iter().map(notice_lines));
        lines.map(|lines| lines.iter().map(|line| text::line(line, 2 * WIDTH) + "\n").collect()).collect()
    }
}

impl Notification {
    pub(crate) fn new(id: String, subjects: Subjects, inbox: Option<String>) -> Self {
        let page = match (&subjects.questions[..], &subjects.notices[..]) {
            ([question], []) => format!("/questions/{}", question.id),
            ([], [full]) => format!("/notices/{}", full.notice.id),
            _ => "/".into(),
        };
        let link = inbox.map(|address| address + &page);
        Self { id, title: subjects.title(), link, kind: "sayso.inbox", paragraphs: subjects.paragraphs(), subjects }
    }

    pub(crate) fn trial(inbox: Option<String>) -> Self {
        Self {
            title: "sayso: test".into(),
            kind: "sayso.test",
            paragraphs: vec!["This channel works. Your agents' questions and notices will arrive here.\n".into()],
            ..Self::new(format!("msg_{}", gate::unique_id()), Subjects::default(), inbox)
        }
    }

    /// The same with nothing of an agent's in it, for a channel that will not take it whole.
    pub(crate) fn shortened(&self) -> Self {
        let Subjects { questions, notices } = &self.subjects;
        let ids = questions.iter().map(|question| question.id.to_string());
        let ids = text::list(ids.chain(notices.iter().map(|full| full.notice.id.to_string())), MOST_ITEMS);
        Self {
            title: format!("sayso: {ids} is in your inbox"),
            link: self.link.clone(),
            paragraphs: vec![format!("This channel would not take {ids} whole. To read it: sayso inbox\n")],
            kind: "sayso.shortened",
            ..Self::new(self.id.clone(), Subjects::default(), None)
        }
    }

    pub(crate) fn count(&self) -> usize {
        self.subjects.questions.len() + self.subjects.notices.len()
    }

    pub(crate) fn asks(&self) -> bool {
        !self.subjects.questions.is_empty()
    }

    /// As many whole paragraphs as fit in about `most_bytes`, and where to find the rest.
    pub(crate) fn text(&self, most_bytes: usize) -> String {
        let mut text = String::new();
        for (index, paragraph) in self.paragraphs.iter().enumerate() {
            if text.len() + paragraph.len() <= most_bytes {
                text += &format!("{paragraph}\n");
                continue;
            }
            text += &match index {
                0 => format!("{}…\n\nAll of it: ", &paragraph[..paragraph.floor_char_boundary(most_bytes)]),
                _ => format!("… and {} more: ", self.paragraphs.len() - index),
            };
            text += "sayso inbox\n";
            break;
        }
        (text + self.link.as_deref().unwrap_or_default()).trim_end().to_owned()
    }

    /// For programs. `questions` and `notices` are as in `sayso inbox --json`.
    pub(crate) fn json(&self) -> String {
        let notice = |FullNotice { notice, items }: &FullNotice| {
            let item = |item: &Item| {
                let mut value = json!(item);
                value["undoable"] = is_undoable(item).into();
                // It can hold an application's undo token, which is for that application alone.
                value.as_object_mut().map(|fields| fields.remove("inverse"));
                value
            };
            let mut value = json!(notice);
            value["items"] = items.iter().map(item).collect();
            value
        };
        let json = json!({
            "type": self.kind,
            "id": self.id,
            "timestamp": jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            "title": self.title,
            "text": self.text(100_000),
            "url": self.link,
            "questions": self.subjects.questions,
            "notices": self.subjects.notices.iter().map(notice).collect::<Vec<_>>(),
        });
        json.to_string()
    }
}

/// A run's notice as Markdown. It is one indented code block, which no text inside can end.
pub fn job_summary(full: &FullNotice, questions: &[Question]) -> String {
    let subjects = Subjects { questions: questions.to_vec(), notices: vec![full.clone()] };
    let block: String = subjects.paragraphs().join("\n").lines().map(|line| format!("    {line}\n")).collect();
    format!("\n### sayso run {}\n\n{block}\n", full.notice.id)
}

fn quoted(agents_text: &str) -> String {
    format!("│ {}", text::line(agents_text, WIDTH))
}

fn is_undoable(item: &Item) -> bool {
    item.body.inverse.is_some() && item.undone_at.is_none()
}

fn wants(Question { body, .. }: &Question) -> String {
    match body.action {
        Some(_) => text::line(&format!("needs {}", text::list(&body.effects, 3)), WIDTH),
        None => "has a question".into(),
    }
}

fn question_lines(question: &Question) -> Vec<String> {
    let Question { id, job, body, .. } = question;
    let heading = format!("{id} · {job} {}", wants(question));
    match &body.action {
        Some(action) => {
            vec![heading, quoted(&action.text), format!("Not done. To answer: sayso approve {id}  or  sayso deny {id}")]
        }
        None => {
            let default = quoted(&format!("Assumed until then: {}", body.default));
            vec![heading, quoted(&body.text), default, format!("To answer: sayso answer {id} TEXT")]
        }
    }
}

fn did(FullNotice { notice: Notice { run, body, .. }, items }: &FullNotice) -> String {
    let mut parts = match (run, &items[..]) {
        (None, []) => return "has a notice".into(),
        (None, [item]) => return text::line(&format!("was allowed {}", item.body.summary), WIDTH),
        (None, _) => return format!("was allowed {}", text::count(items.len(), "action")),
        (Some(_), _) => vec![text::count(items.len(), "action")],
    };
    parts.extend(body.spend_micros.map(dollars));
    parts.extend(ending(body.exit_status));
    format!("ran: {}", parts.join(", "))
}

/// How a run ended, unless it ended well.
pub fn ending(exit_status: Option<i32>) -> Option<String> {
    Some(match exit_status {
        None => "cut short".into(),
        Some(0) => return None,
        Some(75) => "stopped at a limit".into(),
        Some(76) => "some actions held".into(),
        Some(77) => "stopped".into(),
        Some(status) => format!("exit status {status}"),
    })
}

fn notice_lines(full: &FullNotice) -> Vec<String> {
    let FullNotice { notice: Notice { id, job, body, .. }, items } = full;
    let mut lines = vec![format!("{id} · {job} {}", did(full)), quoted(&body.title)];
    lines.extend(full.unusual());
    for item in items.iter().take(MOST_ITEMS) {
        let mut parts = vec![text::line(&item.body.summary, WIDTH)];
        parts.extend(item.body.grant.map(|grant| format!("under {grant}")));
        parts.extend(item.body.question.map(|question| format!("your yes to {question}")));
        parts.extend((item.body.outcome == Outcome::Failed).then(|| "it failed".into()));
        parts.push(match item.undone_at {
            _ if is_undoable(item) => format!("sayso undo {}", item.id),
            Some(_) => "undone".into(),
            None => "cannot be undone".into(),
        });
        lines.push(format!("- {}", parts.join(" · ")));
    }
    lines.extend((items.len() > MOST_ITEMS).then(|| format!("… and {} more: sayso inbox", items.len() - MOST_ITEMS)));
    lines.extend(body.remarks.iter().take(MOST_ITEMS).map(|remark| format!("- {}", text::line(remark, WIDTH))));
    lines
}
