//! Each `sayso` command of the manual parses. One that needs nothing but a scratch home runs, and prints what is shown.

use crate::common::{Done, SAYSO, Scratch};
use crate::manual::{Page, pages, repository};

/// These need no host, server, terminal or earlier record, and change nothing outside the home.
const RUNNABLE: &str = "ask audit completions explain grant grants inbox log login ready rules task token";

struct Example {
    /// After `sayso`.
    words: Vec<String>,
    /// The output that the page gives.
    shown: Vec<String>,
}

fn examples(page: &Page) -> Vec<Example> {
    let mut examples: Vec<Example> = Vec::new();
    for (prompt, sample) in page.samples("sh").map(|it| ("", it)).chain(page.samples("console").map(|it| ("$ ", it))) {
        let mut is_ours = false;
        for line in sample.replace("\\\n", "").lines() {
            let Some(command) = line.strip_prefix(prompt) else {
                examples.last_mut().filter(|_| is_ours).into_iter().for_each(|last| last.shown.push(line.into()));
                continue;
            };
            let words = shlex::split(command).unwrap_or_default();
            is_ours = false;
            for command in words.split(|word| ["|", "||", "&", "&&", ">"].contains(&word.as_str())) {
                if let Some(("sayso", words)) = command.split_first().map(|(first, rest)| (first.as_str(), rest)) {
                    examples.push(Example { words: words.to_vec(), shown: Vec::new() });
                    is_ours = true;
                }
            }
        }
    }
    examples
}

#[test]
fn every_command_parses() {
    let scratch = Scratch::bare();
    let mut count = 0;
    for page in pages() {
        for Example { words, .. } in examples(&page) {
            // As if inside a run, where the owner's commands are refused once they have parsed. No program can be found.
            let mut sayso = scratch.command(SAYSO);
            sayso.env("SAYSO_RUN", scratch.temp.join("no-socket")).env("PATH", &scratch.temp).args(&words);
            let done = Done::of(sayso.args(words.contains(&"--listen".into()).then_some("--help")));
            assert!(!done.stderr.contains("try '--help'"), "{}: {words:?}: {}", page.name, done.stderr);
            count += 1;
        }
    }
    assert!(count > 40, "only {count} commands were found");
}

#[test]
fn every_command_and_flag_in_the_prose_exists() {
    let scratch = Scratch::bare();
    let mut unknown = Vec::new();
    for page in pages() {
        for span in page.prose.split('`').skip(1).step_by(2).filter_map(|span| span.strip_prefix("sayso ")) {
            let words: Vec<_> = span.split_whitespace().take_while(|word| *word != "--").collect();
            let is_group = ["token", "notify", "passkey"].contains(&words[0]);
            let path = words.iter().take(1 + usize::from(is_group)).take_while(|it| it.chars().all(char::is_lowercase));
            let help = Done::of(scratch.command(SAYSO).arg("help").args(path));
            let mut flags = words.iter().filter(|word| word.starts_with("--"));
            if help.status != Some(0) || !flags.all(|flag| help.stdout.contains(flag)) {
                unknown.push(format!("{}: sayso {span}", page.name));
            }
        }
    }
    assert_eq!(unknown, [""; 0]);
}

/// What has happened before a page's examples. `None` for one whose output takes an agent.
fn scene(page: &str) -> Option<Scratch> {
    let scratch = Scratch::new();
    scratch.sh(&format!("mkdir examples src; cp -r '{}/examples/helpdesk' examples", repository().display()));
    match page {
        "docs/drill.md" | "docs/run.md" | "docs/tutorial.md" => return None,
        "docs/questions.md" => {
            scratch.grant("git.push --branch agent/*");
            scratch.judge("git push origin agent/fix-login").passes();
            (0..2).for_each(|_| drop(scratch.judge("git push origin main").blocks("needs_consent")));
        }
        "docs/undo.md" => {
            scratch.sh("cd src; echo 1 | tee .env draft.rs main.rs");
            let mut payload = scratch.payload("Bash", serde_json::json!({ "command": "rm -r src" }));
            scratch.hook("claude", &payload).passes();
            scratch.sh("rm -r src");
            payload["hook_event_name"] = "PostToolUse".into();
            scratch.hook("claude", &payload).passes();
            scratch.write("src/main.rs", "later");
        }
        _ => {}
    }
    Some(scratch)
}

/// The words, without what differs from one day and machine to the next.
fn gist(text: &str) -> String {
    const TIME: &str = "Mon Tue Wed Thu Fri Sat Sun Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec \
        just now minute minutes hour hours ago";
    let lasts = |word: &&str| !TIME.split(' ').any(|time| time == *word) && !word.starts_with(['/', '~', '─']);
    let words = text.split_whitespace().filter(lasts).map(|word| word.replace(|c: char| c.is_ascii_digit(), ""));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The first part of `shown` that was not printed, in that order. `…` stands for any text, and prompts are skipped.
pub(crate) fn first_missing<'a>(shown: impl Iterator<Item = &'a str>, printed: &str) -> Option<String> {
    let printed = gist(printed);
    let mut rest = printed.as_str();
    for part in shown.filter(|line| !line.contains("[y/N]")).flat_map(|line| line.split('…')).map(gist) {
        let Some((_, after)) = rest.split_once(&part) else { return Some(part) };
        rest = after;
    }
    None
}

#[test]
fn commands_run_and_print_what_is_shown() {
    for page in pages().iter().filter(|page| !examples(page).is_empty()) {
        let Some(scratch) = scene(&page.name) else { continue };
        for Example { mut words, shown } in examples(page) {
            let is_whole = !words
                .iter()
                .any(|word| word.contains('$') || word.starts_with(char::is_uppercase) && !word.contains(' '));
            if shown.iter().all(String::is_empty) && !(is_whole && RUNNABLE.split(' ').any(|name| name == words[0])) {
                continue;
            }
            words.iter_mut().filter(|word| word.starts_with("a-")).for_each(|action| *action = "a-1".into());
            let yes = (!words.iter().any(|word| word == "--" || word == "--yes")).then_some("--yes");
            let done = Done::of(scratch.command(SAYSO).args(&words).args(yes));
            assert!(matches!(done.status, Some(0 | 1)), "{}: {words:?}: {}", page.name, done.stderr);
            let printed = format!("{}\n{}", done.stderr, done.stdout);
            let missing = first_missing(shown.iter().map(String::as_str), &printed);
            assert_eq!(missing, None, "{}: {words:?} printed:\n{printed}", page.name);
        }
    }
}
