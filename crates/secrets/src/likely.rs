//! Secrets in commands that the catalog does not list: values that look like one, and stand where one would.

use std::ops::Range;

use crate::looks_random;
use crate::names::{Word, is_file_name, names_a_cursor, strength};

/// How many words may lie between a name and its secret, as in `secrets set API_HOST VALUE`.
const MOST_BETWEEN: usize = 2;
const MOST_BYTES_BEFORE: usize = 200;

pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut start) = (Vec::new(), 0);
    for value in text.split(|c: char| c.is_ascii_whitespace() || "\"'`<>,;&|(){}\\".contains(c)) {
        let (before, after) = (&text[..start], &text[start + value.len()..]);
        // The first word of a quoted sentence is no value.
        let is_whole = !before.ends_with(['"', '\'']) || after.starts_with(['"', '\'', '\\']);
        if looks_like_a_secret(value) && is_whole && is_announced(before, value) {
            found.push(start..start + value.len());
        }
        start += value.len() + 1;
    }
    found
}

fn mixes_cases(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_uppercase()) && value.contains(|c: char| c.is_ascii_lowercase())
}

/// Names of branches, hosts and resources seldom mix digits with both cases.
fn looks_like_a_secret(value: &str) -> bool {
    let may_be = || {
        !value.starts_with(['$', '-', '@'])
            && !value.trim_end_matches('=').contains('=')
            && !value.contains("://")
            && !is_file_name(value)
    };
    value.len() >= 8
        && value.contains(|c: char| c.is_ascii_digit())
        && may_be()
        && (mixes_cases(value) && !value.contains('/') || looks_random(value))
}

/// Whether the last words of `before` say that a secret comes next.
fn is_announced(before: &str, value: &str) -> bool {
    let before = &before[before.ceil_char_boundary(before.len().saturating_sub(MOST_BYTES_BEFORE))..];
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let is_listed = |key, word: &str| catalog::list("secret-words").words(key).any(|listed| listed == word);
    // As in `{"name": "API_TOKEN", "value": …}`. Under any other key, a value has nothing to do with the one before.
    let is_value_field = before.trim_end_matches(|c| !in_word(c)).ends_with("value");
    let mut rest = before;
    for between in 0..=MOST_BETWEEN {
        let head = rest.trim_end_matches(|c| !in_word(c));
        rest = head.trim_end_matches(in_word);
        let (word, gap) = (&head[rest.len()..], &before[head.len()..]);
        let is_apart = gap.contains(['$', '`', '(', ';', '|', '&', '/'])
            || gap.contains('<') && !gap.contains("<<<")
            || gap.starts_with('=')
            || gap.contains([':', ',', '\n']) && !is_value_field;
        if is_apart || is_listed("apart", word) || looks_like_a_secret(word) || names_a_cursor(word) {
            return false;
        }
        if strength(word) >= Some(Word::Token) || is_listed("leads", word) {
            return true;
        }
        if between == 0 && word.starts_with('-') {
            return mixes_cases(value) && is_flags_secret(word, rest, value);
        }
    }
    false
}

/// Short flags mean other things in other programs, so each needs a further sign.
fn is_flags_secret(flag: &str, before: &str, value: &str) -> bool {
    match flag {
        "-p" | "-P" => !before.trim_end().ends_with("mkdir") && !value.contains(':'),
        "-t" | "-k" => looks_random(value) && !value.contains([':', '/']),
        "--user" => value.contains(':'),
        _ => !flag.starts_with("--") && flag.ends_with(['u', 'U']) && value.contains([':', '%']),
    }
}
