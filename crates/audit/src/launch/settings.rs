//! Hosts' settings files and hooks, and the tools that slash commands allow.

use catalog::Agent;
use effects::shell::UNKNOWN;

use super::document::Node;
use super::invocation::{Invocation, split_rules};
use super::kind::{files, owner};
use super::permissions::Permissions;
use super::tree::Tree;
use super::{fixes, hooks, hop, supervised};
use crate::host_policy::Mode;
use crate::model::{Confidence, Executor, Gate, Hop, Model, Run, Support};
use crate::sources::{folder_of, join};

pub(super) fn add(tree: &Tree<'_>, agent: Agent, file: &str, settings: &Node, permissions: &mut Permissions) {
    permissions.add_settings(file, settings);
    if agent.switches().any(|(key, off)| settings.text_at(key) == off) {
        permissions.hook = None;
    } else if let Some(gate) = hooks::gate(&hooks::read(tree, agent, file, settings), permissions.hook.as_ref()) {
        permissions.hook = Some(gate);
    }
}

fn of_project(tree: &Tree<'_>, agent: Agent, project: &str) -> Permissions {
    let mut permissions = Permissions::default();
    for file in files(agent).map(|file| join(project, file)) {
        if let Some(settings) = tree.document(&file) {
            add(tree, agent, &file, &settings, &mut permissions);
        }
    }
    permissions
}

/// What applies to a host started at `at`, before its flags: the nearest project's settings, and any that it names.
pub(super) fn for_invocation(tree: &Tree<'_>, invocation: &Invocation, at: &Hop) -> Permissions {
    let (agent, file) = (invocation.agent, at.place.file.as_str());
    let mut project = folder_of(file);
    while !project.is_empty() && !files(agent).any(|file| tree.has(&join(project, file))) {
        project = folder_of(project);
    }
    let mut permissions = of_project(tree, agent, project);
    if let Some(given) = invocation.value(&["--settings"]) {
        add_given(tree, agent, given, at, &mut permissions);
    }
    let is_set =
        |key| files(agent).filter_map(|file| tree.document(&join(project, file))).any(|it| it.get(key).is_some());
    if invocation.is_headless() && agent.asks_only_if().is_some_and(|key| !is_set(key)) {
        permissions
            .set_mode(Mode::Bypasses, Hop { place: at.place.clone(), note: "runs every tool by default".into() });
    }
    for name in invocation.arguments.iter().filter_map(|word| word.trim().strip_prefix('/')?.split_whitespace().next())
    {
        let files =
            [format!(".claude/commands/{}.md", name.replace(':', "/")), format!(".claude/skills/{name}/SKILL.md")];
        files.iter().for_each(|file| add_slash_command(tree, &join(project, file), &mut permissions));
    }
    permissions
}

/// `given` is JSON, or the path of a file.
pub(super) fn add_given(tree: &Tree<'_>, agent: Agent, given: &str, at: &Hop, permissions: &mut Permissions) {
    if let Some(file) = tree.find(given, &at.place.file) {
        tree.document(file).into_iter().for_each(|settings| add(tree, agent, file, &settings, permissions));
    } else if let Ok(settings) = Node::json(&given.replace(UNKNOWN, "0"), at.place.line) {
        add(tree, agent, &at.place.file, &settings, permissions);
    }
}

/// Front matter is often not valid YAML, and the host reads it all the same.
fn add_slash_command(tree: &Tree<'_>, file: &str, permissions: &mut Permissions) {
    let Some(text) = tree.text(file).filter(|text| text.starts_with("---")) else { return };
    let front = text.lines().zip(1..).skip(1).take_while(|(line, _)| line.trim_end() != "---");
    let mut in_list = false;
    for (line, number) in front {
        let listed = line.strip_prefix("allowed-tools:");
        in_list = listed.is_some() || (in_list && line.starts_with([' ', '-']));
        for rule in split_rules(listed.unwrap_or(line)).filter(|rule| in_list && rule != "-") {
            permissions.allow(&rule, &hop(file, number, ""));
        }
    }
}

/// Judges one settings file for everyone who starts the host in that project.
pub(super) fn read(tree: &Tree<'_>, file: &str, model: &mut Model) {
    let (Some((agent, project)), Some(settings)) = (owner(file), tree.document(file)) else { return };
    let hooks = hooks::read(tree, agent, file, &settings);
    let permissions = of_project(tree, agent, project);
    let lifted = permissions.lifted.clone().filter(|lifted| lifted.place.file == file);
    let listed = settings.get("permissions").filter(|_| permissions.lifted.is_none());
    let listed = listed.map(|node| hop(file, node.line, "sets the host's permissions"));
    let Some(at) = lifted.clone().or(hooks.first().map(|hook| hook.at.clone())).or(listed) else { return };

    let mut executor = Executor { gate_fix: fixes::SETTINGS, ..permissions.executor(agent, at, Confidence::High) };
    if lifted.is_none() && !matches!(executor.gate, Gate::Sound(_)) {
        executor.gate = Gate::Elsewhere;
    }
    let number = model.executors.len();
    model.conduct.extend(hooks::silence(&hooks, number));
    let sayso = hooks.iter().find(|hook| hook.is_sayso());
    model.conduct.extend(sayso.into_iter().flat_map(|hook| supervised::answers(&hook.at).skip(1)));
    if let Some(trigger) = hooks::keeps_going(tree, file, &settings).filter(|_| lifted.is_some()) {
        let notice = sayso.map_or(Support::Missing, |hook| Support::Present(hook.at.clone()));
        model.runs.push(Run { notice, ..super::run(trigger, number, Confidence::Medium) });
    }
    model.executors.push(executor);
}
