//! Jobs that are armed to run on a schedule. The record here is no consent: the command is bound by the signed grant.

mod cron;
mod timer;

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result};
use consent::Time;
use gate::{Caller, Gate, GrantState, Home, ListedGrant, text, time};
use hook::shell_quote;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use serde::{Deserialize, Serialize};

pub use self::cron::Cron;
pub use self::timer::Scheduler;

/// A run that starts later than this after its time counts as missed.
const LATENESS: Time = 5 * 60;
/// A scheduler starts with next to no environment. These go into a script among the state, which only the owner can read
/// and no run sees, since the last two are secrets. The unit or crontab line names that script and nothing else.
const KEPT_VARIABLES: &str = "PATH HOME LANG SAYSO_HOME XDG_CONFIG_HOME XDG_STATE_HOME XDG_DATA_HOME XDG_RUNTIME_DIR \
    DBUS_SESSION_BUS_ADDRESS SSL_CERT_FILE HTTPS_PROXY HTTP_PROXY NO_PROXY https_proxy http_proxy no_proxy \
    CLAUDE_CONFIG_DIR CODEX_HOME GEMINI_CLI_HOME COPILOT_HOME PI_CODING_AGENT_DIR QWEN_HOME \
    GH_CONFIG_DIR SAYSO_SERVER SAYSO_OWNER SAYSO_TOKEN SAYSO_DATABASE_URL";

/// Stored: add optional fields only.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Armed {
    pub job: String,
    pub folder: PathBuf,
    pub command: Vec<String>,
    pub cron: String,
    pub scheduler: Scheduler,
    pub expires: Time,
    /// Every run that was due before this has been started, or reported as missed.
    pub accounted_until: Time,
}

/// The minutes in `from..until` at which `cron` fires.
pub fn due_times(cron: &Cron, from: Time, until: Time) -> impl Iterator<Item = Time> {
    let zone = TimeZone::system();
    let fires =
        move |&minute: &Time| Timestamp::from_second(minute).is_ok_and(|time| cron.matches(zone.to_datetime(time)));
    ((from + 59) / 60 * 60..until).step_by(60).filter(fires)
}

/// When the last of the grants ends that the server in `SAYSO_SERVER` has for a job's runs.
pub fn granted_until(gate: &Gate, job: &str, command: &[String]) -> gate::Result<Option<Time>> {
    let (job, command, confinement) = (job.to_owned(), Some(command.to_vec()), consent::Confinement::Confined);
    let caller = Caller { job, command, confinement, ..Caller::interactive(gate::Door::Run, None) };
    Ok(gate.standing(&caller)?.iter().map(|standing| standing.grant.expires).max())
}

impl Armed {
    /// When the grants that its runs rest on end, unless they have.
    pub fn lasts_until(&self, gate: &Gate) -> gate::Result<Option<Time>> {
        if gate.is_remote() {
            let until = granted_until(gate, &self.job, &self.command)?.map(|until| until.min(self.expires));
            return Ok(until.filter(|&until| until > time::now()));
        }
        let bound = self.bound_grants(gate)?.into_iter().filter(|listed| listed.state == GrantState::Active);
        Ok(bound.map(|listed| listed.grant.expires).max())
    }

    /// A renewed grant has a new name, but is still bound to the command.
    pub fn bound_grants(&self, gate: &Gate) -> gate::Result<Vec<ListedGrant>> {
        let mut grants = gate.current_grants()?;
        grants
            .retain(|ListedGrant { grant, .. }| grant.job == self.job && grant.command.as_ref() == Some(&self.command));
        Ok(grants)
    }

    pub fn all(home: &Home) -> Vec<Self> {
        let files = fs::read_dir(home.state.join("armed")).into_iter().flatten().flatten().map(|entry| entry.path());
        let records = files.filter(|file| file.extension().is_some_and(|ending| ending == "json"));
        records.filter_map(|file| serde_json::from_slice(&fs::read(file).ok()?).ok()).collect()
    }

    fn name(&self) -> String {
        let job: String = self.job.chars().filter(char::is_ascii_alphanumeric).collect();
        format!("{job}-{:.8}", gate::digest(format!("{} {}", self.job, self.folder.display())))
    }

    fn file(&self, home: &Home, ending: &str) -> PathBuf {
        home.state.join("armed").join(self.name()).with_extension(ending)
    }

    /// Holds the output of the latest run.
    pub fn log(&self, home: &Home) -> PathBuf {
        self.file(home, "log")
    }

    fn save(&self, home: &Home) -> Result<()> {
        Ok(gate::write_atomically(&self.file(home, "json"), &serde_json::to_vec(self)?)?)
    }

    pub fn install(&self, home: &Home) -> Result<()> {
        let kept = KEPT_VARIABLES.split_whitespace().filter_map(|name| Some((name, std::env::var(name).ok()?)));
        let kept = kept.filter(|(name, value)| !(name.to_uppercase().ends_with("_PROXY") && value.contains('@')));
        let exports: String = kept.map(|(name, value)| format!("export {name}={}\n", shell_quote(&value))).collect();
        let [folder, binary, log] = [self.folder.clone(), std::env::current_exe()?, self.log(home)]
            .map(|path| shell_quote(&path.to_string_lossy()));
        let script = format!(
            "{exports}cd {folder} && exec {binary} run {} --armed </dev/null >{log} 2>&1\n",
            shell_quote(&self.job)
        );
        gate::write_atomically(&self.file(home, "sh"), script.as_bytes())?;
        self.scheduler.install(
            &self.name(),
            &self.cron.parse().map_err(anyhow::Error::msg)?,
            &self.file(home, "sh"),
        )?;
        self.save(home)
    }

    /// With its record gone, nothing starts even if the schedule could not be removed.
    pub fn remove(&self, home: &Home) -> Result<()> {
        fs::remove_file(self.file(home, "json"))?;
        let _ = fs::remove_file(self.file(home, "sh"));
        self.scheduler.remove(&self.name())
    }

    /// Notes that a due run is starting. The file is a lock, to be held until the run ends.
    pub fn start(&mut self, gate: &Gate) -> Result<File> {
        let lock = File::create(self.file(gate.home(), "lock"))?;
        lock.try_lock().ok().context("its last run is still going, so this one is missed")?;
        self.accounted_until = time::now() + 1;
        self.save(gate.home()).map(|()| lock)
    }

    fn report_missed(&mut self, gate: &Gate, now: Time) -> Result<()> {
        let (cron, until) = (self.cron.parse().map_err(anyhow::Error::msg)?, (now - LATENESS).min(self.expires));
        let missed: Vec<_> = due_times(&cron, self.accounted_until, until).collect();
        let Some(&last) = missed.last() else { return Ok(()) };
        let title = format!(
            "Missed {} in {}, the last due {}. Was the machine off, or were you logged out?",
            text::count(missed.len(), "scheduled run"),
            self.folder.display(),
            time::moment(last),
        );
        gate.leave_notice(&self.job, &title)?;
        self.accounted_until = until;
        self.save(gate.home())
    }
}

/// Leaves a notice for each armed job that should have run and did not. There is no daemon, so commands call this.
pub fn report_missed_runs(gate: &Gate) {
    Armed::all(gate.home()).iter_mut().for_each(|armed| drop(armed.report_missed(gate, time::now())));
}
