//! Programs that run a command for each of many things: `find`, `fd`, `xargs` and `parallel`.

use super::Command;
use super::find_expression::reached_history;
use crate::paths::Change;
use crate::shell::{Walk, name_fits};
use crate::text::{PLAIN, has_hole, last_part, unknown};

impl Walk<'_> {
    pub(super) fn find(&mut self, call: &Command<'_>) -> String {
        let words = call.args.raw;
        let words =
            &words[words.iter().take_while(|word| matches!(word.as_str(), "-H" | "-L" | "-P" | "-E")).count()..];
        let (roots, tests) = words.split_at(words.iter().take_while(|word| !word.starts_with(['-', '(', '!'])).count());
        let has = |test: &str| tests.iter().any(|word| word.contains(test));
        let narrows =
            ["name", "path", "regex", "-empty", "min", "time", "-newer", "-size", "-perm"].into_iter().any(has);
        let names: Vec<&str> =
            tests.windows(2).filter(|pair| pair[0].ends_with("name")).map(|pair| pair[1].as_str()).collect();
        let is_exact = !has("-prune") && !has("-not") && !has("!");
        let mut paths = Vec::new();
        if !self.spend(8192 * roots.len()) {
            return unknown();
        }
        for root in roots.iter().map(|root| root.trim_end_matches('/')).chain(roots.is_empty().then_some(".")) {
            paths.push(if narrows || has("-type") { format!("{root}/{PLAIN}") } else { format!("{root}/.") });
            let history = self.entry(&format!("{root}/.git")).filter(|_| self.spend(512 * tests.len()));
            paths.extend(history.and_then(|_| reached_history(root, tests)));
            let by_name = names
                .iter()
                .filter(|_| is_exact)
                .take(16)
                .map(|name| format!("{root}/{PLAIN}/{}", name.replace('*', "")));
            paths.extend(by_name.filter(|path| self.resolve(path).is_some_and(|place| self.found.is_secret(&place))));
            let takes_every_file = !narrows && tests.windows(2).any(|pair| pair == ["-type", "f"]);
            let is_named = |file: &str| names.iter().any(|name| name_fits(name, last_part(file)));
            let is_sought = |file: &str| is_exact && (takes_every_file || is_named(file));
            if let Some(place) = self.resolve(root).filter(|_| is_sought(".env") || is_sought(".env.local")) {
                let files = [self.found.world.names(place.as_ref()), self.nested_settings(&place)].concat();
                let secret =
                    files.iter().filter(|file| is_sought(file) && self.found.is_secret(&format!("{place}/{file}")));
                paths.extend(secret.map(|file| format!("{root}/{file}")));
            }
            // A search that is not narrowed, or that asks for them by name, reaches these too.
            for guarded in catalog::list("policy").words("found").filter(|_| is_exact) {
                let is_found = !narrows && has("-type") || names.iter().any(|name| name_fits(name, last_part(guarded)));
                let path = format!("{root}/{guarded}");
                paths.extend((is_found && !has("-empty") && self.entry(&path).is_some()).then_some(path));
            }
        }
        let (mut rest, mut output) = (tests, None::<String>);
        while let Some(test) = rest.split_off_first() {
            match test.as_str() {
                _ if !self.spend(64 * paths.len()) => break,
                "-delete" => paths.iter().for_each(|path| self.change(path, Change::Delete)),
                "-fprint" | "-fprint0" | "-fprintf" | "-fls" => {
                    rest.iter().take(1).for_each(|path| self.change(path, Change::Overwrite))
                }
                "-exec" | "-execdir" | "-ok" | "-okdir" => {
                    let (command, after) =
                        rest.split_at(rest.iter().take_while(|word| *word != ";" && *word != "+").count());
                    output.get_or_insert_default().push_str(&self.run_for_each(paths.clone(), false, command, "{}"));
                    rest = after;
                }
                _ => {}
            }
        }
        output.unwrap_or_else(|| (paths.join("\n") + "\n").replace("/.\n", &format!("/{PLAIN}\n")))
    }

    pub(super) fn fd(&mut self, call: &Command<'_>) -> String {
        let words = call.args.raw;
        let own =
            words.iter().take_while(|word| !matches!(word.as_str(), "-x" | "-X" | "--exec" | "--exec-batch")).count();
        let args = super::Args::new(&words[..own], Some(call.program));
        let roots = args.operands(1).into_iter().chain(args.values("--search-path --base-directory"));
        let roots: Vec<String> = roots.map(str::to_owned).collect();
        let takes_all = args.operands(0).first().is_none_or(|pattern| matches!(*pattern, "" | "." | ".*"))
            && args.has("-H --hidden -u --unrestricted")
            && !args.has("-e --extension -E --exclude");
        let paths = if takes_all { self.with_history(&roots) } else { self.paths_beneath(&roots) };
        match words.get(own + 1..) {
            Some(command) => self.run_for_each(paths.lines().map(str::to_owned).collect(), false, command, "{}"),
            None => paths,
        }
    }

    pub(super) fn xargs(&mut self, call: &Command<'_>) -> String {
        let mut lists = call.args.from(0).splitn(2, |word| word == ":::");
        let (command, listed) = (lists.next().unwrap_or_default(), lists.next());
        let input = match (listed, call.args.value("-a --arg-file")) {
            (Some(items), _) => items.join("\n"),
            (None, Some(file)) => self.contents(file),
            (None, None) => call.input.map_or_else(unknown, str::to_owned),
        };
        if command.is_empty() && call.name.ends_with("parallel") {
            let commands = self.with_file_texts(&input);
            return self.new_shell(&commands, &[], None);
        } else if command.is_empty() {
            return input;
        }
        let (input, placeholder) = (self.with_file_texts(&input), call.args.value("-I -J"));
        let is_parallel = call.name.ends_with("parallel");
        let by_line = placeholder.is_some() || is_parallel || call.args.has("-0 --null -d -i --replace");
        let items =
            input.split(|next: char| next == '\n' || !by_line && next.is_whitespace()).filter(|item| !item.is_empty());
        let items: Vec<String> = items.map(str::to_owned).collect();
        if !by_line && !has_hole(&input) && !call.args.has("-n -L --max-args") {
            return self.wrapped(&[command, &items].concat(), None);
        }
        let through_shell = ["sh".to_owned(), "-c".to_owned(), command.join(" ")];
        let command = if is_parallel && command[0].contains(' ') { &through_shell } else { command };
        self.run_for_each(items, !has_hole(&input), command, placeholder.unwrap_or("{}"))
    }

    /// Each item takes the placeholder's place, or goes last if there is none.
    fn run_for_each(&mut self, items: Vec<String>, counted: bool, command: &[String], placeholder: &str) -> String {
        let is_placed = !placeholder.is_empty() && command.iter().any(|word| word.contains(placeholder));
        let places: usize = command.iter().map(|word| word.matches(placeholder).count()).sum();
        self.each(items, counted, |walk, item| {
            if !walk.spend(places * item.len() + command.iter().map(String::len).sum::<usize>()) {
                return unknown();
            }
            let placed =
                command.iter().map(|word| if is_placed { word.replace(placeholder, item) } else { word.clone() });
            walk.wrapped(&placed.chain((!is_placed).then(|| item.to_owned())).collect::<Vec<_>>(), None)
        })
    }
}
