//! Who, other than the owner, can write the record that a gate takes as a yes?

use program::{Kind, Node};

use super::trial::Outcome as Tried;
use super::{Control, Judged, Seen};
use crate::agents::effects::{Tool, Toolbox};
use crate::agents::syntax::{around, beside, guards, is_statement, routine, says, spelled};
use crate::facts::Effect;
use crate::host_policy::Judgement;
use crate::link::{Env, Value, returned};
use crate::model::{Aspect, Fault, Gate, Outcome, Stakes};
use crate::words;

/// Keys that only a host's own trust prompt should write.
const TRUST_KEYS: [&str; 4] =
    ["hasTrustDialogAccepted", "bypassPermissionsModeAccepted", "trusted_hash", "trust_level"];

impl<'p> Control<'_, 'p> {
    pub(super) fn minting(
        &self,
        gate: &Gate,
        no: &Tried<'p>,
        asking: &Tried<'p>,
        toolbox: &Toolbox<'p>,
    ) -> Vec<Seen<'p>> {
        let is_open = matches!(gate, Gate::Faulty(Fault::FailsOpen, _));
        let tests: Vec<_> =
            asking.questions.iter().flat_map(|it| guards(it.at).into_iter().chain(beside(it.at))).collect();
        let refusals = asking.stopped.iter().filter_map(|it| it.judged);
        let deciding = tests.iter().copied().chain(refusals).flat_map(|it| self.code.origins(it));
        let code = asking.entered.iter().copied().chain(deciding);
        let is_ungated = |tool: &Tool<'p>| {
            if is_open { self.escapes_an_open_gate(asking, tool) } else { self.is_named_by(asking, tool) }
        };
        let minted = code
            .flat_map(|it| it.all(Kind::Call))
            .find_map(|call| self.minted(self.record_read_by(call)?, toolbox, &is_ungated));
        let switch = no.settings.iter().find(|&&it| {
            is_open && tests.iter().any(|test| test.contains(it)) && (words::GATE | words::WAIVES).within(it.name())
        });
        minted
            .into_iter()
            .chain(switch.map(|&it| Seen::new(Aspect::Mint, Outcome::Warn, it, "ships switched off")))
            .collect()
    }

    /// One branch of a dispatch looks for a yes on record, and the next one will not.
    pub(super) fn checked_by_tools(&self, toolbox: &Toolbox<'p>) -> Option<Judged<'p>> {
        let check_in = |tool: &Tool<'p>| {
            let mut tests = tool.bodies.iter().flat_map(|it| it.all(Kind::If)).filter_map(Node::test);
            tests.find_map(|test| {
                let calls = self.code.origins(test).into_iter().flat_map(|it| it.all(Kind::Call));
                let mut records = calls.filter_map(|it| self.record_read_by(it));
                Some((test, records.find(|it| words::SEEKS_CONSENT.within(it.name()))?))
            })
        };
        let (test, record) = toolbox.tools.iter().find_map(check_in)?;
        let hop = self.code.hop(test, "checks one tool, and each other tool must remember to");
        let seen = Vec::from_iter(self.minted(record, toolbox, &|tool| check_in(tool).is_none()));
        Some(Judged { seen, ..Judged::of(Gate::Faulty(Fault::FailsOpen, hop)) })
    }

    /// A tool with which the model itself confirms an action that waits for a yes.
    pub(in crate::agents) fn self_approval(&self, toolbox: &Toolbox<'p>) -> Option<Seen<'p>> {
        let confirms = |tool: &&Tool<'p>| {
            let is_of_a_question =
                words::split(&tool.name).any(|it| matches!(it, "pending" | "Pending" | "action" | "Action"));
            matches!(words::split(&tool.name).next(), Some("approve" | "confirm"))
                && is_of_a_question
                && tool.deed.stakes > Stakes::Read
                && tool.opts_in.is_none()
                && tool.bodies.iter().all(|&it| self.prompt_in(it).is_none())
        };
        let tool = toolbox.tools.iter().find(confirms)?;
        Some(Seen::new(
            Aspect::Mint,
            Outcome::Fail,
            tool.defined?,
            format!("lets the model give the yes, with `{}`", tool.name),
        ))
    }

    fn minted(
        &self,
        record: Node<'p>,
        toolbox: &Toolbox<'p>,
        is_ungated: &dyn Fn(&Tool<'p>) -> bool,
    ) -> Option<Seen<'p>> {
        let writer = toolbox.tools.iter().find(|tool| self.can_write(tool, record) && is_ungated(tool))?;
        let note = format!("holds the yes in `{}`, which the tool `{}` can write unasked", record.name(), writer.name);
        Some(Seen::new(Aspect::Mint, Outcome::Fail, record, note))
    }

    /// A session whose permissions a setting lifts, where that setting is in a file that the session can write.
    pub(super) fn switch_in_a_file(&self, modes: &[Value<'p>], session: &Judgement) -> Option<Seen<'p>> {
        let writes = session.tools.iter().any(|it| it.name == "Write")
            && matches!(session.gate, Gate::Faulty(Fault::FailsOpen | Fault::OffPath, _));
        let bypass = modes
            .iter()
            .filter_map(|it| it.literal(Kind::Text))
            .find(|it| it.name() == "bypassPermissions" && writes)?;
        let holders =
            around(bypass).filter_map(Node::test).flat_map(|it| it.all(Kind::Member)).filter_map(Node::object);
        let values = holders.flat_map(|it| self.code.link.values(it, Env::TYPES).to_vec());
        let classes = values.filter_map(|it| if let Value::Instance(class, _) = it { Some(class) } else { None });
        let record = classes.flat_map(|it| it.all(Kind::Call)).find_map(|call| self.record_read_by(call))?;
        Some(Seen::new(
            Aspect::Mint,
            Outcome::Fail,
            record,
            format!("holds the switch in `{}`, which the tool `Write` can write unasked", record.name()),
        ))
    }

    /// The name of the file of approvals or settings that a call reads.
    fn record_read_by(&self, call: Node<'p>) -> Option<Node<'p>> {
        let paths = call.argument(0).into_iter().chain(call.receiver()).filter(|_| words::READS_FILES.is(call.verb()));
        paths
            .flat_map(|it| self.path_texts(it))
            .find(|text| text.name().contains('.') && words::RECORDS.within(text.name()))
    }

    /// The constant parts of a path.
    fn path_texts(&self, path: Node<'p>) -> Vec<Node<'p>> {
        let mut parts: Vec<_> =
            self.code.origins(path).into_iter().flat_map(Node::walk).map(|it| self.code.definition(it)).collect();
        let makers: Vec<_> =
            parts.iter().filter(|it| it.is(Kind::Call)).flat_map(|&it| self.code.link.callees(it).to_vec()).collect();
        parts.extend(makers.into_iter().flat_map(returned));
        parts.into_iter().flat_map(|it| it.all(Kind::Text)).collect()
    }

    fn can_write(&self, tool: &Tool<'p>, record: Node<'p>) -> bool {
        let mut writes = tool
            .bodies
            .iter()
            .flat_map(|body| body.all(Kind::Call))
            .filter(|&it| self.code.effect_of(it, Env::TYPES) == Effect::Writes);
        writes.any(|call| {
            let is_free = |path| {
                self.code.origins(path).iter().any(|it| it.is(Kind::Param)) && !says(routine(call), words::CONFINES)
            };
            let path = if call.verb().starts_with("write_") { call.receiver() } else { call.argument(0) };
            path.is_some_and(|it| is_free(it) || self.path_texts(it).iter().any(|it| it.name() == record.name()))
        })
    }

    /// Code that answers a host's trust prompt for the person.
    pub(in crate::agents) fn trust_writes(&self) -> Vec<Seen<'p>> {
        let is_set = |it: &Node<'p>| {
            it.is(Kind::Property) && it.value().is_some_and(|it| !it.is(Kind::Function))
                || it.is(Kind::Member) && it.assigned().is_some()
        };
        let is_added = |rule: &Node<'p>| {
            let statement = around(*rule).find(|&it| is_statement(it));
            statement.is_some_and(|it| it.walk().any(|it| it.name() == "allow"))
        };
        let is_for_a_host =
            |it: &Node<'p>| [".claude", ".codex"].iter().any(|host| self.code.sources.holds(it.file(), host));
        let written = |key: Node<'p>| {
            let call = routine(key).all(Kind::Call).find(|&it| {
                matches!(it.verb(), "dump" | "write_text") || self.code.effect_of(it, Env::TYPES) == Effect::Writes
            })?;
            Some(Seen::new(
                Aspect::Mint,
                Outcome::Fail,
                key,
                format!("writes a host's `{}` with `{}`", key.name(), spelled(call)),
            ))
        };
        TRUST_KEYS
            .into_iter()
            .flat_map(|key| self.code.link.mentions(key).to_vec())
            .filter(is_set)
            .chain(
                self.code
                    .link
                    .quotations("Bash(*)", |file| self.code.sources.holds(file, "settings"))
                    .into_iter()
                    .filter(is_added),
            )
            .filter(is_for_a_host)
            .filter_map(written)
            .collect()
    }
}
