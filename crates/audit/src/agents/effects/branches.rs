//! The branches of a dispatch, as tools.

use program::{Kind, Node};

use super::Effects;
use super::toolbox::Tool;
use crate::agents::flow::Route;
use crate::agents::graphs;
use crate::agents::shipped::{Constant, Shipped};
use crate::link::Env;

impl<'p> Effects<'_, 'p> {
    /// Each branch of an `If` or `Switch` is a tool.
    pub(in crate::agents) fn branches(&self, site: Node<'p>) -> Vec<Tool<'p>> {
        let cases = site.children_of(Kind::Case).filter_map(|case| Some((case.labels().next()?, case.body()?)));
        let chain = std::iter::successors(Some(site), |it| it.otherwise()).filter_map(|it| it.test().zip(it.then()));
        let tool = |(test, body): (Node<'p>, Node<'p>)| {
            let word = |it: Node<'p>| match Shipped::new(self.code).constant(it, Env::TYPES) {
                Some(Constant::Word(word)) => Some(word),
                _ => None,
            };
            let name = test.walk().rev().filter(|it| matches!(it.kind(), Kind::Text | Kind::Member)).find_map(word);
            self.tool(name.unwrap_or(test.name()), test, vec![body], None)
        };
        cases.chain(chain).map(tool).collect()
    }

    /// What an answer picks at a branch: its arms, the one for every other answer, and what follows an arm that leaves.
    pub(in crate::agents) fn actions(&self, site: Node<'p>) -> Vec<Tool<'p>> {
        let mut tools = self.branches(site);
        let routed = graphs::after(self.code, site.owner())
            .into_iter()
            .map(|(name, node)| self.tool(name, node, vec![node], None));
        tools.extend(
            routed.chain(
                site.collection()
                    .and(site.body())
                    .map(|body| self.tool("each action in the reply", site, vec![body], None))
                    .filter(|it| it.deed.is_plain()),
            ),
        );
        let last = std::iter::successors(site.otherwise(), |it| it.otherwise()).last().filter(|it| !it.is(Kind::If));
        let leaves = |arm: Node| {
            matches!(
                arm.children().last().filter(|_| matches!(arm.kind(), Kind::Block | Kind::Scope)).unwrap_or(arm).kind(),
                Kind::Return | Kind::Continue
            )
        };
        let block = site.parent().filter(|_| last.is_none() && site.then().is_some_and(leaves));
        let rest: Vec<_> = last
            .into_iter()
            .chain(block.into_iter().flat_map(Node::children).filter(|&it| site.precedes(it)))
            .collect();
        let picked = self.tool("the action that follows", site, rest, None);
        tools.extend(Some(picked).filter(|it| !it.bodies.is_empty() && it.deed.is_plain()));
        tools.retain(|it| site.test().is_none_or(|test| !test.is(Kind::Not)) || it.deed.is_plain());
        tools
    }

    /// The calls by which a tool's body gets to the call that acts.
    pub(in crate::agents) fn route_in(&self, tool: &Tool<'p>) -> Option<Route<'p>> {
        let (acting, mut bodies, mut route) = (tool.deed.call?, tool.bodies.clone(), Route::new());
        while !bodies.iter().any(|it| it.contains(acting)) {
            let step = bodies.iter().flat_map(|it| it.all(Kind::Call)).find_map(|call| {
                let leads_on = |it: &Node<'p>| {
                    route.iter().all(|step| step.1 != *it) && (it.contains(acting) || self.of(*it).call == Some(acting))
                };
                Some((call, self.code.link.callees(call).iter().copied().find(leads_on)?))
            })?;
            route.push(step);
            bodies = vec![step.1];
        }
        Some(route)
    }
}
