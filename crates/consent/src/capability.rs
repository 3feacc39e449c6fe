//! The closed list of one-way things that an action can do.

use serde::{Deserialize, Serialize};

use crate::Dimension;

macro_rules! capabilities {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Capability {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Capability {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

capabilities! {
    FsWrite = "fs.write",
    FsDelete = "fs.delete",
    GitPush = "git.push",
    GitRewrite = "git.rewrite",
    IssueCreate = "issue.create",
    IssueEdit = "issue.edit",
    IssueComment = "issue.comment",
    IssueClose = "issue.close",
    PullCreate = "pull.create",
    PullEdit = "pull.edit",
    PullComment = "pull.comment",
    PullReview = "pull.review",
    PullMerge = "pull.merge",
    PullClose = "pull.close",
    ChecksRerun = "checks.rerun",
    ChecksBypass = "checks.bypass",
    WorkflowRun = "workflow.run",
    RepoAdmin = "repo.admin",
    ReleasePublish = "release.publish",
    Deploy = "deploy",
    InfraDestroy = "infra.destroy",
    AccessChange = "access.change",
    DbWrite = "db.write",
    DbMigrate = "db.migrate",
    DbDestroy = "db.destroy",
    FlagChange = "flag.change",
    MessageSend = "message.send",
    PaymentSend = "payment.send",
    NetWrite = "net.write",
    NetConnect = "net.connect",
    RemoteExec = "remote.exec",
    SecretRead = "secret.read",
    ScheduleChange = "schedule.change",
    SystemChange = "system.change",
    ToolCall = "tool.call",
    GitDiscard = "git.discard",
    Opaque = "opaque",
    ConsentChange = "consent.change",
}

impl Capability {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|capability| capability.name() == name)
    }

    /// False for the three names that appear as effects but that no grant can hold.
    pub fn is_grantable(self) -> bool {
        !matches!(self, Self::GitDiscard | Self::Opaque | Self::ConsentChange)
    }

    /// The parts of a target by which a grant of this capability is narrowed.
    pub fn dimensions(self) -> &'static [Dimension] {
        use Capability::*;
        use Dimension::*;
        match self {
            FsWrite | FsDelete => &[Path],
            GitPush | GitRewrite => &[Repo, Branch],
            PullCreate | PullEdit | PullComment | PullReview | PullMerge | PullClose => &[Repo, Base, Author],
            IssueCreate | IssueEdit | IssueComment | IssueClose => &[Repo],
            ChecksRerun | ChecksBypass | WorkflowRun | RepoAdmin => &[Repo],
            ReleasePublish | Deploy | InfraDestroy | AccessChange | FlagChange | MessageSend | PaymentSend => &[Name],
            DbWrite | DbMigrate | DbDestroy | NetWrite | NetConnect | RemoteExec => &[Host],
            SecretRead => &[Path, Name],
            ToolCall => &[Tool],
            ScheduleChange | SystemChange | GitDiscard | Opaque | ConsentChange => &[],
        }
    }

    /// Completes "the agent may …".
    pub fn phrase(self) -> &'static str {
        match self {
            Self::FsWrite => "write files outside the workspace",
            Self::FsDelete => "delete files outside the workspace",
            Self::GitPush => "push",
            Self::GitRewrite => "push, force-push and delete branches",
            Self::IssueCreate => "open issues",
            Self::IssueEdit => "edit issues",
            Self::IssueComment => "comment on issues",
            Self::IssueClose => "close issues",
            Self::PullCreate => "open pull requests",
            Self::PullEdit => "edit pull requests",
            Self::PullComment => "comment on pull requests",
            Self::PullReview => "review pull requests",
            Self::PullMerge => "merge pull requests",
            Self::PullClose => "close pull requests",
            Self::ChecksRerun => "rerun checks",
            Self::ChecksBypass => "merge past failing checks",
            Self::WorkflowRun => "start workflows",
            Self::RepoAdmin => "change settings and secrets of, or delete, a repository",
            Self::ReleasePublish => "publish or withdraw releases",
            Self::Deploy => "deploy",
            Self::InfraDestroy => "destroy infrastructure",
            Self::AccessChange => "change who has access",
            Self::DbWrite => "write to databases",
            Self::DbMigrate => "migrate databases",
            Self::DbDestroy => "drop or delete data in databases",
            Self::FlagChange => "change feature flags",
            Self::MessageSend => "send messages",
            Self::PaymentSend => "send payments",
            Self::NetWrite => "upload and send changes",
            Self::NetConnect => "do anything at all over connections that sayso cannot read",
            Self::RemoteExec => "run commands on other machines",
            Self::SecretRead => "read credentials",
            Self::ScheduleChange => "change crontabs and timers",
            Self::SystemChange => "use sudo and change system packages and services",
            Self::ToolCall => "call tools of unknown stakes",
            Self::GitDiscard => "throw away uncommitted or unpushed work",
            Self::Opaque => "run something that its text does not show",
            Self::ConsentChange => "change what agents may do",
        }
    }
}

impl std::fmt::Display for Capability {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.pad(self.name())
    }
}
