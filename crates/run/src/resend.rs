//! A shell command that makes again a request which the proxy held. It is built only from what the owner was shown.

use std::path::Path;

use consent::{Capability, Effect};
use effects::{Disk, Push, World};
use hook::shell_quote;
use ledger::{Door, Invocation, Question};

/// The headers of a request are not stored, so only those of a known API can be made up again.
const GITHUB: &str = "https://api.github.com/";
const CURL: &str =
    r#"curl --fail-with-body -gsS -H "Authorization: Bearer ${GH_TOKEN:-${GITHUB_TOKEN:-$(gh auth token)}}""#;

/// A shell command stays as it is.
pub(crate) fn as_command(Question { body, .. }: &Question, action: &Invocation) -> Option<Invocation> {
    if action.tool == Invocation::SHELL {
        return Some(action.clone());
    }
    let repository = body.origin.repository.as_deref().filter(|_| body.origin.door == Door::Proxy)?;
    let folder = repository.strip_suffix("/.git").unwrap_or(repository);
    let text = match action.pushes.is_empty() {
        true => call_of_github(action)?,
        false => push(&action.pushes, &body.effects, Path::new(folder))?,
    };
    let (tool, cwd) = (Invocation::SHELL.into(), Some(folder.into()));
    Some(Invocation { tool, text, cwd, altered: action.altered, ..Invocation::default() })
}

fn push(pushes: &[Push], effects: &[Effect], folder: &Path) -> Option<String> {
    // Any other effect comes from a push option.
    let repo = &pushes.first().filter(|_| effects.iter().all(|effect| effect.capability.is_push()))?.repo;
    let remotes = Disk::new(folder).repository(folder)?.remotes;
    let remote = remotes.iter().find(|remote| repo.is_some() && effects::repo_of_url(&remote.url) == *repo)?;
    let refspec = |push: &Push| {
        let rewrites = |effect: &Effect| effect.capability == Capability::GitRewrite && push.is_to(&effect.target);
        let (name, commit) = (push.branch.as_deref()?, push.pin.as_deref().unwrap_or_default());
        let force = if effects.iter().any(rewrites) { "+" } else { "" };
        let heads = if name.starts_with("refs/") { "" } else { "refs/heads/" };
        Some(shell_quote(&format!("{force}{commit}:{heads}{name}")))
    };
    let refspecs = pushes.iter().map(refspec).collect::<Option<Vec<_>>>()?.join(" ");
    Some(format!("git push --no-verify --no-follow-tags -- {} {refspecs}", shell_quote(&remote.name)))
}

fn call_of_github(action: &Invocation) -> Option<String> {
    let (method, url, body) = action.request().filter(|(_, url, _)| url.starts_with(GITHUB))?;
    let [method, url, data] = [method, url, body].map(shell_quote);
    let data =
        if body.is_empty() { String::new() } else { format!(" -H 'Content-Type: application/json' --data-raw {data}") };
    Some(format!("{CURL} -X {method}{data} {url}"))
}
