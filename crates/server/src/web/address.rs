//! Where a browser reaches the inbox.

use std::str::FromStr;

use axum::http::Uri;
use serde::{Deserialize, Serialize};

/// An origin at which browsers offer passkeys: `localhost` or a name under it, or a name over HTTPS.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InboxAddress(String);

impl FromStr for InboxAddress {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "write an address like http://localhost:7296 or https://inbox.example.com, with no path";
        let uri: Uri = text.to_lowercase().parse().map_err(|_| FORM)?;
        let (scheme, host) = uri.scheme_str().zip(uri.host()).filter(|_| uri.path() == "/").ok_or(FORM)?;
        let is_name = !host.starts_with('[') && host.parse::<std::net::IpAddr>().is_err();
        let usual_port = match (scheme, host) {
            ("http", _) if host == "localhost" || host.ends_with(".localhost") => 80,
            ("https", _) if is_name => 443,
            _ => return Err("passkeys work only at http://localhost, or over https at a name that is no IP address"),
        };
        let port = uri.port_u16().filter(|&port| port != usual_port).map(|port| format!(":{port}"));
        Ok(Self(format!("{scheme}://{host}{}", port.unwrap_or_default())))
    }
}

impl InboxAddress {
    /// This machine, under a name that nothing else here knows. Browsers send a cookie to every port of a host, so at
    /// plain `localhost` any server whose page the owner opens, such as an agent's, would get the login.
    pub fn unshared(port: u16) -> gate::Result<Self> {
        Ok(Self(format!("http://sayso-{:.16}.localhost:{port}", gate::digest(gate::random()?))))
    }

    pub fn origin(&self) -> &str {
        &self.0
    }

    pub(super) fn authority(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }
}
