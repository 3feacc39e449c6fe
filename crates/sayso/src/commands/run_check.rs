//! `sayso run --check`.

use std::process::ExitCode;

use anyhow::Result;
use consent::{Capability, Dimension, Grant, Rule};
use gate::{Gate, text};
use run::Options;
use run::check::Lack;

use crate::terminal::{self, Confirm, good, notable, paragraph, say, typed};

fn sentence(lack: &Lack, job: &str) -> String {
    match lack {
        Lack::Confinement(cause) => format!("It cannot be confined here: {cause}"),
        Lack::Program(name) => format!("There is no program {name}."),
        Lack::LocalServer { variable, address, is_listening: true } => {
            format!("{variable} names {address}, which a run reaches only with net.connect.")
        }
        Lack::LocalServer { variable, address, is_listening: false } => format!(
            "{variable} names {address}, where nothing listens now. Unless the job starts that server itself, start it and check again."
        ),
        Lack::RemoteServer { variable, address } => format!(
            "{variable} names {address}, on another machine. If the job must use it: \
             sayso grant {job} net.connect --host {address} --expose {variable}"
        ),
        Lack::McpTools { server } => format!(
            "Each call to the MCP server {server} will be held. `sayso trust` frees its reads, and this all its tools: \
             sayso grant {job} tool.call --tool 'mcp__{server}__*'"
        ),
        Lack::McpProgram { server, program } => format!("The MCP server {server} needs {program}, which is not there."),
        Lack::ModelLogin { host } => format!("{host} has no login or API key that a run can use."),
        Lack::Model { address, cause } => format!("The model at {address} cannot be reached: {cause}."),
        Lack::ModelInSettings { file, variable } => {
            format!(
                "Calls to the model that {} names will be held. Export its address as {variable} too.",
                terminal::place(file)
            )
        }
        Lack::Unsaved(remark) => remark.clone(),
        Lack::Variables(names) => format!(
            "These variables are withheld: {}. --env passes a setting, and a grant's --expose hands a secret over.",
            text::list(names, usize::MAX)
        ),
    }
}

/// `grant` has what the flags ask for, and `is_named` says that it is for a job that can have one.
pub(super) fn check(
    gate: &Gate,
    options: &Options,
    mut grant: Grant,
    is_named: bool,
    confirm: Confirm,
) -> Result<ExitCode> {
    let (lacks, job) = (run::check::lacks(gate, options)?, if is_named { &options.job } else { "JOB" });
    let mut lines: Vec<_> = lacks.iter().map(|lack| sentence(lack, job)).collect();
    if !gate.is_remote() && notify::Channel::all(gate.home())?.is_empty() {
        lines.push("No channel will tell you of a question or a notice. `sayso notify add` sets one up.".into());
    }
    lines
        .iter()
        .flat_map(|line| line.lines().enumerate())
        .for_each(|(at, line)| paragraph(notable(if at == 0 { "! " } else { "  " }), line));

    // Nothing else is offered: a server elsewhere, or all of a server's tools, needs a thought of its own.
    let local = |lack: &Lack| match lack {
        Lack::LocalServer { address, is_listening: true, .. } => Some(address.clone()),
        _ => None,
    };
    let addresses: Vec<_> = lacks.iter().filter_map(local).collect();
    let mut left = lines.len();
    if !addresses.is_empty() {
        let scope = [(Dimension::Host, addresses.clone())].into();
        grant.rules.push(Rule { capability: Capability::NetConnect, scope, except: Default::default(), own: false });
    }
    if !grant.rules.is_empty() {
        if is_named && !gate.is_remote() && (confirm.yes || terminal::is_attended()) {
            let id = super::signing::sign_grant(gate, grant, None, confirm)?;
            say!(good(format!("Granted {id}.")));
            left -= addresses.len();
        } else {
            say!(
                "To be offered one grant for this, run it at a terminal and name a job: ",
                typed(format!("sayso run {job} --check"))
            );
        }
    }
    if left == 0 {
        say!(good("Nothing that sayso can foresee is lacking."));
    }
    Ok(ExitCode::from(u8::from(left > 0)))
}
