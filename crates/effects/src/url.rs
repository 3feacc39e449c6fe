//! Addresses, which may be only partly known.

use crate::text::{fits, has_hole, parts, unknown};

pub(crate) struct Url {
    pub(crate) scheme: String,
    pub(crate) host: String,
    pub(crate) port: String,
    /// Decoded, with `.` and `..` resolved.
    pub(crate) path: Vec<String>,
    pub(crate) query: String,
}

impl Url {
    pub(crate) fn parse(url: &str) -> Self {
        let (scheme, rest) =
            url.split_once("://").filter(|(scheme, _)| !scheme.contains(['/', '?'])).unwrap_or(("http", url));
        let rest = rest.split('#').next().unwrap_or_default();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, written) = rest.split_once('/').unwrap_or((rest, ""));
        let port = authority.rsplit_once(':').map_or("", |(_, port)| port).to_owned();
        let mut path = Vec::new();
        for part in parts(&decode(written)) {
            match part {
                "." => {}
                ".." => drop(path.pop()),
                _ => path.push(part.to_owned()),
            }
        }
        Self { scheme: scheme.to_ascii_lowercase(), host: host_of(authority), port, path, query: query.to_owned() }
    }

    pub(crate) fn parts(&self) -> Vec<&str> {
        self.path.iter().map(String::as_str).collect()
    }
}

/// The host in a URL, in `user@host:path` or in a connection string.
pub fn host_of(address: &str) -> String {
    let mut pairs = address.split([' ', ';']).filter_map(|pair| pair.split_once('='));
    let address = match address.split_once("://") {
        Some((_, rest)) => rest,
        None => pairs.find(|(key, _)| fits("host|server", key)).map_or(address, |(_, host)| host),
    };
    let authority = address.split(['/', '?', '#']).next().unwrap_or_default();
    let host = authority.rsplit('@').next().unwrap_or_default();
    let host = match host.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None if host.parse::<std::net::Ipv6Addr>().is_ok() => Some(host),
        None => host.split([':', ';', ',']).next(),
    };
    match host.unwrap_or_default() {
        // A socket's path, or `postgres:///name`.
        "" if address.starts_with('/') => "localhost".into(),
        host if host.len() > 255 => unknown(),
        host => host.trim_end_matches('.').to_lowercase(),
    }
}

/// The host that a database's client would reach, which may be named among the options, or be one of several.
/// It is this machine only if it can be no other.
pub(crate) fn database_host(address: &str) -> String {
    let (place, options) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('?').unwrap_or((rest, "")),
        None => (address, address),
    };
    let option = |names: &str| {
        let mut pairs = options.split(['&', ' ', ';']).filter_map(|pair| pair.split_once('='));
        pairs.rfind(|(key, _)| fits(names, key)).map(|(_, value)| decode(value))
    };
    let hosts = match option("hostaddr").or_else(|| option("host|server")) {
        _ if option("service").is_some() => return unknown(),
        Some(hosts) => hosts,
        None if place.starts_with('/') => place.into(),
        None => place.split('/').next().and_then(|authority| authority.rsplit('@').next()).unwrap_or_default().into(),
    };
    // SQL Server writes a port after the comma.
    let mut hosts = hosts.split(',').filter(|host| host.parse::<u16>().is_err()).map(host_of);
    hosts.find(|host| !is_local(host)).unwrap_or_else(|| "localhost".into())
}

/// Whether a host is this machine.
pub fn is_local(host: &str) -> bool {
    let is_own = |address: std::net::IpAddr| address.to_canonical().is_loopback() || address.is_unspecified();
    matches!(host, "localhost" | "host.docker.internal")
        || host.ends_with(".localhost") && !has_hole(host)
        || host.parse().is_ok_and(is_own)
}

pub(crate) fn decode(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        match piece.split_at_checked(2).and_then(|(code, rest)| Some((u8::from_str_radix(code, 16).ok()?, rest))) {
            Some((byte, rest)) => bytes.extend([byte].iter().chain(rest.as_bytes())),
            None => bytes.extend(b"%".iter().chain(piece.as_bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
