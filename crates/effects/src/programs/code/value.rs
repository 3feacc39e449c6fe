//! What an expression is known to be.

use serde_json::Value as Json;

use crate::languages::code::Function;
use crate::shell::shared;
use crate::text::{PLAIN, UNKNOWN, has_hole, is_hole, starts_anywhere};

#[derive(Clone, Default)]
pub(super) enum Value<'t> {
    #[default]
    Unknown,
    /// Also a number or a path, and what a file holds.
    Text(String),
    Bool(bool),
    List(Vec<Value<'t>>),
    Record(Vec<(&'t str, Value<'t>)>),
    /// With the class that it is a method of.
    Function(&'t Function, Option<usize>),
    /// A class that the code defines, or an object of it.
    Object(usize),
    /// Something from outside, by the names that lead to it: `os.path`, `boto3.client`.
    Symbol(String),
}

impl<'t> Value<'t> {
    pub(super) fn truth(&self) -> Option<bool> {
        match self {
            Self::Bool(value) => Some(*value),
            Self::Text(text) if text.is_empty() => Some(false),
            Self::Text(text) if text != "0" && !text.chars().all(is_hole) => Some(true),
            _ => None,
        }
    }

    /// Its text, if that has a known start.
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) if !text.is_empty() && !starts_anywhere(text) => Some(text),
            _ => None,
        }
    }

    /// As a piece of longer text.
    pub(super) fn piece(&self, is_first: bool) -> String {
        match self {
            Self::Text(text) => text.clone(),
            _ if is_first => UNKNOWN.into(),
            _ => PLAIN.into(),
        }
    }

    pub(super) fn field(&self, names: &str) -> Option<&Self> {
        let Self::Record(fields) = self else { return None };
        fields.iter().rev().find(|(key, _)| names.split(' ').any(|name| name == *key)).map(|(_, value)| value)
    }

    pub(super) fn is(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) if !has_hole(left) && !has_hole(right) => Some(left == right),
            (Self::Bool(left), Self::Bool(right)) => Some(left == right),
            // In a module that is imported.
            (Self::Symbol(main), Self::Object(_)) if main == "require.main" => Some(false),
            (Self::Bool(false), Self::Text(text)) if !has_hole(text) && text.len() > 1 => Some(false),
            _ => None,
        }
    }

    /// What is known when it is either this or the other.
    pub(super) fn either(self, other: Self) -> Self {
        match (self, other) {
            (Self::Text(left), Self::Text(right)) if left.contains("://") && right.contains("://") => {
                // The address that is not this machine's is the one that matters.
                let is_local = crate::url::is_local(&crate::url::host_of(&left));
                Self::Text(if is_local { right } else { left })
            }
            (Self::Text(left), Self::Text(right)) => Self::Text(shared(&[left, right])),
            (Self::Bool(left), Self::Bool(right)) if left == right => Self::Bool(left),
            (Self::Bool(_) | Self::Unknown, Self::Bool(_) | Self::Unknown) => Self::Unknown,
            (Self::Bool(_) | Self::Unknown, known) | (known, _) => known,
        }
    }

    /// Roughly what it costs to copy.
    pub(super) fn size(&self) -> usize {
        1 + match self {
            Self::Text(text) | Self::Symbol(text) => text.len() / 256,
            Self::List(items) => items.iter().map(Self::size).sum(),
            Self::Record(fields) => fields.iter().map(|(_, value)| value.size()).sum(),
            _ => 0,
        }
    }

    /// Nothing, unless it is data.
    pub(super) fn json(&self) -> Option<Json> {
        let part = |value: &Self| value.json().unwrap_or_else(|| UNKNOWN.to_string().into());
        match self {
            Self::Text(text) => Some(text.as_str().into()),
            Self::Bool(value) => Some((*value).into()),
            Self::List(items) => Some(items.iter().map(part).collect()),
            Self::Record(fields) => Some(fields.iter().map(|(key, value)| (*key, part(value))).collect()),
            _ => None,
        }
    }
}
