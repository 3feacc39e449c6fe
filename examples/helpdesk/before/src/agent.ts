import { generateText, stepCountIs, type ModelMessage } from "ai";
import { findOrders, refundOrder, replyToCustomer } from "./tools.js";

export function assist(messages: ModelMessage[]) {
  return generateText({
    model: "anthropic/claude-sonnet-4.5",
    system: "You work at a help desk. Always ask before you refund anything.",
    messages,
    tools: { findOrders, refundOrder, replyToCustomer },
    stopWhen: stepCountIs(8),
  });
}
