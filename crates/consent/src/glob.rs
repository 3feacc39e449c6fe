//! The patterns of scopes: `*` is any run of characters, slashes included; `?` is one; `\` makes the next one plain.

#[derive(Clone, Copy, PartialEq)]
enum Token {
    Any,
    One,
    Plain(char),
}

fn tokens(pattern: &str) -> impl Iterator<Item = Token> {
    let mut characters = pattern.chars();
    std::iter::from_fn(move || {
        Some(match characters.next()? {
            '*' => Token::Any,
            '?' => Token::One,
            '\\' => Token::Plain(characters.next().unwrap_or('\\')),
            other => Token::Plain(other),
        })
    })
}

pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text): (Vec<_>, Vec<_>) = (tokens(pattern).collect(), text.chars().collect());
    wildcard(
        &pattern,
        &text,
        |&token| token == Token::Any,
        |&token, &got| token == Token::One || token == Token::Plain(got),
    )
}

/// Matches with one point to return to, so that no pattern takes exponential time.
pub fn wildcard<P, T>(pattern: &[P], text: &[T], is_star: impl Fn(&P) -> bool, same: impl Fn(&P, &T) -> bool) -> bool {
    let (mut want, mut got, mut retry) = (0, 0, None);
    while got < text.len() {
        match (pattern.get(want), retry) {
            (Some(star), _) if is_star(star) => {
                want += 1;
                retry = Some((want, got));
            }
            (Some(item), _) if same(item, &text[got]) => (want, got) = (want + 1, got + 1),
            (_, Some((after_star, from))) => {
                (want, got) = (after_star, from + 1);
                retry = Some((want, got));
            }
            _ => return false,
        }
    }
    pattern[want..].iter().all(is_star)
}

/// The pattern that matches `text` and nothing else.
pub fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('*', "\\*").replace('?', "\\?")
}

/// What every match begins with.
pub(crate) fn plain_prefix(pattern: &str) -> String {
    tokens(pattern)
        .map_while(|token| if let Token::Plain(character) = token { Some(character) } else { None })
        .collect()
}
