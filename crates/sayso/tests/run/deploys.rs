//! Deployments, in the requests that their makers' own tools send.

use crate::night::Night;

const CLOUDFLARE: &str = "https://api.cloudflare.com/client/v4/accounts/a";

fn names(night: &Night) -> Vec<String> {
    night
        .questions()
        .iter()
        .rev()
        .map(|question| question["effects"][0]["target"]["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn a_grant_for_previews_reaches_no_production() {
    let night = Night::new();
    night.allow("deploy --name shop/preview --max deploy=3");
    let script = format!(
        r#"send() {{ curl -sS -o /dev/null "$@"; }}
        send -d x https://api.vercel.com/v2/files
        for target in null '"production"'; do
            send -d "{{\"name\": \"other\", \"project\": \"prj_1\", \"target\": $target}}" https://api.vercel.com/v13/deployments
        done
        for draft in true false; do send -d "{{\"draft\": $draft}}" https://api.netlify.com/api/v1/sites/1/deploys; done
        send -X PUT -d '{{"draft": true}}' https://api.netlify.com/api/v1/sites/1/deploys/7
        send -X PUT -d x https://api.netlify.com/api/v1/deploys/7/files/a%20b.html
        for branch in topic main; do send -F branch=$branch {CLOUDFLARE}/pages/projects/shop/deployments; done
        send -X PUT -d x {CLOUDFLARE}/workers/scripts/api-staging
        send -d x https://api.machines.dev/v1/apps/web/machines/1"#
    );
    night.inside(&script).exits(76).says("3 actions");
    let held = ["shop/production", "shop/production", "shop/production", "api-staging/production", "web/production"];
    assert_eq!((names(&night), night.sent("POST") + night.sent("PUT")), (held.map(Into::into).into(), 6));
}

#[test]
fn one_deployment_of_many_requests_counts_once() {
    let night = Night::new();
    let steps = "scripts/api/assets-upload-session assets/upload scripts/api/versions scripts/api/deployments scripts/api/subdomain";
    let script = format!("for step in {steps}; do curl -sS -d x {CLOUDFLARE}/workers/$step; done");
    night.inside(&script).exits(76);
    assert_eq!(night.requests().len(), 0);
    night.allow("deploy --name api/* --max deploy=1");
    night.inside(&script).ok().says("1 action").says(" api/production");
    assert_eq!(night.requests().len(), 5);
}
