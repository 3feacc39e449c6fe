//! Agent hosts that the code starts as a process.

use program::{Kind, Node};

use super::Found;
use crate::agents::Reader;
use crate::agents::gates::Judged;
use crate::agents::syntax::{around, routine};
use crate::agents::tools::Toolbox;
use crate::launch;
use crate::link::{Env, Value};
use crate::sources::Anchors;
use crate::words;

/// The hosts' programs. Each file that starts one must name it or one of its flags.
const PROGRAMS: [&str; 3] = ["claude", "codex", "gemini"];
/// A host that is given none of these waits for a person at its own prompt.
static FLAGS: Anchors =
    Anchors::new(r#""-p"|'-p'|claude -p|gemini -p|--print|"exec"|'exec'|codex exec|--yolo|--dangerously"#);
/// Stands for a part of a word that is not known.
const UNKNOWN: &str = "\0";

impl<'p> Reader<'p> {
    pub(super) fn host_processes(&self) -> Vec<Found<'p>> {
        let sources = self.link.sources;
        let has_flags = |&file: &u32| FLAGS.any_in(&sources.file(file).text);
        let names_a_host = |&file: &u32| PROGRAMS.iter().any(|it| sources.holds(file, it));
        let calls = sources
            .all()
            .filter(names_a_host)
            .filter(has_flags)
            .filter_map(|file| sources.module(file))
            .flat_map(|it| it.root().all(Kind::Call));
        // The project's own helper is told the program and its arguments as a library's is.
        let is_helper = |call: Node| {
            words::STARTS_PROCESS.starts(call.verb())
                && call.child(1).is_some_and(|it| it.is(Kind::Text) && PROGRAMS.contains(&it.name()))
        };
        calls
            .filter(|&call| is_helper(call) || (self.starts_process(call) && self.hinted_program(call).is_some()))
            .filter_map(|call| self.host_process(call))
            .collect()
    }

    fn host_process(&self, call: Node<'p>) -> Option<Found<'p>> {
        let arguments =
            call.arguments().filter(|it| !matches!(it.kind(), Kind::Object | Kind::Keywords | Kind::Function));
        let arguments = arguments.map(|it| it.first().filter(|_| it.is(Kind::Spread)).unwrap_or(it));
        let mut words: Vec<String> = arguments.flat_map(|it| self.words_in(it)).collect();
        if let [line] = &words[..] {
            words = line.split_whitespace().map(|word| word.trim_matches(['"', '\'']).into()).collect();
        }
        // The program's path is often looked up, and then its variable or function says which host it is.
        if words.first()?.contains(UNKNOWN) {
            words[0] = self.hinted_program(call)?.into();
        }
        let executor = launch::host_command(&words, self.place(call))?;
        let ignores_limits = executor.boundary.strength() == 0;
        let found = self.found(call, executor.at.clone(), Toolbox::default(), Judged::of(executor.gate.clone()));
        Some(Found { executor, ignores_limits, ..found })
    }

    /// The host that a call's first argument, or else its function, is named after.
    fn hinted_program(&self, call: Node<'p>) -> Option<&'static str> {
        let command = call.child(1)?;
        let program = self.definition(command.first().filter(|_| command.is(Kind::List)).unwrap_or(command));
        let hints: Vec<_> = match program.kind() {
            Kind::Text | Kind::Template => program.walk().collect(),
            _ => self
                .origins(command)
                .into_iter()
                .flat_map(Node::walk)
                .chain([routine(call)])
                .chain(call.enclosing(Kind::Class))
                .collect(),
        };
        hints
            .iter()
            .map(|it| it.name().to_ascii_lowercase())
            .find_map(|hint| PROGRAMS.into_iter().find(|program| hint.contains(program)))
    }

    /// One word for a text, and one for each element of a list, as the shipped settings have them.
    fn words_in(&self, argument: Node<'p>) -> Vec<String> {
        let values = self.link.values(argument, Env::VALUES);
        let is_list = |value: &Value| matches!(value, Value::Added(..)) || value.literal(Kind::List).is_some();
        if !values.iter().any(is_list) {
            return vec![self.word_of(&values)];
        }
        let mut items = self.link.items(&values);
        items.retain(|item| !item.written.is_some_and(|it| self.is_shipped_off(it) || narrows_by_choice(it)));
        let same_place = items.chunk_by(|a, b| a.written == b.written);
        same_place.map(|choices| self.word_of(&choices.iter().map(|it| it.value).collect::<Vec<_>>())).collect()
    }

    fn word_of(&self, values: &[Value<'p>]) -> String {
        let word = |value: &Value<'p>| match *value {
            Value::Literal(text, _) if text.is(Kind::Text) => Some(text.name().to_owned()),
            Value::Literal(parts, env) if parts.is(Kind::Template) => {
                let part = |it: Node<'p>| self.link.texts(it, env).first().copied().unwrap_or(UNKNOWN);
                Some(parts.children().map(part).collect())
            }
            _ => None,
        };
        values.iter().find_map(word).unwrap_or(UNKNOWN.into())
    }
}

/// A limit that is added in some branch is the user's to choose, and not what ships.
fn narrows_by_choice(word: Node) -> bool {
    let adding = word.under(Kind::Call).or_else(|| word.under(Kind::List)?.under(Kind::Call));
    let is_limit = |flag: Node| matches!(flag.name(), "--tools" | "--disallowedTools" | "--disallowed-tools");
    adding.is_some_and(|call| {
        call.all(Kind::Text).any(is_limit) && around(call).any(|it| matches!(it.kind(), Kind::If | Kind::Case))
    })
}
