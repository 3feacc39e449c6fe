// For AI SDK 7: `toolApproval: toolApproval(gate), onToolExecutionEnd: report`.

import type { ModelMessage, ToolApprovalStatus, ToolSet } from "ai";
import { type AdapterOptions, type Decide, type GateFor, answers, checkOrPause, gateOf, withQuestions } from "./chat.js";
import { type Gate, NotDone, doneWith } from "./gate.js";
import type { Question } from "./types.js";

interface Call {
  toolCall: { toolCallId: string; toolName: string; input: unknown };
  tools: ToolSet | undefined;
  toolsContext: unknown;
  runtimeContext?: unknown;
  messages: ModelMessage[];
}

/** The calls that are under way, by their input, since ids repeat between conversations. */
const allowed = new WeakMap<object, { gate: Gate; action: string | null }>();

const actionOf = ({ toolName, input }: Call["toolCall"]) => ({ tool: toolName, arguments: input ?? null });

/** Checks every call. A function for a gate is given the `runtimeContext`. */
export function toolApproval(gates: GateFor, { pause }: AdapterOptions = {}): (call: Call) => Promise<ToolApprovalStatus> {
  return async (call) => {
    const [gate, action, approval] = [gateOf(gates, call.runtimeContext), actionOf(call.toolCall), approvalOf(call)];
    let verdict;
    if (approval) {
      // A history can be sent again, and its approval with it. Either way, the server lets it through once.
      const once = pause && !gate.isFree(action) ? { chat: "resume" as const } : { key: `approval ${approval}` };
      verdict = await gate.check({ ...action, ...once });
    } else if (pause) {
      verdict = await checkOrPause(gate, action, await needsApproval(call));
    } else if (!(await needsApproval(call))) {
      verdict = await gate.check(action);
    }
    if (!verdict) return "user-approval";
    if (verdict.status !== "proceed") return { type: "denied", reason: verdict.message };
    allowed.set(Object(call.toolCall.input), { gate, action: verdict.action });
    return "not-applicable";
  };
}

/** Reports how each call went, with the `undo` or `undoEach` that its tool returned. */
export async function report(end: { toolCall: { input: unknown }; toolOutput: { type: string; output?: unknown; error?: unknown } }): Promise<void> {
  const { gate, action = null } = allowed.get(Object(end.toolCall.input)) ?? {};
  if (end.toolOutput.type === "tool-result") await gate?.report(action, doneWith(end.toolOutput.output));
  else if (end.toolOutput.error instanceof NotDone) await gate?.report(action, { status: "failed" });
}

function waiting(gate: Gate, messages: ModelMessage[]) {
  const answered = messages.flatMap((message) => (message.role === "tool" ? message.content : []));
  const last = messages.findLast((message) => message.role === "assistant")?.content;
  const parts = Array.isArray(last) ? last : [];
  const calls = parts.flatMap((request) => {
    if (request.type !== "tool-approval-request") return [];
    if (answered.some((part) => part.type === "tool-approval-response" && part.approvalId === request.approvalId)) return [];
    const asked = parts.flatMap((part) => (part.type === "tool-call" && part.toolCallId === request.toolCallId ? [part] : []));
    return asked.map((call) => ({ approvalId: request.approvalId, action: actionOf(call) }));
  });
  return withQuestions(gate, calls);
}

/** What a conversation waits for. Show each `sentence`. */
export async function paused(gate: Gate, messages: ModelMessage[]): Promise<Question[]> {
  return (await waiting(gate, messages)).map(({ question }) => question);
}

/** The messages with which the same turn goes on, or `undefined` while a question is open. */
export async function resume(gate: Gate, messages: ModelMessage[], decide?: Decide): Promise<ModelMessage[] | undefined> {
  const calls = await waiting(gate, messages);
  const given = await answers(gate, calls.map(({ question }) => question), decide);
  if (!given || given.length === 0) return given && messages;
  const content = given.map((answer, at) => ({ type: "tool-approval-response" as const, approvalId: calls[at]!.approvalId, ...answer }));
  // The SDK looks for approvals in the last message alone.
  const last = messages.at(-1);
  return last?.role === "tool" ? messages.with(-1, { ...last, content: [...last.content, ...content] }) : [...messages, { role: "tool", content }];
}

/** The SDK ignores this setting once `toolApproval` is a function. */
async function needsApproval({ toolCall, tools, toolsContext, messages }: Call): Promise<boolean> {
  const setting = tools?.[toolCall.toolName]?.needsApproval;
  if (typeof setting !== "function") return setting === true;
  const context = (toolsContext as Record<string, unknown> | undefined)?.[toolCall.toolName];
  return setting(toolCall.input as never, { toolCallId: toolCall.toolCallId, messages, context: context as never });
}

/** The id of the approval that the last message gives for this call. */
function approvalOf({ toolCall, messages }: Call): string | undefined {
  const last = messages.at(-1);
  const answers = last?.role === "tool" ? last.content : [];
  const approved = answers.flatMap((part) => (part.type === "tool-approval-response" && part.approved ? [part.approvalId] : []));
  return messages
    .flatMap((message) => (message.role === "assistant" && Array.isArray(message.content) ? message.content : []))
    .flatMap((part) => (part.type === "tool-approval-request" && part.toolCallId === toolCall.toolCallId ? [part.approvalId] : []))
    .find((id) => approved.includes(id));
}
