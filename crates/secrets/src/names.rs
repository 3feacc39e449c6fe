//! Telling secrets from settings by their names and values.

use std::path::Path;
use std::sync::LazyLock;

/// What a word of a name says, the most telling last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Word {
    Qualifier,
    Public,
    KindOfKey,
    Doubtful,
    Token,
    Password,
}

static WORDS: LazyLock<Vec<(&str, Word)>> = LazyLock::new(|| {
    use Word::*;
    let kinds = [
        ("password", Password),
        ("token", Token),
        ("key", KindOfKey),
        ("doubtful", Doubtful),
        ("qualifier", Qualifier),
        ("public", Public),
    ];
    let list = catalog::list("secret-words");
    kinds.into_iter().flat_map(|(key, kind)| list.words(key).map(move |word| (word, kind))).collect()
});

static PREFIXES: LazyLock<Vec<&str>> = LazyLock::new(|| catalog::list("secret-values").words("prefixes").collect());

/// `DB_PASS`, `db-pass` and `dbPass` are all two words.
fn words_of(name: &str) -> impl Iterator<Item = &[u8]> {
    let is_same_word = |one: &u8, next: &u8| {
        one.is_ascii_alphabetic() == next.is_ascii_alphabetic()
            && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
    };
    name.as_bytes().chunk_by(is_same_word).filter(|word| word[0].is_ascii_alphabetic())
}

fn meaning(word: &[u8]) -> Option<Word> {
    // `PGPASSWORD` is one word.
    let fits = |&&(listed, kind): &&(&str, Word)| {
        let start = if kind >= Word::Token && listed.len() > 4 { word.len().saturating_sub(listed.len()) } else { 0 };
        word[start..].eq_ignore_ascii_case(listed.as_bytes())
    };
    WORDS.iter().find(fits).map(|&(_, kind)| kind)
}

/// How surely `name` holds a secret, if it may.
pub(crate) fn strength(name: &str) -> Option<Word> {
    let (mut strongest, mut last) = (None, None);
    for word in words_of(name) {
        let is_telling_key = last == Some(Word::KindOfKey) && word.eq_ignore_ascii_case(b"key");
        last = if is_telling_key { Some(Word::Token) } else { meaning(word) };
        if last == Some(Word::Public) {
            return None;
        }
        strongest = strongest.max(last);
    }
    strongest.filter(|&kind| kind >= Word::Doubtful && last != Some(Word::Qualifier))
}

fn is_among(key: &str, word: &[u8]) -> bool {
    catalog::list("secret-words").words(key).any(|listed| word.eq_ignore_ascii_case(listed.as_bytes()))
}

/// Such as `page_token`. In capitals it is a setting, which a place in a list never is.
pub(crate) fn names_a_cursor(name: &str) -> bool {
    let is_cursor = || {
        let words: Vec<_> = words_of(name).collect();
        matches!(&words[..], [before @ .., _] if !before.is_empty() && before.iter().all(|word| is_among("cursors", word)))
    };
    (name.ends_with("token") || name.ends_with("Token")) && is_cursor()
}

/// Whether it is the key of a record, as in `key=INV-2027-001`: words and numbers, under a name that says no more.
pub(crate) fn is_record_key(name: &str, value: &str) -> bool {
    let is_readable = |part: &str| {
        let count = |is: fn(&u8) -> bool| part.bytes().filter(is).count();
        let (digits, capitals) = (count(u8::is_ascii_digit), count(u8::is_ascii_uppercase));
        let is_word = digits == 0 && (capitals == part.len() || capitals * 4 <= part.len() + 3);
        part.len() <= 3 || part.len() <= 15 && (digits == part.len() || is_word)
    };
    let is_ordinary = match words_of(name).collect::<Vec<_>>()[..] {
        [only] => only.eq_ignore_ascii_case(b"key") && name != "KEY",
        [before, last] => last.eq_ignore_ascii_case(b"key") && is_among("ordinary", before),
        _ => false,
    };
    is_ordinary && value.split(['-', '_', '.', '/', ':', '#', '@', ' ']).all(is_readable)
}

/// Such as `auth` or `HTTPBasicAuth`, which take a user and then a password.
pub(crate) fn takes_an_account(name: &str) -> bool {
    let last = name.rsplit(['.', '_']).next().unwrap_or(name).as_bytes();
    let ends_in = |listed: &str| {
        let start = if listed.len() > 5 { last.len().saturating_sub(listed.len()) } else { 0 };
        last[start..].eq_ignore_ascii_case(listed.as_bytes())
    };
    catalog::list("secret-words").words("accounts").any(ends_in)
}

pub fn is_public(name: &str) -> bool {
    words_of(name).any(|word| meaning(word) == Some(Word::Public))
}

pub fn has_secret_name(name: &str) -> bool {
    strength(name).is_some()
}

/// Whether a variable's name alone says that it holds a credential, as `STRIPE_KEY` does and `SORT_KEY` does not.
pub fn names_a_credential(name: &str) -> bool {
    let Some(kind) = strength(name) else { return false };
    match words_of(name).collect::<Vec<_>>()[..] {
        [only] => kind >= Word::Token && !is_among("ordinary-alone", only),
        [.., before, last] => (kind >= Word::Token || is_among("endings", last)) && !is_among("ordinary", before),
        [] => false,
    }
}

/// Whether showing a setting shows a credential. Under a name that says nothing, only an issuer's own form counts.
pub fn shows_a_credential(name: &str, value: &str) -> bool {
    let is_random = || !value.contains([':', ' ']) && looks_random(value);
    is_secret(name, value) && (names_a_credential(name) || is_random()) || is_token(value) && !is_public(name)
}

/// Whether the name says that the value is a secret, and the value does not show otherwise.
pub fn is_secret(name: &str, value: &str) -> bool {
    let is_one = strength(name).is_some_and(|kind| match kind {
        Word::Password => true,
        Word::Token => value.parse::<u32>().is_err(),
        _ => value.len() >= 8 && !is_plain(value),
    });
    is_one && !is_switch(value) && !is_path(value)
}

/// Whether it has the form that some issuer gives its tokens.
pub(crate) fn is_token(word: &str) -> bool {
    let is_random =
        |rest: &str| rest.len() >= 16 && rest.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
    word.len() > 16 && PREFIXES.iter().any(|prefix| word.strip_prefix(prefix).is_some_and(is_random))
}

fn is_switch(value: &str) -> bool {
    "0 1 true false yes no on off null none".split(' ').any(|switch| value.eq_ignore_ascii_case(switch))
}

/// A key in base64 can begin with a slash too, so the first folder must exist.
fn is_path(value: &str) -> bool {
    let top: std::path::PathBuf = Path::new(value).components().take(2).collect();
    ["~/", "./", "../"].iter().any(|start| value.starts_with(start)) || (value.starts_with('/') && top.exists())
}

/// Whether a value can be no secret, whatever it is called: a switch, a small number, a version, a short word or a path.
pub fn is_plain(value: &str) -> bool {
    let is_number = |part: &str| part.len() <= 5 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_word = value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    is_switch(value) || is_word || is_path(value) || (value.len() <= 15 && value.split('.').all(is_number))
}

/// Such as `reports/2024.csv`.
pub(crate) fn is_file_name(value: &str) -> bool {
    let is_ending =
        |ending: &str| (1..=7).contains(&ending.len()) && ending.bytes().all(|byte| byte.is_ascii_lowercase());
    value.rsplit_once('.').is_some_and(|(_, ending)| is_ending(ending))
}

/// Whether text holds a long run of letters and digits that no person would have typed.
pub fn looks_random(text: &str) -> bool {
    let is_random = |run: &str| {
        let kinds = run.bytes().map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase()));
        let changes = kinds.clone().zip(kinds.skip(1)).filter(|(one, next)| one != next).count();
        run.len() >= 20 && changes * 4 >= run.len()
    };
    !is_path(text)
        && text.split(|character: char| !character.is_ascii_alphanumeric() && character != '+').any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_and_values_are_weighed_together() {
        let secrets = "PGPASSWORD=c DB_PASS=1234 TF_VAR_db_pw=x ACME_JWT=abc OP_SESSION_my=Zq81kLm0x apiKey=Zq81kLm0x \
            AWS_SECRET_ACCESS_KEY=/Zq81kLm0x Authorization=x OTEL_EXPORTER_OTLP_HEADERS=api-key=x";
        let settings = "USE_PASSWORD=true MAX_OUTPUT_TOKEN=100000 SORT_KEY=name SESSION_DRIVER=Redis-7 PWD=/usr/x \
            DEPLOY_KEY=~/.ssh/a NEXT_PUBLIC_API_KEY=Zq81kLm0x apiKeyHelper=get-key.sh AUTHOR=Lovelace1 BYPASS=all";
        for (pairs, wanted) in [(secrets, true), (settings, false)] {
            for (name, value) in pairs.split_whitespace().filter_map(|pair| pair.split_once('=')) {
                assert_eq!(is_secret(name, value), wanted, "{name}");
            }
        }
    }
}
