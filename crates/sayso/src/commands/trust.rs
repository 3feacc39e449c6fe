//! `sayso trust`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use gate::{Claim, Gate, Key, Statement, text};
use serde_json::json;

use super::mcp::ServerArgs;
use crate::terminal::{self, Confirm, Format, bold, good, remark, say};

#[derive(clap::Args)]
#[command(
    after_help = "Name the server exactly as you do to `sayso mcp`. A tool whose definition changes loses this trust."
)]
pub(crate) struct TrustArgs {
    /// Trust only the read-only tools whose names match
    #[arg(long = "tool", value_name = "GLOB")]
    tools: Vec<String>,
    /// End the trust in this server. It needs no passphrase
    #[arg(long, conflicts_with = "tools")]
    forget: bool,
    #[command(flatten)]
    confirm: Confirm,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) fn trust(args: &TrustArgs) -> Result<()> {
    args.format.begin();
    let (gate, server) = (super::open_gate()?, args.server.server()?);
    let identity = server.identity();
    if args.forget {
        ensure!(gate.forget_trust(&identity)?, "that server is not trusted; name it exactly as you did to trust it");
        say!(good("Forgotten."), " Each of its tools needs tool.call again.");
        return args.format.finish(json!({ "trusted": [] }));
    }
    gate.ensure_not_remote()?;
    let key = Key::of(gate.home())?;
    let is_chosen = |name: &str| args.tools.is_empty() || args.tools.iter().any(|it| consent::glob::matches(it, name));
    let (trusted, others): (Vec<_>, Vec<_>) =
        mcp::list_tools(server)?.into_iter().partition(|tool| tool.says_read_only && is_chosen(&tool.name));
    let tools: BTreeMap<_, _> = trusted.into_iter().map(|tool| (tool.name, tool.digest)).collect();
    let names: Vec<_> = tools.keys().cloned().collect();
    let others: Vec<_> = others.into_iter().map(|tool| tool.name).collect();
    if names.is_empty() {
        gate.forget_trust(&identity)?;
        say!("There is nothing to sign: no such tool of this server says that it only reads. Each needs tool.call.");
        return args.format.finish(json!({ "trusted": names, "others": others }));
    }

    let called = args.server.url.clone().unwrap_or_else(|| args.server.command.join(" "));
    let mut statement = statement(&gate, &identity, &called, tools);
    if !others.is_empty() {
        statement.sentence += &format!(" These still need tool.call: {}.", text::list(&others, 20));
    }
    terminal::fold(&statement.sentence, 0).into_iter().for_each(|line| remark!(bold(line)));
    args.confirm.ask("Sign this?")?;
    gate.accept_trust(&identity, &key.sign(&statement)?)?;
    say!(good(format!("Trusted {}.", text::count(names.len(), "tool"))));
    args.format.finish(json!({ "trusted": names, "others": others }))
}

/// `called` is the server's command or address, and `tools` has the digest of each tool's definition.
pub(super) fn statement(gate: &Gate, identity: &str, called: &str, tools: BTreeMap<String, String>) -> Statement {
    let sentence = format!(
        "Any job may call these tools of `{}` unasked, on its word that they only read: {}. Behind `sayso mcp`, a tool \
         that changes loses this trust.",
        gate::redact(called),
        text::list(tools.keys(), usize::MAX),
    );
    gate.statement(sentence, Claim::Trust { server: identity.into(), tools, name: None })
}
