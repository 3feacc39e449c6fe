//! A settings file with its secrets replaced. Each is parsed, so that how it is laid out makes no difference.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use proxy::Origin;
use serde_json::Value;

use super::placeholders::{Caution, Placeholders, Shown};
use super::shape;
use super::syntax::{self, Assignment};

/// Tables whose entries become a program's variables or a request's headers.
const VARIABLE_TABLES: [&str; 5] = ["env", "environment", "set", "headers", "http_headers"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Toml,
    Profile,
    Dotenv,
    /// INI, and YAML with one setting on a line.
    Lines,
    /// The same in the workspace, where a run may have written it.
    ProjectLines,
}

impl Format {
    pub(super) fn of(file: &Path) -> Self {
        let name = file.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        match name.rsplit('.').next() {
            Some("json" | "jsonc" | "json5") => Self::Json,
            Some("toml") => Self::Toml,
            Some("env") => Self::Dotenv,
            _ => Self::Lines,
        }
    }

    /// For JSON and TOML.
    pub(super) fn write(self, tree: &Value) -> Option<String> {
        if self == Self::Toml { toml::to_string(tree).ok() } else { Some(tree.to_string()) }
    }
}

pub(super) fn parse(text: &str, format: Format) -> Option<Value> {
    let text = text.trim_start_matches('\u{feff}');
    match format {
        // The strict parser is much the faster, and `.claude.json` can be large.
        Format::Json => {
            serde_json::from_str(text).or_else(|_| jsonc_parser::parse_to_serde_value(text, &Default::default())).ok()
        }
        Format::Toml => toml::from_str(text).ok(),
        _ => Some(syntax::settings(text).into_iter().map(|one| (one.name, &text[one.value])).collect()),
    }
}

/// Null, if the file is missing or does not parse.
pub(crate) fn read_settings(file: &Path) -> Value {
    super::read_text(file).and_then(|text| parse(&text, Format::of(file))).unwrap_or_default()
}

pub(super) struct Scrubber<'a> {
    pub(super) placeholders: &'a mut Placeholders,
    pub(super) file: &'a Path,
}

impl Scrubber<'_> {
    /// Nothing, if it cannot be parsed.
    pub(super) fn scrub(&mut self, text: &str, format: Format) -> Option<String> {
        match format {
            Format::Profile => Some(self.assignments(text, syntax::profile(text), format)),
            Format::Dotenv | Format::Lines | Format::ProjectLines => {
                Some(self.assignments(text, syntax::settings(text), format))
            }
            Format::Json | Format::Toml if text.trim().is_empty() => Some(text.into()),
            // Written afresh even if no value changed, since a comment may hold a secret too.
            Format::Json | Format::Toml => {
                let mut tree = parse(text, format)?;
                self.tree(&mut tree, "", Caution::Keep);
                format.write(&tree)
            }
        }
    }

    fn title(&self, name: &str) -> String {
        format!("{name} in {}", self.file.display())
    }

    pub(super) fn tree(&mut self, tree: &mut Value, name: &str, caution: Caution) {
        match tree {
            Value::Object(entries) => {
                let caution = match caution {
                    _ if VARIABLE_TABLES.contains(&name) => Caution::KeepIfHarmless,
                    Caution::KeepIfHarmless => Caution::Keep,
                    inherited => inherited,
                };
                entries.iter_mut().for_each(|(name, value)| self.tree(value, name, caution));
            }
            Value::Array(items) => {
                let caution = if matches!(name, "args" | "command") { Caution::KeepUnlessRandom } else { caution };
                // In a command's arguments, a flag names the value that follows it.
                let mut flag = None;
                for item in items {
                    let next =
                        item.as_str().filter(|word| word.starts_with('-') && !word.contains('=')).map(str::to_owned);
                    if next.is_none() {
                        self.tree(item, flag.as_deref().unwrap_or(name), caution);
                    }
                    flag = next;
                }
            }
            Value::String(text) if !is_pointer(text) => {
                *text = match self.placeholders.show(&self.title(name), name, text, caution) {
                    Shown::Useless(_) if caution == Caution::KeepIfHarmless => String::new(),
                    shown => shown.text(),
                }
            }
            _ => {}
        }
    }

    fn assignments(&mut self, text: &str, found: Vec<Assignment<'_>>, format: Format) -> String {
        let local = local_passwords(text, &found);
        let (mut scrubbed, mut done, title) = (String::new(), 0, self.file.display().to_string());
        for assignment in found {
            let value = &text[assignment.value.clone()];
            // The name is left out of the text before it, where it would pass for the name of what follows.
            let name_at = (assignment.name.as_ptr() as usize - text.as_ptr() as usize).max(done);
            scrubbed += &self.placeholders.scrub_text(&title, &text[done..name_at]);
            scrubbed += &text[name_at..assignment.value.start];
            scrubbed += &if local.contains(&value) { value.into() } else { self.assigned(&assignment, value, format) };
            done = assignment.value.end;
        }
        scrubbed + &self.placeholders.scrub_text(&title, &text[done..])
    }

    fn assigned(
        &mut self,
        &Assignment { name, is_exported, is_computed, .. }: &Assignment<'_>,
        value: &str,
        format: Format,
    ) -> String {
        if let Some((origin, _)) = name.strip_suffix(":_authToken").and_then(|at| Origin::parse(&format!("https:{at}")))
        {
            let from_variable = value.strip_prefix("${").and_then(|name| std::env::var(name.strip_suffix('}')?).ok());
            // A run may have written the workspace's file, and must not choose where a variable goes.
            if format == Format::Lines || !is_computed {
                let title = self.title(&format!("the token for {}", origin.host));
                return self.placeholders.placeholder_for(
                    &title,
                    vec![origin],
                    from_variable.as_deref().unwrap_or(value),
                );
            }
        }
        let is_lookup = syntax::is_reference(value) || value.starts_with(['`', '(']);
        let is_only_a_name = matches!(format, Format::Lines | Format::ProjectLines) && is_pointer(value);
        if (is_computed && is_lookup) || is_only_a_name || self.placeholders.credentials.is_placeholder(value) {
            return if value.contains(' ') {
                self.placeholders.scrub_text(&self.title(name), value)
            } else {
                value.into()
            };
        }
        let caution = match format {
            Format::Profile if is_exported && !is_computed => Caution::KeepIfHarmless,
            Format::Profile | Format::Dotenv if !is_computed => Caution::KeepUnlessRandom,
            _ => Caution::Keep,
        };
        match self.placeholders.show(&self.title(name), name, value, caution) {
            Shown::Useless(_) if format == Format::Profile => String::new(),
            shown => shown.text(),
        }
    }

    /// git's configuration. CI runners leave their token there, in a header.
    pub(super) fn git_config(&mut self, text: &str, settings: &[(String, String)]) -> String {
        let (mut scrubbed, mut headers) = (text.to_owned(), Vec::new());
        for (key, header) in settings {
            let address = key.strip_prefix("http.").and_then(|key| key.strip_suffix(".extraheader"));
            let Some((origin, _)) = address.and_then(Origin::parse) else { continue };
            let [name, scheme, token] = header.split_whitespace().collect::<Vec<_>>()[..] else { continue };
            if !name.eq_ignore_ascii_case("authorization:") || !text.contains(header) {
                continue;
            }
            let title = self.title(&format!("the token for {}", origin.host));
            let mut placeholder_for =
                |secret: &str| self.placeholders.placeholder_for(&title, vec![origin.clone()], secret);
            let decoded = BASE64_STANDARD.decode(token).ok().and_then(|account| String::from_utf8(account).ok());
            let account = decoded.as_deref().and_then(|account| account.split_once(':'));
            let shown = match account.filter(|_| scheme.eq_ignore_ascii_case("basic")) {
                Some((user, "")) => BASE64_STANDARD.encode(placeholder_for(user) + ":"),
                Some((user, password)) => BASE64_STANDARD.encode(format!("{user}:{}", placeholder_for(password))),
                None => placeholder_for(token),
            };
            // Marked for now, or it would be taken for a secret again.
            let mark = format!("\0{}\0", headers.len());
            scrubbed = scrubbed.replace(header, &mark);
            headers.push((mark, header.replace(token, &shown)));
        }
        let scrubbed = self.assignments(&scrubbed, syntax::settings(&scrubbed), Format::Lines);
        headers.iter().fold(scrubbed, |text, (mark, header)| text.replace(mark, header))
    }
}

/// A value that says where a secret is kept, such as `${TOKEN}` or `OPENAI_API_KEY`.
fn is_pointer(value: &str) -> bool {
    let names_variable = value.contains('_') && value.bytes().all(|byte| byte.is_ascii_uppercase() || byte == b'_');
    names_variable || syntax::is_reference(value.strip_prefix("Bearer ").unwrap_or(value))
}

/// The passwords of servers on this machine, which a run needs and nobody else can use.
fn local_passwords<'a>(text: &'a str, found: &[Assignment<'_>]) -> Vec<&'a str> {
    let value = |one: &Assignment<'_>| &text[one.value.clone()];
    let is_local = |server: &str| {
        let mut hosts = found.iter().filter(|one| one.name.strip_suffix("HOST") == Some(server)).peekable();
        hosts.peek().is_some() && hosts.all(|host| effects::http::is_local(value(host)))
    };
    let beside_host = found.iter().filter(|one| {
        let server = one.name.strip_suffix("PASSWORD").or(one.name.strip_suffix("PASS"));
        server.is_some_and(|server| !server.is_empty() && is_local(server))
    });
    let in_address = shape::addresses(text).into_iter().filter(shape::is_local);
    in_address.filter_map(|address| Some(&text[address.password?])).chain(beside_host.map(value)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scrubbed(format: Format, text: &str) -> String {
        Scrubber { placeholders: &mut Placeholders::default(), file: Path::new("file") }.scrub(text, format).unwrap()
    }

    #[test]
    fn no_secret_survives_in_any_layout() {
        let github = format!("ghp_hunter2{}", "a1".repeat(15));
        for (format, text) in [
            (Format::Profile, format!("export GITHUB_TOKEN={github}\r\n# was {github}\nalias g='T={github} gh'")),
            (
                Format::Profile,
                "export A=1 ACME_SECRET='p$hunter2' # work\nset -gx ACME hunter2\n#export B_PW=hunter2".into(),
            ),
            (
                Format::Profile,
                "export ACME_TOKEN=\"${ACME_TOKEN:-hunter2}\" URL=postgres://me:hunter2@db.example/a".into(),
            ),
            (
                Format::Json,
                r#"{"a":{"env":{"X":"hunter2"},"args":["--token","hunter2","--password=hunter2"]}} // hunter2"#.into(),
            ),
            (
                Format::Json,
                r#"{"headers":{"X-Acme":"Bearer hunter2"},"url":"https://a.example/mcp?apiKey=hunter2"}"#.into(),
            ),
            (Format::Toml, "[mcp_servers.a]\nenv = { X = 'hunter2' }\nbearer_token = '''\nhunter2'''".into()),
            (
                Format::Lines,
                "//npm.example/:_authToken=hunter2\nindex-url = https://me:hunter2@pypi.example/simple".into(),
            ),
            (Format::Lines, "npmAuthToken: \"hunter2\"\n[url \"https://me:hunter2@git.example/\"]".into()),
            (Format::Dotenv, "ALERT_WEBHOOK_URL=https://chat.example/hooks/hunter2".into()),
            (Format::Dotenv, "PRIVATE_KEY=\"-----BEGIN\nhunter2\n-----END\"\nX=9Zq81kLm0xQw3hunter2Ty7UiOp2As".into()),
        ] {
            let scrubbed = scrubbed(format, &text);
            assert!(!scrubbed.contains("hunter2"), "{scrubbed}");
        }
    }

    #[test]
    fn ordinary_settings_are_left_alone() {
        for (format, text) in [
            (
                Format::Profile,
                "export PATH=$HOME/bin:$PATH\nexport API_TOKEN=\"$(pass show x)\"\nexport DEPLOY_KEY=~/.ssh/a\n",
            ),
            (
                Format::Dotenv,
                "URL=postgres://app:pw1@localhost/app\nPOSTGRES_PASSWORD=pw1\nDB_HOST=127.0.0.1\nDB_PASS=pw2\n",
            ),
            (
                Format::Dotenv,
                "MAX_OUTPUT_TOKEN=100000000\nAPP_NAME=\"My App\"\nAUTH_URL=https://id.example.com/oauth\n",
            ),
            (Format::Toml, "env_key = \"OPENAI_API_KEY\"\nmodel = \"gpt-5\"\n"),
        ] {
            assert_eq!(scrubbed(format, text), text);
        }
    }
}
