//! How a host's data file speaks of the JSON that the host sends.

use std::path::PathBuf;

use catalog::{Action, Rule};
use consent::glob;
use serde_json::Value;

use crate::Host;

/// The values at a dotted path. A list on the way stands for each of its members.
pub(crate) fn at<'a>(value: &'a Value, path: &str) -> Vec<&'a Value> {
    let (key, rest) = path.split_once('.').unwrap_or((path, ""));
    match value {
        Value::Null => Vec::new(),
        Value::Array(members) => members.iter().flat_map(|member| at(member, path)).collect(),
        _ if path.is_empty() => vec![value],
        _ => at(&value[key], rest),
    }
}

/// Whether each of `+key`, `+key=a|b*`, `!key` and `!key=a|b*` holds. A key such as `$NAME` is a variable.
pub(crate) fn meets(value: &Value, conditions: &str) -> bool {
    conditions.split_whitespace().all(|condition| {
        let (sign, test) = condition.split_at(1);
        let (key, choices) = test.split_once('=').unwrap_or((test, "*"));
        let fits = |found: &Value| match found {
            Value::String(text) => is_among(choices, text),
            other => choices == "*" || is_among(choices, &other.to_string()),
        };
        let is_met = match key.strip_prefix('$') {
            Some(name) => std::env::var(name).is_ok_and(|text| is_among(choices, &text)),
            None => at(value, key).into_iter().any(fits),
        };
        is_met == (sign == "+")
    })
}

fn is_among(choices: &str, text: &str) -> bool {
    choices.split('|').any(|choice| choice == text || choice.contains('*') && glob::matches(choice, text))
}

/// The first of a host's rules that speaks of this call.
pub(crate) fn rule_for(host: Host, tool: &str, input: &Value) -> Option<Rule> {
    host.tools().find(|rule| {
        let (names, conditions) = rule.pattern.split_once(' ').unwrap_or((rule.pattern, ""));
        is_among(names, tool) && meets(input, conditions)
    })
}

/// The fields that an action names with a role such as `in=`, or with none.
pub(crate) fn sources(action: &Action, role: &'static str) -> impl Iterator<Item = &'static str> {
    let sources = action.sources().split_whitespace();
    sources.filter_map(move |source| source.strip_prefix(role).filter(|field| !field.contains('=')))
}

pub(crate) fn texts<'a>(input: &'a Value, action: &Action, role: &'static str) -> Vec<&'a str> {
    sources(action, role).flat_map(|field| at(input, field)).filter_map(Value::as_str).collect()
}

pub(crate) fn expand_home(path: &str) -> PathBuf {
    let path = path.trim();
    path.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest))).unwrap_or_else(|| path.into())
}
