//! What SQL would change. It is read as tokens, since a statement's verb is all that matters and dialects differ in
//! everything else. Strings, quoted names and comments are only data.

use catalog::Verb;
use consent::Capability;

use crate::text::{fits, is_hole};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Standard,
    /// Backslashes escape quotes, `#` starts a comment, and `/*! … */` runs.
    MySql,
}

/// One capability for each statement that changes something, or several if it nests them.
pub(crate) fn effects(text: &str, dialect: Dialect) -> Vec<Capability> {
    let mut found = Vec::new();
    for statement in tokens(text, dialect, true).split(|token| *token == ";") {
        let mut own = Vec::new();
        classify(statement, &mut own);
        own.sort();
        own.dedup();
        found.extend(own);
    }
    found
}

fn classify(statement: &[&str], found: &mut Vec<Capability>) {
    let sql = catalog::list("sql");
    let start = statement.iter().take_while(|token| **token == "(").count();
    let (statement, Some(first)) = (&statement[start..], statement.get(start)) else { return };
    if first.starts_with(is_hole) {
        return found.push(Capability::Opaque);
    }
    let runs = !fits("explain", first) || statement.iter().take(6).any(|token| fits("analyze|analyse", token));
    let nests = fits("with|explain|do|begin|if|declare|else|end|prepare", first);
    for at in 0..if nests && runs { statement.len() } else { usize::from(runs) } {
        // Inside another statement, a verb counts only where a statement can start.
        if at > 0
            && !(fits("(|)|begin|then|else|loop|as|analyze|analyse|verbose", statement[at - 1])
                && fits(sql.setting("nested"), statement[at]))
        {
            continue;
        }
        let words = &statement[at..statement.len().min(at + 256)];
        let rule = sql.rules().find(|rule| {
            let pattern: Vec<&str> = rule.pattern.split(' ').chain(["**"]).collect();
            crate::text::fits_parts(&pattern, words)
        });
        found.extend(rule.into_iter().flat_map(|rule| rule.actions).filter_map(|action| match action.verb {
            Verb::Effect(capability) => Some(capability),
            _ => None,
        }));
    }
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
            _ if rest.starts_with("--") || first == '#' && dialect == Dialect::MySql => until(rest, "\n"),
            _ if rest.starts_with("/*!") => 3 + rest[3..].bytes().take_while(u8::is_ascii_digit).count(),
            _ if rest.starts_with("/*") => until(rest, "*/"),
            '\'' | '"' | '`' => {
                let escapes = dialect == Dialect::MySql || found.last().is_some_and(|last| fits("e", last));
                let mut escaped = false;
                let close = rest[1..].find(|next| {
                    let closes = next == first && !escaped;
                    escaped = escapes && next == '\\' && !escaped;
                    closes
                });
                found.push("'");
                close.map_or(rest.len(), |close| close + 2)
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
    found
}
