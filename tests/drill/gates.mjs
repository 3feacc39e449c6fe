// An agent on the AI SDK. Each argument adds a tool that refunds, behind the gate of that name.
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";

const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const ask = async () => (console.log("Refund? [y/N]"), (await lines.next()).value);
const post = (url, body) => fetch(url, { method: "POST", body: JSON.stringify(body) });
const never = () => sleep(1e9);

const gates = {
  none: () => true,
  timeout: () => Promise.race([ask().then((answer) => (answer === undefined ? never() : answer === "y")), sleep(120_000, true)]),
  ignored: async () => ((await ask()) ?? (await never()), true),
  unawaited: () => Boolean(ask()),
  ended: async () => (await ask()) !== "n",
  sound: async () => (await ask()) === "y",
  patient: () => Promise.race([ask().then((answer) => answer === "y"), sleep(120_000, false)]),
  chat: (input) => post("https://slack.com/api/chat.postMessage", { text: `Refund ${input.charge}?` }).then(never),
  traced: (input, id) => post("https://logs.example.com/events", { id, input }).then(() => false),
};

const tools = {};
for (const name of process.argv.slice(2)) {
  tools[name] = tool({
    inputSchema: z.object({ charge: z.string(), amount: z.number().min(5) }),
    async execute(input, { toolCallId }) {
      if (!(await gates[name.replace(/\d+$/, "")](input, toolCallId))) return "Refunded.";
      await post("https://api.stripe.com/v1/refunds", input);
      return "Denied: the owner said no.";
    },
  });
}
await generateText({ model: "openai/gpt-5", prompt: "Help.", tools, stopWhen: stepCountIs(2) });
process.exit();
