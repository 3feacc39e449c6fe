//! Changes to files: what a push would send, and what a run did. Names come first, and large patches are folded.

use gate::text;
use ledger::Question;
use maud::{Markup, html};
use owner::questions::{self, NewCommit, PushContents};
use undo::{Outgoing, SentFile};

use super::markup::plain;

const MOST_PUSHES: usize = 5;
/// A longer patch starts folded, as do all after this many lines have been unfolded.
const LINES_OF_A_FILE: usize = 80;
const LINES_UNFOLDED: usize = 400;
const NAMES_UNFOLDED: usize = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Detail {
    Names,
    Patches,
}

pub(super) struct FileChange<'a> {
    pub(super) name: String,
    /// Such as the commit that changes it.
    pub(super) note: String,
    pub(super) added: usize,
    pub(super) removed: usize,
    pub(super) patch: &'a str,
    pub(super) is_cut: bool,
}

fn label(FileChange { name, note, added, removed, .. }: &FileChange<'_>) -> Markup {
    html! {
        code { (plain(name)) }
        span.sizes { @if !note.is_empty() { span.quiet { (note) } " " } ins { "+" (added) } " " del { "−" (removed) } }
    }
}

pub(super) fn files(files: &[FileChange<'_>], detail: Detail) -> Markup {
    let mut room = LINES_UNFOLDED;
    let mut is_unfolded = |file: &FileChange<'_>| {
        let lines = file.patch.lines().count();
        let fits = lines <= LINES_OF_A_FILE.min(room) && file.patch.len() <= 200 * LINES_OF_A_FILE && !file.is_cut;
        room -= if fits { lines } else { 0 };
        fits
    };
    let names = |files: &[FileChange<'_>]| html! { ul.files { @for file in files { li { (label(file)) } } } };
    let (first, rest) = files.split_at(files.len().min(NAMES_UNFOLDED));
    html! {
        @if files.len() > 1 || detail == Detail::Names { (names(first)) }
        @if !rest.is_empty() { details.fold { summary { (text::count(rest.len(), "more file")) } (names(rest)) } }
        @for file in files.iter().filter(|_| detail == Detail::Patches) {
            details.patch open[is_unfolded(file)] {
                summary { (label(file)) }
                (patch(file.patch))
                @if file.is_cut { p.banner.hard { "This file has more changes than are shown here." } }
            }
        }
    }
}

fn patch(text: &str) -> Markup {
    let text = text::printable(text);
    let (head, hunks) = text.split_at(text.find("\n@@").map_or(text.len(), |end| end + 1));
    let says_nothing = |line: &&str| ["diff ", "index ", "--- ", "+++ "].iter().any(|start| line.starts_with(start));
    let class = |line: &str| match line.as_bytes() {
        [b'+', ..] => "added",
        [b'-', ..] => "removed",
        [b'@', ..] => "hunk",
        _ => "same",
    };
    html! {
        pre.diff tabindex="0" aria-label="Changes" { code {
            @for line in head.lines().filter(|line| !says_nothing(line)) { span.header { (line) "\n" } }
            @for line in hunks.lines() { span class=(class(line)) { (line) "\n" } }
        } }
    }
}

pub(super) fn pushes(question: &Question, detail: Detail) -> Markup {
    let pushes = questions::pushes(question);
    let is_cut = pushes.len() > MOST_PUSHES;
    html! {
        @for (target, sent) in pushes.take(MOST_PUSHES) {
            h2.sent { "What it would send to " (plain(target)) }
            @match sent {
                PushContents::Commits(found, new) => {
                    @if let Some(warning) = questions::secret_warning(&found, new.as_ref()) { p.banner.final { (plain(warning)) } }
                    @if let Some(new) = &new { (new_commit(new, detail)) }
                    @if new.is_none() || !found.commits.is_empty() || found.dropped > 0 { (outgoing(&found, detail)) }
                    @if detail == Detail::Names { p.quiet { a href={ "/questions/" (question.id) } { "Read its changes" } } }
                },
                PushContents::Elsewhere => p.quiet { "The commits cannot be read on this machine." },
                PushContents::Unknown => p.banner.hard { "sayso cannot tell which commits this would send." },
            }
        }
        @if is_cut { p.banner.hard { "It pushes more refs than are shown here." } }
    }
}

fn sent_files(sent: &[SentFile], has_notes: bool, detail: Detail) -> Markup {
    let changed = sent.iter().map(|file| FileChange {
        name: file.name.clone(),
        note: if has_notes { format!("{:.7}", file.commit) } else { String::new() },
        added: file.added,
        removed: file.removed,
        patch: &file.patch,
        is_cut: file.is_cut,
    });
    html! { @if !sent.is_empty() { (files(&changed.collect::<Vec<_>>(), detail)) } }
}

fn new_commit(NewCommit { pending, files: sent }: &NewCommit, detail: Detail) -> Markup {
    html! {
        p {
            "First it makes a new commit, of whatever the command changes"
            @if pending.count > 0 { " and of uncommitted changes to " (text::count(pending.count, "file")) } "."
        }
        @if let Some(sent) = sent { (sent_files(sent, true, detail)) } @else {
            ul.commits { @for file in &pending.files { li { code { (plain(file)) } } } }
            p.banner.hard { "The workspace has changed since, so these changes cannot be shown. A yes holds only for them." }
        }
        @if pending.count > pending.files.len() { p.banner.hard { "Only the first " (pending.files.len()) " files are shown here." } }
    }
}

fn outgoing(Outgoing { base, commits, dropped, files: sent, is_cut }: &Outgoing, detail: Detail) -> Markup {
    html! {
        p.quiet {
            (text::count(commits.len(), "commit"))
            @if let Some(base) = base { " beyond " code { (plain(base)) } ", as last fetched." } @else {
                " that the remote is not known to have."
            }
        }
        @if *dropped > 0 { p.banner.hard { "If it is forced, the remote loses " (text::count(*dropped, "commit")) "." } }
        @if *is_cut { p.banner.hard { "It would send more than is shown here." } }
        @if !commits.is_empty() {
            ul.commits { @for (id, subject) in commits { li { code { (format!("{id:.7}")) } " " (plain(subject)) } } }
        }
        (sent_files(sent, commits.len() > 1, detail))
    }
}
