//! Finds the assignments in a shell profile, and in files with one setting on a line: `.env`, INI and flat YAML.

use std::ops::Range;

pub(super) struct Assignment<'a> {
    pub(super) name: &'a str,
    /// Without the quotes around it.
    pub(super) value: Range<usize>,
    /// It becomes a variable of the programs that the shell starts.
    pub(super) is_exported: bool,
    /// It is made from other variables, or from a command's output.
    pub(super) is_computed: bool,
}

/// The place of the quote that closes the one at the start of `text`.
fn closing_quote(text: &str) -> Option<usize> {
    let quote = *text.as_bytes().first().filter(|first| b"\"'`".contains(first))?;
    let mut bytes = text.bytes().enumerate().skip(1);
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' if quote != b'\'' => drop(bytes.next()),
            _ if byte == quote => return Some(at),
            _ => {}
        }
    }
    None
}

/// Settings that are commented out count too: people keep their other keys that way.
pub(super) fn settings(text: &str) -> Vec<Assignment<'_>> {
    let (mut found, mut next) = (Vec::new(), 0);
    while next < text.len() {
        let end = text[next..].find(['\n', '\r']).map_or(text.len(), |length| next + length);
        let line = text[next..end].trim_start_matches([' ', '\t', '#', ';', '\u{feff}']);
        let is_comment = text[next..end - line.len()].contains(['#', ';']);
        let line = line.strip_prefix("export ").unwrap_or(line).trim_start();
        next = end + 1;
        let Some(sign) = [line.find('='), line.find(": ")].into_iter().flatten().min() else { continue };
        let (name, value) = (line[..sign].trim().trim_matches('"'), line[sign + 1..].trim_start());
        if name.is_empty() || name.contains([' ', '[']) {
            continue;
        }
        let start = end - value.len();
        let range = match closing_quote(if is_comment { value } else { &text[start..] }) {
            Some(length) => start + 1..start + length,
            None => start..start + value.split(" #").next().unwrap_or(value).trim_end().len(),
        };
        next = next.max(range.end + 1);
        let is_computed = is_reference(&text[range.clone()]);
        found.push(Assignment { name, value: range, is_exported: false, is_computed });
    }
    found
}

/// `$NAME`, `${NAME}` or `$(command)`, and not a password or a hash that begins with a dollar.
pub(super) fn is_reference(value: &str) -> bool {
    let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_uppercase() || b"_0123456789".contains(&byte));
    let is_enclosed = |rest: &str| rest.starts_with(['{', '(']) && rest.ends_with(['}', ')']) && !rest.contains(":-");
    value.strip_prefix('$').is_some_and(|rest| is_name(rest) || is_enclosed(rest))
}

/// Each simple command, as the places of its words. A comment is read as a command that ends with its line.
fn commands(text: &str) -> Vec<Vec<Range<usize>>> {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let (mut commands, mut words, mut limit) = (Vec::new(), Vec::new(), text.len());
    while at < bytes.len() {
        match bytes[at] {
            b' ' | b'\t' | b'\r' => at += 1,
            b'\\' if bytes.get(at + 1) == Some(&b'\n') => at += 2,
            byte @ (b'\n' | b';' | b'&' | b'|' | b'#') => {
                commands.push(std::mem::take(&mut words));
                match byte {
                    b'#' => limit = text[at..].find('\n').map_or(text.len(), |length| at + length),
                    b'\n' => limit = text.len(),
                    _ => {}
                }
                at += 1;
            }
            _ => {
                let (start, mut depth) = (at, 0_usize);
                while at < limit && (depth > 0 || !b" \t\r\n;&|".contains(&bytes[at])) {
                    match bytes[at] {
                        b'\\' => at += 1,
                        b'(' => depth += 1,
                        b')' => depth = depth.saturating_sub(1),
                        b'"' | b'\'' | b'`' => at += closing_quote(&text[at..limit]).unwrap_or(0),
                        _ => {}
                    }
                    at += 1;
                }
                at = at.min(limit).max(start + 1);
                words.push(start..text.ceil_char_boundary(at));
                at = text.ceil_char_boundary(at);
            }
        }
    }
    commands.push(words);
    commands
}

/// `NAME=value` in sh, bash and zsh, and `set -gx NAME value` in fish.
pub(super) fn profile(text: &str) -> Vec<Assignment<'_>> {
    let assignment = |name, value: Range<usize>, is_exported| {
        let written = &text[value.clone()];
        let is_quoted = closing_quote(written).is_some_and(|at| at + 1 == written.len()) && !written.starts_with('`');
        let is_computed = !written.starts_with('\'') && written.contains(['$', '`', '(']);
        Assignment {
            name,
            value: if is_quoted { value.start + 1..value.end - 1 } else { value },
            is_exported,
            is_computed,
        }
    };
    let mut found = Vec::new();
    for words in commands(text) {
        let word = |place: &Range<usize>| &text[place.clone()];
        if words.first().map(word) == Some("set") {
            let (flags, rest): (Vec<_>, Vec<_>) = words[1..].iter().partition(|place| word(place).starts_with('-'));
            let is_exported = flags.iter().any(|flag| word(flag).contains('x'));
            found.extend(rest.iter().skip(1).map(|value| assignment(word(rest[0]), (*value).clone(), is_exported)));
            continue;
        }
        let is_exported = words.iter().any(|place| matches!(word(place), "export" | "-x" | "-gx"));
        for place in &words {
            let is_name = |name: &str| name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
            if let Some((name, _)) = word(place).split_once('=').filter(|(name, _)| !name.is_empty() && is_name(name)) {
                found.push(assignment(name, place.start + name.len() + 1..place.end, is_exported));
            }
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn pairs(text: &str, found: Vec<Assignment<'_>>) -> Vec<String> {
        found.into_iter().map(|one| format!("{}={}", one.name, &text[one.value])).collect()
    }

    #[test]
    fn settings_are_found_however_they_are_saved() {
        let text = "\u{feff}A=1\r\nexport B = 'x y' # note\n# C=old\nD=\"line\nline\"\n  e: f\nG=a#b\n[h]\n# it's prose: no\nI=";
        assert_eq!(pairs(text, settings(text)), ["A=1", "B=x y", "C=old", "D=line\nline", "e=f", "G=a#b", "I="]);
    }

    #[test]
    fn a_profile_is_read_as_a_shell_would() {
        let text =
            "# don't\nexport A='p$s' B=\"$(pass show x)\"; C=3 run\nset -gx D d\n#export E=old\n[ -f x ] && F=a\\ b";
        assert_eq!(pairs(text, profile(text)), ["A=p$s", "B=$(pass show x)", "C=3", "D=d", "E=old", "F=a\\ b"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn values_are_in_order_and_never_overlap(text in "(set |export |[a=:#;'\"`\\\\()$é \r\n]){0,40}") {
            for found in [settings(&text), profile(&text)] {
                prop_assert!(found.iter().all(|one| text.get(one.value.clone()).is_some()));
                prop_assert!(found.windows(2).all(|pair| pair[0].value.end <= pair[1].value.start));
            }
        }
    }
}
