//! JSON as agents' hosts really send it.

use std::borrow::Cow;

use serde_json::Value;

/// Whether it holds a number past 64 bits. That is read rounded, so an approval of it would cover its neighbours too.
pub fn may_be_rounded(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(may_be_rounded),
        Value::Object(fields) => fields.values().any(may_be_rounded),
        number => number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64),
    }
}

/// JavaScript that cuts a text inside an emoji writes half of it, as in `\ud83d`. Each such half becomes U+FFFD.
pub fn mend(json: &[u8]) -> Cow<'_, [u8]> {
    let unit =
        |at: usize| u16::from_str_radix(str::from_utf8(json.get(at..at + 6)?.strip_prefix(b"\\u")?).ok()?, 16).ok();
    let (mut mended, mut next) = (Cow::Borrowed(json), 0);
    for at in memchr::memchr_iter(b'\\', json) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => next = at + 12,
            Some(0xd800..0xe000) => mended.to_mut()[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
    }
    mended
}
