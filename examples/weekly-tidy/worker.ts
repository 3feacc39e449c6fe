// The process that runs models. It has a worker token, and no consent key.

import { startPolling } from "@sayso/sdk";
import cron from "node-cron";
import { chat, declared, tidy } from "./agent.ts";
import { owners } from "./drafts.ts";
import { serve } from "./http.ts";

// Such as anthropic/claude-sonnet-4.5.
const model = process.env.MODEL!;

async function weekly() {
  for (const owner of owners()) await tidy(model, owner);
}

cron.schedule("0 3 * * 1", weekly);
startPolling({ declared });
serve(3001, {
  "POST /weekly": weekly,
  "POST /chat": ({ json, headers }) => chat(model, json.owner, json.text, String(headers["x-request-id"])),
});
