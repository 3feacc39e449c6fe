//! `sayso serve`.

use std::io::Write;
use std::net::TcpListener;

use anyhow::{Context, Result};
use consent::Time;
use gate::{Credential, Home};
use serde_json::json;
use server::Options;

#[derive(clap::Args)]
#[command(
    after_help = "It speaks plain HTTP. To reach it from another machine, put a proxy that speaks HTTPS before it."
)]
pub(crate) struct ServeArgs {
    /// Where to listen. Port 0 takes any that is free
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7296")]
    listen: String,
    /// Most requests a second for each token
    #[arg(long, value_name = "N", default_value_t = 2000, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// Log every request, and not just those that fail
    #[arg(long)]
    verbose: bool,
    /// For SDKs: take a free port, print a worker token, and end when standard input does
    #[arg(long, conflicts_with = "listen")]
    child: bool,
}

pub(super) fn serve(ServeArgs { listen, rate, verbose, child }: ServeArgs) -> Result<()> {
    let address = if child { "127.0.0.1:0" } else { &listen };
    let listener = TcpListener::bind(address)
        .with_context(|| format!("cannot listen on {address}; choose another address with --listen"))?;
    let (child, token) = child.then(|| Credential::worker("child", Time::MAX)).transpose()?.unzip();
    let announce = |address| {
        let mut line = json!({ "url": format!("http://{address}") });
        if let Some(token) = token {
            line["token"] = token.into();
        }
        // Whoever chose the address need not be listening.
        let _ = writeln!(std::io::stdout(), "{line}");
    };
    Ok(server::serve(Home::from_env()?, listener, Options { rate, verbose, child }, announce)?)
}
