//! Shells and other interpreters: the text that they are given, and scripts that can be read.

use super::code::Program;
use super::{Args, Command, catalogued};
use crate::languages::code::Language;
use crate::paths::Change;
use crate::shell::{Input, Walk, is_well_formed};
use crate::text::{fits, has_hole, is_hole, last_part, unknown};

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
        is_read.then(|| self.code_file(path, &text, language.unwrap_or(Language::Other), arguments, input))
    }

    /// What a file's code shows, and what its subcommand does if that shows nothing.
    fn code_file(
        &mut self,
        path: &str,
        text: &str,
        language: Language,
        arguments: &[String],
        input: Input<'_>,
    ) -> String {
        let verbs = catalog::list("verbs");
        if Args::new(arguments, Some(verbs)).shows(verbs.setting("explains")) {
            return unknown();
        }
        let before = self.found.report.effects.len();
        let program = Program { text, language, file: Some(path), arguments, input };
        let output = self.unless_active(path.into(), |walk| walk.code(program));
        if self.found.report.effects.len() == before && !self.is_labelled(path, arguments) {
            self.guess(path, arguments);
        }
        output
    }

    /// `python -m NAME`.
    pub(super) fn python_module(&mut self, call: &Command<'_>) -> String {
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

    /// Keys that are typed into a terminal. What is not shell text is meant for another program, such as an agent.
    pub(super) fn typed(&mut self, call: &Command<'_>) -> String {
        match call.operands().first() {
            Some(keys) if has_hole(keys) || is_well_formed(keys) => self.new_shell(keys, &[], None),
            _ => unknown(),
        }
    }

    /// `cmd /c …`, from WSL or Git Bash.
    pub(super) fn windows_shell(&mut self, call: &Command<'_>) -> String {
        let words = call.args.raw.iter().skip_while(|word| !fits("/c|//c|/k|//k", word)).skip(1);
        let text = from_windows(words).replace('"', "");
        let run = |walk: &mut Self, command: &str| {
            let words: Vec<String> = command.split_whitespace().map(String::from).collect();
            let mut paths =
                words.iter().skip(1).filter(|word| !word.starts_with('/') || word.trim_start_matches('/').len() > 2);
            match words.first() {
                Some(verb) if fits("rd|rmdir|del|erase", verb) => {
                    paths.for_each(|path| walk.change(path, Change::Delete))
                }
                Some(verb) if fits("cd|chdir|pushd", verb) => walk.enter(paths.next().map_or(".", String::as_str)),
                _ => return walk.wrapped(&words, None),
            }
            String::new()
        };
        self.in_subshell(|walk| text.split(['&', '|']).map(|command| run(walk, command)).collect())
    }

    /// PowerShell's simple commands read as bash's do.
    pub(super) fn powershell(&mut self, call: &Command<'_>) -> String {
        let raw = call.args.raw;
        let flagged = raw.iter().position(|word| fits("-c|-command", word)).map(|at| &raw[at + 1..]);
        self.new_shell(&from_windows(flagged.unwrap_or(call.args.from(0)).iter()), &[], None)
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

    pub(super) fn shell_program(&mut self, call: &Command<'_>) -> String {
        let words = call.args.from(0);
        match words.split_first() {
            Some((text, arguments)) if call.args.has("-c") && call.args.has("-x") => {
                self.new_shell(&format!("set -x\n{text}"), arguments, call.input)
            }
            Some((text, arguments)) if call.args.has("-c") => self.new_shell(text, arguments, call.input),
            Some((path, arguments)) if !call.args.has("-s") && path != "-" && path != "/dev/stdin" => {
                self.apply_labels(path, arguments);
                match self.file_text(path) {
                    _ if self.is_launcher(path) && catalogued(path).is_some() => {
                        self.program(path, arguments, call.input)
                    }
                    Some(text) if call.args.has("-x") => {
                        self.script_text(path, &format!("set -x\n{text}"), arguments, call.input)
                    }
                    Some(text) => self.script_text(path, &text, arguments, call.input),
                    None if last_part(path).starts_with(is_hole) => self.new_shell(&unknown(), &[], None),
                    None => {
                        self.found.acts += 1;
                        self.guess(path, arguments)
                    }
                }
            }
            _ => {
                let text = call.input.map(|input| self.with_file_texts(input)).unwrap_or_default();
                let skip = usize::from(!call.args.has("-s")).min(words.len());
                self.new_shell(&text, &[&["bash".to_owned()], &words[skip..]].concat(), None)
            }
        }
    }

    /// python, node, ruby, perl and the like. Only Python and JavaScript are read from disk.
    pub(super) fn interpreter(&mut self, call: &Command<'_>) -> String {
        let (mut inline, mut words) = (call.args.values(call.program.setting("code")), call.args.from(call.taken));
        // `deno eval CODE`
        if call.args.raw.first().is_some_and(|verb| call.taken == 1 && verb == "eval") {
            inline.extend(words.split_off_first().map(String::as_str));
        }
        let language = Language::named(call.program.setting("language"));
        if !inline.is_empty() {
            let (code, prints) = (inline.join("\n"), call.args.has(call.program.setting("prints")));
            // The last expression is printed.
            let (before, last) = code.trim_end_matches([';', ' ', '\n']).rsplit_once(';').unwrap_or(("", &code));
            let printing = format!("{before};print({})", last.trim_end_matches([';', ' ', '\n']));
            let text = if prints { &printing } else { &code };
            return self.code(Program { text, language, file: None, arguments: words, input: call.input });
        }
        let Some((path, arguments)) = words.split_first().filter(|(path, _)| *path != "-") else {
            let text = call.input.map(|input| self.with_file_texts(input)).unwrap_or_default();
            return self.inline_code(&text, language, words.get(1..).unwrap_or_default());
        };
        let is_bare = language == Language::TypeScript && Language::named(path) == Language::Other;
        let path = &is_bare.then(|| self.javascript_file(path)).flatten().unwrap_or_else(|| path.clone());
        let (labelled, is_new) = (self.apply_labels(path, arguments), self.was_written(path));
        if let Some(program) = catalogued(path).filter(|_| !is_new && !path.ends_with('/')) {
            return self.deeper(|walk| walk.follow_rules(path, program, arguments, call.input, labelled));
        }
        let language = Some(Language::named(path)).filter(|named| *named != Language::Other).unwrap_or(language);
        let is_read = is_new || language != Language::Other && !self.is_launcher(path);
        match is_read.then(|| self.file_text(path)).flatten() {
            Some(text) => self.code_file(path, &text, language, arguments, call.input),
            None if labelled => unknown(),
            None => self.guess(path, arguments),
        }
    }
}

/// A Windows command line with forward slashes. Where a drive or a variable leads is not known here.
fn from_windows<'a>(words: impl Iterator<Item = &'a String>) -> String {
    let text = words.cloned().collect::<Vec<_>>().join(" ").replace('\\', "/");
    let placed = |word: &str| {
        let is_drive = word.get(1..3) == Some(":/");
        let is_variable = word.starts_with('%') || word.starts_with("$env:");
        match word.find(['/', ' ', '"', '\'']).filter(|_| is_drive || is_variable) {
            Some(rest) => unknown() + &word[rest..],
            None if is_variable => unknown(),
            None => word.to_owned(),
        }
    };
    text.split_inclusive([' ', '"', '\'']).map(placed).collect()
}
