//! Lowers Python from ruff's syntax tree. Ruff's crates are unstable, so nothing outside this module names them.

mod declarations;
mod expressions;
mod statements;

use ruff_text_size::Ranged;

use crate::Kind;
use crate::builder::{Builder, Span, SyntaxError};

pub(crate) fn lower(out: &mut Builder) -> Result<(), SyntaxError> {
    let parsed = ruff_python_parser::parse_module(out.text)
        .map_err(|error| (error.location.start().to_usize(), error.error.to_string()))?;
    let module = parsed.syntax();
    out.node(Kind::Module, (0, out.text.len() as u32), |out| statements::statements(out, &module.body, &[]));
    Ok(())
}

fn at(syntax: &impl Ranged) -> Span {
    (syntax.start().to_u32(), syntax.end().to_u32())
}
