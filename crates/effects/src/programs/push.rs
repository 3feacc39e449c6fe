//! Which refs a push changes, in which repository.

use consent::{Capability, Quantity, Target};

use super::Call;
use crate::findings::ONCE;
use crate::shell::Walk;
use crate::text::{UNKNOWN, has_hole, known};
use crate::{Repository, repo_of_url};

impl Walk<'_> {
    pub(super) fn git_push(&mut self, call: &Call<'_>) {
        let (args, repository) = (&call.args, self.repository().unwrap_or_default());
        let mut operands = call.operands().into_iter();
        let branch = repository.branch.as_deref();
        let of_branch = |key: &str| repository.setting(&format!("branch.{}.{key}", branch?));
        let remote = operands.next().or(args.value("--repo")).or(of_branch("pushremote"));
        let remote = remote.or(repository.setting("remote.pushdefault")).or(of_branch("remote")).unwrap_or("origin");
        if remote == "." {
            return;
        }
        let url = repository.remote(remote).map_or(remote, |remote| &remote.url);
        let repo = repo_of_url(url).filter(|_| !has_hole(url));
        // git accepts any unambiguous start of a long option.
        let given = |option: &str, least: usize| {
            let mut names = args.raw.iter().filter_map(|word| word.split('=').next());
            names.any(|name| name.len() >= least && option.starts_with(name))
        };
        let mirrors = given("--mirror", 3) || repository.setting(&format!("remote.{remote}.mirror")) == Some("true");
        let forced = mirrors
            || args.has("-f -d")
            || given("--force-with-lease", 5)
            || given("--delete", 4)
            || given("--prune", 5);
        let mut specs: Vec<String> = operands.map(str::to_owned).collect();
        if specs.first().is_some_and(|first| first == "tag") {
            specs = specs.iter().skip(1).map(|tag| format!("refs/tags/{tag}")).collect();
        }
        specs.extend(given("--tags", 4).then(|| "refs/tags/*".to_owned()));
        specs.extend((mirrors || given("--all", 4) || given("--branches", 4)).then(|| ":".to_owned()));
        if specs.is_empty() {
            specs = default_specs(&repository, remote);
        }
        for spec in specs {
            if !self.spend(16_384) {
                return;
            }
            let (from, to) =
                spec.trim_start_matches('+').split_once(':').unwrap_or((&spec, spec.trim_start_matches('+')));
            let rewrites = forced || spec.starts_with('+') || from.is_empty() && !to.is_empty();
            let name = match to {
                "HEAD" | "@" => repository.branch.clone(),
                _ if to.contains('*') && to != "refs/tags/*" => None,
                _ if self.is_tag(&repository, to) => Some(format!("refs/tags/{to}")),
                _ => known(to.strip_prefix("refs/heads/").or(to.strip_prefix("heads/")).unwrap_or(to)),
            };
            self.found.add_many(
                if rewrites { Capability::GitRewrite } else { Capability::GitPush },
                Target { repo: repo.clone(), branch: name, ..Target::default() },
                if to.is_empty() || to.contains('*') { Quantity::Unbounded } else { ONCE },
            );
        }
    }

    fn is_tag(&self, repository: &Repository, name: &str) -> bool {
        repository.setting(&format!("tag.{name}.made")).is_some()
            || repository.has_ref(self.found.world, &format!("refs/tags/{name}"))
    }

    /// jj moves a bookmark wherever it now points, and its text does not say whether that rewrites it.
    pub(super) fn jj_push(&mut self, call: &Call<'_>) {
        let (args, repository) = (&call.args, self.repository().unwrap_or_default());
        let repo =
            repository.remote(args.value("--remote").unwrap_or("origin")).and_then(|remote| repo_of_url(&remote.url));
        let named = args.values("-b --bookmark --branch");
        let mut branches: Vec<_> =
            named.iter().map(|name| known(name).filter(|name| !name.contains([':', '*']))).collect();
        if branches.is_empty() || args.has("-c --change -r --revisions --all --tracked --named") {
            branches.push(None);
        }
        for branch in branches {
            let deleted = format!("bookmark.{}.deleted", branch.as_deref().unwrap_or("*"));
            let deletes =
                args.has("--deleted") || repository.config.iter().any(|(key, _)| crate::text::fits(&deleted, key));
            let capability = if deletes { Capability::GitRewrite } else { Capability::GitPush };
            self.found.add(capability, Target { repo: repo.clone(), branch, ..Target::default() });
        }
    }
}

/// What a push that names no ref sends.
fn default_specs(repository: &Repository, remote: &str) -> Vec<String> {
    let key = format!("remote.{remote}.push");
    let configured: Vec<String> =
        repository.config.iter().filter(|(name, _)| *name == key).map(|(_, spec)| spec.clone()).collect();
    let upstream = repository.branch.as_deref().and_then(|branch| repository.upstream(branch));
    match (repository.setting("push.default"), upstream) {
        _ if !configured.is_empty() => configured,
        (Some("matching"), _) => vec![":".into()],
        (Some("upstream" | "tracking"), Some((_, branch))) => vec![format!("HEAD:{branch}")],
        (Some("upstream" | "tracking"), None) => vec![UNKNOWN.into()],
        _ => vec!["HEAD".into()],
    }
}
