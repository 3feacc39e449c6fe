//! The supervisor's socket, for hooks and for `sayso ask`. Whatever arrives here is an agent's word, and nothing that
//! can be asked here is a yes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use consent::{Capability, Dimension, Effect, Route, Target};
use gate::{Action, Denial, Door, Error, Problem, Request, Saver};
use hook::Host;
use ledger::QuestionId;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use undo::{Safekeeper, Saved, Store};

use crate::checkpoint::{Shared, add_once};
use crate::locked;
use crate::paths::resolve_folder;
use crate::workspace::{CallLog, Granted};

const WORKERS: usize = 4;
const LONGEST_MESSAGE: u64 = 2 << 20;
const MOST_OPEN_CALLS: usize = 1000;
const MOST_QUESTIONS: usize = 500;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// The workspace, labels and `never` rules, which a hook needs in order to classify.
    Setting,
    Briefing(Host),
    Before(Box<ToolCall>),
    After {
        key: String,
    },
    /// From the MCP door, `sayso ask` and the like.
    Checkpoint(Box<gate::Message>),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) host: Host,
    pub(crate) session: Option<String>,
    pub(crate) key: String,
    pub(crate) action: Action,
    pub(crate) at_risk: Vec<effects::Risk>,
}

pub(crate) struct SocketServer {
    checkpoint: Shared,
    workspace: PathBuf,
    granted: Granted,
    /// Snapshots to settle when their tool call ends.
    snapshots: Mutex<HashMap<String, Vec<Saved>>>,
    /// For the end of the run, which settles those that are left.
    calls: CallLog,
    pub(crate) questions: Mutex<Vec<QuestionId>>,
}

/// An approval binds only the parts of a target that its capability is scoped by. Any other part would be shown to the
/// owner, and could pass for one that binds.
fn keep_what_binds(effect: &mut Effect) {
    let Target { repo, branch, base, author, host, path, name, tool, number: _, amount: _ } = &mut effect.target;
    for (dimension, part) in Dimension::ALL.into_iter().zip([repo, branch, base, author, host, path, name, tool]) {
        part.take_if(|_| !effect.capability.dimensions().contains(&dimension));
    }
}

impl SocketServer {
    pub(crate) fn open(
        checkpoint: Shared,
        workspace: &Path,
        granted: Granted,
        calls: CallLog,
        listener: UnixListener,
    ) -> Arc<Self> {
        let server = Arc::new(Self {
            checkpoint,
            workspace: workspace.into(),
            granted,
            calls,
            snapshots: Mutex::default(),
            questions: Mutex::default(),
        });
        let shared = server.clone();
        std::thread::spawn(move || {
            let serve = || listener.incoming().flatten().for_each(|stream| _ = shared.handle(&stream));
            let first = listener.accept();
            std::thread::scope(|scope| {
                (1..WORKERS).for_each(|_| drop(scope.spawn(serve)));
                let _ = first.and_then(|(stream, _)| shared.handle(&stream));
                serve();
            });
        });
        server
    }

    fn handle(&self, mut stream: &UnixStream) -> std::io::Result<()> {
        let patience = Some(Duration::from_secs(5));
        stream.set_read_timeout(patience).and(stream.set_write_timeout(patience))?;
        let mut line = String::new();
        BufReader::new(stream.take(LONGEST_MESSAGE)).read_line(&mut line)?;
        let unread = |_| Error::invalid("the supervisor could not read the message, which may be at most 2 MiB");
        let answer =
            serde_json::from_str(&line).map_err(unread).and_then(|message| self.answer(message)).map_err(Problem::from);
        stream.write_all(&serde_json::to_vec(&answer)?)
    }

    fn answer(&self, message: Message) -> gate::Result<Value> {
        let (gate, caller) = (&self.checkpoint.gate, &self.checkpoint.caller);
        match message {
            Message::Checkpoint(message) => self.pass_on(*message),
            Message::Before(call) => Ok(json!(self.before(*call))),
            Message::Setting => {
                let labels: Vec<_> =
                    self.checkpoint.policy.labels.iter().map(|label| (label, label.from_owner)).collect();
                Ok(json!([self.workspace.to_string_lossy(), labels, self.checkpoint.policy.never]))
            }
            Message::Briefing(host) => {
                add_once(&self.checkpoint.state.hosts_heard, host);
                gate.briefing(caller).map(Value::from)
            }
            Message::After { key } => {
                let snapshots = locked(&self.snapshots).remove(&key);
                snapshots.iter().flatten().for_each(|saved| drop(Store::new(gate.home()).settle(gate, saved)));
                self.checkpoint.tickets.close(gate, caller, Some(&key), None)?;
                gate.news(caller.origin.run.as_deref().unwrap_or_default(), || caller.clone()).map(Value::from)
            }
        }
    }

    /// Puts the message to the run's own checkpoint, in the run's name.
    fn pass_on(&self, mut message: gate::Message) -> gate::Result<Value> {
        use gate::Message::*;
        let (checkpoint, ours) = (self.checkpoint.gate.checkpoint(), &self.checkpoint.caller);
        message.caller().into_iter().for_each(|caller| *caller = self.checkpoint.caller_at(Door::Ask));
        match message {
            Check(_, sent) => {
                let call =
                    sent.into_relayed().ok_or_else(|| Error::invalid("only a hook can say what a command does"))?;
                let caller = self.checkpoint.caller_at(Door::Mcp);
                Ok(json!(self.checkpoint.begin(String::new(), || Request::of_relayed(
                    &caller,
                    &self.checkpoint.policy,
                    call.clone()
                ))))
            }
            Ask(..) if locked(&self.questions).len() >= MOST_QUESTIONS => {
                Err(Error::conflict(format!("one run may ask at most {MOST_QUESTIONS} questions")))
            }
            Ask(caller, asked) => {
                let question = checkpoint.ask(&caller, &asked)?;
                locked(&self.questions).push(question.id);
                Ok(json!(question))
            }
            Question(id) => {
                let is_ours = |question: &ledger::Question| {
                    let is_from_here =
                        self.checkpoint.gate.is_remote() || question.body.origin.repository == ours.origin.repository;
                    question.job == ours.job && is_from_here
                };
                let question = Some(checkpoint.question(id)?).filter(is_ours);
                question
                    .map(|question| json!(question))
                    .ok_or_else(|| Error::forbidden(format!("{id} is not this job's question")))
            }
            Order(..) | WaitsOn(..) | Questions(_) | Trusted(..) => checkpoint.answer(message),
            Standing(_) | Spend(..) | Withdraw(_) | Stops => Err(Error::forbidden("that is the supervisor's business")),
        }
    }

    fn before(&self, ToolCall { host, session, key, mut action, mut at_risk }: ToolCall) -> Result<(), Denial> {
        let checkpoint = &self.checkpoint;
        add_once(&checkpoint.state.hosts_heard, host);
        let mut caller = checkpoint.caller_at(Door::Hook(host.name().into()));
        caller.origin.session = session.map(|session| gate::text::line(&session, 100));
        // The supervisor sees more than the program does, so it saves nothing from outside the workspace on its word.
        let is_inside =
            |path: &Path| resolve_folder(path) == path && path.starts_with(&self.workspace) && !path.is_symlink();
        at_risk.retain(|risk| resolve_folder(&risk.path) == risk.path && risk.path.starts_with(&self.workspace));
        let is_scratch = |effect: &Effect| effect.target.path.as_ref().is_some_and(|path| !is_inside(Path::new(path)));
        if checkpoint.caller.confinement == consent::Confinement::Confined {
            action.effects.retain(|effect| effect.capability != Capability::GitDiscard || !is_scratch(effect));
        }

        checkpoint.gate.spare_trusted(&caller.job, &checkpoint.policy, &mut action, |tool| {
            host.readings(tool, Some(&self.workspace))
        });
        action.effects.iter_mut().filter(|effect| effect.route() != Route::Local).for_each(keep_what_binds);
        let is_granted = |path: &Path| self.granted.covers(path);
        let keeper = Safekeeper::is_needed(&at_risk, &action.effects).then(|| {
            Safekeeper::new(checkpoint.gate.home(), Some(&self.workspace), &at_risk, &caller, &action.invocation.text)
                .with_granted(&is_granted)
        });
        checkpoint.begin(key.clone(), || {
            let mut request = Request::new(&caller, &checkpoint.policy, action.clone());
            request.saver = keeper.as_ref().map(|keeper| keeper as &dyn Saver);
            request
        })?;
        checkpoint.gate.hand_over(&caller, None, &action.invocation);

        let taken = keeper.map(Safekeeper::into_taken).unwrap_or_default();
        taken.iter().for_each(|saved| drop(self.calls.add(saved)));
        let mut snapshots = locked(&self.snapshots);
        if !taken.is_empty() && snapshots.len() < MOST_OPEN_CALLS {
            snapshots.insert(key, taken);
        }
        Ok(())
    }
}
