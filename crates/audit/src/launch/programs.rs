//! Joins a command such as `node dist/job.js` to the executors that were found in source code.

use program::{Kind, Language, Node};

use super::kind::{INTERPRETERS, source_of};
use super::shell::{self, Step};
use super::tree::Tree;
use super::{holds_any, hop};
use crate::model::{Hop, Model, Support};
use crate::sources::{Sources, name_of};
use crate::words;

/// Options of wrappers and runners whose value is not the command.
const TAKE_A_VALUE: [&str; 9] =
    ["--with", "--from", "--python", "--package", "--project", "--directory", "--env-file", "--import", "--require"];
/// How many of the project's own programs may start one another on the way to an agent.
const MAX_RELAYS: usize = 4;
const STARTS_PROCESSES: &str = "subprocess os.system os.exec runpy child_process execa Bun.spawn";
/// A loop around a program with one of these only restarts it.
const WAITS_FOR_PEOPLE: &str = "input( readline .listen( serve( uvicorn app.run( run_polling .login( .launch( discord \
    telegram slack_bolt @slack/bolt";

/// The words from the program or script on that an interpreter, a package runner or a wrapper is handed.
pub(super) fn command(mut words: &[String]) -> &[String] {
    while let [first, rest @ ..] = words {
        let has = |wanted: &str| rest.iter().take(3).any(|word| wanted.split(' ').any(|it| it == word));
        let hands_over = match name_of(first) {
            "npm" | "pnpm" | "yarn" => has("exec dlx"),
            "uv" | "poetry" | "pipx" | "pipenv" | "pdm" => has("run"),
            "make" | "just" | "sayso" => false,
            "bun" | "deno" if has("install add test build") => false,
            program if is_interpreter(program) => !has("-c -e -"),
            program => shell::starts_another(program),
        };
        let is_own_operand = |at: usize| {
            rest[at].starts_with(|c: char| c == '-' || c.is_ascii_digit())
                || rest[at].contains('=')
                || matches!(rest[at].as_str(), "run" | "watch" | "exec" | "dlx" | "x" | "tool")
                || TAKE_A_VALUE.contains(&words[at].as_str())
        };
        match (0..rest.len()).find(|&at| !is_own_operand(at)).filter(|_| hands_over) {
            Some(at) => words = &rest[at..],
            None => break,
        }
    }
    words
}

fn is_interpreter(program: &str) -> bool {
    INTERPRETERS.contains(&program) || program.starts_with("python3.")
}

/// The source file that a command starts.
pub(super) fn entry(tree: &Tree<'_>, step: &Step) -> Option<u32> {
    let command = command(&step.words);
    let (written, before) = (command.first()?, &step.words[..step.words.len() - command.len()]);
    let as_module =
        |name: &str| [".py", "/__main__.py", "/__init__.py"].map(|end| name.replace('.', "/") + end).to_vec();
    let candidates = if before.last().is_some_and(|flag| flag == "-m") {
        as_module(written)
    } else if written.contains(['.', '/']) || is_interpreter(step.program()) {
        vec![written.clone(), source_of(written)]
    } else if catalog::program(written).is_none() {
        let target = installed_as(tree, written)?;
        target.split_once(':').map_or_else(|| vec![source_of(&target), target.clone()], |(module, _)| as_module(module))
    } else {
        return None;
    };
    // A package's own files are found by their folder too.
    let is_meant = |path: &String, found: &str| !name_of(path).starts_with("__") || found.ends_with(path.as_str());
    candidates.iter().find_map(|path| tree.sources.number(tree.find(path, &step.file).filter(|it| is_meant(path, it))?))
}

/// What a manifest installs under a command's name: a file, or Python's `module:function`.
fn installed_as(tree: &Tree<'_>, name: &str) -> Option<String> {
    let manifests = tree.named("pyproject.toml").iter().chain(tree.named("package.json"));
    let mut mentioning = manifests.filter(|path| tree.sources.text(path).is_ok_and(|text| text.contains(name)));
    mentioning.find_map(|path| {
        let manifest = tree.document(path)?;
        let mut commands =
            ["project.scripts", "tool.poetry.scripts", "bin"].into_iter().flat_map(|key| manifest.items(key));
        let is_it = |key: &str| key == name || (key == "bin" && manifest.text_at("name") == name);
        commands.find(|it| is_it(&it.key)).map(|it| it.text.to_string())
    })
}

/// The files and those that they import, up to some depth.
pub(super) fn imported(sources: &Sources, mut files: Vec<u32>, depth: usize) -> Vec<u32> {
    let mut done = 0;
    for _ in 0..depth {
        let newest = std::mem::replace(&mut done, files.len())..files.len();
        for from in newest.map(|index| files[index]).collect::<Vec<_>>() {
            let imports = sources.module(from).into_iter().flat_map(|module| module.root().all(Kind::Import));
            for file in imports.flat_map(|import| modules(sources, import)).filter_map(|it| sources.resolve(from, &it))
            {
                files.extend((!files.contains(&file)).then_some(file));
            }
        }
    }
    files
}

/// What an import may load. Python's `import a.b` and `from a import b` both load `a` and `a.b`.
fn modules(sources: &Sources, import: Node<'_>) -> Vec<String> {
    let (file, package) = (sources.file(import.file()), import.name());
    let mut modules = vec![package.to_owned()];
    if file.language == Language::Python {
        let written = file.text.get(import.range().start..).unwrap_or_default();
        modules.extend(written.split([' ', ',', ';', '\r', '\n']).next().map(String::from));
        let dot = if package.ends_with('.') { "" } else { "." };
        let names = import.under(Kind::Assign).into_iter().flat_map(|statement| statement.all(Kind::Pick));
        modules.extend(names.map(|name| format!("{package}{dot}{}", name.name())));
    }
    modules
}

/// The executors among the first `count` that stand in these files, or are called from them.
pub(super) fn executors(sources: &Sources, files: &[u32], model: &Model, count: usize) -> Vec<usize> {
    let is_among = |path: &str| sources.number(path).is_some_and(|number| files.contains(&number));
    let reached = |&number: &usize| {
        let executor = &model.executors[number];
        executor.path.iter().chain([&executor.at]).any(|hop| is_among(&hop.place.file))
    };
    (0..count).filter(reached).collect()
}

/// The executors among the first `count` to which a file's top level leads, each with the programs in between.
pub(super) fn led_to(tree: &Tree<'_>, entry: u32, model: &Model, count: usize) -> Vec<(usize, Vec<Hop>)> {
    let (mut programs, mut found) = (vec![(entry, Vec::new())], Vec::<(usize, Vec<Hop>)>::new());
    for at in 0.. {
        let Some((program, path)) = programs.get(at).cloned() else { break };
        let files = imported(tree.sources, vec![program], 1);
        for number in executors(tree.sources, &files, model, count) {
            if found.iter().all(|known| known.0 != number) {
                found.push((number, path.clone()));
            }
        }
        for (next, by) in files.iter().filter(|_| path.len() < MAX_RELAYS).flat_map(|&file| started_by(tree, file)) {
            if programs.iter().all(|known| known.0 != next) {
                programs.push((next, [path.as_slice(), &[by]].concat()));
            }
        }
    }
    found
}

/// The project's own programs that a file which starts processes names in its strings.
fn started_by(tree: &Tree<'_>, number: u32) -> Vec<(u32, Hop)> {
    let file = tree.sources.file(number);
    if !holds_any(&file.text, STARTS_PROCESSES) {
        return Vec::new();
    }
    let lines = file
        .text
        .lines()
        .zip(1..)
        .filter(|(line, _)| !holds_any(line, "import require(") && !line.trim_start().starts_with(['#', '/']));
    let words = lines.flat_map(|(line, at)| {
        line.split(['"', '\'', '`']).skip(1).step_by(2).flat_map(str::split_whitespace).map(move |word| (word, at))
    });
    let started = |(word, line): (&str, u32)| {
        let path = tree.find(word, &file.path).filter(|_| word.contains('.'))?;
        Some((tree.sources.number(path)?, hop(&file.path, line, format!("starts {path}"))))
    };
    words.filter_map(started).collect()
}

/// Whether a program stays up to answer people, where a step would do its work and end.
pub(super) fn waits_for_people(sources: &Sources, entry: u32) -> bool {
    holds_any(&sources.file(entry).text, WAITS_FOR_PEOPLE)
}

/// A call in the entry file itself that tells the owner.
pub(super) fn notice(sources: &Sources, entry: u32) -> Support {
    let mut calls = sources.module(entry).into_iter().flat_map(|module| module.root().all(Kind::Call));
    calls.rfind(|call| words::NOTIFIES.within(call.verb())).map_or(Support::Missing, |call| {
        let at = hop(&sources.file(entry).path, call.line(), "tells the owner");
        if words::WAY_BACK.within(call.verb()) || call.walk().any(|node| words::WAY_BACK.within(node.name())) {
            Support::Present(at)
        } else {
            Support::Weak(at)
        }
    })
}
