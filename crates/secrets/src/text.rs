//! Finding the secrets in a command, a request or a file. Whatever would run stays visible.

use std::ops::Range;
use std::sync::LazyLock;

use crate::names::{Word, is_file_name, is_record_key, is_token, names_a_cursor, strength, takes_an_account};
use crate::{addresses, has_secret_name, is_secret, likely, operands};

const MARK: &str = "[redacted]";
const MAX_VALUE_BYTES: usize = 4 << 10;

/// The values of the secret variables in this process's own environment.
static IN_ENVIRONMENT: LazyLock<Vec<String>> = LazyLock::new(|| {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    // A session's id is no secret, though its variable sounds like one.
    let is_one = |(name, value): &(String, String)| {
        value.len() >= 8
            && is_secret(name, value)
            && (strength(name) > Some(Word::Doubtful) || name.ends_with("_KEY") || name.ends_with("_PAT"))
    };
    variables.filter(is_one).map(|(_, value)| value).collect()
});

/// Where a command has its secret.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Flag,
    Account,
    Last,
    Next,
    Pairs,
    Input,
}

/// The words that must come in turn, each with its alternatives.
type Rule = (Vec<Vec<&'static str>>, Place);

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| {
    let places = [
        ("flag", Place::Flag),
        ("account", Place::Account),
        ("last", Place::Last),
        ("next", Place::Next),
        ("pairs", Place::Pairs),
        ("input", Place::Input),
    ];
    let words = |line: &'static str| line.split(' ').map(|word| word.split('|').collect()).collect();
    let list = catalog::list("secret-arguments");
    places.into_iter().flat_map(|(key, place)| list.settings(key).map(move |line| (words(line), place))).collect()
});

/// Each word that begins a rule, with that rule's index. They are in order of length, which most words do not share.
static FIRST_WORDS: LazyLock<Vec<(&str, usize)>> = LazyLock::new(|| {
    let mut first: Vec<_> =
        RULES.iter().zip(0..).flat_map(|((words, _), rule)| words[0].iter().map(move |&word| (word, rule))).collect();
    first.sort_unstable_by_key(|(word, _)| word.len());
    first
});

pub fn redact(text: &str) -> String {
    let (mut clean, mut copied) = (String::new(), 0);
    let mut secrets = [find(text), likely::find(text)].concat();
    secrets.sort_by_key(|secret| secret.start);
    for secret in secrets {
        if secret.start >= copied {
            clean.extend([&text[copied..secret.start], MARK]);
        }
        copied = copied.max(secret.end);
    }
    clean + &text[copied..]
}

/// For source code, where most of what has a secret's name is only a variable.
pub fn holds_a_secret(code: &str) -> bool {
    let is_literal = |value: &str| {
        value.len() >= 8 && value.contains(|c: char| c.is_ascii_digit()) && !value.contains(['(', '[', '{', ' '])
    };
    code.contains("PRIVATE KEY-----") || find(code).into_iter().any(|secret| is_literal(&code[secret]))
}

fn find(text: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    find_keys(text, &mut secrets);
    if text.contains("://") {
        find_in_addresses(text, &mut secrets);
    }
    find_by_word(text, &mut secrets);
    for value in IN_ENVIRONMENT.iter() {
        secrets.extend(places(text, value).map(|at| at..at + value.len()));
    }
    secrets.retain(|secret| !secret.is_empty());
    secrets
}

/// Most texts have none, and learning that is far quicker than setting up a search.
fn places(text: &str, part: &str) -> impl Iterator<Item = usize> {
    text.contains(part).then(|| text.match_indices(part)).into_iter().flatten().map(|(at, _)| at)
}

fn find_keys(text: &str, secrets: &mut Vec<Range<usize>>) {
    const EDGE: &str = "PRIVATE KEY-----";
    let mut edges = places(text, EDGE);
    while let Some(begin) = edges.next() {
        let start = begin + EDGE.len();
        let end = edges.next().unwrap_or(text.len());
        // Only a key's own alphabet is hidden, or two such lines could hide a command from whoever approves it.
        let is_body = |c: char| c.is_ascii_alphanumeric() || "+/=\\".contains(c);
        let mut at = start;
        for line in text[start..end.max(start)].split_inclusive('\n') {
            let length = line.trim_start().find(|c| !is_body(c)).unwrap_or(line.trim_start().len());
            let indent = line.len() - line.trim_start().len();
            secrets.extend((length >= 16).then_some(at + indent..at + indent + length));
            at += line.len();
        }
    }
}

fn find_in_addresses(text: &str, secrets: &mut Vec<Range<usize>>) {
    let is_shell = |c: char| c.is_whitespace() || "\"'`;|&<>()$".contains(c);
    for address in addresses(text) {
        // The owner must see what a request is about, so an id in its path stays, however random it looks.
        let is_user = |token: &Range<usize>| text[..token.start].ends_with("://");
        let account = address.tokens.into_iter().filter(is_user).chain(address.password);
        secrets.extend(account.filter(|part| !text[part.clone()].contains([';', '|', '`', '('])));
    }
    for lead in catalog::list("secret-values").words("paths") {
        let starts = places(text, lead).map(|at| at + lead.len());
        secrets.extend(
            starts.map(|start| start..text[start..].find(is_shell).map_or(text.len(), |length| start + length)),
        );
    }
}

/// One simple command, as far as it has been read.
#[derive(Default)]
struct Command {
    /// Each rule whose first word has come, by its index, and how many of its words have.
    begun: Vec<(usize, usize)>,
    takes_pairs: bool,
    /// Where the text starts that it prints, if it is `echo` or `printf`.
    prints: Option<usize>,
    /// The same for the command that is piped into it.
    piped: Option<usize>,
}

impl Command {
    /// Takes in the next word. If that completes a rule: where the secret is, and how much of the word the rule took.
    fn advance(&mut self, word: &str) -> Option<(Place, usize)> {
        let fits = |choices: &[&str]| {
            let fits = |choice: &&str| match choice.as_bytes() {
                b"NAME" => has_secret_name(word),
                b"ANY" => !word.starts_with('-'),
                // As in `-pSECRET`.
                [b'-', _] => word.starts_with(choice),
                _ => word.eq_ignore_ascii_case(choice),
            };
            let taken = |choice: &str| if choice.starts_with('-') { choice.len() } else { word.len() };
            choices.iter().copied().find(fits).map(taken)
        };
        let from = FIRST_WORDS.partition_point(|(first, _)| first.len() < word.len());
        let as_long = FIRST_WORDS[from..].iter().take_while(|(first, _)| first.len() == word.len());
        for &(_, rule) in as_long.filter(|(first, _)| word.eq_ignore_ascii_case(first)) {
            if self.begun.iter().all(|&(begun, _)| begun != rule) {
                self.begun.push((rule, 0));
            }
        }
        let mut completed = None;
        for (rule, taken) in &mut self.begun {
            let (words, place) = &RULES[*rule];
            match fits(&words[*taken]) {
                Some(_) if *taken + 1 < words.len() => *taken += 1,
                Some(_) if *place == Place::Pairs => self.takes_pairs = true,
                Some(length) => completed = Some((*place, length)),
                None => {}
            }
        }
        completed
    }
}

fn find_by_word(text: &str, secrets: &mut Vec<Range<usize>>) {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let (mut at, mut command) = (0, Command::default());
    while let Some(gap) = text[at..].find(in_word) {
        let between = &text[at..at + gap];
        if between.contains([';', '|', '&']) || between.contains('\n') && !between.contains("\\\n") {
            command = Command { piped: command.prints.filter(|_| between.contains('|')), ..Command::default() };
        }
        let start = at + gap;
        at = text[start..].find(|c| !in_word(c)).map_or(text.len(), |length| start + length);
        let word = &text[start..at];
        if matches!(word, "echo" | "printf") {
            let leads = [" -n ", " %s ", " '%s' ", " \"%s\" ", " '%s\\n' ", " \"%s\\n\" "];
            command.prints =
                Some(at + leads.iter().find(|lead| text[at..].starts_with(**lead)).map_or(0, |lead| lead.len()));
        }
        if let Some(cursor) = cursor(text, start..at) {
            at = cursor.end;
            continue;
        }
        let ahead = &text[at..text.floor_char_boundary(at + MAX_VALUE_BYTES)];
        if ahead.trim_start_matches([' ', '=']).starts_with('(') && takes_an_account(word) {
            secrets.extend(operands::second_argument(ahead).and_then(|second| value_at(text, at + second)));
        }
        let flags_value =
            |length| value_at(text, start + length + usize::from(text[start + length..].starts_with('=')));
        let by_rule = match command.advance(word) {
            Some((Place::Flag, length)) => flags_value(length),
            Some((Place::Account, length)) => flags_value(length)
                .and_then(|account| Some(account.start + text[account.clone()].find('%')? + 1..account.end)),
            Some((Place::Last, _)) => {
                secrets.extend(command.piped.and_then(|from| value_at(text, from)));
                operands::marked_last(ahead).and_then(|last| value_at(text, at + last))
            }
            Some((Place::Next, _)) if text[at..].starts_with(' ') => {
                value_at(text, at).filter(|value| !continues_a_sentence(&text[at..value.end]))
            }
            Some((Place::Input, _)) => {
                let rest = ahead.split(['\n', ';', '|', '&']).next();
                let given = rest.and_then(|rest| match rest.find("<<<") {
                    Some(arrows) => Some(at + arrows + 3),
                    None if rest.contains("<<") => text[at..].find('\n').map(|end| at + end + 1),
                    None => None,
                });
                secrets.extend(given.or(command.piped).and_then(|from| value_at(text, from)));
                None
            }
            _ if command.takes_pairs && !word.starts_with('-') && text[at..].starts_with('=') => value_at(text, at + 1),
            _ => None,
        };
        if let Some(secret) =
            by_rule.or_else(|| is_token(word).then_some(start..at)).or_else(|| named_value(text, start..at))
        {
            at = at.max(secret.end);
            secrets.push(secret);
        }
    }
}

/// Whether it is a plain word with no quotes, as in "the user password is wrong".
fn continues_a_sentence(word: &str) -> bool {
    let word = word.trim_start().trim_end_matches(['.', ':', '!', '?']);
    word.len() <= 16
        && word.chars().skip(1).all(|c| c.is_lowercase() || c == '-')
        && word.starts_with(char::is_alphabetic)
}

/// Where the value starts in `NAME=VALUE`, `name: value`, `--name value` or `Bearer value`.
fn after_name(text: &str, word: Range<usize>) -> Option<usize> {
    let name = &text[word.clone()];
    let after = text[word.end..].trim_start_matches(['"', '\'', '\\']);
    match after.trim_start_matches(' ').strip_prefix(['=', ':']) {
        // A comparison, a path in code, or an address.
        Some(value) if value.starts_with(['=', ':', '>']) || value.starts_with("//") => None,
        Some(value) => Some(text.len() - value.len()),
        None if name.starts_with("--") || name == "Bearer" => Some(word.end),
        None => None,
    }
}

/// The value of a name such as `page_token`, unless it has the form of an issuer's token.
fn cursor(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let from = names_a_cursor(&text[word.clone()]).then(|| after_name(text, word))??;
    value_at(text, from).filter(|value| {
        let given = &text[value.clone()];
        // JSON in base64 starts as a JWT does, but has no dots.
        let is_plain_json = given.starts_with("eyJ") && !given.contains('.');
        !given.contains([' ', ':']) && (is_plain_json || !is_token(given))
    })
}

/// The secret that follows its name.
fn named_value(text: &str, word: Range<usize>) -> Option<Range<usize>> {
    let (name, from) = (&text[word.clone()], after_name(text, word.clone())?);
    let kind = strength(name)?;
    let mut value = value_at(text, from)?;
    // Each service may have a scheme of its own, as in `Authorization: SSWS TOKEN`.
    if name.eq_ignore_ascii_case("authorization") && text[value.clone()].bytes().all(|byte| byte.is_ascii_alphabetic())
    {
        let next = text[value.end..].starts_with(' ').then(|| value_at(text, value.end)).flatten();
        value = next.filter(|next| !continues_a_sentence(&text[next.clone()])).unwrap_or(value);
    }
    let (joint, given) = (&text[word.end..value.start], &text[value.clone()]);
    // Prose and code put an ordinary word after such a name. A header, a flag or an assignment in the shell does not.
    let is_word =
        given.len() <= 12 && given.trim_end_matches(['.', '!', '?']).bytes().all(|byte| byte.is_ascii_alphabetic());
    let is_prose =
        kind != Word::Password && joint != "=" && !name.contains(['-', '_']) && name != "Authorization" && is_word;
    let is_code = joint.ends_with(' ') && given.contains('(')
        || given.split_once('(').is_some_and(|(call, _)| takes_an_account(call));
    // As in `fix-auth:main`, or `secrets:set`.
    let is_one_word = joint == ":" && (kind == Word::Doubtful || is_word && !name.contains('-'));
    // As in `--key reports/2024.csv`.
    let is_target = kind == Word::Doubtful && (is_file_name(given) || is_record_key(name, given));
    (is_secret(name, given) && !is_prose && !is_code && !is_one_word && !is_target).then_some(value)
}

/// The literal value that starts at `from`. One that the shell computes holds no secret, and must stay visible.
fn value_at(text: &str, from: usize) -> Option<Range<usize>> {
    let mut rest = text[from..text.floor_char_boundary(from + MAX_VALUE_BYTES)].trim_start_matches([' ', '\\']);
    let limit = text.floor_char_boundary(from + MAX_VALUE_BYTES);
    let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''));
    rest = &rest[usize::from(quote.is_some())..];
    for scheme in ["bearer ", "basic ", "token ", "bot "] {
        if rest.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)) {
            rest = &rest[scheme.len()..];
        }
    }
    let ends = |c: char| match quote {
        Some(quote) => c == quote || c == '\n',
        None => c.is_whitespace() || "\"';&|<>,)}".contains(c),
    };
    let value = &rest[..rest.find(ends).unwrap_or(rest.len())];
    let computed =
        value.starts_with(['$', '-', ' ']) || ["$(", "`", "; ", " && ", " | "].iter().any(|sign| value.contains(sign));
    let start = limit - rest.len();
    (!computed && !value.is_empty()).then(|| start..start + value.len())
}
