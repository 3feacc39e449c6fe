//! Accepts connections, learns where each is going, and either reads it as HTTP or treats it as `net.connect`.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1::Builder;
use hyper::service::service_fn;
use hyper::{Method, Request, Response};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, OwnedSemaphorePermit};
use tokio::time::{sleep, timeout};

use crate::Proxy;
use crate::address::{self, Origin, clean_host};
use crate::body::{Body, whole};
use crate::git::ssh;
use crate::refusal::{Form, Rejection};
use crate::route::Session;
use crate::upstream::{Stream, Way};

/// Further connections wait.
pub(crate) const MOST_CONNECTIONS: usize = 512;
const MOST_HEADER_BYTES: usize = 64 * 1024;
/// For a request's headers, and so also for a connection that is idle between requests.
const HEADER_TIME: Duration = Duration::from_secs(120);

/// How a listener's connections say where they are going.
#[derive(Clone, Debug)]
pub enum Entrance {
    /// By `CONNECT` or an absolute address.
    Proxy,
    /// By six bytes of IPv4 address and port.
    Direct,
    /// They all go to this port of this machine.
    Port(Origin),
}

impl Proxy {
    pub async fn serve(self: Arc<Self>, listener: std::net::TcpListener, entrance: Entrance) -> anyhow::Result<()> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        loop {
            let Ok((stream, client)) = listener.accept().await else {
                sleep(Duration::from_millis(50)).await;
                continue;
            };
            if !self.supervisor.is_from_run(client.port(), listener.local_addr()?.port()) {
                continue;
            }
            let connection_slot = Arc::new(self.connections.clone().acquire_owned().await?);
            tokio::spawn(self.clone().enter(stream, entrance.clone(), connection_slot));
        }
    }

    async fn enter(
        self: Arc<Self>,
        mut stream: TcpStream,
        entrance: Entrance,
        connection_slot: Arc<OwnedSemaphorePermit>,
    ) {
        let _ = stream.set_nodelay(true);
        match entrance {
            Entrance::Proxy => self.serve_proxy_client(stream, connection_slot).await,
            Entrance::Port(origin) => self.tunnel(Box::new(stream), origin, connection_slot).await,
            Entrance::Direct => {
                let mut bytes = [0; 6];
                if let Ok(Ok(_)) = timeout(HEADER_TIME, stream.read_exact(&mut bytes)).await {
                    let [a, b, c, d, high, low] = bytes;
                    let host = self.names.host_at(Ipv4Addr::new(a, b, c, d));
                    let origin = Origin { tls: true, host, port: u16::from_be_bytes([high, low]) };
                    self.tunnel(Box::new(stream), origin, connection_slot).await;
                }
            }
        }
    }

    async fn serve_proxy_client(self: Arc<Self>, stream: TcpStream, connection_slot: Arc<OwnedSemaphorePermit>) {
        let session = Arc::new(Session { origin: None, link: Mutex::default(), connection_slot });
        serve_http(Box::new(stream), move |request| {
            let (proxy, session) = (self.clone(), session.clone());
            async move {
                if request.method() != Method::CONNECT {
                    return proxy.route(request, session).await;
                }
                proxy
                    .accept_connect(request, session.connection_slot.clone())
                    .await
                    .unwrap_or_else(|no| no.response(Form::Text))
            }
        })
        .await;
    }

    /// Clients drop the text of a refused `CONNECT`, so it is accepted, and the first request inside is refused.
    async fn accept_connect(
        self: Arc<Self>,
        request: Request<Incoming>,
        connection_slot: Arc<OwnedSemaphorePermit>,
    ) -> Result<Response<Body>, Rejection> {
        let host = request.uri().host().and_then(clean_host);
        let (host, port) =
            host.zip(request.uri().port_u16()).ok_or(Rejection::malformed("CONNECT needs a host and a port"))?;
        tokio::spawn(async move {
            let Ok(stream) = hyper::upgrade::on(request).await.map(TokioIo::new) else { return };
            if host == ssh::RELAY_HOST {
                self.relay_ssh(stream).await;
            } else {
                self.tunnel(Box::new(stream), Origin { tls: true, host, port }, connection_slot).await;
            }
        });
        Ok(Response::new(whole("")))
    }

    async fn tunnel(
        self: Arc<Self>,
        stream: Box<dyn Stream>,
        mut origin: Origin,
        connection_slot: Arc<OwnedSemaphorePermit>,
    ) {
        if self.supervisor.may_connect(&origin.address()) && !self.must_read(&origin) {
            return self.pass_unread(stream, &origin).await;
        }
        // Hosts try ssh to see how to clone. Without the owner's keys it can only fail, and git's own ssh is relayed.
        if origin.port == 22 && ssh::FORGES.contains(&origin.host.as_str()) {
            return;
        }
        // In ssh, SMTP and MySQL the server speaks first, so silence says that this is not HTTP.
        let patience = if matches!(origin.port, 80 | 443) || self.must_read(&origin) {
            HEADER_TIME
        } else {
            Duration::from_secs(2)
        };
        let mut stream = BufReader::with_capacity(2048, stream);
        let stream: Box<dyn Stream> = match timeout(patience, stream.fill_buf()).await {
            Ok(Ok([]) | Err(_)) => return,
            Err(_) if patience == HEADER_TIME => return,
            Ok(Ok(first @ [0x16, ..])) if offers_http(first) => {
                let Ok(server) = self.settings.authority.server_for(&origin.host) else { return };
                let handshake = tokio_rustls::TlsAcceptor::from(server).accept(stream);
                let Ok(Ok(stream)) = timeout(HEADER_TIME, handshake).await else { return };
                origin.tls = true;
                Box::new(stream)
            }
            Ok(Ok(first)) if starts_like_http(first) => {
                origin.tls = false;
                Box::new(stream)
            }
            _ => return self.pass_unread(Box::new(stream), &origin).await,
        };
        let session = Arc::new(Session { origin: Some(origin), link: Mutex::default(), connection_slot });
        serve_http(stream, move |request| self.clone().route(request, session.clone())).await;
    }

    /// Hosts whose requests are read even under `net.connect`, because they need a credential or a meter.
    fn must_read(&self, origin: &Origin) -> bool {
        let is_it = |other: &Origin| other.host == origin.host && other.port == origin.port;
        self.settings.models.iter().any(|model| is_it(&model.origin))
            || self.settings.credentials.origins().any(is_it)
            || (origin.port == 443 && self.settings.git_hosts.contains(&origin.host))
            || address::is_public_service(origin)
    }

    /// The way to an origin whose requests will be read.
    pub(crate) async fn admit(&self, origin: &Origin) -> Result<Way, Rejection> {
        let exempt =
            address::is_public_service(origin) || self.settings.models.iter().any(|model| model.origin == *origin);
        let named_private = !exempt && address::looks_private(&origin.host);
        if named_private {
            self.connect(origin).await?;
        }
        let way = self
            .settings
            .upstream
            .way_to(origin)
            .await
            .map_err(|error| Rejection::unreachable(&origin.host, &error))?;
        if !exempt && !named_private && way.is_private() {
            self.connect(origin).await?;
        }
        Ok(way)
    }

    pub(crate) async fn connect(&self, origin: &Origin) -> Result<(), Rejection> {
        self.supervisor.may_reach(&origin.host)?;
        let address = origin.address();
        Ok(self.ask(move |supervisor| supervisor.connect(&address)).await?)
    }

    async fn pass_unread(&self, client: Box<dyn Stream>, origin: &Origin) {
        if self.connect(origin).await.is_ok()
            && let Ok(way) = self.settings.upstream.way_to(origin).await
            && let Ok(server) = way.dial(origin).await
        {
            self.splice(client, server, origin).await;
        }
    }

    /// Copies both ways for as long as `net.connect` stands.
    pub(crate) async fn splice(&self, mut client: impl Stream, mut server: impl Stream, origin: &Origin) {
        let address = origin.address();
        let withdrawn = async {
            while self.supervisor.may_connect(&address) && self.supervisor.may_reach(&origin.host).is_ok() {
                sleep(Duration::from_millis(250)).await;
            }
        };
        tokio::select! {
            _ = tokio::io::copy_bidirectional_with_sizes(&mut client, &mut server, 32 * 1024, 32 * 1024) => {}
            () = withdrawn => {}
        }
    }
}

async fn serve_http<F>(stream: Box<dyn Stream>, handle: impl Fn(Request<Incoming>) -> F + Send + 'static)
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let service = service_fn(move |request| {
        let response = handle(request);
        async move { Ok::<_, Infallible>(response.await) }
    });
    let mut builder = Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(HEADER_TIME)
        .max_buf_size(MOST_HEADER_BYTES)
        .auto_date_header(false);
    let _ = builder.serve_connection(TokioIo::new(stream), service).with_upgrades().await;
}

fn starts_like_http(first: &[u8]) -> bool {
    let method = first.iter().take_while(|byte| byte.is_ascii_uppercase()).count();
    method >= 3 && (first[method..].starts_with(b" /") || first[method..].starts_with(b" http"))
}

/// False for a TLS greeting that asks only for another protocol, as gRPC and PostgreSQL do.
fn offers_http(mut greeting: &[u8]) -> bool {
    let mut acceptor = rustls::server::Acceptor::default();
    let _ = acceptor.read_tls(&mut greeting);
    let Ok(Some(accepted)) = acceptor.accept() else { return true };
    accepted.client_hello().alpn().is_none_or(|mut offered| offered.any(|protocol| protocol == b"http/1.1"))
}
