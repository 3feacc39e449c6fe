//! Deployments to Cloudflare, Vercel, Netlify and Fly, named `PROJECT/ENVIRONMENT`. Each takes many requests, and is
//! counted once.

use std::time::{Duration, Instant};

use consent::{Capability, Effect};
use hyper::Method;
use hyper::header::AUTHORIZATION;
use serde_json::Value;

use crate::api::Api;
use crate::exchange::Exchange;
use crate::refusal::Rejection;
use crate::upstream::Link;
use crate::{Proxy, locked};

const HOSTS: [&str; 5] = ["api.cloudflare.com", "api.vercel.com", "api.netlify.com", "api.machines.dev", "api.fly.io"];
/// For this long after a deployment, its further requests are part of it.
const FOLLOWED_FOR: Duration = Duration::from_secs(600);

/// What one request is to its deployment.
enum Step {
    /// It changes nothing that is served. It names a project, if any, and no environment.
    Upload(Option<String>),
    Release(String),
    /// It finishes a deployment, or else is one.
    FollowUp(String),
}

fn name(project: &str, is_preview: bool) -> String {
    format!("{project}/{}", if is_preview { "preview" } else { "production" })
}

impl Proxy {
    /// Names the deployment among `effects`, or takes it out if this request is covered as a step of one.
    pub(crate) async fn inspect_deployment(
        &self,
        exchange: &mut Exchange,
        link: &mut Link,
        effects: &mut Vec<Effect>,
    ) -> Result<Option<String>, Rejection> {
        let is_deploy = |effect: &Effect| effect.capability == Capability::Deploy;
        let Some(at) = effects.iter().position(is_deploy).filter(|_| HOSTS.contains(&exchange.origin.host.as_str()))
        else {
            return Ok(None);
        };
        self.authorize(exchange).await;
        self.find_way(link).await?;
        let authorization = exchange.head.headers.get(AUTHORIZATION).cloned();
        let mut api = Api { upstream: &self.settings.upstream, link, authorization };
        let named = |name: Option<String>| {
            let mut effect = effects[at].clone();
            effect.target.name = name;
            effect
        };
        let (name, is_covered) = match step(exchange, &mut api).await {
            None => return Ok(None),
            Some(Step::Upload(project)) => {
                let names = [true, false].map(|is_preview| project.as_ref().map(|project| name(project, is_preview)));
                if names.into_iter().any(|name| self.supervisor.could_cover(&named(name))) {
                    effects.remove(at);
                }
                return Ok(None);
            }
            Some(Step::Release(name)) => (name, false),
            Some(Step::FollowUp(name)) => {
                let follows = locked(&self.deployed).get(&name).is_some_and(|when| when.elapsed() < FOLLOWED_FOR);
                (name.clone(), follows && self.supervisor.could_cover(&named(Some(name))))
            }
        };
        if is_covered {
            effects.remove(at);
            return Ok(None);
        }
        effects[at].target.name = Some(name.clone());
        Ok(Some(name))
    }

    pub(crate) fn note_deployment(&self, name: String) {
        locked(&self.deployed).insert(name, Instant::now());
    }
}

/// `None` for a request that is not known as a step, or whose project cannot be looked up. That is named by its host.
async fn step(exchange: &Exchange, api: &mut Api<'_>) -> Option<Step> {
    let (path, query) = (exchange.head.uri.path(), exchange.head.uri.query().unwrap_or_default());
    let parts: Vec<_> = path.split('/').skip(1).collect();
    let content = exchange.content(crate::body::MOST_READ).ok()?.unwrap_or_default();
    let body: Value = serde_json::from_slice(&content).unwrap_or_default();
    let mut look_up = async |path: String| api.call(Method::GET, &path, None).await.ok();
    Some(match (exchange.origin.host.as_str(), &parts[..]) {
        (_, parts) if parts.iter().any(|part| part.contains('%')) && !path.contains("/files/") => return None,
        ("api.cloudflare.com", ["client", "v4", rest @ ..]) => match rest {
            ["pages", "assets", _] | ["accounts", _, "workers", "assets", "upload"] => Step::Upload(None),
            ["accounts", _, "workers", "scripts", script, rest @ ..] => match rest {
                ["assets-upload-session" | "versions"] => Step::Upload(Some(script.to_string())),
                ["subdomain" | "schedules" | "routes" | "script-settings" | "domains", ..] => {
                    Step::FollowUp(name(script, false))
                }
                _ => Step::Release(name(script, false)),
            },
            ["accounts", _, "workers", "services", service, "environments", environment, ..] => {
                Step::FollowUp(format!("{service}/{environment}"))
            }
            ["accounts", _, "pages", "projects", project, "deployments"] => {
                let about = look_up(path.strip_suffix("/deployments")?.into()).await?;
                let production = about["result"]["production_branch"].as_str()?;
                Step::Release(name(project, form_field(&content, "branch").is_some_and(|branch| branch != production)))
            }
            _ => return None,
        },
        ("api.vercel.com", [_, "files"]) => Step::Upload(None),
        ("api.vercel.com", [_, "deployments"]) => {
            // `project` overrides `name`, and may be an id.
            let project = match body["project"].as_str().filter(|project| !project.contains(['/', '?', '#'])) {
                Some(project) => look_up(format!("/v9/projects/{project}?{query}")).await?["name"].as_str()?.to_owned(),
                None => body["name"].as_str().filter(|_| body["project"].is_null())?.to_owned(),
            };
            // A deployment from git or from an earlier one may go to production without saying so.
            let is_preview = ["gitSource", "deploymentId"].iter().all(|key| body[key].is_null());
            let named = body["target"].as_str().or(body["customEnvironmentSlugOrId"].as_str());
            Step::Release(named.map_or(name(&project, is_preview), |environment| format!("{project}/{environment}")))
        }
        ("api.netlify.com", ["api", "v1", "deploys", _, "files" | "functions" | "edge_functions", ..]) => {
            Step::Upload(None)
        }
        ("api.netlify.com", ["api", "v1", "sites", site, "deploys", rest @ ..]) => {
            let about = look_up(format!("/api/v1/sites/{site}")).await?;
            let name = name(about["name"].as_str()?, body["draft"] == true && rest.len() < 2);
            if rest.len() == 1 { Step::FollowUp(name) } else { Step::Release(name) }
        }
        ("api.machines.dev", ["v1", "apps", app, "machines", ..]) if !path.ends_with("/exec") => {
            Step::FollowUp(name(app, false))
        }
        ("api.fly.io", ["api", "v1", "apps", app, "releases", ..]) => Step::FollowUp(name(app, false)),
        _ => return None,
    })
}

/// A field of a multipart form, if it is given once.
fn form_field<'a>(form: &'a [u8], name: &str) -> Option<&'a str> {
    let form = std::str::from_utf8(form).ok().filter(|form| form.matches(&format!("name=\"{name}\"")).count() == 1)?;
    form.split_once(&format!("\r\nContent-Disposition: form-data; name=\"{name}\"\r\n\r\n"))?.1.split("\r\n").next()
}
