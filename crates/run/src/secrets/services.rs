//! The services whose tokens the proxy can put in for a program.

use proxy::Origin;

pub(super) struct Service {
    /// The variables that hold its token.
    pub(super) variables: &'static [&'static str],
    /// How its tokens begin, by which they are known in a file.
    pub(super) prefixes: &'static [&'static str],
    pub(super) hosts: &'static [&'static str],
    /// Further hosts, which depend on the owner's variables.
    named_hosts: fn() -> Vec<String>,
    /// Hidden files under the home folder whose token is offered in the first variable.
    pub(super) files: &'static [&'static str],
    /// What the token is called there, if it has no prefix.
    pub(super) key: Option<&'static str>,
    /// Variables that name another server for it, and the provider's own address.
    pub(super) model: Option<(&'static [&'static str], &'static str)>,
}

const fn service(
    variables: &'static [&'static str],
    prefixes: &'static [&'static str],
    hosts: &'static [&'static str],
) -> Service {
    Service { variables, prefixes, hosts, named_hosts: Vec::new, files: &[], key: None, model: None }
}

impl Service {
    pub(super) fn origins(&self) -> Vec<Origin> {
        let named = (self.named_hosts)();
        self.hosts.iter().copied().chain(named.iter().map(String::as_str)).map(Origin::https).collect()
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn azure_hosts() -> Vec<String> {
    let endpoint = variable("AZURE_OPENAI_ENDPOINT").and_then(|url| Some(Origin::parse(&url)?.0.host));
    endpoint.into_iter().chain(variable("AZURE_RESOURCE_NAME").map(|name| format!("{name}.openai.azure.com"))).collect()
}

fn bedrock_hosts() -> Vec<String> {
    let region = variable("AWS_REGION").or(variable("AWS_DEFAULT_REGION")).unwrap_or("us-east-1".into());
    vec![format!("bedrock-runtime.{region}.amazonaws.com")]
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
        ..service(
            &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
            &["AIza"],
            &["generativelanguage.googleapis.com"],
        )
    },
    Service {
        model: Some((&["COPILOT_PROVIDER_BASE_URL"], "https://api.githubcopilot.com")),
        ..service(&["COPILOT_PROVIDER_API_KEY"], &[], &[])
    },
    service(
        &["COPILOT_GITHUB_TOKEN"],
        &[],
        &[
            "api.github.com",
            "api.githubcopilot.com",
            "api.individual.githubcopilot.com",
            "api.business.githubcopilot.com",
            "api.enterprise.githubcopilot.com",
        ],
    ),
    service(&["OPENCODE_API_KEY"], &[], &["opencode.ai"]),
    service(&["DASHSCOPE_API_KEY"], &[], &["dashscope.aliyuncs.com", "dashscope-intl.aliyuncs.com"]),
    service(&["AI_GATEWAY_API_KEY"], &["vck_"], &["ai-gateway.vercel.sh"]),
    service(&["GROQ_API_KEY"], &["gsk_"], &["api.groq.com"]),
    service(&["TOGETHER_API_KEY"], &[], &["api.together.xyz", "api.together.ai"]),
    service(&["XAI_API_KEY"], &["xai-"], &["api.x.ai"]),
    service(&["MISTRAL_API_KEY"], &[], &["api.mistral.ai"]),
    service(&["DEEPSEEK_API_KEY"], &[], &["api.deepseek.com"]),
    service(&["FIREWORKS_API_KEY"], &[], &["api.fireworks.ai"]),
    service(&["CEREBRAS_API_KEY"], &[], &["api.cerebras.ai"]),
    service(&["PERPLEXITY_API_KEY"], &["pplx-"], &["api.perplexity.ai"]),
    Service { named_hosts: azure_hosts, ..service(&["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"], &[], &[]) },
    Service { named_hosts: bedrock_hosts, ..service(&["AWS_BEARER_TOKEN_BEDROCK"], &[], &[]) },
    Service {
        named_hosts: || variable("GH_HOST").into_iter().collect(),
        ..service(&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"], &[], &[])
    },
    Service {
        files: &[".config/gh/hosts.yml"],
        ..service(
            &["GH_TOKEN", "GITHUB_TOKEN", "GITHUB_PERSONAL_ACCESS_TOKEN"],
            &["ghp_", "gho_", "ghu_", "ghs_", "github_pat_"],
            GITHUB_HOSTS,
        )
    },
    Service { files: &[".config/glab-cli/config.yml"], ..service(&["GITLAB_TOKEN"], &["glpat-"], &["gitlab.com"]) },
    service(&["NPM_TOKEN", "NODE_AUTH_TOKEN"], &["npm_"], &["registry.npmjs.org"]),
    Service {
        files: &[".pypirc"],
        ..service(&["TWINE_PASSWORD", "UV_PUBLISH_TOKEN"], &["pypi-"], &["upload.pypi.org"])
    },
    Service { files: &[".cargo/credentials.toml"], ..service(&["CARGO_REGISTRY_TOKEN"], &["cio"], &["crates.io"]) },
    Service { files: &[".cache/huggingface/token"], ..service(&["HF_TOKEN"], &["hf_"], &["huggingface.co"]) },
    service(&["SLACK_BOT_TOKEN", "SLACK_TOKEN"], &["xoxb-", "xoxp-"], &["slack.com"]),
    service(&["STRIPE_API_KEY", "STRIPE_SECRET_KEY"], &["sk_live_", "sk_test_", "rk_live_"], &["api.stripe.com"]),
    service(&["LINEAR_API_KEY"], &["lin_api_"], &["api.linear.app"]),
    Service {
        files: &[".config/.wrangler/config/default.toml", ".wrangler/config/default.toml"],
        key: Some("oauth_token"),
        ..service(&["CLOUDFLARE_API_TOKEN"], &[], &["api.cloudflare.com"])
    },
    Service {
        files: &[".local/share/com.vercel.cli/auth.json"],
        key: Some("token"),
        ..service(&["VERCEL_TOKEN"], &[], &["api.vercel.com"])
    },
    Service {
        files: &[".config/netlify/config.json"],
        key: Some("token"),
        ..service(&["NETLIFY_AUTH_TOKEN"], &[], &["api.netlify.com"])
    },
    Service {
        files: &[".fly/config.yml"],
        key: Some("access_token"),
        ..service(&["FLY_API_TOKEN", "FLY_ACCESS_TOKEN"], &[], &["api.fly.io", "api.machines.dev"])
    },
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

/// Hidden beside the catalog's credential files: private data that holds tokens, and what only root can read.
pub(super) const ALSO_HIDDEN: &str = ".gnupg .env .envrc .bash_history .zsh_history .local/share/fish/fish_history \
    .python_history .node_repl_history .psql_history .mysql_history .mozilla .thunderbird .pki .Xauthority \
    .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge .config/Slack .config/discord \
    .config/Code .config/Cursor .config/1Password .config/Bitwarden .config/github-copilot .config/environment.d \
    .local/share/kwalletd .local/share/Trash .var snap .config/git/credentials .aws .azure .config/gcloud .kube \
    .claude/backups .claude.json.backup .claude/shell-snapshots .claude/ide .codex/shell_snapshots \
    .claude/history.jsonl .claude/file-history .claude/paste-cache .claude/debug .claude/session-env \
    .dotnet/corefx .codex/history.jsonl .codex/log .codex/.credentials.json .gemini/history \
    /etc/shadow- /etc/gshadow- /etc/pki/tls/private /etc/letsencrypt /etc/wireguard /etc/NetworkManager \
    /etc/kubernetes /etc/krb5.keytab /etc/credstore /etc/environment /etc/apt/auth.conf.d";
