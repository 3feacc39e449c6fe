// Serves the example in this folder, and uses it in Chromium as its customer would. usage: served.mjs (ts | python)
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createRequire } from "node:module";
import { DatabaseSync } from "node:sqlite";
import { setTimeout as sleep } from "node:timers/promises";

const { chromium } = createRequire(new URL("../../target/web-tools/", import.meta.url))("playwright-core");
const { SAYSO_CONSENT_KEY, SAYSO_TOKEN, SAYSO_DATABASE_URL, ...common } = process.env;
const example = {
  ts: {
    web: ["node", "web.ts"],
    worker: ["node", "--import", `${import.meta.dirname}/provider.mjs`, "worker.ts"],
    add: "INSERT INTO drafts VALUES (?, 'customer-1', 120)",
    left: "SELECT id FROM drafts",
    terms: /JST, Tidy may archive stale drafts without asking, at most 10 in any 7 days/,
    question: "Archive draft 0 needs your approval.",
    approve: "Only 2",
    leftOnceApproved: [1],
  },
  python: {
    web: ["python", "-m", "uvicorn", "web:app", "--port=3000"],
    worker: ["python", "-m", "uvicorn", "worker:app", "--port=3001"],
    add: "INSERT INTO fees VALUES (?, 'customer-1', 2.5)",
    left: "SELECT id FROM fees",
    terms: /JST, Billing may waive small late fees without asking, at most 20 USD in any month/,
    question: "Waive fee 0 needs your approval.",
    approve: "Approve",
    leftOnceApproved: [],
  },
}[process.argv[2]];

// The processes end with the namespace that `run` makes.
let printed = "";
function start([program, ...words], env) {
  const shared = { ...common, SAYSO_SERVER: "http://127.0.0.1:7296", SAYSO_WEBHOOK_SECRET: "whsec_c2VjcmV0", MODEL: "test", NO_COLOR: "1" };
  const child = spawn(program, words, { env: { ...shared, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  child.stdout.on("data", (text) => (printed += text));
}

async function eventually(what, holds) {
  for (const deadline = Date.now() + 120_000; !(await Promise.try(holds).catch(() => false)); await sleep(200)) {
    assert.ok(Date.now() < deadline, `it never came to pass that ${what}:\n${printed}`);
  }
}

start([common.SAYSO_BIN, "serve"], { SAYSO_SERVER: "", SAYSO_DATABASE_URL, SAYSO_WEBHOOK_URL: "http://127.0.0.1:3000/events" });
start(example.web, { SAYSO_CONSENT_KEY });
start(example.worker, { SAYSO_TOKEN, DRAFTS_DB: "data.db", FEES_DB: "data.db", WEEKLY: "*/2 * * * * *", WORK_SECONDS: "1" });
for (const port of [7296, 3000, 3001]) await eventually(`${port} answers`, () => fetch(`http://127.0.0.1:${port}/health`));
const db = new DatabaseSync("data.db", { timeout: 5000 });
const left = (ids) => eventually(`${ids} are left`, () => String(db.prepare(example.left).all().map(({ id }) => id)) === String(ids));
await left([]);

const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
// A scratch folder's path is too long for Chromium's socket.
const browser = await chromium.launch({ executablePath, env: { ...common, TMPDIR: "/tmp" }, args: ["--no-proxy-server"], timeout: 120_000 });
const page = await browser.newPage({ timezoneId: "Asia/Tokyo" });
page.setDefaultTimeout(90_000);
const press = (name) => Promise.all([page.waitForResponse(() => true), page.getByRole("button", { name, exact: true }).click()]);
const post = async (path) => (await page.request.post(`http://127.0.0.1:3000/${path}`, { data: {} })).json();

// With no opt-in, the weekly job waits, and its customer is mailed. What they approve then happens.
db.exec(`BEGIN; ${[1, 2].map((id) => example.add.replace("?", id)).join(";")}; COMMIT`);
await eventually("a question is mailed", () => /Mail to customer-1: .*\(2 items.* needs your approval/.test(printed));
await page.goto("http://127.0.0.1:3000");
await press(example.approve);
await left(example.leftOnceApproved);
await eventually("a notice is mailed", () => printed.includes("Mail to customer-1: Done: "));
await page.reload();
await press("Undo 2");
await left([...example.leftOnceApproved, 2]);

// In chat, the tool runs only after the yes, and the same turn ends.
db.prepare(example.add).run(0);
await page.getByLabel("Message").fill("Deal with 0");
await press("Send");
await page.getByText(example.question).waitFor();
await left([0, ...example.leftOnceApproved, 2]);
await press("Yes");
await page.locator("#chat").getByText(/undo_?each/i).waitFor();
await left([...example.leftOnceApproved, 2]);

// Erasure forgets this week's key too, so after an opt-in the job goes ahead unasked.
await post("close-account");
await page.reload();
await page.getByText(example.terms).waitFor();
await press("Agree");
await left([]);
await eventually("the notice names the grant", async () => (await post("inbox")).notices.map(({ items }) => items[0].grant).join() === "g-1");
await browser.close();
process.exit(0);
