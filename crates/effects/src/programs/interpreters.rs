//! Shells and other interpreters: the text that they are given, and scripts that can be read.

use super::code::Program;
use super::{Args, Call, catalogued};
use crate::languages::code::Language;
use crate::paths::Change;
use crate::shell::{Input, Walk};
use crate::text::{fits, is_hole, last_part, unknown};

impl Walk<'_> {
    /// A program given by its path, if it is a script that can be read.
    pub(super) fn script(&mut self, path: &str, arguments: &[String], input: Input<'_>) -> Option<String> {
        // `uv run` and its kin take a file's name alone.
        let is_path = path.contains('/') || path.contains('.') && Language::named(path) != Language::Other;
        if !is_path || self.is_launcher(path) {
            return None;
        }
        let is_new = self.was_written(path);
        let text = self.file_text(path)?;
        let first_line = text.lines().next().unwrap_or_default();
        let is_shell = match first_line.strip_prefix("#!") {
            Some(line) => line.split_whitespace().any(|word| fits("sh|bash|zsh|dash|ksh|ash", last_part(word))),
            None => {
                path.ends_with(".sh") || is_new && text.starts_with(is_hole) || is_new && !last_part(path).contains('.')
            }
        };
        if is_shell {
            return Some(self.script_text(path, &text, arguments, input));
        }
        let named = first_line.strip_prefix("#!").into_iter().flat_map(str::split_whitespace).chain([path]);
        let language = named.map(Language::named).find(|language| *language != Language::Other);
        let is_read = is_new || language.is_some() && catalogued(path).is_none();
        is_read.then(|| self.code_file(path, &text, language.unwrap_or(Language::Other), arguments))
    }

    /// What a file's code shows, and what its subcommand does if that shows nothing.
    fn code_file(&mut self, path: &str, text: &str, language: Language, arguments: &[String]) -> String {
        let verbs = catalog::list("verbs");
        if Args::new(arguments, Some(verbs)).shows(verbs.setting("explains")) {
            return unknown();
        }
        let before = self.found.report.effects.len();
        let program = Program { text, language, file: Some(path), arguments };
        let output = self.unless_active(path.into(), |walk| walk.code(program));
        if self.found.report.effects.len() == before && !self.is_labelled(path, arguments) {
            self.guess(path, arguments);
        }
        output
    }

    /// `python -m NAME`.
    pub(super) fn python_module(&mut self, call: &Call<'_>) -> String {
        let words = call.args.from(call.taken);
        let Some((name, arguments)) = words.split_first() else { return unknown() };
        let module = name.replace('.', "/");
        let mut files =
            ["./", "src/"].iter().flat_map(|root| [".py", "/__main__.py"].map(|end| format!("{root}{module}{end}")));
        match files.find(|file| catalogued(name).is_none() && self.entry(file).is_some()) {
            Some(file) if !self.apply_labels(name, arguments) => self.program(&file, arguments, call.input),
            Some(_) => unknown(),
            None => self.wrapped(words, call.input),
        }
    }

    /// `cmd /c …`, from WSL or Git Bash.
    pub(super) fn windows_shell(&mut self, call: &Call<'_>) -> String {
        let text = call.args.raw.iter().skip_while(|word| !fits("/c|//c|/k|//k", word)).skip(1);
        let text = text.cloned().collect::<Vec<_>>().join(" ").replace('\\', "/").replace('"', "");
        let run = |command: &str| {
            let words: Vec<String> = command.split_whitespace().map(String::from).collect();
            if !words.first().is_some_and(|verb| fits("rd|rmdir|del|erase", verb)) {
                return self.wrapped(&words, None);
            }
            for path in
                words[1..].iter().filter(|word| !word.starts_with('/') || word.trim_start_matches('/').len() > 2)
            {
                let is_placed_by_windows = path.contains([':', '%']);
                self.change(&if is_placed_by_windows { unknown() } else { path.clone() }, Change::Delete);
            }
            String::new()
        };
        text.split(['&', '|']).map(run).collect()
    }

    /// Whether the catalog knows a script better than its own text would show.
    fn is_launcher(&self, path: &str) -> bool {
        let full = crate::paths::absolute(&self.state.cwd, path);
        full.is_some_and(|full| self.found.listed("launchers", &full)) && !self.was_written(path)
    }

    fn script_text(&mut self, path: &str, text: &str, arguments: &[String], input: Input<'_>) -> String {
        let arguments = [&[path.to_owned()], arguments].concat();
        self.note_temporary_files(&arguments[..1]);
        self.unless_active(arguments.join(" "), |walk| walk.new_shell(text, &arguments, input))
    }

    pub(super) fn shell_program(&mut self, call: &Call<'_>) -> String {
        let words = call.args.from(0);
        match words.split_first() {
            Some((text, arguments)) if call.args.has("-c") => self.new_shell(text, arguments, call.input),
            Some((path, arguments)) if !call.args.has("-s") && path != "-" && path != "/dev/stdin" => {
                self.apply_labels(path, arguments);
                match self.file_text(path) {
                    _ if self.is_launcher(path) && catalogued(path).is_some() => {
                        self.program(path, arguments, call.input)
                    }
                    Some(text) => self.script_text(path, &text, arguments, call.input),
                    None if last_part(path).starts_with(is_hole) => self.new_shell(&unknown(), &[], None),
                    None => self.guess(path, arguments),
                }
            }
            _ => {
                let text = call.input.map(|input| self.read_out(input)).unwrap_or_default();
                let skip = usize::from(!call.args.has("-s")).min(words.len());
                self.new_shell(&text, &[&["bash".to_owned()], &words[skip..]].concat(), None)
            }
        }
    }

    /// python, node, ruby, perl and the like. Only Python and JavaScript are read from disk.
    pub(super) fn interpreter(&mut self, call: &Call<'_>) -> String {
        let (inline, words) = (call.args.values(call.program.setting("code")), call.args.from(call.taken));
        let language = Language::named(call.program.setting("language"));
        if !inline.is_empty() {
            let (code, prints) = (inline.join("\n"), call.args.has(call.program.setting("prints")));
            // The last expression is printed.
            let (before, last) = code.trim_end_matches([';', ' ', '\n']).rsplit_once(';').unwrap_or(("", &code));
            let printing = format!("{before};print({})", last.trim_end_matches([';', ' ', '\n']));
            return self.inline_code(if prints { &printing } else { &code }, language, words);
        }
        let Some((path, arguments)) = words.split_first().filter(|(path, _)| *path != "-") else {
            let text = call.input.map(|input| self.read_out(input)).unwrap_or_default();
            return self.inline_code(&text, language, words.get(1..).unwrap_or_default());
        };
        let (labelled, is_new) = (self.apply_labels(path, arguments), self.was_written(path));
        if let Some(program) = catalogued(path).filter(|_| !is_new && !path.ends_with('/')) {
            return self.deeper(|walk| walk.follow_rules(path, program, arguments, call.input, labelled));
        }
        let language = Some(Language::named(path)).filter(|named| *named != Language::Other).unwrap_or(language);
        let is_read = is_new || language != Language::Other && !self.is_launcher(path);
        match is_read.then(|| self.file_text(path)).flatten() {
            Some(text) => self.code_file(path, &text, language, arguments),
            None if labelled => unknown(),
            None => self.guess(path, arguments),
        }
    }
}
