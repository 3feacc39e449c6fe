//! GitHub's expressions, evaluated as far as the event decides them.

use std::iter::Peekable;

const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Value {
    Unknown,
    /// Not known, but equal to nothing that the workflow's author would name: an outsider's login or fork.
    Stranger,
    /// Null and false are empty.
    Text(String),
}

impl Value {
    pub(super) fn of(truth: bool) -> Self {
        Self::Text(if truth { "true" } else { "" }.into())
    }

    pub(super) fn truth(&self) -> Option<bool> {
        match self {
            Self::Unknown => None,
            Self::Stranger => Some(true),
            Self::Text(text) => Some(!text.is_empty()),
        }
    }
}

pub(super) trait Context {
    /// `name` is in lower case, such as `github.event_name`.
    fn value(&self, name: &str) -> Value;

    /// Whether a name whose value is not known can equal this text.
    fn may_equal(&self, name: &str, text: &str) -> bool;
}

pub(super) fn evaluate(expression: &str, context: &dyn Context) -> Value {
    let expression = expression.replace("${{", "(").replace("}}", ")");
    let mut parser = Parser { tokens: tokens(&expression).into_iter().peekable(), context, depth: 0 };
    let value = parser.either();
    if parser.tokens.next().is_some() { Value::Unknown } else { value }
}

fn tokens(mut text: &str) -> Vec<&str> {
    let in_name = |c: char| c.is_alphanumeric() || "_-.*".contains(c);
    let mut tokens = Vec::new();
    loop {
        text = text.trim_start();
        let Some(first) = text.chars().next() else { return tokens };
        let length = match first {
            '\'' => {
                let mut quoted = false;
                let mut outside = |c: char| (quoted ^= c == '\'', !quoted && c != '\'').1;
                text.find(&mut outside).unwrap_or(text.len())
            }
            _ if in_name(first) => text.find(|c| !in_name(c)).unwrap_or(text.len()),
            _ if ["&&", "||", "==", "!=", "<=", ">="].iter().any(|operator| text.starts_with(operator)) => 2,
            _ => first.len_utf8(),
        };
        tokens.push(&text[..length]);
        text = &text[length..];
    }
}

struct Parser<'a> {
    tokens: Peekable<std::vec::IntoIter<&'a str>>,
    context: &'a dyn Context,
    depth: usize,
}

impl Parser<'_> {
    fn take(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn either(&mut self) -> Value {
        let mut left = self.both();
        while self.take("||") {
            let right = self.both();
            left = match left.truth() {
                Some(true) => left,
                None if right != Value::of(true) => Value::Unknown,
                _ => right,
            };
        }
        left
    }

    fn both(&mut self) -> Value {
        let mut left = self.comparison();
        while self.take("&&") {
            let right = self.comparison();
            left = match left.truth() {
                Some(false) => left,
                None if right.truth() != Some(false) => Value::Unknown,
                _ => right,
            };
        }
        left
    }

    fn comparison(&mut self) -> Value {
        let name = self.tokens.peek().map_or(String::new(), |token| token.to_lowercase());
        let left = self.operand();
        let Some(operator) = self.tokens.next_if(|token| ["==", "!=", "<", ">", "<=", ">="].contains(token)) else {
            return left;
        };
        let equal = match (left, self.operand()) {
            _ if !matches!(operator, "==" | "!=") => return Value::Unknown,
            (Value::Text(left), Value::Text(right)) => left.eq_ignore_ascii_case(&right),
            (Value::Stranger, _) | (_, Value::Stranger) => false,
            (Value::Unknown, Value::Text(text)) if !self.context.may_equal(&name, &text) => false,
            _ => return Value::Unknown,
        };
        Value::of(equal == (operator == "=="))
    }

    fn operand(&mut self) -> Value {
        let Some(token) = self.tokens.next().filter(|_| self.depth < MAX_DEPTH) else { return Value::Unknown };
        self.depth += 1;
        let value = match token {
            "!" => self.operand().truth().map_or(Value::Unknown, |truth| Value::of(!truth)),
            "(" => self.arguments().pop().unwrap_or(Value::Unknown),
            "true" | "false" | "null" => Value::of(token == "true"),
            _ if token.starts_with('\'') => Value::Text(token[1..].strip_suffix('\'').unwrap_or("").replace("''", "'")),
            _ if token.starts_with(|c: char| c.is_ascii_digit()) => Value::Text(token.into()),
            _ if self.take("(") => call(&token.to_lowercase(), &self.arguments()),
            _ => self.context.value(&token.to_lowercase()),
        };
        self.depth -= 1;
        value
    }

    /// Up to and including the closing parenthesis.
    fn arguments(&mut self) -> Vec<Value> {
        let mut arguments = Vec::new();
        while self.tokens.peek().is_some() && !self.take(")") {
            arguments.push(self.either());
            self.take(",");
        }
        arguments
    }
}

fn call(function: &str, arguments: &[Value]) -> Value {
    use Value::{Stranger, Text};
    match (function, arguments) {
        ("fromjson", [Text(text)]) if text == "false" => Value::of(false),
        ("fromjson" | "tojson" | "join", [value, ..]) => value.clone(),
        ("contains" | "startswith" | "endswith", [Stranger, _] | [_, Stranger]) => Value::of(false),
        ("contains" | "startswith", [Text(nothing), _]) if nothing.is_empty() => Value::of(false),
        ("contains", [Text(list), Text(item)]) if list.trim_start().starts_with('[') => {
            Value::of(list.to_lowercase().contains(&format!("\"{}\"", item.to_lowercase())))
        }
        ("contains", [Text(whole), Text(part)]) => Value::of(whole.to_lowercase().contains(&part.to_lowercase())),
        ("startswith", [Text(whole), Text(part)]) => Value::of(whole.starts_with(part)),
        _ => Value::Unknown,
    }
}
