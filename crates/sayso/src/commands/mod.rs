//! The subcommands, and what they share.

mod answers;
mod arm;
mod ask;
mod audit;
mod diff;
mod doctor;
mod drill;
mod explain;
mod form;
mod grant;
mod grants;
mod help;
pub(crate) mod hook;
mod inbox;
mod init;
mod install;
mod log;
mod login;
mod man;
mod mcp;
mod notify;
mod notify_add;
mod passkey;
mod questions;
mod run;
mod run_check;
mod serve;
mod signing;
mod starter;
mod stop;
mod terms;
mod token;
mod trust;
mod undo;

use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use clap::CommandFactory;
use effects::Disk;
use gate::{Gate, Home};

const FIRST_STEPS: &str = "\
First steps:
  sayso audit                                 find where the agents in this code can act unasked
  sayso init                                  make your signing key
  sayso install                               add the hook to your agent hosts
  sayso grant interactive git.push --for 8h   say yes in advance
  sayso run -- claude                         confine a program that you will not watch
  sayso inbox                                 see what was done, and what waits for you";

/// Decides what happens when an unwatched agent reaches for something that cannot be taken back
#[derive(clap::Parser)]
#[command(name = "sayso", version, after_help = FIRST_STEPS)]
pub(crate) struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Taken by every command, so that a script need not know which of them ask
    #[arg(long, global = true, hide = true)]
    yes: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Find where an agent in a codebase can act unasked
    Audit(audit::AuditArgs),
    /// List the audit's rules, or explain one
    Rules(audit::RulesArgs),
    /// Call each of a program's tools in a sandbox, and see which act unasked
    Drill(drill::DrillArgs),
    /// Make the key that signs your yes
    Init(init::InitArgs),
    /// Add the hook to your agent hosts
    Install(install::InstallOptions),
    /// Take the hook out again
    Uninstall(install::InstallArgs),
    /// Say what guards this machine, and what does not
    Doctor(doctor::DoctorArgs),
    /// Show what a command would need, without running it
    Explain(explain::ExplainArgs),
    /// Say yes in advance, to a job, for a time
    Grant(Box<grant::GrantArgs>),
    /// List grants, and what is left of their limits
    Grants(grants::GrantsArgs),
    /// Sign a grant again
    Renew(grant::RenewArgs),
    /// End a grant, or everything that you have signed
    Revoke(grants::RevokeArgs),
    /// Run a program confined, with a job's grants, a budget and a way back
    Run(Box<run::RunArgs>),
    /// Run a job's command on a schedule
    Arm(arm::ArmArgs),
    /// End a job's schedule
    Disarm(arm::DisarmArgs),
    /// Stand between an agent and an MCP server
    Mcp(mcp::McpArgs),
    /// Let an MCP server's read-only tools be called unasked
    Trust(trust::TrustArgs),
    /// Offer the gate over HTTP, to applications and CI runners, with the web inbox
    Serve(serve::ServeArgs),
    /// Make, list and end a server's worker tokens and consent keys
    #[command(subcommand)]
    Token(token::TokenCommand),
    /// See what waits for you, and what was done
    #[command(alias = "status")]
    Inbox(inbox::InboxArgs),
    /// Have questions and notices sent to you, and test the channels
    Notify(notify::NotifyArgs),
    /// Print a link that opens the web inbox
    Login(login::LoginArgs),
    /// Add, list and remove the passkeys that say yes in the web inbox
    Passkey(passkey::PasskeyArgs),
    /// Say yes to held actions
    Approve(answers::ApproveArgs),
    /// Say no to questions, and tell later runs why
    Deny(answers::DenyArgs),
    /// Answer an agent's question
    Answer(answers::AnswerArgs),
    /// Take back what an agent did
    Undo(undo::UndoArgs),
    /// Show what a run or an action changed, as a patch
    Diff(diff::DiffArgs),
    /// Refuse every call, at once, until you resume
    Stop(stop::StopArgs),
    /// Lift a stop
    Resume(stop::ResumeArgs),
    /// List questions in full, or mirror them into a file
    Questions(questions::QuestionsArgs),
    /// Show every decision
    Log(log::LogArgs),
    /// Ask the owner a question, and go on with a default
    Ask(ask::AskArgs),
    /// Record that one task comes after another
    Task(ask::TaskArgs),
    /// Print the tasks that wait on no question
    Ready(ask::ReadyArgs),
    /// Judge a host's tool call on standard input
    Hook(hook::HookArgs),
    /// Print a script that completes these commands in your shell
    #[command(after_help = "Example:\n  source <(sayso completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Write a manual page for every command
    Man(man::ManArgs),
}

impl Cli {
    pub(crate) fn run(self) -> Result<ExitCode> {
        match self.command {
            Command::Audit(_)
            | Command::Rules(_)
            | Command::Drill(_)
            | Command::Explain(_)
            | Command::Hook(_)
            | Command::Mcp(_)
            | Command::Man(_)
            | Command::Completions { .. } => {}
            Command::Ask(_) | Command::Task(_) | Command::Ready(_) | Command::Questions(_) => run::catch_up(),
            _ if ::run::inside::supervisor().is_some() => {
                bail!(
                    "this command is the owner's, and this is inside a run; to put a question to them, use `sayso ask`"
                )
            }
            // A stop waits for nothing.
            Command::Stop(_) => {}
            Command::Notify(ref args) if args.is_courier() => {}
            _ => run::catch_up(),
        }
        match self.command {
            Command::Grant(_) | Command::Renew(_) | Command::Approve(_) => open_gate()?.ensure_not_remote()?,
            Command::Grants(_) | Command::Inbox(_) | Command::Questions(_) | Command::Log(_) | Command::Stop(_)
                if open_gate().is_ok_and(|gate| gate.is_remote()) =>
            {
                crate::terminal::remark!("This is for this machine alone. The server in SAYSO_SERVER has the rest.");
            }
            _ => {}
        }
        match self.command {
            Command::Audit(args) => return audit::audit(&args),
            Command::Rules(args) => return audit::rules(&args),
            Command::Drill(args) => return drill::drill(args),
            Command::Init(args) => init::init(&args)?,
            Command::Install(args) => install::install(&args)?,
            Command::Uninstall(args) => install::uninstall(&args)?,
            Command::Doctor(args) => return doctor::doctor(&args),
            Command::Explain(args) => explain::explain(&args)?,
            Command::Grant(args) => grant::grant(*args)?,
            Command::Grants(args) => grants::grants(&args)?,
            Command::Renew(args) => grant::renew(&args)?,
            Command::Revoke(args) => grants::revoke(&args)?,
            Command::Run(args) => return Ok(run::run(*args)),
            Command::Arm(args) => arm::arm(args)?,
            Command::Disarm(args) => arm::disarm(&args)?,
            Command::Mcp(args) => return mcp::mcp(args),
            Command::Trust(args) => trust::trust(&args)?,
            Command::Serve(args) => serve::serve(args)?,
            Command::Token(command) => token::token(command)?,
            Command::Inbox(args) => inbox::inbox(&args)?,
            Command::Notify(args) => return notify::notify(args),
            Command::Login(args) => login::login(&args)?,
            Command::Passkey(args) => passkey::passkey(args)?,
            Command::Approve(args) => return answers::approve(&args),
            Command::Deny(args) => answers::deny(&args)?,
            Command::Answer(args) => answers::answer(&args)?,
            Command::Diff(args) => diff::diff(&args)?,
            Command::Undo(args) => return undo::undo(&args),
            Command::Stop(args) => stop::stop(args)?,
            Command::Resume(args) => stop::resume(&args)?,
            Command::Questions(args) => questions::questions(&args)?,
            Command::Log(args) => log::log(&args)?,
            Command::Ask(args) => return ask::ask(args),
            Command::Task(args) => ask::task(&args)?,
            Command::Ready(args) => ask::ready(&args)?,
            Command::Hook(args) => return Ok(hook::hook(args)),
            Command::Man(args) => man::man(&args)?,
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "sayso", &mut script);
                String::from_utf8_lossy(&script).lines().for_each(|line| crate::terminal::say!(line));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

fn open_gate() -> Result<Gate> {
    Ok(Gate::new(Home::from_env()?))
}

/// The checkpoint of an agent that runs this command, and who it is there. Inside a run, the supervisor says who.
fn checkpoint(door: gate::Door) -> Result<(Box<dyn gate::Checkpoint>, gate::Caller)> {
    Ok(match ::run::inside::supervisor() {
        Some(supervisor) => (Box::new(supervisor), gate::Caller::default()),
        None => (open_gate()?.checkpoint(), gate::Caller::interactive(door, gate::repository_of(&here()?))),
    })
}

/// The world as an agent started in the current folder would find it.
fn here() -> Result<Disk> {
    Ok(Disk::new(std::env::current_dir().context("the current folder cannot be read")?))
}

fn job_name(name: &str) -> Result<String, &'static str> {
    name.parse::<consent::Job>().map(String::from)
}
