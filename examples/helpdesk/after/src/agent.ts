import { generateText, stepCountIs, type ModelMessage } from "ai";
import { findOrders, refundOrder, replyToCustomer } from "./tools.js";

const READ_ONLY = new Set(["findOrders"]);

/** `granted` names the tools that the owner has said yes to in advance. Any other that acts waits for a person. */
export function assist(messages: ModelMessage[], granted: string[] = []) {
  return generateText({
    model: "anthropic/claude-sonnet-4.5",
    system: "You work at a help desk.",
    messages,
    tools: { findOrders, refundOrder, replyToCustomer },
    toolApproval: ({ toolCall }) => {
      if (READ_ONLY.has(toolCall.toolName)) return "not-applicable";
      return granted.includes(toolCall.toolName) ? "approved" : "user-approval";
    },
    stopWhen: stepCountIs(8),
  });
}
