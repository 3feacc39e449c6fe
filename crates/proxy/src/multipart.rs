//! An upload as a person would read it.

use memchr::memmem;
use ring::digest::{Context, SHA256};

use crate::hex;

const MOST_PARTS: usize = 40;
const LONGEST_VALUE: usize = 400;

/// A line for each part, then a digest of them all. The boundary is in neither, since a retry has another.
/// `None` unless `body` is well-formed, with nothing before its first part or after its last.
pub(crate) fn describe(content_type: &str, url: &str, body: &[u8]) -> Option<String> {
    let boundary = parameter(content_type, "boundary").filter(|_| content_type.starts_with("multipart/form-data"))?;
    let delimiter = format!("\r\n--{boundary}");
    let mut rest = body.strip_prefix(delimiter.trim_start().as_bytes())?;
    let (mut lines, mut whole) = (Vec::new(), Context::new(&SHA256));
    whole.update(url.as_bytes());
    while rest.trim_ascii_end() != b"--" {
        let (part, after) = rest.split_at(memmem::find(rest, delimiter.as_bytes())?);
        let (head, content) = part.split_at(memmem::find(part, b"\r\n\r\n")? + 4);
        lines.push(line(&String::from_utf8_lossy(head), content));
        whole.update(&part.len().to_be_bytes());
        whole.update(part);
        rest = &after[delimiter.len()..];
    }
    if lines.len() > MOST_PARTS {
        let more = lines.split_off(MOST_PARTS).len();
        lines.push(format!("and {more} more parts"));
    }
    Some(format!("uploads:\n{}\n[{:.24}]", lines.join("\n"), hex(whole.finish())))
}

fn line(head: &str, content: &[u8]) -> String {
    let name = parameter(head, "name").unwrap_or("(unnamed)");
    let text = std::str::from_utf8(content).ok().filter(|text| !text.contains('\0')).map(|text| {
        let start: String = text.chars().take(LONGEST_VALUE).collect();
        let cut = if start.len() < text.len() { "…" } else { "" };
        // The indent keeps a value from passing for another part.
        start.trim_end().lines().collect::<Vec<_>>().join("\n      ") + cut
    });
    let size = content.len();
    match (parameter(head, "filename"), text) {
        (Some(file), Some(text)) => format!("  {name}: the file {file}, {size} bytes\n      {text}"),
        (Some(file), None) => format!("  {name}: the file {file}, {size} bytes"),
        (None, Some(text)) => format!("  {name}={text}"),
        (None, None) => format!("  {name}: {size} bytes"),
    }
}

fn parameter<'a>(headers: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = headers.split([';', '\n']).filter_map(|pair| pair.trim().split_once('='));
    pairs.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim_matches('"'))
}
