import { type Declarations, connect } from "@sayso/sdk";
import { toolApproval } from "@sayso/sdk/ai";
import { type LanguageModel, generateText, tool } from "ai";
import { z } from "zod";
import { archive, restore, staleDrafts } from "./drafts.ts";

export const declared: Declarations = {
  "draft.archive": { stakes: "high", reversibility: "easy", undo: ({ ids }) => ids.forEach(restore) },
  // It runs only inside a `draft.archive`. Any tool that is not listed here is held.
  archiveDrafts: { stakes: "low", reversibility: "easy" },
};

export async function tidy(model: LanguageModel, owner: string) {
  const stale = staleDrafts(owner);
  if (stale.length === 0) return undefined;
  const week = Math.floor(Date.now() / (7 * 24 * 3600 * 1000));

  const gate = connect({ owner, job: "weekly-tidy", declared });
  return gate.act({ tool: "draft.archive", items: stale, key: `tidy-${week}` }, async () => {
    const archived: number[] = [];
    const archiveDrafts = tool({
      // The model can choose only among the drafts that were counted.
      inputSchema: z.object({ ids: z.array(z.literal(stale)) }),
      execute: ({ ids }) => {
        for (const id of ids) archive(id);
        return archived.push(...ids);
      },
    });
    const prompt = `Archive the drafts that are abandoned: ${stale}`;
    await generateText({ model, prompt, tools: { archiveDrafts }, toolApproval: toolApproval(gate) });
    return { undo: { ids: archived } };
  });
}
