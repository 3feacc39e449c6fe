//! The closed list of one-way things that an action can do.

use serde::{Deserialize, Serialize};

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
}
