//! Programs that are neither a known host nor source code that the audit reads, and that may be agents.

use effects::shell::UNKNOWN;

use super::shell::{Role, Step};
use super::started::Launch;
use super::tree::Tree;
use super::{fixes, holds_any, hop, programs, signs, supervised};
use crate::model::{Confidence, Executor, Gate, Hop, Stakes, Support, Tool};
use crate::sources::{Package, Sighting, join, name_of};

/// Parts of the names that models' keys go by.
pub(super) const PROVIDERS: &str = "anthropic claude openai codex gemini openrouter groq mistral deepseek xai_ grok \
    together_ cohere fireworks cerebras moonshot dashscope zai_ perplexity llm_";
const MODELS: &str = "claude- gpt- gemini- deepseek grok- llama qwen glm- kimi mistral sonnet opus haiku";
/// Flags that let an agent run its tools unasked.
const APPROVES_ALL: &str = "--yolo --auto-approve --autoapprove --approve-all --auto-accept --auto-run --auto_run \
    --yes-always --always-approve --no-confirm --no-approval --full-auto --allow-all-tools --trust-all-tools \
    --skip-permissions --skip-permissions-unsafe --dangerously-skip-permissions --dangerously-allow-all";
/// Commands that run the project's own code in a language that is not read, and that language's endings.
const TOOLCHAINS: [(&str, &str, &str); 11] = [
    ("cargo", "run", "rs"),
    ("go", "run", "go"),
    ("dotnet", "run .dll", "cs fs"),
    ("java", "-jar -cp", "java kt scala"),
    ("gradle gradlew", "run bootRun", "java kt scala"),
    ("mvn mvnw", "exec:java :run", "java kt scala"),
    ("ruby bundle rake rails", ".rb runner :", "rb"),
    ("php", ".php artisan console", "php"),
    ("swift", "run", "swift"),
    ("mix elixir", "run .exs", "ex exs"),
    ("dart", "run .dart", "dart"),
];

/// What a command is taken for.
pub(super) enum Suspect {
    Agent(Box<Launch>),
    /// It is told of a model, and what it does with it cannot be seen.
    Unknown(Hop),
    /// The same, where only a key in its environment says so, which may be meant for another command.
    WithinReach(Hop),
}

/// The first name of a model's key in a name or a text, outside comments.
pub(super) fn model_key(text: &str) -> Option<&str> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut names = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '-'));
    let ends_with = |name: &str, end: &str| {
        name.get(name.len().saturating_sub(end.len())..).is_some_and(|it| it.eq_ignore_ascii_case(end))
    };
    names.find(|name| {
        (ends_with(name, "key") || ends_with(name, "token"))
            && holds_any(&name.to_lowercase().replace('-', "_"), PROVIDERS)
    })
}

/// Whether a file shows anything that a suspect would be known by.
pub(super) fn may_be_in(text: &str) -> bool {
    holds_any(text, "--model")
        || holds_any(text, APPROVES_ALL)
        || (holds_any(text, "_KEY _TOKEN _key -key") && model_key(text).is_some())
}

fn is_unresolved(name: &str) -> bool {
    name.is_empty() || name.contains(UNKNOWN)
}

fn names_a_model(arguments: &[String]) -> bool {
    let words = || arguments.iter().flat_map(|word| word.splitn(2, '='));
    words().zip(words().skip(1)).any(|(flag, value)| matches!(flag, "--model" | "-m") && holds_any(value, MODELS))
}

/// `key` is the model's key in the command's environment, and `later` holds the commands that follow it.
pub(super) fn suspect(tree: &Tree<'_>, step: &Step, later: &[Step], key: Option<&str>) -> Option<Suspect> {
    let words = programs::command(&step.words);
    let (program, arguments) = words.split_first()?;
    let name = name_of(program);
    let toolchain = TOOLCHAINS.iter().find(|(programs, verbs, _)| {
        programs.split(' ').any(|it| it == name) && arguments.iter().any(|word| holds_any(word, verbs))
    });
    let runs_an_image = matches!(name, "docker" | "podman") && arguments.iter().take(2).any(|word| word == "run");
    let own = own(tree, words, toolchain.map(|it| it.2));
    let is_listed = catalog::program(name).is_some() || name == "read";
    let is_ordinary = is_listed && own.is_none() && toolchain.is_none() && !runs_an_image;
    let is_a_function = || tree.text(&step.file).is_some_and(|text| text.contains(&format!("{name}()")));
    let is_asked_about = arguments.iter().any(|word| matches!(word.as_str(), "--version" | "--help"));
    if is_ordinary || is_asked_about || tree.sources.skips(&join("", program)) || is_a_function() {
        return None;
    }
    // A container has only the variables that it is handed.
    let key = model_key(&step.source).or(key.filter(|_| !runs_an_image || step.source.contains("--env-file")));
    let shown = if is_unresolved(name) { "a program".into() } else { format!("`{name}`") };
    let (model, agent) = (own.and_then(|it| it.model(tree.sources)), own.and_then(|it| it.agent(tree.sources)));
    let has_a_model = model.is_some() || names_a_model(arguments);
    let waives = |word: &&String| APPROVES_ALL.split(' ').any(|it| it == *word) || (has_a_model && *word == "--yes");
    let waiver = arguments.iter().find(waives).filter(|_| has_a_model || key.is_some());

    Some(match (waiver, agent) {
        (Some(flag), _) => launch(step, later, vec![step.hop(format!("starts {shown} with `{flag}`"))], Gate::Absent),
        (None, Some(Sighting { file, line, sign })) => {
            let path =
                vec![step.hop(format!("starts {shown}")), hop(file, *line, format!("builds an agent on `{sign}`"))];
            // Its package is listed as not read, and its gate with it.
            launch(step, later, path, Gate::Elsewhere)
        }
        _ if step.within(Role::Supervisor).is_some() => return None,
        _ if has_a_model => Suspect::Unknown(step.hop(format!("gives a model to {shown}"))),
        // A name that could not be resolved is most often a helper's.
        _ if is_unresolved(name) => return None,
        _ => Suspect::WithinReach(step.hop(format!("runs {shown} with `{}`", key?))),
    })
}

/// The package with a model that a command runs: by its toolchain, or by the name of what it builds.
fn own<'s>(tree: &Tree<'s>, words: &[String], endings: Option<&str>) -> Option<&'s Package> {
    let name = name_of(&words[0]);
    let builds_it = |package: &Package| {
        let manifest = package.manifest.as_ref().and_then(|path| tree.sources.text(path).ok()).unwrap_or_default();
        let declares = |line: &str| {
            (line.starts_with("name") && line.contains(&format!("\"{name}\"")))
                || (line.starts_with("module ") && name_of(line.trim_end()) == name)
        };
        let is_its_main = |path: &String| holds_any(&format!("/{path}"), &format!("/cmd/{name}/ /bin/{name}."));
        manifest.lines().any(declares) || package.files.iter().any(|path| is_its_main(path) || name_of(path) == name)
    };
    let fits = |own: &&Package| match endings {
        Some(endings) => own.files.iter().any(|path| endings.split(' ').any(|it| path.ends_with(it))),
        // A script may look for the built program in several places.
        None if is_unresolved(name) => names_a_model(words),
        None => !name.contains(' ') && builds_it(own),
    };
    let is_named = |own: &Package| {
        let folder = name_of(&own.folder);
        !folder.is_empty() && words.iter().any(|word| word.split('/').any(|part| part == folder))
    };
    let with_a_model = tree.sources.foreign_packages().iter().filter(|own| own.model(tree.sources).is_some());
    with_a_model.filter(fits).max_by_key(|own| is_named(own))
}

fn launch(step: &Step, later: &[Step], path: Vec<Hop>, gate: Gate) -> Suspect {
    let tools = vec![Tool { name: "its own tools".into(), stakes: Stakes::Unresolved, defined: None, acts: None }];
    let mut executor = Executor {
        at: path[0].clone(),
        path,
        tools,
        gate,
        boundary: Support::Missing,
        attended: false,
        started_by: None,
        confidence: Confidence::Medium,
        gate_fix: fixes::ANY_HOST,
    };
    let mut notice = signs::notice(later);
    if let Some(sayso) = step.within(Role::Supervisor) {
        supervised::guard(&mut executor, sayso);
        notice = Support::Present(sayso.clone());
    }
    let boundary = step.within(Role::Sandbox).map_or(Support::Missing, |sandbox| Support::Present(sandbox.clone()));
    Suspect::Agent(Box::new(Launch { executor, boundary, notice }))
}
