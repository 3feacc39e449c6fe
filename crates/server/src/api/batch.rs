//! Dividing a held batch. The application runs the part's arguments as they are, so they must say nothing of the rest.

use std::collections::HashSet;

use consent::{Effect, Quantity};
use serde_json::Value;

use super::Fault;
use super::call::{add_up, longest_list};

const LARGEST: usize = 5000;

/// Puts `part` wherever `value` has the list `whole`, in any order, and says whether it did.
fn replace(value: &mut Value, whole: &[Value], part: &[Value]) -> bool {
    let is_reordered = |list: &[Value]| list.len() == whole.len() && whole.iter().all(|item| list.contains(item));
    let mut found = false;
    match value {
        Value::Array(list) if list == whole || is_reordered(list) => (*list, found) = (part.into(), true),
        Value::Array(list) => list.iter_mut().for_each(|inner| found |= replace(inner, whole, part)),
        Value::Object(fields) => fields.values_mut().for_each(|inner| found |= replace(inner, whole, part)),
        _ => {}
    }
    found
}

/// Whether this holds of `value`, or of anything in it.
fn anywhere(value: &Value, holds: &impl Fn(&Value) -> bool) -> bool {
    holds(value)
        || match value {
            Value::Array(list) => list.iter().any(|inner| anywhere(inner, holds)),
            Value::Object(fields) => fields.values().any(|inner| anywhere(inner, holds)),
            _ => false,
        }
}

/// As a key, a value, or a word of a text such as `d1,d2`.
fn names_an_item(arguments: &Value, items: &[Value]) -> bool {
    let names: HashSet<_> =
        items.iter().map(|item| item.as_str().map_or_else(|| item.to_string(), Into::into)).collect();
    let is_separator = |c: char| c.is_whitespace() || ",;|".contains(c);
    anywhere(arguments, &|value| match value {
        Value::Object(fields) => fields.keys().any(|key| names.contains(key)),
        Value::String(text) => names.contains(text) || text.split(is_separator).any(|word| names.contains(word)),
        Value::Number(number) => names.contains(&number.to_string()),
        _ => false,
    })
}

pub(super) fn items(details: &Value) -> &[Value] {
    details["items"].as_array().map_or_else(|| longest_list(&details["arguments"]), Vec::as_slice)
}

/// Why part of this call cannot be approved.
pub(super) fn obstacle(details: &Value) -> Option<&'static str> {
    let (whole, amount) = (items(details), &details["amount"]);
    if !(2..=LARGEST).contains(&whole.len()) {
        return Some("it is not a batch of 2 to 5,000 items");
    }
    let mut rest = details["arguments"].clone();
    let is_in_arguments = replace(&mut rest, whole, &[]);
    let is_as_long = |value: &Value| value.as_array().is_some_and(|list| list.len() == whole.len());
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let total = amount["value"].as_f64().filter(|&total| total > 0.0);
    if amount.is_object() && !amount["each"].is_array() {
        Some("its amount is not given for each item")
    } else if total.is_some() && anywhere(&rest, &|value| number(value) == total) {
        Some("its arguments have the amount of the whole")
    } else if is_in_arguments {
        anywhere(&rest, &is_as_long).then_some("its arguments have another list, with one entry for each item")
    } else if !longest_list(&rest).is_empty() {
        Some("its arguments have a list that is not its items")
    } else {
        names_an_item(&rest, whole).then_some("its arguments name the items, but not as a list")
    }
}

/// Leaves only `chosen` in the details, and in their effect. False if that is all of them.
pub(super) fn narrow(details: &mut Value, effect: &mut Effect, chosen: &[Value]) -> Result<bool, Fault> {
    let whole = items(details).to_vec();
    if chosen.is_empty() || whole.len() > LARGEST || !chosen.iter().all(|item| whole.contains(item)) {
        return Err(Fault::invalid("items: name one or more of the question's own, of a batch of at most 5,000"));
    }
    let part: Vec<_> = whole.iter().filter(|item| chosen.contains(item)).cloned().collect();
    if part.len() == whole.len() {
        return Ok(false);
    }
    if let Some(why) = obstacle(details) {
        return Err(Fault::conflict(format!("this call cannot be divided: {why}")));
    }
    if let Some(arguments) = details.get_mut("arguments") {
        replace(arguments, &whole, &part);
    }
    if let Some((amount, each)) = effect.target.amount.as_mut().zip(details["amount"]["each"].as_array().cloned()) {
        let kept = whole.iter().zip(each).filter(|(item, _)| chosen.contains(item));
        (*amount, details["amount"]) = add_up(kept.map(|(_, one)| one.as_f64().unwrap_or(f64::NAN)), amount.unit)?;
    }
    effect.quantity = Quantity::Exactly(part.len() as u64);
    details.get_mut("items").into_iter().for_each(|items| *items = part.clone().into());
    Ok(true)
}
