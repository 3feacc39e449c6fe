//! Parses words: quotes, escapes and every form that starts with `$`.

use super::parse::{MALFORMED, Parsed, Parser, ends_word};
use super::syntax::{Part, Word, continues_name, is_assignment};
use crate::text::unescape;

/// Longest first.
const OPERATORS: [&str; 15] = [":-", ":=", ":+", ":?", "##", "%%", "//", "-", "=", "+", "?", "#", "%", "/", ":"];

fn push(word: &mut Word, more: &str, is_quoted: bool) {
    match word.last_mut() {
        Some(Part::Text { text, quoted }) if *quoted == is_quoted => text.push_str(more),
        _ => word.push(Part::Text { text: more.to_owned(), quoted: is_quoted }),
    }
}

impl<'a> Parser<'a> {
    /// The next word, which is empty if an operator comes first.
    pub(super) fn word(&mut self) -> Parsed<Word> {
        self.count_word()?;
        let mut word = Word::new();
        loop {
            self.unquoted(&mut word, ends_word)?;
            let last = match word.last() {
                Some(Part::Text { text, quoted: false }) => text.chars().next_back(),
                _ => None,
            };
            if self.eat("<(") || self.eat(">(") {
                word.push(Part::Process(self.nested(Self::list)?));
                self.expect(")")?;
            } else if last == Some('=') && is_assignment(&word) && self.eat("(") {
                word.push(Part::Array(self.nested(Self::array)?));
            } else if matches!(last, Some('!' | '@' | '+' | '*' | '?')) && self.eat("(") {
                // An extended pattern, such as `!(keep)`, is read as `*`, which matches at least as much.
                self.count_word()?;
                let mut inner = Word::new();
                self.unquoted(&mut inner, |character| character == ')')?;
                self.expect(")")?;
                if let Some(Part::Text { text, .. }) = word.last_mut() {
                    text.pop();
                    text.push('*');
                }
                word.extend(inner.into_iter().filter(|part| !matches!(part, Part::Text { .. })));
            } else {
                return Ok(word);
            }
        }
    }

    fn array(&mut self) -> Parsed<Vec<Word>> {
        let mut items = Vec::new();
        loop {
            self.skip_lines()?;
            match self.word()? {
                item if item.is_empty() => return self.expect(")").map(|()| items),
                item => items.push(item),
            }
        }
    }

    fn take_char(&mut self) -> &'a str {
        let rest = self.rest();
        let length = rest.chars().next().map_or(0, char::len_utf8);
        self.at += length;
        &rest[..length]
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|character| !keep(character)).unwrap_or(rest.len());
        self.at += length;
        &rest[..length]
    }

    fn unquoted(&mut self, word: &mut Word, ends: fn(char) -> bool) -> Parsed<()> {
        while !self.rest().is_empty() && !self.rest().starts_with(ends) {
            if word.len() > 2 {
                self.count_word()?;
            }
            if self.eat("\\\n") {
            } else if self.eat("\\") {
                push(word, self.take_char(), true);
            } else if self.eat("'") {
                push(word, self.take_while(|character| character != '\''), true);
                self.expect("'")?;
            } else if self.eat("$'") {
                let text = self.escaped_until('\'')?;
                push(word, &unescape(text), true);
            } else if self.eat("\"") || self.eat("$\"") {
                push(word, "", true);
                word.extend(self.quoted_text(Some('"'))?);
            } else if !self.expansion(word, false)? {
                push(word, self.take_char(), false);
                push(
                    word,
                    self.take_while(|next| !ends(next) && !matches!(next, '\\' | '\'' | '"' | '$' | '`')),
                    false,
                );
            }
        }
        Ok(())
    }

    /// The inside of double quotes, or of a here-document if there is no closer.
    pub(super) fn quoted_text(&mut self, closer: Option<char>) -> Parsed<Word> {
        let mut word = Word::new();
        loop {
            let plain = self.take_while(|next| !matches!(next, '\\' | '$' | '`') && Some(next) != closer);
            if !plain.is_empty() {
                push(&mut word, plain, true);
            }
            if self.rest().chars().next() == closer {
                self.take_char();
                return Ok(word);
            } else if self.rest().is_empty() {
                return Err(MALFORMED);
            } else if self.eat("\\\n") {
            } else if self.eat("\\") {
                let special = self.rest().starts_with(|next| matches!(next, '\\' | '$' | '`') || Some(next) == closer);
                push(&mut word, if special { self.take_char() } else { "\\" }, true);
            } else if !self.expansion(&mut word, true)? {
                push(&mut word, self.take_char(), true);
            }
        }
    }

    fn escaped_until(&mut self, closer: char) -> Parsed<&'a str> {
        let start = self.at;
        loop {
            self.take_while(|character| character != closer && character != '\\');
            match self.take_char() {
                "\\" => self.take_char(),
                "" => return Err(MALFORMED),
                _ => return Ok(&self.source[start..self.at - 1]),
            };
        }
    }

    fn expansion(&mut self, word: &mut Word, quoted: bool) -> Parsed<bool> {
        let part = if self.eat("`") {
            let line = self.line();
            let text = self.escaped_until('`')?.replace("\\`", "`").replace("\\$", "$").replace("\\\\", "\\");
            Part::Substitution { list: self.within(&text, line, |parser| parser.list())?, quoted }
        } else if let Some(sum) = self.arithmetic("$((")? {
            Part::Arithmetic(sum)
        } else if self.eat("$(") {
            let list = self.nested(Self::list)?;
            self.expect(")")?;
            Part::Substitution { list, quoted }
        } else if self.eat("${") {
            self.nested(|parser| parser.braced_parameter(quoted))?
        } else if self.rest().strip_prefix('$').is_some_and(|after| after.starts_with(starts_parameter)) {
            self.at += 1;
            self.count_word()?;
            let named = self.rest().starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
            let name = if named { self.take_while(continues_name) } else { self.take_char() };
            Part::Parameter { name: name.to_owned(), operator: "", argument: Word::new(), quoted }
        } else {
            return Ok(false);
        };
        word.push(part);
        Ok(true)
    }

    fn braced_parameter(&mut self, quoted: bool) -> Parsed<Part> {
        // `${ command; }` runs a command in bash 5.3.
        if self.rest().starts_with([' ', '\t', '\n']) || self.eat("|") {
            let list = self.list()?;
            return self.expect("}").map(|()| Part::Substitution { list, quoted });
        }
        let length = !self.rest().starts_with("#}") && self.eat("#");
        let mut name = self.take_while(continues_name).to_owned();
        if name.is_empty() && self.rest().starts_with(starts_parameter) {
            name += self.take_char();
        }
        if self.eat("[@]") || self.eat("[*]") {
            name.push('@');
        }
        let operator = OPERATORS.into_iter().find(|operator| self.eat(operator));
        let mut argument = Word::new();
        if quoted && matches!(operator, Some(":-" | ":=" | ":+" | ":?")) {
            // An apostrophe is ordinary text here, and inner double quotes are dropped.
            argument = self.quoted_text(Some('}'))?;
            for part in &mut argument {
                if let Part::Text { text, .. } = part {
                    text.retain(|character| character != '"');
                }
            }
        } else {
            self.unquoted(&mut argument, |character| character == '}')?;
            self.expect("}")?;
        }
        let operator =
            if length { "length" } else { operator.unwrap_or(if argument.is_empty() { "" } else { "other" }) };
        Ok(Part::Parameter { name, operator, argument, quoted })
    }

    /// `((…))`, unless the brackets turn out to be two subshells.
    pub(super) fn arithmetic(&mut self, opener: &str) -> Parsed<Option<Word>> {
        let Some(inside) = self.rest().strip_prefix(opener) else { return Ok(None) };
        let mut open = 0;
        let close = inside.bytes().position(|byte| {
            open += i32::from(byte == b'(') - i32::from(byte == b')');
            open < 0
        });
        let Some(close) = close.filter(|close| inside[*close..].starts_with("))")) else { return Ok(None) };
        let line = self.line();
        self.at += opener.len() + close + 2;
        self.within(&inside[..close], line, |parser| parser.quoted_text(None)).map(Some)
    }
}

fn starts_parameter(character: char) -> bool {
    continues_name(character) || matches!(character, '@' | '*' | '#' | '?' | '$' | '!' | '-')
}
