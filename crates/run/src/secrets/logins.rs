//! The logins that tools and hosts have stored in the home folder.

use std::path::Path;
use std::sync::Arc;

use proxy::{Credential, Login, ModelAddress, Origin, Secret};
use serde_json::Value;

use super::placeholders::Caution;
use super::scrub::{Format, parse};
use super::services::{GITHUB_HOSTS, LOGINS, SERVICES, Service};
use super::{Secrets, read_text, shape};
use crate::paths::{self, in_home};

/// The first text under this key, at any depth.
fn find<'a>(tree: &'a Value, key: &str) -> Option<&'a str> {
    let own = tree[key].as_str().filter(|token| !token.is_empty());
    own.or_else(|| tree.as_object()?.values().find_map(|inner| find(inner, key)))
}

impl Secrets {
    /// Gives tools their stored tokens by variable, since the files are hidden.
    pub(super) fn offer_stored_tokens(&mut self, home: &Path) {
        for service in SERVICES {
            let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
            if service.variables.iter().take(2).any(is_set) {
                continue;
            }
            let mut files = service.files.iter().map(|file| in_home(home, file));
            if let Some(placeholder) = files.find_map(|file| self.stored_token(service, &file)) {
                self.environment.insert(service.variables[0].into(), placeholder.into());
            }
        }
    }

    fn stored_token(&mut self, service: &Service, file: &Path) -> Option<String> {
        let text = read_text(file)?;
        // gh knows which account is active, and may keep its token in the desktop's key ring.
        if service.hosts == GITHUB_HOSTS && paths::find_program("gh".as_ref(), &paths::search_path()).is_some() {
            let secret = Secret::Command(["gh", "auth", "token", "--hostname", "github.com"].map(Into::into).into());
            let login =
                Credential { name: "gh's login".into(), origins: service.origins(), secret, subscription: false };
            return Some(self.placeholders.credentials.add(login));
        }
        let tree = parse(&text, Format::of(file)).unwrap_or_default();
        let mut words = text.split(|next: char| !next.is_ascii_alphanumeric() && !"_-".contains(next));
        let is_token = |word: &&str| shape::issuer(word).is_some_and(|issuer| issuer.hosts == service.hosts);
        let token = service.key.and_then(|key| find(&tree, key)).or_else(|| words.find(is_token))?;
        Some(self.placeholders.placeholder_for(&file.display().to_string(), service.origins(), token))
    }

    /// Some hosts keep each provider's API key in one file, as `{"PROVIDER": {"key": …}}`. Their other logins are left out.
    fn mask_stored_keys(&mut self, home: &Path) {
        for file in catalog::Agent::all().flat_map(|agent| agent.facts().words("stored-keys")) {
            let file = paths::resolve(&in_home(home, file));
            let Some(Value::Object(mut providers)) = read_text(&file).and_then(|text| parse(&text, Format::Json))
            else {
                continue;
            };
            providers.retain(|provider, login| {
                let variable = format!("{}_API_KEY", provider.to_uppercase());
                let service = SERVICES.iter().find(|service| service.variables.contains(&variable.as_str()));
                let Some(key) = login["key"].as_str().filter(|_| service.is_some()) else { return false };
                let shown = self.placeholders.show(&file.display().to_string(), &variable, key, Caution::Keep).text();
                *login = serde_json::json!({ "type": login["type"], "key": shown });
                true
            });
            self.files.push((file, Value::Object(providers).to_string()));
        }
    }

    pub(super) fn mask_logins(&mut self, home: &Path) {
        self.mask_stored_keys(home);
        for about in LOGINS {
            let file = paths::resolve(&in_home(home, about.file));
            let Some(real) = read_text(&file).and_then(|text| parse(&text, Format::Json)) else { continue };
            let (access, refresh, identity, expiry, token_urls) =
                (about.access, about.refresh, about.identity, about.expiry, about.token_urls);
            let login = Arc::new(Login { file: file.clone(), access, refresh, identity, expiry, token_urls });
            let secret = Secret::Login(login.clone());
            // A host sends its login to the server that stands for its provider, too.
            let is_provider = |model: &&ModelAddress| about.hosts.iter().any(|host| model.stands_for.ends_with(host));
            let named = self.placeholders.models.iter().map(|(_, model)| model).filter(is_provider);
            let origins = about
                .hosts
                .iter()
                .map(|host| Origin::https(host))
                .chain(named.map(|model| model.origin.clone()))
                .collect();
            let credential = Credential { name: about.title.into(), origins, secret, subscription: true };
            let Some(mut shown) = login.disguised(&self.placeholders.credentials.add(credential)) else { continue };
            if let Some(key) = real["OPENAI_API_KEY"].as_str() {
                shown["OPENAI_API_KEY"] =
                    self.placeholders.show(about.title, "OPENAI_API_KEY", key, Caution::Keep).text().into();
            }
            self.files.push((file, shown.to_string()));
        }
    }
}
