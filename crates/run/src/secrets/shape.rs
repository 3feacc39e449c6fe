//! Placeholders of the same shape as a secret.

pub(super) use secret_forms::{Address, addresses, has_secret_name, is_plain, is_public, is_secret, looks_random};

use super::services::{SERVICES, Service};

const SHORTEST_TOKEN: usize = 30;

/// The service that a word is a token of, by how it begins.
pub(super) fn issuer(word: &str) -> Option<&'static Service> {
    let is_token = word.len() >= SHORTEST_TOKEN
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        && word.contains(|character: char| character.is_ascii_digit());
    SERVICES.iter().find(|service| is_token && service.prefixes.iter().any(|prefix| word.starts_with(prefix)))
}

/// Text that passes for the secret where only its form is checked: as long, with the issuer's prefix, and hex if it
/// was. Nothing else of the secret is in it. `number` tells one placeholder from another.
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

pub(super) fn is_local(address: &Address<'_>) -> bool {
    effects::http::is_local(&effects::http::host_of(address.host))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_keeps_the_form_and_nothing_else() {
        assert_eq!(same_shape("sk_live_9Zq81kLm0xQw3rTy7UiOp2As", 3), "sk_live_sayso3placeholderAAAAAAA");
        assert_eq!(same_shape("0b9f3c1e-77aa-4d0e-9c1b-5f2e8a6d4c3b", 12), "00000000-0000-0000-0000-000000000012");
        assert_eq!(same_shape("base64:q1w2e3r4t5y6u7i8o9p0aQ==", 0), "base64:sayso0placeholderAAAAA==");
        assert_eq!(same_shape("p@ss", 0), "says");
    }
}
