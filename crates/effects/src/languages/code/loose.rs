//! Reads any language of names, quotes and brackets, far enough to find its calls and assignments.

use std::iter::Peekable;
use std::vec::IntoIter;

use super::{Depth, Expr, Language};
use crate::text::{PLAIN, fits, unescape};

/// Ruby and Perl call these without brackets.
const BARE_CALLS: &str = "p|pp|puts|print|echo|unlink|rmdir|glob|system|exec|require";

#[derive(PartialEq)]
enum Token<'a> {
    Name(&'a str),
    Text(String),
    Sign(char),
}

struct Tokens<'a>(Peekable<IntoIter<Token<'a>>>);

pub(super) fn parse(text: &str, language: Language) -> Expr {
    let (mut tokens, mut all) = (Tokens(tokens(text, language).into_iter().peekable()), Vec::new());
    while tokens.0.peek().is_some() {
        all.extend(tokens.items(Depth(0)));
    }
    Expr::Block(all)
}

/// The name after each `.`, `->` and `::`.
pub(crate) fn methods(text: &str) -> Vec<&str> {
    let tokens = tokens(text, Language::Other);
    let names = tokens.windows(2).filter_map(|pair| match pair {
        [Token::Sign('.'), Token::Name(name)] => Some(*name),
        _ => None,
    });
    names.collect()
}

impl Tokens<'_> {
    /// Takes the next token if it is one of these signs.
    fn sign(&mut self, signs: &str) -> Option<char> {
        let &Token::Sign(sign) = self.0.peek()? else { return None };
        self.0.next_if(|_| signs.contains(sign)).map(|_| sign)
    }

    fn eat(&mut self, signs: &str) -> bool {
        self.sign(signs).is_some()
    }

    /// What stands up to the closing bracket. `key: value` and `key=value` among them are one last record.
    fn items(&mut self, depth: Depth) -> Vec<Expr> {
        let (mut items, mut keywords) = (Vec::new(), Vec::new());
        while self.0.peek().is_some() && !self.eat(")]}") {
            if self.eat(",;") {
                continue;
            }
            match self.expression(depth) {
                Expr::Name(key) | Expr::Text(key) if self.eat(":") => keywords.push((key, self.expression(depth))),
                item => items.push(item),
            }
        }
        items.extend((!keywords.is_empty()).then_some(Expr::Record(keywords)));
        items
    }

    fn expression(&mut self, depth: Depth) -> Expr {
        if depth.0 >= super::MAX_DEPTH {
            self.0.by_ref().for_each(drop);
        }
        depth.deeper(|depth| {
            let operand = self.operand(depth);
            match self.sign("=+/") {
                Some('=') => operand.assign(self.expression(depth)),
                Some('+') => Expr::Join(vec![operand, self.expression(depth)]),
                Some('/') => operand.member("joinpath").call(vec![self.expression(depth)]),
                _ => operand,
            }
        })
    }

    fn operand(&mut self, depth: Depth) -> Expr {
        let mut operand = match self.0.next_if(|token| !matches!(token, Token::Sign(')' | ']' | '}' | ',' | ';'))) {
            Some(Token::Name(name)) => Expr::Name(name.into()),
            Some(Token::Text(text)) => Expr::Text(text),
            Some(Token::Sign('(')) => match <[Expr; 1]>::try_from(self.items(depth)) {
                Ok([only]) => only,
                Err(several) => Expr::List(several),
            },
            Some(Token::Sign('[')) => Expr::List(self.items(depth)),
            Some(Token::Sign('{')) => match <[Expr; 1]>::try_from(self.items(depth)) {
                Ok([only]) => only,
                Err(several) => Expr::Block(several),
            },
            _ => return Expr::Unknown,
        };
        for _ in depth.0..super::MAX_DEPTH {
            let is_bare_call = matches!(&operand, Expr::Name(name) if fits(BARE_CALLS, name));
            let has_bare_arguments = match self.0.peek() {
                Some(Token::Text(_)) => is_bare_call || matches!(operand, Expr::Member(..)),
                next => is_bare_call && matches!(next, Some(Token::Name(_))),
            };
            let is_perls_environment = matches!(&operand, Expr::Name(name) if name == "ENV");
            operand = match self.sign(if is_perls_environment { "([{." } else { "([." }) {
                Some('(') => operand.call(self.items(depth)),
                Some('[' | '{') => {
                    let key = match self.items(depth).into_iter().next() {
                        Some(Expr::Name(name)) if !name.contains(char::is_lowercase) => Expr::Text(name),
                        key => key.unwrap_or_default(),
                    };
                    Expr::Member(operand.into(), key.into())
                }
                Some(_) => match self.0.next_if(|token| matches!(token, Token::Name(_))) {
                    Some(Token::Name(name)) => operand.member(name),
                    // Perl and PHP join text with a dot.
                    _ => Expr::Join(vec![operand, self.expression(depth)]),
                },
                None if has_bare_arguments => {
                    let mut arguments = vec![self.expression(depth)];
                    while self.eat(",") {
                        arguments.push(self.expression(depth));
                    }
                    operand.call(arguments)
                }
                _ => return operand,
            };
        }
        Expr::TooDeep
    }
}

fn tokens(text: &str, language: Language) -> Vec<Token<'_>> {
    let (mut found, mut rest, mut open) = (Vec::new(), text, 0_usize);
    let is_word = |next: char| next.is_alphanumeric() || next == '_';
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            _ if first == '#' || rest.starts_with("// ") => length = rest.find('\n').unwrap_or(rest.len()),
            _ if rest.starts_with("->") || rest.starts_with("::") => {
                found.push(Token::Sign('.'));
                length = 2;
            }
            '"' | '\'' | '`' => {
                let quote = ["\"\"\"", "'''"].into_iter().find(|triple| rest.starts_with(triple)).unwrap_or(&rest[..1]);
                let inside = &rest[quote.len()..];
                let is_escaped =
                    |at: usize| inside[..at].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
                let end =
                    inside.match_indices(quote).map(|(at, _)| at).find(|at| !is_escaped(*at)).unwrap_or(inside.len());
                let prefix = found.pop_if(|last| matches!(last, Token::Name("f" | "r" | "b" | "rb")));
                let is_template = first == '`' || prefix == Some(Token::Name("f"));
                let literal = unescape(&inside[..end]).replace("$ENV{HOME}/", "~/").replace("#{Dir.home}/", "~/");
                let literal = literal.replace("${", "{");
                let pieces = literal.split(|next| is_template && matches!(next, '{' | '}')).step_by(2);
                let literal = Token::Text(pieces.collect::<Vec<_>>().join(&PLAIN.to_string()));
                // Ruby, Perl and PHP run what stands in backticks.
                if first == '`' && language == Language::Other {
                    found.extend([Token::Name("shell_exec"), Token::Sign('('), literal, Token::Sign(')')]);
                } else {
                    found.push(literal);
                }
                length = rest.len().min(end + 2 * quote.len());
            }
            _ if is_word(first) => {
                length = rest.find(|next| !is_word(next)).unwrap_or(rest.len());
                found.push(Token::Name(&rest[..length]));
            }
            '\n' if open == 0 => found.push(Token::Sign(';')),
            _ if first.is_whitespace() || first == '$' => {}
            _ => {
                open = (open + usize::from(matches!(first, '(' | '[')))
                    .saturating_sub(usize::from(matches!(first, ')' | ']')));
                found.push(Token::Sign(first));
            }
        }
        rest = &rest[length..];
    }
    found
}
