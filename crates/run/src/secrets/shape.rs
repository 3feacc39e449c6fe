//! Tells secrets from settings by their names and values, and makes stand-ins of the same shape.

use std::ops::Range;
use std::path::Path;

use super::services::{SERVICES, Service};

/// Under these names any value is a secret, even a short word or a number.
const PASSWORD_WORDS: &str = "password passwd passphrase pass pwd pw secret secrets mnemonic";
const TOKEN_WORDS: &str = "token apikey credential credentials jwt authorization bearer";
const KINDS_OF_KEY: &str = "api access private signing encryption master license";
/// These also name ordinary settings, as in `SORT_KEY=name`.
const DOUBTFUL_WORDS: &str =
    "key keys auth session pat dsn cookie salt pepper sig signature headers webhook connection";
/// A name that ends in one of these says something about a secret, and does not hold it.
const QUALIFIERS: &str = "file path dir id name type method helper store env var mode ttl expiry expires in length \
    host port user username email domain provider driver enabled issuer audience algorithm timeout header prefix rounds";
const PUBLIC_WORDS: &str = "public publishable anon";
const SHORTEST_TOKEN: usize = 30;

fn has_word(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|listed| listed == word)
}

/// `DB_PASS`, `db-pass` and `dbPass` are all `db` and `pass`.
fn words_of(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, character) in std::iter::once(' ').chain(name.chars()).zip(name.chars()) {
        spaced.extend((before.is_lowercase() && character.is_uppercase()).then_some(' '));
        spaced.push(if character.is_alphabetic() { character.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

pub(super) fn is_public(name: &str) -> bool {
    words_of(name).iter().any(|word| has_word(PUBLIC_WORDS, word))
}

/// Whether the name says that the value is a secret, and the value does not show otherwise.
pub(super) fn is_secret(name: &str, value: &str) -> bool {
    if is_switch(value) || is_path(value) || !has_secret_name(name) {
        return false;
    }
    let words = words_of(name);
    // `PGPASSWORD` is one word.
    let names = |list: &str| {
        let is_listed =
            |word: &String| list.split(' ').any(|one| word == one || (one.len() > 4 && word.ends_with(one)));
        words.iter().any(is_listed)
    };
    if names(PASSWORD_WORDS) {
        true
    } else if names(TOKEN_WORDS) || words.windows(2).any(|pair| has_word(KINDS_OF_KEY, &pair[0]) && pair[1] == "key") {
        value.parse::<u32>().is_err()
    } else {
        value.len() >= 8 && !is_plain(value)
    }
}

pub(super) fn has_secret_name(name: &str) -> bool {
    let words = words_of(name);
    let is_telling = |word: &String| {
        [PASSWORD_WORDS, TOKEN_WORDS, DOUBTFUL_WORDS].iter().any(|list| has_word(list, word))
            || ["password", "passwd", "secret", "token", "apikey"].iter().any(|ending| word.ends_with(ending))
    };
    words.iter().any(is_telling) && !words.last().is_some_and(|last| has_word(QUALIFIERS, last)) && !is_public(name)
}

fn is_switch(value: &str) -> bool {
    has_word("0 1 true false yes no on off null none", &value.to_lowercase())
}

/// A key in base64 can begin with a slash too, so the first folder must exist.
fn is_path(value: &str) -> bool {
    let top: std::path::PathBuf = Path::new(value).components().take(2).collect();
    ["~/", "./", "../"].iter().any(|start| value.starts_with(start)) || (value.starts_with('/') && top.exists())
}

/// Whether a value can be no secret, whatever it is called: a switch, a small number, a version, a short word or a path.
pub(super) fn is_plain(value: &str) -> bool {
    let is_number = |part: &str| part.len() <= 5 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_word = value.len() <= 12 && value.bytes().all(|byte| byte.is_ascii_lowercase());
    is_switch(value) || is_word || is_path(value) || (value.len() <= 15 && value.split('.').all(is_number))
}

/// Whether text holds a long run of letters and digits that no person would have typed.
pub(super) fn looks_random(text: &str) -> bool {
    let is_random = |run: &str| {
        let kinds = run.bytes().map(|byte| (byte.is_ascii_digit(), byte.is_ascii_uppercase()));
        let changes = kinds.clone().zip(kinds.skip(1)).filter(|(one, next)| one != next).count();
        run.len() >= 20 && changes * 4 >= run.len()
    };
    !is_path(text)
        && text.split(|character: char| !character.is_ascii_alphanumeric() && character != '+').any(is_random)
}

/// The service that a word is a token of, by how it begins.
pub(super) fn issuer(word: &str) -> Option<&'static Service> {
    let is_token = word.len() >= SHORTEST_TOKEN
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && word.contains(|character: char| character.is_ascii_digit());
    SERVICES.iter().find(|service| is_token && service.prefixes.iter().any(|prefix| word.starts_with(prefix)))
}

/// Text that passes for the secret where only its form is checked: as long, with the issuer's prefix, and hex if it
/// was. Nothing else of the secret is in it. `number` tells one stand-in from another.
pub(super) fn same_shape(secret: &str, number: usize) -> String {
    let longer =
        ["sk-ant-api03-", "sk-ant-oat01-", "sk-or-v1-", "sk-", "whsec_", "AKIA", "ASIA", "SG.", "base64:", "0x"];
    let prefixes = SERVICES.iter().flat_map(|service| service.prefixes).chain(&longer);
    let prefix = prefixes.filter(|prefix| secret.starts_with(**prefix)).max_by_key(|prefix| prefix.len());
    let (prefix, rest) = secret.split_at(prefix.map_or(0, |prefix| prefix.len()));
    if rest.len() >= 16 && rest.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-') {
        let digits = format!("{number:0>width$}", width = rest.replace('-', "").len());
        let mut digits = digits.chars();
        return prefix
            .chars()
            .chain(rest.chars().filter_map(|old| if old == '-' { Some(old) } else { digits.next() }))
            .collect();
    }
    let (body, padding) = rest.split_at(rest.trim_end_matches('=').len());
    let filler = format!("sayso{number}placeholder");
    // One that the proxy swaps must be whole, to be told from the others.
    let length = if number == 0 { body.len() } else { body.len().max(filler.len()) };
    format!("{prefix}{filler:A<length$.length$}{padding}")
}

/// One address in a text.
pub(super) struct Address<'a> {
    pub(super) is_https: bool,
    /// With its port, if it has one.
    pub(super) host: &'a str,
    pub(super) password: Option<Range<usize>>,
    /// A token in place of the user, in the path or in the query.
    pub(super) tokens: Vec<Range<usize>>,
}

impl Address<'_> {
    pub(super) fn is_local(&self) -> bool {
        let host =
            self.host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(self.host, |(host, _)| host);
        effects::http::is_local(host.trim_matches(['[', ']']))
    }
}

/// Not a URL parser's job: people leave `/`, `#` and `@` unescaped in passwords, and their drivers take them.
pub(super) fn addresses(text: &str) -> Vec<Address<'_>> {
    let span = |part: &str| {
        let start = part.as_ptr() as usize - text.as_ptr() as usize;
        start..start + part.len()
    };
    let mut found = Vec::new();
    for (at, _) in text.match_indices("://") {
        let whole =
            text[at + 3..].split(|next: char| next.is_whitespace() || "\"'`".contains(next)).next().unwrap_or_default();
        let whole = whole.split("://").next().unwrap_or(whole);
        let is_account = |account: &str| match account.split_once(':') {
            Some((user, rest)) => {
                !user.contains('/') && rest.split_once('/').is_none_or(|(port, _)| port.parse::<u16>().is_err())
            }
            None => !account.contains('/'),
        };
        let before_query =
            whole.split_once('?').filter(|(head, _)| head.contains(['@', '/'])).map_or(whole, |(head, _)| head);
        let account = before_query.rsplit_once('@').map(|(account, _)| account).filter(|account| is_account(account));
        let rest = &whole[account.map_or(0, |account| account.len() + 1)..];
        let mut parts = rest.split(['/', '?', '&', ';', '#', ',']);
        let host = parts.next().unwrap_or(rest);
        let password = account.and_then(|account| account.split_once(':')).map(|(_, password)| password);
        let user = account.map(|account| account.split(':').next().unwrap_or(account));
        let tokens = parts.filter_map(|part| match part.split_once('=') {
            Some((name, value)) => (is_secret(name, value) || looks_random(value)).then_some(value),
            None => looks_random(part).then_some(part),
        });
        let is_written_out = |part: &&str| !part.is_empty() && !part.starts_with('$');
        found.push(Address {
            is_https: text[..at].ends_with("https"),
            host,
            password: password.filter(is_written_out).map(span),
            tokens: user
                .filter(|user| user.len() >= 20)
                .into_iter()
                .chain(tokens)
                .filter(is_written_out)
                .map(span)
                .collect(),
        });
    }
    found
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

    #[test]
    fn a_stand_in_keeps_the_form_and_nothing_else() {
        assert_eq!(same_shape("sk_live_9Zq81kLm0xQw3rTy7UiOp2As", 3), "sk_live_sayso3placeholderAAAAAAA");
        assert_eq!(same_shape("0b9f3c1e-77aa-4d0e-9c1b-5f2e8a6d4c3b", 12), "00000000-0000-0000-0000-000000000012");
        assert_eq!(same_shape("base64:q1w2e3r4t5y6u7i8o9p0aQ==", 0), "base64:sayso0placeholderAAAAA==");
        assert_eq!(same_shape("p@ss", 0), "says");
    }

    #[test]
    fn secrets_are_found_in_any_part_of_an_address() {
        let token = "9Zq81kLm0xQw3rTy7UiOp2As";
        for (address, wanted) in [
            ("postgres://u:a/b#c@d@db.example.com:5432/app?sslmode=require".to_owned(), vec!["a/b#c@d"]),
            ("redis://:pw@db.example.com".into(), vec!["pw"]),
            ("jdbc:sqlserver://db.example.com;user=a;password=pw".into(), vec!["pw"]),
            (format!("https://{token}@o1.example.com/5"), vec![token]),
            (format!("https://hooks.example.com/services/T1/{token}"), vec![token]),
            ("https://npm.example.com:443/@acme/a?by=me@example.com".into(), vec![]),
            ("https://u:${TOKEN}@example.com/".into(), vec![]),
        ] {
            let found = addresses(&address).remove(0);
            let parts: Vec<_> = found.password.into_iter().chain(found.tokens).map(|part| &address[part]).collect();
            assert_eq!(parts, wanted, "{address}");
        }
    }
}
