//! Taking secrets out of text before it is stored or shown.

use std::ops::Range;
use std::sync::LazyLock;

use consent::{Effect, Pins};
use ledger::Invocation;

const MARK: &str = "[redacted]";
const MAX_ACTION_BYTES: usize = 256 << 10;
const MAX_PART_BYTES: usize = 4 << 10;

/// Issuers' own prefixes, which count when at least 16 more characters follow.
const TOKEN_PREFIXES: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "gldt-",
    "glrt-",
    "sk-",
    "sk_live_",
    "sk_test_",
    "rk_live_",
    "whsec_",
    "xoxb-",
    "xoxp-",
    "xoxa-",
    "xoxs-",
    "xapp-",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "npm_",
    "pypi-",
    "hf_",
    "dop_v1_",
    "dckr_pat_",
    "SG.",
    "hvs.",
    "shpat_",
    "lin_api_",
    "sbp_",
    "fm2_",
    "sayso_worker_",
    "sayso_consent_",
    "eyJ",
];
/// Endings of the names of variables, flags, headers and fields, in lower case and without punctuation.
const SECRET_NAMES: &[&str] = &[
    "token",
    "secret",
    "password",
    "passwd",
    "passphrase",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "masterkey",
    "credential",
    "credentials",
    "authorization",
    "cookie",
    "auth",
    "mysqlpwd",
    "secretstring",
    "signature",
    "otp",
];
/// A word on a line, and a flag after it whose value is a secret there.
const SECRET_FLAGS: &[(&str, &[&str])] = &[
    ("mysql", &["-p"]),
    ("mysqldump", &["-p"]),
    ("mariadb", &["-p"]),
    ("mongosh", &["-p"]),
    ("sshpass", &["-p"]),
    ("login", &["-p"]),
    ("upload", &["-p"]),
    ("redis-cli", &["-a", "--pass"]),
    ("curl", &["-u", "--user", "-b"]),
    ("secret", &["-b", "--body", "--value", "--from-literal"]),
    ("put-parameter", &["--value"]),
];
/// What follows these is the secret itself.
const SECRET_AFTER: &[&str] = &["hooks.slack.com/services/", "/api/webhooks/", "api.telegram.org/bot", "Bearer "];
/// Commands that take a secret on standard input.
const SECRET_READERS: &[&str] =
    &["secret set", "secret put", "secret create", "env add", "--password-stdin", "--with-token", "sudo -S"];
/// A user name this long, with no password, is a token.
const TOKEN_AS_USER: usize = 20;

static IN_ENVIRONMENT: LazyLock<Vec<String>> = LazyLock::new(|| {
    let named = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_secret_name));
    let values = named.filter_map(|(_, value)| value.into_string().ok());
    values.filter(|value| value.len() >= 8 && !value.starts_with('/')).collect()
});

pub fn redact(text: &str) -> String {
    let mut secrets = Vec::new();
    find_keys(text, &mut secrets);
    find_in_addresses(text, &mut secrets);
    find_by_word(text, &mut secrets);
    if text.contains(['|', '<']) {
        find_piped(text, &mut secrets);
    }
    for value in IN_ENVIRONMENT.iter() {
        secrets.extend(places(text, value).map(|at| at..at + value.len()));
    }
    secrets.sort_by_key(|secret| secret.start);
    let (mut clean, mut copied) = (String::new(), 0);
    for secret in secrets.into_iter().filter(|secret| !secret.is_empty()) {
        if secret.start >= copied {
            clean.extend([&text[copied..secret.start], MARK]);
        }
        copied = copied.max(secret.end);
    }
    clean + &text[copied..]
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
    let word_end = |from: usize, also: &str| {
        let ends = |c: char| c.is_whitespace() || "\"'`;|&<>()".contains(c) || also.contains(c);
        let rest = &text[from..text.floor_char_boundary(from + MAX_PART_BYTES)];
        from + rest.find(ends).unwrap_or(rest.len())
    };
    for at in places(text, "://") {
        let start = at + 3;
        let Some((user, _)) = text[start..word_end(start, "/")].rsplit_once('@') else { continue };
        let (name, password) = user.split_once(':').unwrap_or((user, ""));
        if !password.is_empty() && !password.starts_with('$') {
            secrets.push(start + name.len() + 1..start + user.len());
        }
        if name.len() >= TOKEN_AS_USER && !name.contains('$') && matches!(password, "" | "x-oauth-basic") {
            secrets.push(start..start + name.len());
        }
    }
    for lead in SECRET_AFTER {
        let starts = places(text, lead).map(|at| at + lead.len());
        secrets.extend(starts.map(|start| start..word_end(start, "$")));
    }
}

/// As in `echo VALUE | gh secret set NAME` and `gh secret set NAME <<< VALUE`.
fn find_piped(text: &str, secrets: &mut Vec<Range<usize>>) {
    let (mut at, mut printed) = (0, None);
    for command in text.split_inclusive(['|', ';', '&', '\n']) {
        if SECRET_READERS.iter().any(|reader| command.contains(reader)) {
            let given = command.find("<<<").map(|arrows| at + arrows + 3).or(printed);
            secrets.extend(given.and_then(|from| value_at(text, from)));
        }
        let words = ["echo ", "printf "].iter().find_map(|program| Some(command.split_once(program)?.1));
        let value = words.filter(|_| command.ends_with('|')).map(|words| {
            let before = ["-n ", "%s ", "'%s' ", "\"%s\" ", "'%s\\n' ", "\"%s\\n\" "];
            before.iter().find_map(|lead| words.strip_prefix(lead)).unwrap_or(words)
        });
        at += command.len();
        printed = value.map(|value| at - value.len());
    }
}

fn find_by_word(text: &str, secrets: &mut Vec<Range<usize>>) {
    let in_word = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let (mut at, mut flags): (usize, &[&str]) = (0, &[]);
    while let Some(gap) = text[at..].find(in_word) {
        if !flags.is_empty() && text[at..at + gap].replace("\\\n", "").contains(['\n', ';', '|', '&']) {
            flags = &[];
        }
        let start = at + gap;
        at = text[start..].find(|c| !in_word(c)).map_or(text.len(), |length| start + length);
        let word = &text[start..at];
        let is_token = |prefix: &&str| {
            let random =
                |rest: &str| rest.len() >= 16 && rest.contains(|c: char| c.is_ascii_digit() || c.is_ascii_uppercase());
            word.strip_prefix(prefix).is_some_and(random)
        };
        let after = text[at..].trim_start_matches(['"', '\'', '\\']);
        let assigned = after.trim_start_matches(' ').strip_prefix(['=', ':']).map(|value| text.len() - value.len());
        let secret = if word.len() > 16 && TOKEN_PREFIXES.iter().any(is_token) {
            Some(start..at)
        } else if let Some(flag) =
            flags.iter().find(|&&flag| word == flag || (flag.len() == 2 && word.starts_with(flag)))
        {
            value_at(text, start + flag.len() + usize::from(text[start + flag.len()..].starts_with('=')))
        } else if (assigned.is_some() || text[at..].starts_with(" '") || word.starts_with("--")) && is_secret_name(word)
        {
            // In SQL, `PASSWORD 'x'`.
            let spaced =
                word.starts_with("--") || (word.eq_ignore_ascii_case("password") && text[at..].starts_with(" '"));
            // Neither `fix-auth:main`, a refspec, nor `auth: fix the login`, a title, gives a secret.
            let from = assigned.filter(|_| !(word.ends_with("auth") && text[at..].starts_with(':')));
            from.or(spaced.then_some(at)).and_then(|from| value_at(text, from))
        } else {
            None
        };
        if let Some((_, own)) = SECRET_FLAGS.iter().find(|(program, _)| *program == word) {
            flags = own;
        }
        if let Some(secret) = secret {
            at = at.max(secret.end);
            secrets.push(secret);
        }
    }
}

fn is_secret_name(name: &str) -> bool {
    let plain: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    SECRET_NAMES.iter().any(|ending| plain.ends_with(ending)) || name.ends_with("_KEY") || name.ends_with("_PASS")
}

/// The literal value that starts at `from`. One that the shell computes holds no secret, and must stay visible.
fn value_at(text: &str, from: usize) -> Option<Range<usize>> {
    let mut rest = text[from..text.floor_char_boundary(from + MAX_PART_BYTES)].trim_start_matches([' ', '\\']);
    let limit = text.floor_char_boundary(from + MAX_PART_BYTES);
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

fn cut(text: String, most: usize) -> String {
    if text.len() <= most { text } else { format!("{}… [cut]", &text[..text.floor_char_boundary(most)]) }
}

/// Redacted, and short enough for a title or a remark.
pub fn excerpt(text: &str) -> String {
    cut(redact(&text[..text.floor_char_boundary(2 * MAX_PART_BYTES)]), MAX_PART_BYTES)
}

/// An agent's own sentences, such as a question.
pub(crate) fn prose(text: &str) -> String {
    excerpt(text)
}

pub(crate) fn pins(pins: &Pins) -> Pins {
    pins.iter().map(|(pin, value)| (*pin, excerpt(value))).collect()
}

pub(crate) fn invocation(action: &Invocation) -> Invocation {
    let clean = |text: &str| cut(redact(&text[..text.floor_char_boundary(2 * MAX_ACTION_BYTES)]), MAX_ACTION_BYTES);
    let mut stored = Invocation { text: clean(&action.text), pins: pins(&action.pins), ..action.clone() };
    for file in &mut stored.files {
        file.text = file.text.as_deref().map(clean);
    }
    stored.altered |= stored != *action || stored.files.iter().any(|file| file.text.is_none());
    stored
}

pub(crate) fn effect(effect: &Effect) -> Effect {
    let mut stored = Effect { text: excerpt(&effect.text), ..effect.clone() };
    let target = &mut stored.target;
    for field in [&mut target.repo, &mut target.branch, &mut target.host, &mut target.path, &mut target.name] {
        *field = field.as_deref().map(excerpt);
    }
    stored
}
