//! Chooses among the files in `fixes/`. Each is run on its real library by a case in `tests/audit/cases/fixes.md`.

macro_rules! fix {
    ($name:literal) => {
        include_str!(concat!("../../../fixes/", $name, ".txt"))
    };
}

/// For an agent whose tools are built into its host, where there is no function to wrap.
const BUILT_IN_TOOLS: &str = "Leave the permission mode at its default, allow by name only the tools that read, and \
    have the library's permission callback ask a person about every other.";

/// The packages whose version decides a framework's fix. The first that the project has counts.
pub(crate) fn versioned_packages(framework: &str) -> &'static [&'static str] {
    match framework {
        "AI SDK" => &["ai"],
        "Mastra" => &["@mastra/core"],
        "LangChain" => &["langgraph"],
        "OpenAI Agents" => &["openai-agents"],
        "Pydantic AI" => &["pydantic-ai", "pydantic-ai-slim"],
        _ => &[],
    }
}

/// How to add a gate: a paragraph, then code. `constructor` is the called name, and empty for a hand-written loop.
/// With no version it is the fix for the latest, unless an older one would ignore that fix in silence.
pub(crate) fn gate(framework: &str, constructor: &str, version: Option<(u32, u32)>, python: bool) -> &'static str {
    let is_before = |first| version.is_some_and(|version| version < first);
    if python { in_python(framework, constructor, is_before) } else { in_typescript(framework, constructor, version) }
}

fn in_typescript(framework: &str, constructor: &str, version: Option<(u32, u32)>) -> &'static str {
    match (framework, constructor, version.map(|(major, _)| major)) {
        (_, "", _) => fix!("loop.ts"),
        ("AI SDK", "generateText" | "streamText" | "ToolLoopAgent", Some(7..)) => fix!("ai-sdk-7.ts"),
        ("AI SDK", "generateText" | "streamText" | "ToolLoopAgent", Some(6)) => fix!("ai-sdk-6.ts"),
        ("AI SDK", ..) | ("Mastra", _, Some(0)) => fix!("tools-by-name.ts"),
        ("Mastra", ..) => fix!("mastra.ts"),
        ("OpenAI", "runTools", _) => fix!("openai.ts"),
        ("Anthropic", "toolRunner", _) => fix!("anthropic.ts"),
        ("Cloudflare Agents", "runWithTools", _) => fix!("cloudflare.ts"),
        ("Claude Agent SDK", ..) => fix!("claude.ts"),
        ("OpenAI Agents", ..) => fix!("openai-agents.ts"),
        ("LangChain", "createAgent" | "createDeepAgent", _) => fix!("langchain-agent.ts"),
        ("LangChain", ..) => fix!("langchain-tools.ts"),
        ("Google ADK", ..) => fix!("google-adk.ts"),
        ("Letta Code SDK", ..) => BUILT_IN_TOOLS,
        _ => fix!("any.ts"),
    }
}

fn in_python(framework: &str, constructor: &str, is_before: impl Fn((u32, u32)) -> bool) -> &'static str {
    match (framework, constructor) {
        (_, "") => fix!("loop.py"),
        ("Anthropic", "tool_runner") => fix!("anthropic.py"),
        ("Claude Agent SDK", _) => fix!("claude.py"),
        ("OpenAI Agents", _) if !is_before((0, 8)) => fix!("openai-agents.py"),
        ("LangChain", "create_agent" | "create_deep_agent") => fix!("langchain-agent.py"),
        ("LangChain", "create_react_agent" | "ToolNode") if is_before((1, 0)) => fix!("langgraph-0.py"),
        ("LangChain", "create_react_agent" | "ToolNode") => fix!("langgraph.py"),
        ("LangChain", "AgentExecutor" | "from_agent_and_tools" | "initialize_agent") => fix!("langchain-executor.py"),
        ("Pydantic AI", _) if !is_before((1, 71)) => fix!("pydantic-ai.py"),
        ("Google ADK", _) => fix!("google-adk.py"),
        ("CrewAI", _) => fix!("crewai.py"),
        _ => fix!("any.py"),
    }
}
