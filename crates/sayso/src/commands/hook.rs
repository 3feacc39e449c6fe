//! `sayso hook`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use gate::{Denial, Home};
use hook::Host;

#[derive(clap::Args)]
#[command(
    after_help = "`sayso install` sets this up. It prints nothing to let a call through, and exits 2 to block one."
)]
pub(crate) struct HookArgs {
    #[arg(value_parser = host_name())]
    host: Host,
    /// The folder of the ledger and snapshots
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The folder of config.toml and the list of signers
    #[arg(long, value_name = "DIR")]
    config: Option<PathBuf>,
}

pub(super) fn host_name() -> impl TypedValueParser<Value = Host> {
    PossibleValuesParser::new(Host::all().map(Host::name)).try_map(|name| Host::from_name(&name).ok_or("unknown"))
}

/// Answers the forms that hosts use. Any other goes to the full parser, whose errors exit 2 and so also block.
pub(crate) fn intercept(arguments: &[OsString]) -> Option<ExitCode> {
    let (host, state, config) = match arguments {
        [_, command, host] if command == "hook" => (host, None, None),
        [_, command, host, first, state, second, config]
            if command == "hook" && first == "--state" && second == "--config" =>
        {
            (host, Some(state.into()), Some(config.into()))
        }
        _ => return None,
    };
    Some(hook(HookArgs { host: Host::from_name(host.to_str()?)?, state, config }))
}

pub(super) fn hook(HookArgs { host, state, config }: HookArgs) -> ExitCode {
    hook::serve(host, move |payload| {
        let home = match (state, config) {
            (Some(state), config) => Home { config: config.unwrap_or_else(|| state.clone()), state },
            (None, config) => {
                let home = Home::from_env().map_err(Denial::unavailable)?;
                Home { config: config.unwrap_or(home.config), state: home.state }
            }
        };
        hook::answer(payload, home)
    })
}
