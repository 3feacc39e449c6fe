//! What shows a model in code that the audit does not parse. The lists are separated by spaces, and match in any case.

use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};

pub(super) struct Language {
    pub(super) name: &'static str,
    pub(super) extensions: &'static str,
    /// By name, or by ending.
    pub(super) manifests: &'static str,
}

pub(super) const LANGUAGES: [Language; 9] = [
    Language { name: "Go", extensions: "go", manifests: "go.mod" },
    Language { name: "Rust", extensions: "rs", manifests: "Cargo.toml" },
    Language {
        name: "Java, Kotlin or Scala",
        extensions: "java kt scala",
        manifests: "pom.xml build.gradle build.gradle.kts build.sbt",
    },
    Language { name: "C# or F#", extensions: "cs fs", manifests: ".csproj .fsproj" },
    Language { name: "Ruby", extensions: "rb rake", manifests: "Gemfile .gemspec" },
    Language { name: "PHP", extensions: "php", manifests: "composer.json" },
    Language { name: "Swift", extensions: "swift", manifests: "Package.swift" },
    Language { name: "Elixir", extensions: "ex exs", manifests: "mix.exs" },
    Language { name: "Dart", extensions: "dart", manifests: "pubspec.yaml" },
];

/// A workflow that a visual builder wrote out.
pub(super) struct Export {
    pub(super) name: &'static str,
    pub(super) extensions: &'static str,
    /// One of these stands near the top of the file.
    pub(super) heads: &'static [&'static str],
    /// One of these shows which builder it is.
    pub(super) marks: &'static [&'static str],
    /// One of these shows a model.
    pub(super) models: &'static [&'static str],
}

pub(super) const EXPORTS: [Export; 4] = [
    Export {
        name: "an n8n workflow",
        extensions: "json",
        heads: &["\"nodes\"", "\"connections\""],
        marks: &["\"typeVersion\"", "\"n8n-nodes-base."],
        models: &["\"@n8n/n8n-nodes-langchain.", "\"n8n-nodes-base.openAi"],
    },
    Export {
        name: "a Flowise flow",
        extensions: "json",
        heads: &["\"nodes\""],
        marks: &["\"baseClasses\""],
        models: &["BaseChatModel", "BaseLLM", "AgentExecutor", "agentAgentflow", "llmAgentflow"],
    },
    Export {
        name: "a Langflow flow",
        extensions: "json",
        heads: &["\"nodes\"", "\"edges\""],
        marks: &["\"base_classes\""],
        models: &["LanguageModel"],
    },
    Export {
        name: "a Dify application",
        extensions: "yml yaml",
        heads: &["app:"],
        marks: &["\nkind: app"],
        models: &["\nmodel_config:", "type: llm", "type: agent"],
    },
];

/// Libraries that run a model's tool calls, as manifests and imports name them.
const AGENT_LIBRARIES: &str = "tmc/langchaingo cloudwego/eino firebase/genkit google.golang.org/adk trpc-agent-go \
    openai-agents-go charm.land/fantasy rig-core rig::agent swiftide langchain-rust langchain_rust yoagent autoagents \
    langchain4j langgraph4j spring-ai springframework.ai ai.koog com.google.adk com.embabel SemanticKernel \
    Microsoft.Agents.AI AutoGen.Core ruby_llm RubyLLM langchainrb activeagent prism-php Prism\\Prism neuron-ai \
    NeuronAI\\ llphant laravel/ai Laravel\\Ai symfony/ai-agent :langchain LangChain.Chains :jido_ai :ash_ai \
    package:langchain langchain_openai dartantic_ai claude-agent-sdk claude_agent_sdk";
/// Clients of a model.
const CLIENTS: &str = "anthropic-sdk go-anthropic go-openai openai/openai-go google.golang.org/genai generative-ai-go \
    ollama/ollama/api bedrockruntime bedrock-runtime async-openai async_openai openai-api-rs openai_api_rs openai_dive \
    ollama-rs ollama_rs genai::chat com.openai com.anthropic com.aallam.openai theokanning.openai com.google.genai \
    azure-ai-openai Azure.AI.OpenAI OpenAI.Chat Anthropic.SDK Microsoft.Extensions.AI OllamaSharp ruby-openai \
    OpenAI::Client Anthropic::Client openai-php OpenAI::chat anthropic-php anthropic-ai/sdk MacPaw/OpenAI SwiftOpenAI \
    SwiftAnthropic LanguageModelSession GoogleGenerativeAI :openai_ex :anthropix :req_llm :instructor dart_openai \
    openai_dart anthropic_sdk_dart google_generative_ai firebase_ai";
/// Clients whose names are only signs where a manifest lists them.
const PLAIN_NAMES: &str = "\"openai\" 'openai' \"anthropic\" 'anthropic' {:openai, \ngenai";
/// Where a model answers.
const ADDRESSES: &str = "api.openai.com api.anthropic.com generativelanguage.googleapis.com openrouter.ai/api \
    api.groq.com api.mistral.ai api.deepseek.com api.x.ai api.together.xyz api.cohere. openai.azure.com \
    /chat/completions :generateContent :11434/api anthropic-version";
const REQUESTS: &str = "/chat/completions /v1/responses /v1/messages :generateContent /api/generate :11434/api/chat";
/// What a hand-written loop reads in a model's reply.
const TOOL_CALLS: &str =
    "\"tool_use\" \"tool_calls\" 'tool_calls' .tool_calls .ToolCalls ToolUseBlock \"functionCall\"";

fn finder(lists: &[&str]) -> Option<AhoCorasick> {
    let mut builder = AhoCorasick::builder();
    builder.ascii_case_insensitive(true).match_kind(MatchKind::LeftmostLongest);
    builder.build(lists.iter().flat_map(|list| list.split(' '))).ok()
}

/// A sign, and the line that it is on.
pub(super) type Sign<'t> = (&'t str, usize);

fn first<'t>(finder: &Option<AhoCorasick>, text: &'t str) -> Option<Sign<'t>> {
    let found = finder.as_ref()?.find_iter(text).find(|found| {
        let before = text[..=found.start()].rsplit('\n').next().unwrap_or_default().trim_start();
        let is_comment = ["//", "/*", "* ", "# ", "<!--"].iter().any(|opener| before.starts_with(opener));
        let is_indirect = text[found.end()..].lines().next().is_some_and(|rest| rest.ends_with("// indirect"));
        !is_comment && !is_indirect
    })?;
    Some((text[found.range()].trim_matches(['"', '\'', '\n']), text[..found.end()].matches('\n').count() + 1))
}

pub(super) fn in_text(text: &str) -> Option<Sign<'_>> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| finder(&[AGENT_LIBRARIES, CLIENTS, ADDRESSES]));
    first(&FINDER, text)
}

pub(super) fn in_manifest(text: &str) -> Option<Sign<'_>> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| finder(&[AGENT_LIBRARIES, CLIENTS, PLAIN_NAMES]));
    first(&FINDER, text)
}

/// A sign that the model is given tools.
pub(super) fn of_an_agent(text: &str) -> Option<Sign<'_>> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| finder(&[AGENT_LIBRARIES, TOOL_CALLS]));
    first(&FINDER, text)
}

/// The end of an address that is only written to ask a model.
pub(super) fn of_a_request(text: &str) -> Option<Sign<'_>> {
    static FINDER: LazyLock<Option<AhoCorasick>> = LazyLock::new(|| finder(&[REQUESTS]));
    first(&FINDER, text)
}
