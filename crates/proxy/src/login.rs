//! An agent host's login. Refresh tokens rotate, so the proxy refreshes on the program's behalf, writes the new tokens
//! to the owner's file at once, and answers with placeholders.

use std::io::Write;
use std::path::PathBuf;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::{Context, Result};
use http_body_util::BodyExt;
use hyper::header::CONTENT_LENGTH;
use hyper::{Response, StatusCode};
use serde_json::Value;

use crate::Proxy;
use crate::body::{Body, collect, whole};
use crate::exchange::Exchange;
use crate::refusal::Rejection;
use crate::upstream::Link;

/// Fields are JSON pointers into the file.
pub struct Login {
    pub file: PathBuf,
    pub access: &'static str,
    pub refresh: &'static str,
    pub identity: Option<&'static str>,
    /// When the access token expires, in milliseconds since 1970.
    pub expiry: Option<&'static str>,
    /// The only addresses that are sent the refresh token.
    pub token_urls: &'static [&'static str],
}

impl Login {
    fn read(&self) -> Option<Value> {
        serde_json::from_slice(&std::fs::read(&self.file).ok()?).ok()
    }

    /// Read each time, since the owner's own sessions refresh it too.
    fn token(&self, pointer: &str) -> Option<String> {
        Some(self.read()?.pointer(pointer)?.as_str()?.to_owned())
    }

    pub fn access_token(&self) -> Option<String> {
        self.token(self.access)
    }

    /// Each token's name in a reply from the token server, and its place in the file.
    fn tokens(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let identity = self.identity.map(|pointer| ("id_token", pointer));
        [("access_token", self.access), ("refresh_token", self.refresh)].into_iter().chain(identity)
    }

    /// The file as the program may see it. Other secrets in it, such as logins to MCP servers, are left out.
    pub fn disguised(&self, placeholder: &str) -> Option<Value> {
        let mut file = self.read()?;
        let tokens: Vec<_> = self
            .tokens()
            .filter_map(|(_, at)| Some((at, disguise(file.pointer(at)?.as_str()?, placeholder))))
            .collect();
        blank_secrets(&mut file);
        for (pointer, token) in tokens {
            *file.pointer_mut(pointer)? = token.into();
        }
        Some(file)
    }

    fn store(&self, reply: &Value) -> Result<()> {
        let mut file = self.read().context("it is no longer JSON")?;
        for (name, pointer) in self.tokens() {
            if let (Some(new), Some(place)) = (reply.get(name).filter(|new| new.is_string()), file.pointer_mut(pointer))
            {
                *place = new.clone();
            }
        }
        if let (Some(seconds), Some(place)) =
            (reply["expires_in"].as_u64(), self.expiry.and_then(|at| file.pointer_mut(at)))
        {
            let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
            *place = now.saturating_add(seconds).saturating_mul(1000).into();
        }
        let mut new = tempfile::NamedTempFile::new_in(self.file.parent().context("it has no folder")?)?;
        new.write_all(&serde_json::to_vec_pretty(&file)?)?;
        new.as_file().sync_all()?;
        new.persist(&self.file)?;
        Ok(())
    }
}

/// Hosts read a JWT's claims, so only its signature is replaced. Without that it is worth nothing.
fn disguise(token: &str, placeholder: &str) -> String {
    match token.rsplit_once('.') {
        Some((claims, _signature)) if token.starts_with("eyJ") && claims.matches('.').count() == 1 => {
            format!("{claims}.{placeholder}")
        }
        _ => placeholder.to_owned(),
    }
}

fn blank_secrets(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(blank_secrets),
        Value::Object(fields) => {
            for (name, field) in fields {
                let name = name.to_lowercase();
                if field.is_string() && ["token", "secret", "key", "password"].iter().any(|word| name.ends_with(word)) {
                    *field = Value::Null;
                }
                blank_secrets(field);
            }
        }
        _ => {}
    }
}

/// The request with its `refresh_token` changed, if that field holds the placeholder.
fn with_refresh_token(body: &[u8], placeholder: &str, real: &str) -> Option<Vec<u8>> {
    if let Ok(mut fields) = serde_json::from_slice::<Value>(body) {
        let is_refresh = fields["grant_type"] == "refresh_token";
        *fields
            .get_mut("refresh_token")
            .filter(|token| is_refresh && token.as_str().is_some_and(|token| token.ends_with(placeholder)))? =
            real.into();
        return serde_json::to_vec(&fields).ok();
    }
    let fields = || form_urlencoded::parse(body);
    fields().find(|(name, value)| name == "refresh_token" && value.ends_with(placeholder))?;
    let others = fields().filter(|(name, _)| name != "refresh_token" && name != "grant_type");
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(others).append_pair("grant_type", "refresh_token").append_pair("refresh_token", real);
    Some(form.finish().into_bytes())
}

impl Proxy {
    pub(crate) async fn log_in(&self, exchange: &mut Exchange, link: &mut Link) -> Result<Response<Body>, Rejection> {
        static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
        // A real token could be traded here for a new one, which the program would then hold.
        exchange.is_anonymous = !exchange.url.ends_with("/tokeninfo");
        let ours =
            self.settings.credentials.logins().find(|(login, ..)| login.token_urls.contains(&exchange.url.as_str()));
        let Some((login, credential, placeholder)) = ours else {
            return Ok(self.forward(exchange, link).await?.map(BodyExt::boxed));
        };
        exchange.body.read(&self.memory, |_| false).await?;
        let (_turn, _writing) = (ONE_AT_A_TIME.lock().await, self.writing.read().await);
        let real = login.token(login.refresh).zip(exchange.body.complete());
        let Some(request) = real.and_then(|(real, body)| with_refresh_token(body, &placeholder, &real)) else {
            return Ok(self.forward(exchange, link).await?.map(BodyExt::boxed));
        };
        self.supervisor.credential_used(&credential.name);
        exchange.replace_body(request);
        exchange.ask_for_plain_reply();
        let (mut head, reply) = self.forward(exchange, link).await?.into_parts();
        let reply = collect(reply).await.map_err(|error| Rejection::unreachable(&exchange.origin.host, &error))?;
        let mut reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        if head.status.is_success() && reply["access_token"].is_string() {
            let lost = |error| format!("the refreshed login could not be saved to {}: {error:#}", login.file.display());
            login.store(&reply).map_err(|error| Rejection::fault(StatusCode::INTERNAL_SERVER_ERROR, lost(error)))?;
            let names = ["access_token", "refresh_token", "id_token"].into_iter();
            let tokens: Vec<_> =
                names.filter_map(|name| Some((name, disguise(reply[name].as_str()?, &placeholder)))).collect();
            blank_secrets(&mut reply);
            tokens.into_iter().for_each(|(name, token)| reply[name] = token.into());
        } else {
            // A description may quote the token that was sent.
            reply = serde_json::json!({"error": reply["error"].as_str().or(reply["error"]["code"].as_str()).unwrap_or("refresh_failed")});
        }
        head.headers.remove(CONTENT_LENGTH);
        head.headers.remove("set-cookie");
        Ok(Response::from_parts(head, whole(reply.to_string())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_refresh_field_gets_the_real_token() {
        let changed =
            |body: &str| with_refresh_token(body.as_bytes(), "P", "real/1").map(|new| String::from_utf8(new).unwrap());
        assert_eq!(
            changed("scope=P&refresh_token=P").unwrap(),
            "scope=P&grant_type=refresh_token&refresh_token=real%2F1"
        );
        assert_eq!(
            changed(r#"{"grant_type":"refresh_token","refresh_token":"P"}"#).unwrap(),
            r#"{"grant_type":"refresh_token","refresh_token":"real/1"}"#
        );
        assert_eq!(changed(r#"{"grant_type":"refresh_token","scope":"P","refresh_token":"x"}"#), None);
    }

    #[test]
    fn a_jwt_keeps_its_claims_and_loses_its_signature() {
        assert_eq!(disguise("eyJh.eyJz.signature", "P"), "eyJh.eyJz.P");
        assert_eq!(disguise("ya29.secret.more", "P"), "P");
    }
}
