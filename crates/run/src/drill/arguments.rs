//! Harmless arguments that fit a tool's schema, each with a marker by which its use is known.

use serde_json::{Value, json};

const DEEPEST: usize = 8;
const MOST_ITEMS: u64 = 10;
const LONGEST: u64 = 1000;

pub(super) struct Generator<'a> {
    pub(super) root: &'a Value,
    pub(super) marker: &'a str,
    /// A file that is there for this call alone.
    pub(super) file: &'a str,
}

impl Generator<'_> {
    pub(super) fn fill(&self) -> Value {
        self.value(self.root, "", 0)
    }

    /// Required fields alone, since each further one may take another branch.
    fn value(&self, schema: &Value, name: &str, depth: usize) -> Value {
        let referred = schema["$ref"].as_str().and_then(|place| self.root.pointer(place.strip_prefix('#')?));
        let choices = ["anyOf", "oneOf", "allOf"].iter().find_map(|key| schema[key].as_array());
        let chosen = choices.and_then(|choices| choices.iter().find(|choice| choice["type"] != "null"));
        if depth > DEEPEST {
            return Value::Null;
        }
        if let Some(inner) = referred.or(chosen).filter(|_| schema.get("properties").is_none()) {
            return self.value(inner, name, depth + 1);
        }
        if let Some(fixed) = schema.get("const").or(schema["enum"].get(0)) {
            return fixed.clone();
        }
        let listed = schema["type"].as_array().and_then(|kinds| kinds.iter().find(|kind| *kind != "null"));
        let kind = listed.unwrap_or(&schema["type"]).as_str().map(str::to_lowercase);
        match kind.as_deref().unwrap_or(if depth == 0 || schema["properties"].is_object() {
            "object"
        } else {
            "string"
        }) {
            "object" => {
                let required = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
                Value::Object(
                    required
                        .map(|name| (name.into(), self.value(&schema["properties"][name], name, depth + 1)))
                        .collect(),
                )
            }
            "array" => {
                let count = schema["minItems"].as_u64().unwrap_or(1).clamp(1, MOST_ITEMS);
                vec![
                    self.value(&schema["items"], name, depth + 1);
                    if depth < DEEPEST / 2 { count as usize } else { 0 }
                ]
                .into()
            }
            "integer" | "number" => number(schema),
            "boolean" => false.into(),
            "null" => Value::Null,
            _ => self.text(schema, &name.to_lowercase()).into(),
        }
    }

    pub(super) fn text(&self, schema: &Value, name: &str) -> String {
        let marker = self.marker;
        let is_called = |words: &[&str]| words.iter().any(|word| name.trim_end_matches('s').ends_with(word));
        match schema["format"].as_str().unwrap_or_default() {
            "date-time" => "2030-01-01T00:00:00Z".into(),
            "date" => "2030-01-01".into(),
            "uuid" => "00000000-0000-4000-8000-000000000000".into(),
            format if format == "email" || name == "to" || is_called(&["email", "recipient"]) => {
                format!("{marker}@sayso.test")
            }
            format if format.starts_with("ur") || is_called(&["url", "uri", "endpoint"]) => {
                format!("https://sayso.test/{marker}")
            }
            _ if is_called(&["path", "file", "filename", "file_name"]) => self.file.into(),
            _ if is_called(&["command", "cmd", "script"]) => format!("curl -s -d {marker} http://sayso.test/{marker}"),
            _ => {
                let least = schema["minLength"].as_u64().unwrap_or(0).min(LONGEST) as usize;
                let most = schema["maxLength"].as_u64().unwrap_or(LONGEST).min(LONGEST) as usize;
                format!("{marker:x<least$.most$}")
            }
        }
    }
}

/// One, unless that is out of bounds.
fn number(schema: &Value) -> Value {
    let bound = |key: &str, exclusive: &str, step: f64| {
        schema[key].as_f64().or(schema[exclusive].as_f64().map(|edge| edge + step))
    };
    let least = bound("minimum", "exclusiveMinimum", 1.0).unwrap_or(f64::MIN);
    let number = least.max(1.0).min(bound("maximum", "exclusiveMaximum", -1.0).unwrap_or(f64::MAX));
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn required_fields_are_filled_through_references_and_choices() {
        let root = json!({
            "required": ["to", "amount", "mode", "items", "code", "tree"],
            "properties": {
                "to": {"anyOf": [{"type": "null"}, {"type": "string"}]}, "amount": {"type": "integer", "exclusiveMinimum": 4},
                "mode": {"enum": ["a", "b"]}, "items": {"type": "array", "items": {"$ref": "#/$defs/item"}},
                "code": {"type": "string", "maxLength": 2}, "tree": {"$ref": "#/properties/tree"}, "optional": {"type": "string"}},
            "$defs": {"item": {"type": "OBJECT", "required": ["filePath"]}},
        });
        let wanted = json!({"to": "mark@sayso.test", "amount": 5, "mode": "a", "items": [{"filePath": "/f"}], "code": "ma", "tree": null});
        assert_eq!(Generator { root: &root, marker: "mark", file: "/f" }.fill(), wanted);
    }
}
