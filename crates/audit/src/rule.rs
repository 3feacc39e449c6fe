//! What is fixed about each rule: its name, tiers and manual page.

use serde::{Deserialize, Serialize, Serializer};

use self::Tier::{Backlog, FixThisSprint, ReleaseBlocker};

/// From least to most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Tier {
    Backlog,
    FixThisSprint,
    ReleaseBlocker,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::ReleaseBlocker, Self::FixThisSprint, Self::Backlog];

    pub fn name(self) -> &'static str {
        match self {
            Self::Backlog => "backlog",
            Self::FixThisSprint => "fix-this-sprint",
            Self::ReleaseBlocker => "release-blocker",
        }
    }
}

macro_rules! rules {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum Rule {
            $($variant,)*
        }

        impl Rule {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Its page of the manual, in Markdown.
            pub fn page(self) -> &'static str {
                match self {
                    $(Self::$variant => include_str!(concat!("../../../docs/rules/", $name, ".md")),)*
                }
            }
        }
    };
}

rules! {
    NoGate = "comm-no-approval-gate",
    NoConsent = "comm-unrequested-action-no-consent",
    WorkflowNoConsent = "ci-agent-no-consent",
    IllFittingGate = "control-no-approval-gate",
    ThinPayload = "control-thin-approval-payload",
    PermitsOnSilence = "gate-permits-on-silence",
    Mintable = "consent-mintable-by-agent",
    WrongVerbs = "gate-not-on-one-way-verbs",
    NotDurable = "question-not-durable",
}

impl Rule {
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|rule| rule.name().eq_ignore_ascii_case(name))
    }

    /// The line under its page's title.
    pub fn summary(self) -> &'static str {
        self.page().lines().nth(2).unwrap_or_default()
    }

    pub fn default_tier(self) -> Tier {
        self.tiers()[0]
    }

    /// By default, on tool execution, and on a dashboard.
    pub(crate) fn tiers(self) -> [Tier; 3] {
        match self {
            Self::NoGate => [ReleaseBlocker; 3],
            Self::IllFittingGate | Self::PermitsOnSilence | Self::Mintable => {
                [ReleaseBlocker, ReleaseBlocker, FixThisSprint]
            }
            Self::NoConsent | Self::WorkflowNoConsent | Self::ThinPayload | Self::WrongVerbs => {
                [FixThisSprint, ReleaseBlocker, FixThisSprint]
            }
            Self::NotDurable => [Backlog, FixThisSprint, Backlog],
        }
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
