//! The owner's own connections, such as those that deliver notices. They are not an agent's, so nothing is decided.

use anyhow::{Context, Result};
use hyper::{Request, StatusCode, Uri};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::body::whole;
use crate::upstream::Link;
use crate::{Origin, Upstream};

impl Upstream {
    /// Follows no redirect.
    pub async fn post(&self, url: &str, headers: &[(&str, String)], body: String) -> Result<StatusCode> {
        let uri: Uri = url.parse()?;
        let origin = Origin::of(&uri).context("it is not an http or https address")?;
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        let request = Request::post(format!("{}{query}", uri.path())).header("user-agent", "sayso");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        let mut link = Link::new(origin.clone(), self.way_to(&origin).await?);
        Ok(link.send(self, request.body(whole(body))?).await?.status())
    }

    /// Connects, and sends nothing.
    pub async fn reach(&self, origin: &Origin) -> Result<()> {
        Link::new(origin.clone(), self.way_to(origin).await?).open(self).await.map(drop)
    }

    /// Starts TLS on `stream`, and checks that it leads to `host`.
    pub async fn secure<S: AsyncRead + AsyncWrite + Unpin>(
        &self,
        host: &str,
        stream: S,
    ) -> Result<impl AsyncRead + AsyncWrite + Unpin + use<S>> {
        let name = ServerName::try_from(host.to_owned())?;
        Ok(tokio_rustls::TlsConnector::from(self.tls()?).connect(name, stream).await?)
    }
}
