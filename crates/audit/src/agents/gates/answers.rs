//! What each exit of a permission check answers.

use program::{Kind, Node};

use crate::agents::Reader;
use crate::agents::syntax::{around, is_jump};
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::agents) enum Answer {
    Yes,
    /// A refusal, or a question to a person.
    No,
    /// No value at all, which frameworks take as "carry on".
    Nothing,
    Depends,
}

#[derive(Clone, Copy)]
pub(in crate::agents) struct Exit<'p> {
    /// The returned value, the `Return` or `Throw`, or the function if it runs off its end.
    pub(in crate::agents) node: Node<'p>,
    pub(in crate::agents) answer: Answer,
    pub(in crate::agents) in_catch: bool,
}

impl<'p> Reader<'p> {
    /// In source order, with each branch of a conditional value apart.
    pub(in crate::agents) fn exits(&self, function: Node<'p>) -> Vec<Exit<'p>> {
        let exit = |node: Node<'p>, answer| Exit { node, answer, in_catch: around(node).any(|it| it.is(Kind::Catch)) };
        let mut exits = Vec::new();
        for node in function.walk_own() {
            match (node.kind(), node.first()) {
                (Kind::Throw, _) => exits.push(exit(node, Answer::No)),
                (Kind::Return, None) => exits.push(exit(node, Answer::Nothing)),
                (Kind::Return, Some(value)) => {
                    exits.extend(branches(value).into_iter().map(|it| exit(it, self.answer(it, function))));
                }
                _ => {}
            }
        }
        let body = function.body();
        if body.is_some_and(|body| !always_jumps(body) && self.leaves(body).is_none()) {
            exits.push(Exit { node: function, answer: Answer::Nothing, in_catch: false });
        }
        exits
    }

    pub(super) fn answer_for_new_tool(&self, exit: &Exit<'p>, function: Node<'p>) -> Answer {
        match exit.answer {
            Answer::Depends => self.settled(exit.node, function, 4),
            answer => answer,
        }
    }

    fn settled(&self, value: Node<'p>, function: Node<'p>, depth: u8) -> Answer {
        let value = self.definition(value);
        match (value.kind(), depth.checked_sub(1)) {
            (Kind::If, Some(depth)) => {
                let taken = value.first().and_then(|test| value.child(if self.truth(test)?.holds { 1 } else { 2 }));
                taken.map_or(Answer::Depends, |it| self.settled(it, function, depth))
            }
            (Kind::Object, Some(depth)) => verdict_field(value)
                .and_then(Node::first)
                .map_or(Answer::Depends, |it| self.settled(it, function, depth)),
            _ => match (self.answer(value, function), self.truth(value)) {
                (Answer::Depends, Some(truth)) => boolean(truth.holds, function.name()),
                (answer, _) => answer,
            },
        }
    }

    /// `function` gives a bare boolean its meaning.
    pub(in crate::agents) fn answer(&self, value: Node<'p>, function: Node<'p>) -> Answer {
        let by_name = |name: &str| match (words::SAYS_NO | words::SAYS_YES).first_in(name) {
            Some(list) if list.overlaps(words::SAYS_NO) => Answer::No,
            Some(_) => Answer::Yes,
            None => Answer::Depends,
        };
        let is_constant = |name: &str| name.starts_with(|first: char| first.is_ascii_uppercase());
        match value.kind() {
            Kind::Null => Answer::Nothing,
            Kind::Name if value.name() == "undefined" => Answer::Nothing,
            Kind::True | Kind::False => {
                let named = value.under(Kind::Property).unwrap_or(function);
                boolean(value.is(Kind::True), named.name())
            }
            Kind::Text => by_name(value.name()),
            Kind::Name | Kind::Member if is_constant(value.name()) => by_name(value.name()),
            Kind::List => value.first().map_or(Answer::Nothing, |first| self.answer(first, function)),
            Kind::Object | Kind::Keywords => match verdict_field(value).and_then(Node::first) {
                Some(field) => self.answer(field, function),
                None if value.field("error").is_some() => Answer::No,
                None if value.children().all(|it| it.name().starts_with("continue")) => Answer::Nothing,
                None => Answer::Depends,
            },
            Kind::Call if is_constant(value.verb()) || value.receiver().is_some_and(|on| is_constant(on.name())) => {
                let stated = value.arguments().find(|it| matches!(it.kind(), Kind::Keywords | Kind::Object));
                match by_name(value.verb()) {
                    Answer::Depends => stated.map_or(Answer::Depends, |it| self.answer(it, function)),
                    answer => answer,
                }
            }
            Kind::Call if value.verb() == "resolve" => {
                value.child(1).map_or(Answer::Nothing, |it| self.answer(it, function))
            }
            _ => Answer::Depends,
        }
    }
}

/// `needsApproval` says yes with false, and `isAllowed` with true.
fn boolean(value: bool, name: &str) -> Answer {
    if value == (words::OBJECTS.within(name) || name == "block") { Answer::No } else { Answer::Yes }
}

/// A flag is preferred to a status, which may be about something else.
fn verdict_field(object: Node) -> Option<Node> {
    let fields = || object.children_of(Kind::Property).filter(|it| words::VERDICT_FIELD.is(it.name()));
    fields()
        .find(|it| it.first().is_some_and(|it| matches!(it.kind(), Kind::True | Kind::False)))
        .or_else(|| fields().next())
}

fn branches(value: Node) -> Vec<Node> {
    if value.is(Kind::If) { value.children().skip(1).flat_map(branches).collect() } else { vec![value] }
}

fn always_jumps(statement: Node) -> bool {
    match statement.kind() {
        Kind::Block | Kind::Scope => statement.children().any(always_jumps),
        Kind::If => statement.child(2).is_some() && statement.children().skip(1).all(always_jumps),
        Kind::Try => statement.first().is_some_and(always_jumps),
        Kind::Switch => statement.children_of(Kind::Case).all(|case| case.children().last().is_some_and(always_jumps)),
        Kind::While => statement.first().is_some_and(|test| test.is(Kind::True)),
        Kind::Break => false,
        _ => is_jump(statement),
    }
}
