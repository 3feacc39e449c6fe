// Scenarios of a busy morning: many questions at once, a run's own page, and carrying work out.
import assert from "node:assert/strict";
import { heading, judge, sayso, sh, states } from "./browser.mjs";

export const morning = {
  async thirtyQuestions({ page, press, sees, enrol }) {
    for (let n = 1; n <= 20; n++) judge(`git push origin HEAD:fix/${n}`);
    for (let n = 1; n <= 6; n++) judge(`gh issue close ${n}`);
    for (let n = 1; n <= 4; n++) sayso("ask", `Keep endpoint ${n}?`, "--default", `keep ${n}`, "--parks", `issue-${n}`);
    await enrol("--yes");
    await page.goto("/");
    assert.match(await page.locator("#q-27").innerText(), /Parked until you reply: issue-1/);
    await page.getByLabel("Your answer to q-30").fill("half typed");
    await page.getByLabel("Select these 6").check();
    await page.getByLabel("Why you deny them").fill("Not yet");
    await press("Deny selected");
    await sees("q-21 is denied");
    assert.match(await page.locator(".toast").innerText(), /q-21, q-22, q-23, q-24, q-25, q-26/);

    await page.getByLabel("Select these 20").check();
    assert.equal(await page.locator("#chosen output").innerText(), "20");
    await page.getByRole("button", { name: /^Approve/ }).click();
    await heading(page, "Review 20 held actions");
    await press("Approve with passkey");
    await sees("Approved. Each goes through once");
    assert.equal(await page.getByLabel("Your answer to q-30").inputValue(), "half typed");

    sayso("ask", "A late one?", "--default", "no");
    await sees("A late one?");
    await page.getByLabel("Select these 4").check();
    await press("Accept defaults");
    await sees("The defaults stand");
    const expected = [Array(20).fill("approved"), Array(6).fill("denied: Not yet"), [1, 2, 3, 4].map((n) => `answered: keep ${n}`), "open"];
    assert.deepEqual(states(), expected.flat());
    assert.equal(judge("git push origin HEAD:fix/7"), "proceed");
  },

  async keptPlace({ page, press, sees, logIn }) {
    for (let n = 1; n <= 12; n++) judge(`gh issue close ${n}`);
    await logIn();
    await page.setViewportSize({ width: 390, height: 700 });
    const top = async (id) => (await page.locator(`#${id}`).boundingBox()).y;
    await page.getByLabel("Select q-2", { exact: true }).check();
    await page.locator("#q-4").evaluate((card) => card.scrollIntoView({ block: "center" }));
    const review = page.locator("#q-4").getByRole("link", { name: "Review…" });
    const [before, { x, y }] = [await top("q-5"), await review.boundingBox()];
    // The driver's own click would scroll first.
    await page.mouse.click(x + 10, y + 10);
    await heading(page, "An action was held");
    sayso("deny", "q-12", "q-11");
    await press("Deny");
    await sees("q-4 is denied");
    await page.locator(".toast").waitFor();
    assert.ok(Math.abs((await top("q-5")) - before) < 2, `q-5 moved from ${before} to ${await top("q-5")}`);
    assert.ok(await page.getByLabel("Select q-2", { exact: true }).isChecked());
  },

  async filters({ page, sees, logIn }) {
    for (const command of ["git push origin HEAD:fix/a", "git push origin HEAD:fix/B", "npm publish"]) judge(command);
    await logIn();
    const shown = async (path, selector) => (await page.goto(path), page.locator(selector).count());
    assert.deepEqual([await shown("/?kind=git.push", "[data-open]"), await shown("/?text=FIX/b", "[data-open]")], [2, 1]);
    assert.equal(await shown("/?job=other", "[data-open]"), 0);
    const today = sh("date +%F");
    assert.equal(await shown(`/log?job=interactive&day=${today}&text=FIX/b`, ".log li"), 1);
    await sees("It needs git.push to acme/widgets fix/B");
    await page.getByRole("link", { name: "q-2" }).click();
    await heading(page, "An action was held");
    assert.deepEqual([await shown("/log?day=2020-01-01", ".log li"), await shown("/log?text=%25", ".log li")], [0, 0]);
  },

  async largePush({ page, sees, logIn }) {
    sh("git update-ref refs/remotes/origin/main main; seq 90000 > a.lock; echo wanted > 'z z.js'; git add .; git commit -qm Both");
    // The remote has these commits on a work branch, and production lacks them all the same.
    sh("git update-ref refs/remotes/origin/feature/x HEAD");
    judge("git push origin HEAD:production");
    sh("git remote add public https://github.com/acme/public.git");
    judge("git push public feature/x");
    await logIn();
    await page.goto("/questions/q-1");
    await Promise.all([sees("Hard to reverse"), sees("+wanted"), sees("+90000")]);
    assert.deepEqual(await page.locator(".files code").allInnerTexts(), ["a.lock", "z z.js"]);
    assert.deepEqual(await page.locator(".patch").evaluateAll((patches) => patches.map(({ open }) => open)), [false, true]);
    await page.goto("/questions/q-2");
    await sees("+wanted");
  },

  async pendingPush({ page, sees, logIn }) {
    sh(`git update-ref refs/remotes/origin/main main; echo more >> README.md; echo "API_KEY = 'Zx81hunter2'" > new.py; ln -s ../key link`);
    judge("git add -A && git commit -m more && git push");
    await logIn();
    await page.goto("/questions/q-1");
    await Promise.all([sees("+more"), sees("+API_KEY = 'Zx81hunter2'"), sees("a secret, in new.py")]);
    assert.deepEqual(await page.locator(".files code").allInnerTexts(), ["README.md", "new.py", "link"]);
    assert.doesNotMatch(await page.content(), /PRIVATE KEY|0 commits/);
    sh("echo unseen >> README.md");
    await page.reload();
    await sees("The workspace has changed since");
    assert.doesNotMatch(await page.content(), /unseen/);
  },

  /** The proxy has held a pull request, and then an upload. */
  async requests({ page, sees, logIn }) {
    await logIn();
    await page.goto("/questions/q-1");
    assert.deepEqual((await page.locator(".card > .quote").allInnerTexts()).slice(0, 2), ["Round prices", 'One\n"Two"']);
    await page.goto("/questions/q-2");
    await sees(/report: the file report.bin, 3 bytes\s+note=hello/);
    assert.doesNotMatch(await page.locator("main").innerText(), /Content-Disposition/);
  },

  /** A run has changed a file, pushed, and asked. */
  async runPage({ page, sees, logIn }) {
    await logIn();
    await page.goto("/activity");
    await page.getByRole("link", { name: "n-1" }).click();
    await Promise.all(["git.push to acme/widgets feature/x", "q-1 is open: “Keep it?”", "+made tonight", "$0"].map(sees));
    await page.getByRole("link", { name: "Its log" }).click();
    await sees("Keep it?");
  },

  async liveRuns({ page, press, sees, logIn, start }) {
    const begin = () => start("run", "night", "--max-time=100s", "--", "sh", "-c", "echo up; exec sleep 90");
    await logIn();
    const first = await begin();
    await page.goto("/notices/n-1");
    await sees("Still running");
    await press("Stop this run");
    assert.equal((await first.ended)[0], 77);
    await page.locator(".tag", { hasText: "Stopped" }).waitFor();
    const second = await begin();
    await page.goto("/notices/n-2");
    await sees("Still running");
    second.child.kill("SIGKILL");
    await sees("Cut short");
  },

  /** A run was held for three commands: a push, a push that will fail, and another. */
  async carryOut({ page, press, sees, enrol }) {
    await enrol("--yes");
    await page.goto("/review?q=q-1&q=q-2&q=q-3");
    await press("Approve and carry out");
    await heading(page, "Not everything was carried out");
    assert.deepEqual(await page.locator(".top .tag").allInnerTexts(), ["Done", "Failed", "Not tried"]);
    // It failed before it sent anything, so its approval stands.
    sayso("deny", "q-2");
    await page.goto("/");
    await page.getByRole("link", { name: "Carry out…" }).click();
    await press("Carry out now");
    await heading(page, "Carried out");
    await page.reload();
    await sees("what it did");
  },

  async gravePayments({ page, press, sees, enrol }) {
    await enrol("--yes");
    await page.goto(`/grants/new?job=billing&capability=payment.send&name=*&folder=${process.cwd()}`);
    await sees("A job is a line of work");
    await press("Review…");
    await Promise.all([sees("There is no limit on how often it may send payments"), sees("sayso run billing -- COMMAND")]);
    await page.locator("form[data-challenge]").evaluate((form) => (form.noValidate = true));
    await press("Grant with passkey");
    await sees("needs the confirmation");
    await page.goto(`/grants/new?job=billing&capability=payment.send&name=*&folder=${process.cwd()}`);
    await press("Review…");
    await page.getByLabel("I have read").check();
    await page.getByLabel("To confirm, type").fill("payment.send");
    await press("Grant with passkey");
    await sees("g-1: payment.send for billing");
  },
};
