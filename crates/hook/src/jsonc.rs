//! Adding a member to a JSON file and taking it out again, with every other byte left as it was.
//!
//! A member added to an empty list or object touches its closing bracket, while one that comes with its own container
//! does not. That is how a removal knows which containers to take with it.

use jsonc_parser::ast::Value as Node;
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::{Token, TokenAndRange};
use jsonc_parser::{CollectOptions, CommentCollectionStrategy, ParseOptions};
use serde_json::Value;

const STRICT: fn() -> ParseOptions = || ParseOptions {
    allow_loose_object_property_names: false,
    allow_missing_commas: false,
    allow_single_quoted_strings: false,
    ..ParseOptions::default()
};

pub(crate) fn value(text: &str) -> Result<Value, String> {
    jsonc_parser::parse_to_serde_value(text.trim_start_matches('\u{feff}'), &STRICT())
        .map_err(|error| error.to_string())
}

/// Why a reader that takes no trailing comma, and perhaps no comment, would turn `text` down.
pub(crate) fn fault(text: &str, allow_comments: bool) -> Option<String> {
    let options = ParseOptions { allow_comments, allow_trailing_commas: false, ..STRICT() };
    jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options).err().map(|error| error.to_string())
}

/// An object or list, by byte offsets.
struct Container {
    open: usize,
    close: usize,
    members: Vec<(usize, usize)>,
    is_list: bool,
}

struct Document {
    /// The containers along a path, from the root, as far as they exist.
    along: Vec<Container>,
    commas: Vec<usize>,
}

/// A step of `path` is a key, or an index into a list.
fn parse(text: &str, path: &[&str]) -> Result<Document, String> {
    let collect = CollectOptions { comments: CommentCollectionStrategy::Off, tokens: true };
    let parsed = jsonc_parser::parse_to_ast(text, &collect, &STRICT()).map_err(|error| error.to_string())?;
    let is_comma = |token: &TokenAndRange<'_>| (token.token == Token::Comma).then_some(token.range.start);
    let mut document =
        Document { along: Vec::new(), commas: parsed.tokens.iter().flatten().filter_map(is_comma).collect() };
    let (mut next, mut steps) = (parsed.value.as_ref(), path.iter());
    while let Some(node) = next {
        let step = steps.next();
        let members = match node {
            Node::Object(object) => {
                next = object
                    .properties
                    .iter()
                    .rfind(|member| step == Some(&member.name.as_str()))
                    .map(|member| &member.value);
                object.properties.iter().map(|member| (member.start(), member.end())).collect()
            }
            Node::Array(list) => {
                next = step.and_then(|step| list.elements.get(step.parse::<usize>().ok()?));
                list.elements.iter().map(|member| (member.start(), member.end())).collect()
            }
            _ => return Err(wrong_shape(path, document.along.len())),
        };
        document.along.push(Container {
            open: node.start(),
            close: node.end() - 1,
            members,
            is_list: matches!(node, Node::Array(_)),
        });
    }
    Ok(document)
}

fn wrong_shape(path: &[&str], depth: usize) -> String {
    match path[..depth].join(".") {
        root if root.is_empty() => "it is not a JSON object".into(),
        name => format!("`{name}` does not have the form that the host expects"),
    }
}

/// Appends to the list under the keys of `path`, making what is missing. Hosts know hooks by their place in the list.
pub(crate) fn append(text: &mut String, path: &[&str], element: &Value) -> Result<(), String> {
    let Document { along, commas } = parse(text, path)?;
    if let Some(depth) =
        along.iter().enumerate().position(|(depth, container)| container.is_list != (depth == path.len()))
    {
        return Err(wrong_shape(path, depth));
    }
    let nested = |keys: &[&str]| {
        keys.iter().rfold(serde_json::json!([element]), |inner, &key| serde_json::json!({ key: inner }))
    };
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let Some(container) = along.last() else {
        *text += &format!("{:#}\n", nested(path)).replace('\n', newline);
        return Ok(());
    };
    let member = match &path[along.len() - 1..] {
        [] => format!("{element:#}"),
        [key, rest @ ..] => format!("{}: {:#}", Value::from(*key), nested(rest)),
    };
    let indent_at = |at: usize| {
        let line = &text[text[..at].rfind('\n').map_or(0, |end| end + 1)..at];
        line[..line.len() - line.trim_start().len()].to_owned()
    };
    let unit =
        along[0].members.first().map(|first| indent_at(first.0)).filter(|unit| !unit.is_empty()).unwrap_or("  ".into());
    let indent = indent_at(container.members.last().map_or(container.open, |last| last.0));
    let lines = member.lines().map(|line| unit.repeat((line.len() - line.trim_start().len()) / 2) + line.trim_start());
    let member = lines.collect::<Vec<_>>().join(&format!("{newline}{indent}"));

    let Some(&(_, last_end)) = container.members.last() else {
        text.insert_str(container.close, &member);
        return Ok(());
    };
    // After any comment on the last member, which a line break must then end.
    let at = text[last_end..container.close].trim_end().len() + last_end;
    let gap =
        if text[container.open..container.close].contains('\n') { format!("{newline}{indent}") } else { " ".into() };
    let has_comma = commas.iter().any(|comma| (last_end..container.close).contains(comma));
    text.insert_str(at, &format!("{gap}{member}{}", if has_comma { "," } else { "" }));
    if !has_comma {
        text.insert(last_end, ',');
    }
    Ok(())
}

/// Writes `value` in place of the object at `path`.
pub(crate) fn replace(text: &mut String, path: &[&str], value: &Value) -> Result<(), String> {
    let mark = text.len() - text.trim_start_matches('\u{feff}').len();
    let Document { along, .. } = parse(&text[mark..], path)?;
    let old = along.get(path.len()).ok_or_else(|| wrong_shape(path, path.len()))?;
    let (open, close) = (mark + old.open, mark + old.close);
    let line = &text[text[..open].rfind('\n').map_or(0, |end| end + 1)..open];
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let indent = format!("{newline}{}", &line[..line.len() - line.trim_start().len()]);
    text.replace_range(open..=close, &format!("{value:#}").replace('\n', &indent));
    Ok(())
}

/// Removes the object at `path`, with the containers that were made for it. That may leave no text at all.
pub(crate) fn remove(text: &mut String, path: &[&str]) -> Result<(), String> {
    let Document { mut along, commas } = parse(text, path)?;
    let Some(mut gone) = along.pop().filter(|_| along.len() == path.len()) else { return Ok(()) };
    while let Some(container) = along.pop() {
        let Some(index) = container.members.iter().position(|&(_, end)| end == gone.close + 1) else { return Ok(()) };
        let (start, end) = container.members[index];
        let (before, after) = (&text[container.open + 1..start], &text[end..container.close]);
        if before.trim().is_empty() && after.trim().is_empty() && !after.is_empty() {
            gone = container;
            continue;
        }
        let next_start = container.members.get(index + 1).map_or(container.close, |next| next.0);
        let previous_end = index.checked_sub(1).map(|previous| container.members[previous].1);
        let comma_in = |range: std::ops::Range<usize>| commas.iter().copied().find(|comma| range.contains(comma));
        let (own_comma, previous_comma) =
            (comma_in(end..next_start), previous_end.and_then(|from| comma_in(from..start)));
        own_comma.map(|comma| text.remove(comma));
        let gap = text[..start].trim_end().len();
        // A line comment keeps the line break that ends it, unless another follows.
        let ends_comment =
            text[previous_end.unwrap_or(container.open)..gap].contains("//") && !text[end..].starts_with(['\r', '\n']);
        text.replace_range(if previous_end.is_some() && !ends_comment { gap } else { start }..end, "");
        previous_comma.filter(|_| own_comma.is_none()).map(|comma| text.remove(comma));
        return Ok(());
    }
    let rest = format!("{}{}", &text[..gone.open], &text[gone.close + 1..]);
    if rest.trim().is_empty() {
        text.clear()
    } else {
        text.replace_range(gone.open..=gone.close, "{}")
    }
    Ok(())
}
