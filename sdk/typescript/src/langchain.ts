// For LangChain: `createAgent({ middleware: [..., saysoMiddleware(gate)] })`. For LangGraph: `toolNode(gate, tools)`.

import { Command, type Interrupt, type LangGraphRunnableConfig, getConfig, interrupt } from "@langchain/langgraph";
import { ToolNode } from "@langchain/langgraph/prebuilt";
import { ToolMessage, createMiddleware } from "langchain";
import { type AdapterOptions, type Decide, type GateFor, answers, awaited, gateOf, parsed } from "./chat.js";
import { type Gate, NotDone, doneWith } from "./gate.js";
import { toHex, utf8 } from "./platform.js";
import type { Action, Question } from "./types.js";

type Call = Parameters<ToolNode["runTool"]>[0];
type Result = { __interrupt__?: Interrupt[] };

/** A node that was paused starts again from its top, so a key keeps its other calls from being made twice. */
async function keyOf(call: Call): Promise<string> {
  return `call ${toHex(await crypto.subtle.digest("SHA-256", utf8(`${getConfig().metadata?.langgraph_checkpoint_ns} ${call.id}`)))}`;
}

async function guarded<Reply>(gate: Gate, { pause }: AdapterOptions, call: Call, run: () => Reply | Promise<Reply>): Promise<Reply | ToolMessage> {
  const action: Action = { tool: call.name, arguments: call.args };
  if (pause && !gate.isFree(action)) Object.assign(action, { key: await keyOf(call), chat: "pause" });
  const verdict = await gate.check(action);
  const question = awaited(verdict);
  // Once it is resumed, this returns: the owner has not said yes, or the check above would have passed.
  if (question && pause) interrupt({ sayso: await gate.question(question) });
  if (verdict.status !== "proceed") return new ToolMessage({ content: verdict.message, name: call.name, tool_call_id: call.id ?? "", status: "error" });
  try {
    const reply = await run();
    if (!ToolMessage.isInstance(reply)) await gate.report(verdict.action, { status: "done" });
    else if (reply.status !== "error") await gate.report(verdict.action, doneWith(reply.artifact ?? parsed(reply.content)));
    return reply;
  } catch (error) {
    if (error instanceof NotDone) await gate.report(verdict.action, { status: "failed" });
    throw error;
  }
}

/** Checks every call. Put it last, so that it sees the final arguments. A function for a gate is given the run's `context`. */
export function saysoMiddleware(gates: GateFor, options: AdapterOptions = {}) {
  return createMiddleware({
    name: "sayso",
    wrapModelCall(request, handler) {
      // The model's provider runs a tool that has no code here.
      for (const tool of request.tools.filter((one) => !("invoke" in one))) {
        const name = String(tool.name ?? Reflect.get(tool, "type"));
        if (gateOf(gates, getConfig().context).declarationOf(name).read) continue;
        throw new Error(`sayso cannot check calls to ${name}; make it a function tool, or declare it as a read`);
      }
      return handler(request);
    },
    wrapToolCall(request, handler) {
      const call = { ...request.toolCall, name: String(request.tool?.name ?? request.toolCall.name) };
      return guarded(gateOf(gates, getConfig().context), options, call, () => handler(request));
    },
  });
}

/** A `ToolNode` that checks every call. */
export function toolNode(gates: GateFor, tools: ConstructorParameters<typeof ToolNode>[0], options: AdapterOptions = {}): ToolNode {
  // ax-audit-ignore:comm-no-approval-gate, `runTool` puts every call to the gate
  return new (class extends ToolNode {
    protected override runTool(...given: Parameters<ToolNode["runTool"]>) {
      const gate = gateOf(gates, (given[1] as LangGraphRunnableConfig).context);
      return guarded(gate, options, given[0], () => super.runTool(...given));
    }
  })(tools);
}

const waiting = (result: Result) => (result.__interrupt__ ?? []).filter(({ value }) => value?.sayso);

/** What a run waits for. Show each `sentence`. */
export function paused(result: Result): Question[] {
  return waiting(result).map(({ value }) => value.sayso);
}

/** The input with which the same turn goes on, or `undefined` while a question is open. */
export async function resume(gate: Gate, result: Result, decide?: Decide): Promise<Command | undefined> {
  const given = await answers(gate, paused(result), decide);
  return given && new Command({ resume: Object.fromEntries(waiting(result).map(({ id }, at) => [id, given[at]])) });
}
