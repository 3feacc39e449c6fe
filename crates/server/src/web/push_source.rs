//! Which revision of which repository a held push would send. The owner approves by what is shown, so nothing is guessed.

use std::path::{Path, PathBuf};

use consent::Effect;
use ledger::Action;

/// Commands of git's that move no branch, or only add a commit.
const STEADY: [&str; 10] = ["add", "commit", "diff", "fetch", "log", "mv", "push", "rm", "show", "status"];

pub(super) enum Source<'a> {
    Deletion,
    /// The folder is relative to the action's own.
    Revision(PathBuf, &'a str),
}

fn words(text: &str) -> Vec<&str> {
    let parts = text.split(|c: char| c.is_whitespace() || ";&|()".contains(c));
    parts.map(|word| word.trim_matches(['"', '\''])).filter(|word| !word.is_empty()).collect()
}

/// Where the commands before a push leave it. `None` if they may change the repository or its refs in another way.
fn folder_after(earlier: &str) -> Option<PathBuf> {
    let earlier = words(earlier);
    let (folder, rest) = match &earlier[..] {
        ["cd", folder, rest @ ..] => (*folder, rest),
        all => ("", all),
    };
    let moves = |word: &&str| matches!(*word, "cd" | "pushd" | "-C" | "checkout") || word.starts_with("GIT_DIR=");
    let is_steady = rest.windows(2).all(|pair| pair[0] != "git" || STEADY.contains(&pair[1]));
    (is_steady && !rest.iter().any(moves)).then(|| folder.into())
}

/// `None` when the action's text does not say.
pub(super) fn source<'a>(push: &'a Effect, action: &'a Action) -> Option<Source<'a>> {
    let (earlier, command) = match action.tool == Action::SHELL {
        true => (&action.text[..action.text.rfind(&push.text)?], &push.text),
        false => ("", &action.text),
    };
    let command = words(command);
    let (below, arguments) = match &command[..] {
        ["git", "push", arguments @ ..] => ("", arguments),
        ["git", "-C", folder, "push", arguments @ ..] => (*folder, arguments),
        _ => return None,
    };
    if arguments.iter().any(|word| matches!(*word, "--delete" | "-d" | "-fd" | "-df")) {
        return Some(Source::Deletion);
    }
    let target = push.target.branch.as_deref().filter(|name| !name.contains('*'))?;
    let folder = folder_after(earlier)?.join(below);
    let is_here = action.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).join(&folder) == Path::new(cwd));
    let head = action.commit.as_deref().filter(|_| is_here).unwrap_or("HEAD");

    let operands = arguments.iter().filter(|word| !word.starts_with('-') && !word.contains('>'));
    let specs: Vec<_> = operands.skip(1).map(|spec| spec.trim_start_matches('+')).collect();
    let is_target = |name: &str| {
        name.trim_start_matches("refs/").trim_start_matches("heads/") == target.trim_start_matches("refs/")
            || target.strip_prefix("refs/tags/") == Some(name)
    };
    let named = specs.iter().map(|spec| spec.split_once(':').unwrap_or((spec, spec))).rfind(|(_, to)| is_target(to));
    let sends_head = specs.is_empty() || specs.iter().any(|spec| matches!(*spec, "HEAD" | "@"));
    let revision = match named {
        Some(("", _)) => return Some(Source::Deletion),
        Some(("HEAD" | "@", _)) => head,
        Some((from, _)) => from,
        None if sends_head && (!is_here || action.branch.as_deref() == Some(target)) => head,
        None => return None,
    };
    Some(Source::Revision(folder, revision))
}
