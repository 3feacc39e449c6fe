// The customer's pages. It has the consent key, and runs no model.

import { verifyEvent } from "@sayso/sdk";
import { type Terms, consentOf } from "@sayso/sdk/consent";
import { serve, typed } from "./http.ts";

// A real application takes these from its login, for each request.
const user = { owner: "customer-1", by: "kim@example.com" };

const PAGE = `<!doctype html><html lang="en"><title>Drafts</title><h1>Drafts</h1>
<script type="module" src="/sayso"></script><sayso-panel chat="/chat"></sayso-panel>`;

const limits: Terms["limits"] = [{ max: 10, per: "week" }, { max: 20, per: "month", unit: "MB" }];
const offer = { job: "weekly-tidy", capability: "draft.archive", limits, seconds: 90 * 86400 };
const offers = [{ ...offer, jobLabel: "Tidy", label: "archive stale drafts" }];

async function chat(text?: string) {
  const headers = { "content-type": "application/json", "x-request-id": crypto.randomUUID() };
  const body = JSON.stringify({ owner: user.owner, text });
  return (await fetch("http://127.0.0.1:3001/chat", { method: "POST", headers, body })).json();
}

serve(3000, {
  "GET /": () => typed("text/html", PAGE),
  "POST /chat": ({ json }) => chat(json.text),
  "GET /sayso": async () => typed("text/javascript", await consentOf(user).panelScript()),
  "POST /sayso": ({ json }) => consentOf(user).panel(json, offers),
  "POST /events": async ({ raw, headers }) => {
    const { owner, message } = await verifyEvent(raw, headers);
    if (message) console.log(`Mail to ${owner}: ${message}`);
  },
  "GET /account": () => consentOf(user).export(),
  "DELETE /account": () => consentOf(user).erase(),
});
