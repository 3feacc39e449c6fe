//! The variables and files that point everyday tools at the proxy, with no flags from the user.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use hook::shell_quote;

use crate::runtime::{RuntimePaths, SOCKET_VARIABLE, SSH_ARGUMENT};
use crate::secrets::Environment;

const BUNDLE_VARIABLES: &str = "SSL_CERT_FILE GIT_SSL_CAINFO CURL_CA_BUNDLE REQUESTS_CA_BUNDLE PIP_CERT CARGO_HTTP_CAINFO \
    AWS_CA_BUNDLE NIX_SSL_CERT_FILE CONDA_SSL_VERIFY HTTPLIB2_CA_CERTS GRPC_DEFAULT_SSL_ROOTS_FILE_PATH DENO_CERT \
    CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE CODEX_CA_CERTIFICATE NODE_EXTRA_CA_CERTS";

pub(crate) fn point_at_proxy(environment: &mut Environment, own: &RuntimePaths, home: &Path, proxy: SocketAddr) {
    let inherited =
        |name: &str| environment.get(std::ffi::OsStr::new(name)).map(|value| value.to_string_lossy().into_owned());
    let path = format!("{}:{}", own.folder.join("bin").display(), inherited("PATH").unwrap_or("/usr/bin:/bin".into()));
    let git =
        inherited("GIT_CONFIG_PARAMETERS").into_iter().chain(git_settings(own, proxy)).collect::<Vec<_>>().join(" ");

    let store =
        inherited("pnpm_config_store_dir").map_or(crate::paths::in_home(home, ".local/share/pnpm/store"), Into::into);

    let mut set = |names: &str, value: &dyn AsRef<std::ffi::OsStr>| {
        environment.extend(names.split_whitespace().map(|name| (name.into(), value.as_ref().to_owned())));
    };
    set("HTTPS_PROXY https_proxy HTTP_PROXY http_proxy", &format!("http://{proxy}"));
    set("NO_PROXY no_proxy", &"localhost,127.0.0.1,::1,0.0.0.0,.localhost");
    set("NODE_USE_ENV_PROXY", &"1");
    // Claude Code's update would go with the run's layer.
    set("DISABLE_AUTOUPDATER", &"1");
    set(BUNDLE_VARIABLES, &own.bundle);
    // The cache is on another mount than the workspace, where uv cannot link.
    set("UV_LINK_MODE", &"copy");
    // pnpm would put its store in the workspace instead, and then refuse the owner's `node_modules`, as theirs would ours.
    set("pnpm_config_store_dir", &store);
    set("PATH", &path);
    set("GIT_CONFIG_PARAMETERS", &git);
    set(SOCKET_VARIABLE, &own.socket);
}

fn git_settings(own: &RuntimePaths, proxy: SocketAddr) -> impl Iterator<Item = String> {
    let helper = format!("!f() {{ echo username=sayso; echo password={}; }}; f", proxy::GIT_PLACEHOLDER);
    let ssh = format!("{} {SSH_ARGUMENT} {proxy}", shell_quote(&own.binary.to_string_lossy()));
    let settings = [
        // An empty helper clears the owner's own.
        "credential.helper=".to_owned(),
        format!("credential.helper={helper}"),
        format!("core.sshCommand={ssh}"),
        "ssh.variant=ssh".into(),
        format!("http.proxy=http://{proxy}"),
        // The owner's signing keys are out of reach.
        "commit.gpgSign=false".into(),
        "tag.gpgSign=false".into(),
        // Housekeeping in the background would be killed at the end, holding its locks.
        "gc.autoDetach=false".into(),
    ];
    settings.into_iter().map(|setting| format!("'{}'", setting.replace('\'', r"'\''")))
}

/// Files for programs that honour no variable.
pub(crate) fn system_files(home: &Path) -> Vec<(PathBuf, String)> {
    let machine = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let mut files = vec![
        ("/etc/resolv.conf".into(), format!("nameserver {}\n", sandbox::NAME_SERVER)),
        ("/etc/hosts".into(), format!("127.0.0.1 localhost {}\n::1 localhost ip6-localhost\n", machine.trim())),
    ];
    // An account that lives in a directory service cannot be looked up from inside.
    let (user, group) = (rustix::process::geteuid().as_raw(), rustix::process::getegid().as_raw());
    let accounts = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    if user != 0 && !accounts.lines().any(|line| line.split(':').nth(2) == Some(&user.to_string())) {
        let name = std::env::var("USER").unwrap_or("owner".into());
        files.push(("/etc/passwd".into(), format!("{name}:x:{user}:{group}::{}:/bin/sh\n{accounts}", home.display())));
    }
    files
}
