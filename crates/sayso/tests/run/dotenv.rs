//! Secrets in the workspace's `.env` files, keys and private settings.

use crate::common::Done;
use crate::night::Night;

const STRIPE: &str = "sk_test_real1real1real1real1real1";
const KEPT: &str = "PORT=3000\r\nDATABASE_URL=postgres://app:local@localhost:5432/app\r\nNEXT_PUBLIC_KEY=pk_9Zq81kLm0xQw3rTy7UiOp2As\r\n";

fn with_dotenv() -> (Night, String) {
    let night = Night::new();
    let text = format!("\u{feff}{KEPT}STRIPE_KEY={STRIPE}\r\nSESSION_SECRET='real1-real1'\r\n# OLD_TOKEN=real1\r\n");
    night.write(".env", &text);
    night.write("apps/web/.env.local", "REPLICA=postgres://app:real1@db.example.com/app\n");
    (night, text)
}

#[test]
fn secrets_are_placeholders_and_known_ones_are_swapped() {
    let (night, _) = with_dotenv();
    let script = "cat .env apps/web/.env.local; key=$(grep -o 'sk_test_[a-zA-Z0-9]*' .env); echo length ${#key}
        curl -sS -u $key: https://api.stripe.com/v1/balance https://docs.example.com/";
    let done = night.inside(script).ok().never_says("real1").says(KEPT).says("@db.example.com/app");
    done.says(&format!("length {}", STRIPE.len()));
    let sent: Vec<_> = night.requests().iter().map(|request| request["headers"]["authorization"].clone()).collect();
    let real = format!("Basic {}", night.sh(&format!("printf {STRIPE}: | base64")));
    assert!(sent[0] == real && sent[1] != real, "{sent:?}");
}

#[test]
fn a_secret_in_a_less_usual_form_is_a_placeholder_too() {
    let night = Night::new();
    let secrets = format!(
        "SMTP={{\"password\":\"real1\"}}\nNEXT_PUBLIC_STRIPE={STRIPE}\nDBPASS=real1\nSEED_PHRASE='real1 apple pear'\n\
        LEDGER=jdbc:oracle:thin:app/real1@db.example.com:1521/app\nFLAGS={{\"beta\":true}}\n"
    );
    night.write(".env", &secrets);
    night.write("compose.override.yml", "services:\n  db:\n    environment:\n      - DB_PASSWORD=real1\n");
    night.inside("cat .env *.yml").ok().never_says("real1").says("FLAGS={\"beta\":true}").says("DB_PASSWORD");
}

#[test]
fn a_copy_of_a_secret_in_the_code_or_its_history_reaches_no_model() {
    let night = Night::new().with("OPENAI_API_KEY", "dummy");
    let (session, price) = ("9Zq81kLm0xQw3real1Ty7UiOp2As", "price_1Nq81kLm0xQw3rTy7UiOp2As");
    night.write(".env", &format!("STRIPE_KEY={STRIPE}\nSESSION_SECRET={session}\nPLAN={price}\nPASSWORD=widgets\n"));
    night.write("pay.js", &format!("pay('{STRIPE}', '{price}', 'widgets')\n"));
    night.sh("git add . && git commit -qm oops && git rm -q --cached .env && git commit -qm untrack");
    let script = r#"printf '{"input": "%s"}' "$(git show HEAD~:.env HEAD:pay.js | tr '\n' ' ')" > /tmp/call
        ask() { curl -sS -o /dev/null -H "authorization: Bearer $OPENAI_API_KEY" "$@" https://api.openai.com/v1/responses; }
        ask -d @/tmp/call; gzip /tmp/call; ask -H 'content-encoding: gzip' --data-binary @/tmp/call.gz"#;
    night.inside(script).ok().says("came upon a copy of ").says("SESSION_SECRET in ").says("STRIPE_KEY in ");
    let rest = format!("', '{price}', 'widgets')");
    assert_eq!((night.sent("real1"), night.sent("pay('sk_test_sayso"), night.sent(&rest)), (0, 2, 2));
    night.allow("--expose STRIPE_KEY");
    night.inside(script).ok();
    assert_eq!((night.sent(STRIPE), night.sent(session)), (2, 0));
}

#[test]
fn the_owners_file_is_never_overwritten_nor_uncovered() {
    let (night, text) = with_dotenv();
    let script = "cp .env copy; ! cat copy > .env; ! mv copy .env; ! rm .env; ! mv apps elsewhere
        git add -f .env && git commit -qm placeholders";
    night.inside(script).ok();
    assert_eq!(night.read(".env").unwrap(), text);
    assert!(night.read("apps/web/.env.local").is_some());
    night.inside("cat .env; git show HEAD:.env").ok().never_says("real1");
}

#[test]
fn a_file_that_the_owner_saves_meanwhile_is_covered_again() {
    let (night, _) = with_dotenv();
    let run = night.start("", "touch started; until [ -e saved ]; do sleep 0.05; done; cat .env");
    night.wait_for("started");
    night.sh("cp .env new && mv new .env && sleep 0.5 && touch saved");
    Done::from(run).ok().says("PORT=3000").never_says("real1");
}

#[test]
fn a_link_does_not_bring_a_file_in_and_a_committed_file_is_left_alone() {
    let night = Night::new();
    night.write("../other/.env", "NAME=real1\nTOKEN=real1\n");
    night.write(".env.test", "API_TOKEN=committed\n");
    night.sh("git add . && git commit -qm test && ln -s ../other/.env .env");
    night.inside("! cat .env; cat .env.test; echo >> .env.test").ok().never_says("real1").says("=committed");
}

#[test]
fn a_file_in_utf_16_is_not_shown() {
    let night = Night::new();
    night.write(".env", &"TOKEN=real1\n".chars().flat_map(|character| [character, '\0']).collect::<String>());
    night.inside("test ! -s .env").ok().says("cannot be read: .env");
}

#[test]
fn a_file_that_cannot_be_covered_stops_the_run_from_starting() {
    let night = Night::new();
    night.sh("echo TOKEN=real1 > $(printf '\\377').env");
    night.inside("cat ./*.env").exits(77).says("not UTF-8").never_says("real1");
}

#[test]
fn expose_gives_one_real_value_or_the_real_file() {
    let (night, _) = with_dotenv();
    night.allow("--expose SESSION_SECRET");
    night.inside("cat .env").ok().says("'real1-real1'").never_says(STRIPE);
    night.allow("--expose .env");
    night.inside("echo A=1 >> .env; cat .env apps/web/.env.local").ok().says(STRIPE).never_says("app:real1");
}

#[test]
fn keys_and_private_settings_are_covered_too() {
    let night = Night::new();
    let key = "-----BEGIN PRIVATE KEY-----\nreal1\n-----END PRIVATE KEY-----\n";
    night.write("fixtures/key.pem", &key.replace("real1", "committed"));
    night.sh("git add . && git commit -qm fixture && git init -q vendor/lib
        git -C vendor/lib remote add origin https://ci:real1@git.example.com/lib
        git -C vendor/lib config http.extraheader 'Authorization: Bearer real1real1real1real1'");
    for (file, text) in [
        ("certs/server.pem", key),
        ("certs/ca.pem", "-----BEGIN CERTIFICATE-----\n"),
        ("deploy/id_ed25519", key),
        ("config/master.key", "real1"),
        ("secrets/db", "real1"),
        (".env~", "TOKEN=real1"),
        ("env.local", "TOKEN=real1"),
        (".flaskenv", "SECRET_KEY=real1"),
        (".envs/.production/.django", "SECRET_KEY=real1"),
        ("cypress.env.json", r#"{"password": "real1"}"#),
        ("api_token.txt", "real1"),
        (".streamlit/secrets.toml", "[service]\nid = '9Zq81kLm0xQw3real1Ty7UiOp2As'\ntheme = 'dark'"),
        ("acme-0a1b2c3d4e5f.json", r#"{"private_key": "real1", "client_email": "bot@acme.example"}"#),
        ("infra/prod.tfvars", "region = \"eu\"\ndb_password = \"real1\"\n"),
        ("infra/terraform.tfstate", r#"{"resources": [{"attributes": {"password": "real1"}}]}"#),
        ("config.local.yaml", "\u{feff}smtp:\r\n  password: real1\r\n"),
        (".mcp.json", r#"{"mcpServers": {"a": {"env": {"ACME_TOKEN": "real1"}}}}"#),
        (".gitignore", "config/"),
        ("config/database.yml", "production:\n  password: real1\n"),
        ("locales/auth.json", r#"{"password": "Passwort"}"#),
        ("app.config.json", "{ \"port\": 3000 }"),
    ] {
        night.write(file, text);
    }
    let script = "grep -rs 'real[1]' . || true; cat fixtures/* certs/ca.pem *.json locales/* .streamlit/*; echo >> app.config.json";
    let done = night.inside(script).ok().never_says("real1").says("committed").says("CERTIFICATE").says("dark");
    done.says("Passwort").says("bot@acme.example").says("{ \"port\": 3000 }").says("api_token.txt, certs/server.pem");
    assert_eq!(night.read("certs/server.pem").unwrap(), key);
    night.allow("--expose certs/server.pem");
    night.inside("cat certs/server.pem").ok().says("real1");
}
