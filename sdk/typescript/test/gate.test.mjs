import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import http from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { promisify } from "node:util";
import { NotDone, connect, events, runApproved, runUndos, verifyEvent } from "@sayso/sdk";
import { consentOf } from "@sayso/sdk/consent";
import { testKit } from "@sayso/sdk/testing";
import { isSafeAddress } from "../dist/transport.js";

const kit = await testKit("draft.archive");
after(() => kit.close());
const terms = { job: "tidy", capability: "draft.archive" };
const archive = { tool: "draft.archive", items: ["d1", "d2"] };
const never = () => assert.fail("it ran");
const fail = (error) => () => Promise.reject(error);

test("a held action runs once after its approval", async () => {
  const [gate, consent] = [kit.connect({ owner: "a/1 é", job: "tidy" }), kit.consentOf("a/1 é")];
  const held = await gate.act(archive, never);
  assert.deepEqual([held.status, held.code], ["held", "needs_consent"]);
  assert.deepEqual((await consent.questions()).map(({ id }) => id), [held.question]);
  await consent.approve(held.question);
  assert.equal((await gate.act(archive, () => 7)).value, 7);
  assert.equal((await gate.act(archive, never)).status, "held");
});

test("limits count declared items, and a grant is one owner's", async () => {
  const declared = { archive: { capability: "draft.archive", items: ({ ids }) => ids }, list: { read: true } };
  const [gate, consent] = [kit.connect({ owner: "b", job: "tidy", declared }), kit.consentOf("b")];
  const grant = await consent.grant({ ...terms, limits: [{ max: 3, per: "week" }] });
  assert.equal((await gate.check({ tool: "archive", arguments: { ids: [1, 2] } })).status, "proceed");
  assert.equal((await gate.check({ tool: "archive", arguments: { ids: [3, 4] } })).code, "over_limit");
  assert.equal((await gate.check({ tool: "archive", arguments: {} })).status, "refused");
  assert.equal((await gate.standing()).grants[0].limits[0].left, 1);
  assert.equal((await gate.check({ tool: "list" })).status, "proceed");
  assert.equal((await kit.connect({ owner: "other", job: "tidy" }).check({ tool: "draft.archive" })).status, "held");
  await consent.stop({ reason: "enough" });
  assert.equal((await gate.check({ tool: "list" })).code, "stopped");
  await consent.resume();
  assert.deepEqual(await consent.revoke({ grant }), [grant]);
  assert.equal((await gate.check({ tool: "draft.archive" })).code, "needs_consent");
});

test("a key runs once, and only certain failure frees it", async () => {
  const gate = kit.connect({ owner: "c", job: "tidy" });
  await kit.consentOf("c").grant(terms);
  await assert.rejects(gate.act({ ...archive, key: "1" }, fail(new NotDone())), NotDone);
  assert.equal((await gate.act({ ...archive, key: "1" }, () => {})).status, "done");
  assert.equal((await gate.act({ ...archive, key: "1" }, never)).status, "duplicate");
  await assert.rejects(gate.act({ ...archive, key: "2" }, fail(new Error("midway"))), /midway/);
  assert.equal((await gate.act({ ...archive, key: "2" }, never)).status, "unknown");
});

test("an undo reaches its handler once, and a failed one can be asked for again", async () => {
  const consent = kit.consentOf("d");
  await consent.grant(terms);
  const { action } = await kit.connect({ owner: "d", job: "tidy" }).act(archive, () => ({ undo: { ids: [1] } }));
  const undoWith = async (undo) => (await runUndos({ ...kit.connection, declared: { "draft.archive": { undo } } })).map((it) => it.status);
  await consent.undo(action);
  assert.deepEqual(await undoWith(fail(new Error("down"))), ["failed"]);
  await consent.undo(action);
  assert.deepEqual(await undoWith((token, { owner }) => assert.deepEqual([token, owner], [{ ids: [1] }, "d"])), ["done"]);
  assert.deepEqual(await undoWith(never), []);
});

test("a doubt gets its answer, and a worker cannot consent", async () => {
  const gate = kit.connect({ owner: "e", job: "tidy" });
  await kit.consentOf("e").answer((await gate.ask("Keep it?", "yes")).id, "no");
  assert.equal((await gate.ask("Keep it?", "yes")).reply, "no");
  assert.throws(() => consentOf({ owner: "e", key: kit.connection.token }), /SAYSO_CONSENT_KEY/);
});

test("whatever goes wrong on the way is a refusal", async () => {
  const replies = [[200, "{}"], [200, "<html>"], [500, '{"status":"proceed"}'], [307, ""], []];
  const broken = http.createServer((_, response) => {
    const [status, body] = replies.shift();
    if (status) response.writeHead(status, { location: "/" }).end(body);
  });
  await once(broken.listen(0, "127.0.0.1"), "listening");
  const gate = connect({ owner: "f", job: "tidy", server: `http://127.0.0.1:${broken.address().port}`, timeoutMilliseconds: 1000 });
  while (replies.length > 0) assert.equal((await gate.act(archive, never)).code, "unavailable");
  broken.close().closeAllConnections();
  for (const other of [gate, kit.connect({ job: "tidy" }), connect({ owner: "f", job: "tidy", ...kit.connection, token: "wrong" })]) {
    assert.equal((await other.act(archive, never)).code, "unavailable");
  }
});

test("with no server, the binary is a child", async () => {
  const [gate, binary] = [connect({ owner: "g", job: "tidy" }), process.env.SAYSO_BIN];
  process.env.SAYSO_BIN = "./missing";
  assert.match((await gate.act(archive, never)).reason, /SAYSO_BIN/);
  process.env.SAYSO_BIN = binary;
  assert.equal((await gate.act(archive, never)).status, "held");
});

test("an undo that JSON would lose is converted, or else reported", async () => {
  const [gate, consent] = [kit.connect({ owner: "h", job: "tidy" }), kit.consentOf("h")];
  await consent.grant(terms);
  const { action } = await gate.act(archive, () => ({ undo: [new Set([1]), new Map([["a", 2n]])] }));
  await consent.undo(action);
  const tokens = [];
  await runUndos({ ...kit.connection, owner: "h", declared: { "draft.archive": { undo: (token) => tokens.push(token) } } });
  assert.deepEqual(tokens, [[[1], { a: "2" }]]);

  const circular = {};
  circular.undo = circular;
  const warned = once(process, "warning");
  assert.equal((await gate.act({ ...archive, key: "1" }, () => circular)).reported, false);
  assert.match((await warned)[0].message, /cannot be undone.*JSON/);
  assert.equal((await gate.act({ ...archive, key: "1" }, never)).status, "duplicate");
});

test("an owner that is an object, or items that cannot be counted, are refused", async () => {
  assert.match((await kit.connect({ owner: { id: 1 }, job: "tidy" }).act(archive, never)).reason, /must be a string/);
  const gate = kit.connect({ owner: "i", job: "tidy", declared: { archive: { items: ({ ids }) => ids } } });
  assert.match((await gate.act({ tool: "archive" }, never)).reason, /gave no list/);
});

test("a token leaves this machine only over TLS", () => {
  const safe = ["https://gate.example.com", "http://127.0.0.1:7296", "http://localhost/", "http://[::1]:1"];
  const unsafe = ["http://gate.example.com", "http://localhost.example.com", "http://localhost:1@example.com", "localhost:7296"];
  assert.deepEqual([...safe, ...unsafe].filter(isSafeAddress), safe);
});

test("a verdict that is taken for a boolean is warned of, and `allows` is one", async () => {
  const [gate, warned] = [kit.connect({ owner: "j", job: "tidy" }), once(process, "warning")];
  assert.equal(await gate.allows(archive), false);
  await gate.check(archive);
  assert.match((await warned)[0].message, /verdict was never read/);
});

test("a token with no server starts no ledger", async () => {
  assert.match((await connect({ owner: "k", job: "tidy", token: "sayso_worker_00" }).act(archive, never)).reason, /a token and no server/);
});

test("a private network needs the operator's word", async (t) => {
  // This is loopback, in a form that the client does not know for it.
  const gate = connect({ owner: "o", job: "tidy", ...kit.connection, server: kit.connection.server.replace("127.0.0.1", "127.1") });
  assert.match((await gate.act(archive, never)).reason, /SAYSO_PRIVATE_NETWORK=1/);
  process.env.SAYSO_PRIVATE_NETWORK = "1";
  t.after(() => delete process.env.SAYSO_PRIVATE_NETWORK);
  assert.equal((await gate.act(archive, never)).status, "held");
});

test("a read does not wait long for a frozen server", { timeout: 30_000 }, async () => {
  const frozen = http.createServer(() => {});
  await once(frozen.listen(0, "127.0.0.1"), "listening");
  const gate = connect({ owner: "l", job: "tidy", server: `http://127.0.0.1:${frozen.address().port}` });
  assert.equal(await gate.allows({ tool: "list", read: true }), false);
  frozen.close().closeAllConnections();
});

test("part of a batch is approved, carried out once and undone by the item, and then its owner is erased", async () => {
  const done = [];
  const run = ({ ids }) => (done.push(...ids), { undoEach: Object.fromEntries(ids.map((id) => [id, `back ${id}`])) });
  const declared = { archive: { label: "Archive drafts", run, undo: (token) => done.push(token) } };
  const [consent, worker] = [kit.consentOf("m", { by: "kim" }), { ...kit.connection, declared, owner: "m" }];
  const held = await kit.connect({ owner: "m", job: "tidy", declared }).act({ tool: "archive", arguments: { ids: [1, 2, 3] } }, never);
  const question = await consent.approvePart(held.question, [1, 3]);
  assert.deepEqual([await runApproved(worker), await runApproved(worker)], [[{ owner: "m", question, status: "done" }], []]);
  const [notice] = await consent.notices();
  assert.equal(notice.sentence, "Done: Archive drafts (2 of 3 items).");
  await consent.undo(notice.id, [3]);
  await runUndos(worker);
  assert.deepEqual(done, [1, 3, "back 3"]);

  const theirs = async () => (await Array.fromAsync(events(kit.connection))).filter(({ owner }) => owner === "m");
  assert.equal((await theirs()).find(({ type }) => type === "question.approved").question.approved_by, "kim");
  await consent.erase();
  assert.deepEqual([await theirs(), (await consent.export()).notices], [[], []]);
});

test("an approved call whose amount has grown is not carried out, and a chat finds its question when the order is gone", async () => {
  const [orders, ran] = [{ 1: { total: 40 }, 2: { total: 40 }, 3: { total: 40 } }, []];
  const declared = { refund: { amount: ({ id }) => ({ value: orders[id].total, unit: "usd" }), run: ({ id }) => ran.push(id) } };
  const gate = kit.connect({ owner: "grown", job: "tidy", declared });
  for (const id of [1, 2]) await kit.consentOf("grown").approve((await gate.check({ tool: "refund", arguments: { id } })).question);
  orders[1].total = 400;
  const [grown, same] = await runApproved({ ...kit.connection, declared });
  assert.deepEqual([grown.status, same.status, ran], ["skipped", "done", [2]]);
  assert.match(grown.error.message, /40 USD was approved, and it is now 400/);

  const { question } = await gate.check({ tool: "refund", arguments: { id: 3 }, chat: "pause" });
  delete orders[3];
  assert.equal((await gate.questionOf({ tool: "refund", arguments: { id: 3 } })).id, question);
});

test("a webhook counts only if it is signed and recent", async () => {
  const signed = (time) => {
    const signature = createHmac("sha256", "secret").update(`evt_1.${time}.{}`).digest("base64");
    return new Headers({ "webhook-id": "evt_1", "webhook-timestamp": time, "webhook-signature": `v1,${signature}` });
  };
  const [now, secret] = [Math.floor(Date.now() / 1000), `whsec_${btoa("secret")}`];
  assert.deepEqual(await verifyEvent("{}", signed(now), secret), {});
  for (const [body, headers] of [["[]", signed(now)], ["{}", signed(now - 600)], ["{}", {}]]) {
    await assert.rejects(verifyEvent(body, headers, secret), /not an event/);
  }
});

test("a panel's yes needs the seal of a page that this owner was shown", async () => {
  const [consent, stranger] = [kit.consentOf("p"), kit.consentOf("q")];
  const { question: id } = await kit.connect({ owner: "p", job: "chat" }).act(archive, never);
  const { seal, offers: [offer] } = await consent.panel({ do: "show", zone: "Mars/Olympus" }, [terms]);
  const longer = offer.statement.replace(/"expires":\d+/, '"expires":4000000000');
  const forged = [{ do: "approve", id }, { do: "approve", id, seal: (await stranger.panel({ do: "show" })).seal }, { do: "agree", ...offer, statement: longer }];
  for (const request of forged) assert.match((await consent.panel(request)).error, /out of date/);
  assert.deepEqual([await consent.panel({ do: "approve", id, seal }), await consent.panel({ do: "agree", ...offer })], [{}, {}]);
  const shown = await consent.panel({ do: "show" });
  assert.deepEqual([shown.open, shown.grants.map(({ sentence }) => sentence)], [[], [offer.sentence]]);
});

test("both clients work in an edge runtime", async (t) => {
  const { build } = await import("esbuild");
  const contents = `
    import { connect, verifyEvent } from "@sayso/sdk";
    import { consentOf } from "@sayso/sdk/consent";
    export default { async test(_, { SAYSO_SERVER: server, SAYSO_TOKEN: token, SAYSO_CONSENT_KEY: key }) {
      const [gate, consent] = [connect({ owner: "n", job: "tidy", server, token }), consentOf({ owner: "n", server, key })];
      const status = async () => (await gate.act({ tool: "draft.archive" }, () => ({ undo: 1 }))).status;
      const before = await status();
      await consent.panel({ do: "agree", ...(await consent.panel({ do: "show" }, [${JSON.stringify(terms)}])).offers[0] });
      const unsigned = await verifyEvent("{}", new Headers(), "whsec_c2VjcmV0").catch((error) => error.code);
      console.log("seen:", typeof process, before, await status(), unsigned);
    } };`;
  const folder = await mkdtemp(join(tmpdir(), "edge-"));
  t.after(() => rm(folder, { recursive: true }));
  await build({ stdin: { contents, resolveDir: import.meta.dirname }, bundle: true, format: "esm", conditions: ["workerd"], outfile: join(folder, "app.js") });
  const bindings = Object.entries(kit.env).map(([name, text]) => `(name = "${name}", text = "${text}")`);
  const worker = `(modules = [(name = "app.js", esModule = embed "app.js")], compatibilityDate = "2025-01-01", bindings = [${bindings}])`;
  const services = `(name = "app", worker = ${worker}), (name = "internet", network = (allow = ["127.0.0.1/32"]))`;
  await writeFile(join(folder, "app.capnp"), `using W = import "/workerd/workerd.capnp"; const config :W.Config = (services = [${services}]);`);
  const { stdout, stderr } = await promisify(execFile)("workerd", ["test", "app.capnp"], { cwd: folder, timeout: 120_000 });
  assert.match(stdout + stderr, /seen: undefined held done unauthorized/);
});
