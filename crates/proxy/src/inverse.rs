//! The way back from a write, and taking it.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::Api;
use crate::upstream::Link;
use crate::{Credentials, Origin, Upstream};

/// Stored with each notice: add variants and optional fields only. `host` is the host of GitHub's API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Inverse {
    /// `None` is a ref that does not exist.
    MoveRef {
        url: String,
        name: String,
        from: Option<String>,
        to: Option<String>,
    },
    Close {
        host: String,
        repo: String,
        number: u64,
    },
    Reopen {
        host: String,
        repo: String,
        number: u64,
    },
    DeleteComment {
        host: String,
        repo: String,
        id: u64,
    },
    Revert {
        host: String,
        repo: String,
        number: u64,
    },
}

impl fmt::Display for Inverse {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MoveRef { url, name, to: None, .. } => write!(out, "delete {name} from {url}"),
            Self::MoveRef { url, name, to: Some(id), .. } => write!(out, "put {name} of {url} back to {id:.12}"),
            Self::Close { repo, number, .. } => write!(out, "close {repo}#{number}"),
            Self::Reopen { repo, number, .. } => write!(out, "reopen {repo}#{number}"),
            Self::DeleteComment { repo, id, .. } => write!(out, "delete comment {id} in {repo}"),
            Self::Revert { repo, number, .. } => write!(out, "open a pull request that reverts {repo}#{number}"),
        }
    }
}

/// Acts as the owner, with their credentials.
pub struct Undoer<'a> {
    pub upstream: &'a Upstream,
    pub credentials: &'a Credentials,
    /// The workspace's `objects` folder, for commits that the server has dropped.
    pub objects: Option<&'a Path>,
}

impl Undoer<'_> {
    /// Gives the address of anything that it opened. It fails rather than overwrite later work.
    pub async fn apply(&self, inverse: &Inverse) -> Result<Option<String>> {
        let (host, repo) = match inverse {
            Inverse::MoveRef { url, name, from, to } => {
                return self.move_ref(url, name, from.as_deref(), to.as_deref()).await.map(|()| None);
            }
            Inverse::Close { host, repo, .. }
            | Inverse::Reopen { host, repo, .. }
            | Inverse::DeleteComment { host, repo, .. }
            | Inverse::Revert { host, repo, .. } => (host, repo),
        };
        let (origin, _) = Origin::parse(&format!("https://{host}")).context("the stored host is not valid")?;
        let (_, token) = self
            .credentials
            .token_for(&origin)
            .await
            .context("no GitHub token: set GH_TOKEN, or run `gh auth login`")?;
        let mut link = Link::new(origin.clone(), self.upstream.way_to(&origin).await?);
        let mut api =
            Api { upstream: self.upstream, link: &mut link, authorization: Some(format!("Bearer {token}").parse()?) };
        match inverse {
            Inverse::Close { number, .. } | Inverse::Reopen { number, .. } => {
                let found = api.rest(Method::GET, repo, &format!("issues/{number}"), None).await?;
                ensure!(found["pull_request"]["merged_at"].is_null(), "it has been merged since");
                let kind = if found["pull_request"].is_object() { "pulls" } else { "issues" };
                let state = if matches!(inverse, Inverse::Close { .. }) { "closed" } else { "open" };
                api.rest(Method::PATCH, repo, &format!("{kind}/{number}"), Some(json!({"state": state}))).await?;
            }
            Inverse::DeleteComment { id, .. } => {
                let path = format!("issues/comments/{id}");
                let found = api.rest(Method::GET, repo, &path, None).await?;
                ensure!(found["updated_at"] == found["created_at"], "it has been edited since");
                api.rest(Method::DELETE, repo, &path, None).await?;
            }
            Inverse::Revert { number, .. } => {
                let found = api.rest(Method::GET, repo, &format!("pulls/{number}"), None).await?;
                let query = "mutation($id: ID!) { revertPullRequest(input: {pullRequestId: $id}) { revertPullRequest { url } } }";
                let reply = api
                    .graphql(query, found["node_id"].as_str().context("GitHub did not name the pull request")?)
                    .await?;
                return Ok(reply["revertPullRequest"]["revertPullRequest"]["url"].as_str().map(str::to_owned));
            }
            Inverse::MoveRef { .. } => {}
        }
        Ok(None)
    }

    /// Works from an empty repository, so that nothing in the workspace's configuration or hooks runs.
    async fn move_ref(&self, url: &str, name: &str, from: Option<&str>, to: Option<&str>) -> Result<()> {
        let is_sha256 = from.or(to).is_some_and(|id| id.len() == 64);
        let empty = empty_repository(if is_sha256 { "sha256" } else { "sha1" })?;
        let mut account = None;
        if let Some((origin, path)) = Origin::parse(url) {
            account = self
                .credentials
                .git_account(&origin, &format!("{path}/info/refs"))
                .await
                .map(|(_, account)| (origin, account));
        }
        let git = async |arguments: &[&str]| {
            let mut git = tokio::process::Command::from(plumbing::git::as_owner("/".as_ref()));
            git.args(arguments).env("GIT_DIR", empty.path());
            git.envs(self.objects.map(|objects| ("GIT_ALTERNATE_OBJECT_DIRECTORIES", objects)));
            git.envs(std::env::var_os("SSL_CERT_FILE").map(|file| ("GIT_SSL_CAINFO", file)));
            if let Some((origin, account)) = &account {
                git.env("GIT_CONFIG_COUNT", "1").env("GIT_CONFIG_KEY_0", format!("http.{origin}/.extraHeader"));
                git.env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {}", BASE64_STANDARD.encode(account)));
            }
            let output = git.output().await.context("cannot run git")?;
            ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
            Ok(())
        };
        if let Some(id) = to
            && git(&["cat-file", "-e", id]).await.is_err()
        {
            git(&["fetch", "--quiet", "--", url, id])
                .await
                .context("the earlier commit is neither here nor on the server")?;
        }
        let lease = format!("--force-with-lease={name}:{}", from.unwrap_or_default());
        match git(&["push", "--no-verify", &lease, "--", url, &format!("{}:{name}", to.unwrap_or_default())]).await {
            Err(error) if error.to_string().contains("stale info") => bail!("somebody has moved it since"),
            other => other,
        }
    }
}

/// A bare repository with nothing in it.
pub fn empty_repository(format: &str) -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("objects"))?;
    std::fs::create_dir(folder.path().join("refs"))?;
    std::fs::write(folder.path().join("HEAD"), "ref: refs/heads/main\n")?;
    let config = format!(
        "[core]\nrepositoryformatversion = 1\nbare = true\ncommitGraph = false\n[extensions]\nobjectformat = {format}\n"
    );
    std::fs::write(folder.path().join("config"), config)?;
    Ok(folder)
}
