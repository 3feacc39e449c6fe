//! LangGraph's graphs: their nodes, and the routers that pick among them.

use program::{Kind, Node};

use super::code::Code;
use super::syntax::{each_argument, routine};
use crate::link::{Env, Keys};

const ADDS_A_NODE: [&str; 2] = ["add_node", "addNode"];
const ADDS_AN_EDGE: [&str; 2] = ["add_edge", "addEdge"];
const ADDS_A_ROUTER: [&str; 2] = ["add_conditional_edges", "addConditionalEdges"];

/// The call with one of these names that is given `function`.
fn added_by<'p>(code: &Code<'p>, function: Node<'p>, verbs: [&str; 2]) -> Option<Node<'p>> {
    let uses = (code.uses_graphs && function.is(Kind::Function)).then(|| code.link.uses(function, Keys::NONE))?;
    uses.iter().filter(|it| !it.keys.is_inside()).map(|it| it.call).find(|it| verbs.contains(&it.verb()))
}

/// The code that builds the graph that `function` is a node of.
pub(super) fn of_node<'p>(code: &Code<'p>, function: Node<'p>) -> Option<Node<'p>> {
    added_by(code, function, ADDS_A_NODE).map(routine)
}

/// The call that makes `function` pick the next node.
pub(super) fn edge_of<'p>(code: &Code<'p>, function: Node<'p>) -> Option<Node<'p>> {
    added_by(code, function, ADDS_A_ROUTER)
}

/// The call that adds the edge, fixed or conditional, that leaves a node.
pub(super) fn edge_from<'p>(code: &Code<'p>, node: Node<'p>) -> Option<Node<'p>> {
    let added = added_by(code, node, ADDS_A_NODE)?;
    let source = |call: Node<'p>| call.argument(0).map(Node::name);
    let is_an_edge = |call: &Node| ADDS_AN_EDGE.contains(&call.verb()) || ADDS_A_ROUTER.contains(&call.verb());
    routine(added).all(Kind::Call).filter(is_an_edge).find(|&it| source(it) == source(added))
}

fn functions_given<'p>(code: &Code<'p>, call: Node<'p>) -> Vec<Node<'p>> {
    each_argument(call).flat_map(|it| code.link.functions_in(&code.link.values(it, Env::TYPES))).collect()
}

/// A graph's nodes and routers.
pub(super) fn functions<'p>(code: &Code<'p>, graph: Node<'p>) -> Vec<Node<'p>> {
    let added =
        graph.all(Kind::Call).filter(|it| ADDS_A_NODE.contains(&it.verb()) || ADDS_A_ROUTER.contains(&it.verb()));
    added.flat_map(|it| functions_given(code, it)).collect()
}

/// The nodes, each with its name, that a router may lead to. None if the graph pauses before any.
pub(super) fn after<'p>(code: &Code<'p>, router: Node<'p>) -> Vec<(&'p str, Node<'p>)> {
    let Some(edge) = edge_of(code, router) else { return Vec::new() };
    if routine(edge).walk().any(|it| matches!(it.name(), "interrupt_before" | "interruptBefore")) {
        return Vec::new();
    }
    let named: Vec<_> = router
        .all(Kind::Text)
        .chain(edge.arguments().skip(1).flat_map(|it| it.all(Kind::Text)))
        .map(Node::name)
        .collect();
    let source = edge.argument(0).map_or("", Node::name);
    let mut nodes = Vec::new();
    for call in routine(edge).all(Kind::Call).filter(|it| ADDS_A_NODE.contains(&it.verb())) {
        let Some(name) = call.argument(0).map(Node::name).filter(|it| *it != source) else { continue };
        // A router that names no node may return any.
        if named.contains(&name) || edge.argument(2).is_none() && router.all(Kind::If).next().is_none() {
            nodes.extend(functions_given(code, call).into_iter().map(|it| (name, it)));
        }
    }
    // A node that asks a person first is judged where its answer leads.
    nodes.retain(|it| !it.1.all(Kind::Call).any(|it| it.verb() == "interrupt"));
    nodes
}
