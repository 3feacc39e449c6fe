//! Where a request goes, and which addresses count as private.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hyper::Uri;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub tls: bool,
    /// In lower case, with no final dot and no brackets.
    pub host: String,
    pub port: u16,
}

impl Origin {
    pub fn https(host: &str) -> Self {
        Self { tls: true, host: host.to_ascii_lowercase(), port: 443 }
    }

    /// Splits an `http` or `https` address into its origin and its path.
    pub fn parse(url: &str) -> Option<(Self, String)> {
        let uri: Uri = url.parse().ok()?;
        Some((Self::of(&uri)?, uri.path().trim_end_matches('/').to_owned()))
    }

    pub(crate) fn of(uri: &Uri) -> Option<Self> {
        let tls = match uri.scheme_str()? {
            "https" => true,
            "http" => false,
            _ => return None,
        };
        Some(Self { tls, host: clean_host(uri.host()?)?, port: uri.port_u16().unwrap_or(if tls { 443 } else { 80 }) })
    }

    /// `host:port`, the target of `net.connect`.
    pub fn address(&self) -> String {
        if self.host.contains(':') {
            format!("[{}]:{}", self.host, self.port)
        } else {
            format!("{}:{}", self.host, self.port)
        }
    }

    /// As in a `Host` header.
    pub fn authority(&self) -> String {
        let address = self.address();
        address.strip_suffix(if self.tls { ":443" } else { ":80" }).unwrap_or(&address).to_owned()
    }

    pub fn is_loopback(&self) -> bool {
        plumbing::tls::is_loopback(&self.host)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}://{}", if self.tls { "https" } else { "http" }, self.authority())
    }
}

/// One spelling for each host. A number in another form (`0x7f.1`) is refused, since resolvers differ on it.
pub(crate) fn clean_host(host: &str) -> Option<String> {
    if let Ok(address) = host.trim_matches(['[', ']']).parse::<IpAddr>() {
        return Some(address.to_canonical().to_string());
    }
    let host = host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase();
    let is_label = |label: &str| {
        (1..64).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
    };
    let last = host.rsplit('.').next()?;
    let is_number = last.bytes().all(|byte| byte.is_ascii_digit()) || last.starts_with("0x");
    (host.len() < 254 && !host.starts_with('-') && host.split('.').all(is_label) && !is_number).then_some(host)
}

/// Whether the name alone shows that a host is on this machine or its own network.
pub(crate) fn looks_private(host: &str) -> bool {
    let local_endings = [".localhost", ".local", ".localdomain", ".internal", ".lan", ".home.arpa"];
    match host.parse() {
        Ok(address) => is_private(address),
        Err(_) => !host.contains('.') || local_endings.iter().any(|ending| host.ends_with(ending)),
    }
}

/// Whether an address is anything but an ordinary one on the internet.
pub(crate) fn is_private(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_private_v4(address),
        IpAddr::V6(address) => is_private_v6(address),
    }
}

fn is_private_v4(address: Ipv4Addr) -> bool {
    address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        // This network, carrier-grade NAT, protocol assignments, benchmarks, multicast, and Azure's host agent.
        || matches!(
            address.octets(),
            [0, ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] | [168, 63, 129, 16]
        )
}

fn is_private_v6(address: Ipv6Addr) -> bool {
    let embedded = |high: u16, low: u16| is_private_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match address.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => embedded(high, low),
        [0x2001, 0, ..] => true,
        [first, ..] => first & 0xe000 != 0x2000,
    }
}

/// Public services that company networks often answer for from a private address. Nobody inside a run controls these
/// names, and the certificate is still checked.
pub(crate) fn is_public_service(origin: &Origin) -> bool {
    const HOSTS: &[&str] = &[
        "api.anthropic.com",
        "api.github.com",
        "api.openai.com",
        "conda.anaconda.org",
        "crates.io",
        "files.pythonhosted.org",
        "generativelanguage.googleapis.com",
        "github.com",
        "index.crates.io",
        "proxy.golang.org",
        "pypi.org",
        "registry.npmjs.org",
        "registry.yarnpkg.com",
        "repo.maven.apache.org",
        "rubygems.org",
        "static.crates.io",
        "sum.golang.org",
    ];
    origin.tls && origin.port == 443 && HOSTS.contains(&origin.host.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_hosts_are_known_in_every_spelling() {
        let private = "localhost LOCALHOST. app.localhost db printer.local metadata.google.internal 127.0.0.1 10.1.2.3 \
            172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 0.0.0.0 255.255.255.255 [::1] [::] [fe80::1] \
            [fd00:ec2::254] [::ffff:10.0.0.1] [64:ff9b::a00:1] [2002:7f00:1::]";
        for host in private.split_whitespace() {
            assert!(looks_private(&clean_host(host).unwrap()), "{host}");
        }
        for host in ["example.com", "8.8.8.8", "172.32.0.1", "[2606:4700::1]", "[64:ff9b::808:808]"] {
            assert!(!looks_private(&clean_host(host).unwrap()), "{host}");
        }
    }

    #[test]
    fn ambiguous_hosts_are_refused() {
        for host in ["", "127.1", "2130706433", "0x7f.0.0.1", "0x7f000001", "0177.0.0.1", "a..b", "a b", "-oX", "a/b"] {
            assert_eq!(clean_host(host), None, "{host}");
        }
    }

    #[test]
    fn an_origin_has_one_spelling() {
        let (origin, path) = Origin::parse("https://user@API.GitHub.com.:443/v1/").unwrap();
        assert_eq!((origin.to_string().as_str(), path.as_str()), ("https://api.github.com", "/v1"));
        assert_eq!(Origin::parse("http://[::1]:443").unwrap().0.authority(), "[::1]:443");
    }
}
