//! GitHub's CLI, read against the same table of operations as its API.

use consent::{Capability, Pin, Target};

use super::Command;
use crate::github::capability_of;
use crate::shell::Walk;
use crate::text::known;

impl Walk<'_> {
    pub(super) fn gh(&mut self, call: &Command<'_>) {
        let args = &call.args;
        for operation in catalog::operations() {
            let Some(taken) = operation.settings("cli").find_map(|pattern| args.matches(pattern, false)) else {
                continue;
            };
            let capability = capability_of(operation);
            self.pin_body(call);
            let all = args.operands(taken);
            let is_thread = |word: &&str| word.trim_start_matches('#').parse::<u64>().is_ok() || word.contains("://");
            let threads: Vec<&str> = all.iter().copied().filter(is_thread).collect();
            let is_about_repo = args.operands(0).first() == Some(&"repo") && taken == 2;
            let named = all.first().copied().filter(|_| is_about_repo);
            let mut target = Target { repo: self.gh_repo(named.or(args.value("-R --repo"))), ..Target::default() };
            match capability {
                Capability::PullCreate => {
                    let local = self.repository().filter(|local| local.repo() == target.repo).unwrap_or_default();
                    target.base = args.value("-B --base").map_or(local.default_branch.clone(), known);
                    target.branch = args.value("-H --head").map_or(local.branch.clone(), known);
                }
                Capability::PullMerge => self.pin_merge(call, all.first().copied()),
                Capability::PullClose | Capability::IssueClose => self.pin_options(call, "-R*|--repo*"),
                Capability::ReleasePublish => target.name = target.repo.clone(),
                Capability::NetWrite => target = crate::findings::on_host(Some("api.github.com".into())),
                Capability::GitPush => target.branch = args.value("-b --branch --name").and_then(known),
                _ => {}
            }
            let has_threads = matches!(capability.name().split('.').next(), Some("issue" | "pull"));
            if threads.is_empty() || !has_threads {
                self.found.add(capability, target);
                continue;
            }
            for thread in threads {
                let mut target = target.clone();
                let address = thread.split_once("/pull/").or(thread.split_once("/issues/"));
                if let Some((repo, _)) = address {
                    target.repo = known(repo).and_then(|repo| crate::repo_of_url(&repo));
                }
                let number = address.map_or(thread.trim_start_matches('#'), |(_, rest)| rest);
                target.number = number.split(['/', '#', '?']).next().and_then(|number| number.parse().ok());
                self.found.add(capability, target);
            }
        }
    }

    fn pin_merge(&mut self, call: &Command<'_>, named: Option<&str>) {
        self.found.report.merged_branch = named.map_or_else(|| self.repository()?.branch.clone(), known);
        for (flags, method) in [("-m --merge", "merge"), ("-s --squash", "squash"), ("-r --rebase", "rebase")] {
            self.found.report.pins.extend(call.args.has(flags).then(|| (Pin::Method, method.into())));
        }
        self.pin_options(call, "-R*|--repo*|-m|--merge|-s|--squash|-r|--rebase");
    }

    /// The repository that gh acts on: the one named, else the one that it would choose among the remotes.
    pub(super) fn gh_repo(&mut self, named: Option<&str>) -> Option<String> {
        if let Some(named) =
            named.map(str::to_owned).or_else(|| self.variable("GH_REPO").filter(|repo| !repo.is_empty()))
        {
            return self.repo_on(&self.variable("GH_HOST").unwrap_or_else(|| "github.com".into()), &known(&named)?);
        }
        let repository = self.repository()?;
        let chosen = repository
            .remotes
            .iter()
            .find(|remote| repository.setting(&format!("remote.{}.gh-resolved", remote.name)).is_some());
        let remote =
            chosen.or(repository.remote("upstream")).or(repository.remote("github")).or(repository.main_remote())?;
        crate::repo_of_url(&known(&remote.url)?)
    }
}
