//! Which changes to a repository's configuration a run may leave behind: those of everyday work, which start no program.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

type Entry = (String, String);

pub(super) struct Cleaned {
    pub(super) bytes: Vec<u8>,
    /// The keys whose changes were taken back.
    pub(super) keys: Vec<String>,
}

/// `None` if every change is harmless. Otherwise the old file with the harmless changes made again.
/// `is_inside` says whether a work tree, as the file names it, is among the places that are checked.
pub(super) fn clean(old: &[u8], new: &[u8], is_inside: impl Fn(&str) -> bool) -> Result<Option<Cleaned>> {
    // An address in it may hold a token.
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let (old_file, new_file) = (folder.path().join("old"), folder.path().join("new"));
    std::fs::write(&old_file, old)?;
    std::fs::write(&new_file, new)?;
    let (before, after) = (entries(&old_file)?, entries(&new_file)?);

    let values = |entries: &[Entry], key: &str| -> Vec<String> {
        entries.iter().filter(|(name, _)| name == key).map(|(_, value)| value.clone()).collect()
    };
    let mut changed: Vec<&String> = before.iter().chain(&after).map(|(key, _)| key).collect();
    changed.sort();
    changed.dedup();
    ensure!(changed.len() <= 10_000, "it has too many settings");
    changed.retain(|key| values(&before, key) != values(&after, key));
    let (harmless, harmful): (Vec<_>, Vec<_>) = changed.into_iter().partition(|key| {
        let is_new = values(&before, key).is_empty();
        match shape(key).as_str() {
            "core.worktree" => is_new && values(&after, key).iter().all(|tree| is_inside(tree)),
            // A changed address would send the owner's next push elsewhere.
            "remote.*.url" | "submodule.*.url" => is_new && values(&after, key).iter().all(|url| is_plain_url(url)),
            "branch.*.remote" | "branch.*.pushremote" => values(&after, key).iter().all(|remote| is_plain_url(remote)),
            other => HARMLESS.split_whitespace().any(|known| known == other),
        }
    });
    if harmful.is_empty() {
        return Ok(None);
    }
    for key in harmless.into_iter().take(500) {
        let _ = git_config(&old_file, &["--unset-all", "--", key]);
        values(&after, key)
            .iter()
            .try_for_each(|value| git_config(&old_file, &["--add", "--", key, value]).map(drop))?;
    }
    Ok(Some(Cleaned { bytes: std::fs::read(old_file)?, keys: harmful.into_iter().cloned().collect() }))
}

const HARMLESS: &str = "branch.*.merge branch.*.rebase branch.*.description branch.*.gh-merge-base \
    branch.*.vscode-merge-base remote.*.fetch remote.*.tagopt remote.*.gh-resolved remote.*.promisor \
    remote.*.partialclonefilter submodule.*.active submodule.active core.repositoryformatversion core.filemode \
    core.bare core.logallrefupdates core.ignorecase core.symlinks core.precomposeunicode core.autocrlf core.eol \
    core.sparsecheckout core.sparsecheckoutcone index.sparse extensions.objectformat extensions.refstorage \
    extensions.worktreeconfig extensions.relativeworktrees user.name user.email pull.rebase pull.ff \
    push.autosetupremote init.defaultbranch gc.auto lfs.repositoryformatversion lfs.*.access lfs.*.locksverify";

/// `branch.fix/1.2.remote` has the shape `branch.*.remote`.
fn shape(key: &str) -> String {
    match key.split_once('.').and_then(|(section, rest)| Some((section, rest.rsplit_once('.')?.1))) {
        Some((section, name)) => format!("{section}.*.{name}"),
        None => key.to_owned(),
    }
}

/// Any other scheme, and `name::`, starts a helper program.
fn is_plain_url(url: &str) -> bool {
    let scheme = url.split_once("://").map(|(scheme, _)| scheme);
    !url.starts_with('-')
        && !url.contains("::")
        && matches!(scheme, None | Some("https" | "http" | "ssh" | "git" | "file"))
}

fn entries(file: &Path) -> Result<Vec<Entry>> {
    let listed = git_config(file, &["--no-includes", "--null", "--list"])?;
    let pairs = listed.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")));
    Ok(pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect())
}

fn git_config(file: &Path, arguments: &[&str]) -> Result<String> {
    let mut git = Command::new("git");
    git.args(["config", "--file"])
        .arg(file)
        .args(arguments)
        .current_dir("/")
        .env_remove("GIT_DIR")
        .stdin(Stdio::null());
    let output = git.output()?;
    ensure!(output.status.success(), "git cannot read it");
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::clean;

    const OLD: &str = "# mine\n[core]\n\teditor = vi\n[remote \"origin\"]\n\turl = https://example.com/a\n";

    fn taken_back(added: &str) -> Vec<String> {
        let cleaned = clean(OLD.as_bytes(), format!("{OLD}{added}").as_bytes(), |_| false).unwrap();
        cleaned.map(|cleaned| cleaned.keys).unwrap_or_default()
    }

    #[test]
    fn everyday_changes_stay() {
        assert!(
            taken_back(
                "[branch \"a.b\"]\nremote = origin\nmerge = refs/heads/a.b\n[remote \"fork\"]\nurl = git@h.example:a\n"
            )
            .is_empty()
        );
    }

    #[test]
    fn whatever_could_start_a_program_is_taken_back() {
        assert_eq!(taken_back("[CORE]\r\nFsMonitor = x\r\n"), ["core.fsmonitor"]);
        assert_eq!(taken_back("[include]\npath = ../more\n"), ["include.path"]);
        assert_eq!(taken_back("[remote \"x\"]\nurl = ext::x\n"), ["remote.x.url"]);
        assert_eq!(taken_back("[remote \"origin\"]\nurl = https://example.com/b\n"), ["remote.origin.url"]);
    }

    #[test]
    fn harmless_changes_survive_a_cleaning() {
        let new = format!("{OLD}[core]\npager = x\n[user]\nname = -A B\n");
        let cleaned = clean(OLD.as_bytes(), new.as_bytes(), |_| false).unwrap().unwrap();
        assert_eq!(String::from_utf8(cleaned.bytes).unwrap(), format!("{OLD}[user]\n\tname = -A B\n"));
    }
}
