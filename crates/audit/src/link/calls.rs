//! What a call runs and what it gives back.

use std::rc::Rc;

use program::{Kind, Node};

use super::classes::{holder_of, is_abstract};
use super::{Env, External, Keys, Linker, Mode, Role, Value};
use crate::words;

/// With more files than this that implement a method, a call of it is followed into the first of them alone.
const MAX_IMPLEMENTATIONS: usize = 200;

/// The expressions that a function returns or yields.
pub(crate) fn returned(function: Node) -> impl Iterator<Item = Node> {
    function.walk_own().filter(|node| matches!(node.kind(), Kind::Return | Kind::Yield)).filter_map(Node::value)
}

impl<'p> Linker<'p> {
    pub(super) fn result(&self, call: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let callees = self.values_of_all(call.callee(), env);
        // `settings.get("agent", "yolo", default=True)`
        let stated = call.children_of(Kind::Keywords).find_map(|it| it.field("default"));
        if let Some(flag) = stated.filter(|it| matches!(it.kind(), Kind::True | Kind::False))
            && call.verb().starts_with("get")
        {
            return vec![Value::Unknown, Value::Literal(flag, env)];
        }
        let is_own_code = callees.iter().any(|callee| callee.literal(Kind::Function).is_some());
        if !is_own_code && let Some(passed_on) = self.built_in(call, env) {
            return passed_on;
        }
        let mut all: Vec<_> = callees.iter().flat_map(|&callee| self.apply(callee, call, env)).collect();
        if all.is_empty() && !is_own_code {
            all.push(Value::Unknown);
        }
        all
    }

    fn apply(&self, callee: Value<'p>, call: Node<'p>, env: Env) -> Vec<Value<'p>> {
        match callee {
            Value::Literal(class, outer) if class.is(Kind::Class) => {
                let built_by = self.constructor(class).unwrap_or(class);
                let known = self.may_enter(built_by, env);
                vec![Value::Instance(class, if known { self.enter(built_by, outer, call, env) } else { env.root() })]
            }
            Value::Literal(function, outer) if function.is(Kind::Function) => match self.may_enter(function, env) {
                true => self.returns(function, self.enter(function, outer, call, env)),
                false => vec![Value::Unknown],
            },
            Value::Module(file) => {
                let exported = self.exported_value(file, "default", env);
                exported.into_iter().filter(|&it| it != callee).flat_map(|it| self.apply(it, call, env)).collect()
            }
            Value::External(external) => vec![Value::External(External { call: Some((call, env)), ..external })],
            Value::Open(_) => vec![callee],
            // `cls(…)`
            Value::Instance(..) if call.callee().is_some_and(|it| it.is(Kind::This)) => vec![callee],
            Value::Literal(..) | Value::Added(..) => Vec::new(),
            _ => vec![Value::Unknown],
        }
    }

    pub(super) fn returns(&self, function: Node<'p>, env: Env) -> Vec<Value<'p>> {
        if env.mode == Mode::Types {
            let stated = self.values_of_all(function.children_of(Kind::Type), env);
            if stated.iter().any(|value| matches!(value, Value::Instance(class, _) if class.is(Kind::Class))) {
                return stated;
            }
        }
        let values =
            if is_abstract(function) { vec![Value::Unknown] } else { self.values_of_all(returned(function), env) };
        self.or_stated_type(values, function, env)
    }

    /// The languages' own functions that hand back what they were given.
    fn built_in(&self, call: Node<'p>, env: Env) -> Option<Vec<Value<'p>>> {
        let verb = call.verb();
        let is_global =
            call.receiver().is_none_or(|it| matches!(it.name(), "Object" | "Array" | "Promise" | "functools"));
        let fallback = |position| [vec![Value::Unknown], self.values_of_all(call.argument(position), env)].concat();
        match verb {
            "cast" if is_global => Some(self.values_of_all(call.argument(1), env)),
            "partial" | "useCallback" if is_global => Some(self.values_of_all(call.argument(0), env)),
            "getattr" => Some(
                [self.looked_up(&self.values(call.argument(0)?, env), call.argument(1), env), fallback(2)].concat(),
            ),
            "getenv" => Some(fallback(1)),
            "default" => Some(fallback(0)),
            "Field" | "field" => {
                let keywords = self.values_of_all(call.children_of(Kind::Keywords), env);
                let factories = self.members(&keywords, "default_factory", env);
                let made = factories.into_iter().flat_map(|factory| self.apply(factory, call, env)).collect();
                let positional = self.values_of_all(call.argument(0).filter(|it| !it.is(Kind::Keywords)), env);
                Some([positional, self.members(&keywords, "default", env), made].concat())
            }
            _ if is_global && words::KEEPS_ARGUMENTS.is(verb) => {
                let passed = self.values_of_all(call.arguments(), env);
                let passed = if matches!(verb, "Map" | "fromEntries" | "dict") { self.paired(passed) } else { passed };
                Some(if call.argument(0).is_none() { vec![Value::Literal(call, env)] } else { passed })
            }
            _ => self.collection_method(call, env),
        }
    }

    /// The functions of this project that a call may run.
    pub(crate) fn callees(&self, call: Node<'p>) -> Rc<[Node<'p>]> {
        self.memory.callees.get(call, || {
            let Some(callee) = call.callee() else { return Vec::new() };
            let values = self.values(callee, Env::TYPES);
            let mut functions = self.functions_in(&values);
            functions.extend(self.wrapped_by(callee));
            if functions.iter().all(|&function| is_abstract(function)) && callee.is(Kind::Member) {
                let is_vague = !functions.is_empty() || values.contains(&Value::Unknown);
                functions = if is_vague { self.implementations(callee, &functions) } else { Vec::new() };
                if is_vague && functions.is_empty() && !words::COMMON_METHOD.is(callee.name()) {
                    self.memory.unresolved.borrow_mut().insert(call);
                }
            }
            functions.sort_unstable();
            functions.dedup();
            functions
        })
    }

    pub(crate) fn functions_in(&self, values: &[Value<'p>]) -> Vec<Node<'p>> {
        let function = |value: &Value<'p>| match *value {
            Value::Literal(class, _) if class.is(Kind::Class) => self.constructor(class),
            Value::Instance(class, _) => self.declared_member(class, "__call__")?.value(),
            Value::Module(file) => self.exported_value(file, "default", Env::TYPES).first()?.literal(Kind::Function),
            value => value.literal(Kind::Function),
        };
        values.iter().filter_map(function).collect()
    }

    /// Calling `const send = withRetry(async () => …)` runs the function that was wrapped.
    fn wrapped_by(&self, callee: Node<'p>) -> Vec<Node<'p>> {
        let variable = Some(callee).filter(|callee| callee.is(Kind::Name)).and_then(Node::variable);
        let wrapper = variable.and_then(|it| it.assigned()).filter(|it| it.is(Kind::Call));
        wrapper.into_iter().flat_map(|wrapper| wrapper.children_of(Kind::Function)).collect()
    }

    fn implementations(&self, access: Node<'p>, signatures: &[Node<'p>]) -> Vec<Node<'p>> {
        let shapes: Vec<_> = signatures.iter().filter_map(|&signature| holder_of(signature)).collect();
        let mut methods = match words::COMMON_METHOD.is(access.name()) {
            _ if words::BUILT_IN_METHODS.is(access.name()) && shapes.is_empty() => Vec::new(),
            // A name such as `run` is everywhere, so something else must point to the file.
            true => {
                let files = self.files_with_method(access);
                let is_pointed_to = |file| {
                    shapes.iter().any(|it| !it.name().is_empty() && self.sources.holds(file, it.name()))
                        || self.is_named_after(access, file)
                };
                self.methods_in(
                    access,
                    files.iter().copied().filter(|&file| is_pointed_to(file)).take(MAX_IMPLEMENTATIONS),
                )
            }
            false => self.namesakes(access).to_vec(),
        };
        methods.retain(|&method| {
            holder_of(method).is_some_and(|holder| {
                self.lineage(holder).iter().any(|base| shapes.contains(base)) || self.is_likely(access, holder, method)
            })
        });
        methods
    }

    /// The calls that run a function with its own arguments.
    pub(crate) fn calls_of(&self, function: Node<'p>) -> Vec<Node<'p>> {
        let uses = self.uses(function, Keys::NONE);
        uses.iter().filter(|it| it.role == Role::Called && it.keys == Keys::NONE).map(|it| it.call).collect()
    }

    /// The constant texts in a collection, or in one text.
    pub(crate) fn listed_texts(&self, values: &[Value<'p>]) -> Vec<&'p str> {
        let items = self.elements(values);
        values.iter().chain(&items).filter_map(|value| value.literal(Kind::Text)).map(Node::name).collect()
    }
}
