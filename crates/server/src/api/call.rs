//! An application's call as it states it, and the action that this comes to.

use consent::{Amount, Capability, Effect, Quantity, Target, Unit};
use gate::{Action, Caller, SERVED};
use ledger::{ApplicationCall, Door, Origin, QuestionId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Fault;
use super::input::{Job, Label, Tool, Tracing};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Call {
    pub(super) job: Job,
    tool: Tool,
    capability: Option<Tool>,
    read: Option<bool>,
    stakes: Option<Stakes>,
    reversibility: Option<Reversibility>,
    arguments: Option<Value>,
    items: Option<Vec<Value>>,
    count: Option<u32>,
    amount: Option<Stated>,
    label: Option<Label>,
    provenance: Option<Provenance>,
    key: Option<Label>,
    run: Option<Label>,
    trace_id: Option<Label>,
    request_id: Option<Label>,
    pub(super) chat: Option<Chat>,
}

/// Where a call stands in a conversation that can wait for its owner.
#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
pub(super) enum Chat {
    /// It will wait if this is held.
    Pause,
    /// It will wait whatever is granted, so no grant is charged.
    Ask,
    /// It has waited, and goes on.
    Resume,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Stakes {
    Low,
    High,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum Reversibility {
    Easy,
    Hard,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    made_by_this_run: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    leaves_workspace: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stated {
    value: Option<Decimal>,
    /// One for each item, in place of `value`, so that part of the batch can be approved.
    each: Option<Vec<Decimal>>,
    unit: Unit,
}

impl Stated {
    /// The whole amount, and how the owner is shown it.
    fn read(&self, items: usize) -> Result<(Amount, Value), Fault> {
        match (&self.value, &self.each) {
            (Some(value), None) => {
                let whole = Amount::new(value.value(), self.unit);
                let whole = whole.map_err(|rule| Fault::invalid(format!("amount.value: {rule}")))?;
                Ok((whole, json!({ "value": whole.value(), "unit": whole.unit })))
            }
            (None, Some(each)) if each.len() == items => add_up(each.iter().map(Decimal::value), self.unit),
            _ => Err(Fault::invalid("amount: give `value`, or `each` with one for each item")),
        }
    }
}

/// The amount of a batch, and how the owner is shown it.
pub(super) fn add_up(each: impl Iterator<Item = f64>, unit: Unit) -> Result<(Amount, Value), Fault> {
    let amount = |value| Amount::new(value, unit).map_err(|rule| Fault::invalid(format!("amount.each: {rule}")));
    let each = each.map(amount).collect::<Result<Vec<_>, _>>()?;
    let whole = Amount { parts: each.iter().map(|one| one.parts).fold(0, u64::saturating_add), unit };
    let each: Value = each.into_iter().map(Amount::value).collect();
    amount(whole.value()).map(|_| (whole, json!({ "value": whole.value(), "unit": unit, "each": each })))
}

/// Languages send their decimals as strings.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a number is needed, or one in a string")]
pub(super) enum Decimal {
    Number(f64),
    Text(String),
}

impl Decimal {
    pub(super) fn value(&self) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Text(text) => text.parse().unwrap_or(f64::NAN),
        }
    }
}

pub(super) fn caller(job: String, run: Option<Label>) -> Caller {
    let origin = Origin {
        door: Door::Http,
        session: run.map(|run| run.0),
        repository: Some(SERVED.into()),
        ..Origin::default()
    };
    Caller { job, origin, ..Caller::default() }
}

pub(super) fn longest_list(value: &Value) -> &[Value] {
    let (own, within): (&[Value], Vec<_>) = match value {
        Value::Array(items) => (items, items.iter().map(longest_list).collect()),
        Value::Object(fields) => (&[], fields.values().map(longest_list).collect()),
        _ => return &[],
    };
    within.into_iter().fold(own, |longest, list| if list.len() > longest.len() { list } else { longest })
}

/// What the owner reads. It is the same for each retry, in whatever order the arguments come.
pub(super) fn text_of(tool: &str, mut details: Value) -> String {
    details.sort_all_objects();
    format!("{tool} {details}")
}

/// The arguments, items and the rest that follow the tool's name. `None` if they were cut short.
pub(super) fn details_in(text: &str) -> Option<Value> {
    serde_json::from_str(text.split_once(' ')?.1).ok().filter(Value::is_object)
}

/// The key under which this caller's action proceeds once.
pub(super) fn key_of(caller: &Caller) -> Option<&str> {
    caller.origin.call.as_ref()?.key.as_deref()
}

/// The key of an approved call that has none of its own. Two servers may both have read that it is approved.
pub(super) fn key_of_approval(question: QuestionId) -> String {
    format!("sayso approved {question}")
}

impl Call {
    fn needs_consent(&self) -> bool {
        let is_slight = self.stakes == Some(Stakes::Low) && self.reversibility == Some(Reversibility::Easy);
        let leaves = self.provenance.as_ref().is_some_and(|provenance| provenance.leaves_workspace == Some(true));
        leaves || !(is_slight || self.read == Some(true))
    }

    fn effect(&self, amount: Option<Amount>) -> Effect {
        let stated = self.items.as_ref().map(Vec::len).max(self.count.map(|count| count as usize));
        // Otherwise a tool that takes a list, and does not say so, would pass any limit in one call.
        let things = stated.or_else(|| self.arguments.as_ref().map(|all| longest_list(all).len())).unwrap_or(1);
        let tool = Some(self.capability.as_ref().unwrap_or(&self.tool).0.clone());
        let effect = Effect::once(Capability::ToolCall, Target { tool, amount, ..Target::default() }, &self.tool.0);
        Effect { quantity: Quantity::Exactly(things.max(1) as u64), ..effect }
    }

    pub(super) fn into_action(self, job: String, tracing: Tracing) -> Result<(Caller, Action), Fault> {
        let needs_consent = self.needs_consent();
        if needs_consent && self.arguments.iter().chain(self.items.iter().flatten()).any(gate::json::may_be_rounded) {
            return Err(Fault::invalid("a number past 64 bits cannot be approved exactly: send it as a string"));
        }
        let items = self.items.as_deref().or(self.arguments.as_ref().map(longest_list)).map_or(0, <[_]>::len);
        let (amount, shown) = self.amount.as_ref().map(|stated| stated.read(items)).transpose()?.unzip();
        let effects: Vec<_> = needs_consent.then(|| self.effect(amount)).into_iter().collect();
        let key = self.key.filter(|_| needs_consent || self.read != Some(true)).map(|key| key.0);
        let mut caller = caller(job, self.run);
        if effects.is_empty() && key.is_none() {
            return Ok((caller, Action::new(self.tool.0, String::new(), effects)));
        }
        let label = self.label.map(|label| label.0);
        let parts = [
            ("arguments", self.arguments),
            ("items", self.items.map(Value::from)),
            ("provenance", self.provenance.map(|provenance| json!(provenance))),
            ("amount", shown),
            ("label", label.as_deref().map(Value::from)),
        ];
        let text = text_of(&self.tool.0, parts.into_iter().filter_map(|(name, part)| Some((name, part?))).collect());
        let said = ApplicationCall {
            key,
            label: label.as_deref().map(gate::redact),
            trace_id: self.trace_id.map(|id| id.0).or(tracing.trace_id),
            request_id: self.request_id.map(|id| id.0).or(tracing.request_id),
            is_paused: self.chat.is_some(),
            ..ApplicationCall::default()
        };
        caller.origin.call = (said != ApplicationCall::default()).then(|| said.into());
        caller.approved_only = self.chat == Some(Chat::Ask);
        Ok((caller, Action::new(self.tool.0, text, effects)))
    }
}
