// One agent, for the weekly job and for chat. Each is a job of its own, with its own consent.

import { type Declarations, type Gate, connect } from "@sayso/sdk";
import { report, resume, toolApproval } from "@sayso/sdk/ai";
import { type LanguageModel, type ModelMessage, generateText, isStepCount, tool } from "ai";
import { z } from "zod";
import { archive, megabytes, restore, staleDrafts } from "./drafts.ts";

// Each draft is its own undo token. A tool that is not declared here is held.
const run = ({ ids }: { ids: number[] }, { owner }: { owner: string }) => ({ undoEach: archive(owner, ids) });
const amount = ({ ids }: { ids: number[] }) => ({ each: ids.map(megabytes), unit: "MB" });
export const declared: Declarations = {
  archiveDrafts: { capability: "draft.archive", label: "Archive drafts", amount, run, undo: restore },
};

function turn(model: LanguageModel, owner: string, messages: ModelMessage[], gate: Gate, pause = false) {
  const inputSchema = z.object({ ids: z.array(z.number()) });
  return generateText({
    model,
    messages,
    tools: { archiveDrafts: tool({ inputSchema, execute: (input) => run(input, { owner }) }) },
    stopWhen: isStepCount(5),
    toolApproval: toolApproval(gate, { pause }),
    onToolExecutionEnd: report,
  });
}

export async function tidy(model: LanguageModel, owner: string) {
  const content = `Archive the drafts that are abandoned: ${staleDrafts(owner)}`;
  await turn(model, owner, [{ role: "user", content }], connect({ owner, job: "weekly-tidy", declared }));
}

const histories = new Map<string, ModelMessage[]>();

/** With no `said`, a turn that was paused goes on. */
export async function chat(model: LanguageModel, owner: string, said: string | undefined, requestId: string) {
  const history = histories.get(owner) ?? [];
  const gate = connect({ owner, job: "chat", declared, requestId });
  const messages = await resume(gate, history);
  if (!messages || (!said && messages === history)) return { text: said && "Please answer first." };
  if (said) messages.push({ role: "user", content: said });
  const result = await turn(model, owner, messages, gate, true);
  histories.set(owner, [...messages, ...result.responseMessages]);
  return { text: result.text };
}
