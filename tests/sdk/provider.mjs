// For `node --import`: every model of the AI SDK archives the numbers that it was last sent, and then says so.
import { createRequire } from "node:module";

const { MockLanguageModelV4 } = await import(createRequire(new URL("../../target/sdk/", import.meta.url)).resolve("ai/test"));

async function doGenerate({ prompt, tools }) {
  const last = prompt.at(-1);
  const call = { type: "tool-call", toolCallId: crypto.randomUUID(), toolName: tools[0].name, input: `{"ids": [${JSON.stringify(last).match(/\d+/g)}]}` };
  const [part, unified] = last.role === "user" ? [call, "tool-calls"] : [{ type: "text", text: JSON.stringify(last.content[0].output) }, "stop"];
  return { content: [part], finishReason: { unified }, warnings: [], usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } } };
}

globalThis.AI_SDK_DEFAULT_PROVIDER = { specificationVersion: "v4", languageModel: () => new MockLanguageModelV4({ doGenerate }) };
