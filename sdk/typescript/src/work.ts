// What a worker does on a timer: the undos that owners have asked for, and the calls that they have approved.

import { Gate } from "./gate.js";
import { warn } from "./platform.js";
import { type Connection, SaysoError, describe, ownerPath, send } from "./transport.js";
import type { Carried, Declarations, Details, Question, Undone } from "./types.js";

/** The server keeps amounts to four places. */
const ROUNDING = 0.0001;

/** Carries out the undos that owners have asked for, with the declared handlers. Without `owner`, every owner's. */
export async function runUndos(options: Connection & { declared: Declarations; owner?: string }): Promise<Undone[]> {
  const { declared, owner } = options;
  const tools = Object.keys(declared).filter((tool) => declared[tool]?.undo);
  if (tools.length === 0) throw new SaysoError("invalid", "no declared tool has an undo handler");
  type Claimed = { owner: string; job: string; action: string; tool: string; token: unknown };
  const { undos } = await send<{ undos: Claimed[] }>(options, "/v1/undos/claim", { tools, owner });
  const results: Undone[] = [];
  for (const { tool, token, ...claimed } of undos) {
    const result: Undone = { owner: claimed.owner, action: claimed.action, status: "done" };
    try {
      await declared[tool]!.undo!(token, claimed);
    } catch (error) {
      Object.assign(result, { status: "failed", error });
    }
    // The rest are claimed too, and nobody else would carry them out.
    await send(options, ownerPath(claimed.owner, "actions", claimed.action, "undone"), { status: result.status }).catch(
      (error) => (result.error ??= error),
    );
    results.push(result);
  }
  return results;
}

/** An approval lasts for days, and is for the amount that was shown. The application's data may have moved on. */
function ensureNoLarger({ tool, details }: Question, declared: Declarations): void {
  const [approved, amountOf] = [details?.amount, declared[tool!]?.amount];
  if (!approved || !amountOf || details?.arguments === undefined) return;
  const now = amountOf(details.arguments);
  const each = "each" in now ? now.each : [now.value];
  // The arguments of a part may still describe the whole.
  if (details.items && approved.each && approved.each.length < each.length) return;
  const total = each.reduce((sum: number, one) => sum + Number(one), 0);
  if (total <= approved.value + ROUNDING * each.length && now.unit.toUpperCase() === approved.unit.toUpperCase()) return;
  throw new SaysoError("conflict", `${approved.value} ${approved.unit} was approved, and it is now ${total} ${now.unit}; make the call again`);
}

/** Carries out each approved call once, as it was stored, with the declared `run` handlers. Without `owner`, every owner's. */
export async function runApproved(options: Connection & { declared: Declarations; owner?: string }): Promise<Carried[]> {
  const { declared } = options;
  const tools = Object.keys(declared).filter((tool) => declared[tool]?.run);
  if (tools.length === 0) throw new SaysoError("invalid", "no declared tool has a run handler");
  type Claimed = { job: string; action: string; tool: string; details: Details };
  const listed = await send<{ approved: { owner: string; question: string }[] }>(options, "/v1/approved", { tools, owner: options.owner });
  const hasAmounts = tools.some((tool) => declared[tool]?.amount);
  const results: Carried[] = [];
  for (const { owner, question } of listed.approved) {
    let status: Carried["status"] = "skipped";
    try {
      if (hasAmounts) ensureNoLarger(await send(options, ownerPath(owner, "questions", question)), declared);
      const { call } = await send<{ call: Claimed | null }>(options, ownerPath(owner, "questions", question, "claim"), {});
      if (!call) continue;
      const { job, action, tool, details } = call;
      status = "failed";
      const work = () => declared[tool]!.run!(details.arguments, { owner, job, action, items: details.items && [...details.items] });
      await new Gate({ ...options, owner, job }).carryOut(action, work);
      results.push({ owner, question, status: "done" });
    } catch (error) {
      results.push({ owner, question, status, error });
    }
  }
  return results;
}

/**
 * Calls `runApproved` and `runUndos` every few seconds, and gives a warning for each failure. It keeps the process alive
 * until you call what it returns, which resolves once the work under way is over.
 */
export function startPolling(options: Connection & { declared: Declarations; owner?: string; seconds?: number }): () => Promise<void> {
  const has = (handler: "run" | "undo") => Object.values(options.declared).some((declaration) => declaration[handler]);
  const tasks = [...(has("run") ? [runApproved] : []), ...(has("undo") ? [runUndos] : [])];
  if (tasks.length === 0) throw new SaysoError("invalid", "no declared tool has a run or an undo handler");
  let told = new Set<string>();
  async function round() {
    const failures = new Set<string>();
    for (const task of tasks) {
      const results = await task(options).catch((error) => (failures.add(`polling failed: ${describe(error)}`), []));
      for (const result of results.filter(({ error }) => error)) {
        failures.add(`${"question" in result ? result.question : `the undo of ${result.action}`} of ${result.owner}: ${describe(result.error)}`);
      }
    }
    // One that lasts is told once.
    for (const failure of failures) if (!told.has(failure)) warn(failure);
    told = failures;
  }
  let underWay: Promise<unknown> | undefined;
  const timer = setInterval(() => (underWay ??= round().finally(() => (underWay = undefined))), (options.seconds ?? 2) * 1000);
  return async () => {
    clearInterval(timer);
    await underWay;
  };
}
