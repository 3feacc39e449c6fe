//! Connections: their TLS, closing those that say nothing, and letting the rest finish.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio_rustls::TlsAcceptor;

#[derive(Clone)]
pub struct Tls(TlsAcceptor);

impl Tls {
    /// Both files are PEM.
    pub fn load(chain: &Path, key: &Path) -> io::Result<Self> {
        let unreadable = |file: &Path, cause| io::Error::other(format!("cannot use {}: {cause}", file.display()));
        let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
        let certificates = certificates.map_err(|cause| unreadable(chain, cause))?;
        let key = PrivateKeyDer::from_pem_file(key).map_err(|cause| unreadable(key, cause))?;
        let config = rustls::ServerConfig::builder_with_provider(plumbing::tls::cryptography())
            .with_safe_default_protocol_versions()
            .and_then(|builder| builder.with_no_client_auth().with_single_cert(certificates, key));
        let config =
            config.map_err(|cause| io::Error::other(format!("cannot use the certificate and key: {cause}")))?;
        Ok(Self(Arc::new(config).into()))
    }
}

#[derive(Clone)]
pub(crate) struct Connections {
    pub(crate) router: Router,
    pub(crate) tls: Option<Tls>,
    /// How long a connection may take over its handshake, or before the head of its next request is whole.
    pub(crate) idle: Duration,
    /// Changes when the server ends. Its sender sees when the last connection has.
    pub(crate) ending: watch::Receiver<()>,
}

impl Connections {
    pub(crate) async fn accept(mut self, listener: TcpListener) {
        loop {
            tokio::select! {
                accepted = listener.accept() => match accepted {
                    Ok((stream, _)) => drop(tokio::spawn(self.clone().greet(stream))),
                    // There are no descriptors left, until some connection closes.
                    Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
                },
                _ = self.ending.changed() => return,
            }
        }
    }

    async fn greet(self, stream: TcpStream) {
        let _ = stream.set_nodelay(true);
        let Some(Tls(acceptor)) = &self.tls else { return self.answer(stream).await };
        if let Ok(Ok(secured)) = tokio::time::timeout(self.idle, acceptor.accept(stream)).await {
            self.answer(secured).await;
        }
    }

    async fn answer(mut self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let mut http = hyper::server::conn::http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(self.idle);
        let mut connection =
            std::pin::pin!(http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(self.router)));
        tokio::select! {
            _ = connection.as_mut() => return,
            _ = self.ending.changed() => connection.as_mut().graceful_shutdown(),
        }
        let _ = connection.await;
    }
}
