// Serves the example in this folder, and uses it in Chromium as its customer would. usage: served.mjs (ts | python)
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createRequire } from "node:module";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";

const { chromium } = createRequire(new URL("../../target/web-tools/", import.meta.url))("playwright-core");
const { SAYSO_CONSENT_KEY, SAYSO_TOKEN, SAYSO_DATABASE_URL, ...common } = process.env;
const example = {
  ts: {
    web: ["node", "web.ts"],
    worker: ["node", "--import", `${import.meta.dirname}/provider.mjs`, "worker.ts"],
    add: "INSERT INTO drafts VALUES (?, 'customer-1', 120, 2.5)",
    left: "SELECT id FROM drafts",
    job: "weekly-tidy",
    terms: /JST, Tidy may archive stale drafts without asking, at most 10 in any 7 days, and at most 20 MB in any month/,
  },
  python: {
    web: ["python", "-m", "uvicorn", "web:app", "--port=3000"],
    worker: ["python", `${import.meta.dirname}/provider.py`],
    add: "INSERT INTO fees VALUES (?, 'customer-1', 2.5, 0)",
    left: "SELECT id FROM fees WHERE NOT waived",
    job: "small-fees",
    terms: /JST, Billing may waive small late fees without asking, at most 20 USD in any month/,
  },
}[process.argv[2]];

// The processes end with the namespace that `run` makes. Each trusts cert.pem.
const SAYSO_SERVER = "https://127.0.0.1:7296";
let printed = "";
function start([program, ...words], env) {
  const shared = { ...common, SAYSO_SERVER, SAYSO_WEBHOOK_SECRET: "whsec_c2VjcmV0", MODEL: "test", NO_COLOR: "1" };
  const child = spawn(program, words, { env: { ...shared, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  child.stdout.on("data", (text) => (printed += text));
  return child;
}

async function eventually(what, holds) {
  for (const deadline = Date.now() + 120_000; !(await Promise.try(holds).catch(() => false)); await sleep(200)) {
    assert.ok(Date.now() < deadline, `it never came to pass that ${what}:\n${printed}`);
  }
}

const fromServer = (path) => fetch(SAYSO_SERVER + path, { headers: { authorization: `Bearer ${SAYSO_TOKEN}` } });
const account = async (method) => (await fetch("http://127.0.0.1:3000/account", { method })).json();
const notices = async () => (await (await fromServer("/v1/owners/customer-1/notices")).json()).notices;

async function serve(words, env) {
  const server = start([common.SAYSO_BIN, "serve", "--tls-cert=cert.pem", "--tls-key=key.pem", ...words], { SAYSO_SERVER: "", SAYSO_DATABASE_URL, ...env });
  await eventually("the server is well", async () => (await fromServer("/health")).ok);
  return server;
}

const observer = await serve(["--observe-only"]);
start(example.web, { SAYSO_CONSENT_KEY });
start(example.worker, { SAYSO_TOKEN, DRAFTS_DB: "data.db", FEES_DB: "data.db" });
for (const port of [3000, 3001]) await eventually(`${port} answers`, () => fetch(`http://127.0.0.1:${port}/`));
const db = new DatabaseSync("data.db", { timeout: 30_000 });
const add = (...ids) => db.exec(`BEGIN IMMEDIATE; ${ids.map((id) => example.add.replace("?", id)).join(";")}; COMMIT`);
const left = (...ids) => eventually(`${ids} are left`, () => String(db.prepare(example.left).all().map(({ id }) => id)) === String(ids));
const weekly = async () => assert.ok((await fetch("http://127.0.0.1:3001/weekly", { method: "POST", headers: { "content-type": "application/json" } })).ok);
// The application makes its tables as it first looks at them.
await weekly();

// A roll-out holds nothing, and records what it would have.
add(99);
await weekly();
assert.deepEqual((await notices())[0].items.map(({ outcome, would_hold }) => [outcome, would_hold]), [["done", "needs_consent"]]);
await left();
await account("DELETE");
observer.kill();
await once(observer, "exit");
await serve([], { SAYSO_WEBHOOK_URL: "http://127.0.0.1:3000/events" });

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
// A scratch folder's path is too long for Chromium's socket.
const browser = await chromium.launch({ executablePath, env: { ...common, TMPDIR: "/tmp" }, args: ["--no-proxy-server"], timeout: 120_000 });
const page = await browser.newPage({ timezoneId: "Asia/Tokyo" });
page.setDefaultTimeout(90_000);
const section = (name) => page.getByRole("region", { name });
// The lists are inert until what was pressed has been done, so they can then be hovered over.
const press = (name) => page.getByRole("button", { name, exact: true }).click().then(() => section("You can allow").hover());
const mailed = (pattern) => eventually(`${pattern} is mailed`, () => pattern.test(printed));

// With no opt-in, the weekly job waits, and its customer is mailed. The part that they approve then happens.
add(1, 2);
await weekly();
await mailed(/Mail to customer-1: .*\(2 items, 5 (USD|MB)\) needs your approval/);
await page.goto("http://127.0.0.1:3000");
await page.getByRole("checkbox", { name: "1" }).uncheck();
await press("Approve");
await left(1);
await mailed(/Mail to customer-1: Done: .*\(1 of 2 items, 2\.50 (USD|MB)\)/);
await page.reload();
assert.equal(await section("You said no").count(), 0);
await press("Undo 2");
await left(1, 2);

// In chat, the tool runs only after the yes, and the same turn ends.
add(0);
await page.getByLabel("Message").fill("Deal with 0");
await press("Send");
await section("Waiting for you").getByText(/\(2\.50 (USD|MB)\) needs your approval/).waitFor();
await left(0, 1, 2);
await press("Approve");
await page.getByRole("log").getByText(/undo_?each/i).waitFor();
await left(1, 2);

// The operator's view: who approved, for which request, and in which job.
const { events } = await (await fromServer("/v1/events")).json();
const { question, message } = events.find(({ job, type }) => job === "chat" && type === "question.open");
assert.deepEqual([question.approved_by, question.request_id.length, message], ["kim@example.com", 36, null]);
assert.match(await (await fromServer("/metrics")).text(), new RegExp(`job="${example.job}",status="proceed"} 1\n`));
assert.equal((await account("GET")).notices.length, 2);

// After an opt-in, the job goes ahead unasked, until it would pass the month's amount.
await account("DELETE");
await page.reload();
await section("You can allow").getByText(example.terms).waitFor();
assert.equal(await section("Done for you").count(), 0);
await press("Agree");
await section("You have allowed").getByText(example.terms).waitFor();
await weekly();
await left();
assert.deepEqual((await notices()).map(({ items }) => items[0].grant), ["g-1"]);
add(11, 12, 13, 14, 15, 16, 17);
await weekly();
await mailed(/7 items, 17.50 (USD|MB)\) is over the limit that you set/);
await page.reload();
await press("Deny");
await section("You said no").getByText("7 items").waitFor();
await left(11, 12, 13, 14, 15, 16, 17);
await press("Turn off");
assert.equal(await section("You have allowed").count(), 0);
await browser.close();
process.exit(0);
