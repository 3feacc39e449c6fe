//! What a model's reply cost: by the owner's price, by what the reply states, by the list prices that ship with
//! `genai-prices`, or else by a guess.

use std::sync::Arc;

use genai_prices::{Calculator, ExtractRequest, PriceRequest, Usage, UsageKey};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// Those who make models, and so have the price of a family.
const MAKERS: [&str; 7] = ["anthropic", "openai", "google", "x-ai", "deepseek", "mistral", "moonshotai"];
/// Families whose weights are published, so that anyone can serve them.
const OPEN_FAMILIES: &str = "llama codellama qwen qwq gemma mistral mixtral devstral codestral ministral magistral phi \
    deepseek oss glm kimi granite olmo smollm nemotron starcoder gguf";

/// In dollars for a million tokens.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    /// A pattern for the name in the request or in the reply.
    pub model: String,
    pub input: f64,
    pub output: f64,
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guess {
    /// It was priced as this model.
    Like(String),
    /// An open model, served from this machine or its own network, was taken to be free.
    SelfHosted,
}

/// Whose prices apply to a call.
#[derive(Clone)]
pub(crate) struct Tariff {
    pub(crate) provider: String,
    pub(crate) is_private: bool,
    pub(crate) owners: Arc<[Price]>,
}

pub(crate) struct Reply<'a> {
    pub(crate) requested: &'a str,
    pub(crate) model: &'a str,
    pub(crate) tier: Option<&'a str>,
    pub(crate) usage: &'a Map<String, Value>,
    /// In dollars, if it was stated outside `usage`.
    pub(crate) stated: Option<f64>,
}

/// Decodes the prices, which takes some tens of milliseconds.
pub(crate) fn load() {
    let _ = Calculator::bundled();
}

pub(crate) fn provider_at(url: &str) -> Option<&'static str> {
    Some(Calculator::bundled().find_provider(None, Some(url)).ok()??.id())
}

/// The tokens in a reply's `usage` object, in any of the providers' shapes.
pub(crate) fn tokens(provider: &str, usage: &Map<String, Value>) -> Option<Usage> {
    let reply = json!({"usage": usage, "usageMetadata": usage});
    let usage = &reply["usage"];
    let (provider, flavor) = match () {
        () if usage["inputTokens"].is_object() => return gateway_tokens(usage),
        () if usage.get("promptTokenCount").is_some() => ("google", "default"),
        () if usage.get("inputTokens").is_some() => ("aws", "default"),
        () if usage.get("completion_tokens").is_some() => ("openai", "chat"),
        () if usage.get("prompt_tokens").is_some() => ("openai", "embeddings"),
        () if provider == "anthropic" || usage.get("cache_read_input_tokens").is_some() => ("anthropic", "default"),
        () => ("openai", "responses"),
    };
    let request = ExtractRequest::from_value(&reply).with_provider_id(provider).with_api_flavor(flavor);
    let mut tokens =
        Some(genai_prices::extract_provider_usage(&request).ok()?.usage).filter(|usage| !usage.is_empty())?;
    // xAI leaves reasoning out of the output, and only its total shows that.
    let count = |key| tokens.get(key).unwrap_or_default();
    let by_total = usage["total_tokens"].as_f64().unwrap_or_default() - count(UsageKey::INPUT_TOKENS);
    let output = count(UsageKey::OUTPUT_TOKENS).max(count(UsageKey::OUTPUT_REASONING_TOKENS)).max(by_total);
    tokens.insert(UsageKey::OUTPUT_TOKENS, output);
    Some(tokens)
}

fn gateway_tokens(usage: &Value) -> Option<Usage> {
    let input = &usage["inputTokens"];
    let mut tokens = plain_tokens(input["total"].as_f64()?, usage["outputTokens"]["total"].as_f64()?);
    tokens.insert(UsageKey::CACHE_READ_TOKENS, input["cacheRead"].as_f64().unwrap_or_default());
    tokens.insert(UsageKey::CACHE_WRITE_TOKENS, input["cacheWrite"].as_f64().unwrap_or_default());
    Some(tokens)
}

pub(crate) fn plain_tokens(input: f64, output: f64) -> Usage {
    Usage::from([(UsageKey::INPUT_TOKENS, input), (UsageKey::OUTPUT_TOKENS, output)])
}

impl Price {
    fn dollars(&self, tokens: &Usage) -> f64 {
        let count = |key| tokens.get(key).unwrap_or_default();
        let (read, written) = (count(UsageKey::CACHE_READ_TOKENS), count(UsageKey::CACHE_WRITE_TOKENS));
        let fresh = (count(UsageKey::INPUT_TOKENS) - read - written).max(0.0) * self.input;
        let cached = read * self.cache_read.unwrap_or(self.input) + written * self.cache_write.unwrap_or(self.input);
        (fresh + cached + count(UsageKey::OUTPUT_TOKENS) * self.output) / 1e6
    }
}

impl Reply<'_> {
    /// As OpenRouter, Perplexity, xAI and gateways state it. A cost of nothing may be billed elsewhere.
    fn stated_dollars(&self) -> Option<f64> {
        let field = |name: &str| self.usage.get(name).unwrap_or(&Value::Null);
        let upstream = field("cost_details")["upstream_inference_cost"].as_f64().filter(|_| field("is_byok") == true);
        let own = field("cost").as_f64().map(|cost| cost + upstream.unwrap_or_default());
        let in_ticks = field("cost_in_usd_ticks").as_f64().map(|ticks| ticks / 1e10);
        own.or(field("cost")["total_cost"].as_f64()).or(in_ticks).or(self.stated).filter(|dollars| *dollars > 0.0)
    }
}

impl Tariff {
    /// In millionths of a dollar.
    pub(crate) fn cost(&self, reply: &Reply<'_>, tokens: &Usage) -> (u64, Option<Guess>) {
        let names = [reply.requested, reply.model].map(str::to_lowercase);
        let is_for_it =
            |price: &&Price| names.iter().any(|name| consent::glob::matches(&price.model.to_lowercase(), name));
        let certain = self.owners.iter().find(is_for_it).map(|price| price.dollars(tokens)).or(reply.stated_dollars());
        let (dollars, guess) = certain.map_or_else(|| self.with_surcharges(reply, tokens), |dollars| (dollars, None));
        ((dollars * 1e6).round() as u64, guess)
    }

    /// Anthropic bills beyond the counts in a reply's `usage`, which the bundled prices leave out.
    fn with_surcharges(&self, reply: &Reply<'_>, counted: &Usage) -> (f64, Option<Guess>) {
        let is = |field: &str, value: &str| reply.usage.get(field).is_some_and(|given| given == value);
        let steps = reply.usage.get("iterations").and_then(Value::as_array).into_iter().flatten();
        let steps = steps.filter(|step| step["type"] == "compaction" || step["type"] == "advisor_message");
        let uncounted = steps.filter_map(|step| {
            let model = step["model"].as_str().unwrap_or(reply.model);
            Some(self.listed_or_guessed(model, None, &tokens("anthropic", step.as_object()?)?).0)
        });
        let (own, guess) = self.listed_or_guessed(reply.model, reply.tier, counted);
        // Fast mode costs at most six times as much, and less on some models.
        let factor = if is("speed", "fast") { 6.0 } else { 1.0 } * if is("inference_geo", "us") { 1.1 } else { 1.0 };
        ((own + uncounted.sum::<f64>()) * factor, guess)
    }

    fn listed_or_guessed(&self, model: &str, tier: Option<&str>, tokens: &Usage) -> (f64, Option<Guess>) {
        let (name, provider) = (Name::of(model), self.provider.as_str());
        if self.is_private && name.words.iter().any(|word| OPEN_FAMILIES.split_whitespace().any(|open| open == word)) {
            return (0.0, Some(Guess::SelfHosted));
        }
        let known = listed(Some(provider), model, tier, tokens).or_else(|| listed(None, &name.bare, tier, tokens));
        if let Some(dollars) = known {
            return (dollars, None);
        }
        // A deployment, a profile or an alias can be called anything, and most stand for a flagship.
        let flagship = match provider {
            "anthropic" | "aws" => Some("claude"),
            "google" => Some("gemini"),
            "openai" | "azure" | "openrouter" | "other" => Some("gpt"),
            _ => None,
        };
        let guess = |tokens: &Usage| {
            let of_makers = |name: &Name| dearest(&name.family(&MAKERS), tokens);
            let sells_its_own = flagship.is_none().then(|| dearest(&name.family(&[provider]), tokens)).flatten();
            sells_its_own
                .or_else(|| of_makers(&name))
                .or_else(|| dearest(&models_of(&[provider]), tokens).filter(|_| flagship.is_none()))
                .or_else(|| of_makers(&Name::of(flagship.unwrap_or("gpt"))))
        };
        // Counts that contradict each other have no price, and must not be free.
        let count = |key| tokens.get(key).unwrap_or_default().max(0.0);
        let found = guess(tokens)
            .or_else(|| guess(&plain_tokens(count(UsageKey::INPUT_TOKENS), count(UsageKey::OUTPUT_TOKENS))));
        let (dollars, like) = found.unwrap_or_default();
        (dollars, Some(Guess::Like(like.into())))
    }
}

fn listed(provider: Option<&str>, model: &str, tier: Option<&str>, tokens: &Usage) -> Option<f64> {
    let request = provider.into_iter().fold(PriceRequest::new(model, tokens), PriceRequest::with_provider_id);
    let request = tier.into_iter().fold(request, |request, tier| request.with_price_context("service_tier", tier));
    Some(genai_prices::calculate(&request).ok()?.total_price)
}

/// A provider, and a model that it lists.
type Listing = (&'static str, &'static str);

fn models_of(providers: &[&str]) -> Vec<Listing> {
    let chosen = Calculator::bundled().providers().filter(|provider| providers.contains(&provider.id()));
    chosen.flat_map(|provider| provider.models().map(move |model| (provider.id(), model.id()))).collect()
}

fn dearest(models: &[Listing], tokens: &Usage) -> Option<(f64, &'static str)> {
    let priced =
        models.iter().filter_map(|&(provider, model)| Some((listed(Some(provider), model, None, tokens)?, model)));
    priced.max_by(|one, other| one.0.total_cmp(&other.0))
}

/// A model's name taken apart: `us.anthropic.claude-opus-5-6-v1:0` is `claude` and `opus`, of generation 5.
struct Name {
    /// Without its maker or region.
    bare: String,
    words: Vec<String>,
    generation: u32,
}

impl Name {
    fn of(model: &str) -> Self {
        let mut bare = model.rsplit('/').next().unwrap_or(model);
        let is_word = |part: &str| part.bytes().all(|byte| byte.is_ascii_lowercase());
        while let Some((_, rest)) = bare.split_once('.').filter(|(first, rest)| is_word(first) && rest.contains('-')) {
            bare = rest;
        }
        let bare = bare.to_lowercase();
        let all = bare.split(|next: char| !next.is_ascii_alphabetic()).filter(|word| !word.is_empty()).enumerate();
        let words =
            all.filter(|&(place, word)| (place == 0 || word.len() > 1) && !matches!(word, "latest" | "preview"));
        let number = bare.split(|next: char| !next.is_ascii_digit()).find_map(|number| number.parse().ok());
        // A larger number is a size or a date.
        let generation = number.filter(|number| *number < 20).unwrap_or_default();
        Self { words: words.map(|(_, word)| word.to_owned()).collect(), generation, bare }
    }

    /// The latest generation of the models whose names begin most like this one.
    fn family(&self, providers: &[&str]) -> Vec<Listing> {
        let likeness = |model: &str| {
            let other = Self::of(model);
            let shared = self.words.iter().zip(&other.words).take_while(|(one, other)| one == other).count();
            // `gpt-7-sol-mini` is like `gpt-6-sol`, but `gpt-7` is not like an old `gpt-4` for having one word.
            (shared, shared > 1 && shared == other.words.len(), other.generation)
        };
        let rated: Vec<_> = models_of(providers).into_iter().map(|listing| (likeness(listing.1), listing)).collect();
        let best = rated.iter().map(|(likeness, _)| *likeness).max().filter(|(shared, ..)| *shared > 0);
        rated.into_iter().filter(|(likeness, _)| Some(*likeness) == best).map(|(_, listing)| listing).collect()
    }
}
