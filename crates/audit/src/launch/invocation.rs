//! Recognises a command line that starts an agent host, and reads its flags.

use catalog::Agent;
use effects::shell::UNKNOWN;

use crate::sources::name_of;

/// First operands with which a host does something other than run its agent.
const CHORES: &str = "mcp config plugin plugins login logout auth doctor update upgrade install setup-token extensions \
    hooks features completion help version models migrate-installer mcp-server app-server sandbox apply serve status remote-control gateway";
const QUERIES: [&str; 5] = ["--version", "--help", "-h", "-v", "-V"];

#[derive(Clone)]
pub(super) struct Invocation {
    pub(super) agent: Agent,
    pub(super) arguments: Vec<String>,
    /// Whether the host was told by its flags alone.
    pub(super) guessed: bool,
}

/// The host that a word names, as a path or as a package with a version.
pub(super) fn agent_named(word: &str) -> Option<Agent> {
    let unversioned = word.rsplit_once('@').map(|it| it.0).filter(|name| !name.is_empty()).unwrap_or(word);
    let program = name_of(unversioned).trim_end_matches(".exe").trim_end_matches(".cmd");
    let agent = Agent::of_program(unversioned).or_else(|| Agent::of_program(program))?;
    // Of some hosts, the catalog knows only the files.
    agent.headless_flags().next().map(|_| agent)
}

impl Invocation {
    /// `words` starts at the program.
    pub(super) fn of(words: &[String]) -> Option<Self> {
        let (program, arguments) = words.split_first()?;
        let named = agent_named(program);
        let given_away = || {
            let shown = |flag: &str| arguments.iter().any(|word| word.starts_with(flag));
            Agent::all().filter(|agent| agent.giveaways().any(shown)).min_by_key(|agent| Some(*agent) != named)
        };
        let agent = match named {
            // A variable that may hold any of several hosts can resolve to another than these flags are for.
            Some(agent) if agent.id() == "claude" => given_away().unwrap_or(agent),
            Some(agent) => agent,
            None if program.ends_with(UNKNOWN) => given_away()?,
            None => return None,
        };
        let is_chore = arguments.first().is_some_and(|first| CHORES.split(' ').any(|chore| chore == first))
            || arguments.iter().any(|word| QUERIES.contains(&word.as_str()));
        (!is_chore).then(|| Self { agent, arguments: arguments.to_vec(), guessed: named.is_none() })
    }

    /// `flag` is written as in the catalog: `--flag`, `--flag=value` or a subcommand.
    pub(super) fn has(&self, flag: &str) -> bool {
        match flag.split_once('=') {
            Some((name, value)) => self.value(&[name]) == Some(value),
            None => {
                self.arguments.iter().any(|word| word.strip_prefix(flag).is_some_and(|it| matches!(it, "" | "=true")))
            }
        }
    }

    pub(super) fn is_headless(&self) -> bool {
        self.agent.headless_flags().any(|flag| self.has(flag))
    }

    /// The last value of an option.
    pub(super) fn value(&self, names: &[&str]) -> Option<&str> {
        self.groups(names).filter_map(|values| values.into_iter().next()).last()
    }

    /// Every value of an option that takes several.
    pub(super) fn values(&self, names: &[&str]) -> Vec<&str> {
        self.groups(names).flatten().collect()
    }

    fn groups(&self, names: &[&str]) -> impl Iterator<Item = Vec<&str>> {
        self.arguments.iter().enumerate().filter_map(move |(at, word)| match word.split_once('=') {
            Some((name, value)) if names.contains(&name) => Some(vec![value]),
            _ if names.contains(&word.as_str()) => Some(
                self.arguments[at + 1..].iter().map(String::as_str).take_while(|it| !it.starts_with('-')).collect(),
            ),
            _ => None,
        })
    }

    /// A setting given to Codex as `-c key=value`.
    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        let settings = self.values(&["-c", "--config"]).into_iter().filter_map(|setting| setting.split_once('='));
        settings
            .filter(|(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim_matches(['"', '\'', ' ']))
            .next_back()
    }
}

/// Splits `Read,Bash(git diff:*) Edit` into its rules.
pub(super) fn split_rules(list: &str) -> impl Iterator<Item = String> {
    let mut depth = 0_u32;
    let between_rules = move |c: char| {
        depth = if c == '(' { depth + 1 } else { depth.saturating_sub(u32::from(c == ')')) };
        depth == 0 && (c == ',' || c.is_whitespace())
    };
    list.split(between_rules)
        .map(|rule| rule.trim_matches(['"', '\'', '[', ']']))
        .filter(|it| !it.is_empty())
        .map(Into::into)
}
