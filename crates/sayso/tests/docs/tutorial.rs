//! The tutorial, typed into one shell at a terminal, with the answers that the page gives.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::commands::first_missing;
use crate::common::{SAYSO, Scratch};
use crate::manual::{Page, repository};

const PROMPT: &str = "[y/N] ";

struct Terminal {
    script: Child,
    output: Receiver<u8>,
}

impl Terminal {
    fn open(scratch: &Scratch) -> Self {
        let path = format!("{}:{}", Path::new(SAYSO).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = scratch.command("script");
        command.args(["-qec", "bash --norc --noediting", "/dev/null"]).env("PATH", path).env("NO_COLOR", "1");
        let mut script = command.stdin(Stdio::piped()).spawn().unwrap();
        let (sender, output) = channel();
        let screen = std::io::BufReader::new(script.stdout.take().unwrap());
        std::thread::spawn(move || screen.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte)));
        Self { script, output }
    }

    fn type_line(&mut self, line: &str) {
        self.script.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    fn read_until(&self, text: &str) -> String {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            let byte = self.output.recv_timeout(Duration::from_secs(120));
            seen.push(byte.unwrap_or_else(|_| panic!("{text:?} never followed:\n{}", String::from_utf8_lossy(&seen))));
        }
        String::from_utf8(seen).unwrap()
    }

    /// Gives what the command printed.
    fn run<'a>(&mut self, command: &str, answers: impl Iterator<Item = &'a str>) -> String {
        // The quotes keep the terminal's echo of this line from matching.
        self.type_line(&format!("echo '<'start; {command}; echo '<'end"));
        self.read_until("<start");
        let mut printed = String::new();
        for answer in answers {
            printed += &self.read_until(PROMPT);
            self.type_line(answer);
        }
        printed + &self.read_until("<end")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.script.kill();
        let _ = self.script.wait();
    }
}

#[test]
fn the_tutorial_prints_what_it_and_the_readme_show() {
    let scratch = Scratch::bare();
    scratch.sh(&format!("mkdir examples; cp -r '{}'/examples/helpdesk examples", repository().display()));
    scratch.sh(&format!("cp -r '{}'/examples/tutorial examples", repository().display()));
    let mut terminal = Terminal::open(&scratch);

    let steps = format!("\n{}", Page::read("docs/tutorial.md").samples("console").collect::<String>());
    let mut session = String::new();
    for step in steps.split("\n$ ").skip(1) {
        let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
        let answers = shown.lines().filter_map(|line| Some(line.split_once(PROMPT)?.1));
        let printed = terminal.run(command, answers);
        assert_eq!(first_missing(shown.lines(), &printed), None, "{command} printed:\n{printed}");
        session += &format!("$ {command}\n{printed}\n");
    }

    let readme = Page::read("README.md");
    let result = readme.samples("text").next().unwrap();
    assert_eq!(first_missing(result.lines(), &session), None, "the README differs from:\n{session}");
    assert!(!scratch.state().exists(), "the tutorial must keep its records in its own folder");
}
