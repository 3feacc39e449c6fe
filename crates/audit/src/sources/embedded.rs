//! Finds the code in files that hold more than code. Each line of it keeps the number that it has on disk.

use std::fmt::Write;
use std::ops::Range;

use jsonc_parser::ast::{Object, StringLit, Value};
use program::Language;

use super::index::in_identifier;

/// Cell magics whose cell is still Python.
const PYTHON_CELLS: [&str; 5] = ["%%time", "%%capture", "%%prun", "%%writefile", "%%python"];
const KEYWORDS: &str = "async await break case catch class const continue debugger default delete do else enum export \
    extends false finally for function if import in instanceof let new null return super switch this throw true try \
    typeof var void while with yield";

/// How a file holds its code.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Plain(Language),
    Notebook,
    /// Vue, Svelte or Astro.
    Component,
}

impl Format {
    pub(super) fn of_extension(extension: &str) -> Option<Self> {
        match extension.to_ascii_lowercase().as_str() {
            "ipynb" => Some(Self::Notebook),
            "vue" | "svelte" | "astro" => Some(Self::Component),
            other => Language::of_extension(other).map(Self::Plain),
        }
    }

    /// By the interpreter that a `#!` line names.
    pub(super) fn of_first_line(head: &str) -> Option<Self> {
        let mut words = head.strip_prefix("#!")?.lines().next()?.split(['/', ' ', '\t']);
        words.find_map(|word| match word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "python" | "pypy" | "uv" | "pipx" => Some(Self::Plain(Language::Python)),
            "node" | "nodejs" | "zx" => Some(Self::Plain(Language::JavaScript)),
            "tsx" | "ts-node" | "bun" | "deno" => Some(Self::Plain(Language::TypeScript)),
            _ => None,
        })
    }

    /// The code alone. None, for a notebook in another language.
    pub(super) fn code(self, text: String) -> Result<Option<(String, Language)>, String> {
        match self {
            Self::Plain(language) => Ok(Some((text, language))),
            Self::Notebook => notebook(&text),
            Self::Component => Ok(Some(component(&text))),
        }
    }
}

fn notebook(text: &str) -> Result<Option<(String, Language)>, String> {
    let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default());
    let parsed = parsed.map_err(|fault| format!("not a notebook: {fault}"))?.value;
    let Some(book) = parsed.as_ref().and_then(Value::as_object) else { return Ok(None) };
    let kernel = book.get_object("metadata").and_then(|it| it.get_object("kernelspec")?.get_string("language"));
    let language = match kernel.map_or("python".into(), |it| it.value.to_ascii_lowercase()).as_str() {
        "typescript" | "javascript" => Language::TypeScript,
        name if name.contains("python") => Language::Python,
        _ => return Ok(None),
    };
    let cells = book.get_array("cells").ok_or("not a notebook of format 4")?.elements.iter();
    let (mut code, mut copied) = (String::new(), 0);
    for pieces in cells.filter_map(Value::as_object).map(code_of) {
        let mut in_magic = false;
        for piece in pieces {
            code.extend(text[copied..piece.range.start].matches('\n'));
            copied = piece.range.start;
            for line in piece.value.lines() {
                // A carriage return ends a line for the parser, and is not counted as one.
                if !code.is_empty() && !code.ends_with('\n') {
                    code.push('\r');
                }
                let plain = if in_magic { Some(String::new()) } else { without_magic(line) };
                let plain = plain.filter(|_| language == Language::Python);
                in_magic = plain.is_some() && line.ends_with('\\');
                code.push_str(plain.as_deref().unwrap_or(line));
            }
        }
    }
    Ok(Some((code + "\n", language)))
}

/// A cell's source is one string, or one for each line.
fn code_of<'c, 't>(cell: &'c Object<'t>) -> Vec<&'c StringLit<'t>> {
    let pieces: Vec<_> = match cell.get_array("source") {
        Some(lines) => lines.elements.iter().filter_map(Value::as_string_lit).collect(),
        None => cell.get_string("source").into_iter().collect(),
    };
    let first = pieces.iter().flat_map(|it| it.value.lines()).find(|it| !it.trim().is_empty()).unwrap_or_default();
    let writes_another_file = first.starts_with("%%writefile") && !first.trim_end().ends_with(".py");
    let is_python = !first.starts_with("%%") || PYTHON_CELLS.iter().any(|magic| first.starts_with(magic));
    let is_code = cell.get_string("cell_type").is_some_and(|kind| kind.value == "code");
    if is_code && is_python && !writes_another_file { pieces } else { Vec::new() }
}

/// What IPython would make of a line, if it is one of its own.
fn without_magic(line: &str) -> Option<String> {
    let is_name = |text: &str| !text.is_empty() && text.bytes().all(|byte| in_identifier(byte) || byte == b'.');
    let assigned = line.split_once('=').filter(|(name, _)| is_name(name.trim())).map(|(_, value)| value);
    let rest = assigned.unwrap_or(line).trim_start();
    let lead = &line[..line.len() - rest.len()];
    if line.contains("\"\"\"") || line.contains("'''") {
        None
    } else if let Some(command) = rest.strip_prefix('!').filter(|it| !it.starts_with('=')) {
        Some(format!("{lead}os.system({})", serde_json::Value::from(command)))
    } else {
        let is_magic = rest.starts_with('%') && rest.trim_start_matches('%').starts_with(char::is_alphabetic);
        let is_help = rest.trim_matches('?') != rest && is_name(rest.trim_matches('?'));
        (is_magic || is_help).then(|| format!("{lead}None"))
    }
}

fn component(text: &str) -> (String, Language) {
    let blocks = blocks(text);
    let (mut code, mut copied) = (String::new(), 0);
    for block in blocks.iter().cloned().chain(std::iter::once(text.len()..text.len())) {
        for line in text[copied..block.start].split_inclusive('\n') {
            let in_script = |name: &str| blocks.iter().any(|block| text[block.clone()].contains(name));
            // The page calls what its markup names, as it calls a listener.
            for handler in called_in(line).filter(|it| it.split('.').next().is_some_and(in_script)) {
                let _ = write!(code, ";document.addEventListener(\"click\", {handler});");
            }
            code.extend(line.matches('\n'));
        }
        let is_alone = code.is_empty() || code.ends_with('\n');
        let _ = write!(code, "{}{}", if is_alone { "" } else { ";" }, &text[block.clone()]);
        copied = block.end;
    }
    let has_markup = ["lang=\"tsx\"", "lang=\"jsx\"", "lang='tsx'", "lang='jsx'"].iter().any(|it| text.contains(it));
    (code, if has_markup { Language::Tsx } else { Language::TypeScript })
}

/// Astro's front matter, and the inside of each `<script>` that holds code.
fn blocks(text: &str) -> Vec<Range<usize>> {
    let front = text.trim_start().strip_prefix("---").map(|rest| text.len() - rest.len());
    let mut blocks = Vec::from_iter(front.and_then(|start| Some(start..start + text[start..].find("\n---")? + 1)));
    let mut at = blocks.last().map_or(0, |block| block.end);
    while let Some(start) = text[at..].find('<').map(|found| at + found) {
        let (before, rest) = (text[..start].trim_end_matches([' ', '\t']), &text[start..]);
        at = start + 1;
        if rest.starts_with("<!--") {
            at = start + rest.find("-->").unwrap_or(rest.len());
        } else if opens_script(rest) && (before.is_empty() || before.ends_with(['\n', '>'])) {
            let Some(tag) = tag_at(rest) else { break };
            at = start + tag.len();
            if !tag.ends_with("/>") {
                let end = text[at..].find("</script").map_or(text.len(), |found| at + found);
                let holds_data = tag.contains("json") || tag.contains("importmap");
                blocks.extend((!holds_data).then_some(at..end));
                at = end;
            }
        }
    }
    blocks
}

fn opens_script(markup: &str) -> bool {
    markup.strip_prefix("<script").is_some_and(|rest| rest.starts_with(|c: char| c == '>' || c.is_whitespace()))
}

/// An opening tag, whose quoted attributes may hold a `>`.
fn tag_at(markup: &str) -> Option<&str> {
    let mut quote = None;
    let end = markup.bytes().position(|byte| {
        match quote {
            None if matches!(byte, b'"' | b'\'') => quote = Some(byte),
            Some(open) if open == byte => quote = None,
            _ => {}
        }
        quote.is_none() && byte == b'>'
    })?;
    Some(&markup[..=end])
}

/// The names that a line of markup calls, or gives to an event as in `@click="send"` and `onclick={send}`.
fn called_in(line: &str) -> impl Iterator<Item = &str> {
    let is_edge = |c: char| !c.is_ascii_alphanumeric() && !"_$.".contains(c);
    let words = line.split(is_edge).scan(0, |from, word| {
        let start = *from;
        *from += word.len() + line[start + word.len()..].chars().next().map_or(0, char::len_utf8);
        Some((start, word))
    });
    words.filter_map(|(start, word)| {
        let attribute = line[..start].strip_suffix(['"', '\'', '{']).and_then(|it| it.strip_suffix('='));
        let attribute = attribute.and_then(|it| it.rsplit(char::is_whitespace).next()).unwrap_or_default();
        let is_handler = ["@", "on", "v-on:", "use:"].iter().any(|lead| attribute.starts_with(lead));
        let is_path = || word.split('.').all(|part| part.starts_with(|c: char| !c.is_ascii_digit()));
        let is_keyword = || KEYWORDS.split(' ').any(|keyword| word.split('.').next() == Some(keyword));
        ((is_handler || line[start + word.len()..].starts_with('(')) && is_path() && !is_keyword()).then_some(word)
    })
}
