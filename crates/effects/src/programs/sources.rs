//! What an action's sources, such as `--app`, `2..` or `$NAME`, give for one command.

use super::Command;
use crate::shell::Walk;
use crate::text::{fits, starts_anywhere, unknown};

impl Walk<'_> {
    /// What a list of sources gives. Flags add up, and any other source counts only while nothing has been found.
    pub(super) fn values(&self, sources: &str, call: &Command<'_>) -> Vec<String> {
        let (mut found, mut operands) = (Vec::<String>::new(), call.operands());
        // Such as the suffix in `sed -i ''`.
        operands.retain(|operand| !operand.is_empty());
        for source in sources.split_whitespace().filter(|source| *source != "stdin") {
            let position = |digits: &str| digits.parse::<usize>().ok().and_then(|position| position.checked_sub(1));
            let given = match source {
                _ if source.starts_with('-') && source != "--" => call.args.values(source),
                _ if !found.is_empty() => continue,
                "*" => operands.clone(),
                "last" => operands.last().copied().into_iter().collect(),
                "--" => call.args.after_dashes().iter().map(String::as_str).collect(),
                "url" => call
                    .args
                    .raw
                    .iter()
                    .map(|word| without_flag(word))
                    .filter(|word| is_address(word))
                    .take(1)
                    .collect(),
                "url-last" => call.args.operands(0).into_iter().rfind(|word| is_address(word)).into_iter().collect(),
                "unknown" => {
                    let named = call.args.values(catalog::list("connections").setting("address-flags"));
                    named
                        .into_iter()
                        .chain(call.args.operands(0))
                        .filter(|word| starts_anywhere(word))
                        .take(1)
                        .collect()
                }
                "profile" => {
                    found.extend(self.has_profile(call).then(unknown));
                    continue;
                }
                "host" => operands.iter().copied().take(1).filter(|word| is_host(word)).collect(),
                _ if source.starts_with("*.") => operands.iter().copied().filter(|word| fits(source, word)).collect(),
                _ if let Some(name) = source.strip_prefix('$') => {
                    found.extend(self.variable(name).filter(|value| !value.is_empty()));
                    continue;
                }
                _ if let Some(path) = source.strip_prefix("=~") => {
                    found.push(self.variable("HOME").unwrap_or_else(unknown) + path);
                    continue;
                }
                _ if let Some(literal) = source.strip_prefix('=') => vec![literal],
                _ if source.ends_with('=') => operands.iter().filter_map(|word| word.strip_prefix(source)).collect(),
                _ if let Some(from) = source.strip_suffix("+").and_then(position) => {
                    found.extend(Some(call.args.from(call.taken + from).join(" ")).filter(|text| !text.is_empty()));
                    continue;
                }
                _ if let Some(from) = source.strip_suffix("..").and_then(position) => {
                    operands.iter().skip(from).copied().collect()
                }
                _ => position(source).and_then(|at| operands.get(at)).copied().into_iter().collect(),
            };
            found.extend(given.into_iter().map(str::to_owned));
        }
        if found.is_empty() && sources.ends_with("stdin") {
            found.extend(call.input.map(str::to_owned));
        }
        found
    }

    /// The targets that an action's sources give, else the program's. A doubtful one is unknown.
    pub(super) fn targets(&self, sources: &str, call: &Command<'_>) -> Vec<Option<String>> {
        let values = self.values(if sources.is_empty() { call.program.setting("target") } else { sources }, call);
        let (all, sure) = (call.operands(), call.args.sure_operands(call.taken));
        let is_clear = all.len() == sure.len();
        let is_doubtful = |value: &str| {
            !is_clear
                && all.len() > 1
                && all.contains(&value)
                && !sure.contains(&value)
                && !sources.starts_with('-')
                && !sources.is_empty()
        };
        let mut targets: Vec<_> =
            values.into_iter().map(|value| Some(value).filter(|value| !is_doubtful(value))).collect();
        if targets.is_empty() {
            targets.push(None);
        }
        targets
    }
}

/// The words of the command that a wrapper starts: those after `--`, or those from an operand on.
pub(super) fn inner_command<'a>(sources: &str, call: &Command<'a>) -> &'a [String] {
    if let Some(flag) = call
        .args
        .raw
        .iter()
        .position(|word| word != "--" && word.starts_with('-') && sources.split(' ').any(|flag| flag == word))
    {
        return &call.args.raw[flag + 1..];
    }
    let skip = sources.split(' ').find_map(|source| source.parse::<usize>().ok()).unwrap_or(1).saturating_sub(1);
    match call.args.after_dashes() {
        dashed if sources.starts_with("--") && (!dashed.is_empty() || sources == "--") => dashed,
        _ => call.args.from(call.taken + skip),
    }
}

fn without_flag(word: &str) -> &str {
    word.split_once('=').filter(|(flag, _)| flag.starts_with('-')).map_or(word, |(_, value)| value)
}

/// A URL or a connection string, and not a statement that has one in it.
fn is_address(word: &str) -> bool {
    let is_url = word.split_once("://").is_some_and(|(scheme, _)| !scheme.contains([' ', '\n', '=', '(', '"', '\'']));
    let pairs = || word.split([' ', ';']);
    is_url
        || pairs().next().is_some_and(|first| first.contains('='))
            && pairs().any(|pair| fits("host=*|hostaddr=*|server=*|service=*", pair))
}

/// `db.example.com/app` or `root@db`, and not a database's name or a script.
fn is_host(word: &str) -> bool {
    word.contains(['.', ':', '/', '@']) && !fits("*.js|*.mongodb|*.sql", word)
}
