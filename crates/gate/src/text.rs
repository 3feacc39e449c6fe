//! Text for people to read, with other people's made safe to show.

use std::path::Path;

/// Control characters, and those that hide or reorder text, become visible escapes. Line breaks stay.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        let hides = matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{feff}')
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}');
        match character {
            '\n' => shown.push('\n'),
            '\t' => shown.push_str("    "),
            _ if character.is_control() || hides => shown.extend(character.escape_default()),
            _ => shown.push(character),
        }
    }
    shown
}

/// Printable, on one line, and at most `width` characters.
pub fn line(text: &str, width: usize) -> String {
    let text = printable(text.trim()).replace('\n', " ⏎ ");
    if text.chars().count() <= width {
        return text;
    }
    text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// Such as `1 file` or `3 files`.
pub fn count(count: impl TryInto<u64>, noun: &str) -> String {
    match count.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        count => format!("{count} {noun}s"),
    }
}

/// Such as `a, b and 3 more`.
pub fn list(items: impl IntoIterator<Item = impl ToString>, most: usize) -> String {
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > most {
        let rest = items.split_off(most).len();
        items.push(format!("{rest} more"));
    }
    match items.pop() {
        Some(last) if !items.is_empty() => format!("{} and {last}", items.join(", ")),
        last => last.unwrap_or_default(),
    }
}

/// A path or a repository's git directory as its owner would write it.
pub fn place(path: impl AsRef<Path>) -> String {
    let path = path.as_ref();
    let path = path.parent().filter(|_| path.ends_with(".git")).unwrap_or(path);
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(rest) => Path::new("~").join(rest).display().to_string(),
        None => path.display().to_string(),
    }
}

/// Prose with the paths in it shortened as [`place`] would.
pub fn with_tildes(prose: &str) -> String {
    std::env::home_dir().map_or(prose.to_owned(), |home| prose.replace(&format!(" {}/", home.display()), " ~/"))
}

/// The number of the line that holds this byte.
pub fn line_at(text: &str, offset: usize) -> usize {
    text[..text.floor_char_boundary(offset)].split('\n').count()
}
