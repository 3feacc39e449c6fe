//! The closed list of one-way things that an action can do, and all that is known of each.

use serde::{Deserialize, Serialize};

use crate::Dimension;

/// How hard it is to reverse.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Easy,
    Hard,
    Final,
}

/// How it leaves a run, which says at which door it is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The proxy cannot see it, so the hook counts it.
    Local,
    /// The proxy sees it exactly.
    Network,
    /// The proxy sees it exactly on GitHub. On another forge it is like [`Route::Request`].
    Forge,
    /// One request, which the proxy may take for a plain write.
    Request,
    /// The same, for something that takes many requests to do once.
    Requests,
}

/// What a grant can reach.
#[derive(PartialEq)]
enum Grantable {
    Never,
    Any,
    /// It acts on something that exists, so a grant can be limited to what its job created.
    AnyOrOwn,
}

struct Row {
    name: &'static str,
    dimensions: &'static [Dimension],
    grantable: Grantable,
    severity: Severity,
    route: Route,
    phrase: &'static str,
    preposition: &'static str,
    /// Singular and plural, or neither.
    nouns: &'static [&'static str],
}

macro_rules! capabilities {
    ($($variant:ident = $name:literal, [$($dimension:ident),*], $grantable:ident, $severity:ident, $route:ident,
        $phrase:literal, $preposition:literal $(, $one:literal / $many:literal)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Capability {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Capability {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            fn row(self) -> &'static Row {
                match self {
                    $(Self::$variant => &Row {
                        name: $name,
                        dimensions: &[$(Dimension::$dimension),*],
                        grantable: Grantable::$grantable,
                        severity: Severity::$severity,
                        route: Route::$route,
                        phrase: $phrase,
                        preposition: $preposition,
                        nouns: &[$($one, $many)?],
                    },)*
                }
            }
        }
    };
}

capabilities! {
    FsWrite = "fs.write", [Path], Any, Easy, Local,
        "write files outside the workspace", "of", "path written" / "paths written";
    FsDelete = "fs.delete", [Path], Any, Hard, Local,
        "delete files outside the workspace", "of", "path deleted" / "paths deleted";
    GitPush = "git.push", [Repo, Branch], Any, Easy, Network,
        "push", "to", "push" / "pushes";
    GitRewrite = "git.rewrite", [Repo, Branch], AnyOrOwn, Hard, Network,
        "push, force-push and delete branches", "on", "ref rewritten" / "refs rewritten";
    IssueCreate = "issue.create", [Repo], Any, Easy, Forge,
        "open issues", "on", "issue opened" / "issues opened";
    IssueEdit = "issue.edit", [Repo], AnyOrOwn, Easy, Forge,
        "edit issues", "on";
    IssueComment = "issue.comment", [Repo], AnyOrOwn, Easy, Forge,
        "comment on issues", "on", "issue comment" / "issue comments";
    IssueClose = "issue.close", [Repo], AnyOrOwn, Easy, Forge,
        "close issues", "on", "issue closed" / "issues closed";
    PullCreate = "pull.create", [Repo, Base, Author], Any, Easy, Forge,
        "open pull requests", "on", "pull request opened" / "pull requests opened";
    PullEdit = "pull.edit", [Repo, Base, Author], AnyOrOwn, Easy, Forge,
        "edit pull requests", "on";
    PullComment = "pull.comment", [Repo, Base, Author], AnyOrOwn, Easy, Forge,
        "comment on pull requests", "on", "pull request comment" / "pull request comments";
    PullReview = "pull.review", [Repo, Base, Author], AnyOrOwn, Easy, Forge,
        "review pull requests", "on", "review" / "reviews";
    PullMerge = "pull.merge", [Repo, Base, Author], AnyOrOwn, Hard, Forge,
        "merge pull requests", "on", "pull request merged" / "pull requests merged";
    PullClose = "pull.close", [Repo, Base, Author], AnyOrOwn, Easy, Forge,
        "close pull requests", "on", "pull request closed" / "pull requests closed";
    ChecksRerun = "checks.rerun", [Repo], Any, Easy, Forge,
        "rerun checks", "on";
    ChecksBypass = "checks.bypass", [Repo], AnyOrOwn, Hard, Forge,
        "merge past failing checks", "on";
    WorkflowRun = "workflow.run", [Repo], Any, Hard, Forge,
        "start workflows", "on";
    RepoAdmin = "repo.admin", [Repo], Any, Final, Forge,
        "change settings and secrets of, or delete, a repository", "on";
    ReleasePublish = "release.publish", [Name], Any, Final, Requests,
        "publish or withdraw releases", "of", "release" / "releases";
    Deploy = "deploy", [Name], Any, Hard, Requests,
        "deploy", "of", "deployment" / "deployments";
    InfraDestroy = "infra.destroy", [Name], Any, Final, Requests,
        "destroy infrastructure", "of";
    AccessChange = "access.change", [Name], Any, Final, Request,
        "change who has access", "on";
    DbWrite = "db.write", [Host], Any, Hard, Local,
        "write to databases", "on";
    DbMigrate = "db.migrate", [Host], Any, Hard, Local,
        "migrate databases", "on";
    DbDestroy = "db.destroy", [Host], Any, Final, Local,
        "drop or delete data in databases", "on";
    FlagChange = "flag.change", [Name], Any, Hard, Request,
        "change feature flags", "on";
    MessageSend = "message.send", [Name], Any, Final, Request,
        "send messages", "to", "message sent" / "messages sent";
    PaymentSend = "payment.send", [Name], Any, Final, Request,
        "send payments", "to", "payment sent" / "payments sent";
    NetWrite = "net.write", [Host], Any, Final, Network,
        "upload and send changes", "to";
    NetRead = "net.read", [Host], Any, Final, Network,
        "read without limit, which can carry data out", "from";
    NetConnect = "net.connect", [Host], Any, Final, Network,
        "do anything at all over connections that sayso cannot read", "to";
    RemoteExec = "remote.exec", [Host], Any, Final, Local,
        "run commands on other machines", "on";
    SecretRead = "secret.read", [Path, Name], Any, Final, Local,
        "read credentials", "of";
    ScheduleChange = "schedule.change", [], Any, Hard, Local,
        "change crontabs and timers", "on";
    SystemChange = "system.change", [Name], Any, Hard, Local,
        "use sudo and change system packages and services", "on";
    ToolCall = "tool.call", [Tool], Any, Final, Local,
        "call tools of unknown stakes", "of", "tool call" / "tool calls";
    GitDiscard = "git.discard", [], Never, Final, Local,
        "throw away uncommitted or unpushed work", "on";
    Opaque = "opaque", [], Never, Final, Local,
        "run something that its text does not show", "on";
    ConsentChange = "consent.change", [], Never, Final, Local,
        "change what agents may do", "on";
}

impl Capability {
    /// The names that a [`Self::SystemChange`] can have.
    pub const SYSTEM_PARTS: [&str; 9] =
        ["sudo", "packages", "services", "processes", "power", "users", "disks", "network", "settings"];

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|capability| capability.name() == name)
    }

    pub fn is_grantable(self) -> bool {
        self.row().grantable != Grantable::Never
    }

    /// Those that a grant can hold.
    pub fn grantable() -> impl Iterator<Item = Self> {
        Self::ALL.iter().copied().filter(|capability| capability.is_grantable())
    }

    /// Whether it acts on something that a job may have created.
    pub fn has_creator(self) -> bool {
        self.row().grantable == Grantable::AnyOrOwn
    }

    pub fn is_push(self) -> bool {
        matches!(self, Self::GitPush | Self::GitRewrite)
    }

    /// The parts of a target by which a grant of this capability is narrowed.
    pub fn dimensions(self) -> &'static [Dimension] {
        self.row().dimensions
    }

    pub fn severity(self) -> Severity {
        self.row().severity
    }

    pub fn route(self) -> Route {
        self.row().route
    }

    /// Completes "the agent may …".
    pub fn phrase(self) -> &'static str {
        self.row().phrase
    }

    /// Stands between its name and a target.
    pub(crate) fn preposition(self) -> &'static str {
        self.row().preposition
    }

    /// Such as `6 pull requests opened`.
    pub fn tally(self, count: u64) -> String {
        match self.row().nouns.get(usize::from(count != 1)) {
            Some(noun) => format!("{count} {noun}"),
            None => format!("{count} × {self}"),
        }
    }
}

impl std::fmt::Display for Capability {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.name())
    }
}
