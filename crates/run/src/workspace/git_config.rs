//! Which changes to a repository's configuration a run may leave behind: those of everyday work, which start no program.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tempfile::TempDir;

type Entry = (String, String);

/// How one version of a file differs from another.
pub(super) struct Changes {
    /// Sections of remotes that only have another name.
    renamed: Vec<(String, String)>,
    /// Each key, with its old values and its new ones.
    harmless: Vec<(String, Vec<String>, Vec<String>)>,
    pub(super) harmful: Vec<String>,
}

fn values(entries: &[Entry], key: &str) -> Vec<String> {
    entries.iter().filter(|(name, _)| name == key).map(|(_, value)| value.clone()).collect()
}

fn section(key: &str) -> &str {
    key.rsplit_once('.').map_or(key, |(section, _)| section)
}

/// The section and addresses of each remote that `others` know nothing of.
fn remotes_only_in(entries: &[Entry], others: &[Entry]) -> BTreeMap<String, Vec<String>> {
    let keys = entries.iter().map(|(key, _)| key).filter(|key| shape(key) == "remote.*.url");
    let keys = keys.filter(|key| others.iter().all(|(other, _)| section(other) != section(key)));
    keys.map(|key| (section(key).to_owned(), values(entries, key))).collect()
}

impl Changes {
    /// `is_inside` says whether a work tree, as the file names it, is among the places that are checked.
    pub(super) fn between(old: &[u8], new: &[u8], is_inside: impl Fn(&str) -> bool) -> Result<Self> {
        let (mut before, after) = (entries(&private_file(old)?.1)?, entries(&private_file(new)?.1)?);
        ensure!(before.len() + after.len() <= 20_000, "it has too many settings");
        let (mut renamed, mut added) = (Vec::new(), remotes_only_in(&after, &before));
        for (from, addresses) in remotes_only_in(&before, &after) {
            let Some((to, _)) = added.extract_if(.., |_, same| *same == addresses).next() else { continue };
            for (key, _) in before.iter_mut().filter(|(key, _)| section(key) == from) {
                key.replace_range(..from.len(), &to);
            }
            renamed.push((from, to));
        }

        let keys: BTreeSet<_> = before.iter().chain(&after).map(|(key, _)| key).collect();
        let changed = keys.into_iter().map(|key| (key.clone(), values(&before, key), values(&after, key)));
        let (mut harmless, harmful): (Vec<_>, Vec<_>) =
            changed.filter(|(_, old, new)| old != new).partition(|(key, old, new)| match shape(key).as_str() {
                "core.worktree" => old.is_empty() && new.iter().all(|tree| is_inside(tree)),
                // A changed address would send the owner's next push elsewhere.
                "remote.*.url" | "submodule.*.url" => old.is_empty() && new.iter().all(|url| is_plain_url(url)),
                "branch.*.remote" | "branch.*.pushremote" | "remote.pushdefault" => {
                    new.iter().all(|url| is_plain_url(url))
                }
                other => HARMLESS.split_whitespace().any(|known| known == other),
            });
        let harmful: Vec<_> = harmful.into_iter().map(|(key, ..)| key).collect();
        // A remote that keeps its address keeps the rest too.
        harmless
            .retain(|(key, ..)| !(key.starts_with("remote.") && harmful.contains(&format!("{}.url", section(key)))));
        // A second `git init` tries permissions out on this file, and concludes from a link that there are none.
        harmless.retain(|(key, old, _)| key != "core.filemode" || old.is_empty());
        Ok(Self { renamed, harmless, harmful })
    }

    /// Makes the harmless changes. Where the owner has changed the same key meanwhile, theirs stands.
    fn make_in(&self, file: &Path) -> Result<()> {
        for (from, to) in &self.renamed {
            let present = entries(file)?;
            let has = |wanted: &str| present.iter().any(|(key, _)| section(key) == wanted);
            if has(from) && !has(to) {
                change(file, &["--rename-section", "--", from, to])?;
            }
        }
        let present = entries(file)?;
        for (key, _, new) in self.harmless.iter().filter(|(key, old, _)| values(&present, key) == *old).take(500) {
            match new.first() {
                Some(first) => change(file, &["--replace-all", "--", key, first])?,
                None => change(file, &["--unset-all", "--", key])?,
            }
            new.iter().skip(1).try_for_each(|value| change(file, &["--add", "--", key, value]))?;
        }
        Ok(())
    }

    /// `old` with the harmless changes made again.
    pub(super) fn made_in(&self, old: &[u8]) -> Result<Vec<u8>> {
        let (_folder, file) = private_file(old)?;
        self.make_in(&file)?;
        Ok(std::fs::read(file)?)
    }
}

/// An address in it may hold a token.
fn private_file(bytes: &[u8]) -> Result<(TempDir, PathBuf)> {
    let folder = tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o700)).tempdir()?;
    let file = folder.path().join("config");
    std::fs::write(&file, bytes)?;
    Ok((folder, file))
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

fn change(file: &Path, arguments: &[&str]) -> Result<()> {
    git_config(file, arguments).map(drop)
}

fn git_config(file: &Path, arguments: &[&str]) -> Result<String> {
    let output =
        plumbing::git::offline(Path::new("/")).args(["config", "--file"]).arg(file).args(arguments).output()?;
    ensure!(output.status.success(), "git cannot read or change it");
    Ok(String::from_utf8(output.stdout)?)
}

#[cfg(test)]
mod tests {
    use super::Changes;

    const OLD: &str = "# mine\n[core]\n\teditor = vi\n[remote \"origin\"]\n\turl = https://example.com/a\n";

    fn taken_back(added: &str) -> Vec<String> {
        Changes::between(OLD.as_bytes(), format!("{OLD}{added}").as_bytes(), |_| false).unwrap().harmful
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
        let cleaned = Changes::between(OLD.as_bytes(), new.as_bytes(), |_| false).unwrap().made_in(OLD.as_bytes());
        assert_eq!(String::from_utf8(cleaned.unwrap()).unwrap(), format!("{OLD}[user]\n\tname = -A B\n"));
    }
}
