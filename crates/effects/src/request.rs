//! An HTTP request, and the named values that it carries in its query and in a JSON or form body.

use serde_json::{Map, Value};

use crate::text::{fits, has_hole, is_hole};
use crate::url::decode;

/// A hole that JSON allows in a string.
const HOLE: &str = "\u{10ffff}";

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub method: &'a str,
    /// With its scheme and query.
    pub url: &'a str,
    /// Decompressed, and whole. `None` means that there is none, or that it was not read.
    pub body: Option<&'a [u8]>,
}

impl<'a> Request<'a> {
    /// As a server may take it: many frameworks let a read's query name another method.
    pub(crate) fn overridden(&self) -> Self {
        let query = self.url.split_once('?').map_or("", |(_, query)| query);
        let pairs = query.split(['&', ';']).filter_map(|pair| pair.split_once('='));
        let mut named =
            pairs.filter(|(name, _)| fits(METHOD_OVERRIDES, &decode(name))).map(|(_, method)| decode(method));
        let write = named.find(|method| !is_read(method)).filter(|_| is_read(self.method));
        let method = write
            .map(|write| ["PUT", "PATCH", "DELETE"].into_iter().find(|known| fits(known, &write)).unwrap_or("POST"));
        Self { method: method.unwrap_or(self.method), ..*self }
    }
}

const METHOD_OVERRIDES: &str = "_method|_httpmethod|$httpmethod|x-http-method*|x-method-override";

pub(crate) fn is_read(method: &str) -> bool {
    fits("GET|HEAD|OPTIONS|PROPFIND", method)
}

pub(crate) struct Fields {
    pub(crate) json: Value,
    /// Whether there is a body that could not be read, and so may hold anything.
    pub(crate) unread: bool,
}

impl Fields {
    pub(crate) fn of(query: &str, body: Option<&[u8]>) -> Self {
        let text = String::from_utf8_lossy(body.unwrap_or_default()).replace(is_hole, HOLE);
        let text = text.trim_start_matches('\u{feff}').trim();
        let is_form = !text.starts_with(['{', '['])
            && text
                .split('&')
                .all(|pair| pair.split_once('=').is_some_and(|(name, _)| !has_hole(name) && !name.contains(' ')));
        let parsed =
            if is_form || text.is_empty() { Some(Value::Object(form(text))) } else { serde_json::from_str(text).ok() };
        let mut fields = Self { unread: parsed.is_none(), json: parsed.unwrap_or_else(|| Map::new().into()) };
        for (name, value) in form(query) {
            let Some(object) = fields.json.as_object_mut() else { break };
            // Servers differ on which of the two wins.
            fields.unread |= object.insert(name, value.clone()).is_some_and(|other| other != value);
        }
        fields
    }

    pub(crate) fn text(&self, names: &str) -> Option<&str> {
        names.split('|').find_map(|name| self.json[name].as_str()).filter(|_| !self.unread)
    }

    /// Whether `+name|other=value` may hold, or `!name=value` may not.
    pub(crate) fn may_meet(&self, condition: &str) -> bool {
        let (sign, test) = condition.split_at(1);
        let (names, wanted) = test.split_once('=').unwrap_or((test, "*"));
        let given = self.json.as_object().into_iter().flatten().filter(|(name, _)| fits(names, name));
        let mut values = given.map(|(_, value)| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        let is_unclear = |value: &str| has_hole(value) && wanted != "*";
        self.unread
            || match sign {
                "!" => values.all(|value| is_unclear(&value) || !fits(wanted, &value)),
                _ => values.any(|value| is_unclear(&value) || fits(wanted, &value)),
            }
    }
}

fn form(text: &str) -> Map<String, Value> {
    let pairs = text.split('&').filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| (decode(name), decode(&value.replace('+', " ")).into())).collect()
}
