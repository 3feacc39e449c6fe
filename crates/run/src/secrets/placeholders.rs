//! Decides what a program sees in place of one value, and keeps the real ones for the proxy.

use proxy::{Credential, Credentials, ModelAddress, Origin, Secret};

use super::services::{SERVICES, Service};
use super::shape::{self, same_shape};

/// What is done with a value that is not known to be a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caution {
    /// It stays. Hosts' settings are full of ids and hashes that they need.
    Keep,
    KeepUnlessRandom,
    /// It stays only if its name is known or it is plainly harmless.
    KeepIfHarmless,
}

pub(super) enum Shown {
    /// The value, or a placeholder that the proxy swaps.
    Usable(String),
    /// Text of the same shape, which opens nothing.
    Useless(String),
}

#[derive(Default)]
pub(super) struct Placeholders {
    pub(super) credentials: Credentials,
    /// Each with the variable that names it.
    pub(super) models: Vec<(&'static str, ModelAddress)>,
    /// Names whose values are handed over as they are.
    pub(super) exposed: Vec<String>,
    /// Patterns for names that the owner calls harmless.
    pub(super) passed: Vec<String>,
    swapped: usize,
}

pub(super) fn is_listed<'a>(mut patterns: impl Iterator<Item = &'a str>, name: &str) -> bool {
    let name = name.to_uppercase();
    patterns.any(|pattern| consent::glob::matches(pattern, &name))
}

impl Placeholders {
    pub(super) fn origins(&self, service: &Service) -> Vec<Origin> {
        let named = self.models.iter().filter(|(_, model)| Some(model.stands_for) == service.model.map(|(_, own)| own));
        let named: Vec<_> = named.map(|(_, model)| model.origin.clone()).collect();
        // A gateway's key is no business of the provider's.
        if named.is_empty() { service.origins() } else { named }
    }

    /// Gives a placeholder that the proxy swaps for `value` on the way to `origins`. `title` is what the owner would rotate.
    pub(super) fn placeholder_for(&mut self, title: &str, origins: Vec<Origin>, value: &str) -> String {
        self.swapped += 1;
        let placeholder = same_shape(value, self.swapped);
        let subscription = value.starts_with("sk-ant-oat") || title == "CLAUDE_CODE_OAUTH_TOKEN";
        // Fly's macaroons have a scheme of their own.
        let secret = Secret::Value(if value.starts_with("fm2_") { format!("FlyV1 {value}") } else { value.into() });
        self.credentials.add_as(&placeholder, Credential { name: title.into(), origins, secret, subscription });
        self.watch_for_copies(title, value, &placeholder);
        placeholder
    }

    /// Gives a placeholder that opens nothing, for what is surely a secret.
    fn dummy_for(&mut self, title: &str, value: &str) -> String {
        let dummy = same_shape(value, 0);
        self.watch_for_copies(title, value, &dummy);
        dummy
    }

    /// A password that a person made up may be an ordinary word elsewhere.
    fn watch_for_copies(&mut self, title: &str, value: &str, placeholder: &str) {
        let is_one_word = value.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
        if is_one_word && (shape::looks_random(value) || shape::issuer(value).is_some()) {
            self.credentials.copies.watch_for(title, value, placeholder);
        }
    }

    pub(super) fn show(&mut self, title: &str, name: &str, value: &str, caution: Caution) -> Shown {
        if value.is_empty() || self.exposed.iter().any(|exposed| exposed == name) {
            return Shown::Usable(value.into());
        }
        let token = value.strip_prefix("Bearer ").unwrap_or(value);
        let service = SERVICES.iter().find(|service| service.variables.contains(&name));
        // Google's keys are the only ones that are meant for a web page too.
        let is_public = shape::is_public(name) && token.starts_with("AIza");
        if let Some(service) = service.or_else(|| shape::issuer(token).filter(|_| !is_public)) {
            let placeholder = self.placeholder_for(title, self.origins(service), token);
            return Shown::Usable(value.replace(token, &placeholder));
        }
        let is_address = value.contains("://") && !value.contains([' ', '{']);
        if is_address && !shape::is_public(name) {
            // Whoever knows such an address can use it, however plain its last part looks.
            let is_capability = is_listed(["*WEBHOOK*", "*_HOOK*", "*SECRET*"].into_iter(), name)
                && !shape::addresses(value).iter().all(shape::is_local);
            if let Some((site, path)) =
                value.match_indices('/').nth(2).map(|(at, _)| value.split_at(at + 1)).filter(|_| is_capability)
            {
                return Shown::Useless(self.show_addresses(title, site).text() + &same_shape(path, 0));
            }
            return self.show_addresses(title, value);
        }
        let is_known = || {
            is_listed(catalog::list("run-variables").words("known"), name)
                || self.passed.iter().any(|pattern| consent::glob::matches(pattern, name))
        };
        let is_doubtful = match caution {
            Caution::Keep => false,
            Caution::KeepUnlessRandom => shape::looks_random(value) && !shape::is_public(name),
            Caution::KeepIfHarmless => !shape::is_plain(value) && !is_known(),
        };
        // As in `jdbc:oracle:thin:user/password@host`.
        let has_account =
            value.split_once('@').is_some_and(|(head, _)| head.starts_with("jdbc:") && head.contains('/'));
        let opens_a_wallet = is_listed(["*SEED_PHRASE", "*RECOVERY_PHRASE"].into_iter(), name);
        if shape::is_secret(name, value) {
            Shown::Useless(self.dummy_for(title, value))
        } else if is_doubtful || has_account || opens_a_wallet {
            Shown::Useless(same_shape(value, 0))
        } else if value.contains([' ', '=', '{']) {
            Shown::Usable(self.scrub_text(title, value))
        } else {
            Shown::Usable(value.into())
        }
    }

    /// For text with no structure that is known: a command, a comment, a list of flags.
    pub(super) fn scrub_text(&mut self, title: &str, text: &str) -> String {
        let has_password = |text: &str| shape::addresses(text).iter().any(|address| address.password.is_some());
        if !has_password(text) {
            return gate::redact(text);
        }
        let lines = text.split_inclusive('\n');
        lines
            .map(|line| if has_password(line) { self.show_addresses(title, line).text() } else { gate::redact(line) })
            .collect()
    }

    /// What is in an address on this machine is the run's own business.
    fn show_addresses(&mut self, title: &str, text: &str) -> Shown {
        let (mut changes, mut is_usable) = (Vec::new(), true);
        for address in shape::addresses(text).into_iter().filter(|address| !shape::is_local(address)) {
            let origin = Origin::parse(&format!("https://{}", address.host)).filter(|_| address.is_https);
            if let Some(place) = address.password {
                let password = &text[place.clone()];
                let swapped = origin.filter(|_| !password.contains('%'));
                is_usable &= swapped.is_some();
                changes.push(match swapped {
                    Some((origin, _)) => {
                        (place, self.placeholder_for(&format!("the password in {title}"), vec![origin], password))
                    }
                    None => (place, self.dummy_for(&format!("the password in {title}"), password)),
                });
            }
            is_usable &= address.tokens.is_empty();
            changes.extend(address.tokens.into_iter().map(|place| (place.clone(), same_shape(&text[place], 0))));
        }
        changes.sort_by_key(|(place, _)| std::cmp::Reverse(place.start));
        let mut shown = text.to_owned();
        changes.into_iter().for_each(|(place, placeholder)| shown.replace_range(place, &placeholder));
        if is_usable { Shown::Usable(shown) } else { Shown::Useless(shown) }
    }
}

impl Shown {
    pub(super) fn text(self) -> String {
        let (Self::Usable(text) | Self::Useless(text)) = self;
        text
    }
}
