//! Versions, as ranges and lockfiles write them.

/// Major and minor.
pub(super) type Version = (u32, u32);

/// As package indexes compare names.
pub(super) fn python_name(name: &str) -> String {
    name.to_ascii_lowercase().replace(['_', '.'], "-")
}

fn at_start(text: &str) -> Option<Version> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next().and_then(Result::ok).unwrap_or(0)))
}

/// The least version in a range that allows only one major version.
pub(super) fn pinned_by(range: &str) -> Option<Version> {
    let range = range.trim_matches([' ', '(', ')']);
    let after = |sign: &str| at_start(range.split_once(sign)?.1.trim_start_matches(['=', ' ']));
    match (after(">"), after("<")) {
        _ if range.contains("||") || range.contains(" - ") => None,
        (Some(least), Some(limit)) => (limit <= (least.0.saturating_add(1), 0)).then_some(least),
        (None, None) => at_start(range.trim_start_matches(['^', '~', '=', 'v', ' '])),
        _ => None,
    }
}

/// Each version of a package in a lockfile of npm, pnpm, Yarn, Bun, uv, Poetry, PDM or Pipenv.
/// They are searched and not parsed, because they run to megabytes.
pub(super) fn locked(lock: &str, package: &str) -> Vec<Version> {
    let version_at = |at: usize| {
        let (before, after) = (&lock[..at], &lock[at + package.len()..]);
        let follows = |leads: &[&str]| leads.iter().any(|lead| before.ends_with(lead));
        let heads_an_entry = (after.starts_with('@') && follows(&["\n", "\n\""]))
            || (after.starts_with('"') && follows(&["\nname = \""]))
            || (after.starts_with("\": {") && follows(&["node_modules/", " \""]));
        if heads_an_entry {
            at_start(after.split_once("version")?.1.trim_start_matches(['"', ':', '=', ' ']))
        } else {
            at_start(after.strip_prefix('@').filter(|_| follows(&["\n  ", "\n  '", "\n  /", "[\""]))?)
        }
    };
    memchr::memmem::find_iter(lock.as_bytes(), package).filter(|_| !package.is_empty()).filter_map(version_at).collect()
}
