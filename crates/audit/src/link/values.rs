//! What an expression may hold. No answers at all means that it is undefined.

use program::{Kind, Node};

use super::{Env, External, Linker, MAX_NESTING, MAX_VALUES, Value, Values};

impl<'p> Linker<'p> {
    pub(crate) fn values(&self, node: Node<'p>, env: Env) -> Values<'p> {
        if !self.step() || self.nesting.get() > MAX_NESTING {
            return [Value::Unknown].into();
        }
        // Top-level code is the same for every caller, so it is worked out once.
        let env = if node.scope().is(Kind::Module) { env.root() } else { env };
        self.memory.values.get((node, env), || distinct(self.asking(|| self.evaluate(node, env))))
    }

    pub(super) fn values_of_all(&self, nodes: impl IntoIterator<Item = Node<'p>>, env: Env) -> Vec<Value<'p>> {
        let mut all = Vec::new();
        nodes.into_iter().for_each(|node| all.extend_from_slice(&self.values(node, env)));
        all
    }

    /// The constant texts that an expression may hold.
    pub(crate) fn texts(&self, node: Node<'p>, env: Env) -> Vec<&'p str> {
        self.values(node, env).iter().filter_map(|value| value.literal(Kind::Text)).map(Node::name).collect()
    }

    fn evaluate(&self, node: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let operand = || self.values_of_all(node.object().or(node.value()), env);
        match node.kind() {
            Kind::Function | Kind::Class | Kind::Interface | Kind::Object | Kind::Keywords | Kind::List => {
                vec![Value::Literal(node, env)]
            }
            Kind::Text | Kind::Number | Kind::True | Kind::False | Kind::Null => vec![Value::Literal(node, env.root())],
            // Only the stage that tries a gate can say how a test comes out.
            Kind::Equals | Kind::In | Kind::Not => vec![Value::Literal(node, env)],
            Kind::Template => self.joined(node, env),
            Kind::Name => match node.variable() {
                Some(variable) => self.values(variable, env).to_vec(),
                None => self.undeclared(node, env),
            },
            Kind::Bind => self.variable(node, env),
            Kind::This => self.this(node, env),
            Kind::Super => self.values_of_all(node.enclosing(Kind::Class).into_iter().flat_map(Node::bases), env),
            Kind::Import => vec![self.imported(node)],
            Kind::Member => self.picked(node.object(), node.name(), env),
            Kind::Index if node.called().is_some() && operand().iter().all(|it| it.literal(Kind::Class).is_some()) => {
                operand()
            }
            Kind::Index => self.looked_up(&operand(), node.key(), env),
            Kind::Call => self.result(node, env),
            Kind::Type => self.instances(node, env),
            Kind::Property => self.declared(node, env),
            Kind::Or => self.first_truthy(node, env),
            Kind::And | Kind::Block | Kind::Scope | Kind::Each => self.values_of_all(node.children().last(), env),
            Kind::If => match self.flag(node.test(), env) {
                Ok(holds) => self.values_of_all(if holds { node.then() } else { node.otherwise() }, env),
                Err(open) => {
                    [self.values_of_all(node.children().skip(1), env), Vec::from_iter(open.or(missing_function(node)))]
                        .concat()
                }
            },
            Kind::Assign | Kind::Export | Kind::Default => operand(),
            _ => vec![Value::Unknown],
        }
    }

    /// What a parameter that is tested was given in these calls, or else the `Open` that its callers would settle.
    pub(super) fn flag(&self, test: Option<Node<'p>>, env: Env) -> Result<bool, Option<Value<'p>>> {
        let test = test.filter(|_| env.has_calls() || env.mode == super::Mode::Open).ok_or(None)?;
        if test.is(Kind::Not) {
            return self.flag(test.value(), env).map(|holds| !holds);
        }
        let name = Some(test.object().filter(|_| test.is(Kind::Member)).unwrap_or(test)).filter(|it| it.is(Kind::Name));
        let param = name.and_then(Node::variable).and_then(|it| it.enclosing(Kind::Param)).ok_or(None)?;
        if env.mode != super::Mode::Open && self.binding(param.owner(), env).is_none() {
            return Err(None);
        }
        match self.values(test, env)[..] {
            [Value::Literal(given, _)] if matches!(given.kind(), Kind::True | Kind::False) => Ok(given.is(Kind::True)),
            [open @ Value::Open(_), ..] => Err(Some(open)),
            _ => Err(None),
        }
    }

    /// `a + b` is text unless its parts are collections.
    fn joined(&self, node: Node<'p>, env: Env) -> Vec<Value<'p>> {
        if node.children_of(Kind::Text).next().is_some() {
            return vec![Value::Literal(node, env)];
        }
        self.values_of_all(node.children(), env)
    }

    fn first_truthy(&self, node: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let is_falsy = |value: &Value| value.literal(Kind::Null).is_some();
        let mut all = Vec::new();
        for choice in node.children() {
            let values = self.values(choice, env);
            all.extend(values.iter().filter(|value| !is_falsy(value)));
            if !values.is_empty() && !values.iter().any(|value| value.is_opaque() || is_falsy(value)) {
                break;
            }
        }
        all
    }

    fn undeclared(&self, name: Node<'p>, env: Env) -> Vec<Value<'p>> {
        if name.name() == "undefined" {
            return Vec::new();
        }
        match self.starred(name.module().root(), name.name(), 0) {
            Some(definition) => self.values(definition, env).to_vec(),
            None => vec![Value::External(External { package: "", name: name.name(), call: None })],
        }
    }

    /// The property `key` of whatever `object` holds.
    pub(super) fn picked(&self, object: Option<Node<'p>>, key: &'p str, env: Env) -> Vec<Value<'p>> {
        match object.and_then(|import| self.submodule(import, key)) {
            Some(file) => vec![Value::Module(file)],
            None => self.members(&self.values_of_all(object, env), key, env),
        }
    }

    /// A property's value, or its stated type where the value says nothing.
    fn declared(&self, property: Node<'p>, env: Env) -> Vec<Value<'p>> {
        self.or_stated_type(self.values_of_all(property.value(), env), property, env)
    }

    /// Adds the types that `annotated` states, unless `values` already says more than they do.
    pub(super) fn or_stated_type(&self, mut values: Vec<Value<'p>>, annotated: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let says_nothing =
            |value: &Value| matches!(value, Value::Unknown | Value::External(_)) || value.literal(Kind::Null).is_some();
        // A function with no parameters starts with its type too, but has a body that says more.
        let is_bare = annotated.body().filter(|_| annotated.is(Kind::Function)).is_none()
            && annotated.children().next().is_some_and(|first| first.is(Kind::Type));
        if env.mode == super::Mode::Types || is_bare || (!values.is_empty() && values.iter().all(says_nothing)) {
            values.extend(
                self.values_of_all(annotated.children_of(Kind::Type), env)
                    .into_iter()
                    .filter(|&it| it != Value::Unknown),
            );
        }
        values
    }

    fn instances(&self, annotation: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let named = self.values_of_all(annotation.children(), env.root());
        let instance = |value: Value<'p>| match value {
            Value::Literal(class, _) if matches!(class.kind(), Kind::Class | Kind::Interface) => {
                Some(Value::Instance(class, env.root()))
            }
            Value::External(external)
                if !external.package.is_empty()
                    && !external.package.starts_with("typing")
                    && external.package != "collections.abc" =>
            {
                Some(Value::External(External { call: None, ..external }))
            }
            _ => None,
        };
        let instances: Vec<_> = named.into_iter().filter_map(instance).collect();
        if instances.is_empty() { vec![Value::Unknown] } else { instances }
    }

    fn this(&self, node: Node<'p>, env: Env) -> Vec<Value<'p>> {
        // An arrow function in an object literal keeps the `this` of the class around it.
        match (node.enclosing(Kind::Class), node.ancestors().filter(|node| node.is(Kind::Object)).last()) {
            (Some(class), _) => vec![Value::Instance(class, env)],
            (None, Some(object)) => vec![Value::Literal(object, env)],
            _ => vec![Value::Unknown],
        }
    }
}

/// `enabled ? (call) => … : undefined` may be no function at all.
fn missing_function(choice: Node<'_>) -> Option<Value<'_>> {
    let is_a_function = choice.then()?.is(Kind::Function);
    (is_a_function && choice.otherwise()?.name() == "undefined").then_some(Value::Unknown)
}

/// Whatever lies past the limit is unknown, and not absent.
fn distinct(all: Vec<Value>) -> Vec<Value> {
    let mut kept = Vec::with_capacity(all.len().min(MAX_VALUES));
    for value in all {
        if kept.len() == MAX_VALUES {
            kept.push(Value::Unknown);
            break;
        }
        if !kept.contains(&value) {
            kept.push(value);
        }
    }
    kept
}
