// Each real SDK, with a model that calls `list`, which is declared as a read, and then `wipe`, which is only registered.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import * as claude from "@anthropic-ai/claude-agent-sdk";
import * as openai from "@openai/agents";
import { ScriptedModel, assistantMessage, functionCall } from "@openai/agents-core/testing";
import { connect } from "@sayso/sdk";
import { toolApproval } from "@sayso/sdk/ai";
import { hooks } from "@sayso/sdk/claude";
import { guard } from "@sayso/sdk/openai-agents";
import { testKit } from "@sayso/sdk/testing";
import * as ai from "ai";
import { MockLanguageModelV4 } from "ai/test";
import { z } from "zod";

openai.setTracingDisabled(true);
const kit = await testKit("wipe", "mcp__app__wipe");
after(() => kit.close());
const NAMES = ["list", "wipe"];
const declared = { list: { read: true }, mcp__app__list: { read: true } };

function aiModel(names) {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const reply = (part, unified) => ({ content: [part], finishReason: { unified }, warnings: [], usage });
  const replies = names.map((name) => reply({ type: "tool-call", toolCallId: name, toolName: name, input: "{}" }, "tool-calls"));
  return new MockLanguageModelV4({ doGenerate: async () => replies.shift() ?? reply({ type: "text", text: "done" }, "stop") });
}
const aiTool = (name, ran, more) => ai.tool({ inputSchema: z.object({}), execute: () => ran.push(name), ...more });
const scripted = (names) => new ScriptedModel([...names.map((name) => [functionCall(name, {}, { callId: name })]), [assistantMessage("done")]]);
const openaiTool = (name, ran) => openai.tool({ name, description: name, parameters: z.object({}), execute: () => ran.push(name) });

/** Each resolves to what the model was told. */
const agents = {
  async "AI SDK"(gate, ran) {
    const [model, tools] = [aiModel(NAMES), Object.fromEntries(NAMES.map((name) => [name, aiTool(name, ran)]))];
    await new ai.ToolLoopAgent({ model, tools, toolApproval: toolApproval(gate) }).generate({ prompt: "go" });
    return model.doGenerateCalls.at(-1).prompt;
  },
  async "OpenAI Agents, a tool added later"(gate, ran) {
    const agent = guard(gate, new openai.Agent({ name: "a", model: scripted(NAMES), tools: [openaiTool("list", ran)] })).clone({});
    agent.tools.push(openaiTool("wipe", ran));
    return (await openai.run(agent, "go")).history;
  },
  async "OpenAI Agents, an MCP server behind two handoffs"(gate, ran) {
    const server = {
      name: "app",
      listTools: async () => NAMES.map((name) => ({ name, inputSchema: { type: "object", properties: {} } })),
      callTool: async (name) => [{ type: "text", text: `${ran.push(name)}` }],
    };
    const model = scripted(["transfer_to_b", "transfer_to_c", ...NAMES]);
    const c = new openai.Agent({ name: "c", model, mcpServers: [server] });
    const a = new openai.Agent({ name: "a", model, handoffs: [new openai.Agent({ name: "b", model, handoffs: [openai.handoff(c)] })] });
    c.handoffs.push(a);
    return (await openai.run(guard(gate, a), "go")).history;
  },
  async "Claude Agent SDK"(gate, ran) {
    const script = JSON.stringify(NAMES.map((name) => ({ name: `mcp__app__${name}`, args: {} })));
    const model = spawn("node", [process.env.SCRIPTED_MODEL, script]);
    const url = String(await once(model.stdout, "data")).trim();
    const tools = NAMES.map((name) => claude.tool(name, name, {}, async () => ({ content: [{ type: "text", text: `${ran.push(name)}` }] })));
    const { PATH, HOME, TMPDIR } = process.env;
    const options = {
      env: { PATH, HOME, CLAUDE_CODE_TMPDIR: TMPDIR, ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
      mcpServers: { app: claude.createSdkMcpServer({ name: "app", tools }) },
      allowedTools: ["mcp__app"],
      hooks: hooks(gate),
    };
    return Array.fromAsync(claude.query({ prompt: "go", options })).finally(() => model.stdin.end());
  },
};

for (const [owner, agent] of Object.entries(agents)) {
  test(`${owner}: an undeclared tool runs only with consent`, async () => {
    const [gate, ran] = [kit.connect({ owner, job: "work", declared }), []];
    assert.match(JSON.stringify(await agent(gate, ran)), /sayso \[needs_consent\]/);
    assert.deepEqual(ran.splice(0), ["list"]);

    const capability = owner.startsWith("Claude") ? "mcp__app__wipe" : "wipe";
    await kit.consentOf(owner).grant({ job: "work", capability, limits: [{ max: 1, per: "grant" }] });
    await agent(gate, ran);
    assert.deepEqual(ran.splice(0), NAMES);

    const failing = connect({ owner, job: "work", ...kit.connection, token: "wrong" });
    assert.match(JSON.stringify(await agent(failing, ran)), /sayso \[unavailable\]/);
    assert.deepEqual(ran, []);
  });
}

test("AI SDK: needsApproval still asks, and its approval works once", async () => {
  const [gate, ran] = [kit.connect({ owner: "asked", job: "work" }), []];
  await kit.consentOf("asked").grant({ job: "work", capability: "wipe" });
  const settings = { model: aiModel(["wipe"]), tools: { wipe: aiTool("wipe", ran, { needsApproval: true }) }, toolApproval: toolApproval(gate) };
  const first = await ai.generateText({ ...settings, prompt: "go" });
  assert.deepEqual(ran, []);
  const { approvalId } = first.content.find(({ type }) => type === "tool-approval-request");
  const approval = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
  const messages = [{ role: "user", content: "go" }, ...first.response.messages, approval];
  await ai.generateText({ ...settings, messages });
  await ai.generateText({ ...settings, messages });
  assert.deepEqual(ran, ["wipe"]);
});

test("OpenAI Agents: a tool that cannot be checked stops the run", async () => {
  const agent = new openai.Agent({ name: "a", model: scripted([]), tools: [openai.shellTool({ shell: { run: assert.fail } })] });
  await assert.rejects(openai.run(guard(kit.connect({ owner: "shell", job: "work" }), agent), "go"), /cannot check calls to shell/);
});

for (const tracing of ["on", "off", "off for the run"]) {
  test(`OpenAI Agents: a failure that a tool words for itself is not reported as done, with tracing ${tracing}`, async (t) => {
    openai.setTraceProcessors([]);
    openai.setTracingDisabled(tracing === "off");
    t.after(() => openai.setTracingDisabled(true));
    const consent = kit.consentOf(tracing);
    await consent.grant({ job: "work", capability: "wipe" });
    const outcome = async (settings) => {
      const tool = openai.tool({ name: "wipe", description: "", parameters: z.object({}), errorFunction: () => "Sorry.", ...settings });
      const agent = guard(kit.connect({ owner: tracing, job: "work" }), new openai.Agent({ name: "a", model: scripted(["wipe"]), tools: [tool] }));
      await new openai.Runner({ tracingDisabled: tracing === "off for the run" }).run(agent, "go");
      return (await consent.notices())[0].items[0].outcome;
    };
    assert.equal(await outcome({ execute: () => Promise.reject(new Error("half way")) }), "allowed");
    assert.equal(await outcome({ execute: () => new Promise(() => {}), timeoutMs: 1, timeoutErrorFunction: () => "Late." }), "allowed");
    assert.equal(await outcome({ execute: () => ({ undo: 1 }) }), "done");
    assert.equal(await outcome({ execute: () => "Wiped." }), "done");
  });
}
