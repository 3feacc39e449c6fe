// Each real SDK, with one agent for every owner: a held call pauses, and the same turn goes on once it is answered.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { after, test } from "node:test";
import * as claude from "@anthropic-ai/claude-agent-sdk";
import { END, MemorySaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import * as openai from "@openai/agents";
import { ScriptedModel, assistantMessage, functionCall } from "@openai/agents-core/testing";
import * as forAi from "@sayso/sdk/ai";
import { hooks } from "@sayso/sdk/claude";
import * as forLangchain from "@sayso/sdk/langchain";
import * as forOpenai from "@sayso/sdk/openai-agents";
import { testKit } from "@sayso/sdk/testing";
import * as ai from "ai";
import { MockLanguageModelV4 } from "ai/test";
import * as langchain from "langchain";
import { z } from "zod";

openai.setTracingDisabled(true);
const kit = await testKit("wipe", "note");
after(() => kit.close());
const gateOf = ({ owner }) => kit.connect({ owner, job: "chat" });
const [pause, schema, input] = [{ pause: true }, z.object({ id: z.number(), soft: z.boolean().default(true) }), { id: 7 }];

function withAi(more) {
  return async (context, wipe, decide) => {
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
    const reply = (part, unified) => ({ content: [part], finishReason: { unified }, warnings: [], usage });
    const replies = [reply({ type: "tool-call", toolCallId: "1", toolName: "wipe", input: JSON.stringify(input) }, "tool-calls")];
    const model = new MockLanguageModelV4({ doGenerate: async () => replies.shift() ?? reply({ type: "text", text: "over" }, "stop") });
    const tools = { wipe: ai.tool({ inputSchema: schema, execute: wipe, ...more }) };
    const settings = { model, tools, runtimeContext: context, toolApproval: forAi.toolApproval(gateOf, pause), onToolExecutionEnd: forAi.report };
    const first = await ai.generateText({ ...settings, prompt: "go" });
    if (!decide) return first.response.messages;
    const stored = JSON.parse(JSON.stringify([{ role: "user", content: "go" }, ...first.response.messages]));
    assert.equal((await forAi.paused(gateOf(context), stored)).length, 1);
    assert.equal(await forAi.resume(gateOf(context), stored), undefined);
    const messages = await forAi.resume(gateOf(context), stored, decide);
    await ai.generateText({ ...settings, messages });
    const told = model.doGenerateCalls.at(-1).prompt;
    await ai.generateText({ ...settings, messages });
    return told;
  };
}

function withOpenai(wrap) {
  return async (context, wipe, decide) => {
    const [tools, namespace] = wrap(openai.tool({ name: "wipe", description: "", parameters: schema, execute: wipe }));
    const model = new ScriptedModel([[{ ...functionCall("wipe", input, { callId: "1" }), ...namespace }], [assistantMessage("over")]]);
    const agent = forOpenai.guard(gateOf, new openai.Agent({ name: "a", model, tools }), pause);
    const first = await openai.run(agent, "go", { context });
    if (!decide) return first.history;
    const state = await openai.RunState.fromString(agent, first.state.toString());
    assert.equal((await forOpenai.paused(gateOf(context), state)).length, 1);
    return (await openai.run(agent, await forOpenai.resume(gateOf(context), state, decide))).history;
  };
}

async function withGraph(graph, context, decide) {
  const config = { context, configurable: { thread_id: "1" } };
  const first = await graph.invoke({ messages: ["go"] }, config);
  if (!decide) return first.messages;
  assert.equal(forLangchain.paused(first).length, 1);
  return (await graph.invoke(await forLangchain.resume(gateOf(context), first, decide), config)).messages;
}

/** Each resolves to what the model was told. With no `decide`, it must not pause. */
const chats = {
  "AI SDK": withAi({}),
  "AI SDK, a tool that also needs approval": withAi({ needsApproval: true }),
  "OpenAI Agents": withOpenai((tool) => [[tool]]),
  "OpenAI Agents, a namespace": withOpenai((tool) => [openai.toolNamespace({ name: "db", description: "db", tools: [tool] }), { namespace: "db" }]),
  LangChain(context, wipe, decide) {
    const model = new langchain.FakeToolCallingModel({ toolCalls: [[{ name: "wipe", args: input, id: "1" }], []] });
    const [tools, middleware] = [[langchain.tool(wipe, { name: "wipe", schema })], [forLangchain.saysoMiddleware(gateOf, pause)]];
    return withGraph(langchain.createAgent({ model, tools, middleware, checkpointer: new MemorySaver() }), context, decide);
  },
  LangGraph(context, wipe, decide) {
    const graph = new StateGraph(MessagesAnnotation)
      .addNode("model", () => ({ messages: [new langchain.AIMessage({ content: "", tool_calls: [{ name: "wipe", args: input, id: "1" }] })] }))
      .addNode("tools", forLangchain.toolNode(gateOf, [langchain.tool(wipe, { name: "wipe", schema })], pause));
    graph.addEdge(START, "model").addEdge("model", "tools").addEdge("tools", END);
    return withGraph(graph.compile({ checkpointer: new MemorySaver() }), context, decide);
  },
  async "Claude Agent SDK"(context, wipe, decide) {
    const model = spawn("node", [process.env.SCRIPTED_MODEL, JSON.stringify([{ name: "mcp__app__wipe", args: {} }])]);
    const url = String(await once(model.stdout, "data")).trim();
    const tools = [claude.tool("wipe", "wipe", {}, async () => ({ content: [{ type: "text", text: JSON.stringify(wipe()) }] }))];
    const { PATH, HOME, TMPDIR } = process.env;
    const options = {
      env: { PATH, HOME, CLAUDE_CODE_TMPDIR: TMPDIR, ANTHROPIC_API_KEY: "dummy", ANTHROPIC_BASE_URL: url, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
      mcpServers: { app: claude.createSdkMcpServer({ name: "app", tools }) },
      allowedTools: ["mcp__app"],
      hooks: hooks(() => gateOf(context), {}, { decide: decide ?? assert.fail }),
    };
    return Array.fromAsync(claude.query({ prompt: "go", options })).finally(() => model.stdin.end());
  },
};

for (const [owner, chat] of Object.entries(chats)) {
  test(`${owner}: a no is passed on and stands, and a yes runs the tool once, with its undo`, async () => {
    const [consent, refuser, ran] = [kit.consentOf(owner), kit.consentOf(`${owner} no`), []];
    const wipe = () => ({ undo: ran.push("wipe") });
    assert.match(JSON.stringify(await chat({ owner: `${owner} no` }, wipe, ({ id }) => refuser.deny(id, "not today"))), /not today/);
    assert.match(JSON.stringify(await chat({ owner: `${owner} no` }, wipe)), /already said no to this: not today/);
    assert.deepEqual([ran, await refuser.questions()], [[], []]);

    await chat({ owner }, wipe, ({ id }) => consent.approve(id));
    assert.deepEqual(ran, ["wipe"]);
    const items = (await consent.notices()).flatMap((notice) => notice.items);
    assert.deepEqual(items.map(({ outcome, undoable }) => [outcome, undoable]), [["done", true]]);
    assert.deepEqual(await consent.questions(), []);
  });
}
