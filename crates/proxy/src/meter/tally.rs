//! Reads the usage in a model's reply as it streams past, and reports the cost before the program sees it.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use flate2::write::{MultiGzDecoder, ZlibDecoder};
use genai_prices::UsageKey;
use http_body_util::BodyExt;
use hyper::Response;
use hyper::body::{Frame, Incoming, SizeHint};
use hyper::header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Call, Meter};
use crate::body::Body;
use crate::{locked, price};

/// The longest event, or unstreamed reply, that is read. A longer one is estimated.
const MOST_PARSED: usize = 8 << 20;
/// For estimates. Real text averages about four.
const BYTES_PER_TOKEN: f64 = 3.0;
/// An event carries at least a token, and seldom more than this many.
const TOKENS_PER_EVENT: f64 = 4.0;
/// What a response that goes on in the background is taken to write, until it is fetched.
const BACKGROUND_TOKENS: f64 = 1000.0;
const MOST_REMEMBERED: usize = 10_000;

pub(super) fn metered(response: Response<Incoming>, call: Call, meter: Arc<Meter>) -> Response<Body> {
    let reader = reader(response.headers(), Tally::new(call, meter));
    response.map(|reply| Metered { reply, reader: Some(reader) }.boxed())
}

/// Takes the reply's bytes as they are on the wire. Dropping it settles the cost.
type Reader = Box<dyn Write + Send + Sync>;

fn reader(headers: &HeaderMap, mut tally: Tally) -> Reader {
    tally.is_streamed = headers.get(CONTENT_TYPE).map(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    match headers.get(CONTENT_ENCODING).map(HeaderValue::as_bytes) {
        Some(b"gzip") => Box::new(MultiGzDecoder::new(tally)),
        Some(b"deflate") => Box::new(ZlibDecoder::new(tally)),
        _ => Box::new(tally),
    }
}

struct Metered {
    reply: Incoming,
    reader: Option<Reader>,
}

impl hyper::body::Body for Metered {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<hyper::Result<Frame<Bytes>>>> {
        let frame = ready!(Pin::new(&mut self.reply).poll_frame(context));
        if let (Some(Ok(frame)), Some(reader)) = (&frame, &mut self.reader) {
            let _ = reader.write_all(frame.data_ref().map_or(&[], |data| data)).and_then(|()| reader.flush());
        }
        if frame.is_none() || self.reply.is_end_stream() {
            self.reader = None;
        }
        Poll::Ready(frame)
    }

    fn size_hint(&self) -> SizeHint {
        self.reply.size_hint()
    }
}

/// The parts of a reply or an event that bear on its cost. The rest is skipped, not stored.
#[derive(Deserialize)]
struct Event {
    #[serde(alias = "modelVersion")]
    model: Option<String>,
    #[serde(alias = "usageMetadata")]
    usage: Option<Map<String, Value>>,
    service_tier: Option<String>,
    id: Option<Value>,
    background: Option<Value>,
    status: Option<Value>,
    #[serde(rename = "providerMetadata")]
    from_gateway: Option<Value>,
    #[serde(alias = "response")]
    message: Option<Box<Event>>,
}

/// The events in Bedrock's binary stream. A frame is two lengths, a checksum, headers, JSON and another checksum.
fn bedrock_events(mut stream: &[u8]) -> Vec<Event> {
    let payloads = std::iter::from_fn(|| {
        let length = |at: usize| Some(u32::from_be_bytes(*stream.get(at..)?.first_chunk()?) as usize);
        let (whole, headers) = (length(0)?, length(4)?);
        let payload = stream.get(12 + headers..whole.checked_sub(4)?)?;
        stream = stream.get(whole..)?;
        serde_json::from_slice::<Value>(payload).ok()
    });
    let events = payloads.filter_map(|payload| match payload["bytes"].as_str() {
        Some(inner) => serde_json::from_slice(&BASE64_STANDARD.decode(inner).ok()?).ok(),
        None => serde_json::from_value(payload).ok(),
    });
    let events = events.collect();
    // Half a stream states too little, so its size is used.
    if stream.is_empty() { events } else { Vec::new() }
}

struct Tally {
    call: Call,
    meter: Arc<Meter>,
    /// As the reply names it.
    model: Option<String>,
    tier: Option<String>,
    /// `None` until the first byte shows it, if the reply has no type.
    is_streamed: Option<bool>,
    pending: Vec<u8>,
    usage: Map<String, Value>,
    /// Output that came after the last word on usage, estimated.
    uncounted_tokens: f64,
    /// The id of a response that goes on in the background.
    unfinished: Option<String>,
    guess: Option<price::Guess>,
}

impl Tally {
    fn new(call: Call, meter: Arc<Meter>) -> Self {
        let (model, tier, is_streamed, pending, usage, uncounted_tokens, unfinished, guess) = Default::default();
        Self { call, meter, model, tier, is_streamed, pending, usage, uncounted_tokens, unfinished, guess }
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.pending.len() + bytes.len() > MOST_PARSED {
            self.uncounted_tokens += std::mem::take(&mut self.pending).len() as f64 / BYTES_PER_TOKEN;
        }
        self.pending.extend_from_slice(bytes);
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.pending);
        let Some(data) = line.strip_prefix(b"data:") else { return };
        let mentions = |word: &[u8]| memchr::memmem::find(data, word).is_some();
        if mentions(b"delta") {
            self.uncounted_tokens += TOKENS_PER_EVENT;
        }
        if (mentions(b"\"usage") || mentions(b"\"model"))
            && let Ok(event) = serde_json::from_slice(data)
        {
            self.note(event);
        }
    }

    /// Counts are running totals, so a later one replaces an earlier one.
    fn note(&mut self, event: Event) {
        self.model = event.model.filter(|model| !model.is_empty()).or(self.model.take());
        self.tier = event.service_tier.or(self.tier.take());
        if event.background.is_some_and(|background| background == true) {
            let goes_on = event.status.is_some_and(|status| status == "queued" || status == "in_progress");
            self.unfinished = event.id.filter(|_| goes_on).and_then(|id| Some(id.as_str()?.to_owned()));
        }
        if let Some(cost) = event.from_gateway.and_then(|about| about["gateway"]["cost"].as_str()?.parse::<f64>().ok())
        {
            self.call.stated = Some(cost);
        }
        if let Some(usage) = event.usage {
            self.usage.extend(usage.into_iter().filter(|(_, count)| !count.is_null()));
            self.uncounted_tokens = 0.0;
            if let Some(tokens) = price::tokens(&self.call.tariff.provider, &self.usage) {
                self.charge(&tokens);
            }
        }
        event.message.into_iter().for_each(|inner| self.note(*inner));
    }

    fn charge(&mut self, tokens: &genai_prices::Usage) {
        let Call { tariff, model, stated, reported, report, .. } = &mut self.call;
        let reply = price::Reply {
            requested: model,
            model: self.model.as_deref().unwrap_or(model),
            tier: self.tier.as_deref(),
            usage: &self.usage,
            stated: *stated,
        };
        let total;
        (total, self.guess) = tariff.cost(&reply, tokens);
        if total > *reported {
            report(total - *reported);
            *reported = total;
        }
    }
}

impl Write for Tally {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if *self.is_streamed.get_or_insert(!matches!(bytes.first(), Some(b'{' | b'[' | 0))) {
            for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
                self.keep(piece);
                if piece.ends_with(b"\n") {
                    self.end_line();
                }
            }
        } else {
            self.keep(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A reply that was cut off, or that never stated its usage, is estimated: it must not be free.
impl Drop for Tally {
    fn drop(&mut self) {
        if self.is_streamed == Some(true) && self.pending.starts_with(b"data:") {
            self.end_line();
        }
        let rest = std::mem::take(&mut self.pending);
        self.uncounted_tokens += rest.len() as f64 / BYTES_PER_TOKEN;
        let events =
            serde_json::from_slice::<Vec<Event>>(&rest).or_else(|_| serde_json::from_slice(&rest).map(|one| vec![one]));
        events.unwrap_or_else(|_| bedrock_events(&rest)).into_iter().for_each(|event| self.note(event));
        let stated = price::tokens(&self.call.tariff.provider, &self.usage).filter(|_| self.unfinished.is_none());
        let is_estimate = stated.is_none() && self.unfinished.is_none();
        let input = (self.call.request_bytes as f64 / BYTES_PER_TOKEN).ceil();
        let mut tokens = stated.unwrap_or_else(|| price::plain_tokens(input, 0.0));
        let unseen = if self.unfinished.is_some() { BACKGROUND_TOKENS } else { self.uncounted_tokens.ceil() };
        tokens.insert(UsageKey::OUTPUT_TOKENS, tokens.get(UsageKey::OUTPUT_TOKENS).unwrap_or_default() + unseen);
        self.charge(&tokens);

        let mut guesses = locked(&self.meter.guesses);
        guesses.estimated += usize::from(is_estimate && self.call.stated.is_none());
        if let Some(guess) = self.guess.take().filter(|_| guesses.models.len() < MOST_REMEMBERED) {
            guesses.models.insert(self.model.take().unwrap_or(self.call.model.clone()), guess);
        }
        drop(guesses);
        let mut background = locked(&self.meter.background);
        if let Some(id) = self.unfinished.take().filter(|_| background.len() < MOST_REMEMBERED) {
            background.insert(id, self.call.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::*;

    /// The cost of a reply, which must be the same whole, byte by byte and compressed.
    fn cost(provider: &'static str, model: &str, reply: &(impl AsRef<[u8]> + ?Sized)) -> u64 {
        let reply = reply.as_ref();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(reply).unwrap();
        let gzip = gzip.finish().unwrap();
        let ways = [("identity", reply, usize::MAX), ("identity", reply, 1), ("gzip", &gzip, 7)];
        let costs = ways.map(|(encoding, bytes, size)| {
            let total = Arc::new(AtomicU64::new(0));
            let sum = total.clone();
            let tariff = price::Tariff { provider: provider.into(), is_private: false, owners: Arc::new([]) };
            let report = Arc::new(move |micros| _ = sum.fetch_add(micros, Relaxed));
            let call = Call { tariff, model: model.into(), request_bytes: 3000, stated: None, reported: 0, report };
            let tally = Tally::new(call, Arc::default());
            let mut reader =
                reader(&HeaderMap::from_iter([(CONTENT_ENCODING, HeaderValue::from_static(encoding))]), tally);
            bytes.chunks(size).for_each(|chunk| reader.write_all(chunk).unwrap());
            drop(reader);
            total.load(Relaxed)
        });
        assert_eq!(costs, [costs[0]; 3]);
        costs[0]
    }

    const START: &str = r#"data: {"type":"message_start","message":{"model":"claude-sonnet-4-5","usage":{"input_tokens":1000,"cache_read_input_tokens":10000,"cache_creation_input_tokens":400,"output_tokens":1}}}"#;

    #[test]
    fn anthropic_counts_are_running_totals_and_cache_is_extra() {
        let reply = format!(
            "event: x\r\n{START}\r\n\r\ndata: {{\"type\":\"message_delta\",\"usage\":{{\"output_tokens\":200}}}}\r\n\r\n"
        );
        assert_eq!(cost("anthropic", "", &reply), 3000 + 3000 + 1500 + 3000);
    }

    #[test]
    fn anthropic_bills_more_than_its_totals_say() {
        let with = |more: &str| {
            let reply = format!(r#"{{"usage":{{"input_tokens":1000,"output_tokens":200,{more}}}}}"#);
            cost("anthropic", "claude-opus-4-6", &reply)
        };
        assert_eq!(with(r#""speed":"standard""#), 10_000);
        assert_eq!(with(r#""speed":"fast""#), 60_000);
        assert_eq!(with(r#""inference_geo":"us""#), 11_000);
        let steps = r#""iterations":[{"type":"message","input_tokens":1000,"output_tokens":200},
            {"type":"compaction","input_tokens":2000,"output_tokens":0},
            {"type":"advisor_message","model":"claude-sonnet-4-5","input_tokens":1000,"output_tokens":0}]"#;
        assert_eq!(with(steps), 10_000 + 10_000 + 3000);
    }

    #[test]
    fn bedrock_is_priced_by_its_address_and_its_frames() {
        let url = "https://bedrock-runtime.us-east-1.amazonaws.com/model/global.anthropic.claude-sonnet-4-5-20250929-v1%3A0/x";
        let model = super::super::requested_model(url, b"").unwrap();
        let frame = |json: String| {
            [&(json.len() as u32 + 17).to_be_bytes()[..], &[0, 0, 0, 1], b"crc!h", json.as_bytes(), b"crc!"].concat()
        };
        let converse = r#"{"usage":{"inputTokens":1000,"outputTokens":200}}"#;
        let invoke = BASE64_STANDARD.encode(r#"{"usage":{"input_tokens":1000,"output_tokens":200}}"#);
        assert_eq!(cost("aws", &model, converse), 6000);
        for last in [converse.to_owned(), format!(r#"{{"bytes":"{invoke}"}}"#)] {
            assert_eq!(cost("aws", &model, &[frame("{}".into()), frame(last)].concat()), 6000);
        }
    }

    #[test]
    fn openai_counts_include_the_cache() {
        let usage = r#""usage":{"input_tokens":1000,"input_tokens_details":{"cached_tokens":200},"output_tokens":100}"#;
        assert_eq!(cost("openai", "gpt-5", &format!("data: {{\"response\":{{{usage}}}}}\n\n")), 1000 + 25 + 1000);
        assert_eq!(
            cost("openai", "", r#"{"model":"gpt-5","usage":{"prompt_tokens":800,"completion_tokens":100}}"#),
            2000
        );
    }

    #[test]
    fn gemini_pays_for_thoughts() {
        let event = r#"{"usageMetadata":{"promptTokenCount":800,"candidatesTokenCount":60,"thoughtsTokenCount":40}}"#;
        for reply in [format!("data: {event}\n\n"), format!("[{{}},{event}]"), format!("{{\"response\":{event}}}")] {
            assert_eq!(cost("google", "gemini-2.5-pro", &reply), 2000, "{reply}");
        }
    }

    #[test]
    fn an_unknown_model_costs_what_the_dearest_current_one_of_its_family_does() {
        let reply = r#"{"usage":{"prompt_tokens":9000,"prompt_tokens_details":{"cached_tokens":8000},"completion_tokens":100}}"#;
        for (provider, unknown, known) in [
            ("anthropic", "claude-opus-5-9", "claude-opus-5"),
            ("anthropic", "claude-haiku-9", "claude-haiku-5-5"),
            ("openai", "gpt-6.9-astra", "gpt-6-astra"),
            ("openai", "gpt-6.9-sol-codex", "gpt-6-sol"),
            ("azure", "my-deployment", "gpt-6-astra"),
            ("aws", "a1b2c3d4e5f6", "claude-fable-5"),
            ("aws", "eu.anthropic.claude-opus-5-9-v1:0", "claude-opus-5"),
            ("other", "anthropic/claude-sonnet-4.5", "claude-sonnet-4-5"),
        ] {
            assert_eq!(cost(provider, unknown, reply), cost("other", known, reply), "{unknown}");
        }
        for provider in ["groq", "together"] {
            assert!((1..50_000).contains(&cost(provider, "acme/novel-9b", reply)), "{provider}");
        }
    }

    #[test]
    fn reasoning_is_paid_for_and_a_stated_cost_is_taken() {
        let usage = r#""prompt_tokens":0,"completion_tokens":100,"completion_tokens_details":{"reasoning_tokens":900}"#;
        let with = |provider, more: &str| cost(provider, "grok-4", &format!(r#"{{"usage":{{{usage},{more}}}}}"#));
        assert_eq!([with("x-ai", r#""total_tokens":1000"#), with("other", r#""total_tokens":1000"#)], [15_000; 2]);
        assert_eq!(with("x-ai", r#""cost_in_usd_ticks":70000"#), 7);
        assert_eq!(
            with("openrouter", r#""cost":0.5,"is_byok":true,"cost_details":{"upstream_inference_cost":1}"#),
            1_500_000
        );
        let finish = r#"data: {"usage":{"inputTokens":{"total":1000,"cacheRead":1000},"outputTokens":{"total":100}}"#;
        assert_eq!(cost("other", "openai/gpt-5", &format!("{finish}}}\n")), 125 + 1000);
        let stated = r#","providerMetadata":{"gateway":{"cost":"0.0002"}}}"#;
        assert_eq!(cost("other", "openai/gpt-5", &format!("{finish}{stated}\n")), 200);
    }

    #[test]
    fn a_reply_without_usage_is_not_free() {
        let deltas = "data: {\"delta\":\"word\"}\n\n".repeat(25);
        assert_eq!(cost("openai", "gpt-5", &deltas), 1250 + 1000);
        assert_eq!(cost("anthropic", "", &format!("{START}\n{deltas}")), 7500 + 101 * 15);
    }
}
