//! The first page of help, and what to try after the commonest mistakes.

use std::ffi::OsString;

use anstyle::Style;
use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, Parser};

use super::Cli;

/// Any command that is in no group is listed under the last.
const GROUPS: [(&str, &str); 7] = [
    ("Audit code", "audit rules drill"),
    ("Set up", "init install uninstall notify doctor"),
    ("Let agents work", "grant grants renew revoke run arm disarm explain"),
    ("See and answer", "inbox approve deny answer diff undo stop resume questions log"),
    ("Servers and MCP", "mcp trust serve token login passkey"),
    ("For agents", "ask task ready hook"),
    ("Other", ""),
];

impl Cli {
    /// Exits with help or an error, if that is all that the arguments call for.
    pub(crate) fn from_arguments(arguments: &[OsString]) -> Self {
        let mut error = match Self::try_parse_from(arguments) {
            Ok(cli) => return cli,
            Err(error) => error,
        };
        let tip = match (error.kind(), arguments.get(1).and_then(|name| name.to_str())) {
            (ErrorKind::DisplayHelp | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand, _)
                if arguments.len() < 3 =>
            {
                grouped().try_get_matches_from(arguments).err().unwrap_or(error).exit()
            }
            (ErrorKind::UnknownArgument | ErrorKind::MissingRequiredArgument, Some("run" | "arm" | "drill"))
                if arguments.iter().all(|word| word != "--") =>
            {
                "the program goes after `--`, as in `sayso run overnight -- npm test`"
            }
            (ErrorKind::MissingRequiredArgument, Some("approve" | "deny" | "answer" | "undo")) => {
                "`sayso inbox` shows what there is, each with the command to type"
            }
            (ErrorKind::MissingRequiredArgument, Some("revoke" | "renew")) => "`sayso grants` lists them",
            (ErrorKind::ValueValidation, Some("deny")) => "a reason goes after --reason",
            _ => error.exit(),
        };
        if error.get(ContextKind::Suggested).is_none() {
            error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
        }
        error.exit()
    }
}

fn grouped() -> clap::Command {
    let root = Cli::command();
    let (heading, literal) = (Style::new().bold().underline(), Style::new().bold());
    let mut rest: Vec<_> = root.get_subcommands().filter(|command| !command.is_hide_set()).collect();
    let mut page = String::new();
    for (title, names) in GROUPS {
        page += &format!("\n{heading}{title}:{heading:#}\n");
        let members =
            rest.extract_if(.., |command| names.is_empty() || names.split(' ').any(|name| name == command.get_name()));
        for command in members {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            page += &format!("  {literal}{:12}{literal:#} {about}\n", command.get_name());
        }
    }
    let options = format!("{heading}Options:{heading:#}\n{{options}}");
    root.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n{page}\n{options}{{after-help}}"))
}
