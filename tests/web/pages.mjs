// What a person does in the web inbox. usage: pages.mjs SCENARIO
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { json, judge, sayso, sh, withInbox } from "./browser.mjs";
import { morning } from "./morning.mjs";
import { truth } from "./truth.mjs";

const HELD = "needs_consent";
const PUSH = "git push origin feature/x";
const open = () => json("inbox").questions.map(({ id }) => id);

/** Has the passkey sign, and keeps the form from being sent. */
async function capture(page, act) {
  await page.evaluate(() => {
    HTMLFormElement.prototype.submit = function () {
      window.captured = Object.fromEntries(new FormData(this));
    };
  });
  await act();
  return (await page.waitForFunction(() => window.captured)).jsonValue();
}

const scenarios = {
  ...morning,
  ...truth,

  async approve({ page, press, sees, enrol }) {
    sh("git update-ref refs/remotes/origin/main main; echo rounded > price; git add price; git commit -qm 'Round prices'");
    sh("git config diff.external 'touch ~/ran'; git config diff.x.textconv 'touch ~/ran'; echo '* diff=x' > .gitattributes");
    assert.equal(await enrol("--yes"), 0);
    assert.deepEqual([judge(PUSH), judge("git push origin HEAD:main"), judge("npm publish")], [HELD, HELD, HELD]);
    await page.goto("/");
    await page.locator("#q-1").getByRole("link", { name: "Review…" }).click();
    await Promise.all([sees(PUSH), sees("Round prices"), sees("+rounded")]);
    assert.equal(sh("ls ~/ran 2>/dev/null || true"), "");
    await press("Approve with passkey");
    await sees("Approved. It goes through once");
    assert.deepEqual([judge(PUSH), judge(PUSH)], ["proceed", HELD]);

    const isReady = () => page.locator("form[data-challenge]").evaluate((form) => form.checkValidity());
    // A commit that is already on another branch of the remote is still new to this one.
    sh("git update-ref refs/remotes/origin/feature/x HEAD");
    await page.goto("/questions/q-2");
    await Promise.all([sees("1 commit beyond origin/main"), sees("+rounded")]);
    assert.equal(await isReady(), false);
    await page.getByLabel("I have read").check();
    assert.equal(await isReady(), true);
    await page.goto("/questions/q-3");
    await page.getByLabel("I have read").check();
    assert.equal(await isReady(), false);
    await page.getByLabel("To confirm, type").fill("release.publish");
    await press("Approve with passkey");
    await sees("Approved.");
    assert.equal(judge("npm publish"), "proceed");
  },

  async outgoing({ page, logIn }) {
    sh(`git update-ref refs/remotes/origin/main main; git checkout -qb side main; git commit -q --allow-empty -m on-side
      git tag v1; git checkout -q main; git commit -q --allow-empty -m on-main
      git init -qb main ../other; cd ../other; git remote add origin https://github.com/acme/other.git
      git -c user.name=Test -c user.email=test@example.com commit -q --allow-empty -m on-other`);
    const cases = {
      "on-main": ["git push", "git push -u origin HEAD 2>&1", "git add . && git commit -m x && git push origin main"],
      "on-side": [
        "git push origin v1",
        "git push origin tag v1",
        "git push origin side:heads/main",
        "B=side; git push origin $B",
      ],
      "on-other": ["cd ../other && git push origin main", "git -C ../other push"],
      "cannot tell": [
        "git push --tags",
        "git push --all origin",
        "git checkout side && git push origin HEAD:main",
        "git merge side && git push origin main",
        "git push origin $(cat name)",
      ],
    };
    await logIn();
    for (const [shown, commands] of Object.entries(cases)) {
      for (const command of commands) {
        assert.equal(judge(command), HELD, command);
        const text = await (await page.request.get(`/questions/${open()[0]}`)).text();
        assert.deepEqual(text.match(/on-(main|side|other)|cannot tell/g), [shown], command);
      }
    }
  },

  /** The proxy has held a run's push. */
  async outgoingOnTheWire({ page, logIn }) {
    await logIn();
    await page.goto("/questions/q-1");
    assert.match(await page.locator("main").innerText(), /What it would send to .*\s+\d+ commits? /);
  },

  async noPasskey({ page, press, sees, logIn, enrol }) {
    judge(PUSH);
    sayso("ask", "Keep the old endpoint?", "--default", "keep");
    await logIn();
    await page.getByLabel("Your answer to q-2").fill("Until March");
    await press("Answer");
    await sees("Answered.");
    // With no terminal and no --yes, the enrolment is never signed.
    assert.notEqual(await enrol(), 0);
    await page.goto("/questions/q-1");
    await sees("A yes needs a passkey");
    await page.getByLabel("Reason").fill("Not this week");
    await press("Deny");
    await sees("Denied.");
    assert.deepEqual(json("questions", "--all").questions.map(({ reply }) => reply), ["Until March", "Not this week"]);
    await press("Log out");
    await sees("sayso login");
    assert.equal((await page.goto("/")).status(), 401);
  },

  async assertions({ page, origin, press, sees, enrol, authenticator }) {
    await enrol("--yes");
    sh("git branch other");
    for (const command of [PUSH, "git push origin other", "npm publish"]) judge(command);
    const post = async (path, form) => (await page.request.post(path, { form, headers: { origin }, maxRedirects: 0 })).status();
    const sign = async (id, prepare) => {
      await page.goto(`/questions/${id}`);
      await prepare?.();
      return capture(page, () => press("Approve with passkey"));
    };
    const first = await sign("q-1");
    const { challenge } = JSON.parse(Buffer.from(JSON.parse(first.assertion).client_data, "base64url"));
    assert.equal(challenge, createHash("sha256").update(first.statement).digest("base64url"));
    const second = await sign("q-2");
    assert.equal(await post("/questions/q-2/approve", first), 403);
    assert.equal(await post("/questions/q-2/approve", { ...second, assertion: first.assertion }), 403);
    assert.equal(await post("/questions/q-2/approve", { statement: second.statement }), 403);
    assert.equal(await post("/grants", first), 403);
    const unconfirmed = await sign("q-3", () => page.locator("form[data-challenge]").evaluate((form) => (form.noValidate = true)));
    assert.equal(await post("/questions/q-3/approve", unconfirmed), 403);
    await authenticator("setResponseOverrideBits", { isBadUV: true });
    assert.equal(await post("/questions/q-2/approve", await sign("q-2")), 403);
    await authenticator("setResponseOverrideBits", { isBogusSignature: true });
    assert.equal(await post("/questions/q-2/approve", await sign("q-2")), 403);
    assert.deepEqual(open(), ["q-3", "q-2", "q-1"]);

    assert.deepEqual([await post("/questions/q-1/approve", first), await post("/questions/q-1/approve", first)], [303, 303]);
    sayso("deny", "q-1");
    assert.equal(await post("/questions/q-1/approve", first), 409);
    assert.equal(judge(PUSH), HELD);
    await authenticator("clearCredentials");
    await page.goto("/questions/q-2");
    await press("Approve with passkey");
    await sees("Nothing was changed");
  },

  async algorithms({ page, press, sees, enrol }) {
    for (const alg of [-7, -8, -257]) {
      // The last of these scripts runs last, so its choice stands.
      await page.addInitScript((only) => {
        const create = CredentialsContainer.prototype.create.bind(navigator.credentials);
        navigator.credentials.create = ({ publicKey }) =>
          create({ publicKey: { ...publicKey, pubKeyCredParams: [{ type: "public-key", alg: only }] } });
      }, alg);
      await enrol("--yes");
      assert.deepEqual(json("passkey", "list").passkeys.map(({ algorithm }) => algorithm), [alg]);
      judge(PUSH);
      await page.goto(`/questions/${open()[0]}`);
      await press("Approve with passkey");
      await sees("Approved.");
      assert.equal(judge(PUSH), "proceed");
      sayso("passkey", "remove", "browser");
    }
  },

  async grant({ page, press, sees, enrol }) {
    await enrol("--yes");
    judge(PUSH);
    await page.goto("/grants/new");
    assert.ok((await page.getByRole("checkbox").count()) >= 35);
    assert.equal(await page.getByRole("checkbox", { checked: true }).count(), 0);
    await page.getByLabel("Job", { exact: true }).fill("interactive");
    await page.locator("[value='git.push']").check();
    await page.locator("[value='pull.merge']").check();
    await page.getByLabel("Most for git.push").fill("3/day");
    await page.locator("[name=branch]").fill("agent/*");
    await press("Review…");
    await sees("pull.merge needs base");
    await page.locator("[name=base]").fill("main");
    await press("Review…");
    await sees("may push to agent/* in acme/widgets (at most 3 in any 24 hours)");
    await page.getByLabel("I have read").check();
    await press("Grant with passkey");
    await sees("3 of 3 left");
    assert.deepEqual([judge("git push origin agent/a"), judge(PUSH)], ["proceed", HELD]);
    await page.reload();
    await Promise.all([sees("2 of 3 left"), sees("Ends in 24 hours")]);
    await page.goto("/activity");
    assert.equal(await page.locator(".done strong").innerText(), "1 action");

    // The hook checks the signature each time, back to the key that enrolled the passkey.
    const signers = `${process.env.HOME}/.config/sayso/signers`;
    const listed = readFileSync(signers);
    writeFileSync(signers, "");
    assert.equal(judge("git push origin agent/b"), HELD);
    writeFileSync(signers, listed);
    assert.equal(judge("git push origin agent/b"), "proceed");
    sayso("passkey", "remove", "browser");
    assert.equal(judge("git push origin agent/c"), HELD);
    await page.goto("/grants");
    await sees("its passkey is not enrolled");
    await press("Revoke");
    await sees("g-1 is revoked");
    await page.reload();
    await sees("Nothing is granted");
  },

  async undo({ page, press, sees, logIn }) {
    sh("mkdir ~/notes; echo precious > ~/notes/plan");
    sayso("grant", "interactive", "fs.delete", "--path", "~/notes", "--yes");
    assert.equal(judge("rm ~/notes/plan"), "proceed");
    sh("rm ~/notes/plan");
    await logIn();
    await page.getByRole("link", { name: "Undo a-1" }).click();
    await sees("~/notes/plan");
    assert.equal(sh("ls ~/notes"), "");
    await press("Undo");
    await page.getByRole("heading", { name: "Undone", exact: true }).waitFor();
    assert.equal(sh("cat ~/notes/plan"), "precious");
    await page.goto("/");
    await press("Mark all as read");
    await sees("Nothing new");
  },

  /** A run has pushed a branch. */
  async remoteUndo({ page, origin, press, sees, enrol }) {
    await enrol("--yes");
    const { id } = json("inbox").notices[0].items.find(({ effect }) => effect?.capability === "git.push");
    const unsigned = await page.request.post(`/undo/${id}`, { form: { item: id }, headers: { origin } });
    assert.equal(unsigned.status(), 403);
    await page.goto(`/undo/${id}`);
    await sees("delete refs/heads/feature/x");
    await press("Undo with passkey");
    await page.getByRole("heading", { name: "Undone", exact: true }).waitFor();
  },

  async stopByKeyboard({ page, sees, enrol }) {
    await enrol("--yes");
    async function tabTo(name) {
      for (let presses = 0; presses < 20; presses++) {
        await page.keyboard.press("Tab");
        if ((await page.evaluate(() => document.activeElement.textContent)) === name) return page.keyboard.press("Enter");
      }
      assert.fail(`the keyboard does not reach ${name}`);
    }
    await page.goto("/log");
    await tabTo("Stop everything");
    await sees("Stopped:");
    assert.equal(judge("ls"), "stopped");
    await tabTo("Resume…");
    await page.waitForURL("**/resume");
    await tabTo("Resume with passkey");
    await sees("Resumed.");
    assert.equal(judge("ls"), "proceed");
  },

  async everyPage({ page, origin, enrol }) {
    const hostile = `</pre><img src=x id=injected><script>alert(1)</script>"\u001b[2J\u202e${"W".repeat(150)}\nApproved`;
    await enrol("--yes");
    writeFileSync("page.html", hostile);
    writeFileSync("../message", hostile);
    sh("git add . && git commit -qF ../message");
    sayso("grant", "interactive", "fs.write", "--path", "~/notes", "--yes");
    judge(`git push origin 'HEAD:<img id=injected>' && echo '${hostile}'`);
    assert.equal(judge(`echo '${hostile}' > ~/notes/'<img id=injected>'`), "proceed");
    sayso("ask", hostile, "--default", hostile);
    sayso("stop", "other", "--reason", hostile);
    const [requested, complaints] = [[], []];
    page.on("request", (request) => requested.push(request.url()));
    page.on("console", (message) => complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(error.message));
    await page.setViewportSize({ width: 320, height: 640 });
    const quoting = ["/", "/questions/q-1", "/questions/q-2", "/notices", "/notices/n-1", "/undo/a-1", "/log", "/resume"];
    quoting.push("/review?q=q-1", "/carry-out?q=q-1", "/activity");
    for (const path of [...quoting, "/grants", "/grants/new", "/grants/g-1"]) {
      assert.equal((await page.goto(path)).status(), 200, path);
      const text = await page.locator("body").textContent();
      assert.equal(text.includes("id=injected>"), quoting.includes(path), path);
      assert.ok(!text.includes("\u001b") && !text.includes("\u202e"), path);
      assert.equal(await page.locator("#injected").count(), 0, path);
      assert.ok(await page.getByRole("button", { name: "Stop everything" }).isVisible(), path);
      assert.equal(await page.locator("html").evaluate((all) => all.scrollWidth - all.clientWidth), 0, path);
    }
    assert.deepEqual([requested.filter((url) => !url.startsWith(origin)), complaints], [[], []]);
    // Its driver cannot switch to the dark scheme.
    if (process.env.BROWSER === "firefox") return;
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  },

  /** A server at plain localhost gets no cookie. One that learnt the name would, and still could not use the browser. */
  async anotherOrigin({ page, origin, sees, logIn }) {
    judge(PUSH);
    await logIn();
    const form = `<form method=post action=${origin}/questions/q-1/deny><button>Go</button></form>`;
    const cookies = [];
    const other = createServer((request, reply) => {
      cookies.push(request.headers.cookie);
      reply.setHeader("content-type", "text/html").end(form);
    }).unref();
    await once(other.listen(0, "127.0.0.1"), "listening");
    await page.goto(`http://localhost:${other.address().port}/`);
    assert.deepEqual(new Set(cookies), new Set([undefined]));
    await page.goto(`http://${new URL(origin).hostname}:${other.address().port}/`);
    // Firefox's driver would take a refused frame in the page's own text for a failure to open the page.
    const frame = (src) => new Promise((onload) => document.body.append(Object.assign(document.createElement("iframe"), { src, onload })));
    await page.evaluate(frame, origin);
    assert.equal(await page.frameLocator("iframe").getByText(PUSH).count(), 0);
    await assert.rejects(page.evaluate((url) => fetch(url, { credentials: "include" }).then((reply) => reply.text()), origin));
    await page.getByRole("button").click();
    await sees("came from another site");
    assert.deepEqual(open(), ["q-1"]);
  },
};

// Only the browser can find a name under localhost, and the other scenarios also send requests from Node.
const scenario = process.argv[2];
await withInbox(scenarios[scenario], ["approve", "anotherOrigin", "logins"].includes(scenario) ? "sayso-test.localhost" : "localhost");
