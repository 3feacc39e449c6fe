//! The proxy's own requests, which complete a write's target. Most are to GitHub.

use anyhow::{Result, bail};
use hyper::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue, USER_AGENT};
use hyper::{Method, Request};
use serde_json::{Value, json};

use crate::body::{collect, whole};
use crate::upstream::{Link, Upstream};

pub(crate) struct Api<'a> {
    pub(crate) upstream: &'a Upstream,
    pub(crate) link: &'a mut Link,
    pub(crate) authorization: Option<HeaderValue>,
}

impl Api<'_> {
    /// GitHub Enterprise Server keeps its API under the site's own name.
    fn is_enterprise(&self) -> bool {
        !self.link.origin.host.starts_with("api.")
    }

    /// `path` is what follows `/repos/OWNER/NAME/`.
    pub(crate) async fn rest(&mut self, method: Method, repo: &str, path: &str, body: Option<Value>) -> Result<Value> {
        let root = if self.is_enterprise() { "/api/v3" } else { "" };
        let owner_and_name = repo.rmatch_indices('/').nth(1).map_or(repo, |(slash, _)| &repo[slash + 1..]);
        self.call(method, &format!("{root}/repos/{owner_and_name}/{path}"), body).await
    }

    /// The repository that has this number, as a target names it.
    pub(crate) async fn repository(&mut self, id: u64) -> Option<String> {
        let root = if self.is_enterprise() { "/api/v3" } else { "" };
        let found = self.call(Method::GET, &format!("{root}/repositories/{id}"), None).await.ok()?;
        self.repo_named(found["full_name"].as_str()?)
    }

    pub(crate) fn repo_named(&self, name: &str) -> Option<String> {
        let host = &self.link.origin.host;
        effects::repo_of_url(&format!("https://{}/{name}", host.strip_prefix("api.").unwrap_or(host)))
    }

    pub(crate) async fn graphql(&mut self, query: &str, id: &str) -> Result<Value> {
        let path = if self.is_enterprise() { "/api/graphql" } else { "/graphql" };
        let mut reply = self.call(Method::POST, path, Some(json!({"query": query, "variables": {"id": id}}))).await?;
        if let Some(message) = reply["errors"][0]["message"].as_str() {
            bail!("GitHub answered: {message}");
        }
        Ok(reply.get_mut("data").map(Value::take).unwrap_or_default())
    }

    pub(crate) async fn call(&mut self, method: Method, path: &str, body: Option<Value>) -> Result<Value> {
        let mut request = Request::builder()
            .method(method)
            .uri(path)
            .header(USER_AGENT, "sayso")
            .header(
                ACCEPT,
                "application/vnd.github+json, application/vnd.github.merge-info-preview+json, application/json",
            )
            .header(CONTENT_TYPE, "application/json")
            .body(whole(body.map(|body| body.to_string()).unwrap_or_default()))?;
        request.headers_mut().extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        let exchange = async {
            let (head, reply) = self.link.send(self.upstream, request).await?.into_parts();
            anyhow::Ok((head.status, collect(reply).await?))
        };
        let (status, reply) = tokio::time::timeout(std::time::Duration::from_secs(30), exchange).await??;
        let reply: Value = serde_json::from_slice(&reply).unwrap_or_default();
        if !status.is_success() {
            bail!("GitHub answered {status}: {}", reply["message"].as_str().unwrap_or_default());
        }
        Ok(reply)
    }
}
