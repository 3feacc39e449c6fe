//! The source files that a server or worker such as `uvicorn`, `celery` or `next` loads.

use super::tree::Tree;
use crate::sources::name_of;

/// Each runner, and parts of the paths that it loads without being told to.
const RUNNERS: [(&str, &str); 8] = [
    ("uvicorn gunicorn hypercorn daphne granian waitress-serve uwsgi fastapi flask litestar sanic", ""),
    ("arq rq dramatiq taskiq huey_consumer streamlit chainlit nodemon pm2-runtime vite-node", ""),
    ("celery", "/tasks.py /tasks/ /celery.py"),
    ("next", "/app/ /pages/ /instrumentation. /middleware. /proxy."),
    ("nuxt nuxi nitro", "/server/"),
    ("remix-serve react-router-serve", "/app/"),
    ("astro", "/pages/"),
    ("nest", "/src/main."),
];
/// What a Django project loads by way of its settings.
const DJANGO: &str = "/urls.py /routing.py";
const SUBCOMMANDS: [&str; 6] = ["run", "dev", "start", "serve", "worker", "beat"];
const NAMES_THE_APP: [&str; 3] = ["-A", "--app", "--module"];

fn conventions(word: &str) -> Option<&'static str> {
    RUNNERS.iter().find(|(names, _)| names.split(' ').any(|name| name == name_of(word))).map(|runner| runner.1)
}

pub(super) fn is_runner(word: &str) -> bool {
    conventions(word).is_some()
}

/// The files from which a command's application starts. `from` holds the command, and `script` is the one that an
/// interpreter is handed.
pub(super) fn entries(tree: &Tree<'_>, words: &[String], from: &str, script: Option<u32>) -> Vec<u32> {
    let sources = tree.sources;
    let at = match words {
        [_, flag, ..] if flag == "-m" => 2,
        _ => usize::from(words.first().is_some_and(|first| matches!(name_of(first), "pnpm" | "yarn" | "bun"))),
    };
    let words = words.get(at..).unwrap_or_default();
    let runner = words.first().map(|word| name_of(word)).filter(|name| is_runner(name));
    let mut files = Vec::from_iter(script);
    if runner.is_some() {
        files.extend(words.windows(2).filter_map(|pair| named(tree, &pair[0], &pair[1], from)));
    }
    let is_django = files.iter().any(|&file| sources.holds(file, "DJANGO_SETTINGS_MODULE"));
    let parts = runner.and_then(conventions).filter(|it| !it.is_empty()).or(is_django.then_some(DJANGO));
    let found: Vec<u32> = match (parts, runner) {
        (Some(parts), _) => {
            let fits = |&file: &u32| {
                let path = &sources.file(file).path[sources.package_of(file).len()..];
                super::holds_any(&format!("/{path}"), parts)
                    && path.ends_with(".py") == (is_django || runner == Some("celery"))
            };
            sources.all().filter(fits).collect()
        }
        // `flask run` and `rq worker` name no module, so the files that import them stand for the application.
        (None, Some(runner)) if files.is_empty() => sources.mentioning(&format!("from {runner} import")).collect(),
        _ => Vec::new(),
    };
    // Among several packages, only the command's own is known to be the one that it starts.
    let own = files.first().map_or_else(|| sources.package_at(from), |&file| sources.package_of(file));
    let in_one = files.is_empty() && found.windows(2).all(|it| sources.package_of(it[0]) == sources.package_of(it[1]));
    files.extend(found.into_iter().filter(|&file| in_one || sources.package_of(file) == own));
    files
}

/// The file that a word such as `app.main:api`, `app.worker.Settings` or `src/main.ts` stands for.
fn named(tree: &Tree<'_>, before: &str, word: &str, from: &str) -> Option<u32> {
    let (before, word) = word.split_once('=').unwrap_or((before, word));
    let is_an_option = before.starts_with('-') && !NAMES_THE_APP.contains(&before);
    if !word.contains(['.', ':']) && !NAMES_THE_APP.contains(&before) && (is_an_option || SUBCOMMANDS.contains(&word)) {
        return None;
    }
    let written = word.split(':').next()?.trim_start_matches("./");
    let module = written.replace('.', "/");
    let modules = [Some(module.as_str()), module.rsplit_once('/').map(|(module, _)| module)];
    let paths = modules.into_iter().flatten().flat_map(|it| [format!("{it}.py"), format!("{it}/__init__.py")]);
    [written.to_owned(), super::kind::source_of(written)]
        .into_iter()
        .chain(paths)
        .find_map(|path| tree.sources.number(tree.find(&path, from).filter(|found| found.ends_with(&path))?))
}
