//! The shell's patterns: braces, file names, and the trimming of `${name%pattern}`.

use std::path::Path;

use super::control::MAX_PASSES;
use super::syntax::{Part, Word};
use super::walk::{STEP, Walk};
use crate::text::{PLAIN, UNKNOWN, has_hole, unknown, wildcard};

const MAX_PATTERN_BYTES: usize = 1024;

/// Nothing, if there are too many.
fn choices(text: &str) -> Option<Vec<String>> {
    let (mut done, mut pending) = (Vec::new(), vec![text.to_owned()]);
    for _ in 0..4 * MAX_PASSES {
        let Some(text) = pending.pop() else { break };
        if text.len() > MAX_PATTERN_BYTES {
            return None;
        }
        let innermost = text.match_indices('}').find_map(|(close, _)| {
            let open = text[..close].rfind('{')?;
            Some((open, close, items(&text[open + 1..close])?))
        });
        match innermost {
            Some((open, close, items)) => {
                pending.extend(items.iter().rev().map(|item| format!("{}{item}{}", &text[..open], &text[close + 1..])));
            }
            None if done.contains(&text) => {}
            None => done.push(text),
        }
    }
    (pending.is_empty() && done.len() <= MAX_PASSES).then_some(done)
}

/// Each word that some braces stand for.
pub(crate) fn brace_choices(text: &str) -> Vec<String> {
    choices(text).unwrap_or_else(|| vec!["*".into()])
}

fn items(inside: &str) -> Option<Vec<String>> {
    if inside.contains(',') {
        return Some(inside.split(',').map(str::to_owned).collect());
    }
    let (first, last) = inside.split_once("..")?;
    Some(match (first.parse::<i32>(), last.parse::<i32>()) {
        (Ok(from), Ok(to)) if from.abs_diff(to) < MAX_PASSES as u32 => {
            let width = if first.starts_with('0') { first.len() } else { 0 };
            (from.min(to)..=from.max(to)).map(|number| format!("{number:0width$}")).collect()
        }
        _ => vec![PLAIN.to_string()],
    })
}

/// Whether a name fits a pattern with `*`, `?` and `[a-z]`.
pub(crate) fn name_fits(pattern: &str, name: &str) -> bool {
    let (mut pieces, mut rest) = (Vec::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let class = (first == '[').then(|| rest.find(']')).flatten().filter(|close| *close > 1);
        let (piece, after) = rest.split_at(class.map_or(first.len_utf8(), |close| close + 1));
        pieces.push(piece);
        rest = after;
    }
    let same = |piece: &&str, character: &char| match piece.strip_prefix('[').and_then(|class| class.strip_suffix(']'))
    {
        Some(class) => {
            let members: Vec<char> = class.trim_start_matches(['!', '^']).chars().collect();
            let in_range = |range: &[char]| range[1] == '-' && (range[0]..=range[2]).contains(character);
            (members.contains(character) || members.windows(3).any(in_range)) != class.starts_with(['!', '^'])
        }
        None => *piece == "?" || piece.starts_with(*character),
    };
    wildcard(&pieces, &name.chars().collect::<Vec<_>>(), |piece| *piece == "*", same)
}

impl Walk<'_> {
    /// The values of a word's parts, once for each choice in its braces.
    pub(super) fn braces(&mut self, word: &Word, values: Vec<String>) -> Vec<Vec<String>> {
        let mut all = vec![values];
        for (at, part) in word.iter().enumerate() {
            let Part::Text { text, quoted: false } = part else { continue };
            if !text.contains('{') {
                continue;
            }
            let size: usize = all.iter().flatten().map(|value| value.len() + 1).sum();
            let tries = 1_usize << text.matches([',', '{']).take(10).count();
            if !self.spend(STEP + 64 * size + 8 * tries * (text.len().min(MAX_PATTERN_BYTES) + 16)) {
                return Vec::new();
            }
            let choices = choices(text).filter(|choices| choices.len() * size <= super::MAX_BYTES);
            let choices = choices.unwrap_or_else(|| {
                let (before, after) = text.split_once('{').unwrap_or_default();
                let plain = !after.contains(['/', '~']) && !after.contains(",..") && !after.starts_with("..");
                vec![format!("{before}{}", if plain { PLAIN } else { UNKNOWN })]
            });
            let with = |values: &Vec<String>, choice: &String| {
                let mut values = values.clone();
                values[at].clone_from(choice);
                values
            };
            all = all.iter().flat_map(|values| choices.iter().map(|choice| with(values, choice))).collect();
        }
        all
    }

    /// `${name%pattern}` and its kin.
    pub(super) fn trim(&mut self, value: &str, operator: &str, pattern: &str) -> String {
        let from_start = operator.starts_with('#');
        if value.len() > MAX_PATTERN_BYTES / 4
            || pattern.len() > 64
            || !self.spend(4 * value.len() * (value.len() + pattern.len()))
        {
            return unknown();
        }
        let mut cuts: Vec<usize> = value.char_indices().map(|(at, _)| at).chain([value.len()]).collect();
        if from_start == (operator.len() == 2) {
            cuts.reverse();
        }
        let kept = cuts.into_iter().find_map(|at| {
            let (start, end) = value.split_at(at);
            let (cut, kept) = if from_start { (start, end) } else { (end, start) };
            name_fits(pattern, cut).then_some(kept)
        });
        kept.unwrap_or(value).to_owned()
    }

    /// The paths that fit a pattern, or the pattern itself if there are none.
    pub(crate) fn matching_paths(&mut self, pattern: String) -> Vec<String> {
        if has_hole(&pattern) || pattern.len() > MAX_PATTERN_BYTES || pattern == "[" || self.found.elsewhere {
            return vec![pattern];
        }
        let is_pattern = |part: &str| part.contains(['*', '?', '[']);
        let mut found = vec![String::new()];
        for part in pattern.split_inclusive('/') {
            if !is_pattern(part) {
                found.iter_mut().for_each(|path| *path += part);
                continue;
            }
            let (wanted, slash) = part.split_at(part.trim_end_matches('/').len());
            let mut next = Vec::new();
            for folder in &found {
                let place = self.resolve(&format!("{folder}.")).filter(|place| !has_hole(place));
                let mut names = place.map(|place| self.found.world.names(Path::new(&place))).unwrap_or_default();
                if !self.spend(8 * STEP + names.len() * (256 + 16 * wanted.len())) {
                    return vec![unknown()];
                }
                let takes_hidden = wanted.starts_with('.') || self.state.matches_hidden;
                names.retain(|name| (takes_hidden || !name.starts_with('.')) && name_fits(wanted, name));
                names.sort();
                next.extend(names.iter().map(|name| format!("{folder}{name}{slash}")));
            }
            if next.len() > MAX_PASSES {
                let fixed: String = pattern.split_inclusive('/').take_while(|part| !is_pattern(part)).collect();
                return vec![if pattern[fixed.len()..].contains("..") { unknown() } else { format!("{fixed}{PLAIN}") }];
            }
            found = next;
        }
        if !is_pattern(pattern.rsplit('/').next().unwrap_or_default()) {
            found.retain(|path| self.entry(path).is_some());
        }
        if found.is_empty() { vec![pattern] } else { found }
    }
}
