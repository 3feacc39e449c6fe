//! The run's side of the gate: what the proxy and the hooks ask, and what has to be remembered between their calls.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, mpsc};
use std::time::Instant;

use consent::{Capability, Code, Effect, Standing, Stop, Target};
use gate::{Action, Caller, Denial, Door, Ending, Gate, Policy, Report, Request, Ticket, Tickets};
use hook::Host;
use ledger::{Invocation, QuestionId};
use proxy::{Mcp, Outcome, Refusal, Spend};

use crate::budget::{self, Budget, Burst, Reached};
use crate::event::Event;
use crate::workspace::{GitFolders, Locked};
use crate::{locked, remote};

const LONGEST_PROMPT: usize = 1500;
const MOST_PORTS: usize = 5;

pub(crate) struct Checkpoint {
    pub(crate) gate: Gate,
    pub(crate) caller: Caller,
    pub(crate) policy: Policy,
    pub(crate) tickets: Tickets,
    pub(crate) read_hosts: Vec<String>,
    pub(crate) objects: Option<PathBuf>,
    /// Every place that may hold a repository, as the supervisor names them.
    pub(crate) roots: Vec<PathBuf>,
    pub(crate) events: mpsc::Sender<Event>,
    pub(crate) budget: Mutex<Budget>,
    pub(crate) state: RunState,
}

#[derive(Default)]
pub(crate) struct RunState {
    /// Once set, nothing more goes out.
    pub(crate) halted: OnceLock<Denial>,
    /// As last read, for checks that cannot wait for the ledger. A yes from them is always confirmed by it.
    grants: Mutex<Vec<Standing>>,
    stops: Mutex<Vec<Stop>>,
    /// What is on record for this run: `host:port` for `net.connect`, and a bare host for `net.read`.
    connected: Mutex<HashSet<String>>,
    pub(crate) holds: Mutex<(BTreeSet<QuestionId>, Burst)>,
    unrecorded_spend: AtomicU64,
    pub(crate) subscription_spend: AtomicU64,
    pub(crate) credentials: Mutex<(BTreeSet<String>, usize)>,
    /// The hosts that have called a model, and those whose hook has been heard.
    pub(crate) hosts_seen: Mutex<Vec<Host>>,
    pub(crate) hosts_heard: Mutex<Vec<Host>>,
}

fn refusal(denial: Denial) -> Refusal {
    Refusal { code: denial.code, message: denial.of_request() }
}

fn connection(address: &str) -> Effect {
    Effect::once(Capability::NetConnect, Target { host: Some(address.into()), ..Target::default() }, address)
}

pub(crate) fn add_once(hosts: &Mutex<Vec<Host>>, host: Host) {
    let mut hosts = locked(hosts);
    if !hosts.contains(&host) {
        hosts.push(host);
    }
}

impl Checkpoint {
    pub(crate) fn caller_at(&self, door: Door) -> Caller {
        let mut caller = self.caller.clone();
        caller.origin.door = door;
        caller
    }

    /// The one way from a run to the gate. `check` is given the action again if a person allows it at the terminal.
    fn pass<'a>(
        &self,
        request: impl Fn() -> Request<'a>,
        check: impl Fn(Request<'a>) -> Result<Ticket, Denial>,
    ) -> Result<Ticket, Denial> {
        if let Some(denial) = self.state.halted.get() {
            return Err(denial.clone());
        }
        let answer = check(request());
        let Err(Denial { question: Some(question), denied, .. }) = answer else { return answer };
        let is_new = !locked(&self.state.holds).0.contains(&question);
        if is_new && !denied && self.is_allowed_at_terminal(question) {
            let ticket = self.gate.checkpoint().check(request().allowed_at_prompt(question))?;
            return self.gate.close_as_allowed_at_prompt(question).map(|()| ticket).map_err(Denial::unavailable);
        }
        let mut holds = locked(&self.state.holds);
        let reached = holds.0.insert(question).then(|| holds.1.add(Instant::now())).flatten();
        drop(holds);
        reached.into_iter().for_each(|reached| _ = self.at_limit(reached));
        answer
    }

    /// A server takes no runner's word for a yes. What is too long to read at a prompt waits for the inbox.
    fn is_allowed_at_terminal(&self, id: QuestionId) -> bool {
        let Some(question) = (!self.gate.is_remote()).then(|| self.gate.question(id).ok()).flatten() else {
            return false;
        };
        let (effects, action) = (question.body.effects, question.body.action.unwrap_or_default());
        let is_askable = effects.iter().all(|effect| effect.capability.is_grantable()) && action.files.is_empty();
        let shown = format!("{}\nIt needs {}.", action.text, gate::text::list(&effects, usize::MAX));
        let (reply, answer) = mpsc::channel();
        is_askable
            && shown.len() <= LONGEST_PROMPT
            && self.events.send(Event::Hold(format!("{id} is held: {}", gate::text::printable(&shown)), reply)).is_ok()
            && answer.recv() == Ok(true)
    }

    /// Waits for a person's answer, if there is one at the terminal. Otherwise the run is being stopped.
    fn at_limit(&self, reached: Reached) -> bool {
        let (reply, answer) = mpsc::channel();
        self.events.send(Event::Limit(reached, reply)).is_ok() && answer.recv() == Ok(true)
    }

    /// Checks a whole command or tool call, and keeps its ticket under `name` for the proxy to redeem.
    pub(crate) fn begin<'a>(&self, name: String, request: impl Fn() -> Request<'a>) -> Result<(), Denial> {
        let deferred = || {
            let mut request = request();
            request.defers = true;
            request
        };
        let ticket = self.pass(deferred, |request| self.gate.checkpoint().check(request))?;
        self.tickets.open(name, ticket, request().action);
        Ok(())
    }

    fn pass_wire(
        &self,
        tool: &str,
        proxy::Action { text, effects, pushes, pins, mcp }: proxy::Action,
    ) -> Result<Ticket, Refusal> {
        let address = effects.iter().find_map(|effect| effect.target.host.clone()).unwrap_or_default();
        let host = address.rsplit_once(':').map_or(address.as_str(), |(host, _port)| host);
        let invocation = Invocation { tool: tool.into(), text, pushes, pins, ..Invocation::default() };
        let call = if let Some((_, Mcp::Call { name, arguments })) = mcp {
            Some(gate::ToolCall { name, arguments })
        } else {
            None
        };
        let caller = self.caller_at(Door::Proxy);
        let action = Action { effects, invocation };
        let request = || Request::new(&caller, &self.policy, action.clone());
        self.pass(request, |request| self.tickets.check(&self.gate, request, host, call.as_ref())).map_err(refusal)
    }

    /// Decides and records something that is then allowed for the rest of the run, or until a grant ends.
    fn open(&self, tool: &str, key: &str, text: String, effect: Effect) -> Result<(), Refusal> {
        let _recorded =
            self.pass_wire(tool, proxy::Action { text, effects: vec![effect], ..proxy::Action::default() })?;
        locked(&self.state.connected).insert(key.into());
        Ok(())
    }

    /// Makes a question of each of the owner's ports that the program tried in vain. That is known only at its end, since
    /// it might have been about to serve the port itself.
    pub(crate) fn ask_about_ports(&self, unserved: &[u16]) {
        let owners = if unserved.is_empty() { BTreeSet::new() } else { sandbox::listening_ports() };
        for port in unserved.iter().filter(|port| owners.contains(port)).take(MOST_PORTS) {
            let address = format!("localhost:{port}");
            if !proxy::Supervisor::may_connect(self, &address) {
                let _ = proxy::Supervisor::connect(self, &address);
            }
        }
    }

    /// A trusted tool only reads. A job that may call a server's tools may also open a session with it, and list them.
    fn is_free_mcp(&self, action: &proxy::Action) -> bool {
        let may_call =
            |standing: &Standing| standing.grant.rules.iter().any(|rule| rule.capability == Capability::ToolCall);
        let is_free = |(url, mcp): &(String, Mcp)| match mcp {
            Mcp::Session => locked(&self.state.grants).iter().any(may_call) || self.gate.trusts_address(url),
            Mcp::Call { name, .. } => self.gate.trusts_remote_tool(&self.caller.job, &self.policy, url, name),
        };
        action.mcp.as_ref().is_some_and(is_free)
            && self.state.halted.get().is_none()
            && !action.effects.iter().any(|effect| proxy::Supervisor::forbids(self, effect))
    }

    pub(crate) fn remember(&self, grants: Vec<Standing>, stops: Vec<Stop>) {
        let mut known = locked(&self.state.grants);
        if known.iter().any(|old| grants.iter().all(|new| new.id != old.id)) {
            locked(&self.state.connected).clear();
        }
        *known = grants;
        *locked(&self.state.stops) = stops;
    }

    /// Writes down the money spent and the credentials used since it was last called.
    pub(crate) fn record_progress(&self) -> gate::Result<()> {
        let used = locked(&self.state.credentials).clone();
        if used.0.len() > used.1 {
            let run = self.caller.origin.run.as_deref().unwrap_or_default();
            self.gate.note_run(run, |notice| notice.credentials = used.0.iter().cloned().collect())?;
            locked(&self.state.credentials).1 = used.0.len();
        }
        // While a question about money is open, its asker has the budget and has recorded everything.
        self.budget.try_lock().map_or(Ok(()), |mut budget| self.record_spend(&mut budget))
    }

    pub(crate) fn record_spend(&self, budget: &mut Budget) -> gate::Result<()> {
        let micros = self.state.unrecorded_spend.load(Ordering::SeqCst);
        if micros > 0 {
            self.gate.spend(&self.caller, budget::payer(&self.gate.standing(&self.caller)?), micros)?;
            self.state.unrecorded_spend.fetch_sub(micros, Ordering::SeqCst);
            budget.spent = budget.spent.saturating_add(micros);
        }
        Ok(())
    }
}

impl proxy::Supervisor for Checkpoint {
    fn is_from_run(&self, from_port: u16, to_port: u16) -> bool {
        self.caller.confinement == consent::Confinement::Confined || sandbox::is_own_connection(from_port, to_port)
    }

    fn check(&self, action: proxy::Action) -> Result<Box<dyn proxy::Permit>, Refusal> {
        let ticket = if self.is_free_mcp(&action) { None } else { Some(self.pass_wire("request", action)?) };
        Ok(Box::new(Sent(ticket.map(|ticket| (self.gate.clone(), ticket)))))
    }

    fn connect(&self, address: &str) -> Result<(), Refusal> {
        if !locked(&self.state.connected).contains(address) || self.tickets.owes_something() {
            self.open("connection", address, format!("connect to {address}"), connection(address))?;
        }
        Ok(())
    }

    fn may_connect(&self, address: &str) -> bool {
        let grants = || locked(&self.state.grants).clone();
        let is_connected = locked(&self.state.connected).contains(address);
        is_connected || gate::would_proceed(&self.caller, &self.policy, grants(), vec![connection(address)])
    }

    fn may_reach(&self, host: &str) -> Result<(), Refusal> {
        let effects = [connection(host)];
        let names_host = |stop: &&Stop| stop.halts(&self.caller.job, &effects);
        let stopped = self
            .state
            .halted
            .get()
            .cloned()
            .or_else(|| locked(&self.state.stops).iter().find(names_host).map(Denial::from));
        // A rule that names a host and no capability keeps the run away from it altogether.
        let never = self.policy.never.iter().find(|rule| rule.capabilities.is_empty() && rule.matches(&effects[0]));
        let never = never.map(|rule| Denial::new(Code::Never, format!("{} says never to reach {host}.", rule.source)));
        stopped.or(never).map_or(Ok(()), |denial| Err(refusal(denial)))
    }

    fn may_read(&self, host: &str) -> Result<(), Refusal> {
        if self.read_hosts.is_empty() || self.read_hosts.iter().any(|pattern| consent::glob::matches(pattern, host)) {
            return Ok(());
        }
        Err(refusal(Denial::new(
            Code::Never,
            format!("This run may read only from {}.", gate::text::list(&self.read_hosts, 20)),
        )))
    }

    fn read_past_budget(&self, host: &str) -> Result<(), Refusal> {
        if locked(&self.state.connected).contains(host) {
            return Ok(());
        }
        let text = format!("read from {host}, past the run's budget for what reads may carry out");
        let effect = Effect::once(Capability::NetRead, Target { host: Some(host.into()), ..Target::default() }, &text);
        self.open("request", host, text, effect)
    }

    fn could_cover(&self, effect: &Effect) -> bool {
        let mut grants = locked(&self.state.grants).clone();
        grants.iter_mut().for_each(|standing| standing.grant.limits.clear());
        let mut rules = grants.iter().flat_map(|standing| &standing.grant.rules);
        let is_covered = rules.any(|rule| !rule.unseen(effect).is_empty())
            || gate::would_proceed(&self.caller, &self.policy, grants, vec![effect.clone()]);
        // A rule against one branch or name speaks when the later request names it.
        let mut known = effect.clone();
        known.target.branch.get_or_insert_default();
        known.target.name.get_or_insert_default();
        is_covered && !self.caller.approved_only && !self.forbids(&known)
    }

    fn forbids(&self, effect: &Effect) -> bool {
        self.policy.never.iter().any(|rule| rule.matches(effect))
            || locked(&self.state.stops).iter().any(|stop| stop.halts(&self.caller.job, std::slice::from_ref(effect)))
    }

    fn may_spend(&self) -> Result<(), Refusal> {
        let mut budget = locked(&self.budget);
        let grants = self.record_spend(&mut budget).and_then(|()| self.gate.standing(&self.caller));
        let Some((reached, step)) = budget.exhausted(&grants.map_err(|error| refusal(Denial::unavailable(error)))?)
        else {
            return Ok(());
        };
        if !self.at_limit(reached.clone()) {
            return Err(refusal(Denial::new(Code::Stopped, format!("The run is at a limit: {}.", reached.what))));
        }
        budget.allowed_up_to = budget.spent.saturating_add(step);
        Ok(())
    }

    fn spent(&self, spend: Spend) {
        let total = if spend.subscription { &self.state.subscription_spend } else { &self.state.unrecorded_spend };
        total.fetch_add(spend.micros.min(1 << 48), Ordering::SeqCst);
    }

    fn model_called_by(&self, client: &str) {
        Host::of_user_agent(client).into_iter().for_each(|host| add_once(&self.state.hosts_seen, host));
    }

    fn credential_used(&self, name: &str) {
        locked(&self.state.credentials).0.insert(name.into());
    }

    fn main_object_store(&self) -> Option<PathBuf> {
        self.objects.clone()
    }

    fn all_object_stores(&self) -> Vec<PathBuf> {
        let folders = GitFolders::under(&self.roots, Locked::Skip).folders;
        folders.iter().map(|folder| folder.join("objects")).filter(|objects| objects.is_dir()).take(500).collect()
    }
}

/// A write that is on record, and whose outcome is not yet.
struct Sent(Option<(Gate, Ticket)>);

impl proxy::Permit for Sent {
    fn finish(self: Box<Self>, outcome: Outcome) {
        let report = |done: proxy::Done| Report {
            ending: if done.refused { Ending::NotDone } else { Ending::Done },
            number: if let Some(proxy::Inverse::Close { number, .. }) = done.inverse { Some(number) } else { None },
            inverse: done.inverse.as_ref().map(remote::stored),
            created: done.created,
        };
        let reports = match outcome {
            Outcome::Unknown => return,
            Outcome::Failed => vec![Ending::NotDone.into()],
            Outcome::Done(done) => done.into_iter().map(report).collect(),
        };
        // If this fails, the notice still lists the write, as one that cannot be undone.
        let _ = self.0.map(|(gate, ticket)| gate.checkpoint().finish(ticket, &reports));
    }
}

pub(crate) type Shared = Arc<Checkpoint>;
