//! Where is a model? Every call of a model's client or address, of an agent library, or of an agent host.

mod clients;
mod handovers;
mod hosts;

use program::{Kind, Node};

pub(super) use self::handovers::Handover;
use super::code::Code;
use super::syntax::ends_in;
use crate::facts::{FRAMEWORKS, Framework};
use crate::model::Executor;

/// Names by which a fragment runs an agent that it does not define.
const RUNNERS: [&str; 4] = ["runAgent", "run_agent", "executeTool", "execute_tool"];

#[derive(Default)]
pub(super) struct Inventory<'p> {
    /// Calls whose reply comes back to the project's own code.
    pub(super) calls: Vec<ModelCall<'p>>,
    /// Calls that hand tools to a library, which runs them.
    pub(super) handovers: Vec<Handover<'p>>,
    /// Agent hosts that are started as a process, as their flags set them up.
    pub(super) hosts: Vec<(Node<'p>, Executor)>,
    /// Calls that run an agent whose body is not here.
    pub(super) runners: Vec<Node<'p>>,
    /// Imports of a model's library, in packages where no use of one was found.
    pub(super) unexplained: Vec<Node<'p>>,
}

#[derive(Clone, Copy)]
pub(super) struct ModelCall<'p> {
    pub(super) call: Node<'p>,
    /// It asks for an answer in a schema, so every field of the reply is the model's choice.
    pub(super) is_structured: bool,
}

impl<'p> Inventory<'p> {
    pub(super) fn take(code: &Code<'p>) -> Self {
        let mut found = Self::default();
        let imports: Vec<_> = FRAMEWORKS.iter().map(|framework| (framework, imports_of(code, framework))).collect();
        for (framework, imports) in &imports {
            found.calls.extend(clients::calls(code, framework, imports));
            found.handovers.extend(handovers::of_framework(code, framework, imports));
        }
        found.calls.extend(clients::by_shape(code));
        found.calls.sort_by_key(|it| it.call);
        found.calls.dedup_by_key(|it| it.call);
        found.handovers.extend(handovers::of_other_libraries(code));
        found.handovers.sort_by_key(|it| it.call);
        found.handovers.dedup_by_key(|it| it.call);
        found.hosts = hosts::started(code);
        found.runners = runners(code);

        let package = |node: Node| code.sources.package_of(node.file());
        let mut explained: Vec<_> = found.places().map(package).collect();
        let runs_tools =
            |framework: &Framework| framework.agent.iter().any(|it| !it.plain_functions && !it.calls.is_empty());
        for &import in imports.iter().filter(|(framework, _)| runs_tools(framework)).flat_map(|(_, imports)| imports) {
            if explained.is_empty() {
                explained.push(package(import));
                found.unexplained.push(import);
            }
        }
        found
    }

    pub(super) fn places(&self) -> impl Iterator<Item = Node<'p>> {
        let calls = self.calls.iter().map(|it| it.call).chain(self.handovers.iter().map(|it| it.call));
        calls.chain(self.hosts.iter().map(|it| it.0)).chain(self.runners.iter().copied())
    }
}

/// The imports of a library that has a model behind it.
fn imports_of<'p>(code: &Code<'p>, framework: &Framework) -> Vec<Node<'p>> {
    if framework.agent.is_empty() && framework.model_calls.is_empty() {
        return Vec::new();
    }
    let quoted =
        |_, before: &str, after: &str| before.ends_with(['"', '\'', ':']) && after.starts_with(['"', '\'', '/', '@']);
    let imported = |_, before: &str, _: &str| before.ends_with("import ") || before.ends_with("from ");
    let is_import = |_, before: &str, after: &str| {
        let lead = before.trim_end_matches("npm:").trim_end_matches(['"', '\'']).trim_end();
        quoted(0, before, after) && ["from", "require(", "import("].iter().any(|it| lead.ends_with(it))
    };
    let scripts = framework.npm.iter().flat_map(|package| code.sources.using(package, None, is_import));
    let mut files: Vec<_> =
        scripts.chain(framework.python.iter().flat_map(|it| code.sources.using(it, None, imported))).collect();
    files.sort_unstable();
    files.dedup();
    let imports =
        files.into_iter().filter_map(|file| code.sources.module(file)).flat_map(|it| it.root().all(Kind::Import));
    imports.filter(|&it| framework.owns(it.name(), code.is_python(it)) && code.link.is_dependency(it)).collect()
}

fn runners<'p>(code: &Code<'p>) -> Vec<Node<'p>> {
    let named = RUNNERS.iter().flat_map(|name| code.calls_named(name, |_| true));
    let undefined = named.filter(|&call| call.receiver().is_none() && code.is_undefined(call));
    let stated = code.settings.executors().iter().flat_map(|name| {
        let last = name.rsplit('.').next().unwrap_or(name);
        code.calls_named(last, |_| true)
            .into_iter()
            .filter(move |&call| ends_in(call, name) && code.settings.names_an_executor(name))
    });
    undefined.chain(stated).collect()
}
