import { type Declarations, connect } from "@sayso/sdk";
import { toolApproval } from "@sayso/sdk/ai";
import { type LanguageModel, generateText, tool } from "ai";
import { z } from "zod";
import { archive, restore, staleDrafts } from "./drafts.ts";

/** Gives each draft a way back of its own. */
export function archiveAll(owner: string, ids: number[] = []) {
  return { undoEach: Object.fromEntries(archive(owner, ids).map((id) => [id, id])) };
}

export const declared: Declarations = {
  "draft.archive": { label: "Archive drafts", run: (_, { owner, items }) => archiveAll(owner, items), undo: restore },
  archiveNow: { capability: "draft.archive", label: ({ ids }) => `Archive draft ${ids}`.slice(0, 200), undo: restore },
  // It runs only inside a `draft.archive`. Any tool that is not listed here is held.
  archiveDrafts: { stakes: "low", reversibility: "easy" },
};

export async function tidy(model: LanguageModel, owner: string) {
  const stale = staleDrafts(owner);
  if (stale.length === 0) return undefined;
  const week = Math.floor(Date.now() / (7 * 24 * 3600 * 1000));

  const gate = connect({ owner, job: "weekly-tidy", declared });
  return gate.act({ tool: "draft.archive", items: stale, key: `tidy-${week}` }, async () => {
    const undoEach = {};
    const archiveDrafts = tool({
      // The model can choose only among the drafts that were counted.
      inputSchema: z.object({ ids: z.array(z.literal(stale)) }),
      execute: ({ ids }) => Object.assign(undoEach, archiveAll(owner, ids).undoEach),
    });
    const prompt = `Archive the drafts that are abandoned: ${stale}`;
    await generateText({ model, prompt, tools: { archiveDrafts }, toolApproval: toolApproval(gate) });
    return { undoEach };
  });
}
