//! Which files are read, which are skipped, and which are named as unread.

use serde_json::json;

use crate::project::{Project, summary};
use crate::samples::{GATE, PYTHON, TYPESCRIPT};

fn found(files: &[(&str, &str)]) -> Vec<String> {
    let report = Project::new(files).report(&[]);
    assert_eq!(report["coverage"]["unreadable"], json!([]), "{files:?}");
    summary(&report)
}

fn on_the_line_of(path: &str, text: &str, code: &str) -> [String; 1] {
    [format!("{path}:{} fail {GATE}", text.lines().position(|line| line.contains(code)).unwrap() + 1)]
}

#[test]
fn a_notebook_is_read_at_its_own_lines() {
    let magics =
        ["%pip install openai-agents \\\n", "   stripe\n", "files = !ls\n", "if files:\n", "    !pwd\n", "Agent?"];
    for source in [json!(PYTHON.split_inclusive('\n').collect::<Vec<_>>()), json!(PYTHON)] {
        let book = json!({"nbformat": 4, "metadata": {}, "cells": [
            {"cell_type": "markdown", "source": ["An agent's notes ("]},
            {"cell_type": "code", "source": magics, "outputs": [{"data": {"image/png": "A".repeat(2 << 20)}}]},
            {"cell_type": "code", "source": ["%%bash\n", "ls -l | wc\n"]},
            {"cell_type": "code", "source": source},
        ]});
        for text in [format!("{book:#}"), format!("{book:#}").replace('\n', "\r\n"), book.to_string()] {
            assert_eq!(found(&[("a.ipynb", &text)]), on_the_line_of("a.ipynb", &text, "agent = Agent("));
        }
    }
}

#[test]
fn a_component_is_read_at_its_own_lines() {
    let script = TYPESCRIPT.replace("export ", "");
    let markup =
        "<!-- <script> -->\n<p>It's (é) if(so)</p>\n<button @click=\"POST\" onclick={() => POST(x)}>Go</button>\n";
    let data = "<script type=\"application/ld+json\">{\"a\": 1}</script>\n";
    for (path, text) in [
        ("Chat.vue", format!("{markup}<script setup lang=\"ts\" generic=\"T extends A<B>\">\n{script}</script>\n")),
        ("Chat.svelte", format!("<script module>let a = 1</script>\n<script>\n{script}</script>\n{markup}")),
        ("chat.astro", format!("---\n{script}await POST(Astro.request);\n---\n{data}{markup}")),
    ] {
        assert_eq!(found(&[(path, &text)]), on_the_line_of(path, &text, "return generateText"));
    }
}

#[test]
fn a_script_with_no_extension_is_read_by_its_first_line() {
    for (first, code, marked) in [
        ("#!/usr/bin/python3.12", PYTHON, "agent = Agent("),
        ("#!/usr/bin/env -S uv run --script", PYTHON, "agent = Agent("),
        ("#!/usr/bin/env node", TYPESCRIPT, "return generateText"),
        ("#!/usr/bin/env -S npx tsx", TYPESCRIPT, "return generateText"),
    ] {
        let text = format!("{first}\n{code}");
        assert_eq!(found(&[("bin/agent", &text)]), on_the_line_of("bin/agent", &text, marked));
    }
}

/// Whether an agent at `path` is reported, among these other files.
fn is_reported(path: &str, others: &[(&str, &str)]) -> bool {
    let agent = (path, if path.ends_with(".py") { PYTHON } else { TYPESCRIPT });
    found(&[&[agent], others].concat()).iter().any(|finding| finding.starts_with(path))
}

#[test]
fn a_name_alone_skips_nothing() {
    for path in [
        "coverage/agent.py",
        "seed_round.py",
        "seeds/agent.py",
        "evals/agent.py",
        "src/testing/agent.ts",
        "vendor/agent.ts",
        "dist/agent.js",
        "venv/agent.py",
        "app/api/test/route.ts",
    ] {
        assert!(is_reported(path, &[]), "{path}");
    }
    assert!(is_reported("app/api/evals/route.ts", &[("lib/a.test.ts", "")]));
    assert!(is_reported("src/testing/agent.ts", &[("src/testing/agent.test.ts", "")]));
}

#[test]
fn what_is_shown_not_to_ship_is_skipped() {
    for (path, evidence) in [
        ("coverage/agent.js", ("coverage/lcov.info", "")),
        ("env/bin/agent.py", ("env/pyvenv.cfg", "")),
        ("vendor/lib/agent.py", ("vendor/lib/LICENSE", "")),
        ("layer/lib/agent.py", ("layer/lib-1.0.dist-info/RECORD", "")),
        ("dist/agent.js", ("package.json", r#"{"scripts": {"build": "tsup"}}"#)),
        ("out/agent.js", ("tsconfig.json", r#"{"compilerOptions": {"outDir": "./out"}}"#)),
        ("api/tests/helper.py", ("api/pyproject.toml", "")),
        ("src/a/tests/helper.py", ("src/a/tests/test_a.py", "")),
        ("evals/agent.ts", ("evals/promptfooconfig.yaml", "")),
        ("src/testing/agent.ts", ("src/a.test.ts", "import './testing/agent';")),
        ("tools/seed-users.ts", ("package.json", r#"{"scripts": {"db:seed": "tsx tools/seed-users.ts"}}"#)),
        ("db/seeds/users.py", ("README.md", "")),
        ("test_agent.py", ("README.md", "")),
    ] {
        assert!(!is_reported(path, &[evidence]), "{path}");
    }
}

#[test]
fn what_shipped_code_uses_ships() {
    let test = ("src/a.test.ts", "");
    assert!(is_reported("src/evals/agent.ts", &[test, ("src/main.ts", "export { POST } from './evals/agent';")]));
    assert!(is_reported("evals/agent.py", &[test, ("crontab", "0 3 * * * python evals/agent.py\n")]));
    assert!(is_reported("tools/test_runner.py", &[("main.py", "from tools import test_runner\n")]));
    assert!(is_reported("db/seed_agent.py", &[("main.py", "import db.seed_agent\n")]));
}

#[test]
fn a_file_that_defines_tests_is_a_test_and_one_that_quotes_them_is_not() {
    let test = "import pytest\ndef test_it():\n    pass\n";
    assert_eq!(found(&[("check.py", &format!("{PYTHON}{test}"))]), [""; 0]);
    assert_eq!(found(&[("check.ts", &format!("{TYPESCRIPT}import {{ it }} from 'vitest';\nit('a', POST);"))]), [""; 0]);
    assert_eq!(found(&[("write.py", &format!("{PYTHON}PROMPT = \"\"\"\n{test}\"\"\"\n"))]).len(), 1);
}

fn unread(files: &[(&str, &str)]) -> Vec<String> {
    let report = Project::new(files).report(&[]);
    let unread = report["coverage"]["unreadable"].as_array().unwrap();
    assert_eq!(report["verdict"], if unread.is_empty() { "no-agents" } else { "incomplete" }, "{files:?}");
    unread.iter().map(|it| it["file"].as_str().unwrap().into()).collect()
}

#[test]
fn a_package_in_another_language_with_a_model_is_named_once() {
    for (manifest, listed, source) in [
        ("bot/go.mod", "require github.com/openai/openai-go v1.0.0", "go"),
        ("bot/Cargo.toml", "[dependencies]\nrig-core = \"0.9\"", "rs"),
        ("bot/pom.xml", "<groupId>dev.langchain4j</groupId>", "java"),
        ("bot/build.gradle.kts", "implementation(\"ai.koog:koog-agents:1\")", "kt"),
        ("bot/Bot.csproj", "<PackageReference Include=\"OpenAI\" />", "cs"),
        ("bot/Gemfile", "gem 'anthropic'", "rb"),
        ("bot/composer.json", r#"{"require": {"openai-php/client": "1"}}"#, "php"),
        ("bot/Package.swift", ".package(url: \"https://github.com/MacPaw/OpenAI\")", "swift"),
        ("bot/mix.exs", "{:langchain, \"~> 0.3\"}", "ex"),
        ("bot/pubspec.yaml", "dependencies:\n  dart_openai: ^5.0.0", "dart"),
    ] {
        let (one, other) = (format!("bot/a.{source}"), format!("bot/src/b.{source}"));
        let call = "post(\"https://api.anthropic.com/v1/messages\")";
        assert_eq!(unread(&[(manifest, listed), (&one, ""), (&other, "")]), [manifest]);
        assert_eq!(unread(&[(manifest, ""), (&one, call), (&other, call)]), [manifest]);
        assert_eq!(unread(&[(&one, call), (&other, call)]), [one.as_str()]);
        assert_eq!(unread(&[(manifest, ""), (&one, &format!("// {call}"))]), [""; 0]);
    }
    assert_eq!(unread(&[("go.mod", "require github.com/openai/openai-go v1.0.0 // indirect"), ("a.go", "")]), [""; 0]);
}

#[test]
fn an_exported_workflow_with_a_model_is_named() {
    let n8n = |node| format!(r#"{{"nodes": [{{"type": "{node}", "typeVersion": 1}}]}}"#);
    let files = [
        ("dify.yml", "app:\n  mode: agent-chat\nkind: app\nmodel_config:\n  model: {}\n"),
        ("flowise.json", r#"{"nodes": [{"data": {"baseClasses": ["AgentExecutor"]}}]}"#),
        ("n8n.json", &n8n("@n8n/n8n-nodes-langchain.agent")),
        ("plain.json", &n8n("n8n-nodes-base.slack")),
    ];
    assert_eq!(unread(&files), ["dify.yml", "flowise.json", "n8n.json"]);
}

#[test]
fn a_broken_notebook_with_a_model_is_named() {
    assert_eq!(unread(&[("a.ipynb", "{\"cells\": [\n<<<<<<< HEAD\n\"from agents import Agent\"")]), ["a.ipynb"]);
}

/// The results of the workflow rule for a nightly job with a model's key.
fn nightly(permissions: &str, command: &str, others: &[(&str, &str)]) -> Vec<String> {
    let workflow = format!(
        "on:\n  schedule: [{{ cron: '0 3 * * *' }}]\npermissions: {permissions}\nenv:\n  \
         OPENAI_API_KEY: ${{{{ secrets.OPENAI_API_KEY }}}}\njobs:\n  a:\n    steps:\n      - run: {command}\n"
    );
    let report = Project::new(&[&[(".github/workflows/a.yml", workflow.as_str())], others].concat()).report(&[]);
    let findings = report["findings"].as_array().unwrap().iter().filter(|it| it["rule"] == "ci-agent-no-consent");
    findings.map(|it| it["result"].as_str().unwrap().into()).collect()
}

#[test]
fn a_workflow_that_runs_the_projects_own_agent_in_another_language_fails() {
    let manifest = |library| format!("[package]\nname = \"tidy\"\n[dependencies]\n{library} = \"1\"\n");
    let (agent, client) = (manifest("rig-core"), manifest("async-openai"));
    for command in ["cargo run --release", "./target/release/tidy", "timeout 60 tidy", "$BUILT --model gpt-5"] {
        assert_eq!(nightly("write-all", command, &[("Cargo.toml", &agent), ("src/main.rs", "")]), ["fail"]);
        assert_eq!(nightly("write-all", command, &[("Cargo.toml", &client), ("src/main.rs", "")]), ["unknown"]);
    }
    let go = [("go.mod", "require github.com/openai/openai-go v1"), ("cmd/tidy/main.go", "range reply.ToolCalls")];
    assert_eq!(nightly("write-all", "bin/tidy", &go), ["fail"]);
    assert_eq!(nightly("write-all", "go test ./...", &go), [""; 0]);
}

#[test]
fn ordinary_work_beside_a_models_key_is_quiet() {
    for command in ["uv sync && uv run pytest -x", "npm ci && npm test", "python -m pytest", "python tests/live.py"] {
        assert_eq!(nightly("write-all", command, &[("tests/live.py", "")]), [""; 0], "{command}");
    }
    let ask = "while true; do read -r OPENAI_API_KEY; done\n";
    assert_eq!(Project::new(&[("install.sh", ask)]).report(&[])["verdict"], "no-agents");
    assert_eq!(nightly("read-all", "improver", &[]), [""; 0]);
    assert_eq!(nightly("write-all", "claude -p look; formatter", &[]), ["pass"]);
}
