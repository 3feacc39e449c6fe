//! What part of a model's reply a value holds, and what reading from it gives.

use crate::link::Keys;
use crate::words;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in crate::agents) enum Part {
    /// The reply as the provider wrapped it, or any piece of that.
    Reply,
    /// What the model wrote.
    Text,
    /// A sentence or a command line of the project's own with some of that in it.
    Spliced,
    /// Whether the tool has one name or another.
    NameTest,
    /// Its text once parsed, or a tool call's arguments.
    Data,
    /// A tool call.
    Call,
    /// The name of the tool that it calls.
    Name,
    /// Something that was looked up by that name.
    Tool,
    /// Something that was looked up by a field of its data.
    Picked,
}

impl Part {
    /// What a field of it holds, if the model has a say in that.
    pub(in crate::agents) fn field(self, key: &str) -> Option<Self> {
        match self {
            Self::Reply | Self::Call if words::CALL_FIELDS.is(key) => Some(Self::Call),
            Self::Reply | Self::Call if words::NAME_FIELDS.is(key) => Some(Self::Name),
            Self::Reply | Self::Call if words::DATA_FIELDS.is(key) => Some(Self::Data),
            Self::Reply | Self::Call if words::ENVELOPE_FIELDS.is(key) => None,
            Self::Reply if words::CHOICE_FIELDS.is(key) => Some(Self::Data),
            Self::Reply if words::TEXT_FIELDS.is(key) => Some(Self::Text),
            Self::Reply | Self::Call => Some(self),
            _ if key == "length" => None,
            Self::Text | Self::Name | Self::Spliced | Self::NameTest => None,
            Self::Tool | Self::Picked if words::RISK_FLAG.within(key) || words::DESCRIBES_A_TOOL.within(key) => None,
            Self::Data | Self::Tool | Self::Picked => Some(self),
        }
    }

    /// What taking it apart as text gives.
    pub(super) fn parsed(self) -> Self {
        if matches!(self, Self::Reply | Self::Text) { Self::Data } else { self }
    }

    pub(super) fn is_a_tool(self) -> bool {
        matches!(self, Self::Tool | Self::Picked)
    }
}

/// A part of the reply, and where it lies inside the value at hand. A list is marked as its elements are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Mark<'p> {
    pub(super) part: Part,
    pub(super) keys: Keys<'p>,
}

impl<'p> Mark<'p> {
    pub(super) fn whole(part: Part) -> Self {
        Self { part, keys: Keys::NONE }
    }

    /// The part, if the value is nothing but that.
    pub(super) fn bare(self) -> Option<Part> {
        (self.keys == Keys::NONE).then_some(self.part)
    }

    pub(super) fn under(self, key: &'p str) -> Option<Self> {
        let deepest = if self.part >= Part::Call { 3 } else { 2 };
        self.keys
            .under(key)
            .filter(|keys| keys.depth() <= deepest && !matches!(self.part, Part::Spliced | Part::NameTest))
            .map(|keys| Self { keys, ..self })
    }

    pub(super) fn read(self, key: &str) -> Option<Self> {
        match self.bare() {
            Some(part) => part.field(key).map(Self::whole),
            None => self.keys.read(key).map(|keys| Self { keys, ..self }),
        }
    }
}
