//! The shell text inside package scripts, Makefiles, Dockerfiles and Procfiles.

use std::collections::HashMap;

use super::kind::Kind;
use super::tree::Tree;

/// Shell text, and where it stands.
#[derive(Clone)]
pub(super) struct Recipe {
    /// The script or target that runs it.
    pub(super) name: String,
    pub(super) line: u32,
    pub(super) text: String,
}

pub(super) fn read(tree: &Tree<'_>, file: &str, kind: Kind) -> Vec<Recipe> {
    let text = tree.text(file).unwrap_or_default();
    let recipe = |name: &str, line, text: &str| Recipe { name: name.into(), line, text: text.into() };
    match kind {
        Kind::Script => vec![recipe("", 1, &text)],
        Kind::Package => {
            let package = tree.document(file).unwrap_or_default();
            package.items("scripts").iter().map(|script| recipe(&script.key, script.line, &script.text)).collect()
        }
        Kind::Makefile => makefile(&text),
        Kind::Procfile => {
            let entries = text.lines().zip(1..).filter_map(|(line, number)| Some((line.split_once(':')?, number)));
            entries
                .filter(|((name, _), _)| !name.contains('#'))
                .map(|((name, text), line)| recipe(name, line, text))
                .collect()
        }
        Kind::Dockerfile => dockerfile(&text).into_iter().collect(),
        _ => Vec::new(),
    }
}

/// Each line with its number, joined to those that continue it. The backslashes stay.
pub(super) fn logical_lines(text: &str) -> Vec<(u32, String)> {
    let mut lines: Vec<(u32, String)> = Vec::new();
    for (line, number) in text.lines().zip(1..) {
        match lines.last_mut().filter(|(_, last)| last.ends_with('\\')) {
            Some((_, last)) => last.extend(["\n", line]),
            None => lines.push((number, line.into())),
        }
    }
    lines
}

pub(super) fn quoted(word: &str) -> String {
    format!("'{}' ", word.replace('\'', r"'\''"))
}

/// What the container runs: its last entry point and command.
fn dockerfile(text: &str) -> Option<Recipe> {
    let lines = logical_lines(text);
    let last = |instruction: &str| {
        lines.iter().rev().find_map(|(number, line)| {
            let (_, rest) =
                line.trim_start().split_once(' ').filter(|(first, _)| first.eq_ignore_ascii_case(instruction))?;
            let words = serde_json::from_str::<Vec<String>>(&rest.replace("\\\n", " "));
            Some((
                *number,
                words.map_or_else(|_| format!("{rest} "), |words| words.iter().map(|it| quoted(it)).collect()),
            ))
        })
    };
    let parts: Vec<(u32, String)> = last("ENTRYPOINT").into_iter().chain(last("CMD")).collect();
    Some(Recipe { name: String::new(), line: parts.last()?.0, text: parts.into_iter().map(|part| part.1).collect() })
}

fn makefile(text: &str) -> Vec<Recipe> {
    let (mut recipes, mut variables) = (Vec::<Recipe>::new(), HashMap::new());
    for (number, line) in logical_lines(text) {
        let expanded = || substitute(&line, &variables);
        if line.starts_with(['\t', ' ']) {
            let Some(recipe) = recipes.last_mut() else { continue };
            let written = recipe.text.matches('\n').count() as u32;
            recipe.text += &"\n".repeat((number - recipe.line).saturating_sub(written) as usize);
            recipe.text += &expanded().trim_start().trim_start_matches(['@', '-', '+']).replace("$$", "$");
        } else if let Some((name, value)) =
            expanded().split_once('=').filter(|it| !it.0.trim_end_matches(':').contains(':'))
        {
            let name = name.trim_matches([' ', ':', '?', '+']).trim_start_matches("export ");
            variables.insert(name.to_owned(), value.trim().replace("\\\n", " "));
        } else if let Some((target, _)) = line.split_once(':').filter(|_| !line.starts_with('#')) {
            let name = target.split(' ').next().unwrap_or(target).into();
            recipes.push(Recipe { name, line: number, text: String::new() });
        }
    }
    recipes
}

fn substitute(line: &str, variables: &HashMap<String, String>) -> String {
    // Variables that are made of each other could otherwise double at each line.
    const MAX_BYTES: usize = 4096;
    let mut parts = line.split('$');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let reference = part.strip_prefix(['(', '{']).and_then(|inside| inside.split_once([')', '}']));
        match reference.and_then(|(name, rest)| Some((variables.get(name)?, rest))) {
            Some((value, rest)) if text.len() + value.len() < MAX_BYTES => text.extend([value, rest]),
            _ => text.extend(["$", part]),
        }
    }
    text
}

/// Names a script, or one recipe or function in a file of several.
pub(super) fn id(file: &str, name: &str) -> String {
    if name.is_empty() { file.into() } else { format!("{file}#{name}") }
}
