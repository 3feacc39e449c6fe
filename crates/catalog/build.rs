//! Compiles `data/` into one string and tables of offsets, which need no parsing or relocation at start-up.

use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const KINDS: [&str; 5] = ["agent", "list", "operation", "program", "service"];

#[derive(Default)]
struct Tables {
    text: String,
    /// Where each piece of it starts. Sharing them keeps the keys on few pages.
    starts: BTreeMap<String, usize>,
    /// A section's names, and where its rows start.
    sections: Vec<(String, usize)>,
    rows: Vec<String>,
    actions: Vec<String>,
    index: BTreeMap<(usize, String), (String, usize)>,
    /// Each section once, by its kind and its first name.
    by_kind: BTreeMap<(usize, String), usize>,
}

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=data");
    let mut tables = Tables::default();
    for file in files(Path::new("data"))? {
        // A line that starts with a space continues the one before it.
        for line in fs::read_to_string(&file)?.replace("\r\n", "\n").replace("|\n  ", "|").replace("\n  ", " ").lines()
        {
            tables.add(line.trim()).map_err(|error| format!("{}: {error}: {line}", file.display()))?;
        }
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("text"), &tables.text)?;
    Ok(fs::write(out.join("tables.rs"), tables.source())?)
}

fn files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        found.extend(if path.is_dir() { files(&path)? } else { vec![path] });
    }
    found.retain(|path| path.extension().is_some_and(|extension| extension == "rules"));
    found.sort();
    Ok(found)
}

fn camel_case(name: &str) -> String {
    let words = name.split(['.', '-']).filter_map(|word| word.split_at_checked(1));
    words.map(|(first, rest)| first.to_uppercase() + rest).collect()
}

impl Tables {
    fn span(&mut self, text: &str) -> String {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let start = *self.starts.entry(text.clone()).or_insert(self.text.len());
        if start == self.text.len() {
            self.text += &text;
        }
        format!("Span({start}, {})", start + text.len())
    }

    fn add(&mut self, line: &str) -> Result<()> {
        if line.is_empty() || line.starts_with('#') {
            return Ok(());
        }
        if let Some(header) = line.strip_prefix('[').and_then(|line| line.strip_suffix(']')) {
            return self.open(header);
        }
        let first = self.actions.len();
        let (key, value) = if let Some((pattern, actions)) = line.split_once("=> ") {
            for action in actions.split(", ") {
                let (name, sources) = action.trim().split_once(' ').unwrap_or((action.trim(), ""));
                let verb = match name {
                    _ if name.contains('.') || matches!(name, "deploy" | "opaque") => {
                        format!("Effect(Capability::{})", camel_case(name))
                    }
                    _ => camel_case(name),
                };
                let sources = self.span(sources);
                self.actions.push(format!("Action {{ verb: Verb::{verb}, sources: {sources} }}"));
            }
            ("", pattern)
        } else {
            line.split_once(": ").filter(|(key, _)| !key.contains(' ')).ok_or("expected a setting or a rule")?
        };
        let (key, value) = (self.span(key), self.span(value));
        self.rows.push(format!("Row {{ key: {key}, value: {value}, actions: Span({first}, {}) }}", self.actions.len()));
        Ok(())
    }

    fn open(&mut self, header: &str) -> Result<()> {
        let (kind, names) = header.split_once(' ').ok_or("a section needs a kind and a name")?;
        let order = KINDS.iter().position(|known| *known == kind).ok_or("unknown kind of section")?;
        for name in names.split_whitespace() {
            let entry = (self.span(name), self.sections.len());
            if self.index.insert((order, name.to_owned()), entry).is_some() {
                return Err(format!("{name} is defined twice").into());
            }
        }
        self.by_kind.insert((order, names.split(' ').next().unwrap_or_default().into()), self.sections.len());
        let names = self.span(names);
        self.sections.push((names, self.rows.len()));
        Ok(())
    }

    fn source(&self) -> String {
        let ends = self.sections.iter().skip(1).map(|section| section.1).chain([self.rows.len()]);
        let sections = self
            .sections
            .iter()
            .zip(ends)
            .map(|((names, start), end)| format!("Section {{ names: {names}, rows: Span({start}, {end}) }}"));
        let index = self
            .index
            .iter()
            .map(|((kind, _), (name, section))| format!("(Kind::{}, {name}, {section})", camel_case(KINDS[*kind])));
        let table = |name: &str, item: &str, items: &[String]| {
            format!("static {name}: [{item}; {}] = [\n{}\n];\n", items.len(), items.join(",\n"))
        };
        let before = |kind| self.by_kind.range(..(kind, String::new())).count();
        let kinds = (0..KINDS.len()).map(|kind| format!("Span({}, {})", before(kind), before(kind + 1)));
        table("SECTIONS", "Section", &sections.collect::<Vec<_>>())
            + &table("INDEX", "(Kind, Span, u16)", &index.collect::<Vec<_>>())
            + &table("BY_KIND", "u16", &self.by_kind.values().map(usize::to_string).collect::<Vec<_>>())
            + &table("ALL", "Span", &kinds.collect::<Vec<_>>())
            + &table("ROWS", "Row", &self.rows)
            + &table("ACTIONS", "Action", &self.actions)
    }
}
