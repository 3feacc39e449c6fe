//! Paths inside the workspace that a `never` rule names. Changing one is an effect, so the checkpoint refuses it.

use std::path::Path;

use consent::{Capability, Dimension, Effect, Never, Scope, Target};
use effects::{Classifier, Report, World};
use serde_json::Value;

use crate::Policy;

impl Policy {
    /// Adds to `report` the first of its changes inside `workspace` that a rule forbids.
    pub fn protect(&self, report: &mut Report, workspace: Option<&Path>) {
        let Some(workspace) = workspace.filter(|_| !report.changed.is_empty()) else { return };
        let rules: Vec<_> = self.never.iter().filter_map(|rule| within(rule, workspace)).collect();
        let mut changes = report.changed.iter().map(|(capability, path)| change(*capability, path));
        report.effects.extend(changes.find(|effect| rules.iter().any(|rule| rule.matches(effect))));
    }

    /// What an MCP tool would do to a path that a rule forbids, as far as its name and its arguments' names show.
    pub fn forbidden_by_tool(&self, tool: &str, arguments: &Value, world: &dyn World) -> Option<Effect> {
        let rules: Vec<_> = self.never.iter().filter(|rule| rule.scope.contains_key(&Dimension::Path)).collect();
        if rules.is_empty() {
            return None;
        }
        let (classifier, name) = (Classifier::new(world), tool.rsplit("__").next().unwrap_or(tool).to_lowercase());
        let says = |key| catalog::list("file-tools").words(key).any(|verb| name.contains(verb));
        paths_in(arguments, false).into_iter().find_map(|path| {
            let path = crate::path_pattern(path.strip_prefix("file://").unwrap_or(path), world.cwd());
            let path = Path::new(&path);
            let reports = match () {
                () if says("deletes") => vec![classifier.delete(path), classifier.write(path)],
                () if says("reads") && !says("writes") => vec![classifier.read(path)],
                () => vec![classifier.write(path)],
            };
            reports.into_iter().find_map(|mut report| {
                self.protect(&mut report, world.workspace());
                report.effects.into_iter().find(|effect| rules.iter().any(|rule| rule.matches(effect)))
            })
        })
    }
}

fn paths_in(value: &Value, is_path: bool) -> Vec<&str> {
    let names_path =
        |key: &str| catalog::list("file-tools").words("paths").any(|end| key.to_lowercase().ends_with(end));
    match value {
        Value::String(path) if is_path && !path.is_empty() => vec![path],
        Value::Array(items) => items.iter().flat_map(|item| paths_in(item, is_path)).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(key, field)| paths_in(field, names_path(key))).collect(),
        _ => Vec::new(),
    }
}

/// A pattern that takes in the whole workspace, such as `~`, speaks of what is around it.
fn within(rule: &Never, workspace: &Path) -> Option<Never> {
    let whole = change(Capability::FsWrite, workspace);
    let mut rule = rule.clone();
    rule.scope.get_mut(&Dimension::Path)?.retain(|pattern| {
        !Never { scope: Scope::from([(Dimension::Path, vec![pattern.clone()])]), ..Never::default() }.matches(&whole)
    });
    Some(rule)
}

fn change(capability: Capability, path: &Path) -> Effect {
    let path = path.to_string_lossy().into_owned();
    Effect::once(capability, Target { path: Some(path.clone()), ..Target::default() }, path)
}
