//! The run's own certificate authority. Its key is never written down, and ends with the run.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivateKeyDer;

use crate::locked;

const MOST_CACHED: usize = 256;
const NAME: &str = "sayso run";
const SERIAL: u8 = 1;

pub struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    servers: Mutex<HashMap<String, Arc<ServerConfig>>>,
    serial: AtomicU64,
}

impl Authority {
    pub fn generate() -> Result<Self> {
        let mut about = CertificateParams::default();
        about.distinguished_name.push(DnType::CommonName, NAME);
        about.serial_number = Some(vec![SERIAL].into());
        about.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        about.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
        let issuer = CertifiedIssuer::self_signed(about, KeyPair::generate()?)?;
        Ok(Self { issuer, servers: Mutex::default(), serial: AtomicU64::new(u64::from(SERIAL) + 1) })
    }

    pub fn certificate(&self) -> String {
        self.issuer.pem()
    }

    pub fn der(&self) -> &[u8] {
        self.issuer.der()
    }

    /// As its certificate encodes them.
    pub fn name_and_serial() -> (Vec<u8>, Vec<u8>) {
        let tagged = |tag: u8, content: &[u8]| [&[tag, content.len() as u8], content].concat();
        let common_name = [tagged(0x06, &[0x55, 4, 3]), tagged(0x0c, NAME.as_bytes())].concat();
        (tagged(0x30, &tagged(0x31, &tagged(0x30, &common_name))), tagged(0x02, &[SERIAL]))
    }

    pub(crate) fn server_for(&self, host: &str) -> Result<Arc<ServerConfig>> {
        let mut servers = locked(&self.servers);
        if let Some(server) = servers.get(host) {
            return Ok(server.clone());
        }
        let mut about = CertificateParams::new([host.to_owned()])?;
        about.distinguished_name.push(DnType::CommonName, "sayso proxy");
        about.serial_number = Some(self.serial.fetch_add(1, Ordering::Relaxed).into());
        about.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python 3.13 and later insist on it.
        about.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let chain = vec![about.signed_by(&key, &self.issuer)?.der().clone()];
        let mut server = ServerConfig::builder_with_provider(plumbing::tls::cryptography())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, PrivateKeyDer::Pkcs8(key.serialize_der().into()))?;
        server.alpn_protocols = vec![b"http/1.1".to_vec()];
        if servers.len() >= MOST_CACHED {
            servers.clear();
        }
        Ok(servers.entry(host.to_owned()).or_insert(Arc::new(server)).clone())
    }
}
