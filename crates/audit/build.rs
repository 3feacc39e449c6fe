//! Turns the files in `facts/` into Rust constants, so that start-up parses nothing and a misspelt key fails the build.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=facts");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("frameworks.rs"), frameworks()?)?;
    fs::write(out.join("libraries.rs"), libraries()?)?;
    fs::write(out.join("words.rs"), word_lists()?)?;
    Ok(())
}

fn read(path: &Path) -> Result<Table> {
    fs::read_to_string(path)?.parse().map_err(|error| format!("{}: {error}", path.display()).into())
}

fn files_in(folder: &str) -> Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn frameworks() -> Result<String> {
    let paths = [files_in("facts/agents")?, files_in("facts/triggers")?].concat();
    let items = paths.iter().map(|path| Ok(literal("framework", &Value::Table(read(path)?))));
    Ok(format!("&[{}]", items.collect::<Result<Vec<_>>>()?.join(",\n")))
}

/// Each `[[library]]` has its `packages`, and a list of calls for each effect. `*` stands for all other calls.
fn libraries() -> Result<String> {
    let mut items = String::new();
    for path in files_in("facts/effects")? {
        for library in read(&path)?["library"].as_array().into_iter().flatten().filter_map(Value::as_table) {
            let mut calls = String::new();
            for (effect, names) in library.iter().filter(|(key, _)| *key != "packages") {
                write!(calls, "Calls {{ effect: Effect::{}, names: {} }},", capitalised(effect), literal("", names))?;
            }
            writeln!(items, "Library {{ packages: {}, calls: &[{calls}] }},", literal("", &library["packages"]))?;
        }
    }
    Ok(format!("&[{items}]"))
}

fn capitalised(word: &str) -> String {
    word[..1].to_uppercase() + &word[1..]
}

/// A table under the key `agent` becomes the struct `Agent`, and a string under `kind` a variant of `TriggerKind`.
fn literal(key: &str, value: &Value) -> String {
    match value {
        Value::String(variant) if key == "kind" => format!("TriggerKind::{}", capitalised(variant)),
        Value::String(variant) if key == "refusal" => format!("Refusal::{}", capitalised(variant)),
        Value::String(text) => format!("{text:?}"),
        Value::Array(items) => format!("&[{}]", items.iter().map(|item| literal(key, item) + ",").collect::<String>()),
        Value::Table(fields) => {
            let fields: String =
                fields.iter().map(|(key, value)| [key, ":", &literal(key, value), ","].concat()).collect();
            format!("{0} {{ {fields} ..{0}::BLANK }}", capitalised(key))
        }
        other => other.to_string(),
    }
}

fn word_lists() -> Result<String> {
    let (mut constants, mut lists) = (String::new(), Vec::new());
    for path in files_in("facts/words")? {
        for (name, words) in read(&path)? {
            writeln!(constants, "pub(crate) const {}: Words = Words::numbered({});", name.to_uppercase(), lists.len())?;
            lists.push(words.as_str().ok_or("a word list is one string")?.to_owned());
        }
    }
    Ok(format!("{constants}const LISTS: &[&str] = &{lists:?};"))
}
