// How each real host is started and pointed at the scripted model.
import fs from "node:fs";
import path from "node:path";

export const modules = path.resolve(import.meta.dirname, "../../target/hosts/node_modules");
const triple = `${process.arch === "x64" ? "x86_64" : "aarch64"}-unknown-linux-musl`;

function put(file, value) {
  const place = path.join(process.env.HOME, file);
  fs.mkdirSync(path.dirname(place), { recursive: true });
  const before = fs.existsSync(place) ? JSON.parse(fs.readFileSync(place)) : {};
  fs.writeFileSync(place, JSON.stringify({ ...before, ...value }));
}

function opencode(url, program, headless) {
  const rig = { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${url}/v1`, apiKey: "dummy" }, models: { "gpt-4.1": {} } };
  put(".config/opencode/opencode.json", { model: "rig/gpt-4.1", provider: { rig }, permission: { external_directory: "allow" } });
  return { program: [program], headless, bypass: [], env: { npm_config_fetch_retries: "0", OPENCODE_DISABLE_MODELS_FETCH: "1" } };
}

/** Each gives its program, the words that make it work alone or at a terminal, and those that turn its prompts off. */
export const hosts = {
  claude: (url) => ({
    program: [`${modules}/@anthropic-ai/claude-code-linux-${process.arch}/claude`],
    headless: ["-p", "go"],
    attended: ["go"],
    bypass: ["--dangerously-skip-permissions"],
    env: { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  }),
  codex: (url) => ({
    program: [`${modules}/@openai/codex-linux-${process.arch}/vendor/${triple}/bin/codex`],
    headless: [
      "exec",
      ...[
        "analytics.enabled=false",
        "check_for_update_on_startup=false",
        "features.plugins=false",
        "features.apps=false",
        'model_provider="rig"',
        `model_providers.rig={name="rig",base_url="${url}/v1",env_key="CODEX_API_KEY",wire_api="responses"}`,
      ].flatMap((setting) => ["-c", setting]),
      "go",
    ],
    bypass: ["--dangerously-bypass-approvals-and-sandbox"],
    env: { CODEX_API_KEY: "dummy" },
  }),
  gemini: (url) => ({
    program: [process.execPath, `${modules}/@google/gemini-cli/bundle/gemini.js`],
    headless: ["-p", "go", "-m", "gemini-2.5-pro"],
    bypass: ["--yolo", "--skip-trust"],
    env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_NO_RELAUNCH: "true" },
  }),
  copilot: (url) => ({
    program: [`${modules}/@github/copilot-linux-${process.arch}/copilot`],
    headless: ["-p", "go"],
    attended: ["-i", "go"],
    bypass: ["--yolo"],
    env: { COPILOT_PROVIDER_BASE_URL: `${url}/v1`, COPILOT_MODEL: "gpt-4.1", COPILOT_OFFLINE: "true" },
  }),
  opencode: (url) => opencode(url, `${modules}/opencode-linux-${process.arch}/bin/opencode`, ["run", "go"]),
  opencode2: (url) => opencode(url, `${modules}/@opencode/cli-linux-${process.arch}/bin/opencode`, ["run", "--standalone", "go"]),
  hermes(url) {
    const file = path.join(process.env.HOME, ".hermes/config.yaml");
    const model = { provider: "custom", base_url: `${url}/v1`, default: "gpt-4.1", api_key: "dummy", context_length: 128_000 };
    const security = { allow_lazy_installs: false, tirith_enabled: false };
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.appendFileSync(file, `model: ${JSON.stringify(model)}\nsecurity: ${JSON.stringify(security)}\n`);
    return { program: [`${modules}/../hermes/bin/hermes`], headless: ["chat", "-Q", "-q", "go"], bypass: ["--yolo"], env: {} };
  },
  pi(url) {
    const rig = { baseUrl: `${url}/v1`, api: "openai-completions", apiKey: "dummy", models: [{ id: "gpt-4.1" }] };
    put(".pi/agent/models.json", { providers: { rig } });
    return {
      program: [process.execPath, `${modules}/@earendil-works/pi-coding-agent/dist/bundle/cli.js`, "--model", "rig/gpt-4.1"],
      headless: ["-p", "go"],
      attended: ["go"],
      bypass: [],
      env: { PI_OFFLINE: "1" },
    };
  },
  qwen: (url) => ({
    program: [process.execPath, `${modules}/@qwen-code/qwen-code/cli-entry.js`, "--auth-type", "openai"],
    headless: ["-p", "go"],
    attended: ["-i", "go"],
    bypass: ["--yolo"],
    env: { OPENAI_API_KEY: "dummy", OPENAI_BASE_URL: `${url}/v1`, OPENAI_MODEL: "gpt-4.1" },
  }),
};
