//! A PostgreSQL of one test's own, on a socket in a temporary folder. The ledger's and the server's tests share this.

#![allow(dead_code, unreachable_pub, clippy::unwrap_used)]

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Cluster {
    folder: tempfile::TempDir,
    user: Option<u32>,
}

fn programs() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/serve-tools/postgres");
    folder.canonicalize().expect("run tests/serve/setup first")
}

impl Cluster {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("sayso-pg-").tempdir_in("/tmp").unwrap();
        let user = (folder.path().metadata().unwrap().uid() == 0).then_some(NOBODY);
        std::os::unix::fs::chown(folder.path(), user, user).unwrap();
        // A client in a namespace of its own is no longer root.
        std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o755)).unwrap();
        let cluster = Self { folder, user };
        assert!(cluster.run("initdb", &["--no-sync", "--auth=trust", "--username=sayso", "--encoding=UTF8"]));
        cluster.start();
        cluster
    }

    pub fn url(&self) -> String {
        format!("postgres:///postgres?user=sayso&host={}", self.folder.path().display())
    }

    pub fn start(&self) {
        self.start_with("-c listen_addresses=");
    }

    /// Starts it again on a free port of loopback, and gives that.
    pub fn listen(&self) -> u16 {
        self.listen_with("")
    }

    /// The same, for clients that show a certificate from `ca.pem`. `folder` has that, `server.pem` and `server.key`.
    pub fn listen_with_tls(&self, folder: &Path) -> u16 {
        let data = self.folder.path().join("data");
        for name in ["ca.pem", "server.pem", "server.key"] {
            std::fs::copy(folder.join(name), data.join(name)).unwrap();
            std::os::unix::fs::chown(data.join(name), self.user, self.user).unwrap();
        }
        std::fs::write(data.join("pg_hba.conf"), "hostssl all all 127.0.0.1/32 cert\n").unwrap();
        self.listen_with("-c ssl=on -c ssl_ca_file=ca.pem -c ssl_cert_file=server.pem -c ssl_key_file=server.key")
    }

    /// Starts it again, with every statement in its log.
    pub fn log_statements(&self) {
        self.crash();
        self.start_with("-c listen_addresses= -c log_statement=all");
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn listen_with(&self, options: &str) -> u16 {
        let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        self.crash();
        self.start_with(&format!("-c listen_addresses=127.0.0.1 -p {port} {options}"));
        port
    }

    fn start_with(&self, options: &str) {
        let options = format!("{options} -k {}", self.folder.path().display());
        assert!(self.run("pg_ctl", &["start", "--wait", "--log=log", "-o", &options]), "PostgreSQL did not start");
    }

    /// With no checkpoint and no goodbye to its clients.
    pub fn crash(&self) -> bool {
        self.run("pg_ctl", &["stop", "--wait", "--mode=immediate"])
    }

    /// A client that prints bare values.
    pub fn psql(&self) -> Command {
        let mut psql = Command::new(programs().join("psql"));
        psql.env_clear().args(["--no-psqlrc", "-qAt", &self.url()]).stdout(Stdio::piped());
        psql
    }

    fn run(&self, program: &str, arguments: &[&str]) -> bool {
        let mut command = Command::new(programs().join(program));
        command.env_clear().env("PGDATA", self.folder.path().join("data")).current_dir(self.folder.path());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command.args(arguments).stdin(Stdio::null()).stdout(Stdio::null()).status().unwrap().success()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.crash();
    }
}
