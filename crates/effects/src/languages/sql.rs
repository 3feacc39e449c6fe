//! What SQL would change. It is read as tokens, since a statement's verb is all that matters and dialects differ in
//! everything else. Strings, quoted names and comments are only data.

use catalog::Rule;
use consent::Capability;

use crate::text::{fits, fits_parts, is_hole};

/// Text with more statements than this, nested ones included, is `opaque`.
const MAX_STATEMENTS: usize = 5000;
/// How far into a statement a rule looks, in tokens.
const REACH: usize = 256;
/// Stands for text whose quote or comment never ends, which the server may well read in another way.
const UNREAD: &str = "\0";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Standard,
    /// Backslashes escape quotes, `#` starts a comment, and `/*! … */` runs.
    MySql,
}

/// One capability for each statement that changes something, or several if it nests them.
pub(crate) fn effects(text: &str, dialect: Dialect) -> Vec<Capability> {
    let rules = catalog::list("sql").rules().map(|rule| (rule.pattern.split(' ').chain(["**"]).collect(), rule));
    let rules: Vec<(Vec<&str>, Rule)> = rules.collect();
    let (mut found, mut count) = (Vec::new(), 0);
    for statement in tokens(text, dialect, true).split(|token| *token == ";") {
        let statement = &statement[statement.iter().take_while(|token| **token == "(").count()..];
        if statement.first().is_some_and(|first| first.starts_with(is_hole)) {
            found.push(Capability::Opaque);
            continue;
        }
        let mut own = Vec::new();
        for at in starts(statement) {
            count += 1;
            if count > MAX_STATEMENTS {
                return vec![Capability::Opaque];
            }
            let words = &statement[at..statement.len().min(at + REACH)];
            let rule = rules.iter().find(|(pattern, _)| fits_parts(pattern, words));
            own.extend(rule.into_iter().flat_map(|(_, rule)| rule.capabilities()));
        }
        own.sort();
        own.dedup();
        found.extend(own);
    }
    found
}

/// Whether each statement is a query that calls only functions which are known to change nothing.
pub(crate) fn only_reads(text: &str, dialect: Dialect) -> bool {
    let list = catalog::list("sql");
    let is_unknown_call = |pair: &[&str]| {
        let is_name = pair[0].starts_with(|first: char| first.is_alphabetic() || first == '_' || first == '\'');
        pair[1] == "(" && is_name && !fits(list.setting("before-brackets"), pair[0])
    };
    tokens(text, dialect, true).split(|token| *token == ";").all(|statement| {
        statement.first().is_none_or(|first| fits(list.setting("queries"), first))
            && !statement.iter().any(|token| fits("into", token))
            && !statement.windows(2).any(is_unknown_call)
    })
}

/// Where a statement, and each one that it would run, starts.
fn starts<'a>(statement: &'a [&str]) -> impl Iterator<Item = usize> + 'a {
    let first = statement.first().unwrap_or(&"");
    let runs = !fits("explain", first) || statement.iter().take(6).any(|token| fits("analyze|analyse", token));
    let nests = fits("with|explain|do|begin|if|declare|else|end|prepare", first);
    // These mention other verbs and do not run them.
    let defines = fits("create|alter|grant|revoke|deny|show|help|\\h|\\help", first);
    let verbs = catalog::list("sql").setting("nested");
    (0..if runs { statement.len() } else { 0 }).filter(move |&at| match statement[at.saturating_sub(1)..] {
        _ if at == 0 => true,
        [before, verb, ..] if nests && fits("(|)|begin|then|else|loop|as|analyze|analyse|verbose", before) => {
            fits(verbs, verb)
        }
        // SQL Server needs no semicolon between statements.
        [_, verb, object, ..] if !defines && fits(verbs, verb) => {
            fits("table|database|schema", object)
                || fits("delete", verb) && fits("from", object)
                || fits("insert", verb) && fits("into", object)
                || fits("update", verb) && statement[at + 2..].iter().take(5).any(|token| fits("set", token))
        }
        _ => false,
    })
}

/// The length of the comment that starts some text, if it ends. In standard SQL, comments nest.
fn comment_length(text: &str, dialect: Dialect) -> Option<usize> {
    let (bytes, mut at, mut open) = (text.as_bytes(), 2, 1);
    while open > 0 {
        match bytes.get(at..at + 2)? {
            b"*/" => (at, open) = (at + 2, open - 1),
            b"/*" if dialect == Dialect::Standard => (at, open) = (at + 2, open + 1),
            _ => at += 1,
        }
    }
    Some(at)
}

/// Words and punctuation. A string is `'`, and a client's own command is a statement by itself.
fn tokens(text: &str, dialect: Dialect, opens_blocks: bool) -> Vec<&str> {
    let (mut found, mut rest) = (Vec::<&str>::new(), text);
    let until = |text: &str, end: &str| text.find(end).map_or(text.len(), |at| at + end.len());
    let is_word = |next: char| next.is_alphanumeric() || next == '_' || is_hole(next);
    while let Some(first) = rest.chars().next() {
        let starts_statement = found.last().is_none_or(|last| *last == ";");
        let length = match first {
            _ if first.is_whitespace() => first.len_utf8(),
            '-' if dialect == Dialect::MySql
                && rest.get(2..).is_some_and(|after| !after.starts_with(char::is_whitespace)) =>
            {
                1
            }
            _ if rest.starts_with("--") || first == '#' && dialect == Dialect::MySql => until(rest, "\n"),
            _ if rest.starts_with("/*!") => 3 + rest[3..].bytes().take_while(u8::is_ascii_digit).count(),
            _ if rest.starts_with("/*") => match comment_length(rest, dialect) {
                Some(length) => length,
                None => break,
            },
            '\'' | '"' | '`' => {
                let escapes = dialect == Dialect::MySql || found.last().is_some_and(|last| fits("e", last));
                let mut escaped = false;
                let close = rest[1..].find(|next| {
                    let closes = next == first && !escaped;
                    escaped = escapes && next == '\\' && !escaped;
                    closes
                });
                found.push("'");
                let Some(close) = close else { break };
                close + 2
            }
            '$' if let Some(tag) =
                rest[1..].find(|next| !is_word(next)).filter(|end| rest[1 + end..].starts_with('$')) =>
            {
                let (tag, inside) = rest.split_at(tag + 2);
                let length = until(inside, tag);
                if opens_blocks && found.iter().rev().take(3).any(|token| fits("do", token)) {
                    found.extend(tokens(inside[..length].trim_end_matches(tag), dialect, false));
                }
                tag.len() + length
            }
            '\\' | '.' if first == '\\' || starts_statement => {
                let length = if dialect == Dialect::MySql {
                    1 + rest[1..].chars().next().map_or(0, char::len_utf8)
                } else {
                    until(rest, "\n")
                };
                found.extend([";", rest[..length].split_whitespace().next().unwrap_or_default()]);
                found.extend(rest[..length].split_whitespace().skip(1).chain([";"]));
                length
            }
            _ => {
                let length = if is_word(first) {
                    rest.find(|next| !is_word(next)).unwrap_or(rest.len())
                } else {
                    first.len_utf8()
                };
                found.push(if fits("go", &rest[..length]) && rest[length..].starts_with('\n') {
                    ";"
                } else {
                    &rest[..length]
                });
                length
            }
        };
        rest = &rest[length..];
    }
    if !rest.is_empty() {
        found.extend([";", UNREAD]);
    }
    found
}
