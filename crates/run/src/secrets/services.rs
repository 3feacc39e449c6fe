//! The services whose tokens the proxy can put in for a program.

pub(super) struct Service {
    /// The variables that hold its token.
    pub(super) variables: &'static [&'static str],
    /// How its tokens begin, by which they are known in a file.
    pub(super) prefixes: &'static [&'static str],
    pub(super) hosts: &'static [&'static str],
    /// A hidden file under the home folder whose token is offered in the first variable.
    pub(super) file: Option<&'static str>,
    /// Variables that name another server for it, and the provider's own address.
    pub(super) model: Option<(&'static [&'static str], &'static str)>,
}

const fn service(
    variables: &'static [&'static str],
    prefixes: &'static [&'static str],
    hosts: &'static [&'static str],
) -> Service {
    Service { variables, prefixes, hosts, file: None, model: None }
}

pub(super) const GITHUB_HOSTS: &[&str] = &[
    "api.github.com",
    "github.com",
    "uploads.github.com",
    "raw.githubusercontent.com",
    "codeload.github.com",
    "npm.pkg.github.com",
];

/// A longer prefix comes before a shorter one that it begins with.
pub(super) const SERVICES: &[Service] = &[
    Service {
        model: Some((&["ANTHROPIC_BASE_URL"], "https://api.anthropic.com")),
        ..service(
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"],
            &["sk-ant-"],
            &["api.anthropic.com"],
        )
    },
    service(&["OPENROUTER_API_KEY"], &["sk-or-"], &["openrouter.ai"]),
    Service {
        model: Some((&["OPENAI_BASE_URL", "OPENAI_API_BASE"], "https://api.openai.com/v1")),
        ..service(&["OPENAI_API_KEY", "CODEX_API_KEY"], &["sk-proj-", "sk-svcacct-"], &["api.openai.com"])
    },
    Service {
        model: Some((&["GOOGLE_GEMINI_BASE_URL"], "https://generativelanguage.googleapis.com")),
        ..service(&["GEMINI_API_KEY", "GOOGLE_API_KEY"], &["AIza"], &["generativelanguage.googleapis.com"])
    },
    Service {
        file: Some(".config/gh/hosts.yml"),
        ..service(
            &["GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN"],
            &["ghp_", "gho_", "ghu_", "ghs_", "github_pat_"],
            GITHUB_HOSTS,
        )
    },
    Service { file: Some(".config/glab-cli/config.yml"), ..service(&["GITLAB_TOKEN"], &["glpat-"], &["gitlab.com"]) },
    service(&["NPM_TOKEN", "NODE_AUTH_TOKEN"], &["npm_"], &["registry.npmjs.org"]),
    Service {
        file: Some(".pypirc"),
        ..service(&["TWINE_PASSWORD", "UV_PUBLISH_TOKEN"], &["pypi-"], &["upload.pypi.org"])
    },
    Service { file: Some(".cargo/credentials.toml"), ..service(&["CARGO_REGISTRY_TOKEN"], &["cio"], &["crates.io"]) },
    Service { file: Some(".cache/huggingface/token"), ..service(&["HF_TOKEN"], &["hf_"], &["huggingface.co"]) },
    service(&["SLACK_BOT_TOKEN", "SLACK_TOKEN"], &["xoxb-", "xoxp-"], &["slack.com"]),
    service(&["STRIPE_API_KEY", "STRIPE_SECRET_KEY"], &["sk_live_", "sk_test_", "rk_live_"], &["api.stripe.com"]),
    service(&["LINEAR_API_KEY"], &["lin_api_"], &["api.linear.app"]),
    service(&["CLOUDFLARE_API_TOKEN"], &[], &["api.cloudflare.com"]),
    service(&["VERCEL_TOKEN"], &[], &["api.vercel.com"]),
    service(&["NETLIFY_AUTH_TOKEN"], &[], &["api.netlify.com"]),
    service(&["SENTRY_AUTH_TOKEN"], &[], &["sentry.io"]),
    service(&["SENDGRID_API_KEY"], &[], &["api.sendgrid.com"]),
    service(&["RESEND_API_KEY"], &[], &["api.resend.com"]),
];

pub(super) struct HostLogin {
    pub(super) title: &'static str,
    pub(super) file: &'static str,
    pub(super) hosts: &'static [&'static str],
    pub(super) access: &'static str,
    pub(super) refresh: &'static str,
    pub(super) identity: Option<&'static str>,
    pub(super) expiry: Option<&'static str>,
    pub(super) token_urls: &'static [&'static str],
}

pub(super) const LOGINS: &[HostLogin] = &[
    HostLogin {
        title: "the Claude login",
        file: ".claude/.credentials.json",
        hosts: &["api.anthropic.com"],
        access: "/claudeAiOauth/accessToken",
        refresh: "/claudeAiOauth/refreshToken",
        identity: None,
        expiry: Some("/claudeAiOauth/expiresAt"),
        token_urls: &["https://platform.claude.com/v1/oauth/token", "https://console.anthropic.com/v1/oauth/token"],
    },
    HostLogin {
        title: "the Codex login",
        file: ".codex/auth.json",
        hosts: &["chatgpt.com"],
        access: "/tokens/access_token",
        refresh: "/tokens/refresh_token",
        identity: Some("/tokens/id_token"),
        expiry: None,
        token_urls: &["https://auth.openai.com/oauth/token"],
    },
    HostLogin {
        title: "the Gemini login",
        file: ".gemini/oauth_creds.json",
        hosts: &["cloudcode-pa.googleapis.com", "oauth2.googleapis.com"],
        access: "/access_token",
        refresh: "/refresh_token",
        identity: Some("/id_token"),
        expiry: Some("/expiry_date"),
        token_urls: &["https://oauth2.googleapis.com/token"],
    },
];

/// Settings under the home folder that a program needs, and in which people leave tokens.
pub(super) const SETTINGS: &str = ".bashrc .bash_profile .bash_aliases .profile .zshrc .zshenv .zprofile \
    .config/fish/config.fish .gitconfig .config/git/config .npmrc .yarnrc.yml .bunfig.toml .config/pip/pip.conf \
    .pip/pip.conf .config/uv/uv.toml .cargo/config.toml .claude.json .claude/settings.json .codex/config.toml \
    .gemini/settings.json .gemini/.env";

/// Hidden beside the catalog's credential files: private data that holds tokens, and what only root can read.
pub(super) const ALSO_HIDDEN: &str = ".gnupg .env .envrc .bash_history .zsh_history .local/share/fish/fish_history \
    .python_history .node_repl_history .psql_history .mysql_history .mozilla .thunderbird .pki .Xauthority \
    .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge .config/Slack .config/discord \
    .config/Code .config/Cursor .config/1Password .config/Bitwarden .config/github-copilot .config/environment.d \
    .local/share/kwalletd .local/share/Trash .var snap .config/git/credentials .aws .azure .config/gcloud .kube \
    .claude/backups .claude.json.backup .claude/shell-snapshots .claude/ide .codex/shell_snapshots \
    /etc/shadow- /etc/gshadow- /etc/pki/tls/private /etc/letsencrypt /etc/wireguard /etc/NetworkManager \
    /etc/kubernetes /etc/krb5.keytab /etc/credstore /etc/environment /etc/apt/auth.conf.d";
