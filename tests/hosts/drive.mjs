// Runs one real host against the scripted model, with the settings that it finds in HOME. Start it through ./run.
// usage: drive.mjs HOST SCRIPT [FLAG...]. Flags replace those that turn the host's own prompts off.
// Prints { status, output, first, results }: the model's first turn, and what it was told of each call.
import { spawn } from "node:child_process";
import { once } from "node:events";
import os from "node:os";
import { startModel } from "./model.mjs";

if (Object.keys(os.networkInterfaces()).join() !== "lo") throw new Error("start this through tests/hosts/run");

const [host, script, ...flags] = process.argv.slice(2);
const modules = `${import.meta.dirname}/../../target/hosts/node_modules`;
const { url, turns } = await startModel(JSON.parse(script));
const mode = (...bypass) => (flags.length > 0 ? flags : bypass);
const triple = `${process.arch === "x64" ? "x86_64" : "aarch64"}-unknown-linux-musl`;
const codexSettings = [
  "analytics.enabled=false",
  "check_for_update_on_startup=false",
  "features.plugins=false",
  "features.apps=false",
  'model_provider="rig"',
  `model_providers.rig={name="rig",base_url="${url}/v1",env_key="CODEX_API_KEY",wire_api="responses"}`,
];

const { command, env } = {
  claude: {
    command: [`${modules}/@anthropic-ai/claude-code-linux-${process.arch}/claude`, "-p", "go", ...mode("--dangerously-skip-permissions")],
    env: { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  },
  codex: {
    command: [
      `${modules}/@openai/codex-linux-${process.arch}/vendor/${triple}/bin/codex`,
      "exec",
      ...codexSettings.flatMap((setting) => ["-c", setting]),
      ...mode("--dangerously-bypass-approvals-and-sandbox"),
      "go",
    ],
    env: { CODEX_API_KEY: "dummy" },
  },
  gemini: {
    command: [process.execPath, `${modules}/@google/gemini-cli/bundle/gemini.js`, "-p", "go", "-m", "gemini-2.5-pro", ...mode("--yolo", "--skip-trust")],
    env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url, GEMINI_CLI_NO_RELAUNCH: "true" },
  },
}[host];

const { HOME, PATH, TMPDIR } = process.env;
const child = spawn(command[0], command.slice(1), {
  env: { HOME, PATH, TMPDIR, CLAUDE_CODE_TMPDIR: TMPDIR, SHELL: "/bin/bash", ...env },
  stdio: ["ignore", "pipe", "pipe"],
  timeout: 240_000,
  killSignal: "SIGKILL",
});
let output = "";
for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
const [status] = await once(child, "exit");

const last = turns.at(-1) ?? {};
const results = (last.messages ?? last.input ?? last.contents ?? [])
  .flatMap((turn) => [turn, ...([turn.content, turn.parts].find(Array.isArray) ?? [])])
  .filter((part) => part.type === "tool_result" || part.type?.endsWith("_call_output") || part.functionResponse)
  .map((part) => JSON.stringify(part.content ?? part.output ?? part.functionResponse.response));
process.stdout.write(JSON.stringify({ status, output, first: turns[0], results }), () => process.exit(0));
