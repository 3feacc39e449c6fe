//! How a test comes out under the settings that ship: constants, defaults, and the sample environment.

use program::{Kind, Node};

use super::code::Code;
use super::syntax::{around, chain, is_capitalised};
use crate::link::{Env, Value};
use crate::words;

/// How many tests deep one test is looked through.
const MAX_DEPTH: u8 = 6;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Constant<'p> {
    /// `null`, `None` or `undefined`.
    Nothing,
    Flag(bool),
    /// A text, a number, or a member of an enumeration.
    Word(&'p str),
    /// A function, an object or a list with something in it.
    Something,
    Empty,
}

impl<'p> Constant<'p> {
    pub(super) fn of(literal: Node<'p>) -> Option<Self> {
        Some(match literal.kind() {
            Kind::Null => Self::Nothing,
            Kind::True | Kind::False => Self::Flag(literal.is(Kind::True)),
            Kind::Text | Kind::Number => Self::Word(literal.name()),
            _ => return None,
        })
    }

    pub(super) fn is_true(self) -> bool {
        !matches!(self, Self::Nothing | Self::Flag(false) | Self::Word("" | "0") | Self::Empty)
    }

    pub(super) fn equals(self, other: Self) -> bool {
        match (self, other) {
            (Self::Word(one), Self::Word(other)) => one.eq_ignore_ascii_case(other),
            _ => self == other,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Shipped<'c, 'p> {
    code: &'c Code<'p>,
    depth: u8,
}

impl<'c, 'p> Shipped<'c, 'p> {
    pub(super) fn new(code: &'c Code<'p>) -> Self {
        Self { code, depth: 0 }
    }

    pub(super) fn holds(self, test: Node<'p>, env: Env) -> Option<bool> {
        self.constant(test, env).map(Constant::is_true)
    }

    /// Whether `node` stands in a branch that the shipped settings do not take.
    pub(super) fn is_off(self, node: Node<'p>) -> bool {
        around(node).any(|branch| {
            let test = branch.test().filter(|test| branch.is(Kind::If) && !test.contains(node));
            let wanted = branch.then().is_some_and(|then| then.contains(node));
            test.and_then(|test| self.holds(test, Env::VALUES)) == Some(!wanted)
        })
    }

    pub(super) fn constant(self, node: Node<'p>, env: Env) -> Option<Constant<'p>> {
        let inner = Self { depth: Some(self.depth + 1).filter(|&it| it <= MAX_DEPTH)?, ..self };
        let of = |part: Option<Node<'p>>| inner.constant(part?, env);
        match node.kind() {
            Kind::Not => Some(Constant::Flag(!of(node.value())?.is_true())),
            Kind::Equals => {
                let (left, right) = node.sides()?;
                Some(Constant::Flag(of(Some(left))?.equals(of(Some(right))?)))
            }
            Kind::In => {
                let (item, list) = node.sides()?;
                let item = of(Some(item))?;
                Some(Constant::Flag(self.members(list, env)?.into_iter().any(|it| item.equals(Constant::Word(it)))))
            }
            Kind::And | Kind::Or => {
                let parts: Vec<_> = node.children().map(|part| of(Some(part))).collect();
                let decides = |part: &Constant| part.is_true() == node.is(Kind::Or);
                // `options.mode ?? "ask"` ships as its fallback.
                let is_fallback =
                    node.is(Kind::Or) && node.children().last().is_some_and(|it| Constant::of(it).is_some());
                let last = parts.last().copied().flatten().filter(|_| is_fallback || parts.iter().all(Option::is_some));
                parts.iter().flatten().copied().find(decides).or(last)
            }
            Kind::Call if words::TIDIES_TEXT.is(node.verb()) => of(node.receiver()),
            Kind::Call if matches!(node.verb(), "bool" | "Boolean") => {
                Some(Constant::Flag(of(node.argument(0))?.is_true()))
            }
            Kind::Call if node.verb() == "len" => {
                of(node.argument(0)).filter(|&it| it == Constant::Empty).map(|_| Constant::Word("0"))
            }
            Kind::Call if matches!(node.verb(), "filter" | "split") => {
                of(node.receiver()).filter(|it| !it.is_true()).map(|_| Constant::Empty)
            }
            Kind::Member if matches!(node.name(), "length" | "size") => {
                of(node.object()).filter(|&it| it == Constant::Empty).map(|_| Constant::Word("0"))
            }
            _ if reads_the_environment(node) => match self.code.sample_setting(node.argument(0).unwrap_or(node)) {
                Some(value) => Some(Constant::Word(value)),
                None => node.argument(1).map_or(Some(Constant::Nothing), |it| of(Some(it))),
            },
            Kind::Name if node.name() == "undefined" => Some(Constant::Nothing),
            _ => Constant::of(node).or_else(|| inner.linked(node, env)),
        }
    }

    /// The names in a constant list.
    pub(super) fn members(self, list: Node<'p>, env: Env) -> Option<Vec<&'p str>> {
        let values = self.code.link.values(list, env);
        let word = |it: Node<'p>, env| match self.constant(it, env)? {
            Constant::Word(word) => Some(word),
            _ => None,
        };
        let items = self.code.link.items(&values);
        let is_table = values.iter().any(|it| it.literal(Kind::Object).is_some());
        let names = items
            .iter()
            .map(|it| if is_table { Some(it.key).filter(|it| !it.is_empty()) } else { word(it.written?, it.env) });
        names.collect::<Option<_>>().filter(|_| !values.is_empty())
    }

    fn linked(self, node: Node<'p>, env: Env) -> Option<Constant<'p>> {
        let definition = self.code.definition(node);
        if definition != node && !definition.is(Kind::Call) && !matches!(definition.kind(), Kind::List | Kind::Object)
            || definition != node && reads_the_environment(definition)
        {
            return self.constant(definition, env);
        }
        let values = self.code.link.values(node, env);
        let is_enumerated = node.object().is_some_and(|it| is_capitalised(it.name())) && is_capitalised(node.name());
        if is_enumerated && let Some(flag @ Constant::Flag(_)) = self.declared(node, env) {
            return Some(flag);
        }
        if is_enumerated
            && !values.iter().any(|it| {
                it.literal(Kind::Text).is_some()
                    || it.literal(Kind::True).is_some()
                    || it.literal(Kind::False).is_some()
            })
        {
            return Some(Constant::Word(node.name()));
        }
        let constant = |value: &Value<'p>| match *value {
            Value::Literal(test, env) if matches!(test.kind(), Kind::Equals | Kind::In | Kind::Not) => {
                self.constant(test, env)
            }
            Value::Literal(list, _) if list.is(Kind::List) && list.children().next().is_none() => Some(Constant::Empty),
            Value::Literal(thing, _) if matches!(thing.kind(), Kind::Function | Kind::Class) => {
                Some(Constant::Something)
            }
            Value::Literal(literal, _) => Constant::of(literal),
            _ => None,
        };
        let constants: Vec<_> = values.iter().filter_map(constant).collect();
        let Some(&first) = constants.first() else { return self.declared(node, env) };
        let is_whole = constants.len() == values.len();
        // A default stands beside whatever a user may set. An empty slot may be filled by code that was not found.
        let is_default =
            matches!(first, Constant::Flag(_) | Constant::Word(_)) && !self.depends_on_a_call(node, &values);
        (constants.iter().all(|&it| it == first) && (is_whole || is_default)).then_some(first)
    }

    /// What a function returns on one path says nothing of the others.
    fn depends_on_a_call(self, node: Node<'p>, values: &[Value<'p>]) -> bool {
        let is_returned = |value: &Value| matches!(value, Value::Literal(it, _) if around(*it).any(|up| up.is(Kind::Return)) && it.under(Kind::Property).is_none() && it.passed_to().is_none());
        values.iter().any(is_returned)
            || self.code.link.definitions(node.variable().unwrap_or(node)).len() > 1 && node.is(Kind::Name)
    }

    /// A field whose value the linker cannot give may still be written as an expression of the environment.
    fn declared(self, node: Node<'p>, env: Env) -> Option<Constant<'p>> {
        let holders = self.code.link.values(node.object().filter(|_| node.is(Kind::Member))?, env);
        let [Value::Literal(holder, env) | Value::Instance(holder, env)] = holders[..] else { return None };
        self.constant(holder.field(node.name())?, env)
    }
}

fn reads_the_environment(node: Node) -> bool {
    let is_variable = matches!(node.kind(), Kind::Member | Kind::Call)
        && chain(node).skip(1).take(1).any(|it| matches!(it, "env" | "environ"));
    is_variable && chain(node).any(|it| matches!(it, "process" | "os" | "Deno" | "Bun")) || node.verb() == "getenv"
}
