// For AI SDK 7: `toolApproval: toolApproval(gate)`.

import type { ModelMessage, ToolApprovalStatus, ToolSet } from "ai";
import type { Gate } from "./index.js";

interface Call {
  toolCall: { toolCallId: string; toolName: string; input: unknown };
  tools: ToolSet | undefined;
  toolsContext: unknown;
  messages: ModelMessage[];
}

/** Checks every call. A tool with `needsApproval` goes to the person first, and is checked once they agree. */
export function toolApproval(gate: Gate): (call: Call) => Promise<ToolApprovalStatus> {
  return async (call) => {
    const approval = approvalOf(call);
    if (!approval && (await needsApproval(call))) return "user-approval";
    // A history can be sent again, and its approval with it.
    const key = approval && `approval ${approval}`;
    const verdict = await gate.check({ tool: call.toolCall.toolName, arguments: call.toolCall.input ?? null, key });
    return verdict.status === "proceed" ? "not-applicable" : { type: "denied", reason: verdict.message };
  };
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
