//! Questions about one syntax tree that several stages ask.

use program::{Kind, Node};

use crate::words::{self, Words};

/// The names in `a.b().c`, last first.
pub(super) fn chain(node: Node<'_>) -> impl Iterator<Item = &str> {
    links(node).map(Node::name).filter(|name| !name.is_empty())
}

/// `a.b().c`, then `a.b()`, `a.b` and `a`.
pub(super) fn links(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(Some(node), |node| node.object().or(node.callee()))
}

/// `mail.send`, for notes.
pub(super) fn spelled(node: Node) -> String {
    let mut names: Vec<&str> = chain(node).take(3).collect();
    names.reverse();
    names.join(".")
}

/// Whether a callee ends in a dotted phrase, such as `messages.create`.
pub(super) fn ends_in(call: Node, phrase: &str) -> bool {
    let mut names = chain(call);
    phrase.rsplit('.').all(|part| names.next() == Some(part))
}

/// Whether an identifier or key in `node` holds one of `words`.
pub(super) fn names(node: Node, words: Words) -> bool {
    node.walk().any(|it| !it.is(Kind::Text) && words.within(it.name()))
}

/// Whether an identifier, key or short text in `node` holds one of `words`.
pub(super) fn says(node: Node, words: Words) -> bool {
    node.walk().any(|it| words.within(it.name()))
}

/// The ancestors of `node` inside its own function.
pub(super) fn around(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    node.ancestors().take_while(|it| !it.is(Kind::Function))
}

/// The nearest function that has a name or stands alone, looking through callbacks.
pub(super) fn routine(node: Node) -> Node {
    let is_thunk =
        |it: &Node| it.under(Kind::Return).is_some() && it.owner().passed_to().is_some_and(|it| it.verb() == "map");
    let is_callback = |it: &Node| {
        (it.under(Kind::Call).is_some() || is_thunk(it))
            && (!it.owner().is(Kind::Module) || it.passed_to().is_some_and(|it| words::ITERATES.is(it.verb())))
    };
    node.ancestors().find(|it| it.is(Kind::Function) && !is_callback(it)).unwrap_or(node.module().root())
}

/// The list of `...list`, or any other argument as it is.
pub(super) fn unspread(argument: Node) -> Node {
    argument.value().filter(|_| argument.is(Kind::Spread)).unwrap_or(argument)
}

/// The name of the variable, field or key that `value` is given to.
pub(super) fn given_name(value: Node<'_>) -> &str {
    match value.parent() {
        Some(assign) if assign.is(Kind::Assign) => assign.target().map_or("", Node::name),
        Some(holder) if matches!(holder.kind(), Kind::Property | Kind::Export) => holder.name(),
        _ => "",
    }
}

/// The value that a call is given for `key`, as a keyword or in an object of options.
pub(super) fn option_of<'p>(call: Node<'p>, key: &str) -> Option<Node<'p>> {
    call.arguments().find_map(|argument| argument.field(key))
}

/// Whether nothing takes the value of an expression.
pub(super) fn is_statement(node: Node) -> bool {
    node.parent().is_some_and(|up| matches!(up.kind(), Kind::Block | Kind::Scope | Kind::Module))
}

pub(super) fn is_capitalised(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_uppercase())
}

/// The parameter of `function` that `argument` is passed for, as its pattern.
pub(super) fn parameter_for<'p>(function: Node<'p>, argument: Node<'p>) -> Option<Node<'p>> {
    let mut patterns = function.params().filter_map(Node::target);
    if let Some(keyword) = argument.under(Kind::Property).filter(|it| it.under(Kind::Keywords).is_some()) {
        return patterns.find(|it| it.name() == keyword.name() || it.is(Kind::RestKeywords));
    }
    let position = argument.parent()?.arguments().position(|other| other == argument)?;
    patterns.enumerate().find(|&(index, it)| index == position || it.is(Kind::Rest)).map(|(_, pattern)| pattern)
}

/// A call's arguments, with the value of each keyword apart.
pub(super) fn each_argument(call: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let keywords = call.children_of(Kind::Keywords).flat_map(Node::children);
    let keywords = keywords.filter_map(|it| if it.is(Kind::Spread) { Some(it) } else { it.value() });
    call.arguments().filter(|it| !it.is(Kind::Keywords)).chain(keywords)
}

/// The other sides of the `&&` and `||` that `node` stands in.
pub(super) fn beside(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let joins = around(node).filter(|it| matches!(it.kind(), Kind::And | Kind::Or));
    joins.flat_map(Node::children).filter(move |it| !it.contains(node))
}

/// The tests that decide whether `site` is reached within its function: those around it, and earlier ways out.
pub(super) fn guards(site: Node<'_>) -> Vec<Node<'_>> {
    let leaves = |it: Node| matches!(it.kind(), Kind::Return | Kind::Throw | Kind::Continue | Kind::Break);
    let mut tests = Vec::new();
    for outer in site.ancestors().take_while(|&it| it != routine(site)) {
        tests.extend(outer.test().filter(|test| !test.contains(site)));
        let earlier = outer.children_of(Kind::If).filter(|it| it.precedes(site) && it.walk_own().any(leaves));
        tests.extend(earlier.filter_map(Node::test));
    }
    tests
}
