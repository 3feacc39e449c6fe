//! An installed hook, outside any run.

use effects::{Disk, World};
use gate::{Caller, Denial, Door, Gate, Home, Policy, Request, Saver};
use undo::{Safekeeper, Store};

use crate::after_tool::{self, Pending};
use crate::{Call, Event, Host, Payload, Reply, sessions};

/// The tool that `sayso doctor` calls, to see a refusal come back. It leaves no record.
pub(crate) const PROBE: &str = "sayso_doctor";

pub(crate) const RELEASE: &str = concat!("In release ", env!("CARGO_PKG_VERSION"));

pub fn answer(payload: &Payload, home: Home) -> Result<Reply, Denial> {
    let host = payload.host;
    let gate = Gate::new(home);
    match payload.event() {
        Event::BeforeTool if payload.tool_name.as_deref() == Some(PROBE) => {
            let state = gate.home().state.display();
            Err(Denial::new(consent::Code::Never, format!("{RELEASE}, {PROBE} was heard by {state}")))
        }
        Event::BeforeTool => before_tool(host, payload, &gate),
        Event::AfterTool => {
            // The tool has run, so there is nothing left to refuse.
            let _ = after_tool::finish(&gate, payload);
            let folder = || sessions::started_in(gate.home(), host, payload).unwrap_or_default();
            let news = gate.news(payload.session_id.as_deref().unwrap_or_default(), || {
                caller(host, payload, &Disk::new(folder()))
            });
            Ok(Reply::tell(payload, news.ok().flatten()))
        }
        Event::SessionStart => {
            sessions::start(gate.home(), host, payload);
            Store::new(gate.home()).tidy(&gate);
            let caller = caller(host, payload, &Disk::new(sessions::started_in(gate.home(), host, payload)?));
            let _ = gate.keep_within_bounds();
            let briefing = gate.remind_of_expiry().and_then(|()| gate.briefing(&caller));
            let down =
                |error| format!("sayso is unavailable, so actions that cannot be taken back will be refused: {error}");
            Ok(Reply::Brief(briefing.unwrap_or_else(down)))
        }
        Event::Other => Ok(Reply::Pass),
    }
}

fn caller(host: Host, payload: &Payload, world: &Disk) -> Caller {
    let mut caller = Caller::interactive(Door::Hook(host.name().into()), gate::repository_of(world));
    caller.origin.session.clone_from(&payload.session_id);
    caller
}

fn before_tool(host: Host, payload: &Payload, gate: &Gate) -> Result<Reply, Denial> {
    let home = gate.home();
    let started_in = sessions::started_in(home, host, payload)?;
    let world = Disk::new(payload.call_folder()?).started_in(started_in).with_state_paths(home.paths());
    let policy = Policy::load(home, world.workspace());
    let Call { mut action, at_risk } = Call::of(payload, &world, &policy)?;
    gate.spare_trusted(&gate::usual_job(), &policy, &mut action, |tool| host.readings(tool, world.workspace()));
    let effects = &action.effects;
    let may_destroy = Safekeeper::is_needed(&at_risk, effects);
    // Finding the repository reads git's configuration, which a harmless call can do without.
    let is_harmless = effects.is_empty() && !may_destroy;
    let caller = if is_harmless {
        Caller::interactive(Door::Hook(host.name().into()), None)
    } else {
        caller(host, payload, &world)
    };
    let keeper =
        may_destroy.then(|| Safekeeper::new(home, world.workspace(), &at_risk, &caller, &action.invocation.text));

    let mut request = Request::new(&caller, &policy, action.clone());
    request.saver = keeper.as_ref().map(|keeper| keeper as &dyn Saver);
    let mut pending = Pending::default();
    let reply = match gate.checkpoint().check(request) {
        Ok(ticket) => {
            pending.items = ticket.items().to_vec();
            Reply::Pass
        }
        Err(denial) if denial.question.is_some() && !denial.denied && payload.can_ask() => {
            // The host will not call again before it runs the tool, so whatever it destroys is saved now.
            let kept = keeper.as_ref().map(|keeper| keeper.save(effects)).unwrap_or_default();
            let unsaved = kept.failure.as_ref().filter(|cause| !denial.reason.contains(*cause));
            let warning = unsaved.map(|cause| format!(" No snapshot could be taken: {cause}.")).unwrap_or_default();
            pending.asked = denial.question.map(|question| (question, kept));
            Reply::ask(&Denial { reason: denial.reason + &warning, ..denial })
        }
        Err(denial) => return Err(denial),
    };
    gate.hand_over(&caller, payload.tool_use_id.as_deref(), &action.invocation);
    pending.snapshots = keeper.map(Safekeeper::into_taken).unwrap_or_default();
    pending.leave(home, payload);
    Ok(reply)
}
