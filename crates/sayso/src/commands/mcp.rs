//! `sayso mcp`.

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use effects::World;
use gate::Policy;
use mcp::{Door, Endpoint, Server};

use crate::terminal::remark;

/// Which MCP server is meant.
#[derive(clap::Args)]
pub(crate) struct ServerArgs {
    /// What the host calls this server. Tools are then named mcp__NAME__TOOL, as the hook names them
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub(super) name: Option<String>,
    /// The address of a server that speaks streamable HTTP
    #[arg(long, conflicts_with = "command")]
    pub(super) url: Option<String>,
    /// Send this with every request to --url, such as 'Authorization: Bearer …'
    #[arg(long = "header", value_name = "NAME: VALUE", conflicts_with = "command")]
    headers: Vec<String>,
    /// The command that starts the server
    #[arg(last = true, value_name = "SERVER", required_unless_present = "url")]
    pub(super) command: Vec<String>,
}

impl ServerArgs {
    pub(super) fn server(&self) -> Result<Server> {
        self.url.as_ref().map_or_else(
            || Ok(Server::Command { words: self.command.clone(), variables: Vec::new() }),
            |url| at_address(url, &self.headers),
        )
    }
}

pub(super) fn at_address(url: &str, headers: &[String]) -> Result<Server> {
    let client = Arc::new(proxy::Client::from_environment()?);
    Ok(Server::Http(Endpoint::new(url, headers, move |request| {
        let client = client.clone();
        Box::pin(async move { client.send(request).await })
    })?))
}

#[derive(clap::Args)]
#[command(after_help = "Give this to your agent's host in place of the server's own command. Each tool then needs \
    `tool.call`, except those that `sayso trust` has signed for.")]
pub(crate) struct McpArgs {
    /// The job whose grants apply. Inside a run, it is the run's [default: interactive]
    #[arg(long, value_parser = super::job_name)]
    job: Option<String>,
    /// Serve HTTP on this loopback address, such as 127.0.0.1:7411, in place of standard input and output
    #[arg(long, value_name = "ADDRESS", conflicts_with = "command")]
    listen: Option<SocketAddr>,
    #[command(flatten)]
    server: ServerArgs,
}

pub(super) fn mcp(McpArgs { job, listen, server }: McpArgs) -> Result<ExitCode> {
    let (server, name) = (server.server()?, server.name);
    let door = Door::new(client(job)?, &server, name);
    let Some(address) = listen else { return Ok(mcp::relay(door, server)?.into()) };
    let Server::Http(endpoint) = server else { bail!("--listen needs --url") };
    ensure!(address.ip().is_loopback(), "--listen takes a loopback address, since whoever connects uses your grants");
    let listener = TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?;
    remark!(format!("Listening on http://{}/mcp", listener.local_addr()?));
    match mcp::listen(door, endpoint, listener)? {}
}

fn client(job: Option<String>) -> Result<mcp::Client> {
    let (checkpoint, mut caller) = super::checkpoint(gate::Door::Mcp)?;
    caller.job = job.unwrap_or(caller.job);
    caller.origin.session = Some(gate::unique_id());
    let (home, workspace) = (gate::Home::from_env(), super::here()?.workspace().map(Path::to_owned));
    // Inside a run there may be no home folder, and the supervisor's policy applies.
    let policy = move || home.as_ref().map(|home| Policy::load(home, workspace.as_deref())).unwrap_or_default();
    Ok(mcp::Client { checkpoint, caller, policy: Box::new(policy) })
}
