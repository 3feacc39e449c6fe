//! Where is a model? Every call of a model's client or address, of an agent library, or of an agent host.

mod clients;
mod handovers;
mod hosts;

use program::{Kind, Node};

pub(super) use self::handovers::Handover;
use super::code::Code;
use super::syntax::ends_in;
use crate::facts::{FRAMEWORKS, Framework};
use crate::link::{Keys, Role};
use crate::model::Executor;

/// Names by which a fragment runs an agent that it does not define.
const RUNNERS: [&str; 4] = ["runAgent", "run_agent", "executeTool", "execute_tool"];

const PROVIDER_HOSTS: [&str; 8] = [
    "api.openai.com",
    "api.anthropic.com",
    "generativelanguage.googleapis.com",
    "openrouter.ai/api",
    "api.groq.com",
    "api.mistral.ai",
    "api.deepseek.com",
    "api.cohere",
];
const PROVIDER_KEYS: [&str; 7] = [
    "ANTHROPIC_API_KEY",
    "OPENAI_API_KEY",
    "OPENROUTER_API_KEY",
    "GEMINI_API_KEY",
    "GROQ_API_KEY",
    "DEEPSEEK_API_KEY",
    "OLLAMA_HOST",
];

/// How the names of models start.
const MODEL_NAMES: [&str; 8] =
    ["claude-", "gpt-", "gemini-", "deepseek-", "anthropic/", "openai/", "openrouter/", "google/gemini"];

/// Beside a model's client, these show that tools are offered though no call of it was found.
const TOOL_FORMATS: [&str; 5] = ["tool_calls", "tool_use", "function_calls", "functionCalls", "function_declarations"];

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
    /// Imports of a model's library, and reads of a provider's key, whose use was not found.
    pub(super) unexplained: Vec<Node<'p>>,
    /// One import of each library whose calls are not known.
    pub(super) unread: Vec<Node<'p>>,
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
        let unread: Vec<_> = imports.iter().filter(|it| it.0.is_unread).flat_map(|it| it.1.clone()).collect();
        found.handovers.extend(handovers::of_other_libraries(code, &unread));
        found.handovers.sort_by_key(|it| it.call);
        found.handovers.dedup_by_key(|it| it.call);
        found.hosts = hosts::started(code);
        found.runners = runners(code);
        found.unread = found.unused(unread);
        if found.unread.is_empty() && found.places().next().is_none() {
            found.unexplained.extend(other_sign(code, &imports));
        }
        found
    }

    /// One import of each library that is used in no file with a known call.
    fn unused(&self, mut imports: Vec<Node<'p>>) -> Vec<Node<'p>> {
        let library = |import: &Node<'p>| import.name().split(['.', '/']).find(|it| !it.starts_with('@'));
        let is_used = |import: &&Node| self.places().any(|it| it.file() == import.file());
        let used: Vec<_> = imports.iter().filter(is_used).map(library).collect();
        imports.retain(|it| !used.contains(&library(it)));
        imports.sort_by_key(|it| (library(it), *it));
        imports.dedup_by_key(|it| library(it));
        imports
    }

    pub(super) fn places(&self) -> impl Iterator<Item = Node<'p>> {
        let calls = self.calls.iter().map(|it| it.call).chain(self.handovers.iter().map(|it| it.call));
        calls.chain(self.hosts.iter().map(|it| it.0)).chain(self.runners.iter().copied())
    }
}

/// An import of an agent library, or a provider's key or address with no client to give it to.
fn other_sign<'p>(code: &Code<'p>, imports: &[(&Framework, Vec<Node<'p>>)]) -> Option<Node<'p>> {
    let first =
        |wanted: fn(&Framework) -> bool| imports.iter().filter(|it| wanted(it.0)).find_map(|it| it.1.first().copied());
    let runs_tools = |it: &Framework| it.agent.iter().any(|it| !it.plain_functions && !it.calls.is_empty());
    let has_a_client = first(|it| !it.model_calls.is_empty() && !it.python.contains(&"boto3")).is_some();
    let mut keys = PROVIDER_KEYS.into_iter().filter(|_| !has_a_client).flat_map(|it| code.link.mentions(it).to_vec());
    let is_read = |it: &Node| it.is(Kind::Member) || it.passed_to().is_some_and(|it| it.verb().starts_with("get"));
    let mut files = PROVIDER_HOSTS
        .into_iter()
        .filter(|_| !has_a_client)
        .flat_map(|host| code.sources.mentioning(host).map(move |file| (host, file)));
    let address = || {
        files.find_map(|(host, file)| {
            code.sources
                .module(file)?
                .root()
                .all(Kind::Text)
                .find(|it| it.name().starts_with("https://") && it.name().contains(host))
        })
    };
    let reads_tool_calls = || TOOL_FORMATS.iter().any(|it| code.sources.mentioning(it).next().is_some());
    let client = || first(|it| !it.model_calls.is_empty()).filter(|_| has_a_client && reads_tool_calls());
    first(runs_tools).or_else(client).or_else(|| keys.find(is_read)).or_else(address).or_else(|| given_model(code))
}

/// A model's name that is given to a library of which nothing is known.
fn given_model<'p>(code: &Code<'p>) -> Option<Node<'p>> {
    let is_given = |name: &Node<'p>| {
        let is_unlisted = |call: Node<'p>| {
            code.listed_effect(call).is_none() && code.libraries(call).iter().any(|it| !it.is_undefined())
        };
        name.name().contains(|it: char| it.is_ascii_digit())
            && !name.name().contains(' ')
            && !code.is_in_browser(*name)
            && code.link.uses(*name, Keys::NONE).iter().any(|it| it.role == Role::Passed && is_unlisted(it.call))
    };
    MODEL_NAMES.into_iter().find_map(|start| {
        let modules = code.sources.mentioning(start).filter_map(|file| code.sources.module(file));
        modules.flat_map(|it| it.root().all(Kind::Text)).filter(|it| it.name().starts_with(start)).find(is_given)
    })
}

/// The imports of a library that has a model behind it.
fn imports_of<'p>(code: &Code<'p>, framework: &Framework) -> Vec<Node<'p>> {
    if !framework.has_a_model() {
        return Vec::new();
    }
    let quoted =
        |_, before: &str, after: &str| before.ends_with(['"', '\'', ':']) && after.starts_with(['"', '\'', '/', '@']);
    let imported = |_, before: &str, _: &str| {
        let is_in_a_list = || before.rsplit('\n').next().is_some_and(|line| line.trim_start().starts_with("import "));
        before.ends_with("import ") || before.ends_with("from ") || before.trim_end().ends_with(',') && is_in_a_list()
    };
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
