//! The `sayso` command: arguments and terminal output. It decides nothing itself.

mod commands;
mod terminal;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.get(1).is_some_and(|command| command == "hook") {
        sandbox::exit_after(hook::DEADLINE, hook::TOO_LATE, hook::BLOCKING_STATUS);
    }
    gate::on_announcement(notify::wake);
    // The hook runs before every tool call, and must fail in its host's terms, so it comes before the parser.
    if let Some(status) = run::inside::play_part().or_else(|| commands::hook::intercept(&arguments)) {
        return status;
    }
    commands::Cli::from_arguments(&arguments).run().unwrap_or_else(|error| {
        terminal::report(&error);
        ExitCode::from(2)
    })
}
