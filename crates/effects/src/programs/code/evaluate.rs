//! Works out expressions, and follows branches, loops and the code's own functions.

use consent::Quantity;

use super::value::Value;
use super::{Evaluator, Scope};
use crate::languages::code::{Expr, Function, MAX_DEPTH};
use crate::text::{PLAIN, has_hole};

/// A longer list is gone through once, for an item that is not known.
const MAX_ITEMS: usize = 32;
/// A larger value is not known.
const MAX_SIZE: usize = 256;

impl<'t> Evaluator<'t, '_, '_> {
    pub(super) fn evaluate(&mut self, expression: &'t Expr) -> Value<'t> {
        if self.steps == 0 || self.depth > MAX_DEPTH + MAX_DEPTH / 2 || self.walk.is_spent() {
            self.is_cut_short = true;
            return Value::Unknown;
        }
        self.depth += 1;
        let value = self.step(expression);
        self.depth -= 1;
        let size = value.size();
        self.steps = self.steps.saturating_sub(1 + size / 8);
        if size > MAX_SIZE { Value::Unknown } else { value }
    }

    fn step(&mut self, expression: &'t Expr) -> Value<'t> {
        match expression {
            Expr::Unknown => Value::Unknown,
            Expr::TooDeep => {
                self.is_cut_short = true;
                Value::Unknown
            }
            Expr::Text(text) => Value::Text(text.clone()),
            Expr::Bool(value) => Value::Bool(*value),
            Expr::Name(name) => {
                let bound = self.scopes.iter().rev().find_map(|scope| scope.get(name.as_str())).cloned();
                bound.unwrap_or_else(|| self.symbol(name.clone()))
            }
            Expr::Module(name) => self.import(name),
            Expr::Member(owner, key) => {
                let (owner, key) = (self.evaluate(owner), self.evaluate(key));
                self.member(owner, key.text().filter(|key| !has_hole(key)))
            }
            Expr::Call(callee, arguments) => self.call(callee, arguments),
            Expr::Join(parts) => self.join(parts),
            Expr::List(items) => Value::List(self.items(items)),
            Expr::Spread(inner) => self.evaluate(inner),
            Expr::Record(fields) => {
                Value::Record(fields.iter().map(|(key, value)| (&**key, self.evaluate(value))).collect())
            }
            Expr::Function(function) => {
                self.homes.extend(self.module.map(|module| (std::ptr::from_ref(function), module)));
                Value::Function(function, None)
            }
            Expr::Class(members) => {
                let members = members.iter().map(|(name, value)| (&**name, self.evaluate(value))).collect();
                self.classes.push(members);
                Value::Object(self.classes.len() - 1)
            }
            Expr::Assign(target, value) => {
                let value = self.evaluate(value);
                self.assign(target, value.clone());
                value
            }
            Expr::Not(inner) => self.evaluate(inner).truth().map_or(Value::Unknown, |holds| Value::Bool(!holds)),
            Expr::Or(choices) => self.short_circuit(choices, true),
            Expr::And(choices) => self.short_circuit(choices, false),
            Expr::Is(left, right) => self.evaluate(left).is(&self.evaluate(right)).map_or(Value::Unknown, Value::Bool),
            Expr::If(branches) => self.branches(branches),
            Expr::For(parts) => {
                let [name, items, body] = &**parts;
                let items = self.evaluate(items);
                self.for_each(items, |run, item| {
                    run.assign(name, item);
                    run.evaluate(body)
                })
            }
            Expr::Return(value) => {
                let (value, earlier) = (self.evaluate(value), self.results.pop().unwrap_or_default());
                self.results.push(earlier.either(value));
                self.has_returned = true;
                Value::Unknown
            }
            Expr::Block(statements) => {
                for statement in statements {
                    if !self.has_returned {
                        self.evaluate(statement);
                    }
                }
                Value::Unknown
            }
        }
    }

    pub(super) fn items(&mut self, items: &'t [Expr]) -> Vec<Value<'t>> {
        let values = items.iter().flat_map(|item| match (item, self.evaluate(item)) {
            (Expr::Spread(_), Value::List(inner)) => inner,
            (_, value) => vec![value],
        });
        values.collect()
    }

    fn join(&mut self, parts: &'t [Expr]) -> Value<'t> {
        let mut values = self.items(parts);
        values.retain(|value| !matches!(value, Value::Text(text) if text.is_empty()));
        if !matches!(values.first(), Some(Value::List(_))) {
            return Value::Text(values.iter().enumerate().map(|(at, value)| self.printed(value, at == 0)).collect());
        }
        let lists =
            values.into_iter().map(|value| if let Value::List(items) = value { items } else { vec![Value::Unknown] });
        Value::List(lists.flatten().collect())
    }

    /// The first value whose truth is `decisive`, else the last. A default stands for what is not known.
    fn short_circuit(&mut self, choices: &'t [Expr], decisive: bool) -> Value<'t> {
        let (mut value, mut is_sure) = (Value::Bool(!decisive), true);
        for choice in choices {
            value = self.evaluate(choice);
            if value.truth() == Some(decisive) {
                return value;
            }
            is_sure &= value.truth().is_some();
        }
        if is_sure || value.truth().is_none() { value } else { Value::Unknown }
    }

    fn branches(&mut self, branches: &'t [(Expr, Expr)]) -> Value<'t> {
        let mut ends: Vec<(Scope<'t>, Value<'t>, bool)> = Vec::new();
        let mut value = Value::Unknown;
        for (test, body) in branches {
            match self.evaluate(test).truth() {
                Some(false) => {}
                Some(true) => {
                    value = self.evaluate(body);
                    break;
                }
                None => {
                    let before = self.scope().clone();
                    self.steps = self.steps.saturating_sub(before.len() / 8);
                    let value = self.evaluate(body);
                    ends.push((std::mem::replace(self.scope(), before), value, std::mem::take(&mut self.has_returned)));
                }
            }
        }
        for (scope, other, has_returned) in ends {
            (value, self.has_returned) = (value.either(other), self.has_returned && has_returned);
            for (name, theirs) in scope {
                let merged = match self.scope().remove(name) {
                    Some(mine) => theirs.either(mine),
                    None => theirs,
                };
                self.scope().insert(name, merged);
            }
        }
        value
    }

    pub(super) fn for_each(
        &mut self,
        items: Value<'t>,
        mut pass: impl FnMut(&mut Self, Value<'t>) -> Value<'t>,
    ) -> Value<'t> {
        let is_open = |item: &Value<'_>| matches!(item, Value::Text(text) if text.ends_with(PLAIN));
        let (items, is_counted) = match items {
            Value::List(items) if items.len() <= MAX_ITEMS => {
                let is_counted = !items.is_empty() && !items.iter().any(is_open);
                (if items.is_empty() { vec![Value::Unknown] } else { items }, is_counted)
            }
            // The lines of a file hold what the file does.
            Value::Text(text) => (vec![Value::Text(self.walk.derived(&text, |_| true))], false),
            _ => (vec![Value::Unknown], false),
        };
        let times = self.walk.found.times;
        if !is_counted {
            self.walk.found.times = Quantity::Unbounded;
        }
        let values = items.into_iter().map(|item| {
            let value = pass(self, item);
            self.has_returned = false;
            value
        });
        let values = values.collect();
        self.walk.found.times = times;
        Value::List(values)
    }

    fn scope(&mut self) -> &mut Scope<'t> {
        let innermost = self.scopes.len() - 1;
        &mut self.scopes[innermost]
    }

    pub(super) fn assign(&mut self, target: &'t Expr, value: Value<'t>) {
        match target {
            Expr::Name(name) => drop(self.scope().insert(name, value)),
            Expr::Member(owner, key) => match (self.evaluate(owner), &**key, &value) {
                (Value::Object(class), Expr::Text(name), _) => drop(self.classes[class].insert(name, value)),
                (owner, Expr::Text(name), Value::Text(text)) if super::library::is_environment(&owner) => {
                    self.walk.state.export(name, text.clone());
                }
                _ => {}
            },
            Expr::List(targets) => {
                for (at, target) in targets.iter().enumerate() {
                    let item = match &value {
                        // A name and its value, from settings that hold credentials.
                        Value::Text(pair) if at == 1 && self.walk.holds_secrets(pair) => value.clone(),
                        _ => self.member(value.clone(), Some(&at.to_string())),
                    };
                    self.assign(target, item);
                }
            }
            Expr::Record(targets) => {
                for (key, target) in targets {
                    let member = self.member(value.clone(), Some(key));
                    self.assign(target, member);
                }
            }
            _ => {}
        }
    }

    fn call(&mut self, callee: &'t Expr, arguments: &'t [Expr]) -> Value<'t> {
        let (receiver, function) = match callee {
            Expr::Member(owner, key) if let Expr::Text(name) = &**key => match self.evaluate(owner) {
                Value::Object(class) => (Value::Unknown, self.member(Value::Object(class), Some(name))),
                ref record if let Some(function) = record.field(name) => (Value::Unknown, function.clone()),
                Value::List(mut items) if name == "append" || name == "push" || name == "extend" => {
                    for added in self.items(arguments) {
                        items.extend(if let (Value::List(all), "extend") = (&added, &**name) {
                            all.clone()
                        } else {
                            vec![added]
                        });
                    }
                    self.assign(owner, Value::List(items));
                    return Value::Unknown;
                }
                Value::Symbol(owner) => (Value::Unknown, Value::Symbol(format!("{owner}.{name}"))),
                receiver => (receiver, Value::Symbol(format!("?.{name}"))),
            },
            _ => (Value::Unknown, self.evaluate(callee)),
        };
        let arguments = self.items(arguments);
        self.apply(function, receiver, arguments)
    }

    pub(super) fn apply(&mut self, function: Value<'t>, receiver: Value<'t>, arguments: Vec<Value<'t>>) -> Value<'t> {
        match function {
            Value::Function(function, class) => self.follow(function, class, arguments),
            Value::Object(class) => {
                let constructor = ["__init__", "constructor"].iter().find_map(|name| self.classes[class].get(name));
                if let Some(&Value::Function(function, _)) = constructor {
                    self.follow(function, Some(class), arguments);
                }
                Value::Object(class)
            }
            Value::Symbol(name) => self.call_outside(&name, receiver, arguments),
            _ => Value::Unknown,
        }
    }

    fn follow(&mut self, function: &'t Function, class: Option<usize>, mut arguments: Vec<Value<'t>>) -> Value<'t> {
        if self.following.contains(&std::ptr::from_ref(function)) {
            return Value::Unknown;
        }
        let is_parameter =
            |key: &str| function.parameters.iter().any(|(it, _)| matches!(it, Expr::Name(name) if name == key));
        let is_keywords = |last: &mut Value<'t>| matches!(last, Value::Record(fields) if fields.iter().all(|(key, _)| is_parameter(key)));
        let keywords = arguments.pop_if(is_keywords).unwrap_or_default();
        let mut arguments = arguments.into_iter();
        self.following.push(function);
        let (home, depth) = (self.homes.get(&std::ptr::from_ref(function)).copied(), self.scopes.len());
        let caller = std::mem::replace(&mut self.module, home);
        if let Some(home) = home.filter(|_| home != caller) {
            self.steps = self.steps.saturating_sub(self.classes[home].len() / 8);
            self.scopes.push(self.classes[home].clone());
        }
        self.scopes.push(class.map(|class| ("this", Value::Object(class))).into_iter().collect());
        self.results.push(Value::Unknown);
        for (parameter, default) in &function.parameters {
            let (target, given) = match parameter {
                Expr::Spread(rest) => (&**rest, Some(Value::List(arguments.by_ref().collect()))),
                Expr::Name(name) => (parameter, arguments.next().or_else(|| keywords.field(name).cloned())),
                _ => (parameter, arguments.next()),
            };
            let value = given.unwrap_or_else(|| self.evaluate(default));
            self.assign(target, value);
        }
        self.evaluate(&function.body);
        self.following.pop();
        self.scopes.truncate(depth);
        self.module = caller;
        self.has_returned = false;
        self.results.pop().unwrap_or_default()
    }
}
