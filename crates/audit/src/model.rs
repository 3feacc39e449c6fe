//! The agent model: what source code and launch configuration are both read into, and all that rules know.

use std::ops::Range;

use serde::Serialize;

use crate::rule::Rule;

#[derive(Default)]
pub(crate) struct Model {
    pub(crate) executors: Vec<Executor>,
    pub(crate) runs: Vec<Run>,
    pub(crate) conduct: Vec<Conduct>,
    pub(crate) unknowns: Vec<Unknown>,
    /// The model calls, and the roots and executors that are not kept above.
    pub(crate) inventory: Vec<Listed>,
    /// Entry points of every kind that reach an executor.
    pub(crate) entry_points: usize,
    pub(crate) unresolved_calls: usize,
    /// The budget of steps ran out before every path had been followed.
    pub(crate) is_partial: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    /// Relative to the audited folder, with `/` between names.
    pub(crate) file: String,
    pub(crate) line: u32,
    /// Bytes of the file's decoded text.
    pub(crate) range: Range<usize>,
    /// The first line of each enclosing statement and function, where a suppression may also stand.
    pub(crate) enclosing_lines: Vec<u32>,
    /// The names of the enclosing functions and classes, which outlive moved lines.
    pub(crate) symbol: String,
}

/// A place, and what happens there as a phrase with no subject, such as "runs the agent".
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Hop {
    pub(crate) place: Place,
    pub(crate) note: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Confidence {
    /// Recognised by names alone.
    Low,
    /// Recognised by shape, or linked in part by names.
    Medium,
    High,
}

/// What a tool's body does, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stakes {
    Read,
    /// Writes only to the agent's own memory.
    Memory,
    /// Leaves something for a person to review.
    Draft,
    Reversible,
    /// A registry that could not be resolved, which is assumed to act.
    Unresolved,
    /// Defined on another server, and assumed to act.
    Remote,
    OneWay,
}

#[derive(Clone, Debug)]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) stakes: Stakes,
    /// Where it is defined, unless it is built into the host.
    pub(crate) defined: Option<Place>,
    /// The call that makes it one-way.
    pub(crate) acts: Option<Hop>,
}

/// Where a model's tool calls get run.
#[derive(Clone)]
pub(crate) struct Executor {
    /// Where tools are dispatched or handed over.
    pub(crate) at: Hop,
    /// The calls around `at`, outermost first, with `at` among them.
    pub(crate) path: Vec<Hop>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) gate: Gate,
    /// What limits it whoever starts it.
    pub(crate) boundary: Support,
    /// Whether anything other than an unprompted entry point may start it.
    pub(crate) attended: bool,
    /// Where a user is seen to start it.
    pub(crate) started_by: Option<Place>,
    pub(crate) confidence: Confidence,
    /// A gate written for its framework, ready to paste. The first paragraph is prose and the rest is code.
    pub(crate) gate_fix: &'static str,
}

impl Executor {
    pub(crate) fn stakes(&self) -> Stakes {
        self.tools.iter().map(|tool| tool.stakes).max().unwrap_or(Stakes::Read)
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Gate {
    Absent,
    /// The question does not arise here: the executor's body is elsewhere, or another finding covers it.
    Elsewhere,
    /// Something is configured that could not be read.
    Unknown(Hop),
    Faulty(Fault, Hop),
    Sound(Hop),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    SecondPath,
    /// Several routes that all consult one policy.
    SeveralPaths,
    FailsOpen,
    TrustsHints,
    OffPath,
    Blind,
}

/// One half of standing consent: a boundary or a notice.
#[derive(Clone, Debug, Default)]
pub(crate) enum Support {
    #[default]
    Missing,
    Weak(Hop),
    Present(Hop),
}

impl Support {
    pub(crate) fn strength(&self) -> u8 {
        match self {
            Self::Missing => 0,
            Self::Weak(_) => 1,
            Self::Present(_) => 2,
        }
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if other.strength() > self.strength() { other } else { self }
    }
}

/// An unprompted entry point that reaches an executor.
pub(crate) struct Run {
    pub(crate) trigger: Hop,
    /// An index into `Model::executors`.
    pub(crate) executor: usize,
    /// From the trigger up to the executor's own path, with neither included.
    pub(crate) path: Vec<Hop>,
    /// The stakes and the boundary that the executor has under this path's own constants, if it has any.
    pub(crate) as_called: Option<(Stakes, Support)>,
    /// What the path adds to the executor's own boundary.
    pub(crate) boundary: Support,
    pub(crate) notice: Support,
    pub(crate) in_workflow: bool,
    pub(crate) confidence: Confidence,
    /// A boundary and a notice written for where the trigger stands, in the form of `Executor::gate_fix`.
    pub(crate) consent_fix: &'static str,
}

#[derive(Clone, PartialEq)]
pub(crate) struct Listed {
    pub(crate) kind: &'static str,
    pub(crate) class: &'static str,
    pub(crate) at: Hop,
}

impl Listed {
    pub(crate) fn new(kind: &'static str, class: &'static str, at: Hop) -> Self {
        Self { kind, class, at }
    }
}

/// A place where a rule may apply, and the audit could not tell.
pub(crate) struct Unknown {
    pub(crate) rule: Rule,
    /// Its note says what was lost.
    pub(crate) at: Hop,
    pub(crate) path: Vec<Hop>,
    pub(crate) lost: Lost,
}

/// What could not be followed, which decides how an unknown is settled.
pub(crate) enum Lost {
    /// What comes of a model call. Its function has no name at the top of a file.
    Reply { file: String, function: String },
    /// The use of an agent library that is imported.
    Library,
    /// The way from a schedule to an agent, which this function seems to run.
    Run { function: String },
    /// When a library calls this function.
    Root { function: String },
    /// What a program does with the model that it is given.
    Program,
}

/// One thing seen about how a gate behaves.
pub(crate) struct Conduct {
    pub(crate) aspect: Aspect,
    pub(crate) outcome: Outcome,
    pub(crate) at: Hop,
    pub(crate) path: Vec<Hop>,
    /// The executor that the gate guards, where that is known.
    pub(crate) executor: Option<usize>,
    pub(crate) confidence: Confidence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Aspect {
    /// Does its treatment fit the stakes?
    Treatment,
    /// Is the person shown the arguments?
    Payload,
    /// On silence, deny or permit?
    Silence,
    /// Who can mint the yes?
    Mint,
    /// Which verbs require it?
    Verbs,
    /// Where does the question land?
    Landing,
}

/// From worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Outcome {
    Fail,
    Warn,
    Unknown,
    Pass,
}
