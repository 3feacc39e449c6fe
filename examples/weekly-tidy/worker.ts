// What runs in production. MODEL names a model, such as anthropic/claude-sonnet-4.5.

import { runUndos } from "@sayso/sdk";
import cron from "node-cron";
import { owners } from "./drafts.ts";
import { declared, tidy } from "./tidy.ts";

cron.schedule("0 3 * * 1", async () => {
  for (const owner of owners()) await tidy(process.env.MODEL!, owner);
});
cron.schedule("* * * * *", () => runUndos({ declared }));
