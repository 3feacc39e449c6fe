//! `sayso serve`.

use std::io::Write;
use std::net::TcpListener;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use consent::Time;
use gate::{Credential, Home};
use serde_json::json;
use server::{Options, Tls};

#[derive(clap::Args)]
#[command(after_help = "SAYSO_WEBHOOK_URL and SAYSO_WEBHOOK_SECRET send customers' events to your application.")]
pub(crate) struct ServeArgs {
    /// Where to listen. Port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7296")]
    listen: String,
    /// Most requests a second for each token and owner
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Speak HTTPS, with this chain of certificates in PEM
    #[arg(long, value_name = "FILE", requires = "tls_key", conflicts_with = "child")]
    tls_cert: Option<PathBuf>,
    /// The certificate's private key in PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Close a connection that has said nothing for this long
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = gate::time::parse_span)]
    idle: Time,
    /// Guard nothing: record what would be held, and let it through. For these jobs, or for all
    #[arg(long, value_name = "JOB", num_args = 0.., value_delimiter = ',', value_parser = super::job_name)]
    observe_only: Option<Vec<String>>,
    /// Log every request, and not just those that fail
    #[arg(long)]
    verbose: bool,
    /// For SDKs: take a free port, print a worker token, and end when standard input does
    #[arg(long, conflicts_with = "listen")]
    child: bool,
}

fn webhook() -> Result<Option<notify::Webhook>> {
    let variable = |name| std::env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let Some(url) = variable("SAYSO_WEBHOOK_URL") else { return Ok(None) };
    let url = notify::checked_address(url).context("SAYSO_WEBHOOK_URL cannot be used")?;
    let webhook = notify::Webhook::new(url, &variable("SAYSO_WEBHOOK_SECRET").unwrap_or_default());
    webhook.map(Some).context("SAYSO_WEBHOOK_SECRET cannot be used")
}

pub(super) fn serve(args: ServeArgs) -> Result<()> {
    let ServeArgs { listen, rate, tls_cert, tls_key, idle, observe_only, verbose, child } = args;
    let tls = tls_cert.zip(tls_key).map(|(chain, key)| Tls::load(&chain, &key)).transpose()?;
    let (scheme, idle) = (if tls.is_some() { "https" } else { "http" }, Duration::from_secs(idle.unsigned_abs()));
    let address = if child { "127.0.0.1:0" } else { &listen };
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; choose another address with --listen"))?;
    let (child, token) = child.then(|| Credential::worker("child", Time::MAX)).transpose()?.unzip();
    let announce = |address| {
        let mut line = json!({ "url": format!("{scheme}://{address}") });
        if let Some(token) = token {
            line["token"] = token.into();
        }
        // Whoever chose the address need not be listening.
        let _ = writeln!(std::io::stdout(), "{line}");
    };
    let options = Options { rate, tls, idle, webhook: webhook()?, observed: observe_only, verbose, child };
    Ok(server::serve(Home::from_env()?, listener, options, announce)?)
}
