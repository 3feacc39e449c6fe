//! Text of which only some parts are known, and wildcard matching.
//!
//! A value is a string in which single characters stand for what the action does not show, so it keeps its known
//! parts however it is joined, split or parsed again.

pub(crate) use consent::glob::wildcard;

/// Stands for a part of a value that could be anything.
pub const UNKNOWN: char = '\0';
/// Anything that neither starts at the root nor climbs out of a folder: a date, a number, a relative path.
pub(crate) const PLAIN: char = '\u{1}';
/// Separates the items of an array.
pub(crate) const ITEM: char = '\u{1f}';
/// Private-use characters from here on stand for values that the walk has a note about.
pub(crate) const FIRST_MARK: u32 = 0x10_0000;

pub(crate) fn is_hole(character: char) -> bool {
    character <= PLAIN || character as u32 >= FIRST_MARK
}

pub(crate) fn has_hole(text: &str) -> bool {
    text.contains(is_hole)
}

pub(crate) fn unknown() -> String {
    UNKNOWN.to_string()
}

/// The text, if there is some and all of it is known.
pub(crate) fn known(text: &str) -> Option<String> {
    (!text.is_empty() && !has_hole(text)).then(|| text.to_owned())
}

pub(crate) fn last_part(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or(path)
}

pub(crate) fn is_name(text: &str) -> bool {
    !text.starts_with(|first: char| first.is_ascii_digit())
        && !text.is_empty()
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

/// Whether text fits one of a pattern's `|` alternatives, in which `*` is anything. Letter case is ignored.
pub(crate) fn fits(pattern: &str, text: &str) -> bool {
    pattern.as_bytes().split(|byte| *byte == b'|').any(|choice| {
        wildcard(choice, text.as_bytes(), |byte| *byte == b'*', |want, got| want.eq_ignore_ascii_case(got))
    })
}

/// Whether a path fits a pattern, part by part. `**` is any number of parts.
pub(crate) fn fits_parts(pattern: &[&str], parts: &[&str]) -> bool {
    wildcard(pattern, parts, |part| *part == "**", |want, got| fits(want, got))
}

pub(crate) fn parts(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !part.is_empty()).collect()
}
