//! Connections to the outside, directly or through the owner's own proxy.

use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::body::Incoming;
use hyper::client::conn::http1::{Builder, SendRequest};
use hyper::header::{HOST, HeaderValue, PROXY_AUTHORIZATION};
use hyper::{Request, Response, Uri};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::address::{self, Origin};
use crate::body::Body;

const CONNECT_TIME: Duration = Duration::from_secs(30);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

pub struct Upstream {
    for_https: Option<Parent>,
    for_http: Option<Parent>,
    no_proxy: Vec<String>,
    roots: String,
    tls: OnceLock<Result<Arc<ClientConfig>, rustls::Error>>,
}

#[derive(Clone)]
pub(crate) struct Parent {
    origin: Origin,
    authorization: Option<String>,
}

/// The way to one origin. The addresses that were judged are the ones that are dialled.
#[derive(Clone)]
pub(crate) enum Way {
    Direct(Vec<SocketAddr>),
    Through(Parent),
    /// The name has not been looked up, and nothing can be dialled.
    Later,
}

/// The system's bundle of trusted certificates.
pub fn system_roots() -> Option<PathBuf> {
    let usual = [
        "/etc/ssl/certs/ca-certificates.crt",
        "/etc/pki/tls/certs/ca-bundle.crt",
        "/etc/ssl/ca-bundle.pem",
        "/etc/ssl/cert.pem",
    ];
    usual.into_iter().find_map(|path| std::fs::canonicalize(path).ok())
}

impl Upstream {
    /// Honours `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY`, `SSL_CERT_FILE` and `NODE_EXTRA_CA_CERTS`.
    pub fn from_environment() -> Result<Self> {
        let variable = |name: &str| {
            [name.to_owned(), name.to_lowercase()]
                .into_iter()
                .filter_map(|name| std::env::var(name).ok())
                .find(|value| !value.is_empty())
        };
        let parent = |name| {
            variable(name).map(|url| Parent::parse(&url).with_context(|| format!("{name} must be an http:// address")))
        };
        let own_roots = ["SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"].into_iter().filter_map(variable).map(PathBuf::from);
        let files: BTreeSet<_> = own_roots.filter_map(|file| file.canonicalize().ok()).chain(system_roots()).collect();
        let no_proxy = variable("NO_PROXY").unwrap_or_default().to_lowercase();
        Ok(Self {
            for_https: parent("HTTPS_PROXY").transpose()?,
            for_http: parent("HTTP_PROXY").transpose()?,
            no_proxy: no_proxy.split([',', ' ']).filter(|entry| !entry.is_empty()).map(str::to_owned).collect(),
            roots: files.iter().filter_map(|file| std::fs::read_to_string(file).ok()).map(|text| text + "\n").collect(),
            tls: OnceLock::new(),
        })
    }

    /// The certificates that are trusted, as PEM. They were read before any program could change the files.
    pub fn roots(&self) -> &str {
        &self.roots
    }

    pub(crate) async fn way_to(&self, origin: &Origin) -> Result<Way> {
        let parent = if origin.tls { &self.for_https } else { &self.for_http };
        if let Some(parent) = parent.as_ref().filter(|_| !origin.is_loopback() && !bypasses(&self.no_proxy, origin)) {
            return Ok(Way::Through(parent.clone()));
        }
        let found = tokio::net::lookup_host((origin.host.as_str(), origin.port)).await;
        Ok(Way::Direct(found.with_context(|| format!("cannot resolve {}", origin.host))?.collect()))
    }

    pub(crate) fn tls(&self) -> Result<Arc<ClientConfig>> {
        let make =
            || plumbing::tls::client(CertificateDer::pem_slice_iter(self.roots().as_bytes()).flatten()).map(Arc::new);
        Ok(self.tls.get_or_init(make).clone()?)
    }
}

fn bypasses(no_proxy: &[String], origin: &Origin) -> bool {
    no_proxy.iter().any(|entry| {
        let domain = entry.trim_start_matches(['*', '.']);
        entry == "*"
            || origin.host == domain
            || origin.address() == domain
            || origin.host.ends_with(&format!(".{domain}"))
    })
}

impl Parent {
    fn parse(url: &str) -> Option<Self> {
        let uri: Uri = if url.contains("://") { url.parse() } else { format!("http://{url}").parse() }.ok()?;
        let authorization = uri.authority()?.as_str().rsplit_once('@').map(|(account, _)| {
            format!(
                "Basic {}",
                BASE64_STANDARD.encode(percent_encoding::percent_decode_str(account).collect::<Vec<_>>())
            )
        });
        Some(Self { origin: Origin::of(&uri).filter(|origin| !origin.tls)?, authorization })
    }

    async fn dial(&self) -> Result<TcpStream> {
        TcpStream::connect((self.origin.host.as_str(), self.origin.port))
            .await
            .context("cannot reach the owner's proxy")
    }

    async fn tunnel(&self, origin: &Origin) -> Result<TcpStream> {
        let (mut stream, address) = (self.dial().await?, origin.address());
        let account = self.authorization.as_ref().map(|value| format!("Proxy-Authorization: {value}\r\n"));
        let request = format!("CONNECT {address} HTTP/1.1\r\nHost: {address}\r\n{}\r\n", account.unwrap_or_default());
        stream.write_all(request.as_bytes()).await?;
        // A byte at a time, so that nothing past the reply is taken.
        let mut reply = Vec::new();
        while !reply.ends_with(b"\r\n\r\n") && reply.len() < 16_384 {
            reply.push(stream.read_u8().await?);
        }
        let reply = String::from_utf8_lossy(&reply);
        let status = reply.lines().next().unwrap_or_default();
        ensure!(status.split(' ').nth(1) == Some("200"), "the owner's proxy answered {status}");
        Ok(stream)
    }
}

impl Way {
    /// Whether it leads to this machine or its own network. Behind another proxy, only the name can tell.
    pub(crate) fn is_private(&self) -> bool {
        // Only an address of this machine can be bound.
        let is_own = |address: &SocketAddr| std::net::UdpSocket::bind((address.ip(), 0)).is_ok();
        matches!(self, Self::Direct(all) if all.iter().any(|one| address::is_private(one.ip()) || is_own(one)))
    }

    pub(crate) async fn dial(&self, origin: &Origin) -> Result<TcpStream> {
        let stream = match self {
            Self::Through(parent) => timeout(CONNECT_TIME, parent.tunnel(origin)).await??,
            Self::Direct(addresses) => first_to_answer(addresses).await?,
            Self::Later => bail!("{} has not been admitted", origin.host),
        };
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

/// Staggered, so that a dead IPv6 route costs a quarter of a second.
async fn first_to_answer(addresses: &[SocketAddr]) -> Result<TcpStream> {
    let mut attempts = tokio::task::JoinSet::new();
    let mut waiting = addresses.iter().copied();
    let mut cause = anyhow::anyhow!("no address");
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(async move { Ok(timeout(CONNECT_TIME, TcpStream::connect(address)).await??) });
        }
        match timeout(Duration::from_millis(250), attempts.join_next()).await {
            Ok(Some(Ok(Ok(stream)))) => return Ok(stream),
            Ok(Some(Ok(Err(error)))) => cause = error,
            Ok(None) => bail!(cause),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

/// One connection to one origin, opened when it is first needed and again whenever it has closed.
pub(crate) struct Link {
    pub(crate) origin: Origin,
    pub(crate) way: Way,
    pub(crate) sender: Option<SendRequest<Body>>,
}

impl Link {
    pub(crate) fn new(origin: Origin, way: Way) -> Self {
        Self { origin, way, sender: None }
    }

    /// An error here means that nothing has been sent.
    pub(crate) async fn open(&mut self, upstream: &Upstream) -> Result<&mut SendRequest<Body>> {
        let mut kept = self.sender.take();
        if let Some(sender) = &mut kept
            && sender.ready().await.is_err()
        {
            kept = None;
        }
        let sender = match kept {
            Some(sender) => sender,
            None => timeout(2 * CONNECT_TIME, self.connect(upstream)).await??,
        };
        Ok(self.sender.insert(sender))
    }

    async fn connect(&self, upstream: &Upstream) -> Result<SendRequest<Body>> {
        match &self.way {
            Way::Through(parent) if !self.origin.tls => speak_http(parent.dial().await?).await,
            way if !self.origin.tls => speak_http(way.dial(&self.origin).await?).await,
            way => {
                let name = ServerName::try_from(self.origin.host.clone())?;
                let connector = tokio_rustls::TlsConnector::from(upstream.tls()?);
                // rustls would otherwise read four kilobytes at a time.
                let stream = BufReader::with_capacity(128 * 1024, way.dial(&self.origin).await?);
                speak_http(connector.connect(name, stream).await?).await
            }
        }
    }

    /// Sends a request whose address is a path.
    pub(crate) async fn send(&mut self, upstream: &Upstream, mut request: Request<Body>) -> Result<Response<Incoming>> {
        request.headers_mut().insert(HOST, HeaderValue::try_from(self.origin.authority())?);
        if let (Way::Through(parent), false) = (&self.way, self.origin.tls) {
            *request.uri_mut() = format!("{}{}", self.origin, request.uri()).parse()?;
            if let Some(account) = &parent.authorization {
                request.headers_mut().insert(PROXY_AUTHORIZATION, account.parse()?);
            }
        }
        match self.open(upstream).await?.try_send_request(request).await {
            Ok(response) => Ok(response),
            Err(mut failure) => match failure.take_message() {
                // The server closed an idle connection before any of the request was written.
                Some(unsent) => Ok(self.open(upstream).await?.send_request(unsent).await?),
                None => Err(failure.into_error().into()),
            },
        }
    }
}

async fn speak_http(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Result<SendRequest<Body>> {
    let (sender, connection) = Builder::new().max_buf_size(128 * 1024).handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection.with_upgrades());
    Ok(sender)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_whole_labels() {
        let list = [".corp.example".to_owned(), "git.example:8443".to_owned()];
        let skips = |url| bypasses(&list, &Origin::parse(url).unwrap().0);
        assert!(skips("https://a.corp.example") && skips("https://corp.example") && skips("https://git.example:8443"));
        assert!(!skips("https://notcorp.example") && !skips("https://git.example"));
    }
}
