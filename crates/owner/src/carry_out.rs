//! Carrying out approved actions, each under a supervisor of its own.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gate::{Error, Gate, Problem, Result};
use ledger::{Question, QuestionId, State};

const OUTPUT_BYTES: u64 = 4000;

/// Why it can be left only to the agent's own retry, if so.
pub fn check(question: &Question) -> Result<(), Problem> {
    run::check_replayable(question).map(drop).map_err(Problem::from)
}

/// A supervisor must be a process of its own, since it starts its sandbox before any thread.
pub fn supervisor(gate: &Gate, question: &Question) -> Result<Command> {
    let folder = run::check_replayable(question)?.cwd.unwrap_or(".".into());
    let mut supervisor = Command::new(std::env::current_exe().map_err(Error::unavailable)?);
    // The state's folder may have been given relative to this one.
    if std::env::var_os("SAYSO_HOME").is_some_and(|home| !home.is_empty()) {
        supervisor.env("SAYSO_HOME", &gate.home().state);
    }
    supervisor.args(["run", "--approved", &question.id.to_string()]).current_dir(folder);
    Ok(supervisor)
}

/// A command can end well and have sent nothing, as `git push | tail` does when it is turned down.
pub fn has_succeeded(gate: &Gate, question: &Question, status: ExitStatus) -> Result<bool> {
    Ok(status.success() && gate.question(question.id)?.state == State::Done)
}

#[derive(Clone, PartialEq, Eq)]
pub enum Progress {
    Waiting,
    Running,
    /// With the end of what it printed.
    Succeeded(String),
    Failed(String),
    /// This one failed first, and later ones may build on it.
    Skipped(QuestionId),
}

impl Progress {
    pub fn is_pending(&self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }
}

/// Carries actions out in the background, one at a time. What lasts is each run's own notice.
#[derive(Clone, Default)]
pub struct Queue {
    progress: Arc<Mutex<BTreeMap<QuestionId, Progress>>>,
    turn: Arc<Mutex<()>>,
}

impl Queue {
    fn all(&self) -> MutexGuard<'_, BTreeMap<QuestionId, Progress>> {
        self.progress.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn progress(&self, id: QuestionId) -> Option<Progress> {
        self.all().get(&id).cloned()
    }

    /// Takes, in their order, those that are approved and not under way.
    pub fn add(&self, gate: &Gate, mut questions: Vec<Question>) {
        let mut all = self.all();
        questions.retain(|one| one.state == State::Approved && !all.get(&one.id).is_some_and(Progress::is_pending));
        all.extend(questions.iter().map(|question| (question.id, Progress::Waiting)));
        let (queue, gate) = (self.clone(), gate.clone());
        std::thread::spawn(move || queue.work(&gate, &questions));
    }

    fn work(&self, gate: &Gate, questions: &[Question]) {
        let (_turn, mut failed) = (self.turn.lock(), None);
        for question in questions {
            let ended = failed.map(Progress::Skipped).unwrap_or_else(|| {
                self.all().insert(question.id, Progress::Running);
                carry_out(gate, question).unwrap_or_else(|why| Progress::Failed(why.to_string()))
            });
            failed = failed.or(matches!(ended, Progress::Failed(_)).then_some(question.id));
            self.all().insert(question.id, ended);
        }
    }
}

fn carry_out(gate: &Gate, question: &Question) -> Result<Progress> {
    let mut supervisor = supervisor(gate, question)?;
    // With a file and a process group of its own, the action outlives a server that is ended halfway.
    let mut run = || {
        let mut output = tempfile::tempfile()?;
        supervisor.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output.try_clone()?).process_group(0);
        let status = supervisor.status()?;
        let (mut tail, start) = (Vec::new(), output.metadata()?.len().saturating_sub(OUTPUT_BYTES));
        output.seek(SeekFrom::Start(start))?;
        output.take(OUTPUT_BYTES).read_to_end(&mut tail)?;
        let printed = format!("{}{}", if start > 0 { "…" } else { "" }, gate::redact(&String::from_utf8_lossy(&tail)));
        std::io::Result::Ok((status, printed))
    };
    let (status, printed) =
        run().map_err(|cause| Error::unavailable(format!("its supervisor could not be run: {cause}")))?;
    Ok(if has_succeeded(gate, question, status)? { Progress::Succeeded(printed) } else { Progress::Failed(printed) })
}
