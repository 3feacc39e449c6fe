//! `SAYSO_DATABASE_URL`, with the options of libpq that the driver lacks, and the schema.

use std::collections::HashMap;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

const OWN_OPTIONS: [&str; 5] = ["schema", "sslmode", "sslrootcert", "sslcert", "sslkey"];

pub(crate) struct Address {
    pub(crate) config: Config,
    pub(crate) tls: MakeRustlsConnect,
    pub(crate) schema: Option<String>,
}

fn wrong(cause: impl std::fmt::Display) -> Error {
    Error::Other(format!("its address {cause}"))
}

/// The address without the options that are read here, and those.
fn split(text: &str) -> (String, HashMap<&str, String>) {
    let mut own = HashMap::new();
    if !["postgres://", "postgresql://"].iter().any(|scheme| text.starts_with(scheme)) {
        let (mut rest, mut others) = (text, String::new());
        while let Some((name, value, after)) = first_keyword(rest) {
            match OWN_OPTIONS.contains(&name) {
                true => drop(own.insert(name, value)),
                false => others += &rest[..rest.len() - after.len()],
            }
            rest = after;
        }
        return (others + rest, own);
    }
    let Some((start, query)) = text.rsplit_once('?') else { return (text.into(), own) };
    let mut others = Vec::new();
    for option in query.split('&') {
        match option.split_once('=').filter(|(name, _)| OWN_OPTIONS.contains(name)) {
            Some((name, value)) => drop(own.insert(name, percent_decode_str(value).decode_utf8_lossy().into_owned())),
            None => others.push(option),
        }
    }
    (format!("{start}?{}", others.join("&")), own)
}

/// The name and value at the start of text such as `sslkey = 'my key' user=me`, and what follows.
fn first_keyword(text: &str) -> Option<(&str, String, &str)> {
    let (name, rest) = text.split_once('=').map(|(name, rest)| (name.trim(), rest.trim_start()))?;
    let (is_quoted, mut value) = (rest.starts_with('\''), String::new());
    let mut characters = rest[usize::from(is_quoted)..].chars();
    loop {
        let after = characters.as_str();
        match characters.next() {
            Some('\\') => value.extend(characters.next()),
            Some('\'') if is_quoted => return Some((name, value, characters.as_str())),
            Some(character) if is_quoted || !character.is_whitespace() => value.push(character),
            _ => return (!is_quoted).then_some((name, value, after)),
        }
    }
}

impl Address {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let (rest, mut own) = split(text.trim());
        // The parser's own message could quote the password.
        let mut config: Config = rest.parse().map_err(|_| {
            wrong("is not like postgres://USER:PASSWORD@HOST/DATABASE?sslmode=require, or has an unknown option")
        })?;
        let is_near =
            config.get_hosts().iter().all(is_this_machine) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        // Wherever there is TLS, both the certificate and its name are checked.
        config.ssl_mode(match own.get("sslmode").map_or("prefer", String::as_str) {
            "disable" => SslMode::Disable,
            "allow" | "prefer" if is_near => SslMode::Disable,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => {
                return Err(wrong(
                    "has an sslmode that is not disable, allow, prefer, require, verify-ca or verify-full",
                ));
            }
        });
        let schema = own.remove("schema");
        let is_plain = |name: &String| (1..64).contains(&name.len()) && !name.contains(['"', '\0']);
        if !schema.iter().all(is_plain) {
            return Err(wrong("has a schema that is not 1 to 63 characters without quotes"));
        }
        Ok(Self { tls: tls(config.get_ssl_mode(), &own)?, config, schema })
    }
}

fn is_this_machine(host: &Host) -> bool {
    match host {
        Host::Tcp(name) => plumbing::tls::is_loopback(name),
        Host::Unix(_) => true,
    }
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>> {
    let read: Result<Vec<_>, _> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    let found = read.map_err(|cause| wrong(format!("names {file}, which cannot be read: {cause}")))?;
    if found.is_empty() { Err(wrong(format!("names {file}, which holds no certificates"))) } else { Ok(found) }
}

fn tls(mode: SslMode, options: &HashMap<&str, String>) -> Result<MakeRustlsConnect> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(match options.get("sslrootcert").filter(|file| *file != "system") {
        _ if mode == SslMode::Disable => Vec::new(),
        Some(file) => certificates(file)?,
        None => plumbing::tls::system_roots(),
    });
    let unusable = |error: rustls::Error| Error::Other(error.to_string());
    let builder = rustls::ClientConfig::builder_with_provider(plumbing::tls::cryptography());
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?.with_root_certificates(roots);
    Ok(MakeRustlsConnect::new(match (options.get("sslcert"), options.get("sslkey")) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            let read = PrivateKeyDer::from_pem_file(key);
            let key = read.map_err(|cause| wrong(format!("names {key}, which holds no key: {cause}")))?;
            builder.with_client_auth_cert(certificates(chain)?, key).map_err(unusable)?
        }
        _ => return Err(wrong("needs both sslcert and sslkey, or neither")),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_explicit_word_sends_a_password_to_another_machine_in_the_clear() {
        let mode = |address: &str| Address::parse(address).map(|address| address.config.get_ssl_mode()).ok();
        for options in ["", "?sslmode=allow", "?sslmode=verify-full&application_name=a", "?schema=b&sslmode=verify-ca"]
        {
            assert_eq!(mode(&format!("postgres://u:p@db.example/d{options}")), Some(SslMode::Require), "{options}");
        }
        assert_eq!(mode("host=localhost sslmode=verify-full user=u"), Some(SslMode::Require));
        assert_eq!(mode(r"host=db.example password='a\' sslmode=disable b'"), Some(SslMode::Require));
        assert_eq!(mode("postgres://db.example/d?sslmode=disable"), Some(SslMode::Disable));
        assert_eq!(mode("postgres://localhost/d"), Some(SslMode::Disable));
        assert_eq!(mode("postgres://localhost/d?sslmode=off"), None);
    }
}
