//! Has Chromium trust the run's authority. It reads no variable and no bundle, only NSS's database in the home folder.

use std::path::Path;

use anyhow::Result;
use proxy::Authority;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
use rusqlite::Connection;

// PKCS #11 attributes. NSS keeps each in a column that is named after its number.
const CLASS: &str = "a0";
const ON_TOKEN: &str = "a1";
const PRIVATE: &str = "a2";
const LABEL: &str = "a3";
const VALUE: &str = "a11";
const CERTIFICATE_TYPE: &str = "a80";
const ISSUER: &str = "a81";
const SERIAL: &str = "a82";
const SUBJECT: &str = "a101";
const KEY_ID: &str = "a102";
const TRUST_FOR_SERVERS: &str = "ace536358";
const SHA1: &str = "ace5363b4";

const CERTIFICATE: [u8; 4] = 1_u32.to_be_bytes();
const TRUST: [u8; 4] = 0xce53_4353_u32.to_be_bytes();
const TRUSTED_AUTHORITY: [u8; 4] = 0xce53_4352_u32.to_be_bytes();

/// `home` is the folder that the program will see as its home.
pub(crate) fn trust(authority: &Authority, home: &Path) -> Result<()> {
    let folder = home.join(".pki/nssdb");
    std::fs::create_dir_all(&folder)?;
    let database = Connection::open(folder.join("cert9.db"))?;
    let columns = [
        CLASS,
        ON_TOKEN,
        PRIVATE,
        LABEL,
        VALUE,
        CERTIFICATE_TYPE,
        ISSUER,
        SERIAL,
        SUBJECT,
        KEY_ID,
        TRUST_FOR_SERVERS,
        SHA1,
    ];
    let table = format!("CREATE TABLE nssPublic (id INT PRIMARY KEY, {})", columns.join(", "));
    database.execute_batch(&format!("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {table}"))?;

    let (der, (name, serial)) = (authority.der(), Authority::name_and_serial());
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, der);
    let both: [(&str, &[u8]); 5] =
        [(ON_TOKEN, &[1]), (PRIVATE, &[0]), (LABEL, b"sayso"), (ISSUER, &name), (SERIAL, &serial)];
    let objects: [&[(&str, &[u8])]; 2] = [
        &[(CLASS, &CERTIFICATE), (CERTIFICATE_TYPE, &[0; 4]), (VALUE, der), (SUBJECT, &name), (KEY_ID, hash.as_ref())],
        &[(CLASS, &TRUST), (TRUST_FOR_SERVERS, &TRUSTED_AUTHORITY), (SHA1, hash.as_ref())],
    ];
    for (id, own) in (1..).zip(objects) {
        let (columns, values): (Vec<_>, Vec<_>) = own.iter().chain(&both).copied().unzip();
        let insert =
            format!("INSERT INTO nssPublic (id, {}) VALUES ({id}{})", columns.join(", "), ", ?".repeat(values.len()));
        database.execute(&insert, rusqlite::params_from_iter(values))?;
    }
    Ok(())
}
