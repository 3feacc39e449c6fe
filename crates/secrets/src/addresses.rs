//! Passwords and tokens in addresses.

use std::ops::Range;

use crate::{is_secret, looks_random};

/// One address in a text.
pub struct Address<'a> {
    pub is_https: bool,
    /// With its port, if it has one.
    pub host: &'a str,
    pub password: Option<Range<usize>>,
    /// A token in place of the user, in the path or in the query.
    pub tokens: Vec<Range<usize>>,
}

/// Not a URL parser's job: people leave `/`, `#` and `@` unescaped in passwords, and their drivers take them.
pub fn addresses(text: &str) -> Vec<Address<'_>> {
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
