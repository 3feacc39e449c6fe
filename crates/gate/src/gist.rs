//! A shell command without what agents add when they try it again.

/// Endings that change only how a command's output, or its status, is shown.
const ENDINGS: [&str; 7] = ["2>&1", "2>/dev/null", "&>/dev/null", ">/dev/null", "> /dev/null", "|| true", "|| :"];
const PAGERS: [&str; 3] = ["head", "tail", "cat"];

/// Leaves out a `cd` to where it already is, and ways to see how it went. The rest may be what it sends, as in
/// `echo TEXT | gh issue comment 4 -F -`.
pub(crate) fn gist<'a>(command: &'a str, cwd: Option<&str>) -> &'a str {
    let stays = |(first, _): &(&str, &str)| {
        let folder = first.strip_prefix("cd ").map(|folder| folder.trim().trim_matches(['"', '\'']));
        folder.is_some_and(|folder| folder == "." || Some(folder) == cwd)
    };
    let mut rest = command.trim().split_once("&&").filter(stays).map_or(command, |(_, rest)| rest).trim();
    while let Some(before) = without_ending(rest).map(str::trim_end).filter(|before| !takes_in_an_ending(before)) {
        rest = before;
    }
    rest
}

/// After a backslash, or on the last line of a here-document, an ending would be more of the text.
fn takes_in_an_ending(command: &str) -> bool {
    let may_end_a_document = |(above, last): (&str, &str)| above.contains("<<") && !last.contains(')');
    command.ends_with('\\') || command.rsplit_once('\n').is_some_and(may_end_a_document)
}

fn without_ending(command: &str) -> Option<&str> {
    let redirected = ENDINGS.iter().find_map(|ending| command.strip_suffix(ending)?.strip_suffix(' '));
    let before = |separator, is_idle: fn(&str) -> bool| {
        command.rsplit_once(separator).filter(|(_, last)| is_idle(last.trim())).map(|(before, _)| before)
    };
    let reported = || [";", "&&", "||"].into_iter().find_map(|separator| before(separator, only_reports));
    redirected.or_else(reported).or_else(|| before("|", only_shows)).or(command.strip_suffix(';'))
}

/// Such as `tail -n 5`.
fn only_shows(command: &str) -> bool {
    let mut words = command.split(' ').filter(|word| !word.is_empty());
    words.next().is_some_and(|program| PAGERS.contains(&program))
        && words.all(|word| word.trim_start_matches(['-', 'n']).bytes().all(|byte| byte.is_ascii_digit()))
}

/// Such as `echo "exit: $?"`.
fn only_reports(command: &str) -> bool {
    let is_plain = |letter: char| letter.is_alphanumeric() || " \"-_=:.,!".contains(letter);
    let words = command.strip_prefix("echo ");
    words.is_some_and(|words| words.replace("$?", "").chars().all(is_plain) && words.matches('"').count() % 2 == 0)
}
