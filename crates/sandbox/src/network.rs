//! The sockets that are opened inside the sandbox and served from outside it.

use std::net::{Ipv4Addr, SocketAddrV4, TcpListener, UdpSocket};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;

use anyhow::{Context, Result};

use crate::{Confinement, Layout, NAME_SERVER};

// Low ports, which no development server wants.
const PROXY_PORT: u16 = 1023;
pub(crate) const DIRECT: SocketAddrV4 = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1022);

/// In the order of [`Sockets`](crate::Sockets).
pub(crate) fn listen(layout: &Layout, confinement: Confinement) -> Result<Vec<OwnedFd>> {
    let port = |wanted| if confinement == Confinement::Confined { wanted } else { 0 };
    let tcp = |wanted| -> Result<OwnedFd> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port(wanted)));
        Ok(listener.with_context(|| format!("cannot listen on port {wanted}"))?.into())
    };
    let mut sockets = vec![
        tcp(PROXY_PORT)?,
        tcp(DIRECT.port())?,
        UdpSocket::bind((NAME_SERVER, port(53))).context("cannot open the name server's socket")?.into(),
        UnixListener::bind(&layout.socket).context("cannot open the supervisor's socket")?.into(),
    ];
    for &wanted in &layout.ports {
        sockets.push(tcp(wanted)?);
    }
    Ok(sockets)
}
