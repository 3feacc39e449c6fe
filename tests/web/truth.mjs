// Scenarios in which a page could mislead: double taps, stale pages, lapsed logins and undos that fall short.
import assert from "node:assert/strict";
import { heading, json, judge, sayso, sh, states } from "./browser.mjs";

async function tapTwice(page, button) {
  await button.scrollIntoViewIfNeeded();
  const { x, y, width, height } = await button.boundingBox();
  for (const pause of [0, 40, 900]) {
    await page.waitForTimeout(pause);
    await page.mouse.click(x + width / 2, y + height / 2);
  }
}

export const truth = {
  async doubleTaps({ page, sees, logIn }) {
    for (const name of "abc") judge(`git push origin HEAD:fix/${name}`);
    for (const job of "abc") sayso("grant", job, "git.push", "--yes");
    await logIn();
    await page.setViewportSize({ width: 320, height: 640 });
    await tapTwice(page, page.locator("#q-2").getByRole("button", { name: "Deny" }));
    await sees("q-2 is denied: git.push to acme/widgets fix/b");
    assert.deepEqual(states(), ["open", "denied", "open"]);
    await page.getByRole("link", { name: "Approve it after all…" }).click();
    await sees("Say yes, once");

    await page.goto("/grants");
    const revoke = page.locator("#g-2").getByRole("button", { name: "Revoke" });
    const [until, button] = [await page.locator("#g-2").getByText("Until").boundingBox(), await revoke.boundingBox()];
    assert.ok(until.y + until.height <= button.y);
    await tapTwice(page, revoke);
    await sees("g-2 is revoked: git.push for b");
    assert.deepEqual(json("grants").grants.map(({ id }) => id).toSorted(), ["g-1", "g-3"]);
    await page.getByRole("link", { name: "Grant it again…" }).click();
    await sees("may push");
  },

  async stalePages({ page, press, sees, enrol }) {
    await enrol("--yes");
    judge("git push origin feature/x");
    judge("git push origin $(cat name)");
    sayso("ask", "Keep it?", "--default", "keep");
    await page.goto("/questions/q-1");
    sayso("approve", "q-1", "--yes");
    await press("Deny");
    await Promise.all([sees("Nothing was denied."), sees("q-1 is approved")]);
    await page.goto("/questions/q-3");
    sayso("answer", "q-3", "first");
    await page.getByLabel("Your answer to q-3").fill("second");
    await press("Answer");
    await Promise.all([sees("Nothing was answered."), sees("q-3 is answered (“first”)"), sees("You typed: second")]);
    for (const path of ["/questions/q-2", "/review?q=q-2"]) {
      await page.goto(path);
      assert.equal(await page.locator("form[data-challenge]").count(), 0);
    }
    await sees("cannot tell which commits q-2 would push");

    await press("Stop everything");
    await sees("You stopped all work.");
    await page.goto("/resume");
    await page.evaluate(() => fetch("/stop", { method: "POST" }).then(() => {}));
    await press("Resume with passkey");
    await sees("Still stopped.");
    assert.equal(judge("ls"), "stopped");
  },

  async markRead({ press, sees, logIn }) {
    sayso("grant", "interactive", "issue.close", "--yes");
    for (let n = 1; n <= 73; n++) judge(`gh issue close ${n}`);
    await logIn();
    await sees("53 more unread");
    await press("Mark these 20 as read");
    await sees("Marked as read");
    assert.equal(json("inbox").notices.length, 53);
    sayso("inbox", "--clear");
    assert.equal(json("inbox").notices.length, 41);
  },

  async logins({ page, origin, press, sees, logIn }) {
    judge("git push origin feature/x");
    await page.goto("/questions/q-1");
    await heading(page, "Log in");
    await page.goto("/login#expired", { waitUntil: "commit" });
    await sees("has expired");
    await page.goto(sayso("login", "--url", origin), { waitUntil: "commit" });
    await heading(page, "An action was held");
    await page.goto(`http://127.0.0.1:${new URL(origin).port}/`, { waitUntil: "commit" });
    await heading(page, "Waiting for you");

    sayso("login", "--end-all");
    await press("Deny");
    await sees("Nothing was changed.");
    await press("Stop everything");
    await heading(page, "Nothing was stopped");
    assert.deepEqual([judge("ls"), states()], ["proceed", ["open"]]);
    await logIn();
  },

  async expiredEnrolment({ page, press, sees, enrol }) {
    await page.goto("/enrol#expired");
    await press("Create a passkey");
    await sees("has expired");
    assert.equal(await enrol("--yes"), 0);
  },

  /** A run has changed the files `one` and `two`. */
  async partialUndo({ page, origin, press, sees, logIn }) {
    sh("echo mine > two");
    await logIn();
    await page.goto("/undo/a-1");
    const send = () => page.request.post("/undo/a-1", { form: { item: "a-1" }, headers: { origin } });
    assert.deepEqual((await Promise.all([send(), send()])).map((reply) => reply.status()), [200, 200]);
    await page.reload();
    await heading(page, "Not everything was undone");
    await page.goto("/");
    await sees(/Partly undone: put back 1 file, but not .*two/);
    assert.equal(json("inbox").notices.length, 2);
    await page.getByRole("link", { name: "Take that back…" }).click();
    await press("Undo");
    await heading(page, "Undone");
    await page.reload();
    await heading(page, "Undone");
    await page.goto("/notices/n-1");
    await sees("In effect again");
    assert.match(sayso("inbox"), /in effect again/);
  },

  /** A run has pushed a branch that has moved since, had a push rejected, and merged a pull request. */
  async remoteShortfalls({ page, press, sees, enrol }) {
    await enrol("--yes");
    await page.goto("/");
    await sees("1 push, 1 pull request merged, 1 failed action.");
    await page.goto("/undo/n-1");
    await sees("Command failed git.push to acme/widgets no");
    await page.goto("/activity");
    assert.equal(await page.locator(".done strong").innerText(), "2 actions");
    for (const [id, headline] of [["a-1", "The undo failed"], ["a-3", "A revert waits to be merged"]]) {
      await page.goto(`/undo/${id}`);
      await press("Undo with passkey");
      await heading(page, headline);
    }
    await page.goto("/");
    await Promise.all([sees("Not undone: Could not delete"), sees(/It stands until you merge the revert: https:/)]);
  },
};
