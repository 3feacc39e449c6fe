//! The HTTP headers that mirror a message. The door decides on the body, so they must agree with it.

use base64::prelude::{BASE64_STANDARD, Engine};
use hyper::HeaderMap;
use hyper::header::{ACCEPT, CONTENT_TYPE, HeaderName, HeaderValue};
use serde_json::Value;

use crate::message::{CALL, Message};

pub(crate) const METHOD: &str = "mcp-method";
pub(crate) const NAME: &str = "mcp-name";
pub(crate) const PARAMETER: &str = "mcp-param-";
pub(crate) const SESSION: &str = "mcp-session-id";
pub(crate) const VERSION: &str = "mcp-protocol-version";

/// The headers for posting `message`. `schema` is the input schema of the tool that it calls.
pub(crate) fn for_message(message: &Message, schema: &Value) -> HeaderMap {
    let mut headers = HeaderMap::new();
    set(&mut headers, ACCEPT.as_str(), "application/json, text/event-stream");
    set(&mut headers, CONTENT_TYPE.as_str(), "application/json");
    if let Some(version) = message.version() {
        set(&mut headers, VERSION, version);
        set(&mut headers, METHOD, message.method());
        if let Some(name) = ["name", "uri", "taskId"].iter().find_map(|key| message.params()[key].as_str()) {
            set(&mut headers, NAME, name);
        }
        mirror(&mut headers, schema, &message.params()["arguments"]);
    }
    headers
}

fn mirror(headers: &mut HeaderMap, schema: &Value, value: &Value) {
    match (schema["x-mcp-header"].as_str(), value) {
        (Some(name), Value::String(text)) => set(headers, &format!("{PARAMETER}{name}"), text),
        (Some(name), Value::Number(_) | Value::Bool(_)) => {
            set(headers, &format!("{PARAMETER}{name}"), &value.to_string());
        }
        (_, Value::Object(fields)) if !schema.is_null() => {
            fields.iter().for_each(|(key, field)| mirror(headers, &schema["properties"][key], field));
        }
        _ => {}
    }
}

/// Text that a header cannot hold as it is gets wrapped.
pub(crate) fn set(headers: &mut HeaderMap, name: &str, text: &str) {
    let is_plain = text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) && text.trim() == text;
    let text = match is_plain && wrapped(text).is_none() {
        true => text.to_owned(),
        false => format!("=?base64?{}?=", BASE64_STANDARD.encode(text)),
    };
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(text)) {
        headers.insert(name, value);
    }
}

fn wrapped(text: &str) -> Option<&str> {
    text.strip_prefix("=?base64?")?.strip_suffix("?=")
}

/// The header that says something other than the body does, if one does.
pub(crate) fn mismatch(headers: &HeaderMap, message: &Message) -> Option<&'static str> {
    let says = |value: &HeaderValue, text: &str| match value.to_str().ok().and_then(wrapped) {
        Some(encoded) => BASE64_STANDARD.decode(encoded).is_ok_and(|decoded| decoded == text.as_bytes()),
        None => value == text,
    };
    let tool = message.params()["name"].as_str().filter(|_| message.method() == CALL);
    let differs = |name, text| !headers.get_all(name).iter().all(|value| says(value, text));
    let expected = [(METHOD, Some(message.method())), (NAME, tool)];
    expected.into_iter().find(|&(name, text)| text.is_some_and(|text| differs(name, text))).map(|(name, _)| name)
}
