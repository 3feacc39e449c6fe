// Runs one real agent host inside `sayso run`, against the scripted model and the mock internet.
// usage: host.mjs SAYSO OUTSIDE SCRIPT RUN-FLAGS HOST [FLAG...], in a network namespace that has loopback alone.
// Prints { status, output, turns }.
import { spawn } from "node:child_process";
import { once } from "node:events";
import os from "node:os";
import { hosts } from "../hosts/launch.mjs";
import { startModel } from "../hosts/model.mjs";

if (Object.keys(os.networkInterfaces()).join() !== "lo") throw new Error("this needs a network of loopback alone");

// The mock internet ends with its input, and a run with its supervisor.
let child;
let output = "";
setTimeout(() => {
  child?.kill("SIGKILL");
  console.error(`the run did not end in four minutes:\n${output}`);
  process.exit(1);
}, 240_000);

const [sayso, outside, script, runFlags, host, ...flags] = process.argv.slice(2);
const { url, turns } = await startModel(JSON.parse(script));
const internet = spawn("python3", ["-B", `${import.meta.dirname}/internet.py`, outside]);
internet.on("exit", (code) => {
  throw new Error(`the mock internet ended with ${code}`);
});
const [port] = await once(internet.stdout, "data");
const proxy = `http://127.0.0.1:${String(port).trim()}`;

const modules = `${import.meta.dirname}/../../target/hosts/node_modules`;
/** A host that speaks OpenAI's protocol, started as outside a run. */
function launched() {
  const { program, headless, env } = hosts[host](url);
  return { command: [...program, ...headless, ...flags.filter(Boolean)], env: { ...env, OPENAI_BASE_URL: `${url}/v1` } };
}

const { command, env } = {
  claude: {
    command: [`${modules}/@anthropic-ai/claude-code-linux-${process.arch}/claude`, "-p", "go", ...flags],
    env: { ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: url },
  },
  codex: {
    command: ["sh", "-c", 'codex exec -c "openai_base_url=$OPENAI_BASE_URL" "$@" go', "sh", ...flags],
    env: { CODEX_API_KEY: "dummy", OPENAI_BASE_URL: `${url}/v1` },
  },
  gemini: {
    command: ["gemini", "-p", "go", "-m", "gemini-2.5-pro", ...flags],
    env: { GEMINI_API_KEY: "dummy", GOOGLE_GEMINI_BASE_URL: url },
  },
}[host] ?? launched();

// With no script, the host uses its stored login and the provider's own address.
const usesLogin = script === "[]";
const words = usesLogin && host === "codex" ? ["codex", "exec", ...flags, "go"] : command;
child = spawn(sayso, ["run", "night", ...runFlags.split(" "), "--", ...words], {
  env: { ...process.env, ...(!usesLogin && env), PATH: `${modules}/.bin:${process.env.PATH}`, SHELL: "/bin/bash", HTTPS_PROXY: proxy, HTTP_PROXY: proxy },
  stdio: ["ignore", "pipe", "pipe"],
});
for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
const [status] = await once(child, "close");
process.stdout.write(JSON.stringify({ status, output, turns }), () => process.exit(0));
