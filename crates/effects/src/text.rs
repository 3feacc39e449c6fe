//! Text of which only some parts are known, and wildcard matching.
//!
//! A value keeps its known parts however it is joined, split or parsed again, as shell, SQL, JSON or an address. So each
//! [`Hole`] is written into it as one reserved character, which [`literal`] keeps out of text from elsewhere.

pub(crate) use consent::glob::wildcard;

/// Longer shell text is `opaque`.
pub const MAX_BYTES: usize = 1 << 20;

/// A part of a value that the action does not show.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Hole {
    Any,
    /// Anything that neither starts at the root nor climbs out of a folder: a date, a number, a relative path.
    Plain,
    /// Something on which the walk has the note with this index, such as a credential.
    Noted(usize),
}

/// Stands for a part of a value that could be anything.
pub const UNKNOWN: char = '\0';
pub(crate) const PLAIN: char = '\u{1}';
/// Separates the items of an array.
pub(crate) const ITEM: char = '\u{1f}';
/// The last plane of private-use characters.
const FIRST_NOTED: u32 = 0x10_0000;

impl Hole {
    pub(crate) fn of(character: char) -> Option<Self> {
        match character {
            UNKNOWN => Some(Self::Any),
            PLAIN => Some(Self::Plain),
            _ => (character as u32).checked_sub(FIRST_NOTED).map(|index| Self::Noted(index as usize)),
        }
    }

    /// Nothing, once there are too many notes.
    pub(crate) fn character(self) -> Option<char> {
        match self {
            Self::Any => Some(UNKNOWN),
            Self::Plain => Some(PLAIN),
            Self::Noted(index) => char::from_u32(FIRST_NOTED.checked_add(index.try_into().ok()?)?),
        }
    }
}

/// Text as an agent or a file gave it. A reserved character in it claims nothing: it becomes [`Hole::Any`].
pub(crate) fn literal(text: &str) -> String {
    text.replace(|next| next == ITEM || is_hole(next), &unknown())
}

pub(crate) fn is_hole(character: char) -> bool {
    Hole::of(character).is_some()
}

/// Whether, as a path, it could lead anywhere.
pub(crate) fn starts_anywhere(text: &str) -> bool {
    text.chars().next().and_then(Hole::of).is_some_and(|hole| hole != Hole::Plain)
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

/// Backslash escapes, as `$'…'` and `printf` read them.
pub(crate) fn unescape(text: &str) -> String {
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once('\\') {
        plain += before;
        let Some(first) = after.chars().next() else { return plain };
        let (skip, radix, most) = match first {
            'x' => (1, 16, 2),
            'u' => (1, 16, 4),
            'U' => (1, 16, 8),
            _ => (0, 8, 3),
        };
        let digits = after[skip..].chars().take(most).take_while(|digit| digit.is_digit(radix)).count();
        let coded = u32::from_str_radix(&after[skip..skip + digits], radix).ok().and_then(char::from_u32);
        rest = &after[if coded.is_some() { skip + digits } else { first.len_utf8() }..];
        match (coded, first) {
            (Some(character), _) => plain += &literal(&character.to_string()),
            (_, character @ ('\\' | '\'' | '"')) => plain.push(character),
            (_, 'n') => plain.push('\n'),
            (_, 't') => plain.push('\t'),
            (_, other) => plain.extend(['\\', other]),
        }
    }
    plain + rest
}
