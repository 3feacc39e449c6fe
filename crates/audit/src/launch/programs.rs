//! Joins a command such as `node dist/job.js` to the executors that were found in source code.

use program::{Kind, Language, Node};

use super::hop;
use super::shell::Step;
use super::tree::Tree;
use crate::model::{Model, Support};
use crate::sources::Sources;
use crate::words;

pub(super) const INTERPRETERS: [&str; 7] = ["node", "tsx", "ts-node", "bun", "deno", "python", "python3"];
const BUILD_FOLDERS: [&str; 3] = ["dist/", "build/", "out/"];

/// The source file that a command starts.
pub(super) fn entry(tree: &Tree<'_>, step: &Step) -> Option<u32> {
    let is_interpreter = INTERPRETERS.contains(&step.program());
    let operands =
        if is_interpreter { &step.words[1..] } else { step.words.get(..1).filter(|it| it[0].contains('.'))? };
    let is_module = operands.first().is_some_and(|flag| flag == "-m");
    let written = operands.iter().find(|word| !word.starts_with('-') && !matches!(word.as_str(), "run" | "watch"))?;
    let candidates = if is_module {
        let path = written.replace('.', "/");
        vec![format!("{path}.py"), format!("{path}/__main__.py")]
    } else {
        vec![written.clone(), source_of(written)]
    };
    candidates.iter().find_map(|path| tree.sources.number(tree.find(path, &step.file)?))
}

/// The TypeScript that a built file comes from.
pub(super) fn source_of(built: &str) -> String {
    let source = BUILD_FOLDERS.iter().fold(built.to_owned(), |path, folder| path.replace(folder, "src/"));
    source.replace(".js", ".ts").replace(".mjs", ".mts")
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
