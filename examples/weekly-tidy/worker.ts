// The process that runs models. It has a worker token, and no consent key. MODEL is such as anthropic/claude-sonnet-4.5.

import { runApproved, runUndos } from "@sayso/sdk";
import cron from "node-cron";
import { chat } from "./chat.ts";
import { owners } from "./drafts.ts";
import { serve } from "./http.ts";
import { declared, tidy } from "./tidy.ts";

cron.schedule(process.env.WEEKLY ?? "0 3 * * 1", async () => {
  for (const owner of owners()) await tidy(process.env.MODEL!, owner);
});
cron.schedule("*/2 * * * * *", async () => {
  const results = [...(await runApproved({ declared })), ...(await runUndos({ declared }))];
  for (const { owner, error } of results) if (error) console.error(owner, error);
});
serve(3001, { "/chat": ({ owner, text }) => chat(owner, text) });
