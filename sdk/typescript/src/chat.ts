// What the adapters share: finding a call's gate, and waiting for its owner.

import type { Gate } from "./gate.js";
import type { Action, Question, Verdict } from "./types.js";

/** One gate, or a way to tell it from each call's context, so that one agent serves every owner. */
export type GateFor<Context = any> = Gate | ((context: Context) => Gate);

export interface AdapterOptions {
  /** A held call pauses the run until its owner answers. Otherwise the model is told, and goes on. */
  pause?: boolean;
}

/** Has the owner's word on an open question recorded, by whichever process holds the consent key. */
export type Decide = (question: Question) => unknown;

export interface Answer {
  approved: boolean;
  reason?: string;
}

export function gateOf<Context>(gate: GateFor<Context>, context: Context): Gate {
  return typeof gate === "function" ? gate(context) : gate;
}

/** The verdict on a new call, or `undefined` if the run must pause. `isAsked` is the tool's own wish for approval. */
export async function checkOrPause(gate: Gate, action: Action, isAsked: boolean): Promise<Verdict | undefined> {
  if (isAsked && gate.isFree(action)) return undefined;
  const verdict = await gate.check({ ...action, chat: isAsked ? "ask" : "pause" });
  return awaited(verdict) ? undefined : verdict;
}

/** The question that a held call waits for. There is none after the owner's no, which the model is told instead. */
export function awaited(verdict: Verdict): string | undefined {
  return verdict.status === "held" && !verdict.denied ? verdict.question : undefined;
}

/**
 * What to tell the framework of each question, or `undefined` while one is open. The framework's yes allows nothing:
 * the call is checked when it goes on.
 */
export async function answers(gate: Gate, questions: Question[], decide?: Decide): Promise<Answer[] | undefined> {
  const found: Question[] = [];
  for (const { id } of questions) {
    const question = await gate.question(id);
    if (question.state === "open" && decide) await decide(question);
    found.push(question.state === "open" && decide ? await gate.question(id) : question);
  }
  if (found.some(({ state }) => state === "open")) return undefined;
  return found.map(({ state, reply }) =>
    state === "approved" || state === "done" ? { approved: true } : { approved: false, reason: `The owner did not allow this${reply ? `: ${reply}` : "."}` },
  );
}

/** Each call that has a question, with it. The rest wait for the framework's own approval alone. */
export async function withQuestions<Call extends { action: Action }>(gate: Gate, calls: Call[]): Promise<(Call & { question: Question })[]> {
  const asked = await Promise.all(calls.map(async (call) => ({ call, question: await gate.questionOf(call.action) })));
  return asked.flatMap(({ call, question }) => (question ? [{ ...call, question }] : []));
}

/** What a text holds, if that is JSON. */
export function parsed(text: unknown): unknown {
  try {
    return typeof text === "string" ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}
