//! The sockets that are opened inside the sandbox and served from outside it.

use std::collections::BTreeSet;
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
    let name_server = if confinement == Confinement::Confined { NAME_SERVER } else { Ipv4Addr::LOCALHOST };
    let mut sockets = vec![
        tcp(PROXY_PORT)?,
        tcp(DIRECT.port())?,
        UdpSocket::bind((name_server, port(53))).context("cannot open the name server's socket")?.into(),
        UnixListener::bind(&layout.socket).context("cannot open the supervisor's socket")?.into(),
    ];
    for &wanted in &layout.ports {
        sockets.push(tcp(wanted)?);
    }
    Ok(sockets)
}

/// Whether this user made a connection between two loopback ports. Unconfined, the machine's other users can reach the
/// proxy too.
pub fn is_own_connection(from_port: u16, to_port: u16) -> bool {
    let user = rustix::process::geteuid().as_raw();
    if cfg!(target_os = "linux") {
        is_made_by(&tcp_table(), from_port, to_port, user)
    } else {
        is_listed_by_lsof(from_port, to_port, user)
    }
}

fn tcp_table() -> String {
    ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| std::fs::read_to_string(table).unwrap_or_default()).concat()
}

/// The ports that are listened on in this process's own network. Only Linux shows them.
pub fn listening_ports() -> BTreeSet<u16> {
    let port = |row: &str| match row.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, "0A", ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    tcp_table().lines().filter_map(port).collect()
}

fn is_listed_by_lsof(from_port: u16, to_port: u16, user: u32) -> bool {
    let mut lsof = std::process::Command::new("lsof");
    lsof.args(["-nP", "-Fn", "-a", &format!("-u{user}"), &format!("-iTCP:{from_port}")]);
    let wanted = format!("n127.0.0.1:{from_port}->127.0.0.1:{to_port}");
    lsof.output().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).lines().any(|line| line == wanted))
}

fn is_made_by(table: &str, from_port: u16, to_port: u16, user: u32) -> bool {
    let (from, to, user) = (format!(":{from_port:04X}"), format!(":{to_port:04X}"), user.to_string());
    let rows = table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>());
    // A socket that has been closed has no inode, and is listed as root's.
    let mut open = rows
        .filter(|row| row.len() > 9 && row[1].ends_with(&from) && row[2].ends_with(&to) && row[9] != "0")
        .peekable();
    open.peek().is_some() && open.all(|row| row[7] == user)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lsof_finds_this_users_connection_alone() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let near = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (from, to) = (near.local_addr().unwrap().port(), listener.local_addr().unwrap().port());
        let user = rustix::process::geteuid().as_raw();
        assert!(is_listed_by_lsof(from, to, user) && !is_listed_by_lsof(from, to, user + 1));
    }

    #[test]
    fn a_connection_belongs_to_the_user_at_its_near_end() {
        let table = "0: 0100007F:1F90 0100007F:C000 01 0:0 00:0 0 1000 0 41\n1: 0100007F:C000 0100007F:1F90 01 0:0 00:0 0 1001 0 42\n";
        assert!(is_made_by(table, 0xC000, 8080, 1001));
        assert!(!is_made_by(table, 0xC000, 8080, 1000) && !is_made_by(table, 0xC001, 8080, 1001));
    }
}
