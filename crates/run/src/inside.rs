//! What the binary does when it is started from inside a run: as a host's hook, as git's ssh, or as `sayso ask`.

use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use effects::{Disk, Label};
use gate::{Denial, Doubt, Policy};
use hook::{Call, Event, Host, Payload, Reply};
use ledger::{Question, QuestionId};
use serde::de::DeserializeOwned;

use crate::desk::{Message, ToolCall};

pub(crate) const SOCKET_VARIABLE: &str = "SAYSO_RUN";
pub(crate) const SOCKET_NAME: &str = "supervisor.sock";
pub(crate) const SSH_ARGUMENT: &str = "run-ssh";

/// Plays the part that the arguments name, if they name one. Call it first in `main`, before any thread
/// starts. It also readies `sayso run`, and for any other command makes no system call.
pub fn play_part() -> Option<ExitCode> {
    let first = std::env::args_os().nth(1)?;
    let rest = || std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned()).collect::<Vec<_>>();
    if first == sandbox::HELPER_ARGUMENT {
        return Some(sandbox::enter(&rest()).into());
    }
    if first == "run" {
        crate::paths::narrow_search_path();
    }
    match (first.to_str()?, &rest()[..]) {
        (SSH_ARGUMENT, [proxy, arguments @ ..]) => {
            Some(ExitCode::from(proxy::ssh_from_inside(proxy, arguments).unwrap_or_else(|error| {
                let _ = writeln!(io::stderr(), "sayso: the relay for ssh failed: {error}");
                255
            })))
        }
        ("hook", [host, flag, state, ..]) if flag == "--state" && state.ends_with(SOCKET_NAME) => {
            let (host, supervisor) = (Host::from_name(host)?, Supervisor(state.into()));
            Some(hook::serve(host, move |payload| supervisor.hook(payload)))
        }
        _ => None,
    }
}

/// The supervisor of the run that this process is in.
pub struct Supervisor(PathBuf);

impl Supervisor {
    pub fn find() -> Option<Self> {
        // Some hosts strip the environment of what they start.
        let usual = || Some(Path::new(crate::layout::OWN_FOLDER).join(SOCKET_NAME)).filter(|socket| socket.exists());
        crate::paths::from_variable(SOCKET_VARIABLE).or_else(usual).map(Self)
    }

    fn send<T: DeserializeOwned>(&self, message: &Message) -> Result<T, Denial> {
        let exchange = || -> io::Result<Result<T, Denial>> {
            let mut socket = UnixStream::connect(&self.0)?;
            // If it is too long the supervisor hangs up, and still says why.
            let _ = socket.write_all(format!("{}\n", serde_json::to_string(message)?).as_bytes());
            Ok(serde::Deserialize::deserialize(&mut serde_json::Deserializer::from_reader(io::BufReader::new(socket)))?)
        };
        exchange().map_err(|error| Denial::unavailable(format!("the run's supervisor cannot be reached: {error}")))?
    }

    fn request<T: DeserializeOwned>(&self, message: &Message) -> gate::Result<T> {
        self.send(message).map_err(|denial| gate::Error::unavailable(denial.reason))
    }

    /// The call is classified here, where its files look as they will to the command.
    fn hook(&self, payload: &Payload) -> Result<Reply, Denial> {
        let host = payload.host;
        match payload.event() {
            Event::BeforeTool => {
                let (workspace, labels, never): (PathBuf, Vec<(Label, bool)>, _) = self.send(&Message::Setting)?;
                let labels = labels.into_iter().map(|(label, from_owner)| Label { from_owner, ..label }).collect();
                let world = Disk::new(payload.call_folder()?).started_in(workspace);
                let Call { action, effects, at_risk } =
                    Call::of(payload, &world, &Policy { labels, never, ..Policy::default() })?;
                let call = ToolCall {
                    host,
                    session: payload.session_id.clone(),
                    key: payload.call_key(),
                    action,
                    effects,
                    at_risk,
                };
                self.send::<()>(&Message::Before(Box::new(call)))?;
            }
            // A command that was sent to the background has not finished.
            Event::AfterTool if !payload.is_in_background() => {
                let _ = self.send::<()>(&Message::After { key: payload.call_key() });
            }
            Event::SessionStart => return Ok(Reply::Brief(self.send::<String>(&Message::Briefing(host))?)),
            Event::AfterTool | Event::Other => {}
        }
        Ok(Reply::Pass)
    }

    pub fn ask(&self, doubt: &Doubt) -> gate::Result<Question> {
        self.request(&Message::Ask(doubt.clone()))
    }

    /// The digest of the definition that the owner signed for this tool of an MCP server.
    pub fn trusted(&self, server: &str, tool: &str) -> Option<String> {
        self.send(&Message::Trusted(server.into(), tool.into())).ok()?
    }

    pub fn relay(&self, call: gate::Relayed) -> Result<(), Denial> {
        self.send(&Message::Relayed(call))
    }

    pub fn order_task(&self, task: &str, after: &[String]) -> gate::Result<()> {
        self.request(&Message::Order { task: task.into(), after: after.into() })
    }

    pub fn waits_on(&self, tasks: &[String]) -> gate::Result<Vec<Vec<QuestionId>>> {
        self.request(&Message::WaitsOn(tasks.into()))
    }

    pub fn question(&self, id: QuestionId) -> gate::Result<Question> {
        let question: Option<Question> = self.request(&Message::Question(id))?;
        question.ok_or_else(|| gate::Error::forbidden(format!("{id} is not this job's question")))
    }

    /// This job's questions in this repository, newest first, each with the tasks that it parks.
    pub fn questions(&self) -> gate::Result<Vec<(Question, Vec<String>)>> {
        self.request(&Message::Questions)
    }
}
