// Checking actions, and reporting how they went.

import { warn } from "./platform.js";
import { type Connection, SaysoError, describe, ownerPath, query, send } from "./transport.js";
import type { Action, Declaration, Declarations, NotRun, Outcome, Question, Result, Standing, Verdict } from "./types.js";

export interface Options extends Connection {
  /** Whoever must say yes, such as a customer's id. */
  owner: string;
  job: string;
  /** What a limit per run counts by. */
  run?: string;
  /** Your own ids, for every action that names none. */
  traceId?: string;
  requestId?: string;
  /** By the name of the tool. */
  declared?: Declarations;
}

/** Throw this from inside `act` when it is certain that nothing happened. Its key can then be used again. */
export class NotDone extends Error {
  override name = "NotDone";
}

const REPEATED = {
  duplicate: "sayso [duplicate]: this has already been done. Do not do it again.",
  unknown: "sayso [unknown]: this was started before, and may have been done. Do not do it again.",
};

const isBadInput = (error: unknown) => error instanceof SaysoError && ["invalid", "too_large"].includes(error.code);

const FREE_CHECK_MILLISECONDS = 5000;
let hasWarnedOfObserving = false;

/** Every object is true, so `if (await gate.check(…))` would act on a no. This tells of a no that nobody looks at. */
function watched(verdict: NotRun, tool: string): NotRun {
  const timer = setTimeout(warn, 1000, `${tool} may not proceed, and its verdict was never read; use gate.act or gate.allows`);
  for (const [name, value] of Object.entries(verdict)) Object.defineProperty(verdict, name, { get: () => (clearTimeout(timer), value) });
  return verdict;
}

/** The outcome of work that returned `value`. */
export function doneWith(value: unknown): Outcome {
  const { undo, undoEach } = (value ?? {}) as { undo?: unknown; undoEach?: unknown };
  return { status: "done", undo, undoEach };
}

/** In a list, each item is its own token. */
const byItem = (tokens: unknown) => (Array.isArray(tokens) ? Object.fromEntries(tokens.map((item) => [item, item])) : tokens);

export function connect(options: Options): Gate {
  return new Gate(options);
}

export class Gate {
  readonly #options: Options;

  constructor(options: Options) {
    this.#options = { ...options };
  }

  declarationOf(tool: string): Declaration {
    const { declared = {} } = this.#options;
    return (Object.hasOwn(declared, tool) && declared[tool]) || {};
  }

  /** Whether the declarations let this action proceed with no consent. */
  isFree(action: Action): boolean {
    const { read, stakes, reversibility, provenance } = { ...this.declarationOf(action.tool), ...action };
    return !provenance?.leaves_workspace && (read === true || (stakes === "low" && reversibility === "easy"));
  }

  /** Whether the action may proceed. If so, it is already counted. */
  async allows(action: Action): Promise<boolean> {
    return (await this.check(action)).status === "proceed";
  }

  /**
   * Act only if its `status` is `proceed`, which is already counted. A verdict is an object, and so always true: in an
   * `if`, use `allows`. It never throws: any failure is a refusal.
   */
  async check(action: Action): Promise<Verdict> {
    const verdict = await this.#verdict(action);
    return verdict.status === "proceed" ? verdict : watched(verdict, action?.tool);
  }

  #stated(action: Action): object {
    const { job, run, traceId, requestId } = this.#options;
    const { capability, read, stakes, reversibility, ...of } = this.declarationOf(action.tool);
    // ax-audit-ignore:comm-no-approval-gate, this reads a call's items, amount or label for the gate, and runs no tool
    const from = <T>(how?: (args: any) => T) => (action.arguments === undefined ? undefined : how?.(action.arguments));
    const [items, amount] = [action.items ?? from(of.items), action.amount ?? from(of.amount)];
    if (of.items && !items && action.count === undefined) throw new Error(`\`items\` of ${action.tool} gave no list`);
    const label = action.label ?? (typeof of.label === "string" ? of.label : from(of.label));
    return { capability, read, stakes, reversibility, trace_id: traceId, request_id: requestId, ...action, items, amount, label, job, run };
  }

  async #verdict(action: Action): Promise<Verdict> {
    try {
      const patience = this.isFree(action) && !action.key ? FREE_CHECK_MILLISECONDS : undefined;
      const verdict = await send<Verdict>(this.#options, ownerPath(this.#options.owner, "check"), this.#stated(action), patience);
      if (verdict.status === "duplicate" || verdict.status === "unknown") {
        return { ...verdict, message: REPEATED[verdict.status] };
      }
      if (verdict.status === "proceed" && verdict.observed && !hasWarnedOfObserving) {
        hasWarnedOfObserving = true;
        warn(verdict.observed.warning);
      }
      if (["proceed", "held", "refused"].includes(verdict.status)) return verdict;
      throw new Error("the server's reply is no verdict");
    } catch (error) {
      const reason = `The cause: ${describe(error)}.`;
      const message = `sayso [unavailable]: the owner's gate could not decide, and silence is no. Do not look for a way around it. ${reason}`;
      return { status: "refused", code: "unavailable", reason, message };
    }
  }

  /**
   * Runs `work` only if the action may proceed, and reports that it is done. An `undo` or `undoEach` in what `work` returns is
   * kept for the tool's undo handler. If `work` throws, so does this, and the action's key is `unknown` from then on.
   */
  async act<T>(action: Action, work: () => T | Promise<T>): Promise<Result<T>> {
    const verdict = await this.#verdict(action);
    return verdict.status === "proceed" ? this.carryOut(verdict.action, work) : verdict;
  }

  /** The second half of `act`, for an action that has been allowed. It checks nothing. */
  async carryOut<T>(action: string | null, work: () => T | Promise<T>): Promise<Result<T> & { status: "done" }> {
    let value: T;
    try {
      value = await work();
    } catch (error) {
      if (error instanceof NotDone) await this.report(action, { status: "failed" });
      throw error;
    }
    return { status: "done", action, value, reported: await this.report(action, doneWith(value)) };
  }

  /** Says how an action from `check` went. Resolves to whether the server has all of it, and warns if not. */
  async report(action: string | null, outcome: Outcome) {
    if (action === null) return true;
    const post = (body: object) => this.#send(["actions", action, "outcome"], body);
    try {
      // Repeating a report is harmless.
      const body = outcome.status === "done" ? { status: "done", undo: outcome.undo, undo_each: byItem(outcome.undoEach) } : outcome;
      await post(body).catch(() => post(body));
      return true;
    } catch (error) {
      // If only the undo is at fault, the action can still be recorded as done.
      const isHeard = isBadInput(error) && (await post({ status: outcome.status }).then(Boolean, () => false));
      const lost = isHeard ? "cannot be undone, because its undo was not stored" : "has no outcome on record";
      warn(`${action} of ${this.#options.owner} ${lost}: ${describe(error)}`);
      return false;
    }
  }

  /** Records a doubt. Asking again gives the same question, with the owner's `reply` once there is one. */
  async ask(text: string, assumed: string): Promise<Question> {
    const { job, run } = this.#options;
    return this.#send(["questions"], { job, run, text, default: assumed });
  }

  async question(id: string): Promise<Question> {
    return send(this.#options, ownerPath(this.#options.owner, "questions", id));
  }

  /** The latest question that held this action. It changes nothing. */
  async questionOf(action: Action): Promise<Question | null> {
    let stated;
    try {
      stated = this.#stated(action);
    } catch {
      // What the declarations look up may be gone by now, and a paused call is found without them.
      stated = { ...action, job: this.#options.job };
    }
    return (await this.#send<{ question: Question | null }>(["question-of"], stated)).question;
  }

  /** The grants and stops in force for this job. It reserves nothing. */
  async standing(capability?: string): Promise<Standing> {
    const { owner, job } = this.#options;
    return send(this.#options, ownerPath(owner, "grants") + query({ job, capability }));
  }

  #send<T>(path: string[], body: object): Promise<T> {
    return send(this.#options, ownerPath(this.#options.owner, ...path), body);
  }
}
