//! HTTP clients: each one's arguments become a request, which is classified like any other.

use consent::Capability;
use serde_json::{Map, Value};

use super::Command;
use crate::languages::sql;
use crate::paths::Change;
use crate::request::{Fields, Request};
use crate::shell::Walk;
use crate::text::{PLAIN, UNKNOWN, fits, has_hole, last_part, unknown};
use crate::url::{Url, is_local};

const METHODS: &str = "GET|HEAD|OPTIONS|POST|PUT|PATCH|DELETE|PURGE";

impl Walk<'_> {
    /// What the response would print.
    pub(super) fn request(&mut self, method: &str, url: &str, body: Option<&str>) -> String {
        let request = Request { method, url, body: body.map(str::as_bytes) };
        if !self.spend(8192 + 128 * url.len() + 4 * body.map_or(0, str::len)) {
            return unknown();
        }
        self.local_database(&request);
        match self.found.request(&request) {
            Some(target) => self.secret(target, crate::shell::Secret::Whole),
            None => unknown(),
        }
    }

    /// A request to this machine has no effect, unless a database takes it.
    fn local_database(&mut self, request: &Request<'_>) {
        let (url, facts) = (Url::parse(request.url), catalog::list("local-databases"));
        let ends_in = |key| url.path.last().is_some_and(|last| fits(facts.setting(key), last));
        if !is_local(&url.host) {
            return;
        }
        let mut capabilities = Vec::new();
        if fits(facts.setting("statement-ports"), &url.port) || ends_in("statement-paths") {
            let mut texts = texts_under(&Fields::of(&url.query, request.body).json, facts.setting("statement-fields"));
            texts.extend(
                request
                    .body
                    .map(|body| String::from_utf8_lossy(body).into_owned())
                    .filter(|body| !body.starts_with('{')),
            );
            if texts.iter().any(|text| *text == unknown()) {
                self.found.opaque("statements that the text does not show");
            }
            capabilities.extend(texts.iter().flat_map(|text| sql::effects(text, sql::Dialect::Standard)));
        } else if fits(facts.setting("document-ports"), &url.port)
            && (fits("DELETE", request.method) || ends_in("deleting-paths"))
        {
            capabilities.push(Capability::DbDestroy);
        } else {
            let texts = texts_under(&Fields::of(&url.query, request.body).json, facts.setting("sql-fields"));
            capabilities.extend(texts.iter().flat_map(|text| sql::effects(text, sql::Dialect::Standard)));
        }
        capabilities.retain(|capability| *capability != Capability::Opaque);
        capabilities.into_iter().for_each(|capability| self.database_at(Some(request.url), capability));
    }

    /// A file that goes into a request. `-` is the command's input.
    fn upload(&mut self, file: &str, call: &Command<'_>) -> String {
        let contents = if file == "-" { call.input.map_or_else(unknown, str::to_owned) } else { self.contents(file) };
        if file != "-" {
            self.reveal(&contents, |kind| kind != crate::shell::Secret::Variable);
        }
        self.with_file_texts(&contents)
    }

    fn download(&mut self, file: &str, response: &str) {
        self.change(file, Change::Overwrite);
        self.store(self.resolve(file), response, false);
    }

    pub(super) fn curl(&mut self, call: &Command<'_>) -> String {
        let mut output = String::new();
        for words in call.args.raw.split(|word| word == "--next" || word == "-:") {
            let args = super::Args::new(words, Some(call.program));
            let mut data = Vec::new();
            for value in args.values("-d --data --data-ascii --data-binary --data-urlencode --json") {
                data.push(value.strip_prefix('@').map_or_else(|| value.to_owned(), |file| self.upload(file, call)));
            }
            data.extend(args.values("--data-raw --form-string").into_iter().map(str::to_owned));
            for field in args.values("-F --form") {
                if let Some((_, file)) = field.split_once("=@").or(field.split_once("=<")) {
                    self.upload(file.split(';').next().unwrap_or(file), call);
                }
                data.push(field.to_owned());
            }
            let uploads: Vec<String> =
                args.values("-T --upload-file").into_iter().map(|file| self.upload(file, call)).collect();
            let in_query = args.has("-G --get");
            let implied = if !uploads.is_empty() {
                "PUT"
            } else if data.is_empty() || in_query {
                "GET"
            } else {
                "POST"
            };
            let (method, body) = (args.value("-X --request").unwrap_or(implied), [data, uploads].concat().join("&"));
            let is_address = |word: &&str| word.contains(['.', ':']) || word.starts_with("localhost") || has_hole(word);
            let urls = args.operands(0).into_iter().filter(is_address).chain(args.values("--url"));
            let folder = args.value("--output-dir").map(|folder| format!("{folder}/")).unwrap_or_default();
            let mut files = args.values("-o --output").into_iter();
            for url in urls.filter(|_| !args.has("--unix-socket")) {
                let response = match url.strip_prefix("file://") {
                    Some(path) => self.contents(path),
                    None if in_query => self.request(method, &format!("{url}?{body}"), None),
                    None => self.request(method, url, Some(body.as_str()).filter(|body| !body.is_empty())),
                };
                let named = args.has("-O --remote-name --remote-name-all").then(|| file_name(url));
                match files.next().map(str::to_owned).or(named).filter(|file| file != "-") {
                    Some(file) => self.download(&format!("{folder}{file}"), &response),
                    None => output += &response,
                }
            }
            if args.has("-v --verbose --trace --trace-ascii") {
                output += &self.derived(&args.values("-H --header --oauth2-bearer -u --user").concat(), |_| true);
            }
            if args.has("-K --config") {
                self.found.opaque("a request that is described in a file");
            }
            args.values("-c --cookie-jar -D --dump-header")
                .into_iter()
                .filter(|file| *file != "-")
                .for_each(|file| self.change(file, Change::Edit));
        }
        output
    }

    pub(super) fn wget(&mut self, call: &Command<'_>) -> String {
        let args = &call.args;
        let body = args.value("--post-data --body-data").map(str::to_owned);
        let body = body.or_else(|| Some(self.upload(args.value("--post-file --body-file")?, call)));
        let method = args.value("--method").unwrap_or(if body.is_some() { "POST" } else { "GET" });
        let sent = args.values("--header --password").concat();
        let mut output = if args.has("-d --debug") { self.derived(&sent, |_| true) } else { String::new() };
        for url in call.operands() {
            let response = self.request(method, url, body.as_deref());
            let usual = format!("{}/{}", args.value("-P --directory-prefix").unwrap_or("."), file_name(url));
            match args.value("-O --output-document").unwrap_or(&usual) {
                "-" => output += &response,
                _ if args.has("--spider") => {}
                file => self.download(file, &response),
            }
        }
        output
    }

    pub(super) fn httpie(&mut self, call: &Command<'_>) -> String {
        let mut operands = call.operands().into_iter().peekable();
        let method = operands.next_if(|first| fits(METHODS, first));
        let Some(url) = operands.next() else { return unknown() };
        let mut fields = Map::new();
        for item in operands {
            let Some(at) = item.find([':', '=', '@']) else { continue };
            let (name, rest) = item.split_at(at);
            let value = match rest.strip_prefix(":=").or(rest.strip_prefix('=')).unwrap_or(rest) {
                _ if rest.starts_with("==") || rest.starts_with(':') && !rest.starts_with(":=") => continue,
                value if let Some(file) = value.strip_prefix('@') => self.upload(file, call),
                value => value.to_owned(),
            };
            fields.insert(name.to_owned(), value.into());
        }
        let piped = call.input.filter(|_| !call.args.has("-I --ignore-stdin")).map(|input| self.with_file_texts(input));
        let body = (!fields.is_empty()).then(|| Value::Object(fields).to_string());
        let body = body.or(call.args.value("--raw").map(str::to_owned)).or(piped);
        let url =
            if url.starts_with(':') && !url.starts_with("://") { format!("localhost{url}") } else { url.to_owned() };
        let response =
            self.request(method.unwrap_or(if body.is_some() { "POST" } else { "GET" }), &url, body.as_deref());
        let sent =
            if call.args.has("-v --verbose") { self.derived(&call.args.raw.concat(), |_| true) } else { String::new() };
        match call.args.value("-o --output") {
            Some(file) => self.download(file, &response),
            None => return sent + &response,
        }
        sent
    }

    /// `gh api` and `glab api`.
    pub(super) fn api(&mut self, call: &Command<'_>) -> String {
        let args = &call.args;
        let Some(path) = args.sure_operands(call.taken).first().or(call.operands().first()).copied() else {
            return unknown();
        };
        let mut fields = Map::new();
        for (name, value) in
            args.values("-f -F --field --raw-field").into_iter().filter_map(|field| field.split_once('='))
        {
            let value = value.strip_prefix('@').map_or_else(|| value.to_owned(), |file| self.upload(file, call));
            fields.insert(name.split('[').next().unwrap_or(name).to_owned(), value.into());
        }
        if path == "graphql" {
            fields.insert("variables".into(), Value::Object(fields.clone()));
        }
        let body = args.value("--input").map(|file| self.upload(file, call));
        let body = body.or((!fields.is_empty()).then(|| Value::Object(fields).to_string()));
        let method = args.value("-X --method").unwrap_or(if body.is_some() { "POST" } else { "GET" });
        let mut path = path.trim_start_matches('/').to_owned();
        if path.contains("{owner}") || path.contains(":owner") {
            let repo = self.gh_repo(None).filter(|repo| repo.matches('/').count() == 1);
            let repo = repo.unwrap_or_else(|| format!("{UNKNOWN}/{UNKNOWN}"));
            path = path.replace("{owner}/{repo}", &repo).replace(":owner/:repo", &repo);
        }
        let host = args.value("--hostname").filter(|host| *host != "github.com" && call.program.name() == "gh");
        let base = host.map_or(call.program.setting("api").to_owned(), |host| format!("https://{host}/api/v3"));
        let url = if path.contains("://") { path } else { format!("{base}/{}", path.replace("{branch}", &unknown())) };
        self.request(method, &url, body.as_deref())
    }
}

/// The texts under any key that fits `names`, however deep.
fn texts_under(json: &Value, names: &str) -> Vec<String> {
    let under = |(key, value): (&String, &Value)| match value {
        Value::String(text) if fits(names, key) => vec![text.clone()],
        other => texts_under(other, names),
    };
    match json {
        Value::Object(fields) => fields.iter().flat_map(under).collect(),
        Value::Array(items) => items.iter().flat_map(|item| texts_under(item, names)).collect(),
        _ => Vec::new(),
    }
}

fn file_name(url: &str) -> String {
    let name = last_part(url.split('?').next().unwrap_or(url));
    if has_hole(name) { PLAIN.to_string() } else { name.to_owned() }
}
