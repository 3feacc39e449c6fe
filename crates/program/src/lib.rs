//! A small language-neutral summary of source code, and each language's lowering into it.
//! Never knows agents or rules.

mod builder;
mod fields;
mod kind;
mod node;
mod python;
mod typescript;

use std::fmt;
use std::rc::Rc;

pub use kind::{Kind, Modifier};
pub use node::{Module, Node};

/// Syntax that nests deeper than this is refused, so that no walk over a summary can overflow a stack.
pub const MAX_DEPTH: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    JavaScript,
    TypeScript,
    Tsx,
    Python,
}

impl Language {
    pub fn of_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "js" | "jsx" | "mjs" | "cjs" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            "py" => Some(Self::Python),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unreadable {
    Syntax { line: u32, message: String },
    TooDeep,
}

impl fmt::Display for Unreadable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { line, message } => write!(out, "syntax error on line {line}: {message}"),
            Self::TooDeep => write!(out, "nested more than {MAX_DEPTH} levels deep"),
        }
    }
}

/// Parses `text`, which must be under 4 GiB. `file` is the caller's own number for it.
pub fn summarise(file: u32, text: Rc<String>, language: Language) -> Result<Module, Unreadable> {
    if language != Language::Python && typescript::backtracking::is_endless(text.as_bytes()) {
        return Err(Unreadable::TooDeep);
    }
    let mut builder = builder::Builder::new(&text);
    let lowered = match language {
        Language::Python => python::lower(&mut builder),
        _ => typescript::lower(&mut builder, language),
    };
    if let Err((offset, message)) = lowered {
        let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() as u32 + 1;
        return Err(Unreadable::Syntax { line, message });
    }
    let tree = builder.finish().ok_or(Unreadable::TooDeep)?;
    Ok(Module::new(file, text, tree))
}
