//! `SAYSO_DATABASE_URL`, with the options of libpq that the driver lacks, and the schema.

use std::collections::HashMap;
use std::net::IpAddr;

use percent_encoding::percent_decode_str;
use postgres::Config;
use postgres::config::{Host, SslMode};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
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
    let (start, options, separator) = match text.rsplit_once('?') {
        Some((start, query)) if text.contains("://") => (format!("{start}?"), query, "&"),
        _ => (String::new(), text, " "),
    };
    let (mut own, mut rest) = (HashMap::new(), Vec::new());
    for option in options.split(separator) {
        match option.split_once('=').filter(|(name, _)| OWN_OPTIONS.contains(name)) {
            Some((name, value)) => {
                own.insert(name, percent_decode_str(value.trim_matches('\'')).decode_utf8_lossy().into_owned());
            }
            None => rest.push(option),
        }
    }
    (start + &rest.join(separator), own)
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
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    read.map_err(|cause| wrong(format!("names {file}, which holds no certificates: {cause}")))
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
        assert_eq!(mode("postgres://db.example/d?sslmode=disable"), Some(SslMode::Disable));
        assert_eq!(mode("postgres://localhost/d"), Some(SslMode::Disable));
        assert_eq!(mode("postgres://localhost/d?sslmode=off"), None);
    }
}
