//! `sayso install` and `sayso uninstall`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use hook::{Edit, Host, Installation};
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use crate::terminal::{self, Confirm, Format, bad, bold, dim, good, notable, place, say, typed};

#[derive(clap::Args)]
pub(crate) struct InstallArgs {
    /// Without any, every host that you have
    #[arg(value_name = "HOST", value_parser = super::hook::host_name())]
    hosts: Vec<Host>,
    /// Show each line that would change
    #[arg(long)]
    diff: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
}

#[derive(clap::Args)]
pub(crate) struct InstallOptions {
    #[command(flatten)]
    args: InstallArgs,
    /// Also put `sayso mcp` in front of the MCP servers that they start, and Claude Desktop's if no host is named
    #[arg(long)]
    mcp: bool,
}

/// An edit, and what it does in a few words.
type Step = (Edit, String);

impl InstallArgs {
    fn doors(&self, program: Option<&Path>) -> Result<Vec<Step>> {
        let every = || Host::all().chain(Host::hookless()).collect();
        let verb = if program.is_some() { "puts `sayso mcp` in front of" } else { "takes `sayso mcp` away from" };
        let mut steps = Vec::new();
        for host in if self.hosts.is_empty() { every() } else { self.hosts.clone() } {
            let edits = host.move_door(program)?.into_iter();
            steps.extend(edits.map(|(edit, names)| (edit, format!("{verb} {}", gate::text::list(names, 8)))));
        }
        Ok(steps)
    }

    /// `doors` is asked again once `steps` are made, since one file may hold both hooks and servers.
    fn apply(&self, mut steps: Vec<Step>, doors: impl Fn() -> Result<Vec<Step>>) -> Result<()> {
        steps.retain(|(edit, _)| edit.before != edit.after);
        let planned = doors()?;
        for (edit, summary) in steps.iter().chain(&planned) {
            say!(bold(place(&edit.file)), dim(": "), summary);
            if self.diff {
                show_diff(edit);
            }
        }
        if !steps.is_empty() || !planned.is_empty() {
            self.confirm.ask("Make these changes?")?;
        }
        steps.iter().try_for_each(|(edit, _)| edit.apply())?;
        Ok(doors()?.iter().try_for_each(|(edit, _)| edit.apply())?)
    }

    fn installations(&self) -> Result<Vec<Installation>> {
        let chosen = |host: &Host| if self.hosts.is_empty() { host.is_present() } else { self.hosts.contains(host) };
        Ok(Host::all().filter(chosen).map(Installation::of).collect::<Result<_, _>>()?)
    }
}

pub(super) fn install(InstallOptions { args, mcp }: &InstallOptions) -> Result<()> {
    args.format.begin();
    let home = gate::Home::from_env()?;
    let program = lasting_path().context("cannot find sayso's own program")?;
    let installations = args.installations()?;
    let doors = || if *mcp { args.doors(Some(&program)) } else { Ok(Vec::new()) };
    ensure!(
        !installations.is_empty() || !doors()?.is_empty(),
        "found no agent host; name one, as in `sayso install claude`"
    );
    let mut steps = Vec::new();
    for installation in &installations {
        let title = installation.host.title();
        steps.push((installation.install(&program, &home)?, format!("has {title} ask sayso before each tool call")));
        steps.extend(installation.enable()?.into_iter().map(|edit| (edit, format!("has {title} load it"))));
        steps.extend(installation.close_gap()?.map(|edit| (edit, format!("closes a way around {title}'s hook"))));
    }
    args.apply(steps, doors)?;
    let (mut installed, mut is_guarding) = (Vec::new(), false);
    for Installation { host, .. } in installations {
        let installation = Installation::of(host)?;
        let faults = installation.faults(&home, None);
        match faults.is_empty() {
            true => say!(good("✓ "), host.title(), " has the hook, from its next session on."),
            false => say!(notable("! "), host.title(), " has the hook, but it guards nothing until you see to this:"),
        }
        is_guarding |= faults.is_empty();
        let remote = if *mcp { host.remote_servers() } else { Vec::new() };
        if !remote.is_empty() {
            let names = gate::text::list(remote, 8);
            terminal::paragraph(
                "  - ",
                &format!("Servers at an address are left to the hook, since the host holds their logins: {names}."),
            );
        }
        let steps: Vec<_> = faults.into_iter().chain(installation.gap()).collect();
        steps.iter().for_each(|step| terminal::paragraph("  - ", &terminal::with_tildes(step)));
        installed.push(json!({ "host": host, "file": installation.file.to_string_lossy(), "steps": steps }));
    }
    match is_guarding {
        true => say!("Actions that cannot be taken back are now held for you. To see them: ", typed("sayso inbox")),
        false => say!("Then check it: ", typed("sayso doctor")),
    }
    match gate::Key::of(&home) {
        Ok(_) => say!("To say yes in advance: ", typed("sayso grant interactive")),
        Err(_) => say!("To be able to say yes, make your key: ", typed("sayso init")),
    }
    args.format.finish(json!({ "installed": installed }))
}

pub(super) fn uninstall(args: &InstallArgs) -> Result<()> {
    args.format.begin();
    let mut installations = args.installations()?;
    installations.retain(Installation::is_installed);
    let outcome = json!({ "uninstalled": installations.iter().map(|found| found.host).collect::<Vec<_>>() });
    if installations.is_empty() && args.doors(None)?.is_empty() {
        say!("There is no hook to take out.");
        return args.format.finish(outcome);
    }
    let mut steps = Vec::new();
    for installation in &installations {
        steps.push((installation.uninstall()?, "takes the hook out".into()));
        let added = installation.disable()?.into_iter().chain(installation.reopen_gap()?);
        steps.extend(added.map(|edit| (edit, "takes out what `install` added".into())));
    }
    args.apply(steps, || args.doors(None))?;
    if !installations.is_empty() {
        let hosts = gate::text::list(installations.iter().map(|installation| installation.host.title()), usize::MAX);
        say!(format!("The hook is out of {hosts}. Your key, grants and records are as they were."));
    }
    args.format.finish(outcome)
}

/// Package managers keep a link on the `PATH` to a file that moves with every upgrade.
fn lasting_path() -> std::io::Result<std::path::PathBuf> {
    let real = std::env::current_exe()?;
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut links =
        std::env::split_paths(&path).filter(|folder| folder.is_absolute()).map(|folder| folder.join("sayso"));
    Ok(links.find(|link| link.canonicalize().is_ok_and(|target| target == real)).unwrap_or(real))
}

fn show_diff(edit: &Edit) {
    let diff = TextDiff::from_lines(&edit.before, &edit.after);
    for change in diff.grouped_ops(2).iter().flatten().flat_map(|operation| diff.iter_changes(operation)) {
        let line = format!("{} {}", change.tag(), gate::redact(change.value().trim_end()));
        say!(match change.tag() {
            ChangeTag::Insert => good(line),
            ChangeTag::Delete => bad(line),
            ChangeTag::Equal => dim(line),
        });
    }
    say!();
}
