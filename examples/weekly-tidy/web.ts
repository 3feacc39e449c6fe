// The customer's pages. It has the consent key, and runs no model.

import { verifyEvent } from "@sayso/sdk";
import { type Proposal, consentOf } from "@sayso/sdk/consent";
import { serve } from "./http.ts";

// A real application takes these from its login.
const [owner, by] = ["customer-1", "kim@example.com"];
const consent = consentOf({ owner, by });
const terms = { job: "weekly-tidy", capability: "draft.archive", jobLabel: "Tidy", label: "archive stale drafts", seconds: 90 * 86400 };
let proposal: Proposal;

async function chat(text?: string) {
  const request = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify({ owner, text }) };
  return (await fetch("http://127.0.0.1:3001/chat", request)).json();
}

serve(3000, {
  "/propose": async ({ zone }) => {
    proposal = await consentOf({ owner, by, timeZone: zone }).propose({ ...terms, limits: [{ max: 10, per: "week" }] });
    return { sentence: proposal.sentence };
  },
  "/agree": () => consent.sign(proposal),
  "/chat": ({ text }) => chat(text),
  "/answer": ({ question, yes }) => (yes ? consent.approve(question) : consent.deny(question)).then(() => chat()),
  "/inbox": async () => ({ questions: await consent.questions({ job: "weekly-tidy" }), notices: await consent.notices() }),
  "/approve": ({ question, items }) => (items ? consent.approvePart(question, items) : consent.approve(question)),
  "/undo": ({ id }) => consent.undo(id),
  "/close-account": () => consent.erase(),
  "/events": async (_, request, raw) => {
    const event = await verifyEvent(raw, request.headers);
    const isNews = event.job !== "chat" && ["question.open", "action.done", "grant.ending"].includes(event.type);
    if (isNews) console.log(`Mail to ${event.owner}: ${(event.question ?? event.notice ?? event.grant)?.sentence}`);
  },
});
