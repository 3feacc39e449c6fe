import { connect } from "@sayso/sdk";
import { paused, report, resume, toolApproval } from "@sayso/sdk/ai";
import { type ModelMessage, generateText, isStepCount, tool } from "ai";
import { z } from "zod";
import { archiveAll, declared } from "./tidy.ts";

const histories = new Map<string, ModelMessage[]>();

/** With no `said`, the turn that was paused goes on. */
export async function chat(owner: string, said?: string) {
  const [gate, history] = [connect({ owner, job: "chat", declared }), histories.get(owner) ?? []];
  const messages = await resume(gate, history);
  if (!messages) return { text: "Please answer first.", questions: await paused(gate, history) };
  if (said) messages.push({ role: "user", content: said });

  const archiveNow = tool({ inputSchema: z.object({ ids: z.array(z.number()) }), execute: ({ ids }) => archiveAll(owner, ids) });
  const result = await generateText({
    model: process.env.MODEL!,
    messages,
    tools: { archiveNow },
    stopWhen: isStepCount(5),
    toolApproval: toolApproval(gate, { pause: true }),
    onToolExecutionEnd: report,
  });
  histories.set(owner, [...messages, ...result.responseMessages]);
  return { text: result.text, questions: await paused(gate, histories.get(owner)!) };
}
