//! The messages in an HTTP response, which is one JSON document or a stream of server-sent events.

use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;

use crate::message::MOST_BYTES;

#[derive(Default)]
pub(crate) struct Messages {
    pub(crate) is_stream: bool,
    /// The line being read, or the whole document.
    partial: Vec<u8>,
    data: Vec<u8>,
    after_return: bool,
}

impl Messages {
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        let kind = headers.get(CONTENT_TYPE).map(|kind| kind.as_bytes().to_ascii_lowercase());
        Self { is_stream: kind.is_some_and(|kind| kind.starts_with(b"text/event-stream")), ..Self::default() }
    }

    /// The messages that this part of the body completes, each on one line. An oversized one is cut short.
    pub(crate) fn feed(&mut self, part: &[u8]) -> Vec<Vec<u8>> {
        let mut complete = Vec::new();
        for &byte in part {
            match (byte, std::mem::replace(&mut self.after_return, byte == b'\r')) {
                (b'\n', true) => {}
                (b'\r' | b'\n', _) if self.is_stream => complete.extend(self.end_line()),
                _ if self.partial.len() + self.data.len() >= MOST_BYTES => {}
                (b'\r' | b'\n', _) => self.partial.push(b' '),
                _ => self.partial.push(byte),
            }
        }
        complete
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.partial);
        if let Some(data) = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).strip_prefix(b"data:") {
            self.data.extend_from_slice(data);
        }
        line.is_empty().then(|| trimmed(&std::mem::take(&mut self.data)))?
    }

    /// The document, once the body has ended.
    pub(crate) fn end(&mut self) -> Option<Vec<u8>> {
        trimmed(&std::mem::take(&mut self.partial)).filter(|_| !self.is_stream)
    }
}

fn trimmed(bytes: &[u8]) -> Option<Vec<u8>> {
    Some(bytes.trim_ascii().to_vec()).filter(|bytes| !bytes.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn events_are_the_same_however_lines_end_and_parts_fall() {
        let stream = "\u{feff}data: 0\n\nid: 1\ndata:\n\n: note\nevent: message\ndata: {\"a\":\ndata:1}\n\ndata: cut";
        for ending in ["\n", "\r\n", "\r"] {
            let stream = stream.replace('\n', ending);
            for size in 1..stream.len() {
                let mut messages = Messages { is_stream: true, ..Messages::default() };
                let read: Vec<_> = stream.as_bytes().chunks(size).flat_map(|part| messages.feed(part)).collect();
                assert_eq!((read, messages.end()), (vec![b"0".to_vec(), br#"{"a":1}"#.to_vec()], None));
            }
        }
    }
}
