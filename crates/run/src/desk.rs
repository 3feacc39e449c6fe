//! The supervisor's socket, for hooks and for `sayso ask`. Whatever arrives here is an agent's word, and nothing that
//! can be asked here is a yes.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use consent::{Capability, Dimension, Effect, Target};
use gate::{Denial, Doubt, Keeper, Request};
use hook::Host;
use ledger::{Action, Question, QuestionId, State};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use undo::{Safekeeper, Saved, Store};

use crate::checkpoint::{Shared, add_once};
use crate::locked;
use crate::paths::resolve_folder;

const CLERKS: usize = 4;
const LONGEST_MESSAGE: u64 = 2 << 20;
const MOST_OPEN_CALLS: usize = 1000;
const MOST_DOUBTS: usize = 500;

#[derive(Serialize, Deserialize)]
pub(crate) enum Message {
    /// The workspace, labels and `never` rules, which a hook needs in order to classify.
    Setting,
    Briefing(Host),
    Before(Box<ToolCall>),
    After {
        key: String,
    },
    /// From the MCP door: a server and a tool.
    Trusted(String, String),
    Relayed(gate::Relayed),
    Ask(Doubt),
    Order {
        task: String,
        after: Vec<String>,
    },
    WaitsOn(Vec<String>),
    Question(QuestionId),
    Questions,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct ToolCall {
    pub(crate) host: Host,
    pub(crate) session: Option<String>,
    pub(crate) key: String,
    pub(crate) action: Action,
    pub(crate) effects: Vec<Effect>,
    pub(crate) at_risk: Vec<PathBuf>,
}

pub(crate) struct Desk {
    checkpoint: Shared,
    workspace: PathBuf,
    /// Snapshots to settle when their tool call ends.
    snapshots: Mutex<HashMap<String, Vec<Saved>>>,
    pub(crate) doubts: Mutex<Vec<QuestionId>>,
}

/// Which door counts an effect.
#[derive(PartialEq)]
enum Counted {
    Here,
    OnTheWire,
    /// On the wire too, but it may not be recognised there.
    IfTheWireIsTold,
}

fn counted(effect: &Effect) -> Counted {
    use Capability::*;
    let is_local = effect.target.repo.as_ref().is_some_and(|repo| repo.starts_with(['/', '.']));
    let is_elsewhere = effect.target.repo.as_ref().is_some_and(|repo| repo.matches('/').count() > 1);
    match effect.capability {
        _ if is_local => Counted::Here,
        FsWrite | FsDelete | DbWrite | DbMigrate | DbDestroy | RemoteExec | SecretRead | ScheduleChange
        | SystemChange | ToolCall | GitDiscard | Opaque | ConsentChange => Counted::Here,
        GitPush | GitRewrite | NetWrite | NetConnect => Counted::OnTheWire,
        ReleasePublish | Deploy | InfraDestroy | AccessChange | FlagChange | MessageSend | PaymentSend => {
            Counted::IfTheWireIsTold
        }
        _ if is_elsewhere => Counted::IfTheWireIsTold,
        _ => Counted::OnTheWire,
    }
}

/// Splits a call's effects into those to charge now and those that the wire will charge.
pub(crate) fn split(effects: Vec<Effect>) -> (Vec<Effect>, Vec<Effect>) {
    effects.into_iter().partition(|effect| counted(effect) == Counted::Here)
}

/// An approval binds only the parts of a target that its capability is scoped by. Any other part would be shown to the
/// owner, and could pass for one that binds.
fn keep_what_binds(effect: &mut Effect) {
    let Target { repo, branch, base, author, host, path, name, tool, number: _ } = &mut effect.target;
    for (dimension, part) in Dimension::ALL.into_iter().zip([repo, branch, base, author, host, path, name, tool]) {
        part.take_if(|_| !effect.capability.dimensions().contains(&dimension));
    }
}

impl Desk {
    pub(crate) fn open(checkpoint: Shared, workspace: &Path, listener: UnixListener) -> Arc<Self> {
        let desk = Arc::new(Self {
            checkpoint,
            workspace: workspace.into(),
            snapshots: Mutex::default(),
            doubts: Mutex::default(),
        });
        let shared = desk.clone();
        std::thread::spawn(move || {
            let serve = || listener.incoming().flatten().for_each(|stream| _ = shared.attend(&stream));
            let first = listener.accept();
            std::thread::scope(|scope| {
                (1..CLERKS).for_each(|_| drop(scope.spawn(serve)));
                let _ = first.and_then(|(stream, _)| shared.attend(&stream));
                serve();
            });
        });
        desk
    }

    fn attend(&self, mut stream: &UnixStream) -> std::io::Result<()> {
        let patience = Some(Duration::from_secs(5));
        stream.set_read_timeout(patience).and(stream.set_write_timeout(patience))?;
        let mut line = String::new();
        BufReader::new(stream.take(LONGEST_MESSAGE)).read_line(&mut line)?;
        let unread = |_| Denial::unavailable("the supervisor could not read the message, which may be at most 2 MiB");
        let answer = serde_json::from_str(&line).map_err(unread).and_then(|message| self.answer(message));
        stream.write_all(&serde_json::to_vec(&answer)?)
    }

    fn answer(&self, message: Message) -> Result<Value, Denial> {
        let (gate, caller) = (&self.checkpoint.gate, &self.checkpoint.caller);
        let is_ours = |question: &Question| {
            question.job == caller.job && question.body.origin.repository == caller.origin.repository
        };
        let answer = match message {
            Message::Before(call) => return self.before(*call).map(|()| Value::Null),
            Message::Relayed(call) => {
                let caller = self.checkpoint.caller_at("mcp");
                return self.checkpoint.pass(gate.relayed(&caller, &self.checkpoint.policy, call)).map(|_| Value::Null);
            }
            Message::Trusted(server, tool) => {
                gate.trust_in(&server, None).map(|trust| json!(trust.and_then(|mut trust| trust.tools.remove(&tool))))
            }
            Message::Setting => {
                let labels: Vec<_> =
                    self.checkpoint.policy.labels.iter().map(|label| (label, label.from_owner)).collect();
                Ok(json!([self.workspace.to_string_lossy(), labels, self.checkpoint.policy.never]))
            }
            Message::Briefing(host) => {
                add_once(&self.checkpoint.memory.hosts_heard, host);
                gate.briefing(caller).map(Value::from)
            }
            Message::After { key } => {
                locked(&self.checkpoint.memory.announced).retain(|(call, _)| *call != key);
                let snapshots = locked(&self.snapshots).remove(&key);
                snapshots.iter().flatten().for_each(|saved| drop(Store::new(gate.home()).settle(saved)));
                Ok(Value::Null)
            }
            Message::Ask(_) if locked(&self.doubts).len() >= MOST_DOUBTS => {
                Err(gate::Error::conflict(format!("one run may ask at most {MOST_DOUBTS} questions")))
            }
            Message::Ask(doubt) => gate.ask(&self.checkpoint.caller_at("ask"), &doubt).map(|question| {
                locked(&self.doubts).push(question.id);
                json!(question)
            }),
            Message::Order { task, after } => gate.order_task(caller, &task, &after).map(|()| Value::Null),
            Message::WaitsOn(tasks) => gate.waits_on(caller, &tasks).map(|waits| json!(waits)),
            Message::Question(id) => gate.question(id).map(|question| json!(Some(question).filter(is_ours))),
            Message::Questions => gate.read(|book| {
                let all = book.questions(
                    &[State::Open, State::Approved, State::Denied, State::Answered],
                    Some(&caller.job),
                    500,
                )?;
                all.into_iter()
                    .filter(is_ours)
                    .map(|question| Ok(json!([question, book.parked_by(question.id)?])))
                    .collect()
            }),
        };
        answer.map_err(Denial::unavailable)
    }

    fn before(
        &self,
        ToolCall { host, session, key, mut action, mut effects, mut at_risk }: ToolCall,
    ) -> Result<(), Denial> {
        let checkpoint = &self.checkpoint;
        add_once(&checkpoint.memory.hosts_heard, host);
        let mut caller = checkpoint.caller_at(host.name());
        caller.origin.session = session.map(|session| gate::text::line(&session, 100));
        // The supervisor sees more than the program does, so it saves nothing from outside the workspace on its word.
        let is_inside =
            |path: &Path| resolve_folder(path) == path && path.starts_with(&self.workspace) && !path.is_symlink();
        at_risk.retain(|path| is_inside(path));
        let is_scratch = |effect: &Effect| effect.target.path.as_ref().is_some_and(|path| !is_inside(Path::new(path)));
        if checkpoint.caller.confinement == consent::Confinement::Confined {
            effects.retain(|effect| effect.capability != Capability::GitDiscard || !is_scratch(effect));
        }

        checkpoint.gate.spare_trusted(&caller.job, &checkpoint.policy, &mut action, &mut effects);
        let (effects, mut deferred) = split(effects);
        deferred.iter_mut().for_each(keep_what_binds);
        let announced: Vec<_> =
            deferred.iter().filter(|effect| counted(effect) == Counted::IfTheWireIsTold).cloned().collect();
        let keeper = Safekeeper::new(Store::new(checkpoint.gate.home()), Some(&self.workspace), &at_risk, &effects);
        let request = Request::new(&caller, &checkpoint.policy, action.clone(), effects);
        let _permit = checkpoint.pass(Request {
            deferred,
            keeper: keeper.as_ref().map(|keeper| keeper as &dyn Keeper),
            ..request
        })?;

        checkpoint.gate.hand_over(&caller, None, &action);
        let mut waiting = locked(&checkpoint.memory.announced);
        waiting.extend(announced.into_iter().map(|effect| (key.clone(), effect)));
        waiting.truncate(MOST_OPEN_CALLS);
        let mut snapshots = locked(&self.snapshots);
        if let Some(keeper) = keeper.filter(|_| snapshots.len() < MOST_OPEN_CALLS) {
            snapshots.insert(key, keeper.into_taken());
        }
        Ok(())
    }
}
