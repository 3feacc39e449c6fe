//! What the binary does when it is started from inside a run: as a host's hook, as git's ssh, or as `sayso ask`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use effects::{Disk, Label};
use gate::{Denial, Policy, Supervisor};
use hook::{Call, Event, Host, Payload, Reply};

use crate::runtime::{RUNTIME_FOLDER, SOCKET_NAME, SOCKET_VARIABLE, SSH_ARGUMENT};
use crate::socket::{Message, ToolCall};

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
            Some(hook::serve(host, move |payload| answer_hook(&supervisor, payload)))
        }
        _ => None,
    }
}

/// The supervisor of the run that this process is in.
pub fn supervisor() -> Option<Supervisor> {
    // Some hosts strip the environment of what they start.
    let usual = || Some(Path::new(RUNTIME_FOLDER).join(SOCKET_NAME)).filter(|socket| socket.exists());
    crate::paths::from_variable(SOCKET_VARIABLE).or_else(usual).map(Supervisor)
}

/// The call is classified here, where its files look as they will to the command.
fn answer_hook(supervisor: &Supervisor, payload: &Payload) -> Result<Reply, Denial> {
    let host = payload.host;
    match payload.event() {
        Event::BeforeTool => {
            let setting = supervisor.exchange(&Message::Setting).map_err(Denial::unavailable)?;
            let (workspace, labels, never): (PathBuf, Vec<(Label, bool)>, _) = setting;
            let labels = labels.into_iter().map(|(label, from_owner)| Label { from_owner, ..label }).collect();
            let world = Disk::new(payload.call_folder()?).started_in(workspace);
            let Call { action, at_risk } = Call::of(payload, &world, &Policy { labels, never, ..Policy::default() })?;
            let call = ToolCall { host, session: payload.session_id.clone(), key: payload.call_key(), action, at_risk };
            let decided: Result<(), Denial> =
                supervisor.exchange(&Message::Before(Box::new(call))).map_err(Denial::unavailable)?;
            decided.map(|()| Reply::Pass)
        }
        // A command that was sent to the background has not finished.
        Event::AfterTool if !payload.is_in_background() => {
            Ok(Reply::tell(payload, supervisor.exchange(&Message::After { key: payload.call_key() }).ok().flatten()))
        }
        Event::SessionStart => {
            supervisor.exchange(&Message::Briefing(host)).map(Reply::Brief).map_err(Denial::unavailable)
        }
        Event::AfterTool | Event::Other => Ok(Reply::Pass),
    }
}
