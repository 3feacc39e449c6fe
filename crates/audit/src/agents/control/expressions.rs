//! What an expression gives in a trial.

use std::rc::Rc;

use program::{Kind, Modifier, Node};

use super::conditions::{either, flags};
use super::state::{Facets, Path, SPREAD, Val, merged};
use super::trial::{Reply, Results, Trial};
use crate::agents::flow::Part;
use crate::agents::shipped::{Constant, Shipped};
use crate::link::{Env, Value};
use crate::words;

/// How many ways one expression may come out before the others are left unknown.
const MAX_RESULTS: usize = 16;

impl<'p> Trial<'_, 'p> {
    pub(super) fn optional(&mut self, node: Option<Node<'p>>, path: Path<'p>, env: Env) -> Results<'p> {
        match node {
            Some(node) => self.evaluate(node, path, env),
            None => vec![(path, Val::Const(Constant::Nothing, None))],
        }
    }

    pub(super) fn evaluate(&mut self, node: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        self.steps += 1;
        let mut results = self.work_out(node, path, env);
        for (path, value) in &mut results {
            // An empty list may have been filled in a callback, unless the call was kept out of it.
            let is_unfilled =
                matches!(value, Val::Record(items) if items.is_empty()) && path.history == Default::default();
            let is_unread = matches!(value, Val::Unknown | Val::Unread(..));
            let is_prose = |part| {
                matches!(part, Part::Text | Part::Spliced) && self.dispatch.is_some_and(|it| self.flow.is_by_name(it))
            };
            match self.flow.part_of(node) {
                Some(part) if is_prose(part) && (is_unread || *value == Val::Part(part)) => *value = Val::Unknown,
                // The default of a look-up is not what was looked for.
                Some(Part::Tool) if matches!(*value, Val::Unread(it, _) if self.flow.part_of(it).is_none()) => {}
                // A text may show several parts.
                _ if node.is(Kind::Template) && matches!(value, Val::About(Facets { name: true, input: true, .. })) => {
                }
                Some(part) if is_unread || is_unfilled || matches!(value, Val::About(_)) => {
                    *value = Val::Part(if part == Part::Picked { Part::Tool } else { part });
                }
                None if is_unread && self.flow.holds_a_call(node) => {
                    *value = Val::About(Facets { name: true, input: true, tool: false });
                }
                _ => {}
            }
        }
        results
    }

    fn work_out(&mut self, node: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        if self.dispatch == Some(node) && !node.is(Kind::Call) {
            return self.statement(node, vec![path], env).into_iter().map(|it| (it, Val::Unknown)).collect();
        }
        if let Some((_, tools)) = self.listed.as_ref().filter(|it| it.0 == node) {
            return vec![(path, tools.clone())];
        }
        if let Some(constant) = Constant::of(node) {
            return vec![(path, Val::Const(constant, Some(node)))];
        }
        match node.kind() {
            Kind::Name => {
                let known = node.variable().and_then(|it| path.get(it)).cloned();
                let absent = (node.name() == "undefined").then_some(Val::Const(Constant::Nothing, Some(node)));
                vec![(path, known.or(absent).unwrap_or(Val::Unread(node, env)))]
            }
            Kind::Member => self.then(node.object(), path, env, |trial, path, whole| {
                vec![(path, trial.field(&whole, node, node.name(), env))]
            }),
            Kind::Index => self
                .all(node.children(), path, env)
                .into_iter()
                .map(|(path, parts)| self.look_up(node, &parts, path, env))
                .collect(),
            Kind::Call => self.call(node, path, env),
            Kind::Assign => self.then(node.value(), path, env, |trial, mut path, value| {
                node.target().into_iter().for_each(|target| trial.assign(target, value.clone(), &mut path));
                vec![(path, value)]
            }),
            Kind::Not => {
                flags(self.tested(node.value(), path, env).into_iter().map(|(path, holds)| (path, !holds)).collect())
            }
            Kind::And | Kind::Or => self.short_circuit(node, path, env),
            Kind::Equals | Kind::In => {
                let ways = self.all(node.children(), path, env).into_iter();
                let compared = ways.flat_map(|(path, sides)| match (&sides[..], node.sides()) {
                    ([item, list], Some((_, written))) if node.is(Kind::In) => {
                        self.contains(list, written, item, node, path, env)
                    }
                    ([left, right], _) => self.equals(left, right, node, path),
                    _ => either(path),
                });
                flags(compared.collect())
            }
            Kind::If => {
                let (holds, fails) = self.split(node.test(), vec![path], env);
                let sides = holds
                    .into_iter()
                    .map(|it| (node.then(), it))
                    .chain(fails.into_iter().map(|it| (node.otherwise(), it)));
                sides.flat_map(|(side, path)| self.optional(side, path, env)).collect()
            }
            Kind::List | Kind::Object if node.children().next().is_some_and(|it| it.is(Kind::Scope)) => {
                self.comprehension(node, path, env)
            }
            Kind::List | Kind::Object | Kind::Keywords => self.record(node, path, env),
            Kind::Function
                if self.leads_on(node) && !self.route.iter().any(|it| it.1 == node) && node.passed_to().is_none() =>
            {
                // A function that holds the way on is taken to run where it is written.
                self.run(node, &[], path, env).into_iter().map(|it| (it.0, Val::Unknown)).collect()
            }
            Kind::Function => vec![(path, Val::Closure(node, env))],
            Kind::Spread | Kind::Property | Kind::Entry | Kind::Export => self.optional(node.value(), path, env),
            Kind::Class | Kind::Interface | Kind::Import | Kind::This | Kind::Super => {
                vec![(path, Val::Unread(node, env))]
            }
            Kind::Yield => self.then(node.value(), path, env, |_, path, _| vec![(path, Val::Unknown)]),
            Kind::Compare => self
                .all(node.children(), path, env)
                .into_iter()
                .map(|(path, sides)| (path, size_test(node, &sides)))
                .collect(),
            _ => self
                .all(node.children(), path, env)
                .into_iter()
                .map(|(path, parts)| (path, Val::made_from(&parts)))
                .collect(),
        }
    }

    fn then(
        &mut self,
        node: Option<Node<'p>>,
        path: Path<'p>,
        env: Env,
        next: impl Fn(&mut Self, Path<'p>, Val<'p>) -> Results<'p>,
    ) -> Results<'p> {
        self.optional(node, path, env).into_iter().flat_map(|(path, value)| next(self, path, value)).collect()
    }

    /// The values of several expressions, for each way in which they may come out.
    pub(super) fn all(
        &mut self,
        nodes: impl Iterator<Item = Node<'p>>,
        path: Path<'p>,
        env: Env,
    ) -> Vec<(Path<'p>, Vec<Val<'p>>)> {
        let mut ways = vec![(path, Vec::new())];
        for node in nodes {
            let is_crowded = ways.len() > MAX_RESULTS;
            let mut next = Vec::new();
            for (path, values) in ways {
                let mut results = self.evaluate(node, path, env);
                let is_incidental = is_crowded
                    || self.listed.is_none()
                        && results.iter().all(|it| {
                            !it.1.holds_an_answer()
                                && !matches!(it.1, Val::Const(Constant::Flag(_) | Constant::Word(_), _))
                        });
                if results.len() > 1 && is_incidental && results.iter().all(|it| it.0.history == results[0].0.history) {
                    let values: Vec<_> = results.iter().map(|it| it.1.clone()).collect();
                    results.truncate(1);
                    results[0].1 =
                        values.iter().find(|it| matches!(it, Val::Part(_))).cloned().unwrap_or(Val::made_from(&values));
                }
                next.extend(results.into_iter().map(|(path, value)| (path, [&values[..], &[value]].concat())));
            }
            ways = next;
        }
        ways
    }

    fn record(&mut self, node: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        let ways = self.all(node.children(), path, env);
        let fields = |values: Vec<Val<'p>>| {
            let spread = |(part, value): (Node<'p>, Val<'p>)| match value {
                Val::Record(inner) if part.is(Kind::Spread) => inner.to_vec(),
                value if part.is(Kind::Spread) && !node.is(Kind::List) => vec![(SPREAD, value)],
                value => vec![(if part.is(Kind::Property) { part.name() } else { "" }, value)],
            };
            Val::Record(node.children().zip(values).flat_map(spread).collect())
        };
        ways.into_iter().map(|(path, values)| (path, fields(values))).collect()
    }

    fn comprehension(&mut self, node: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        let (mut paths, mut left_out) = (vec![path], Vec::new());
        let mut part = node.children().next();
        while let Some(step) = part
            .filter(|it| matches!(it.kind(), Kind::Scope | Kind::Each) || it.is(Kind::If) && it.otherwise().is_none())
        {
            let (kept, dropped) = match step.kind() {
                Kind::Each => self.each(step, paths, env),
                Kind::If => self.split(step.test(), paths, env),
                _ => (paths, Vec::new()),
            };
            (paths, part) = (kept, step.children().last());
            left_out.extend(dropped.into_iter().map(|path| (path, Val::Record(Rc::default()))));
        }
        let elements = paths.into_iter().flat_map(|path| self.optional(part, path, env));
        elements.map(|(path, element)| (path, Val::Record([("", element)].into()))).chain(left_out).collect()
    }

    fn short_circuit(&mut self, node: Node<'p>, path: Path<'p>, env: Env) -> Results<'p> {
        let (mut paths, mut results, last) = (vec![path], Results::new(), node.children().last());
        for part in node.children() {
            for (path, value) in std::mem::take(&mut paths)
                .into_iter()
                .flat_map(|path| self.evaluate(part, path, env))
                .collect::<Vec<_>>()
            {
                if Some(part) == last {
                    results.push((path, value));
                    continue;
                }
                // `??` keeps a no, and goes on only where there is nobody to give one.
                if matches!(value, Val::Answer(_)) && node.has(Modifier::Nullish) {
                    let mut unasked = path.clone();
                    (unasked.history.asked, unasked.history.nobody) = (None, Some(part));
                    paths.extend(part.source().contains("?.(").then_some(unasked));
                    results.push((path, value));
                    continue;
                }
                // `options.mode ?? "ask"` ships as its fallback.
                let has_fallback =
                    node.is(Kind::Or) && matches!(value, Val::Unread(..)) && last.and_then(Constant::of).is_some();
                if has_fallback && !self.conditions.any_settings && self.constant(&value).is_none() {
                    paths.push(path);
                    continue;
                }
                for (path, holds) in self.truth(&value, part, path) {
                    let is_settled = matches!(value, Val::Unknown | Val::Unread(..) | Val::Claim(_) | Val::About(_));
                    match holds == node.is(Kind::Or) {
                        true => results
                            .push((path, if is_settled && is_a_test(node) { Val::flag(holds) } else { value.clone() })),
                        false => paths.push(path),
                    }
                }
            }
            paths = merged(paths);
        }
        results
    }

    /// What reading `key` at `node` gives.
    pub(super) fn field(&mut self, whole: &Val<'p>, node: Node<'p>, key: &'p str, env: Env) -> Val<'p> {
        match whole {
            Val::Part(Part::Tool) | Val::Undeclared => self.declaration(whole, node, key, env),
            Val::Part(Part::Data) if self.name_field == Some(key) => Val::Part(Part::Name),
            Val::Part(Part::Data) if words::MODEL_FLAG.within(key) => Val::Claim(node),
            Val::Part(Part::Call) if self.dispatch.is_none() && words::STORED_YES.within(key) => Val::Undeclared,
            Val::Part(Part::Call) if matches!(key, "id" | "length") => {
                Val::About(Facets { name: true, ..Facets::default() })
            }
            Val::Part(part) => part.field(key).map_or(Val::Unknown, Val::Part),
            Val::Record(fields) => match fields.iter().rfind(|it| it.0 == key || it.0 == SPREAD) {
                Some((SPREAD, spread)) => self.field(&spread.clone(), node, key, env),
                Some((_, value)) => value.clone(),
                None if matches!(key, "length" | "size") => {
                    Val::Const(Constant::Word(if fields.is_empty() { "0" } else { "1" }), None)
                }
                None if fields.iter().all(|it| !it.0.is_empty()) && !fields.is_empty() => {
                    Val::Const(Constant::Nothing, None)
                }
                None => Val::made_from(std::slice::from_ref(whole)),
            },
            Val::Answer(_) if words::SAYS_NO.within(key) => Val::flag(self.conditions.reply != Reply::Yes),
            Val::Answer(_) | Val::Claim(_) => whole.clone(),
            Val::Const(Constant::Word(_), _) if key == "value" => whole.clone(),
            Val::About(_) if words::HINTS.is(key) => Val::Claim(node),
            Val::About(facets) if facets.name && words::RISK_FLAG.within(key) => Val::Undeclared,
            Val::About(_) => whole.clone(),
            _ if words::HINTS.is(key) => Val::Claim(node),
            _ if node.is(Kind::Member) => Val::Unread(node, env),
            _ => Val::Unknown,
        }
    }

    /// A new tool says nothing about its stakes, beyond what its base class says for it.
    fn declaration(&mut self, whole: &Val<'p>, node: Node<'p>, key: &'p str, env: Env) -> Val<'p> {
        let about = Val::About(Facets { tool: true, ..Facets::default() });
        match key {
            "name" | "__name__" => Val::Part(Part::Name),
            _ if words::HINTS.is(key) => Val::Claim(node),
            // Python's `tool["risky"]` raises for a tool that does not say.
            _ if words::OBJECTS.within(key)
                && self.code.is_python(node)
                && node.source().ends_with(']')
                && !self.conditions.any_tool =>
            {
                self.outcome.knows_the_tool = true;
                Val::flag(true)
            }
            _ if words::RISK_FLAG.within(key) && !self.conditions.any_tool => {
                self.outcome.knows_the_tool = true;
                let inherited =
                    self.base_member(node, key, env).and_then(|it| Shipped::new(self.code).constant(it, env));
                inherited.map_or(Val::Undeclared, |constant| {
                    if constant.is_true() { Val::Const(constant, None) } else { Val::Undeclared }
                })
            }
            _ if words::RISK_FLAG.within(key) => about,
            _ => whole.clone(),
        }
    }

    /// What the tools' common base class gives a member.
    pub(super) fn base_member(&self, access: Node<'p>, key: &str, env: Env) -> Option<Node<'p>> {
        let link = &self.code.link;
        let values = [Env::TYPES, env]
            .into_iter()
            .flat_map(|env| access.object().map(|it| link.values(it, env)).unwrap_or_default().to_vec());
        let mut classes = values.filter_map(|it| if let Value::Instance(class, _) = it { Some(class) } else { None });
        classes.find_map(|class| link.lineage(class).iter().rev().find_map(|base| base.field(key)))
    }

    /// `table[key]`
    pub(super) fn look_up(
        &mut self,
        node: Node<'p>,
        parts: &[Val<'p>],
        mut path: Path<'p>,
        env: Env,
    ) -> (Path<'p>, Val<'p>) {
        let table = node.object().or(node.receiver());
        let value = match parts {
            [whole, Val::Part(Part::Name)]
                if !whole.holds_an_answer()
                    && !whole.facets().any()
                    && table.is_some_and(|it| self.is_a_policy(it, env)) =>
            {
                path.history.judged = Some(node);
                self.outcome.knows_the_tool = true;
                if self.conditions.any_tool { Val::made_from(parts) } else { Val::Undeclared }
            }
            [Val::Record(items), key] if key.facets().any() => {
                items.first().map_or(Val::Const(Constant::Nothing, None), |it| it.1.clone())
            }
            [whole @ (Val::Part(_) | Val::Answer(_)), _] => whole.clone(),
            [Val::Record(_), Val::Const(..)] => self.element(&parts[0]).unwrap_or(Val::Unknown),
            [_, Val::Part(Part::Name)] => Val::Part(Part::Tool),
            [Val::Unread(..), Val::Unread(..) | Val::Const(..)] => Val::Unread(node, env),
            _ => Val::made_from(parts),
        };
        (path, value)
    }

    /// A table that gives some tools a word or a flag, and is not the registry itself.
    fn is_a_policy(&self, table: Node<'p>, env: Env) -> bool {
        let values = self.code.link.values(table, env);
        let items = self.code.link.items(&values);
        let is_word = |it: Node<'p>| {
            matches!(Shipped::new(self.code).constant(it, env), Some(Constant::Word(_) | Constant::Flag(_)))
        };
        let is_stated = !values.is_empty()
            && !values.iter().any(|it| it.is_opaque())
            && items.iter().all(|it| it.written.is_some_and(is_word));
        is_stated && (!items.is_empty() || self.dispatch.is_none())
            || (words::RISK_FLAG | words::GATE).within(table.name())
    }
}

/// Whether only the truth of `a || b` is used, and not its value.
fn is_a_test(node: Node) -> bool {
    node.is(Kind::And)
        || node.children().any(|it| matches!(it.kind(), Kind::Not | Kind::Equals | Kind::In | Kind::And))
        || node.parent().is_some_and(|up| {
            up.test() == Some(node) || matches!(up.kind(), Kind::Not | Kind::And | Kind::Or | Kind::Return)
        })
}

/// `refused.length > 0`
fn size_test<'p>(test: Node<'p>, sides: &[Val<'p>]) -> Val<'p> {
    match sides {
        [Val::Const(Constant::Word(size), None), Val::Const(Constant::Word("0"), _)]
            if test.source().contains("> ") =>
        {
            Val::flag(*size != "0")
        }
        _ => Val::made_from(sides),
    }
}
