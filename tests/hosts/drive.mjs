// Runs one real host against the scripted model, with the settings that it finds in HOME. Start it through ./run.
// usage: drive.mjs HOST SCRIPT [FLAG...]. Flags replace those that turn the host's own prompts off.
// With KEYS set to a JSON list of [text, keys], the host gets a terminal, and each of the keys is typed once its text shows.
// Prints { status, output, first, results }: the model's first turn, and what it was told of each call.
import { spawn } from "node:child_process";
import { once } from "node:events";
import os from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { stripVTControlCharacters } from "node:util";
import { hosts } from "./launch.mjs";
import { startModel } from "./model.mjs";

if (Object.keys(os.networkInterfaces()).join() !== "lo") throw new Error("start this through tests/hosts/run");

const [host, script, ...flags] = process.argv.slice(2);
const calls = JSON.parse(script);
const { url, turns } = await startModel(calls);
const { program, headless, attended, bypass, env } = hosts[host](url);
const { HOME, PATH, TMPDIR, KEYS } = process.env;
const words = [...program, ...(KEYS ? attended : headless), ...(flags.length > 0 ? flags : bypass)];
const quoted = words.map((word) => `'${word}'`).join(" ");
const command = KEYS ? ["script", "-qec", `stty cols 200 rows 60; ${quoted}`, "/dev/null"] : words;
const child = spawn(command[0], command.slice(1), {
  env: { HOME, PATH, TMPDIR, CLAUDE_CODE_TMPDIR: TMPDIR, SHELL: "/bin/bash", ...(KEYS && { TERM: "xterm" }), ...env },
  stdio: [KEYS ? "pipe" : "ignore", "pipe", "pipe"],
  timeout: 240_000,
  killSignal: "SIGKILL",
});
let output = "";
for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));

/** Resolves to 0 once the model has been told of every call, or to 1 if some text never showed before that. */
async function attend() {
  const isDone = () => turns.length > calls.length;
  // Hosts draw a space by moving the cursor.
  const shows = (text) => stripVTControlCharacters(output).replace(/\s/g, "").includes(text.replaceAll(" ", ""));
  const pending = JSON.parse(KEYS);
  while (!isDone()) {
    const isDue = pending.length > 0 && shows(pending[0][0]);
    await sleep(isDue ? 2000 : 100);
    if (isDue && !isDone()) child.stdin.write(pending.shift()[1]);
  }
  return Math.min(pending.length, 1);
}

const exited = once(child, "exit").then(([status]) => status);
const status = await (KEYS ? Promise.race([exited, attend()]) : exited);

const last = turns.at(-1) ?? {};
const results = (last.messages ?? last.input ?? last.contents ?? [])
  .flatMap((turn) => [turn, ...([turn.content, turn.parts].find(Array.isArray) ?? [])])
  .filter((part) => part.role === "tool" || part.type === "tool_result" || part.type?.endsWith("_call_output") || part.functionResponse)
  .map((part) => JSON.stringify(part.content ?? part.output ?? part.functionResponse.response));
const shown = stripVTControlCharacters(output).slice(-6000);
process.stdout.write(JSON.stringify({ status, output: shown, first: turns[0], results }), () => process.exit(0));
