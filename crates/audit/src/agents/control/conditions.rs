//! How a test comes out in a trial.

use program::{Kind, Node};

use super::questions::is_of_the_registry;
use super::state::{Facets, Path, Val, Voice, merged};
use super::trial::{Reply, Results, Trial};
use crate::agents::flow::Part;
use crate::agents::shipped::{Constant, Shipped};
use crate::agents::syntax::{chain, is_capitalised, names, says};
use crate::link::{Env, Value};
use crate::words;

pub(super) type Outcomes<'p> = Vec<(Path<'p>, bool)>;

impl<'p> Trial<'_, 'p> {
    pub(super) fn tested(&mut self, node: Option<Node<'p>>, path: Path<'p>, env: Env) -> Outcomes<'p> {
        let (holds, fails) = self.split(node, vec![path], env);
        holds.into_iter().map(|it| (it, true)).chain(fails.into_iter().map(|it| (it, false))).collect()
    }

    pub(super) fn constant(&mut self, value: &Val<'p>) -> Option<Constant<'p>> {
        match *value {
            Val::Const(constant, _) => Some(constant),
            Val::Undeclared => Some(Constant::Nothing),
            Val::Unread(node, env) => {
                let constant = Shipped::new(self.code).constant(node, env)?;
                let is_setting = Constant::of(node).is_none() && !is_capitalised(node.name());
                self.outcome.settings.extend(is_setting.then_some(node));
                Some(constant).filter(|_| !(is_setting && self.conditions.any_settings))
            }
            _ => None,
        }
    }

    pub(super) fn truth(&mut self, value: &Val<'p>, test: Node<'p>, mut path: Path<'p>) -> Outcomes<'p> {
        // `if (reply.tool_calls) … else …`, where the dispatch is for a reply that has none.
        let is_in_the_other_arm = || test.under(Kind::If).and_then(Node::otherwise).is_some_and(|it| self.leads_on(it));
        let history = &mut path.history;
        let holds = match value {
            Val::Part(Part::Call) if is_in_the_other_arm() => false,
            Val::Answer(Voice::Typed) => {
                history.cause = history.asked.map(|it| it.0);
                true
            }
            Val::Answer(_) => self.conditions.reply == Reply::Yes,
            Val::Part(Part::Call | Part::Name | Part::Tool | Part::Reply)
                if !matches!(value, Val::Part(Part::Tool)) || test.is(Kind::Name) =>
            {
                true
            }
            Val::Part(Part::Tool) if self.listed.is_some() && words::TOOL_BODIES.is(test.name()) => true,
            Val::Closure(..) | Val::Next => true,
            Val::About(Facets { input: true, .. }) | Val::Part(Part::Data)
                if self.conditions.plain_arguments && self.is_in_a_check() && self.stack.len() > 1 =>
            {
                false
            }
            Val::Record(fields) => !fields.is_empty() || !self.code.is_python(test),
            Val::Claim(claim) => {
                let believed = Path::clone(&path);
                let mut ways = vec![(believed, true), (path, false)];
                ways.iter_mut().for_each(|way| way.0.history.believed = Some(*claim));
                return ways;
            }
            _ => match self.constant(value) {
                Some(constant) => {
                    note_cause(&mut path, value, test);
                    constant.is_true()
                }
                None => return self.either_present(value, test, path),
            },
        };
        vec![(path, holds)]
    }

    /// A test of something unknown, which may be whether there is anyone to ask.
    fn either_present(&mut self, value: &Val<'p>, test: Node<'p>, path: Path<'p>) -> Outcomes<'p> {
        // The last of several tests gives its value to the whole.
        let test = match *value {
            Val::Unread(last, _) if test.is(Kind::And) && test.children().last() == Some(last) => last,
            _ => test,
        };
        let subject = test.callee().unwrap_or(test);
        let is_called =
            || test.owner().all(Kind::Call).any(|call| chain(call).any(|it| it == subject.name()) && call != test);
        let source = self.code.definition(subject);
        let is_about_someone = !value.facets().any()
            && path.history.asked.is_none()
            && matches!(subject.kind(), Kind::Name | Kind::Member)
            && (words::SOMEONE_TO_ASK.within(subject.name()) && !names(subject, words::SAYS_YES)
                || [subject, source.callee().unwrap_or(source)].iter().any(|it| words::GATE.within(it.name()))
                    && is_called());
        let mut ways = either(path);
        ways.iter_mut().filter(|way| is_about_someone && !way.1).for_each(|way| way.0.history.nobody = Some(test));
        ways
    }

    /// A test that the tool's being new decides.
    pub(super) fn judged(&mut self, test: Node<'p>, mut path: Path<'p>) -> Outcomes<'p> {
        if !self.outcome.tests.contains(&test) {
            self.outcome.tests.push(test);
        }
        let is_of_a_list = !test.is(Kind::Equals) && test.under(Kind::Case).is_none();
        if !self.conditions.any_tool {
            // The last test is kept, so that paths with different first ones can join again.
            path.history.judged = Some(test);
            return vec![(path, false)];
        }
        let is_a_policy =
            is_of_a_list && names(test, words::OBJECTS | words::ALLOWS | words::STORED_YES | words::RISK_FLAG);
        path.history.judged = path.history.judged.or(is_a_policy.then_some(test));
        vec![(path.clone(), true), (path, false)]
    }

    pub(super) fn equals(
        &mut self,
        left: &Val<'p>,
        right: &Val<'p>,
        test: Node<'p>,
        mut path: Path<'p>,
    ) -> Outcomes<'p> {
        let is_subject =
            |it: &Val| matches!(it, Val::Answer(_) | Val::Part(_) | Val::Claim(_) | Val::Record(_) | Val::Closure(..));
        let (subject, other) = if is_subject(right) { (right, left) } else { (left, right) };
        let holds = match (subject, self.constant(other)) {
            (Val::Answer(voice), Some(wanted)) => return self.answer_is(*voice, wanted, test, path),
            (Val::Claim(_), Some(_)) => return self.truth(subject, test, path),
            (Val::Part(Part::Data), Some(Constant::Word(_))) if self.conditions.plain_arguments => false,
            (Val::Part(Part::Name), Some(Constant::Word(_))) => return self.judged(test, path),
            (
                Val::Part(Part::Call | Part::Name | Part::Tool) | Val::Record(_) | Val::Closure(..),
                Some(Constant::Nothing),
            ) => false,
            (Val::Unknown | Val::Unread(..), Some(Constant::Nothing)) if self.constant(subject).is_none() => {
                let written = test.sides().map_or(test, |it| it.0);
                return self
                    .either_present(subject, written, path)
                    .into_iter()
                    .map(|(path, holds)| (path, !holds))
                    .collect();
            }
            (_, Some(wanted)) => match self.constant(subject) {
                Some(constant) => {
                    constant.equals(wanted)
                        || *subject == Val::Undeclared && wanted == Constant::Flag(false) && self.code.is_python(test)
                }
                None => return either(path),
            },
            _ => return either(path),
        };
        note_cause(&mut path, subject, test);
        vec![(path, holds)]
    }

    pub(super) fn answer_is(
        &mut self,
        voice: Voice,
        wanted: Constant<'p>,
        test: Node<'p>,
        mut path: Path<'p>,
    ) -> Outcomes<'p> {
        let is_yes = self.conditions.reply == Reply::Yes;
        let holds = match (wanted, voice) {
            (Constant::Word(word), _) if words::SAYS_YES.within(word) && !words::SAYS_NO.within(word) => is_yes,
            (Constant::Word(word), _) if words::GOES_AHEAD.is(word) => is_yes,
            (Constant::Word(word), Voice::Named(no)) => word == no && !is_yes,
            // A person may say no in other words than the one that is looked for.
            (Constant::Word(word), Voice::Typed) if words::SAYS_NO.is(word) && !is_yes => {
                let refused = path.clone();
                path.history.cause = Some(test);
                return vec![(refused, true), (path, false)];
            }
            (Constant::Word(word), _) if words::SAYS_NO.within(word) => !is_yes,
            // A button that the question offers, and that is not a no.
            (Constant::Word(word), Voice::Picked)
                if path.history.asked.is_some_and(|it| it.0.arguments().skip(1).any(|it| it.name() == word)) =>
            {
                is_yes
            }
            (Constant::Word(_), Voice::Typed) | (Constant::Nothing, _) => false,
            (Constant::Flag(flag), _) => flag == is_yes,
            _ => return either(path),
        };
        path.history.cause = Some(test);
        vec![(path, holds)]
    }

    /// `item in list`, where the list is written as `written`.
    pub(super) fn contains(
        &mut self,
        list: &Val<'p>,
        written: Node<'p>,
        item: &Val<'p>,
        test: Node<'p>,
        path: Path<'p>,
        env: Env,
    ) -> Outcomes<'p> {
        let listed = || Shipped::new(self.code).members(written, env);
        let words = match list {
            Val::Record(items) if items.iter().any(|it| it.1 == *item && item.facets().any()) => {
                return vec![(path, true)];
            }
            Val::Record(items) if items.is_empty() && path.history.asked.is_some() => return vec![(path, false)],
            // A harmless call matches no pattern.
            Val::Part(Part::Name | Part::Data) if !item.facets().any() => return self.judged(test, path),
            Val::Answer(voice) => {
                return self.constant(item).map_or(Vec::new(), |it| self.answer_is(*voice, it, test, path));
            }
            _ => listed(),
        };
        match (item, words) {
            (Val::Part(Part::Name), Some(_)) if !self.is_the_registry(written, env) => {
                self.outcome.lists.push(written);
                let mut ways = self.judged(test, path);
                ways.iter_mut().for_each(|way| way.0.history.is_listed |= way.1);
                ways
            }
            (Val::Part(Part::Name), None)
                if self.code.origins(written).iter().any(|&it| says(it, words::STORED_YES))
                    || self.conditions.any_settings
                        && words::ALLOWS.within(written.name())
                        && !self.outcome.settings.is_empty() =>
            {
                self.outcome.always_holds = true;
                let mut ways = self.judged(test, path);
                ways.iter_mut().for_each(|way| way.0.history.judged = way.0.history.judged.or(Some(test)));
                ways
            }
            (Val::Part(Part::Name), None)
                if self.starts_empty(written, env)
                    || self.is_stored(written)
                    || written.object().is_some_and(|it| words::POLICIES.within(it.name()))
                        && !self.is_the_registry(written, env)
                    || (words::RISK_FLAG | words::OBJECTS).within(written.name())
                    || words::split(written.name()).count() > 1
                        && written.name().chars().all(|it| !it.is_lowercase())
                        && self.code.is_undefined(written) =>
            {
                self.judged(test, path)
            }
            (Val::Part(Part::Name), _) if self.is_the_registry(written, env) => vec![(path, true)],
            (Val::Answer(_) | Val::Const(..) | Val::Undeclared | Val::Unread(..), Some(words)) => {
                let (mut matched, mut rest) = (Outcomes::new(), vec![path]);
                for word in words {
                    let ways: Vec<_> = rest
                        .drain(..)
                        .flat_map(|path| self.equals(item, &Val::Const(Constant::Word(word), None), test, path))
                        .collect();
                    ways.into_iter()
                        .for_each(|(path, holds)| if holds { matched.push((path, true)) } else { rest.push(path) });
                    rest = merged(rest);
                }
                matched.into_iter().chain(rest.into_iter().map(|it| (it, false))).collect()
            }
            _ => either(path),
        }
    }

    /// A table that the tool is looked up in, which holds it by the time that it is called.
    fn is_the_registry(&self, table: Node<'p>, env: Env) -> bool {
        let values = self.code.link.values(table, env);
        let holds_tools = |item: &Value| matches!(item, Value::Instance(..)) || item.literal(Kind::Function).is_some();
        let is_looked_in = |it: Node<'p>| {
            it.read_by().is_some_and(|read| self.flow.part_of(read.called().unwrap_or(read)) == Some(Part::Tool))
        };
        self.code.link.items(&values).iter().any(|it| holds_tools(&it.value))
            || table.module().mentions(table.name()).any(is_looked_in)
    }

    /// Names that a database holds, among which a new tool's is not.
    fn is_stored(&self, list: Node<'p>) -> bool {
        let mut calls = self.code.origins(list).into_iter().flat_map(|it| it.all(Kind::Call));
        calls.any(|it| words::FINDS_ROWS.is(it.verb()) && !is_of_the_registry(it))
    }

    /// A list of remembered answers, to which nothing has been added as it ships.
    fn starts_empty(&self, list: Node<'p>, env: Env) -> bool {
        let values = self.code.link.values(list, env);
        let is_empty = |it: &Value| match it {
            Value::External(made) => {
                made.call.is_some_and(|(call, _)| matches!(call.verb(), "Set" | "set") && call.argument(0).is_none())
            }
            Value::Literal(made, _) => {
                made.is(Kind::Call) && matches!(made.verb(), "Set" | "set") && made.argument(0).is_none()
            }
            _ => false,
        };
        values.iter().any(is_empty) && !self.is_the_registry(list, env)
    }
}

pub(super) fn flags(outcomes: Outcomes<'_>) -> Results<'_> {
    outcomes.into_iter().map(|(path, holds)| (path, Val::flag(holds))).collect()
}

fn note_cause<'p>(path: &mut Path<'p>, value: &Val<'p>, test: Node<'p>) {
    match value {
        Val::Undeclared => path.history.judged = Some(test),
        Val::Const(Constant::Flag(_) | Constant::Word(_), Some(written))
            if path.history.asked.is_some() || path.history.nobody.is_some() =>
        {
            path.history.cause = Some(*written)
        }
        _ => {}
    }
}

/// A test that may come out either way.
pub(super) fn either(mut path: Path<'_>) -> Outcomes<'_> {
    path.history.is_unsure |= path.history.asked.is_some();
    vec![(path.clone(), true), (path, false)]
}
