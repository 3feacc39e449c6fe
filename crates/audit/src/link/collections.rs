//! Properties and elements of objects and lists, with what is added to them later.

use program::{Kind, Node};
use rustc_hash::FxHashSet;

use super::{Env, External, Linker, Value};
use crate::words;

/// Bounds spreads of spreads, which may be circular.
const MAX_SPREADS: usize = 8;
/// How many items of a collection are listed, and how many an element of it is taken to be one of.
const MAX_ITEMS: usize = 400;
const MAX_ELEMENTS: usize = 64;

#[derive(Clone, Copy)]
struct Wanted<'p> {
    key: &'p str,
    /// Whether an object that is not known may have it.
    guess: bool,
    spreads: usize,
}

#[derive(Default)]
struct Gathered<'p> {
    items: Vec<Item<'p>>,
    limit: usize,
    /// A collection may be spread into another twice, or into itself.
    seen: FxHashSet<Value<'p>>,
}

/// One thing in a collection.
#[derive(Clone, Copy)]
pub(crate) struct Item<'p> {
    /// Empty in a list.
    pub(crate) key: &'p str,
    /// The expression that puts it there, unless the collection itself is not known.
    pub(crate) written: Option<Node<'p>>,
    pub(crate) value: Value<'p>,
    /// The frames in which `written` stands.
    pub(crate) env: Env,
}

impl<'p> Linker<'p> {
    pub(crate) fn members(&self, objects: &[Value<'p>], key: &'p str, env: Env) -> Vec<Value<'p>> {
        self.members_within(objects, Wanted { key, guess: true, spreads: MAX_SPREADS }, env)
    }

    /// Like `members`, but an object that is not known is taken not to have the key.
    pub(crate) fn written_members(&self, objects: &[Value<'p>], key: &'p str, env: Env) -> Vec<Value<'p>> {
        self.members_within(objects, Wanted { key, guess: false, spreads: MAX_SPREADS }, env)
    }

    fn members_within(&self, objects: &[Value<'p>], wanted: Wanted<'p>, env: Env) -> Vec<Value<'p>> {
        let (key, mut all) = (wanted.key, Vec::new());
        for &object in objects.iter().take_while(|_| self.step()) {
            match object {
                Value::Literal(object, env) if matches!(object.kind(), Kind::Object | Kind::Keywords) => {
                    all.extend(self.property(object, wanted, env));
                }
                Value::Literal(class, env) | Value::Instance(class, env)
                    if matches!(class.kind(), Kind::Class | Kind::Interface) =>
                {
                    let found = self.class_member(class, key, env);
                    all.extend(
                        found
                            .iter()
                            .filter(|&&value| wanted.guess || (class.is(Kind::Class) && value != Value::Unknown)),
                    );
                }
                Value::Added(added, value, env) if added == key => all.extend_from_slice(&self.values(value, env)),
                Value::Module(file) => all.extend(self.exported_value(file, key, env)),
                Value::External(external) if wanted.guess => {
                    all.push(Value::External(External { name: key, call: None, ..external }))
                }
                Value::Unknown if wanted.guess => all.push(object),
                Value::Open(_) => all.push(object),
                _ => {}
            }
        }
        all
    }

    fn property(&self, object: Node<'p>, wanted: Wanted<'p>, env: Env) -> Vec<Value<'p>> {
        let written = object.children_of(Kind::Property).filter(|property| property.name() == wanted.key).last();
        let mut all = self.values_of_all(written, env);
        let is_affordable = wanted.spreads == MAX_SPREADS || !self.is_long_question();
        let Some(spreads) = wanted.spreads.checked_sub(1).filter(|_| is_affordable) else { return all };
        let inner = Wanted { guess: wanted.guess && written.is_none(), spreads, ..wanted };
        for spread in object.children_of(Kind::Spread).filter(|&spread| written.is_none_or(|it| it.precedes(spread))) {
            all.extend(self.members_within(&self.values_of_all(spread.value(), env), inner, env));
        }
        all
    }

    pub(crate) fn items(&self, collections: &[Value<'p>]) -> Vec<Item<'p>> {
        self.items_up_to(collections, MAX_ITEMS)
    }

    /// Whatever lies past the limit is one unknown item.
    fn items_up_to(&self, collections: &[Value<'p>], limit: usize) -> Vec<Item<'p>> {
        let mut gathered = Gathered { limit, ..Gathered::default() };
        self.asking(|| self.gather(collections, &mut gathered));
        gathered.items
    }

    fn gather(&self, collections: &[Value<'p>], into: &mut Gathered<'p>) {
        for &collection in collections.iter().take_while(|_| self.step()) {
            if !into.seen.insert(collection) {
                continue;
            }
            match collection {
                Value::Literal(node, env) if matches!(node.kind(), Kind::List | Kind::Object | Kind::Keywords) => {
                    node.children().for_each(|child| self.gather_one("", child, env, into));
                }
                Value::Added(key, node, env) => self.gather_one(key, node, env, into),
                Value::Module(file) => {
                    let exports =
                        self.sources.module(file).into_iter().flat_map(|it| it.root().children_of(Kind::Export));
                    exports.for_each(|export| self.gather_one(export.name(), export, Env::VALUES, into));
                }
                Value::Literal(node, _) if !node.is(Kind::Function) => {}
                // An annotation names a list's elements as if they were the list.
                value => into.items.push(Item { key: "", written: None, value, env: Env::VALUES }),
            }
        }
    }

    fn gather_one(&self, key: &'p str, node: Node<'p>, env: Env, into: &mut Gathered<'p>) {
        let (key, node) = match node.kind() {
            _ if into.items.len() > into.limit => return,
            _ if into.items.len() == into.limit => {
                return into.items.push(Item { key, written: Some(node), value: Value::Unknown, env });
            }
            Kind::Spread if env.has_calls() && self.is_long_question() => {
                return into.items.push(Item { key, written: Some(node), value: Value::Unknown, env });
            }
            Kind::Spread => {
                return self.gather(&self.values_of_all(node.value(), env), into);
            }
            Kind::Property => (node.name(), node.value().unwrap_or(node)),
            Kind::Entry => {
                let computed = node.key().and_then(|key| self.texts(key, env).first().copied());
                (computed.unwrap_or(""), node.value().unwrap_or(node))
            }
            _ => (key, node),
        };
        into.items.extend(self.values(node, env).iter().map(|&value| Item { key, written: Some(node), value, env }));
    }

    pub(super) fn elements(&self, collections: &[Value<'p>]) -> Vec<Value<'p>> {
        self.items_up_to(collections, MAX_ELEMENTS).into_iter().map(|item| item.value).collect()
    }

    /// What a map that is made from `[key, value]` pairs holds.
    pub(super) fn paired(&self, collections: Vec<Value<'p>>) -> Vec<Value<'p>> {
        let entry = |item: Value<'p>| {
            let Value::Literal(pair, env) = item else { return None };
            let [key, value] = pair.children().collect::<Vec<_>>()[..] else { return None };
            pair.is(Kind::List).then(|| Value::Added(if key.is(Kind::Text) { key.name() } else { "" }, value, env))
        };
        let entries = |whole: Value<'p>| {
            let is_a_table = whole.literal(Kind::Object).or(whole.literal(Kind::Keywords)).is_some();
            let pairs: Option<Vec<_>> =
                (!is_a_table).then(|| self.elements(&[whole]).into_iter().map(entry).collect()).flatten();
            pairs.filter(|it| !it.is_empty()).unwrap_or(vec![whole])
        };
        collections.into_iter().flat_map(entries).collect()
    }

    /// One part of a tuple. A map's entry is not told from its value, so unpacking one gives the value.
    pub(super) fn element_at(&self, whole: Value<'p>, position: usize) -> Vec<Value<'p>> {
        match whole {
            Value::Literal(list, env) if list.is(Kind::List) => self.values_of_all(list.children().nth(position), env),
            // One of the arguments that a rest parameter gathered.
            Value::Added("", argument, env)
                if let Some(call) = argument.passed_to().filter(|it| !words::ADDS.is(it.verb())) =>
            {
                self.values_of_all(call.argument(position).filter(|&it| it == argument), env)
            }
            Value::Added(..) => self.elements(&[whole]),
            _ => vec![whole],
        }
    }

    /// `collection[key]`.
    pub(super) fn looked_up(&self, collections: &[Value<'p>], key: Option<Node<'p>>, env: Env) -> Vec<Value<'p>> {
        let keys = key.filter(|key| key.is(Kind::Text) || env.frame.is_some()).map(|key| self.values(key, env));
        if let Some([only]) = keys.as_deref()
            && let Some(text) = only.literal(Kind::Text)
        {
            let found = self.members(collections, text.name(), env);
            if !found.is_empty() || key.is_some_and(|key| key.is(Kind::Text)) {
                return found;
            }
        }
        self.elements(collections)
    }

    /// What the code around `holder` puts into the collection that it holds.
    pub(super) fn added_through(&self, holder: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let Some(parent) = holder.parent() else { return Vec::new() };
        if parent.is(Kind::Call) && parent.verb() == "assign" && parent.argument(0) == Some(holder) {
            return self.values_of_all(parent.arguments().skip(1), env);
        }
        // `add_option(command, "--model", model)`
        if parent.is(Kind::Call)
            && parent.argument(0) == Some(holder)
            && parent.argument(1).is_some_and(|it| it.name().starts_with("--"))
        {
            return parent.arguments().skip(1).map(|word| Value::Added("", word, env)).collect();
        }
        if holder.read_by().is_none() {
            return Vec::new();
        }
        if let Some(value) = parent.assigned() {
            return vec![Value::Added(parent.name(), value, env)];
        }
        let Some(call) = parent.called() else { return Vec::new() };
        let key = call.argument(0).filter(|key| key.is(Kind::Text)).map_or("", Node::name);
        let choice = call.ancestors().take(2).find(|it| it.then().is_some_and(|it| it.contains(call)));
        let adds = matches!(call.verb(), "push" | "append" | "extend");
        let open = match self.flag(choice.filter(|_| adds).and_then(Node::test), env) {
            Ok(false) => return Vec::new(),
            flag => flag.err().flatten(),
        };
        let mut added = match call.verb() {
            "push" | "append" | "add" | "unshift" => call.arguments().map(|item| Value::Added("", item, env)).collect(),
            "set" | "setdefault" | "insert" => {
                Vec::from_iter(call.argument(1).map(|item| Value::Added(key, item, env)))
            }
            "extend" | "update" => self.values_of_all(call.arguments(), env),
            _ => Vec::new(),
        };
        added.extend(open);
        added
    }

    /// The result of a method of the languages' own lists and maps.
    pub(super) fn collection_method(&self, call: Node<'p>, env: Env) -> Option<Vec<Value<'p>>> {
        let (verb, receiver) = (call.verb(), call.receiver()?);
        let whole = || self.values(receiver, env).to_vec();
        Some(match verb {
            "get" | "pop" => {
                let found = self.looked_up(&whole(), call.argument(0), env);
                [found, self.values_of_all(call.argument(1), env)].concat()
            }
            "find" | "at" | "shift" => self.elements(&whole()),
            "concat" => [whole(), self.values_of_all(call.arguments(), env)].concat(),
            "map" | "flatMap" => self.mapped(call, env),
            // What a schema of settings gives has the schema's defaults.
            "parse" if call.owner().is(Kind::Module) => {
                let schema = whole().into_iter().find_map(|it| {
                    if let Value::External(it) = it { it.call.filter(|_| it.package == "zod") } else { None }
                });
                self.values_of_all(schema.filter(|it| it.0.verb() == "object")?.0.argument(0), env)
            }
            _ if words::KEEPS_RECEIVER.is(verb) && (verb != "values" || call.argument(0).is_none()) => whole(),
            _ => return None,
        })
    }

    fn mapped(&self, call: Node<'p>, env: Env) -> Vec<Value<'p>> {
        let callbacks = self.values_of_all(call.argument(0), env);
        let mut all = Vec::new();
        for callback in callbacks {
            match callback {
                Value::Literal(function, env) if function.is(Kind::Function) => {
                    all.extend(super::calls::returned(function).map(|value| Value::Added("", value, env)));
                }
                _ => all.push(Value::Unknown),
            }
        }
        all
    }
}
