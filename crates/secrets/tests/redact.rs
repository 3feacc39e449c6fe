//! What is taken out of stored text, and what must stay for the owner to judge.

use proptest::prelude::*;
use sayso_secrets::redact;

#[test]
fn secrets_go_in_each_form_that_they_are_written() {
    for form in [
        "export DB_PASSWORD=@ && run",
        "STRIPE_KEY='@' node charge.js",
        "gh auth login --with-token <<< ghp_@",
        "curl -u me:@ https://example.com",
        "curl -H \"X-Api-Key: @\" https://example.com",
        "curl -H 'authorization: Basic @' https://example.com",
        "curl 'https://example.com/?access_token=@&page=2'",
        r#"curl -d "{\"client_secret\": \"@\"}" https://example.com"#,
        "curl -d x https://hooks.slack.com/services/T1/B2/@",
        "npm publish --//registry.example.com/:_authToken=@",
        r#"{"key":"@"}"#,
        r#"{"page_token":"ghp_@"}"#,
        r#"{"fb_page_token":"@"}"#,
        "PAGE_TOKEN=@ node post.js",
        "vercel deploy --token @",
        "docker login -u me -p @ ghcr.io",
        "gh secret set NAME --body '@'",
        "psql -c \"alter user app password '@'\"",
        "-----BEGIN OPENSSH PRIVATE KEY-----\n@\n-----END OPENSSH PRIVATE KEY-----",
    ] {
        let clean = redact(&form.replace('@', "Zx81hunter2hunter2"));
        assert!(!clean.contains("hunter2") && clean.contains("[redacted]"), "{clean}");
    }
    assert_eq!(
        redact("psql postgres://app:p@ss@db.example.com/app"),
        "psql postgres://app:[redacted]@db.example.com/app"
    );
}

#[test]
fn a_password_that_only_its_position_marks_goes_and_nothing_else() {
    for form in [
        "htpasswd -b /etc/nginx/.htpasswd ada @",
        "htpasswd -cbB -C 10 \"$DIR\"/users ada '@' 2>&1 | tail",
        "ssh web1 'htpasswd -nb ada @' > 'my users'",
        "htpasswd -b users \\\n  ada @ # the admin",
        "pulumi config set --secret db @",
        "pulumi config set db \"@\" --secret --stack prod && pulumi up",
        "pulumi env set acme/prod db --secret @",
        "smbclient //files/a -U ada%@ -c ls",
        "smbclient --user='ACME/ada%@' //files/a",
        "requests.post(url, auth=(\"ada\", \"@\"))",
        "requests.post(url, auth=HTTPBasicAuth(os.getenv('U', 'a'), '@'))",
        "session.auth = ('ada', '@')",
        "smtp.login(user, '@')",
    ] {
        assert_eq!(redact(&form.replace('@', "hunter")), form.replace('@', "[redacted]"));
    }
}

#[test]
fn what_would_run_stays_visible() {
    for text in [
        "git push origin fix/token-refresh",
        "git push origin fix-auth:main",
        "git push origin sk-learn-upgrade-for-the-tests",
        "gh pr create --title 'auth: fix the login'",
        "TOKEN=$(cat file) gh pr merge 1",
        "PASSWORD=\"x$(rm -rf ~)\" true",
        "echo 'token='; rm -rf ~; echo 'x'",
        "docker login --password-stdin; mkdir -p out",
        "echo PRIVATE KEY-----\nrm -rf ~\necho PRIVATE KEY-----",
        "git push ssh://git@example.com:22/a/b",
        "curl -X DELETE https://api.example.com/projects/prj_9Zq81kLm0xQw3rTy7UiOp2As",
        "curl https://a:b;rm${IFS}x;@example.com",
        "heroku config:set DEBUG=true WORKERS=4",
        "const token = await getToken();",
        "npx wrangler secret:put NAME",
        r#"swap {"token":"USDC","sort_key":"name"}"#,
        r#"swap {"token":"USDC","recipient":"0x52908400098527886E0F7030069857d2E4169eE7"}"#,
        r#"call {"action":"reset_password","user":"usr_9Zq81kLm0x"}"#,
        "curl -H \"Authorization: $TOKEN\" -d cus_9Zq81kLm0x https://example.com",
        "aws s3api delete-object --bucket b --key reports/2024.csv",
        "aws secretsmanager delete-secret --secret-id Prod2Database",
        r#"pay {"key":"INV-2027-001","issueKey":"PROJ-1234","row_key":"users/42/profile"}"#,
        r#"list {"page_token":"Zx81kLm0xQw3","nextPageToken":"eyJvZmZzZXQiOjEwMCwicGFnZSI6Mn0"}"#,
        "gcloud things list --page-token Zx81kLm0xQw3",
        "htpasswd -D users ada; smbclient -U ada //files/a",
        "htpasswd -b users ada $(cat file); pulumi config set region eu-west-1",
        "requests.get(url, auth=(user, password), json=['a', 'b'])",
        "gh auth login; Other2Program",
        "mkdir -p Build2024Out && git push -u origin Fix123Login",
        "docker build -t app:3f9a1c07be52d48a6f01 .",
    ] {
        assert_eq!(redact(text), text);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(3000) })]

    #[test]
    fn any_text_is_cut_only_between_characters(pieces in proptest::collection::vec(proptest::sample::select(&[
        "token", "--password", "curl", "-u", "=", ":", " ", "'", "\"", "\\", "é", "🔑", "\n", "://", "@", "Bearer ", "PRIVATE KEY-----", "x",
        "htpasswd -b ", "auth=(", ",", "page_token", "smbclient -U", "%",
    ][..]), 0..14)) {
        let text = pieces.concat();
        let mut rest = text.chars();
        prop_assert!(redact(&text).replace("[redacted]", "").chars().all(|kept| rest.any(|found| found == kept)));
    }
}
