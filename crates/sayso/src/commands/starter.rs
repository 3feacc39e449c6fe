//! The few terms that `sayso init` offers: none ticked, and all signed with one passphrase.

use std::collections::BTreeMap;

use anyhow::Result;
use consent::{Capability, Dimension, Grant, Rule, Scope};
use dialoguer::theme::ColorfulTheme;
use dialoguer::{Input, MultiSelect};
use effects::World;
use gate::{Claim, Gate, INTERACTIVE, Key, Statement, text, time};
use hook::ListedServer;

use super::terms::{Terms, WantedScope};
use crate::terminal::{self, Confirm, bold, good, notable, remark, say};

const LIFE: consent::Time = 90 * time::DAY;

enum Starter {
    Database,
    Branches,
    Server(ListedServer),
}

impl Starter {
    fn label(&self) -> String {
        match self {
            Self::Database => "write to, migrate and drop databases on this machine".into(),
            Self::Branches => "push to any branch but the default and release branches".into(),
            Self::Server(server) => format!(
                "call the reading tools of the MCP server \"{}\" (it is started now, to list them)",
                text::line(&server.name, 40)
            ),
        }
    }
}

pub(super) fn offer(gate: &Gate) -> Result<()> {
    let confirm = Confirm { yes: false };
    if gate.is_remote() || confirm.ask("Choose a few things that agents may do unasked, in every repository?").is_err()
    {
        return Ok(());
    }
    let servers = ListedServer::all().into_iter().map(Starter::Server);
    let starters: Vec<_> = [Starter::Database, Starter::Branches].into_iter().chain(servers).collect();
    let ticked = MultiSelect::with_theme(&ColorfulTheme::default())
        .with_prompt("Space ticks, Enter goes on")
        .items(starters.iter().map(Starter::label))
        .report(false)
        .interact_opt()?;

    let (world, mut rules, mut statements) = (super::here()?, Vec::new(), Vec::new());
    for starter in ticked.into_iter().flatten().map(|index| &starters[index]) {
        match starter {
            Starter::Database => {
                let capabilities = [Capability::DbWrite, Capability::DbMigrate, Capability::DbDestroy];
                rules.extend(wanted(Dimension::Host, "localhost").rules(&capabilities, &world)?);
            }
            Starter::Branches => rules.extend(own_branches(&world)?),
            Starter::Server(server) => match reading_tools(gate, server) {
                Ok(statement) => statements.push(statement),
                Err(cause) => remark!(notable("Left out: "), format!("{}: {cause:#}", server.name)),
            },
        }
    }
    if !rules.is_empty() {
        let terms = Terms { rules, expires: Some(time::now() + LIFE), ..Terms::default() };
        let grant = owner::grants::draft(INTERACTIVE, Some(Grant::EVERYWHERE.into()), terms, &world)?;
        statements.push(gate.grant_statement(grant, None));
    }
    if statements.is_empty() {
        return Ok(());
    }
    statements.iter().flat_map(|one| terminal::fold(&one.sentence, 0)).for_each(|line| remark!(bold(line)));
    if confirm.ask("Sign this?").is_err() {
        return Ok(());
    }
    for (statement, signed) in statements.iter().zip(Key::of(gate.home())?.sign_all(&statements)?) {
        if let Claim::Trust { server, tools, .. } = &statement.claim {
            gate.accept_trust(server, &signed)?;
            say!(good(format!("Trusted {}.", text::count(tools.len(), "tool"))));
        } else if let Some(id) = gate.accept(&signed)? {
            super::signing::say_granted(id);
        }
    }
    Ok(())
}

fn wanted(dimension: Dimension, pattern: &str) -> WantedScope {
    WantedScope { scope: Scope::from([(dimension, vec![pattern.into()])]), everywhere: true, ..WantedScope::default() }
}

fn own_branches(world: &dyn World) -> Result<Vec<Rule>> {
    let here = world.workspace().and_then(|workspace| world.repository(workspace)?.repo());
    let usual = here.and_then(|repo| Some(format!("{}/*", repo.rsplit_once('/')?.0)));
    let repos: String = Input::with_theme(&ColorfulTheme::default())
        .with_prompt("Push to which repositories (such as acme/*)")
        .with_initial_text(usual.unwrap_or_default())
        .validate_with(|given: &String| Dimension::Repo.pattern(given).map(drop))
        .interact_text()?;
    Ok(wanted(Dimension::Repo, &repos).rules(&[Capability::GitPush], world)?)
}

fn reading_tools(gate: &Gate, listed: &ListedServer) -> Result<Statement> {
    let server = match &listed.url {
        Some(url) => super::mcp::at_address(url, &listed.headers)?,
        None => mcp::Server::Command { words: listed.command.clone(), variables: listed.variables.clone() },
    };
    let tools = mcp::list_tools(server)?.into_iter().filter(|tool| tool.says_read_only);
    let tools: BTreeMap<_, _> = tools.map(|tool| (tool.name, tool.digest)).collect();
    anyhow::ensure!(!tools.is_empty(), "none of its tools says that it only reads");
    let called = listed.url.clone().unwrap_or_else(|| listed.command.join(" "));
    Ok(super::trust::statement(gate, &listed.identity(), &called, tools))
}
