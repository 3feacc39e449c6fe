//! What the names in a workflow's expressions mean, for one event in one job.

use effects::shell::UNKNOWN;

use super::actions;
use super::condition::{Context, Value, evaluate};
use super::event::Event;
use crate::launch::document::Node;

#[derive(Clone, Copy)]
pub(super) struct Scope<'a> {
    pub(super) file: &'a str,
    pub(super) workflow: &'a Node,
    pub(super) job: &'a Node,
    /// None when a person starts it.
    pub(super) event: Option<&'a Event>,
    /// What a caller passed, or the defaults.
    pub(super) inputs: &'a [(String, String)],
}

impl Scope<'_> {
    /// Whether a job's or a step's `if` may hold.
    pub(super) fn admits(&self, node: &Node) -> bool {
        let condition = node.text_at("if");
        condition.is_empty() || self.event.is_none() || evaluate(condition, self).truth() != Some(false)
    }

    /// Text with each `${{ }}` filled in.
    pub(super) fn fill(&self, text: &str) -> String {
        let mut parts = text.split("${{");
        let mut filled = parts.next().unwrap_or_default().to_owned();
        for (expression, rest) in parts.map(|part| part.split_once("}}").unwrap_or((part, ""))) {
            match evaluate(expression, self) {
                Value::Text(text) if !text.is_empty() => filled += &text.replace('\n', " "),
                _ => filled.push(UNKNOWN),
            }
            filled += rest;
        }
        filled
    }

    /// The workflow's, the job's and then the step's.
    pub(super) fn variables<'n>(&'n self, step: &'n Node) -> impl DoubleEndedIterator<Item = &'n Node> {
        [self.workflow, self.job, step].into_iter().flat_map(|node| node.items("env"))
    }

    /// The steps that could have set `needs.JOB.outputs.NAME` or `steps.ID.outputs.NAME`.
    fn producers(&self, name: &str) -> Vec<&Node> {
        match name.split('.').collect::<Vec<_>>()[..] {
            ["needs", job, "outputs", _] => self.workflow.items(&format!("jobs.{job}.steps")).iter().collect(),
            ["steps", id, "outputs", _] => {
                self.job.items("steps").iter().filter(|it| it.text_at("id").eq_ignore_ascii_case(id)).collect()
            }
            _ => Vec::new(),
        }
    }
}

impl Context for Scope<'_> {
    fn value(&self, name: &str) -> Value {
        let literal = |text: &str| match text {
            "false" => Value::of(false),
            _ if text.contains("${{") || text.contains(UNKNOWN) => Value::Unknown,
            _ => Value::Text(text.into()),
        };
        match name.split_once('.') {
            Some(("github", field)) => self.event.map_or(Value::Unknown, |event| event.value(field)),
            Some(("inputs", input)) => {
                let given = self.inputs.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(input));
                given.map_or(Value::of(false), |(_, value)| literal(value))
            }
            Some(("env", variable)) => {
                let set = self.variables(self.job).rfind(|it| it.key.eq_ignore_ascii_case(variable));
                set.map_or(Value::Unknown, |it| literal(&it.text))
            }
            _ if self.event.is_some_and(Event::is_an_outsiders)
                && self.producers(name).into_iter().any(actions::checks_the_actor) =>
            {
                Value::Stranger
            }
            _ => Value::Unknown,
        }
    }

    /// An output that is set only on a typed command, such as `@bot /fix`, needs a message to carry it.
    fn may_equal(&self, name: &str, text: &str) -> bool {
        let code: Vec<String> = self.producers(name).into_iter().map(actions::code).collect();
        let (mut on_command, mut set) = (false, Vec::new());
        for line in code.iter().flat_map(|code| code.lines()) {
            if line.contains("if ") || line.contains("else") {
                on_command = ["\"@", "'@", "\"/", "'/"].iter().any(|opening| line.contains(opening));
            }
            if [format!("'{text}'"), format!("\"{text}\""), format!("={text}")].iter().any(|it| line.contains(it)) {
                set.push(on_command);
            }
        }
        self.event.is_none_or(Event::is_a_message) || set.is_empty() || set.contains(&false)
    }
}
