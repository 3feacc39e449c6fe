// One week for two customers, on a scratch gate, with a stand-in model that archives whatever it is shown.

import { runUndos } from "@sayso/sdk";
import { testKit } from "@sayso/sdk/testing";
import { MockLanguageModelV4 } from "ai/test";
import { declared, tidy } from "./agent.ts";
import { db, staleDrafts } from "./drafts.ts";

const model = new MockLanguageModelV4({
  async doGenerate({ prompt }) {
    const input = `{"ids": [${JSON.stringify(prompt).match(/\d+/g)}]}`;
    const isNew = prompt.length === 1;
    return {
      content: [isNew ? { type: "tool-call", toolCallId: "1", toolName: "archiveDrafts", input } : { type: "text", text: "That is all." }],
      finishReason: { unified: isNew ? "tool-calls" : "stop", raw: undefined },
      usage: { inputTokens: { total: 1 }, outputTokens: { total: 1 } } as never,
      warnings: [],
    };
  },
});

const kit = await testKit("draft.archive");
Object.assign(process.env, kit.env);
for (const [owner, count] of Object.entries({ "customer-1": 6, "customer-2": 40 })) {
  for (let made = 0; made < count; made++) db.prepare("INSERT INTO drafts (owner, idle_days) VALUES (?, 120)").run(owner);
  const settingsPage = kit.consentOf(owner);
  await settingsPage.grant({ job: "weekly-tidy", capability: "draft.archive", limits: [{ max: 10, per: "week" }] });

  await tidy(model, owner);
  console.log(`${owner}: ${staleDrafts(owner).length} of ${count} stale drafts left`);
  for (const question of await settingsPage.questions()) console.log(`  question: ${question.code}`);
  for (const notice of await settingsPage.notices()) {
    console.log(`  notice: ${notice.items[0]?.count} drafts`);
    await settingsPage.undo(notice.id);
    await runUndos({ declared });
    console.log(`  undone: ${staleDrafts(owner).length} are back`);
  }
}
await kit.close();
