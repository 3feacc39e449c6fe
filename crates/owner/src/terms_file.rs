//! The terms of a grant, from a TOML file.

use std::path::Path;

use consent::Dimension;
use effects::World;
use gate::{Error, Result, time};
use serde::Deserialize;

use crate::ensure;
use crate::terms::{Terms, WantedScope, capability, count_limit, spend_limit};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TermsFile {
    #[serde(rename = "for")]
    life: Option<String>,
    until: Option<toml::Value>,
    spend: Option<toml::Value>,
    review: Option<String>,
    allow: Vec<toml::Spanned<toml::Table>>,
}

/// A value, or each of a list, as it would be typed after a flag.
fn as_typed(value: &toml::Value) -> Vec<String> {
    match value {
        toml::Value::Array(values) => values.iter().flat_map(as_typed).collect(),
        toml::Value::String(text) => vec![text.clone()],
        toml::Value::Datetime(moment) => vec![moment.to_string()],
        other => vec![other.to_string()],
    }
}

pub fn read(path: &Path, world: &dyn World) -> Result<Terms> {
    let text = std::fs::read_to_string(path);
    let text = text.map_err(|cause| Error::invalid(format!("cannot read {}: {cause}", path.display())))?;
    let text = text.trim_start_matches('\u{feff}');
    let at = |offset: usize, cause: &dyn std::fmt::Display| {
        Error::invalid(format!("{} line {}: {cause}", path.display(), gate::text::line_at(text, offset)))
    };
    let file: TermsFile =
        toml::from_str(text).map_err(|error| at(error.span().map_or(0, |span| span.start), &error.message()))?;
    let fault =
        |key: &'static str| move |cause: String| Error::invalid(format!("{}: `{key}`: {cause}", path.display()));
    let life = file.life.as_deref().map(time::parse_span).transpose().map_err(fault("for"))?;
    let until = file.until.map(|until| time::parse_moment(&as_typed(&until).concat()));
    let until = until.transpose().map_err(fault("until"))?;
    ensure!(life.is_none() || until.is_none(), "{} has both `for` and `until`; keep one", path.display());
    let limits = file.spend.iter().flat_map(as_typed).map(|spend| spend_limit(&spend)).collect::<Result<_, _>>();
    let expires = until.or(life.map(|life| time::now() + life));
    let mut terms = Terms { limits: limits.map_err(fault("spend"))?, expires, review: file.review, ..Terms::default() };
    for table in &file.allow {
        allow(&mut terms, table.get_ref(), world).map_err(|cause| at(table.span().start, &cause))?;
    }
    Ok(terms)
}

fn allow(terms: &mut Terms, table: &toml::Table, world: &dyn World) -> Result<()> {
    let names = table.get("capability").map(as_typed).ok_or_else(|| Error::invalid("`capability` is missing"))?;
    let known = |name: &String| capability(name).map_err(|cause| Error::invalid(format!("`{name}`: {cause}")));
    let capabilities = names.iter().map(known).collect::<Result<Vec<_>>>()?;
    let mut wanted = WantedScope { prefix: "--", ..WantedScope::default() };
    for (key, value) in table {
        match (key.as_str(), Dimension::ALL.into_iter().find(|dimension| dimension.name() == key)) {
            (_, Some(dimension)) => drop(wanted.scope.insert(dimension, as_typed(value))),
            ("own", _) => wanted.own = value.as_bool().ok_or_else(|| Error::invalid("`own` is true or false"))?,
            ("max", _) => {
                for (name, max) in names.iter().flat_map(|name| as_typed(value).into_iter().map(move |max| (name, max)))
                {
                    let limit = count_limit(&format!("{name}={max}"));
                    terms.limits.push(limit.map_err(|_| Error::invalid("`max` is like 10 or \"10/day\""))?);
                }
            }
            _ => ensure!(
                key == "capability",
                "unknown key `{key}`; the keys are `capability`, `max`, `own` and the scope flags' names"
            ),
        }
    }
    terms.rules.extend(wanted.rules(&capabilities, world)?);
    Ok(())
}
