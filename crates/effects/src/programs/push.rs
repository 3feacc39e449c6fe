//! Which refs a push changes, in which repository, and where their commits come from.

use catalog::Section;
use consent::{Capability, Quantity, Target};

use super::{Args, Command};
use crate::findings::ONCE;
use crate::shell::Walk;
use crate::text::{UNKNOWN, fits, has_hole, known};
use crate::{Push, Repository, Source, repo_of_url};

/// Pinning one may start git, so the sources of any further refspecs are unknown.
const MOST_SOURCES: usize = 100;
/// Flags that change nothing on the remote, or nothing that the effects do not say.
const SHOWN_BY_EFFECTS: &str = "-u|--set-upstream|-q|--quiet|-v|--verbose|--progress|--no-progress|--porcelain|-f|--force|\
    -d|--delete|--all|--branches|--tags|--atomic";

impl Walk<'_> {
    pub(super) fn git_push(&mut self, call: &Command<'_>) {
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
        self.pin_options(call, SHOWN_BY_EFFECTS);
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
            let from = from.trim_start_matches('+');
            let source = match from {
                _ if given("--delete", 4) || args.has("-d") || from.is_empty() && !to.is_empty() => Source::Nothing,
                "" => Source::Refs(if mirrors { "refs/*" } else { "refs/heads/*" }.into()),
                _ if has_hole(from) => Source::Unknown,
                _ if from.contains('*') => Source::Refs(from.into()),
                _ => Source::Revision(self.before_the_action(&repository, from).into()),
            };
            let remote = repository.remote(remote).map(|remote| remote.name.clone());
            self.note_push(Push { repo: repo.clone(), branch: name.clone(), remote, source, ..Push::default() });
            self.found.add_many(
                if rewrites { Capability::GitRewrite } else { Capability::GitPush },
                Target { repo: repo.clone(), branch: name, ..Target::default() },
                if to.is_empty() || to.contains('*') { Quantity::Unbounded } else { ONCE },
            );
        }
    }

    /// What a revision is called before the action has made its branches and tags.
    fn before_the_action<'r>(&self, repository: &Repository, revision: &'r str) -> &'r str {
        let short = revision.strip_prefix("refs/heads/").or(revision.strip_prefix("refs/tags/")).unwrap_or(revision);
        let is_checked_out = repository.branch.as_deref() == Some(short) && !self.is_tag(repository, short);
        if revision == "@" || is_checked_out || self.new_refs.iter().any(|new| new == short) {
            "HEAD"
        } else {
            revision
        }
    }

    /// Notes what git's subcommand, given with its arguments, does to the source of a later push.
    pub(super) fn note_moved_refs(&mut self, verbs: &Section, words: &[String]) {
        let args = Args::new(words, Some(verbs));
        let has_only = |flags: &str| words.iter().all(|word| !word.starts_with('-') || fits(flags, word));
        self.has_committed |= args.operands(0).first() == Some(&"commit");
        let made = match args.operands(0)[..] {
            ["fetch", ..] if words.iter().any(|word| word.contains(':')) => None,
            [verb, ..] if fits(verbs.setting("steady"), verb) => return,
            ["checkout"] => args.value("-b").filter(|_| has_only("-b|-q")),
            ["branch" | "tag"] if has_only("--show-current|--list|-l|-a|-v|-vv") => return,
            ["switch", name] if args.has("-c") && has_only("-c|-q") => Some(name),
            ["branch", name] if has_only("-q") => Some(name),
            ["tag", name] if has_only("-a|-s|-m|-am") => Some(name),
            _ => None,
        };
        let exists = |walk: &mut Self, name: &str| {
            let (repository, world) = (walk.repository().unwrap_or_default(), walk.found.world);
            ["heads", "tags"].iter().any(|kind| repository.has_ref(world, &format!("refs/{kind}/{name}")))
        };
        match made.filter(|name| !exists(self, name)) {
            Some(name) => self.new_refs.push(name.into()),
            None => self.refs_moved = true,
        }
    }

    /// A push by another program than git, which may send any branch.
    pub(super) fn note_other_push(&mut self, target: &Target) {
        if self.repository().is_some() {
            let (repo, branch) = (target.repo.clone(), target.branch.clone());
            self.note_push(Push { repo, branch, source: Source::Derived("HEAD".into()), ..Push::default() });
        }
    }

    fn note_push(&mut self, mut push: Push) {
        if self.found.elsewhere {
            return;
        }
        let (root, world) = (self.repository().map(|repository| repository.root.clone()), self.found.world);
        let is_own =
            || world.cwd().as_os_str() == &*self.state.cwd || world.repository(world.cwd()).map(|own| own.root) == root;
        push.folder = root.clone().filter(|_| self.state.anchored || !is_own());
        push.source = match push.source {
            Source::Nothing => Source::Nothing,
            _ if root.is_none() => Source::Unknown,
            Source::Revision(name) | Source::Refs(name) if self.refs_moved => Source::Derived(name),
            source => source,
        };
        let may_be_new = matches!(&push.source, Source::Revision(name) if name.starts_with("HEAD") || name.starts_with('@'))
            || matches!(push.source, Source::Refs(_) | Source::Derived(_));
        push.pending = (self.has_committed && may_be_new).then(Default::default);
        let pushes = &mut self.found.report.pushes;
        let push = if pushes.len() < MOST_SOURCES { push } else { Push::default() };
        if !pushes.contains(&push) {
            pushes.push(push);
        }
    }

    fn is_tag(&self, repository: &Repository, name: &str) -> bool {
        repository.setting(&format!("tag.{name}.made")).is_some()
            || repository.has_ref(self.found.world, &format!("refs/tags/{name}"))
    }

    /// jj moves a bookmark wherever it now points, and its text does not say whether that rewrites it.
    pub(super) fn jj_push(&mut self, call: &Command<'_>) {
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
            let target = Target { repo: repo.clone(), branch, ..Target::default() };
            self.note_other_push(&target);
            self.found.add(capability, target);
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
