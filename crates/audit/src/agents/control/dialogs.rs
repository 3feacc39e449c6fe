//! Components with a button that approves a tool call, and what they show of it.

use program::{Kind, Language, Node};

use super::{Control, Seen};
use crate::link::Env;
use crate::model::{Aspect, Outcome};
use crate::words;

/// How many components deep the arguments may be shown.
const MAX_COMPONENTS: u8 = 3;
const APPROVING: [&str; 4] = ["addToolApprovalResponse", "onApprove", "approveToolCall", "handleApprove"];
const OF_A_TOOL: [&str; 4] = ["toolName", "toolCall", "getToolName", "addToolApprovalResponse"];

impl<'p> Control<'_, 'p> {
    pub(in crate::agents) fn approval_dialogs(&self) -> Vec<Seen<'p>> {
        let sources = self.code.sources;
        let is_a_dialog = |&file: &u32| {
            sources.file(file).language != Language::TypeScript && OF_A_TOOL.iter().any(|it| sources.holds(file, it))
        };
        let modules = APPROVING
            .into_iter()
            .flat_map(|cue| sources.mentioning(cue))
            .filter(is_a_dialog)
            .filter_map(|it| sources.module(it));
        let approves =
            |it: &Node| it.name().starts_with("on") && it.walk().skip(1).any(|it| it.name().contains("pprov"));
        let mut components = Vec::new();
        for handler in modules.flat_map(|it| it.root().all(Kind::Property)).filter(approves) {
            if matches!(handler.name(), "onClick" | "onPress") {
                components.extend(handler.ancestors().filter(|it| it.is(Kind::Function)).last());
            } else if handler.walk().any(|it| it.name() == APPROVING[0]) {
                components.extend(handler.enclosing(Kind::Element).map(|it| self.components(it)).unwrap_or_default());
            }
        }
        components.sort_unstable();
        components.dedup();
        let judge = |component: Node<'p>| {
            let name = rendered(component).find(|it| words::NAME_FIELDS.is(it.name()) || it.name() == "getToolName")?;
            Some(match self.renders_arguments(component, MAX_COMPONENTS) {
                true => Seen::new(Aspect::Payload, Outcome::Pass, name, "shows the tool's arguments beside its name"),
                false => {
                    Seen::new(Aspect::Payload, Outcome::Fail, name, "shows the tool's name, but none of its arguments")
                }
            })
        };
        components.into_iter().filter_map(judge).collect()
    }

    fn components(&self, element: Node<'p>) -> Vec<Node<'p>> {
        let link = &self.code.link;
        element.callee().map(|tag| link.functions_in(&link.values(tag, Env::TYPES))).unwrap_or_default()
    }

    fn renders_arguments(&self, component: Node<'p>, depth: u8) -> bool {
        let holds_them =
            |value: &Node<'p>| self.code.origins(*value).iter().take(3).flat_map(|it| it.walk()).any(is_arguments);
        let is_on_the_page = |value: Node<'p>| {
            let element = value.enclosing(Kind::Object).and_then(|props| props.under(Kind::Element));
            let inner = element.map(|it| self.components(it)).unwrap_or_default();
            depth == 0 || inner.is_empty() || inner.into_iter().any(|it| self.renders_arguments(it, depth - 1))
        };
        rendered(component).any(|it| it.name() == "children")
            || rendered(component).filter(holds_them).any(is_on_the_page)
    }
}

/// The names that a component puts on the page or into another's props, outside its event handlers.
fn rendered(component: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_handler = |it: Node| it.is(Kind::Property) && (it.name().starts_with("on") || it.name() == "key");
    component.walk().filter(move |&it| {
        let element = it.enclosing(Kind::Element).filter(|_| matches!(it.kind(), Kind::Name | Kind::Member));
        element.is_some_and(|element| element.callee() != Some(it)) && !it.ancestors().any(is_handler)
    })
}

/// The arguments themselves, or a whole call that holds them.
fn is_arguments(node: Node) -> bool {
    let is_whole = node.is(Kind::Name)
        && node.read_by().is_none()
        && !node.passed_to().is_some_and(|it| it.verb().ends_with("Name"));
    let is_a_call = words::CALL_FIELDS.is(node.name())
        || matches!(node.name(), "call" | "part" | "request" | "invocation" | "action");
    matches!(node.kind(), Kind::Name | Kind::Member)
        && node.called().is_none()
        && (words::ARGUMENTS.within(node.name()) || is_whole && is_a_call)
}
