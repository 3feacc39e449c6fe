//! JSON-RPC messages. A client's message is accepted only if no JSON parser could read it another way.

use std::collections::BTreeMap;
use std::fmt;

use gate::Denial;
use serde::Deserialize;
use serde::de::{Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value, json};

pub(crate) const MOST_BYTES: usize = 64 << 20;
pub(crate) const CALL: &str = "tools/call";
pub(crate) const LIST: &str = "tools/list";
pub(crate) const VERSION_KEY: &str = "io.modelcontextprotocol/protocolVersion";

pub(crate) const PARSE_ERROR: i32 = -32700;
pub(crate) const INVALID_REQUEST: i32 = -32600;
pub(crate) const INTERNAL_ERROR: i32 = -32603;
pub(crate) const HEADER_MISMATCH: i32 = -32020;

/// On its way to the server.
#[derive(Debug)]
pub(crate) struct Message {
    pub(crate) value: Value,
    /// The bytes that were judged, on one line.
    pub(crate) bytes: Vec<u8>,
}

impl Message {
    /// The error is the reply to send back.
    pub(crate) fn parse(bytes: &[u8]) -> Result<Self, Value> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes).trim_ascii();
        // What is forwarded must be what was judged, so half an emoji is mended in both.
        let bytes = &*gate::json::mend(bytes);
        let refuse = |code, cause: &str| {
            let id = Reply::read(bytes).filter(|read| read.method.is_some()).map(|read| read.id);
            error(&id.unwrap_or_default(), code, &format!("this message was not forwarded, because {cause}"))
        };
        let Unambiguous(value) = serde_json::from_slice(bytes)
            .map_err(|cause| refuse(PARSE_ERROR, &format!("it does not parse: {cause}")))?;
        // In valid JSON these are only spacing, but a server would start a new message at either.
        let bytes = bytes.iter().map(|&byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }).collect();
        let message = Self { value, bytes };
        message.fault().map_or(Ok(message), |cause| Err(refuse(INVALID_REQUEST, cause)))
    }

    pub(crate) fn own(value: Value) -> Self {
        Self { bytes: value.to_string().into_bytes(), value }
    }

    fn fault(&self) -> Option<&'static str> {
        let is_odd = |c: char| c.is_whitespace() || c.is_control();
        let resembles_call = |method: &str| folded(method.trim_matches(is_odd)) == CALL || method.contains('\0');
        if !self.value.is_object() {
            Some("it is not one JSON object; send the messages of a batch one at a time")
        } else if has_lookalike(&self.value, &["id", "method", "params"]) {
            Some("one of its keys is in the wrong letter case")
        } else if self.method() != CALL {
            let is_odd = self.value.get("method").is_some_and(|method| method.as_str().is_none_or(resembles_call));
            is_odd.then_some("its method is not one that MCP has")
        } else if self.id().is_none() || !self.params()["name"].is_string() {
            Some("a call needs an id and the name of a tool")
        } else {
            has_lookalike(self.params(), &["name", "arguments", "requestState"])
                .then_some("one of its parameters is in the wrong letter case")
        }
    }

    /// A call's arguments, the same in any order. Numbers that were read rounded follow as they were written.
    pub(crate) fn arguments(&self) -> String {
        let Some(arguments) = self.params().get("arguments") else { return "{}".into() };
        // With room made first, megabytes are not copied as the text grows.
        let mut text = Vec::with_capacity(self.bytes.len());
        let _ = serde_json::to_writer(&mut text, &Sorted(arguments));
        let mut text = String::from_utf8(text).unwrap_or_default();
        if gate::json::may_be_rounded(arguments) {
            for digits in self.bytes.split(|it| !it.is_ascii_digit()).filter(|it| it.len() > 18) {
                text += &format!(" ({})", digits.escape_ascii());
            }
        }
        text
    }

    /// Empty for a response.
    pub(crate) fn method(&self) -> &str {
        self.value["method"].as_str().unwrap_or_default()
    }

    /// The id, if this is a request.
    pub(crate) fn id(&self) -> Option<&Value> {
        self.value.get("id").filter(|id| (id.is_string() || id.is_number()) && !self.method().is_empty())
    }

    pub(crate) fn params(&self) -> &Value {
        &self.value["params"]
    }

    /// Only requests of the stateless revisions carry their version.
    pub(crate) fn version(&self) -> Option<&str> {
        self.params()["_meta"][VERSION_KEY].as_str()
    }

    /// What makes the door's own request one of the same client's, in the stateless revisions.
    pub(crate) fn protocol_meta(&self) -> Option<Value> {
        let meta = self.params()["_meta"].as_object().filter(|meta| meta.contains_key(VERSION_KEY))?;
        let is_own = |key: &str| key == VERSION_KEY || key.starts_with("io.modelcontextprotocol/client");
        Some(meta.iter().filter(|(key, _)| is_own(key)).map(|(key, value)| (key.clone(), value.clone())).collect())
    }

    /// An ordinary failed result, which hosts show to the model.
    pub(crate) fn denied(&self, denial: &Denial) -> Value {
        let mut result = json!({ "content": [{ "type": "text", "text": denial.of_call() }], "isError": true });
        if self.version().is_some() {
            result["resultType"] = "complete".into();
        }
        json!({ "jsonrpc": "2.0", "id": self.id(), "result": result })
    }
}

pub(crate) fn error(id: &Value, code: i32, text: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "error": { "code": code, "message": format!("sayso: {text}") } })
}

pub(crate) fn too_large() -> Value {
    error(&Value::Null, INVALID_REQUEST, &format!("a message may be at most {} MiB", MOST_BYTES >> 20))
}

/// The same for equal values, whatever the order of their keys.
pub(crate) fn canonical(value: &Value) -> String {
    serde_json::to_string(&Sorted(value)).unwrap_or_default()
}

/// Writes a value with its keys in order, without copying it.
struct Sorted<'a>(&'a Value);

impl serde::Serialize for Sorted<'_> {
    fn serialize<S: serde::Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Array(items) => out.collect_seq(items.iter().map(Sorted)),
            Value::Object(fields) => {
                out.collect_map(fields.iter().map(|(key, field)| (key, Sorted(field))).collect::<BTreeMap<_, _>>())
            }
            plain => plain.serialize(out),
        }
    }
}

/// Go's parser matches keys in any letter case, and takes the last.
fn has_lookalike(object: &Value, names: &[&str]) -> bool {
    let mut keys = object.as_object().into_iter().flat_map(Map::keys).filter(|key| !names.contains(&key.as_str()));
    keys.any(|key| {
        let key = folded(key);
        names.iter().any(|name| name.eq_ignore_ascii_case(&key))
    })
}

fn folded(text: &str) -> String {
    text.to_uppercase().to_lowercase()
}

/// As much of a server's message as the door needs. A tool's output is skipped unread.
#[derive(Deserialize)]
pub(crate) struct Reply {
    #[serde(default)]
    pub(crate) id: Value,
    pub(crate) method: Option<String>,
    pub(crate) result: Option<Ending>,
    #[serde(default)]
    pub(crate) error: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ending {
    pub(crate) result_type: Option<String>,
    #[serde(default)]
    pub(crate) request_state: Value,
    pub(crate) is_error: Option<bool>,
    pub(crate) task: Option<IgnoredAny>,
}

impl Reply {
    pub(crate) fn read(bytes: &[u8]) -> Option<Self> {
        bytes.trim_ascii_start().starts_with(b"{").then(|| serde_json::from_slice(&gate::json::mend(bytes)).ok())?
    }

    pub(crate) fn answers(&self, id: &Value) -> bool {
        self.method.is_none() && self.id == *id
    }
}

/// A value in which no object has a key twice.
struct Unambiguous(Value);

impl<'de> Deserialize<'de> for Unambiguous {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Reader).map(Self)
    }
}

struct Reader;

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut elements: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| elements.next_element().transpose()).map(|read| read.map(|Unambiguous(it)| it)).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut object = Map::new();
        while let Some((key, Unambiguous(value))) = entries.next_entry()? {
            if object.insert(key, value).is_some() {
                return Err(A::Error::custom("an object has the same key twice"));
            }
        }
        Ok(object.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn numbers_past_64_bits_stay_apart() {
        let arguments = |number| {
            let text =
                format!(r#"{{"id":1,"method":"tools/call","params":{{"name":"a","arguments":{{"x":{number}}}}}}}"#);
            Message::parse(text.as_bytes()).unwrap().arguments()
        };
        assert_ne!(arguments(1_u128 << 70), arguments((1 << 70) + 1));
    }

    #[test]
    fn what_could_be_read_two_ways_is_refused() {
        for text in [
            r#"{"id":1,"method":"ping","method":"tools/call","params":{"name":"a"}}"#,
            r#"{"id":1,"method":"ping","Method":"tools/call","params":{"name":"a"}}"#,
            r#"{"id":1,"method":"tools/call","params":{"name":"a"},"paramſ":{"name":"b"}}"#,
            r#"{"id":1,"method":"tools/call","params":{"name":"a","NAME":"b"}}"#,
            r#"{"id":1,"method":"tools/call","params":{"name":"a","n\u0061me":"b"}}"#,
            r#"{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"x":[{"y":1,"y":2}]}}}"#,
            r#"{"id":1,"method":"Tools/Call ","params":{"name":"a"}}"#,
            r#"{"id":1,"method":["tools/call"],"params":{"name":"a"}}"#,
            r#"{"id":1,"method":"tools/call","params":["a"]}"#,
            r#"{"method":"tools/call","params":{"name":"a"}}"#,
            r#"[{"id":1,"method":"tools/call","params":{"name":"a"}}]"#,
            r#"{"id":1,"method":"ping"}{"id":2,"method":"tools/call","params":{"name":"a"}}"#,
        ] {
            assert!(Message::parse(text.as_bytes()).is_err(), "{text}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_forwarded_is_one_line_that_means_the_same(text in ".*", number: i64, gap in "[ \t\r\n]{0,3}") {
            let call = json!({ "id": number, "method": CALL, "params": { "name": text, "arguments": [number, text] } });
            let spaced = serde_json::to_string_pretty(&call).unwrap().replace('\n', &gap);
            let message = Message::parse(spaced.as_bytes()).unwrap();
            prop_assert!(!message.bytes.contains(&b'\n') && !message.bytes.contains(&b'\r'));
            prop_assert_eq!(&serde_json::from_slice::<Value>(&message.bytes).unwrap(), &call);
            prop_assert_eq!(message.value, call);
        }
    }
}
