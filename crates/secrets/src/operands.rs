//! Secrets that only their position marks: the last operand of a command, or the second argument of a call.

/// Where the last of two or more operands starts, if the command that `rest` ends has a flag that marks it as a secret.
pub(crate) fn marked_last(rest: &str) -> Option<usize> {
    let list = catalog::list("secret-arguments");
    let (mut operands, mut is_marked, mut is_value, mut has_flags) = (Vec::new(), false, false, true);
    for (start, word) in words(rest) {
        if has_flags && word.starts_with('-') {
            let is_cluster = !word.starts_with("--");
            let has = |flag: &str| word == flag || is_cluster && flag.len() == 2 && word.contains(&flag[1..]);
            is_marked |= list.words("marks").any(has);
            is_value = list.words("values").any(|flag| has(flag) && word.ends_with(&flag[1..]));
            has_flags = word != "--";
        } else if !std::mem::take(&mut is_value) {
            operands.push(start);
        }
    }
    operands.last().copied().filter(|_| is_marked && operands.len() >= 2)
}

/// Each word and its start, up to the end of the command or of the quotes around it.
fn words(text: &str) -> Vec<(usize, &str)> {
    let (mut words, mut start, mut closer, mut before) = (Vec::new(), 0, None, ' ');
    for (at, next) in text.char_indices().chain([(text.len(), '\n')]) {
        let is_escaped = before == '\\';
        let closes_outer_quotes = "\"'".contains(next) && before.is_alphanumeric();
        let is_end = "\n;|&<>)".contains(next) && !is_escaped || closes_outer_quotes || next == '#' && at == start;
        match closer {
            Some(wanted) => closer = Some(wanted).filter(|_| next != wanted),
            None if is_end || next.is_ascii_whitespace() => {
                let word = &text[start..at];
                let is_descriptor = next == '>' && word.len() == 1;
                words.extend((!matches!(word, "" | "\\") && !is_descriptor).then_some((start, word)));
                if is_end {
                    break;
                }
                start = at + 1;
            }
            None if next == '(' => closer = Some(')'),
            None => closer = Some(next).filter(|next| "\"'`".contains(*next)),
        }
        before = next;
    }
    words
}

/// Where the second argument starts in `("user", "password")` or `=("user", "password")`, if it is a literal.
pub(crate) fn second_argument(rest: &str) -> Option<usize> {
    let inside = rest.trim_start_matches([' ', '=']).strip_prefix('(')?;
    let mut depth = 0;
    let end = inside.find(|next| {
        depth += i32::from(matches!(next, '(' | '[' | '{')) - i32::from(matches!(next, ')' | ']' | '}'));
        depth < 0 || depth == 0 && next == ','
    })?;
    let second = inside[end..].strip_prefix(',')?.trim_start();
    second.trim_start_matches('\\').starts_with(['"', '\'']).then_some(rest.len() - second.len())
}
