//! What model calls cost.

use crate::common::Done;
use crate::night::Night;

const USAGE: &str = r#""usage":{"prompt_tokens":100000,"completion_tokens":10000}"#;

/// A call that the mock answers with `reply`.
fn call(url: &str, model: &str, reply: &str) -> String {
    format!("curl -sS -o /dev/null -d '{{\"model\":\"{model}\"}}' -H 'x-reply: {{{reply}}}' {url}\n")
}

fn spent(night: &Night) -> u64 {
    night.notice()["spend_micros"].as_u64().unwrap_or_default()
}

#[test]
fn a_guess_is_called_one_and_the_owners_price_ends_it() {
    let night = Night::new();
    let script = call("https://api.groq.com/openai/v1/chat/completions", "acme/Novel-9b", USAGE);
    night.inside(&script).ok().says("The cost is a guess: acme/Novel-9b was priced as ");
    assert!(spent(&night) < 500_000, "{}", night.notice());
    night.write("../.config/sayso/config.toml", "[[price]]\nmodel = 'acme/novel-*'\ninput = 1\noutput = 2.5\n");
    night.inside(&script).ok().never_says("guess");
    assert_eq!(spent(&night), 125_000);
    night.write("../.config/sayso/config.toml", "[[price]]\nmodel = '*'\ninput = -1\noutput = 0\n");
    night.inside("true").exits(77).says("is not a number of dollars");
}

#[test]
fn other_providers_are_priced_by_their_own_lists_or_by_what_they_state() {
    let night = Night::new();
    let cost = |url: &str, model, usage| {
        night.inside(&call(&format!("https://{url}"), model, usage)).ok();
        spent(&night)
    };
    let little = r#""usage":{"prompt_tokens":1000,"completion_tokens":100}"#;
    for url in [
        "api.together.xyz/v1/chat/completions",
        "acme.openai.azure.com/openai/deployments/ours/chat/completions",
        "bedrock-runtime.us-east-1.amazonaws.com/model/a1b2c3d4e5f6/invoke",
    ] {
        assert!((1..50_000).contains(&cost(url, "ours", little)), "{url}: {}", night.notice());
    }
    let reasoned = r#""usage":{"prompt_tokens":0,"completion_tokens":100,"total_tokens":1000}"#;
    assert_eq!(cost("api.x.ai/v1/chat/completions", "grok-4", reasoned), 15_000);
    let stated = r#""usage":{"prompt_tokens":1,"completion_tokens":1,"cost":0.5}"#;
    assert_eq!(cost("openrouter.ai/api/v1/chat/completions", "any", stated), 500_000);
}

#[test]
fn a_self_hosted_model_is_free_and_a_local_gateway_is_not() {
    let night = Night::new();
    let address = night.variables.iter().find(|(name, _)| name == "HTTP_PROXY").unwrap().1.clone();
    let night = night.with("OPENAI_BASE_URL", &format!("{address}/v1"));
    let script = |model| call("$OPENAI_BASE_URL/chat/completions", model, USAGE);
    night.inside(&script("qwen3-coder:30b")).ok().says("taken to be self-hosted and free");
    assert_eq!(spent(&night), 0);
    night.inside(&script("smart")).ok().says("smart was priced as gpt-");
    assert!(spent(&night) > 1_000_000);
}

#[test]
fn vercels_gateway_is_a_provider() {
    let night = Night::new().with("AI_GATEWAY_API_KEY", "real1");
    let usage = r#""usage":{"inputTokens":{"total":100000},"outputTokens":{"total":10000}}"#;
    let url = "-H 'ai-language-model-id: openai/gpt-5' -H \"authorization: Bearer $AI_GATEWAY_API_KEY\" \
        https://ai-gateway.vercel.sh/v4/ai/language-model";
    night.inside(&call(url, "", usage)).ok().never_says("guess");
    assert_eq!((spent(&night), &night.requests()[0]["headers"]["authorization"]), (225_000, &"Bearer real1".into()));
}

#[test]
fn a_background_response_is_paid_for_once() {
    let night = Night::new();
    let begun = r#""id":"resp_1","model":"gpt-5","background":true,"status":"queued","usage":null"#;
    let begin = call("https://api.openai.com/v1/responses", "gpt-5", begun);
    night.inside(&begin).ok().says("The cost of 1 background response is a guess");
    let ended = begun.replace("queued", "completed").replace("null", r#"{"input_tokens":80000,"output_tokens":90000}"#);
    let poll = |reply: &str| format!("curl -sS -H 'x-reply: {{{reply}}}' https://api.openai.com/v1/responses/resp_1\n");
    night.inside(&[begin, poll(begun), poll(&ended), poll(&ended)].concat()).ok().never_says("guess");
    assert_eq!(spent(&night), 1_000_000);
}

#[test]
fn a_subscriptions_extra_usage_is_money() {
    let night = Night::new().with("CLAUDE_CODE_OAUTH_TOKEN", "real1");
    let url = "-H \"authorization: Bearer $CLAUDE_CODE_OAUTH_TOKEN\" https://api.anthropic.com/v1/messages";
    let usage = r#""usage":{"input_tokens":1000000,"output_tokens":0}"#;
    let covered = call(url, "claude-haiku-4-5", usage);
    let extra = covered.replace("curl", "curl -H 'x-reply-anthropic-ratelimit-unified-overage-in-use: true'");
    let done = Done::from(night.start("--max-spend 2", &format!("{covered} while :; do {extra} done")));
    done.exits(75).says("it has spent $2").says("A subscription covered model calls worth $1");
}
