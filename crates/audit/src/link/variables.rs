//! What variables, patterns and parameters hold.

use std::rc::Rc;

use program::{Kind, Node};

use super::{Env, Linker, Mode, Value};
use crate::words;

/// With more callers than this, their arguments say nothing about any one of them.
const MAX_CALLERS_MERGED: usize = 12;
const MAX_CALLER_SEARCHES: usize = 3;

impl<'p> Linker<'p> {
    /// The `Name`s in its own file that stand for a variable.
    pub(crate) fn references(&self, variable: Node<'p>) -> Rc<[Node<'p>]> {
        self.memory.references.get(variable, || {
            let names = variable.module().mentions(variable.name()).filter(|name| name.is(Kind::Name));
            names.filter(|&name| variable.scope().contains(name) && name.variable() == Some(variable)).collect()
        })
    }

    /// Every pattern and assignment target that gives a variable a value.
    pub(crate) fn definitions(&self, variable: Node<'p>) -> Vec<Node<'p>> {
        let all = self.memory.definitions.get(variable, || {
            let declared = variable.module().declarations(variable.name()).filter(|it| it.scope() == variable.scope());
            let references = self.references(variable);
            declared.chain(references.iter().copied().filter(|&name| name.assigned().is_some())).collect()
        });
        // A variable that is set a great many times is paid for at each look.
        if all.iter().step_by(64).skip(1).all(|_| self.step()) { all.to_vec() } else { Vec::new() }
    }

    pub(super) fn variable(&self, variable: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let definitions = self.definitions(variable);
        let mut all: Vec<_> = definitions.into_iter().flat_map(|target| self.bound(target, env)).collect();
        all.extend(self.references(variable).iter().flat_map(|&reference| self.added_through(reference, env)));
        all
    }

    /// What a pattern or an assignment target is given.
    pub(super) fn bound(&self, target: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let Some(parent) = target.parent() else { return Vec::new() };
        match parent.kind() {
            Kind::Assign => self.or_stated_type(self.values_of_all(parent.value(), env), parent, env),
            Kind::Each => self.elements(&self.values_of_all(parent.collection(), env)),
            Kind::Param => self.parameter(parent, env),
            Kind::Pick => self.or_default(self.unpacked(parent, env), parent, env),
            Kind::Rest | Kind::RestKeywords => match parent.parent() {
                // What is left of a tool without its body is no longer that tool.
                Some(unpack) if unpack.children_of(Kind::Pick).any(|it| it.name() == "execute") => {
                    vec![Value::Literal(parent, env)]
                }
                Some(unpack) if unpack.is(Kind::Unpack) => self.bound(unpack, env),
                _ => self.bound(parent, env),
            },
            _ => vec![Value::Unknown],
        }
    }

    fn unpacked(&self, pick: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let Some(unpack) = pick.parent() else { return Vec::new() };
        match (pick.name(), unpack.assigned()) {
            ("", _) => {
                let position = unpack.children().position(|other| other == pick).unwrap_or(0);
                self.bound(unpack, env).iter().flat_map(|&whole| self.element_at(whole, position)).collect()
            }
            (key, Some(import)) if import.is(Kind::Import) => self.picked(Some(import), key, env),
            (key, _) => self.members(&self.bound(unpack, env), key, env),
        }
    }

    fn or_default(&self, mut values: Vec<Value<'p>>, holder: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let is_only_a_shape = |value: &Value| matches!(value, Value::Instance(shape, _) if shape.is(Kind::Interface));
        if values.is_empty() || values.iter().any(|value| value.is_opaque() || is_only_a_shape(value)) {
            values.extend(self.values_of_all(holder.children_of(Kind::Default), env));
        }
        values
    }

    fn parameter(&self, param: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let function = param.owner();
        if let Some((call, caller)) = self.binding(function, env) {
            let passed = self.or_default(self.argument(call, param, caller), param, env);
            return if passed.is_empty() { passed } else { self.or_stated_type(passed, param, env) };
        }
        let iterated = function.under(Kind::Call).filter(|call| words::ITERATES.is(call.verb()));
        if let Some(collection) = iterated.and_then(Node::receiver) {
            return self.elements(&self.values(collection, env));
        }
        if env.mode == Mode::Open {
            return vec![Value::Open(function)];
        }
        let mut values = self.values_of_all(param.children_of(Kind::Type), env);
        let typed = values.iter().any(|value| match value {
            Value::Instance(class, _) => env.mode == Mode::Types || class.is(Kind::Class),
            other => env.mode == Mode::Types && *other != Value::Unknown,
        });
        if !typed {
            let passed = self.passed_by_callers(param, env);
            if passed.contains(&Value::Unknown) { values.extend(passed) } else { values = passed }
        } else {
            // A type says nothing of what the default does.
            values.extend(self.values_of_all(param.children_of(Kind::Default), env));
            return values;
        }
        self.or_default(values, param, env)
    }

    fn passed_by_callers(&self, param: Node<'p>, env: Env) -> Vec<Value<'p>> {
        if self.caller_searches.get() >= MAX_CALLER_SEARCHES {
            return vec![Value::Unknown];
        }
        self.caller_searches.set(self.caller_searches.get() + 1);
        let calls = self.calls_of(param.owner());
        // A decorator that files its subjects away is a registry, however many they are.
        let passed = match calls.iter().filter(|it| it.under(Kind::Decorator).is_none()).count() {
            0..=MAX_CALLERS_MERGED if !calls.is_empty() => {
                calls.iter().flat_map(|&call| self.argument(call, param, env.root())).collect()
            }
            _ => vec![Value::Unknown],
        };
        self.caller_searches.set(self.caller_searches.get() - 1);
        passed
    }

    /// What `call` passes for `param`.
    fn argument(&self, call: Node<'p>, param: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let position = param.owner().params().position(|other| other == param).unwrap_or(0);
        let is_the_factory = || call.is(Kind::Call) && self.callees(call).contains(&param.owner());
        if let Some(subject) = call.under(Kind::Decorator).and_then(Node::parent).filter(|_| !is_the_factory()) {
            return Vec::from_iter((position == 0).then_some(Value::Literal(subject, env.root())));
        }
        let keywords = || self.values_of_all(call.children_of(Kind::Keywords), env);
        let mut positional = call.arguments().filter(|argument| !argument.is(Kind::Keywords));
        let Some(pattern) = param.target() else { return Vec::new() };
        if pattern.is(Kind::RestKeywords) {
            return keywords();
        }
        if pattern.is(Kind::Rest) {
            return positional.skip(position).map(|argument| Value::Added("", argument, env)).collect();
        }
        if let Some(spread) = call.arguments().take(position + 1).find(|argument| argument.is(Kind::Spread)) {
            return self.elements(&self.values_of_all(spread.value(), env));
        }
        match positional.nth(position) {
            Some(argument) => self.values(argument, env).to_vec(),
            None => self.members(&keywords(), pattern.name(), env),
        }
    }
}
