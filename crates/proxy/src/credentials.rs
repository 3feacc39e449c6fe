//! The owner's tokens. The program holds placeholders, and each is replaced only in the headers that authenticate,
//! and only on the way to its own origin. A placeholder in a body stays a placeholder.

use std::collections::HashMap;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::header::HeaderValue;
use hyper::http::request::Parts;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::{Copies, Login, Origin, locked};

/// The password that git's helper gives inside a run. It stands for whatever the owner's git would send.
pub const GIT_PLACEHOLDER: &str = "sayso-placeholder-for-git";
const HEADERS: [&str; 5] = ["authorization", "x-api-key", "x-goog-api-key", "api-key", "private-token"];
/// Helpers hand out tokens that expire.
const KEPT_FOR: Duration = Duration::from_secs(300);

#[derive(Clone)]
pub struct Credential {
    /// What the owner would rotate, such as `GH_TOKEN`.
    pub name: String,
    pub origins: Vec<Origin>,
    pub secret: Secret,
    pub subscription: bool,
}

#[derive(Clone)]
pub enum Secret {
    Value(String),
    /// What this command prints, asked for when it is first needed.
    Command(Vec<String>),
    Login(Arc<Login>),
}

#[derive(Default)]
pub struct Credentials {
    /// Each with its placeholder.
    all: Vec<(String, Credential)>,
    asked: Mutex<HashMap<String, (Instant, Option<String>)>>,
    pub copies: Copies,
}

/// After [`Credentials::put_in`]: whether a request is made in the owner's name, and in no other.
pub(crate) fn is_owners(request: &Parts) -> bool {
    let headers = HEADERS.into_iter().flat_map(|name| request.headers.get_all(name));
    let mut given = headers.filter(|value| !value.is_empty()).peekable();
    let mut query = form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    let has_key_in_address = query.any(|(name, _)| name.ends_with("key") || name.ends_with("token"));
    given.peek().is_some() && given.all(HeaderValue::is_sensitive) && !has_key_in_address
}

impl Credentials {
    /// Gives the placeholder that stands for it.
    pub fn add(&mut self, credential: Credential) -> String {
        let placeholder = format!("sayso-placeholder-{}-not-a-real-token", self.all.len());
        self.add_as(&placeholder, credential);
        placeholder
    }

    pub fn add_as(&mut self, placeholder: &str, credential: Credential) {
        self.all.push((placeholder.into(), credential));
    }

    pub fn is_placeholder(&self, text: &str) -> bool {
        self.all.iter().any(|(placeholder, _)| placeholder == text)
    }

    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        self.all.iter().flat_map(|(_, credential)| &credential.origins)
    }

    /// Each login, with its credential and placeholder.
    pub(crate) fn logins(&self) -> impl Iterator<Item = (&Login, &Credential, String)> {
        self.all.iter().filter_map(|(placeholder, credential)| match &credential.secret {
            Secret::Login(login) => Some((&**login, credential, placeholder.clone())),
            _ => None,
        })
    }

    /// The owner's token for an origin.
    pub(crate) async fn token_for(&self, origin: &Origin) -> Option<(&Credential, String)> {
        for (_, credential) in self.all.iter().filter(|(_, credential)| credential.origins.contains(origin)) {
            if let Some(token) = self.reveal(credential).await {
                return Some((credential, token));
            }
        }
        None
    }

    /// Replaces the placeholders in a request, and gives the credentials that were used.
    pub(crate) async fn put_in(&self, origin: &Origin, request: &mut Parts) -> Vec<Credential> {
        let mut used = Vec::new();
        for name in HEADERS {
            let Some(value) = request.headers.get(name).and_then(|value| value.to_str().ok()) else { continue };
            let (scheme, token) = value.split_at(value.rfind(' ').map_or(0, |space| space + 1));
            let real = if scheme.eq_ignore_ascii_case("basic ") {
                self.real_basic(origin, request.uri.path(), token).await
            } else {
                self.real(origin, token).await
            };
            if let Some((credential, token)) = real
                && let scheme = if token.contains(' ') { "" } else { scheme }
                && let Ok(mut value) = HeaderValue::try_from(format!("{scheme}{token}"))
            {
                value.set_sensitive(true);
                request.headers.insert(name, value);
                used.push(credential);
            }
        }
        // Google's clients may put the key in the address. It is moved to its header, which no server echoes.
        let pairs = || request.uri.query().unwrap_or_default().split('&');
        if origin.host.ends_with(".googleapis.com")
            && let Some(key) = pairs().find_map(|pair| pair.strip_prefix("key="))
            && let Some((credential, token)) = self.real(origin, key).await
            && let rest = pairs().filter(|pair| !pair.starts_with("key=")).collect::<Vec<_>>().join("&")
            && let (Ok(uri), Ok(mut token)) =
                (format!("{}?{rest}", request.uri.path()).parse(), HeaderValue::try_from(token))
        {
            token.set_sensitive(true);
            request.uri = uri;
            request.headers.insert("x-goog-api-key", token);
            used.push(credential);
        }
        used
    }

    async fn real(&self, origin: &Origin, placeholder: &str) -> Option<(Credential, String)> {
        // A login's placeholder follows the claims that its host reads.
        let mut named = self.all.iter().filter(|(known, _)| placeholder.ends_with(known));
        let (_, credential) = named.find(|(_, credential)| credential.origins.contains(origin))?;
        Some((credential.clone(), self.reveal(credential).await?))
    }

    async fn real_basic(&self, origin: &Origin, path: &str, encoded: &str) -> Option<(Credential, String)> {
        let decoded = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
        let (user, password) = decoded.split_once(':')?;
        let (credential, account) = if password == GIT_PLACEHOLDER {
            self.git_account(origin, path).await?
        } else if let Some((credential, token)) = self.real(origin, user).await {
            (credential, format!("{token}:{password}"))
        } else {
            self.real(origin, password).await.map(|(credential, token)| (credential, format!("{user}:{token}")))?
        };
        Some((credential, BASE64_STANDARD.encode(account)))
    }

    /// `user:password`, from the owner's own git configuration, else from their token for that host.
    pub(crate) async fn git_account(&self, origin: &Origin, path: &str) -> Option<(Credential, String)> {
        let endings = [
            "/info/refs",
            "/git-upload-pack",
            "/git-receive-pack",
            "/info/lfs/objects/batch",
            "/info/lfs/locks/verify",
        ];
        let repository = endings.into_iter().find_map(|ending| path.strip_suffix(ending)).filter(|_| origin.tls)?;
        let question = format!("url={origin}{repository}\n\n");
        let filled =
            self.output(&["git".into(), "credential".into(), "fill".into()], &question).await.unwrap_or_default();
        let field = |name: &str| filled.lines().find_map(|line| line.strip_prefix(name));
        if let Some((user, password)) = field("username=").zip(field("password=")) {
            let name = format!("git's password for {}", origin.authority());
            let secret = Secret::Value(String::new());
            return Some((
                Credential { name, origins: Vec::new(), secret, subscription: false },
                format!("{user}:{password}"),
            ));
        }
        self.token_for(origin).await.map(|(credential, token)| (credential.clone(), format!("x-access-token:{token}")))
    }

    async fn reveal(&self, credential: &Credential) -> Option<String> {
        match &credential.secret {
            Secret::Value(value) => Some(value.clone()),
            Secret::Command(words) => self.output(words, "").await,
            Secret::Login(login) => login.access_token(),
        }
    }

    /// Runs a helper of the owner's, away from the workspace and its configuration, and never lets it prompt.
    async fn output(&self, words: &[String], input: &str) -> Option<String> {
        let key = format!("{words:?}{input}");
        if let Some((_, known)) = locked(&self.asked).get(&key).filter(|(when, _)| when.elapsed() < KEPT_FOR) {
            return known.clone();
        }
        let run = async {
            let mut command = Command::new(words.first()?);
            command.args(&words[1..]).current_dir("/").env_remove("GIT_DIR").kill_on_drop(true);
            command.envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_ASKPASS", ""), ("GCM_INTERACTIVE", "never")]);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().ok()?;
            child.stdin.take()?.write_all(input.as_bytes()).await.ok()?;
            let output = child.wait_with_output().await.ok().filter(|output| output.status.success())?;
            Some(String::from_utf8(output.stdout).ok()?.trim().to_owned())
        };
        let answer = tokio::time::timeout(Duration::from_secs(20), run).await.ok().flatten();
        let mut asked = locked(&self.asked);
        if asked.len() > 100 {
            asked.clear();
        }
        asked.insert(key, (Instant::now(), answer.clone()));
        answer
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_token_goes_to_its_own_origin_alone() {
        let mut credentials = Credentials::default();
        let origins = vec![Origin::https("api.example.com")];
        let secret = Secret::Value("ghp_real".into());
        let placeholder = credentials.add(Credential { name: "T".into(), origins, secret, subscription: false });
        let sent = async |url: &str, name: &str, value: String| {
            let mut request = hyper::Request::builder().header(name, value).body(()).unwrap().into_parts().0;
            credentials.put_in(&Origin::parse(url).unwrap().0, &mut request).await;
            request.headers[name].to_str().unwrap().to_owned()
        };
        let bearer = format!("Bearer {placeholder}");
        assert_eq!(sent("https://api.example.com", "authorization", bearer.clone()).await, "Bearer ghp_real");
        for elsewhere in ["http://api.example.com", "https://api.example.com:8443", "https://example.com"] {
            assert_eq!(sent(elsewhere, "authorization", bearer.clone()).await, bearer);
        }
        assert_eq!(sent("https://api.example.com", "user-agent", bearer.clone()).await, bearer);
        let basic = |password: &str| format!("Basic {}", BASE64_STANDARD.encode(format!("me:{password}")));
        assert_eq!(sent("https://api.example.com", "authorization", basic(&placeholder)).await, basic("ghp_real"));
    }
}
