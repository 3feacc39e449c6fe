//! What starts a command with nobody asking: crontabs, systemd units, launchd jobs and restarting containers.

use super::document::{Lines, Node};
use super::hop;
use super::kind::Kind;
use super::recipes::{logical_lines, quoted};
use super::tree::Tree;
use crate::model::{Hop, Support};
use crate::sources::name_of;

const TIMER_KEYS: [&str; 4] = ["OnCalendar", "OnUnitActiveSec", "OnUnitInactiveSec", "OnBootSec"];

pub(super) struct Job {
    pub(super) trigger: Hop,
    /// False for what is only kept running.
    pub(super) periodic: bool,
    /// Where the command stands.
    pub(super) at: Hop,
    pub(super) command: String,
    pub(super) variables: Vec<(String, String)>,
    pub(super) notice: Support,
}

/// Some text, and the line of its file at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Passage<'a> {
    pub(super) file: &'a str,
    pub(super) line: u32,
    pub(super) text: &'a str,
}

impl Job {
    fn new(at: Hop, periodic: bool, command: String) -> Self {
        Self { trigger: at.clone(), periodic, at, command, variables: Vec::new(), notice: Support::Missing }
    }
}

pub(super) fn read(tree: &Tree<'_>, file: &str, kind: Kind) -> Vec<Job> {
    let text = tree.text(file).unwrap_or_default();
    let passage = Passage { file, line: 1, text: &text };
    match kind {
        Kind::Crontab => crontab(passage),
        Kind::Unit => unit(passage, timer_of(tree, file)).into_iter().collect(),
        Kind::Plist => plist(passage).into_iter().collect(),
        Kind::Manifest => cron_jobs(passage),
        Kind::Compose => tree
            .document(file)
            .unwrap_or_default()
            .items("services")
            .iter()
            .filter_map(|it| service(file, it))
            .collect(),
        _ => Vec::new(),
    }
}

/// The jobs in the texts that an installer writes out.
pub(super) fn installed(passages: &[Passage<'_>]) -> Vec<Job> {
    let timer = passages.iter().find_map(|passage| timer(*passage));
    let jobs = |&passage: &Passage<'_>| {
        [crontab(passage), unit(passage, timer.clone()).into_iter().chain(plist(passage)).collect()]
    };
    passages.iter().flat_map(jobs).flatten().collect()
}

fn crontab(passage: Passage<'_>) -> Vec<Job> {
    let (mut jobs, mut variables, mut mails) = (Vec::new(), Vec::new(), None);
    for (line, number) in passage.text.lines().map(str::trim).zip(passage.line..).filter(|it| !it.0.starts_with('#')) {
        if let Some((schedule, command)) = cron_entry(line) {
            let periodic = schedule != "@reboot";
            let note = if periodic { format!("runs on the schedule `{schedule}`") } else { "runs at each boot".into() };
            let mut job = Job::new(hop(passage.file, number, note), periodic, command.replace("\\%", "%"));
            job.notice = mails.clone().filter(|_| !command.contains('>')).map_or(Support::Missing, Support::Weak);
            jobs.push(Job { variables: variables.clone(), ..job });
        } else if let Some((name, value)) = line.split_once('=') {
            let (name, value) = (name.trim(), value.trim_matches([' ', '"', '\'']));
            if name == "MAILTO" {
                mails = (!value.is_empty()).then(|| hop(passage.file, number, "has cron mail the job's output"));
            }
            variables.push((name.into(), value.into()));
        }
    }
    jobs
}

/// The schedule and the command, less the user that a system crontab names.
fn cron_entry(line: &str) -> Option<(&str, &str)> {
    let fields = if line.starts_with('@') { 1 } else { 5 };
    let is_time = |(index, field): (usize, &str)| {
        let numeric = field.chars().all(|c| c.is_ascii_digit() || "*/,-\0".contains(c));
        let named = index >= 3 && field.split([',', '-']).all(|name| name.len() == 3);
        numeric
            || named
            || matches!(field, "@reboot" | "@hourly" | "@daily" | "@midnight" | "@weekly" | "@monthly" | "@yearly")
    };
    let mut rest = line;
    for index in 0..fields {
        rest = rest.split_once([' ', '\t']).filter(|(field, _)| is_time((index, field)))?.1.trim_start();
    }
    let schedule = line[..line.len() - rest.len()].trim_end();
    let is_user = |&(user, command): &(&str, &str)| {
        let next = command.split_whitespace().next().unwrap_or_default();
        let is_program = |word| super::shell::starts_another(word) || super::invocation::agent_named(word).is_some();
        user.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
            && user != "cd"
            && !is_program(user)
            && (next.starts_with('/') || next == "cd" || is_program(next))
    };
    Some((schedule, rest.split_once([' ', '\t']).filter(is_user).map_or(rest, |(_, command)| command)))
}

/// Each `Key=value` of a unit, with its line.
fn directives(passage: Passage<'_>) -> impl Iterator<Item = (u32, String, String)> {
    logical_lines(passage.text).into_iter().filter_map(move |(number, line)| {
        let (key, value) = line.split_once('=')?;
        Some((passage.line + number - 1, key.trim().into(), value.trim().into()))
    })
}

fn timer(passage: Passage<'_>) -> Option<Hop> {
    let (line, _, when) = directives(passage).find(|(_, key, _)| TIMER_KEYS.contains(&key.as_str()))?;
    Some(hop(passage.file, line, format!("runs on the timer `{}`", when.replace('\0', "…"))))
}

fn timer_of(tree: &Tree<'_>, service: &str) -> Option<Hop> {
    let name = name_of(service).split(".service").next()?;
    tree.sources.documents.iter().filter(|path| name_of(path).contains(".timer")).find_map(|file| {
        let text = tree.text(file)?;
        let starts_it =
            name_of(file).split(".timer").next() == Some(name) || text.contains(&format!("Unit={name}.service"));
        timer(Passage { file, line: 1, text: &text }).filter(|_| starts_it)
    })
}

fn unit(passage: Passage<'_>, timer: Option<Hop>) -> Option<Job> {
    let (mut job, mut last_line) = (None::<Job>, 0);
    let mut exports = String::new();
    for (line, key, value) in directives(passage) {
        let command = value.trim_start_matches(['-', '@', '+', '!']).replace("$$", "$");
        match (key.as_str(), &mut job) {
            ("Environment", _) => exports += &format!("export {}; ", value.replace("\\\n", " ")),
            ("ExecStart", None) => {
                job = Some(Job::new(hop(passage.file, line, "runs it as a service"), false, command))
            }
            ("ExecStart" | "ExecStartPost" | "ExecStopPost", Some(job)) => {
                job.command += &("\n".repeat(line.saturating_sub(last_line).max(1) as usize) + &command);
            }
            _ => continue,
        }
        last_line = job.as_ref().map_or(0, |job| job.at.place.line + job.command.matches('\n').count() as u32);
    }
    let job = job?;
    Some(Job {
        periodic: timer.is_some(),
        trigger: timer.unwrap_or(job.trigger),
        command: exports + &job.command,
        ..job
    })
}

fn plist(passage: Passage<'_>) -> Option<Job> {
    let key = |name: &str| passage.text.find(&format!("<key>{name}</key>"));
    let (start, end) =
        key("ProgramArguments").map(|at| (at, "</array>")).or(key("Program").map(|at| (at, "</string>")))?;
    let strings = passage.text[start..].split(end).next()?.split("<string>").skip(1);
    let entities = [("&quot;", "\""), ("&apos;", "'"), ("&lt;", "<"), ("&gt;", ">"), ("&amp;", "&"), ("\n", " ")];
    let decoded =
        |text: &str| entities.iter().fold(text.to_owned(), |text, (entity, plain)| text.replace(entity, plain));
    let command = strings.filter_map(|it| it.split("</string>").next()).map(|word| quoted(&decoded(word))).collect();
    let lines = Lines::of(passage.text, passage.line);
    let job = Job::new(hop(passage.file, lines.at(start), "runs it under launchd"), false, command);
    Some(match key("StartCalendarInterval").or(key("StartInterval")).or(key("WatchPaths")) {
        Some(at) => {
            Job { trigger: hop(passage.file, lines.at(at), "runs on launchd's schedule"), periodic: true, ..job }
        }
        None => job,
    })
}

/// The containers of each Kubernetes `CronJob` in a file of several documents.
fn cron_jobs(passage: Passage<'_>) -> Vec<Job> {
    let (mut jobs, mut lines_before) = (Vec::new(), 0);
    for text in passage.text.split_inclusive("\n---\n") {
        let manifest = Node::yaml(&("\n".repeat(lines_before) + text)).unwrap_or_default();
        lines_before += text.matches('\n').count();
        let Some(schedule) = manifest.get("spec.schedule").filter(|_| manifest.text_at("kind") == "CronJob") else {
            continue;
        };
        let trigger = hop(passage.file, schedule.line, format!("runs on the schedule `{}`", schedule.text));
        let containers = manifest.items("spec.jobTemplate.spec.template.spec.containers").iter();
        jobs.extend(containers.filter_map(|it| service(passage.file, it)).map(|job| Job {
            trigger: trigger.clone(),
            periodic: true,
            ..job
        }));
    }
    jobs
}

fn service(file: &str, service: &Node) -> Option<Job> {
    let parts: Vec<&Node> = ["entrypoint", "command", "args"].into_iter().filter_map(|key| service.get(key)).collect();
    let text = |part: &&Node| {
        format!("{} {}", part.text.trim(), part.children.iter().map(|it| quoted(&it.text)).collect::<String>())
    };
    let at = hop(file, parts.last()?.line, "runs it when the container starts");
    Some(Job::new(at, false, parts.iter().map(text).collect::<String>().replace("$$", "$")))
}
