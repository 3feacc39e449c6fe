// The server, and a real browser: Chromium, or Firefox if BROWSER says so.
// It works in the current folder, with the current HOME.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const { chromium, firefox } = createRequire(new URL("../../target/web-tools/", import.meta.url))("playwright-core");
const binary = process.env.SAYSO_BIN;
const children = [];

export const sayso = (...words) => execFileSync(binary, words, { encoding: "utf8", stdio: "pipe" }).trim();
export const json = (...words) => JSON.parse(sayso(...words, "--json"));
export const sh = (script) => execFileSync("sh", ["-ec", script], { encoding: "utf8" }).trim();

export const heading = (page, name) => page.getByRole("heading", { name, exact: true }).waitFor();
/** How each question stands, oldest first. */
export const states = () => json("questions", "--all").questions.toReversed().map(({ state, reply }) => (reply ? `${state}: ${reply}` : state));

/** The hook's verdict on a command, which is not run: `proceed`, or the code of its refusal. */
export function judge(command) {
  const call = { session_id: "s", cwd: process.cwd(), hook_event_name: "PreToolUse", tool_name: "Bash" };
  const input = JSON.stringify({ ...call, tool_input: { command } });
  const { status, stderr } = spawnSync(binary, ["hook", "claude"], { input, encoding: "utf8" });
  return status === 0 ? "proceed" : stderr.match(/\[(\w+)\]/)[1];
}

/** Starts a command of sayso's, and gives its first line and its end. */
async function start(...words) {
  const child = spawn(binary, words, { stdio: ["ignore", "pipe", "inherit"] });
  children.push(child);
  const ended = once(child, "exit");
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), ended]);
  return { line, ended, child };
}

const isFirefox = process.env.BROWSER === "firefox";
// A scratch folder's path is too long for a browser's socket.
const env = () => ({ ...process.env, TMPDIR: "/tmp" });

function launch() {
  if (!isFirefox) {
    const args = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE *.localhost, EXCLUDE 127.0.0.1"];
    return chromium.launch({ executablePath: sh("command -v chromium"), env: env(), args });
  }
  const firefoxUserPrefs = {
    // Every name is this machine, so that it calls nobody.
    "network.dns.forceResolve": "127.0.0.1",
    "network.proxy.type": 0,
  };
  return firefox.launch({ channel: "moz-firefox", executablePath: sh("command -v firefox-esr || command -v firefox"), env: env(), firefoxUserPrefs });
}

/** Gives a function that sends the authenticator a command. */
async function addAuthenticator(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const { authenticatorId } = await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: { protocol: "ctap2", transport: "internal", hasResidentKey: true, hasUserVerification: true, isUserVerified: true },
  });
  return (method, options) => devtools.send(`WebAuthn.${method}`, { authenticatorId, ...options });
}

export async function withInbox(work, host = "localhost") {
  const browser = await launch();
  try {
    const { port } = new URL(JSON.parse((await start("serve", "--listen", "127.0.0.1:0")).line).url);
    const origin = `http://${host}:${port}`;
    const page = await browser.newPage({ baseURL: origin, deviceScaleFactor: Number(process.env.SCALE ?? 1) });
    page.setDefaultTimeout(Number(process.env.PATIENCE ?? 90_000));
    // Firefox's own virtual authenticator is out of Playwright's reach, so there a script stands in for the passkey.
    const authenticator = isFirefox ? await page.context().credentials.install() : await addAuthenticator(page);
    const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
    const sees = (text) => page.getByText(text).first().waitFor();

    async function logIn() {
      await page.goto(sayso("login", "--url", origin), { waitUntil: "commit" });
      await sees("Waiting for you");
    }

    /** Gives the exit status of `sayso passkey add`. */
    async function enrol(...flags) {
      const { line, ended } = await start("passkey", "add", "--url", origin, ...flags);
      await page.goto(line);
      await press("Create a passkey");
      await sees("Finish in the terminal");
      return (await ended)[0];
    }

    await work({ page, origin, press, sees, logIn, enrol, authenticator, start });
  } finally {
    for (const child of children) child.kill();
    await browser.close();
  }
}
