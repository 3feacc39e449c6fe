//! The `[run]` and `[[price]]` tables of the owner's `config.toml`. A repository's file cannot set them, and has
//! only `[drill]`.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use gate::Home;
use proxy::Price;
use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    pub(crate) run: RunTable,
    #[serde(deserialize_with = "prices")]
    pub(crate) price: Vec<Price>,
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RunTable {
    /// As `--read`, for every run.
    read: Vec<PathBuf>,
    /// As `--env`, for every run.
    pub(crate) env: Vec<String>,
    /// Patterns for further hosts that may be read from without limit.
    pub(crate) free_hosts: Vec<String>,
    /// The most that one job's caches may hold.
    pub(crate) cache_megabytes: u64,
}

impl Default for RunTable {
    fn default() -> Self {
        Self { read: Vec::new(), env: Vec::new(), free_hosts: Vec::new(), cache_megabytes: 10_000 }
    }
}

impl RunTable {
    pub(crate) fn folders(&self, home: &Path) -> impl Iterator<Item = PathBuf> {
        self.read.iter().map(move |path| home.join(path.strip_prefix("~").unwrap_or(path)))
    }
}

fn prices<'de, D: Deserializer<'de>>(tables: D) -> Result<Vec<Price>, D::Error> {
    let prices = Vec::<Price>::deserialize(tables)?;
    let rates = |price: &Price| [Some(price.input), Some(price.output), price.cache_read, price.cache_write];
    match prices.iter().find(|price| rates(price).into_iter().flatten().any(|rate| !rate.is_finite() || rate < 0.0)) {
        Some(wrong) => Err(D::Error::custom(format!("a price of {} is not a number of dollars", wrong.model))),
        None => Ok(prices),
    }
}

impl Config {
    pub(crate) fn load(home: &Home) -> Result<Self> {
        read(&home.policy())
    }
}

/// The arguments that a workspace's `sayso.toml` gives for a drill, by tool.
pub(crate) fn drill_arguments(workspace: &Path) -> Result<BTreeMap<String, Value>> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct File {
        drill: Drill,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, deny_unknown_fields)]
    struct Drill {
        arguments: BTreeMap<String, Value>,
    }
    Ok(read::<File>(&workspace.join("sayso.toml"))?.drill.arguments)
}

fn read<T: Default + DeserializeOwned>(file: &Path) -> Result<T> {
    let text = match std::fs::read_to_string(file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(T::default()),
        text => text.with_context(|| format!("{} cannot be read", file.display()))?,
    };
    let text = text.trim_start_matches('\u{feff}');
    toml::from_str(text).map_err(|error| {
        let before = &text[..text.floor_char_boundary(error.span().map_or(0, |span| span.start))];
        anyhow!("{} line {}: {}", file.display(), before.split('\n').count(), error.message())
    })
}
