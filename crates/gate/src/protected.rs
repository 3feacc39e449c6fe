//! Paths inside the workspace that a `never` rule names. Changing one is an effect, so the checkpoint refuses it.

use std::path::Path;

use consent::{Capability, Dimension, Effect, Never, Scope, Target};
use effects::Report;

use crate::Policy;

impl Policy {
    /// Adds to `report` the first of its changes inside `workspace` that a rule forbids.
    pub fn protect(&self, report: &mut Report, workspace: Option<&Path>) {
        let Some(workspace) = workspace.filter(|_| !report.changed.is_empty()) else { return };
        let rules: Vec<_> = self.never.iter().filter_map(|rule| within(rule, workspace)).collect();
        let mut changes = report.changed.iter().map(|(capability, path)| change(*capability, path));
        report.effects.extend(changes.find(|effect| rules.iter().any(|rule| rule.matches(effect))));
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
