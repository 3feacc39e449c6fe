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
    let (mut in_pattern, mut in_text) = (0, 0);
    // Going back to the latest star alone is enough, which keeps the cost at most the product of the lengths.
    let mut latest_star = None;
    while let Some(&character) = text.get(in_text) {
        match (pattern.get(in_pattern), latest_star) {
            (Some(Token::Any), _) => {
                in_pattern += 1;
                latest_star = Some((in_pattern, in_text));
            }
            (Some(&token), _) if token == Token::One || token == Token::Plain(character) => {
                (in_pattern, in_text) = (in_pattern + 1, in_text + 1);
            }
            (_, Some((after_star, taken))) => {
                (in_pattern, in_text) = (after_star, taken + 1);
                latest_star = Some((in_pattern, in_text));
            }
            (_, None) => return false,
        }
    }
    pattern[in_pattern..].iter().all(|&token| token == Token::Any)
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
